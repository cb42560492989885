# Each target builds .venv first if needed. ARGS= goes to Snakemake or pytest.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
HAS_VERSION := -c 'import sys; sys.exit(not sys.version.startswith("$(PYTHON_VERSION)."))'
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: demo run test lint install

# Snakemake keeps only the last --config, so one in ARGS gets the suite as well.
demo: install
	.venv/bin/snakemake --config suite=demo --cores all $(subst --config ,--config suite=demo ,$(ARGS))

run: install
	.venv/bin/snakemake --cores all $(ARGS)

test: install
	.venv/bin/pytest -n 3 --dist worksteal $(ARGS)

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/snakefmt --check Snakefile workflow
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

install: .venv/installed

.venv/bin/uv: .python-version
	@$(PYTHON) $(HAS_VERSION) 2>/dev/null || { echo "Python $(PYTHON_VERSION) is required: get it with 'uv python install $(PYTHON_VERSION)' or from python.org, or name it with PYTHON=PATH."; exit 1; }
	.venv/bin/python $(HAS_VERSION) 2>/dev/null && test -x .venv/bin/pip || $(PYTHON) -m venv --clear .venv
	.venv/bin/pip install --quiet --constraint envs/requirements.txt uv
	touch $@

.venv/installed: .venv/bin/uv pyproject.toml envs/requirements.txt
	.venv/bin/uv pip install --quiet --compile-bytecode --python .venv --constraint envs/requirements.txt --editable '.[dev]'
	.venv/bin/python -m compileall -q src
	touch $@
