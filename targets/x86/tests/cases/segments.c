// Accesses through `gs` and `fs`.
#include <asm/prctl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
#define APART __attribute__((noinline))
typedef int Four __attribute__((vector_size(16)));
struct Area { char byte; short half; int words[40]; double real; long double extended; Four four; __int128 wide; } area;
struct Many { int words[40]; };
volatile int three = 3;

APART void fill(struct Area __seg_gs *at, int i) {
  at->byte = -2, at->half += 7, at->words[i] = 11, at->words[i + 1]++, at->real = i, at->extended = at->real / 2;
  at->four += (Four){1, 2, 3, i}, at->wide = (__int128)i << 70;
  __atomic_fetch_add(&at->wide, 5, __ATOMIC_SEQ_CST);
  at->words[0] = __atomic_fetch_or(&at->words[i], 4, __ATOMIC_SEQ_CST) + __atomic_exchange_n(&at->half, 9, 0);
}
APART int far(int __seg_gs *at) { return at[1 << 28] & 0x100 ? 0 : at[1 << 28]; }
APART struct Many copy(struct Many __seg_gs *at) { return *at; }

int main(void) {
  syscall(SYS_arch_prctl, ARCH_SET_GS, &area);
  fill(0, three);
  printf("%d %d %d %d %d %g %Lg %d ", area.byte, area.half, area.words[0], area.words[3], area.words[4], area.real,
         area.extended, area.four[3]);
  printf("%d %d %d %d ", (int)(area.wide >> 70), (int)area.wide, far((int __seg_gs *)(4 - (1l << 30))), copy((void __seg_gs *)4).words[3]);
  printf("%d\n", *(void *volatile __seg_fs *)0 == __builtin_thread_pointer());
}
