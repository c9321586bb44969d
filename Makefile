PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint

demo: .venv/ready
	$(BIN)/python train_table.py

test: .venv/ready
	$(BIN)/python -m pytest

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/ready: requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

.venv/dev: .venv/ready pyproject.toml
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
