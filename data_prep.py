"""Fetch a data set, describe it, report what is wrong with it, and prepare it for training.

Training does all it needs of this by itself; this script is for looking first.
"""

from d2t import cli
from d2t.config import TrainConfig, add_flags, default_preset, with_flags


def tables(data: str, encoding: str, seed: int) -> None:
    from d2t.table_splits import audit, open_splits

    splits = open_splits(data, encoding, seed)
    print(*audit(splits), sep="\n", flush=True)
    if "train" not in splits or "valid" not in splits:
        print("not prepared: training needs both train.json and valid.json")
        return

    from d2t.presets import TABLE_PRESETS
    from d2t.table_data import prepare

    vocab, _ = prepare(splits, TABLE_PRESETS[default_preset(data)])
    print(f"prepared for the {default_preset(data)} preset, with {len(vocab.words)} words")


def reports(data: str, encoding: str, seed: int) -> None:
    from d2t.devices import choose_device
    from d2t.presets import REPORT_PRESETS
    from d2t.report_data import prepare
    from d2t.report_labels import load_labeller
    from d2t.report_splits import describe, open_pairs

    pairs = open_pairs(data, encoding, seed)
    print(*describe(pairs), sep="\n", flush=True)
    config = REPORT_PRESETS[default_preset(data)]
    vocab, _ = prepare(pairs, config, load_labeller(pairs, config, None, choose_device()), None)
    print(f"prepared for the {default_preset(data)} preset, with {len(vocab.tokens)} tokens")
    print("commonest topics:", "; ".join(vocab.topics[:5]))


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    names = "rotowire, news-reports, toy, toy-league, toy-reports, or a path; see docs/data.md"
    parser.add_argument("--data", required=True, help=names)
    parser.add_encoding()
    add_flags(parser, TrainConfig, ("split_seed",), "splitting")
    args = parser.parse_args()

    from d2t.report_splits import is_report_data  # it loads torch, which --help should not wait for

    seed = with_flags(TrainConfig(), args).split_seed
    (reports if is_report_data(args.data) else tables)(args.data, args.encoding, seed)


if __name__ == "__main__":
    main()
