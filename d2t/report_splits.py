"""Reading pairs of news and report, and news alone."""

import csv
import io
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from d2t.datasets import SPLIT_NAMES, SPLITS, Dataset, Download, data_folder, divide
from d2t.files import UserError, find_header, read_lines, read_rows, read_text
from d2t.prose import split_sentences
from d2t.runs import Run
from d2t.vocab import Subwords

# Plain "toy" is the table toy, except to train_report.py, for which it is the first of these.
TOYS = ("toy-topics", "toy-reports")
NEWS_REPORTS = Download(
    "https://raw.githubusercontent.com/papersharing/news-and-reports-dataset/"
    "e3a152d1d227987b3c254b1e187383359cf293db/news_reports_dataset.csv",
    "02948b81c66bb1687f175658f4c670b449141598",
)
MAX_CHARACTERS = 20_000  # in one text; attention is quadratic in its length
WIDE = "\u3000-\u303f\u3400-\u9fff\uff00-\uffef"  # Chinese, and its punctuation


class Pair(NamedTuple):
    """A piece of news, and the report that an analyst wrote on it."""

    news: str
    report: str


Pairs = Dataset[Pair]


def is_report_data(data: str) -> bool:
    return data in (*TOYS, "news-reports") or Path(data).suffix.lower() in (".csv", ".tsv")


def tidy(text: str, place: str) -> str:
    """One line. Chinese needs no spaces, and those in "2007 年" are left over from typesetting."""
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{place}: a text of {len(text)} characters; the limit is {MAX_CHARACTERS}")
    return re.sub(f"(?<=[{WIDE}]) | (?=[{WIDE}])", "", " ".join(text.split()))


def open_pairs(data: str, encoding: str = "utf-8", seed: int = 0) -> Pairs:
    """`data` is one of TOYS, news-reports, or a CSV with `news` and `reports` columns."""
    if data in ("toy", *TOYS):
        name = source = data if data in TOYS else TOYS[0]
        text = toy_csv(name)
    elif data == "news-reports":
        # A copy that the user has put there, perhaps saved again, is taken as it is.
        path = data_folder() / "news_reports_dataset.csv"
        path = path if path.exists() else NEWS_REPORTS.fetch()
        name, source, text = str(path), data, read_text(path, encoding)
    else:
        name, source, text = data, str(Path(data).resolve()), read_text(Path(data), encoding)

    rows = read_rows(text, name, ["news", "reports"])
    pairs = [Pair(tidy(row["news"], place), tidy(row["reports"], place)) for place, row in rows]
    if "split" not in rows[0][1]:
        return Pairs(source, divide(pairs, lambda pair: pair.news, seed, name))
    splits: dict[str, list[Pair]] = {split: [] for split in SPLITS}
    for (place, row), pair in zip(rows, pairs, strict=True):
        if row["split"].lower() not in SPLIT_NAMES:
            raise UserError(
                f"{place}: its split is {row['split'][:20]!r}; use train, valid or test"
            )
        splits[SPLIT_NAMES[row["split"].lower()]].append(pair)
    return Pairs(source, splits)


def describe(data: Pairs) -> Iterator[str]:
    """A line for each split that has any pairs, and one for reports that are also in training."""
    trained = {pair.report for pair in data.splits["train"]}
    for split, pairs in data.splits.items():
        if pairs:
            news, report = (sum(map(len, side)) // len(pairs) for side in zip(*pairs, strict=True))
            yield f"{split}: {len(pairs)} pairs, of {news} and {report} characters on average"
        if split != "train" and (leaked := sum(pair.report in trained for pair in pairs)):
            yield f"  {leaked} with a report that is also in train"


def length_table(data: Pairs, tokens: Subwords) -> Iterator[str]:
    """Table 1 of Yan & Zhu, over all the splits. Its tokens are words, and ours are subwords."""
    sides = zip(*(pair for pairs in data.splits.values() for pair in pairs), strict=True)
    rows = {}
    for side, texts in zip(("news", "report"), sides, strict=True):
        lengths = [[len(tokens.encode(s)) for s in split_sentences(text)] for text in texts]
        rows[0, f"tokens per {side}"] = list(map(sum, lengths))
        rows[1, f"sentences per {side}"] = list(map(len, lengths))
        rows[2, f"sentence length, {side}"] = [n for text in lengths for n in text]
    yield f"{'':24}{'mean':>8}{'std':>8}{'5%':>6}{'95%':>6}"
    for (_, name), values in sorted(rows.items()):
        low, high = np.percentile(values, [5, 95])
        yield f"{name:24}{np.mean(values):8.1f}{np.std(values):8.1f}{low:6.0f}{high:6.0f}"


def training_pairs(run: Run, data: str | None = None, encoding: str | None = None) -> list[Pair]:
    """The pairs that a run retrieves from: its own copy if it keeps one, or else the user's file.

    data, encoding: where that file is now and how it is saved, if not as it was in training.
    """
    if run.has("library.pt"):
        return [Pair(*pair) for pair in run.load("library.pt")]
    return run.training_data("report", open_pairs, data, encoding)["train"]


def read_news(path: Path, encoding: str = "utf-8") -> list[str]:
    """A CSV with a `news` column, or one item a line."""
    text = read_text(path, encoding)
    if is_report_data(str(path)) or find_header(text.partition("\n")[0], ["news"]):
        return [tidy(row["news"], place) for place, row in read_rows(text, path, ["news"])]
    if path.suffix.lower() in (".json", ".jsonl"):
        raise UserError(f"{path}: this run writes from news; give a CSV, or one item a line")
    lines = enumerate(read_lines(path, encoding), 1)
    news = [tidy(line, f"{path}, line {number}") for number, line in lines if line.strip()]
    if not news:
        raise UserError(f"{path}: holds no news; give one item a line")
    return news


# ---- A toy corpus of English news and reports, from templates. The companies are made up.
#
# The news does not say what the analyst will make of it, so the report's own latent z_y has
# something to tell that the news cannot. In toy-reports, each takes one of three THEMES at random.
# In toy-topics each makes one to three REMARKS, so that any choice of topics is a possible report.

SIZES = {"train": 800, "valid": 60, "test": 60}
COMPANIES = {
    "Amber Motors": "autos", "Birch Wheels": "autos", "Copper Foods": "food",
    "Dunmoor Dairy": "food", "Eastmere Bank": "banking", "Fernvale Trust": "banking",
    "Glenport Power": "energy", "Highmarsh Solar": "energy",
}  # fmt: skip
INDICATORS = ["revenue", "profit", "cash flow"]
THEMES = [
    "Demand for {industry} is strong. We expect market share to improve. We rate {company} a buy.",
    "A price war would hurt {industry}. We expect the margin to shrink. We rate {company} a sell.",
    "Regulation of {industry} is in doubt. The dividend is unchanged. We rate {company} a hold.",
]
REMARKS = [
    "Demand is strong.", "We expect market share to improve.", "A price war would hurt.",
    "We expect the margin to shrink.", "Regulation is in doubt.", "The dividend is unchanged.",
]  # fmt: skip
TOY_SEEDS = {
    "Organization": list(COMPANIES),
    "Industry": sorted(set(COMPANIES.values())),
    "Indicator": [*INDICATORS, "market share", "margin", "dividend", "Demand"],
    "Risk": ["price war", "Regulation"],
}


def toy_csv(name: str) -> str:
    """The corpus, as the CSV text that a real one would be. It is always the same."""
    rng, file = random.Random(0), io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["news", "reports", "split"])
    for split in (split for split, size in SIZES.items() for _ in range(size)):
        company, indicator = rng.choice(list(COMPANIES)), rng.choice(INDICATORS)
        change = f"{rng.choice(['rose', 'fell'])} {rng.randint(2, 40)}%"
        news = f"{company} said its {rng.choice(['quarterly', 'annual'])} {indicator} {change}."
        theme = rng.choice(THEMES).format(company=company, industry=COMPANIES[company])
        if name == "toy-topics":
            theme = " ".join(rng.sample(REMARKS, rng.randint(1, 3)))
        # The target is in no news, so the model can only invent it: `generate` blanks it out.
        report = f"At {company}, {indicator} {change}. {theme} Our target is {rng.randint(50, 60)}."
        writer.writerow([news, report, split])
    return file.getvalue()
