// A timer interrupts frames of every shape at any instruction. Each time, unwinding must reach `work`, and find there
// the value that it keeps in a callee-saved register.
#define NOINLINE __attribute__((noinline))
#ifdef __riscv
#define KEPT "s2"
#define KEPT_NAME "s2"
#elif defined __x86_64__
#define KEPT "rbx"
#define TRAMPLE() asm volatile("xor %%ebx, %%ebx" ::: KEPT)
#else
#define KEPT "r28"
#define KEPT_NAME "28"
#endif
#ifndef TRAMPLE
#define TRAMPLE() asm volatile("li " KEPT_NAME ", 0" ::: KEPT)
#endif

volatile int samples, is_running, amount = 40;
void *volatile escaped;

NOINLINE static int leaf(int n) { TRAMPLE(); return n + 1; }
NOINLINE static int wrapped(int n) {
  if (__builtin_expect(n & 1, 1)) return n;
  TRAMPLE();
  if (n & 2) return leaf(n) + n;
  return leaf(leaf(n));
}
NOINLINE static int large(int n) { char bytes[40000]; escaped = bytes; TRAMPLE(); return leaf(n) + 1; }
NOINLINE static int realigned(int n) { _Alignas(8192) char bytes[8]; escaped = bytes; TRAMPLE(); return leaf(n) + 1; }
NOINLINE static int dynamic(int n) { escaped = __builtin_alloca(amount); TRAMPLE(); return leaf(n) + 1; }
NOINLINE static int both(int n) {
  _Alignas(64) char bytes[8];
  escaped = bytes;
  escaped = __builtin_alloca(amount);
  TRAMPLE();
  return leaf(n) + 1;
}

NOINLINE static void rounds(void) {
  is_running = 1;
  for (int n = 0; samples < 1000; n++) n = both(dynamic(realigned(large(wrapped(n))))) % 1000;
  is_running = 0;
}

void work(void) {
  register long kept asm(KEPT) = 12345;
  asm volatile("" : "+r"(kept));
  rounds();
  asm volatile("" : "+r"(kept));
}
