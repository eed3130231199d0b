PYTHON ?= python$(file < .python-version)
VENV ?= .venv
export ORT_DISABLE_TELEMETRY := 1
# The tests start hundreds of processes, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PACKAGES := cli core daemon drivers export models simulation workflows
# mypy and import-linter cannot see pyproject.toml's mapping of folders to `titerwatch.*`; these links show it.
LINKS := .build/links

.PHONY: demo test lint test-long test-install bench demo-models grafana pins

demo: $(VENV)/.plain
	$(BIN)/titerwatch demo $(ARGS)

test: lint
	$(BIN)/pytest -m "not install and not long" --numprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/.dev node_modules/.installed
	npm run --silent check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p $(LINKS)/titerwatch
	$(foreach package,$(PACKAGES),ln -sfn ../../../$(package) $(LINKS)/titerwatch/$(package);)
	ln -sf ../../../api/__init__.py $(LINKS)/titerwatch/
	cd $(LINKS) && $(abspath $(BIN))/mypy --config-file $(CURDIR)/pyproject.toml -p titerwatch
	cd $(LINKS) && $(abspath $(BIN))/mypy --config-file $(CURDIR)/pyproject.toml -p titerwatch --platform win32 --cache-dir .mypy_windows
	PYTHONPATH=$(LINKS) $(BIN)/lint-imports --no-logo

test-long: $(VENV)/.dev node_modules/.installed
	$(BIN)/pytest -m long --numprocesses 3

test-install: $(VENV)/.dev
	$(BIN)/pytest -m install

bench: $(VENV)/.dev
	PYTHONPATH=tests $(BIN)/python benchmarks/run.py $(ARGS)

demo-models: $(VENV)/.dev
	rm -rf .build/simulated
	$(BIN)/titerwatch simulate .build/simulated
	$(BIN)/titerwatch train .build/simulated/simulated-raman.csv --target titer --group dilution --method pls --axis-unit cm-1 \
		--preprocess despike,savgol,asls,snv --out .build/simulated/raman.onnx
	$(BIN)/titerwatch train .build/simulated/simulated-absorbance.csv --target titer --group dilution --method pls --axis-unit nm \
		--value-unit absorbance --preprocess savgol --out .build/simulated/absorbance.onnx
	$(BIN)/titerwatch train .build/simulated/simulated-cultures --task particles --attenuation 3 \
		--out .build/simulated/particles.onnx
	cp .build/simulated/*.onnx simulation/demo/

grafana: $(VENV)/.dev
	$(BIN)/python grafana/build.py

# After adding or upgrading a dependency. CUDA libraries and the local part of a version, such as +cpu, are not portable.
pins: $(VENV)/.dev
	$(BIN)/python -m pip freeze --exclude-editable | grep -Ev "^(cuda-|nvidia-|triton)" | sed 's/+.*//' > constraints.txt

# An environment of another Python is of no use, so it is made anew.
$(VENV)/.python: .python-version
	$(PYTHON) -m venv --clear $(VENV)
	touch $@

$(VENV)/.plain: $(VENV)/.python pyproject.toml constraints.txt
	$(PIP) "pip>=25.1"
	$(PIP) --editable .
	touch $@

node_modules/.installed: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

$(VENV)/.dev: $(VENV)/.plain
	$(PIP) --editable ".[all]" --group dev
	touch $@
