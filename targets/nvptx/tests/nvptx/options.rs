//! The target's own options.

use crate::tools::Module;

/// The instructions whose names start in one of these ways, in order.
fn instructions(ptx: &str, starts: &[&str]) -> Vec<String> {
    let words = ptx.lines().filter_map(|line| line.split_whitespace().next());
    words.filter(|word| starts.iter().any(|start| word.starts_with(start))).map(str::to_owned).collect()
}

#[test]
fn divisions_and_roots_are_as_precise_as_llc_makes_them() {
    let module = Module::text(
        r#"define float @f(float %a, float %b) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
             %c = fdiv float %a, %b
             %d = fdiv float 1.0, %c
             %e = fdiv afn float %d, %a
             %f = call float @llvm.nvvm.sqrt.f(float %e)
             %g = call float @llvm.sqrt.f32(float %f)
             %h = call float @llvm.nvvm.div.rn.f(float %g, float %a)
             ret float %h
           }
           define double @g(double %a, double %b) {
             %c = fdiv double %a, %b
             %d = call double @llvm.sqrt.f64(double %c)
             ret double %d
           }"#,
    );
    let chosen = |name, value| module.clone().option(name, value);
    let divisions = ["0", "1", "2", "3"].map(|level| chosen("nvptx-prec-divf32", level));
    for module in divisions.into_iter().chain(["0", "1"].map(|is_exact| chosen("nvptx-prec-sqrtf32", is_exact))) {
        let [ours, expected] =
            [module.assembled(2), module.llc()].map(|ptx| instructions(&ptx, &["div", "rcp", "sqrt"]));
        assert_eq!((ours.len(), ours), (8, expected));
    }
    assert!(chosen("nvptx-prec-divf32", "4").compile(2).unwrap_err().contains("is 0, 1, 2 or 3, not `4`"));
}

#[test]
fn only_the_updates_that_clang_calls_sequential_are_relaxed() {
    let module = Module::text(
        r#"define void @f(ptr addrspace(1) %p) {
             atomicrmw add ptr addrspace(1) %p, i32 1 seq_cst
             atomicrmw or ptr addrspace(1) %p, i32 1 syncscope("block") seq_cst
             atomicrmw xor ptr addrspace(1) %p, i32 1 release
             cmpxchg ptr addrspace(1) %p, i32 1, i32 2 seq_cst seq_cst
             ret void
           }"#,
    );
    let ordering = |module: &Module| instructions(&module.assembled(2), &["atom", "fence", "membar"]).join(" ");
    assert_eq!(ordering(&module).matches("fence.sc").count(), 3);
    let module = module.option("nvptx-relaxed-atomics", "true");
    assert_eq!(
        ordering(&module),
        "atom.relaxed.gpu.global.add.u32 atom.relaxed.cta.global.or.b32 atom.release.sys.global.xor.b32 \
         fence.sc.sys; atom.acquire.sys.global.cas.b32"
    );
    assert!(ordering(&module.cpu("sm_60")).starts_with("atom.gpu.global.add.u32 atom.cta.global.or.b32 membar"));
}
