// The x87's registers on every kind of path, and each operation and conversion. Its stack must be empty at each call.
#include <fenv.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#define APART __attribute__((noinline))
#define COUNT(array) (int)(sizeof array / sizeof *array)
typedef long double L;
typedef _BitInt(200) Long;

// The peer prints the depth and the top of the stack too.
void show(L x);
static volatile L values[] = {0, -0.0L, 1, -2.5L, 1 + 0x1p-63L, 1 + 0x1p-11L + 0x1p-63L, 0x1p31L - 0.5L, 0x1p63L + 1,
                              0x1p64L - 1, -0x1.8p100L, 0x1p190L, 0x1p-16440L, INFINITY, NAN};
static volatile unsigned long integers[] = {0, 1, -1, 1ul << 31, 1ul << 63, (1ul << 63) + 1, 0x123456789abcdef1};

APART static void operations(L a, L b) {
  L all[] = {a + b, a - b, b - a, a * b, a / b, b / a, -a, fabsl(a), copysignl(a, b), a < b ? a : b, a == b ? 3 : a,
             __builtin_rintl(a), __builtin_floorl(a), __builtin_fmodl(a, b), __builtin_fmal(a, b, a),
             __builtin_powil(a, 3), a != 0 ? __builtin_fminl(a, b) : 0, a > 0 ? sqrtl(a) : 0};
  for (int i = 0; i < COUNT(all); i++) show(isnan(all[i]) ? 7 : all[i]);
  printf("%d%d%d%d%d\n", a < b, a <= b, a == b, a != b, isunordered(a, b));
}

APART static void from(L a) {
  for (int bit = 0; bit < 10; bit++) switch (bit) {
#define CLASS(n) case n: putchar('0' + __builtin_isfpclass(a, 1 << n)); break;
    CLASS(0) CLASS(1) CLASS(2) CLASS(3) CLASS(4) CLASS(5) CLASS(6) CLASS(7) CLASS(8) CLASS(9)
  }
  volatile _Float16 half = a;
  volatile __float128 quad = a;
  show((float)a), show((double)a), show(half), show(quad * 3);
#define TO(type, least, bound) if (a > least && a < bound) { volatile type n = a; show(n); }
  TO(short, -0x1p15L, 0x1p15L) TO(int, -0x1p31L, 0x1p31L) TO(unsigned, -1, 0x1p32L) TO(long, -0x1p63L, 0x1p63L)
  TO(unsigned long, -1, 0x1p64L) TO(__int128, -0x1p127L, 0x1p127L) TO(unsigned __int128, -1, 0x1p128L)
  if (fabsl(a) < 0x1p199L) { Long n = a; printf(" %lx %lx", (long)n, (long)(n >> 130)); }
  puts("");
}

APART static void to(unsigned long n) {
  show(n), show((long)n), show((int)n), show((unsigned)n), show((signed char)n), show((unsigned __int128)n * n), show((__int128)n * -5);
  // The two round alike, since a power of two scales exactly.
  __int128 wide = (__int128)(long)n * 0x10001 + 1;
  printf(" %d\n", (L)((Long)wide << 70) == (L)wide * 0x1p70L);
}

APART static L crowded(const char *code) {
  static void *const steps[] = {&&rotate, &&mix, &&call, &&stop};
  L a = values[2], b = a + 1, c = b * b, d = c - a, e = d / b, f = e + c, g = f * a, h = g - b, i = h + d, t;
  goto *steps[*code++];
rotate:
  t = a, a = b, b = c, c = d, d = e, e = f, f = g, g = h, h = i, i = t;
  goto *steps[*code++];
mix:
  switch (*code++) {
  case 0: a -= i; break;
  case 1: b = c / b; break;
  case 2: c = d - c; break;
  case 3: d *= e; break;
  case 4: e = f / g; break;
  }
  goto *steps[*code++];
call:
  show(a);
  goto *steps[*code++];
stop:
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
}

static jmp_buf place;
static void *quick[5];
APART static void leave(L x) { values[0] = x * 0; longjmp(place, 1); }
APART static void leave_quickly(L x) { values[0] = x * 0; __builtin_longjmp(quick, 1); }
APART _Complex long double pair(L x) { values[0] = 0; return __builtin_complex(x, x + 1); }
APART L one(L x) { values[0] = 0; return x + 1; }
APART void drops(L x) { one(x); }
APART L passes_on(L x) { return one(x * x); }
APART static L sum(int count, ...) {
  va_list list;
  L total = 0;
  for (va_start(list, count); count--;) total += va_arg(list, L) * va_arg(list, int);
  return total;
}
// On one path nothing has a value, which is no reason for an exception.
APART static L unset(int count) {
  L last, before;
  for (int i = 0; i < count; i++) before = last, last = values[2], show(1);
  return count > 1 ? before : 0;
}

APART static void assembly(L a, L b) {
  L kept = a * b, root, angle, cosine, sine, total;
  int whole;
  double narrow = b;
  asm("fsqrt" : "=t"(root) : "0"(b));
  asm("fpatan" : "=t"(angle) : "0"(a), "u"(b) : "st(1)");
  asm("fsincos" : "=t"(cosine), "=u"(sine) : "0"(a));
  asm("fistpl %0" : "=m"(whole) : "t"(kept) : "st");
  asm("fadd %2, %0" : "=&t"(total) : "0"(a), "f"(b));
  asm("fchs" : "+t"(narrow));
  asm volatile("fld1" : "=t"(a));
  L all[] = {kept, root, angle, cosine, sine, whole, total, narrow};
  for (int i = 0; i < COUNT(all); i++) printf(" %La", all[i]);
}

int main(void) {
  for (int i = 0; i < COUNT(values); i++) {
    from(values[i]);
    for (int j = 0; j < COUNT(values); j++) operations(values[i], values[j]);
  }
  for (int i = 0; i < COUNT(integers); i++) to(integers[i]);
  show(crowded("\0\1\0\2\1\1\0\1\2\1\3\2\0\1\4\1\7\3"));
  if (!setjmp(place)) leave(values[2]);
  if (!__builtin_setjmp(quick)) leave_quickly(values[2]);
  for (int i = 0; i < 9; i++) pair(i), drops(i), show(__imag__ pair(i) * __real__ pair(2 * i) + passes_on(i));
  show(sum(3, 1.5L, 2, values[4], 3, -4.0L, 5));
  feclearexcept(FE_ALL_EXCEPT);
  show(unset(values[2] + 2));
  printf(" %d\n", fetestexcept(FE_INVALID));
  for (int i = 0; i < 9; i++) assembly(values[2] + i, 2 + i);
}
