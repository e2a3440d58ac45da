// Work that stays in float registers: choices by a sign, stores of converted numbers, and conversions there and back.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#define APART __attribute__((noinline))
static volatile double numbers[] = {0.0, -0.0, 1.5, -1.5, 4.9e-324, -1.7e308, 1.7e308, INFINITY, -INFINITY, NAN};
static volatile double fitting[] = {0.0, -0.75, 0.75, 16777217.5, 2147483647.9};

#define RELATIONS(X) X(ge, a >= b) X(le, a <= b) X(gt, a > b) X(lt, a < b) X(uge, !(a < b)) X(ult, !(a >= b)) X(ugt, !(a <= b))
#define AGAINST_ZERO(name, holds) APART static float name(double a, float yes, float no) { double b = 0; return holds ? yes : no; }
#define FINITE(name, holds) APART static double finite_##name(double a, double b, double yes, double no) { return holds ? yes : no; }
RELATIONS(AGAINST_ZERO)
#pragma float_control(precise, off, push)
RELATIONS(FINITE)
#pragma float_control(pop)

APART static void store(double x, int32_t *word, uint32_t *unsigned_word, int64_t *wide) {
  *word = -x, *unsigned_word = x * 2, *wide = x * -1e6;
}
#define THERE_AND_BACK(T, F) APART static F T##_##F(double x) { return (T)x; }
THERE_AND_BACK(int32_t, double) THERE_AND_BACK(int32_t, float) THERE_AND_BACK(uint32_t, double)
THERE_AND_BACK(int64_t, float) THERE_AND_BACK(uint64_t, double)
APART static double reinterpreted(double x) { return (uint32_t)(int32_t)x; }

int main(void) {
#define PRINT(name, holds) \
  for (int i = 0; i < 10; i++) printf("%g", name(numbers[i], numbers[2], numbers[0])); \
  for (int i = 0; i < 49; i++) printf(" %g", finite_##name(numbers[i / 7], numbers[i % 7], numbers[2], numbers[0])); \
  puts("");
  RELATIONS(PRINT)
  for (int i = 0; i < 5; i++) {
    double x = fitting[i], half = fabs(x);
    struct { int32_t word; uint32_t unsigned_word; int64_t wide; } out;
    store(half, &out.word, &out.unsigned_word, &out.wide);
    printf("%d %u %lld %a %a %a ", out.word, out.unsigned_word, (long long)out.wide, int32_t_double(-x), int32_t_float(x), reinterpreted(-x));
    printf("%a %a %a\n", uint32_t_double(2 * half), int64_t_float(x * -3e9), uint64_t_double(half * 8e9));
  }
}
