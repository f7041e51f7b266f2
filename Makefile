# Needs only Python 3.11+ and make: uv is installed into .tools/ unless it is on PATH.
PYTHON ?= python3
UV := $(or $(shell command -v uv 2>/dev/null),.tools/bin/uv)
BIN := .venv/bin
NODES ?= 5000
CASES ?= 1000
KUBERNETES ?= 1.34.3
DIST ?= dist
WITH_HELM = PATH="$$($(BIN)/python -m tests.support.binaries helm):$$PATH"
# The tests start the command hundreds of times, and without bytecode each start compiles its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick lint sandbox generate dist conformance bench image-test env

demo: $(UV)  ## The exporter on a bundled sample cluster
	$(UV) sync --quiet --locked --no-dev --inexact
	$(BIN)/capacity-exporter demo $(ARGS)

# In the order of collection, so that the alert budget, which has few tests and takes longest, starts first.
# More workers than two cores, because many tests wait for a server's timers.
test: env  ## Every test; fetches a control plane, Prometheus, Alertmanager and Chromium on first use
	$(BIN)/pytest --numprocesses=4 --dist=loadfile --no-loadscope-reorder $(ARGS)

test-quick: env  ## The tests that need no server, with a tenth of the random cases
	PROPERTY_SCALE=0.1 $(BIN)/pytest --numprocesses=auto --dist=worksteal --no-servers $(ARGS)

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

sandbox: env  ## A control plane with the sample cluster, the exporter and Prometheus
	$(BIN)/python -m tests.support.sandbox

generate: env  ## Rewrites the files that are made from others
	$(BIN)/python -m exporter.outputs.reference docs/metrics.md
	$(BIN)/python -m grafana.generate
	$(WITH_HELM) $(BIN)/python -m deploy.generate

# IMAGE=registry.example.com/capacity-exporter[:TAG] is the image that the chart and install.yaml name.
# REPOSITORY=https://github.com/OWNER/NAME has the chart's notes and runbook links point at this version's tag there.
dist: env  ## The wheel, the chart's archive and a single install.yaml, in dist/
	$(WITH_HELM) $(BIN)/python -m deploy.dist "$(DIST)" --image "$(IMAGE)" --repository "$(REPOSITORY)"
	$(UV) build --quiet --wheel --out-dir "$(DIST)"

conformance: env  ## Random clusters, answered by us and by the real scheduler
	$(BIN)/python -m tests.conformance --cases $(CASES) --kubernetes $(KUBERNETES) $(ARGS)

bench: env  ## Speed and memory; NODES sets the size
	$(BIN)/python -m tests.benchmarks --nodes $(NODES) $(ARGS)

image-test: env  ## Builds the image and runs it; needs root and debootstrap
	$(BIN)/python -m tests.end_to_end.deploy.image_check

env: $(UV)
	$(UV) sync --quiet --locked

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
