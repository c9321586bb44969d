"""Reading pairs, and labelling them (appendix A.2)."""

import json
import random
from types import SimpleNamespace

import pytest
import torch
from conftest import real

from d2t import report_labels as lexicon
from d2t.config import LABEL_KINDS
from d2t.crf import Span, spans_of
from d2t.files import UserError
from d2t.report_data import Pair, open_pairs, read_news
from d2t.report_labels import (
    TYPES,
    Labeller,
    Matcher,
    features,
    learn,
    polarity,
    read_labelled,
    read_seeds,
    topic_scores,
    train_tagger,
)

CLEAN = 'news,reports,split\n甲 涨,"好， \n很好, yes",train\n乙跌,差,valid\n丙平,中,test\n'
CPU = torch.device("cpu")


def opened(tmp_path, text, encoding="utf-8"):
    (tmp_path / "pairs.csv").write_bytes(text.encode(encoding))
    return open_pairs(str(tmp_path / "pairs.csv"), encoding)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My data,,\n\n" + CLEAN.replace("news,reports", " News , REPORTS") + ",,\n\n",
        'id;split;reports;news\n1;Train;"好，很好, yes";甲涨\n2;dev;差;乙跌\n3;TEST;中;丙平',
        "news\treports\tsplit\n甲涨\t好，很好, yes\ttrain\n乙跌\t差\tvalid\n丙平\t中\ttest\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_csv_files_as_people_save_them(tmp_path, text, encoding):
    assert opened(tmp_path, text, encoding).splits == {
        "train": [Pair("甲涨", "好，很好, yes")], "valid": [Pair("乙跌", "差")],
        "test": [Pair("丙平", "中")],
    }  # fmt: skip


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("news,reports\n", "no rows"),
        ("news,reports\na,b\nc,\n", "row 3: its reports is empty"),
        ("news,reports\na,b, and more\n", "row 2: has more cells"),
        ('news,reports\na,"cut off', "broken CSV"),
        ("news,reports,split\na,b,other\n", "its split is 'other'"),
        ("news,reports\na," + "b" * 20_001, "the limit is 20000"),
    ],
    ids=range(7),
)
def test_a_bad_csv_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        opened(tmp_path, text)


def test_news_comes_as_a_csv_or_as_lines(tmp_path):
    (tmp_path / "a.csv").write_text('id,News\n1,"Up, 5%."\n2,Down.\n')
    (tmp_path / "a.txt").write_text("Up, 5%.\n\n Down.\n")
    assert read_news(tmp_path / "a.csv") == read_news(tmp_path / "a.txt") == ["Up, 5%.", "Down."]


def test_the_schema_is_fr2kgs():
    assert (len(TYPES), len(lexicon.RELATIONS)) == (10, 19) and set(lexicon.SEEDS) == set(TYPES)
    published = json.loads(real("finance/fr2kg_schema.json").read_text("utf-8"))["relationships"]
    ours = [
        (lexicon.CHINESE_TYPES[a], lexicon.CHINESE_TYPES[b]) for a, _, b, _ in lexicon.RELATIONS
    ]
    assert ours == [(a, b) for a, _, b in published]
    assert sum(map(len, read_seeds(real("finance/fr2kg_entities.json")).values())) == 862


def test_sentences_and_spans():
    assert spans_of([1, 2, 0, 2, 3, 3, 4, 2]) == [Span(0, 2, 0), Span(4, 5, 1), Span(5, 7, 1)]
    matcher = Matcher({"利润": 0, "净利润": 1, "PE": 2})
    assert matcher("净利润OPEC利润PE") == [Span(0, 3, 1), Span(4, 6, 0), Span(6, 7, 2)]


def test_labels_by_hand():
    seeds = {"甲公司": "Organization", "乙公司": "Organization", "净利润": "Indicator"}
    matcher, text = (
        Matcher({n: TYPES.index(t) for n, t in seeds.items()}),
        "甲公司收购乙公司。净利润下滑",
    )
    (labels,) = Labeller(matcher, train_tagger([text], matcher, None, CPU), None).label([text])
    entities = {
        "甲公司|Organization": "neutral",
        "乙公司|Organization": "neutral",
        "净利润|Indicator": "negative",
    }
    triples = dict.fromkeys(
        ["this report|concerns|甲公司", "this report|concerns|乙公司"], "neutral"
    )
    triples |= {"甲公司|merges with|乙公司": "neutral", "this report|uses|净利润": "negative"}
    assert (labels["E"], labels["ER"]) == (set(entities), set(triples))
    assert (labels["S-E"], labels["S-ER"]) == tuple(
        {*map("|".join, d.items())} for d in (entities, triples)
    )


def test_the_tagger_finds_a_name_that_is_no_seed():
    rng = random.Random(0)
    names = ["".join(rng.sample("甲乙丙丁戊己庚辛", 3)) for _ in range(30)]
    texts = [
        rng.choice(["今日{}发布年报。", "我们看好{}的前景。"]).format(name) for name in names * 3
    ]
    tagger = train_tagger(texts, Matcher(dict.fromkeys(names, 1)), None, CPU)
    assert tagger.tag(["我们看好子丑寅的前景。"]) == [[Span(4, 7, 1)]]


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("净利润增长。", "positive"), ("出口疲软。", "negative"), ("亏损收窄。", "positive"),
        ("需求未改善。", "negative"), ("收入增长，利润下滑。", "neutral"), ("开会。", "neutral"),
        ("Profit rose.", "positive"), ("The prose again.", "neutral"),
    ],
)  # fmt: skip
def test_sentiment_from_cues(sentence, expected):
    assert polarity(sentence) == expected


def test_the_threshold_is_nine_tenths():
    assert [polarity("ab", {features("ab")[0]: odds}) for odds in (2.19, 2.2, -2.2)] == [
        "neutral",
        "positive",
        "negative",
    ]


def test_sentiment_from_a_users_file():
    rows = "Text,Label\n" + "今天晴朗,positive\n今天暴雨,Negative\n今天周二,neutral\n" * 5
    learned = learn(read_labelled(rows, "file"))
    verdicts = [polarity(text, learned) for text in ("今天晴朗", "今天暴雨", "今天周二")]
    assert verdicts == ["positive", "negative", "neutral"]


def test_micro_f1_by_hand(caplog):
    def labels(*texts):
        return [dict.fromkeys(LABEL_KINDS, frozenset()) | {"E": set(text)} for text in texts]

    scores = topic_scores(labels("abc", "", "x"), labels("ab", "de", "y"))
    assert scores["entity_f1"] == pytest.approx(100 * 2 * 2 / (4 + 5))
    assert scores["relation_f1"] is None and "relation_f1 is undefined" in caplog.text


def test_no_seed_is_dropped(tmp_path, caplog):
    text = '{"机构": ["甲"], "brand": ["甲"], "Organization": ["乙"], "机构": [" 丙", 360]}'
    (tmp_path / "seeds.json").write_text(text, "utf-8")
    expected = {"Organization": ["甲", "乙", "丙", "360"], "Brand": ["甲"]}
    assert read_seeds(tmp_path / "seeds.json") == expected and "several types" in caplog.text
    tagger = SimpleNamespace(tag=lambda sentences: [[Span(1, 2, 0)]])
    labeller = Labeller(Matcher({"铜": TYPES.index("Product")}), tagger, None)
    assert list(labeller.entities(["铜价上涨"])) == [[("铜", "Product")]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"Risk": ["a"]}\n{"Brand": ["b"]}', "a single JSON object"),
        ('[{"Risk": ["a"]}]', "a single JSON object"),
        ('{"Risk": [["a", "b"]]}', "'Risk' must be a flat list"),
        ('{"Risk": [{"name": "a"}]}', "'Risk' must be a flat list"),
        ('{"Risk": {"a": 1}}', "'Risk' must be a flat list"),
        ('{"Risk": ["a", null]}', "'Risk' must be a flat list"),
        ('{"Firm": ["a"]}', "'Firm' is no entity type"),
    ],
)
def test_seeds_in_other_shapes_are_refused(tmp_path, text, message):
    (tmp_path / "seeds.json").write_text(text)
    with pytest.raises(UserError, match=message):
        read_seeds(tmp_path / "seeds.json")
