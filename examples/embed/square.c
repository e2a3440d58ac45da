/* Compiles one module to assembly, and into this process, where it calls back. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon.h>

static const char ir[] = "@offset = external global i32\n"
                         "define i32 @square(i32 %x) {\n"
                         "  %product = mul i32 %x, %x\n"
                         "  %offset = load i32, ptr @offset\n"
                         "  %sum = add i32 %product, %offset\n"
                         "  ret i32 %sum\n"
                         "}\n";

static void check(tenon_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", tenon_error_message(error));
        tenon_error_free(error);
        exit(1);
    }
}

static void *resolve(void *context, const char *name) { return strcmp(name, "offset") == 0 ? context : NULL; }

int main(void) {
    const tenon_module module = {"square.ll", ir, sizeof ir - 1};
    tenon_compiler *compiler;
    check(tenon_compiler_new(NULL, 0, &compiler));

    tenon_options *options = tenon_options_new();
    tenon_output *output;
    check(tenon_options_set(options, "triple", "nvptx64-nvidia-cuda"));
    check(tenon_options_set(options, "cpu", "sm_80"));
    check(tenon_compile(compiler, &module, 1, options, &output));
    fputs(tenon_output_bytes(output), stdout);
    tenon_output_free(output);
    tenon_options_free(options);

    int offset = 6;
    const tenon_imports imports = {resolve, &offset, NULL, 0};
    tenon_code *code;
    check(tenon_jit(compiler, &module, 1, NULL, &imports, &code));
    int (*square)(int) = (int (*)(int))tenon_code_function(code, "square");
    printf("square(6) + 6 = %d\n", square(6));
    tenon_code_free(code);

    tenon_compiler_free(compiler);
    return 0;
}
