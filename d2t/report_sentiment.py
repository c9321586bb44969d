"""The sentiment of a sentence: appendix A.2 of Yan & Zhu.

P(positive) is the sigmoid of a sum of weights. As in the paper, a sentence is positive or
negative only if that is more than 0.9 sure, and is neutral otherwise.

Departure: the paper asks Baidu's Senta, which is not a pip install. Our weights come from a
list of cues, or are learned from the user's labelled sentences by logistic regression.
"""

import math
import re

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.batching import pad
from d2t.config import TrainConfig
from d2t.files import UserError
from d2t.report_lexicon import NEGATION, NEGATIVE, POSITIVE
from d2t.retrieval import character_pairs
from d2t.sheets import read_rows
from d2t.training import fit
from d2t.vocab import PAD, Vocab

THRESHOLD = 0.9
CUE_WEIGHT = 2.5  # sigmoid(2.5) = 0.92, so one cue that nothing contradicts is just enough
CUES = dict.fromkeys(POSITIVE.split(), CUE_WEIGHT) | dict.fromkeys(NEGATIVE.split(), -CUE_WEIGHT)
CUE = re.compile(
    "|".join(rf"\b{c}\b" if c.isascii() else c for c in sorted(CUES, key=len, reverse=True))
)
LABELS = {"positive": 1.0, "pos": 1.0, "1": 1.0, "neutral": 0.5}
LABELS |= {"negative": 0.0, "neg": 0.0, "0": 0.0, "-1": 0.0}


def features(text: str) -> list[str]:
    return list(map(str, character_pairs(text)[0].tolist()))


def log_odds(sentence: str, learned: dict[str, float] | None) -> float:
    if learned is not None:
        return sum(learned.get(pair, 0.0) for pair in features(sentence))
    text = sentence.lower()
    return sum(
        CUES[cue[0]]
        * (-1 if re.search(NEGATION, text[max(0, cue.start() - 5) : cue.start()]) else 1)
        for cue in CUE.finditer(text)
    )


def polarity(sentence: str, learned: dict[str, float] | None = None) -> str:
    odds = log_odds(sentence, learned)
    sure = abs(odds) > math.log(THRESHOLD / (1 - THRESHOLD))
    return "neutral" if not sure else "positive" if odds > 0 else "negative"


class LogisticRegression(nn.Module):
    """One weight for each feature. Their sum is the log-odds that a sentence is positive."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.zeros(features, 1))

    def forward(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        features, labels = batch  # (B, N), (B,)
        logits = F.embedding(features, self.weights, padding_idx=PAD).sum(dim=(1, 2))
        return {"loss": F.binary_cross_entropy_with_logits(logits, labels)}


def read_labelled(text: str, name: str) -> list[tuple[str, float]]:
    """The rows of a `text,label` CSV, with each label as P(positive)."""
    rows = read_rows(text, name, ["text", "label"])
    for place, row in rows:
        if row["label"].lower() not in LABELS:
            raise UserError(
                f"{place}: label {row['label'][:20]!r}; use positive, negative or neutral"
            )
    if {"0", "-1"} <= {row["label"] for _, row in rows}:
        raise UserError(f"{name}: has both 0 and -1 as labels; write neutral and negative instead")
    return [(row["text"], LABELS[row["label"].lower()]) for _, row in rows]


def learn(examples: list[tuple[str, float]]) -> dict[str, float]:
    """A weight for each pair of characters."""
    pairs = Vocab.count(pair for text, _ in examples for pair in features(text))
    rows = [torch.tensor([pairs[p] for p in features(t)] or [PAD]) for t, _ in examples]
    labels, model = torch.tensor([label for _, label in examples]), LogisticRegression(len(pairs))
    config = TrainConfig(max_steps=600, batch_size=64, learning_rate=0.05, weight_decay=0.02)
    # Not sorted by length, which goes with the label.
    fit(model, lambda some: (pad([rows[i] for i in some]), labels[some]), [0] * len(rows), config)
    weights = model.weights.flatten().tolist()
    return {pair: weights[i] for pair, i in pairs.ids.items()}
