/* What the drivers of compressors pack and unpack. */
#include <stddef.h>

enum { SIZE = 400000 };
static unsigned char plain[SIZE], packed[2 * SIZE], unpacked[SIZE];

/* Text-like bytes: short runs copied from earlier, between skewed literals. */
static void fill(void) {
  unsigned state = 1;
  for (int at = 0; at < SIZE;) {
    state = state * 1664525 + 1013904223;
    int back = 1 + (state >> 8) % 5000, length = state >> 28;
    if (length < 5 || back > at) plain[at++] = 'a' + (state >> 12) % 26 * ((state >> 20) % 26) / 26;
    else for (; length-- && at < SIZE; at++) plain[at] = plain[at - back];
  }
}

static unsigned digest(size_t length) {
  unsigned hash = 0;
  for (size_t i = 0; i < length; i++) hash = hash * 31 + packed[i];
  return hash;
}
