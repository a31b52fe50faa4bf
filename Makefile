PYTHON ?= python3
BANK ?= src/formatmix/banks/bundled.csv
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock
# Each worker gets one thread, and a file's tests stay together so that its fixtures are made once.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-quick lint bench bench-gpu lock

demo: .venv/local
	$(BIN)/formatmix run --config examples/demo.toml --out demo

test: .venv/dev
	$(PYTEST)

test-quick: .venv/dev
	$(PYTEST) -m "not slow"

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	$(BIN)/python -m benchmarks.host --rounds 3
	$(BIN)/python -m benchmarks.inference $(BANK) --rounds 3 --against lm-eval generate sampled int8
	$(BIN)/python -m benchmarks.training $(BANK) --rounds 3
	$(BIN)/python -m benchmarks.serving --rounds 3

bench-gpu: .venv/dev
	$(BIN)/python -m benchmarks.gpu

# Resolves pyproject.toml afresh. torch is held, without the suffix that names its build.
lock:
	$(PYTHON) -m venv --clear --upgrade-deps .venv
	$(BIN)/python -m pip install --quiet torch==2.13.0 --editable ".[ray,inspect]" --group dev --group peers
	$(BIN)/python -m pip freeze --all --exclude-editable | sed 's/+.*//' > requirements.lock

.venv/local: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(INSTALL) --upgrade pip
	$(INSTALL) --editable ".[local]"
	touch $@

.venv/dev: .venv/local
	$(INSTALL) --editable ".[ray,inspect]" --group dev --group peers
	touch $@
