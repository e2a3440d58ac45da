/* Usage: client OPTION... MODULE... Compiles as a client of libNVVM does, and prints the result's name, the log and the PTX.
 * A module whose name starts with `lazy` is added so. */
#include <assert.h>
#include <nvvm.h>
#include <stdio.h>
#include <string.h>

int main(int count, const char **words) {
    static char text[1 << 16];
    int options = 0, major, minor;
    nvvmProgram program;
    assert(!nvvmVersion(&major, &minor) && major == 2 && !nvvmCreateProgram(&program));
    assert(nvvmCompileProgram(NULL, 0, NULL) == NVVM_ERROR_INVALID_PROGRAM);
    assert(nvvmAddModuleToProgram(program, NULL, 1, NULL) == NVVM_ERROR_INVALID_INPUT);
    for (int i = 1; i < count; i++) {
        options += *words[i] == '-';
        if (*words[i] == '-') continue;
        size_t size = fread(text, 1, sizeof text - 1, fopen(words[i], "rb"));
        text[size] = 0;
        assert(!(strncmp(words[i], "lazy", 4) ? nvvmAddModuleToProgram : nvvmLazyAddModuleToProgram)(program, text, size + 1, words[i]));
    }
    nvvmResult result = nvvmVerifyProgram(program, options, words + 1);
    puts(nvvmGetErrorString(result ? result : nvvmCompileProgram(program, options, words + 1)));
    size_t size;
    assert(!nvvmGetProgramLogSize(program, &size) && !nvvmGetProgramLog(program, text) && size == strlen(text) + 1);
    puts(text);
    assert(!nvvmGetCompiledResultSize(program, &size) && !nvvmGetCompiledResult(program, text) && size == strlen(text) + 1);
    puts(text);
    assert(!nvvmDestroyProgram(&program) && !program);
    return 0;
}
