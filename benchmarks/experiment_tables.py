"""The rows of each table that `benchmarks.experiments` regenerates, and the papers' figures."""

from typing import NamedTuple


class Row(NamedTuple):
    name: str
    flags: str  # for training
    paper: str = ""  # its figure in each column, or - where it has none
    seeds: int = 1
    decoding: str = ""  # flags for `eval.py score`


class Table(NamedTuple):
    script: str
    budget: str  # the flags that all its rows share
    columns: str
    rows: list[Row]


FACTS = "rg_count rg_precision cs_f1 co bleu_4"
SHORT = (
    "--width 128 --epochs 2 --no-comparisons --no-sentence-tags --threshold 0.2 --phrase-cost 0.3"
)
# Off for the paper's tables: each extension that hands the model what the paper's parts are
# meant to work out, namely how large a number is, whose it is, and what to say next.
LI = f"{SHORT} --no-number-size --no-hide-names --no-coverage --no-selection --no-calendar"
NO_NR, NO_IR = "--nr-weight 0", "--ir-weight 0"
BARE = f"{NO_NR} {NO_IR}"
HENC = Row("HEnc", BARE, "34.37 90.03 44.34 23.64 17.31", seeds=3)
WITH_NR = Row("+ NR", NO_IR, "32.47 93.76 45.93 24.29 18.56")
WITH_BOTH = Row("+ NR & IR", "", "33.93 92.40 46.13 25.28 17.68", seeds=3)
A_NR, D_IR = "--nr-order ascending", "--ir-order descending"
SWITCHES = (
    "calendar selection countdown copy-numbers coverage hide-names number-size derived-records "
    "spelled-copy cued-alignment residual tie-embeddings"
)
TOPICS = "entity_f1 entity_sentiment_f1 relation_f1 relation_sentiment_f1 informative_entity_f1"
# DeVTI as its baselines are: it sees the news, but has no plan of topics and no other reports.
DEVTI = (
    "--no-topic-plan --no-topic-features --neighbours 0 --latent-size 16 --topics 256 --spread 1 "
    "--labels"
)
# The systems of Tables 1 and 6, with the paper's figures for RotoWire's test and validation splits.
SYSTEMS = [
    ("TEMP", "--model temp", "54.23 99.94 - 14.92 8.46", "54.29 99.92 36.69 14.42 8.51"),
    ("CC", "--model cc", "23.72 74.80 31.52 15.42 14.19", "23.95 75.10 31.52 15.33 14.57"),
    ("NCP", "--model ncp", "34.28 87.47 40.99 18.58 16.50", "33.88 87.51 40.52 18.57 16.19"),
    ("ENT", "--model ent", "30.11 92.96 43.09 20.17 16.12", "30.39 91.98 41.62 19.66 15.97"),
    ("HETD", "--model hetd", "31.47 91.46 41.21 20.86 16.85", "32.11 91.84 41.09 20.70 16.24"),
    ("DU", "--model du", "29.42 88.05 43.18 22.14 16.12", "28.81 87.23 44.46 22.97 16.64"),
    ("DUV", "--model duv", "26.94 87.45 44.39 23.32 15.92", "26.11 87.35 45.91 24.86 16.29"),
    ("Ours", "", "32.73 93.14 47.16 25.30 17.96", WITH_BOTH.paper),
]
ON_TEST = [Row(name, flags, test, decoding="--split test") for name, flags, test, _ in SYSTEMS]
ON_VALID = [Row(name, flags, valid) for name, flags, _, valid in SYSTEMS]

TABLES = {
    "li-1": Table("train_table.py", LI, FACTS, ON_TEST),
    "li-2": Table("train_table.py", LI, "nr_forced_accuracy nr_forced_dld ir_forced_accuracy "
                  "ir_forced_dld nr_accuracy ir_accuracy", [
        Row("Separate", "--model separate", "89.36 92.63 87.81 91.43 - -"),
        Row("Ours", "", "86.56 90.44 84.07 87.74 - -", decoding="--split valid"),
    ]),
    "li-2-original": Table("train_table.py", LI, "nr_original_accuracy nr_original_dld "
                           "ir_original_accuracy ir_original_dld", [
        Row("Original", "--model separate", "46.43 66.15 7.72 27.29"),
    ]),
    "li-3": Table("train_table.py", LI, FACTS, [
        HENC,
        Row("- Series", f"{BARE} --parallel", "32.74 91.56 41.42 21.52 17.19"),
        Row("- RM", f"{BARE} --reasoning gate", "33.91 89.58 43.71 23.04 16.98", seeds=3),
        Row("+ NE", f"{BARE} --rank-embeddings ne", "38.41 92.28 44.22 23.16 16.23"),
        Row("+ NE & IE", f"{BARE} --rank-embeddings ne-ie", "32.85 92.68 45.33 24.49 16.81"),
        WITH_NR,
        Row("+ IR", NO_NR, "35.30 92.65 43.34 22.04 17.47"),
        WITH_BOTH,
    ]),
    "li-4": Table("train_table.py", LI, FACTS, [
        *ON_VALID[:2],
        Row("NCP", "--model ncp", "31.46 86.67 40.02 18.73 15.61"),
        Row("NCP+TR", "--model ncp-tr"),
        Row("NCP+HEnc", f"--model ncp-henc {BARE}", "27.36 87.22 43.55 22.42 15.83"),
        Row("+ NR", f"--model ncp-henc {NO_IR}", "28.54 89.41 44.56 23.50 16.17"),
        Row("+ NR & IR", "--model ncp-henc", "27.71 90.96 46.29 24.23 16.29"),
    ]),
    "li-6": Table("train_table.py", LI, FACTS, ON_VALID),
    "li-7": Table("train_table.py", LI, FACTS, [
        HENC,
        Row("+ A-NR", f"{A_NR} {NO_IR}", "35.20 92.03 45.34 24.17 17.64"),
        Row("+ A-NR & D-IR", f"{A_NR} {D_IR}", "36.73 90.96 45.72 24.77 17.27"),
        Row("+ A-NR & A-IR", A_NR, "35.00 92.38 45.76 24.82 17.38"),
        WITH_NR._replace(name="+ D-NR", paper="33.38 93.76 45.93 24.29 18.56"),
        WITH_BOTH._replace(name="+ D-NR & A-IR"),
        Row("+ D-NR & D-IR", D_IR, "32.47 91.05 46.08 24.97 18.01"),
    ]),
    "extensions": Table("train_table.py", f"{SHORT} --length-scale 1 --countdown",
                        f"{FACTS} wrong_weekday repeats", [
        Row("all on", "", seeds=3),
        *(Row(f"--no-{name}", f"--no-{name}") for name in SWITCHES.split()),
        Row("--feed attention", "--feed attention"),
        Row("--ranked-games 0", "--ranked-games 0"),
        *(Row(f, "", decoding=f) for f in ("--no-copy-rules", "--no-repeat 0", "--phrase-cost 0")),
    ]),
    "yan-2": Table("train_report.py", "--epochs 1", f"bleu_1 bleu_4 rouge_l cider {TOPICS}", [
        Row("SEQ", "--model seq", "32.69 2.75 3.59 - - - - - -"),
        Row("SEQA", "--model seqa", "33.64 6.92 3.89 - - - - - -"),
        Row("POINTERNET", "--model pointernet", "36.45 2.45 3.44 - - - - - -"),
        Row("CVAE", "--model cvae", "33.50 6.97 4.65 - - - - - -"),
        Row("CVAE-KD", "--model cvae-kd", "46.67 8.00 6.95 - - - - - -"),
        Row("TRANS", "--model trans", "48.00 10.65 4.05 39.67 25.10 15.44 9.56 8.03 -"),
        Row("T-CVAE", "--model t-cvae", "43.01 10.98 7.03 34.76 20.33 16.66 13.90 8.47 -", seeds=3),
        Row("VTI", "--model vti", "40.88 10.91 10.09 30.65 19.40 17.32 14.89 11.03 -", seeds=3),
        Row("DeVTI, E", f"{DEVTI} E", "39.09 5.57 7.87 33.43 25.66 20.30 12.03 10.02 -"),
        Row("DeVTI, S-E", f"{DEVTI} S-E", "39.50 6.01 6.99 31.32 25.10 21.30 12.41 11.02 -"),
        Row("DeVTI, ER", f"{DEVTI} ER", "38.01 8.93 6.56 39.03 19.43 17.93 14.90 10.30 -"),
        Row("DeVTI, S-ER", f"{DEVTI} S-ER", "41.70 11.11 6.69 39.86 23.59 20.43 15.09 12.33 -", 3),
        Row("DeVTI, z alone", f"{DEVTI} S-ER --news-layers 0"),
    ]),
    "report-extensions": Table("train_report.py", "--max-steps 400", "bleu_4 rouge_l entity_f1 "
                               "informative_entity_f1 other_z_entity_f1 posterior_z_entity_f1", [
        Row("all on", "", decoding="--split valid"),
        *(Row(f, f, decoding="--split valid") for f in ("--no-topic-plan", "--no-topic-features")),
        Row("--neighbours 0", "--neighbours 0"),
    ]),
}  # fmt: skip
