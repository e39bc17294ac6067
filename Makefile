PYTHON ?= python3
BIN := .venv/bin
ON_EVERY_BUILD := $(addprefix tests/,kernels distributions model models summaries/analytic \
	summaries/test_monte_carlo.py inference/test_laplace.py inference/test_statistics.py \
	inference/test_mcmc.py inference/quadrature/test_fit.py test_decisions.py test_capi.py)

.PHONY: build demo test test-slow test-sanitized lint bench posteriordb clean

.venv/.created:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/python -c 'import pathlib, site; pathlib.Path(site.getsitepackages()[0], "posterity.pth").write_text("$(CURDIR)/src")'
	touch $@

.venv/.group-%: pyproject.toml .venv/.created
	$(BIN)/pip install --quiet --group $*
	touch $@

build: .venv/.group-build
	$(BIN)/python setup.py --quiet build_ext --inplace
	$(BIN)/python -m compileall -q src

demo: export POSTERITY_BUILDS ?= native
demo: build
	$(BIN)/python examples/demo.py

# Everything on the best build that this CPU runs, then the tests of each kernel on the others.
test: build .venv/.group-test
	$(BIN)/pytest -q -n auto
	for build in $$($(BIN)/python -c 'from posterity._kernels import RUNNABLE; print(*RUNNABLE[1:])'); do \
		POSTERITY_KERNELS=$$build $(BIN)/pytest -q -n auto $(ON_EVERY_BUILD) || exit; \
	done

test-slow: build .venv/.group-test
	$(BIN)/pytest -q -n auto -m slow

# In a copy, so that the checked build never replaces the fast one.
test-sanitized: .venv/.group-build .venv/.group-test
	mkdir -p build/checked && git ls-files -z | xargs -0 cp -pu --parents -t build/checked
	cd build/checked && POSTERITY_SANITIZE=1 ../../$(BIN)/python setup.py --quiet build_ext --inplace
	cd build/checked && PYTHONPATH=$$PWD/src ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
		LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		../../$(BIN)/pytest -q -n auto --ignore tests/test_packages.py -k 'not constant_memory'

lint: .venv/.group-build .venv/.group-test .venv/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/cython-lint $$(git ls-files '*.pyx' '*.pxd' '*.pxi')
	$(BIN)/mypy
	PYTHONPATH=src $(BIN)/lint-imports --no-cache

bench: build .venv/.group-bench
	$(BIN)/pytest -q -rs benchmarks --benchmark-quiet

# POSTERIORDB is a clone of github.com/stan-dev/posteriordb. ONLY may give parts of names.
posteriordb: build
	$(if $(POSTERIORDB),,$(error give the path of a clone of posteriordb: make posteriordb POSTERIORDB=path))
	$(BIN)/python -m benchmarks.posteriordb "$(POSTERIORDB)" $(ONLY)

clean:
	rm -rf build dist src/*.egg-info
	find src -name '*.so' -delete
