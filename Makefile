PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench setup

demo: setup
	$(BIN)/cosim run demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile

bench: setup
	$(BIN)/python -m benchmarks

setup:
	@$(PYTHON) tools/set_up.py
