# ONNX Runtime has no build for Python 3.15 yet, so the version in .python-version is used where it is installed.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin

.PHONY: demo test lint pins clean

demo: .venv/base.stamp
	$(BIN)/edgedet demo

# Three workers keep two cores busy, since many tests wait for the network or another process.
test: .venv/dev.stamp
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist worksteal --durations=10

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/hadolint docker/*.Dockerfile

# Writes the images' package pins, which fails unless each has a wheel for its image's platform.
pins: .venv/dev.stamp
	PATH="$(CURDIR)/$(BIN):$$PATH" docker/resolve-pins

clean:
	rm -rf .venv build dist edgedet.egg-info edgedet-demo

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

# uv unpacks PyTorch's wheels several times as fast as pip.
.venv/dev.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[train,hub,rtx,dev]"
	touch $@
