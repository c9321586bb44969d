"""Yan & Zhu's task from end to end: the scores of reports, and training and using a run.

The scores are those of Table 2 of Yan & Zhu, their floors, and some tests of the latent.
"""

import re
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from d2t import training
from d2t.batching import chunks
from d2t.bert import Bert
from d2t.config import LABEL_KINDS, REPORT_DECODING, REPORT_PRESETS, ReportConfig, with_flags
from d2t.devices import choose_device, join, leave
from d2t.files import UserError, read_rows, read_text, read_texts
from d2t.report_baselines import build_model
from d2t.report_data import BertExamples, Library, Pair, Pairs, open_pairs, prepare, read_news, tidy
from d2t.report_labels import (
    Labeller,
    Labels,
    load_bert,
    load_labeller,
    topic_tallies,
)
from d2t.report_writing import TASK, Draft, Writer, blank_figures
from d2t.runs import Run, class_in
from d2t.text_scores import Scores, Tally, merge, text_scores, text_tallies, totals
from d2t.vae import active_units, gaussian_kl

RUN = 20  # characters in a row that count as copied, about a clause
COMMON = 0.2  # a label that this share of the training reports has says little about any of them


@dataclass
class TopicScorer:
    """The topic F1s of any texts for some pairs, and what it takes to read them rightly.

    Nearly every report mentions the company, its EPS and its PE. So one fixed list of the common
    labels scores well without reading any news, and a model has to beat that floor. The
    *informative* F1s leave those labels out on both sides.
    """

    labeller: Labeller
    gold: list[Labels]
    common: Labels  # the fixed list
    next_commonest: Labels  # the fixed list for the informative F1s

    @classmethod
    def of(cls, data: Pairs, pairs: list[Pair], labeller: Labeller) -> "TopicScorer":
        train = [report for _, report in labeller.label_split(data, "train")]
        common, next_commonest = {}, {}
        for kind in LABEL_KINDS:
            counts = Counter(sorted(label for labels in train for label in labels[kind]))
            common[kind] = {label for label, n in counts.items() if n >= COMMON * len(train)}
            others = Counter({label: n for label, n in counts.items() if label not in common[kind]})
            usual = round(others.total() / len(train))  # how many of them a report has
            next_commonest[kind] = {label for label, _ in others.most_common(usual)}
        gold = labeller.label([pair.report for pair in pairs])
        return cls(labeller, gold, common, next_commonest)

    def f1s(self, stated: list[Labels], rarer: list[Labels], prefix: str) -> list[Tally]:
        """The four F1s of some labels, and the informative F1s of some others."""
        ours, theirs = (
            [{kind: labels[kind] - self.common[kind] for kind in labels} for labels in side]
            for side in (rarer, self.gold)
        )
        plain = topic_tallies(stated, self.gold, prefix)
        return plain + topic_tallies(ours, theirs, f"{prefix}informative_")

    def tallies(self, texts: list[str], prefix: str = "") -> list[Tally]:
        stated = self.labeller.label([tidy(text, f"text {i}") for i, text in enumerate(texts, 1)])
        return self.f1s(stated, stated, prefix)

    def __call__(self, texts: list[str], prefix: str = "") -> Scores:
        return totals(self.tallies(texts, prefix))

    def floors(self) -> Scores:
        count = len(self.gold)
        return totals(self.f1s([self.common] * count, [self.next_commonest] * count, "floor_"))


def report_scores(reports: list[str], pairs: list[Pair], scorer: TopicScorer) -> Scores:
    """The text metrics, and the topic F1s beside their floors."""
    text = text_scores(reports, [pair.report for pair in pairs], interval=True)
    return merge(text, scorer(reports), scorer.floors(), {"signature": scorer.labeller.signature})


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
def latent_scores(writer: Writer, pairs: list[Pair]) -> Scores:
    """Is the latent alive? A collapsed one has no KL, no active units, and nothing to shuffle.

    A shuffle cost is the nats that a report loses when written from another pair's z. There is
    none under --topic-plan, where z acts through the plan and a given report has its own.
    """
    model = writer.model
    if model is None or not writer.config.latent_shape[0]:
        return {}
    kl, costs, means = 0.0, defaultdict[str, float](float), []
    for indices in chunks(range(len(pairs)), 8):
        batch = writer.batch_of([pairs[i] for i in indices])
        q_x, q_y = model.eval().prior(batch), model.posterior(batch)
        kl += gaussian_kl(q_y, q_x).sum().item()
        means.append(q_y.mean)
        for name, q in () if writer.config.topic_plan else (("prior", q_x), ("posterior", q_y)):
            own, other = (model.cross_entropy(batch, z) for z in (q.mean, q.mean.roll(1, 0)))
            costs[f"{name}_shuffle_cost"] += (other - own).sum().item() / len(pairs)
    return {"kl": kl / len(pairs), "active_units": active_units(torch.cat(means)), **costs}


def swapped_z_scores(writer: Writer, pairs: list[Pair], scorer: TopicScorer) -> Scores:
    """Does the latent matter? Draft again with the same news and random numbers, but another z.

    If z decides the topics, another news's z_x must lower the F1s, and z_y must raise them.
    """
    if writer.model is None or not writer.config.latent_shape[0]:
        return {}
    # The pairs may be in order of date, so the other one is taken from far away.
    others = [Pair(pairs[i - len(pairs) // 2].news, "") for i in range(len(pairs))]
    jobs, scores = writer.jobs([pair.news for pair in pairs]), Scores()
    for name, sources in (("other_z_", others), ("posterior_z_", pairs)):
        swapped = [job._replace(source=pair) for job, pair in zip(jobs, sources, strict=True)]
        scores |= scorer([draft.text for draft in writer.draft(swapped)], name)
    return scores


# ---- What the library and the commands do with a run. `args` holds the flags of a command.

DECODING = REPORT_DECODING


def train(args: Namespace) -> tuple[Run, Writer]:
    """Train a run, or go on with one."""
    # 1. Find the run folder. A resumed run remembers its data and its settings.
    device = join(choose_device(args.device))  # under torchrun, with the other processes
    run, config = Run.for_training(TASK, args, ReportConfig, REPORT_PRESETS.__getitem__)
    pairs = open_pairs(args.data, args.encoding, config.split_seed)

    # 2. Label every text with its entities, relations and sentiment (appendix A.2), and tokenise.
    bert = None
    if config.bert:  # A resumed run has its own copy.
        bert = Bert.restore(run.load("bert.pt")) if run.has("bert.pt") else load_bert(config.bert)
        bert.to(device)
    labeller = load_labeller(pairs, config, bert, device)
    vocab = None
    if config.model != "nearest":
        vocab, examples = prepare(pairs, config, labeller, bert, run.saved_vocab())
    torch.manual_seed(config.seed)
    model = build_model(vocab, class_in(args)).to(device) if vocab else None
    data = pairs.source, args.encoding, pairs.fingerprint("train", "valid")
    name = getattr(class_in(args), "__name__", "")
    run.begin(TASK, *data, config, vocab.to_json() if vocab else {}, name)
    if args.keep_data and (config.neighbours or config.model == "nearest"):
        run.save("library.pt", [tuple(pair) for pair in pairs["train"]])
    if bert:
        run.save("bert.pt", bert.saved())

    # 3. Train on eq. 8. The nearest report has nothing to learn.
    if vocab and model:
        lengths = {split: [len(e.report) for e in examples[split]] for split in examples}
        read = {s: BertExamples(examples[s], pairs[s], vocab, bert) for s in examples}
        training.train(model, read, lengths, config, run)
    leave()
    return run, Writer.load(run, device, flags=Namespace(model_class=class_in(args)))


def load(args: Namespace, moved: bool = True) -> Writer:
    """The writer of --run.  moved: whether --data, if given, is the run's own in a new place."""
    data = args.data if moved else None
    encoding = args.encoding if data and "split" in args else None
    return Writer.load(Run(args.run), choose_device(args.device), data, encoding, args)


def data_for(args: Namespace) -> Pairs:
    """The pairs that a run or a file is judged on."""
    if args.run:
        return Run(args.run).open_data(TASK, args, open_pairs)
    return open_pairs(args.data, args.encoding, with_flags(ReportConfig(), args).split_seed)


def load_with_data(args: Namespace) -> tuple[Writer, Pairs]:
    """A run, and the pairs to judge it on."""
    run = Run(args.run)
    data, about = data_for(args), run.about(TASK)
    # --data is either the run's own file in a new place, or other pairs, which are not retrieved.
    own = args.data and data.fingerprint("train", "valid") == about["data"]["fingerprint"]
    writer = load(args, bool(own))
    run.check_files(TASK, writer.config)
    return writer, data


def texts_of(args: Namespace) -> tuple[list[str], Writer | None, Pairs]:
    """The texts of a run or of a file, the run's writer, and the pairs to judge them on."""
    if args.supported or args.extractor_data:
        raise UserError("--supported and --extractor-data are for game summaries; leave them out")
    if args.run:
        writer, data = load_with_data(args)
        return writer.write([pair.news for pair in data[args.split]]), writer, data
    data, what = data_for(args), f"pairs in the {args.split} split"
    return read_texts(args.hyp, len(data[args.split]), what, args.encoding), None, data


def scorer_for(
    args: Namespace, writer: Writer | None, data: Pairs, pairs: list[Pair]
) -> TopicScorer:
    """The scorer with a run's own labeller, or with the one that the flags ask for."""
    device = choose_device(args.device)
    if writer is not None:
        config, bert = writer.config, writer.bert
    else:
        config = with_flags(ReportConfig(), args)
        bert = load_bert(config.bert).to(device) if config.bert else None
    return TopicScorer.of(data, pairs, load_labeller(data, config, bert, device))


def score(args: Namespace) -> tuple[list[str], Scores]:
    """The texts of a run or of a file, and their scores."""
    texts, writer, data = texts_of(args)
    pairs, more = data[args.split], Scores()
    scorer = scorer_for(args, writer, data, pairs)
    if writer is not None:
        more = swapped_z_scores(writer, pairs, scorer) | latent_scores(writer, pairs)
        if writer.library.pairs:
            neighbours = writer.config.neighbours or 1
            more["borrowed"] = borrowed_share(texts, pairs, writer.library, neighbours)
    return texts, merge(report_scores(texts, pairs, scorer), more)


def tallies(systems: list[Namespace], data: Pairs) -> list[list[Tally]]:
    """The tallies of each run or file that `compare` is given, all by the first one's labeller."""
    references, scorer, found = [pair.report for pair in data[systems[0].split]], None, []
    for args in systems:
        texts, writer, _ = texts_of(args)
        scorer = scorer or scorer_for(args, writer, data, data[args.split])
        found.append(text_tallies(texts, references) + scorer.tallies(texts))
    return found


def topics_line(draft: Draft) -> str:
    return ", ".join(f"{name} {p:.2f}" for name, p in draft.topics.items())


def part_of(example: Any, name: str, number: int) -> str:
    """The news or the report of a `Pair`, or of a dict with a CSV's columns."""
    if isinstance(example, Pair):
        example = {"news": example.news, "reports": example.report}
    text = example.get(name) if isinstance(example, Mapping) else example
    if not isinstance(text, str) or not text.strip():
        raise UserError(f"example {number}: has no {name}; give a dict with that key")
    return tidy(text, f"example {number}")


def news_in(given: Path | list[Any], encoding: str) -> list[str]:
    if isinstance(given, Path):
        return read_news(given, encoding)
    return [part_of(example, "news", number) for number, example in enumerate(given, 1)]


def score_examples(texts: list[str], given: Path | list[Any], model: Any) -> Scores:
    """`d2t.score`, for whole examples. Without a model's labeller there are no topic F1s."""
    if isinstance(given, Path):
        given = [row for _, row in read_rows(read_text(given, "utf-8"), given, ["news", "reports"])]
    pairs = [Pair(part_of(e, "news", i), part_of(e, "reports", i)) for i, e in enumerate(given, 1)]
    if model is None:
        return text_scores(texts, [pair.report for pair in pairs], interval=True)
    return report_scores(texts, pairs, scorer_for(model.args, model.writer, model.data, pairs))


def generate(writer: Writer, given: Path | list[Any], args: Namespace) -> list[str]:
    news = news_in(given, args.encoding)
    if args.show_topics:
        writer.topic_names()  # which refuses a run that has none
    # No name has one of these in it, so a list that is typed with them is read as it was meant.
    names = [
        name for given in args.wanted for name in re.split("[,，、;；]", given) if name.strip()
    ]
    precision = "bf16" if args.bf16 else "fp32"
    drafts = writer.draft(writer.jobs(news), dict.fromkeys(names, True), precision)
    lines = []
    for draft, item in zip(drafts, news, strict=True):
        text = draft.text if args.raw else blank_figures(draft.text, item)
        lines.append(f"{topics_line(draft)}\t{text}" if args.show_topics else text)
    return lines
