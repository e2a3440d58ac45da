// Constrained floating point under each rounding mode: arithmetic, conversions and rounding
// functions must follow fesetround and not be merged across it; FLT_ROUNDS must report the mode.
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#define NOINLINE __attribute__((noinline))
static volatile double d[] = {1.0, 3.0, -10.0, 0x1p-60, 2.5, -0.5, 0x1.fffffffffffffp1023, 0x1.000001p0};
static volatile float f[] = {1.0f, 3.0f, -10.0f, 0x1p-30f};
static volatile uint64_t q[] = {0, 0x1000001, 0xffffff81, 0x20000000000001, 0x7fffffffffffffff, 0xffdfffffffffffff};
static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};

NOINLINE int reported(void) {
#ifdef __clang__
  return FLT_ROUNDS;
#else // GCC's FLT_ROUNDS is a constant
  int m = fegetround();
  return m == FE_TOWARDZERO ? 0 : m == FE_TONEAREST ? 1 : m == FE_UPWARD ? 2 : 3;
#endif
}
NOINLINE void arithmetic(void) {
  printf(" %a %a %a %a %a", d[0] / d[1], d[2] / d[1], d[0] + d[3], d[0] - d[3], d[7] * d[7] * d[7]);
  printf(" %a %a %a %a", d[0] - d[0], d[6] * d[1], sqrt(d[1]), fma(d[7], d[3], d[2]));
  printf(" %a %a %a %a\n", f[0] / f[1], f[2] + f[3], sqrtf(f[1]), fmaf(f[3], f[1], f[0]));
}
// Negation does not commute with a rounded operation.
NOINLINE void negated(double a, double b, double c) {
  double product = a * b;
  printf(" %a %a %a %a\n", -product, -a / b, -(a + c), 0.0 - (a - a));
}
NOINLINE void conversions(void) {
  printf(" %a %a", (float)d[7], (float)-d[7]);
  for (int i = 1; i < 6; i++)
    printf(" %a %a %a %a", (float)(int32_t)q[i], (float)(uint32_t)q[i], (double)(int64_t)q[i], (double)(uint32_t)q[i]);
  printf(" %d %u %lld\n", (int)d[4], (unsigned)d[4], (long long)(d[2] / d[1]));
}
NOINLINE void to_integral(double x) {
  printf(" %g %g %ld %lld %g %g %g %g %g\n", rint(x), nearbyint(x), lrint(x), llrint(x), rintf((float)x), floor(x), ceil(x), trunc(x), round(x));
}
NOINLINE void same_operands(void) {
  static volatile double out[4];
#ifdef __clang__
  double a = d[0], b = d[1];
#else // GCC would merge the divisions
  volatile double a = d[0], b = d[1];
#endif
  fesetround(FE_UPWARD);
  out[0] = a / b; out[1] = a / 10.0;
  fesetround(FE_DOWNWARD);
  out[2] = a / b; out[3] = a / 10.0;
  fesetround(FE_TONEAREST);
  printf("%a %a %a %a\n", out[0], out[1], out[2], out[3]);
}
int main(void) {
  for (int m = 0; m < 4; m++) {
    fesetround(modes[m]);
    printf("FLT_ROUNDS %d\n", reported());
    arithmetic();
    negated(d[7], d[1] + 0x1p-40, d[3]);
    conversions();
    to_integral(d[4]);
    to_integral(d[5]);
    double nan = __builtin_nan("") * d[0];
    printf(" %d %d %d %d\n", d[0] < d[1], nan < d[0], nan != d[0], isgreaterequal(d[0], nan));
  }
  same_operands();
  return 0;
}
