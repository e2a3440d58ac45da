// Outputs of `asm goto` are there on every path: narrow ones, pairs, floats, tied ones, and around loops and calls.
#include <stdio.h>
#define APART __attribute__((noinline))
static volatile int one = 1;

APART static int three_ways(int x) {
  signed char narrow;
  int tied = 5;
  asm goto("addi %0, %2, 200; add %1, %1, %2; cmpwi %2, 1; blt %l[below]; beq %l[equal]"
           : "=&r"(narrow), "+&r"(tied) : "b"(x) : "cc" : below, equal);
  return narrow * tied;
below:
  return narrow - tied;
equal:
  printf("equal ");
  return narrow + 1000 * tied;
}

APART static double countdown(long n, double step) {
  double sum = 0;
again:
  printf("%ld ", n);
  asm goto("fadd %1, %1, %2; addic. %0, %0, -1; bne %l[again]" : "+r"(n), "+d"(sum) : "d"(step) : "cc", "xer" : again);
  return sum + n;
}

APART static int shared_label(int x, int *out) {
  int y = 7;
  if (x > 3) asm goto("li %0, 11; cmpwi %2, 5; stw %2, %1; beq %l[done]" : "=&r"(y), "=m"(*out) : "r"(x) : "cc" : done);
  y *= 3;
done:
  return y;
}

// Outputs that may be anywhere, and that inputs are tied to, one of them wider.
APART static int anywhere(int x) {
  int narrow;
  asm("" : "+g"(x));
  asm("" : "=g"(narrow) : "0"(x * 3L));
  return narrow;
}

int main(void) {
  printf("%d\n", anywhere(41 + one));
  for (int x = -one; x < 4; x++) printf("%d\n", three_ways(x));
  printf("%g\n", countdown(4 * one, 0.75));
  for (int x = 3 * one, out = 0; x < 7; x++) printf("%d ", shared_label(x, &out)), printf("%d\n", out);
}
