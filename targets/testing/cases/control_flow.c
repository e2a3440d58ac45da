// Computed goto, dense and sparse switches, both kinds of setjmp, tail calls, and probed and protected frames.
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#define APART __attribute__((noinline))
static volatile int one = 1;

APART static long interpret(const char *code, long a, double scale) {
  static void *const handlers[] = {&&add, &&swap, &&call, &&stop};
  static const int distances[] = {&&add - &&add, &&swap - &&add};
  long b = 3;
  goto *handlers[*code++];
add:
  a += b;
  goto *handlers[*code++];
swap: {
  long old = a;
  a = b, b = old;
  goto *(&&add + distances[0]);
}
call:
  b += printf("%ld ", a) * scale;
  goto *handlers[*code++];
stop:
  return a * b;
}

APART static int choose(unsigned x) {
  switch (x) {
  case 0: return one;
  case 1: case 9: return one + 5;
  case 2: puts("two");
  case 3: return x * one;
  case 4: return -one;
  case 6: return one << 9;
  case 7: return 70 / one;
  case 8: return one ^ 6;
  case 70000: return 8 * one;
  case 0xffffffff: return 3 - one;
  default: return 0;
  }
}

static jmp_buf place;
#ifdef NO_BUILTIN_SETJMP
#define __builtin_setjmp setjmp
#define __builtin_longjmp longjmp
static jmp_buf quick;
#else
static void *quick[5];
#endif
APART static void leave(int code) { longjmp(place, code); }
APART static void leave_quickly(void) { __builtin_longjmp(quick, 1); }
APART static int twice(int a, double b) {
  int kept = a * 3 + one;
  if (setjmp(place)) return kept + b;
  int other = choose(a) + choose(a + 1);
  printf("%d ", other + choose(a + 2));
  leave(other | 1);
  return -1;
}
APART static int twice_quickly(int size) {
  volatile char bytes[size];
  bytes[0] = 11;
  if (__builtin_setjmp(quick)) return bytes[0] + size;
  leave_quickly();
  return -1;
}

// A large DEPTH overflows the stack, unless the calls are jumps.
#ifndef DEPTH
#define DEPTH 1001
#endif
APART static int is_odd(unsigned n, int a, int b);
APART static int is_even(unsigned n, int a, int b) {
  if (n == 0) return a;
  return is_odd(n - 1, b + one, a);
}
APART static int is_odd(unsigned n, int a, int b) {
  if (n == 0) return -a;
  return is_even(n - 1, b, a);
}

APART static int deep(int size) {
  char fixed[3 * 4096 + 100], variable[size];
  memset(fixed, size, sizeof fixed);
  memset(variable, 2, size);
  return strnlen(fixed, 9000) + strnlen(variable, size);
}

int main(void) {
  printf("%ld\n", interpret("\0\1\2\0\2\1\3", one, 2.5 * one));
  for (unsigned x = -1; x != 11; x++) printf("%d ", choose(x));
  printf("%d\n", choose(70000));
  printf("%d %d\n", twice(6 * one, 0.5), twice_quickly(40 * one));
  printf("%d\n", is_even(DEPTH, 0, 0) + DEPTH / 2);
  printf("%d %d\n", deep(one), deep(20001 * one));
}
