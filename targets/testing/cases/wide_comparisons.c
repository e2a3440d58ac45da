// Every order of integers that take two or four registers, as a value, a choice and a branch, at the edges of each half.
#include <stdio.h>

#define NOINLINE __attribute__((noinline))

static unsigned hash;
NOINLINE static void note(int what) { hash = hash * 33 + what; }

#define ORDER(type, name, relation) \
  NOINLINE static int name##_value(type a, type b) { return a relation b; } \
  NOINLINE static type name##_choice(type a, type b) { return a relation b ? a + 1 : b; } \
  NOINLINE static void name(type a, type b) { \
    if (a relation b) note(2); \
    if (a relation((type)5 << (sizeof a * 4) | 7)) note(3); \
    note(name##_value(a, b)); \
    note(name##_choice(a, b) == b); \
  }

#define ORDERS(type, name) \
  ORDER(type, name##_lt, <) ORDER(type, name##_le, <=) ORDER(type, name##_gt, >) ORDER(type, name##_ge, >=) \
  static void name(void) { \
    type top = (type)1 << (sizeof top * 4 - 1), halves[] = {0, 1, 5, 7, top - 1, top, top + 1, top - 1 + top}; \
    for (int i = 0; i < 8 * 8 * 8 * 8; i++) { \
      type a = (unsigned _BitInt(128))halves[i & 7] << (sizeof a * 4) | halves[i >> 3 & 7]; \
      type b = (unsigned _BitInt(128))halves[i >> 6 & 7] << (sizeof b * 4) | halves[i >> 9]; \
      name##_lt(a, b), name##_le(a, b), name##_gt(a, b), name##_ge(a, b); \
    } \
    printf(#name " %x\n", hash); \
  }

ORDERS(long long, signed64)
ORDERS(unsigned long long, unsigned64)
ORDERS(_BitInt(128), signed128)
ORDERS(unsigned _BitInt(128), unsigned128)

int main(void) { signed64(), unsigned64(), signed128(), unsigned128(); }
