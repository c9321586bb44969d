"""What we add to DeVTI and its generator. Read the devti_* files first.

Extension: z is a few dozen noisy numbers, through which no name or figure of the news can pass.
So the decoder may also attend to the news, and its next token is a mixture of experts:

    p(y) = gate_0 softmax(h W^R)_y                    the paper's
         + gate_1 sum_{j: news_j = y} attention_j     copied from the news (See et al. 2017)
         + sum_gn gate_gn p_gn(y)                     how the phrase goes on in similar reports

Each addition has its own switch in the config; docs/report-model.md lists them.

B texts   T steps   K vectors in z   S news tokens   D width   V vocabulary
G groups of sources   N the longest context
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from d2t import devti_generator, devti_model
from d2t.attention import attention_weights, masked_log_softmax
from d2t.devti_model import Terms
from d2t.kernels import linear, linear_cross_entropy
from d2t.presets import ReportConfig
from d2t.report_data import Example, ReportVocab
from d2t.report_retrieval import GROUPS, Continuations, evidence
from d2t.search import Rule, forbid_early_end, penalise_repeats
from d2t.transformer import Countdown, Transformer
from d2t.vae import Gaussian
from d2t.vocab import PAD

EPSILON = 1e-30  # keeps a division or a log finite
STUTTER = 12  # the same token twice running costs as much as this many reused pairs


@dataclass
class Memory(devti_generator.Memory):
    """The paper's memory, with the news after z, and what the experts need."""

    news: Tensor  # (B, S)
    encoded: Tensor  # (B, S, D)
    bias: Tensor  # (B, V)  of the softmax, which differs from text to text
    length: Tensor  # (B, 1)  where the countdown starts
    phrases: Tensor  # as in `Example`
    sources: Tensor


def transformer(config: ReportConfig, layers: int, decoder: bool) -> nn.Module:
    """The body of the news encoder or of the generator."""
    positions = "rotary" if config.rotary else "sinusoid"
    size = config.width, config.heads, layers, config.dropout
    return Transformer(*size, decoder=decoder, pre_norm=config.pre_norm, positions=positions)


class Generator(devti_generator.Generator):
    """The paper's generator, which may also see the news, copy from it and borrow phrases."""

    config: ReportConfig
    decoder: Any

    def __init__(self, vocab: ReportVocab, config: ReportConfig, decoder: nn.Module) -> None:
        super().__init__(len(vocab.tokens), config)
        width, self.decoder = config.width, decoder
        self.length = config.length or round(vocab.mean_length)
        self.scale = 1.0
        if config.tie_embeddings:  # output weights must start small, so as inputs they are scaled
            self.embedding.weight = self.project.weight
            self.scale = width**0.5
        self.countdown = Countdown(width) if config.countdown else None
        self.favour = nn.Parameter(torch.ones(GROUPS)) if config.neighbours else None
        copies = config.copy and config.news_layers > 0
        self.copy_query = nn.Linear(width, width) if copies else None
        phrases = GROUPS * config.context if config.neighbours else 0
        self.gate = None
        if (experts := 1 + copies + phrases) > 1:
            hidden = nn.Linear(width + phrases, 64)
            self.gate = nn.Sequential(hidden, nn.GELU(), nn.Linear(64, experts))

    def embed(self, tokens: Tensor) -> Tensor:
        return super().embed(tokens) * self.scale

    def start_from(self, batch: Example, z: Tensor | None) -> Memory:
        """The memory for a batch whose news is encoded. A model with no latent has no z."""
        parts = [] if z is None else [self.start(z)]
        if self.config.news_layers:
            parts.append(devti_generator.Memory(batch.encoded, batch.news != PAD))
        vectors, mask = (torch.cat(part, dim=1) for part in zip(*parts, strict=True))

        bias = self.project.bias.expand(len(mask), -1)
        if self.favour is not None:
            # Extension: the words of the news and of similar reports get a head start. As a bias
            # inside the softmax, it cannot force a word where the sentence has no place for it.
            bias = bias + (batch.words / 32 * self.favour).sum(dim=-1)  # `words` runs to 255

        # The countdown starts from the report's true length, if there is a report to learn from.
        length = (batch.report != PAD).sum(dim=1, keepdim=True) - 2  # without START and END
        length = torch.where(length > 0, length, self.length)
        return Memory(
            vectors, mask, batch.news, batch.encoded, bias, length, batch.phrases, batch.sources
        )

    def latent_input(self, history: Tensor, steps: slice, memory: Memory) -> Tensor | int:
        """Extension: a decoder can do without z, and soon learns to look away from it (posterior
        collapse). Added to every input as well, z cannot be overlooked.
        """
        if self.config.latent_input and (vectors := self.config.latent_shape[0]):
            return memory.vectors[:, :vectors].mean(dim=1, keepdim=True)
        return 0

    def embed_inputs(self, history: Tensor, steps: slice, memory: Memory) -> Tensor:
        x = super().embed_inputs(history, steps, memory)
        if self.countdown is not None:
            time = torch.arange(history.shape[1], device=history.device)
            x = x + self.countdown(memory.length - time[steps])
        return x + self.latent_input(history, steps, memory)

    def mixture(
        self, states: Tensor, memory: Memory, generated: Tensor, totals: Tensor | None,
        add_copies: Callable[[Tensor, Tensor], Tensor],
        add_phrases: Callable[[Tensor, Tensor], Tensor],
    ) -> Tensor:  # fmt: skip
        """log p(y) as at the top of this file, for some tokens y.  (B, T, those tokens)

        Training needs only the right token, and writing needs them all. So the caller gives the
        softmax's probabilities of its tokens, and two functions that add to them: the weight of
        each position of the news, (B, T, S), and that of each phrase model, (B, T, G, N).
        totals: (B, T, G, N), how often each phrase model has seen the present context.
        """
        assert self.gate is not None
        fixed = 1 + (self.copy_query is not None)
        inputs, usable = states, states.new_ones(*states.shape[:2], fixed, dtype=torch.bool)
        if totals is not None:
            # A context seen often, or in a very similar report, is good evidence.
            inputs = torch.cat([inputs, evidence(totals.flatten(2))], dim=-1)
            usable = torch.cat([usable, totals.flatten(2) > 0], dim=-1)
        gates = masked_log_softmax(self.gate(inputs), usable).exp()  # (B, T, experts)

        p = gates[..., :1] * generated
        if self.copy_query is not None:
            real = (memory.news != PAD).unsqueeze(1)
            attention = attention_weights(self.copy_query(states), memory.encoded, real).float()
            p = add_copies(p, gates[..., 1:2] * attention)
        if totals is not None:
            p = add_phrases(p, gates[..., fixed:].view_as(totals) / totals.clamp(min=EPSILON))
        return p.clamp(min=EPSILON).log()

    def token_losses(self, states: Tensor, targets: Tensor, memory: Memory) -> Tensor:
        if self.gate is None:
            return super().token_losses(states, targets, memory)
        texts = zip(states, memory.bias, targets, strict=True)
        losses = [linear_cross_entropy(h, self.project.weight, bias, y) for h, bias, y in texts]
        generated = torch.stack(losses).neg().exp().unsqueeze(-1)  # (B, T, 1)
        same = memory.news.unsqueeze(1) == targets.unsqueeze(2)  # (B, T, S)
        # How often each context occurs, and how often the right token follows it.
        totals = memory.phrases[:, :-1, :, :-1].float() if self.config.neighbours else None
        followed = memory.phrases[:, 1:, :, 1:].float()
        log_p = self.mixture(
            states, memory, generated, totals,
            lambda p, weights: p + (weights * same).sum(dim=-1, keepdim=True),
            lambda p, weights: p + (weights * followed).sum(dim=(2, 3)).unsqueeze(-1),
        )  # fmt: skip
        return -log_p.squeeze(-1)

    def new_cache(self, memory: Memory, capacity: int) -> list[Any]:
        cache = super().new_cache(memory, capacity)
        if self.config.neighbours:
            cache.append(Continuations(memory.sources, GROUPS, self.config.context))
        return cache

    def predict(self, memory: Memory, cache: list[Any], history: Tensor) -> Tensor:
        if self.gate is None:
            return super().predict(memory, cache, history)
        state = self(history, memory, cache)  # (B, 1, D)
        generated = (linear(state, self.project.weight) + memory.bias.unsqueeze(1)).softmax(dim=-1)
        totals = cache[-1].advance(history[:, -1]).unsqueeze(1) if self.config.neighbours else None
        log_p = self.mixture(
            state, memory, generated, totals,
            lambda p, weights: p.scatter_add_(2, memory.news.unsqueeze(1), weights),
            lambda p, weights: cache[-1].add_to(p[:, 0], weights[:, 0]).unsqueeze(1),
        )  # fmt: skip
        return log_p.squeeze(1)

    def rules(self) -> list[Rule]:
        config, rules = self.config, super().rules()
        if config.countdown:  # the phrase models know nothing of it, and offer END at any full stop
            rules.append(partial(forbid_early_end, min_length=round(0.95 * self.length)))
        if config.no_repeat:
            rules.append(partial(penalise_repeats, n=config.no_repeat))
        if config.phrase_cost:
            rules.append(self.vary_phrasing)
        return rules

    def vary_phrasing(self, log_probs: Tensor, history: Tensor, *_: Any) -> None:
        """Extension: reusing a pair of tokens costs a little, and a stutter much more."""
        penalise_repeats(log_probs, history, n=2, cost=self.config.phrase_cost)
        penalise_repeats(log_probs, history[:, -1:], n=1, cost=STUTTER * self.config.phrase_cost)


class ReportModel(nn.Module):
    """What our DeVTI shares with the baselines: a generator that is also given the news."""

    vocab: ReportVocab
    config: ReportConfig
    generator: Generator
    news_encoder: nn.Module | None
    prior: Callable[[Example], Gaussian]
    posterior: Callable[[Example], Gaussian]

    def embed_news(self, batch: Example) -> Tensor:
        """(B, S, D). The result is taken from the batch, if `read` has put it there."""
        if batch.encoded.numel():
            return batch.encoded
        vectors = self.generator.embed(batch.news)
        return self.news_encoder(vectors, batch.news != PAD) if self.news_encoder else vectors

    def read(self, batch: Example) -> Example:
        """The batch with its news encoded, which is then not done again."""
        return replace(batch, encoded=self.embed_news(batch))

    def cross_entropy(self, batch: Example, z: Tensor | None) -> Tensor:
        memory = self.generator.start_from(self.read(batch), z)
        return self.generator.cross_entropy(batch.report, memory)

    def generate(self, batch: Example, noise: Tensor, uniforms: Tensor) -> list[list[int]]:
        batch = self.read(batch)
        z = self.prior(batch).sample(noise) if noise.numel() else None
        return self.generator.write(self.generator.start_from(batch, z), uniforms)


class DeVTI(ReportModel, devti_model.DeVTI):  # type: ignore[misc]
    """The paper's three Gaussians and its objective, around our generator."""

    def __init__(self, vocab: ReportVocab, config: ReportConfig) -> None:
        super().__init__(vocab, config)
        self.generator = Generator(vocab, config, transformer(config, config.layers, decoder=True))
        layers = config.news_layers
        self.news_encoder = transformer(config, layers, decoder=False) if layers else None

    def forward(self, batch: Example) -> Terms:
        return super().forward(self.read(batch))

    def cross_entropies(self, batch: Example, z_x: Tensor, z_y: Tensor) -> tuple[Tensor, Tensor]:
        if not (self.config.share_batch and self.training and len(z_x) > 1):
            return super().cross_entropies(batch, z_x, z_y)
        # Extension: alternate pairs are written from z_x and from z_y. The expected loss is the
        # same, for half the work.
        parity = torch.arange(len(z_x), device=z_x.device) % 2
        from_y = parity == torch.randint(2, (), device=z_x.device)
        losses = self.cross_entropy(batch, torch.where(from_y[:, None, None], z_y, z_x))
        return losses[~from_y], losses[from_y]
