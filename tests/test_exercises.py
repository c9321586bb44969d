"""The coursework: the real source passes, a blank fails alone, and typical mistakes are caught."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import ROOT
from in_process import script

from d2t.exercise_cases import expected_results
from d2t.exercises import (
    EDITION,
    EXERCISES,
    HANDOUT_SEED,
    MARKER_SEED,
    MAX_FILE,
    blank,
    gradebook,
    read_submission,
    reference,
    report_on,
    restore,
    text_of,
)
from docs.demo import DEMOS

DLD = (ROOT / "d2t" / "dld.py").read_text("utf-8")


def exercises(*args, status=0):
    return script("d2t/exercises.py", *args, status=status)


def reports(*args, status=1):
    lines = exercises("grade", *args, "--json", status=status).stdout.splitlines()
    return {report["student"]: report for report in map(json.loads, lines)}


def reasons(folder, *flags, status=1):
    (report,) = reports(folder, *flags, status=status).values()
    return {each["name"]: each["reason"] for each in report["exercises"]}


def inside(handout, *args):
    """Run Python as a student does, who has no other d2t."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, *args]
    return subprocess.run(command, cwd=handout, env=env, capture_output=True, encoding="utf-8")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    exercises("make", folder)
    return folder


@pytest.fixture
def solved(whole, tmp_path):
    folder = shutil.copytree(whole, tmp_path / "solved")
    for exercise in EXERCISES.values():
        shutil.copy(ROOT / "d2t" / f"{exercise.module}.py", folder / "d2t")
    return folder


def edit(folder, name, old, new):
    """Change the first `old` in an exercise's functions."""
    path = folder / "d2t" / f"{EXERCISES[name].module}.py"
    text = path.read_text("utf-8")
    bodies = ("\n".join(text_of(text.splitlines(), f)) for f in EXERCISES[name].functions.split())
    body = next(body for body in bodies if old in body)
    path.write_text(text.replace(body, body.replace(old, new, 1)), "utf-8")


def append(folder, name, code):
    with (folder / "d2t" / f"{EXERCISES[name].module}.py").open("a", encoding="utf-8") as file:
        file.write(f"\n{code}\n")


def hand_in(path, files):
    """A folder or a zip file of these texts or bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def manifest(*names):
    return json.dumps({"edition": EDITION, "exercises": names})


# ---- Handouts


def answers_in(folder):
    """The exercises of which some long line of the answer is anywhere in the folder."""
    texts = (path.read_text("utf-8") for path in folder.rglob("*") if path.is_file())
    everything = {line.strip() for text in texts for line in text.splitlines()}
    found = set()
    for name, exercise in EXERCISES.items():
        lines = reference(exercise.module)
        removed = {line.strip() for line in lines} - {line.strip() for line in blank(lines, name)}
        code = {line for line in removed if len(line) > 40 and not line.startswith("#")}
        assert code, name
        found |= {name} if code & everything else set()
    return found


def test_a_fresh_folder_gets_none_and_holds_no_answers(whole):
    assert reasons(whole) == dict.fromkeys(EXERCISES, "not attempted")
    assert not answers_in(whole)
    assert "bit_count" not in (whole / "d2t" / "rouge.py").read_text("utf-8")  # the fast twin
    assert "Eq. 10:  gate_i" in (whole / "d2t" / "gat.py").read_text("utf-8")
    exercises("make", whole, status=2)  # it may hold a student's work by now


@pytest.mark.parametrize(
    ("flags", "given"),
    [
        ("--only gated-gat", []),
        ("--only masked-softmax pointer-network cs-co", ["additive-attention", "dld"]),
        ("--only crf --give fusion-gate", ["additive-attention", "fusion-gate"]),
        ("--only dld --give all", [name for name in EXERCISES if name != "dld"]),
    ],
)
def test_a_subset_holds_only_the_answers_that_it_lists(tmp_path, flags, given):
    said = exercises("make", tmp_path, *flags.split()).stdout
    assert answers_in(tmp_path) == set(given)
    listed = f"holds the answers to {', '.join(given)}." if given else "holds no answers."
    assert listed in said and listed in (tmp_path / "README.md").read_text("utf-8")


@pytest.mark.parametrize("name", EXERCISES)
def test_a_demo_learns_and_needs_just_the_answers_that_its_handout_has(name, monkeypatch):
    called = set()

    def note(frame, *_):
        called.add((frame.f_globals.get("__name__"), frame.f_code.co_qualname))

    before, after = DEMOS[name]()
    assert before < 65 and after > 85

    monkeypatch.setattr("docs.demo.STEPS", 0)
    sys.settrace(note)
    try:
        DEMOS[name]()
        expected_results(name, HANDOUT_SEED)
    finally:
        sys.settrace(None)
    needed = {
        other
        for other, exercise in EXERCISES.items()
        if called & {(f"d2t.{exercise.module}", f) for f in exercise.functions.split()}
    }
    assert needed == {name, *EXERCISES[name].calls.split()}


def test_a_handout_has_every_page_and_file_that_it_refers_to(whole):
    assert (whole / "requirements.txt").read_text() == (ROOT / "requirements.txt").read_text()
    targets = set()
    for path in [*whole.rglob("*.md"), *whole.rglob("*.py")]:
        text = path.read_text("utf-8")
        targets |= {whole / page for page in re.findall(r"docs/[\w-]+\.md", text)}
        if path.suffix == ".md":
            targets |= {path.parent / to for to in re.findall(r"\]\((?!https?:)([^)#]+)", text)}
    assert len(targets) > 20 and [target for target in targets if not target.exists()] == []


def test_a_student_checks_answers_without_the_solutions(solved):
    edit(solved, "gaussian-kl", "- log_ratio", "+ log_ratio")
    (solved / "d2t" / "crf.py").write_text("\n".join(blank(reference("crf"), "crf")), "utf-8")
    said = inside(solved, "-m", "pytest").stdout
    assert "2 failed, 18 passed, 1 skipped" in said and "not attempted" in said
    assert "when the variances differ too, the result[0][0] is" in said
    assert "devti-loss calls gaussian-kl; get that right first" in said


@pytest.mark.parametrize("name", EXERCISES)
def test_the_stored_results_are_not_the_markers(whole, name):
    stored = json.loads((whole / "tests" / "expected.json").read_text("utf-8"))[name]["results"]
    assert stored != expected_results(name, MARKER_SEED)


def test_the_fast_twins_stand_ins_give_the_same_scores():
    corpus = [(list("abcabd"), [list("abcd"), list("cabd")]), (list("ab"), [list("ba")])]
    for name, score in ("bleu", "corpus_counts"), ("rouge-l", "corpus_rouge_l"):
        module = EXERCISES[name].module
        ours, theirs, lines = {}, {}, reference(module)
        exec("\n".join(lines), ours)
        exec("\n".join(restore(blank(lines, name), name)), theirs)
        assert str(theirs[score](corpus)) == str(ours[score](corpus))


# ---- Marking one answer


def test_the_real_source_gets_full_marks(solved):
    path = solved / "d2t" / "attention.py"
    path.write_text(path.read_text("utf-8").replace("    ", "\t"), "utf-8")
    assert reasons(solved, status=0) == dict.fromkeys(EXERCISES, "") and len(EXERCISES) >= 15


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
        ("dld", "if i > 1 and", "if False and", "is 2, not 1"),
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
    found = {name: why for name, why in reasons(solved, "--timeout", 60).items() if why}
    assert found.keys() == {name for name, *_ in mistakes}
    assert not [(name, found[name]) for name, _, _, why in mistakes if why not in found[name]]


CLAMPS = [
    [
        ("masked-softmax", "scores, MASK_VALUE)", "scores, -1e4)"),
        ("additive-attention", ".squeeze(-1)", ".squeeze(-1).clamp(-20, 20)"),
        ("dot-product-attention", "(scores, mask)", "(scores.clamp(-20, 20), mask)"),
        ("reparameterisation", "self.log_variance /", "self.log_variance.clamp(max=20) /"),
        ("gaussian-kl", "exp() - 1) / 2", "exp() - 1).div(2).clamp(max=20)"),
        ("bernoulli-kl", "yes + no", "(yes + no).clamp(max=20)"),
        ("dld", "last[-1]", "min(last[-1], 20)"),
        ("record-attention", "alpha @ records", "(alpha @ records).clamp(-20, 20)"),
        ("fusion-gate", "by_row, s_row)", "by_row, s_row).clamp(-20, 20)"),
        ("entity-init", "(alpha, records)", "(alpha, records).clamp(-20, 20)"),
        ("gated-gat", "nodes, edges))", "nodes, edges)).clamp(max=20)"),
        ("dual-attention", "+ log_alpha", "+ log_alpha.clamp(min=-20)"),
        ("bleu", "allowed[gram])", "allowed[gram], 10)"),
        ("rouge-l", "table[-1][-1]", "min(table[-1][-1], 20)"),
        ("cider", "count * idf", "min(count, 10) * idf"),
        ("cs-co", "len(ours), wanted", "min(len(ours), 20), wanted"),
        ("devti-loss", "gaussian_kl(q_y, q_x)", "gaussian_kl(q_y, q_x).clamp(max=1000)"),
        ("pointer-network", "items), remaining)", "items), remaining).clamp(min=-50)"),
        ("copy-loss", "log_right[copied]", "log_right[copied].clamp(min=-20)"),
        ("crf", "(alpha + self.end).logsumexp(dim=1)", "(alpha + self.end).exp().sum(1).log()"),
        ("beam-search", "(size,), -math.inf", "(size,), -100.0"),
    ],
    [
        ("reparameterisation", ".exp() * noise", ".exp().add(1e-6) * noise"),
        ("gaussian-kl", "= q.log_variance", "= q.log_variance.clamp(-20, 20)"),
        ("bernoulli-kl", "yes + no", "(yes + no).clamp(max=1e4)"),
    ],
    [("gaussian-kl", "/ p.log_variance.exp()", "/ (p.log_variance.exp() + 1e-8)")],
]  # fmt: skip


@pytest.mark.parametrize("clamps", CLAMPS)
def test_an_answer_that_is_right_only_for_moderate_inputs_fails(solved, clamps):
    for clamp in clamps:
        edit(solved, *clamp)
    found = reasons(solved, "--only", *(name for name, *_ in clamps))
    assert {name: why for name, why in found.items() if ", not " not in why} == {}


OTHER_WAYS = {
    "masked-softmax": """
def masked_log_softmax(scores, mask):
    scores = scores.float().masked_fill(~mask, MASK_VALUE)
    scores = scores - scores.amax(-1, keepdim=True)
    return scores - scores.exp().sum(-1, keepdim=True).log()
def masked_softmax(scores, mask):
    return masked_log_softmax(scores, mask).exp() * mask""",
    "reparameterisation": """
def sample(self, noise=None):
    noise = torch.randn(self.mean.shape) if noise is None else noise
    return self.mean + self.log_variance.exp().sqrt() * noise
Gaussian.sample = sample""",
    "gaussian-kl": """
def gaussian_kl(q, p):
    normal = lambda g: torch.distributions.Normal(g.mean, g.log_variance.exp() ** 0.5)
    return torch.distributions.kl_divergence(normal(q), normal(p))""",
    "bernoulli-kl": """
def bernoulli_kl(q, p):
    return q.sigmoid() * (q - p) - F.softplus(q) + F.softplus(p)""",
    "copy-loss": """
def loss(self, outputs, log_attention, actions):
    log_p = self.log_probs(outputs, log_attention)
    steps = zip(log_p.flatten(0, 1), actions.flatten(0, 1))
    return -sum(p[a[a != PAD]].logsumexp(0) for p, a in steps if a[0] != PAD) / len(actions)
Decoder.loss = loss""",
    "pointer-network": """
def forward(self, items, mask, steps=None):
    (h, c), x, rows = self.first_state(items, mask), self.start.expand(len(items), -1), []
    for t in range(steps or items.shape[1]):
        h, c = lstm_step(self.lstm, x, h, c)
        left = mask & (torch.arange(mask.shape[1]) >= t)
        rows.append(masked_log_softmax(self.score(h[:, None], items)[:, 0], left))
        x = items[:, t]
    return torch.stack(rows, 1)
PointerNetwork.forward = forward""",
}


def test_right_answers_that_round_differently_pass_the_extreme_inputs(solved):
    for name, code in OTHER_WAYS.items():
        append(solved, name, code)
    assert reasons(solved, "--only", *OTHER_WAYS, status=0) == dict.fromkeys(OTHER_WAYS, "")


AFRESH = "import runpy, d2t\n{0} = runpy.run_path(d2t.__path__[0] + '/{1}.py')['{0}']"
BORROWINGS = {
    "gaussian-kl": "from d2t.devti_model import gaussian_kl as kl\n"
    "def gaussian_kl(q, p): return kl(q, p)",
    "masked-softmax": "from d2t.li_encoder import masked_softmax",
    "gated-gat": "from d2t.li_encoder import GatedGAT as Real\nGatedGAT.forward = Real.forward",
    "dld": AFRESH.format("distance", "dld"),
    "bleu": AFRESH.format("fast_clipped_matches", "bleu")
    + "\ndef clipped_matches(h, r, n): return fast_clipped_matches([(h, r)])[0][n - 1]",
}


def test_an_answer_that_borrows_the_real_one_fails(solved):
    for name, code in BORROWINGS.items():
        append(solved, name, code)
    append(solved, "rouge-l", "def lcs_length(a, b): return fast_lcs_length(a, b)")
    found = {name: why for name, why in reasons(solved).items() if why}
    assert "RecursionError" in found.pop("rouge-l")
    assert found.keys() == BORROWINGS.keys()
    assert all(why.startswith("it calls d2t's own") for why in found.values())


def test_half_done_is_told_from_not_attempted(whole, tmp_path):
    folder = shutil.copytree(whole, tmp_path / "half")
    for name, new in {
        "crf": "return emissions.sum()",
        "dld": "if not a: return len(b)\n    raise NotImplementedError",
        "gaussian-kl": "raise NotImplementedError\n    return q.mean",
        "bernoulli-kl": "return q_logits.to_sparse().sigmoid()",  # torch's NotImplementedError
        "beam-search": "pass",
    }.items():
        edit(folder, name, f'raise NotImplementedError("{name}")', new)
    found = {name: why for name, why in reasons(folder).items() if why != "not attempted"}
    assert found.pop("crf") == "half done: CRF.viterbi is still blank"
    assert "NotImplementedError at `return q_logits" in found.pop("bernoulli-kl")
    assert found.keys() == {"dld", "gaussian-kl"}
    assert all(re.match("half done: .* still reaches", why) for why in found.values())


def test_marking_survives_answers_that_hang_or_exit(solved):
    edit(
        solved,
        "gaussian-kl",
        "    log_ratio =",
        "    __import__('time').sleep(99)\n    log_ratio =",
    )
    edit(solved, "dld", "    last = ", "    import os; os._exit(0)\n    last = ")
    found = reasons(solved, "--timeout", 2, "--only", "gaussian-kl", "dld", "gated-gat")
    assert re.match("no answer.*exit or crash$", "".join(found.values())) and not found["gated-gat"]


def test_marking_from_inside_a_handout_does_not_trust_its_code(tmp_path):
    exercises("make", tmp_path, "--only", "dld")
    edit(tmp_path, "dld", 'raise NotImplementedError("dld")', "return 0")
    command = tmp_path / "bin" / "grade.py"  # as the installed command, which is not in the folder
    lines = [f"import sys; sys.path.insert(0, {str(ROOT)!r})", "from d2t.exercises import main"]
    hand_in(command.parent, {"grade.py": "\n".join([*lines, "if __name__ == '__main__': main()"])})
    done = inside(tmp_path, command, "grade", ".")
    assert "the result is 0, not 3" in done.stdout and not done.stderr


# ---- Which exercises are marked


def test_a_subset_is_marked_even_if_the_folder_denies_it(tmp_path):
    exercises("make", tmp_path, "--only", "dld,bleu")
    (tmp_path / "exercises.json").write_text(manifest("dld"))
    shutil.copy(ROOT / "d2t" / "dld.py", tmp_path / "d2t")
    assert reasons(tmp_path) == {"dld": "", "bleu": "not attempted"}

    alone = hand_in(tmp_path / "a.zip", {"bleu.py": (tmp_path / "d2t" / "bleu.py").read_bytes()})
    assert read_submission(alone).listed == ["dld", "bleu"]


def test_a_handout_with_no_headers_and_all_other_answers_is_marked_on_its_list(solved):
    """That is how version 0.4.0 wrote them."""
    (solved / "exercises.json").write_text(manifest("dld"))
    assert reasons(solved, status=0) == {"dld": ""}
    assert "gave its answer" in reasons(solved, "--only", "bleu")["bleu"]


@pytest.mark.parametrize("flags", [[], ["--only", "dld"]])
def test_an_older_handout_is_refused_and_not_given_zero(solved, flags):
    (solved / "exercises.json").write_text('{"exercises": ["dld"]}')
    assert exercises("grade", solved, *flags, status=2).stdout == ""


def test_files_that_do_not_say_what_was_set_need_only(tmp_path):
    hand_in(tmp_path, {"dld.py": DLD})
    assert "give --only" in exercises("grade", tmp_path, status=2).stderr
    assert reasons(tmp_path, "--only", "dld", status=0) == {"dld": ""}


# ---- A class

UNDONE = "\n".join(blank(reference("dld"), "dld"))
WRONG = DLD.replace("last[-1]", "0")
HANDOUT = {"w/exercises.json": manifest("dld"), "w/d2t/dld.py": DLD}
FORMS = {
    "deep": {"Downloads/week 3/d2t/dld.py": DLD},
    "mac": HANDOUT | {"__MACOSX/w/d2t/dld.py": b"\0\5\26\7", "w/d2t/._dld.py": b"\0"},
    "notepad": {"dld.py": DLD.replace("\n", "\r\n").encode("utf-8-sig")},
    "powershell": {"dld.py": DLD.encode("utf-16")},
    "tools": {"dld.py": DLD, ".old/dld.py": WRONG, "env/site-packages/d2t/dld.py": WRONG},
    "backup": HANDOUT | {"w/backup/d2t/dld.py": UNDONE, "w/backup/exercises.json": "{}"},
    "damaged list": HANDOUT | {"w/exercises.json": "[oops"},
}


@pytest.mark.parametrize("suffix", ["", ".zip"])
@pytest.mark.parametrize("form", FORMS)
def test_the_work_is_found_however_it_is_packed(tmp_path, form, suffix):
    submission = read_submission(hand_in(tmp_path / f"ann{suffix}", FORMS[form]))
    assert submission.modules == {"dld": DLD.split("\n")}


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"essay.pdf": "%PDF"}, "no file with exercises"),
        ({"dld.py": "#" * (MAX_FILE + 1)}, "limit of 1 MiB"),
        ({f"{n}/dld.py": DLD for n in range(101)}, "over 100"),
        ({"ann/dld.py": DLD, "bob/dld.py": WRONG}, "ann/dld.py and bob/dld.py differ"),
        (HANDOUT | {"bob/dld.py": WRONG}, "differ"),
        (HANDOUT | {"w/d2t/dld.py": UNDONE, "w/dld.py": DLD}, "differ"),
    ],
)
def test_a_doubtful_submission_is_not_guessed_at(tmp_path, files, problem):
    assert problem in read_submission(hand_in(tmp_path / "ann.zip", files)).problem


def test_a_zip_file_that_could_unpack_without_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "ann.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("dld.py", DLD)
    assert "Deflate" in read_submission(tmp_path / "ann.zip").problem


def test_one_bad_submission_costs_no_other_its_marks(tmp_path, capfd):
    starts = {
        "crash": "import faulthandler, os; faulthandler.disable(); os.abort()",
        "exit": "raise SystemExit(0)",
        "loud": "import os; os.write(1, b'x' * 10**7); os.write(2, b'x' * 10**7)",
        "meddler": "import math; math.isclose = None; open('litter', 'w')",
        "shouter": "raise ValueError('\\x1b[2J\\ud800' + 'x' * 10**6)",
    } | ({"greedy": "bytearray(2**32)"} if sys.platform == "linux" else {})
    rouge = (ROOT / "d2t" / "rouge.py").read_text("utf-8")
    good = {"dld.py": DLD, "rouge.py": rouge, "exercises.json": manifest("dld", "rouge-l")}
    for student, code in starts.items():
        hand_in(tmp_path / student, good | {"dld.py": f"{code}\n{DLD}"})
    hand_in(tmp_path / "modest", {"dld.py": DLD, "exercises.json": manifest("dld")})
    hand_in(tmp_path / "zoë" / "upload.zip", {"d2t\\dld.py": DLD, "d2t\\rouge.py": rouge})
    (tmp_path / "torn.zip").write_bytes(hand_in(tmp_path / "张伟.zip", good).read_bytes()[:-30])
    book = tmp_path / "marks.csv"
    found = reports(*sorted(tmp_path.iterdir()), "--csv", book)

    marks = dict.fromkeys(starts, 2) | {"loud": 3, "meddler": 1, "modest": 1, "torn": None}
    assert {name: each["marks"] for name, each in found.items()} == marks | {"zoë": 3, "张伟": 3}
    assert {each["out_of"] for each in found.values()} == {3}
    assert capfd.readouterr() == ("", "") and not Path("litter").exists()
    with book.open(encoding="utf-8-sig", newline="") as file:
        rows = {row.pop("student"): row for row in csv.DictReader(file)}
    assert list(rows) == list(found) and len(rows["shouter"]["feedback"]) < 1000
    assert list(rows["modest"].values())[:4] == ["1", "3", "1", "0"]
    assert "rouge.py was not handed in" in rows["modest"]["feedback"]
    assert rows["torn"]["marks"] == "" and "cannot be read" in rows["torn"]["feedback"]


def test_students_whose_folders_share_a_name_are_told_apart(tmp_path):
    ann, bob = (hand_in(tmp_path / name / "week3", HANDOUT) for name in ("ann", "bob"))
    assert list(reports(ann, bob, ann, status=0)) == ["ann/week3", "bob/week3"]


def test_names_stay_text_in_a_spreadsheet():
    risky = ["=1+1", "+44", "-a", "@me", " =A1", "0071", "1e5", "May 4", "SEPT2", "true"]
    plain = ["May", "Mark Ng", 'O"Neil, Al', "张伟", "s0071"]
    book = gradebook([report_on(name, "", {"dld": ""}, ["dld"]) for name in risky + plain], ["dld"])
    names = [row[0] for row in csv.reader(book.splitlines(keepends=True))]
    assert names[1:] == [f"'{name}" for name in risky] + plain


def test_only_earlier_marks_are_written_over(tmp_path):
    ann, bob = (hand_in(tmp_path / f"{name}.zip", HANDOUT) for name in ("ann", "bob"))
    for flag in "--csv", "--gradescope":
        exercises("grade", flag, ann, bob, status=2)
        assert zipfile.is_zipfile(ann)
        for _ in range(2):
            exercises("grade", ann, flag, tmp_path / flag)
    exercises("grade", ann, tmp_path / "misspelt.zip", status=2)


def test_gradescope_gets_a_test_for_each_exercise_or_a_reason(tmp_path):
    """The keys and values are those of its autograder specification."""
    results, flags = tmp_path / "results" / "results.json", ["--only", "dld", "crf"]
    folder = hand_in(tmp_path / "submission", {"dld.py": DLD})
    exercises("grade", folder, "--gradescope", results, *flags, status=1)
    missing = "not attempted: crf.py was not handed in"
    assert json.loads(results.read_text()) == {
        "score": 1,
        "output": "",
        "output_format": "text",
        "test_output_format": "text",
        "tests": [
            {"name": "dld", "score": 1, "max_score": 1, "status": "passed", "output": "right"},
            {"name": "crf", "score": 0, "max_score": 3, "status": "failed", "output": missing},
        ],
    }
    (folder / "dld.py").unlink()
    exercises("grade", folder, "--gradescope", results, *flags, status=1)
    written = json.loads(results.read_text())
    assert written["score"] == 0 and "no file with exercises" in written["output"]
