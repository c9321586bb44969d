"""The two data sets on which `benchmarks.claims` tests Li et al.'s parts."""

import json
import random
from dataclasses import replace
from typing import Any

from d2t.check_judges import check_sentences
from d2t.table_games import Game
from d2t.table_splits import SYLLABLES, TEAMS, Splits, open_splits

# ---- A toy whose every sentence needs one of the parts.
#
#     The Owls defeated the Foxes 71 - 64 .
#     Bade Kalo led the Owls with 24 points and 9 rebounds .
#     Fimi Reso led the Foxes with a game - high 27 points and 5 steals .
#
# "Led" needs the largest number of a column (NR). The second number is the one in which the player
# ranks best among his team-mates (IR). "Game - high" compares two tables, and a player's team is in
# another table than he is (the GatedGAT). Players change teams every game, so names give no clue.

NAMES = [f"{a}{b} {b}{a}{b}".title() for a in SYLLABLES[:6] for b in SYLLABLES[6:12]]
NOUNS = {"REB": "rebounds", "AST": "assists", "STL": "steals"}
PLAYERS = 4  # on each side
Row = dict[str, Any]


def toy_side(rng: random.Random, names: list[str], city: str) -> list[Row]:
    """One side's players, the top scorer first. No column has a tie."""
    columns = {column: rng.sample(range(2, 15), PLAYERS) for column in NOUNS}
    columns["PTS"] = sorted(rng.sample(range(8, 40), PLAYERS), reverse=True)
    return [
        {"PLAYER_NAME": name, "TEAM_CITY": city} | {c: values[i] for c, values in columns.items()}
        for i, name in enumerate(names)
    ]


def leader_sentence(side: list[Row], rivals: list[Row], team: str) -> str:
    star = side[0]
    best = min(NOUNS, key=lambda column: sum(mate[column] > star[column] for mate in side))
    high = "a game - high " if star["PTS"] > rivals[0]["PTS"] else ""
    numbers = f"{high}{star['PTS']} points and {star[best]} {NOUNS[best]}"
    return f"{star['PLAYER_NAME']} led the {team} with {numbers} ."


def toy_game(rng: random.Random) -> Row:
    teams, names = rng.sample(TEAMS, 2), rng.sample(NAMES, 2 * PLAYERS)
    sides = [toy_side(rng, names[i::2], city) for i, (city, _) in enumerate(teams)]
    points = [sum(player["PTS"] for player in side) for side in sides]
    if points[0] == points[1]:
        return toy_game(rng)
    won, lost = (0, 1) if points[0] > points[1] else (1, 0)
    lines = [f"The {teams[won][1]} defeated the {teams[lost][1]} {points[won]} - {points[lost]} ."]
    lines += [leader_sentence(sides[i], sides[1 - i], teams[i][1]) for i in (won, lost)]
    game = {"box_score": rng.sample(sides[0] + sides[1], 2 * PLAYERS), "summary": " ".join(lines)}
    for field, (city, name), total in zip(("home_line", "vis_line"), teams, points, strict=True):
        game[field] = {"CITY": city, "NAME": name, "PTS": total}
    return game


def toy_splits(training_games: int = 3200, validation_games: int = 200) -> Splits:
    rng, sizes = random.Random(0), {"train": training_games, "valid": validation_games}
    texts = {split: json.dumps([toy_game(rng) for _ in range(n)]) for split, n in sizes.items()}
    return Splits("toy", {split: (split, text) for split, text in texts.items()})


# ---- RotoWire, cut down to what its tables can tell.

LONGEST = 149  # tokens


def purified(game: Game) -> Game:
    """The game with only the first sentences that give one of its numbers, written in digits.

    RW-FG was made in much the same way. The rest of a summary costs most of the training time, and
    is about schedules and streaks, with which no encoder can help.
    """
    words, kept = list(game.summary), list[str]()
    for sentence in check_sentences(game, " ".join(words)):
        numbers = [c for c in sentence.claims if c.correct and isinstance(c.value, int)]
        numbers = [claim for claim in numbers if not claim.type.endswith("RANK")]
        for claim in numbers:
            if claim.end == claim.start + 1:
                words[claim.start] = str(claim.value)
        if numbers and len(kept) + sentence.end - sentence.start <= LONGEST:
            kept += words[sentence.start : sentence.end]
    return replace(game, summary=kept)


class Purified(Splits):
    """RotoWire with each game `purified`. A game of which nothing is left is dropped."""

    def __init__(self) -> None:
        self.whole = open_splits("rotowire")
        super().__init__("purified rotowire", self.whole.files)

    def __getitem__(self, split: str) -> list[Game]:
        if split not in self.splits:
            self.splits[split] = [g for g in map(purified, self.whole[split]) if g.summary]
        return self.splits[split]

    def content(self, splits: tuple[str, ...]) -> bytes:
        return f"purified to {LONGEST}".encode() + super().content(splits)
