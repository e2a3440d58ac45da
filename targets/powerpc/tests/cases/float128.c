// Binary128 in each rounding mode, with the exceptions that each operation raises.
// The headers of glibc would hide the builtins.
int printf(const char *, ...), fesetround(int), feclearexcept(int), fetestexcept(int);
#define FE_ALL_EXCEPT 0x3e000000

typedef __float128 Q;
static volatile Q numbers[] = {0,         -0.0Q,      1,         -2.5Q,    0.1Q,     3,         0x1.000001000000000000001p0Q,
                               0x1p31Q,   -0x1p63Q,   0x1p64Q,   1e4000Q,  1e-4940Q, 1e-310Q,   __builtin_inff128(),
                               __builtin_nanf128(""), __builtin_nansf128("")};
enum { COUNT = sizeof numbers / sizeof *numbers };
static unsigned long long hash;

__attribute__((noinline)) static void take(const volatile void *result, int size) {
  hash = hash * 31 + fetestexcept(FE_ALL_EXCEPT);
  for (int i = 0; i < size; i++) hash = hash * 31 + ((const volatile unsigned char *)result)[i];
}

#define TRY(expression) \
  do { \
    hash = 0; \
    for (int i = 0; i < COUNT * COUNT; i++) { \
      Q a = numbers[i / COUNT], b = numbers[i % COUNT]; \
      long n = 0x123456789abcdef1 * (i - 100ul); \
      feclearexcept(FE_ALL_EXCEPT); \
      volatile __typeof__(expression) result = expression; \
      take(&result, sizeof result); \
    } \
    printf("%d %s %llx\n", mode, #expression, hash); \
  } while (0)

int main(void) {
  for (int mode = 0; mode < 4; mode++) {
    fesetround(mode);
    TRY(a + b); TRY(a - b); TRY(a * b); TRY(a / b); TRY(-a); TRY(__builtin_fabsf128(a)); TRY(__builtin_copysignf128(a, b));
    TRY(__builtin_elementwise_fma(a, b, a)); TRY(__builtin_elementwise_fma(a, a, -b));
    TRY(__builtin_elementwise_sqrt(a));
    TRY(__builtin_floorf128(a)); TRY(__builtin_ceilf128(a)); TRY(__builtin_truncf128(a)); TRY(__builtin_roundf128(a));
    TRY(__builtin_rintf128(a)); TRY(__builtin_nearbyintf128(a));
    TRY(a == b); TRY(a != b); TRY(a < b); TRY(a >= b); TRY(__builtin_islessgreater(a, b)); TRY(__builtin_isunordered(a, b));
    TRY(a > b ? a : b);
    TRY((double)a); TRY((float)a); TRY((Q)(double)a); TRY((Q)(float)a);
    TRY((int)a); TRY((unsigned)a); TRY((long)a); TRY((unsigned long)a);
    TRY((Q)n); TRY((Q)(unsigned long)n); TRY((Q)(int)n); TRY((Q)(unsigned)n);
  }
}
