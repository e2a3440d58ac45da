//! Inline and module assembly.

use std::path::Path;

use tenon::FileType;
use tenon_testing::{Bench, case, options};

#[test]
fn assembly_of_c_programs_does_what_llcs_does() {
    let (bench, source) = (Bench::new("x86_64"), case("assembly.c"));
    let ir = bench.ir(&source, "");
    let expected = bench.output_of(&[&bench.llc(&ir)]);
    bench.expect(&ir, &[], &expected);
    bench.expect(&bench.ir(&source, "-O0"), &[], &expected);
}

#[test]
fn assembly_in_intels_syntax_runs() {
    let printed = "1f80 9e 11223344556641fe ff 1f80 144 3\n";
    Bench::new("x86_64").expect(&case("assembly_intel.ll"), &[], printed);
}

#[test]
fn flag_outputs_are_set_on_every_way_out() {
    let source = r#"
        #include <stdio.h>
        __attribute__((noinline)) int sign(int x) {
            int is_negative;
            asm goto("testl %1, %1; jnz %l[other]" : "=@ccs"(is_negative) : "r"(x) : : other);
            return 10 + is_negative;
        other:
            return 20 + is_negative;
        }
        int main(void) { printf("%d %d %d", sign(0), sign(5), sign(-5)); }"#;
    let bench = Bench::new("x86_64");
    bench.expect(&bench.ir(&bench.write("c", source), ""), &[], "10 20 21");
}

#[test]
fn a_memory_operand_has_the_segment_of_its_address_space() {
    let source = r#"
        #include <pthread.h>
        #include <stdio.h>
        int main(void) {
            pthread_t self;
            asm("movq %1, %0" : "=r"(self) : "m"(*(void *__seg_fs *)0));
            printf("%d", self == pthread_self());
        }"#;
    let bench = Bench::new("x86_64");
    bench.expect(&bench.ir(&bench.write("c", source), ""), &[], "1");
}

fn module(text: &str) -> String {
    text.lines().map(|line| format!("module asm \"{}\"\n", line.replace('"', "\\22"))).collect()
}

/// Checks that module assembly gives the bytes and the relocations that GNU as makes of it.
fn assembles_as_gnu_as_does(text: &str) {
    let bench = Bench::new("x86_64");
    let listing = |object: &Path| {
        let listing = bench.tool("llvm-objdump-22 -dr -j .text", &[object])
            + &bench.tool("llvm-objdump-22 -rs -j .data", &[object]);
        listing.lines().filter(|line| !line.contains("file format")).map(String::from).collect::<Vec<_>>()
    };
    let ours = listing(&bench.tenon(&bench.write("ll", module(text)), &options(2, FileType::Object)));
    let theirs = listing(&bench.gcc(&bench.write("s", format!("{text}\n")), ""));
    assert_eq!(ours.iter().zip(&theirs).find(|pair| pair.0 != pair.1), None);
    assert_eq!(ours.len(), theirs.len());
}

#[test]
fn relocations_are_those_of_gnu_as() {
    assembles_as_gnu_as_does(
        "start: call f; call f@PLT; jmp f; jne f+4; call *f@GOTPCREL(%rip); jmp *f@GOTPCREL(%rip)
        movq v@GOTPCREL(%rip), %rax; movl v@GOTPCREL(%rip), %eax; pushq v@GOTPCREL(%rip)
        movl $v, %eax; movq $v+8, %rax; movabsq $v, %rax; movw $v, %ax; movb $v, %al; pushq $v
        movl v, %eax; movl v(,%rcx,4), %eax; movl $5, v(%rip); cmpb $1, v-3(%rip); movl $w, v(%rip)
        movabsq $v@GOTOFF, %rax; movabsq $v@GOT, %rax; movabsq $f@PLTOFF, %rax; movl $v@SIZE, %eax
        .byte 0x66; leaq t@tlsgd(%rip), %rdi; .value 0x6666; rex64; call __tls_get_addr@PLT
        leaq t@tlsld(%rip), %rdi; movl t@dtpoff(%rax), %eax; addq t@gottpoff(%rip), %rax; movl %fs:t@tpoff, %eax
        leaq t@tlsdesc(%rip), %rax; call *t@tlscall(%rax)
        movl $(2f - 1f), %eax; 1: movabsq $v-1b, %r11; 2: addl $LATER, %ecx; xbegin 2b; .set LATER, 0x12345
        .intel_syntax noprefix
        mov eax, offset v; mov eax, v; lea rax, [rip + v + 4]; mov rax, fs:[t@tpoff]; call [rip + f@GOTPCREL]
        .att_syntax
        .data; .quad v, t@dtpoff, v@GOTOFF, v - .; .long v, v@GOTPCREL, t@tpoff, v - .; .word v; .byte v",
    );
}

#[test]
fn branches_are_short_where_those_of_gnu_as_are() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let line = |label: usize| {
            let to = (label + random.usize(..9)).saturating_sub(4).min(199);
            let (name, filler) = (["jmp", "jz", "jge"][random.usize(..3)], random.usize(..60));
            format!(".L{label}: {name} .L{to}; .fill {filler}, 1, 0x90\n")
        };
        assembles_as_gnu_as_does(&format!("start: {}", (0..200).map(line).collect::<String>()));
    }
}

#[test]
fn assembly_that_cannot_be_compiled_is_refused_with_its_cause() {
    let bench = Bench::new("x86_64");
    for (call, cause) in [
        (r#"void asm "vaddps %zmm0, %zmm1, %zmm2", ""()"#, "AVX-512"),
        (r#"void asm inteldialect "inc [rax]", ""()"#, "the size of the access is not stated"),
        (r#"void asm ".code16", ""()"#, "`.code16`"),
        (r#"void asm "movl v@nonsense, %eax", ""()"#, "the modifier @nonsense is not known"),
        (r#"void asm "jrcxz 1f; .skip 200; 1:", ""()"#, "does not fit"),
        (r#"void asm "incb ${0:h}", "{si}"(i32 1)"#, "the modifier `h` does not apply"),
        (r#"void asm "", "x"(<8 x float> zeroinitializer)"#, "the constraint \"x\" cannot be met"),
        (r#"void asm "", "~{nonsense}"()"#, "does not know the clobber"),
        (
            r#"i16 asm "", "={k1}"()
            store i16 %0, ptr %p"#,
            "the constraint \"{k1}\" cannot be met",
        ),
    ] {
        let ir = bench.write(
            "ll",
            format!(
                "define void @f(ptr %p) {{\nentry:\ncall {}\nret void\n}}",
                call.replace("asm ", "asm sideeffect ")
            ),
        );
        let error = bench.try_tenon(&ir, &options(2, FileType::Object)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
