"""Runs on the E2E challenge, beside the published outputs, with the challenge's slot error rate.

python -m benchmarks.e2e RUN [RUN ...]      each from `train_table.py --data e2e --seed N`

`eval.py score` finds a value only as it is written, and the model's search uses the same matching.
The challenge also accepted paraphrases, by patterns. These patterns are our own and model-labelled.
They know about restaurants, and nothing in `d2t` uses them.
"""

import re
from pathlib import Path
from statistics import mean, stdev

import d2t
from d2t import cli
from d2t.files import data_folder, read_lines
from d2t.table_files import Table
from d2t.table_splits import open_splits

RATED = r"(?:ly)?[ -](?:customer[ -])?(?:rat(?:ed|ings?)|review\w*|satisfaction)"
PRICED = r"(?:ly)?[ -](?:pric\w+|cost)"
FAMILY = r"(?:family|kids?|child|children)"


def level(words: str, after: str, before: str) -> str:
    """As in "highly rated" and "a rating that is high"."""
    return rf"(?:{words}){after}|(?:{before})(?: range)?(?: of| is| are| that is)? (?:{words})"


def stars(number: str) -> str:
    return rf"(?:{number}) out of (?:5|five)|(?:{number})[ -]stars?"


# Each value's patterns. Values that mean the same share a key, and each stands for the other.
PATTERNS = {
    "customer rating": {
        "low|1 out of 5": stars("1|one") + "|" + level("low|poor", RATED, "ratings?|rated"),
        "average|3 out of 5": stars("3|three") + "|" + level("average", RATED, "ratings?|rated"),
        "high|5 out of 5": stars("5|five") + "|" + level("high|highly", RATED, "ratings?|rated"),
    },
    "pricerange": {
        "cheap|less than £20": r"(?:less than|under) £20|cheap(?:ly)?|inexpensive|"
        + level("low", PRICED, "prices?"),
        "moderate|£20-25": r"£20 ?(?:-|to|and) ?£?25|moderate(?:ly)?|mid[ -]range|"
        + level("average|mid|medium", PRICED, "prices?"),
        "high|more than £30": r"(?:more than|over) £30|expensive|"
        + level("high|higher", PRICED, "prices?"),
    },
    "familyfriendly": {
        "no": rf"(?:not|non|n't|no)[ -](?:an? |very )?{FAMILY}|adults?"
        rf"|not (?:\w+ ){{1,3}}(?:{FAMILY}|families)",
        "yes": rf"{FAMILY}[ -](?:friendly|oriented)|{FAMILY}|families",
    },
    "area": {"riverside": "riverside|river", "city centre": "city cent(?:re|er)|centre of"},
    "eattype": {"pub": "pub", "coffee shop": "coffee shop", "restaurant": "restaurant"},
    "food": {
        food: food.lower()
        for food in ("Chinese", "English", "French", "Indian", "Italian", "Japanese", "Fast food")
    },
}


def errors(table: Table, text: str, names: set[str]) -> int:
    """The slots that are missing, added, wrong or repeated. A match is blanked once it counts."""
    cells, text, count = table.entities[0].cells, text.lower(), 0
    own = {cells[column].lower() for column in ("name", "near") if column in cells}
    for name in sorted(names, key=len, reverse=True):
        count += (name in own) != (name in text)
        text = text.replace(name, "_")
    for column, patterns in PATTERNS.items():
        said = []
        for values, pattern in patterns.items():
            text, times = re.subn(rf"(?<![a-z])(?:{pattern})\b", "_", text)
            right = cells.get(column) in values.split("|")
            # Any place to eat may be called a restaurant.
            said += [right] * times if right or values != "restaurant" else []
        count += len(said) - any(said) if said else column in cells
    return count


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="*")
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    args, splits = parser.parse_args(), open_splits("e2e")
    tables = splits[args.split]
    rows = (table.entities[0].cells for table in splits["train"] + tables)
    names = {cells[c].lower() for cells in rows for c in ("name", "near") if c in cells}
    systems = {
        "d2t": [d2t.generate(d2t.load(run), tables) for run in args.runs],
        "the cells, listed": [[f"{table.title()}." for table in tables]],
    }
    for name in ("TGen", "Slug"):
        if (path := data_folder() / "outputs" / f"e2e_{args.split}.{name.lower()}.txt").exists():
            systems[name] = [read_lines(path)]
    slots = sum(len(table.entities[0].cells) for table in tables)
    print("| | BLEU | ROUGE-L | CIDEr | slot errors, by patterns |\n" + "| --- " * 5 + "|")
    for name, outputs in systems.items():
        results = []
        for texts in outputs:
            scores = d2t.score(texts, [table.references for table in tables], tokens="e2e")
            wrong = sum(errors(*pair, names) for pair in zip(tables, texts, strict=True))
            results.append([*map(scores.get, ("bleu_4", "rouge_l", "cider")), 100 * wrong / slots])
        columns = zip(*results, strict=True)
        cells = (f"{mean(v):.2f}" + (f" ± {stdev(v):.2f}" if v[1:] else "") for v in columns)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
