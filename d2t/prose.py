"""English as people type it, and as the corpora tokenise it.

typed:      The Hawks (46-12) didn't trail.
tokenised:  The Hawks ( 46 - 12 ) did n't trail .
"""

import re
from collections.abc import Iterator

TOKEN = re.compile(
    r"""(?:[A-Z]\.){2,} | [A-Z]\.[A-Z]\b | \b(?:Jr|Sr|vs|St|Mr)\.(?=.)   # initials, abbreviations
      | \d+(?:[.:]\d+|,\d{3}\b)+ | (?<!\w)\.\d+                         # 1.5  3:20  18,000  .500
      | [A-Z][^\W\d_]*(?:['-][A-Z][^\W\d_]*)+                           # O'Quinn  Caldwell-Pope
      | \w+(?=n't\b) | n't\b | '(?:s|ll|re|ve|d|m)\b                    # did n't  Paul 's
      | \w+(?:'(?!(?:s|ll|re|ve|d|m)\b)\w+)? | `` | '' | \S""",
    re.VERBOSE,
)
# Word processors curl quotes and stretch hyphens. One character for one, so that offsets hold.
PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2012\u2013\u2212", "''\"\"-----")
HAN = re.compile("([\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af])")

STOPS = ".!?。！？"  # the marks that can end a sentence
# A point inside 3.5, No.1 or 600519.SH ends nothing, and shows it by having no space after it.
# Chinese has no spaces, so there a point ends a sentence if it follows a Chinese character (but
# for 新浪.com and an ellipsis), or if it stands between a closing mark and a Chinese character.
AFTER_CHINESE = rf"(?<={HAN.pattern})\.(?!\.|(?:com|cn|net|org)(?![a-z]))"
BEFORE_CHINESE = rf"(?<=[%％)）”》】])\.{HAN.pattern}"
INNER_POINT = rf"(?!{AFTER_CHINESE}|{BEFORE_CHINESE})\.(?=\S)"
# Reports chain whole sentences with semicolons. A run-on text is cut after 200 characters.
SENTENCE = re.compile(rf"\S(?:[^{STOPS};；]|{INNER_POINT}){{0,200}}[{STOPS};；]?")
ABBREVIATION = re.compile(r"(?:[A-Z]\.)+[A-Z]|vs|St|Mr|No")
LONGEST_SENTENCE = 150  # tokens; work on a sentence is quadratic, so a run-on text is cut up


def scan(text: str) -> Iterator[re.Match[str]]:
    """The tokens of a text, typed or tokenised, each with its place in it."""
    return TOKEN.finditer(text.translate(PLAIN))


def tokenize(text: str) -> list[str]:
    """Split a typed text as the corpora do. One that is already tokenised is left as it is."""
    words = text.split()
    return words if "." in words else [match[0] for match in scan(text)]


def detokenize(text: str) -> str:
    """Undo that, as far as spaces go."""
    text = re.sub(r" (?=[.,;:!?%)]|(?:n't|'s|'ll|'re|'ve|'d|'m|')(?: |$))|(?<=\() ", "", text)
    return re.sub(r"(?<=\w) - (?=\w)", "-", text).replace("_", " ")


def sentences(tokens: list[str]) -> Iterator[range]:
    """The token positions of each sentence."""
    start, stops = 0, set(STOPS)
    for i, token in enumerate(tokens):
        ends = token in stops and not ABBREVIATION.fullmatch(tokens[i - 1])
        if ends or i + 1 in (len(tokens), start + LONGEST_SENTENCE):
            yield range(start, i + 1)
            start = i + 1


def split_sentences(text: str) -> list[str]:
    """The sentences of running text, Chinese or English, each with its closing mark."""
    return [match[0] for match in SENTENCE.finditer(text)]
