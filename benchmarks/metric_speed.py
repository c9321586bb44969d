"""The text metrics against sacrebleu and pycocoevalcap, on the same texts in the same run.

python -m benchmarks.metric_speed        (needs the dev extra, and RotoWire in $D2T_DATA)
"""

import timeit
from functools import partial

from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from sacrebleu import BLEU

from d2t.bleu import bleu
from d2t.cider import cider
from d2t.rouge import rouge_l
from d2t.table_splits import open_splits


def best(work):
    """Seconds: the least of several tries, or one try if it is slow."""
    once = timeit.timeit(work, number=1)
    return min([once, *timeit.repeat(work, number=1, repeat=min(200, int(2 / once)))])


def main() -> None:
    texts = [" ".join(game.summary) for game in open_splits("rotowire")["train"]]
    sentences = [sentence for text in texts for sentence in text.split(" . ")]
    corpora = {
        "20 sentences": sentences[:40],
        "10 summaries": texts[:20],
        "10,000 sentences": sentences[:20_000],
        "728 summaries": texts[: 2 * 728],
    }
    print("| corpus | BLEU, sacrebleu | CIDEr, pycocoevalcap | ROUGE-L, pycocoevalcap |")
    print("| --- | --- | --- | --- |")
    for name, corpus in corpora.items():
        hypotheses, references = corpus[::2], corpus[1::2]
        coco = [{i: [text] for i, text in enumerate(side)} for side in (references, hypotheses)]
        peers = {
            bleu: partial(BLEU(tokenize="none", force=True).corpus_score, hypotheses, [references]),
            cider: partial(Cider().compute_score, *coco),
            rouge_l: partial(Rouge().compute_score, *coco),
        }
        times = [
            (best(partial(f, hypotheses, references)), best(peer)) for f, peer in peers.items()
        ]
        cells = (f"{1000 * ours:.3g} ms, {theirs / ours:.1f}x" for ours, theirs in times)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
