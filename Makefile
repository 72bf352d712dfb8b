# Each target does its own set-up. It needs Python 3.11 or later, and nothing else installed.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
PYTEST := .venv/bin/pytest
# A file's tests stay on one worker, and the slow files start first.
SPREAD := --dist loadgroup --no-loadscope-reorder

.PHONY: lab setup first-lab site test-etcd test test-full test-quick test-long lint test-browser test-kind test-kind-long test-install test-hub bench dev

lab: .venv/.lab
	.venv/bin/schedlab start $(ARGS)

# All that `make lab` downloads, without opening anything.
setup: .venv/.lab
	.venv/bin/schedlab install $(ARGS)

first-lab: setup
	.ci/first-lab

# The manual and the lessons as static pages, in site/. ARGS may name the only lessons to draw.
site: dev
	.venv/bin/python docs/site/syllabus.py
	rm -rf site
	.venv/bin/python docs/site/build.py site $(ARGS)

# Three workers for two cores, since many tests wait for a timer.
test: lint
	$(PYTEST) -n 3 $(SPREAD) -m "core or not cluster"

# The other tests on the embedded backend. `make test` and this one have no test in common.
test-full: dev
	$(PYTEST) -n 3 $(SPREAD) -m "cluster and not (core or kind or browser or install or hub or long)"

test-quick: dev
	$(PYTEST) -n 2 $(SPREAD) -m "not cluster"

# Every mutant of every lab, 20 seeds of every drill, and more cases for the tests against the scheduler
# and against kubectl.
test-long: dev
	.venv/bin/schedlab teach verify --mutants $(ARGS)
	.venv/bin/schedlab teach verify drills --seeds 20 --sample 20 $(ARGS)
	$(PYTEST) -n 2 -m "long and not kind"
	SCHEDLAB_PROPERTY_CASES=1000 SCHEDLAB_WORKLOAD_CASES=150 $(PYTEST) -n 2 \
	  tests/explain/test_against_*.py tests/explain/test_fixes_for_real.py \
	  tests/exercises/test_counterexamples_for_real.py
	SCHEDLAB_REHEARSAL_CASES=200 $(PYTEST) -n 2 -m "not kind" tests/rehearse/test_against_kubectl.py

lint: dev
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/python .ci/check_types.py
	.venv/bin/lint-imports

# Needs Chromium on PATH.
test-browser: dev
	$(PYTEST) -m browser

# Needs Docker or Podman. Each of the two workers has a cluster of its own.
test-kind: dev
	SCHEDLAB_BACKEND=kind $(PYTEST) -n 2 $(SPREAD) -m "(contract and core) or (kind and not long)"

# The rest of the contract suite, faults of containers, and the solutions of every lab and drill.
test-kind-long: dev
	SCHEDLAB_BACKEND=kind $(PYTEST) -m "(contract and not core) or (kind and long)" $(ARGS)

# The contract suite on another etcd, such as the newer one of Arm machines: make test-etcd ETCD=PATH
test-etcd: dev
	.venv/bin/python -m tests.other_etcd $(ETCD) -n 2 $(SPREAD) -m "contract and not long"

test-install: dev
	$(PYTEST) -m install $(ARGS)

# Needs root, to make two users, and npm.
test-hub: dev
	$(PYTEST) -m hub -s

bench: dev
	.venv/bin/python -m tests.benchmarks.cluster $(ARGS)

# A sandboxed kernel cannot write bytecode, and would compile our source at every start.
dev: .venv/.dev
	.venv/bin/python -m compileall -q course autograder
	.venv/bin/schedlab install
	.venv/bin/schedlab install --backend kind

.venv/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "schedlab needs Python 3.11 or later. Try: make PYTHON=python3.11 $(MAKECMDGOALS)")'
	@PYTHONPATH=course $(PYTHON) -m schedlab.backends.programs.platforms
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

# uv is several times quicker than pip. pip is the fallback, since it alone reads pip's settings.
.venv/.lab: EXTRAS :=
.venv/.dev: EXTRAS := [dev,dask,site]
.venv/.lab .venv/.dev: pyproject.toml constraints.txt | .venv/bin/python
	.venv/bin/pip install --quiet --constraint constraints.txt uv \
	  && .venv/bin/uv pip install --quiet --compile-bytecode --python .venv/bin/python \
	       --constraint constraints.txt --editable ".$(EXTRAS)" \
	  || .venv/bin/pip install --constraint constraints.txt --editable ".$(EXTRAS)"
	touch $@
