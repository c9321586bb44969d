"""A two-way map between strings and the integers that index an embedding table."""

from collections import Counter
from collections.abc import Iterable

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
