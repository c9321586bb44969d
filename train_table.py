"""Train the model of Li et al. 2021 to summarise box scores.

python train_table.py                        a toy, in under a minute, with no network
python train_table.py --preset paper-tiny    the paper's model alone, on a toy
python train_table.py --data rotowire        the real thing, in under an hour on two cores
"""

from d2t import cli
from d2t.config import TABLE_PRESETS


@cli.command
def main() -> None:
    args = cli.training_arguments(__doc__, TABLE_PRESETS, "rotowire")
    if args.preset == "paper-tiny":
        args.data = args.data or "toy-league"

    # torch takes seconds to import, which --help and a mistyped flag should not wait for.
    import torch

    from d2t.bleu import bleu
    from d2t.devices import choose_device, join, leave
    from d2t.prose import detokenize
    from d2t.runs import Run
    from d2t.table_data import prepare
    from d2t.table_model import TASK, build_model, train_model
    from d2t.table_scores import ranking_scores
    from d2t.table_splits import open_splits
    from d2t.table_writing import headline, write
    from d2t.text_scores import show

    # 1. Find the run folder. A resumed run remembers its data and its settings.
    device = join(choose_device(args.device))  # under torchrun, with the other processes
    run, config = Run.for_training(TASK, args, TABLE_PRESETS)

    # 2. Turn games into tensors: records on one side, words and copies on the other.
    splits = open_splits(args.data, args.encoding, config.split_seed)
    vocab = None
    if config.model != "temp":
        vocab, examples = prepare(splits, config, run.saved_vocab())
    data = splits.source, args.encoding, splits.fingerprint("train", "valid")
    run.begin(TASK, *data, config, vocab.to_json() if vocab else {})

    # 3. Train on the joint loss of eq. 18. The template has nothing to learn.
    torch.manual_seed(config.seed)
    model, games = build_model(vocab).to(device) if vocab else None, splits["valid"]
    if model:
        train_model(model, examples, run)
    leave()
    if config.model == "separate":
        scores = ranking_scores(model, games)
        run.write_json("scores.json", {"valid": scores})
        print(f"Validation scores:\n{show(scores)}\nSaved in {run.folder}")
        return

    # 4. Write about the validation games, which the model has not been trained on.
    summaries = write(model, games)
    score = bleu(summaries, [" ".join(game.summary) for game in games])[3]
    run.write_lines("valid.txt", summaries)
    run.write_json("scores.json", {"valid": {"bleu_4": score}})

    print(f"Validation BLEU: {score:.2f}")
    print(f"Game: {headline(games[0])}")
    print(f"Summary: {detokenize(summaries[0])}")
    print(f"Saved in {run.folder}")


if __name__ == "__main__":
    main()
