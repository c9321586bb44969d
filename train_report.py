"""Train DeVTI (Yan & Zhu 2022) to draft an analyst's report from a piece of news.

python train_report.py                        an English toy, in a minute, with no network
python train_report.py --preset paper-tiny    the paper's model alone, on that toy
python train_report.py --data news-reports    the paper's data
"""

from d2t import cli
from d2t.presets import REPORT_PRESETS


@cli.command
def main() -> None:
    keep = "copy the training pairs into the run, so that it can retrieve without the data file"
    args = cli.training_arguments(__doc__, REPORT_PRESETS, "news-reports", ("--keep-data", keep))

    # torch takes seconds to import, which --help and a mistyped flag should not wait for.
    import torch

    from d2t.bert import Bert
    from d2t.devices import choose_device, join, leave
    from d2t.files import UserError
    from d2t.report_baselines import build_model
    from d2t.report_data import prepare
    from d2t.report_figures import blank_figures
    from d2t.report_labels import bert_fingerprint, load_bert, load_labeller
    from d2t.report_splits import open_pairs
    from d2t.report_writing import TASK, Writer, latent_scores, report_scores
    from d2t.runs import Run
    from d2t.text_scores import merge, show
    from d2t.training import train

    # 1. Find the run folder. A resumed run remembers its data and its settings.
    device = join(choose_device(args.device))  # under torchrun, with the other processes
    run, config = Run.for_training(TASK, args, REPORT_PRESETS)
    pairs = open_pairs(args.data, args.encoding, config.split_seed)

    # 2. Label every text with its entities, relations and sentiment (appendix A.2), and tokenise.
    bert = load_bert(config.bert).to(device) if config.bert else None
    if bert and run.has("bert.pt"):
        original = Bert.restore(run.load("bert.pt")).to(device)
        if bert_fingerprint(original) != bert_fingerprint(bert):
            raise UserError(f"{config.bert}: changed since {run.folder} was started; restore it")
    labeller = load_labeller(pairs, config, bert, device)
    vocab = None
    if config.model != "nearest":
        vocab, examples = prepare(pairs, config, labeller, bert, run.saved_vocab())
    data = pairs.source, args.encoding, pairs.fingerprint("train", "valid")
    run.begin(TASK, *data, config, vocab.to_json() if vocab else {})
    if args.keep_data and (config.neighbours or config.model == "nearest"):
        run.save("library.pt", [tuple(pair) for pair in pairs["train"]])
    if bert:
        run.save("bert.pt", bert.saved())

    # 3. Train on eq. 8.
    if vocab:
        torch.manual_seed(config.seed)
        model = build_model(vocab).to(device)
        lengths = {split: [len(e.report) for e in examples[split]] for split in examples}
        train(model, examples, lengths, config, run)
    leave()

    # 4. Draft reports for the validation news, and more than one for the first.
    writer, news = Writer.load(run, device), [pair.news for pair in pairs["valid"]]
    latent = latent_scores(writer.model, examples["valid"]) if writer.model else {}
    scores = merge(report_scores(writer.write(news), pairs["valid"], labeller), latent)
    run.write_json("scores.json", {"valid": scores})
    print(f"Validation scores:\n{show(scores)}\nNews: {news[0]}")
    for draft in dict.fromkeys(writer.write(news[:1] * 3)):
        print(f"Draft: {blank_figures(draft, news[0])}")
    print(f"Saved in {run.folder}")


if __name__ == "__main__":
    main()
