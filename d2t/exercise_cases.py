"""The situations in which an answer is tried, one function for each exercise, and the verdict.

No expected value is written here. The situations run once with the real source, and an answer must
then give the same results. They go from plain to awkward, so the first that fails says what was
overlooked. Axes all differ in size, and the last inputs are extreme, where a clamp or an added
epsilon shows.

A handout has this file too. Every input depends on a seed, and the marker's is not the handout's.
"""

import ast
import json
import logging
import math
import random
import string
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from d2t import (
    attention,
    bleu,
    cider,
    crf,
    devti_model,
    dld,
    gat,
    li_decoder,
    li_encoder,
    pointer,
    rouge,
    search,
    table_facts,
    vae,
)  # fmt: skip
from d2t.devti_config import DeVTIConfig
from d2t.li_config import LiConfig
from d2t.prose import Sample
from d2t.table_games import Entity, Game
from d2t.vocab import END

Results = dict[str, Any]
Situations = Iterator[tuple[str, Callable[[], Any]]]
Layer = TypeVar("Layer", bound=nn.Module)
CONFIG = LiConfig(width=6, score_width=7)

# Stored results must hold on a student's machine, and torch does not promise the same random
# numbers in every version or on every processor. So inputs and weights come from Python's.
draw = random.Random()


def noise(*shape: int) -> Tensor:
    values = [draw.gauss() for _ in range(math.prod(shape))]
    return torch.tensor(values).view(shape).requires_grad_()


def filled(layer: Layer, spread: float = 0.4) -> Layer:
    """The layer, with new weights."""
    for parameter in layer.parameters():
        parameter.data = spread * noise(*parameter.shape).detach()
    return layer


def graded(result: Tensor, *inputs: Tensor | nn.Module) -> Results:
    """A result, and its gradient along one direction with respect to what it was made from."""
    leaves = [p for x in inputs for p in (x.parameters() if isinstance(x, nn.Module) else [x])]
    if not result.requires_grad:
        return {"the result": result, "the gradient": None}
    direction = torch.arange(result.numel()).cos().view(result.shape)
    parts = torch.autograd.grad((result * direction).sum(), leaves, materialize_grads=True)
    return {"the result": result, "the gradient": torch.cat([part.flatten() for part in parts])}


def large(run: Callable[..., Results], *arguments: Any) -> Results:
    """The results for inputs 100 times the size. Their gradient would be mostly rounding error."""
    results = run(*arguments, scale=100)
    del results["the gradient"]
    return results


def masks(run: Callable[..., Results], *shape: int, empty: bool = False) -> Situations:
    """Try `run` with no mask, with ends cut off, perhaps with a line masked whole, and `large`."""
    lengths = 1 + torch.arange(torch.Size(shape[:-1]).numel()).view(*shape[:-1], 1) * 3 % shape[-1]
    cut = torch.arange(shape[-1]) < lengths + 1
    yield "nothing is masked", partial(run, torch.ones_like(cut))
    yield "some items are masked", partial(run, cut)
    if empty:
        yield "a whole line is masked", partial(run, cut & (lengths > 1))
    yield "the inputs are in the hundreds", partial(large, run, cut)


def masked_softmax() -> Situations:
    def run(mask: Tensor, scale: float = 1) -> Results:
        scores = scale * noise(2, 3, 5)
        log = attention.masked_log_softmax(scores, mask).exp() * mask.any(dim=-1, keepdim=True)
        plain = graded(attention.masked_softmax(scores, mask), scores)
        return plain | {"exp(masked_log_softmax)": log}

    def extreme(first: float, second: float, dtype: torch.dtype = torch.float32) -> Results:
        scores = torch.tensor([[first, second, draw.random()]], dtype=dtype)
        mask = torch.tensor([[True, True, False]])
        log = attention.masked_log_softmax(scores, mask)[mask]
        results = {"masked_log_softmax": log, "its type": str(log.dtype)}
        return results | {"masked_softmax": attention.masked_softmax(scores, mask)}

    gap = draw.randrange(200, 250)
    yield from masks(run, 2, 3, 5, empty=True)
    yield "two scores differ by hundreds", partial(extreme, gap, 0)
    yield "the scores are in bf16", partial(extreme, gap, 0, torch.bfloat16)
    yield "the scores are far below zero", partial(extreme, -1e6, -1e6 - 1000 * gap)


def additive_attention() -> Situations:
    def run(*leading: int, spread: float = 0.4) -> Results:
        layer = filled(attention.AdditiveScore(6, 7, 8))
        filled(layer.out, spread)
        q, k = noise(*leading, 4, 6), noise(*leading, 5, 7)
        return graded(layer(q, k) / spread, layer, q, k)

    yield "there is one batch axis", partial(run, 2)
    yield "there are two leading axes", partial(run, 2, 3)
    yield "an axis has size 1", partial(run, 1)
    yield "the scores are in the hundreds", partial(run, 2, spread=100)


def dot_product_attention() -> Situations:
    def run(mask: Tensor, scale: float = 1) -> Results:
        q, k = scale * noise(2, 3, 4, 6), noise(2, 3, 5, 6)
        return graded(attention.attention_weights(q, k, mask), q, k)

    return masks(run, 2, 3, 4, 5)


def reparameterisation() -> Situations:
    def given(spread: float) -> Results:
        mean, log_variance = noise(2, 3), noise(2, 3)
        z = vae.Gaussian(mean, spread * log_variance).sample(noise(2, 3).detach())
        return graded(z, mean, log_variance)

    def drawn() -> Results:
        mean = torch.full((50_000, 2), float(draw.randrange(1, 100)))
        z = vae.Gaussian(mean, torch.full_like(mean, 4).log()).sample()
        spread = z.mean(), z[:, 0].std(), (z[:, 0] - z[:, 1]).std() / 2**0.5
        return {"the mean, and the deviation down and across": [round(float(x), 1) for x in spread]}

    def extreme(log_variance: float) -> Results:
        sigma = math.exp(log_variance / 2)
        z = vae.Gaussian(sigma * noise(2, 3), log_variance + noise(2, 3)).sample(5 * noise(2, 3))
        return {f"the result / {sigma:.2g}": z / sigma}

    yield "the variance is 1", partial(given, 0)
    yield "the variance is not 1", partial(given, 1)
    yield "no noise is given", drawn
    yield "the variance is huge", partial(extreme, 35)
    yield "the variance is tiny", partial(extreme, -35)


def gaussian_kl() -> Situations:
    def run(spread: float, means: float = 1, log_q: float = 0, log_p: float = 0) -> Results:
        x = noise(4, 2, 3)
        q = vae.Gaussian(means * x[0], log_q + spread * x[1])
        p = vae.Gaussian(means * x[2], log_p + spread * x[3])
        return graded(vae.gaussian_kl(q, p), x)

    yield "only the means differ", partial(run, 0)
    yield "the variances differ too", partial(run, 1)
    yield "the two are almost the same", partial(run, 0.01, means=0.01)
    yield "the means are far apart", partial(run, 1, means=1000)
    # These stop short of where the formula, typed as it is printed, would overflow in float32.
    yield "q is far wider than p", partial(run, 1, log_q=12, log_p=-12)
    yield "p is far wider than q", partial(run, 1, log_q=-22, log_p=22)
    yield "both variances are tiny", partial(run, 1, log_q=-32, log_p=-32)


def bernoulli_kl() -> Situations:
    def run(size: float) -> Results:
        x = noise(2, 3, 5)
        return graded(vae.bernoulli_kl(size * x[0], size * x[1]) / size, x)

    yield "the log-odds are small", partial(run, 1)
    yield "the log-odds are in the hundreds", partial(run, 200)
    yield "the log-odds are in the millions", partial(run, 2e6)


def record_attention() -> Situations:
    def run(mask: Tensor, scale: float = 1) -> Results:
        layer, records = filled(li_encoder.RecordAttention(CONFIG)), noise(2, 3, 5, 6)
        return graded(layer(scale * records, mask) / scale, layer, records)

    return masks(run, 2, 3, 5, 5)


def fusion_gate() -> Situations:
    def run(scale: float = 1) -> Results:
        layer, views = filled(li_encoder.FusionGate(CONFIG)), noise(2, 3, 4, 5, 6)
        return graded(layer(scale * views[0], scale * views[1]) / scale, layer, views)

    yield "the views are (3, 4, 5, 6)", run
    yield "the views are in the hundreds", partial(large, run)


def entity_init() -> Situations:
    def run(mask: Tensor, scale: float = 1) -> Results:
        layer, records = filled(li_encoder.EntityInit(CONFIG)), noise(2, 3, 5, 6)
        return graded(layer(scale * records, mask) / scale, layer, records)

    return masks(run, 2, 3, 5, empty=True)


def gated_gat() -> Situations:
    def run(edges: Tensor, scale: float = 1) -> Results:
        layer, nodes = filled(gat.GatedGAT(6, 2)), noise(3, 5, 6)
        return graded(layer(scale * nodes, edges) / scale, layer, nodes)

    return masks(run, 3, 5, 5)


def dual_attention() -> Situations:
    def run(present: Tensor, scale: float = 1) -> Results:
        rows, cells = scale * noise(2, 3, 4), scale * noise(2, 3, 4, 5)
        log_attention = li_decoder.DualAttention(CONFIG).normalise(rows, cells, present)
        logs = {"its log, at the cells that are present": log_attention.where(present, 0)}
        return graded(log_attention.exp(), rows, cells) | logs

    return masks(run, 2, 1, 4, 5, empty=True)


def bare_devti(pos_weight: Tensor, **weights: Any) -> devti_model.DeVTI:
    """A DeVTI with no layers, which `objective` does not use."""
    model = devti_model.DeVTI.__new__(devti_model.DeVTI)
    vars(model).update(config=DeVTIConfig(**weights), pos_weight=pos_weight)
    return model


def devti_loss() -> Situations:
    def run(pos_weight: float, scale: float = 1, **weights: float) -> Results:
        model = bare_devti(pos_weight + torch.zeros(5), **{"beta4": 1.0} | weights)
        ce, q, topics = scale * noise(2, 3), noise(3, 2, 3, 4, 6), scale * noise(2, 3, 5)
        gaussians = [vae.Gaussian(scale * mean, log_variance) for mean, log_variance in q]
        arguments: list[Any] = [*ce, *gaussians, *topics, (noise(3, 5) < 0).float()]
        terms = model.objective(*arguments)
        named = {f'"{name}"': terms[name] for name in sorted(terms) if name != "loss"}
        return named | graded(terms["loss"], ce, q, topics)

    yield "every weight is 1", partial(run, 1)
    yield "the topics are rare", partial(run, 3)
    yield "the weights differ", partial(run, 1, beta2=2, beta3=3, beta4=5, bce_weight=7)
    yield "every term is large", partial(large, run, 1)


def pointer_network() -> Situations:
    def run(mask: Tensor, steps: int | None = None, hold: int = 0, scale: float = 1) -> Results:
        # The weights are large, so that the state sways the order.
        net, items = filled(pointer.PointerNetwork(6, 7), 1), noise(8, 5, 6)
        filled(net.score.out, scale)
        real = mask[:, :steps]
        order = net.predict(items, mask, steps, hold) * real
        log_p = net(items, mask, steps)
        log_right = log_p.diagonal(dim1=1, dim2=2).where(real, 0)
        results = graded(log_p.exp() * real.unsqueeze(-1), net, items)
        return results | {"predict's order": order, "forward's diagonal": log_right / scale}

    yield from masks(run, 8, 5)
    yield "steps and hold_last are given", partial(run, torch.ones(8, 5, dtype=torch.bool), 3, 2)


def bare_decoder(words: int, config: LiConfig) -> li_decoder.Decoder:
    """A decoder whose actions from `words` up are copies."""
    vocab: Any = SimpleNamespace(words=range(words))
    return li_decoder.Decoder(vocab, config)


def copy_loss() -> Situations:
    def run(*texts: list[list[int]], scale: float = 1) -> Results:
        decoder, actions = filled(bare_decoder(9, CONFIG)), torch.tensor(texts)
        output, scores = (scale * noise(*actions.shape[:2], size) for size in (6, 13))
        log_attention = scores.log_softmax(dim=-1)
        results = {"log_probs": decoder.log_probs(output, log_attention)}
        results["copy_loss"] = decoder.copy_loss(log_attention, actions)
        return results | graded(decoder.loss(output, log_attention, actions), output, scores)

    yield "a text copies one cell", partial(run, [[5], [13], [END]])
    yield "it copies the very first cell", partial(run, [[8], [9], [END]])
    yield "either of two cells will do", partial(run, [[5, 0], [13, 21], [17, 0], [END, 0]])
    yield "one of two texts is padded", partial(run, [[5], [13], [END]], [[10], [END], [0]])
    yield "the scores are in the hundreds", partial(large, run, [[n] for n in range(4, 15)])


def crf_() -> Situations:
    def run(mask: Tensor, scale: float = 1) -> Results:
        layer, emissions = filled(crf.CRF(3), scale), scale * noise(6, 5, 3)
        log_p = layer.log_likelihood(emissions, mask, noise(6, 5, 3).argmax(dim=-1))
        best = layer.viterbi(emissions, mask) * mask
        return graded(log_p / scale, layer, emissions) | {"viterbi": best}

    return masks(run, 6, 5)


class One(NamedTuple):
    """The simplest memory, or state."""

    value: Tensor


def beam_search() -> Situations:
    def run(inputs: int, stateful: bool, cost: float = 0, **settings: Any) -> Results:
        # Three words and END, whose scores depend on the step and on a sum over the history.
        table, widths = noise(inputs, 6, 7, 7).detach() * 2, list[int]()
        table[..., :END] = -1e4
        if "rules" not in settings:  # or the best text would nearly always be the empty one
            table[:, :4, :, END] -= 6

        def step(memory: One, state: One, history: Tensor) -> tuple[Tensor, One]:
            total = state.value + history[..., -1] if stateful else history.sum(dim=-1)
            widths.append(history.shape[1])
            each = torch.arange(len(total)).unsqueeze(1)
            scores = memory.value[each, history.shape[-1] - 1, total % 7]
            return scores.log_softmax(dim=-1) - cost, One(total)

        # 81 beams hold every text of four words, so any right search finds the very best.
        settings = {"beams": 81, "max_length": 4} | settings
        start = One(torch.zeros(inputs, 1, dtype=torch.long))
        texts = search.beam_search(step, One(table), start, **settings)
        kept = {"whether it keeps to its number of beams": max(widths) <= settings["beams"]}
        return kept | ({"the result": texts} if settings["beams"] == 81 else {})

    yield "there is one input, and no state", partial(run, 1, False)
    yield "there are many inputs", partial(run, 20, False)
    yield "the state must follow its beam", partial(run, 20, True)
    yield "max_length is 2", partial(run, 20, True, max_length=2)
    long_enough = partial(search.forbid_early_end, min_length=4)
    no_repeat = partial(search.penalise_repeats, n=2)
    yield "a rule sets a minimum length", partial(run, 20, True, rules=[long_enough])
    yield "there are two rules", partial(run, 20, True, rules=[long_enough, no_repeat])
    yield "the beam is 2 wide", partial(run, 20, True, beams=2)
    yield "every text is very unlikely", partial(run, 5, True, cost=100, rules=[long_enough])


def cipher() -> dict[int, int]:
    """A table for `str.translate`, so that a text written here is another under each seed."""
    return str.maketrans(string.ascii_lowercase, "".join(draw.sample(string.ascii_lowercase, 26)))


def drawn_text(shortest: int, longest: int, letters: str = "abc") -> str:
    return "".join(draw.choices(letters, k=draw.randint(shortest, longest)))


def corpora(score: Callable[[list[Sample]], Any]) -> Situations:
    def run(*texts: str) -> Results:
        table = cipher()
        texts = ("a dog ran off down the road", *texts)
        other, hypothesis, *references = (text.translate(table).split() for text in texts)
        return {"the score": score([(hypothesis, references), (other, [[*other, "today"]])])}

    gold = "the cat sat on the old mat"
    yield "a word is wrong", partial(run, "the cat sat on the red mat", gold)
    yield "the output is short", partial(run, "the cat sat on", gold)
    yield "the output repeats itself", partial(run, "the cat sat the cat sat the cat sat", gold)
    yield "there are two references", partial(run, "a cat sat on the mat", gold, "a cat lay on it")
    yield "two references share a word", partial(run, "the the cat sat on it", gold[:11], "the dog")
    yield (
        "one reference is short, one long",
        partial(run, "the cat sat on the old", "the cat", gold),
    )
    yield "two are equally close in length", partial(run, "the cat sat on", gold[:11], gold[:18])
    yield "an output is empty", partial(run, "", gold)
    yield "the texts are long", partial(run, *(" ".join(drawn_text(60, 70)) for _ in range(3)))


def bleu_() -> Situations:
    def score(corpus: list[Sample]) -> list[Any]:
        matched = [[bleu.clipped_matches(*sample, n) for n in bleu.ORDERS] for sample in corpus]
        rows = [bleu.counts(*sample, own) for sample, own in zip(corpus, matched, strict=True)]
        return [rows, bleu.from_counts(list(map(sum, zip(*rows, strict=True))))]

    return corpora(score)


def rouge_l() -> Situations:
    for a, b in [(drawn_text(6, 7), drawn_text(6, 7)), (drawn_text(50, 60), drawn_text(50, 60))]:
        yield f"lcs_length is given {a} and {b}", partial(rouge.lcs_length, a, b)
    yield from corpora(lambda corpus: rouge.f_measure(*corpus[0], rouge.lcs_length))


def cider_() -> Situations:
    def parts() -> Results:
        idf: cider.Vector = {("a",): draw.random(), ("b",): 100 * draw.random()}
        h, r = (cider.tf_idf(list("abc" + drawn_text(3, 9)), 1, idf, 2.0) for _ in range(2))
        return {"tf_idf": [h[(word,)] for word in "abc"], "cosine": cider.clipped_cosine(h, r)}

    a, b = draw.sample(string.ascii_lowercase, 2)
    yield from corpora(cider.corpus_cider)
    yield "tf_idf and clipped_cosine are called alone", parts
    yield "all references are alike", partial(cider.corpus_cider, [([a], [[a, b]])] * 2)


def dld_() -> Situations:
    table = cipher()
    pairs = [("kitten", "sitting"), ("", "ab"), ("ab", "ba"), ("ca", "abc")]
    pairs += [(drawn_text(0, 6), drawn_text(0, 6)) for _ in range(50)]
    pairs.append((drawn_text(50, 60), drawn_text(50, 60, "cde")))
    for pair in pairs:
        a, b = (text.translate(table) for text in pair)
        yield f"given {a!r} and {b!r}", partial(dld.distance, a, b)


def cs_co() -> Situations:
    def run(*games: tuple[str, str]) -> Results:
        # Each word names someone. All have the same points, but with a ! the text says one more.
        points = draw.randrange(1000)
        line = {"PTS": str(points)}
        teams = [Entity(name, line, True, True) for name in ("Bay Owls", "Fen Foxes")]
        players = [Entity(name, line, True, False) for name in ("AnnW", *string.ascii_uppercase)]

        def facts(text: str) -> list[table_facts.Fact]:
            return [
                table_facts.Fact(n.strip("!"), points + ("!" in n), "PTS") for n in text.split()
            ]

        stated, gold = (list(map(facts, texts)) for texts in zip(*games, strict=True))
        game = Game(teams + players, "", None, [])
        return table_facts.fact_scores(stated, gold, [game] * len(games))

    yield "the output leaves out a fact", partial(run, ("W X", "W X Y"))
    yield "the order differs", partial(run, ("X W Z", "W X Y Z"))
    yield "output and reference share a false fact", partial(run, ("W X! Y! Z!", "W X!"))
    yield "a fact is stated twice", partial(run, ("W W X", "W X Y X"))
    yield "a player has two spellings", partial(run, ("W X", "AnnW X"))
    yield "a team has two names", partial(run, ("Bay X", "Owls X"))
    yield "there are two games", partial(run, ("W", "W X Y Z"), ("W X! Y Z", "Z W"))
    yield "the output has no facts", partial(run, ("", "W"))
    many = (" ".join(draw.sample(string.ascii_uppercase, draw.randint(22, 25))) for _ in range(2))
    yield "there are many facts", partial(run, (next(many), next(many)))


# ---- The verdict on one answer, which the marker and a handout's tests share.

NOT_ATTEMPTED = "not attempted"


def situations(exercise: str, seed: int) -> Situations:
    """Each situation, ready to run. A name that a module has taken ends in an underscore."""
    name = exercise.replace("-", "_")
    draw.seed(seed)
    for when, run in list((globals().get(f"{name}_") or globals()[name])()):
        draw.seed(f"{seed} {when}")
        torch.default_generator.manual_seed(seed)
        yield when, run


def expected_results(exercise: str, seed: int) -> list[Any]:
    """What the real source gives in each situation, as values that JSON can hold."""
    logging.disable()  # The awkward inputs draw warnings, which are not about the user's data.
    results = [run() for _, run in situations(exercise, seed)]
    logging.disable(logging.NOTSET)
    text = json.dumps(results, default=lambda x: {"shape": x.shape, "tensor": x.tolist()})
    return json.loads(text)


def difference(theirs: Any, ours: Any, what: str = "the result") -> str:
    """How a student's result differs from the stored one, or "" if it does not."""
    if isinstance(ours, dict) and "tensor" in ours:
        if hasattr(theirs, "shape") and list(theirs.shape) != ours["shape"]:
            return f"{what} has shape {tuple(theirs.shape)}, not {tuple(ours['shape'])}"
        ours = ours["tensor"]
    theirs = theirs.tolist() if hasattr(theirs, "tolist") else theirs
    if isinstance(ours, dict) and isinstance(theirs, dict):
        parts = [(theirs.get(key), value, key) for key, value in ours.items()]
    elif isinstance(ours, list) and isinstance(theirs, list | tuple) and len(ours) == len(theirs):
        parts = [(a, b, f"{what}[{i}]") for i, (a, b) in enumerate(zip(theirs, ours, strict=True))]
    elif isinstance(ours, float) and isinstance(theirs, int | float):
        close = math.isclose(theirs, ours, rel_tol=1e-3, abs_tol=1e-4)
        return "" if close else f"{what} is {theirs:.5g}, not {ours:.5g}"
    elif theirs is None and ours is not None:
        return f"{what} is missing or None, not {ours!r:.30}"
    else:  # An object of the student's own class could claim to equal anything.
        same = type(theirs).__module__ == "builtins" and theirs == ours
        return "" if same else f"{what} is {theirs!r:.60}, not {ours!r:.60}"
    return next(filter(None, (difference(*part) for part in parts)), "")


def is_blank(node: Any, function: str) -> bool:
    """Whether "name" or "Class.name" in a parsed file has no more than `make` gave it."""
    for name in function.split("."):
        found = [child for child in node.body if getattr(child, "name", None) == name]
        if not found:
            return False
        node = found[-1]
    statements = node.body[1:] if ast.get_docstring(node) else node.body
    placeholders = ("raise NotImplementedError", "pass", "...")
    return all(ast.unparse(line).partition("(")[0] in placeholders for line in statements)


def describe(error: BaseException, source: str, file: str) -> str:
    """An error in one line, with the last of the student's lines that it passed through."""
    numbers = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
    numbers += [error.lineno] if isinstance(error, SyntaxError) else []
    line = dict(enumerate(source.split("\n"), 1)).get(numbers[-1] or 0) if numbers else None
    at = f" at `{line.strip():.100}`" if line else ""
    said = getattr(error, "msg", None) or str(error).partition("\n")[0]
    return f"{type(error).__name__}{at}: {said:.200}"


def check(
    exercise: str, functions: list[str], file: str, source: str, seed: int, expected: list[Any]
) -> str:
    """What is wrong with an answer, or "" if nothing is.

    The student's `source` takes the place of the module that `file` names, for this call only.
    """
    names = vars(globals()[Path(file).stem])
    original, when, blank, fault = names.copy(), "the file is read", [], ""
    try:
        tree = ast.parse(source, file)
        blank = [function for function in functions if is_blank(tree, function)]
        for function in functions:  # Otherwise a deleted answer would leave the old one standing.
            names.pop(function.partition(".")[0], None)
        with torch.enable_grad():  # This also undoes an answer's switching gradients off.
            exec(compile(tree, file, "exec"), names)
            for (when, run), ours in zip(situations(exercise, seed), expected, strict=True):
                if wrong := difference(run(), ours):
                    fault = f"when {when}, {wrong}"
                    break
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Even sys.exit() fails only this answer.
        fault = f"when {when}, {describe(error, source, file)}"
        if isinstance(error, NotImplementedError) and str(error) in ("", exercise):
            fault = f"half done: when {when}, it still reaches `raise NotImplementedError`"
        else:
            traceback.print_exc()  # pytest shows this beside the failure.
    finally:
        names.clear()
        names.update(original)
    if fault and blank:
        return NOT_ATTEMPTED if blank == functions else f"half done: {blank[0]} is still blank"
    return fault
