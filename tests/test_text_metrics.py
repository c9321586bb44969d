"""BLEU, ROUGE-L, CIDEr and DLD: by hand, against the published figures, and against the peers."""

import csv
import math
import random

import pytest
from conftest import real

from d2t import dld
from d2t.bleu import bleu, clipped_matches, fast_clipped_matches
from d2t.cider import cider
from d2t.files import read_lines
from d2t.prose import detokenize, samples
from d2t.rouge import fast_lcs_length, lcs_length, rouge_l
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


def test_the_plain_functions_by_hand():
    assert lcs_length("abcbdab", "bdcaba") == 4  # "bcba"
    # "a" is allowed twice, by the second reference, and not three times, by both together.
    assert clipped_matches(list("aaab"), [list("ab"), list("aa")], 1) == 2 + 1


@pytest.mark.parametrize("seed", range(30))
def test_the_fast_functions_equal_the_plain_ones(seed):
    corpus, _ = samples(*random_corpus(seed))
    plain = [[clipped_matches(*sample, n) for n in (1, 2, 3, 4)] for sample in corpus]
    assert fast_clipped_matches(corpus) == plain
    for hypothesis, references in corpus:
        for reference in references:
            assert fast_lcs_length(hypothesis, reference) == lcs_length(hypothesis, reference)


# Each is an output and its reference, typed and then tokenised.
FORMS = [
    ("The Owls (4-2) didn't trail, and won.", "The Owls ( 4 - 2 ) did n't trail , and won ."),
    (
        "The Owls (4-3) didn\u2019t trail, and lost.",
        "The Owls ( 4 - 3 ) did n't trail , and lost .",
    ),
    ("Dunn's three-point shot won it", "Dunn 's three - point shot won it"),
    ("Dunn's two-point shot won it", "Dunn 's two - point shot won it"),
    ('An All-Star said "we won" to Ames Jr..', "An All-Star said `` we won '' to Ames Jr. ."),
    ("An All-Star said \u201cwe lost\u201d to him.", 'An All-Star said " we lost " to him .'),
]


@pytest.mark.parametrize("seed", range(16))
def test_any_mix_of_typed_and_tokenised_texts_scores_alike(seed):
    rng = random.Random(seed)
    texts = [pair[0] for pair in FORMS] if seed == 0 else [rng.choice(pair) for pair in FORMS]
    tokenised = [pair[1] for pair in FORMS]
    scores = text_scores(texts[::2], texts[1::2])
    assert scores == text_scores(tokenised[::2], tokenised[1::2])
    # The outputs have 14, 8 and 11 tokens, of which 2, 1 and 3 are wrong. The references have 32.
    assert scores["bleu_1"] == pytest.approx(100 * 27 / 33)
    assert scores["signature"].startswith("tokens:word|tokenizer:rotowire|")
    for metric in bleu, rouge_l, cider:
        assert metric(texts[::2], texts[1::2]) == metric(tokenised[::2], tokenised[1::2])


@pytest.mark.parametrize(
    ("output", "reference", "tokenizer"),
    [
        ("A double-double in New York.", "A double_double in New_York .", "references"),
        ("A double double in New York .", "A double_double in New_York .", "references"),
        ("A double_double in New_York .", "A double_double in New_York.", "references"),
        ("A win for us in New_York .", "A win for us in New York.", "rotowire"),
        ("A win for us in New_York .", "A win for us in New York .", "rotowire"),
        ("It isn't family-friendly.", "It isn't family-friendly .", "references"),
        ("It isn't family-friendly .", "It is n't family - friendly .", "rotowire"),
        ("Then C.J . Brook didn\u2019t score .", "Then C.J. Brook didn't score.", "rotowire"),
    ],
)
def test_the_references_decide_what_is_one_token(output, reference, tokenizer):
    scores = text_scores([output], [reference])
    assert scores["bleu_4"] == pytest.approx(100)
    assert f"tokenizer:{tokenizer}|" in scores["signature"]


def test_a_stray_space_does_not_make_typed_references_a_tokenised_corpus():
    references = ["A well-known pub ."] + [f"Pub {i} is open." for i in range(20)]
    assert "tokenizer:rotowire" in text_scores(references, references)["signature"]


def test_the_authors_output_scores_alike_when_typed():
    files = real("outputs/rotowire_test.li2021.txt"), real("rotowire/test.ref.txt")
    outputs, references = map(read_lines, files)
    typed, typed_references = ([detokenize(t) for t in side] for side in (outputs, references))
    assert bleu(typed, references)[3] == pytest.approx(17.96, abs=0.03)
    assert bleu(typed, typed_references) == bleu(outputs, typed_references)
    assert bleu(typed, typed_references)[3] == pytest.approx(17.96, abs=0.03)


@pytest.mark.parametrize(("system", "expected"), [("tgen", 65.9272), ("slug", 66.1883)])
def test_e2e_tokenised_as_in_its_challenge_gets_sacrebleus_score(system, expected):
    split = pytest.importorskip("sacrebleu.tokenizers.tokenizer_13a").Tokenizer13a()
    references = {}
    for row in csv.DictReader(read_lines(real("e2e/testset_w_refs.csv"))):
        references.setdefault(row["mr"], []).append(split(row["ref"].lower()))
    outputs = [split(text.lower()) for text in read_lines(real(f"outputs/e2e_test.{system}.txt"))]
    assert round(bleu(outputs, list(references.values()))[3], 4) == expected


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["The O@@ wls won .", "Dunn sat ."], "outputs hold the subword mark @@"),
        (["▁The ▁O wls ▁won .", "▁Dunn ▁sat ."], "outputs hold the subword mark ▁"),
        (["the owls won .", "dunn sat ."], "outputs are all lower case"),
        (["The Owls won .", " "], "1 of 2 outputs are empty"),
        (["The Owls won .", "he sat ."], None),
    ],
)
def test_slips_that_lower_a_score_are_named_once(outputs, message, caplog):
    text_scores(outputs, ["The Owls won .", "Dunn sat ."])
    assert [message in logged for logged in caplog.messages] == ([True] if message else [])


def test_segmented_chinese_can_be_scored_by_word(caplog):
    outputs, references = ["净利润 增长 12%", "收入 下降"], ["利润 增长 12%", "收入 上升"]
    scores = text_scores(outputs, references, tokens="word")
    assert scores["bleu_1"] == pytest.approx(100 * 3 / 5) and not caplog.messages
    assert scores["signature"].startswith("tokens:word|")
    assert rouge_l(outputs, references, tokens="word") == pytest.approx(100 * (2 / 3 + 1 / 2) / 2)
    assert cider(outputs, references, tokens="word") == scores["cider"]
    assert bleu(outputs, references)[0] == pytest.approx(100 * 9 / 12)
    assert "does not compare" in caplog.text and "--tokens word" in caplog.text


@pytest.mark.parametrize(
    "text", ["公司净利润同比增长", "利 润 增 长 " * 6, "利润 " * 50 + "增长" * 11]
)
def test_chinese_that_is_not_segmented_cannot_be_scored_by_word(text, caplog):
    with pytest.raises(ValueError, match="outputs are not all segmented"):
        bleu([text], ["利润 增长"], tokens="word")
    with pytest.raises(ValueError, match="references are not all segmented"):
        bleu(["利润 增长"], [text], tokens="word")
    bleu([text], [text])
    assert "does not compare" in caplog.text and "--tokens" not in caplog.text


def test_english_can_be_scored_by_character_but_by_nothing_else():
    assert bleu(["ab cd"], ["abc x"], tokens="character")[0] == pytest.approx(75)
    with pytest.raises(ValueError, match="one of auto, word, character"):
        bleu(["a"], ["a"], tokens="words")


@pytest.mark.parametrize(
    ("a", "b", "edits"),
    [("ca", "abc", 3), ("ab", "ba", 1), ("kitten", "sitting", 3), ("", "abc", 3), ("", "", 0)],
)
def test_dld_by_hand(a, b, edits):
    assert dld.distance(a, b) == dld.distance(b, a) == edits
    assert dld.similarity(a, b) == pytest.approx(1 - edits / max(len(a), len(b), 1))
