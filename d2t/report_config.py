"""The settings of DeVTI, and its presets.

The defaults of `ReportConfig` are the paper's (section 3.2), with every extension off. Where the
paper gives no value, the help says so. A preset lists only how it differs.
"""

from dataclasses import dataclass, replace

from d2t.config import TrainConfig, option
from d2t.files import UserError

LABEL_KINDS = ("E", "S-E", "ER", "S-ER")
LSTMS = ("seq", "seqa", "pointernet", "cvae")
WITH_LATENT = ("devti", "cvae", "t-cvae", "vti")


@dataclass(frozen=True)
class ReportConfig(TrainConfig):
    model: str = option(
        "devti", "DeVTI, a baseline of Table 2, or the report of the nearest training news",
        choices=("devti", *LSTMS, "trans", "t-cvae", "vti", "nearest"),
    )  # fmt: skip
    # The paper's model.
    width: int = option(512, "of every hidden state", low=2)
    heads: int = option(8, "attention heads", low=1)
    layers: int = option(3, "in the generator (not given in the paper)", low=1)
    dropout: float = option(0.1, "the share of features dropped (not given)", high=1)
    latent_vectors: int = option(4, "vectors in z (not given)", low=1)
    latent_size: int = option(16, "features in each (not given)", low=1)
    beta2: float = option(1.0, "eq. 8's weight for K2 (not given)")
    beta3: float = option(1.0, "eq. 8's weight for K3 (not given)")
    beta4: float = option(0.1, "eq. 8's weight for K4 (not given)")
    bce_weight: float = option(1.0, "the weight of the classifier's loss (not given)")
    vocab_size: int = option(16052, "tokens, at most", low=1)
    min_count: int = option(5, "a token must be seen this often", low=1)
    # Labels.
    labels: str = option("S-ER", "which labels are the topics", choices=LABEL_KINDS)
    topics: int = option(256, "how many of the commonest labels are topics (not given)", low=1)
    seeds: str = option("", "seed names in FR2KG's entities.json format, in place of ours")
    sentiment: str = option("", "a text,label CSV to learn sentiment from, in place of our cues")
    bert: str = option("", "a pretrained BERT: a folder, or a name on huggingface.co")
    # Extensions.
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
    # Decoding (not given).
    temperature: float = option(1.0, "below 1, likely tokens are favoured further", low=0.01)
    top_k: int = option(20, "sample from this many likeliest tokens", low=1)
    length: int | None = option(None, "where the countdown starts; unset, the training mean", low=1)
    max_length: int = option(1000, "in tokens", low=1)
    no_repeat: int = option(0, "no n-gram of this length is written twice; 0 is off")
    phrase_cost: float = option(0.0, "log-probability charged for each reuse of a token pair")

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

PAPER = ReportConfig(epochs=100, batch_size=16, learning_rate=1e-5)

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

PRESETS = {"tiny": TINY, "small": SMALL, "paper": PAPER}
