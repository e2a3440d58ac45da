// Inline and module assembly as C programs write it.
#include <cpuid.h>
#include <stdint.h>
#include <stdio.h>

#define APART __attribute__((noinline))
typedef float floats __attribute__((vector_size(16)));
static int counter = 5, table[4] = {1, 2, 3, 4};
int exported = 7;
__thread int own = 11;
volatile long seed = 0x123456789abcdef;
register unsigned long stack_pointer __asm__("rsp");

__asm__(".text\n .globl triple; .type triple, @function\n"
        "triple: .cfi_startproc; pushq %rbx; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %rbx, 0\n"
        "  leaq (%rdi,%rdi,2), %rax; popq %rbx; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc\n"
        ".intel_syntax\n .globl sum_to\n"
        "sum_to: xor eax, eax\n1: add rax, rdi; dec rdi; jnz 1b\n"
        "  mov rcx, qword ptr [rip + exported@GOTPCREL]; add eax, dword ptr [rcx]\n"
        "  add ax, word ptr [rip + .Lwords + 2*1]; ret\n"
        ".pushsection .rodata; .align 2; .Lwords: .word 1, 0x20; .popsection");
long triple(long), sum_to(long);

APART static void registers(long x) {
    long a, b, c, d, source, destination;
    __asm__("lea 1(%6), %0; lea 2(%6), %1; lea 3(%6), %2; lea 4(%6), %3; lea 5(%6), %4; lea 6(%6), %5"
            : "=&a"(a), "=&b"(b), "=&c"(c), "=&d"(d), "=&S"(source), "=&D"(destination) : "r"(x));
    printf("%lx %lx %lx %lx %lx %lx\n", a, b, c, d, source, destination);
    uint8_t byte = x;
    uint16_t word = x;
    uint32_t swapped = x;
    __asm__("rol $4, %0; rol $4, %1; xchg %h2, %b2; rol $3, %w2" : "+q"(byte), "+R"(word), "+Q"(swapped));
    __asm__("bswap %k0; bswap %q0" : "+r"(a));
    register long tenth __asm__("r10") = x;
    register int eighth __asm__("r8") = 3;
    __asm__("add %%r10, %%r10; imul $5, %%r8d, %%r8d" : "+r"(tenth), "+r"(eighth));
    printf("%x %x %x %lx %lx %d\n", byte, word, swapped, a, tenth, eighth);
    unsigned __int128 wide = (unsigned __int128)x * x;
    __asm__("shldq $4, %%rax, %%rdx" : "+A"(wide));
    printf("%lx %lx\n", (long)wide, (long)(wide >> 64));
    // Every register that can be is overwritten.
    __asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r13d, %%r13d; xor %%r14d, %%r14d; xor %%r15d, %%r15d; incq %0"
                     : "+m"(b) : : "rax", "rbx", "ecx", "dx", "si", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "mm0", "xmm15", "cc");
    __asm__ volatile("movq %1, %%rax; addq %2, %%rax; movq %%rax, %0"
                     : "=m"(c) : "g"(b), "rm"(x) : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15");
    printf("%lx %lx %lx\n", b, c, x);
}

APART static void constants(long x) {
    __asm__("shlq %1, %0; addq %2, %0; andq %3, %0; rolq %b4, %0" : "+r"(x) : "J"(3), "er"(-77), "re"(0x7fffffffffff), "cI"(5));
    __asm__("addq %1, %0; addq $%n2, %0; leaq %c3(%0), %0; xorb %4, %b0" : "+r"(x) : "g"(9), "n"(4), "K"(-100), "N"(200));
    __asm__("andl %1, %k0; leaq (,%0,1<<%c2), %0; addq %3, %0" : "+r"(x) : "L"(0xffff), "M"(3), "rm"(seed));
    int *address, *other;
    __asm__("leaq %a2, %0; leaq %c3(%%rip), %1" : "=r"(address), "=r"(other) : "i"(&table[2]), "i"(table));
    __asm__("prefetcht0 %a0" : : "r"(address));
    printf("%lx %d %d\n", x, *address, *other);
}

APART static void memory(long *p, int count) {
    struct { long first, second; } pair = {1, 2};
    struct { char bytes[100]; } large = {{9}};
    long sum;
    __asm__("lock incl %0; lock; addl $2, %1; subl $3, %2; addl $4, %3" : "+m"(counter), "+m"(exported), "+m"(own), "+m"(table[count]));
    __asm__("movq %1, %0; addq %H1, %0; addq 8+%3, %0; addq %2, %0" : "=&r"(sum) : "o"(pair), "m"(p[0]), "m"(p[1]));
    __asm__ volatile("" : "+r,m"(sum) : : "memory");
    __asm__ volatile("" : "+m,r"(pair.first) : : "memory");
    __asm__ volatile("" : "+r,m"(large) : : "memory");
    __asm__ volatile("" : : "r,m"(large) : "memory");
    char *to = large.bytes + 1;
    long bytes = 20;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(bytes) : "a"(3) : "memory");
    int local;
    __asm__("movq own@gottpoff(%%rip), %q0; movl %%fs:(%q0), %0" : "=r"(local) : : "memory");
    printf("%d %d %d %d %ld %d %d %d\n", counter, exported, own, table[count], sum, large.bytes[0], large.bytes[20], local);
    printf("%d\n", stack_pointer <= (unsigned long)&large + 128 && stack_pointer + 4096 > (unsigned long)&large);
}

APART static int flags(long a, long b) {
    _Bool less, zero;
    int above;
    long overflow;
    __asm__("cmpq %5, %4" : "=@ccl"(less), "=@ccz"(zero), "=@ccnbe"(above), "=@cco"(overflow) : "r"(a), "r"(b));
    return less + 2 * zero + 4 * above + 8 * overflow;
}

APART static int jumps(int x) {
    int doubled;
    __asm__ goto("leal (%1,%1), %0; cmpl $1, %1; jb %l[none]; je %l[one]" : "=&r"(doubled) : "r"(x) : : none, one);
    __asm__ goto("1: .byte 0x0f, 0x1f, 0x44, 0, 0\n.pushsection .rodata.keys, \"a\"; .long 1b - ., %l0 - .; .popsection" : : : : none);
    return doubled;
none:
    return -1;
one:
    return 100 + doubled;
}

APART static long branches(long count) {
    long sum = 0;
    __asm__("jmp 2f\n1: addq %1, %0; .fill 120, 1, 0x90; decq %1\n2: testq %1, %1; jnz 1b\n"
            "jmp .Lover%=; .nops 130; .Lover%=: movl $3, %%ecx; 3: incq %0; loop 3b; jrcxz 4f; ud2\n"
            "4: .p2align 4; addq $(4b - 3b), %0; {addq $1000, %0|add %0, 2000}"
            : "+r"(sum), "+r"(count) : : "rcx");
    __asm__(".intel_syntax noprefix; lea %V0, [%V0 + 4*%V0 + 1]; .att_syntax" : "+r"(sum));
    return sum;
}

APART static void vectors(float x, floats *v) {
    double root = x;
    floats mask = v[1];
    int bits;
    __asm__("sqrtsd %0, %0; addss %1, %1" : "+x"(root), "+v"(x));
    __asm__("blendvps %2, %1, %0" : "+x"(v[0]) : "xm"(v[2]), "Yz"(mask));
    __asm__("" : "+X"(root));
    __asm__("movd %1, %0" : "=x"(bits) : "r"(x));
    printf("%g %g %g %g %x\n", root, x, v[0][0], v[0][1], bits);
}

APART static long double stack(long double x, double y) {
    long double kept = x * 3, sine, cosine, scaled, sum;
    double root, angle;
    int rounded;
    __asm__("fsqrt" : "=t"(root) : "0"(y));
    __asm__("fsincos" : "=t"(cosine), "=u"(sine) : "0"(x));
    __asm__("fpatan" : "=t"(angle) : "0"(y), "u"(x) : "st(1)");
    __asm__("fscale" : "=t"(scaled) : "0"(x), "u"(kept));
    __asm__("fistpl %0" : "=m"(rounded) : "t"(scaled) : "st");
    __asm__("fadd %2, %0; fadd %3, %0" : "=&t"(sum) : "0"(sine), "f"(kept), "f"(cosine));
    __asm__ volatile("fld1; fld1; fld1; fld1; fld1; fld1; fld1; fld1; fcompp; fcompp; fcompp; fcompp"
                     : : : "st", "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)");
    return kept + root + angle + rounded + sum;
}

APART static void unused(void) { long double pi; __asm__ volatile("fldpi" : "=t"(pi)); }

int main(void) {
    for (int i = 0; i < 10; i++) unused(), printf("%.15Lg\n", stack(i + (seed & 1) / 2.0L, seed & 7));
    unsigned a, b, c, d;
    __get_cpuid(0, &a, &b, &c, &d);
    printf("%x %x %x %ld %ld\n", b, c, d, triple(seed), sum_to(10));
    long words[] = {10, 20, 30}, written;
    registers(seed);
    constants(seed);
    memory(words, seed & 1);
    printf("%d %d %d %d\n", flags(1, 2), flags(2, 2), flags(-1, 2), flags(INT64_MIN, seed));
    printf("%d %d %d %ld\n", jumps(0), jumps(seed & 1), jumps(seed & 7), branches(seed & 15));
    floats v[] = {{1, 2, 3, 4}, {-1, 1, -1, 1}, {5, 6, 7, 8}};
    vectors(seed & 15, v);
    fflush(stdout);
    __asm__ volatile("syscall" : "=a"(written) : "0"(1), "D"(1), "S"("direct\n"), "d"(7) : "rcx", "r11", "memory");
    return written != 7;
}
