# Each target does its own set-up. It needs Python with pip, and writes to .tools/ and .venv/.

MAKEFLAGS += --no-print-directory

PYTHON ?= python3
UV := $(CURDIR)/.tools/uv/bin/uv
BIN := $(CURDIR)/.venv/bin
RUN := PATH="$(BIN):$$PATH"
INSTALL := "$(UV)" pip install --python "$(BIN)/python" --constraints constraints.txt

# Trust the certificates that the system trusts, as pip does.
export UV_SYSTEM_CERTS ?= 1

.PHONY: demo test lint docs reference package setup constraints clean

demo: setup
	$(RUN) matchlift demo

test: setup
	$(INSTALL) --group test
	$(RUN) pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: setup
	$(INSTALL) --group lint
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

docs: setup
	$(RUN) python tools/write_reference.py --check docs/reference
	$(RUN) python tools/run_docs.py README.md docs/*.md $(ARGS)
	$(RUN) python tools/build_site.py

reference: setup
	$(RUN) python tools/write_reference.py docs/reference

package: setup
	$(RUN) python tools/check_package.py "$(UV)"

# Quick when nothing has changed; uv reinstalls the package when a file is added.
setup: .venv/pyvenv.cfg
	$(INSTALL) --editable .

.venv/pyvenv.cfg: | .tools/uv/bin/uv
	"$(UV)" venv --python ">=3.12,<3.15" .venv

.tools/uv/bin/uv:
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --target .tools/uv "uv>=0.13,<0.14"

constraints: | .tools/uv/bin/uv
	"$(UV)" pip compile pyproject.toml --all-extras --group test --group lint --group model \
		--universal --python-version 3.12 --no-header --no-annotate --quiet \
		--output-file constraints.txt $(ARGS)

clean:
	rm -rf .venv .tools build dist *.egg-info

-include tools/model.mk
