PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
# Compiling every installed module takes longer than installing. Those in use compile on import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test mypy pytest docs peers

demo: $(VENV)/.package
	$(BIN)/python examples/demo.py

# mypy uses one core, so it runs beside the tests.
test: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@$(MAKE) --no-print-directory --jobs 2 mypy pytest

mypy: $(VENV)/.test
	$(BIN)/mypy

# glibc then reuses the memory of large arrays, which saves their page faults.
pytest: export GLIBC_TUNABLES = glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=500000000
pytest: $(VENV)/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal --quiet

docs: $(VENV)/.docs
	$(BIN)/sphinx-build --fail-on-warning --quiet docs docs/_build

# The peers need another torch, so they have an environment of their own.
peers:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement benchmarks/peers/requirements.txt --editable .
	.venv-peers/bin/python -m benchmarks run $(or $(NAMES),suite) $(if $(DATA),--data "$(DATA)") $(if $(PHOTOS),--photos "$(PHOTOS)")

$(VENV)/.package: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

$(VENV)/.%: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable ".[$*]"
	touch $(VENV)/.package $@
