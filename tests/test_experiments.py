"""The experiments' rows are what their names say, before hours are spent on running them."""

import argparse
import json

import pytest
from conftest import ROOT

from benchmarks.experiment_tables import TABLES, Row, Table
from benchmarks.experiments import markdown, name_of, training_flags
from d2t import presets
from d2t.config import add_flags, with_flags

PRESETS = {"train_table.py": presets.TABLE_SMALL, "train_report.py": presets.REPORT_SMALL}
DATA = argparse.Namespace(games="rotowire", reports="news_reports.csv")


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_no_two_rows_of_a_table_are_the_same_system(table):
    """A row that turns off what the preset lacks would report noise as an effect."""
    preset, parser, systems = PRESETS[table.script], argparse.ArgumentParser(), set()
    add_flags(parser, type(preset))
    for row in table.rows:
        flags = training_flags(table, row, 0) + row.decoding.removesuffix("--split valid").split()
        systems.add(with_flags(preset, parser.parse_args(flags)))
    assert len(systems) == len(table.rows)


def test_every_recorded_score_belongs_to_a_row():
    rows = [(table, row) for table in TABLES.values() for row in table.rows]
    names = {name_of(table, row, seed, DATA) for table, row in rows for seed in range(row.seeds)}
    recorded = json.loads((ROOT / "benchmarks" / "measured.json").read_text("utf-8"))
    assert recorded and set(recorded) <= names


def test_a_row_shows_its_mean_and_deviation_only_when_every_seed_is_in():
    rows = [Row("whole", "-a", "9.9", seeds=3), Row("part", "-b", seeds=2), Row("one", "-c")]
    scores = {
        "-a --seed 0": 1,
        "-a --seed 1": 2,
        "-a --seed 2": 6,
        "-b --seed 0": 5,
        "-c --seed 0": 4,
    }
    results = {f"rotowire {flags}": {"co": score} for flags, score in scores.items()}
    lines = markdown(Table("train_table.py", "", "co", rows), results, DATA).splitlines()
    # The deviation is sqrt((4 + 1 + 9) / 2).
    assert lines[2:] == ["| whole | 3.00 ± 2.65 (9.9) |", "| part | not run |", "| one | 4.00 |"]
