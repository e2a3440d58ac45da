# clang optimizes, host generates the code, and GCC's driver links.
TRIPLE ?= powerpc64le-linux-gnu
CFLAGS ?= -O2

primes: main.o primes.o
	$(TRIPLE)-gcc -static $^ -o $@

%.bc: %.c primes.h
	clang-22 --target=$(TRIPLE) $(CFLAGS) -emit-llvm -c $< -o $@

%.o: %.bc
	host -O2 -filetype=obj $< -o $@

# Takes away make's own rule, which would go round host.
%.o: %.c
