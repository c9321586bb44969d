"""Extension: making z decide what a report is about. Read the devti_* files first.

The paper's generator may attend to z, but learns to do without it; docs/report-model.md says why.
Here z acts through the classifier of eq. 11, which the paper uses only in training:

    news -> z_x -> classifier -> the likeliest topics, in their usual order -> generator

Two parts make that work. `TopicFeatures` give each topic a feature of z, so that z can hold what
the classifier needs. A `TopicPlan` then tells the generator, at every step, which topic comes next.
Both rest on each topic's name being a single token; see `Subwords`.

B texts   N topics   P topics in a plan   T tokens   Q steps   K vectors in z   Z the size of each
D width   F pieces of evidence for a topic
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t import devti_model
from d2t.presets import ReportConfig
from d2t.report_data import ReportVocab
from d2t.transformer import Countdown
from d2t.vae import Gaussian
from d2t.vocab import END, PAD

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
