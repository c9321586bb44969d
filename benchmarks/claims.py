"""What is each of Li et al.'s parts for? Train the paper's model with and without it, and ask.

python -m benchmarks.claims toy
python -m benchmarks.claims rotowire      about an hour on two cores

The model is `LiModel`, with nothing added. For one seed, every variant starts from the same weights
and sees the same batches. Each measure is a percentage on validation games, and higher is better.
Stop it whenever you like: the same command goes on from where it was.

B games   R rows   C columns   D width   T steps
"""

import json
import math
import re
from argparse import Namespace
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import tostring

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.claims_data import Purified, toy_splits
from d2t import cli
from d2t.batching import chunks, collate
from d2t.check_judges import check_summary
from d2t.config import TABLE_PAPER_TINY, TableConfig, add_flags, with_flags
from d2t.devices import choose_device, device_of
from d2t.explain_page import tag
from d2t.files import json_object, write_atomic
from d2t.runs import Run
from d2t.search import penalise_repeats
from d2t.table_data import Example, TableVocab, prepare
from d2t.table_games import Game
from d2t.table_model import TASK, TableModel, build_model, train_model
from d2t.text_scores import System, compare, percentage, text_tallies, totals

TOY = replace(
    TABLE_PAPER_TINY, epochs=1, width=32, pointer_width=16, init_range=0.3, min_length=30,
    max_length=45,
)  # fmt: skip
ROTOWIRE = replace(
    TABLE_PAPER_TINY, epochs=3, batch_size=8, learning_rate=1e-2, weight_decay=0.2, width=64,
    pointer_width=16, init_range=0.2, min_count=10, min_length=110, max_length=160,
)  # fmt: skip
DATA = {"toy": (toy_splits, TOY), "rotowire": (Purified, ROTOWIRE)}

WITHOUT: dict[str, dict[str, Any]] = {
    "NR": {"nr_weight": 0}, "IR": {"ir_weight": 0}, "GatedGAT": {"gat_layers": 0},
}  # fmt: skip
# What each part should improve. These were chosen before any result was seen.
QUESTIONS = {
    "NR": ["probe", "probe_one_game", "led", "bleu_4"],
    "IR": ["next_statistic", "statistics_f1", "bleu_4"],
    "GatedGAT": ["winner", "led", "team", "bleu_4"],
}
LABELS = {
    "probe": "a probe reads which number is larger",
    "probe_one_game": "the same, fitted on one game",
    "led": '"led" and "game-high" are true',
    "next_statistic": "picks the reference's next statistic",
    "statistics_f1": "F1 of the statistics told of a player",
    "winner": "the winner is right",
    "team": "a player's team is right",
    "bleu_4": "BLEU",
}
CLAIM_TYPES = {"led": r"PLAYER-\w+_RANK", "winner": "TEAM-RESULT", "team": "PLAYER-TEAM"}
OPTIONAL = ("REB", "AST", "STL", "BLK")  # Points are always told, and these are a matter of choice.
BLUE = "#0b57a4"
Counts = dict[str, list[list[int]]]  # For each measure and game: how many were right, of how many.

# ---- The measures


def larger(batch: Example) -> Tensor:
    """Whether row i has a larger number than row k, in one table's column.  (B, R, R, C)"""
    same_table = batch.table.unsqueeze(2) == batch.table.unsqueeze(1)
    rivals = same_table.unsqueeze(-1) & batch.numeric.unsqueeze(2) & batch.numeric.unsqueeze(1)
    return rivals & (batch.number.unsqueeze(2) > batch.number.unsqueeze(1))


def margins(records: Tensor, probe: Tensor) -> Tensor:
    """w . (r_i - r_k) for each two records of a column.  (B, R, C, D) -> (B, R, R, C)"""
    size = records @ probe
    return size.unsqueeze(2) - size.unsqueeze(1)


def fit_probe(records: Tensor, pairs: Tensor) -> Tensor:
    """Logistic regression for the one direction, (D,), along which the larger number lies."""
    probe = records.new_zeros(records.shape[-1], requires_grad=True)
    optimizer = torch.optim.LBFGS([probe], max_iter=60, line_search_fn="strong_wolfe")
    records = records / records.std()

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = F.softplus(-margins(records, probe)[pairs]).mean() + 1e-4 * probe.square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    return probe.detach()


def next_statistic(model: TableModel, batch: Example, log_attention: Tensor) -> list[Tensor]:
    """Where the reference copies an optional statistic, is it the model's first choice of that row?

    Returns the steps at which it is, and all such steps. Both are (B, T).
    """
    columns = batch.column.new_tensor([model.vocab.columns[column] for column in OPTIONAL])
    optional = (torch.isin(batch.column, columns) & batch.numeric).flatten(1)  # (B, R * C)
    cell, width = model.decoder.cell_of(batch.actions[..., 0]), batch.column.shape[2]  # (B, T)
    certain = (batch.actions != 0).sum(dim=-1) == 1
    asked = certain & (cell >= 0) & optional.gather(1, cell.clamp(min=0))
    rows = torch.arange(optional.shape[1], device=cell.device) // width
    rivals = optional.unsqueeze(1) & (rows == (cell // width).unsqueeze(-1))  # (B, T, R * C)
    return [asked & (log_attention.masked_fill(~rivals, -torch.inf).argmax(-1) == cell), asked]


@torch.no_grad()
def inner_counts(model: TableModel, examples: dict[str, list[Example]]) -> Counts:
    """The measures that look inside the model. The probes are fitted on training games."""
    device, counts = device_of(model.eval()), defaultdict(list)
    batch = collate(examples["train"][:64], device)
    records, pairs = model.encoder(batch).records, larger(batch)
    probes = {
        "probe": fit_probe(records, pairs),
        "probe_one_game": fit_probe(records[:1], pairs[:1]),
    }
    for indices in chunks(range(len(examples["valid"])), 64):
        batch = collate([examples["valid"][i] for i in indices], device)
        encoded, pairs = model.encoder(batch), larger(batch)
        _, log_attention = model.decoder(*model.start(batch, encoded), batch.previous)
        found = {n: [pairs & (margins(encoded.records, w) > 0), pairs] for n, w in probes.items()}
        found["next_statistic"] = next_statistic(model, batch, log_attention)
        for name, masks in found.items():
            counts[name] += torch.stack([mask.flatten(1).sum(1) for mask in masks], 1).tolist()
    return counts


def write(model: TableModel, games: list[Game], examples: list[Example]) -> list[str]:
    """The paper's beam search, except that no three actions come twice.

    Without that rule, a briefly trained model repeats one sentence about the teams until its text
    is long enough, and says too little of any player to be judged.
    """
    texts, rules = [], [partial(penalise_repeats, n=3)]
    for indices in chunks(range(len(games)), 64):
        batch = collate([examples[i] for i in indices], device_of(model.eval()))
        texts += map(model.vocab.spell, [games[i] for i in indices], model.generate(batch, rules))
    return texts


def told(game: Game, text: str) -> dict[str, set[str]]:
    """The optional statistics that a text gives of each player whose points it gives."""
    claims = [claim for claim in check_summary(game, text) if claim.entity]
    types = {f"PLAYER-{column}" for column in OPTIONAL}
    players = {str(claim.entity) for claim in claims if claim.type == "PLAYER-PTS"}
    return {player: {c.type for c in claims if c.entity == player} & types for player in players}


def text_counts(texts: list[str], games: list[Game]) -> Counts:
    """The measures of what the model writes, by the fact checker."""
    counts = defaultdict(list)
    for text, game in zip(texts, games, strict=True):
        claims = [claim for claim in check_summary(game, text) if claim.correct is not None]
        for name, pattern in CLAIM_TYPES.items():
            verdicts = [claim.correct for claim in claims if re.fullmatch(pattern, claim.type)]
            counts[name].append([verdicts.count(True), len(verdicts)])
        ours, theirs = told(game, text), told(game, " ".join(game.summary))
        both = [(ours[player], theirs[player]) for player in ours.keys() & theirs.keys()]
        matched, stated = sum(len(a & b) for a, b in both), sum(len(a) + len(b) for a, b in both)
        counts["statistics_f1"].append([2 * matched, stated])
    return counts


# ---- The runs


def measure(data: str, config: TableConfig, variant: str, games: list[Game], folder: Path) -> None:
    """Train one variant with one seed, and leave its texts and counts in its folder."""
    torch.set_num_threads(1)
    splits, device = DATA[data][0](), choose_device()
    vocab, examples = prepare(splits, config)
    torch.manual_seed(config.seed)
    first_weights = build_model(vocab).state_dict()
    config = replace(config, **WITHOUT.get(variant, {}))
    model = build_model(TableVocab.from_json(vocab.to_json(), config))
    model.load_state_dict(first_weights, strict=False)
    model.to(device)
    run = Run.choose(folder, "", resume=True)
    run.begin(TASK, splits.source, "utf-8", splits.fingerprint("train"), config, vocab.to_json())
    if variant != "untrained":
        train_model(model, examples, run)
    texts = write(model, games, examples["valid"])
    run.write_lines("valid.txt", texts)
    run.write_json("counts.json", inner_counts(model, examples) | text_counts(texts, games))


def tallies(folder: Path, games: list[Game]) -> System:
    counts, texts = Run(folder).read_json("counts.json"), (folder / "valid.txt").read_text("utf-8")
    bleu = text_tallies(texts.splitlines(), [" ".join(game.summary) for game in games])[0]
    return [bleu, *(percentage(name, *zip(*rows, strict=True)) for name, rows in counts.items())]


def effects(args: Namespace) -> list[dict[str, Any]]:
    """For each question: the measure with and without the part, and the gap with its interval."""
    open_data, preset = DATA[args.data]
    splits, config = open_data(), with_flags(preset, args)
    prepare(splits, config)  # once, so that every run finds it in the cache
    games, seeds = splits["valid"], range(args.seeds)
    runs = [(variant, seed) for seed in seeds for variant in ("full", *WITHOUT)]
    runs.append(("untrained", 0))
    folders = {run: args.out / args.data / "{}-{}".format(*run) for run in runs}
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        jobs = [
            pool.submit(measure, args.data, replace(config, seed=seed), variant, games, folder)
            for (variant, seed), folder in folders.items()
            if not (folder / "counts.json").exists()
        ]
        for job in jobs:
            job.result()
    systems = {run: tallies(folder, games) for run, folder in folders.items()}
    floors, rows = totals(systems["untrained", 0]), []
    for part, names in QUESTIONS.items():
        sides = ([systems[variant, seed] for seed in seeds] for variant in ("full", part))
        found = compare(*sides, draws=2000)
        for name in names:
            about = {"part": part, "measure": LABELS[name], "untrained": floors[name]}
            rows.append(about | found[name]._asdict())
    return rows


def markdown(rows: list[dict[str, Any]]) -> str:
    def number(value: float | None, form: str = ".1f") -> str:
        return "" if value is None else format(value, form)

    lines = [["part", "measure", "untrained", "without", "with", "effect", "95% interval"]]
    lines.append(["---"] * len(lines[0]))
    for row in rows:
        levels = (number(row[name]) for name in ("untrained", "b", "a"))
        interval = " to ".join(number(end, "+.1f") for end in row["interval"] or [])
        effect = number(row["difference"], "+.1f")
        lines.append([row["part"], row["measure"], *levels, effect, interval])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def figure(measured: dict[str, list[dict[str, Any]]]) -> str:
    """A panel for each data set, and in it a dot for each effect on a line for its interval."""
    labels = [f"{row['part']}: {row['measure']}" for row in next(iter(measured.values()))]
    left, wide, bottom = 330, 290, 40 + 24 * len(labels)
    ends = [end for rows in measured.values() for row in rows for end in row["interval"] or []]
    reach = 5 * math.ceil(max(map(abs, ends)) / 5)
    parts = [tag("rect", width="100%", height="100%", fill="white")]
    for line, label in enumerate(labels):
        parts.append(tag("text", label, x=left - 10, y=53 + 24 * line, text_anchor="end"))
    for panel, (data, rows) in enumerate(measured.items()):
        zero, scale = left + wide * (panel + 0.5), (wide / 2 - 20) / reach
        parts.append(tag("text", data, x=zero, y=22, text_anchor="middle", font_weight="bold"))
        for tick in (-reach, 0, reach):
            x, shade = zero + scale * tick, "#ccc" if tick else "#333"
            parts.append(tag("path", d=f"M{x:.0f} 32V{bottom}", stroke=shade))
            parts.append(
                tag("text", f"{tick:+}" if tick else "0", x=x, y=bottom + 16, text_anchor="middle")
            )
        for line, row in enumerate(rows):
            if row["interval"]:
                low, high, dot = (zero + scale * v for v in (*row["interval"], row["difference"]))
                y, fill = 48 + 24 * line, "white" if low <= zero <= high else BLUE
                parts.append(
                    tag("path", d=f"M{low:.1f} {y}H{high:.1f}", stroke=BLUE, stroke_width=2)
                )
                parts.append(tag("circle", cx=f"{dot:.1f}", cy=y, r=4, stroke=BLUE, fill=fill))
    note = "Points gained by having the part, with the 95% interval. Full dots exclude zero."
    width = left + wide * len(measured)
    parts.append(tag("text", note, x=width - 10, y=bottom + 40, text_anchor="end"))
    svg = tag(
        "svg", parts, xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {bottom + 52}",
        font_family="sans-serif", font_size=13,
    )  # fmt: skip
    return tostring(svg, "unicode") + "\n"


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("data", choices=DATA)
    parser.add_argument("--seeds", type=int, default=3, help="for each variant")
    parser.add_argument("--jobs", type=int, default=2, help="runs at once, each on one core")
    parser.add_argument("--out", type=Path, default=Path("runs/claims"), help="for the runs")
    parser.add_argument("--results", type=Path, help="default: claims.json among the runs")
    parser.add_argument("--figure", type=Path, help="of all those results; default: claims.svg")
    budget = "epochs", "width", "batch_size", "learning_rate", "init_range"
    add_flags(parser, TableConfig, budget, "the budget")
    args = parser.parse_args()
    path = args.results or args.out / "claims.json"
    rows = effects(args)
    measured = (json_object(path) if path.exists() else {}) | {args.data: rows}
    write_atomic(path, json.dumps(measured, indent=1) + "\n")
    write_atomic(args.figure or args.out / "claims.svg", figure(measured))
    print(markdown(rows))


if __name__ == "__main__":
    main()
