// Loops that run never, once and past the end of their counter, and branches that earlier ones decide.
#include <limits.h>
#include <stdio.h>

#define APART __attribute__((noinline))
#define SHOW(value) printf("%d: %lld\n", __LINE__, (long long)(value))
volatile int zero, five = 5;
int table[8] = {3, 1, 4, 1, 5, 9, 2, 6};

APART int guarded(const int *maybe, int divisor, int count) {
  int total = 0;
  for (int i = 0; i < count; i++) {
    if (maybe) total += *maybe;
    if (divisor) total += 100 / divisor;
  }
  return total;
}

APART int reloaded(int *limit, int *all) {
  int trips = 0;
  for (int i = 0; i < *limit; i++) all[i]--, trips++;
  return trips;
}

APART int wrapping(unsigned start, const int *all) {
  int total = 0;
  for (unsigned i = start; i != 3; i++) total += i < 8 ? all[i] : 1;
  return total;
}

APART int backwards(const int *middle, int count) {
  int total = 0;
  for (int i = count; i >= -count; i--) total = 3 * total + middle[i];
  return total;
}

APART int unrolled(int limit) {
  int own[4], a = 0, b = 1, i;
  for (i = 0; i < 4; i++) own[i] = i * limit;
  for (i = 0; i < 4 && own[i] < 9; i++) { int next = a + b + own[3 - i]; a = b; b = next; }
  return 100 * a + 10 * b + i;
}

APART int two_entries(int count) {
  int total = 0, state = count & 1;
  if (state) goto second;
first:
  total += state ? 3 : 4;
  state = 0;
second:
  total *= state ? 2 : 3;
  state = count > 2;
  if (--count > 0) goto first;
  return total;
}

static int is_digit(int c) { return c >= '0' && c <= '9'; }
APART int machine(const char *text) {
  int state = 0, total = 0;
  for (; *text; text++) {
    int kind = is_digit(*text) ? 1 : *text == ' ' ? 2 : 0;
    switch (kind) {
      case 1: total = 10 * total + *text - '0'; state = 1; break;
      case 2: if (state) total++; state = 0; break;
      default: state = 2;
    }
  }
  return total + state;
}

#define LAST(type, start, test, step) { type i; for (i = start; test; i += step) zero; SHOW(i); }
APART void last_values(void) {
  LAST(int, 0, i < 1000, 7) LAST(int, 500, i >= -3, -4) LAST(long, -300, i != 300, 3) LAST(int, 9, i < 3, 1)
  LAST(unsigned char, 3, i < 254, 10) LAST(unsigned, 1000, i > 2, -2) LAST(unsigned char, 1, i != 0, 3)
  int i = 0;
  do zero; while (++i <= 400);
  SHOW(i);
}

APART unsigned rotated(unsigned x, unsigned by) { return x << (by & 31) | x >> (-by & 31); }
APART int clamped(int x) { return x < -4 ? -4 : x > 9 ? 9 : x < 0 ? -x : x; }

int main(void) {
  SHOW(guarded(0, zero, five)); SHOW(guarded(table, five, five)); SHOW(guarded((int *)8, five, zero));
  SHOW(wrapping(UINT_MAX - five, table));
  SHOW(backwards(table + 4, five - 2));
  SHOW(reloaded(table + 2, table));
  last_values();
  SHOW(machine("12 a 3/:09"));
  for (int i = zero; i < 7; i++) {
    SHOW(unrolled(2 * i)); SHOW(two_entries(i)); SHOW(rotated(0x80000001, 16 * i)); SHOW(clamped(3 * i - 6));
  }
}
