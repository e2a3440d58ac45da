// Linked into a program, this carries out Zicond's two instructions where the emulator lacks them, as qemu 7.2 does.
#include <signal.h>
#include <string.h>
#include <ucontext.h>

static void emulate(int number, siginfo_t *info, void *context) {
    unsigned long *saved = ((ucontext_t *)context)->uc_mcontext.__gregs;
    unsigned word;
    memcpy(&word, (void *)saved[0], 4);
    if ((word & 0xfe00507f) != 0x0e005033) {
        signal(number, SIG_DFL);
        return;
    }
    // The program counter is saved in the place of x0.
    unsigned to = word >> 7 & 31, from = word >> 15 & 31, test = word >> 20 & 31;
    int is_zero = !test || !saved[test], clears_if_zero = !(word & 0x2000);
    if (to) saved[to] = is_zero == clears_if_zero || !from ? 0 : saved[from];
    saved[0] += 4;
}

__attribute__((constructor)) static void install(void) {
    sigaction(SIGILL, &(struct sigaction){.sa_sigaction = emulate, .sa_flags = SA_SIGINFO}, 0);
}
