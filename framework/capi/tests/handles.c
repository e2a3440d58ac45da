/* Usage: handles RISCV_PLUGIN. Errors, options, libraries, earlier code and threads. */
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <tenon.h>

static tenon_compiler *compiler;

static tenon_module module(const char *name, const char *text) {
    tenon_module made = {name, text, strlen(text)};
    return made;
}

static void fails(tenon_error *error, int kind, const char *words) {
    assert(error && tenon_error_kind(error) == kind && strstr(tenon_error_message(error), words));
    tenon_error_free(error);
}

static void *work(void *earlier) {
    const tenon_code *modules[] = {earlier};
    const tenon_imports imports = {NULL, NULL, modules, 1};
    const tenon_module own = module("own.ll", "declare i32 @f()\ndefine i32 @g() { %a = call i32 @f()\nret i32 %a }");
    for (int round = 0; round < 100; round++) {
        tenon_code *code;
        assert(!tenon_jit(compiler, &own, 1, NULL, &imports, &code));
        assert(((int (*)(void))tenon_code_function(code, "g"))() == 9 && !tenon_code_address(code, "f"));
        tenon_code_free(code);
    }
    return NULL;
}

int main(int count, char **words) {
    const char *absent = "absent.so", *riscv = words[count - 1];
    fails(tenon_compiler_new(&absent, 1, &compiler), TENON_ERROR_PLUGIN, "absent.so");
    assert(!compiler && !tenon_compiler_new(&riscv, 1, &compiler) && strchr(tenon_version(), '.'));

    tenon_output *output;
    const tenon_module bad = module("bad.ll", "define void @f() {\n  ret i32 0\n}");
    tenon_error *error = tenon_compile(compiler, &bad, 1, NULL, &output);
    assert(error && !output && tenon_error_line(error) == 2 && tenon_error_column(error) == 3 && !tenon_error_offset(error));
    assert(!strcmp(tenon_error_file(error), "bad.ll") && !strcmp(tenon_error_function(error), "f"));
    fails(error, TENON_ERROR_INPUT, "bad.ll:2:3");
    fails(tenon_compile(NULL, &bad, 1, NULL, &output), TENON_ERROR_OPTIONS, "`compiler` is NULL");
    fails(tenon_compile(compiler, NULL, 0, NULL, &output), TENON_ERROR_OPTIONS, "no module");

    const tenon_module both[] = {module("main.ll", "declare i32 @nine()\ndefine i32 @f() { %a = call i32 @nine()\nret i32 %a }"),
                                 module("library.ll", "define i32 @nine() { ret i32 9 }")};
    tenon_options *options = tenon_options_new();
    fails(tenon_options_set(options, "cpus", "x"), TENON_ERROR_OPTIONS, "no option `cpus`");
    fails(tenon_options_set(options, "optimization", "4"), TENON_ERROR_OPTIONS, "0, 1, 2, 3");
    assert(!tenon_options_set(options, "triple", "sparc"));
    fails(tenon_compile(compiler, both, 2, options, &output), TENON_ERROR_NO_TARGET, "sparc");
    assert(!tenon_options_set(options, "triple", "riscv64") && !tenon_options_set(options, "file_type", "object"));
    assert(!tenon_compile(compiler, both, 2, options, &output) && !*tenon_output_warnings(output));
    assert(tenon_output_size(output) > 64 && !memcmp(tenon_output_bytes(output), "\177ELF", 4));
    tenon_output_free(output);
    tenon_options_free(options);

    tenon_code *code;
    fails(tenon_jit(compiler, both, 1, NULL, NULL, &code), TENON_ERROR_REFUSED, "nothing defines `nine`");
    assert(!tenon_jit(compiler, both, 2, NULL, NULL, &code) && !*tenon_code_warnings(code));
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) assert(!pthread_create(&threads[i], NULL, work, code));
    for (int i = 0; i < 4; i++) assert(!pthread_join(threads[i], NULL));
    tenon_compiler_free(compiler);
    assert(((int (*)(void))tenon_code_function(code, "f"))() == 9);
    tenon_code_free(code);
    tenon_code_free(NULL);
    puts("done");
    return 0;
}
