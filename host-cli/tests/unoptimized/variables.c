// Variables of many kinds, which a debugger looks at in each call of `mark`. All are set before the first.
#include <stdio.h>

struct pair { int low; long long high; };
volatile int sink, source = 3;
__attribute__((noinline)) void mark(void) { sink++; }
__attribute__((noinline)) void see(const int *at) { sink += *at; }

static inline __attribute__((always_inline)) int inner(int given, struct pair both) {
  int twice = 2 * given, unused = given + 5;
  short narrow = (short)given;
  both.low += twice;
  mark();
  return both.low + (int)both.high + given;
}

static int branches(int given) {
  int chosen = 1, flag = 0;
  if (given > 3) { chosen = 7; flag = 1; }
  mark();
  if (flag) sink = 2;
  mark();
  return chosen + given;
}

static int loops(int count) {
  int total = 0, idle = 0, at = 0;
  for (at = 0; at < count; at++) { total += at * source; mark(); }
  for (at = 0; at < 2; at++) { total += source; mark(); }
  for (at = 0; at < count; at++) idle += 2;
  mark();
  return total + count;
}

static int memory(int given) {
  int array[3] = {given, 4, source}, late = 1;
  see(&late);
  late = 2;
  mark();
  late = 3;
  see(&late);
  array[1] = 9;
  mark();
  return array[0] + array[2];
}

int main(void) {
  int total = inner(source, (struct pair){source, 40});
  total += branches(source) + 1;
  total += branches(source + 1);
  total += loops(source);
  total += memory(source);
  printf("%d\n", total);
}
