"""Using a report run: drafting reports, scoring them, and what `score` and `generate` do."""

import logging
import unicodedata
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass

import torch
from torch import Tensor

from d2t.batching import chunks, collate
from d2t.bert import Bert
from d2t.config import with_flags
from d2t.datasets import fingerprint
from d2t.devices import choose_device, device_of, write_all
from d2t.files import UserError, read_texts
from d2t.presets import WITH_LATENT, ReportConfig
from d2t.report_baselines import build_model
from d2t.report_data import Example, ReportVocab
from d2t.report_extensions import ReportModel
from d2t.report_figures import blank_figures
from d2t.report_labels import Labeller, load_bert, load_labeller, topic_scores
from d2t.report_retrieval import Library
from d2t.report_splits import Pair, Pairs, open_pairs, read_news, tidy, training_pairs
from d2t.runs import Run
from d2t.text_scores import Scores, merge, text_scores
from d2t.vae import active_units, gaussian_kl
from d2t.vocab import BYTES

# ---- Drafting reports: draw z_x from the news, then sample the text a token at a time.

log = logging.getLogger(__name__)

TASK = "report"


def scripts(text: str) -> Counter[str]:
    """How many letters a text has of each script, such as LATIN, CJK or CYRILLIC."""
    letters = (c for c in unicodedata.normalize("NFKC", text) if c.isalpha())
    return Counter(unicodedata.name(letter, "?").split()[0] for letter in letters)


def warn_of_foreign(news: list[str], learned: str) -> None:
    """Say which items are largely in a script of which `learned` has little or nothing."""
    known = scripts(learned)
    for number, item in enumerate(news, 1):
        counts = scripts(item)
        # Chinese news has some Latin letters, and several of those make only one word.
        foreign = Counter({s: n for s, n in counts.items() if known[s] < known.total() / 10})
        if foreign.total() - 0.75 * foreign["LATIN"] > (counts - foreign).total() / 2:
            script = foreign.most_common(1)[0][0].title().replace("Cjk", "Chinese")
            log.warning(
                "news %d is in %s script, which this run has hardly seen, so its draft will be "
                "about something else; train on news in that language", number, script,
            )  # fmt: skip


@dataclass
class Writer:
    """All of a run that writing needs."""

    config: ReportConfig
    model: ReportModel | None  # None for the nearest-neighbour floor
    library: Library
    bert: Bert | None

    @classmethod
    def load(
        cls, run: Run, device: torch.device | str = "cpu", data: str | None = None,
        encoding: str | None = None, flags: Namespace | None = None,
    ) -> "Writer":  # fmt: skip
        """A run's best weights, with any decoding flags applied. See also `training_pairs`."""
        config = with_flags(run.config(TASK, ReportConfig), flags or Namespace())
        model = None
        if config.model != "nearest":
            model = run.best(lambda vocab: build_model(ReportVocab.from_json(vocab, config)))
            model.to(device)
        pairs = training_pairs(run, data, encoding) if config.neighbours or not model else []
        bert = Bert.restore(run.load("bert.pt")).to(device) if config.bert else None
        return cls(config, model, Library(pairs), bert)

    def write(self, news: list[str], precision: str = "fp32") -> list[str]:
        """The decoder's own text for each item. The same item given twice is drafted twice."""
        pieces = self.model.vocab.tokens.tokens[len(BYTES) :] if self.model else []
        warn_of_foreign(news, "".join(pieces or (pair.news for pair in self.library.pairs[:200])))
        if self.model is None:
            return [self.library.nearest_report(item) for item in news]
        # An item's draft depends on the seed and on itself, not on what else is in the file.
        seen, seeds = Counter[str](), []
        for item in news:
            seeds.append(int(fingerprint([self.config.seed, item, seen[item]])[:15], 16))
            seen[item] += 1
        jobs = list(zip(news, seeds, strict=True))
        return write_all(self.model, jobs, list(map(len, news)), self.write_batch, precision)

    def write_batch(self, model: ReportModel, jobs: list[tuple[str, int]]) -> list[str]:
        """jobs: (news, seed). Each draws the noise of its z, and then what picks its tokens."""
        items, seeds = zip(*jobs, strict=True)
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        shape, steps = self.config.latent_shape, self.config.max_length
        noise = torch.stack([torch.randn(shape, generator=g, device="cpu") for g in generators])
        uniforms = torch.stack([torch.rand(steps, generator=g, device="cpu") for g in generators])
        return self.draft(model, list(items), noise, uniforms)

    def encode(self, pair: Pair) -> Example:
        """A pair as tensors, without its topics."""
        assert self.model is not None
        return self.model.vocab.encode(pair, [], self.library, self.bert)

    @torch.inference_mode()
    def draft(
        self, model: ReportModel, items: list[str], noise: Tensor, uniforms: Tensor
    ) -> list[str]:
        """The texts that these random numbers give; see `DeVTI.generate`."""
        device = device_of(model)
        batch = collate([self.encode(Pair(item, "")) for item in items], device)
        written = model.generate(batch, noise.to(device), uniforms.to(device))
        return [" ".join(model.vocab.tokens.decode(ids).split()) for ids in written]


# ---- Everything that `eval.py score` reports about reports: Table 2 of Yan & Zhu, and two checks.

RUN = 20  # characters in a row that count as copied, about a clause


def report_scores(reports: list[str], pairs: list[Pair], labeller: Labeller) -> Scores:
    """The text metrics and the four topic F1s."""
    references = [pair.report for pair in pairs]
    stated = labeller.label([tidy(report, f"text {i}") for i, report in enumerate(reports, 1)])
    topics = topic_scores(stated, labeller.label(references))
    return merge(
        text_scores(reports, references, interval=True), topics, {"signature": labeller.signature}
    )


def standing_in(text: str, source: str, run: int) -> set[int]:
    """The positions of `text` that lie in a run of this many characters found in `source`."""
    starts = (i for i in range(len(text) - run + 1) if text[i : i + run] in source)
    return {i + k for i in starts for k in range(run)}


def borrowed_share(reports: list[str], pairs: list[Pair], library: Library, count: int) -> float:
    """The percentage of characters in runs that stand, word for word, in a retrieved report."""
    borrowed = 0
    for report, pair in zip(reports, pairs, strict=True):
        sources = "\n".join(library.pairs[i].report for i, _ in library.closest(pair.news, count))
        borrowed += len(standing_in(report, sources, RUN))
    return 100 * borrowed / max(sum(map(len, reports)), 1)


@torch.no_grad()
def latent_scores(model: ReportModel, examples: list[Example]) -> Scores:
    """Is the latent alive? A collapsed one has no KL, no active units, and nothing to shuffle.

    A shuffle cost is the nats that a report loses when written from another pair's z.
    """
    if model.config.model not in WITH_LATENT:
        return {}
    device, kl, costs, means = device_of(model.eval()), 0.0, [0.0, 0.0], []
    for indices in chunks(range(len(examples)), 8):
        batch = collate([examples[i] for i in indices], device)
        q_x, q_y = model.prior(batch), model.posterior(batch)
        kl += gaussian_kl(q_y, q_x).sum().item()
        means.append(q_y.mean)
        for k, q in enumerate((q_x, q_y)):
            own, other = (model.cross_entropy(batch, z) for z in (q.mean, q.mean.roll(1, 0)))
            costs[k] += (other - own).sum().item() / len(examples)
    return {
        "kl": kl / len(examples),
        "active_units": active_units(torch.cat(means)),
        "prior_shuffle_cost": costs[0],
        "posterior_shuffle_cost": costs[1],
    }


# ---- What the commands of `eval.py` do for financial reports.


def load(args: Namespace, data: str | None = None, encoding: str | None = None) -> Writer:
    return Writer.load(Run(args.run), choose_device(args.device), data, encoding, args)


def load_with_data(args: Namespace) -> tuple[Writer, Pairs]:
    """A run, and the pairs to judge it on."""
    run = Run(args.run)
    data, about = run.open_data(TASK, args, open_pairs), run.about(TASK)
    # --data is either the run's own file in a new place, or other pairs, which are not retrieved.
    own = args.data and data.fingerprint("train", "valid") == about["data"]["fingerprint"]
    writer = load(args, args.data, args.encoding) if own else load(args)
    run.check_files(TASK, writer.config)
    return writer, data


def score(args: Namespace) -> tuple[list[str], Scores]:
    """The texts of a run or of a file, and their scores."""
    if args.supported or args.extractor_data:
        raise UserError("--supported and --extractor-data are for game summaries; leave them out")
    device, more = choose_device(args.device), Scores()
    if args.run:
        writer, data = load_with_data(args)
        config, bert, model = writer.config, writer.bert, writer.model
        pairs = data[args.split]
        texts = writer.write([pair.news for pair in pairs])
        if model:
            more = latent_scores(model, list(map(writer.encode, pairs)))
        if writer.library.pairs:
            more["borrowed"] = borrowed_share(texts, pairs, writer.library, config.neighbours or 1)
    else:
        config = with_flags(ReportConfig(), args)
        bert = load_bert(config.bert).to(device) if config.bert else None
        data = open_pairs(args.data, args.encoding, config.split_seed)
        pairs = data[args.split]
        texts = read_texts(args.hyp, len(pairs), f"pairs in the {args.split} split", args.encoding)
    return texts, merge(
        report_scores(texts, pairs, load_labeller(data, config, bert, device)), more
    )


def generate(args: Namespace) -> list[str]:
    news = read_news(args.input, args.encoding)
    texts = load(args, args.data).write(news, "bf16" if args.bf16 else "fp32")
    return texts if args.raw else list(map(blank_figures, texts, news))
