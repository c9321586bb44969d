"""The flags of `train_table.py`, and its presets.

The defaults are the paper's, from `li_config`, with every extension off. A preset lists only how
it differs.
"""

from dataclasses import dataclass, fields, replace

from d2t.config import TrainConfig, option
from d2t.files import UserError
from d2t.li_config import LiConfig

FLAT = ("cc", "ncp", "ncp-tr")  # the models whose encoder has no rows or columns
ORDERS = ("ascending", "descending")


@dataclass(frozen=True)
class TableExtensions:
    """Everything that is not in the li_* files."""

    # The paper's baselines and ablations, in Tables 1 to 4.
    model: str = option(
        "henc", "the paper's model, one of its baselines, or (separate) the rankings alone",
        choices=("henc", "temp", "cc", "ncp", "ncp-tr", "ncp-henc", "separate"),
    )  # fmt: skip
    reasoning: str = option("gat", "gate is -RM: NCP's gate over rows", choices=("gat", "gate"))
    rank_embeddings: str = option("none", "+NE, +NE & IE", choices=("none", "ne", "ne-ie"))
    min_plan: int = option(35, "records in a plan of NCP's, at least")
    # Extensions to the data and the model.
    derived_records: bool = option(False, "add the weekday, half-time scores and who won")
    number_size: bool = option(False, "embed how large each number is for its column")
    hide_names: bool = option(False, "players' names can be copied but are never embedded")
    spelled_copy: bool = option(False, "a cell holding 7 can be copied as 'seven'")
    cued_alignment: bool = option(False, "supervise copying only where the context fits the cell")
    coverage: bool = option(False, "tell the decoder which cells it has already copied")
    calendar: bool = option(False, "embed the month of the game, to learn the house style then")
    selection: bool = option(False, "choose the numbers to report before writing")
    countdown: bool = option(False, "tell the decoder how many tokens are left to write")
    copy_numbers: bool = option(False, "numbers are only ever copied, never generated")
    residual: bool = option(False, "residual connections and layer norm")
    tie_embeddings: bool = option(False, "one matrix embeds the words and scores them")
    ranked_games: int = option(0, "rank only this many games of a batch; 0 is all")
    feed: str = option(
        "attention", "feed the decoder its last output (input feeding), or the record it copied",
        choices=("attention", "record"),
    )  # fmt: skip
    # Extensions to the search.
    no_repeat: int = option(0, "no n-gram of this length is written twice; 0 is off")
    phrase_cost: float = option(0.0, "log-probability charged for each reuse of a word pair")
    threshold: float = option(0.2, "with --selection, report numbers this likely", high=1)
    copy_rules: bool = option(False, "copy only the likeliest number, and each number once")


@dataclass(frozen=True)
class TableConfig(TableExtensions, LiConfig, TrainConfig):
    """All the settings of a table run. The paper's own are given their flags here."""

    width: int = option(LiConfig.width, "of words, records, entities and LSTM states", low=1)
    feature_width: int = option(LiConfig.feature_width, "of a record's other embeddings", low=1)
    score_width: int = option(LiConfig.score_width, "of the hidden layer in eq. 1, 4 and 5", low=1)
    gat_layers: int = option(LiConfig.gat_layers, "GatedGAT layers")
    heads: int = option(LiConfig.heads, "attention heads in the GatedGAT", low=1)
    parallel: bool = option(LiConfig.parallel, "-Series: rows do not read the column encoder")
    decoder_layers: int = option(LiConfig.decoder_layers, "LSTM layers in the decoder", low=1)
    bptt: int = option(LiConfig.bptt, "gradients flow back through this many tokens; 0 is all")
    nr_weight: float = option(LiConfig.nr_weight, "lambda_1, for Number Ranking; 0 is off")
    ir_weight: float = option(LiConfig.ir_weight, "lambda_2, for Importance Ranking; 0 is off")
    pointer_width: int = option(LiConfig.pointer_width, "of the two pointer networks", low=1)
    nr_order: str = option(LiConfig.nr_order, "by value", choices=ORDERS)
    ir_order: str = option(LiConfig.ir_order, "by rank in the column", choices=ORDERS)
    dropout: float = option(LiConfig.dropout, "the share of features dropped in training", high=1)
    init_range: float = option(LiConfig.init_range, "start weights in U(-N, N); 0 is PyTorch's way")
    beam: int = option(LiConfig.beam, "beam width", low=1)
    min_length: int | None = option(LiConfig.min_length, "in tokens; unset, it follows the data")
    max_length: int = option(LiConfig.max_length, "in tokens", low=1)
    min_count: int = option(1, "rarer words are unknown", low=1)

    def is_the_papers(self) -> bool:
        """Whether the li_* files alone can do all that is asked for."""
        plain = all(getattr(self, f.name) == f.default for f in fields(TableExtensions))
        return plain and self.min_length is not None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads or (self.width % 2 and self.model.startswith("ncp")):
            raise UserError(
                f"--width {self.width}: must be a multiple of --heads, and even for NCP"
            )
        if self.model == "separate" and not (self.nr_weight or self.ir_weight):
            raise UserError(
                "--model separate has nothing to learn; raise --nr-weight or --ir-weight"
            )

    def for_model(self, model: str) -> "TableConfig":
        if model in FLAT:
            # In a bag of records, only the name says which belong to one player.
            return replace(self, hide_names=False, selection=False, nr_weight=0, ir_weight=0)
        return self if model == "henc" else replace(self, selection=False)


DECODING = (
    "beam", "min_length", "max_length", "min_plan", "no_repeat", "phrase_cost", "threshold",
    "copy_rules",
)  # fmt: skip

PAPER = TableConfig(epochs=50, patience=0, batch_size=5, optimizer="adagrad", learning_rate=0.15)

SMALL = TableConfig(
    epochs=6,
    minutes=55,
    weight_decay=0.1,
    learning_rate=3e-3,
    width=256,
    feature_width=32,
    score_width=16,
    dropout=0.1,
    bptt=0,
    init_range=0,
    min_count=5,
    pointer_width=32,
    ranked_games=1,
    feed="record",
    derived_records=True,
    number_size=True,
    hide_names=True,
    spelled_copy=True,
    cued_alignment=True,
    coverage=True,
    calendar=True,
    selection=True,
    copy_numbers=True,
    residual=True,
    tie_embeddings=True,
    min_length=None,
    no_repeat=10,
    phrase_cost=0.3,
    copy_rules=True,
)

TINY = replace(
    SMALL,
    epochs=4,
    minutes=1.5,
    learning_rate=8e-3,
    width=64,
    feature_width=16,
    calendar=False,
    selection=False,
    min_length=30,
    min_plan=0,
    phrase_cost=0.0,
)

# The paper's model and nothing else, narrow enough to learn a toy in two minutes. It needs the
# strong weight decay: see "Watch it learn" in docs/table-model.md.
PAPER_TINY = TableConfig(
    epochs=3,
    learning_rate=1.5e-2,
    weight_decay=0.4,
    precision="fp32",
    width=64,
    feature_width=16,
    score_width=16,
    pointer_width=32,
    dropout=0.0,
    min_length=55,
    max_length=100,
)

PRESETS = {"paper-tiny": PAPER_TINY, "tiny": TINY, "small": SMALL, "paper": PAPER}
