// Prints the declaration of every `llvm.nvvm` intrinsic that the installed LLVM knows. An overloaded one is declared
// once for each of the types below. The prototypes are those of LLVM's C interface, whose headers need not be installed.
#include <stdio.h>
#include <string.h>

void *LLVMModuleCreateWithName(const char *), *LLVMGetModuleContext(void *);
void *LLVMIntTypeInContext(void *, unsigned), *LLVMPointerTypeInContext(void *, unsigned);
void *LLVMHalfTypeInContext(void *), *LLVMBFloatTypeInContext(void *), *LLVMFloatTypeInContext(void *);
void *LLVMDoubleTypeInContext(void *), *LLVMVectorType(void *, unsigned);
void *LLVMGetIntrinsicDeclaration(void *, unsigned, void **, size_t);
const char *LLVMIntrinsicGetName(unsigned, size_t *), *LLVMPrintModuleToString(void *);
int LLVMIntrinsicIsOverloaded(unsigned);

// The start of a name, and its overloads. In those, a digit is a pointer into that address space, `s`, `i` and `l` are
// integers, `h`, `b`, `f` and `d` are floating-point types, and `H` and `B` are pairs. The first row that fits counts.
static const char *const overloads[][2] = {
    {"atomic.add.gen.f", "f0 d0"}, {"atomic.inc", "i0"}, {"atomic.dec", "i0"}, {"atomic", "i0 l0"},
    {"ex2.approx.ftz", "f b B"}, {"ex2.approx", "f h H"}, {"fabs.ftz", "f h H"}, {"fabs", "f d h H b B"},
    {"flo", "i l"}, {"fsh", "i"}, {"internal.addrspace.wrap", "00"}, {"move.ptr", "00"},
    {"ldu.global.f", "f1 d1"}, {"ldu.global.i", "s1 i1 l1"}, {"ldu.global.p", "01"},
    {"prefetch.tensormap", "0 4"}, {"tensormap", "1 3"}, {"wmma", "0 1 3"}, {"ldmatrix", "0 3"}, {"stmatrix", "0 3"},
    {"texsurf", "1"}, {"", "0"},
};

static void *type_of(void *context, char letter) {
    switch (letter) {
    case 's': return LLVMIntTypeInContext(context, 16);
    case 'i': return LLVMIntTypeInContext(context, 32);
    case 'l': return LLVMIntTypeInContext(context, 64);
    case 'h': return LLVMHalfTypeInContext(context);
    case 'b': return LLVMBFloatTypeInContext(context);
    case 'f': return LLVMFloatTypeInContext(context);
    case 'd': return LLVMDoubleTypeInContext(context);
    case 'H': return LLVMVectorType(type_of(context, 'h'), 2);
    case 'B': return LLVMVectorType(type_of(context, 'b'), 2);
    default: return LLVMPointerTypeInContext(context, letter - '0');
    }
}

static int starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

int main(void) {
    void *module = LLVMModuleCreateWithName("intrinsics"), *context = LLVMGetModuleContext(module);
    const char *prefix = "llvm.nvvm.";
    size_t length;
    unsigned id = 1;
    while (!starts_with(LLVMIntrinsicGetName(id, &length), prefix)) id++;
    for (const char *name; starts_with(name = LLVMIntrinsicGetName(id, &length), prefix); id++) {
        int row = 0;
        while (!starts_with(name + strlen(prefix), overloads[row][0])) row++;
        const char *letters = LLVMIntrinsicIsOverloaded(id) ? overloads[row][1] : "";
        do {
            void *types[2];
            size_t count = 0;
            while (*letters && *letters != ' ') types[count++] = type_of(context, *letters++);
            LLVMGetIntrinsicDeclaration(module, id, types, count);
        } while (*letters++);
    }
    puts(LLVMPrintModuleToString(module));
}
