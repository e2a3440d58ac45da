# The plugins are the crates under targets/*/plugin, each named after its folder.
TARGETS := $(patsubst targets/%/plugin/Cargo.toml,%,$(wildcard targets/*/plugin/Cargo.toml))
BUILD := $(or $(CARGO_TARGET_DIR),target)
PLUGIN_FILES := $(TARGETS:%=targets/lib%.so)
HOST := $(BUILD)/release/host
# Each starts the `host` beside it.
LAUNCHERS := $(addprefix $(BUILD)/release/,tenon tenon-cc tenon-cxx cargo-tenon)
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tenon
CUDA := $(CACHE)/cuda
LINTERS := $(CACHE)/linters
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
ARCHIVE := tenon-$(VERSION)-$(shell uname -m)-linux
PREFIX ?= /usr/local
# Counts of how often Tenon's own branches are taken, which guide rustc. RUSTFLAGS, if set, takes the place of these flags.
PROFILE := $(CURDIR)/benches/tenon.profdata
# The functions and their cold parts, in the order that lets a compile touch the fewest pages. Only lld can take it.
ORDER := $(CURDIR)/benches/tenon.order
HAS_LLD := $(wildcard $(shell rustc --print sysroot)/lib/rustlib/x86_64-unknown-linux-gnu/bin/gcc-ld/ld.lld)
ORDERING := "-Cllvm-args=-enable-split-machine-functions -mfs-psi-cutoff=0", "-Clink-arg=-Wl,--no-warn-symbol-ordering", \
	"-Clink-arg=-Xlinker", "-Clink-arg=--symbol-ordering-file=$(ORDER)",
# Linux caches a file that was written through a mapping in small pieces, and a small compile then takes a twelfth longer to start.
WRITING := "-Clink-arg=-Wl,--no-mmap-output-file"
GUIDANCE := "-Cprofile-use=$(PROFILE)", "-Cllvm-args=-no-pgo-warn-mismatch -enable-ext-tsp-block-placement", $(if $(HAS_LLD),$(ORDERING) $(WRITING))
RELEASE := --release --locked --config 'build.rustflags=[$(GUIDANCE)]'

export PYTHON_TOOLS ?= $(CACHE)/python
export PTXAS ?= $(CUDA)/nvidia/cuda_nvcc/bin/ptxas
export LIBDEVICE ?= $(CUDA)/nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc

.PHONY: all libraries wheel demo install dist tools test test-install test-released test-self test-stress test-gpu lint bench bench-budget bench-embedding compare profile clean

all:
	cargo build $(RELEASE)
	for name in $(TARGETS); do install -C $(BUILD)/release/lib$$name.so targets/; done
	ln -sf tenon-cxx $(BUILD)/release/tenon-c++

# The C library, and the stand-in for libNVVM.
libraries:
	cargo build $(RELEASE) --package tenon-capi --package tenon-nvvm

wheel:
	python3 -m pip wheel --no-deps --wheel-dir $(BUILD)/wheels .

demo: all
	$(HOST) --load targets/libnvptx.so examples/saxpy.ll -o -
	$(HOST) --load targets/libpowerpc.so examples/collatz.ll -o -
	$(HOST) --load targets/libx86.so -mtriple=x86_64-linux-gnu -relocation-model=pic -filetype=obj examples/collatz.ll -o $(BUILD)/collatz.o
	$(CC) $(BUILD)/collatz.o -o $(BUILD)/collatz
	$(BUILD)/collatz

install: all libraries
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $(HOST) $(LAUNCHERS)
	ln -sf tenon-cxx "$(DESTDIR)$(PREFIX)/bin/tenon-c++"
	install -D -t "$(DESTDIR)$(PREFIX)/lib/tenon" $(PLUGIN_FILES)
	framework/capi/install $(BUILD)/release/libtenon_capi.so "$(DESTDIR)$(PREFIX)" $(VERSION)
	install -D $(BUILD)/release/libnvvm.so "$(DESTDIR)$(PREFIX)/lib/tenon-nvvm/libnvvm.so.4"
	ln -sf libnvvm.so.4 "$(DESTDIR)$(PREFIX)/lib/tenon-nvvm/libnvvm.so"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/tenon" README.md CHANGELOG.md LICENSE-*
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/tenon/docs" docs/*

dist:
	rm -rf $(BUILD)/dist
	$(MAKE) install DESTDIR= PREFIX=$(BUILD)/dist/$(ARCHIVE)
	tar -C $(BUILD)/dist --owner=0 --group=0 --sort=name --remove-files -czf $(BUILD)/dist/$(ARCHIVE).tar.gz $(ARCHIVE)

tools:
	tools/install-test-tools $(CUDA) $(PYTHON_TOOLS)

test: tools
	cargo test --workspace --locked

test-install: tools
	tools/test-install

test-released: all tools
	tools/test-released

test-self: tools
	tools/test-self

test-stress: tools
	STRESS_SEEDS=500 cargo test --locked --package tenon-host --test host -- stress scaling optimizer stay_level
	STRESS_SEEDS=300 cargo test --locked --package tenon-host --test executed
	STRESS_SEEDS=30 cargo test --workspace --locked --tests -- no_variable_shows_a_wrong_value

# The NVPTX tests on a real card, through the CUDA driver, with the time of each kernel beside that of llc's.
test-gpu: tools
	cargo test --locked --package tenon-nvptx --features gpu -- --nocapture --test-threads 1

$(LINTERS)/bin/ruff: | tools
	python3 -m pip install --quiet --upgrade --target $(LINTERS) ruff==0.12.0 mypy==1.16.1

lint: $(LINTERS)/bin/ruff
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features --locked -- -D warnings
	$(LINTERS)/bin/ruff check --no-cache benches examples framework
	PYTHONPATH=$(LINTERS) python3 -m mypy --strict --cache-dir $(BUILD)/mypy benches/compare examples/embed framework/python/package

# PLUGINS may name further plugins, with colons between them.
bench: all bench-budget bench-embedding
	TENON_BENCH_PLUGINS=$(subst $() ,:,$(abspath $(PLUGIN_FILES) $(subst :, ,$(PLUGINS)))) cargo bench --locked --package tenon-benches

bench-budget: all tools
	benches/compare/budget.py $(HOST) $(BUILD)/compare benches/budget.json

bench-embedding: libraries wheel tools
	python3 -m pip install --quiet --upgrade --target $(BUILD)/site $(BUILD)/wheels/tenon-$(VERSION)-*.whl
	PYTHONPATH=$(BUILD)/site:$(PYTHON_TOOLS) CUDA_HOME=$(PYTHON_TOOLS)/cuda-home \
		benches/compare/embedding.py $(BUILD)/release/libnvvm.so $(CUDA)/nvidia/cuda_nvcc/nvvm/lib64/libnvvm.so

compare: all tools
	benches/compare/compare.py $(HOST) $(BUILD)/compare
	benches/compare/builds.py $(HOST) $(BUILD)/compare
	python3 -m pip install --quiet --upgrade --target $(BUILD)/site wasmtime==51.0.0
	PYTHONPATH=$(BUILD)/site benches/compare/cranelift.py $(HOST) $(BUILD)/compare
	benches/compare/passes.py $(HOST) $(BUILD)/compare

profile: tools
	RUSTFLAGS=-Cprofile-generate=$(abspath $(BUILD))/instrumented cargo build --release --locked --target-dir $(BUILD)/instrumented
	benches/compare/train.py profile $(BUILD)/instrumented/release $(BUILD)/training "$(PROFILE)"
	cargo build $(RELEASE) --target-dir $(BUILD)/guided
	benches/compare/train.py order $(BUILD)/guided/release $(BUILD)/training "$(ORDER)"

clean:
	cargo clean
	rm -f targets/*.so
