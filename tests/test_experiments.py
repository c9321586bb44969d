"""The experiments' rows are what their names say, before hours are spent on running them."""

import argparse
import json
import textwrap
from pathlib import Path

import pytest
from conftest import ROOT

from benchmarks import experiments
from benchmarks.experiment_tables import TABLES, Row, Table
from benchmarks.experiments import compare_commands, markdown, name_of, read_table, training_flags
from d2t import config as presets
from d2t.config import add_flags, with_flags
from d2t.files import UserError

PRESETS = {"train_table.py": presets.TABLE_SMALL, "train_report.py": presets.REPORT_SMALL}
DATA = argparse.Namespace(games="rotowire", reports="news_reports.csv")


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_no_two_rows_of_a_table_are_the_same_system(table):
    """A row that turns off what the preset lacks would report noise as an effect."""
    preset, parser, systems = PRESETS[table.script], argparse.ArgumentParser(), set()
    add_flags(parser, type(preset))
    for row in table.rows:
        flags = training_flags(table, row, 0) + row.decoding.partition("--split")[0].split()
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


def test_the_example_of_a_users_own_rows_shares_our_runs(tmp_path):
    example = [line for line in experiments.__doc__.splitlines() if line.startswith("    ")]
    path = tmp_path / "mine.toml"
    path.write_text(textwrap.dedent("\n".join(example)), "utf-8-sig", newline="\r\n")
    rows = [Row("plain", "", seeds=3), Row("three layers", "--gat-layers 3", seeds=3)]
    mine, ours = read_table(str(path)), read_table("li-3")
    assert mine == ours._replace(rows=rows)
    assert name_of(mine, rows[0], 2, DATA) == name_of(ours, ours.rows[-1], 2, DATA)


def test_each_own_row_is_compared_with_the_first(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('like = "yan-2"\nbudget = ""\ncolumns = "cider"\n[rows]\na = ""\nb = "--x 1"')
    table = read_table(str(path))
    assert table[:3] == ("train_report.py", "", "cider")
    (command,) = compare_commands(table, argparse.Namespace(reports="toy", out=Path()))
    assert command == "python eval.py compare --run toy-x-1-seed-0 --against toy-seed-0"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("like = li-3", "not valid TOML"),
        ('like = "li-33"\n[rows]\na = ""', "needs like"),
        ('like = "li-3"\nseed = 3\n[rows]\na = ""', "seed is unknown"),
        ('like = "li-3"\nseeds = "3"\n[rows]\na = ""', "wrong type"),
        ('like = "li-3"\nseeds = 0\n[rows]\na = ""', "and a seed"),
        ('like = "li-3"', "a line under"),
        ('like = "li-3"\n[rows]\na = ""\nseeds = 3', "row seeds needs flags"),
        ('like = "li-3"\n[rows]\na = "width 64"', "row a needs flags"),
    ],
)
def test_a_mistake_in_a_users_rows_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_table(str(tmp_path / "mine.toml"))
