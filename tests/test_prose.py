"""Tokens and sentences, typed and tokenised."""

import random
import time

import pytest
from conftest import real

from d2t.files import read_lines
from d2t.prose import detokenize, samples, split_sentences, tokenize


@pytest.mark.parametrize(
    "marked",
    [
        "增长3.5%。|好！| Up 1.5.| Down",
        "业绩增长.|公司盈利;|维持评级.|2019年再涨",
        "增长3.5%.|公司(600519.SH).|排名No.1的茅台",
        "详见www.example.com.cn/a.html或新浪.com的公告.",
        "1.业绩增长...2.毛利率下降",
    ],
)
def test_running_text_is_split_at_the_bars(marked):
    assert split_sentences(marked.replace("|", "")) == [s.strip() for s in marked.split("|")]


@pytest.mark.parametrize(
    ("typed", "tokens"),
    [
        ("They're 4-2 (.667), at 7:30 p.m. today", "They 're 4 - 2 ( .667 ) , at 7:30 p.m. today"),
        ("Three-point shots cost $1,200.", "Three-point shots cost $ 1,200 ."),
        ("J. Ames Jr. passed to Dunn Jr.", "J. Ames Jr. passed to Dunn Jr ."),
        (
            "Dunn\u2014the Owls\u2019 star\u2014won 9\u20135!",
            "Dunn \u2014 the Owls ' star \u2014 won 9 - 5 !",
        ),
        ("He won . She won . We won . They lost.", "He won . She won . We won . They lost ."),
        ("He won, 9-5, at home .", "He won , 9 - 5 , at home ."),
        ("<unk> beat New_York", "<unk> beat New_York"),
        ("Jose\u0301 \u091c\u0940\u0924\u093e!", "Jose\u0301 \u091c\u0940\u0924\u093e !"),
        ("", ""),
    ],
)
def test_typed_text_is_split_as_rotowire_is(typed, tokens):
    assert tokenize(typed) == tokenize(tokens) == tokens.split()


@pytest.mark.parametrize("seed", range(10))
def test_tokenize_undoes_detokenize(seed):
    rng = random.Random(seed)
    words = "Owls|won|did n't|Dunn 's|Owls '|4 - 2|( 5 - 9 FG )|.500|45.5 %|All-Star|J.J.|O'Quinn"
    words += "|`` so ''|1.5 - point|3:20|Friday - the|out - of - bounds"
    for _ in range(50):
        parts = [w + rng.choice(["", "", " ,", " ."]) for w in rng.choices(words.split("|"), k=8)]
        text = " ".join([*parts, rng.choice(["today", "today ."])])
        assert tokenize(detokenize(text)) == text.split()


@pytest.mark.parametrize("name", ["rotowire/valid.ref.txt", "rw_fg/valid.ref.txt"])
def test_the_corpora_are_left_as_they_are(name):
    assert all(tokenize(text) == text.split() for text in read_lines(real(name)))


@pytest.mark.parametrize("unit", ["a", "A.", "a-", "a - ", "a_", "1,", '"', "'", " ", "涨", "涨."])
def test_long_odd_texts_take_linear_time(unit):
    text = unit * 40_000 + "x"  # work in the square of this length would take many seconds
    start = time.process_time()
    split_sentences(text)
    samples([detokenize(text), text], [text, text + " ."])
    assert time.process_time() - start < 3
