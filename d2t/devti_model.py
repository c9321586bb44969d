"""DeVTI: Yan & Zhu, section 2 and appendix A.1.

Many reports could follow from one piece of news, so a latent z stands for what this one is about.
The likelihood is then an integral over z (eq. 2), which cannot be computed. Section 2.1 recalls the
usual remedy, which is to maximise a lower bound on its log, the ELBO:

    Eq. 3:  log p(y | x) >= E_q[log p(y | z, x)] - K0,   K0 = KL[q(z | y) || p(z | x)]

A posterior q, which has read the report, proposes z, and K0 keeps the news's prior close to it.
(That model is the baseline `CVAE` of report_baselines.py.) But a report says much that its news
does not, so one latent cannot suit both. Section 2.2 therefore has three Gaussians:

    q(z_x | x)   the language prior, from the news: the only one there is when writing
    q(z_y | y)   the language posterior, from the report
    q(z | l)     the label posterior, from the pair's topics

    report y -> q(z_y | y) -> z_y --+
                    | K3            +-> generator --> the report     a cross-entropy for each z
    news x ---> q(z_x | x) -> z_x --+
                    | K4            +-> classifier -> the topics     a BCE for each z, and K2
    topics l -> q(z | l)

The generator and the classifier learn to work from z_x and from z_y alike, while KL terms draw the
three together. A BCE is a binary cross-entropy. Read `DeVTI.forward` first, and then `objective`.
To watch this model learn, with nothing added to it, run

    python train_report.py --preset paper-tiny

B pairs   S news tokens   K vectors in z   Z the size of each   N topics   D width
K0 to K4, with a digit, are not sizes but the paper's KL divergences.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.devti_config import DeVTIConfig
from d2t.devti_data import Example, Vocabularies
from d2t.devti_generator import Generator
from d2t.gat import GatedGAT
from d2t.vae import Gaussian, GaussianEncoder, bernoulli_kl, gaussian_kl
from d2t.vocab import PAD

Terms = dict[str, Tensor]  # named losses, each a mean over the batch


def gaussian_encoder(config: DeVTIConfig) -> GaussianEncoder:
    """Appendix A.1: each of the three Gaussians is fully factorised, and comes from an MLP.

    It takes any number of vectors, (B, n, D), with their mask, and gives a mean and a variance for
    every feature of z. The three have the same shape, so a KL can be taken between any two.
    """
    return GaussianEncoder(config.width, config.latent_vectors, config.latent_size)


class LabelPosterior(nn.Module):
    """q(z | l), the Topic Posterior Module: topics are embedded, and mixed by graph attention.

    No report is written from this Gaussian. It appears only in K4, which trains it and the news's
    Gaussian towards each other, so that news with the same topics gets similar latents.

    Departure: the paper calls it p(z_x | l) under eq. 7, and q(z_y | l) in the appendix. We take
    those to be one Gaussian.
    """

    edges: Tensor

    def __init__(self, vocab: Vocabularies, config: DeVTIConfig) -> None:
        super().__init__()
        topics = len(vocab.topics)
        self.topics = nn.Parameter(torch.randn(topics, config.width))  # the matrix E
        self.nothing = nn.Parameter(torch.randn(1, config.width))  # a topic that every pair has
        # Departure: the paper cites the plain GAT. We use the GatedGAT of Li et al., which scores
        # by dot products, and keeps a node's own vector by a gate instead of an edge to itself.
        self.gat = GatedGAT(config.width, config.heads)
        self.encoder = gaussian_encoder(config)

        # The lists of neighbours become a mask, for a batch of one graph. An edge goes both ways,
        # whichever topic chose it. The mask is rebuilt from `vocab`, so it need not be saved.
        edges = torch.zeros(1, topics, topics, dtype=torch.bool)
        for topic, others in enumerate(vocab.edges):
            edges[0, topic, others] = edges[0, others, topic] = True
        self.register_buffer("edges", edges, persistent=False)

    def forward(self, has: Tensor) -> Gaussian:
        """has: (B, N), True for each pair's topics.  Returns a Gaussian over (B, K, Z)."""
        # Each topic is mixed with those it tends to occur with. That is done once for all pairs.
        mixed = self.gat(self.topics.unsqueeze(0), self.edges)[0]  # (N, D)

        # Departure: the paper does not say how a pair's topics become one Gaussian. We pool their
        # vectors by attention, with `has` as the mask. Some pairs have no topic, and so nothing to
        # attend to, which is why every pair is given one more.
        topics = torch.cat([mixed, self.nothing]).expand(len(has), -1, -1)  # (B, N + 1, D)
        mask = F.pad(has, (0, 1), value=True)  # (B, N + 1)
        return self.encoder(topics, mask)


class Classifier(nn.Sequential):
    """Eq. 11, the Report Classification Module:  p = sigmoid(max(0, z W_1 + b_1) W_2 + b_2).

    It maps z, (B, K, Z), to each topic's log-odds, (B, N). The sigmoid is left to the losses, which
    can then stay exact where p is very near 0 or 1.
    """

    def __init__(self, topics: int, config: DeVTIConfig) -> None:
        super().__init__(
            nn.Flatten(),
            nn.Linear(config.latent_vectors * config.latent_size, config.width),  # W_1, b_1
            nn.ReLU(),
            nn.Linear(config.width, topics),  # W_2, b_2
        )


class DeVTI(nn.Module):
    """Call it on a batch for the losses, or call `generate` for the reports."""

    pos_weight: Tensor

    def __init__(self, vocab: Vocabularies, config: DeVTIConfig) -> None:
        super().__init__()
        self.vocab, self.config = vocab, config
        self.generator = Generator(len(vocab.tokens), config)
        self.from_bert = nn.Linear(vocab.bert_width, config.width) if vocab.bert_width else None
        self.language_prior = gaussian_encoder(config)
        self.language_posterior = gaussian_encoder(config)
        self.label_posterior = LabelPosterior(vocab, config)
        self.classifier = Classifier(len(vocab.topics), config)

        # Most topics are rare, so a classifier that always said "no" would do well.
        # Departure: the paper weights the BCE against that, without saying how. Here a topic's
        # presence counts sqrt(absent / present) times: 3 times, if one pair in ten has it. The
        # clamp keeps that weight between 1 and 100.
        frequency = torch.tensor(vocab.frequencies).clamp(1e-4, 0.5)  # (N,)
        self.register_buffer("pos_weight", ((1 - frequency) / frequency).sqrt(), persistent=False)

    # ---- The Language Prior and Posterior Modules. Each gives a Gaussian over (B, K, Z).

    def embed_news(self, batch: Example) -> Tensor:
        """A vector for each token of the news.  (B, S, D)"""
        return self.generator.embed(batch.news)

    def prior(self, batch: Example) -> Gaussian:
        """q(z_x | x), from BERT's vectors if there is a BERT, and otherwise from the generator's.

        It is a "prior" in that it comes before the report. The paper writes it with both p and q.
        """
        if self.from_bert is not None:
            # Padding is all zeros, so `any` gives the mask of the real tokens.
            vectors = batch.news_bert.float()
            return self.language_prior(self.from_bert(vectors), vectors.any(dim=-1))
        return self.language_prior(self.embed_news(batch), batch.news != PAD)

    def posterior(self, batch: Example) -> Gaussian:
        """q(z_y | y). It reads the very report that is to be written, so only training has it."""
        if self.from_bert is not None:
            vectors = batch.report_bert.float()
            return self.language_posterior(self.from_bert(vectors), vectors.any(dim=-1))
        return self.language_posterior(self.generator.embed(batch.report), batch.report != PAD)

    # ---- Training

    def cross_entropy(self, batch: Example, z: Tensor) -> Tensor:
        """-log p(y | z) for each pair, (B,)."""
        return self.generator.cross_entropy(batch.report, self.generator.start(z))

    def cross_entropies(self, batch: Example, z_x: Tensor, z_y: Tensor) -> tuple[Tensor, Tensor]:
        """The two expectations of eq. 4: the one generator must write the report from either z.

        Under eq. 3 a generator trains on the posterior's z alone, and yet must write from the
        prior's. Training it on z_x as well removes that mismatch.  Returns two of (B,).
        """
        return self.cross_entropy(batch, z_x), self.cross_entropy(batch, z_y)

    def forward(self, batch: Example) -> Terms:
        """The loss to minimise, as "loss", and its terms."""
        q_x = self.prior(batch)
        q_y = self.posterior(batch)
        q_l = self.label_posterior(batch.topics)

        # Each expectation over z is estimated from one sample. Validation uses the means instead,
        # so that its loss is the same every time.
        z_x = q_x.sample() if self.training else q_x.mean  # (B, K, Z)
        z_y = q_y.sample() if self.training else q_y.mean

        ce_x, ce_y = self.cross_entropies(batch, z_x, z_y)
        topics_x = self.classifier(z_x).float()  # eq. 11, (B, N)
        topics_y = self.classifier(z_y).float()
        return self.objective(ce_x, ce_y, q_x, q_y, q_l, topics_x, topics_y, batch.topics.float())

    def objective(
        self, ce_x: Tensor, ce_y: Tensor, q_x: Gaussian, q_y: Gaussian, q_l: Gaussian,
        topics_x: Tensor, topics_y: Tensor, truth: Tensor,
    ) -> Terms:  # fmt: skip
        """Minus eq. 8, plus the classifier's loss, as "loss"; and each of its terms.

        ce: each pair's -log p(y | z).  q: (B, K, Z).  topics: the classifier's log-odds, (B, N).
        The terms are "text" (ce_x), "reconstruction" (ce_y), "k2", "k3", "k4", and "bce": the two
        classifications' losses against `truth` added, with presence weighted by `self.pos_weight`.
        Each is summed within a pair and averaged over the pairs. `self.config` has the weights
        beta2, beta3, beta4 and bce_weight.
        """
        config, size = self.config, len(truth)
        text, reconstruction = ce_x.mean(), ce_y.mean()

        # Eq. 5:  K2 = KL[p(l | z_y) || p(l | z_x)]. Both latents should predict the same topics.
        # p(l | z) is the classifier's yes or no for each topic, so K2 is a sum over the N topics.
        # Departure: the text speaks of an "image" here, left over from a paper on X-rays.
        k2 = bernoulli_kl(topics_y, topics_x).sum() / size

        # Eq. 4:  K1 = KL[q(z_y | y) || q(z_x | x)]. The news's Gaussian should cover the report's.
        # Eq. 4 has only this KL term. From eq. 5 on, K3 takes its place.
        # Departure: K3 is printed with z_x and z_y swapped, and is not conditioned on x and y.
        # Each Gaussian needs its input, so we take K3 to be K1.
        k3 = gaussian_kl(q_y, q_x).sum() / size

        # Eq. 7:  K4 = KL[q(z_x | x) || q(z | l)]. The news's latent should be about the topics.
        # Departure: eq. 6 bounds K2, and eq. 7 uses that to get from eq. 4 to these three terms,
        # but calls an upper bound a lower one. We compute neither, and take eq. 8 as a definition.
        k4 = gaussian_kl(q_x, q_l).sum() / size

        # Departure: eq. 8 lacks the BCE, which only the appendix has. We add it for both latents.
        # Without it, a classifier that ignored z would have K2 = 0, and need never learn a topic.
        bce_x, bce_y = (
            F.binary_cross_entropy_with_logits(
                p, truth, pos_weight=self.pos_weight, reduction="sum"
            )
            for p in (topics_x, topics_y)
        )
        bce = (bce_x + bce_y) / size

        # Eq. 8:  (log p(y | z_y) + log p(y | z_x)) / 2 - beta2 K2 - beta3 K3 - beta4 K4.
        # The paper maximises that. A loss is minimised, so every sign is reversed.
        divergences = config.beta2 * k2 + config.beta3 * k3 + config.beta4 * k4
        loss = (reconstruction + text) / 2 + divergences + config.bce_weight * bce
        terms = {"text": text, "reconstruction": reconstruction, "k2": k2, "k3": k3, "k4": k4}
        return {"loss": loss, **terms, "bce": bce}

    # ---- Writing

    def generate(self, batch: Example, noise: Tensor, uniforms: Tensor) -> list[list[int]]:
        """A report for each piece of news. Other random numbers give another report.

        noise: (B, K, Z), standard normal, which picks z.  uniforms: see `Generator.write`.
        """
        # Eq. 2:  p(y | x) = the integral over z of p(y | z) p(z | x). To draw from it, first draw
        # z from the prior, and then the report from z.
        # Departure: the printed equation integrates over x, and has a log inside the integral.
        return self.write(batch, self.prior(batch).sample(noise), uniforms)

    def write(self, batch: Example, z: Tensor, uniforms: Tensor) -> list[list[int]]:
        """y ~ p(y | z), for any z. It is given the batch only so that a subclass can use it."""
        return self.generator.write(self.generator.start(z), uniforms)
