"""The page that shows a report model at work on one pair.

K vectors in z   Z the size of each   N topics
"""

from argparse import Namespace
from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

import torch
from torch import Tensor

from d2t.batching import collate
from d2t.cli import pick
from d2t.devices import choose_device, device_of
from d2t.devti_model import DeVTI
from d2t.explain_page import pointable, section, table, tag
from d2t.files import UserError
from d2t.prose import split_sentences
from d2t.report_extensions import ReportModel
from d2t.report_figures import blank_figures
from d2t.report_labels import Labeller, load_labeller, polarity
from d2t.report_scores import load_with_data, standing_in
from d2t.report_splits import Pair
from d2t.report_writing import Job, Writer
from d2t.vae import Gaussian, gaussian_kl

SAMPLES, TOPICS_SHOWN, FEATURES_SHOWN = 4, 12, 64


@torch.no_grad()
def explain(writer: Writer, model: ReportModel, labeller: Labeller, pair: Pair) -> list[Element]:
    config = writer.config
    batch = collate([writer.encode(pair)], device_of(model))

    def shown(title: str, text: str, source: str = pair.news) -> Element:
        return tag(
            "div", tag("h3", title), tag("p", marked(text, source, labeller), class_="text keys")
        )

    about = (
        "Entities are underlined. ▲ and ▼ open a positive and a negative sentence. Blue spans "
        "stand word for word in the news. A draft is not analysis; ____ is a made-up figure."
    )
    draft = blank_figures(writer.write([pair.news])[0], pair.news)
    texts = shown("News", pair.news, ""), shown("Draft", draft), shown("Reference", pair.report)
    sections = [section("The news and the report", about, tag("div", texts, class_="beside"))]
    if config.latent_shape[0]:
        prior, posterior = model.prior(batch), model.posterior(batch)
        if isinstance(model, DeVTI):
            sections.append(topics(model, config.labels, labeller, pair, prior, posterior))
        # The tokens are picked by the same numbers every time, so z alone makes the difference.
        generator = torch.Generator().manual_seed(config.seed)
        noise = torch.randn(SAMPLES, *config.latent_shape, generator=generator)
        uniforms = torch.rand(config.max_length, generator=generator).expand(SAMPLES, -1)
        jobs = list(map(Job, [pair.news] * SAMPLES, noise, uniforms))
        drafts = [draft.text for draft in writer.draft(jobs)]
        panels = (shown(f"z {n}", blank_figures(d, pair.news)) for n, d in enumerate(drafts, 1))
        about = "Each has its own z from the prior. The same random numbers pick their tokens."
        sections += [
            latent(prior, posterior),
            section("Samples of z", about, tag("div", panels, class_="beside pairs")),
        ]
    return sections


def marked(text: str, source: str, labeller: Labeller) -> Iterator[Element]:
    """Each sentence, with its sentiment, its entities and what it shares with `source`."""
    sentences = split_sentences(text)
    for sentence, entities in zip(sentences, labeller.entities(sentences), strict=True):
        feeling = polarity(sentence, labeller.sentiment)
        copied = standing_in(sentence, source, 12 if sentence.isascii() else 4)  # about two words
        named = {i for name, _ in entities for i in standing_in(sentence, name, len(name))}
        kinds = ["copied " * (i in copied) + "entity" * (i in named) for i in range(len(sentence))]
        runs = groupby(range(len(sentence)), kinds.__getitem__)
        spans = [tag("span", "".join(sentence[i] for i in run), class_=kind) for kind, run in runs]
        listed = ", ".join(f"{name} ({kind})" for name, kind in entities) or "none"
        note = f"Sentiment: {feeling}. Entities: {listed}."
        yield pointable(tag("span", spans, " ", class_=feeling), note)


def topics(
    model: DeVTI, kind: str, labeller: Labeller, pair: Pair, prior: Gaussian, posterior: Gaussian
) -> Element:
    names = model.vocab.topics
    true = set().union(*(labels[kind] for labels in labeller.label(list(pair))))
    from_news, from_report = (
        model.classifier(q.mean)[0].sigmoid().tolist() for q in (prior, posterior)
    )
    order = sorted(range(len(names)), key=lambda t: -from_news[t])

    def meter(p: float) -> list[Element | str]:
        return [tag("meter", value=round(p, 3)), f" {p:.2f}"]

    rows = [
        [names[t], meter(from_news[t]), meter(from_report[t]), "yes" if names[t] in true else "no"]
        for rank, t in enumerate(order)
        if rank < TOPICS_SHOWN or names[t] in true
    ]
    about = (
        f"Eq. 11: the {TOPICS_SHOWN} topics likeliest from the news, and all that the pair has. "
        "Training weights rare topics up, so these overstate their chances."
    )
    return section("Topics", about, table(["", "from z_x", "from z_y", "true"], rows))


def latent(prior: Gaussian, posterior: Gaussian) -> Element:
    """Each feature of z as two bars, a standard deviation either side of the mean."""
    kl = gaussian_kl(posterior, prior).flatten()
    order = kl.argsort(descending=True)[:FEATURES_SHOWN]

    def spread(q: Gaussian) -> Tensor:
        return (
            torch.stack([q.mean, q.sample(torch.ones_like(q.mean)) - q.mean]).flatten(1)[:, order].T
        )  # (., 2)

    both = {"prior": spread(prior), "posterior": spread(posterior)}
    scale = 110 / max(float(values.abs().sum(dim=1).max()) for values in both.values())
    parts = [tag("path", d="M0 120H1280", class_="axis")]
    for k, feature in enumerate(order.tolist()):
        bars, note = [], f"Feature {feature}: KL {kl[feature]:.2f}"
        for offset, (name, values) in zip((-3, 3), both.items(), strict=True):
            (mean, deviation), x = values[k].tolist(), 1280 * (k + 0.5) / len(order) + offset
            y, reach = 120 - scale * mean, scale * deviation
            bars.append(tag("line", x1=x, x2=x, y1=y - reach, y2=y + reach, class_=name))
            bars.append(tag("circle", cx=x, cy=y, r=4, class_=name))
            note += f"; {name} {mean:.2f} ± {deviation:.2f}"
        parts.append(pointable(tag("g", bars), note))
    about = (
        "Hollow orange is the prior, from the news. Solid blue is the posterior, which has seen "
        f"the reference. The features that differ most lead. The KL totals {kl.sum():.1f} nats."
    )
    svg = tag("svg", parts, viewBox="0 0 1280 240", class_="keys", role="group", aria_label="z")
    return section("Prior against posterior", about, svg)


def page_for(args: Namespace) -> tuple[str, list[Element]]:
    """The title and the sections of the page."""
    writer, data = load_with_data(args)
    if writer.model is None:
        raise UserError(f"{args.run}: --model nearest has no workings to show; give a trained run")
    if args.input:
        raise UserError("a report's page needs its reference; give --data and --split, not --input")
    pair = pick(data[args.split], args.index)
    labeller = load_labeller(data, writer.config, writer.bert, choose_device(args.device))
    title = f"{writer.config.model}, {args.split} pair {args.index}"
    return title, explain(writer, writer.model, labeller, pair)
