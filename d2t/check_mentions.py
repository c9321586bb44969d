"""Finding where a text names an entity of its game, and where it states a number.

This is string matching only. `read_sentences` takes the corpus's tokens, and serves the
supervision of copying and the fact extractor. `outlines` builds on it for the fact checker, and
takes text as it is typed. The word lists here are model-labelled.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import accumulate, groupby

from d2t.check_phrases import DEEDS, LEAGUE, SHORT_NAMES, TERMS, TITLES
from d2t.prose import scan, sentences
from d2t.table_games import MISSING, NAME_COLUMNS, Entity, Game

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = dict(
    zip(f"{_SMALL} {_TENS}".split(), [*range(20), *range(20, 100, 10)], strict=True)
)
SPELLED = {str(number): word for word, number in NUMBER_WORDS.items()}

NICKNAMES = {
    "76ers": ["Sixers"],
    "Cavaliers": ["Cavs"],
    "Clippers": ["Clips", "LA", "Los Angeles"],
    "Grizzlies": ["Grizz"],
    "Lakers": ["LA"],
    "Mavericks": ["Mavs"],
    "Pelicans": ["Pels"],
    "Thunder": ["OKC"],
    "Timberwolves": ["Wolves", "T-Wolves"],
    "Trail Blazers": ["Blazers"],
    "Philadelphia": ["Philly"],
}
# After one of these, numbers are about other games. # stands for a number. "Next" and "past"
# need their noun: "was next with 16 points" and "cruised past the Nets" are about this game.
OTHER_GAMES = re.compile(
    r"averag\w*|previous|prior|(?:last|past|next) (?:#|few|couple|several|up|time|\w+day"
    r"|(?:game|contest|outing|matchup|meeting|night|week|month|season|year)s?)"
)
LONGEST_NAME = 6  # tokens


@dataclass
class Mention:
    """The tokens that name one entity."""

    start: int
    end: int  # excluded
    rows: list[int]  # indices into game.entities; more than one if the text leaves it open
    parts: list[tuple[int, int, str]]  # (start, end, column); the column is "" for a nickname


@dataclass
class Sentence:
    """The tokens of one sentence, and the names and numbers among them."""

    span: range
    mentions: list[Mention]
    numbers: dict[int, int]  # token position -> value


@lru_cache(maxsize=65536)
def fold(name: str) -> str:
    """Letters and digits only, unaccented and uncased: "C.J." is "CJ", "Dončić" is "Doncic"."""
    return "".join(c for c in unicodedata.normalize("NFKD", name) if c.isalnum()).casefold()


def number_at(tokens: list[str], i: int) -> int | None:
    """The integer that token i states. The 3 of "three - point" names a shot, and is none."""
    token = tokens[i]
    value = int(token) if token.isdecimal() and len(token) < 10 else NUMBER_WORDS.get(token.lower())
    if value == 3 and re.match(
        r"(- )?(point|pointers?|pt)\b", " ".join(tokens[i + 1 : i + 3]), re.I
    ):
        return None
    return value


def type_of(entity: Entity, column: str) -> str:
    """The field's name for a column: PLAYER-PTS, TEAM-PTS."""
    return column if entity.is_team else f"PLAYER-{column}"


def own_units(game: Game) -> dict[str, str]:
    """Noun -> column, for a table of another sport: a column GOALS is read from "2 goals"."""
    columns = (c for c in game.players[0].cells if c.isalpha() and c.endswith("S") and c != "PTS")
    return {noun.lower(): column for column in columns for noun in (column, column[:-1])}


def read_sentences(game: Game, tokens: list[str]) -> list[Sentence]:
    """Each sentence of a text about `game`, with its mentions and its numbers."""
    mentions = {mention.start: mention for mention in find_mentions(game, tokens)}
    return [
        Sentence(
            span,
            [mentions[i] for i in span if i in mentions],
            {i: value for i in span if (value := number_at(tokens, i)) is not None},
        )
        for span in sentences(tokens)
    ]


def _spellings(entity: Entity) -> dict[str, str]:
    """Each way to name an entity, with the column that holds it, or "" if none does."""
    held = {entity.cells[c]: c for c in NAME_COLUMNS if entity.cells.get(c, MISSING) != MISSING}
    if entity.is_team:
        others = [nickname for value in held for nickname in NICKNAMES.get(value, [])]
    else:  # "James Michael McAdoo" has "Michael" for SECOND_NAME
        others = [w for w in entity.name.split() if len(w) > 3]
    return dict.fromkeys(others, "") | held


def find_mentions(game: Game, tokens: list[str]) -> list[Mention]:
    names: dict[str, dict[int, str]] = {}  # folded spelling -> row -> column
    for row, entity in enumerate(game.entities):
        for spelling, column in _spellings(entity).items():
            names.setdefault(fold(spelling), {})[row] = column
        names.setdefault(fold(entity.name), {}).setdefault(row, "")  # "LeBron_James"
    cased = any(token[0].isupper() for token in tokens)

    # Pieces of names that stand together and fit one entity are one mention: "Al" + "Horford".
    runs: list[list[tuple[int, int, dict[int, str]]]] = []
    fitting: list[set[int]] = []  # for each run, the rows that all its pieces fit
    for start, end, key in _pieces(tokens, names, cased, {fold(e.name) for e in game.entities}):
        if runs and runs[-1][-1][1] == start and fitting[-1] & names[key].keys():
            runs[-1].append((start, end, names[key]))
            fitting[-1] &= names[key].keys()
        else:
            runs.append([(start, end, names[key])])
            fitting.append(set(names[key]))

    mentions: list[Mention] = []
    latest: dict[int, int] = {}  # row -> where it was last named beyond doubt
    for run, rows in zip(runs, map(sorted, fitting), strict=True):
        start, end = run[0][0], run[-1][1]
        if len(run) == 1:
            rows = _plausible(game, tokens, start, end, run[0][2])
        if len(rows) > 1 and latest.keys() & rows:  # "Morris" is the Morris named most recently
            rows = [max(rows, key=lambda row: latest.get(row, -1))]
        if len(rows) == 1:
            latest[rows[0]] = start
        if rows:
            mentions.append(Mention(start, end, rows, [(s, e, c[rows[0]]) for s, e, c in run]))
    return mentions


def _pieces(
    tokens: list[str], names: dict[str, dict[int, str]], cased: bool, full_names: set[str]
) -> list[tuple[int, int, str]]:
    """(start, end, folded spelling) of each piece of a name, such as "Trail Blazers"."""
    pieces, free, listed = [], 0, " ".join(["", *names])
    for start, token in enumerate(tokens):
        if (
            (cased and token[0].islower())
            or start < free
            or not fold(token)
            or token in ("Jr", "Jr.")
        ):
            continue  # "magic" and "love" are words, and "Jr." is not J.R. Smith
        key, found = "", []
        for end, word in enumerate(tokens[start : start + LONGEST_NAME], start + 1):
            if not fold(word) and word not in (".", "-"):
                break
            key += fold(word)
            if f" {key}" not in listed:  # no name starts so
                break
            # The full stop of "C.J ." belongs to the name.
            if key in names and (fold(word) or "." in tokens[end - 2]):
                found.append((start, end, key))
        if found:  # the longest, but a full name in its parts where it has them
            pieces.append(([p for p in found if p[2] not in full_names] or found)[-1])
            free = pieces[-1][1]
    return pieces


def _plausible(
    game: Game, tokens: list[str], start: int, end: int, columns: dict[int, str]
) -> list[int]:
    """Whom half a name can mean. "Kevin Garnett" is not the Kevin Love of the table."""
    before = tokens[start - 1] if start > 1 and tokens[start - 2] != "." else ""
    after = tokens[end] if end < len(tokens) else ""
    rows = []
    for row, column in columns.items():
        entity = game.entities[row]
        if column == "FIRST_NAME" and after[:1].isupper() and " " in entity.name:
            continue
        # Another first name with the same initial is usually a short form: Lou for Louis.
        if column == "SECOND_NAME" and before[:1].isupper() and before[0] != entity.name[0]:
            continue
        rows.append(row)
    # Alone, "James" is a surname if it can be, and "Orlando" is the team.
    return [row for row in rows if columns[row] != "FIRST_NAME"] or rows


# ---- From typed text to tokens

Token = tuple[str, int]  # its text, and the number of the whitespace token that it is part of
MARKUP = re.compile(r"(?<=\])\([^()]*\)|</?\w+/?>|\d\ufe0f?\u20e3|(?<![^\W_])_+|_+(?![^\W_])")
GLUED = re.compile(r"\b(?!3p(?:ts?)?\b)(\d+)(pts?|rebs?|asts?|stls?|blks?|mins?|[pra])\b", re.I)
RUNS_ON = re.compile(r"\s*(?:\*\*)?(?!1?\d[.)] )[\w(](?![^:]{0,30}:)")  # not a bullet, nor a label
# A title has none of these: a long word in lower case, a full stop, a statistic, a bullet.
PROSE = r"\s[a-z]{4}|\.$|\d.*\b(?i:pts|reb|ast|points)\b|^\W*[-\u2022]"
DATELINE = re.compile(
    r"\*{0,2}[A-Z][A-Z ]{3,20}\*{0,2} ?(?:\(\w+\)\W{0,3})?[-\u2013\u2014]+\W{0,5}[A-Z]"
)
INITIALS = {"p": "pts", "r": "reb", "a": "ast"}
MARKS = {"\u2014": ":", "\u2022": ",", "\u00b7": ",", "&": "and", "=": ":", "\u2192": ":"}
SHORTENED = re.compile(r"[A-Z]|def|No|Jan|Feb|Mar|Apr|Oct|Nov|Dec")  # no sentence ends with one
HEADERS = {"1": "q1", "2": "q2", "3": "q3", "4": "q4", "1st": "q1", "2nd": "q2", "3rd": "q3"}
HEADERS |= {"4th": "q4", "TO": "tov"} | dict.fromkeys(["T", "F", "Total", "Final", "Score"], "pts")


@lru_cache(maxsize=65536)
def split_word(word: str) -> tuple[str, ...]:
    """The tokens of one whitespace token, without its Markdown and emoji."""
    word = re.sub(r"(?<=\d)\u2014(?=\d)", "-", MARKUP.sub(" ", word))
    word = re.sub(r"\.{3,}|\u2026", " : ", word)  # a row of dots leads from a name to its number
    word = GLUED.sub(lambda m: f"{m[1]} {INITIALS.get(m[2].lower(), m[2])}", word)
    found = (MARKS.get(match[0], match[0]) for match in scan(word + " "))
    return tuple(t for t in found if t in ".,;:!?()-/%|'@+" or any(map(str.isalnum, t)))


def table_row(cells: list[list[Token]], header: list[list[Token]]) -> list[Token]:
    """A row as a sentence: "Lowry | 24 | 8" under "Player | PTS | AST" is "Lowry: 24 PTS, 8 AST".

    A title that may be a name, as over "Rebounds | 42 | 38", goes before its number.
    """
    tokens = cells[0].copy()
    titles = [*[[]] * len(cells), *header][-len(cells) :]  # the first title may be blank
    for i, (cell, title) in enumerate(zip(cells[1:], titles[1:], strict=True)):
        place = cell[0][1]
        numeric = any(word[0].isdigit() or word[-1].isdigit() for word, _ in cell)
        label = [(HEADERS.get(word, word), place) for word, _ in title if numeric]
        is_name = label and label[0][0].lower() not in SYMBOLS
        tokens.append((":" if header and i == 0 else ",", place))
        tokens += [*label, ("'s", place), *cell] if is_name else cell + label
    return tokens


def split_line(line: str, first: int) -> list[list[Token]]:
    """The cells of a line whose first whitespace token has this number. Prose has one cell."""
    columns = re.split(r"\t|  +", line.strip())  # aligned columns make a table, as bars do
    aligned = len(columns) > 2 and not re.search(r"[.!?]\s|\|", line)
    cells = []
    for words in map(str.split, columns if aligned else [line]):
        tokens = [(t, place) for place, word in enumerate(words, first) for t in split_word(word)]
        runs = groupby(tokens, key=lambda token: token[0] == "|")
        cells += [list(run) for is_bar, run in runs if not is_bar] if "|" in line else [tokens]
        first += len(words)
    return [cell for cell in cells if cell]


def blocks(text: str) -> Iterator[tuple[list[Token], bool]]:
    """The tokens of each paragraph, bullet, table row and heading, and whether it is a heading."""
    lines, first = text.splitlines(), 0
    block: list[Token] = []
    header: list[list[Token]] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        cells, bare = split_line(line, first), line.strip("*_ ")
        first += len(line.split())
        if not cells or not any(map(str.isalnum, line)):  # a blank line, or a table's rule
            header = header if bare else []
            continue
        if (
            len(cells) > 1
            and following
            and not header
            and not re.search(r"\d\d(?!ers)|\d \w", line)
        ):
            header = cells
            continue
        header = header if len(cells) > 1 else []
        numbered = not block and re.match(r"\W{0,9}1?\d[.)]\s", line)  # an item of a list
        prominent = line is lines[0] or line.endswith("**") or not re.search(r"\d", line)
        title = prominent and len(lines) > 1 and len(bare) < 120 and not re.search(PROSE, bare)
        heading = bool(re.match(r"\s*#+\s", line) or (not block and (title or bare[-1] == ":")))
        tokens = table_row(cells, header)[2 if numbered else 0 :]
        if not block and len(line) > 55 and DATELINE.match(line):
            # "TORONTO (AP) - " says where the game was played, and is not the story's subject.
            end = next((i for i, (word, _) in enumerate(tokens) if word in "(:-"), 0)
            if end and all(tokens[end - 1][0].title() not in name for *_, name in TEAMS):
                yield [("in", tokens[0][1]), *tokens[:end]], True
                tokens = tokens[end:]
        block += tokens
        # A sentence runs on to the next line if the text was wrapped to a width.
        wrapped = following.lstrip()[:1].islower() or (len(line) > 55 and RUNS_ON.match(following))
        if heading or len(cells) > 1 or not wrapped:
            yield block, heading
            block = []
    yield block, False


def tidy(
    block: list[Token], heading: bool, aliases: dict[str, str], names: set[str]
) -> list[Token]:
    """Spell names as the table does, and take the capitals from words that are not in `names`."""
    words = ["", *[word for word, _ in block], ""]
    tokens: list[Token] = []
    for token, before, word, after in zip(block, words, words[1:], words[2:], strict=False):
        if not word[0].isupper():
            if word != "." or not (SHORTENED.fullmatch(before) or after in (",", ")")):
                tokens.append(token)
            continue
        minutes = word == "MIN" and (before[-1:].isdigit() or after == ":")
        if word in aliases and not minutes:
            word = aliases[word]
        elif word == "TO" and (before.isdigit() or not heading):
            word = "tov"
        elif word == "Jr." and after.istitle() and not heading:
            word = "Jr ."  # its point ends the sentence too
        elif word in TITLES or heading or (word.isupper() and word.lower() in SYMBOLS):
            word = word if fold(word) in names or word.title() in NAME_WORDS else word.lower()
        tokens += [(part, token[1]) for part in word.split()]
    return [*tokens, (".", tokens[-1][1])] if tokens and tokens[-1][0] != "." else tokens


# ---- From tokens to outlines

TEAMS = [[part.replace("_", " ") for part in team.split()] for team in LEAGUE.split(", ")]
OTHER_TEAMS = {name for _, *names in TEAMS for name in (*names, " ".join(names))}
OTHER_TEAMS |= {name for names in NICKNAMES.values() for name in names}
ALIASES = {short: name for short, _, name in TEAMS} | SHORT_NAMES
NAME_WORDS = {word for name in OTHER_TEAMS for word in name.split()}
PHRASES = {phrase: symbol for symbol, phrases in TERMS.items() for phrase in phrases.split()}
PREFIXES = {start for phrase in PHRASES for start in accumulate(re.split("(?=_)", phrase))}
SYMBOLS = {start for start in PREFIXES if "_" not in start}  # the words that can start a term
ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh".split()
NUMERALS = {*NUMBER_WORDS, *ORDINALS, "a", "an", "no"}
SUFFIXES = ("jr", "jr.", "sr.", "ii", "iii")
BREAK = r"[.,;]|(?:and|but|before) "  # "led after one," means one quarter
ONE = re.compile(
    r"(steal|block|blocked shot|assist|rebound|turnover) "
    r"(?:\W|(?:and|in|as|over|across|to|off|on|for|while) )"
)


@dataclass(slots=True, eq=False)
class Unit:
    """What one symbol of an outline stands for."""

    start: int  # whitespace tokens
    end: int  # excluded
    words: str = ""
    number: float = 0
    rows: tuple[int, ...] = ()  # whom a name may mean; nobody, if he is not in the game


@cache
def compiled(pattern: str, ending: str = "(?= )") -> re.Pattern[str]:
    """A pattern that fits whole symbols only."""
    return re.compile(f" (?:{pattern}){ending}")


@cache
def either(*patterns: str) -> str:
    """One pattern for several. The empty group after each shows which of them fitted."""
    return "|".join(f"(?:{pattern})()" for pattern in patterns)


class Outline:
    """A sentence as the symbols of `check_phrases`, with a full stop at each end."""

    def __init__(self, symbols: list[str], units: list[Unit], heading: bool) -> None:
        self.symbols, self.units, self.heading = symbols, units, heading
        self.text = f" {' '.join(symbols)} "
        self.offsets = [0, *accumulate([len(symbol) + 1 for symbol in symbols])]

    def after(self, i: int, pattern: str) -> int:
        """How many symbols just after symbol i fit the pattern; 0 if they do not."""
        match = compiled(pattern).match(self.text, self.offsets[i + 1])
        return match[0].count(" ") if match else 0

    def before(self, i: int, pattern: str, reach: int = 6) -> int:
        """The same, for at most `reach` symbols just before it."""
        left = self.offsets[i - reach] if i > reach else 0
        match = compiled(pattern, "$").search(self.text, left, self.offsets[i])
        return match[0].count(" ") if match else 0

    def find(self, pattern: str, start: int = 0, end: int = 999) -> list[range]:
        """The symbols of each match between these two."""
        return list(map(self.span, self.matches(pattern, start, end)))

    def tag(self, table: dict[str, str], start: int = 0, end: int = 999) -> list[tuple[range, str]]:
        """The same for all the patterns of a table, each match with what the table says of it."""
        matches = self.matches(either(*table), start, end)
        return [(self.span(m), list(table.values())[(m.lastindex or 1) - 1]) for m in matches]

    def matches(self, pattern: str, start: int, end: int) -> Iterator[re.Match[str]]:
        left = self.offsets[start] if start > 0 else 0
        right = self.offsets[end] + 1 if end < len(self.offsets) else len(self.text)
        return compiled(pattern).finditer(self.text, left, right)

    def span(self, match: re.Match[str]) -> range:
        first = self.text.count(" ", 0, match.start())
        return range(first, first + match[0].count(" "))


def is_number(word: str) -> bool:
    return word.isdecimal() or word in NUMBER_WORDS


def number(words: list[str], i: int) -> tuple[str, int, float] | None:
    """(symbol, tokens, value) of 7, "seven", "twenty-one", 45.5, "a steal", "a pair of", "17th"."""
    word = words[i]
    if word.isdecimal() and len(word) < 4 and word != "3":
        return "#", 1, int(word)
    if word not in NUMERALS and word.isalpha():
        return None
    ahead = " ".join(words[i + 1 : i + 4]) + " "
    if word in ("a", "an", "no"):
        if amount := re.match(r"(pair|couple) of (?=[a-z])|dozen ", ahead):
            return "#", 1 + amount[0].count(" "), 2 if amount[1] else 12
        none = word == "no" and re.match(r"(steal|block|assist|rebound|turnover)s ", ahead)
        return ("#", 1, word != "no") if none or ONE.match(ahead) else None
    if word in ("three", "3") and words[i - 1] == "from" and not re.match(r"\W*(of|to|po)", ahead):
        return "FG3", 1, 3
    if word in ("one", "three") and words[i - 1] in ("after", "through") and re.match(BREAK, ahead):
        return f"Q{NUMBER_WORDS[word]}", 1, 0
    if word in NUMBER_WORDS:
        units = re.match(r"(?:- )?([a-z]+) ", ahead) if word.endswith("ty") else None
        if units and 0 < NUMBER_WORDS.get(units[1], 0) < 10:
            return "#", 1 + units[0].count(" "), NUMBER_WORDS[word] + NUMBER_WORDS[units[1]]
        return "#", 1, NUMBER_WORDS[word]
    if word in ORDINALS or re.fullmatch(r"[0-9]{1,9}(st|nd|rd|th)", word):
        value = ORDINALS.index(word) + 1 if word in ORDINALS else int(word[:-2])
        alone = re.match(r"[.,:;)]|(and|to|alone|before|with|when|where|but|as|by) ", ahead)
        return f"Q{value}" if value < 5 and words[i - 1] == "the" and alone else "NTH", 1, value
    if re.fullmatch(r"(19|20)[0-9][0-9]", word):
        return "YEAR", 1, int(word)
    if re.fullmatch(r"[0-9,]{0,12}([.:][0-9]{1,9})?", word) and word[-1].isdigit():
        return "#", 1, float(word.replace(",", "").partition(":")[0] or 0)
    return None


def term(words: list[str], i: int) -> tuple[str, int, float] | None:
    """The same for the longest of the TERMS that starts at token i."""
    found, phrase = None, words[i]
    for length, word in enumerate(words[i : i + 5], 1):
        phrase += "" if length == 1 or word == "-" else f"_{word}"
        if phrase not in PREFIXES:
            break
        if word != "-" and phrase in PHRASES:
            found = PHRASES[phrase], length, 0
    if found and found[0] == "FG3" and words[i + found[1]] in ("win", "victory", "loss", "lead"):
        return None  # the three of "a three-point win" is a number
    return found


def unknown_name(game: Game, tokens: list[str], i: int) -> tuple[str, int, tuple[int, ...]] | None:
    """(symbol, tokens, rows) of another team, a misspelt player or one who is not in the game."""
    for length in (3, 2, 1):
        if " ".join(tokens[i : i + length]) in OTHER_TEAMS:
            return "X", length, ()
    for length in (3, 2):
        name, verb = tokens[i : i + length], " ".join(tokens[i + length : i + length + 2])
        if not all(word[:1].isupper() and word.lower() not in SYMBOLS for word in name):
            continue
        place = {"the", "at", "in"}.intersection(tokens[max(0, i - 3) : i])
        if re.match(rf"(?:{DEEDS})(?: |$)", verb) and not place:
            rows = {fold(p.name): row for row, p in enumerate(game.players, 2)}
            close = get_close_matches(fold("".join(name)), rows, 1, 0.8)
            return "P", length, tuple(rows[name] for name in close)
    subject = tokens[i - 1] in ("while", "and", ",") and tokens[i + 1].endswith("ed")
    return ("N", 1, ()) if subject else None  # a nickname, perhaps


@lru_cache(maxsize=65536)
def is_plain(token: str, following: str) -> bool:
    """Whether a token stands for itself. Most do, and this spares them the tests below."""
    starts = token in SYMBOLS and (following == "-" or f"{token}_{following}" in PREFIXES)
    special = starts or token in PHRASES or token in NUMERALS or {token, following} & {*SUFFIXES}
    return ((token.islower() and token.isalpha()) or token in "(),.") and not special


def symbol_at(
    game: Game, tokens: list[str], words: list[str], i: int, mentions: dict[int, Mention]
) -> tuple[str, int, float, tuple[int, ...]]:
    """(symbol, tokens, value, rows) of what starts at token i. The symbol is "" for nothing."""
    word = words[i]
    if mention := mentions.get(i):
        length = mention.end - mention.start
        if " ".join(tokens[i : i + length + 1]) in OTHER_TEAMS:  # the other Los Angeles
            return "X", length + 1, 0, ()
        return "T" if mention.rows[0] < 2 else "P", length, 0, tuple(mention.rows)
    if word == "-":
        pair = is_number(words[i - 1]) and is_number(words[i + 1])
        return "-" if pair else "", 1, 0, ()
    if word in SUFFIXES or (word == "," and words[i + 1] in SUFFIXES):
        return "", 1, 0, ()
    if tokens[i][0].isupper() or word == "76ers":
        if i + 1 in mentions and len(word) == 1 and word != "a":  # an initial
            return "", 1, 0, ()
        if i + 1 not in mentions and (name := unknown_name(game, tokens, i)):
            return name[0], name[1], 0, name[2]
    found = (word in SYMBOLS and term(words, i)) or number(words, i)
    return (*found, ()) if found else (word, 1, 0, ())


def outline(
    game: Game, block: list[Token], mentions: dict[int, Mention], nouns: dict[str, str]
) -> tuple[list[str], list[Unit]]:
    """The symbols of one sentence's tokens. `mentions` are keyed by where they start in it."""
    tokens = [word for word, _ in block] + ["."]
    words = [token.lower() for token in tokens]
    symbols, units, free = ["."], [Unit(block[0][1], block[0][1] + 1)], 0
    for i, (token, place) in enumerate(block):
        if i < free:
            continue
        if token in nouns:
            symbols.append("OWN")
            units.append(Unit(place, place + 1, nouns[token]))
        elif is_plain(token, words[i + 1]) and i not in mentions:
            symbols.append(token)
            units.append(Unit(place, place + 1, token))
        else:
            symbol, length, value, rows = symbol_at(game, tokens, words, i, mentions)
            free = min(i + length, len(block))
            if symbol:
                said = " ".join(tokens[i:free] if symbol in "PTX" else words[i:free])
                symbols.append(symbol)
                units.append(Unit(place, block[free - 1][1] + 1, said, value, rows))
    if len(symbols) == 1 or symbols[-1] not in ".!?":  # it was cut, at the limit of its length
        return [*symbols, "."], [*units, Unit(block[-1][1], block[-1][1] + 1)]
    return [*symbols[:-1], "."], units


def outlines(game: Game, text: str) -> Iterator[Outline]:
    """Each sentence of a text, typed or tokenised."""
    aliases, nouns = ALIASES.copy(), own_units(game)
    for team in game.teams:
        aliases[team.cells["TEAM-NAME"].removesuffix("s")] = team.cells["TEAM-NAME"]  # "a Hawk"
        if len(team.name.split()[0]) > 3:  # "NOR" is Northam
            aliases.setdefault(team.name[:3].upper(), team.name)
    names = {fold(word) for entity in game.entities for word in entity.name.split()}
    parts = [(tidy(block, heading, aliases, names), heading) for block, heading in blocks(text)]
    tokens = [token for block, _ in parts for token in block]
    headings = [heading for block, heading in parts for _ in block]
    words = [word for word, _ in tokens]
    found = {mention.start: mention for mention in find_mentions(game, words)}
    for span in sentences(words):
        mentions = {i - span.start: found[i] for i in span if i in found}
        if any(words[i][-1].isalnum() for i in span):
            symbols, units = outline(game, tokens[span.start : span.stop], mentions, nouns)
            yield Outline(symbols, units, headings[span.start])
