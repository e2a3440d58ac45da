// Atomic operations on 128 bits, each compared with plain arithmetic.
#include <stdio.h>
typedef unsigned __int128 u128;
static u128 cell;
static volatile u128 numbers[] = {-1ul, (u128)0x0123456789abcdef << 64 | 0xfedcba9876543210, (u128)1 << 64, -5};

#define TRY(call, result, left) \
  __atomic_store_n(&cell, a, __ATOMIC_RELEASE); \
  right += (call) == (result) && __atomic_load_n(&cell, __ATOMIC_ACQUIRE) == (left) && *(volatile u128 *)&cell == (left);

int main(void) {
  int right = 0;
  for (volatile int i = 0; i < 16; i++) {
    u128 a = numbers[i / 4], b = numbers[i % 4], expected = b;
    TRY(__atomic_exchange_n(&cell, b, __ATOMIC_SEQ_CST), a, b)
    TRY(__atomic_fetch_add(&cell, b, __ATOMIC_ACQ_REL), a, a + b)
    TRY(__atomic_fetch_sub(&cell, b, __ATOMIC_RELAXED), a, a - b)
    TRY(__atomic_fetch_and(&cell, b, __ATOMIC_RELAXED), a, a & b)
    TRY(__atomic_fetch_nand(&cell, b, __ATOMIC_RELAXED), a, ~(a & b))
    TRY(__atomic_fetch_or(&cell, b, __ATOMIC_RELAXED), a, a | b)
    TRY(__atomic_fetch_xor(&cell, b, __ATOMIC_RELAXED), a, a ^ b)
    TRY(__atomic_fetch_max(&cell, b, __ATOMIC_RELAXED), a, a > b ? a : b)
    TRY(__atomic_compare_exchange_n(&cell, &expected, ~b, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST), a == b, a == b ? ~b : a)
    right += expected == a;
  }
  printf("%d\n", right);
}
