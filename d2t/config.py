"""Settings as dataclasses, with a command-line flag for each field, and the presets.

`TrainConfig` holds what every model needs; each paper extends it. This module does not import
torch, so `--help` answers at once.
"""

import argparse
import math
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar, get_args

from d2t.devti_config import DeVTIConfig
from d2t.files import UserError
from d2t.li_config import LiConfig

COLUMN_SETTINGS = ("text_column", "id_column", "group_column")  # Each names a column of a file.


def option(
    default: Any, help: str, *, choices: tuple[str, ...] = (), low: float = 0, high: float = 2**31
) -> Any:
    """A config field. A number must lie in [low, high); a string is one of `choices`, or a path."""
    return field(default=default, metadata={"help": help, "choices": choices, "range": (low, high)})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def absolute(name: str) -> str:
    """A path that still holds from another working folder. Anything else is left as it is."""
    return str(Path(name).resolve()) if name and Path(name).exists() else name


@dataclass(frozen=True)
class TrainConfig:
    """The settings of the training loop."""

    seed: int = option(0, "seeds the weights, the order of batches and dropout")
    split_seed: int = option(0, "seeds the 80/10/10 split of a file that has no splits of its own")
    # Training ends at whichever limit comes first.
    epochs: int | None = option(None, "stop after this many passes over the data", low=1)
    minutes: float | None = option(None, "stop after this long, the schedule finished", low=1e-6)
    max_steps: int | None = option(None, "stop after this many updates", low=1)
    patience: int = option(10, "stop after this many epochs in a row with no new best; 0 is off")
    batch_size: int = option(8, "examples in one update", low=1)
    optimizer: str = option(
        "adamw",
        "adamw warms up, then decays to zero; adam keeps its rate; adagrad decays by 0.97 an epoch "
        "from the fourth",
        choices=("adamw", "adam", "adagrad"),
    )
    learning_rate: float = option(2e-3, "the peak learning rate")
    weight_decay: float = option(0.0, "shrinks the weight matrices")
    clip: float = option(5.0, "the largest gradient norm", low=1e-6)
    precision: str = option(
        "auto", "auto trains in bf16 where the hardware has it", choices=("auto", "fp32", "bf16")
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, (low, high) = getattr(self, setting.name), setting.metadata["range"]
            if setting.metadata["choices"] and value not in setting.metadata["choices"]:
                choices = ", ".join(setting.metadata["choices"])
                raise UserError(f"{flag(setting.name)} {value}: choose from {choices}")
            if isinstance(value, int | float) and not low <= value < high:
                raise UserError(
                    f"{flag(setting.name)} {value}: must be at least {low} and below {high}"
                )

    def for_model(self, model: str) -> Any:
        """This preset, with the settings that another `--model` starts from."""
        return self

    def total_steps(self, steps_per_epoch: int) -> float:
        """The number of updates, unless the clock runs out first."""
        return min((self.epochs or math.inf) * steps_per_epoch, self.max_steps or math.inf)


Config = TypeVar("Config", bound=TrainConfig)
LIMITS = ("epochs", "minutes", "max_steps")
FILE_SETTINGS = ("seeds", "sentiment")  # They name files, which a run knows by their content.


def default_preset(data: str) -> str:
    toys = dict.fromkeys(["toy", "toy-topics", "toy-reports"], "tiny")
    return (toys | {"toy-league": "paper-tiny"}).get(data, "small")


def add_flags(
    parser: argparse.ArgumentParser,
    config_class: type[TrainConfig],
    only: tuple[str, ...] = (),
    title: str = "settings (each overrides the preset)",
) -> None:
    """One flag a field. A flag that is not given stays out of the parsed arguments."""
    group = parser.add_argument_group(title)
    for setting in fields(config_class):
        if only and setting.name not in only:
            continue
        kind = (get_args(setting.type) or [setting.type])[0]  # `int | None` is parsed as int
        how: dict[str, Any]
        if kind is bool:
            how = {"action": argparse.BooleanOptionalAction}
        elif kind is str:
            choices = setting.metadata["choices"]
            how = {"choices": choices} if choices else {"type": absolute, "metavar": "PATH"}
            how = {"metavar": "NAME"} if setting.name in COLUMN_SETTINGS else how
        else:
            how = {"type": kind, "metavar": "N"}
        group.add_argument(
            flag(setting.name), default=argparse.SUPPRESS, help=setting.metadata["help"], **how
        )


def with_flags(preset: Config, args: argparse.Namespace, new_run: bool = True) -> Config:
    """The preset, or a saved run's config, changed by the flags that were given."""
    given = {f.name: getattr(args, f.name) for f in fields(preset) if f.name in args}
    limits = {name: given[name] for name in LIMITS if name in given}
    if not new_run:  # A limit that is only repeated changes nothing, and a clock can just be moved.
        limits = {name: value for name, value in limits.items() if value != getattr(preset, name)}
        limits = {} if preset.minutes and set(limits) == {"minutes"} else limits
    if limits:
        # Someone who asks for 100 epochs does not expect the preset's clock to stop them at 12.
        given = dict.fromkeys(LIMITS) | given
    if new_run and "model" in given:
        preset = preset.for_model(given["model"])
    return replace(preset, **given)


# ---- Each paper's settings, and their presets.
#
# The defaults are the papers', from `li_config` and `devti_config`, with every extension off. A
# preset lists only how it differs.

# ---- Li et al.

WITH_COMPARER = ("du", "duv")
FLAT = ("cc", "ncp", "ncp-tr", *WITH_COMPARER)  # the models that see only a bag of records
PLANNED = ("ncp", "ncp-tr", "ncp-henc", *WITH_COMPARER)  # and those that plan before they write
ORDERS = ("ascending", "descending")


@dataclass(frozen=True)
class TableExtensions:
    """Everything that is not in the li_* files."""

    # The paper's baselines and ablations, in Tables 1 to 4.
    model: str = option(
        "henc", "the paper's model, one of its baselines, or (separate) the rankings alone",
        choices=("henc", "temp", "cc", "ncp", "ncp-tr", "ncp-henc", "ent", "hetd", "du", "duv",
                 "separate"),
    )  # fmt: skip
    reasoning: str = option("gat", "gate is -RM: NCP's gate over rows", choices=("gat", "gate"))
    rank_embeddings: str = option("none", "+NE, +NE & IE", choices=("none", "ne", "ne-ie"))
    min_plan: int = option(35, "records in a plan of NCP's, DU's or DUV's, at least")
    comparer_steps: int = option(500, "updates that pre-train DU's and DUV's comparer", low=1)
    # Extensions to the data and the model.
    derived_records: bool = option(False, "add the weekday, half-time scores and who won")
    number_size: bool = option(False, "embed how large each number is for its column")
    hide_names: bool = option(False, "players' names can be copied but are never embedded")
    spelled_copy: bool = option(False, "a cell holding 7 can be copied as 'seven'")
    cued_alignment: bool = option(False, "supervise copying only where the context fits the cell")
    comparisons: bool = option(False, "tell the model who led, who started, and the like")
    sentence_tags: bool = option(False, "teach it which sentences the table supports")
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
    slot_cost: float = option(0.0, "log-probability charged for a plain table's value left out")
    length_scale: float = option(1.0, "with --selection, lengthen the raw text this much")
    comparison_gain: float = option(1.0, "with --comparisons, heed them this much when writing")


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
    text_column: str = option("", "of a file of tables, if it is not clear")
    id_column: str = option("", "rows that share this are one table")
    group_column: str = option("", "and the rows that share this are joined in its graph")

    def is_the_papers(self) -> bool:
        """Whether the li_* files alone can do all that is asked for."""
        plain = all(getattr(self, f.name) == f.default for f in fields(TableExtensions))
        return plain and self.min_length is not None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads or (self.width % 2 and self.model in PLANNED):
            raise UserError(
                f"--width {self.width}: must be a multiple of --heads, and even for NCP and DU"
            )
        if self.model == "ent" and self.sentence_tags:
            raise UserError(
                "--model ent cannot be asked for supported sentences; add --no-sentence-tags"
            )
        if self.model == "separate" and not (self.nr_weight or self.ir_weight):
            raise UserError(
                "--model separate has nothing to learn; raise --nr-weight or --ir-weight"
            )

    def for_model(self, model: str) -> "TableConfig":
        if model in FLAT:
            # In a bag of records, only the name says which belong to one player.
            return replace(self, hide_names=False, selection=False, nr_weight=0, ir_weight=0)
        if model in ("ent", "hetd"):
            # The search for supported sentences drops and reorders rows, and ENT's state has rows.
            tags = self.sentence_tags and model != "ent"
            return replace(self, sentence_tags=tags, selection=False, nr_weight=0, ir_weight=0)
        return self if model == "henc" else replace(self, selection=False)


TABLE_DECODING = (
    "beam", "min_length", "max_length", "min_plan", "no_repeat", "phrase_cost", "threshold",
    "copy_rules", "slot_cost", "length_scale", "comparison_gain",
)  # fmt: skip

TABLE_PAPER = TableConfig(
    epochs=50, patience=0, batch_size=5, optimizer="adagrad", learning_rate=0.15
)

TABLE_SMALL = TableConfig(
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
    comparisons=True,
    sentence_tags=True,
    coverage=True,
    calendar=True,
    selection=True,
    copy_numbers=True,
    residual=True,
    tie_embeddings=True,
    min_length=None,
    no_repeat=10,
    phrase_cost=0.35,
    copy_rules=True,
    length_scale=1.15,
    comparison_gain=1.8,
    threshold=0.21,
)

TABLE_TINY = replace(
    TABLE_SMALL,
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
    comparison_gain=1.0,
)

# The paper's model and nothing else, narrow enough to learn a toy in two minutes. It needs the
# strong weight decay: see "Watch it learn" in docs/table-model.md.
TABLE_PAPER_TINY = TableConfig(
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

TABLE_PRESETS = {
    "paper-tiny": TABLE_PAPER_TINY,
    "tiny": TABLE_TINY,
    "small": TABLE_SMALL,
    "paper": TABLE_PAPER,
}

# These read a box score, so a table of any other kind must do without them.
FOR_GAMES = (
    "derived_records", "cued_alignment", "comparisons", "sentence_tags", "calendar", "copy_numbers",
    "copy_rules",
)  # fmt: skip


def for_plain_tables(preset: TableConfig, ranked: bool) -> TableConfig:
    """A preset, for tables that are no games.  ranked: whether they have several rows to rank."""
    # With no minimum at all, the likeliest text is often the empty one.
    preset = replace(preset, min_length=3, min_plan=0)
    if not ranked:
        preset = replace(preset, nr_weight=0, ir_weight=0)
    if preset.is_the_papers():
        return preset
    # A file may have a hundred texts or a hundred thousand, so each limit suits one end.
    preset = replace(
        preset, epochs=80, max_steps=4000, minutes=min(preset.minutes or 8, 8), patience=0,
        batch_size=32, learning_rate=5e-3, precision="fp32", width=min(preset.width, 128),
        decoder_layers=1, dropout=0.2, min_count=2, ranked_games=4,
        selection=True, threshold=0.5, beam=3, slot_cost=5.0, phrase_cost=0.0, no_repeat=0,
        length_scale=1.0, comparison_gain=1.0,
    )  # fmt: skip
    switches: dict[str, Any] = dict.fromkeys(FOR_GAMES, False)
    return replace(preset, **switches)


# ---- Yan & Zhu

LABEL_KINDS = ("E", "S-E", "ER", "S-ER")
LSTMS = ("seq", "seqa", "pointernet", "cvae", "cvae-kd")
WITH_LATENT = ("devti", "cvae", "cvae-kd", "t-cvae", "vti")


@dataclass(frozen=True)
class ReportExtensions:
    """Everything that is not in the devti_* files."""

    model: str = option(
        "devti", "DeVTI, a baseline of Table 2, or the report of the nearest training news",
        choices=("devti", *LSTMS, "trans", "t-cvae", "vti", "nearest"),
    )  # fmt: skip
    topic_features: bool = option(False, "give each topic a feature of z to itself")
    topic_plan: bool = option(False, "write about the topics that z predicts, one after another")
    news_layers: int = option(0, "encode the news with this many layers, and attend to it")
    copy: bool = option(True, "with --news-layers, also copy from the news")
    neighbours: int = option(0, "favour the words of the reports on this many similar news")
    context: int = option(2, "and borrow what followed the last 1 to N tokens there; 0 is off")
    countdown: bool = option(False, "tell the generator how many tokens are left to write")
    pre_norm: bool = option(False, "layer norm before each step, not after")
    rotary: bool = option(False, "rotary positions in place of eq. 9's")
    tie_embeddings: bool = option(False, "one matrix embeds the tokens and scores them")
    latent_input: bool = option(False, "also add z to every input of the generator")
    share_batch: bool = option(False, "write half of a batch from each z, not all from both")
    spread: float = option(1.0, "when writing, scale the noise of z by this; 0 takes its mean")
    length: int | None = option(None, "where the countdown starts; unset, the training mean", low=1)
    no_repeat: int = option(0, "no n-gram of this length is written twice; 0 is off")
    phrase_cost: float = option(0.0, "log-probability charged for each reuse of a token pair")
    stammer_cost: float = option(0.0, "and for a word that was among the last dozen tokens")
    stop_bonus: float = option(0.0, "log-probability given for ending a sentence")


@dataclass(frozen=True)
class ReportConfig(ReportExtensions, DeVTIConfig, TrainConfig):
    """All the settings of a report run. The paper's own are given their flags here."""

    width: int = option(DeVTIConfig.width, "of every hidden state", low=2)
    heads: int = option(DeVTIConfig.heads, "attention heads", low=1)
    layers: int = option(DeVTIConfig.layers, "in the generator", low=1)
    dropout: float = option(DeVTIConfig.dropout, "the share of features dropped", high=1)
    latent_vectors: int = option(DeVTIConfig.latent_vectors, "vectors in z", low=1)
    latent_size: int = option(DeVTIConfig.latent_size, "features in each", low=1)
    beta2: float = option(DeVTIConfig.beta2, "eq. 8's weight for K2")
    beta3: float = option(DeVTIConfig.beta3, "eq. 8's weight for K3")
    beta4: float = option(DeVTIConfig.beta4, "eq. 8's weight for K4")
    bce_weight: float = option(DeVTIConfig.bce_weight, "the weight of the classifier's loss")
    temperature: float = option(DeVTIConfig.temperature, "below 1 favours likely tokens", low=0.01)
    top_k: int = option(DeVTIConfig.top_k, "sample from this many likeliest tokens", low=1)
    max_length: int = option(DeVTIConfig.max_length, "in tokens", low=1)
    vocab_size: int = option(16052, "tokens, at most", low=1)
    min_count: int = option(5, "a token must be seen this often", low=1)
    # Labels.
    labels: str = option("S-ER", "which labels are the topics", choices=LABEL_KINDS)
    topics: int = option(256, "how many of the commonest labels are topics", low=1)
    seeds: str = option("", "seed names in FR2KG's entities.json format, in place of ours")
    sentiment: str = option("", "a text,label CSV to learn sentiment from, in place of our cues")
    bert: str = option("", "a pretrained BERT: a folder, or a name on huggingface.co")

    @property
    def latent_shape(self) -> tuple[int, int]:
        """The vectors in z, of which some baselines have none, and the size of each."""
        return self.latent_vectors if self.model in WITH_LATENT else 0, self.latent_size

    @property
    def borrows_phrases(self) -> bool:
        return self.neighbours > 0 and self.context > 0

    def is_the_papers(self) -> bool:
        """Whether the devti_* files alone can do all that is asked for."""
        return all(getattr(self, f.name) == f.default for f in fields(ReportExtensions))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % (2 * self.heads):
            raise UserError(f"--width {self.width}: must be a multiple of twice --heads")
        if not self.news_layers and self.model not in (*WITH_LATENT, "nearest"):
            raise UserError(f"--model {self.model} would never see the news; raise --news-layers")
        if self.model == "cvae-kd" and not self.neighbours:
            raise UserError("--model cvae-kd learns from similar reports; raise --neighbours")
        if (self.topic_features or self.topic_plan) and self.model not in ("devti", "nearest"):
            raise UserError(f"--model {self.model} has no topics; they are for --model devti")

    def for_model(self, model: str) -> "ReportConfig":
        if model in ("devti", "nearest"):
            return self
        # Every baseline encodes the news, and none borrows words from other reports. The
        # Transformers copy if the preset's DeVTI does.
        return replace(
            self,
            news_layers=self.news_layers or self.layers,
            topic_features=False,
            topic_plan=False,
            spread=1.0,
            latent_size=DeVTIConfig.latent_size,
            neighbours=20 * (model == "cvae-kd"),
            context=0 if model == "cvae-kd" else self.context,
            copy=model == "pointernet" if model in LSTMS else bool(self.news_layers),
            latent_vectors=24 if model == "vti" else self.latent_vectors,
        )


REPORT_DECODING = (
    "seed",
    "temperature",
    "top_k",
    "spread",
    "length",
    "max_length",
    "no_repeat",
    "phrase_cost",
    "stammer_cost",
    "stop_bonus",
)

REPORT_PAPER = ReportConfig(
    epochs=100,
    patience=0,
    batch_size=16,
    optimizer="adam",
    learning_rate=1e-5,
    bert="google-bert/bert-base-chinese",  # The paper's FinBERT must be downloaded by hand.
)

REPORT_SMALL = ReportConfig(
    epochs=4,
    minutes=80,
    learning_rate=3e-3,
    weight_decay=0.1,
    width=128,
    heads=2,
    layers=2,
    dropout=0.0,
    beta2=0.1,
    beta3=0.1,
    vocab_size=6000,
    labels="E",
    topics=384,
    latent_size=112,
    topic_features=True,
    topic_plan=True,
    spread=0.15,
    news_layers=1,
    neighbours=24,
    pre_norm=True,
    rotary=True,
    tie_embeddings=True,
    latent_input=True,
    share_batch=True,
    temperature=0.4,
    countdown=True,
    no_repeat=6,
    phrase_cost=0.25,
    stammer_cost=1.5,
    stop_bonus=0.4,
)

REPORT_TINY = replace(
    REPORT_SMALL,
    epochs=6,
    minutes=1.5,
    batch_size=16,
    learning_rate=8e-3,
    width=64,
    latent_vectors=2,
    latent_size=12,
    spread=1.0,
    neighbours=0,
    countdown=False,
    phrase_cost=0.0,
    stammer_cost=0.0,
    stop_bonus=0.0,
    no_repeat=0,
)

# The paper's model and nothing else, narrow enough to learn the toy in a few minutes.
REPORT_PAPER_TINY = ReportConfig(
    epochs=20,
    batch_size=16,
    learning_rate=3e-3,
    width=64,
    heads=2,
    layers=2,
    dropout=0.0,
    beta2=0.1,
    beta3=0.1,
    labels="S-E",
    temperature=0.5,
    max_length=100,
)

REPORT_PRESETS = {
    "paper-tiny": REPORT_PAPER_TINY,
    "tiny": REPORT_TINY,
    "small": REPORT_SMALL,
    "paper": REPORT_PAPER,
}
