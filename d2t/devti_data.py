"""News, its report and their topics as tensors: Yan & Zhu, section 3.1 and appendix A.1.

A *label* is something that a sentence is about; appendix A.2 finds them with a tagger. The paper
proposes a relation with the sentence's sentiment (S-ER), such as (Acme, invest, Zenith, positive),
and Table 2 also tries simpler kinds. The commonest labels are the model's *topics*.

A *pair* is one piece of news, x, with its report, y. Its topics are the paper's "knowledge", l.
Departure: section 2.2 takes l from the report, but section 3.1 labels both texts. Here a pair has
every topic that either of them has.

S news tokens   T report tokens   N topics   W BERT's width
"""

from collections import Counter
from dataclasses import dataclass

from torch import Tensor

from d2t.batching import Tensors
from d2t.vocab import Subwords

NEIGHBOURS = 10  # the most that a topic chooses in the graph; others may also choose it


@dataclass
class Vocabularies:
    """All that is learned from the training data before training starts."""

    tokens: Subwords  # Departure: byte-pair encoding, where the paper cuts words with HanLP
    topics: list[str]  # the N labels that are topics, commonest first
    frequencies: list[float]  # the share of training pairs that have each topic
    edges: list[list[int]]  # for each topic, its neighbours in the co-occurrence graph
    bert_width: int  # W, or 0 without a BERT


@dataclass
class Example(Tensors):
    """One pair or, with a leading axis B, a batch. Zero is padding throughout."""

    news: Tensor  # (S,)      x, from START to END
    report: Tensor  # (T + 1,)  y, likewise; START is read, and the T tokens after it are predicted
    topics: Tensor  # (N,)      l: True for each topic that the pair has

    # Appendix A.1: the Gaussians read a pretrained BERT's embedding of every token. BERT has a
    # tokeniser of its own, so these need not be S and T long.
    # Departure: the paper does not say whether BERT is trained further. Ours is frozen. Without a
    # BERT these are empty, and the Gaussians read the generator's embeddings.
    news_bert: Tensor  # (BERT's tokens, W)
    report_bert: Tensor  # (BERT's tokens, W)


def commonest_labels(labels: list[set[str]], count: int) -> list[str]:
    """The topics, from the labels of each training pair.

    Departure: the paper does not say how many topics it has. Most labels occur once or twice,
    which is too seldom to learn, so only the commonest (256 by default) become topics.
    """
    # Equally common labels stay in the order in which they were first counted. Sorting makes that
    # order alphabetical, so that every run gets the same topics.
    counts = Counter(sorted(label for pair in labels for label in pair))
    return [label for label, _ in counts.most_common(count)]


def co_occurrence_graph(has: Tensor) -> list[list[int]]:
    """Appendix A.1: topics are joined if they occur in the same pairs.

    has: (pairs, N), True where a training pair has a topic.  Returns each topic's neighbours.

    Departure: nearly any two common topics occur together somewhere, which would join them all.
    So each keeps only the few it shares most with, by the cosine of their occurrences.
    """
    together = has.T.float() @ has.float()  # (N, N), how many pairs have both topics

    # The diagonal counts each topic's own pairs. Topics that are in 4 and in 9 pairs, and share 3,
    # have a cosine of 3 / (2 * 3). Undivided, the commonest topics would be everyone's neighbours.
    norms = together.diagonal().clamp(min=1).sqrt()  # (N,)
    cosine = together / norms.outer(norms)  # (N, N)
    cosine.fill_diagonal_(0)  # a topic is not its own neighbour

    # A topic may have met fewer than NEIGHBOURS others, so those with a cosine of 0 are dropped.
    best, others = cosine.topk(min(NEIGHBOURS, len(cosine)))  # each (N, NEIGHBOURS)
    return [row[shared > 0].tolist() for row, shared in zip(others, best, strict=True)]
