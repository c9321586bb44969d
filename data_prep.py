"""Fetch a data set, describe it, report what is wrong with it, and prepare it for training.

Training does all it needs of this by itself; this script is for looking first.
"""

from d2t import cli


def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("--data", required=True, help="rotowire, toy, or a path; see docs/data.md")
    parser.add_encoding()
    args = parser.parse_args()

    from d2t.table_audit import audit
    from d2t.table_splits import open_splits

    splits = open_splits(args.data, args.encoding)
    print(*audit(splits), sep="\n", flush=True)

    if "train" in splits and "valid" in splits:
        from d2t.table_config import PRESETS, default_preset
        from d2t.table_data import prepare

        preset = default_preset(args.data)
        vocab, _ = prepare(splits, PRESETS[preset])
        print(f"prepared for the {preset} preset, with {len(vocab.words)} words")
    else:
        print("not prepared: training needs both train.json and valid.json")


if __name__ == "__main__":
    cli.run(main)
