"""Data sets of tables: finding their splits, simulating a toy one, and describing one."""

import hashlib
import json
import random
import re
import tarfile
from collections.abc import Callable
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path, PurePosixPath
from statistics import mean
from typing import Any

from d2t.check_phrases import SPELLED, read_sentences
from d2t.files import (
    SPLIT_NAMES,
    SPLITS,
    Dataset,
    Download,
    UserError,
    by_split_column,
    check_size,
    data_folder,
    decode,
    divide,
    read_text,
)
from d2t.table_alignment import Slots, matches, nearest_first
from d2t.table_files import Roles, find_roles, make_tables, read_records, with_all_references
from d2t.table_games import WEEKDAYS, Game, box_scores, is_rotowire, parse_games

# ---- From a data set's name or path to its training, validation and test tables.

ROTOWIRE = Download(
    "https://raw.githubusercontent.com/harvardnlp/boxscore-data/"
    "1d9c8873b43c90200a285d8e135c19d88c603320/rotowire.tar.bz2",
    "695f3be8269528b5b401836ff091203872185846",
)
E2E = [
    Download(
        "https://raw.githubusercontent.com/tuetschek/e2e-dataset/"
        f"ab0d967dd5729ce455ef14ba9ffafc456a335264/{name}.csv", blob_id, "e2e",
    )
    for name, blob_id in (
        ("trainset", "fa3a5e1124d2aa0d768881e38f8ee73e63d5880d"),
        ("devset", "c45950a0771c769d787a33fdf56439cb890005d7"),
        ("testset_w_refs", "86733864c96dc18cbaa5f18042356296ef679302"),
    )
]  # fmt: skip
FILE_NAMES = SPLIT_NAMES | {"trainset": "train", "devset": "valid", "testset_w_refs": "test"}


class Splits(Dataset[Any]):
    """Tables are slow to parse, so a split stays as text until it is first asked for."""

    def __init__(
        self, source: str, files: dict[str, tuple[str, str]], seed: int = 0,
        given: Roles | None = None,
    ) -> None:  # fmt: skip
        """files: a split, or "all" for a lone file that `seed` splits -> (its name, its text)."""
        super().__init__(source, {})
        self.files, self.seed, self.given = files, seed, given or Roles()
        self.first = files.get("train") or next(iter(files.values()))

    @cached_property
    def of_games(self) -> bool:
        name, text = self.first
        return is_rotowire(text) or bool(box_scores(read_records(text, name), name, self.given))

    @cached_property
    def roles(self) -> Roles:
        """The special columns of plain tables, as the training file has them."""
        if self.of_games:
            return self.given
        name, text = self.first
        return find_roles(read_records(text, name), name, self.given, needs_text=True)

    @property
    def tokens(self) -> str:
        """How its texts are tokenised for scoring. The E2E files are known by their header."""
        return "e2e" if re.match(r'"?mr"?,"?ref"?\s', self.first[1]) else "auto"

    def parse(self, name: str, text: str) -> list[Any]:
        if not self.of_games:
            return with_all_references(make_tables(read_records(text, name), self.roles))
        if is_rotowire(self.first[1]):
            return parse_games(text, name)
        return box_scores(read_records(text, name), name, self.given) or parse_games(text, name)

    def __contains__(self, split: str) -> bool:
        if "all" in self.files and not self.splits:
            name, text = self.files["all"]
            tables = self.parse(name, text)
            if any(table.split for table in tables):
                self.splits = by_split_column(tables, [(t.place, t.split) for t in tables])
            else:
                self.splits = divide(tables, lambda table: table.identity(), self.seed, name)
        return split in self.files or super().__contains__(split)

    def __getitem__(self, split: str) -> list[Any]:
        if split in self.files and split not in self.splits:
            self.splits[split] = self.parse(*self.files[split])
        return super().__getitem__(split)

    def content(self, splits: tuple[str, ...]) -> bytes:
        texts = (self.files[split][1] for split in ("all", *splits) if split in self.files)
        seed = str(self.seed).encode() if "all" in self.files else b""
        return seed + b"".join(hashlib.sha256(text.encode()).digest() for text in texts)


def open_splits(
    data: str, encoding: str = "utf-8", seed: int = 0, roles: Roles | None = None
) -> Splits:
    """`data` is a name, a folder of splits, a tar archive of one, or one file of tables."""
    if data in ("toy", "toy-league"):
        return Splits(data, {s: (f"toy {s}", toy_split(s, data == "toy-league")) for s in SPLITS})
    path = Path(data)
    if data == "rotowire":
        path = data_folder() / "rotowire"
        path = path if path.is_dir() else ROTOWIRE.fetch()
    elif data == "e2e":
        path = data_folder() / "e2e"
        for download in E2E:
            download.fetch()
    elif not path.exists():
        raise UserError(f"{data}: no such file or folder; give a path, or see --help for the names")
    source = data if data in ("rotowire", "e2e") else str(path.resolve())

    if path.is_dir():
        found = [
            (str(p), read_text(p, encoding)) for p in sorted(path.iterdir()) if split_of(p.name)
        ]
    elif {".tar", ".tgz", ".tbz2"} & {suffix.lower() for suffix in path.suffixes}:
        found = read_archive(path, encoding)
    else:
        return Splits(source, {"all": (data, read_text(path, encoding))}, seed, roles)

    files: dict[str, tuple[str, str]] = {}
    for name, text in found:
        split = split_of(Path(name).name)
        if split in files:
            raise UserError(f"{files[split][0]} and {name} are both the {split} split; move one")
        files[split] = name, text
    if not files:
        raise UserError(f"{path}: holds no train.json, train.csv or the like; see docs/data.md")
    return Splits(source, files, given=roles)


def split_of(file_name: str) -> str:
    """The split that a file of this name holds, or "" if none."""
    stem, _, suffix = file_name.lower().partition(".")
    return FILE_NAMES.get(stem, "") if suffix in ("json", "jsonl", "csv", "tsv") else ""


def read_archive(path: Path, encoding: str) -> list[tuple[str, str]]:
    """The splits in a tar archive. They are read in memory; nothing is unpacked to disk."""
    found, size = [], 0
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                inside, size = PurePosixPath(member.name), size + member.size
                if inside.is_absolute() or ".." in inside.parts:
                    raise UserError(f"{path}: {member.name} points outside the archive; repack it")
                check_size(size, f"{path}, unpacked")
                if (
                    member.isfile()
                    and split_of(inside.name)
                    and (file := archive.extractfile(member))
                ):
                    name = f"{path}/{inside}"
                    found.append((name, decode(file.read(), name, encoding)))
    except (tarfile.TarError, EOFError, OSError):
        raise UserError(f"{path}: not a whole tar archive; fetch it again") from None
    return found


# ---- A toy data set: simulated basketball games with summaries from templates.
#
# It needs no network and is learned in seconds, so it suits a first run and the tests. The teams
# and players are made up. Its scores say nothing about real text.
#
# The *league* variant asks only for what the paper's own model can do. That model embeds every
# name, so teams keep their players from game to game. It is given no date, so the day is not named.
# It copies a cell only as it is written, so numbers are not spelled out.

SIZES = {"train": 600, "valid": 40, "test": 40}
TEAMS = [
    ("Amber Bay", "Otters"), ("Birchfield", "Owls"), ("Copper Hill", "Miners"),
    ("Dunmoor", "Foxes"), ("Eastmere", "Herons"), ("Fernvale", "Red Kites"),
    ("Glenport", "Pilots"), ("Highmarsh", "Badgers"),
]  # fmt: skip
SYLLABLES = "ba de fi go ka lo mi nu pa re so ta vi zo".split()

OPENINGS = [
    "The {winner.full} defeated the {loser.full} {winner.pts} - {loser.pts} on {day} .",
    "The {winner.full} beat the {loser.full} , {winner.pts} - {loser.pts} , on {day} .",
    "On {day} the {winner.full} {verb} the {loser.full} {winner.pts} - {loser.pts} .",
]
TEAM_LINES = [
    "The {winner.name} scored {winner.first} points in the first quarter .",
    "{winner.city} had {winner.reb} rebounds , while {loser.city} had {loser.reb} .",
]
LEADERS = [
    "{player} led the {team} with {pts} points and {reb} rebounds .",
    "The {team} were led by {player} , who had {pts} points ( {fgm} - {fga} FG ) .",
    "{player} was the top scorer for the {team} with {pts} points . He added {ast} assists .",
]
HELPERS = [
    "{player} chipped in {pts} points and {ast} assists .",
    "{player} finished with {pts} points , {reb} rebounds and {ast} assists .",
]


def toy_split(split: str, league: bool = False) -> str:
    """One split, as the JSON text that a real data set would hold. It is always the same."""
    rng = random.Random(split)
    size = 4 * SIZES[split] if league and split == "train" else SIZES[split]
    return json.dumps([toy_game(rng, league) for _ in range(size)])


class Side:
    """One team's simulated game."""

    def __init__(self, rng: random.Random, city: str, name: str, league: bool) -> None:
        self.city, self.name, self.full = city, name, f"{city} {name}"
        self.spells = not league
        names = random.Random(name) if league else rng  # seeded by the team, so the same each game
        self.players = [self.player(rng, names) for _ in range(rng.randint(4, 6))]
        self.pts, self.reb = (sum(p[column] for p in self.players) for column in ("PTS", "REB"))
        cuts = [
            0,
            *(round(self.pts * (q + rng.uniform(-0.3, 0.3)) / 4) for q in (1, 2, 3)),
            self.pts,
        ]
        self.quarters = {f"TEAM-PTS_QTR{q}": cuts[q] - cuts[q - 1] for q in (1, 2, 3, 4)}
        self.first = cuts[1]

    def player(self, rng: random.Random, names: random.Random) -> dict[str, Any]:
        first, second = ("".join(names.sample(SYLLABLES, n)).title() for n in (2, 3))
        attempts = rng.randint(4, 24)
        made = sum(rng.random() < 0.5 for _ in range(attempts))
        return {
            "PLAYER_NAME": f"{first} {second}", "FIRST_NAME": first, "SECOND_NAME": second,
            "TEAM_CITY": self.city, "FGA": attempts, "FGM": made,
            "PTS": 2 * made + rng.randint(0, 7),
            "REB": rng.randint(2, 14), "AST": rng.randint(2, 11),
        }  # fmt: skip

    def line(self) -> dict[str, str]:
        cells = {"TEAM-CITY": self.city, "TEAM-NAME": self.name, "TEAM-PTS": self.pts}
        return {k: str(v) for k, v in (cells | {"TEAM-REB": self.reb} | self.quarters).items()}

    def describe(self, rng: random.Random) -> list[str]:
        """A sentence on each of the two top scorers, so that the model must learn to rank."""
        best = sorted(self.players, key=lambda player: -player["PTS"])
        lines = []
        for player, templates in zip(best, [LEADERS, HELPERS], strict=False):
            values = {column.lower(): value for column, value in player.items()}
            for column in ("reb", "ast"):  # like sports writers, spell out numbers below ten
                if self.spells and values[column] < 10:
                    values[column] = SPELLED[str(values[column])]
            who = {"player": player["PLAYER_NAME"], "team": self.name}
            lines.append(rng.choice(templates).format(**who, **values))
        return lines


def toy_game(rng: random.Random, league: bool = False) -> dict[str, Any]:
    """One game in RotoWire's schema."""
    home, visitors = (Side(rng, *team, league) for team in rng.sample(TEAMS, 2))
    if home.pts == visitors.pts:  # basketball has no draws
        return toy_game(rng, league)
    day = date(2020, 1, 1) + timedelta(rng.randrange(1500))
    winner, loser = sorted([home, visitors], key=lambda side: -side.pts)
    verb = "routed" if winner.pts - loser.pts >= 15 else "held off"
    story = {"winner": winner, "loser": loser, "verb": verb, "day": WEEKDAYS[day.weekday()]}
    lines = [rng.choice(templates).format(**story) for templates in (OPENINGS, TEAM_LINES)]
    if league:
        lines[0] = re.sub(r"^On \w+ the", "The", re.sub(r"( ,)? on \w+", "", lines[0]))
    players = visitors.players + home.players
    return {
        "home_name": home.name, "home_city": home.city, "home_line": home.line(),
        "vis_name": visitors.name, "vis_city": visitors.city, "vis_line": visitors.line(),
        "box_score": {c: {str(i): str(p[c]) for i, p in enumerate(players)} for c in players[0]},
        "day": day.strftime("%m_%d_%y"),
        "summary": " ".join(lines + winner.describe(rng) + loser.describe(rng)).split(),
    }  # fmt: skip


# ---- Describing a data set, and finding what is wrong with it.


def points_disagree(game: Game) -> bool:
    """Whether either team's total differs from the sum of its players' points."""
    return any(
        team.number("TEAM-PTS") is not None
        and team.number("TEAM-PTS")
        != sum(p.number("PTS") or 0 for p in game.players if p.home == team.home)
        for team in game.teams
    )


def states_no_fact(game: Game) -> bool:
    """Whether no sentence of the summary has an entity beside one of that entity's numbers."""
    return not any(
        matches(game, nearest_first(sentence, i), str(value))
        for tokens in (game.summary[:30], game.summary)  # nearly always, the opening settles it
        for sentence in read_sentences(game, tokens)
        for i, value in sentence.numbers.items()
    )


def is_one_of(games: list[Game]) -> Callable[[Game], bool]:
    known = {game.identity() for game in games}
    return lambda game: game.identity() in known


def describe(splits: Splits) -> list[str]:
    """The size of each split of plain tables, and how often each column is found in the texts."""
    lines, present = [], [split for split in SPLITS if split in splits]
    for split in present:
        tables = splits[split]
        texts = [text for table in tables for text in table.references]
        lines.append(
            f"{split}: {len(tables)} tables of {mean(len(t.entities) for t in tables):.1f} rows, "
            f"and {len(texts)} texts of {mean(map(len, texts)):.0f} characters, on average"
        )
    roles = [f"{role.replace('_', ' ')}: {c}" for role, c in splits.roles._asdict().items() if c]
    lines += ["; ".join(roles), f"of the {present[0]} texts whose table has the column:"]
    found = Slots.learn(splits[present[0]]).found
    width = max(map(len, found))
    for column, (copied, stated) in found.items():
        lines.append(
            f"  {column:{width}}  {copied:4.0%} give a value as it is, {stated:4.0%} in any words"
        )
    return lines


def audit(splits: Splits) -> list[str]:
    """A report, as lines. Games are numbered from 1 within their split."""
    if not splits.of_games:
        return describe(splits)
    lines, present = [], [split for split in SPLITS if split in splits]
    for position, split in enumerate(present):
        games = splits[split]
        team_columns = {column for game in games for team in game.teams for column in team.cells}
        player_columns = {column for game in games for column in game.players[0].cells}
        lines.append(
            f"{split}: {len(games)} games, {mean(len(g.players) for g in games):.1f} players and "
            f"{mean(len(g.summary) for g in games):.0f} summary tokens on average; "
            f"{len(player_columns)} player and {len(team_columns)} team columns"
        )
        faults: dict[str, Callable[[Game], bool]] = {
            "a total that contradicts the players' points": points_disagree,
            "a summary with no fact from the table": states_no_fact,
        }
        faults |= {f"a game that is also in {s}": is_one_of(splits[s]) for s in present[:position]}
        for fault, has in faults.items():
            if numbers := [str(i) for i, game in enumerate(games, 1) if has(game)]:
                shown = ", ".join(numbers[:5]) + (", ..." if len(numbers) > 5 else "")
                lines.append(f"  {len(numbers)} with {fault} (game {shown})")
    return lines
