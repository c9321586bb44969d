"""Fetch a data set, describe it, report what is wrong with it, and prepare it for training.

Training does all it needs of this by itself; this script is for looking first.
"""

from argparse import Namespace

from d2t import cli
from d2t.config import (
    COLUMN_SETTINGS,
    FILE_SETTINGS,
    REPORT_PRESETS,
    ReportConfig,
    TableConfig,
    TrainConfig,
    add_flags,
    default_preset,
    flag,
    with_flags,
)
from d2t.files import UserError, is_report_data
from d2t.table_files import Roles


def tables(args: Namespace) -> None:
    from d2t.table_splits import audit, open_splits

    if given := [name for name in FILE_SETTINGS if name in args]:
        raise UserError(f"{flag(given[0])} is for news and reports; leave it out")
    data = args.data
    splits = open_splits(
        data, args.encoding, with_flags(TrainConfig(), args).split_seed, Roles.of(args)
    )
    print(*audit(splits), sep="\n", flush=True)
    if "train" not in splits or "valid" not in splits:
        print("not prepared: training needs both a train and a valid split")
        return

    from d2t.table_data import prepare
    from d2t.table_task import preset_for

    vocab, _ = prepare(splits, preset_for(splits, default_preset(data)))
    print(f"prepared for the {default_preset(data)} preset, with {len(vocab.words)} words")


def reports(args: Namespace) -> None:
    from d2t.devices import choose_device
    from d2t.report_data import describe, length_table, open_pairs, prepare
    from d2t.report_labels import load_labeller

    preset = default_preset(args.data)
    config = with_flags(REPORT_PRESETS[preset], args)
    pairs = open_pairs(args.data, args.encoding, config.split_seed)
    print(*describe(pairs), sep="\n", flush=True)
    vocab, _ = prepare(pairs, config, load_labeller(pairs, config, None, choose_device()), None)
    print(*length_table(pairs, vocab.tokens), sep="\n")
    print(f"prepared for the {preset} preset, with {len(vocab.tokens)} tokens")
    print("commonest topics:", "; ".join(vocab.topics[:5]))


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    names = "rotowire, e2e, news-reports, toy, another toy, or a path; see docs/data.md"
    parser.add_argument("--data", required=True, help=names)
    parser.add_encoding()
    add_flags(parser, TrainConfig, ("split_seed",), "splitting")
    add_flags(parser, TableConfig, COLUMN_SETTINGS, "a file of tables")
    add_flags(parser, ReportConfig, FILE_SETTINGS, "labelling reports")
    args = parser.parse_args()

    (reports if is_report_data(args.data, args.encoding) else tables)(args)


if __name__ == "__main__":
    main()
