/* Usage: level COUNT. Compiles, calls and drops so many different modules, and fails if the process has grown. */
#include <assert.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon.h>

typedef struct { long heap, mappings, pages; } usage;

static usage measure(void) {
    usage now = {(long)mallinfo2().uordblks, 0, 0};
    FILE *maps = fopen("/proc/self/maps", "r"), *sizes = fopen("/proc/self/statm", "r");
    for (int byte; (byte = getc(maps)) != EOF;) now.mappings += byte == '\n';
    assert(fscanf(sizes, "%ld", &now.pages) == 1);
    fclose(maps), fclose(sizes);
    return now;
}

int main(int count, char **words) {
    const int rounds = count == 2 ? atoi(words[1]) : 0;
    tenon_compiler *compiler;
    assert(rounds >= 1000 && !tenon_compiler_new(NULL, 0, &compiler));
    usage early = {0, 0, 0};
    for (int round = 0; round < rounds; round++) {
        char ir[600];
        const int size = sprintf(ir, "@v = global i32 %d\n@__dso_handle = external hidden global i8\n"
            "declare i32 @__cxa_atexit(ptr, ptr, ptr)\ndefine internal void @end(ptr %%p) { ret void }\n"
            "define i32 @f() { call i32 @__cxa_atexit(ptr @end, ptr null, ptr @__dso_handle)\n%%v = load i32, ptr @v\nret i32 %%v }", round);
        tenon_module module = {"in.ll", ir, (size_t)size};
        tenon_code *code;
        assert(!tenon_jit(compiler, &module, 1, NULL, NULL, &code));
        assert(((int (*)(void))tenon_code_function(code, "f"))() == round);
        tenon_code_free(code);
        if (round == 200) early = measure();
    }
    const usage late = measure();
    const int is_level = late.heap <= early.heap + 1024 && late.mappings == early.mappings && late.pages <= early.pages + 64;
    fprintf(is_level ? stdout : stderr, "%s after %d modules: heap %ld to %ld bytes, %ld to %ld mappings, %ld to %ld pages\n",
            is_level ? "level" : "grown", rounds, early.heap, late.heap, early.mappings, late.mappings, early.pages, late.pages);
    return !is_level;
}
