// Loops whose addresses become stepping pointers and whose trips are counted, and those that only look as if they could.
#include <stdint.h>
#include <stdio.h>
#define APART __attribute__((noinline)) static
static volatile int zero;
static int32_t words[900];
static int16_t halves[900];
static uint8_t bytes[900];
static int64_t wide[900];
static double reals[900];

APART void stencil(int n, double *to, const double *from) { for (int i = 1; i < n; i++) to[i] = from[i - 1] - from[i + 1] + from[i + 30]; }
APART void transpose(int n, int32_t *to, const int16_t *from) {
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) to[j * n + i] = from[i * n + j];
}
APART void backwards(long n, int64_t *to, const uint8_t *from) { for (long i = n; i != 0; i--) to[n - i] = from[3 * i] - to[i]; }
APART void strided(long n, long stride, uint8_t *to) { for (long i = 0, at = 5; i < n; i++, at += stride) to[at] += to[at + stride] + i; }
APART void sometimes(int n, int32_t *to, const int16_t *from) {
  for (int i = 0; i < n; i++) { if (from[i] & 2) to[i] = i; if (from[i + 1] & 4) to[i + 2] += from[i]; }
}
APART long search(const int32_t *from, long n, int wanted) { for (long i = 0; i < n; i++) if (from[i] % 64 == wanted) return i; return -1; }
APART int64_t walk(const int64_t *at, const int64_t *end) { int64_t sum = 0; while (at != end) sum = sum / 2 + *at++; return sum; }
// The step comes before the last use of the old value, and a carry is passed after both.
APART uint64_t steps_early(int64_t x, const uint64_t *at) {
  uint64_t sum = 0, old;
  do old = x, x >>= 1, sum += (old != 0) + (*at++ < old * 3); while (old > 1);
  return sum;
}
APART void one_after_another(unsigned n, uint8_t *to) {
  unsigned i = 0;
  do to[i] ^= 1; while (++i != n);
  do to[i] += to[i - 1]; while (--i != 0);
}
// The counter goes all the way round before it meets its limit.
APART uint32_t around(uint32_t i, uint32_t limit) { uint32_t sum = 0; i &= -4096, limit &= -4096; do sum = sum * 3 + i; while ((i += 4096) != limit); return sum; }
// The counter steps over its limit, and something else ends the loop.
APART uint32_t past(uint32_t i, uint32_t limit, const volatile uint8_t *stop) { do if (stop[i] == 200) break; while ((i += 4) != limit); return i; }
APART int chooses(int n, const uint8_t *code) {
  int x = 1;
  for (int i = 0; i < n; i++)
    switch (code[i] & 7) {
    case 0: x += words[i]; break;
    case 1: x *= 3; break;
    case 2: zero = 0; break;
    case 3: x ^= halves[i]; break;
    case 4: x >>= 1; break;
    case 5: words[i] = x; break;
    case 6: halves[i]--;
    }
  return x & 0xffff;
}
APART void converts(int n, float *restrict singles, double *restrict doubles, int32_t *restrict integers) {
  for (int i = 0; i < n; i++) singles[i] = doubles[i] * 0.3;
  for (int i = 0; i < n; i++) singles[i] = singles[i] > 3 ? singles[i] : singles[i] * singles[i];
  for (int i = 0; i < n; i++) doubles[i] = singles[i] + 0.1 * integers[i] + (uint32_t)integers[i + 1] * 0x1p-30;
  for (int i = 0; i < n; i++) integers[i] = (int32_t)doubles[i] + (uint32_t)(doubles[i] * doubles[i] / 64);
}
APART void narrows(int n, uint8_t *restrict to, const int32_t *from) { for (int i = 0; i < n; i++) to[i] = from[i] < 0 ? 0 : from[i] + to[i]; }

int main(void) {
  static float singles[900];
  for (int n = 1 + zero; n < 200; n += 1 + n / 2) {
    for (int i = 0; i < 900; i++) words[i] = i * 37 % 501 - 99, halves[i] = i * 771, bytes[i] = i, wide[i] = i * 0x123456789, reals[i] = i % 23;
    uint64_t hash = search(words, n, 7) + walk(wide, wide + n) + past(zero, n, bytes) + chooses(n, bytes + n);
    hash += steps_early(wide[n], (uint64_t *)wide);
    converts(n, singles, reals, words), narrows(n, bytes + 400, words), stencil(n, reals + 1, reals), backwards(n, wide, bytes);
    transpose(n % 20, words + 400, halves), strided(n, 3 + zero, bytes), sometimes(n, words, halves), one_after_another(n, bytes);
    for (int i = 0; i < 900; i++) hash = hash * 31 + words[i] + halves[i] + bytes[i] + wide[i] + (int32_t)reals[i];
    printf("%llx\n", (unsigned long long)hash);
  }
  printf("%x %x\n", around(zero, zero), around(zero + 8192, zero + 4096));
}
