# The plugins are the crates under targets/*/plugin, each named after its folder.
TARGETS := $(patsubst targets/%/plugin/Cargo.toml,%,$(wildcard targets/*/plugin/Cargo.toml))
BUILD := $(or $(CARGO_TARGET_DIR),target)
HOST := $(BUILD)/release/host
CUDA := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tenon/cuda

export PTXAS ?= $(CUDA)/nvidia/cuda_nvcc/bin/ptxas
export LIBDEVICE ?= $(CUDA)/nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc

.PHONY: all demo tools test test-stress test-gpu lint bench compare clean

all:
	cargo build --release --locked
	for name in $(TARGETS); do install -C $(BUILD)/release/lib$$name.so targets/; done

demo: all
	$(HOST) --load targets/libnvptx.so examples/saxpy.ll -o -
	$(HOST) --load targets/libpowerpc.so examples/collatz.ll -o -

tools:
	tools/install-test-tools $(CUDA)

test: tools
	cargo test --workspace --locked

test-stress: tools
	STRESS_SEEDS=500 cargo test --locked --package tenon-host --test host stress

# The NVPTX tests on a real card, through the CUDA driver.
test-gpu: tools
	cargo test --locked --package tenon-nvptx --features gpu

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features --locked -- -D warnings

# PLUGINS may name further plugins, with colons between them.
bench: all
	TENON_BENCH_PLUGINS=$(subst $() ,:,$(abspath $(TARGETS:%=targets/lib%.so) $(subst :, ,$(PLUGINS)))) cargo bench --locked --package tenon-benches

compare: all tools
	benches/compare/compare.py $(HOST) $(BUILD)/compare

clean:
	cargo clean
	rm -f targets/*.so
