#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unwind.h>

#ifdef __riscv
enum { KEPT_NUMBER = 18 };
#elif defined __x86_64__
enum { KEPT_NUMBER = 3 };
#else
enum { KEPT_NUMBER = 28 };
#endif

extern volatile int samples, is_running;
void work(void);
static volatile int failures;
static unsigned long outermost;

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *is_right) {
  if (_Unwind_GetRegionStart(context) != outermost) return _URC_NO_REASON;
  *(int *)is_right = _Unwind_GetGR(context, KEPT_NUMBER) == 12345;
  return _URC_END_OF_STACK;
}

__attribute__((used)) static void unwind(void) {
  int is_right = 0;
  _Unwind_Backtrace(visit, &is_right);
  failures += !is_right;
  samples++;
}

static void on_timer(int signal, siginfo_t *info, void *context) {
  if (!is_running) return;
#ifndef __powerpc__
  unwind();
#else
  // libgcc does not know qemu's signal frames, so this describes one: the general registers, then the instruction
  // pointer, and at 36 the link register.
#ifdef __powerpc64__
#define WORD "8"
#define WIDE "d"
  void *registers = ((ucontext_t *)context)->uc_mcontext.gp_regs;
#else
#define WORD "4"
#define WIDE "w"
  void *registers = ((ucontext_t *)context)->uc_mcontext.uc_regs->gregs;
#endif
  asm volatile("mr 31, %0; bl from_registers" : : "r"(registers)
               : "r0", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "r27", "r31", "lr", "ctr", "cr0", "cr1",
                 "cr5", "cr6", "cr7", "memory");
#endif
}

#ifdef __powerpc__
#define SAVED(number) ".cfi_offset " #number ", " #number " * " WORD "\n"
asm(".pushsection .text\n"
    "from_registers: .cfi_startproc; .cfi_signal_frame; .cfi_return_column 67; .cfi_def_cfa 31, 0\n"
    SAVED(0) SAVED(1) SAVED(11) SAVED(12) SAVED(28) SAVED(29) SAVED(30) SAVED(31)
    ".cfi_offset 67, 32 * " WORD "; .cfi_offset 65, 36 * " WORD "\n"
    "mflr 27; st" WIDE "u 1, -512(1); bl unwind; nop; addi 1, 1, 512; mtlr 27; blr\n"
    ".cfi_endproc; .popsection");
#endif

int main(void) {
#if _CALL_ELF == 1
  outermost = *(unsigned long *)work;
#else
  outermost = (unsigned long)work;
#endif
  sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO}, 0);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, 0);
  work();
  printf("%d\n", failures);
}
