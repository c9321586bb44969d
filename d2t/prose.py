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
    start = 0
    for i, token in enumerate(tokens):
        ends = token in (".", "!", "?") and not ABBREVIATION.fullmatch(tokens[i - 1])
        if ends or i + 1 in (len(tokens), start + LONGEST_SENTENCE):
            yield range(start, i + 1)
            start = i + 1
