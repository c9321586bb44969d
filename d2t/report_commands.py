"""What the commands of `eval.py` do for financial reports."""

from argparse import Namespace
from xml.etree.ElementTree import Element

from d2t import report_explain
from d2t.cli import pick
from d2t.config import with_flags
from d2t.files import UserError, read_texts
from d2t.hardware import choose_device
from d2t.report_config import ReportConfig
from d2t.report_figures import blank_figures
from d2t.report_labels import load_bert, load_labeller
from d2t.report_scores import borrowed_share, latent_scores, report_scores
from d2t.report_splits import Pairs, open_pairs, read_news
from d2t.report_writing import TASK, Writer
from d2t.runs import Run
from d2t.text_scores import Scores, merge


def load(args: Namespace, data: str | None = None, encoding: str | None = None) -> Writer:
    return Writer.load(Run(args.run), choose_device(args.device), data, encoding, args)


def load_with_data(args: Namespace) -> tuple[Writer, Pairs]:
    """A run, and the pairs to judge it on."""
    run = Run(args.run)
    data, about = run.open_data(TASK, args, open_pairs), run.about(TASK)
    # --data is either the run's own file in a new place, or other pairs, which are not retrieved.
    own = args.data and data.fingerprint("train", "valid") == about["data"]["fingerprint"]
    writer = load(args, args.data, args.encoding) if own else load(args)
    run.check_files(TASK, writer.config)
    return writer, data


def score(args: Namespace) -> tuple[list[str], Scores]:
    """The texts of a run or of a file, and their scores."""
    if args.supported or args.extractor_data:
        raise UserError("--supported and --extractor-data are for game summaries; leave them out")
    device, more = choose_device(args.device), Scores()
    if args.run:
        writer, data = load_with_data(args)
        config, bert, model = writer.config, writer.bert, writer.model
        pairs = data[args.split]
        texts = writer.write([pair.news for pair in pairs])
        if model:
            more = latent_scores(model, list(map(writer.encode, pairs)))
        if writer.library.pairs:
            more["borrowed"] = borrowed_share(texts, pairs, writer.library, config.neighbours or 1)
    else:
        config = with_flags(ReportConfig(), args)
        bert = load_bert(config.bert).to(device) if config.bert else None
        data = open_pairs(args.data, args.encoding, config.split_seed)
        pairs = data[args.split]
        texts = read_texts(args.hyp, len(pairs), f"pairs in the {args.split} split", args.encoding)
    return texts, merge(
        report_scores(texts, pairs, load_labeller(data, config, bert, device)), more
    )


def generate(args: Namespace) -> list[str]:
    news = read_news(args.input, args.encoding)
    texts = load(args, args.data).write(news, "bf16" if args.bf16 else "fp32")
    return texts if args.raw else list(map(blank_figures, texts, news))


def explain(args: Namespace) -> tuple[str, list[Element]]:
    """The title and the sections of the page."""
    writer, data = load_with_data(args)
    if writer.model is None:
        raise UserError(f"{args.run}: --model nearest has no workings to show; give a trained run")
    if args.input:
        raise UserError("a report's page needs its reference; give --data and --split, not --input")
    pair = pick(data[args.split], args.index)
    labeller = load_labeller(data, writer.config, writer.bert, choose_device(args.device))
    title = f"{writer.config.model}, {args.split} pair {args.index}"
    return title, report_explain.explain(writer, writer.model, labeller, pair)
