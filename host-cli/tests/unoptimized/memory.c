// Copies, overlaps and addresses that an optimizer is tempted to get wrong.
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define SHOW(value) printf("%d: %lld\n", __LINE__, (long long)(value))
volatile int zero, one = 1;

typedef struct { int words[40]; } Big;
typedef struct { char tag; Big big; } Tagged;
static Big *kept;
APART void fill(Big *big, int seed) { for (int i = 0; i < 40; i++) big->words[i] = seed + i; }
APART int sum(const Big *big) { int total = 0; for (int i = 0; i < 40; i++) total += big->words[i] * i; return total; }
APART void keep(Big *big) { kept = big; }
APART void poke(void) { kept->words[7] += 100; }
APART int same(const Big *first, const Big *second) { return first == second; }
static int changes_its_copy(Big big) { big.words[one] = 0; return sum(&big); }

static void copies(void) {
  { Big a, b; fill(&a, 1); b = a; SHOW(sum(&b)); }
  { Big a, b; fill(&a, 2); b = a; a.words[one] = 0; SHOW(sum(&a) - sum(&b)); }
  { Big a, b; fill(&a, 3); keep(&a); b = a; poke(); SHOW(sum(&b)); }
  { Big a, b; fill(&b, 4); keep(&b); fill(&a, 5); poke(); b = a; SHOW(sum(&b)); }
  { Big a, b; fill(&a, 6); b = a; SHOW(same(&a, &b)); }
  { Big a, b; fill(&b, 7); fill(&a, 8); if (zero) b = a; SHOW(sum(&b)); }
  { Big a; Tagged t; t.tag = 9; fill(&a, 9); t.big = a; keep(&t.big); poke(); SHOW(sum(&t.big) + t.tag); }
  { Big a; fill(&a, 10); SHOW(changes_its_copy(a)); SHOW(sum(&a)); }
  Big last;
  fill(&last, 11);
  for (int i = 0; i < 3 * one; i++) { Big next; fill(&next, i); next.words[i] += sum(&last); last = next; }
  SHOW(sum(&last));
}

static void pieces(void) {
  union { unsigned long long whole; unsigned short halves[4]; double real; char bytes[8]; } u = {0x0123456789abcdefull * one};
  u.halves[1] = 7;
  memset(u.bytes + 5, one, 2);
  SHOW(u.whole); SHOW(u.bytes[2]);
  u.real = 1.5 * one;
  SHOW(u.halves[0] + u.halves[3]);
  char text[8] = "abcdefg";
  memmove(text + 1, text, 5);
  SHOW(text[2] + text[5] * 256);
  struct { float reals[40]; } from;
  Big to;
  for (int i = 0; i < 40; i++) from.reals[i + zero] = i;
  memcpy(&to, &from, sizeof to);
  SHOW(to.words[one]);
}

// Allocated memory takes the type of the last store.
APART int retyped(int *first, int *second, float *third) { *first = 5; int seen = *second; *third = 1; return seen; }
APART int either(int *first, int *second) { int *chosen = one ? first : second; *first = 1; *chosen = 2; return *first; }
static int hidden;
static void bump(void) { hidden++; }
void (*volatile later)(void) = bump;
static int added(int count, ...) {
  va_list list;
  va_start(list, count);
  while (count--) ++*va_arg(list, int *);
  va_end(list);
  return 1;
}

static jmp_buf back;
static int progress;
APART void leave(void) { longjmp(back, 1); }
static int on_the_stack(int count) { int all[count]; all[count - 1] = count; return all[count - one]; }

int main(void) {
  copies();
  pieces();
  void *heap = calloc(1, 4), *volatile again = heap;
  SHOW(retyped(heap, again, again));
  int a = 0, b = 0, total = 0;
  SHOW(either(&a, &b));
  hidden = 4; later(); SHOW(hidden);
  a = b = 1; added(2, &a, &b); SHOW(a + b);
  for (int i = 0; i < 100000; i++) total += on_the_stack(1000 * one);
  SHOW(total);
  if (!setjmp(back)) { progress = 1; leave(); progress = 2; }
  SHOW(progress);
}
