"""Text as people type it, and as the corpora tokenise it: tokens, sentences and texts to score.

    typed:      The Hawks (46-12) didn't trail.
    tokenised:  The Hawks ( 46 - 12 ) did n't trail .

A metric compares tokens, and "trail." matches neither "trail" nor ".". So `samples`, in the last
part of this file, brings outputs and references to one tokenisation before any metric sees them.
"""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, filterfalse

log = logging.getLogger(__name__)

References = Sequence[str | Sequence[str]]  # for each hypothesis, one reference or several
Tokens = list[str]
Tokenizer = Callable[[str], Tokens]
Sample = tuple[Tokens, list[Tokens]]  # a hypothesis and its references

CHINESE = "[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af]"
HAN = re.compile(f"({CHINESE})")
# Word processors curl quotes and stretch hyphens. One character for one, so that offsets hold.
PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2012\u2013\u2212", "''\"\"-----")

# ---- Tokens ----

CLITIC = r"(?:n't|'(?:s|ll|re|ve|d|m))\b"
LETTER = r"[\w\u0300-\u0963\u0966-\u1fff]"  # \w alone lacks the accents and vowels that combine
WORD = re.compile(
    rf"""(?:[A-Za-z]\.){{2,}}(?!\w) | ^[A-Z]\.$ | (?<![\w.])\.\d+       # J.J.  p.m.  J.  .500
      | (?:\w+_)?(?:Jr|Sr|vs|St|Mr|Jan|Feb|Oct|Nov|Dec)\.(?!\w)         # Jr.  Nov.
      | [£€]?{LETTER}+(?:[-'/.]{LETTER}+ | [,:]\d\w* | &_\w+)*          # didn't  46-12  1.5  3:20
      | {CLITIC} | <\w+> | `` | '' | \.\.\. | \S                        # 's  <unk>  any mark""",
    re.VERBOSE,
)
TYPED_ENDING = re.compile(r"[a-z\d)](?<![JS]r)\.$")
TOKEN = re.compile(
    r"""(?:[A-Z]\.){2,} | [A-Z]\.[A-Z]\b | \b(?:Jr|Sr|vs|St|Mr)\.(?=.)   # initials, abbreviations
      | \d+(?:[.:]\d+|,\d{3}\b)+ | (?<!\w)\.\d+                         # 1.5  3:20  18,000  .500
      | [A-Z][^\W\d_]*(?:['-][A-Z][^\W\d_]*)+                           # O'Quinn  Caldwell-Pope
      | \w+(?=n't\b) | n't\b | '(?:s|ll|re|ve|d|m)\b                    # did n't  Paul 's
      | \w+(?:'(?!(?:s|ll|re|ve|d|m)\b)\w+)? | `` | '' | \S""",
    re.VERBOSE,
)


def scan(text: str) -> Iterator[re.Match[str]]:
    """Tokens with their places, for reading claims. Unlike `tokenize`, it splits "Three-point"."""
    return TOKEN.finditer(text.translate(PLAIN))


def tokenize(text: str) -> Tokens:
    """Split a text as RotoWire is split. One that is already split so is left as it is."""
    if is_tokenized(text):
        return list(chain.from_iterable(map(split_word, split_at_spaces(text))))
    text = text.rstrip() if text.isascii() else text.rstrip().translate(PLAIN)
    if text.endswith(".") and not text.endswith("..."):
        text = text[:-1] + " ."  # the last point is a full stop, even after "Jr"
    return list(chain.from_iterable(map(split_typed, split_at_spaces(text))))


def split_at_spaces(text: str) -> Tokens:
    """Like `str.split`, but a pair of quotes becomes `` and '', as in the Penn Treebank."""
    return (re.sub('"([^"]*)"', r" `` \1 '' ", text) if '"' in text else text).split()


def is_tokenized(text: str) -> bool:
    """Whether a text's punctuation stands apart. Corpora have slips, so most of it is enough."""
    text = text.rstrip() + " "
    apart = text.count(" . ") + text.count(" , ")
    marks = text.count(". ") + text.count(", ")
    if apart == marks:
        return apart > 0
    # Some detokenisers join only the last full stop to its word.
    return apart > marks * 2 / 3 and not TYPED_ENDING.search(text[-4:-1])


@lru_cache(maxsize=2**16)
def split_typed(piece: str) -> tuple[str, ...]:
    """The tokens of what is typed between two spaces, such as "(46-12),"."""
    return tuple(chain.from_iterable(map(split_word, WORD.findall(piece))))


@lru_cache(maxsize=2**16)
def split_word(word: str) -> tuple[str, ...]:
    """Cut off n't and 's, and cut at hyphens unless the word has a capital and may be a name."""
    if word.isalnum() or not word.strip("-"):
        return (word,)
    cuts = f"({CLITIC})" if word[0].isupper() else f"({CLITIC}|-)"
    return tuple(filter(None, re.split(cuts, word)))


def detokenize(text: str) -> str:
    """Write a tokenised text as it would be typed."""
    hyphenated = r"(?<!\S)[£€]?[^\WA-Z][\w.:]*(?: - \w[\w.:]*)+"  # after a name, it is a dash
    text = re.sub(hyphenated, lambda match: match[0].replace(" ", ""), text)
    text = re.sub(rf" (?=(?:[.,;:!?%)']|{CLITIC})(?: |$))|(?<=\() ", "", text)
    return text.replace("_", " ")


def tokenize_13a(text: str) -> Tokens:
    """Split as NIST's mteval-v13a does: at most marks, but not inside 3.5 or family-friendly."""
    marks = r"""[!"#$%&()*+/:;<=>?@[\\\]^_`{|}~]|(?<![0-9])[.,]|[.,](?![0-9])|(?<=[0-9])-"""
    return re.sub(marks, r" \g<0> ", text).split()


# A number, a Chinese character, a word or a mark, each with the space before it if there is one.
PIECE = re.compile(
    rf" ?(?:\d{{1,3}}(?:,\d{{3}})+(?!\d)(?:\.\d+)?|\d+(?:[.,]\d+)?|{CHINESE}"
    rf"|(?:(?!{CHINESE}|\d){LETTER})+|\S)"
)


def pieces(text: str) -> Tokens:
    """Tokens that keep their spaces, so that joining them gives the text again in any language."""
    return PIECE.findall(" " + " ".join(text.split()))


# ---- Sentences ----

STOPS = ".!?。！？"  # the marks that can end a sentence
# A point inside 3.5, No.1 or 600519.SH ends nothing, and shows it by having no space after it.
# Chinese has no spaces, so there a point ends a sentence if it follows a Chinese character (but
# for 新浪.com and an ellipsis), or if it stands between a closing mark and a Chinese character.
AFTER_CHINESE = rf"(?<={CHINESE})\.(?!\.|(?:com|cn|net|org)(?![a-z]))"
BEFORE_CHINESE = rf"(?<=[%％)）”》】])\.{CHINESE}"
INNER_POINT = rf"(?!{AFTER_CHINESE}|{BEFORE_CHINESE})\.(?=\S)"
# Reports chain whole sentences with semicolons. A run-on text is cut after 200 characters.
SENTENCE = re.compile(rf"\S(?:[^{STOPS};；]|{INNER_POINT}){{0,200}}[{STOPS};；]?")
ABBREVIATION = re.compile(r"(?:[A-Z]\.)+[A-Z]|vs|St|Mr|No")
LONGEST_SENTENCE = 150  # tokens; work on a sentence is quadratic, so a run-on text is cut up


def sentences(tokens: Tokens) -> Iterator[range]:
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


# ---- Texts to score ----

TOKENISATIONS = ("auto", "word", "character", "e2e")
LONGEST_PHRASE = 7  # tokens that may be joined into one, as in state - of - the - art
INNER_APOSTROPHE = re.compile(r"'(?<=\w')(?<! n')")
SUBWORDS = "the %s hold the subword mark %s, so pieces of words are scored; join them: sed '%s'"
LOWER_CASE = "only the %s are all lower case, and case counts; restore it, or lower-case both sides"
BY_CHARACTER = "Chinese is scored by character, which does not compare with the paper's word scores"


def samples(
    hypotheses: Sequence[str], references: References, tokens: str = "auto"
) -> tuple[list[Sample], str]:
    """Each hypothesis with its references, as tokens, and the signature's words for those tokens.

    references[i] is the reference, or a list of the references, of hypotheses[i].
    tokens: "word", "character", or "auto", which is characters for Chinese and words otherwise.
    "e2e" is the convention of the E2E challenge: lower case, and `tokenize_13a`.
    """
    groups = reference_lists(hypotheses, references)
    gold = list(chain.from_iterable(groups))
    if tokens != "e2e":
        warn_of_mistakes(hypotheses, gold)
    split, signature = choose_tokenizer(hypotheses, gold, tokens)
    pairs = zip(hypotheses, groups, strict=True)
    return [(split(text), list(map(split, refs))) for text, refs in pairs], signature


def reference_lists(hypotheses: Sequence[str], references: References) -> list[list[str]]:
    """A list of references for each hypothesis. Input of the wrong shape raises ValueError."""
    if isinstance(hypotheses, str) or isinstance(references, str):
        raise ValueError("give a list of texts, not one string")
    if len(hypotheses) != len(references) or len(hypotheses) == 0:
        raise ValueError(
            f"{len(hypotheses)} hypotheses but references for {len(references)}; "
            "references[i] must hold the reference, or the references, of hypotheses[i]"
        )
    groups = [[refs] if isinstance(refs, str) else list(refs) for refs in references]
    if not all(isinstance(text, str) for text in chain(hypotheses, *groups)):
        raise ValueError("every text must be a string, not a list of tokens")
    if not all(groups) or not all(map(str.strip, chain(*groups))):
        raise ValueError("every hypothesis needs a reference, and no reference may be empty")
    # A token list looks like many references of one word each, for an output of several words.
    single_words = not any(" " in text or HAN.search(text) for text in chain(*groups))
    if single_words and min(map(len, groups)) > 1 and any(" " in text for text in hypotheses):
        raise ValueError("the references look like token lists; join each into a string")
    return groups


def warn_of_mistakes(hypotheses: Sequence[str], references: Sequence[str]) -> None:
    """Name the slips that lower a score and leave it looking plausible."""
    if empty := sum(not text.strip() for text in hypotheses):
        log.warning("%d of %d outputs are empty; they count, and score 0", empty, len(hypotheses))
    sides = ("outputs", hypotheses, references), ("references", references, hypotheses)
    for side, texts, others in sides:
        for mark, fix in ("@@ ", "s/@@ //g"), ("▁", "s/ //g; s/▁/ /g"):
            if any(mark in text for text in texts):
                log.warning(SUBWORDS, side, mark.strip(), fix)
        if has_capitals(others) and not has_capitals(texts) and " ".join(texts).islower():
            log.warning(LOWER_CASE, side)


def has_capitals(texts: Sequence[str]) -> bool:
    """Whether any text has one, Chinese aside, where a stray "PE" says nothing about case."""
    return any(text != text.lower() and not HAN.search(text) for text in texts)


def choose_tokenizer(
    hypotheses: Sequence[str], references: Sequence[str], tokens: str
) -> tuple[Tokenizer, str]:
    """One function to split both sides, and what the signature calls it.

    The references decide, so that every system that is scored on them is treated alike.
    """
    if tokens not in TOKENISATIONS:
        raise ValueError(f"tokens must be one of {', '.join(TOKENISATIONS)}, not {tokens!r}")
    if tokens == "e2e":
        return lambda text: tokenize_13a(text.lower()), "convention:e2e-challenge|tokenizer:13a"
    han = sum(map(count_han, references))
    chinese = han > sum(map(len, references)) / 5
    if chinese and tokens == "word":
        for side, texts in ("outputs", hypotheses), ("references", references):
            if any(map(count_han, texts)) and not is_segmented(texts):
                raise ValueError(
                    f"--tokens word needs Chinese with spaces between its words, and the {side} "
                    "are not all segmented; segment both sides with one tool, or score by character"
                )
        return str.split, "tokens:word|tokenizer:none"
    if chinese:
        segmented = is_segmented(hypotheses) or is_segmented(references)
        hint = "; with both sides segmented, --tokens word scores by word" if segmented else ""
        log.warning(BY_CHARACTER + hint)
    if chinese or tokens == "character":
        return lambda text: list("".join(text.split())), "tokens:character"
    split, name = word_tokenizer(hypotheses, references)
    if han and tokens == "auto":  # a little Chinese, whose characters become words of their own
        return lambda text: split(HAN.sub(r" \1 ", text)), f"tokens:word+han|tokenizer:{name}"
    return split, f"tokens:word|tokenizer:{name}"


def count_han(text: str) -> int:
    """How many of its characters are Chinese."""
    return 0 if text.isascii() else sum(map(len, re.findall(f"{CHINESE}+", text)))


def is_segmented(texts: Sequence[str]) -> bool:
    """Whether Chinese has spaces between its words, which have about two characters each."""
    runs = re.findall(rf"{CHINESE}+", " ".join(texts))
    longest, total = max(map(len, runs), default=0), sum(map(len, runs))
    if longest > 20 or (longest == 1 and total > 20):  # a whole clause, or only single characters
        return False
    words = sum(1 for text in texts for word in text.split() if HAN.search(word))
    return 0 < total <= 4 * words


def word_tokenizer(hypotheses: Sequence[str], references: Sequence[str]) -> tuple[Tokenizer, str]:
    """Split as RotoWire does, unless the references show a tokenisation of their own.

    RW-FG has New_York as one token, and many tokenisers leave family-friendly whole. Against such
    references, tokenised texts are taken as given, and in typed ones the same words are joined.
    """
    given = set(filter(is_tokenized, references))
    if len(given) <= len(set(references)) / 10:  # a few stray spaces do not make a tokenised file
        given.clear()
    # A word that starts with a hyphen is a slip, and joining its like would take dashes away.
    whole = {word for text in given for word in unsplit_words(text) if word[0] != "-"}
    names = joins_names(references)
    own = bool(whole) or names

    # An output is first turned back into typed text if it writes names in another way than the
    # references, or if they are typed, since its corpus's slips ("C.J .") could match nothing.
    tokenized = set(filter(is_tokenized, hypotheses))
    retype = set() if given or names else tokenized
    if joins_names(hypotheses) != names:
        retype = set(hypotheses)
    given |= {text for text in tokenized - retype if own or not unsplit_words(text)}

    if names and not given.issuperset([*hypotheses, *references]):
        whole |= {word for text in references for word in tokenize(text) if "_" in word[1:-1]}
    gaps = " - ", " "  # people type double_double with a hyphen or with a space
    phrases = {tuple(tokenize(w.replace("_", gap))): w for gap in gaps for w in sorted(whole)}
    firsts = {phrase[0] for phrase in phrases if phrase}

    def split(text: str) -> Tokens:
        if text in given:
            return split_at_spaces(text)
        text = detokenize(text) if text in retype else text
        if not own or (names and "_" in text):
            return tokenize(text)
        return join_phrases(tokenize(text), phrases, firsts)

    return split, "references" if own else "rotowire"


def unsplit_words(text: str) -> set[str]:
    """The words of a tokenised text that RotoWire would have split further."""
    if text.count("-") == text.count(" - ") and not INNER_APOSTROPHE.search(text):
        return set()  # most texts have none, and this is the quick way to tell
    return {word for word in filterfalse(str.isalnum, text.split()) if len(split_word(word)) > 1}


def joins_names(texts: Sequence[str]) -> bool:
    """Whether names are written as New_York throughout, and not just by a stray slip."""
    return sum("_" in text for text in texts) > len(texts) / 10


def join_phrases(tokens: Tokens, phrases: dict[tuple[str, ...], str], firsts: set[str]) -> Tokens:
    """Replace each of `phrases` by its one token, longest first. They all start with `firsts`."""
    joined, i = [], 0
    while i < len(tokens):
        sizes = range(LONGEST_PHRASE, 1, -1) if tokens[i] in firsts else ()
        size = next((n for n in sizes if tuple(tokens[i : i + n]) in phrases), 1)
        joined.append(phrases.get(tuple(tokens[i : i + size]), tokens[i]))
        i += size
    return joined
