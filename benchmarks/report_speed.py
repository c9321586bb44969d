"""Our Transformer against `transformers` and `nn.Transformer`, at the same sizes, in fp32.

    python -m benchmarks.report_speed        (needs the dev extra)

Generation is `Writer.write`, from strings to strings with the topics and the copying, against
BART's `generate` on ready tensors; both sample from the top 20. The weights are untrained, and
neither may stop early. Training is a forward and backward pass through the two stacks alone.
"""

import time
from dataclasses import replace

import torch
from torch import nn
from transformers import BartConfig, BartForConditionalGeneration

from d2t.config import REPORT_SMALL, ReportConfig
from d2t.devices import choose_device
from d2t.report_data import Library, Pair, ReportVocab
from d2t.report_extensions import DeVTI, transformer
from d2t.report_writing import Writer
from d2t.vocab import BYTES, END, Subwords

WORDS, NEWS, REPORT = 6000, 80, 400  # tokens
CHARACTERS = [chr(0x4E00 + i) for i in range(WORDS - len(BYTES) - 4)]
SIZES = {
    "128 wide, 1 + 2 layers": REPORT_SMALL,
    "512 wide, 1 + 3 layers": replace(REPORT_SMALL, width=512, heads=8, layers=3),
}


def race(ours, theirs, rounds: int) -> str:
    """Take turns, so that a busy moment falls on both. The best round of each counts."""
    times = {ours: [], theirs: []}
    for _ in range(rounds):
        for work, spent in times.items():
            start = time.perf_counter()
            work()
            spent.append(time.perf_counter() - start)
    return f"{min(times[ours]):.2f} s, {min(times[theirs]) / min(times[ours]):.2f}x"


def text(length: int) -> str:
    return "".join(CHARACTERS[i] for i in torch.randint(len(CHARACTERS), (length,)))


def generation(config: ReportConfig, batch: int, rounds: int) -> str:
    config = replace(config, max_length=REPORT)
    names = CHARACTERS[: config.topics]
    topics = names, [0.03] * len(names), [[] for _ in names]
    tokens, places = Subwords(BYTES + CHARACTERS, names), torch.rand(len(names)).tolist()
    vocab = ReportVocab(tokens, *topics, 0, REPORT, config, names=names, places=places)
    model = DeVTI(vocab, config)
    model.generator.project.bias.data[END : END + 1 + len(BYTES)] = -1e4  # Bytes spell nothing.
    model.classifier[-1].bias.data[:] = -2  # about ten topics in a plan
    model.generator.gate[-1].bias.data[0] = 30  # nor may END be copied
    library = Library([Pair(text(NEWS), text(REPORT)) for _ in range(config.neighbours)])
    writer, news = Writer(config, model, library, None), [text(NEWS) for _ in range(batch)]
    assert len(writer.write(news[:1])[0]) > 0.9 * REPORT

    sizes = {"attention_heads": config.heads, "ffn_dim": 4 * config.width}
    bart = BartForConditionalGeneration(
        BartConfig(
            vocab_size=WORDS,
            d_model=config.width,
            encoder_layers=config.news_layers,
            decoder_layers=config.layers,
            **{f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()},
        )
    ).eval()
    ids = torch.randint(4, WORDS, (batch, NEWS))
    options = {"do_sample": True, "top_k": 20, "temperature": config.temperature}
    options |= {"min_new_tokens": REPORT, "max_new_tokens": REPORT}
    options |= {"no_repeat_ngram_size": config.no_repeat}
    return race(lambda: writer.write(news), lambda: bart.generate(ids, **options), rounds)


def training(config: ReportConfig) -> str:
    encoder = transformer(config, config.news_layers, decoder=False)
    decoder = transformer(config, config.layers, decoder=True)
    theirs = nn.Transformer(
        config.width, config.heads, config.news_layers, config.layers, 4 * config.width,
        config.dropout, "gelu", batch_first=True, norm_first=True,
    )  # fmt: skip
    news, report = torch.randn(8, NEWS, config.width), torch.randn(8, REPORT, config.width)
    real, future = (
        torch.ones(8, NEWS, dtype=torch.bool),
        theirs.generate_square_subsequent_mask(REPORT),
    )
    masks = {"src_key_padding_mask": ~real, "memory_key_padding_mask": ~real, "tgt_mask": future}
    return race(
        lambda: decoder(report, real, encoder(news, real)).sum().backward(),
        lambda: theirs(news, report, tgt_is_causal=True, **masks).sum().backward(),
        rounds=3 if config.width > 128 else 10,
    )


def main() -> None:
    choose_device("cpu")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print("| size | retrieval | write 1 | write 16 | train on 8 |\n| --- | --- | --- | --- | --- |")
    for name, config in SIZES.items():
        for neighbours in (0, config.neighbours):
            sized, rounds = replace(config, neighbours=neighbours), 3 if config.width == 128 else 1
            cells = [generation(sized, batch, rounds) for batch in (1, 16)]
            cells.append("" if neighbours else training(config))
            print(f"| {name} | {'on' if neighbours else 'off'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
