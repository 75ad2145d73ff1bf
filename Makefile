PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-slow test-slurm test-conda test-wheel lint bench

install: .venv/installed

.venv/installed: pyproject.toml envs/constraints.txt resources/niimath.txt
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint envs/constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/boldcast demo demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

test-slow: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m slow

# Needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
test-slurm: install
	state=$$(mktemp -d); trap 'tests/local_slurm.sh stop $$state' EXIT; \
	tests/local_slurm.sh start $$state && BOLDCAST_TEST_SLURM=1 $(BIN)/pytest tests/pipeline/test_slurm.py

# Needs conda, and builds an environment of about a gigabyte.
test-conda: install
	BOLDCAST_TEST_CONDA=1 $(BIN)/pytest tests/pipeline/test_conda.py

# Installs the wheel, with no constraints, in a new environment of $(PYTHON).
test-wheel: install
	BOLDCAST_TEST_PYTHON=$(PYTHON) $(BIN)/pytest tests/pipeline/test_wheel.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint

bench: install
	$(BIN)/python benchmarks/run.py $(BENCH)
