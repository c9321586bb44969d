"""Every model on a GPU against the same model on the CPU, and every command on a GPU."""

import json
from dataclasses import replace

import pytest
import test_report_model as reports
import torch
from conftest import build, small_splits, toy_games
from in_process import script
from test_plain_tables import as_csv, flats
from test_table_model import SHORT, VARIANTS

from d2t.batching import collate
from d2t.devices import autocast
from d2t.table_writing import write, write_supported

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
TABLE_MODELS = "henc temp cc ncp ncp-tr ncp-henc ent hetd du duv separate".split()
REPORT_MODELS = ["devti", "nearest", *reports.BASELINES]


@pytest.fixture(autouse=True)
def full_precision():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def loss_and_gradients(model, examples, device, precision="fp32"):
    model.to(device).train().zero_grad()
    with autocast(torch.device(device), precision):
        loss = model(collate(examples, device))["loss"]
    loss.backward()
    gradients = (p.grad for p in model.parameters() if p.grad is not None)
    return [tensor.detach().cpu().clone() for tensor in (loss, *gradients)]


def assert_gpu_agrees(model, examples, writing):
    numbers, texts = {}, {}
    for device in ("cpu", "cuda"):
        numbers[device], texts[device] = loss_and_gradients(model, examples, device), writing()
    torch.testing.assert_close(numbers["cpu"], numbers["cuda"], rtol=1e-3, atol=1e-3)
    assert texts["cpu"] == texts["cuda"]
    rough = loss_and_gradients(model, examples, "cuda", "bf16")
    assert rough[0].item() == pytest.approx(numbers["cpu"][0].item(), rel=0.02)
    assert all(gradient.isfinite().all() for gradient in rough)


@pytest.mark.parametrize("config", VARIANTS.values(), ids=VARIANTS)
def test_table_models(config):
    model, examples = build(replace(config, **SHORT, countdown=False))  # Its jitter is random.
    games = small_splits()["valid"]
    assert_gpu_agrees(
        model, examples["train"][:3], lambda: write(model, games) + write_supported(model, games)
    )


@reports.all_variants
def test_report_models(config, monkeypatch):
    writer, examples = reports.build(config)
    # The two devices draw different numbers from one seed, so all but the writer's own become 0.
    for name in ("randn", "randn_like", "randint"):
        real = getattr(torch, name)
        monkeypatch.setattr(torch, name, lambda *a, f=real, **k: f(*a, **k) * ("generator" in k))
    news = [pair.news for pair in reports.few_pairs()["valid"][:4]]
    assert_gpu_agrees(writer.model, examples[:4], lambda: writer.write(news))


def run_commands(trainer, flags, given, folder, writes=True):
    """Train, resume and use a run on the GPU. Then use it on the CPU."""
    run, cuda = ["--run", folder / "run"], ["--device", "cuda"]
    trained = script(trainer, *flags, "--max-steps", 3, "--out", run[1], *cuda)
    assert " on cuda" in trained.stderr or flags[1] in ("temp", "nearest")
    script(trainer, "--resume", "--max-steps", 5, "--out", run[1], *cuda)
    assert json.loads(script("eval.py", "score", *run, "--json", *cuda).stdout)
    for more in ([*cuda, "--bf16"], [*cuda, "--raw"], ["--device", "cpu"]) if writes else ():
        assert script("eval.py", "generate", *run, "--input", given, *more).stdout.count("\n") == 2
    return run + cuda


@pytest.mark.parametrize("model", [*TABLE_MODELS, "paper-tiny"])
def test_table_commands(model, tmp_path):
    (tmp_path / "games.json").write_text(json.dumps(toy_games(2)))
    flags = ["--model", model, "--comparer-steps", 3] if model in TABLE_MODELS else []
    flags = [*(flags or ["--preset", model]), "--max-length", 60]
    use = run_commands(
        "train_table.py", flags, tmp_path / "games.json", tmp_path, model != "separate"
    )
    if model in ("henc", "paper-tiny"):
        script("eval.py", "explain", *use, "--output", tmp_path / "page.html")
        assert "bleu_4" in script("eval.py", "compare", *use, "--against", use[1]).stdout


@pytest.mark.parametrize("model", [*REPORT_MODELS, "paper-tiny"])
def test_report_commands(model, tmp_path):
    (tmp_path / "news.txt").write_text("Amber Motors said its profit rose 5%.\nProfit fell.\n")
    flags = ["--model" if model in REPORT_MODELS else "--preset", model, "--max-length", 20]
    use = run_commands("train_report.py", flags, tmp_path / "news.txt", tmp_path)
    if model in ("devti", "paper-tiny"):
        script("eval.py", "explain", *use, "--output", tmp_path / "page.html")
        assert "entity_f1" in script("eval.py", "compare", *use, "--against", use[1]).stdout


def test_plain_table_commands(tmp_path):
    for name, rows in (("train", flats(40)), ("new", flats(2, seed=1))):
        (tmp_path / f"{name}.csv").write_text(as_csv(rows))
    flags = ["--data", tmp_path / "train.csv", "--max-length", 30]
    use = run_commands("train_table.py", flags, tmp_path / "new.csv", tmp_path)
    script("eval.py", "explain", *use, "--output", tmp_path / "page.html")
