PYTHON ?= $(or $(shell command -v python$(shell cat .python-version)),python3)
# For the benchmark's peers that don't run on the latest: MLServer and scikit-learn-intelex.
OLD_PYTHON ?= python3.12
PEERS := mlserver intelex dask-ml
BIN := .venv/bin
BIOME := tests/clients/node_modules/.bin/biome

.PHONY: run test lint bench faults openapi lock

run: .venv/runtime  ## install and serve; pass flags as ARGS="--port 9000"
	$(BIN)/pcaserve serve $(ARGS)

test: .venv/dev lint
	$(BIN)/pytest $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	@if [ -x $(BIOME) ] || [ -n "$$CI" ]; then \
		$(BIOME) check --config-path tests/clients/biome.json --error-on-warnings \
			service/pcaserve/api/static/*.js; \
	else echo "To lint the page's scripts too: npm install --no-package-lock --prefix tests/clients"; fi

bench: .venv/dev .venv/bench $(PEERS:%=.venv-%/installed)  ## needs wrk
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

faults: .venv/dev  ## needs redis-server, and root for a mount
	$(BIN)/python -m benchmarks.faults $(ARGS)

openapi: .venv/runtime
	$(BIN)/python -c 'from pcaserve.api import app, openapi; \
		print(openapi.as_text(app.Application()), end="")' > openapi/openapi.json

lock:  ## needs uv
	uv pip compile -q pyproject.toml --all-extras --universal --upgrade --python-version 3.14 \
		--no-header --no-annotate -o constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e .
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	@touch $@ .venv/runtime

.venv/bench: .venv/dev
	$(BIN)/pip install -q -c constraints.txt -e '.[bench]'
	@touch $@

.venv-mlserver/installed:
	$(OLD_PYTHON) -m venv .venv-mlserver
	.venv-mlserver/bin/pip install -q 'mlserver==1.7.*' 'mlserver-sklearn==1.7.*'
	@touch $@

.venv-intelex/installed:
	$(OLD_PYTHON) -m venv .venv-intelex
	.venv-intelex/bin/pip install -q 'scikit-learn-intelex==2026.2.*' 'scikit-learn==1.9.*' packaging
	@touch $@

.venv-dask-ml/installed:
	$(PYTHON) -m venv .venv-dask-ml
	.venv-dask-ml/bin/pip install -q dask-ml
	@touch $@
