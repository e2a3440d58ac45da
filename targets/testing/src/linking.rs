//! Relocation models, shared libraries and their thread-local variables, and the sections that a linker may drop.

use tenon::FileType;

use crate::{Bench, both_ways, case, options};

const LIBRARY: &str = r#"
    __thread int shared_counter = 5;
    static __thread long own_counter[3] = {1, 2, 3};
    int table[4] = {10, 20, 30, 40};
    extern int from_program;
    __attribute__((weak)) int replaced(void) { return 1; }
    int step(int i, int (*back)(int)) { return ++shared_counter + (own_counter[i] *= 2) + table[i] + from_program + replaced() + back(i); }
    void *step_address(void) { return step; }
"#;

const PROGRAM: &str = r#"
    #include <pthread.h>
    #include <stdio.h>
    extern __thread int shared_counter;
    extern int table[];
    int from_program = 1000, step(int, int (*)(int));
    void *step_address(void);
    int replaced(void) { return 20000; }
    static int back(int i) { return 300000 * i; }
    static void *work(void *unused) {
        for (int i = 0; i < 3; i++) { int sum = step(i, back); printf("%d %d\n", sum, shared_counter); }
        return unused;
    }
    int main(void) {
        pthread_t thread;
        table[1] = 25;
        work(0);
        pthread_create(&thread, 0, work, 0);
        pthread_join(thread, 0);
        printf("%d\n", step_address() == step);
    }
"#;

pub fn shared_libraries_run_with_every_kind_of_program(bench: &Bench) {
    let expected = "21018 6\n321036 7\n621044 8\n".repeat(2) + "1\n";
    let (library, program) = (bench.ir(&bench.write("c", LIBRARY), ""), bench.write("c", PROGRAM));
    for (mut options, (model, linking)) in both_ways().into_iter().zip([("-fPIE", "-pie"), ("-fno-pic", "-no-pie")]) {
        let library = bench.link(&[&bench.tenon(&library, &options)], "-shared -Wl,-z,text");
        options.position_independent = linking == "-pie";
        let program = bench.link(&[&bench.tenon(&bench.ir(&program, model), &options), &library], linking);
        assert_eq!(bench.run(&program), expected, "{} {model}", bench.architecture);
    }
}

pub fn static_programs_survive_the_collection_of_sections(bench: &Bench) {
    let mut options = options(2, FileType::Object);
    (options.position_independent, options.function_sections, options.data_sections) = (false, true, true);
    for file in ["exceptions.cpp", "tls_models.c"] {
        let ir = bench.ir(&case(file), "-fno-pic");
        let program = bench.link(&[&bench.tenon(&ir, &options)], "-static -Wl,--gc-sections");
        let expected = bench.output_of(&[&bench.llc(&bench.ir(&case(file), ""))]);
        assert_eq!(bench.run(&program), expected, "{} {file}", bench.architecture);
    }
}
