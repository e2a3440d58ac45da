#include <stdio.h>

void show(long double x) {
  unsigned short state[14];
  asm volatile("fnstenv %0; fldenv %0" : "=m"(state));
  printf(" %La(%x %d)", x, state[4], state[2] >> 11 & 7);
}
