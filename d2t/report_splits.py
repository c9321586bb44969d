"""Reading pairs of news and report, and news alone."""

import csv
import io
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from d2t.datasets import SPLIT_NAMES, SPLITS, Dataset, Download, data_folder, divide
from d2t.files import UserError, find_header, read_lines, read_rows, read_text
from d2t.runs import Run

TOY = "toy-reports"  # plain "toy" is the table toy, except to train_report.py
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
    return data in (TOY, "news-reports") or Path(data).suffix.lower() in (".csv", ".tsv")


def tidy(text: str, place: str) -> str:
    """One line. Chinese needs no spaces, and those in "2007 年" are left over from typesetting."""
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{place}: a text of {len(text)} characters; the limit is {MAX_CHARACTERS}")
    return re.sub(f"(?<=[{WIDE}]) | (?=[{WIDE}])", "", " ".join(text.split()))


def open_pairs(data: str, encoding: str = "utf-8", seed: int = 0) -> Pairs:
    """`data` is toy-reports, news-reports, or a CSV with `news` and `reports` columns."""
    if data in ("toy", TOY):
        name, source, text = TOY, TOY, toy_csv()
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
# The news does not say what the analyst will make of it. Each report takes one of three themes at
# random, so the report's own latent z_y has something to tell that the news cannot.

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
TOY_SEEDS = {
    "Organization": list(COMPANIES),
    "Industry": sorted(set(COMPANIES.values())),
    "Indicator": [*INDICATORS, "market share", "margin", "dividend", "Demand"],
    "Risk": ["price war", "Regulation"],
}


def toy_csv() -> str:
    """The corpus, as the CSV text that a real one would be. It is always the same."""
    rng, file = random.Random(0), io.StringIO()
    writer = csv.writer(file)
    writer.writerow(["news", "reports", "split"])
    for split in (split for split, size in SIZES.items() for _ in range(size)):
        company, indicator = rng.choice(list(COMPANIES)), rng.choice(INDICATORS)
        change = f"{rng.choice(['rose', 'fell'])} {rng.randint(2, 40)}%"
        news = f"{company} said its {rng.choice(['quarterly', 'annual'])} {indicator} {change}."
        theme = rng.choice(THEMES).format(company=company, industry=COMPANIES[company])
        # The target is in no news, so the model can only invent it: `generate` blanks it out.
        report = f"At {company}, {indicator} {change}. {theme} Our target is {rng.randint(50, 60)}."
        writer.writerow([news, report, split])
    return file.getvalue()
