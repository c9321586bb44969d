"""Does a draft take up a topic that is asked for, even a rare one that its news does not have?

    python -m benchmarks.topic_evidence RUN...

Each of 20 topics, drawn from those that under 2% of the training pairs have, is asked of 8 test
news. The floor is how often the same drafts have it unasked.
"""

import random
import sys
from pathlib import Path

from d2t.devices import choose_device
from d2t.report_data import open_pairs
from d2t.report_writing import TASK, Writer
from d2t.runs import Run


def main(folders: list[str]) -> None:
    for run in (Run(Path(folder)) for folder in folders):
        writer, rng = Writer.load(run, choose_device()), random.Random(0)
        vocab, pairs = writer.model.vocab, run.training_data(TASK, open_pairs)["test"]
        rare = [n for n, share in zip(vocab.names, vocab.frequencies, strict=True) if share < 0.02]
        names, jobs, asked = [], [], []
        for name in rng.sample(rare, 20):
            some = writer.jobs(rng.sample([p.news for p in pairs if name not in p.news], 8))
            asked += writer.draft(some, {name: True})
            names += [name] * len(some)
            jobs += some
        for how, drafts in (("asked", asked), ("unasked", writer.draft(jobs))):
            taken = sum(name in draft.text for name, draft in zip(names, drafts, strict=True))
            print(f"{run.folder}, {how}: {taken} of {len(drafts)}")
        for name, draft in list(zip(names, asked, strict=True))[::16]:
            print("   ", name, *[s for s in draft.text.split("。") if name in s][:1])


if __name__ == "__main__":
    main(sys.argv[1:])
