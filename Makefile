# The plugins are the crates under targets/*/plugin, each named after its folder.
TARGETS := $(patsubst targets/%/plugin/Cargo.toml,%,$(wildcard targets/*/plugin/Cargo.toml))
BUILT := $(or $(CARGO_TARGET_DIR),target)/release

.PHONY: all demo tools test test-gpu lint clean

all:
	cargo build --release --locked
	for name in $(TARGETS); do install -C $(BUILT)/lib$$name.so targets/; done

# The NVPTX tests on a real card, through the CUDA driver.
test-gpu:
	cargo test --locked -p tenon-nvptx --features gpu

clean:
	cargo clean
	rm -f targets/*.so
