"""Train the model of Li et al. 2021 to write about tables.

python train_table.py                        a toy, in under a minute, with no network
python train_table.py --preset paper-tiny    the paper's model alone, on a toy
python train_table.py --data rotowire        box scores, in under an hour on two cores
python train_table.py --data tables.csv      your own tables, or --data e2e
"""

import d2t
from d2t import cli
from d2t.config import TABLE_PRESETS


@cli.command
def main() -> None:
    args = cli.training_arguments(__doc__, TABLE_PRESETS, "rotowire, e2e")
    if args.preset == "paper-tiny":
        args.data = args.data or "toy-league"

    # torch takes seconds to import, which --help and a mistyped flag should not wait for.
    from d2t.prose import detokenize
    from d2t.runs import Run
    from d2t.table_task import ranking_scores
    from d2t.text_scores import show

    # 1. Turn the tables into tensors: records on one side, words and copies on the other. Then
    #    train on the joint loss of eq. 18. `table_task.train` has those steps.
    model = d2t.train(task="table", **vars(args))
    run, data = Run(model.folder), model.data
    tables = data["valid"]
    if model.network and model.network.config.model == "separate":  # It learned only to rank.
        scores = ranking_scores(model.network, tables)
        run.write_json("scores.json", {"valid": scores})
        print(f"Validation scores:\n{show(scores)}\nSaved in {run.folder}")
        return

    # 2. Write about the validation tables, which the model has not been trained on.
    texts = d2t.generate(model, tables, raw=True)
    run.write_lines("valid.txt", texts)

    # 3. Compare those texts with what people wrote. `eval.py score` has the other scores.
    bleu = d2t.score(texts, [table.references for table in tables], tokens=data.tokens)["bleu_4"]
    run.write_json("scores.json", {"valid": {"bleu_4": bleu}})

    print(f"Validation BLEU: {bleu:.2f}")
    if data.of_games:
        print(f"Game: {tables[0].title()}\nSummary: {detokenize(texts[0])}")
    else:
        print(f"Table: {tables[0].title()[:500]}\nText: {texts[0]}")
    print(f"Saved in {run.folder}")


if __name__ == "__main__":
    main()
