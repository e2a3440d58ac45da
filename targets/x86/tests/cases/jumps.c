// Calls that must be jumps, or the stack overflows; and arguments that need more alignment than the stack has.
#include <stdio.h>
#define APART __attribute__((noinline))
enum { DEPTH = 3000001 };
volatile int one = 1;
#define MANY long n, long a, long b, long c, long d, long e, long f, long g, long double h

APART long odd(MANY);
APART long even(MANY) { return n ? odd(n - 1, b, c, d, e, f, g, a, h + 1) : a + 10 * f + 100 * g + (long)h; }
APART long odd(MANY) { return n ? even(n - 1, a, b, c, d, e, g, f, h) : a + 10 * f + 100 * g - (long)h; }

struct Large { long words[5]; };
APART struct Large pong(long n);
APART struct Large ping(long n) { if (!n) return (struct Large){{one, 2}}; __attribute__((musttail)) return pong(n - 1); }
APART struct Large pong(long n) { if (!n) return (struct Large){{one, 3}}; __attribute__((musttail)) return ping(n - 1); }

struct Aligned { _Alignas(128) int number; };
void *volatile escaped;
APART int take(int a, struct Aligned b, long double c, struct Aligned d) {
  escaped = &d;
  return (long)escaped % 128 + a + b.number + c + d.number;
}
APART int give(int size) {
  struct Aligned x = {size};
  int sum = take(1, x, 2, x);
  for (int i = 0; i < 4; i++) escaped = __builtin_alloca(size), sum += take(1, x, 2, x);
  return sum;
}

int main(void) {
  printf("%ld %ld %d\n", even(DEPTH, 1, 2, 3, 4, 5, 6, 7, 0), ping(DEPTH).words[1], give(40 * one));
}
