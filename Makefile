PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: all demo test pretrained lint lint-js benchmark constraints

all: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/antrum demo $(ARGS)

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

pretrained: $(READY)
	for name in timm/vgg16.tv_in1k timm/resnet50.a1_in1k facebook/sam-vit-base; do \
	  HF_HUB_DISABLE_TELEMETRY=1 $(BIN)/python -c "import huggingface_hub as hub; \
	    hub.snapshot_download('$$name', allow_patterns=['*.json', 'model.safetensors'])" || exit; done

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

lint-js:
	npm ci --no-audit --no-fund
	npm run lint

benchmark: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

constraints:
	{ echo '# The versions that the tests pass with. `make constraints` writes this file from .venv.'; \
	  $(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//'; } > constraints.txt
