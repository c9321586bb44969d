"""The coursework: the real source passes, a blank fails alone, and typical mistakes are caught."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

from d2t.exercises import EDITION, EXERCISES, blank, mark_all, reference, text_of


def exercises(*args, status=0):
    command = [sys.executable, "-m", "d2t.exercises", *map(str, args)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == status, done.stderr
    return done.stdout


def reasons(folder, *flags, status=1):
    marks = json.loads(exercises("grade", folder, "--json", *flags, status=status))
    return {each["name"]: each["reason"] for each in marks["exercises"]}


@pytest.fixture
def solved(tmp_path):
    exercises("make", tmp_path)
    for exercise in EXERCISES.values():
        shutil.copy(ROOT / "d2t" / f"{exercise.module}.py", tmp_path / "d2t")
    return tmp_path


def edit(folder, name, old, new):
    """Change the first `old` in an exercise's functions."""
    path = folder / "d2t" / f"{EXERCISES[name].module}.py"
    text = path.read_text("utf-8")
    bodies = ("\n".join(text_of(text.splitlines(), f)) for f in EXERCISES[name].functions.split())
    body = next(body for body in bodies if old in body)
    path.write_text(text.replace(body, body.replace(old, new, 1)), "utf-8")


def test_the_real_source_gets_full_marks(solved):
    assert reasons(solved, status=0) == dict.fromkeys(EXERCISES, "") and len(EXERCISES) >= 15


def test_a_fresh_folder_gets_none_and_holds_no_answers(tmp_path):
    exercises("make", tmp_path)
    assert reasons(tmp_path) == dict.fromkeys(EXERCISES, "not attempted")
    everything = "".join(p.read_text("utf-8") for p in tmp_path.rglob("*") if p.is_file())
    for name, exercise in EXERCISES.items():
        lines = reference(exercise.module)
        removed = {line.strip() for line in lines} - {line.strip() for line in blank(lines, name)}
        code = {line for line in removed if len(line) > 40 and not line.startswith("#")}
        assert code and not code & {line.strip() for line in everything.splitlines()}, name
    assert "Eq. 10:  gate_i" in everything
    exercises("make", tmp_path, status=2)  # it may hold a student's work by now


@pytest.mark.parametrize("turn", range(3))
def test_a_blank_fails_only_its_own_exercise(solved, turn):
    """Marking reads one file, so a blank could only harm its neighbours. Each file has up to 3."""
    blanked = set()
    for module in {exercise.module for exercise in EXERCISES.values()}:
        names = [name for name, exercise in EXERCISES.items() if exercise.module == module]
        assert len(names) <= 3
        for name in names[turn : turn + 1]:
            (solved / "d2t" / f"{module}.py").write_text("\n".join(blank(reference(module), name)))
            blanked.add(name)
    assert {name for name, reason in reasons(solved).items() if reason} == blanked


UNGUARDED_MEAN = "weighted_sum(present / present.sum(dim=-1, keepdim=True), records)"
MISTAKES = [  # each round has at most one for an exercise
    [
        ("masked-softmax", ".softmax(dim=-1)", ".softmax(dim=-2)", "nothing is masked"),
        ("additive-attention", ".tanh_()", "", "one batch axis"),
        ("dot-product-attention", " / math.sqrt(query.shape[-1])", "", "nothing is masked"),
        ("reparameterisation", "(self.log_variance / 2)", "self.log_variance", "variance is not 1"),
        ("gaussian-kl", "- log_ratio", "+ log_ratio", "too"),
        ("bernoulli-kl", "F.logsigmoid(q_logits)", "q_logits.sigmoid().log()", "hundreds"),
        ("dld", "if i > 1 and", "if False and", "'ab' and 'ba'"),
        ("record-attention", "without_self(together)", "together", "nothing is masked"),
        ("fusion-gate", "softmax(dim=-1)", "softmax(dim=0)", "the result"),
        ("entity-init", "masked_mean(records, present)", "records.mean(2)", "some items"),
        ("gated-gat", "nodes, edges))", "nodes, edges | True))", "some items are masked"),
        ("dual-attention", "present.any(dim=-1)", "present.any(dim=-1) | True", "a whole line"),
        ("bleu", "min(said[gram], allowed[gram])", "said[gram] * (allowed[gram] > 0)", "the score"),
        ("rouge-l", "(recall + BETA**2 * precision", "(precision + BETA**2 * recall", "the score"),
        ("cider", "min(h[gram], r[gram])", "h[gram]", "repeats itself"),
        ("cs-co", "distinct(ours, teams), ", "ours, ", "stated twice"),
        ("devti-loss", "gaussian_kl(q_y, q_x)", "gaussian_kl(q_x, q_y)", '"k3"'),
        ("pointer-network", ".triu()", "", "nothing is masked"),
        ("copy-loss", ".logsumexp(dim=-1)", ".amax(dim=-1)", "either of two cells"),
        ("crf", "torch.where(mask[:, t, None], onward, alpha)", "onward", "some items are masked"),
        ("beam-search", "state, parents)", "state, (parents[0], 0 * parent))", "follow"),
    ],
    [
        ("masked-softmax", "torch.where(mask, scores, MASK_VALUE)", "scores", "some items"),
        ("dot-product-attention", "masked_softmax(scores, mask)", "scores.softmax(-1)", "some"),
        ("reparameterisation", "self.mean +", "self.mean.detach() +", "the gradient"),
        ("gated-gat", "return gate", "return gait", "NameError at `return gait"),
        ("additive-attention", ".squeeze(-1)", "", "has shape (2, 4, 5, 1), not (2, 4, 5)"),
        ("pointer-network", "self.start.expand(len(items), -1)", "items[:, 0]", "order"),
        ("beam-search", "in rules:", "in rules[1:]:", "minimum length"),
        ("crf", "self.transition.T", "self.transition", "viterbi"),
        ("fusion-gate", "views = torch.stack(", "views = torch.stack((", "SyntaxError"),
        ("dld", "def distance", "def dist", "no attribute 'distance'"),
        ("bleu", "allowed |=", "allowed +=", "references"),
        ("rouge-l", "max(shared)", "sum(shared)", "references"),
        ("cs-co", "teams = {team.name", "teams = {team.name[:0]", "two names"),
        ("copy-loss", "0] >= self.words", "0] > self.words", "first cell"),
        ("entity-init", "masked_mean(records, present)", UNGUARDED_MEAN, "a whole line"),
    ],
    [
        ("masked-softmax", "scores.float()", "scores", "bf16"),
        ("additive-attention", ".squeeze(-1)", ".squeeze()", "size 1"),
        ("reparameterisation", "randn_like(self.mean)", "randn_like(self.mean[0])", "no noise"),
        ("bleu", "abs(length - len(hypothesis))", "length", "score"),
        ("cider", "if defined else", "if size > 1 else", "alike"),
    ],
]  # fmt: skip


@pytest.mark.parametrize("mistakes", MISTAKES)
def test_typical_mistakes_are_caught_and_explained(solved, mistakes):
    for name, old, new, _ in mistakes:
        edit(solved, name, old, new)
    found = {name: why for name, why in mark_all(list(EXERCISES), solved, 60).items() if why}
    assert found.keys() == {name for name, *_ in mistakes}
    assert not [(name, found[name]) for name, _, _, why in mistakes if why not in found[name]]


def test_marking_survives_answers_that_hang_exit_or_print(solved):
    edit(solved, "gaussian-kl", "    log_ratio =", "    while True: pass\n    log_ratio =")
    edit(solved, "dld", "    last = ", "    import os; os._exit(0)\n    last = ")
    edit(solved, "gated-gat", "        message =", "        print('hello')\n        message =")
    found = reasons(solved, "--timeout", 3, "--only", "gaussian-kl", "dld", "gated-gat")
    assert re.match("no answer.*exit or crash$", "".join(found.values())) and not found["gated-gat"]


def test_a_subset_is_marked_even_if_the_folder_denies_it(tmp_path):
    exercises("make", tmp_path, "--only", "dld,bleu")
    assert list(reasons(tmp_path)) == ["dld", "bleu"]
    (tmp_path / "exercises.json").write_text(json.dumps({"edition": EDITION, "exercises": ["dld"]}))
    shutil.copy(ROOT / "d2t" / "dld.py", tmp_path / "d2t")
    assert reasons(tmp_path) == {"dld": "", "bleu": "not attempted"}


@pytest.mark.parametrize("flags", [[], ["--only", "dld"]])
def test_an_older_handout_is_refused_and_not_given_zero(solved, flags):
    (solved / "exercises.json").write_text('{"exercises": ["dld"]}')
    assert exercises("grade", solved, *flags, status=2) == ""
