"""The text metrics against sacrebleu and pycocoevalcap, on the same texts in the same run.

python -m benchmarks.metric_speed [OUTPUTS.txt REFERENCES.txt ...]

It needs the dev extra. With no files it scores RotoWire's training summaries, from $D2T_DATA,
against each other. With several files of references, a blank line is a missing reference.

Our times include tokenising. sacrebleu tokenises typed text and Chinese itself. pycocoevalcap is
handed our tokens, free of charge, since its own tokeniser needs Java.
"""

import gc
import logging
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from pathlib import Path

from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from sacrebleu import BLEU

from d2t import prose
from d2t.bleu import bleu
from d2t.cider import cider
from d2t.files import read_lines
from d2t.rouge import rouge_l

Corpus = tuple[list[str], list[list[str]]]


def cpu_seconds(work: Callable[[], object]) -> float:
    """The least of up to five tries, stopping once three seconds are spent."""
    gc.freeze()  # or a collection would walk through torch, which only loading the data imported
    times: list[float] = []
    while len(times) < 5 and sum(times) < 3:
        prose.split_typed.cache_clear()
        prose.split_word.cache_clear()
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def compare(hypotheses: list[str], references: list[list[str]]) -> list[str]:
    """For each metric, our time and how many times faster it is than the peer's."""
    corpus, signature = prose.samples(hypotheses, references)
    by_word = "none" if prose.is_tokenized(hypotheses[0]) else "13a"
    tokenizer = "char" if "character" in signature else by_word
    streams = list(zip_longest(*references))

    def sacrebleu() -> object:  # a new scorer each time, since one remembers what it has tokenised
        return BLEU(tokenize=tokenizer, force=True).corpus_score(hypotheses, streams)

    gold = {i: [" ".join(ref) for ref in refs] for i, (_, refs) in enumerate(corpus)}
    said = {i: [" ".join(hypothesis)] for i, (hypothesis, _) in enumerate(corpus)}
    peers = {
        bleu: sacrebleu,
        cider: partial(Cider().compute_score, gold, said),
        rouge_l: partial(Rouge().compute_score, gold, said),
    }
    cells = []
    for metric, peer in peers.items():
        ours = cpu_seconds(partial(metric, hypotheses, references))
        cells.append(f"{1000 * ours:.0f} ms, {cpu_seconds(peer) / ours:.1f}x")
    return cells


def corpora(paths: list[str]) -> dict[str, Corpus]:
    if paths:
        hypotheses, *streams = (read_lines(Path(path)) for path in paths)
        references = [list(filter(str.strip, refs)) for refs in zip(*streams, strict=True)]
        return {Path(paths[0]).name: (hypotheses, references)}

    from d2t.table_splits import open_splits

    texts = [" ".join(game.summary) for game in open_splits("rotowire")["train"]]
    sentences = [f"{sentence} ." for text in texts for sentence in text[:-2].split(" . ")]
    named = {
        "728 summaries": texts[: 2 * 728],
        "728 summaries, typed": [prose.detokenize(text) for text in texts[: 2 * 728]],
        "10,000 sentences": sentences[:20_000],
    }
    return {name: (both[::2], [[text] for text in both[1::2]]) for name, both in named.items()}


def main() -> None:
    logging.disable(logging.WARNING)
    print("| corpus | BLEU, sacrebleu | CIDEr, pycocoevalcap | ROUGE-L, pycocoevalcap |")
    print("| --- | --- | --- | --- |")
    for name, corpus in corpora(sys.argv[1:]).items():
        print(f"| {name} | {' | '.join(compare(*corpus))} |", flush=True)


if __name__ == "__main__":
    main()
