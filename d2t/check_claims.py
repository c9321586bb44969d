"""Reading the claims of a game summary: who is said to have done what, and in which game.

Extension: the benchmark's extractor needs training, skips "he", and knows only numbers. This
reader uses patterns instead (`check_phrases`), so it works on any text at once, and each verdict
can be traced to a rule. `Context` settles who is acting and which game is meant, and `Reader`
turns each key symbol into claims. Nothing here looks at the table's numbers: `check_judges` does.

Throughout, i is a position in a sentence's outline, and n is a count of its symbols.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from d2t import check_phrases as ph
from d2t.check_phrases import Outline, Unit, outlines
from d2t.table_games import WEEKDAYS, Game

LOW_SCORE = 55  # fewer points than this are not taken for a team's final score
# A claim is about another game or an unrecorded part of this one, perhaps this game, or surely so.
ELSEWHERE, PERHAPS, HERE = range(3)


class Who(NamedTuple):
    """Whom a claim is about."""

    rows: tuple[int, ...] = ()  # indices into game.entities; the teams are 0 and 1
    name: Unit | None = None  # where the text names them, if it does
    joint: str = "either"  # how several rows share a claim: "either", "each" or "sum"
    group: str = ""  # "BENCH", "STARTERS" or "GAME", if not the team

    @property
    def is_player(self) -> bool:
        return self.rows[0] > 1 if self.rows else self.name is not None

    @property
    def opponent(self) -> "Who":
        return Who(tuple(1 - row for row in self.rows))


NOBODY, HOSTS, VISITORS, EITHER_TEAM = Who(), Who((0,)), Who((1,)), Who((0, 1))


class Reading(NamedTuple):
    """One claim, not yet judged."""

    start: int  # whitespace tokens
    end: int  # excluded
    kind: str  # which judge it goes to; there is none for what no table can support
    who: Who
    value: float | str
    column: str = ""
    scope: int = HERE
    others: tuple[int, ...] = ()  # the players that it is compared with
    rival: Unit | None = None  # the other team's number in "28 - 16", or its name if that is ours


@dataclass
class Memory:
    """What earlier sentences leave for later ones."""

    he: Who = NOBODY
    they: Who = NOBODY
    several: tuple[int, ...] = ()  # the players who were last named together
    told: dict[int, None] = field(default_factory=dict)  # the players named so far, latest last
    side: tuple[int, ...] = ()  # the team that the text has been describing
    topic: Who = NOBODY  # whom the last heading names
    label: str = ""  # the column that it names, if it is only that: "Rebounds", "Second half"
    weekday: str = ""  # the day on which the text says the game was played
    sentences: int = 0  # that made a claim


class Context:
    """For each symbol of a sentence: its clause, its game, its subject and the team that acts."""

    def __init__(self, game: Game, line: Outline, memory: Memory) -> None:
        self.game, self.memory, self.heading = game, memory, line.heading
        self.symbols, self.units = line.symbols, line.units
        self.before, self.after, self.find, self.tag = line.before, line.after, line.find, line.tag
        self.names = [(i, unit.rows) for i, unit in enumerate(self.units) if unit.rows]
        self.sides = {self.side(rows).rows for _, rows in self.names}
        self.periods = [] if ph.PERIOD_WORDS.isdisjoint(self.symbols) else self.tag(ph.PERIODS)
        self.cues = self.other_games()
        self.clause: list[range] = []
        self.away: list[str] = []  # "SCHEDULE", "OTHER_GAMES", or "" for this game
        cuts = [0, *[cut.start for cut in self.find(ph.CLAUSE, 2)], len(self.symbols)]
        kind, had_subject = "", True
        for start, end in pairwise(cuts):
            # A clause goes on with the one before it, if either has no subject of its own.
            has_subject = not ph.SUBJECTS.isdisjoint(self.symbols[start:end])
            if self.cues and kind != "SCHEDULE":
                own = [kind for cue, kind in self.cues if start <= cue.start < end]
                kind = max(own, default="" if has_subject and had_subject else kind)
            self.clause += [range(start, end)] * (end - start)
            self.away += [kind] * (end - start)
            had_subject = has_subject
        self.subjects: list[Who] = []
        self.teams: list[Who] = []
        self.players: list[int] = []  # where a named player becomes the subject
        self.follow_subjects()

    def other_games(self) -> list[tuple[range, str]]:
        """The words that look ahead or back. Any day but the game's own is one of them."""
        memory = self.memory
        opening = memory.sentences < 2 and self.find(ph.BEAT if memory.sentences else ph.RESULT)
        cues = self.tag(ph.SURELY_ELSEWHERE if opening else ph.ELSEWHERE)
        if "DAY" in self.symbols:
            real = WEEKDAYS[self.game.day.weekday()].lower() if self.game.day else ""
            days = [(day, self.units[day.start].words) for day in self.find("DAY")]
            tells = memory.sentences < 2 or self.find(ph.RESULT)
            if (
                not memory.weekday
                and tells
                and all(cue.start > days[0][0].start for cue, _ in cues)
            ):
                memory.weekday = real if real in dict(days).values() else days[0][1]
            cues += [
                (day, "OTHER_GAMES") for day, name in days if name not in (real, memory.weekday)
            ]
        return cues

    def side(self, rows: tuple[int, ...]) -> Who:
        """The team of these players, if they have one."""
        homes = [self.game.entities[row].home for row in rows]
        return (
            NOBODY if not rows else HOSTS if all(homes) else EITHER_TEAM if any(homes) else VISITORS
        )

    def named(self, i: int) -> Who:
        return Who(self.units[i].rows, self.units[i])

    def players_in(self, start: int = 0, end: int = 999) -> tuple[int, ...]:
        return tuple([rows[0] for i, rows in self.names if start <= i < end and rows[0] > 1])

    def follow_subjects(self) -> None:
        """A number's owner is usually the subject, but not in "T held T to 38 percent"."""
        symbols, memory = self.symbols, self.memory
        he, team, subject, held = memory.he, memory.they, NOBODY, -1
        topic = he if self.after(0, ph.ALSO) else memory.topic
        if topic.rows and "P" not in symbols and self.after(0, ph.FRAGMENT):
            subject, team = topic, self.side(topic.rows)
        owner, first = subject, 0
        for i, symbol in enumerate(symbols):
            new = None
            if owner is subject and symbol not in ph.ACTORS:
                pass
            elif symbol == "P":
                new = self.player_at(i, i == held)
                self.players += [i] if new else []
                he = new or (he if self.players else Who(self.units[i].rows))
            elif symbol == "T" and (
                i == held or (self.after(i, ph.ITS_NUMBER) and self.before(i, ph.COMPARED_WITH))
            ):
                owner = self.named(i)
            elif symbol == "T":
                new, team = self.team_at(i, subject, team)
            elif symbol == "he" or (symbol == "his" and (i == 1 or "P" not in symbols)):
                new = he
            elif symbol in ph.HELD and not subject.is_player and not self.before(i, ph.WAS):
                owner, held = team.opponent, i + 1 + (symbols[i + 1] == "the")
            elif symbol in ph.STAND_INS and self.before(i, ph.STAND_INS[symbol]):
                new = self.stand_in(i, he, team)
            elif owner is not subject and (symbol in ph.OWN_AGAIN or i == self.clause[i].start):
                owner = subject
            if new is not None:
                first = i if subject is NOBODY and not first else first
                subject = owner = new
                team = self.side(new.rows) if new.is_player and not team.name else team
            self.subjects.append(owner)
            self.teams.append(team)
        # What comes before the first subject is his too: "With 24 points, P led the way".
        if first:
            self.subjects[:first] = [
                self.subjects[first] if who is NOBODY else who for who in self.subjects[:first]
            ]
            self.teams[:first] = [self.teams[first]] * first

    def player_at(self, i: int, held: bool) -> Who | None:
        """The subject from this name on; None if the player is only referred to."""
        if (n := self.before(i, ph.PLAYERS_AND, 12)) and not self.before(i - n, ph.ENDS_A_CLAUSE):
            rows = self.players_in(i - n, i + 1)
            return (
                Who(rows, None, "sum") if len(rows) > self.symbols[i - n : i].count("P") else Who()
            )
        if self.before(i, ph.MATCHED, 1) or self.after(i, ph.PLAYER_ABSENT):
            return None
        second = self.players and self.players[-1] in self.clause[i]  # "P outplayed P"
        second = second and not self.before(i, "by|from|[,:]|and") and not self.after(i, ph.VERB)
        if second and not held and self.after(i, ph.UNCLEAR):
            return Who()
        aside = not held and (second or self.before(i, ph.PLAYER_ASIDE))
        return None if aside and not self.after(i, ph.PLAYER_ACTS) else self.named(i)

    def team_at(self, i: int, subject: Who, team: Who) -> tuple[Who | None, Who]:
        """The subject from this name on, if it changes, and the team that acts."""
        named = self.named(i)
        if subject.is_player and self.after(i - 1, ph.TAG):
            return None, team
        if self.after(i, ph.TEAM_ACTS):
            return named, named
        if self.after(i, "'s? [a-z]+"):  # "the T's new guard" is someone else
            return (None, team) if subject.is_player else (Who(), named)
        if self.before(i, ph.NEW_SUBJECT, 3):
            return named, named
        if subject.is_player:
            return None, named.opponent if self.before(i, ph.FACING) else named
        if self.before(i, ph.TEAM_OBJECT) or (team.name and not self.after(i, ph.TEAM_VERB)):
            return (None, team) if team.name else (named.opponent, named.opponent)
        return named, named

    def stand_in(self, i: int, he: Who, team: Who) -> Who:
        """The subject that "they", "the bench", "the duo" or "the rookie" stands for."""
        symbol, several = self.symbols[i], self.players_in(0, i) or self.memory.several
        if symbol in ph.SEVERAL or self.after(i - 1, "they (?:combined|each)"):
            return Who(several, None, "sum") if len(several) > 1 else Who()
        if symbol in ("former", "latter") and len(several) > 1:
            return Who((several[-1 if symbol == "latter" else -2],))
        if self.after(i - 2, ph.BOTH_TEAMS):
            return Who((0, 1), joint="each")
        if symbol in ("they", "team", "BENCH", "STARTERS"):
            return Who(team.rows, group=symbol if symbol.isupper() else "")
        if self.symbols[i - 1] == "T" and self.units[i - 1].rows != self.side(he.rows).rows:
            return Who()  # "the T center" is not the player from the other team
        return he if symbol in ph.HE else Who(ph.SIDES.get(symbol, ()))

    def player(self, i: int) -> Who:
        """The player of whom the words at i are said: the subject, or one about to be named."""
        who = self.subjects[i]
        if n := self.after(i, ph.NAMED_NEXT if who.is_player else ph.NAMED_LATER):
            who = self.subjects[i + n + self.after(i + n, ph.AND_PLAYER)]
        return who if who.is_player else NOBODY

    def beside(self, i: int, found: list[tuple[range, Any]]) -> list[tuple[range, Any]]:
        """Those of these phrases that are in the same statement as the words at i."""
        near = [(words, meaning) for words, meaning in found if words.start in self.clause[i]]
        gaps = [sorted((i, words.start)) for words, _ in near]
        apart = [self.find(ph.NEW_STATEMENT, start + 1, end) for start, end in gaps]
        return [phrase for phrase, far in zip(near, apart, strict=True) if not far]

    def period(self, i: int) -> str | None:
        """The period that the words at i are about: see `check_phrases.PERIODS`."""
        if not self.periods:
            return None
        near = self.beside(i, self.periods)
        following = [period for words, period in near if 0 < words.start - i < 8]
        periods = set(following[:1] or (period for _, period in near))
        if periods == {"SAME"} or (not periods and self.after(0, ph.PERIOD_LABEL)):
            periods = {self.periods[0][1].replace("SAME", "")}
        periods -= {"SAME"}
        return "" if len(periods) > 1 else periods.pop() if periods else None

    def compared(self, i: int) -> tuple[str, int]:
        """The column in which the words at i compare the teams, and how surely."""
        clause, period, label = self.clause[i], self.period(i), self.memory.label
        contests = self.tag(ph.CONTESTS)
        if not self.find(ph.THAT_BATTLE, clause.start, clause.stop):
            contests = self.beside(i, contests)
        if contests:
            column = min(contests, key=lambda contest: abs(contest[0].start - i))[1]
            return column if period is None else "", HERE
        if period is None and label:
            return label, PERHAPS if label.startswith("PTS") else HERE
        # A lead in the third quarter is a running score, which the table holds only at the breaks.
        running = self.find(ph.RUNNING, max(clause.start, i - 8), min(clause.stop, i + 6))
        scope = PERHAPS if running and not (period or "").startswith("@") else HERE
        return "PTS" if period is None else period.lstrip("@"), scope


class Reader(Context):
    """The claims of one sentence. Each method reads from a key symbol at position i."""

    def read(self) -> list[Reading]:
        """Numbers come first, as "game-high" needs to know what its number counts."""
        self.found: list[Reading] = []
        self.numbers: dict[int, Reading] = {}  # the statistic at each position
        self.taken: set[int] = set()  # the positions that are part of a claim
        self.combined = [i for i, symbol in enumerate(self.symbols) if symbol in ph.COMBINED]
        keys = [(i, symbol) for i, symbol in enumerate(self.symbols) if symbol in KEYS]
        for i, symbol in keys:
            if symbol in ("#", "NTH", "MONTH") and i not in self.taken:
                self.number(i)
        for i, symbol in keys:
            if symbol in ph.WORDINGS:
                self.wording(i)
            if (method := KEYS[symbol]) and not self.away[i] and i not in self.taken:
                method(self, i)
        for i, symbol in keys:
            if i not in self.taken:
                self.leftover(i, symbol)
        for cue, kind in self.cues:  # a clause about other games is a claim, even with no number
            clause = self.clause[cue.start]
            listed = kind == "SCHEDULE" and (self.has(kind) or self.has("OPPONENT"))
            if self.taken.isdisjoint(clause) and not listed:
                self.add(cue.start, clause[-1] - (self.symbols[clause[-1]] in ".,"), kind)
        self.remember()
        return self.found

    def add(self, i: int, last: int, kind: str, who: Who = NOBODY, **rest: Any) -> Reading:
        """Note a claim that spans these symbols. Its value is their words, unless one is given."""
        if "value" not in rest:
            words = " ".join([unit.words for unit in self.units[i : last + 1]])
            rest["value"] = self.units[i].number if self.symbols[i : last + 1] == ["#"] else words
        self.found.append(Reading(self.units[i].start, self.units[last].end, kind, who, **rest))
        self.taken.update(range(i, last + 1))
        return self.found[-1]

    def has(self, kind: str) -> bool:
        return any(kind in (reading.kind, reading.column) for reading in self.found)

    def scope(self, i: int, doubt: object = False) -> int:
        return ELSEWHERE if self.away[i] else PERHAPS if doubt else HERE

    def remember(self) -> None:
        """Leave for the next sentence whom "he" and "they" stand for, and any heading."""
        memory, named = self.memory, self.players_in()
        actors = [self.subjects[i] for i in self.players]
        rows = tuple(dict.fromkeys(row for who in actors for row in who.rows))
        if actors or (named and "he" not in self.symbols):
            memory.he = Who(rows or named[:1] if all(who.rows for who in actors) else ())
            memory.several = next((who.rows for who in actors[::-1] if who.joint == "sum"), rows)
        for row in named:
            memory.told[row] = memory.told.pop(row, None)
        side = next(iter(self.sides)) if len(self.sides) == 1 else ()
        if self.sides:  # after "T beat T", "they" are the subject; after both teams, either
            results = [reading.who.rows for reading in self.found if reading.kind == "RESULT"]
            memory.they = Who(side or next(iter(results), EITHER_TEAM.rows))
        if self.sides and not self.has("CONTEXT"):
            memory.side = () if self.cues or memory.sentences < 2 else side
        alone = self.after(0, ph.NAME_ALONE) == len(self.symbols) - 1
        if self.heading or alone:
            # "Lakers fade late" may head a section on both teams, but "Lakers" does not.
            memory.topic = self.subjects[-1] if side and (alone or named) else NOBODY
            one_term = len(set(self.symbols) - {".", ":"}) == 1
            columns = self.periods + self.tag(ph.CONTESTS) if one_term else []
            memory.label = columns[0][1].lstrip("@") if columns else ""
        else:
            memory.sentences += bool(self.found)

    # ---- Numbers

    def number(self, i: int) -> None:
        """Try each shape that a number can have. A method returns False if it is not its shape."""
        symbols, counted = self.symbols, self.symbols[i + 1] in ph.COLUMNS
        for pattern, kind in () if counted else ph.CALENDAR.items():
            if n := self.after(i - 1, pattern):
                first, last = i - (symbols[i - 1] in ("WIN", "LOSS")), i + n - 1
                if kind == "DATE":
                    day = f"{self.units[i].words[:3].title()} {self.units[i + 1].number:.0f}"
                    self.add(i, last, kind, value=day, scope=self.scope(i))
                else:
                    self.add(first, last, kind)
                return
        if symbols[i] != "#":
            return
        if counted:
            (symbols[i + 1] == "PTS" and self.margin(i)) or self.count(i)
        elif self.after(i, "/ # / #"):  # a player's line, such as 24/4/8; some put assists second
            for place, column in enumerate(("PTS", "REB", "AST")):
                self.statistic(i + 2 * place, i + 4, column, PERHAPS if place else HERE)
        elif n := self.after(i, ph.TWO_PERCENTAGES):
            kinds = [kind for kind in symbols[i : i + n + 1] if kind in ph.SHOTS] or ["FG"]
            self.statistic(i, i + n, f"{kinds[0]}_PCT")
            self.statistic(symbols.index("#", i + 1), i + n, f"{kinds[-1]}_PCT")
        elif symbols[i + 1] == "%":
            self.percentage(i)
        else:
            self.record(i) or self.shots(i) or self.pair(i) or self.margin(i) or self.count(i)

    def statistic(
        self, i: int, end: int, column: str, scope: int = HERE, who: Who = NOBODY
    ) -> bool:
        """The number at i, whose phrase ends at `end`, is someone's value in this column."""
        subject = self.subjects[i]
        period = None if not self.periods or self.before(i, ph.OF_HIS) else self.period(i)
        if who is NOBODY:
            n = self.after(end, ph.GIVER if subject.is_player else ph.GIVER_OR_TEAM)
            who = self.named(end + n) if n else subject
        together = [j for j in self.combined if self.clause[i].start <= j < i + 6]
        if who.joint == "sum" and not together and self.find(ph.EACH, i - 6, end + 4):
            who = who._replace(joint="each")
        elif (who.joint == "sum") != bool(together) and not who.group:
            scope = min(scope, PERHAPS)  # "P and P had 40 points" may be between them, or each
        if who.is_player or who.group or column != "PTS":
            part = self.memory.label.startswith("PTS") and not self.find(ph.WHOLE_GAME)
            scope = min(scope, ELSEWHERE if period is not None else PERHAPS if part else HERE)
        elif self.find(ph.BENCH_POINTS, i, end + 5):
            who = Who(who.rows, group="BENCH")
        elif period is not None and not (period == "PTS_OT" and self.units[i].number >= LOW_SCORE):
            column = period.lstrip("@")
        elif self.units[i].number < LOW_SCORE and self.symbols[i - 1] != "T":
            scope = min(scope, PERHAPS)
        if not who.is_player and any(
            r.scope == PERHAPS and r.column == "PTS" and r.who == who for r in self.found
        ):
            scope = min(scope, PERHAPS)  # the rest of a list is in the same doubt as its points
        if not column or self.before(i, ph.PART_BEFORE, 3) or self.after(end, ph.PART_AFTER):
            scope = ELSEWHERE
        self.numbers[i] = self.add(
            i, i, "NUMBER", who, column=column, scope=min(scope, self.scope(i))
        )
        return True

    def echo(self, i: int, columns: str) -> str:
        """A bare number means what the last subject's did: "T had 42 rebounds to T's 38"."""
        who = self.subjects[i]
        said = [r for r in self.numbers.values() if r.who.is_player == who.is_player]
        said = [r for r in said if r.scope == HERE and re.fullmatch(columns, r.column)]
        others = [reading.column for reading in said if reading.who.rows != who.rows]
        return others[min(len(said) - len(others), len(others) - 1)] if others else ""

    def shot(self, i: int, last: int) -> tuple[str, int, int]:
        """The kind of shot of the numbers from i to `last`, its phrase's end, and how surely."""
        end = last + self.after(last, ph.KIND_OF_SHOT)
        if self.symbols[end] in ph.SHOTS and not self.after(end, "(?:% )?:"):
            return self.symbols[end], end, HERE
        if n := self.before(i, ph.SHOT_LABEL, 16):
            return self.symbols[i - n], last, HERE
        previous = self.numbers.get(max(self.numbers, default=0))
        if self.symbols[i - 1] == "(" and previous and previous.column.endswith("A"):
            return previous.column[:-1], end, previous.scope  # "7 - 9 from the line ( 78 % )"
        if echoed := end == last and self.echo(i, r"F\w+M" if last > i + 1 else r"\w+_PCT"):
            return re.sub("M$|_PCT", "", echoed), end, HERE
        # "Shooting" is from the field, unless other shots have just been brought up.
        doubt = self.find("FG3|FT", max(self.numbers, default=-4) + 4 if end > last else 0, i)
        if doubt and end == last and doubt[-1].start > max([i - 6, *(j + 5 for j in self.numbers)]):
            return self.symbols[doubt[-1].start], end, HERE  # "hot from deep, going 6 of 9"
        return "FG" * (end > last), end, PERHAPS if doubt else HERE

    def percentage(self, i: int) -> None:
        """Such as "45 percent from the field"."""
        kind, end, scope = self.shot(i, i + 1)
        either = self.after(i, "% to # %") or self.before(i, "# % to")
        if kind or self.find(ph.SHOOTING, i - 8, i):
            self.statistic(i, end, f"{kind or 'FG'}_PCT", scope, EITHER_TEAM if either else NOBODY)

    def shots(self, i: int) -> bool:
        """Such as "7 - 9 FG" and "went 7 for 9"."""
        last, player = i + self.after(i, ph.OUT_OF), self.subjects[i].is_player
        if last == i:
            return False
        kind, end, scope = self.shot(i, last)
        said, kind = bool(kind), kind or "FG"
        if self.units[i].number > self.units[last].number and not (said and player):
            return False  # "114 - 102" is a score
        bare = self.symbols[i + 1] != "-" and self.after(last, ph.BARE_END)
        if not (said or bare or self.before(i, ph.SHOOTING + "|[(,]" * player, 1)):
            return False
        self.statistic(i, end, f"{kind}M", scope if said or player else PERHAPS)
        made = self.numbers[i]
        self.numbers[last] = self.add(
            last, last, "NUMBER", made.who, column=f"{kind}A", scope=made.scope
        )
        return True

    def record(self, i: int) -> bool:
        """Such as "T ( 46 - 12 )" and "improved to 46 - 12"."""
        if not self.after(i, ph.RECORD) or max(self.units[i].number, self.units[i + 2].number) > 82:
            return False
        labelled = self.before(i, r"T \(")
        if not (labelled or self.before(i, ph.RECORD_BEFORE) or self.after(i + 2, ph.RECORD_AFTER)):
            return False
        n = self.before(i, ph.RECORD_OWNER)
        name = i - n if n else i + 3
        who = self.named(name) if n or self.after(i + 2, "T") else self.teams[i]
        doubt = not labelled and self.find(ph.NOT_NOW, self.clause[i].start, i + 7)
        for place, column in ((i, "WINS"), (i + 2, "LOSSES")):
            self.add(place, place, "NUMBER", who, column=column, scope=PERHAPS if doubt else HERE)
        return True

    def pair(self, i: int) -> bool:
        """Such as "104 - 98": one number for each team."""
        if not self.after(i, "(?:-|to) #(?! - #)") or self.before(i, "# -"):
            return False
        column, scope = self.compared(i)
        large = min(self.units[i].number, self.units[i + 2].number) >= LOW_SCORE
        result = self.before(i, ph.SCORE_BEFORE, 14) and not self.after(i + 2, ph.IN_A_PART)
        if (result or self.after(i + 2, ph.SCORE_AFTER)) and (large or column == "PTS"):
            column, scope = "PTS", HERE
        elif column == "PTS" or (large and re.fullmatch(r"PTS_(OT|QTR\d)", column)):
            first = self.heading or not self.memory.sentences
            column, scope = "PTS", scope if large and first else PERHAPS
        duel = self.subjects[i].is_player and not column.startswith("PTS")  # "P outrebounded P"
        scope = min(scope, self.scope(i, duel)) if column else ELSEWHERE
        if self.symbols[i - 1] == self.symbols[i + 3] == "T":  # "T 104 - 98 T"
            self.add(i, i, "NUMBER", self.named(i - 1), column=column, scope=scope)
            self.add(i + 2, i + 2, "NUMBER", self.named(i + 3), column=column, scope=scope)
            return True
        if scope == HERE and self.before(i, ": T"):  # "Rebounds: T 42 - 38"
            value = "ahead" if self.units[i].number > self.units[i + 2].number else "behind"
            self.add(i - 1, i - 1, "LEAD", self.named(i - 1), value=value, column=column)
        self.add(i, i, "NUMBER", EITHER_TEAM, column=column, scope=scope, rival=self.units[i + 2])
        self.taken.add(i + 2)
        return True

    def margin(self, i: int) -> bool:
        """Such as "a 14-point win" and "led by 13 after three quarters"."""
        n = self.after(i, ph.MARGIN_AFTER)
        if not n and not (
            self.before(i, ph.MARGIN_BEFORE, 3) and self.after(i, f"PTS|{ph.BARE_END}")
        ):
            return False
        column, scope = self.compared(i)
        if self.subjects[i].is_player and self.symbols[i + n] in ph.COLUMNS:
            scope = ELSEWHERE  # "P had two more assists than P"
        elif n and self.after(i + n - 1, ph.FINAL_NOUN):
            column, scope = "PTS", HERE
        elif not column or (column == "PTS" and not self.find(ph.RESULT, self.clause[i].start, i)):
            scope = ELSEWHERE
        return bool(self.add(i, i, "MARGIN", column=column, scope=min(scope, self.scope(i))))

    def count(self, i: int) -> bool:
        """Such as "24 points", "finished with 35" and "six players in double figures"."""
        if n := self.after(i, ph.IN_DOUBLE_FIGURES):
            teams = [self.named(name.start) for name in self.find("T", i, i + n + 4)]
            who = Who((teams or [self.teams[i]])[0].rows or (0, 1), group=self.group(i, i + 4))
            doubt = self.periods or self.find(ph.NOT_ALL, i - 3, i + n)
            return self.statistic(i, i, "DOUBLE_FIGURES", self.scope(i, doubt), who)
        if (
            self.symbols[i - 1] == "at"
            and self.before(i, ph.TIED_AT)
            and (tied := self.compared(i))[0] != "PTS"
        ):
            who, scope = Who((0, 1), joint="each"), min(tied[1], self.scope(i, not tied[0]))
            return bool(self.add(i, i, "NUMBER", who, column=tied[0], scope=scope))
        share = i + self.after(i, ph.SHARE)
        if (
            share > i
            and (self.subjects[i].is_player or self.subjects[i].group)
            and self.after(share, ph.NOUN)
        ):
            column, end = self.noun(share, share)
            self.statistic(i, end, column)
            return self.statistic(share, end, column, who=self.side(self.subjects[i].rows))
        rows = self.subjects[i].rows if self.subjects[i].joint == "sum" else ()
        n = self.after(i, ph.MORE_NUMBERS) if rows and min(self.combined, default=i) >= i else 0
        column, end = self.noun(i, i + n)
        places = [j for j in range(i, i + n + 1) if self.symbols[j] == "#"]
        if column and len(places) == len(rows):  # "P and P had 15 and 12 points"
            pairs = zip(places, rows, strict=True)
            return all(self.statistic(j, end, column, who=Who((row,))) for j, row in pairs)
        scope = self.scope(i, self.after(end, "(?:, )?respectively"))
        return bool(column) and self.statistic(i, end, column, scope)

    def noun(self, i: int, last: int) -> tuple[str, int]:
        """The column that a count is in, or "", and where its phrase ends."""
        end, player = last + self.after(last, ph.NOUN), self.subjects[i].is_player
        if "made" in self.symbols[last:end]:
            return self.column(end, False), end
        if end > last:
            return self.column(
                end, self.after(end, "attempts|tries") or self.before(i, ph.TRIED)
            ), end
        if self.after(last, "shots|(?:shot )?attempts") and self.before(i, ph.TRIED):
            return "FGA", last + 1
        verbs = [column for verb, column in ph.VERBS.items() if self.before(i, verb)]
        if not self.after(last, ph.BARE_END + "|shots?|times" * len(verbs)):
            return "", last
        if n := self.before(i, ph.LABEL, 30):  # "Rebounds: T 42, T 38"
            return self.column(i - n, False), last
        if verbs:
            return verbs[0], last
        if not player and self.before(i, ph.TEAM_ENTRY, 3):  # "Final: T 111, T 113"
            column = self.echo(i, ph.ECHOED) or self.compared(i)[0]
            opening = not self.memory.sentences and self.units[i].number >= LOW_SCORE
            if column == "PTS" and self.find(ph.OTHER_LABEL, 0, i) and not opening:
                return "", last
            return "PTS" if self.periods else column, last
        if not player and self.after(last, ph.IN_A_PART) and self.before(i, ph.HAD):
            return "PTS", last
        if player and self.before(i, r"(?<!and )# and") and i - 2 in self.numbers:  # "16 and 10"
            return "REB" * (
                self.numbers[i - 2].column == "PTS" and not self.find("respectively")
            ), last
        return (self.echo(i, ph.ECHOED) or "PTS" * player) * bool(self.before(i, ph.HAD)), last

    def column(self, i: int, tried: object) -> str:
        """The column that the noun at i names."""
        if self.symbols[i] in ph.SHOTS:
            return self.symbols[i] + (
                "_PCT" if self.symbols[i + 1] == "%" else "A" if tried else "M"
            )
        return self.units[i].words if self.symbols[i] == "OWN" else self.symbols[i]

    # ---- Claims in words

    def hedged(self, i: int) -> bool:
        """Whether "nearly", "not" or the like takes back the words at i."""
        start = max(self.clause[i].start, i - 9)
        start = max([start, *(end.start for end in self.find(ph.HEDGE_ENDS, start, i))])
        return bool(self.find(ph.HEDGE, start, i))

    def group(self, start: int, end: int) -> str:
        return next((s for s in self.symbols[start:end] if s in ("STARTERS", "BENCH")), "")

    def wording(self, i: int) -> None:
        """The phrases that always make the same claim: see `check_phrases.Wording`."""
        for before, after, whose, kind, value, column in ph.WORDINGS[self.symbols[i]]:
            left, right = self.before(i, before, 3) if before else 0, self.after(i, after or r"\S+")
            if (before and not left) or not right or (column and self.period(i) is not None):
                continue
            who = self.player(i) if whose == "player" else self.subjects[i]
            if whose != "player":
                team = self.side(who.rows) if who.is_player else self.teams[i]
                who = Who(self.units[i].rows if whose == "named" else team.rows)
            known = who.rows and (who.is_player or len(who.rows) == 1)
            if known and (kind == "RESULT" or not (self.away[i] or self.hedged(i - left))):
                who = who._replace(joint="each") if who.joint == "sum" else who
                self.add(i - left, i - (whose == "named"), kind, who, value=value, column=column)
            return

    def team_name(self, i: int) -> None:
        """A team that is beaten, or that a player is said to play for."""
        for pattern, result in ph.RESULTS.items():
            verb = i - self.before(i, pattern, 9)
            if verb < i and not self.hedged(verb) and not self.after(i, ph.NOT_THE_RESULT):
                self.versus(verb, verb + self.after(verb, "off|out|down"), i, "RESULT", result)
        who, last = NOBODY, i
        if n := self.after(i, ph.TEAM_THEN_PLAYER):
            who, last = self.named(i + n), i + self.after(i, ph.APPOSITION)
        elif self.after(i - 1, ph.TAG) or self.before(i, ph.PLAYER_THEN_TEAM):
            who = NOBODY if self.after(i, ph.NOT_HIS) else self.subjects[i]
        elif self.before(i, "other|only|lone", 1):
            who = self.player(i)
        if who.rows and who.is_player and len(self.units[i].rows) == 1:
            self.add(
                i, last, "TEAM", Who(who.rows), value=self.game.teams[self.units[i].rows[0]].name
            )

    def player_name(self, i: int) -> None:
        """A player who is listed under a team, or who "chipped in" amid the other side."""
        rows, side, topic = self.units[i].rows, self.memory.side, self.memory.topic
        if "T" in self.symbols or len(rows) != 1:
            return
        if i == 1 and topic.rows and not topic.is_player and self.after(i, "[:(#]"):
            self.add(i, i, "TEAM", Who(rows), value=self.game.teams[topic.rows[0]].name)
        elif side and side != self.side(rows).rows and self.after(i, ph.GOES_ON):
            self.add(i, i, "CONTEXT", Who(rows))

    def versus(
        self, i: int, last: int, other: int, kind: str, value: str, column: str = ""
    ) -> None:
        """One team did better than the other, which is named at `other` if that is not 0."""
        team, rival = self.teams[i], self.named(other) if other else NOBODY
        if rival.rows and not (team.name and team.rows == rival.rows):
            team, rival = rival.opponent, NOBODY
        if len(team.rows) == 1 and not (kind == "RESULT" and self.has(kind)):
            self.add(i, last, kind, team, value=value, column=column, rival=rival.name)

    def outcome(self, i: int) -> None:
        """Such as "won 80 - 70", "in the loss", "outscored the T" and "trailed at halftime"."""
        symbol = self.symbols[i]
        outdid, won = symbol.startswith("OUT"), symbol in ("WIN", "LOSS")
        scored = self.after(i, ph.WITH_SCORE) or self.before(i, ph.AFTER_SCORE)
        particle = symbol in ("up", "down") and not self.before(i, ph.UP_OR_DOWN, 1)
        beat = self.after(i - 1, rf"{ph.BEAT}{ph.THE} T") and not won  # `team_name` reads that
        if not (outdid or won or scored) or particle or beat or self.hedged(i):
            return
        column, scope = self.compared(i)
        behind = symbol in ph.BEHIND or bool(outdid and self.before(i, ph.WAS))
        if won and column in ("PTS", "PTS_OT"):
            verb = self.before(i, ph.WINNER, 8) and self.after(i, ph.WON_IT)
            if verb or (len(self.sides) == 1 and self.before(i, ph.THE_WIN, 8)):
                self.versus(i, i, 0, "RESULT", "lost" if behind else "won")
        elif (
            column not in ("", "PTS", "" if outdid else "PTS_OT")
            and scope == HERE
            and (outdid or scored)
        ):
            who = self.subjects[i]
            if (
                who.group
                or (who.is_player and column in ph.COLUMNS)
                or (symbol == "OUTSCORED" and "PTS" not in column)
            ):
                return
            n = self.after(i, ph.THE_OTHER_TEAM)
            if column == "TO" and symbol not in ("more", "fewer"):
                behind = not behind  # the team with fewer turnovers wins that battle
            value = "behind" if behind else "ahead"
            self.versus(i, i, i + n if n else 0, "LEAD", value, column)

    def leader(self, i: int) -> None:
        """Such as "led the team", "top scorer", "game-high" and "second on the team"."""
        symbol, who, clause = self.symbols[i], self.player(i), self.clause[i]
        n = self.after(i, ph.RANKS[symbol])
        stated = self.tag(ph.LED_IN, i, i + n + 4)
        # Otherwise it is said of the number that follows, or else of his points or first number.
        mine = [j for j, reading in self.numbers.items() if reading.who.rows == who.rows]
        points = [j for j in mine if self.numbers[j].column == "PTS"]
        place = ([j for j in mine if i < j < i + n + 5] or points or mine or [0])[0]
        if symbol == "HIGH" and not stated:
            ahead = self.after(i, r"(?:\w+ )?#")
            place = i + ahead if ahead else max((j for j in mine if j < i), default=0)
            if place not in self.numbers or self.numbers[place].scope == ELSEWHERE:
                return
            who = self.numbers[place].who
        if not (n and who.rows and who.is_player):
            return self.outcome(i) if symbol in ("LED", "lead") else None
        column = self.numbers[place].column if place and symbol != "TOP" else "PTS"
        column = column if symbol == "HIGH" or column in ph.LED_IN.values() else "PTS"
        words = [self.units[i].words.split()[0], *self.symbols[i + 1 : i + n + 3]]
        pool = next(
            (pool for word, pool in ph.POOLS.items() if word in words), self.subjects[i].group
        )
        if not pool and symbol != "HIGH" and self.find("off the BENCH", clause.start, clause.stop):
            pool = "BENCH"
        rows = self.players_in(0, i) if self.before(i, ph.SECOND_OF_TWO, 12) else who.rows
        if self.period(i) is None and not self.hedged(i):
            rank, column = self.units[i].number or 1, stated[0][1] if stated else column
            self.add(i, i, "RANK", Who(rows, who.name, group=pool), value=rank, column=column)

    def double_figures(self, i: int) -> None:
        """Such as "the only other starter in double figures"."""
        rows, n = self.player(i).rows, self.before(i, ph.ONLY, 14)
        if not rows or self.period(i) is not None or self.after(i, ph.NOT_IN_POINTS):
            return
        if n:
            earlier = self.memory.told if "other" in self.symbols[i - n : i] else ()
            who = Who(rows, None, "each", self.group(i - n, i + 4))
            others = (*earlier, *self.players_in())
            self.add(i - n, i, "ONLY", who, value="the only one", others=others)
        elif self.before(i, ph.REACHED) and not self.hedged(i) and not self.has("DOUBLE_FIGURES"):
            self.add(i, i, "DOUBLE", Who(rows, None, "each"), value="double figures")

    def follower(self, i: int) -> None:
        """Such as "followed with 12 points": he scored no more than the player who led."""
        who, told = self.subjects[i], [*self.memory.told, *self.players_in(0, i)]
        mates = [
            row for row in told if row not in who.rows and self.side((row,)) == self.side(who.rows)
        ]
        if who.is_player and mates and self.after(i - 1, ph.FOLLOWED):
            self.add(i, i, "ORDER", Who(who.rows), value="behind", others=tuple(mates))

    def leftover(self, i: int, symbol: str) -> None:
        """Days, other teams, injuries and the like, and every number that no claim has taken."""
        away, scheduled = self.away[i], self.away[i] == "SCHEDULE"
        if symbol == "DAY":
            sure = not away or self.before(i, ph.CAME_INTO)
            scope = ELSEWHERE if scheduled else HERE if sure else PERHAPS
            self.add(i, i, "WEEKDAY", value=self.units[i].words.title(), scope=scope)
        elif symbol == "OT" and not (away or self.hedged(i) or self.has("OVERTIME")):
            self.add(i, i, "OVERTIME", value="overtime")
        elif symbol == "X" or (symbol == "T" and scheduled and self.before(i, ph.OPPONENT)):
            self.add(
                i - self.before(i, ph.WHERE, 8) * scheduled,
                i,
                "OPPONENT",
                value=self.units[i].words,
            )
        elif symbol in ph.UNSUPPORTED and not self.has(ph.UNSUPPORTED[symbol]):
            self.add(i, i, ph.UNSUPPORTED[symbol])
        elif symbol == "#":
            # In "40 points over his last two games", the two is part of the claim about the 40.
            last = max((j for j in self.numbers if j < i), default=0)
            if away and last and self.before(i, ph.SPAN_OF_GAMES, 1) and self.away[last]:
                self.found.remove(self.numbers[last])
                self.numbers[last] = self.numbers[last]._replace(end=self.units[i].end)
                self.found.append(self.numbers[last])
            else:
                self.add(i, i, away or "UNREAD")
        elif symbol == "YEAR" or (symbol == "NTH" and self.after(i - 2, ph.COUNTED_ORDINAL)):
            self.add(i, i, "OTHER_GAMES")


# The key symbols, each with the method that reads a claim in words from it, if it needs one.
KEYS: dict[str, Any] = {
    **dict.fromkeys(["#", "MONTH", "YEAR", "DAY", "OT", "X", *ph.UNSUPPORTED]),
    **dict.fromkeys(ph.WORDINGS),
    **dict.fromkeys([*ph.AHEAD, *ph.BEHIND], Reader.outcome),
    **dict.fromkeys(ph.RANKS, Reader.leader),
    **dict.fromkeys(["followed", "next", "behind"], Reader.follower),
    **{"T": Reader.team_name, "P": Reader.player_name, "TENS": Reader.double_figures},
}


def read_claims(game: Game, text: str) -> Iterator[tuple[Outline, list[Reading]]]:
    """Each sentence of a text, with its claims."""
    memory = Memory()
    for line in outlines(game, text):
        yield line, Reader(game, line, memory).read()
