"""Drafting reports with a trained run: draw z, choose the topics, and sample the text.

B drafts   N topics   K vectors in z   Z the size of each
"""

import difflib
import logging
import re
import unicodedata
from argparse import Namespace
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from itertools import compress, pairwise, takewhile
from typing import NamedTuple, cast

import torch
from torch import Tensor

from d2t import report_labels as lexicon
from d2t.batching import collate
from d2t.bert import Bert
from d2t.check_judges import Checked, Claim
from d2t.config import ReportConfig, with_flags
from d2t.devices import device_of, write_all
from d2t.files import UserError
from d2t.report_baselines import build_model
from d2t.report_data import Example, Library, Pair, ReportVocab, training_pairs
from d2t.report_extensions import DeVTI, ReportModel, choose_topics
from d2t.runs import Run, fingerprint
from d2t.vocab import BYTES

log = logging.getLogger(__name__)

TASK = "report"


def scripts(text: str) -> Counter[str]:
    """How many letters a text has of each script, such as LATIN, CJK or CYRILLIC."""
    letters = (c for c in unicodedata.normalize("NFKC", text) if c.isalpha())
    return Counter(unicodedata.name(letter, "?").split()[0] for letter in letters)


def warn_of_foreign(news: list[str], learned: str) -> None:
    """Say which items are largely in a script of which `learned` has little or nothing."""
    known = scripts(learned)
    for number, item in enumerate(news, 1):
        counts = scripts(item)
        # Chinese news has some Latin letters, and several of those make only one word.
        foreign = Counter({s: n for s, n in counts.items() if known[s] < known.total() / 10})
        if foreign.total() - 0.75 * foreign["LATIN"] > (counts - foreign).total() / 2:
            script = foreign.most_common(1)[0][0].title().replace("Cjk", "Chinese")
            log.warning(
                "news %d is in %s script, which this run has hardly seen, so its draft will be "
                "about something else; train on news in that language", number, script,
            )  # fmt: skip


class Draft(NamedTuple):
    """The decoder's own text, and each topic that it was asked for, with its probability."""

    text: str
    topics: dict[str, float]  # likeliest first; empty without --topic-plan


class Job(NamedTuple):
    """All that decides one draft."""

    news: str
    noise: Tensor  # (K, Z)  standard normal, which picks z
    uniforms: Tensor  # (max_length,)  which pick the tokens
    source: Pair | None = None  # whose z to write from: its report's if it has one, else its news's


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass
class Writer:
    """All of a run that writing needs."""

    config: ReportConfig
    model: ReportModel | None  # None for the nearest-neighbour floor
    library: Library
    bert: Bert | None

    @classmethod
    def load(
        cls, run: Run, device: torch.device | str = "cpu", data: str | None = None,
        encoding: str | None = None, flags: Namespace | None = None,
    ) -> "Writer":  # fmt: skip
        """A run's best weights, with any decoding flags applied. See also `training_pairs`."""
        config = with_flags(run.config(TASK, ReportConfig), flags or Namespace())
        model = None
        if config.model != "nearest":
            own = run.model_class(flags)
            model = run.best(lambda vocab: build_model(ReportVocab.from_json(vocab, config), own))
            model.to(device)
        pairs = training_pairs(run, data, encoding) if config.neighbours or not model else []
        bert = Bert.restore(run.load("bert.pt")).to(device) if config.bert else None
        return cls(config, model, Library(pairs), bert)

    def write(self, news: list[str], precision: str = "fp32") -> list[str]:
        """The decoder's own text for each item."""
        return [draft.text for draft in self.draft(self.jobs(news), precision=precision)]

    def jobs(self, news: list[str]) -> list[Job]:
        """Each item with its random numbers. The same item given twice gets different ones."""
        pieces = self.model.vocab.tokens.tokens[len(BYTES) :] if self.model else []
        warn_of_foreign(news, "".join(pieces or (pair.news for pair in self.library.pairs[:200])))
        # An item's draft depends on the seed and on itself, not on what else is in the file.
        seen, jobs = Counter[str](), []
        for item in news:
            seed = int(fingerprint([self.config.seed, item, seen[item]])[:15], 16)
            seen[item] += 1
            generator = torch.Generator().manual_seed(seed)
            noise = torch.randn(self.config.latent_shape, generator=generator, device="cpu")
            uniforms = torch.rand(self.config.max_length, generator=generator, device="cpu")
            jobs.append(Job(item, noise, uniforms))
        return jobs

    def draft(
        self, jobs: list[Job], topics: Mapping[str, bool] | None = None, precision: str = "fp32"
    ) -> list[Draft]:
        """topics: names that every draft is to take up (True), or is not to be asked for."""
        wanted = {self.known_name(name): on for name, on in (topics or {}).items()}
        if self.model is None:
            return [Draft(self.library.nearest_report(job.news), {}) for job in jobs]
        sizes = [len(job.news) for job in jobs]
        return write_all(self.model, jobs, sizes, partial(self.draft_batch, wanted), precision)

    def topic_names(self) -> Sequence[str]:
        """The names that a draft can be asked for, commonest first."""
        if self.model is None or not self.config.topic_plan:
            raise UserError("this run does not write from topics; train DeVTI with --topic-plan")
        return list(dict.fromkeys(self.model.vocab.names))

    def known_name(self, name: str) -> str:
        """The run's own spelling of a topic."""
        names = self.topic_names()
        known = {folded(own): own for own in reversed(names)}
        if name in names or folded(name) in known:
            return name if name in names else known[folded(name)]
        alike = difflib.get_close_matches(folded(name), known, n=5, cutoff=0.3)
        if alike:
            advice = f"the nearest are {', '.join(map(known.__getitem__, alike))}"
        else:
            advice = f"the commonest are {', '.join(names[:8])}"
        raise UserError(f"{name[:40]!r} is not one of this run's topics; {advice}")

    def encode(self, pair: Pair) -> Example:
        """A pair as tensors, without its topics."""
        assert self.model is not None
        vocab = self.model.vocab
        return vocab.with_bert(vocab.encode(pair, [], self.library), pair, self.bert)

    def batch_of(self, pairs: list[Pair]) -> Example:
        assert self.model is not None
        batch = collate(list(map(self.encode, pairs)), device_of(self.model))
        return self.model.read(batch) if isinstance(self.model, ReportModel) else batch

    @torch.inference_mode()
    def draft_batch(
        self, wanted: Mapping[str, bool], model: ReportModel, jobs: list[Job]
    ) -> list[Draft]:
        """Eq. 2, as in `DeVTI.generate`, with the choice of topics between z and the text."""
        news, noise, uniforms, sources = zip(*jobs, strict=True)
        batch, z, device = self.batch_of([Pair(item, "") for item in news]), None, device_of(model)
        if self.config.latent_shape[0]:
            source = self.batch_of(list(sources)) if sources[0] else batch
            q = model.posterior(source) if sources[0] and sources[0].report else model.prior(source)
            z = q.sample(self.config.spread * torch.stack(noise).to(device))
        topics: list[dict[str, float]] = [{} for _ in jobs]
        if z is not None and self.config.topic_plan:
            batch, topics = plan(cast(DeVTI, model), batch, z, wanted)
        written = model.write(batch, z, torch.stack(uniforms).to(device))
        texts = (" ".join(model.vocab.tokens.decode(ids).split()) for ids in written)
        return list(map(Draft, texts, topics))


def plan(
    model: DeVTI, batch: Example, z: Tensor, wanted: Mapping[str, bool]
) -> tuple[Example, list[dict[str, float]]]:
    """The batch with a plan for each draft, and the topics in each plan."""
    names, p = model.vocab.names, model.topic_probabilities(z)  # (B, N)
    chosen = choose_topics(p)
    for n, name in enumerate(names):
        if name in wanted:
            chosen[:, n] = wanted[name]
    topics = []
    for row, asked in zip(p.tolist(), chosen.tolist(), strict=True):
        # Labels such as "profit, positive" and "profit, neutral" share a name. The likelier counts.
        named: dict[str, float] = {}
        for probability, name in sorted(
            compress(zip(row, names, strict=True), asked), reverse=True
        ):
            named.setdefault(name, probability)
        topics.append(named)
    return model.planned(batch, chosen), topics


# ---- Blanking the figures that a draft has made up.
#
# Extension: a report is full of forecasts and price targets, and the model writes those as
# readily as any other word. It also copies a figure from the news and hangs it on something else.
# A reader might act on either, so a figure stays only if the news has the same amount, in the same
# unit, said of the same thing. The reading is by rules, and where they are unsure it is blanked.

BLANK = "____"
# Full-width forms become ASCII and capitals small, one character for one, so that offsets hold.
PLAIN = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans("−–—〜￥", "---~¥")
PLAIN |= {code + shift: code + 32 for code in range(65, 91) for shift in (0, 0xFEE0)}
MOST_CANDIDATES = 50  # figures of one amount that are tried, so that time stays linear

SMALL = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen
"""
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
ENGLISH = {word: n for n, word in enumerate(SMALL.split())}
ENGLISH |= {word: 10 * n for n, word in enumerate(TENS.split(), 2)}
ENGLISH |= {"hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
ENGLISH |= {"trillion": 10**12}
NUMERALS = ENGLISH | {c: n for n, c in enumerate("零一二三四五六七八九十")}
NUMERALS |= {"〇": 0, "两": 2, "百": 100, "千": 10**3, "万": 10**4, "亿": 10**8}
NUMERALS |= {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}

# Each unit's names, separated by "/" from the next unit's.
RATIOS = """
    % percent per_cent 成 / 个百分点 百分点 pct ppt pp percentage_point / 个基点 基点 bp
    basis_point / 倍 x time fold
"""
AMOUNTS = """
    元 块 yuan rmb ¥ / 美元 美金 dollar usd $ / 港元 港币 hkd hk$ / 欧元 euro € / 英镑 pound £ /
    日元 yen / 吨 ton tonne / 平方米 平米 / 千瓦 kw / 兆瓦 mw / gw / gwh / 公里 km / 公斤 kg / 辆
    台 / 家 / 股 / 人 名 / 户 / 件 / 套 / 艘 / 架 / 桶 / 亩 / 头 / 箱 / cent
"""
COUNTERS = "个月 / 个 / 次 / 项 / 条 / 天 / 年 / 月 / 日 号"  # 三个 and 两年 are plain wording


def _by_first_name(groups: str, separator: str = "/") -> dict[str, str]:
    """The first name in each group, for each name in it."""
    lists = (group.split() for group in groups.split(separator))
    return {name.replace("_", " "): names[0] for names in lists for name in names}


def _any_of(phrases: list[str]) -> str:
    """A pattern for the longest of the phrases. An English one is a whole word, or its plural."""
    return "|".join(
        rf"(?<![a-z]){re.escape(p)}s?(?![a-z])"
        if p[-1].isascii() and p[-1].isalnum()
        else re.escape(p)
        for p in sorted(phrases, key=len, reverse=True)
    )


UNITS = _by_first_name(f"{RATIOS} / {AMOUNTS} / {COUNTERS}")
RATIO_UNITS, COUNTER_UNITS = (set(_by_first_name(units).values()) for units in (RATIOS, COUNTERS))
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
MONTH = "january|february|march|april|june|july|august|september|october|november|december|sept|"
MONTH += "|".join(MONTHS)
WORD = rf"(?:{'|'.join(ENGLISH)})\b"
HAN_DIGIT = "[零〇一二两三四五六七八九]"
SCALE = r"[十百千万亿]{1,3}(?!瓦)|(?:hundred|thousand|[mb]illion|trillion|[mb]n?|k)(?![a-z])"
# What has digits or numerals in it, but is no figure.
NAMES = [
    # List numbering, at the start of a clause.
    r"(?:^|(?<=[。;:,!?\n])|(?<=[。;:.!?] ))[1-9](?:\)|、(?!\d)|\.(?!\d|$)|[、.](?=20\d\d))|\(\d\)",
    # M2, H1N1 and PM2.5, but not EPS0.35 or a number with a unit.
    r"(?<![a-z])(?!eps|pe|pb|roe|rmb|usd|hkd|[cp]pi|pmi|gdp)[a-z]++\d[a-z\d]*+(?:\.\d+)?+"
    r"(?![%元倍万亿])",
    r"\d[gdkcsa](?![a-z])|\d[qh]\d*(?![a-z])|[1-4](?: ?季|(?:st|nd|rd|th)[ -]quarter)|10-[kq]\b",
    r"(?:[图表双]|figure |table |沪深|中证|上证|标普|s&p ?|covid-|工业(?=4\.0))"
    r"\d+(?:\.\d)?+(?![\d%])",
    r"第[一二三四五六七八九十]+|十[一二三四]五|十[八九]大|二十大|双十[一二]|十一(?=[黄长假期])|三六[零〇]",
    r"千万(?=[不别要])|一成不变|千家万户|千方百计|百家争鸣|[一二三]元(?=[化材锂催结电正前股])",
]
# A name, or a number with whatever it has of a month, sign, currency, denominator, scale and unit.
NUMBER = re.compile(
    rf"""(?P<name>(?-x:{"|".join(NAMES)}))
    | (?P<month>\b(?:{MONTH})\.?\ (?=\d\d?(?![\d%]|\.\d)))?
      (?P<sign>(?<![\d%a-z元万亿倍年月日])(?<![\d%]\ )[-+])?
      (?:(?P<currency>hk\$|[$¥€£]|rmb|usd|hkd)\ ?)?
      (?:(?P<whole>[二三四五六七八九十百千万])分之)?
      (?P<number>\d+(?:,\d{{3}}(?!\d))*(?:\.\d+)?
        | (?:{HAN_DIGIT}|[十百千]|万(?=亿))(?:{HAN_DIGIT}|[十百千万亿]|点(?={HAN_DIGIT})){{0,30}}
        | \b{WORD}(?:(?:[ -]|\ point\ |(?<=hundred)\ and\ ){WORD}){{0,12}})
      (?:\ ?[多余几]?(?P<scale>{SCALE}))?
      (?:[ -]?[多余几]?(?!成[本为长功立员都品交熟]|股[份东权价]|人民)
        (?P<unit>{_any_of(list(UNITS))}))?
      (?P<month_after>(?:st|nd|rd|th)?\ (?:{MONTH})\b)?""",
    re.VERBOSE,
)
JOINT = re.compile(r" ?(?:[-~至到、/和及与]|--|to|,? ?and) ?")  # within a range or a list
YEAR = re.compile(r"(?:19[89]|20[0-4])\d")

# What each known phrase is, and the name that it shares with its synonyms.
PHRASES = {
    phrase.replace("_", " "): (kind, name)
    for kind, names in {
        "filler": dict.fromkeys(lexicon.FILLER_WORDS.split(), ""),
        "forecast": dict.fromkeys(lexicon.FORECASTS.split(), ""),
        "part": _by_first_name(lexicon.PARTS),
        "move": {word: move for move, words in lexicon.MOVES.items() for word in words.split()},
        **{kind: _by_first_name(values) for kind, values in lexicon.CIRCUMSTANCES.items()},
        "indicator": {word: word for word in lexicon.SEEDS["Indicator"].lower().split()}
        | _by_first_name(lexicon.SYNONYMS, "\n"),
        "comma": dict.fromkeys(",:", ""),
        "stop": dict.fromkeys(["。", ";", "!", "?", ". ", "\n"], ""),
    }.items()
    for phrase, name in names.items()
}
MOVE = _any_of(" ".join(lexicon.MOVES[move] for move in ("up", "down")).split())
# After a figure may come its direction ("a 5% rise"), or a link to its subject ("5% of sales").
TRAILING_MOVE = re.compile(rf"的[^,。;]{{0,8}}?(?:{MOVE})| (?:(?!and |but |then )\w+ )?(?:{MOVE})")
LINK = re.compile(rf"(?:左右|以上)?的|(?=股[权份])| (?:(?:{MOVE}) in|of) (?:the |its )?")
TOKEN = re.compile(
    r"(?:[较比]|\b(?:than|with|versus) )\d[-\d年月 ]*"  # the time that a figure is compared with
    rf"|(?P<phrase>{_any_of(list(PHRASES))})|(?<!\d)(?P<year>(?:19|20)\d\d|\d\d(?= ?年))"
    r"|(?<!\d)(?P<month>(?:\d\d?-)?\d\d?) ?月(?! ?\d)|(?P<english>[a-z]+\d*)|(?P<han>[^\W\d_])"
)
NAMING, TIMES = ("word", "indicator", "part"), ("period", "year", "month", "forecast")
SIGNS = {"-": "down", "+": "up"}
Token = tuple[str, str]  # a kind, such as "indicator" or "move", and a name


class Number(NamedTuple):
    """A number as it is written, without what it is said of."""

    start: int  # with its sign, currency and unit
    end: int
    digits: tuple[int, int]  # the part to blank
    value: Decimal
    scale: Decimal | None
    unit: str  # a date's is 年, 月, or its month and 日
    sign: str

    @property
    def amount(self) -> Decimal:
        return self.value * (self.scale or 1)

    @property
    def is_date(self) -> bool:
        return self.unit.endswith(("年", "月", "日")) and self.unit != "个月"


@dataclass(frozen=True)
class Subject:
    """What a figure is said of. Words are English words, or pairs of Chinese characters."""

    head: str = ""  # an indicator's first name, or else the last word
    modifier: str = ""  # the word just before the head, as in "cement output"
    words: frozenset[str] = frozenset()  # all those of the clause
    parts: frozenset[str] = frozenset()  # such as "overseas"
    is_indicator: bool = False


@dataclass
class Figure:
    """A number, and what the text says of it."""

    number: Number
    subject: Subject = Subject()
    move: str = "level"  # or "up" or "down"
    circumstances: dict[str, str] = field(default_factory=dict)


def number_value(text: str) -> Decimal:
    """The value of 1,200.5, 一千二百点五, 二〇二〇 or "twelve hundred point five"."""
    if text[0].isdecimal():
        return Decimal(text.replace(",", ""))
    whole, *decimals = (
        [NUMERALS[word] for word in re.findall(r"[a-z]+|\w", part) if word != "and"]
        for part in re.split("点|point", text)
    )
    terms: list[Decimal] = []
    for n in whole:
        if n < 100 and (n != 10 or text.isascii()):
            is_next_digit = terms and max(whole) < 10  # as in a year
            terms.append(10 * terms.pop() + n if is_next_digit else Decimal(n))
        else:  # 十, 万 or "million" multiplies all the smaller terms before it
            smaller = [term for term in terms if term < n]
            terms = [term for term in terms if term >= n] + [Decimal(sum(smaller) or 1) * n]
    value = Decimal(sum(terms))
    for place, n in enumerate(decimals[0] if decimals else [], 1):
        value = value + Decimal(n) / 10**place if n < 10 else value * n
    return value


def read_number(match: re.Match[str]) -> Number | None:
    """None for a name, an idiom, or a numeral that is only wording, as in 一家 and "one of"."""
    if match["name"]:
        return None
    text, written = match["number"], match["unit"] or match["currency"] or ""
    value, unit = number_value(text), UNITS.get(written) or UNITS.get(written[:-1], "")
    scale = number_value(match["scale"]) if match["scale"] else None
    if match["whole"]:
        unit, scale = "%", 100 / number_value(match["whole"])
    elif written == "成":
        scale = Decimal(10)
    elif text in ("一", "one") and not scale and unit not in {*RATIO_UNITS, "元", "美元", "月"}:
        return None
    elif not text.isascii() and not scale and unit in {"", *COUNTER_UNITS} - {"月", "日"}:
        is_year = unit == "年" and value > 1900
        if not is_year and not re.search(".[十百千万亿]|十.|点", text):
            return None
    if month := match["month"] or (value < 32 and not unit and match["month_after"]):
        unit = f"{MONTHS.index(re.findall(MONTH, month)[0][:3]) + 1}月日"
    end = match.start("number") + (len(text.rstrip("万亿")) or 1)
    span = match.start("number"), end
    return Number(match.start(), match.end(), span, value, scale, unit, match["sign"] or "")


def read_numbers(text: str) -> list[Number]:
    """The numbers of a text, each with the unit that its neighbours imply."""
    numbers = [number for match in NUMBER.finditer(text) if (number := read_number(match))]
    # In 1-9月 and 1.2、1.5亿元, the last number's unit serves for all.
    for i in reversed(range(len(numbers) - 1)):
        number, following = numbers[i : i + 2]
        is_year = YEAR.fullmatch(text, number.start, number.end) and following.value < 1000
        if not number.unit and not is_year and JOINT.fullmatch(text, number.end, following.start):
            numbers[i] = number._replace(unit=following.unit, scale=number.scale or following.scale)
    month = ""
    for i, number in enumerate(numbers):
        before, unit = text[max(number.start - 8, 0) : number.start], number.unit
        if not unit and YEAR.fullmatch(text, number.start, number.end):
            numbers[i] = number._replace(unit="年")
        elif unit == "年" and number.digits[1] - number.digits[0] == 2:
            numbers[i] = number._replace(value=2000 + number.value)
        elif unit == "日" or (not unit and re.search(r"\d{4}[-/]\d\d?[-/]$", before)):
            numbers[i] = number._replace(unit=f"{month}日")
        elif unit == "月" or (not unit and re.search(r"\d{4}[-/]$", before)):
            numbers[i], month = number._replace(unit="月"), f"{number.value}月"
    return numbers


def read_tokens(text: str) -> list[Token]:
    """The known phrases of a text, its times, and its other words."""
    tokens, previous = list[Token](), None
    for match in TOKEN.finditer(re.sub("的|实现|['’]s\\b", "", text)):
        kind, word = match.lastgroup, match[0]
        if kind == "phrase":
            tokens.append(PHRASES.get(word) or PHRASES[word[:-1]])
        elif kind in ("year", "month"):
            tokens.append((kind, match[kind].removeprefix("20") if kind == "year" else match[kind]))
        elif kind == "english" and not word.endswith(("ed", "ly")):  # not verbs and adverbs
            tokens.append(("word", word.removesuffix("s")))
        elif kind == "han" and previous:
            tokens.append(("word", previous + word))
        previous = word if kind == "han" else None
    return tokens


def read_subjects(tokens: list[Token]) -> list[Subject]:
    """Each thing that a clause names, in order."""
    words = frozenset(name for kind, name in tokens if kind in ("word", "indicator"))
    parts = frozenset(name for kind, name in tokens if kind == "part")
    subjects = []
    for i, (kind, name) in enumerate(tokens):
        if kind in ("word", "indicator"):
            # Pairs of characters overlap, so the pair before a pair is two tokens back.
            step = 2 if kind == "word" and not name.isascii() else 1
            before = tokens[max(i - step, 0) : i]
            is_modified = len(before) == step and all(k in ("word", "indicator") for k, _ in before)
            modifier = before[0][1] if is_modified else ""
            subjects.append(Subject(name, modifier, words, parts, kind == "indicator"))
    return subjects


def read_runs(text: str, numbers: list[Number]) -> list[list[Number]]:
    """The numbers in ranges and lists, such as "5% and 7%". Most stand alone."""
    runs: list[list[Number]] = []
    for number in numbers:
        last = runs[-1][-1] if runs else None
        if last and last.unit == number.unit and JOINT.fullmatch(text, last.end, number.start):
            runs[-1].append(number)
        else:
            runs.append([number])
    return runs


def split_clauses(tokens: list[Token]) -> list[list[Token]]:
    """Each clause with the mark that ends it. The last, which may be empty, has none."""
    clauses: list[list[Token]] = [[]]
    for token in tokens:
        clauses[-1].append(token)
        if token[0] in ("comma", "stop"):
            clauses.append([])
    return clauses


def read_move(clause: list[Token], after: str) -> str:
    """Whether the figure at the end of a clause is a rise, a fall or a level."""
    trailing = TRAILING_MOVE.match(after)  # as in "a 5% rise"
    tokens = read_tokens(trailing[0]) if trailing else clause
    return next((name for kind, name in reversed(tokens) if kind == "move"), "level")


def own_subjects(clause: list[Token], after: str, counts: bool) -> list[Subject]:
    """What a figure's own clause names, which may follow it: 25倍PE, "a 5% rise in profit".

    counts: whether the figure could be a count of the next word, as in "50 stores".
    """
    named, link = read_subjects(clause), LINK.match(after)
    tokens = read_tokens(after[link.end() if link else 0 :])
    following = read_subjects(list(takewhile(lambda token: token[0] in NAMING, tokens)))
    if following and following[0].is_indicator:
        following = following[:1]
    elif not (link or counts):
        return named
    # After 收入5亿, an indicator that has a figure of its own is not this one's.
    has_indicator = any(subject.is_indicator for subject in named)
    if not following or (has_indicator and not (following[-1].is_indicator and link)):
        return named
    return [replace(following[-1], words=following[-1].words.union(*(s.words for s in named[:1])))]


def read_figures(text: str) -> Iterator[Figure]:
    """Each number of a text, with what is said of it."""
    text = text.translate(PLAIN)
    numbers = read_numbers(text)
    yield from (Figure(number) for number in numbers if number.is_date)
    runs = read_runs(text, [number for number in numbers if not number.is_date])
    edges = [0, *(edge for run in runs for edge in (run[0].start, run[-1].end)), len(text)]
    gaps = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    subject, indicators, circumstances = Subject(), list[Subject](), dict[str, str]()
    for run, (before, after) in zip(runs, pairwise(gaps), strict=True):
        # A clause that names nothing, such as 同比增长5%, goes on with the last figure's subject,
        # unless an indicator or a new sentence has come between.
        *earlier, clause = split_clauses(read_tokens(before))
        follows_figure = run is not runs[0]
        for tokens in earlier:
            named = read_subjects(tokens)
            if named and (named[-1].is_indicator or not follows_figure):
                subject = named[-1]
            indicators += [s for s in named if s.is_indicator]
            circumstances |= {kind: name for kind, name in tokens if kind in TIMES}
            if tokens[-1][0] == "stop":
                indicators, follows_figure = [], False
                circumstances = {"forecast": "earlier"} if "forecast" in circumstances else {}
        # English may give the time afterwards: "rose 5% year on year in 2020".
        rest = split_clauses(read_tokens(after))[0] if after.isascii() else []
        circumstances |= {kind: name for kind, name in clause if kind in TIMES}
        own_time = {kind: name for kind, name in rest if kind in ("year", "period", "basis")}
        own_time |= {kind: name for kind, name in clause if kind in ("year", "period", "basis")}

        move = read_move(clause, after)
        counts = move == "level" and run[0].unit not in RATIO_UNITS
        named = own_subjects(clause, after, counts and bool(run[0].unit or after.isascii()))
        indicators += [s for s in named if s.is_indicator]
        parts = {name for kind, name in clause if kind == "part"}
        subject = named[-1] if named else subject
        subject = replace(subject, parts=subject.parts | parts)

        # "Revenue and profit rose 5% and 7%" pairs each figure with an indicator.
        is_list = not re.search("[-~至到]|to", text[run[0].end : run[-1].start])
        in_turn = is_list and len(indicators) >= len(run) > 1 and len(named) != 1
        subjects = indicators[-len(run) :] if in_turn else [subject] * len(run)
        for number, own in zip(run, subjects, strict=True):
            yield Figure(number, own, SIGNS.get(number.sign, move), circumstances | own_time)


def same_thing(ours: Subject, theirs: Subject, news: set[str]) -> bool:
    """Whether a draft's subject is that of the news. `news` holds all the words of the news."""
    if not ours.head:  # the draft names nothing, so it names nothing wrong
        return True
    by_name = ours.is_indicator or theirs.is_indicator
    shared = ours.head in theirs.words or theirs.head in ours.words
    same_head = ours.head == theirs.head if by_name else shared
    known = theirs.words if theirs.modifier else news
    return (
        same_head and ours.parts == theirs.parts and (not ours.modifier or ours.modifier in known)
    )


def supports(theirs: Figure, ours: Figure, news: set[str]) -> bool:
    """Whether a figure of the news, of the same amount, is the one that a draft gives."""
    units = {ours.number.unit, theirs.number.unit}
    if ours.number.is_date or theirs.number.is_date:
        return len(units) == 1 or (ours.number.unit == "日" and theirs.number.unit.endswith("日"))
    # A unit may be left out, as in 1.2亿 for 1.2亿元, but 5 is never 5%.
    same_unit = len(units) == 1 or ("" in units and not units & RATIO_UNITS)
    given, said = theirs.circumstances, ours.circumstances
    same_time = all(
        given.get(kind, name) == name for kind, name in said.items() if kind != "forecast"
    )
    new_forecast = said.get("forecast") == "" and "forecast" not in given
    same_claim = ours.move == theirs.move and same_time and not new_forecast
    return same_unit and same_claim and same_thing(ours.subject, theirs.subject, news)


def judge_figures(report: str, news: str) -> Iterator[tuple[int, int, bool]]:
    """Where each figure's digits start and end in the report, and whether the news gives it."""
    given = defaultdict(list)
    for figure in read_figures(news):
        given[figure.number.amount].append(figure)
    words = {name for _, name in read_tokens(news.translate(PLAIN))}
    for figure in read_figures(report):
        # An English sentence may be about another company, which its capitals show.
        sentence = report[max(figure.number.start - 200, 0) : figure.number.start].split(". ")[-1]
        names = read_tokens(" ".join(re.findall(r"(?<=\w )[A-Z][a-z]+", sentence)).lower())
        known_names = figure.number.is_date or all(n in words for k, n in names if k == "word")
        candidates = given[figure.number.amount][:MOST_CANDIDATES]
        confirmed = known_names and any(supports(theirs, figure, words) for theirs in candidates)
        yield *figure.number.digits, confirmed


def blank_figures(report: str, news: str) -> str:
    """Replace each figure that the news does not give: the model can only have made it up."""
    blanked = list(report)
    for start, end, confirmed in judge_figures(report, news):
        if not confirmed:
            blanked[start:end] = [BLANK] + [""] * (end - start - 1)
    return "".join(blanked)


def check_figures(news: str, report: str) -> list[Checked]:
    """The same verdicts in the fact checker's form. A figure that the news lacks may be true."""
    starts, claims = [word.start() for word in re.finditer(r"\S+", report)], []
    for start, end, confirmed in sorted(judge_figures(report, news)):
        span, value = (
            (bisect_right(starts, start) - 1, bisect_right(starts, end - 1)),
            report[start:end],
        )
        held = value if confirmed else None
        claims.append(Claim(*span, None, "NEWS-FIGURE", value, held, confirmed or None))
    return [Checked(0, len(starts), claims)] if starts else []
