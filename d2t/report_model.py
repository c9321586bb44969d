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

from d2t.countdown import tokens_left
from d2t.gat import GatedGAT
from d2t.report_config import WITH_LATENT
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


class ReportModel(nn.Module):
    """News in, report out, with no latent. DeVTI and the other VAEs add theirs to this."""

    def __init__(self, vocab: ReportVocab) -> None:
        super().__init__()
        self.vocab, self.config = vocab, vocab.config
        layers = self.config.news_layers
        self.generator = Generator(len(vocab.tokens), self.config)
        self.news_encoder = stack(self.config, layers, decoder=False) if layers else None

    @property
    def latent_shape(self) -> tuple[int, int]:
        """(K, Z)"""
        config = self.config
        return config.latent_vectors if config.model in WITH_LATENT else 0, config.latent_size

    def gaussian(self) -> GaussianEncoder:
        return GaussianEncoder(self.config.width, *self.latent_shape)

    def read_news(self, tokens: Tensor) -> News:
        vectors = self.generator.embed(tokens)
        if self.news_encoder:
            vectors = self.news_encoder(vectors, tokens != PAD)
        return News(tokens, vectors)

    def prior(self, news: News, bert: Tensor) -> Gaussian:
        """The Gaussian that z is drawn from when writing, (B, K, Z). Here K is 0."""
        nothing = news.vectors.new_zeros(len(news.tokens), *self.latent_shape)
        return Gaussian(nothing, nothing)

    def posterior(self, batch: Example, news: News) -> Gaussian:
        """The Gaussian that has seen the report."""
        return self.prior(news, batch.news_bert)

    def sentence_after(self, tokens: Tensor) -> Tensor | None:
        """Which sentence follows each token, (B, T), for a model that has a latent for each."""
        return None

    def cross_entropy(self, batch: Example, news: News, z: Tensor) -> Tensor:
        """-log p(y | z) for each pair, (B,)."""
        previous = batch.report[:, :-1]
        left = tokens_left(batch.report[:, 1:])
        memory, mask = self.generator.memory(z, news)
        states = self.generator(previous, left, memory, mask, self.sentence_after(previous))
        return self.generator.cross_entropy(states, news, batch)

    def forward(self, batch: Example) -> dict[str, Tensor]:
        # Eq. 1:  maximise log p(y | x).
        news = self.read_news(batch.news)
        text = self.cross_entropy(batch, news, self.prior(news, batch.news_bert).mean).mean()
        return {"loss": text, "text": text}


class DeVTI(ReportModel):
    rarity: Tensor

    def __init__(self, vocab: ReportVocab) -> None:
        super().__init__(vocab)
        config, width = vocab.config, vocab.config.width
        self.from_bert = nn.Linear(vocab.bert_width, width) if vocab.bert_width else None
        self.language_prior, self.language_posterior = self.gaussian(), self.gaussian()
        self.label_posterior = LabelPosterior(vocab)
        # Eq. 11:  p = sigmoid(max(0, z W1 + b1) W2 + b2). The sigmoid is left to the losses.
        last = nn.Linear(width, len(vocab.topics))
        latent = config.latent_vectors * config.latent_size
        self.classifier = nn.Sequential(nn.Flatten(), nn.Linear(latent, width), nn.ReLU(), last)
        # Most topics are rare, and "never" would do well. The paper weights the BCE without
        # saying how: here a topic's presence counts sqrt(absent / present) times.
        frequency = torch.tensor(vocab.frequencies).clamp(1e-4, 0.5)
        self.register_buffer("rarity", ((1 - frequency) / frequency).sqrt(), persistent=False)

    def infer(
        self, encoder: GaussianEncoder, tokens: Tensor, vectors: Tensor, bert: Tensor
    ) -> Gaussian:
        """A text's Gaussian: from BERT's embeddings as in the paper, or else from our own."""
        if self.from_bert is not None:
            return encoder(self.from_bert(bert.float()), bert.any(dim=-1))
        return encoder(vectors, tokens != PAD)

    def prior(self, news: News, bert: Tensor) -> Gaussian:
        """q(z_x | x)"""
        return self.infer(self.language_prior, *news, bert)

    def posterior(self, batch: Example, news: News) -> Gaussian:
        """q(z_y | y)"""
        report = self.generator.embed(batch.report)
        return self.infer(self.language_posterior, batch.report, report, batch.report_bert)

    def forward(self, batch: Example) -> dict[str, Tensor]:
        config, news = self.config, self.read_news(batch.news)
        q_x, q_y = self.prior(news, batch.news_bert), self.posterior(batch, news)
        q_l = self.label_posterior(batch.topics)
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
        return self.objective(ce_x, ce_y, q_x, q_y, q_l, topics_x, topics_y, batch.topics.float())

    def objective(
        self, ce_x: Tensor, ce_y: Tensor, q_x: Gaussian, q_y: Gaussian, q_l: Gaussian,
        topics_x: Tensor, topics_y: Tensor, truth: Tensor,
    ) -> dict[str, Tensor]:  # fmt: skip
        """Minus eq. 8, plus the classifier's loss, as "loss"; and each of its terms.

        ce: each pair's -log p(y | z).  q: (B, K, Z).  topics: the classifier's log-odds, (B, N).
        The terms are "text" (ce_x), "reconstruction" (ce_y), "k2", "k3", "k4", and "bce": the two
        classifications' losses against `truth` added, with presence weighted by `self.rarity`. Each
        is summed within a pair and averaged over the pairs. `self.config` has the weights beta2,
        beta3, beta4 and bce_weight.
        """
        config, size = self.config, len(truth)
        bce_x, bce_y = (
            F.binary_cross_entropy_with_logits(p, truth, reduction="sum", pos_weight=self.rarity)
            for p in (topics_x, topics_y)
        )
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
            # Departure: only the appendix has the BCE. Without it, K2 is zero for any constant.
            "bce": (bce_x + bce_y) / size,
        }
        # Eq. 4 is the same with K3 alone. Eq. 6 and 7 argue their way from there to the other two.
        # Departure: they call an upper bound a lower one, so we take the result as a definition.
        # Eq. 8:  (log p(y | z_y) + log p(y | z_x)) / 2 - b2 K2 - b3 K3 - b4 K4, to be maximised.
        loss = (terms["reconstruction"] + terms["text"]) / 2 + config.bce_weight * terms["bce"]
        for beta, kl in ((config.beta2, "k2"), (config.beta3, "k3"), (config.beta4, "k4")):
            loss = loss + beta * terms[kl]
        return {"loss": loss} | terms
