"""The models that DeVTI is compared with: Yan & Zhu, Table 2.

                 body          looks at the news by    latent
    SEQ          LSTM          its first state         none
    SEQA         LSTM          attention               none
    POINTERNET   LSTM          attention and copying   none
    CVAE         LSTM          attention               one for the report
    CVAE-KD      LSTM          z alone                 one, learned from similar reports
    TRANS        Transformer   attention               none
    T-CVAE       Transformer   attention               one for the report
    VTI          Transformer   attention               one for each sentence

All of them write with the generator of `report_extensions`.

B pairs   T tokens   M memory vectors   K vectors in z   Z the size of each   D width   L layers
V vocabulary
"""

import re
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t import devti_model
from d2t.attention import attend, masked_mean
from d2t.config import LSTMS, ReportConfig
from d2t.devti_model import Terms, gaussian_encoder
from d2t.kernels import bilstm
from d2t.report_data import Example, ReportVocab
from d2t.report_extensions import DeVTI, Generator, Memory, ReportModel, transformer
from d2t.runs import subclass_of
from d2t.vae import Gaussian, gaussian_kl
from d2t.vocab import PAD, UNK


class LSTMEncoder(nn.Module):
    """A bidirectional LSTM (Sutskever et al. 2014), called just as a `Transformer` is."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width // 2, layers, bidirectional=True, batch_first=True)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """x: (B, T, D).  mask: (B, T), False at padding."""
        return self.norm(x + bilstm(self.lstm, x, mask))


class LSTMCache:
    """The LSTM's state between the steps of writing."""

    def __init__(self) -> None:
        self.state: list[Tensor] = []  # hidden and cell, each (L, B, D)

    def keep(self, texts: Tensor) -> None:
        """Forget all but these texts."""
        self.state = [part[:, texts] for part in self.state]


class LSTMDecoder(nn.Module):
    """The same for a decoder, with or without attention (Bahdanau et al. 2015)."""

    def __init__(self, width: int, layers: int, dropout: float, attention: bool) -> None:
        super().__init__()
        self.bridge = nn.Linear(width, 2 * layers * width)
        self.lstm = nn.LSTM(width, width, layers, batch_first=True)
        self.query = nn.Linear(width, width) if attention else None
        self.output = nn.Linear((1 + attention) * width, width)
        self.dropout, self.norm = nn.Dropout(dropout), nn.LayerNorm(width)

    def new_cache(self, capacity: int) -> list[LSTMCache]:
        return [LSTMCache()]

    def forward(
        self, x: Tensor, mask: Tensor, memory: Tensor, cache: list[LSTMCache] | None = None
    ) -> Tensor:
        """x: (B, T, D).  memory: (B, M, D), with its mask (B, M).  Returns (B, T, D)."""
        kept = cache[0] if cache else LSTMCache()
        if not kept.state:  # without attention, this is all that it ever learns of the input
            first = self.bridge(masked_mean(memory, mask)).unflatten(1, (2, -1, x.shape[-1]))
            kept.state = list(first.permute(1, 2, 0, 3).to(x.dtype).contiguous())
        h, state = self.lstm(self.dropout(x), tuple(kept.state))
        kept.state = list(state)
        if self.query is not None:
            # Departure: Bahdanau's attention comes before the LSTM, so each step waits for it.
            # As in Luong et al. 2015 ours comes after, and one LSTM call serves a whole text.
            query, memory = self.query(h), memory.to(h.dtype)
            h = torch.cat([h, attend(query, memory, memory, mask.unsqueeze(1))], dim=-1)
        return self.norm(x + self.output(self.dropout(h)))


class Seq2Seq(ReportModel):
    """An encoder and a decoder, with no latent: SEQ, SEQA, POINTERNET and TRANS."""

    generator_class = Generator

    def __init__(self, vocab: ReportVocab, config: ReportConfig) -> None:
        super().__init__()
        self.vocab, self.config = vocab, config
        layers = config.news_layers
        decoder: nn.Module
        if config.model in LSTMS:
            self.news_encoder = LSTMEncoder(config.width, layers) if layers else None
            attends = config.model not in ("seq", "cvae-kd")
            decoder = LSTMDecoder(config.width, config.layers, config.dropout, attends)
        else:
            self.news_encoder = transformer(config, layers, decoder=False) if layers else None
            decoder = transformer(config, config.layers, decoder=True)
        self.generator = self.generator_class(vocab, config, decoder)
        if not config.latent_shape[0]:
            del self.generator.from_latent

    def forward(self, batch: Example) -> Terms:
        # Eq. 1:  maximise log p(y | x).
        text = self.cross_entropy(batch, None).mean()
        return {"loss": text, "text": text}


class CVAE(Seq2Seq):
    """Section 2.1: one latent, which must stand for the news and the report alike."""

    def __init__(self, vocab: ReportVocab, config: ReportConfig) -> None:
        super().__init__(vocab, config)
        self.language_prior = gaussian_encoder(config)
        self.language_posterior = gaussian_encoder(config)

    def prior(self, batch: Example) -> Gaussian:
        """p(z | x)"""
        return self.language_prior(self.embed_news(batch), batch.news != PAD)

    def posterior(self, batch: Example) -> Gaussian:
        """q(z | x, y)"""
        vectors = torch.cat([self.embed_news(batch), self.generator.embed(batch.report)], dim=1)
        return self.language_posterior(vectors, torch.cat([batch.news, batch.report], 1) != PAD)

    def forward(self, batch: Example) -> Terms:
        batch = self.read(batch)
        p, q = self.prior(batch), self.posterior(batch)
        # Eq. 3:  E_q[log p(y | z, x)] - K0, with K0 = KL[q || p], to be maximised. Unlike DeVTI's,
        # this generator never trains on the prior's z, which is all it gets when writing.
        # Departure: the printed equation lacks the log.
        z = q.sample() if self.training else q.mean
        terms = {
            "reconstruction": self.cross_entropy(batch, z).mean(),
            "k0": gaussian_kl(q, p).sum() / len(z),
        }
        if not self.training:
            terms["text"] = self.cross_entropy(batch, p.mean).mean()
        return {"loss": terms["reconstruction"] + self.config.beta3 * terms["k0"]} | terms


class Teacher(nn.Module):
    """A small masked language model. It sees the news's mean word, and both sides of a gap."""

    def __init__(self, tokens: int, config: ReportConfig) -> None:
        super().__init__()
        self.embedding = nn.Embedding(tokens, config.width)
        self.body = transformer(config, config.layers, decoder=False)
        self.project = nn.Linear(config.width, tokens)

    def forward(self, news: Tensor, words: Tensor, gaps: Tensor) -> Tensor:
        """log p of every token, at each gap in the words.  words, gaps: (B, T).  -> (gaps, V)"""
        about = masked_mean(self.embedding(news), news != PAD).unsqueeze(1)  # (B, 1, D)
        states = self.body(self.embedding(words.masked_fill(gaps, UNK)) + about, words != PAD)
        return self.project(states[gaps]).float().log_softmax(dim=-1)


class CVAEKD(CVAE):
    """Ren et al. 2021: background knowledge from similar reports, and a teacher for the decoder.

    Their released code is an unfinished draft, with no teacher and no generation, so much of this
    is inferred; docs/report-model.md says which parts.
    """

    GAP = 7  # one token in this many is hidden from the teacher, and taught by it
    WEIGHT = 0.5  # at those tokens, of the teacher's guess against the truth

    def __init__(self, vocab: ReportVocab, config: ReportConfig) -> None:
        super().__init__(vocab, config)
        from_z_alone = replace(config, model="cvae", news_layers=0, neighbours=0)
        self.generator = Generator(vocab, from_z_alone, self.generator.decoder)
        self.teacher = Teacher(len(vocab.tokens), config)

    def posterior(self, batch: Example) -> Gaussian:
        """p(z | similar reports), from the mean embedding of each group of them."""
        weights = batch.words[..., 1:].mT.float()  # (B, groups, V), without the news's group
        weights = weights / weights.sum(dim=-1, keepdim=True).clamp(min=1)
        means = weights @ self.generator.embedding.weight * self.generator.scale
        return self.language_posterior(means, means.new_ones(means.shape[:2], dtype=torch.bool))

    def forward(self, batch: Example) -> Terms:
        batch, size = self.read(batch), len(batch.news)
        q, p = self.prior(batch), self.posterior(batch)
        memory = self.generator.start_from(batch, p.sample() if self.training else p.mean)
        states, words = self.generator(batch.report[:, :-1], memory), batch.report[:, 1:]
        losses = self.generator.token_losses(states, words, memory) * (words != PAD)  # (B, T)

        shift = int(torch.randint(self.GAP, (), device="cpu")) if self.training else 0
        time = torch.arange(words.shape[1], device=words.device)
        gaps = (time % self.GAP == shift) & (words != PAD)
        taught = self.teacher(batch.news, words, gaps)
        own = self.generator.project(states[gaps]).float().log_softmax(dim=-1)
        terms = {
            "reconstruction": losses.sum() / size,
            # The teacher learns beside the student, and only from the truth.
            "teacher": F.nll_loss(taught, words[gaps], reduction="sum") / size,
            "distillation": F.kl_div(own, taught.detach(), reduction="sum", log_target=True) / size,
            "k0": gaussian_kl(q, p).sum() / size,
        }
        if not self.training:
            terms["text"] = self.cross_entropy(batch, q.mean).mean()
        exchanged = self.WEIGHT * (terms["distillation"] - losses[gaps].sum() / size)
        student = terms["reconstruction"] + exchanged + self.config.beta3 * terms["k0"]
        return {"loss": student + terms["teacher"]} | terms


class SentenceGenerator(Generator):
    """A generator that adds the n-th vector of z to every input of its n-th sentence."""

    kinds: Tensor

    def __init__(self, vocab: ReportVocab, config: ReportConfig, decoder: nn.Module) -> None:
        super().__init__(vocab, config, decoder)
        spelled = (vocab.tokens.decode([i]) for i in range(len(vocab.tokens)))
        patterns = r"[。！？；!?;]|(?<!\d)\.(?!\S)", r"^\.$", r"\d$"
        kinds = [[bool(re.search(pattern, token)) for pattern in patterns] for token in spelled]
        self.register_buffer("kinds", torch.tensor(kinds), persistent=False)

    def sentence_after(self, tokens: Tensor) -> Tensor:
        """Which sentence follows each token, (B, T). It is decided without seeing what follows."""
        stop, point, digit = self.kinds[tokens].unbind(-1)
        closes = stop & ~(point & F.pad(digit[:, :-1], (1, 0)))  # the point of 1.5 closes nothing
        return closes.cumsum(dim=1).clamp(max=self.config.latent_vectors - 1)

    def latent_input(self, history: Tensor, steps: slice, memory: Memory) -> Tensor:
        return memory.vectors.take_along_dim(self.sentence_after(history)[:, steps, None], dim=1)


class VTI(CVAE):
    """Najdenkoska et al. 2021: z_n is the topic of sentence n. Any past the K-th share z_K.

    Departure: their KL is a mean, with cyclic annealing. Ours has the weight of DeVTI's K3, so
    that the two differ in nothing but their latents.
    """

    generator_class = SentenceGenerator
    generator: SentenceGenerator

    def posterior(self, batch: Example) -> Gaussian:
        """q(z_n | y_n): the n-th vector is pooled from the n-th sentence alone."""
        words = batch.report[:, 1:]  # (B, T)
        sentence = self.generator.sentence_after(batch.report[:, :-1])  # (B, T)
        numbers = torch.arange(self.config.latent_vectors, device=words.device).unsqueeze(1)
        inside = (sentence.unsqueeze(1) == numbers) & (words != PAD).unsqueeze(1)  # (B, K, T)
        unused = ~inside.any(dim=-1, keepdim=True)  # (B, K, 1)
        q = self.language_posterior(self.generator.embed(words), inside | unused)
        # A sentence that the report does not have keeps its prior, and so costs no KL.
        p = self.prior(batch)
        return Gaussian(*(torch.where(unused, old, new) for old, new in zip(p, q, strict=True)))


def build_model(vocab: ReportVocab, own_class: type | None = None) -> ReportModel:
    """A new model for `vocab.config`. The paper's own class is called just as ours are."""
    config = vocab.config
    classes = {"devti": DeVTI, "cvae": CVAE, "cvae-kd": CVAEKD, "t-cvae": CVAE, "vti": VTI}
    ours = devti_model.DeVTI if config.is_the_papers() else classes.get(config.model, Seq2Seq)
    return subclass_of(ours, own_class)(vocab, config)
