# `make help` lists the targets. docs/setup.md explains them.
PYTHON ?= python3

# What users type is exported unexpanded and quoted in recipes, so that it stays text.
MAKEOVERRIDES :=
define keep_as_text
override $(1) := $$(value $(1))
export $(1)
endef
$(foreach name,PYTHON JOBS NOTEBOOK OUT SCHEDULER SET SPEC,$(eval $(call keep_as_text,$(name))))

export PYTHONPATH := $(CURDIR)/lib:$(CURDIR)/toolkit
export OMP_NUM_THREADS := 1
export OPENBLAS_NUM_THREADS := 1

# An active conda environment is used if it has what environment.yml lists. Otherwise, .venv.
IN_CONDA := $(shell test -n "$$CONDA_PREFIX" && "$$CONDA_PREFIX/bin/python" -c \
	"import sys, importlib.util as u; sys.exit(not all(map(u.find_spec, sys.argv[1:])))" \
	formulaic jupytext myst_nb nbval papermill 2>/dev/null && echo yes)
ifeq ($(IN_CONDA),yes)
PY := "$$CONDA_PREFIX/bin/python"
INSTALLED :=
else
PY := .venv/bin/python
INSTALLED := .venv/installed
endif

WORKERS := $${JOBS:+"--jobs=$$JOBS"}
BATCH := $(WORKERS) $${OUT:+"--out=$$OUT"} $${SCHEDULER:+"--scheduler=$$SCHEDULER"}
PYTEST := $(PY) -m pytest -q --numprocesses="$${JOBS:-2}" --dist=worksteal
PIN := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header \
	--no-annotate

.PHONY: all notebooks validate test test-all lint lab run batch site bench install pins clean help
.DELETE_ON_ERROR:

all: notebooks ## rerun the notebooks, rewrite the figures and judge the published numbers
	@$(PY) -m compendium validate

notebooks: $(INSTALLED) ## rerun every notebook, or one: NOTEBOOK=normal_circle
	@$(PY) -m compendium build $(WORKERS) $${NOTEBOOK:+"$$NOTEBOOK"}

validate: $(INSTALLED) ## check the stored results, and write the ledger
	@$(PY) -m compendium validate

test: lint ## ruff, mypy, unit tests, docstring examples, every notebook's outputs, the ledger
	$(PYTEST)

test-all: lint ## also each notebook far from its defaults, and each parameter's effect (slow)
	$(PYTEST) -m ""

lint: $(INSTALLED) ## ruff and mypy alone
	$(PY) -m ruff check .
	$(PY) -m ruff format --check .
	$(PY) -m mypy

lab: $(INSTALLED) ## open the notebooks in JupyterLab
	$(PY) -m jupyterlab

run: $(INSTALLED) ## one notebook with changes: NOTEBOOK=normal_circle SET="n=4 psi_hat=3"
	@$(PY) -m compendium run $(BATCH) --set="$$SET" -- "$$NOTEBOOK"

batch: $(INSTALLED) ## a grid of runs: SPEC=study.yml [OUT=runs/study] [JOBS=4 | SCHEDULER=...]
	@$(PY) -m compendium batch $(BATCH) -- "$$SPEC"

site: $(INSTALLED) ## build the static site; open site/index.html
	@$(PY) -m compendium site --strict

bench: .venv/bench-installed ## install the peers into .venv and time each operation beside them
	.venv/bin/python tests/benchmarks/run.py

install: $(INSTALLED) ## only set up the environment

pins: ## bring the pinned requirements in line with pyproject.toml (needs uv)
	$(PIN) --extra lab --extra site --extra tests -o requirements.txt
	$(PIN) --extra bench -c requirements.txt -o requirements-bench.txt

clean: ## remove the site and caches; keep .venv and runs/
	rm -rf build site jupyter_execute .hypothesis .mypy_cache .pytest_cache .ruff_cache

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile

.venv/installed: requirements.txt pyproject.toml
	@"$$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or later is needed; name one, as in: make PYTHON=python3.12"; exit 1; }
	test -x .venv/bin/pip || "$$PYTHON" -m venv .venv
	.venv/bin/python -m pip install --quiet -r requirements.txt -e .
	@touch $@

.venv/bench-installed: requirements-bench.txt .venv/installed
	.venv/bin/python -m pip install --quiet -r requirements-bench.txt
	@touch $@
