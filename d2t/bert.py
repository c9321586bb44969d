"""Pretrained BERT (Devlin et al. 2019): its WordPiece tokeniser, its encoder and its files.

Yan & Zhu take their token embeddings from a Chinese financial BERT (appendix A.1). Any BERT in
the usual layout will do. It is used frozen.

T tokens   D width
"""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from d2t.batching import chunks, pad
from d2t.prose import HAN
from d2t.transformer import Transformer
from d2t.vocab import longest_match

# Our name for each part of a layer, and the published one.
LAYER_NAMES = {
    "attention.query": "attention.self.query", "attention.key": "attention.self.key",
    "attention.value": "attention.self.value", "attention_out": "attention.output.dense",
    "norms.0": "attention.output.LayerNorm", "expand": "intermediate.dense",
    "contract": "output.dense", "norms.1": "output.LayerNorm",
}  # fmt: skip


class WordPiece:
    """Cut at spaces, punctuation and Chinese characters; then cut each word into known pieces."""

    def __init__(self, tokens: list[str], lower_case: bool) -> None:
        self.ids, self.lower_case = {token: i for i, token in enumerate(tokens)}, lower_case

    def words(self, text: str) -> Iterator[list[tuple[str, int]]]:
        """Each word, as its normalised characters with their places in `text`."""
        word: list[tuple[str, int]] = []
        for place, raw in enumerate(text + " "):
            if raw == "\ufffd" or (unicodedata.category(raw)[0] == "C" and raw not in "\t\n\r"):
                continue  # control characters are dropped
            for c in unicodedata.normalize("NFD", raw).lower() if self.lower_case else raw:
                kind = unicodedata.category(c)
                symbol = c.isascii() and not c.isalnum()
                if c.isspace() or symbol or kind[0] == "P" or HAN.match(c):
                    yield from filter(None, [word, [] if c.isspace() else [(c, place)]])
                    word = []
                elif not (self.lower_case and kind == "Mn"):  # an uncased model has no accents
                    word.append((c, place))

    def encode(self, text: str) -> list[tuple[int, int]]:
        """(id, the place in `text` where it starts) for each token."""
        tokens = []
        for characters in self.words(text):
            word, pieces, start = "".join(c for c, _ in characters), [], 0
            while start < len(word):
                prefix = "##" if start else ""  # marks a piece that continues a word
                end = (
                    longest_match(word, start, self.ids, len(word), prefix)
                    if len(word) <= 100
                    else start
                )
                if end == start:
                    pieces = [(self.ids["[UNK]"], characters[0][1])]
                    break
                pieces.append((self.ids[prefix + word[start:end]], characters[start][1]))
                start = end
            tokens += pieces
        return tokens


class Bert(nn.Module):
    """Token, position and segment embeddings, summed and read by a Transformer encoder."""

    def __init__(self, about: dict[str, Any]) -> None:
        """`about` is the published config.json, with `tokens` and `lower_case` added."""
        super().__init__()
        self.about, self.width = about, about["hidden_size"]
        self.wordpiece = WordPiece(about["tokens"], about["lower_case"])
        self.word_embeddings = nn.Embedding(about["vocab_size"], self.width)
        self.position_embeddings = nn.Embedding(about["max_position_embeddings"], self.width)
        self.token_type_embeddings = nn.Embedding(about["type_vocab_size"], self.width)
        self.LayerNorm = nn.LayerNorm(self.width)
        heads, layers = about["num_attention_heads"], about["num_hidden_layers"]
        hidden = about.get("intermediate_size", 4 * self.width)
        self.encoder = Transformer(self.width, heads, layers, positions="none", hidden=hidden)
        for module in self.modules():
            if isinstance(module, nn.LayerNorm):
                module.eps = about.get("layer_norm_eps", 1e-12)
        self.requires_grad_(False).eval()

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """ids, mask: (B, T), with [CLS] and [SEP].  Returns (B, T, D)."""
        x = self.word_embeddings(ids) + self.position_embeddings.weight[: ids.shape[1]]
        return self.encoder(self.LayerNorm(x + self.token_type_embeddings.weight[0]), mask)

    def embed(self, texts: list[list[int]]) -> list[Tensor]:
        """A vector for every token of each text, (T, D), however long the text is.

        BERT has only so many positions, so a longer text is read in equal consecutive windows.
        """
        device = self.word_embeddings.weight.device
        room = self.position_embeddings.num_embeddings - 2
        first, last = self.wordpiece.ids["[CLS]"], self.wordpiece.ids["[SEP]"]
        windows = [
            (i, torch.tensor([first, *window, last], device=device))
            for i, ids in enumerate(texts)
            for window in chunks(
                ids, math.ceil(len(ids) / math.ceil(len(ids) / room)) if ids else 1
            )
        ]
        parts = [[torch.zeros(0, self.width, device=device)] for _ in texts]
        for group in chunks(range(len(windows)), 16):
            ids = [windows[k][1] for k in group]
            vectors = self(pad(ids), pad([torch.ones_like(x, dtype=torch.bool) for x in ids]))
            for k, row in zip(group, vectors, strict=True):
                parts[windows[k][0]].append(row[1 : len(windows[k][1]) - 1])
        return [torch.cat(text) for text in parts]

    def load_published(self, weights: dict[str, Tensor]) -> None:
        """Take the parameters from a published file, which has other names for them."""
        # Files differ in a prefix, and old ones call a layer norm's parameters gamma and beta.
        weights = {
            key.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias"): value
            for key, value in weights.items()
        }
        self.load_state_dict({key: weights[published_name(key)] for key in self.state_dict()})

    def saved(self) -> dict[str, Any]:
        return {"about": self.about, "weights": self.state_dict()}

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> "Bert":
        bert = cls(saved["about"])
        bert.load_state_dict(saved["weights"])
        return bert


def read_safetensors(data: bytes) -> dict[str, Tensor]:
    """The file is the header's length in 8 bytes, a JSON header, and then the raw tensors."""
    size = int.from_bytes(data[:8], "little")
    types = {"F32": torch.float32, "F16": torch.float16, "BF16": torch.bfloat16}
    body = memoryview(data)[8 + size :]
    return {
        name: torch.frombuffer(
            bytearray(body[slice(*t["data_offsets"])]), dtype=types[t["dtype"]]
        ).view(t["shape"])
        for name, t in json.loads(data[8 : 8 + size]).items()
        if t.get("dtype") in types
    }


def published_name(ours: str) -> str:
    if layer := re.fullmatch(r"encoder\.layers\.(\d+)\.(.+)\.(weight|bias)", ours):
        return f"encoder.layer.{layer[1]}.{LAYER_NAMES[layer[2]]}.{layer[3]}"
    return f"embeddings.{ours}"
