/* Tenon compiles LLVM IR to PTX, assembly, objects, or code in this process.
 *
 * A function that can fail returns an error, which the caller frees, or NULL. After an error its result is NULL.
 * Each `free` accepts NULL. Strings are UTF-8, and those that a handle gives live as long as it does.
 * Any number of threads may pass one handle to parameters that are const. */
#ifndef TENON_H
#define TENON_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tenon_compiler tenon_compiler;
typedef struct tenon_options tenon_options;
typedef struct tenon_output tenon_output;
typedef struct tenon_code tenon_code;
typedef struct tenon_error tenon_error;

/* A module as text or bitcode, and what messages call it. */
typedef struct {
    const char *name;
    const void *bytes;
    size_t size;
} tenon_module;

/* Where a module's undefined symbols are looked for, before the process. Any part may be zero. */
typedef struct {
    /* Gives the address of a symbol, or NULL. It must return, and not throw or jump. */
    void *(*callback)(void *context, const char *name);
    void *context;
    /* Earlier code. The new code keeps alive what it uses. */
    const tenon_code *const *modules;
    size_t module_count;
} tenon_imports;

/* Later releases may add kinds. */
enum {
    TENON_ERROR_PLUGIN = 1, /* A plugin cannot be loaded, or is at fault. */
    TENON_ERROR_NO_TARGET,  /* No plugin compiles for the triple. */
    TENON_ERROR_OPTIONS,    /* An option or an argument is not accepted. */
    TENON_ERROR_INPUT,      /* The input is not valid LLVM IR. */
    TENON_ERROR_REFUSED,    /* It is valid, but cannot be compiled or linked. */
    TENON_ERROR_INTERNAL    /* A bug of Tenon's. */
};

const char *tenon_version(void);

/* A compiler with the plugins at these paths, and for other machines those in the folder `tenon` beside this library. */
tenon_error *tenon_compiler_new(const char *const *plugins, size_t count, tenon_compiler **compiler);
void tenon_compiler_free(tenon_compiler *compiler);

/* The manual lists the names and the values. */
tenon_options *tenon_options_new(void);
tenon_error *tenon_options_set(tenon_options *options, const char *name, const char *value);
void tenon_options_free(tenon_options *options);

/* Compiles the first module, with what it needs of the others. `options` may be NULL. */
tenon_error *tenon_compile(const tenon_compiler *compiler, const tenon_module *modules, size_t count,
                           const tenon_options *options, tenon_output **output);
/* A zero follows the bytes, so text is a string. */
const char *tenon_output_bytes(const tenon_output *output);
size_t tenon_output_size(const tenon_output *output);
/* What the user should hear of, each with its newline. It is empty if there is nothing. */
const char *tenon_output_warnings(const tenon_output *output);
void tenon_output_free(tenon_output *output);

/* As tenon_compile, but links the code into this process and runs its constructors. `imports` may be NULL. */
tenon_error *tenon_jit(const tenon_compiler *compiler, const tenon_module *modules, size_t count,
                       const tenon_options *options, const tenon_imports *imports, tenon_code **code);
/* The address of a variable or a function that is not internal, or NULL. */
void *tenon_code_address(const tenon_code *code, const char *name);
/* The same for a function, to be cast to its own type. */
void (*tenon_code_function(const tenon_code *code, const char *name))(void);
const char *tenon_code_warnings(const tenon_code *code);
/* Once no later code uses it, its destructors run and its memory is freed. It may outlive its compiler. */
void tenon_code_free(tenon_code *code);

int tenon_error_kind(const tenon_error *error);
/* The file, the place and the cause, for people. */
const char *tenon_error_message(const tenon_error *error);
/* The function and the module that it is in, or NULL. */
const char *tenon_error_function(const tenon_error *error);
const char *tenon_error_file(const tenon_error *error);
/* Its place in text, counted from 1, or its offset in bitcode. Zero where there is none. */
size_t tenon_error_line(const tenon_error *error);
size_t tenon_error_column(const tenon_error *error);
size_t tenon_error_offset(const tenon_error *error);
void tenon_error_free(tenon_error *error);

#ifdef __cplusplus
}
#endif

#endif
