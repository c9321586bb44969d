"""What we add to DeVTI and its generator. Read the devti_* files first.

Extension: z is a few dozen noisy numbers, through which no name or figure of the news can pass.
So the decoder may also attend to the news, and its next token is a mixture of experts:

    p(y) = gate_0 softmax(h W^R)_y                    the paper's
         + gate_1 sum_{j: news_j = y} attention_j     copied from the news (See et al. 2017)
         + gate_2 [y is the next topic]               see `TopicPlan`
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
import torch.nn.functional as F
from torch import Tensor, nn

from d2t import devti_generator, devti_model
from d2t.attention import attention_weights, masked_log_softmax
from d2t.config import ReportConfig
from d2t.devti_model import Terms
from d2t.kernels import linear, linear_cross_entropy
from d2t.report_data import GROUPS, Continuations, Example, ReportVocab, evidence
from d2t.search import Rule, forbid_early_end, penalise_repeats
from d2t.transformer import Countdown, Transformer
from d2t.vae import Gaussian
from d2t.vocab import END, PAD, START

# ---- Extension: making z decide what a report is about.
#
# The paper's generator may attend to z, but learns to do without it; docs/report-model.md says why.
# Here z acts through the classifier of eq. 11, which the paper uses only in training:
#
#     news -> z_x -> classifier -> the likeliest topics, in their usual order -> generator
#
# Two parts make that work. `TopicFeatures` give each topic a feature of z, so that z can hold what
# the classifier needs. A `TopicPlan` then tells the generator, at every step, which topic is next.
# Both rest on each topic's name being a single token; see `Subwords`.
#
# Here N is the topics   P topics in a plan   Q steps   Z the size of each vector in z
# F pieces of evidence for a topic

LATENESS = 20  # tokens by which a topic is usually early or late in training


class TopicFeatures(nn.Module):
    """Moves feature n of a Gaussian by the evidence for topic n.

    The paper's Gaussians would have to learn each topic separately, and most topics are in only a
    few dozen pairs. This small network is shared, so what one topic teaches serves them all.
    """

    base_rates: Tensor

    def __init__(self, vocab: ReportVocab, evidence: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(evidence + 1, 32), nn.GELU(), nn.Linear(32, 2))
        log_odds = torch.tensor(vocab.frequencies).logit(eps=1e-4)
        self.register_buffer("base_rates", log_odds / 4, persistent=False)

    def forward(self, q: Gaussian, evidence: Tensor) -> Gaussian:
        """q: (B, K, Z).  evidence: (B, N, F)."""
        base_rates = self.base_rates.expand(len(evidence), -1).unsqueeze(-1)
        shifts = self.mlp(torch.cat([evidence, base_rates], dim=-1)).float()  # (B, N, 2)
        # Some features may belong to no topic. If z is too small, the rarest topics have none.
        spare = q.mean[0].numel() - evidence.shape[1]
        mean, log_variance = (F.pad(x, (0, spare)).view_as(q.mean) for x in shifts.unbind(-1))
        # The means are log-odds, which run to about 4 either way.
        return Gaussian(q.mean + 4 * mean, q.log_variance + 4 * log_variance.tanh())


class LabelPosterior(devti_model.LabelPosterior):
    """q(z | l), with a feature for each topic."""

    def __init__(self, vocab: ReportVocab, config: ReportConfig) -> None:
        super().__init__(vocab, config)
        self.features = TopicFeatures(vocab, 1)

    def forward(self, has: Tensor) -> Gaussian:
        return self.features(super().forward(has), has.unsqueeze(-1))


class Classifier(devti_model.Classifier):
    """Eq. 11, plus each topic's own feature of z."""

    def forward(self, z: Tensor) -> Tensor:
        log_odds = super().forward(z)  # (B, N)
        features = z.flatten(1)
        return log_odds + F.pad(features, (0, log_odds.shape[1] - features.shape[1]))


def choose_topics(p: Tensor) -> Tensor:
    """The likeliest topics, as many as a report is expected to have.  (B, N) -> (B, N)"""
    rank = p.argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    return rank < p.sum(dim=1, keepdim=True).round()


class TopicPlan(nn.Module):
    """A checklist for the generator (after Kiddon et al. 2016): what to mention next, and how soon.

    A plan is (B, P, 2): each name's token, and the step at which it is due. END is its last entry.
    In training it is read off the report, and in writing it is made from z.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.topic_in = nn.Linear(width, width)
        self.countdown = Countdown(width)
        nn.init.zeros_(self.countdown.weight)

    @staticmethod
    def arrange(tokens: Tensor, due: Tensor, chosen: Tensor, length: int) -> Tensor:
        """The plan for some chosen names, (B, N), from each name's token and usual step, (N,)."""
        entries = torch.stack([F.pad(tokens, (0, 1), value=END), F.pad(due, (0, 1), value=length)])
        order = entries[1].argsort(stable=True)
        plans = [entries.T[order[row[order]]] for row in F.pad(chosen, (0, 1), value=True)]
        return nn.utils.rnn.pad_sequence(plans, batch_first=True)

    def blur(self, plan: Tensor) -> Tensor:
        """With exact steps it would learn to blurt out a name on time, wherever the sentence is."""
        error = LATENESS * torch.randn(plan.shape[:2], device=plan.device)
        return plan + F.pad(error.long().unsqueeze(-1), (1, 0)) if self.training else plan

    @staticmethod
    def next_entry(plan: Tensor, history: Tensor, steps: slice) -> tuple[Tensor, Tensor]:
        """At some steps of `history`, the first name not yet said, and the steps left.  (B, Q)"""
        tokens, due = plan.unbind(-1)
        time = torch.arange(history.shape[1], device=history.device)
        said, first = (history.unsqueeze(1) == tokens.unsqueeze(2)).max(dim=2)  # each (B, P)
        done = said.unsqueeze(1) & (first.unsqueeze(1) <= time[steps, None])  # (B, Q, P)
        entry = (~done & (tokens != PAD).unsqueeze(1)).max(dim=2).indices
        return tokens.gather(1, entry), due.gather(1, entry) - time[steps]

    def forward(self, name: Tensor, left: Tensor) -> Tensor:
        """What to add to the input, from the next name's embedding and the steps until then."""
        return self.topic_in(name) + self.countdown(left + LATENESS)


# ---- The generator and the model

EPSILON = 1e-30  # keeps a division or a log finite
OFF_PLAN = 4.0  # the log-probability that a topic costs if it is not in the plan
RECENT = 12  # tokens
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
    plan: Tensor


def transformer(config: ReportConfig, layers: int, decoder: bool) -> nn.Module:
    """The body of the news encoder or of the generator."""
    positions = "rotary" if config.rotary else "sinusoid"
    size = config.width, config.heads, layers, config.dropout
    return Transformer(*size, decoder=decoder, pre_norm=config.pre_norm, positions=positions)


class Generator(devti_generator.Generator):
    """The paper's generator, which may also see the news, copy from it and borrow phrases."""

    config: ReportConfig
    decoder: Any
    is_name: Tensor  # (V,)  1 for the token of each topic
    is_word: Tensor  # (V,)  1 for each token that has a letter or a digit
    is_stop: Tensor  # (V,)  1 for each token that ends with a Chinese full stop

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
        phrases = GROUPS * config.context * config.borrows_phrases
        self.gate = None
        self.plan = TopicPlan(width) if config.topic_plan else None
        spelled = [vocab.tokens.decode([i]) for i in range(len(vocab.tokens))]
        names = set(vocab.name_tokens)
        kinds = {
            "is_name": [i in names for i in range(len(spelled))],
            "is_word": [any(map(str.isalnum, token)) for token in spelled],
            "is_stop": [token.endswith("。") for token in spelled],
        }
        for name, flags in kinds.items():
            self.register_buffer(name, torch.tensor(flags).float(), persistent=False)
        if (experts := 1 + copies + config.topic_plan + phrases) > 1:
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
        plan = self.plan.blur(batch.plan) if self.plan else batch.plan
        experts = batch.phrases, batch.sources, plan
        return Memory(vectors, mask, batch.news, batch.encoded, bias, length, *experts)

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
        if self.plan is not None:
            name, left = self.plan.next_entry(memory.plan, history, steps)
            x = x + self.plan(self.embed(name), left)
        return x + self.latent_input(history, steps, memory)

    def mixture(
        self, states: Tensor, history: Tensor, memory: Memory, generated: Tensor,
        totals: Tensor | None, add_tokens: Callable[[Tensor, Tensor, Tensor], Tensor],
        add_phrases: Callable[[Tensor, Tensor], Tensor],
    ) -> Tensor:  # fmt: skip
        """log p(y) as at the top of this file, for some tokens y.  (B, T, those tokens)

        Training needs only the right token, and writing needs them all. So the caller gives the
        softmax's probabilities of its tokens, and two functions that add to them: one takes
        other tokens with their weights, and one the weight of each phrase model, (B, T, G, N).
        totals: (B, T, G, N), how often each phrase model has seen the present context.
        """
        assert self.gate is not None
        fixed = 1 + (self.copy_query is not None) + (self.plan is not None)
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
            p = add_tokens(p, memory.news.unsqueeze(1), gates[..., 1:2] * attention)
        if self.plan is not None:
            name, _ = self.plan.next_entry(memory.plan, history, slice(-states.shape[1], None))
            p = add_tokens(p, name.unsqueeze(-1), gates[..., fixed - 1 : fixed])
        if totals is not None:
            p = add_phrases(p, gates[..., fixed:].view_as(totals) / totals.clamp(min=EPSILON))
        return p.clamp(min=EPSILON).log()

    def token_losses(self, states: Tensor, targets: Tensor, memory: Memory) -> Tensor:
        if self.gate is None:
            return super().token_losses(states, targets, memory)
        texts = zip(states, memory.bias, targets, strict=True)
        losses = [linear_cross_entropy(h, self.project.weight, bias, y) for h, bias, y in texts]
        generated = torch.stack(losses).neg().exp().unsqueeze(-1)  # (B, T, 1)
        history, right = F.pad(targets[:, :-1], (1, 0), value=START), targets.unsqueeze(-1)
        # How often each context occurs, and how often the right token follows it.
        totals = memory.phrases[:, :-1, :, :-1].float() if self.config.borrows_phrases else None
        followed = memory.phrases[:, 1:, :, 1:].float()
        log_p = self.mixture(
            states, history, memory, generated, totals,
            lambda p, tokens, weights: p + (weights * (tokens == right)).sum(dim=-1, keepdim=True),
            lambda p, weights: p + (weights * followed).sum(dim=(2, 3)).unsqueeze(-1),
        )  # fmt: skip
        return -log_p.squeeze(-1)

    def new_cache(self, memory: Memory, capacity: int) -> list[Any]:
        cache = super().new_cache(memory, capacity)
        if self.config.borrows_phrases:
            cache.append(Continuations(memory.sources, GROUPS, self.config.context))
        return cache

    def predict(self, memory: Memory, cache: list[Any], history: Tensor) -> Tensor:
        if self.gate is None:
            return super().predict(memory, cache, history)
        state = self(history, memory, cache)  # (B, 1, D)
        generated = (linear(state, self.project.weight) + memory.bias.unsqueeze(1)).softmax(dim=-1)
        borrows = self.config.borrows_phrases
        totals = cache[-1].advance(history[:, -1]).unsqueeze(1) if borrows else None
        log_p = self.mixture(
            state, history, memory, generated, totals,
            lambda p, tokens, weights: p.scatter_add_(2, tokens, weights),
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
        if config.stammer_cost:
            rules.append(self.avoid_stammer)
        if config.stop_bonus:
            rules.append(self.shorten_sentences)
        if config.topic_plan:
            rules.append(self.keep_to_plan)
        return rules

    def avoid_stammer(self, log_probs: Tensor, history: Tensor, *_: Any) -> None:
        """Extension: after "up 26%," the likeliest words are "up 24%," so a recent word costs."""
        recent = history[:, -RECENT:]
        log_probs.scatter_add_(1, recent, -self.config.stammer_cost * self.is_word[recent])

    def shorten_sentences(self, log_probs: Tensor, *_: Any) -> None:
        """Extension: Chinese strings clauses together, and a small model loses the thread."""
        log_probs.add_(self.is_stop, alpha=self.config.stop_bonus)

    def keep_to_plan(self, log_probs: Tensor, _: Tensor, memory: Memory, *__: Any) -> None:
        """Extension: the other experts know nothing of the plan, and offer topics that it lacks."""
        planned = memory.plan[..., 0]  # (B, P)
        before = log_probs.gather(1, planned)
        log_probs.sub_(self.is_name, alpha=OFF_PLAN).scatter_(1, planned, before)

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

    def write(self, batch: Example, z: Tensor | None, uniforms: Tensor) -> list[list[int]]:
        return self.generator.write(self.generator.start_from(self.read(batch), z), uniforms)


class DeVTI(ReportModel, devti_model.DeVTI):  # type: ignore[misc]
    """The paper's three Gaussians and its objective, around our generator."""

    def __init__(self, vocab: ReportVocab, config: ReportConfig) -> None:
        super().__init__(vocab, config)
        self.generator = Generator(vocab, config, transformer(config, config.layers, decoder=True))
        layers = config.news_layers
        self.news_encoder = transformer(config, layers, decoder=False) if layers else None
        if config.topic_features:
            self.news_features = TopicFeatures(vocab, 1 + 2 * GROUPS * bool(config.neighbours))
            self.report_features = TopicFeatures(vocab, 1)
            self.label_posterior = LabelPosterior(vocab, config)
            self.classifier = Classifier(len(vocab.topics), config)

    def named_in(self, text: Tensor) -> Tensor:
        """Whether each topic's name is in each text.  (B, T) -> (B, N, 1)"""
        words = text.new_zeros(len(text), len(self.vocab.tokens)).scatter_(1, text, 1)
        return words[:, self.vocab.name_tokens, None]

    def prior(self, batch: Example) -> Gaussian:
        q = super().prior(batch)
        if not self.config.topic_features:
            return q
        clues = [self.named_in(batch.news)]
        if self.config.neighbours:
            # How often similar reports name the topic. Each has one START, which counts them.
            counts = batch.words[:, self.vocab.name_tokens] / 64  # (B, N, G)
            clues += [counts, (batch.words[:, None, START] / 64).expand_as(counts)]
        return self.news_features(q, torch.cat(clues, dim=-1))

    def posterior(self, batch: Example) -> Gaussian:
        q = super().posterior(batch)
        if not self.config.topic_features:
            return q
        return self.report_features(q, self.named_in(batch.report))

    def topic_probabilities(self, z: Tensor) -> Tensor:
        """Eq. 11, (B, N). The weighted BCE has raised each topic's odds, which is undone here."""
        return (self.classifier(z).float() - self.pos_weight.log()).sigmoid()

    def planned(self, batch: Example, chosen: Tensor) -> Example:
        """The batch, with a plan to mention these topics, (B, N), each at its usual place."""
        length = self.generator.length
        tokens = batch.news.new_tensor(self.vocab.name_tokens)
        due = batch.news.new_tensor([round(place * length) for place in self.vocab.places])
        return replace(batch, plan=TopicPlan.arrange(tokens, due, chosen, length))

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
