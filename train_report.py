"""Train DeVTI (Yan & Zhu 2022) to draft an analyst's report from a piece of news.

python train_report.py                        an English toy, in a minute, with no network
python train_report.py --preset paper-tiny    the paper's model alone, on that toy
python train_report.py --data news-reports    the paper's data
"""

import d2t
from d2t import cli
from d2t.config import REPORT_PRESETS


@cli.command
def main() -> None:
    keep = "copy the training pairs into the run, so that it can retrieve without the data file"
    args = cli.training_arguments(__doc__, REPORT_PRESETS, "news-reports", ("--keep-data", keep))
    if args.preset == "paper-tiny":
        args.data = args.data or "toy-reports"

    # torch takes seconds to import, which --help and a mistyped flag should not wait for.
    from d2t.report_task import latent_scores, scorer_for, swapped_z_scores, topics_line
    from d2t.report_writing import blank_figures
    from d2t.runs import Run
    from d2t.text_scores import merge, show

    # 1. Label every text with its entities, relations and sentiment (appendix A.2), and tokenise.
    #    Then train on eq. 8. `report_task.train` has those steps.
    model = d2t.train(task="report", **vars(args))
    run, writer, valid = Run(model.folder), model.writer, model.data["valid"]

    # 2. Draft reports for the validation news, and compare them with the analysts'.
    news = [pair.news for pair in valid]
    scores = d2t.score(d2t.generate(model, news, raw=True), valid, model=model)

    # 3. Ask whether z matters. If the pairs are few, draft them from other latents too.
    if len(valid) <= 100:
        scorer = scorer_for(model.args, writer, model.data, valid)
        scores = merge(scores, swapped_z_scores(writer, valid, scorer))
    scores = merge(scores, latent_scores(writer, valid))
    run.write_json("scores.json", {"valid": scores})
    print(f"Validation scores:\n{show(scores)}\nNews: {news[0]}")

    # 4. Draft the first again. The same numbers pick the tokens each time, so only z differs.
    jobs = writer.jobs(news[:1] * 3)
    for draft in writer.draft([job._replace(uniforms=jobs[0].uniforms) for job in jobs]):
        if draft.topics:
            print(f"Topics: {topics_line(draft)}")
        print(f"Draft: {blank_figures(draft.text, news[0])}")
    print(f"Saved in {run.folder}")


if __name__ == "__main__":
    main()
