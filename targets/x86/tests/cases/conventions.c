// What the other conventions keep. The test builds each half by Tenon and the other by llc.
#include <stdio.h>
#define MOST __attribute__((preserve_most))
#define NONE __attribute__((preserve_none))
#define WINDOWS __attribute__((ms_abi))
typedef float Four __attribute__((vector_size(16)));
struct Three { long a, b, c; };
MOST long most(long, double);
MOST void most_void(long);
NONE long none(long, long, long, long, long, long, long, long, long, long, long, long, long);
WINDOWS double windows(int, double, Four, float, struct Three, long double, __int128, char);
WINDOWS double windows_variadic(int, ...);
extern volatile long cell;

#ifdef CALLEES
volatile long cell = 1;
__attribute__((noinline)) static long trample(long n) {
  asm volatile("mov $-1, %%rax; mov %%rax, %%rcx; mov %%rax, %%rdx; mov %%rax, %%rsi; mov %%rax, %%rdi; mov %%rax, %%r8\n"
               "mov %%rax, %%r9; mov %%rax, %%r10; .irp n,6,7,8,9,10,11,12,13,14,15; pcmpeqd %%xmm\\n, %%xmm\\n; .endr"
               ::: "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
                   "xmm12", "xmm13", "xmm14", "xmm15");
  return n + cell;
}
MOST long most(long n, double x) { return n ? trample(n + x) : 0; }
MOST void most_void(long n) { trample(n); }
NONE long none(long n, long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l) {
  if (!n) return trample(a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j + 11 * k + 12 * l);
  __attribute__((musttail)) return none(n - cell, b, c, d, e, f, g, h, i, j, k, l, a);
}
WINDOWS double windows(int a, double b, Four c, float d, struct Three e, long double f, __int128 g, char h) {
  _Alignas(64) volatile char aligned = h;
  return trample(a) + 2 * b + 3 * c[2] + 4 * d + 5 * e.c + 6 * f + 7 * (long)(g >> 64) + 8 * aligned;
}
WINDOWS double windows_variadic(int count, ...) {
  __builtin_ms_va_list list;
  double sum = trample(0);
  for (__builtin_ms_va_start(list, count); count--;) sum += __builtin_va_arg(list, double), sum *= __builtin_va_arg(list, int);
  return sum;
}
#else
#define EACH(do) do(0) do(1) do(2) do(3) do(4) do(5) do(6) do(7) do(8) do(9) do(10) do(11)
#define LOAD(n) long integer##n = cell + n; double real##n = cell * n;
#define USE(n) sum = sum * 1.5 + integer##n * cell + real##n;
#define AROUND(call) { EACH(LOAD) double sum = (call); EACH(USE) printf("%g ", sum); }
int main(void) {
  AROUND(most(cell, 2.5)) AROUND((most_void(cell), cell)) AROUND(none(5, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12))
  AROUND(windows(1, 2, (Four){0, 0, 3}, 4, (struct Three){0, 0, 5}, 6, (__int128)7 << 64, 8))
  AROUND(windows_variadic(3, 1.5, 2, 3.5, 4, 5.5, 6))
}
#endif
