PYTHON ?= python3
# MLServer, a peer in the benchmark, installs on nothing newer.
MLSERVER_PYTHON ?= python3.12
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

bench: .venv/dev .venv/bench .venv-mlserver/installed .venv-dask-ml/installed  ## needs wrk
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
	$(MLSERVER_PYTHON) -m venv .venv-mlserver
	.venv-mlserver/bin/pip install -q 'mlserver==1.7.*' 'mlserver-sklearn==1.7.*'
	@touch $@

.venv-dask-ml/installed:
	$(PYTHON) -m venv .venv-dask-ml
	.venv-dask-ml/bin/pip install -q dask-ml
	@touch $@
