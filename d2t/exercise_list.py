"""The exercises: which functions of the real source each one blanks, from easy to hard."""

from typing import NamedTuple


class Exercise(NamedTuple):
    marks: int  # 1 is easy, 3 is hard
    module: str
    functions: str  # several, where one would give another away
    hint: str


EXERCISES = {
    "masked-softmax": Exercise(
        1, "attention", "masked_softmax masked_log_softmax",
        "Set the masked scores to MASK_VALUE before normalising. The mask may be broadcast.",
    ),
    "additive-attention": Exercise(
        1, "attention", "AdditiveScore.forward",
        "Project the queries and the keys, then let broadcasting form every pair.",
    ),
    "dot-product-attention": Exercise(
        1, "attention", "attention_weights",
        "There may be any number of leading axes. Use masked_softmax.",
    ),
    "reparameterisation": Exercise(
        1, "vae", "Gaussian.sample",
        "Draw the noise only if none is given. Mind what the second field holds.",
    ),
    "gaussian-kl": Exercise(
        1, "vae", "gaussian_kl",
        "Return a value for each feature; the caller sums them.",
    ),
    "dld": Exercise(
        1, "dld", "distance",
        "Fill a table whose entry [i][j] is the distance from a[:i] to b[:j].",
    ),
    "bernoulli-kl": Exercise(
        2, "vae", "bernoulli_kl",
        "The arguments are log-odds, and may be so large that sigmoid gives exactly 1.",
    ),
    "record-attention": Exercise(
        2, "table_encoder", "RecordAttention.forward",
        "A record does not attend to itself. With self.residual, return "
        "self.norm(records + ReLU(eq. 3)).",
    ),
    "fusion-gate": Exercise(
        2, "table_encoder", "FusionGate.forward",
        "r^gen = tanh(self.general([r^col; r^row])). It is the query, and the two views are keys.",
    ),
    "entity-init": Exercise(
        2, "table_encoder", "EntityInit.forward",
        "e^gen is the mean of the records that are present. It is the query of self.score.",
    ),
    "gated-gat": Exercise(
        2, "gat", "GatedGAT.forward",
        "The nodes are both the queries and the keys. self.gate is only the matrix W.",
    ),
    "dual-attention": Exercise(
        2, "table_attention", "joint_attention",
        "Two softmaxes, over different axes and with different masks. Use masked_log_softmax.",
    ),
    "bleu": Exercise(
        2, "bleu", "counts from_counts",
        "Plain loops and Counters will do: corpus.by_sample() gives the tokens.",
    ),
    "rouge-l": Exercise(
        2, "rouge", "lcs_length corpus_rouge_l",
        "The textbook table will do for the LCS. corpus.by_sample() gives the tokens.",
    ),
    "cs-co": Exercise(
        2, "table_facts", "fact_scores",
        "Use distinct, same, confirmed, percent and dld.similarity. Return FACT_SCORES as keys.",
    ),
    "devti-loss": Exercise(
        2, "report_model", "DeVTI.objective",
        "Use gaussian_kl, bernoulli_kl and F.binary_cross_entropy_with_logits.",
    ),
    "cider": Exercise(
        3, "cider", "corpus_cider",
        "Loop over corpus.by_sample(). An n-gram in no reference counts as if it were in one.",
    ),
    "pointer-network": Exercise(
        3, "pointer", "PointerNetwork.forward PointerNetwork.predict",
        "The first input is self.start. To step the LSTM by hand, use lstm_step.",
    ),
    "copy-loss": Exercise(
        3, "table_decoder", "Decoder.log_probs Decoder.loss Decoder.copy_loss",
        "Read the comment above log_probs. Switch position 0 generates; 1 + f copies in form f.",
    ),
    "crf": Exercise(
        3, "crf", "CRF.log_likelihood CRF.viterbi",
        "Carry a score for each tag along the sequence, and leave it unchanged over padding.",
    ),
    "beam-search": Exercise(
        3, "search", "beam_search",
        "Use select to make the state follow its beams, and penalise_repeats for no_repeat.",
    ),
}  # fmt: skip
