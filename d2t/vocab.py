"""Two ways to map text to the integers that index an embedding table: by words, or by subwords."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator

import numpy as np

PAD, UNK, START, END = range(4)
SPECIALS = ["<pad>", "<unk>", "<start>", "<end>"]


class Vocab:
    """`vocab[token]` is its index, or UNK; `vocab.spell(index)` goes back."""

    def __init__(self, tokens: Iterable[str]) -> None:
        """`tokens` are the ordinary entries, in order. The special ones come before them."""
        self.tokens = list(tokens)
        # The specials have no spelling, so a text that contains "<end>" does not end there.
        self.ids = {token: i for i, token in enumerate(self.tokens, len(SPECIALS))}

    @classmethod
    def count(cls, tokens: Iterable[str], min_count: int = 1) -> "Vocab":
        """Keep what occurs `min_count` times or more, in an order that ignores the input's."""
        return cls(sorted(token for token, n in Counter(tokens).items() if n >= min_count))

    def __len__(self) -> int:
        return len(SPECIALS) + len(self.tokens)

    def __getitem__(self, token: str) -> int:
        return self.ids.get(token, UNK)

    def spell(self, index: int) -> str:
        return SPECIALS[index] if index < len(SPECIALS) else self.tokens[index - len(SPECIALS)]


# ---- A subword tokeniser, learned from a corpus by byte-pair encoding (Sennrich et al. 2016).
#
# Start from single characters, and keep joining the pairs that most often stand together. It needs
# no dictionary and no spaces, so one method serves Chinese and English. Nothing is ever unknown: a
# character too rare for the vocabulary is spelled as its UTF-8 bytes, so every text round-trips.

# No token crosses the edge of a piece: a word, a number, or a clause of Chinese. So a number is
# cut up the same way wherever it stands, and can be copied from one text to another.
PIECE = re.compile(
    r" ?[A-Za-z]+| ?[0-9]+(?:\.[0-9]+)?%?|[^\W\dA-Za-z_]+[，。、；：,]?|.", re.DOTALL
)
BYTES = [f"<byte {value}>" for value in range(256)]
LONGEST = 12  # characters in a token
SAMPLE = 2_000_000  # characters that are enough to find the common pairs


def longest_match(
    text: str, start: int, known: Container[str], longest: int, prefix: str = ""
) -> int:
    """The end of the longest known string at `start`; `start` itself if there is none."""
    end = min(len(text), start + longest)
    while end > start and prefix + text[start:end] not in known:
        end -= 1
    return end


class Subwords(Vocab):
    """A vocabulary of bytes, characters and joined pieces, which can spell any text.

    names: strings that are one token wherever they stand, unless that is inside a Latin word.
    """

    def __init__(self, tokens: Iterable[str], names: Iterable[str] = ()) -> None:
        longest_first = sorted(set(names), key=lambda name: (-len(name), name))
        super().__init__(dict.fromkeys([*tokens, *longest_first]))
        # These are the pieces already encoded. A name is a piece of one token.
        self.pieces = {name: [self.ids[name]] for name in longest_first}
        whole = r"{0}(?<![A-Za-z]{0})(?![A-Za-z])"
        patterns = ((whole if n.isascii() else "{}").format(re.escape(n)) for n in longest_first)
        self.names = re.compile(f"({'|'.join(patterns) or '(?!)'})")

    def cut(self, text: str) -> Iterator[str]:
        """The text's pieces. Splitting at the names leaves them in the odd places."""
        for place, part in enumerate(self.names.split(text)):
            yield from [part] if place % 2 else PIECE.findall(part)

    @classmethod
    def learn(
        cls, texts: list[str], size: int, min_count: int, names: Collection[str] = ()
    ) -> "Subwords":
        """Every character seen `min_count` times, then joins seen as often, up to `size`."""
        counts = Counter("".join(texts))
        tokens = sorted(character for character, n in counts.items() if n >= min_count)
        index = {token: i for i, token in enumerate(tokens)}
        sample = texts[:: 1 + counts.total() // SAMPLE]
        # The sample as one array of token numbers, with -1 between pieces and for rare characters.
        cut = cls([], names).cut
        pieces = (piece for text in sample for piece in cut(text))
        line = np.array([i for piece in pieces for i in (*(index.get(c, -1) for c in piece), -1)])

        while (room := size - len(SPECIALS) - len(BYTES) - len(tokens)) > 0:
            base = len(tokens)
            pairs = np.where((line[:-1] >= 0) & (line[1:] >= 0), line[:-1] * base + line[1:], -1)
            distinct, times = np.unique(pairs[pairs >= 0], return_counts=True)
            # The textbook joins one pair and counts again. We join many, if they cannot overlap.
            joined: dict[int, int] = {}
            lefts, rights = set[int](), set[int]()
            for k in np.argsort(-times, kind="stable")[:100]:
                left, right = divmod(int(distinct[k]), base)
                token = tokens[left] + tokens[right]
                clash = left in rights or right in lefts or len(token) > LONGEST
                if times[k] >= min_count and len(joined) < room and not clash:
                    if token not in index:
                        index[token] = len(tokens)
                        tokens.append(token)
                    joined[int(distinct[k])] = index[token]
                    lefts.add(left)
                    rights.add(right)
            if not joined:
                break
            hit = np.isin(pairs, list(joined))
            hit[1:] &= ~hit[:-1]  # in "000", only the first pair
            places = hit.nonzero()[0]
            line[places] = [joined[pair] for pair in pairs[places].tolist()]
            line = np.delete(line, places + 1)
        return cls(BYTES + tokens, names)

    def encode(self, text: str) -> list[int]:
        return [i for piece in self.cut(text) for i in self.encode_piece(piece)]

    def encode_piece(self, piece: str) -> list[int]:
        """Take the longest token that fits, again and again."""
        if piece not in self.pieces:
            ids, start = [], 0
            while start < len(piece):
                end = longest_match(piece, start, self.ids, LONGEST)
                spelled = (
                    [piece[start:end]] if end > start else [BYTES[b] for b in piece[start].encode()]
                )
                ids += [self.ids[token] for token in spelled]
                start = max(end, start + 1)
            self.pieces[piece] = ids
        return self.pieces[piece]

    def decode(self, ids: Iterable[int]) -> str:
        """The text of ordinary tokens. Sampled bytes that spell no character are dropped."""
        places = (i - len(SPECIALS) for i in ids if i >= len(SPECIALS))
        data = (bytes([i]) if i < len(BYTES) else self.tokens[i].encode() for i in places)
        return b"".join(data).decode(errors="ignore")
