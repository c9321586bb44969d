"""Graph attention with a gate: the GatedGAT of Li et al., section 3.2, eq. 7 to 10.

In a graph attention network (Velickovic et al. 2018) each node attends to its neighbours and is
replaced by their weighted mean, its *message*. The gate lets it keep some of its own vector.

B graphs   N nodes   D width
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.attention import MultiHeadAttention


class GatedGAT(nn.Module):
    """One layer. After L of them, a node's vector depends on the nodes up to L edges away."""

    def __init__(self, width: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.attention = MultiHeadAttention(width, heads, dropout)
        self.gate = nn.Linear(2 * width, width)  # W^l

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        """nodes: (B, N, D), e^{l-1}.  edges: (B, N, N), True where j is a neighbour of i.

        Returns e^l. `self.attention` does eq. 7 and the sum of eq. 9 in one call.
        """
        # Eq. 7:  alpha_ij = MultiHeadAttention(e_i, e_j), for the neighbours j of i.
        # Eq. 9:  e~_i = ELU(sum_j alpha_ij e_j).
        # Departure: eq. 9 has one alpha, though eq. 7 gives one for each head. As in the authors'
        # code, each head scores by scaled dot products and averages its own projection of e_j,
        # and the results are concatenated.
        message = F.elu(self.attention(nodes, nodes, edges))  # (B, N, D)

        # Eq. 10:  gate_i = sigmoid(W [e_i; e~_i]), one value for each feature.
        # Departure: the equation has no bias. Like the authors' code, we add one.
        gate = torch.sigmoid(self.gate(torch.cat([nodes, message], dim=-1)))  # (B, N, D)

        # Eq. 8:  e_i <- gate_i * e_i + (1 - gate_i) * e~_i. Ungated, nodes with the same
        # neighbours would soon all look alike.
        return gate * nodes + (1 - gate) * message
