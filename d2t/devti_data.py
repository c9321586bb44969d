"""News, its report and their topics as tensors: Yan & Zhu, section 3.1 and appendix A.1.

A *label* is something that a sentence is about, such as (net profit, Indicator, positive); appendix
A.2 finds them with a tagger. The commonest labels are the model's *topics*, and a pair's topics,
the paper's l, are those that its news or its report has.

S news tokens   T report tokens   N topics   W BERT's width
"""

from collections import Counter
from dataclasses import dataclass

from torch import Tensor

from d2t.batching import Tensors
from d2t.subwords import Subwords

NEIGHBOURS = 10  # that each topic chooses in the graph


@dataclass
class Vocabularies:
    """All that is learned from the training data before training starts."""

    tokens: Subwords  # Departure: byte-pair encoding, where the paper cuts words with HanLP
    topics: list[str]
    frequencies: list[float]  # the share of training pairs that have each topic
    edges: list[list[int]]  # for each topic, its neighbours in the co-occurrence graph
    bert_width: int  # W, or 0 without a BERT


@dataclass
class Example(Tensors):
    """One pair or, with a leading axis B, a batch. Zero is padding throughout."""

    news: Tensor  # (S,)      x, from START to END
    report: Tensor  # (T + 1,)  y, likewise
    topics: Tensor  # (N,)      l: True for each topic that the pair has

    # Departure: the paper's Gaussians read a pretrained BERT's embedding of every token. We keep
    # the mean over each sentence, which is small enough to compute just once. Without a BERT these
    # are empty, and the Gaussians read the generator's own embeddings.
    news_bert: Tensor  # (sentences, W)
    report_bert: Tensor  # (sentences, W)


def commonest_labels(labels: list[set[str]], count: int) -> list[str]:
    """The topics, from the labels of each training pair.

    Departure: the paper does not say how many topics it has. Most labels occur once or twice,
    which is too seldom to learn, so only the commonest (256 by default) become topics.
    """
    counts = Counter(label for pair in labels for label in pair)
    return sorted(counts, key=lambda label: (-counts[label], label))[:count]


def co_occurrence_graph(has: Tensor) -> list[list[int]]:
    """Appendix A.1: topics are joined if they occur in the same pairs.  has: (pairs, N).

    Departure: nearly any two common topics occur together somewhere, which would join them all.
    So each keeps only the few it shares most with, by the cosine of their occurrences.
    """
    together = has.T.float() @ has.float()  # (N, N), how many pairs have both topics
    alone = together.diagonal().clamp(min=1).sqrt()  # (N,)
    cosine = (together / alone.outer(alone)).fill_diagonal_(0)
    best, others = cosine.topk(min(NEIGHBOURS, len(cosine)))
    return [row[shared > 0].tolist() for row, shared in zip(others, best, strict=True)]
