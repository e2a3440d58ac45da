// Each function runs on a stack that grows by one page for each fault, and so must never skip a page.
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

#define NOINLINE __attribute__((noinline))
enum { PAGE = 4096, SIZE = 1 << 21 };
static char *area, *volatile lowest;
static volatile int skipped, amount = 5 * PAGE + 100;
char *volatile escaped;

static void on_fault(int signal, siginfo_t *info, void *context) {
  char *page = (char *)((unsigned long)info->si_addr & -PAGE);
  skipped += page != lowest - PAGE;
  mprotect(page, lowest - page, PROT_READ | PROT_WRITE);
  lowest = page;
}

NOINLINE static void touch(char *bytes, unsigned long alignment) {
  escaped = bytes;
  skipped += (unsigned long)escaped % alignment != 0;
  escaped[0] = 1;
}
#define FRAME(name, size, alignment) \
  NOINLINE static void name(void) { _Alignas(alignment) char bytes[size]; touch(bytes, alignment); }
FRAME(large, 100000, 16)
FRAME(two_pages, 2 * PAGE - 64, 16)
FRAME(aligned_to_half_a_page, 3000, 2048)
FRAME(aligned_to_many_pages, 64, 65536)
FRAME(large_and_aligned, 100000, 32768)

NOINLINE static void leaf(void) { volatile char bytes[PAGE - 200]; bytes[0] = 1; }
NOINLINE static void descend(int depth) {
  volatile char bytes[PAGE - 300];
  leaf();
  if (depth) descend(depth - 1);
  bytes[amount % 8] = 0;
}
static void almost_pages(void) { descend(20); }
NOINLINE static void dynamic(void) { touch(__builtin_alloca(amount), 16); }
NOINLINE static void dynamic_and_aligned(void) { touch(__builtin_alloca_with_align(amount, 8 * 65536), 65536); }
NOINLINE static void small_steps(void) {
  for (int i = 0; i < 30; i++) escaped = __builtin_alloca(amount % 3000);
  touch(escaped, 16);
}
struct Big { long words[3000]; } big;
NOINLINE void take(struct Big copy) { touch((char *)&copy, 4); }
NOINLINE static void outgoing(void) { take(big); escaped = 0; }
NOINLINE static void dynamic_and_outgoing(void) { escaped = __builtin_alloca(amount); take(big); escaped = 0; }

#define RUN(name) run(#name, name)
static void run(const char *name, void (*function)(void)) {
  static ucontext_t context, back;
  skipped = 0;
  for (int start = 0; start < 65536; start += 9 * 1024 + 16) {
    mprotect(area, SIZE, PROT_NONE);
    lowest = (char *)((unsigned long)(area + SIZE - start - 1024) & -PAGE);
    mprotect(lowest, area + SIZE - lowest, PROT_READ | PROT_WRITE);
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = area, .ss_size = SIZE - start};
    context.uc_link = &back;
    makecontext(&context, function, 0);
    swapcontext(&back, &context);
  }
  printf("%s %d\n", name, skipped);
}

int main(void) {
  static char signal_stack[65536];
  area = mmap(0, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_ONSTACK | SA_SIGINFO}, 0);
  RUN(large); RUN(two_pages); RUN(aligned_to_half_a_page); RUN(aligned_to_many_pages); RUN(large_and_aligned);
  RUN(almost_pages); RUN(dynamic); RUN(dynamic_and_aligned); RUN(small_steps); RUN(outgoing); RUN(dynamic_and_outgoing);
}
