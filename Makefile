PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
# A file's tests stay in one process, since they share its control plane.
JOBS ?= 2
PYTEST = $(BIN)/python -m pytest --numprocesses=$(JOBS) --dist=loadfile

.PHONY: help setup demo quick test bench faults lint generate lock certs dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-12s %s\n", $$1, $$2}' Makefile

setup: $(READY) ## Make .venv, with podtailor and the pinned tools

$(READY): pyproject.toml tests/requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint tests/requirements.lock uv
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --requirements tests/requirements.lock --editable .
	@touch $@

demo: $(READY) ## Send the five problem pods to a real server, and size a made-up history
	@$(BIN)/python examples/demo.py

quick: $(READY) ## Run the tests that need no control plane, Flyte SDK or build
	$(PYTEST) --quick -r fE $(ARGS)

test: $(READY) ## Run every test, on a real control plane where one can be installed
	$(PYTEST) $(ARGS)

bench: $(READY) ## Measure speed, memory, the limits and fairness; with TRACES=FOLDER, the sizes from history too
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.stages
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.limits
	$(BIN)/python -m benchmarks.tenants
	$(BIN)/python -m benchmarks.small_replica
	$(BIN)/python -m benchmarks.projects
	$(BIN)/python -m benchmarks.failures
	$(BIN)/python -m benchmarks.profiles
	$(BIN)/python -m benchmarks.history_scale
	$(if $(TRACES),$(BIN)/python -m benchmarks.history $(TRACES))

faults: $(READY) ## Break a live installation in every way, and count the pods that notice
	$(BIN)/python -m benchmarks.faults
	$(BIN)/python -m benchmarks.hold

lint: $(READY) ## Check style, types and the import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: $(READY) ## Rewrite the generated files; a test fails when one has drifted
	$(BIN)/python -m tools.pod_schema
	$(BIN)/python -m tools.crds
	$(BIN)/python -m tools.schemas
	$(BIN)/python -m tools.versions

lock: $(READY) ## Pin the dependencies again
	$(COMPILE) pyproject.toml --output-file webhook/requirements.lock
	$(COMPILE) pyproject.toml --group dev --constraints webhook/requirements.lock --output-file tests/requirements.lock
	$(BIN)/python -m tests.sdk.environments lock

certs: $(READY) ## Write a local CA and serving pair to certs/
	$(BIN)/python certs/local.py

dist: $(READY) ## Build both wheels, the packaged chart and their checksums in dist/
	rm -rf dist
	$(BIN)/python -m tools.dist dist $(if $(CHART_IMAGE),--image=$(CHART_IMAGE)) $(if $(TAG),--tag=$(TAG))

.PHONY: image image-test kind-test oldest-test
IMAGE ?= podtailor:$(shell awk -F '"' '/^version = / {print $$2}' pyproject.toml)
BUILDER ?= docker
BUILD_IMAGE = build $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE)) --tag $(IMAGE) .

image: ## Build the image; IMAGE, BASE_IMAGE and BUILDER (docker, podman, buildah) may be set
	$(BUILDER) $(BUILD_IMAGE)

image-test: $(READY) ## Build the image with buildah, and serve a request from it
	buildah $(BUILD_IMAGE)
	IMAGE=$(IMAGE) $(BIN)/python -m pytest tests/e2e/image.py

kind-test: $(READY) ## Run the end-to-end scenarios on a throwaway kind cluster; needs Docker
	$(if $(PREBUILT),,docker $(BUILD_IMAGE))
	$(BIN)/python -m tests.e2e.kind $(IMAGE) $(if $(NODE_IMAGE),--node-image=$(NODE_IMAGE)) $(if $(KEEP),--keep)

oldest-test: $(READY) ## Run the chart's tests and the scenarios on Kubernetes 1.30 with Helm 3
	TEST_TOOLCHAIN=oldest REQUIRE_CONTROL_PLANE=1 $(PYTEST) tests/chart tests/e2e $(ARGS)
