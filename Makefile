# Needs Rust, Python and make, and for real Spark a JDK. Everything else is downloaded into .tools.

TOOLS := $(CURDIR)/.tools
PYTHON := $(TOOLS)/python/bin/python
CARGO_TARGET_DIR ?= $(CURDIR)/target
DEBUG := $(CARGO_TARGET_DIR)/debug/foresize
# The native runtime is faster than tract, and spares the demo and the benchmarks its long build.
NATIVE ?= --locked --no-default-features

export PATH := $(TOOLS)/cluster/bin:$(PATH)
export ORT_DYLIB_PATH := $(TOOLS)/libonnxruntime.so
export PYTHONDONTWRITEBYTECODE := 1

.PHONY: demo test lint bench quality install-test generate model e2e images

demo: .tools/ready
	cargo build $(NATIVE)
	$(PYTHON) e2e/demo.py $(DEBUG)

# Without a native library the models run on tract. FORESIZE_DATA adds public manifests and the real Spark CRDs.
test: .tools/ready
	cargo test --locked -- $(if $(FORESIZE_DATA),--include-ignored)
	ORT_DYLIB_PATH= cargo test --locked --lib models::
ifdef FORESIZE_DATA
	SPARK_CRDS=$(FORESIZE_DATA)/manifests/crds cargo test --locked --test suite cluster::
endif

lint: .tools/ready
	cargo fmt --check
	cargo clippy --locked --all-targets -- --deny warnings
	$(PYTHON) -m pip install --quiet --requirement e2e/requirements-lint.txt
	$(PYTHON) -m ruff check --no-cache --config e2e/ruff.toml e2e benches
	$(PYTHON) -m ruff format --no-cache --config e2e/ruff.toml --check e2e benches
	$(PYTHON) -m mypy --strict --cache-dir $(TOOLS)/mypy e2e benches

bench: .tools/ready .tools/spark/ready
	$(PYTHON) -m pip install --quiet --requirement benches/requirements.txt
	cargo bench $(NATIVE) --bench speed -- $(ONLY)

# On the public measurements in $(FORESIZE_DATA)/spark.
quality: .tools/ready
	cargo bench $(NATIVE) --bench quality -- $(ONLY)

# See docs/design.md for ONLY, and for running on a cluster of your own.
e2e: .tools/ready .tools/spark/ready
	cargo build $(NATIVE)
	$(PYTHON) e2e/run.py --foresize=$(DEBUG) $(addprefix --only=,$(ONLY)) $(addprefix --kubeconfig=,$(CLUSTER)) \
		$(addprefix --image=,$(IMAGE)) $(addprefix --spark-image=,$(SPARK_IMAGE)) \
		$(if $(RESTART_API_SERVER),--restart-api-server='$(RESTART_API_SERVER)')

# `make e2e` does this too; CI does it while the tests run.
images: .tools/ready .tools/spark/ready
	$(PYTHON) e2e/image.py

install-test: .tools/ready
	$(PYTHON) e2e/cargo_install.py

generate:
	cargo build $(NATIVE)
	$(DEBUG) manifests crds | tee charts/foresize/files/crds.yaml > crds/foresize.yaml
	$(DEBUG) manifests webhooks > charts/foresize/files/webhooks.yaml

model:
	cargo run --release $(NATIVE) -- train mhac --out models

.tools/ready: e2e/requirements.txt e2e/tools.py
	python3 -m venv $(TOOLS)/python
	$(PYTHON) -m pip install --quiet --requirement e2e/requirements.txt
	$(PYTHON) e2e/tools.py $(TOOLS)
	touch $@

# Spark, and all else that its image is built from.
.tools/spark/pyspark: e2e/spark/requirements.txt | .tools/ready
	$(PYTHON) -m pip install --quiet --no-deps --no-compile --upgrade --target $(@D) --requirement $<
	touch $@

.tools/spark/ready: .tools/spark/pyspark $(wildcard e2e/spark/*)
	rm -rf $(@D)/jre
	jlink --add-modules java.se,jdk.unsupported,jdk.management,jdk.crypto.ec,jdk.security.auth,jdk.httpserver,jdk.net,jdk.incubator.vector --output $(@D)/jre
	javac -proc:none -cp '$</jars/*' -d $(@D)/classes e2e/spark/Jobs.java
	jar --create --file $(@D)/jobs.jar -C $(@D)/classes .
	cp -p e2e/spark/Dockerfile e2e/spark/entrypoint.sh $(TOOLS)/cluster/bin/prometheus $(@D)
	touch $@
