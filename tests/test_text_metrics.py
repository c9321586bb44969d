"""BLEU, ROUGE-L, CIDEr and DLD: by hand, against the published figures, and against the peers."""

import math
import random

import pytest
from conftest import real

from d2t import dld
from d2t.bleu import bleu
from d2t.cider import cider
from d2t.files import read_lines
from d2t.rouge import lcs_length, rouge_l
from d2t.text_scores import text_scores


def test_bleu_by_hand():
    # "the" is clipped to 2, so 4 of 5 words match; 2 of 4 pairs; 1 of 3 triples; no 4-gram.
    brevity = math.exp(1 - 6 / 5)
    expected = [4 / 5, (4 / 5 * 2 / 4) ** (1 / 2), (4 / 5 * 2 / 4 * 1 / 3) ** (1 / 3), 0]
    scores = bleu(["the the the cat sat"], ["the cat sat on the mat"])
    assert scores == pytest.approx([100 * brevity * e for e in expected])


def test_bleu_takes_the_shorter_of_two_equally_close_references():
    assert bleu(["a b c"], [["a b c d", "a b"]])[0] == pytest.approx(100)


def test_rouge_l_by_hand():
    p, r = 3 / 4, 3 / 6  # the longest common subsequence is "a c d"
    assert rouge_l(["a x c d"], ["a b c e d f"]) == pytest.approx(
        100 * 2.44 * p * r / (r + 1.44 * p)
    )


def test_cider_by_hand():
    # "a" is in both references, so it weighs nothing. The first text is its reference: cosine 1
    # for n = 1 and 2, and it has no longer n-grams. The second shares only "a".
    assert cider(["a b", "a x"], ["a b", "a c"]) == pytest.approx(1000 * (2 / 4 + 0) / 2)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rotowire_test", [47.7500, 17.9614, 28.1113, 4.0848]),
        ("rotowire_valid", [46.9185, 17.6778, 28.3242, 5.5163]),
        ("rw_fg_test", [52.0766, 24.5241, 35.0475, 15.5064]),
        ("rw_fg_valid", [51.9050, 24.6177, 35.3344, 15.2978]),
    ],
)
def test_the_authors_outputs_get_the_reference_values(name, expected):
    data, split = name.rsplit("_", 1)
    files = real(f"outputs/{name}.li2021.txt"), real(f"{data}/{split}.ref.txt")
    scores = text_scores(*map(read_lines, files))
    assert [round(scores[k], 4) for k in ("bleu_1", "bleu_4", "rouge_l", "cider")] == expected


def random_corpus(seed):
    rng = random.Random(seed)
    words = rng.choice(["ab", "abcde", "abcdefghijklmnop.,"])

    def text(shortest):
        return " ".join(rng.choices(words, k=rng.randint(shortest, 25)))

    size = rng.randint(3, 12)
    references = [[text(1) for _ in range(rng.randint(1, 3))] for _ in range(size)]
    return [text(0) for _ in range(size)], references


@pytest.mark.parametrize("seed", range(30))
def test_agreement_with_the_peers(seed):
    sacrebleu = pytest.importorskip("sacrebleu")
    coco_cider = pytest.importorskip("pycocoevalcap.cider.cider").Cider()
    coco_rouge = pytest.importorskip("pycocoevalcap.rouge.rouge").Rouge()
    hypotheses, references = random_corpus(seed)

    streams = [[[*refs, None, None][k] for refs in references] for k in range(3)]
    for n, ours in enumerate(bleu(hypotheses, references), 1):
        peer = sacrebleu.BLEU(tokenize="none", smooth_method="none", max_ngram_order=n)
        assert ours == pytest.approx(peer.corpus_score(hypotheses, streams).score)
    coco = dict(enumerate(references)), {i: [text] for i, text in enumerate(hypotheses)}
    assert rouge_l(hypotheses, references) == pytest.approx(
        100 * coco_rouge.compute_score(*coco)[0]
    )
    assert cider(hypotheses, references) == pytest.approx(100 * coco_cider.compute_score(*coco)[0])


def test_a_huge_vocabulary_does_not_overflow():
    # With 2^16 words and 2 texts, four digits and the text's would wrap around 2^64, and lose
    # the first word's top bit: (32768, 1, 2, 3) would match (0, 1, 2, 3).
    words = [f"w{i}" for i in range(2**16)]
    hypothesis = " ".join([*words, "w32768 w1 w2 w3"])
    precisions = [4 / 65540, 3 / 65539, 2 / 65538, 1 / 65537]
    assert bleu([hypothesis], ["w0 w1 w2 w3"])[3] == pytest.approx(
        100 * math.prod(precisions) ** 0.25
    )
    assert bleu([hypothesis], ["w5 w32768 w1 w2 w3 w0 w1 w2 w3"])[3] > 0
    assert bleu([" ".join(words)], ["w32768 w1 w2 w3"])[3] == 0


def test_chinese_is_scored_by_character_whatever_its_spaces():
    scores = text_scores(["净利润 增长 12%", "收入下降"], ["净利润增长12%", "收入 上升"])
    assert scores["bleu_1"] == pytest.approx(100 * 10 / 12)
    assert scores["signature"].startswith("tokens:character")


def test_empty_and_punctuation_only_texts_count():
    scores = text_scores(["a b c d", "", ". , !"], ["a b c d", "e f", "g h"])
    assert scores["rouge_l"] == pytest.approx(100 / 3) and scores["cider"] == pytest.approx(
        1000 / 3
    )
    assert scores["bleu_1"] == pytest.approx(100 * 4 / 7 * math.exp(1 - 8 / 7))
    assert text_scores(["", ""], ["a", "b"])["bleu_4"] == 0


def test_a_lone_samples_cider_is_undefined_and_says_why(caplog):
    assert text_scores(["a b"], ["a b"])["cider"] is None
    assert "two or more" in caplog.text


@pytest.mark.parametrize(
    ("hypotheses", "references"),
    [
        (["a", "b"], ["a"]),
        (["a", "b"], [["a", "b"]]),  # sacrebleu's nesting
        ([["a", "b"]], ["a b"]),  # token lists
        (["a b"], [[["a", "b"]]]),
        (["the cat sat", "a dog ran"], [["the", "cat", "sat"], ["a", "dog", "ran"]]),
        ("ab", "ab"),
        (["a"], [" "]),
        (["a"], [[]]),
        ([], []),
    ],
)
@pytest.mark.parametrize("metric", [bleu, rouge_l, cider])
def test_misshapen_input_gets_no_score(metric, hypotheses, references):
    with pytest.raises(ValueError, match=r"\w"):
        metric(hypotheses, references)


def test_the_bootstrap_interval_narrows_with_the_root_of_the_size():
    hypotheses, references = (["a b c d e", "a b c x y"] * 20, ["a b c d e"] * 40)
    widths = []
    for copies in (1, 4):
        scores = text_scores(hypotheses * copies, references * copies, interval=True)
        low, high = scores["bleu_4_interval"]
        assert low < scores["bleu_4"] < high
        widths.append(high - low)
    assert widths[0] / widths[1] == pytest.approx(2, rel=0.15)


def test_lcs_against_the_textbook_table():
    rng = random.Random(0)
    for _ in range(200):
        a, b = (rng.choices("abcd", k=rng.randint(0, 70)) for _ in range(2))
        table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
        for i, x in enumerate(a):
            for j, y in enumerate(b):
                table[i + 1][j + 1] = (
                    table[i][j] + 1 if x == y else max(table[i][j + 1], table[i + 1][j])
                )
        assert lcs_length(a, b) == table[-1][-1]


@pytest.mark.parametrize(
    ("a", "b", "edits"),
    [("ca", "abc", 3), ("ab", "ba", 1), ("kitten", "sitting", 3), ("", "abc", 3), ("", "", 0)],
)
def test_dld_by_hand(a, b, edits):
    assert dld.distance(a, b) == dld.distance(b, a) == edits
    assert dld.similarity(a, b) == pytest.approx(1 - edits / max(len(a), len(b), 1))
