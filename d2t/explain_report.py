"""The page that shows a report model at work on one piece of news.

K vectors in z   Z the size of each   N topics
"""

import logging
from argparse import Namespace
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from logging.handlers import BufferingHandler
from typing import NamedTuple, cast
from xml.etree.ElementTree import Element

import torch

from d2t import devti_model
from d2t.cli import pick
from d2t.crf import UNIT
from d2t.devices import choose_device
from d2t.explain_page import (
    Child,
    Form,
    about,
    button,
    changes,
    hidden,
    menu,
    picker,
    pointable,
    render,
    section,
    table,
    tag,
    training_curves,
    whole_number,
    within_limit,
)
from d2t.files import UserError
from d2t.prose import HAN, split_sentences
from d2t.report_data import Pair, tidy
from d2t.report_extensions import DeVTI
from d2t.report_labels import Labeller, load_labeller, polarity
from d2t.report_task import load_with_data, standing_in
from d2t.report_writing import Draft, Job, Writer, blank_figures
from d2t.vae import Gaussian, gaussian_kl

PAPER = "Disentangled Variational Topic Inference for Topic-Accurate Financial Report Generation"
LATENTS = (
    "A latent vector z stands for what a report is about. z_x is drawn from the news alone (the "
    "prior). z_y is drawn from {} (the posterior), so only training uses it."
)
MARKS = (
    "Dots underline entities. ▲ and ▼ open a positive and a negative sentence. Blue words stand in "
    "the news too. ____ was a made-up figure. A draft is not analysis."
)
TERMS = {
    "loss": ("Total", "The weighted sum of the other terms."),
    "text": ("Text", "How unlikely the human's report is, given only the news."),
    "reconstruction": ("Reconstruction", "How unlikely it is, given z_y."),
    "k0": ("K0", "Eq. 3: the KL divergence between the posterior and the prior."),
    "k2": ("K2", "Eq. 5: the KL divergence between the topics predicted from z_y and from z_x."),
    "k3": ("K3", "The KL divergence between z_y and z_x: what the report adds to the news."),
    "k4": ("K4", "Eq. 7: the KL divergence between z_x and a z made from the true topics."),
    "bce": ("Topics", "The binary cross-entropy of the topic classifier, eq. 11."),
    "teacher": ("Teacher", "The loss of CVAE-KD's masked language model."),
    "distillation": ("Distillation", "The KL divergence between that teacher and the decoder."),
}
SAMPLES, TOPICS_SHOWN, FEATURES_SHOWN, SWITCHES = 4, 12, 12, 20
MAX_NEWS = 5000  # typed characters; attention is quadratic in their number
MAX_DRAWS = 10_000
SPREADS = (0.0, 1.0, 2.0, 3.0)


@dataclass(frozen=True)
class Setting:
    """All that decides a draft of the served page."""

    news: str
    spread: float
    z: int = 0  # which draw of z's noise
    sampling: int = 0  # which draw of the numbers that pick the tokens
    on: frozenset[str] = frozenset()  # the topics that are asked for, whatever z predicts
    off: frozenset[str] = frozenset()


class Version(NamedTuple):
    """A draft as it is shown, and the entities that the labeller finds in it."""

    text: str
    planned: Mapping[str, float]
    named: Collection[str]


class ReportPage:
    """A run and its pairs. Call it for the page: see `explain_page`."""

    def __init__(self, args: Namespace) -> None:
        self.args = args
        self.writer, data = load_with_data(args)
        if self.writer.model is None:
            raise UserError(
                f"{args.run}: --model nearest has no workings to show; give a trained run"
            )
        if args.input:
            raise UserError(
                "a report's page needs its reference; give --data and --split, not --input"
            )
        self.model, self.config = self.writer.model, self.writer.config
        self.has_z = bool(self.config.latent_shape[0])
        self.pairs = data[args.split]
        pick(self.pairs, args.index)
        self.labeller = load_labeller(
            data, self.config, self.writer.bert, choose_device(args.device)
        )
        self.spreads = {f"{s:g}": s for s in sorted({*SPREADS, self.config.spread})}
        # Each draft is shown again beside the next one.
        self.written = lru_cache(maxsize=16)(self.write)

    @torch.no_grad()
    def __call__(self, form: Form | None = None) -> str:
        index = whole_number(form or {}, "index", self.args.index, len(self.pairs))
        pair, name = self.pairs[index], self.config.model
        kind = " (DeVTI)" if name == "devti" else f". This run is its baseline {name.upper()}"
        source = "similar reports" if name == "cvae-kd" else "the human's report"
        latents = LATENTS.format(source) if self.has_z else "It has no latent z."
        header = [about("Yan and Zhu 2022, ", tag("cite", PAPER), kind, ". ", latents)]
        if form is None:
            draft = self.written(index, Setting(pair.news, self.config.spread))[0]
            sections = [self.texts(pair, draft), *self.latent_sections(pair), self.samples(index)]
            status = ""
        else:
            header.insert(0, picker("News", [pair.news for pair in self.pairs], index))
            before, now = self.read_settings(pair, form)
            what_if, status = self.what_if(index, before, now)
            # Typed news has no report by a human, and so no z_y.
            pair = pair if now.news == pair.news else Pair(now.news, "")
            sections = [what_if, self.texts(pair, None), *self.latent_sections(pair)]
        sections.append(training_curves(self.args.run, TERMS))
        return render(f"From news to a report: pair {index}", header, sections, status)

    # ---- Drafting

    def job(self, index: int, setting: Setting) -> Job:
        """Draw n is `generate`'s with a seed n higher. Typed news keeps the pair's numbers."""

        def draw(n: int) -> Job:
            config = replace(self.config, seed=self.config.seed + n)
            return replace(self.writer, config=config).jobs([self.pairs[index].news])[0]

        return Job(setting.news, draw(setting.z).noise, draw(setting.sampling).uniforms)

    def versions(self, index: int, settings: list[Setting]) -> list[Version]:
        """The drafts of some settings, which differ only in their draws, as one batch."""
        first = settings[0]
        writer = replace(self.writer, config=replace(self.config, spread=first.spread))
        topics = dict.fromkeys(first.on, True) | dict.fromkeys(first.off, False)
        drafts = writer.draft([self.job(index, setting) for setting in settings], topics)
        return [self.version(draft, first.news) for draft in drafts]

    def version(self, draft: Draft, news: str) -> Version:
        text = blank_figures(draft.text, news)
        found = self.labeller.entities(split_sentences(text))
        named = dict.fromkeys(name for sentence in found for name, _ in sentence)
        return Version(text, draft.topics, named)

    def write(self, index: int, setting: Setting) -> list[Version]:
        """A draft and its control, which has the same news, z and topics but other sampling."""
        return self.versions(index, [setting, replace(setting, sampling=setting.sampling + 1)])

    # ---- What if?

    def read_settings(self, pair: Pair, form: Form) -> tuple[Setting | None, Setting]:
        """The setting that the page was showing, if any, and the one that the form asks for."""
        if "news" not in form:
            return None, Setting(pair.news, self.config.spread)

        def news(field: str) -> str:
            text = " ".join(form.get(field, pair.news).split())
            if not text:
                raise UserError("there is no news; type some")
            if text == pair.news:
                return text
            return tidy(within_limit(text, "news", MAX_NEWS), "the news")

        def spread(field: str) -> float:
            if form.get(field, f"{self.config.spread:g}") not in self.spreads:
                raise UserError(f"the spread must be one of {', '.join(self.spreads)}")
            return self.spreads.get(form.get(field, ""), self.config.spread)

        def names(field: str) -> frozenset[str]:
            typed = (name[:100] for name in form.get(field, "").splitlines() if name.strip())
            return frozenset(map(self.writer.known_name, dict.fromkeys(typed)))

        z, sampling = (whole_number(form, name, 0, MAX_DRAWS) for name in ("z", "sampling"))
        before = Setting(
            news("old-news"), spread("old-spread"), z, sampling, names("on"), names("off")
        )
        action, added, dropped = form.get("action"), names("add") | names("other"), names("drop")
        kept = replace(before, on=frozenset(), off=frozenset()) if action == "free" else before
        now = Setting(
            news("news"),
            spread("spread"),
            (z + (action == "z")) % MAX_DRAWS,
            (sampling + (action == "sampling")) % MAX_DRAWS,
            (kept.on | added) - dropped,
            (kept.off | dropped) - added,
        )
        return (before if before != now else None), now

    def what_if(self, index: int, before: Setting | None, now: Setting) -> tuple[Element, str]:
        """The section with the controls, and a line that says what moved."""
        draft, control = self.written(index, now)
        noise = "The last draft again, but other random numbers pick its words."
        panels = [self.panel("Control", noise, control, now.news, draft, "control")]
        status = ""
        if before is None:
            panels.insert(0, self.panel("Draft", "", draft, now.news, None, "after"))
        else:
            old, cause = self.written(index, before)[0], difference(before, now)
            if before.z != now.z and old.text == draft.text:
                cause += " This z wrote the same draft; draw again, or raise the spread."
            cause += disobeyed(now, draft.text)
            panels[:0] = [
                self.panel("Before", "", old, before.news, draft, "before"),
                self.panel("After", cause, draft, now.news, old, "after"),
            ]
            status = (
                f"{cause} New words: {share_new(old, draft):.0%}. "
                f"Sampling alone: {share_new(draft, control):.0%}."
            )
        explanation = (
            "Change one thing, and see the draft before and after. Red words went, and green ones "
            "came. The control shows how much moves by chance, when only the sampling differs. "
        )
        texts = tag("div", panels, class_="texts")
        stage = tag("div", self.controls(index, now, draft), texts, class_="stage report")
        if before is not None:  # The script scrolls to a result.
            stage.set("class", "stage report result")
        return section("What if?", explanation + MARKS, stage), status

    def controls(self, index: int, now: Setting, draft: Version) -> Element:
        state = {
            "index": index, "old-news": now.news, "old-spread": f"{now.spread:g}", "z": now.z,
            "sampling": now.sampling, "on": "\n".join(now.on), "off": "\n".join(now.off),
        }  # fmt: skip
        news = tag("textarea", now.news, name="news", id="news", rows=4, aria_label="News")
        # Enter presses a form's first button, so that one must change nothing by itself.
        buttons = [
            button("Write from this news", "write"),
            button("Sample again", "sample", name="action", value="sampling"),
        ]
        if self.has_z:
            buttons += [
                button("Draw another z", "draw", name="action", value="z"),
                menu("Spread of z", "spread", {s: s for s in self.spreads}, f"{now.spread:g}"),
                about("The spread scales z's noise: 0 is the mean, 1 the prior."),
            ]
        return tag(
            "form",
            hidden(state),
            tag("h3", "News"),
            news,
            (tag("p", line, class_="warning") for line in warnings_about(self.writer, now.news)),
            tag("div", buttons, class_="controls"),
            tag("h3", "Topics"),
            self.topic_switches(now, draft),
        )

    def topic_switches(self, now: Setting, draft: Version) -> Child:
        """A switch for each topic of the draft, and for the commonest of the others."""
        try:
            names = self.writer.topic_names()
        except UserError as error:
            return about(f"There are none to turn on or off: {error}.")
        forced, switches = now.on | now.off, []
        for n, name in enumerate(names):
            if n < SWITCHES or name in draft.planned or name in forced:
                is_on = name in draft.planned
                switch = button(name, f"topic-{n}", name="drop" if is_on else "add", value=name)
                switch.set("aria-pressed", "true" if is_on else "false")
                switch.set("class", "forced" * (name in forced))
                switches.append(switch)
        hint = "Another topic, then Enter"
        more = [
            tag("input", name="other", id="other", list="names", placeholder=hint, aria_label=hint),
            tag("datalist", (tag("option", value=name) for name in names), id="names"),
            button(
                "Let z choose them all", "free", name="action", value="free", disabled=not forced
            ),
        ]
        return [
            about("z chose those with a tick. Click to switch; yours get a ring."),
            tag("div", switches, class_="controls"),
            tag("div", more, class_="controls"),
        ]

    def panel(
        self, title: str, remark: str, version: Version, news: str, other: Version | None,
        role: str,
    ) -> Element:  # fmt: skip
        """A draft, marked where it differs from `other`. The older of the two has role "before"."""
        head: list[Child] = [tag("h3", title), about(remark) if remark else None]
        changed, mark = set[int](), "ins"
        if other is not None and role == "before":
            changed, mark = changed_characters(version.text, other.text)[0], "del"
        elif other is not None:
            changed = changed_characters(other.text, version.text)[1]
            if self.config.topic_plan:
                head.append(moved("Topics asked for", other.planned, version.planned))
            head.append(moved("Entities in the text", other.named, version.named))
            head.append(about(tag("b", "New words: "), f"{share_new(other, version):.0%}"))
        if version.planned and (other is None or role == "before"):
            head.append(about(tag("b", "Asked for: "), ", ".join(version.planned)))
        text = marked(version.text, news, self.labeller, changed, mark)
        return tag("div", tag("div", head), text, class_=role)

    # ---- The sections that need no server

    def texts(self, pair: Pair, draft: Version | None) -> Element:
        shown = [("News", pair.news, "")]
        shown += [("The model's draft", draft.text, pair.news)] if draft else []
        shown += [("The human's report", pair.report, pair.news)] if pair.report else []
        panels = (
            tag("div", tag("h3", title), marked(text, source, self.labeller))
            for title, text, source in shown
        )
        return section("The news and the report", MARKS, tag("div", panels, class_="beside"))

    def samples(self, index: int) -> Element | None:
        """Drafts from several z, each shown once, and the control."""
        if not self.has_z:
            return None
        start = Setting(self.pairs[index].news, self.config.spread)
        first, control = self.written(index, start)
        others = self.versions(index, [replace(start, z=z) for z in range(1, SAMPLES)])
        versions = [first, *others]
        panels = []
        for text in dict.fromkeys(version.text for version in versions):
            alike = [n for n, version in enumerate(versions) if version.text == text]
            title = f"z {', '.join(str(n + 1) for n in alike)}"
            remark = f"These {len(alike)} wrote the same draft." if len(alike) > 1 else ""
            other = first if alike[0] else None
            panels.append(self.panel(title, remark, versions[alike[0]], start.news, other, "after"))
        explanation = (
            f"{SAMPLES} draws of z_x, with its noise scaled by {start.spread:g}. The same random "
            "numbers pick their words, so z alone makes the difference. Green words are not in z 1."
        )
        if len(panels) == 1:
            explanation += (
                " Here it makes none: z varies too little for this news, or the decoder ignores it."
                " A larger --spread tells which."
            )
        remark = "z 1 again; other random numbers pick the words."
        panels.append(self.panel("Control", remark, control, start.news, first, "control"))
        return section("Samples of z", explanation, tag("div", panels, class_="beside"))

    def latent_sections(self, pair: Pair) -> Iterator[Element]:
        if not self.has_z:
            return
        batch = self.writer.batch_of([pair])
        gaussians = {"z_x": self.model.prior(batch)}
        if pair.report:
            gaussians["z_y"] = self.model.posterior(batch)
        if isinstance(self.model, devti_model.DeVTI):
            yield self.topics(pair, gaussians)
        if pair.report:
            names = self.model.vocab.topics if self.config.topic_features else []
            in_words = [topic_in_words(name, self.config.labels) for name in names]
            yield latent(gaussians["z_x"], gaussians["z_y"], in_words)

    def topics(self, pair: Pair, gaussians: Mapping[str, Gaussian]) -> Element:
        names, kind = self.model.vocab.topics, self.config.labels
        true = set().union(*(found[kind] for found in self.labeller.label(list(pair))))
        # The paper's own class lacks this method, but has all that it uses.
        model = cast(DeVTI, self.model)
        columns = [DeVTI.topic_probabilities(model, q.mean)[0].tolist() for q in gaussians.values()]
        order = sorted(range(len(names)), key=lambda t: -columns[0][t])
        rows: list[list[Child]] = [
            [
                topic_in_words(names[t], kind),
                *((tag("meter", value=round(p[t], 3)), f" {p[t]:.2f}") for p in columns),
                "yes" if names[t] in true else "no",
            ]
            for rank, t in enumerate(order)
            if rank < TOPICS_SHOWN or names[t] in true
        ]
        texts = "the news or the human's report" if pair.report else "the news"
        explanation = (
            "The classifier of eq. 11 gives each topic a probability, here from the mean of z. "
            f"These are the likeliest from the news, and all that the labeller found in {texts}."
        )
        header = ["Topic", *(f"From {z}" for z in gaussians), "Found"]
        return section("Topics", explanation, table(header, rows, "topics"))


# ---- Saying what moved


def difference(before: Setting, now: Setting) -> str:
    causes = {
        "the news": before.news != now.news,
        "z": before.z != now.z,
        "the spread": before.spread != now.spread,
        "the topics": (before.on, before.off) != (now.on, now.off),
        "the sampling": before.sampling != now.sampling,
    }
    changed = [cause for cause, differs in causes.items() if differs]
    return f"{'Only' if len(changed) == 1 else 'Together,'} {' and '.join(changed)} changed."


def disobeyed(setting: Setting, text: str) -> str:
    """A sentence for each switch that the decoder did not follow. A plan only makes that likely."""
    lines = [f" “{name}” is on, but was not written." for name in setting.on if name not in text]
    lines += [f" “{name}” is off, but was still written." for name in setting.off if name in text]
    return "".join(sorted(lines))


def moved(title: str, old: Collection[str], new: Collection[str]) -> Element:
    came = [(tag("ins", f"+{name}"), " ") for name in new if name not in old]
    went = [(tag("del", f"−{name}"), " ") for name in old if name not in new]
    return about(tag("b", f"{title}: "), came + went or "the same")


def changed_characters(old: str, new: str) -> list[set[int]]:
    """Where each text has words that the other lacks. Chinese is compared by character."""
    units = [list(UNIT.finditer(text)) for text in (old, new)]
    places = changes(*([unit[0] for unit in side] for side in units))
    return [
        {i for k in changed for i in range(*side[k].span())}
        for side, changed in zip(units, places, strict=True)
    ]


def share_new(old: Version, new: Version) -> float:
    before, after = UNIT.findall(old.text), UNIT.findall(new.text)
    return len(changes(before, after)[1]) / max(len(after), 1)


def warnings_about(writer: Writer, news: str) -> list[str]:
    """What `generate` would log about this news. Nobody in a lecture is watching the terminal."""
    logger, handler = logging.getLogger(Writer.__module__), BufferingHandler(capacity=10)
    logger.addHandler(handler)
    try:
        writer.jobs([news])
    finally:
        logger.removeHandler(handler)
    return [record.getMessage().replace("news 1", "This news") + "." for record in handler.buffer]


# ---- Texts, topics and z


def marked(
    text: str, source: str, labeller: Labeller, changed: Collection[int] = (), mark: str = "ins"
) -> Element:
    """Each sentence, with its sentiment, its entities and what it shares with `source`.

    The characters at the `changed` positions go in a `mark` element.
    """
    sentences, parts, end = split_sentences(text), list[Child](), 0
    for sentence, entities in zip(sentences, labeller.entities(sentences), strict=True):
        start = text.index(sentence, end)
        parts.append(text[end:start])
        end = start + len(sentence)
        feeling = polarity(sentence, labeller.sentiment)
        copied = standing_in(sentence, source, 12 if sentence.isascii() else 4)  # about two words
        named = {i for name, _ in entities for i in standing_in(sentence, name, len(name))}
        styles = [
            (
                mark if start + i in changed else "span",
                "copied " * (i in copied) + "entity" * (i in named),
            )
            for i in range(len(sentence))
        ]
        spans = [
            tag(name, "".join(sentence[i] for i in run), class_=classes)
            for (name, classes), run in groupby(range(len(sentence)), styles.__getitem__)
        ]
        listed = ", ".join(f"{name} ({kind.lower()})" for name, kind in entities) or "none"
        classes = feeling + " number" * any(map(str.isdigit, sentence))
        note = f"Sentiment: {feeling}. Entities: {listed}."
        parts.append(pointable(tag("span", spans, class_=classes), note))
    return tag("p", parts, class_="text keys", lang="zh" if HAN.search(text) else None)


def topic_in_words(label: str, kind: str) -> str:
    """A label of this kind, such as "profit|Indicator|positive", as a reader would say it."""
    parts = label.split("|")
    if len(parts) == 1:  # Data without any label has the one topic "none".
        return label
    feeling = f", in a {parts.pop()} sentence" if kind.startswith("S-") else ""
    if kind.endswith("ER"):
        return " ".join(parts) + feeling
    return f"{'|'.join(parts[:-1])} ({parts[-1].lower()}){feeling}"


def latent(prior: Gaussian, posterior: Gaussian, topics: list[str]) -> Element:
    """Some features of z, each as two bars. topics: what the first features stand for, if known."""
    kl = gaussian_kl(posterior, prior).flatten()
    order = kl.argsort(descending=True)[:FEATURES_SHOWN].tolist()
    means = [q.mean.flatten().tolist() for q in (prior, posterior)]
    deviations = [(q.log_variance / 2).exp().flatten().tolist() for q in (prior, posterior)]
    reach = max(abs(m[f]) + d[f] for m, d in zip(means, deviations, strict=True) for f in order)

    def across(value: float) -> str:
        return f"{50 + 42 * value / reach:.1f}%"

    rows = list[list[Child]]()
    for f in order:
        name = topics[f] if f < len(topics) else f"feature {f}"
        parts = [tag("line", x1="50%", x2="50%", y1=0, y2=26, class_="axis")]
        note = f"{name}: KL {kl[f]:.2f}"
        for k, (kind, y) in enumerate([("prior", 8), ("posterior", 18)]):
            mean, deviation = means[k][f], deviations[k][f]
            left, right = across(mean - deviation), across(mean + deviation)
            parts.append(tag("line", x1=left, x2=right, y1=y, y2=y, class_=kind))
            parts.append(tag("circle", cx=across(mean), cy=y, r=4, class_=kind))
            note += f"; {kind} {mean:.2f} ± {deviation:.2f}"
        rows.append([name, pointable(tag("div", tag("svg", parts)), note), f"{kl[f]:.2f}"])
    ticks = (
        tag("text", f"{value:.2g}", x=across(value), y=18, text_anchor="middle")
        for value in (-reach, 0, reach)
    )
    explanation = (
        "The upper, hollow orange bar is the prior, z_x. The lower, solid blue one is the "
        f"posterior, z_y. These {len(order)} of z's {len(kl)} features differ most. The KL "
        f"divergence over all of them is {kl.sum():.1f} nats; near 0, z_y would add nothing."
    )
    header: list[Child] = ["Feature of z", ["Mean ± deviation", tag("svg", ticks)], "KL, nats"]
    return section("Prior against posterior", explanation, table(header, rows, "latent keys"))
