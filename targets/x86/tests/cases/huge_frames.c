// Frames of over 4 GiB, on a stack of which only the touched pages exist.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#define APART __attribute__((noinline))
#define HUGE (9l << 29)
volatile long one = 1;

APART static void touch(volatile char *at) { *at += 1; }
#define BODY \
  volatile char first[HUGE], second[HUGE / 2]; \
  first[0] = a, first[HUGE - 1] = g, second[one] = h, second[HUGE / 2 - 1] = one < h ? i : 0; \
  touch(first), touch(first + HUGE - 1), touch(second + 1); \
  return first[0] + 10 * first[HUGE - 1] + 100 * second[1] + 1000 * second[HUGE / 2 - one] + g * i;
#define PARAMETERS long a, long b, long c, long d, long e, long f, long g, long h, long double i
APART long plain(PARAMETERS) { BODY }
APART long dynamic(PARAMETERS) { touch(__builtin_alloca(one)); BODY }
APART long both(PARAMETERS) { _Alignas(256) char aligned; touch(&aligned), touch(__builtin_alloca(one)); BODY }

static void run(void) {
  long (*const functions[])(PARAMETERS) = {plain, dynamic, both};
  for (int i = 0; i < 3; i++) printf("%ld ", functions[i * one](1, 0, 0, 0, 0, 0, 2, 3, 5));
}

int main(void) {
  static ucontext_t context, back;
  getcontext(&context);
  context.uc_stack.ss_size = 2 * HUGE;
  context.uc_stack.ss_sp = mmap(0, 2 * HUGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  context.uc_link = &back;
  makecontext(&context, run, 0);
  swapcontext(&back, &context);
  puts("");
}
