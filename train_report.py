"""Train DeVTI (Yan & Zhu 2022) to draft an analyst's report from a piece of news.

python train_report.py                        an English toy, in a minute, with no network
python train_report.py --preset paper-tiny    the paper's model alone, on that toy
python train_report.py --data news-reports    the paper's data
"""

from d2t import cli
from d2t.config import REPORT_PRESETS


@cli.command
def main() -> None:
    keep = "copy the training pairs into the run, so that it can retrieve without the data file"
    args = cli.training_arguments(__doc__, REPORT_PRESETS, "news-reports", ("--keep-data", keep))
    if args.preset == "paper-tiny":
        args.data = args.data or "toy-reports"

    # torch takes seconds to import, which --help and a mistyped flag should not wait for.
    import torch

    from d2t.bert import Bert
    from d2t.devices import choose_device, join, leave
    from d2t.report_baselines import build_model
    from d2t.report_data import BertExamples, open_pairs, prepare
    from d2t.report_labels import load_bert, load_labeller
    from d2t.report_scores import (
        TopicScorer,
        latent_scores,
        report_scores,
        swapped_z_scores,
        topics_line,
    )
    from d2t.report_writing import TASK, Writer, blank_figures
    from d2t.runs import Run
    from d2t.text_scores import merge, show
    from d2t.training import train

    # 1. Find the run folder. A resumed run remembers its data and its settings.
    device = join(choose_device(args.device))  # under torchrun, with the other processes
    run, config = Run.for_training(TASK, args, REPORT_PRESETS)
    pairs = open_pairs(args.data, args.encoding, config.split_seed)

    # 2. Label every text with its entities, relations and sentiment (appendix A.2), and tokenise.
    bert = None
    if config.bert:  # A resumed run has its own copy.
        bert = Bert.restore(run.load("bert.pt")) if run.has("bert.pt") else load_bert(config.bert)
        bert.to(device)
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
        read = {s: BertExamples(examples[s], pairs[s], vocab, bert) for s in examples}
        train(model, read, lengths, config, run)
    leave()

    # 4. Draft reports for the validation news. If they are few, do so from other latents too.
    writer, valid = Writer.load(run, device), pairs["valid"]
    news, scorer = [pair.news for pair in valid], TopicScorer.of(pairs, "valid", labeller)
    swapped = swapped_z_scores(writer, valid, scorer) if len(valid) <= 100 else {}
    scores = report_scores(writer.write(news), valid, scorer)
    scores = merge(scores, swapped, latent_scores(writer, valid))
    run.write_json("scores.json", {"valid": scores})
    print(f"Validation scores:\n{show(scores)}\nNews: {news[0]}")

    # 5. Draft the first again. The same numbers pick the tokens each time, so only z differs.
    jobs = writer.jobs(news[:1] * 3)
    for draft in writer.draft([job._replace(uniforms=jobs[0].uniforms) for job in jobs]):
        if draft.topics:
            print(f"Topics: {topics_line(draft)}")
        print(f"Draft: {blank_figures(draft.text, news[0])}")
    print(f"Saved in {run.folder}")


if __name__ == "__main__":
    main()
