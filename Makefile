# The plugins are the crates under targets/*/plugin, each named after its folder.
TARGETS := $(patsubst targets/%/plugin/Cargo.toml,%,$(wildcard targets/*/plugin/Cargo.toml))
BUILT := $(or $(CARGO_TARGET_DIR),target)/release

.PHONY: all demo tools test lint clean

all:
	cargo build --release --locked
	for name in $(TARGETS); do install -C $(BUILT)/lib$$name.so targets/; done

clean:
	cargo clean
	rm -f targets/*.so
