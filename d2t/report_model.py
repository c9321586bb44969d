"""DeVTI: Yan & Zhu 2022, section 2.2 and appendix A.1.

A report says more than its news, so one latent cannot stand for both. There are three Gaussians:

    q(z_x | x)   the language prior, from the news: the only one there is when writing
    q(z_y | y)   the language posterior, from the report
    q(z | l)     the label posterior, from the pair's topics

The generator and the classifier learn to work from z_x and from z_y alike, while KL terms draw
the three together.

B pairs   K vectors in z   Z the size of each   N topics   D width
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.gat import GatedGAT
from d2t.report_data import Example, ReportVocab
from d2t.report_generator import Generator, News, stack
from d2t.vae import Gaussian, GaussianEncoder, bernoulli_kl, gaussian_kl
from d2t.vocab import PAD


class LabelPosterior(nn.Module):
    """q(z | l): topics are embedded by a matrix E and mixed by graph attention."""

    edges: Tensor

    def __init__(self, vocab: ReportVocab) -> None:
        super().__init__()
        config, topics = vocab.config, len(vocab.topics)
        self.topics = nn.Parameter(torch.randn(topics, config.width))  # E
        self.nothing = nn.Parameter(torch.randn(1, config.width))  # so that no pair is left empty
        # Departure: the paper cites the plain GAT. Its gated form, from the other paper, has the
        # plain one as the case gate = 0.
        self.gat = GatedGAT(config.width, config.heads)
        self.encoder = GaussianEncoder(config.width, config.latent_vectors, config.latent_size)
        edges = torch.zeros(1, topics, topics, dtype=torch.bool)
        for topic, others in enumerate(vocab.edges):
            edges[0, topic, others] = edges[0, others, topic] = True
        self.register_buffer("edges", edges, persistent=False)

    def forward(self, has: Tensor) -> Gaussian:
        """has: (B, N), True for each pair's topics."""
        topics = torch.cat([self.gat(self.topics.unsqueeze(0), self.edges)[0], self.nothing])
        return self.encoder(topics.expand(len(has), -1, -1), F.pad(has, (0, 1), value=True))


class DeVTI(nn.Module):
    rarity: Tensor

    def __init__(self, vocab: ReportVocab) -> None:
        super().__init__()
        self.vocab, self.config = vocab, vocab.config
        config, width = vocab.config, vocab.config.width
        self.generator = Generator(len(vocab.tokens), config)
        self.news_encoder = (
            stack(config, config.news_layers, decoder=False) if config.news_layers else None
        )
        self.from_bert = nn.Linear(vocab.bert_width, width) if vocab.bert_width else None
        self.language_prior, self.language_posterior = (
            GaussianEncoder(width, config.latent_vectors, config.latent_size) for _ in range(2)
        )
        self.label_posterior = LabelPosterior(vocab)
        # Eq. 11:  p = sigmoid(max(0, z W1 + b1) W2 + b2). The sigmoid is left to the losses.
        last = nn.Linear(width, len(vocab.topics))
        latent = config.latent_vectors * config.latent_size
        self.classifier = nn.Sequential(nn.Flatten(), nn.Linear(latent, width), nn.ReLU(), last)
        # Most topics are rare, and "never" would do well. The paper weights the BCE without
        # saying how: here a topic's presence counts sqrt(absent / present) times.
        frequency = torch.tensor(vocab.frequencies).clamp(1e-4, 0.5)
        self.register_buffer("rarity", ((1 - frequency) / frequency).sqrt(), persistent=False)

    def read_news(self, tokens: Tensor) -> News:
        vectors = self.generator.embed(tokens)
        if self.news_encoder:
            vectors = self.news_encoder(vectors, tokens != PAD)
        return News(tokens, vectors)

    def infer(
        self, encoder: GaussianEncoder, tokens: Tensor, vectors: Tensor, bert: Tensor
    ) -> Gaussian:
        """A text's Gaussian: from BERT's embeddings as in the paper, or else from our own."""
        if self.from_bert is not None:
            return encoder(self.from_bert(bert.float()), bert.any(dim=-1))
        return encoder(vectors, tokens != PAD)

    def latents(self, batch: Example, news: News) -> tuple[Gaussian, Gaussian]:
        """q(z_x | x) and q(z_y | y). Each is (B, K, Z)."""
        report = self.generator.embed(batch.report)
        return (
            self.infer(self.language_prior, *news, batch.news_bert),
            self.infer(self.language_posterior, batch.report, report, batch.report_bert),
        )

    def cross_entropy(self, batch: Example, news: News, z: Tensor) -> Tensor:
        """-log p(y | z) for each pair, (B,)."""
        left = (batch.report[:, 2:] != PAD).flip(1).cumsum(1).flip(1)  # after each step's token
        memory, mask = self.generator.memory(z, news)
        states = self.generator(batch.report[:, :-1], F.pad(left, (0, 1)), memory, mask)
        return self.generator.cross_entropy(states, news, batch)

    def forward(self, batch: Example) -> dict[str, Tensor]:
        """Minus eq. 8, with the classifier's loss, and each of its terms: means over the pairs."""
        config, news = self.config, self.read_news(batch.news)
        (q_x, q_y), q_l = self.latents(batch, news), self.label_posterior(batch.topics)
        # Validation uses the means, so that its loss is the same every time.
        z_x, z_y = (q.sample() if self.training else q.mean for q in (q_x, q_y))

        if config.share_batch and self.training and len(z_x) > 1:
            # Extension: alternate pairs are written from z_x and from z_y. The expected loss is
            # the same, for half the work.
            parity = torch.arange(len(z_x), device=z_x.device) % 2
            from_y = parity == torch.randint(2, (), device=z_x.device)
            losses = self.cross_entropy(batch, news, torch.where(from_y[:, None, None], z_y, z_x))
            ce_x, ce_y = losses[~from_y], losses[from_y]
        else:
            ce_x, ce_y = (self.cross_entropy(batch, news, z) for z in (z_x, z_y))

        topics_x, topics_y = self.classifier(z_x).float(), self.classifier(z_y).float()  # (B, N)
        truth = batch.topics.float()
        bce_x, bce_y = (
            F.binary_cross_entropy_with_logits(p, truth, reduction="sum", pos_weight=self.rarity)
            for p in (topics_x, topics_y)
        )
        size = len(z_x)
        terms = {
            "text": ce_x.mean(),  # -log p(y | z_x), which picks the best weights
            "reconstruction": ce_y.mean(),  # -log p(y | z_y)
            # Eq. 5:  K2 = KL[p(l | z_y) || p(l | z_x)]. Both latents should name the same topics.
            "k2": bernoulli_kl(topics_y, topics_x).sum() / size,
            # K3 = KL[q(z_y | y) || q(z_x | x)]. The news should foresee the report's latent.
            # Departure: eq. 5 swaps the subscripts. This is K1 of eq. 4, as the text describes it.
            "k3": gaussian_kl(q_y, q_x).sum() / size,
            # Eq. 7:  K4 = KL[q(z_x | x) || q(z | l)]. The news's latent should be about topics.
            "k4": gaussian_kl(q_x, q_l).sum() / size,
            # Departure: only the appendix has this term. Without it, K2 is zero for any constant.
            "bce": (bce_x + bce_y) / size,
        }
        # Eq. 8:  (log p(y | z_y) + log p(y | z_x)) / 2 - b2 K2 - b3 K3 - b4 K4, to be maximised.
        loss = (terms["reconstruction"] + terms["text"]) / 2 + config.bce_weight * terms["bce"]
        for beta, kl in ((config.beta2, "k2"), (config.beta3, "k3"), (config.beta4, "k4")):
            loss = loss + beta * terms[kl]
        return {"loss": loss} | terms
