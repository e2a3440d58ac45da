// Builtins of POWER8 that are more than one instruction of their name, or that give a condition field.
#include <altivec.h>
#include <stdio.h>
typedef vector unsigned char Bytes;
static volatile vector unsigned __int128 decimals[3] = {{0x251c}, {0x1997d}, {(unsigned __int128)0x9999999999999999 << 64 | 0x999999999999999c}};
static volatile vector double reals[2] = {{3, 0.5}, {0, 1e-310}};

static void show(Bytes bytes) {
  for (int i = 0; i < 16; i++) printf("%02x", bytes[i]);
  putchar(' ');
}

int main(void) {
  for (int i = 0; i < 9; i++) {
    Bytes a = (Bytes)decimals[i / 3], b = (Bytes)decimals[i % 3];
    show(__builtin_ppc_bcdadd(a, b, 0)), show(__builtin_ppc_bcdsub(a, b, 1)), show(vec_permxor(a, b, a + b)), show(vec_eqv(a, b));
    printf("%d%d%d%d\n", __bcdadd_ofl(a, b), __bcdcmpeq(a, b), __bcdcmpgt(a, b), __bcdcmple(a, b));
  }
  printf("%d %d %d\n", vec_test_swdiv(reals[0], reals[0]), vec_test_swdiv(reals[0], reals[1]), vec_test_swsqrt(reals[1]));
  printf("%d %d %d\n", __builtin_cpu_supports("vsx") != 0, __builtin_cpu_supports("arch_2_07") != 0, __builtin_cpu_supports("arch_3_00") != 0);
  union { double real; unsigned long bits; } upwards = {.bits = 2}, old = {__builtin_setflm(upwards.real)};
  printf("%.0f\n", 0.25);
  __builtin_setflm(old.real);
  for (volatile int mode = 0; mode < 8; mode++) {
    old.real = __builtin_setrnd(mode);
    printf("%lu %.0f %.0f %.0f\n", old.bits & 3, 0.25, 0.75, -0.25 - 1);
  }
  __builtin_mtfsf(1, upwards.real);
  printf("%.0f\n", 0.25);
}
