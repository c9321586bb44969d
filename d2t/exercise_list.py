"""The exercises: which functions of the real source each one blanks, from easy to hard."""

from typing import NamedTuple

EDITION = 2  # raised whenever an answer to an earlier handout would no longer fit the source


class Exercise(NamedTuple):
    """Some functions of one module, for a student to write."""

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
        2, "li_encoder", "RecordAttention.forward",
        "A record does not attend to itself: see without_self.",
    ),
    "fusion-gate": Exercise(
        2, "li_encoder", "FusionGate.forward",
        "r^gen = tanh(self.general([r^col; r^row])). It is the query, and the two views are keys.",
    ),
    "entity-init": Exercise(
        2, "li_encoder", "EntityInit.forward",
        "e^gen is the mean of the records that are present. It is the query of self.score.",
    ),
    "gated-gat": Exercise(
        2, "gat", "GatedGAT.forward",
        "The nodes are both the queries and the keys. self.gate is only the matrix W.",
    ),
    "dual-attention": Exercise(
        2, "li_decoder", "DualAttention.normalise",
        "Two softmaxes, over different axes and with different masks. Use masked_log_softmax.",
    ),
    "bleu": Exercise(
        2, "bleu", "clipped_matches counts from_counts",
        "Count the n-grams with ngrams and Counter.",
    ),
    "rouge-l": Exercise(
        2, "rouge", "lcs_length f_measure",
        "Fill a table whose entry [i][j] is the answer for a[:i] and b[:j].",
    ),
    "cs-co": Exercise(
        2, "table_facts", "fact_scores",
        "Use distinct, same, confirmed, percent and dld.similarity. Return FACT_SCORES as keys.",
    ),
    "devti-loss": Exercise(
        2, "devti_model", "DeVTI.objective",
        "Use gaussian_kl, bernoulli_kl and F.binary_cross_entropy_with_logits.",
    ),
    "cider": Exercise(
        3, "cider", "tf_idf clipped_cosine corpus_cider",
        "Take one n at a time, with document_frequencies. A sample is (hypothesis, references).",
    ),
    "pointer-network": Exercise(
        3, "pointer", "PointerNetwork.forward PointerNetwork.predict",
        "The first input is self.start. To step the LSTM by hand, use lstm_step.",
    ),
    "copy-loss": Exercise(
        3, "li_decoder", "Decoder.log_probs Decoder.loss Decoder.copy_loss",
        "Read the comment above cell_of, and use the three small methods under it.",
    ),
    "crf": Exercise(
        3, "crf", "CRF.log_likelihood CRF.viterbi",
        "Carry a score for each tag along the sequence, and leave it unchanged over padding.",
    ),
    "beam-search": Exercise(
        3, "search", "beam_search",
        "Use select to make the state follow its beams. Call every rule at every step.",
    ),
}  # fmt: skip
