// Results that are compared with zero, whether or not something else needs them, and before or after the comparison.
#include <stdint.h>
#include <stdio.h>
#define APART __attribute__((noinline))
static volatile int64_t sink;
static const int64_t values[] = {0, 1, -1, 2, 255, 0x10000, INT32_MIN, INT32_MAX, 1LL << 32, -(1LL << 32), 0xff00000000, INT64_MIN};

#define OPERATIONS(X, T, U) \
  X(T, add, (U)a + b) X(T, subtract, (U)a - b) X(T, decrement, (U)a - 1) X(T, and, a & b) X(T, or, a | b) X(T, xor, a ^ b) \
  X(T, low, a & 0x8001) X(T, high, a & 0x80010000) X(T, run, a & 0x7fffff00) X(T, top, a & -16) X(T, far, a & (T)0xf000000f0) \
  X(T, left, (U)a << 1) X(T, right, (U)a >> 9) X(T, field, (U)a >> 30 & 7)
#define DEFINE(T, name, expression) \
  APART static T name##_##T(T a, T b, T c) { T x = expression; if (x == 0) return c; sink = x; return x; } \
  APART static T name##_sign_##T(T a, T b, T c) { T x = expression; return x > 0 ? x : c; } \
  APART static T name##_used_##T(T a, T b, T c) { T x = expression; sink = x; if (x < 0) sink = c; return b; } \
  APART static T name##_only_##T(T a, T b, T c) { if ((T)(expression) != 0) sink = c; return b; }
#define CALL(T, name, expression) { \
    uint64_t hash = 0; \
    T (*const ways[])(T, T, T) = {name##_##T, name##_sign_##T, name##_used_##T, name##_only_##T}; \
    for (int way = 0; way < 4; way++) \
      for (int i = 0; i < 144; i++) { sink = 0; T x = ways[way](values[i / 12], values[i % 12], 77); hash = hash * 31 + x + 3 * sink; } \
    printf(#name " %llx\n", (unsigned long long)hash); \
  }
OPERATIONS(DEFINE, int32_t, uint32_t)
OPERATIONS(DEFINE, int64_t, uint64_t)

int main(void) {
  OPERATIONS(CALL, int32_t, uint32_t)
  OPERATIONS(CALL, int64_t, uint64_t)
}
