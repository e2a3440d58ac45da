// Variables whose scopes are apart share their stack space, and those that are alive together never do.
#include <stdio.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

NOINLINE void fill(void *place, size_t size, int byte) { memset(place, byte, size); }

NOINLINE unsigned sum(const void *place, size_t size) {
  unsigned total = 0;
  for (size_t i = 0; i < size; i++) total = total * 31 + ((const unsigned char *)place)[i];
  return total;
}

#define SCOPE(n, size, body) \
  { \
    char buffer##n[size]; \
    fill(buffer##n, size, n + depth); \
    body; \
    total += sum(buffer##n, size); \
  }
#define CASE(n) \
  case n: SCOPE(n, 4096 + n, total = depth ? descend(depth - 1) * n : 0) break;
#define FOUR(n) CASE(n##0) CASE(n##1) CASE(n##2) CASE(n##3)

// With a slot for each buffer, this would need 32 MiB of stack.
NOINLINE unsigned descend(int depth) {
  unsigned total = 0;
  switch (10 + depth % 4 * 10 + depth / 4 % 4) { FOUR(1) FOUR(2) FOUR(3) FOUR(4) }
  return total;
}

NOINLINE unsigned nested(int depth) {
  unsigned total = 0;
  SCOPE(1, 40, for (int i = 0; i < depth; i++) {
    SCOPE(2, 100, if (i & 1) SCOPE(3, 7, if (i == 5) continue) else SCOPE(4, 300, ))
    _Alignas(64) char aligned[8];
    fill(aligned, 8, i);
    SCOPE(5, 300, total += (unsigned long)aligned % 64 + sum(aligned, 8))
  })
  SCOPE(6, 500, SCOPE(7, 500, ))
  return total;
}

int main(void) {
  volatile int depth = 500;
  printf("%x %x\n", descend(depth), nested(depth / 50));
}
