"""The models that DeVTI is compared with: Yan & Zhu, Table 2.

                 body          looks at the news by    latent
    SEQ          LSTM          its first state         none
    SEQA         LSTM          attention               none
    POINTERNET   LSTM          attention and copying   none
    CVAE         LSTM          attention               one for the report
    TRANS        Transformer   attention               none
    T-CVAE       Transformer   attention               one for the report
    VTI          Transformer   attention               one for each sentence

The body is swapped in `report_generator`. With no latent, the model is `ReportModel` itself.

B pairs   T tokens   K vectors in z   Z the size of each
"""

import re

import torch
import torch.nn.functional as F
from torch import Tensor

from d2t.report_data import Example, ReportVocab
from d2t.report_generator import News
from d2t.report_model import DeVTI, ReportModel
from d2t.vae import Gaussian, gaussian_kl
from d2t.vocab import PAD


class CVAE(ReportModel):
    """One latent, which must stand for the news and the report alike."""

    def __init__(self, vocab: ReportVocab) -> None:
        super().__init__(vocab)
        self.language_prior, self.language_posterior = self.gaussian(), self.gaussian()

    def prior(self, news: News, bert: Tensor) -> Gaussian:
        """p(z | x) of eq. 2:  p(y | x) = the integral over z of p(y | x, z) p(z | x).

        Departure: the printed equation integrates over x, and has the log inside.
        """
        return self.language_prior(news.vectors, news.tokens != PAD)

    def posterior(self, batch: Example, news: News) -> Gaussian:
        """q(z | x, y)"""
        vectors = torch.cat([news.vectors, self.generator.embed(batch.report)], dim=1)
        return self.language_posterior(vectors, torch.cat([news.tokens, batch.report], 1) != PAD)

    def forward(self, batch: Example) -> dict[str, Tensor]:
        news = self.read_news(batch.news)
        p, q = self.prior(news, batch.news_bert), self.posterior(batch, news)
        # Eq. 3:  E_q[log p(y | z, x)] - K0, with K0 = KL[q || p], to be maximised. Unlike DeVTI's,
        # this generator never trains on the prior's z, which is all it gets when writing.
        # Departure: the printed equation lacks the log.
        z = q.sample() if self.training else q.mean
        terms = {
            "reconstruction": self.cross_entropy(batch, news, z).mean(),
            "k0": gaussian_kl(q, p).sum() / len(z),
        }
        if not self.training:
            terms["text"] = self.cross_entropy(batch, news, p.mean).mean()
        return {"loss": terms["reconstruction"] + self.config.beta3 * terms["k0"]} | terms


class VTI(CVAE):
    """Najdenkoska et al. 2021: z_n is the topic of sentence n. Any past the K-th share z_K.

    Departure: their KL is a mean, with cyclic annealing. Ours has the weight of DeVTI's K3, so
    that the two differ in nothing but their latents.
    """

    kinds: Tensor

    def __init__(self, vocab: ReportVocab) -> None:
        super().__init__(vocab)
        spelled = (vocab.tokens.decode([i]) for i in range(len(vocab.tokens)))
        patterns = r"[。！？；!?;]|(?<!\d)\.(?!\S)", r"^\.$", r"\d$"
        kinds = [[bool(re.search(pattern, token)) for pattern in patterns] for token in spelled]
        self.register_buffer("kinds", torch.tensor(kinds), persistent=False)

    def sentence_after(self, tokens: Tensor) -> Tensor:
        stop, point, digit = self.kinds[tokens].unbind(-1)
        closes = stop & ~(point & F.pad(digit[:, :-1], (1, 0)))  # the point of 1.5 closes nothing
        return closes.cumsum(dim=1).clamp(max=self.config.latent_vectors - 1)

    def posterior(self, batch: Example, news: News) -> Gaussian:
        """q(z_n | y_n): the n-th vector is pooled from the n-th sentence alone."""
        words, sentence = batch.report[:, 1:], self.sentence_after(batch.report[:, :-1])  # (B, T)
        numbers = torch.arange(self.config.latent_vectors, device=words.device).unsqueeze(1)
        inside = (sentence.unsqueeze(1) == numbers) & (words != PAD).unsqueeze(1)  # (B, K, T)
        unused = ~inside.any(dim=-1, keepdim=True)  # (B, K, 1)
        q = self.language_posterior(self.generator.embed(words), inside | unused)
        # A sentence that the report does not have keeps its prior, and so costs no KL.
        p = self.prior(news, batch.news_bert)
        return Gaussian(*(torch.where(unused, old, new) for old, new in zip(p, q, strict=True)))


def build_model(vocab: ReportVocab) -> ReportModel:
    """The model that the config names."""
    classes = {"devti": DeVTI, "cvae": CVAE, "t-cvae": CVAE, "vti": VTI}
    return classes.get(vocab.config.model, ReportModel)(vocab)
