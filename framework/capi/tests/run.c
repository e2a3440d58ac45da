/* Usage: run MODULE FUNCTION. Prints the function's address, and exits with what it gives. */
#include <assert.h>
#include <stdio.h>
#include <tenon.h>

int main(int count, char **words) {
    static char bytes[1 << 16];
    FILE *file = fopen(words[1], "rb");
    assert(count == 3 && file);
    tenon_module module = {words[1], bytes, fread(bytes, 1, sizeof bytes, file)};
    tenon_compiler *compiler;
    tenon_code *code;
    assert(!tenon_compiler_new(NULL, 0, &compiler) && !tenon_jit(compiler, &module, 1, NULL, NULL, &code));
    printf("%zx ", (size_t)tenon_code_address(code, words[2]));
    int status = ((int (*)(void))tenon_code_function(code, words[2]))();
    tenon_code_free(code);
    return status;
}
