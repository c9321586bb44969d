"""Extension: finding the training reports on the most similar news, and borrowing their phrases."""

from functools import cached_property
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from d2t.report_splits import Pair
from d2t.vocab import END, START, Subwords

# ---- Finding the most similar texts: the cosine of tf-idf vectors over pairs of characters.
#
# Pairs of characters need no tokeniser, and in Chinese they are about the size of a word.


def character_pairs(text: str) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct pair, as one integer made of its two code points, and how often it occurs."""
    codes = np.fromiter(map(ord, "".join(text.split())), np.int64)
    return np.unique(codes[:-1] << 21 | codes[1:], return_counts=True)


class Index:
    """An inverted index: it lists the texts that have each pair, so a query visits only those."""

    def __init__(self, texts: list[str]) -> None:
        self.size, found = len(texts), list(map(character_pairs, texts))
        pair, count = map(np.concatenate, zip(*found, strict=True))
        text = np.arange(self.size).repeat([len(pairs) for pairs, _ in found])
        order = pair.argsort(kind="stable")
        # The entries of pairs[k] run from starts[k], and there are frequency[k] of them.
        self.pairs, self.starts, self.frequency = np.unique(
            pair[order], return_index=True, return_counts=True
        )
        # Inverse document frequency: a pair that is in every text tells nothing.
        self.idf = np.log(self.size / self.frequency)
        self.text, weight = text[order], count[order] * self.idf.repeat(self.frequency)
        length = np.sqrt(np.bincount(self.text, weight**2, self.size))
        self.weight = weight / np.maximum(length, 1e-30)[self.text]  # count * idf, at length 1

    def similarities(self, text: str) -> np.ndarray:
        """The cosine with each indexed text, from 0 to 1."""
        pairs, count = character_pairs(text)
        places = self.pairs.searchsorted(pairs)
        known = self.pairs.searchsorted(pairs, "right") > places
        places, count = places[known], count[known]
        weight, sizes = count * self.idf[places], self.frequency[places]
        # Every entry of these pairs: 0, 1, 2, ..., each run shifted to where its pair's start.
        entries = np.arange(sizes.sum()) + (self.starts[places] - sizes.cumsum() + sizes).repeat(
            sizes
        )
        products = self.weight[entries] * weight.repeat(sizes)
        return np.bincount(self.text[entries], products, self.size) / (np.linalg.norm(weight) or 1)


# ---- The training pairs as a library to borrow phrases from.
#
# Extension: a few thousand reports are too few for a network to learn what analysts say about
# each company and industry. But the reports on the most similar news hold just that. They become
# the sources of `phrases`, in three groups: the news itself, the closest reports, and the rest.

GROUPS = 3
CLOSEST = 2  # reports in the second group


def bracketed(tokens: Subwords, text: str) -> Tensor:
    return torch.tensor([START, *tokens.encode(text), END], device="cpu")


class Library:
    """The training pairs, and a search for those whose news is most like a given one."""

    def __init__(self, pairs: list[Pair]) -> None:
        self.pairs = pairs
        self.encoded: dict[int, Tensor] = {}

    @cached_property
    def index(self) -> Index:
        return Index([pair.news for pair in self.pairs])

    def nearest_report(self, news: str) -> str:
        """The floor that a model must beat: the report of the most similar news, unchanged."""
        return self.pairs[int(self.index.similarities(news).argmax())].report

    def closest(self, news: str, count: int, own_report: str = "") -> list[tuple[int, float]]:
        """(index, similarity) of `count` pairs. A training pair must leave its own out."""
        similarity = self.index.similarities(news)
        ranked = map(int, np.argsort(-similarity, kind="stable"))
        others = (i for i in ranked if self.pairs[i].report != own_report)
        return [(i, float(similarity[i])) for i in islice(others, count)]

    def sources(self, news: str, tokens: Subwords, count: int, own_report: str = "") -> Tensor:
        """The news and the `count` closest reports."""
        texts, weights = [bracketed(tokens, news)], [1.0]
        for i, similarity in self.closest(news, count, own_report):
            if i not in self.encoded:
                self.encoded[i] = bracketed(tokens, self.pairs[i].report)
            texts.append(self.encoded[i])
            weights.append(similarity**2)
        sizes = [len(text) for text in texts]
        groups = [(k > 0) + (k > CLOSEST) for k in range(len(texts))]
        rows = torch.cat(texts).numpy(), np.repeat(groups, sizes), np.repeat(weights, sizes)
        return torch.from_numpy(np.array(rows, np.float32))


# ---- Predicting a token from how the same phrase went on in some other texts.
#
# If the last n tokens written also stand in a source, what followed there is a good guess. For
# each group of sources g and each n from 1 to N, that gives an n-gram model:
#
#     p_gn(y_t) = W_g(y_t-n .. y_t) / W_g(y_t-n .. y_t-1)
#
# where W_g counts a phrase in the group's texts, each text with its own weight. These models have
# no parameters, so they cost nothing to train. A network need only learn when to trust which.
#
# A text's `sources` are one (3, S) tensor of their tokens, end to end and each between START and
# END, with each token's group and weight.
#
# B texts   T tokens of a text   S source tokens   G groups   N the longest context   V words


def word_counts(sources: Tensor, groups: int, words: int) -> Tensor:
    """W_g of every single word, on a log scale from 0 to 255.  (V, G) bytes"""
    tokens, group, weight = sources
    slots = (tokens * groups + group).long()
    counts = weight.new_zeros(words * groups).scatter_add_(0, slots, weight)
    return (64 * evidence(counts)).round().clamp(max=255).byte().unflatten(-1, (words, groups))


def evidence(counts: Tensor) -> Tensor:
    """Weighted counts, which span many orders of magnitude, as numbers near 1 for a network."""
    return (100 * counts).log1p() / 4


def phrase_counts(text: Tensor, sources: Tensor, groups: int, longest: int) -> Tensor:
    """[t, g, n - 1] = W_g of the n tokens that end at text[t], for n = 1..N + 1.  (T, G, N + 1)

    This serves training, where the whole text is known. `Continuations` serves writing.
    """
    own, weight = text.numpy(), sources[2].numpy()
    tokens, group = sources[:2].long().numpy()
    counts = np.zeros((len(own), groups, longest + 1), np.float32)
    base = int(max(own.max(), tokens.max())) + 1

    # Number the text's distinct n-grams. An n-gram is an (n-1)-gram's number and one more token.
    # A source position can match on n tokens only if the one before it matched on n - 1, so
    # `ends`, the positions still worth looking at, soon becomes short.
    own_gram = np.zeros(len(own), np.int64)
    ends, source_gram = np.arange(len(tokens)), np.zeros(len(tokens), np.int64)
    for n in range(1, min(longest + 1, len(own)) + 1):
        distinct, own_gram = np.unique(own_gram * base + own[n - 1 :], return_inverse=True)
        keys = source_gram * base + tokens[ends]
        source_gram = distinct.searchsorted(keys).clip(max=len(distinct) - 1)
        found = distinct[source_gram] == keys
        ends, source_gram = ends[found], source_gram[found]
        totals = np.bincount(
            source_gram * groups + group[ends], weight[ends], len(distinct) * groups
        )
        counts[n - 1 :, :, n - 1] = totals.reshape(-1, groups)[own_gram]
        room = ends + 1 < len(tokens)
        own_gram, ends, source_gram = own_gram[:-1], ends[room] + 1, source_gram[room]
    return torch.from_numpy(counts)


class Continuations:
    """The same models, for a batch of texts that grow a token at a time."""

    def __init__(self, sources: Tensor, groups: int, longest: int) -> None:
        self.groups, self.longest = groups, longest
        self.tokens, self.group, self.weight = sources[:, 0].int(), *sources[:, 1:].unbind(1)
        # A match is a source position just after some tokens that are also the text's last ones.
        # Few positions match at any step, so only those are listed, with their text's number.
        self.text = self.position = self.length = self.tokens.new_zeros(0, dtype=torch.long)

    def slots(self) -> Tensor:
        """Where each match counts, in a flat (B, G, N)."""
        group = self.group[self.text, self.position].long()
        return (self.text * self.groups + group) * self.longest + self.length - 1

    def advance(self, token: Tensor) -> Tensor:
        """Note each text's latest token, (B,). Returns the denominators W_g, (B, G, N)."""
        before = torch.zeros_like(self.tokens, dtype=torch.int16)  # (B, S), each match's length
        before[self.text, self.position] = self.length.short()
        self.text, found = (self.tokens[:, :-1] == token.int().unsqueeze(1)).nonzero(as_tuple=True)
        self.length = (before[self.text, found].long() + 1).clamp(max=self.longest)
        self.position = found + 1
        exactly = self.weight.new_zeros(len(token) * self.groups * self.longest)
        exactly.scatter_add_(0, self.slots(), self.weight[self.text, self.position])
        # A position that matches on 3 tokens also matches on 2 and on 1.
        return exactly.view(-1, self.groups, self.longest).flip(2).cumsum(2).flip(2)

    def add_to(self, probabilities: Tensor, scale: Tensor) -> Tensor:
        """probabilities (B, V) += sum_gn scale_gn W_g(the last n tokens, then each word)."""
        matches = self.text, self.position
        share = scale.cumsum(2).flatten()[self.slots()] * self.weight[matches]
        return probabilities.index_put_((self.text, self.tokens[matches]), share, accumulate=True)

    def keep(self, texts: Tensor) -> None:
        """Forget all but these texts.  texts: a mask, (B,)."""
        self.tokens, self.group, self.weight = (
            x[texts] for x in (self.tokens, self.group, self.weight)
        )
        kept = texts[self.text]
        self.text = (texts.cumsum(0) - 1)[self.text[kept]]
        self.position, self.length = self.position[kept], self.length[kept]
