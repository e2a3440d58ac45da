// Constraints, modifiers, aliases and relocations in inline and module-level assembly.
#include <stdio.h>
long cell = 40;
static volatile int minus = -3;

asm(".pushsection .text\n.globl doubled_cell\n.type doubled_cell, @function\n.align 2\n"
    "doubled_cell: .cfi_startproc\n"
    "  addi sp, sp, -16; .cfi_def_cfa_offset 16; sd x1, 8(sp); .cfi_offset ra, -8\n"
    "  call fetch_cell@plt; add a0, a0, a0; ld ra, 8(sp); addi sp, sp, 16; ret\n"
    ".cfi_endproc\n"
    "fetch_cell: la a0, cell; ld a0, (a0); ret\n"
    ".popsection");
long doubled_cell(void);

__attribute__((noinline)) static int is_zero(long x) {
  asm goto("beqz %0, %l1" : : "r"(x) : : zero);
  return 0;
zero:
  return 1;
}

int main(void) {
  long a, b;
  int word;
  double real;
  asm("li %0, 0x123456789abcdef; neg %1, %0" : "=&r"(a), "=r"(b));
  printf("%lx %lx\n", a, b);
  asm("add%i2 %0, %1, %2; add %0, %0, %z3" : "=r"(a) : "r"(cell), "I"(-7), "J"(0));
  asm("amoadd.d.aqrl %0, %2, %1; fence rw, w; fence" : "=r"(b), "+A"(cell) : "r"(2L) : "memory");
  printf("%ld %ld %ld\n", a, b, doubled_cell());
  // An int comes out with any upper bits.
  asm("slli %0, %1, 40; ori %0, %0, 5" : "=r"(word) : "r"(minus));
  printf("%ld %d\n", (long)word, word > 4);
  asm("fcvt.d.w %0, %2; fabs.d %0, %0; fsqrt.d %0, %0; fcvt.l.d %1, %0, rup" : "=f"(real), "=r"(a) : "r"(minus));
  asm volatile("frrm %0; li s1, 0; fmv.d.x fs0, x0" : "=r"(b) : : "s1", "fs0", "ra");
  printf("%.4f %ld %ld\n", real, a, b);
  asm("1: auipc %0, %%pcrel_hi(2f); lw %0, %%pcrel_lo(1b)(%0); j 3f; 2: .word 77; 3: lui %1, %%hi(0x12fff);"
      "addi %1, %1, %%lo(0x12fff)" : "=r"(a), "=r"(b));
  register long number asm("a7") = 172, result asm("a0");
  asm volatile("ecall" : "=r"(result) : "r"(number));
  int has_process = result > 0;
  printf("%ld %lx %d %d %d\n", a, b, has_process, is_zero(minus), is_zero(minus + 3));
}
