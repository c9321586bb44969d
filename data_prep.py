"""Fetch a data set, describe it, report what is wrong with it, and prepare it for training.

Training does all it needs of this by itself; this script is for looking first.
"""

from d2t import cli
from d2t.config import TrainConfig, add_flags, default_preset, with_flags
from d2t.report_splits import Pairs, is_report_data, open_pairs


def tables(data: str, encoding: str, seed: int) -> None:
    from d2t.table_audit import audit
    from d2t.table_splits import open_splits

    splits = open_splits(data, encoding, seed)
    print(*audit(splits), sep="\n", flush=True)
    if "train" not in splits or "valid" not in splits:
        print("not prepared: training needs both train.json and valid.json")
        return

    from d2t.table_config import PRESETS
    from d2t.table_data import prepare

    vocab, _ = prepare(splits, PRESETS[default_preset(data)])
    print(f"prepared for the {default_preset(data)} preset, with {len(vocab.words)} words")


def describe(data: Pairs) -> None:
    """Print a line for each split that has any pairs."""
    trained = {pair.report for pair in data.splits["train"]}
    for split, pairs in data.splits.items():
        if pairs:
            news, report = (
                sum(map(len, texts)) // len(pairs) for texts in zip(*pairs, strict=True)
            )
            print(
                f"{split}: {len(pairs)} pairs, of {news} and {report} characters on average",
                flush=True,
            )
        if split != "train" and (leaked := sum(pair.report in trained for pair in pairs)):
            print(f"  {leaked} with a report that is also in train", flush=True)


def reports(data: str, encoding: str, seed: int) -> None:
    pairs = open_pairs(data, encoding, seed)
    describe(pairs)

    from d2t.hardware import choose_device
    from d2t.report_config import PRESETS
    from d2t.report_data import prepare
    from d2t.report_labels import load_labeller

    config = PRESETS[default_preset(data)]
    vocab, _ = prepare(pairs, config, load_labeller(pairs, config, None, choose_device()), None)
    print(f"prepared for the {default_preset(data)} preset, with {len(vocab.tokens)} tokens")
    print("commonest topics:", "; ".join(vocab.topics[:5]))


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    names = "rotowire, news-reports, toy, toy-reports, or a path; see docs/data.md"
    parser.add_argument("--data", required=True, help=names)
    parser.add_encoding()
    add_flags(parser, TrainConfig, ("split_seed",), "splitting")
    args = parser.parse_args()
    seed = with_flags(TrainConfig(), args).split_seed
    (reports if is_report_data(args.data) else tables)(args.data, args.encoding, seed)


if __name__ == "__main__":
    main()
