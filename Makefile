PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
SIZE ?= quick
TORCH ?= cpu
export PATH := $(BIN):$(PATH)

.DEFAULT_GOAL := help
.PHONY: help setup demo test test-quick test-cluster test-image test-soak lint airflow bench accuracy docs lock java

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' Makefile

setup: $(VENV)/.installed ## Build the environment in .venv; TORCH=gpu for PyPI's torch, with CUDA

demo: java setup ## Simulate a mall, and train and register both models
	$(BIN)/footfall demo

test: java setup ## Run the tests
	$(BIN)/pytest -n 3 --dist loadgroup --no-loadscope-reorder

test-quick: setup ## Run the tests that need no Spark
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder -m "not spark and not slow and not cluster and not soak"

test-cluster: java setup ## Run both pipelines on a Spark cluster, PostgreSQL and S3, all on loopback
	@scripts/with-cluster-tools pytest -m cluster

test-image: ## Play the Dockerfile in a chroot and run the demo there; needs root, debootstrap and micromamba
	@$(PYTHON) scripts/run_in_image.py sh -c "$$(cat scripts/check-image)"

test-soak: java setup ## Run the long tests, such as kills at many random moments
	$(BIN)/pytest -m soak

lint: setup ## Check style, types and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

airflow: java setup ## Start Airflow and the MLflow UI with the demo site
	@scripts/local-airflow

bench: java $(VENV)/.peers-installed ## Measure speed beside the peers; SIZE=full for the papers' size
	$(BIN)/python -m benchmarks.speed $(SIZE)

accuracy: java setup ## Score the public data sets; DATA=folder says where they are
	$(BIN)/python -m benchmarks.accuracy $(DATA)

docs: setup ## Rewrite docs/configuration.md from the settings classes
	$(BIN)/python scripts/configuration_page.py > docs/configuration.md

lock: ## Rewrite requirements.txt from pyproject.toml
	@scripts/lock $(PYTHON)

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version 2>&1 \
	  | awk -F '"' '/version "/ {ok = $$2 + 0 >= 17} END {exit !ok}' \
	  || { echo "footfall needs Java 17 or later, for Spark. Install it, or set JAVA_HOME." >&2; exit 1; }

# Airflow and Sedona have no release for a later Python.
$(VENV)/.installed: requirements.txt pyproject.toml .python-version
	@$(PYTHON) -c 'import sys, ensurepip; sys.exit(not sys.version.startswith("$(PYTHON_VERSION)."))' 2>/dev/null \
	  || { echo "footfall needs Python $(PYTHON_VERSION), with venv. Install it, or pass PYTHON=path." >&2; exit 1; }
	@echo "Building the environment in $(VENV); the first time takes a few minutes."
	@test -x $(BIN)/python$(PYTHON_VERSION) || $(PYTHON) -m venv --clear $(VENV)
	@test $(TORCH) = gpu || scripts/install-cpu-torch $(BIN)/pip requirements.txt
	@scripts/install-gensim $(BIN)/pip requirements.txt
	@$(BIN)/pip install --quiet --requirement requirements.txt
	@$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

$(VENV)/.peers-installed: benchmarks/requirements.txt $(VENV)/.installed
	@$(BIN)/pip install --quiet --constraint requirements.txt --requirement $<
	@touch $@
