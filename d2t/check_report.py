"""The `check` command: read games and summaries, and print each claim's verdict."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from d2t.check_judges import annotate, check_summary
from d2t.files import read_lines, read_texts
from d2t.table_games import read_games


def add_arguments(sub: ArgumentParser) -> None:
    sub.add_argument("--input", type=Path, metavar="FILE", required=True, help="games, as JSON")
    sub.add_argument("--hyp", type=Path, metavar="FILE", required=True, help="one summary a line")
    sub.add_argument("--json", action="store_true", help="print a list of claims for each summary")


def check(args: Namespace) -> None:

    games = read_games(args.input, args.encoding)
    if len(games) == 1:  # one game's summary may be typed in paragraphs
        texts = ["\n".join(read_lines(args.hyp, args.encoding)).strip()]
    else:
        texts = read_texts(args.hyp, len(games), f"games in {args.input}", args.encoding)
    claims = list(map(check_summary, games, texts))
    if args.json:
        print(json.dumps([[asdict(claim) for claim in found] for found in claims]))
    else:
        print(*map(annotate, texts, claims), sep="\n\n")
