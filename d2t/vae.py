"""The parts of a variational autoencoder (Kingma and Welling 2013), as Yan & Zhu use them.

An encoder gives not a vector but a Gaussian over vectors, z. Sampling from it makes outputs
vary; a KL divergence pulls two such Gaussians together.

B inputs   N items in an input   K vectors in z   D width   Z the size of each vector of z
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.attention import attend

LOG_VARIANCE_BOUND = 8.0


class Gaussian(NamedTuple):
    """Fully factorised: the features are independent, and each has its own mean and variance.

    The variance is kept as its log, which a network may set to any number, positive or negative.
    """

    mean: Tensor
    log_variance: Tensor

    def sample(self, noise: Tensor | None = None) -> Tensor:
        """Reparameterisation:  z = mean + sigma * noise, with noise ~ N(0, 1).

        A random draw has no gradient. Written so, only `noise` is drawn, and z is an ordinary
        function of the mean and the variance, through which the gradient can flow.
        """
        noise = torch.randn_like(self.mean) if noise is None else noise
        return self.mean + (self.log_variance / 2).exp() * noise


def gaussian_kl(q: Gaussian, p: Gaussian) -> Tensor:
    """KL[q || p] for each feature:  (log(v_p / v_q) + (v_q + (m_q - m_p)^2) / v_p - 1) / 2.

    m is a mean and v a variance. The features are independent, so the whole KL is the sum of these.
    """
    log_ratio = q.log_variance - p.log_variance
    return (log_ratio.exp() - log_ratio + (q.mean - p.mean) ** 2 / p.log_variance.exp() - 1) / 2


def bernoulli_kl(q_logits: Tensor, p_logits: Tensor) -> Tensor:
    """KL[q || p] for each yes-or-no variable:  q log(q / p) + (1 - q) log((1 - q) / (1 - p)).

    q and p are the probabilities of yes. They are given as log-odds, so q is sigmoid(q_logits).
    """
    # 1 - sigmoid(x) is sigmoid(-x). Taking logs from the log-odds keeps them finite near 0 and 1.
    yes = q_logits.sigmoid() * (F.logsigmoid(q_logits) - F.logsigmoid(p_logits))
    no = (-q_logits).sigmoid() * (F.logsigmoid(-q_logits) - F.logsigmoid(-p_logits))
    return yes + no


def active_units(means: Tensor) -> int:
    """How many features of z vary from input to input (Burda et al. 2016).  means: (B, K, Z).

    The threshold is theirs. A count of 0 is posterior collapse: z says nothing about the input.
    """
    return int((means.flatten(1).var(dim=0, correction=0) > 0.01).sum())


class GaussianEncoder(nn.Module):
    """From a set of any size to a Gaussian over K vectors: appendix A.1's MLP, after pooling."""

    def __init__(self, width: int, vectors: int, size: int) -> None:
        super().__init__()
        # Departure: the paper's z is attended to in eq. 10, and attention over one vector is a
        # constant. So z is K vectors, each pooled from the input by a learned query of its own.
        self.queries = nn.Parameter(torch.randn(vectors, width))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, 2 * size)
        )

    def forward(self, items: Tensor, mask: Tensor) -> Gaussian:
        """items: (B, N, D).  mask: (B, N).  Returns a Gaussian over (B, K, Z).

        With a mask of (B, K, N), each of the K vectors is pooled from its own choice of items.
        """
        queries = self.queries.to(items.dtype).expand(len(items), -1, -1)
        visible = mask.view(len(items), -1, items.shape[1])  # (B, 1 or K, N)
        pooled = attend(queries, items, items, visible)  # (B, K, D)
        mean, raw = self.mlp(pooled).float().chunk(2, dim=-1)  # each (B, K, Z)
        # Left unbounded, a log-variance sooner or later overflows in exp() and gives NaN. This
        # tanh leaves small values almost as they are and, unlike a clamp, keeps a gradient.
        return Gaussian(mean, LOG_VARIANCE_BOUND * torch.tanh(raw / LOG_VARIANCE_BOUND))
