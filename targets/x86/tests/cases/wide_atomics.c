// Threads update both halves of 128 bits, and narrow neighbours, whose old values are used or not.
#include <pthread.h>
#include <stdio.h>
typedef unsigned __int128 Wide;
#define BOTH(n) ((Wide)(n) << 64 | (n))
static Wide sum, swapped;
static struct { unsigned char byte, other; unsigned short half; unsigned word; } narrow;
static long torn, toggled;

static void *work(void *unused) {
  for (long i = 0; i < 20000; i++) {
    Wide seen = __atomic_load_n(&sum, __ATOMIC_ACQUIRE), old = __atomic_fetch_add(&sum, BOTH(3), __ATOMIC_SEQ_CST);
    __atomic_store_n(&swapped, BOTH(i), i & 1 ? __ATOMIC_SEQ_CST : __ATOMIC_RELEASE);
    Wide last = __atomic_exchange_n(&swapped, BOTH(-i & -1ul), __ATOMIC_RELAXED);
    __atomic_fetch_add(&torn, (seen != BOTH((long)seen)) + (old != BOTH((long)old)) + (last >> 64 != (unsigned long)last), 0);
    __atomic_fetch_sub(&narrow.half, 3, 0), __atomic_fetch_xor(&narrow.word, i, 0), __atomic_fetch_or(&narrow.other, i, 0);
    __atomic_fetch_add(&toggled, __atomic_fetch_xor(&narrow.byte, 0x81, __ATOMIC_SEQ_CST), 0);
    __atomic_thread_fence(__ATOMIC_SEQ_CST), __atomic_signal_fence(__ATOMIC_SEQ_CST);
  }
  return unused;
}

int main(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, work, 0);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
  Wide wrong = 5, right = sum;
  int outcomes = __atomic_compare_exchange_n(&sum, &wrong, 1, 0, 5, 5) + 2 * __atomic_compare_exchange_n(&sum, &right, 9, 0, 5, 5);
  printf("%ld %ld %d %d %d %d ", torn, toggled, narrow.byte, narrow.other, narrow.half, narrow.word);
  printf("%d %ld %ld %ld\n", outcomes, (long)wrong, (long)(wrong >> 64), (long)sum);
}
