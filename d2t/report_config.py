"""The flags of `train_report.py`, and its presets.

The defaults are the paper's, from `devti_config`, with every extension off. A preset lists only
how it differs.
"""

from dataclasses import dataclass, fields, replace

from d2t.config import TrainConfig, option
from d2t.devti_config import DeVTIConfig
from d2t.files import UserError

LABEL_KINDS = ("E", "S-E", "ER", "S-ER")
LSTMS = ("seq", "seqa", "pointernet", "cvae")
WITH_LATENT = ("devti", "cvae", "t-cvae", "vti")


@dataclass(frozen=True)
class ReportExtensions:
    """Everything that is not in the devti_* files."""

    model: str = option(
        "devti", "DeVTI, a baseline of Table 2, or the report of the nearest training news",
        choices=("devti", *LSTMS, "trans", "t-cvae", "vti", "nearest"),
    )  # fmt: skip
    news_layers: int = option(0, "encode the news with this many layers, and attend to it")
    copy: bool = option(True, "with --news-layers, also copy from the news")
    neighbours: int = option(0, "borrow phrases from the reports of this many similar news")
    context: int = option(2, "borrow what followed the last 1 to N tokens there", low=1)
    countdown: bool = option(False, "tell the generator how many tokens are left to write")
    pre_norm: bool = option(False, "layer norm before each step, not after")
    rotary: bool = option(False, "rotary positions in place of eq. 9's")
    tie_embeddings: bool = option(False, "one matrix embeds the tokens and scores them")
    latent_input: bool = option(False, "also add z to every input of the generator")
    share_batch: bool = option(False, "write half of a batch from each z, not all from both")
    length: int | None = option(None, "where the countdown starts; unset, the training mean", low=1)
    no_repeat: int = option(0, "no n-gram of this length is written twice; 0 is off")
    phrase_cost: float = option(0.0, "log-probability charged for each reuse of a token pair")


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

    def is_the_papers(self) -> bool:
        """Whether the devti_* files alone can do all that is asked for."""
        return all(getattr(self, f.name) == f.default for f in fields(ReportExtensions))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % (2 * self.heads):
            raise UserError(f"--width {self.width}: must be a multiple of twice --heads")
        if not self.news_layers and self.model not in (*WITH_LATENT, "nearest"):
            raise UserError(f"--model {self.model} would never see the news; raise --news-layers")

    def for_model(self, model: str) -> "ReportConfig":
        if model in ("devti", "nearest"):
            return self
        # Every baseline encodes the news, and none borrows from other reports. The Transformers
        # copy if the preset's DeVTI does.
        return replace(
            self,
            news_layers=self.news_layers or self.layers,
            neighbours=0,
            copy=model == "pointernet" if model in LSTMS else bool(self.news_layers),
            latent_vectors=24 if model == "vti" else self.latent_vectors,
        )


DECODING = ("seed", "temperature", "top_k", "length", "max_length", "no_repeat", "phrase_cost")

PAPER = ReportConfig(epochs=100, patience=0, batch_size=16, learning_rate=1e-5)

SMALL = ReportConfig(
    epochs=3,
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
    news_layers=1,
    neighbours=24,
    pre_norm=True,
    rotary=True,
    tie_embeddings=True,
    latent_input=True,
    share_batch=True,
    temperature=0.5,
    countdown=True,
    no_repeat=6,
    phrase_cost=0.25,
)

TINY = replace(
    SMALL,
    epochs=6,
    minutes=1.5,
    batch_size=16,
    learning_rate=8e-3,
    width=64,
    latent_vectors=2,
    latent_size=4,
    labels="S-E",
    neighbours=0,
    countdown=False,
    phrase_cost=0.0,
    no_repeat=0,
)

# The paper's model and nothing else, narrow enough to learn the toy in a few minutes.
PAPER_TINY = ReportConfig(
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

PRESETS = {"paper-tiny": PAPER_TINY, "tiny": TINY, "small": SMALL, "paper": PAPER}
