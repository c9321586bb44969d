"""Li et al. 2021, Improving Encoder by Auxiliary Supervision Tasks for Table-to-Text Generation.

The paper's model is in six files. In the paper's order:

    li_config    4.2         the sizes and weights (this file)
    li_data      3.1         a table and its text, as tensors
    li_encoder   3.1, 3.2    records, columns, rows and the entity graph    eq. 1 to 10
    li_decoder   3.3         dual attention, copying and the text loss      eq. 11 to 13
    li_ranking   3.4         Number Ranking and Importance Ranking          eq. 14 to 17
    li_model     3.5         the joint loss, and beam search                eq. 18

They are built from general parts: attention.py, gat.py (eq. 7 to 10), pointer.py (eq. 14 and 15)
and search.py. Of kernels.py you need only the list at its top.

Comments give each tensor's shape in letters, which the top of each file explains. "The authors'
code" is the repository that section 4.2 links to. `Departure:` marks each place where the paper is
wrong or silent, or where we differ from that code, and says what is done there.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class LiConfig:
    """The defaults are those of section 4.2 or, where it is silent, of the authors' code."""

    # The encoder.
    width: int = 600  # D, of values, words, records, entities and the decoder's states
    feature_width: int = 100  # of a record's other three embeddings
    score_width: int = 64  # of the hidden layer in eq. 1, 4 and 5; the authors' width for eq. 1
    gat_layers: int = 2  # L, the number of edges that information can travel
    heads: int = 2  # in eq. 7
    parallel: bool = False  # True is Table 3's "- Series": the row encoder reads r^emb, not r^col

    # The decoder.
    decoder_layers: int = 2
    bptt: int = 100  # backpropagation through time is cut after every so many tokens; 0 is never

    # The auxiliary tasks. A weight of 0 leaves its task out, as in Table 3. These weights are the
    # paper's for RotoWire. For RW-FG it uses 1.0 and 0.4.
    nr_weight: float = 0.9  # lambda_1 of eq. 18
    ir_weight: float = 0.25  # lambda_2
    pointer_width: int = 600  # of the LSTM in eq. 14
    nr_order: str = "descending"  # by value; Table 7 tries both directions of each task
    ir_order: str = "ascending"  # by rank, so the most important record comes first

    # Training. The paper names no optimiser. The authors' code, and our `paper` preset, use Adagrad
    # at a rate of 0.15, on batches of 5, for 50 epochs.
    dropout: float = 0.3
    init_range: float = 0.1  # every weight starts in U(-0.1, 0.1); 0 keeps PyTorch's own start

    # Beam search. Lengths are in tokens.
    beam: int = 5
    min_length: int | None = 150  # with None, `LiModel` sets no minimum
    max_length: int = 850
