"""Yan & Zhu 2022, Disentangled Variational Topic Inference for Topic-Accurate Financial Report
Generation: DeVTI.

The paper's model is in four files. Read them in this order:

    devti_config      3.2          the sizes and weights (this file)
    devti_data        3.1, A.1     a pair of news and report as tensors, and the topics' graph
    devti_generator   A.1          the Transformer that writes a report from z    eq. 1, 9 and 10
    devti_model       2.2, A.1     the three Gaussians and the objective          eq. 2 to 8 and 11

They are built from general parts: vae.py (Gaussians and KL), transformer.py (eq. 9 and 10), gat.py
and search.py. Comments give each tensor's shape in letters, which the top of each file explains.

No code was released, and the paper leaves much unsaid. `Departure:` marks each place where it is
wrong or silent, and says what is done there.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class DeVTIConfig:
    """Section 3.2 gives the first two values. All the others are our choice.

    It also gives a learning rate of 1e-5 and batches of 16, but no optimiser and no schedule. Our
    `paper` preset uses Adam, and keeps that rate throughout.
    """

    width: int = 512  # D, of every hidden state
    heads: int = 8
    layers: int = 3  # L, in the generator
    dropout: float = 0.1

    # The latent z is K vectors, of Z features each. `Generator.start` says why it is not just one.
    latent_vectors: int = 4
    latent_size: int = 16

    # The weights of eq. 8's three KL terms, which the paper calls K2, K3 and K4. If they are too
    # large, the cheapest way to agree is for every input to get the same Gaussian, so that z
    # carries no information. That is called posterior collapse.
    beta2: float = 1.0  # the report's z and the news's should predict the same topics
    beta3: float = 1.0  # the report's Gaussian should be near the news's
    beta4: float = 0.1  # the news's Gaussian should be near the topics'
    bce_weight: float = 1.0  # of the classifier's loss, which only the appendix has

    # Writing draws each token from the `top_k` likeliest. A temperature below 1 favours the
    # likely ones further.
    temperature: float = 1.0
    top_k: int = 20
    max_length: int = 1000  # in tokens
