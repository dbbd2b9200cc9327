# Needs only Python 3.11+ and make: uv goes into .tools, and the project into .venv.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --python $(PYTHON)

.PHONY: demo test lint notebooks check-notebooks

demo: $(UV)
	$(RUN) topyro demo --out topyro-demo

test: $(UV)
	$(RUN) --group test pytest -n 2 --dist loadfile $(ARGS)

lint: $(UV)
	$(RUN) --group lint ruff check .
	$(RUN) --group lint ruff format --check .
	$(RUN) --group lint --group test mypy

notebooks: $(UV)
	$(RUN) --group notebooks jupyter lab notebooks

check-notebooks: $(UV)
	$(RUN) --group notebooks python notebooks/run.py --check

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
