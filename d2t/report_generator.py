"""The report generator: Yan & Zhu, eq. 9 and 10, and what we add to its last step.

In the paper a Transformer decoder attends to z alone, and a softmax picks the next token.

Extension: z is a few dozen noisy numbers, through which no name or figure of the news can
pass. So the decoder may also attend to the news, and its next token is a mixture of experts:

    p(y) = gate_0 softmax(h W^R)_y                    the paper's
         + gate_1 sum_{j: news_j = y} attention_j     copied from the news (See et al. 2017)
         + sum_gn gate_gn p_gn(y)                     how the phrase goes on elsewhere (`phrases`)

B texts   T steps   K vectors in z   S news tokens   D width   V vocabulary
G groups of sources   N the longest context
"""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.attention import attention_weights, masked_log_softmax
from d2t.countdown import Countdown
from d2t.phrases import evidence
from d2t.report_config import LSTMS, WITH_LATENT, ReportConfig
from d2t.report_data import Example
from d2t.report_library import GROUPS
from d2t.seq2seq import LSTMDecoder, LSTMEncoder
from d2t.transformer import Transformer
from d2t.vocab import PAD

EPSILON = 1e-20  # keeps log(0) finite


class News(NamedTuple):
    tokens: Tensor  # (B, S)
    vectors: Tensor  # (B, S, D)


def stack(config: ReportConfig, layers: int, decoder: bool) -> Any:
    """The body of the news encoder or of the generator."""
    if config.model in LSTMS and decoder:
        return LSTMDecoder(config.width, layers, config.dropout, attention=config.model != "seq")
    if config.model in LSTMS:
        return LSTMEncoder(config.width, layers)
    positions = "rotary" if config.rotary else "sinusoid"
    size = config.width, config.heads, layers, config.dropout
    return Transformer(*size, decoder=decoder, pre_norm=config.pre_norm, positions=positions)


class Generator(nn.Module):
    def __init__(self, tokens: int, config: ReportConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.embedding, self.scale = nn.Embedding(tokens, width), 1.0
        self.project = nn.Linear(width, tokens)  # W^R
        if config.tie_embeddings:  # output weights must start small, so as inputs they are scaled
            self.embedding.weight, self.scale = self.project.weight, width**0.5
        self.from_latent = (
            nn.Linear(config.latent_size, width) if config.model in WITH_LATENT else None
        )
        self.countdown = Countdown(width) if config.countdown else None
        self.favour = nn.Parameter(torch.ones(GROUPS)) if config.neighbours else None
        self.decoder = stack(config, config.layers, decoder=True)
        copies = config.copy and config.news_layers > 0
        self.copy_query = nn.Linear(width, width) if copies else None
        phrases = GROUPS * config.context if config.neighbours else 0
        experts = 1 + copies + phrases
        self.gate = (
            nn.Sequential(nn.Linear(width + phrases, 64), nn.GELU(), nn.Linear(64, experts))
            if experts > 1
            else None
        )

    def embed(self, tokens: Tensor) -> Tensor:
        return self.embedding(tokens) * self.scale  # w_t of eq. 9

    def memory(self, z: Tensor, news: News) -> tuple[Tensor, Tensor]:
        """What eq. 10 attends to, (B, K or K + S, D), and its mask."""
        if self.from_latent is None:
            return news.vectors, news.tokens != PAD
        vectors, mask = self.from_latent(z), z.new_ones(z.shape[:2], dtype=torch.bool)
        if self.config.news_layers:
            vectors = torch.cat([vectors, news.vectors], dim=1)
            mask = torch.cat([mask, news.tokens != PAD], dim=1)
        return vectors, mask

    def forward(
        self,
        previous: Tensor,
        left: Tensor,
        memory: Tensor,
        mask: Tensor,
        sentence: Tensor | None = None,
        cache: list[Any] | None = None,
    ) -> Tensor:
        """Eq. 9 and 10: the state h'_t after each previous token.  (B, T) -> (B, T, D)

        left: (B, T), how many tokens are still to be written.
        sentence: (B, T), which vector of z each step is under, if each sentence has its own.
        """
        x = self.embed(previous)
        if self.countdown is not None:
            x = x + self.countdown(left)
        if sentence is not None:
            x = x + memory.gather(1, sentence.unsqueeze(-1).expand_as(x))
        elif self.config.latent_input and self.from_latent is not None:
            # Extension: a decoder can do without z, and soon learns to look away from it
            # (posterior collapse). Added to every input as well, z cannot be overlooked.
            x = x + memory[:, : self.config.latent_vectors].mean(dim=1, keepdim=True)
        return self.decoder(x, mask, memory, cache)

    def bias(self, words: Tensor) -> Tensor:
        """The softmax's bias for each text.  (B, V, G) -> (B, V)"""
        if self.favour is None:
            return self.project.bias.expand(len(words), -1)
        # Extension: the words of the news and of similar reports get a head start. As a bias,
        # and not as one more expert, this leaves grammar the last word. `words` runs to 255.
        return self.project.bias + (words / 32 * self.favour).sum(dim=-1)

    def log_gates(self, states: Tensor, totals: Tensor | None) -> Tensor:
        """How far to trust each expert.  totals: (B, T, G, N), how often each context occurs."""
        always = states.new_ones(
            *states.shape[:2], 1 + (self.copy_query is not None), dtype=torch.bool
        )
        if self.gate is None:
            return torch.zeros_like(always, dtype=torch.float)
        if totals is None:
            return masked_log_softmax(self.gate(states), always)
        # A context seen often, or in a very similar report, is good evidence. One unseen is none.
        scores = self.gate(torch.cat([states, evidence(totals.flatten(2))], dim=-1))
        return masked_log_softmax(scores, torch.cat([always, totals.flatten(2) > 0], dim=-1))

    def copy_attention(self, states: Tensor, news: News) -> Tensor:
        """(B, T, S)"""
        assert self.copy_query is not None
        real = (news.tokens != PAD).unsqueeze(1)
        return attention_weights(self.copy_query(states), news.vectors, real).float()

    def cross_entropy(self, states: Tensor, news: News, batch: Example) -> Tensor:
        """-sum_t log p(y_t) for each report, (B,)."""
        target, counts = batch.report[:, 1:], batch.phrases
        # A report at a time, the (T, V) scores stay in the CPU's cache.
        losses = [
            F.cross_entropy(F.linear(h, self.project.weight, bias).float(), y, reduction="none")
            for h, bias, y in zip(states, self.bias(batch.words), target, strict=True)
        ]
        experts = [-torch.stack(losses).unsqueeze(-1)]  # each (B, T, some)

        if self.copy_query is not None:
            same = news.tokens.unsqueeze(1) == target.unsqueeze(2)  # (B, T, S)
            copied = (self.copy_attention(states, news) * same).sum(dim=-1, keepdim=True)
            experts.append((copied + EPSILON).log())
        totals = None
        if self.config.neighbours:
            totals, continued = counts[:, :-1, :, :-1].float(), counts[:, 1:, :, 1:].float()
            experts.append((continued / (totals + EPSILON) + EPSILON).log().flatten(2))
        log_p = (self.log_gates(states, totals) + torch.cat(experts, dim=-1)).logsumexp(dim=-1)
        return -(log_p * (target != PAD)).sum(dim=1)
