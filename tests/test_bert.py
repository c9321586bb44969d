"""Our BERT against `transformers`: a small random one, and the published Chinese one."""

import json
import os

import pytest
import torch
from conftest import script

from d2t.files import UserError
from d2t.report_data import bert_vectors
from d2t.report_labels import load_bert

transformers = pytest.importorskip("transformers")

TOKENS = "[PAD] [UNK] [CLS] [SEP] [MASK] 利 润 ， . % 1 ##2 pro ##fit cafe Pro rose fell".split()
TEXTS = [
    "利润，profit 12.1%",
    "Profit\tCafé 鑫 proz\u200bfit",
    "２０２０年GDP增长6.5％——“超预期”😀 A股",
]


def publish(folder, lower_case, safetensors=True):
    size = {"hidden_size": 12, "num_attention_heads": 3, "intermediate_size": 20}
    config = transformers.BertConfig(
        vocab_size=len(TOKENS), num_hidden_layers=2, max_position_embeddings=40, **size
    )
    model = transformers.BertForMaskedLM(config)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(TOKENS) + "\n", "utf-8")
    (folder / "tokenizer_config.json").write_text(f'{{"do_lower_case": {str(lower_case).lower()}}}')
    if not safetensors:
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return str(folder)


def assert_matches(name, **options):
    ours, tokenizer = load_bert(name), transformers.BertTokenizer.from_pretrained(name, **options)
    inputs = tokenizer(TEXTS, padding=True, return_tensors="pt")
    theirs = transformers.BertModel.from_pretrained(name).eval()(**inputs).last_hidden_state
    ids = [[i for i, _ in ours.wordpiece.encode(text)] for text in TEXTS]
    assert ids == tokenizer(TEXTS, add_special_tokens=False)["input_ids"]
    for vectors, expected in zip(ours.embed(ids), theirs, strict=True):
        torch.testing.assert_close(vectors, expected[1 : len(vectors) + 1], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("lower_case", "safetensors"), [(True, True), (False, False)])
def test_a_small_bert_matches(tmp_path, lower_case, safetensors):
    assert_matches(publish(tmp_path, lower_case, safetensors))


@pytest.mark.skipif(not os.environ.get("D2T_TEST_HUB"), reason="set D2T_TEST_HUB=1 to fetch 400 MB")
def test_the_published_chinese_bert_matches():
    assert_matches("google-bert/bert-base-chinese", do_lower_case=True)


def test_a_bert_with_no_capitals_reads_gdp_though_it_is_published_as_cased(tmp_path):
    publish(tmp_path, lower_case=False)
    tokens = [token if token.startswith("[") else token.lower() for token in TOKENS[:-1]]
    (tmp_path / "vocab.txt").write_text("\n".join([*tokens, "gdp"]), "utf-8")
    assert load_bert(str(tmp_path)).wordpiece.encode("GDP") == [(len(tokens), 0)]


def test_the_gaussians_read_a_vector_for_each_of_berts_tokens(tmp_path):
    bert, text = load_bert(publish(tmp_path, True)), "公司。公司的。"
    by_token, by_sentence = (bert_vectors(bert, text, each) for each in (True, False))
    (expected,) = bert.embed([[i for i, _ in bert.wordpiece.encode(text)]])
    assert torch.equal(by_token, expected.half()) and (len(by_token), len(by_sentence)) == (7, 2)


def test_a_long_text_is_read_whole(tmp_path):
    bert, ids = load_bert(publish(tmp_path, True)), torch.randint(5, 15, (90,)).tolist()
    whole, last_window, empty = bert.embed([ids, ids[60:], []])
    assert (len(whole), len(empty)) == (90, 0)
    torch.testing.assert_close(whole[60:], last_window)


def test_a_damaged_model_is_named(tmp_path):
    publish(tmp_path, True)
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-500])
    with pytest.raises(UserError, match="damaged"):
        load_bert(str(tmp_path))


def test_relative_positions_are_refused(tmp_path):
    publish(tmp_path, True)
    config = tmp_path / "config.json"
    relative = json.loads(config.read_text()) | {"position_embedding_type": "relative_key"}
    config.write_text(json.dumps(relative))
    with pytest.raises(UserError, match="position_embedding_type is 'relative_key'"):
        load_bert(str(tmp_path))


def test_a_run_with_bert_needs_nothing_else_afterwards(tmp_path):
    publish(tmp_path / "bert", True)
    brief = "--max-steps 3 --max-length 8 --out run --bert bert".split()
    script("train_report.py", *brief, cwd=tmp_path)
    assert "from_bert.weight" in torch.load(tmp_path / "run" / "best.pt")
    (tmp_path / "bert").rename(tmp_path / "gone")
    (tmp_path / "news.txt").write_text("Profit rose.\nProfit fell.\n")
    done = script("eval.py", "generate", "--run", "run", "--input", "news.txt", cwd=tmp_path)
    assert len(done.stdout.splitlines()) == 2
