// Pairs of doubles to and from integers for which libgcc has no helper.
#include <stdio.h>
#define APART __attribute__((noinline))
typedef _BitInt(128) Wide;
typedef unsigned _BitInt(128) Unsigned;
APART static void convert(const long double *x, Wide *wide) { *wide = *x; }
APART static void convert_unsigned(const long double *x, Unsigned *wide) { *wide = *x; }
APART static long double back(const Wide *wide) { return *wide; }
APART static long double back_unsigned(const Unsigned *wide) { return *wide; }
static void print(Unsigned bits, long double again) {
  printf("%016llx%016llx %a %a\n", (unsigned long long)(bits >> 64), (unsigned long long)bits, (double)again, (double)(again - (double)again));
}

int main(void) {
  static volatile double halves[][2] = {{0, 0}, {0.75, 0}, {2.5, -0x1p-60}, {3, -0x1p-60}, {0x1p100, 5.5}, {0x1p100, -5.5}, {0x1p127, -0x1p30}};
  for (int i = 0; i < 14; i++) {
    long double x = ((long double)halves[i / 2][0] + halves[i / 2][1]) * (i % 2 ? -1 : 1);
    Wide wide;
    convert(&x, &wide);
    print(wide, back(&wide));
  }
  long double x = (long double)halves[6][0] * 2 + halves[6][1];
  Unsigned wide;
  convert_unsigned(&x, &wide);
  print(wide, back_unsigned(&wide));
  // As in GCC, half 0 is the larger.
  printf("%a\n", (double)__builtin_pack_longdouble(__builtin_unpack_longdouble(x, 0), 0));
}
