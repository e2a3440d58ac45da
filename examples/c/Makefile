# An ordinary Makefile, but for the compiler's name.
TRIPLE ?= powerpc64le-linux-gnu
CC = tenon-cc --target=$(TRIPLE)
CFLAGS ?= -O2
LDFLAGS ?= -static

primes: main.o primes.o

main.o primes.o: primes.h
