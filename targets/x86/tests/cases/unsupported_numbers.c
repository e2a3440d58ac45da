// The x87's encodings that lack their leading bit are NaNs, but not signalling ones.
#include <stdio.h>

static volatile union {
  struct { unsigned long significand; unsigned short top; };
  long double number;
} encodings[] = {{{1, 0x7fff}}, {{1ul << 62, 0xffff}}, {{0, 0x7fff}}, {{5, 0x4000}}, {{1ul << 63 | 1, 0x7fff}}};

int main(void) {
  for (int i = 0; i < 5; i++) {
    long double x = encodings[i].number;
    printf("%d %d %d %d\n", __builtin_isnan(x), __builtin_issignaling(x), __builtin_isnormal(x), __builtin_issubnormal(x));
  }
}
