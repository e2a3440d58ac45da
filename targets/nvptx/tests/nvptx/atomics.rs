//! Atomic operations where `atom` alone would not do: on subnormal numbers, and on the stack.

use crate::{arguments, tools::Module};

/// Zeros, subnormals, and the numbers around the least normal one and around 2^-101, of both signs.
fn edges() -> Vec<u32> {
    let magnitudes = [0, 3, 0x7f_ffff, 0x80_0000, 0x80_0001, 0x0c80_0000, 0x0cff_ffff, 0x0d00_0000, 0x0d00_0001];
    magnitudes.into_iter().chain([0x3f80_0000, 0x7f80_0000]).flat_map(|bits| [bits, bits | 1 << 31]).collect()
}

/// A kernel in which each thread adds `addend` to its own cell, through the function `@add`, and keeps the old value.
fn adding(operation: &str, space: u32, addend: &str) -> Module {
    let cast = if space == 0 { "bitcast" } else { "addrspacecast" };
    let text = format!(
        "define float @add(ptr addrspace({space}) %p, float %x) {{
           %old = atomicrmw {operation} ptr addrspace({space}) %p, float {addend} monotonic
           ret float %old
         }}
         define ptx_kernel void @run(ptr %cells, ptr %olds, float %x) {{
           %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           %cell = getelementptr float, ptr %cells, i32 %t
           %p = {cast} ptr %cell to ptr addrspace({space})
           %old = call float @add(ptr addrspace({space}) %p, float %x)
           %place = getelementptr float, ptr %olds, i32 %t
           store float %old, ptr %place
           ret void
         }}"
    );
    Module::text(&text).without_llc()
}

fn check_sums(module: &Module, addends: &[u32], sign: f32) {
    let edges = edges();
    module.each(|device| {
        for &addend in addends {
            let (cells, olds) = (device.upload(&edges), device.zeros(4 * edges.len()));
            device.run("run", 1, edges.len() as u32, arguments![cells, olds, addend]);
            assert_eq!(device.download::<u32>(olds), edges);
            for (&old, found) in edges.iter().zip(device.download::<f32>(cells)) {
                let sum = f32::from_bits(old) + sign * f32::from_bits(addend);
                assert!(sum.to_bits() == found.to_bits() || sum.is_nan() && found.is_nan(), "{old:x}, {addend:x}");
            }
        }
    });
}

#[test]
fn addition_keeps_subnormals_and_the_sign_of_zero() {
    for space in [0, 1] {
        check_sums(&adding("fadd", space, "%x"), &edges(), 1.0);
    }
    check_sums(&adding("fsub", 1, "%x"), &edges(), -1.0);
    for addend in [0, 1 << 31, 3, 0x8cff_ffff, 0x0d00_0000] {
        check_sums(&adding("fadd", 1, &format!("bitcast (i32 {addend} to float)")), &[addend], 1.0);
    }
}

#[test]
fn competing_threads_lose_no_tiny_addend() {
    let module = Module::text(
        "define ptx_kernel void @run(ptr %sum, float %x) {
           atomicrmw fadd ptr %sum, float %x monotonic
           ret void
         }",
    );
    module.without_llc().each(|device| {
        let sum = device.zeros(4);
        device.run("run", 2, 64, arguments![sum, 3_u32]);
        assert_eq!(device.download::<u32>(sum), [3 * 128]);
    });
}

#[test]
fn the_plain_instruction_serves_where_it_is_exact_or_may_flush() {
    for (pointer, addend, attributes, instruction) in [
        ("ptr addrspace(1)", "float 1.0", "", "add.f32"),
        ("ptr addrspace(1)", "float 0.0", "", "cas.b32"),
        ("ptr addrspace(3)", "float %x", "", "add.f32"),
        ("ptr addrspace(1)", "double 0x1", "", "add.f64"),
        ("ptr addrspace(1)", "half 0xH0001", "", "add.noftz.f16"),
        ("ptr addrspace(1)", "float %x", r#""denormal-fp-math-f32"="preserve-sign""#, "add.f32"),
    ] {
        let body = format!("atomicrmw fadd {pointer} %p, {addend} monotonic\nret void");
        let ptx = Module::text(&format!("define void @f({pointer} %p, float %x) {attributes} {{\n{body}\n}}"));
        let ptx = ptx.assembled(2);
        assert!(ptx.contains(instruction) && ptx.matches("atom").count() == 1 && !ptx.contains("bra"), "{ptx}");
    }
}

/// Takes the cell at `%p` through every kind of access, and ends with 42 in it and in `%last`.
fn accesses(ty: &str) -> String {
    let text = "store atomic T 5, ptr %p release, align 16
                %five = atomicrmw xchg ptr %p, T 7 seq_cst
                atomicrmw add ptr %p, T %five monotonic
                atomicrmw nand ptr %p, T -1 acq_rel
                atomicrmw max ptr %p, T -20 monotonic
                cmpxchg ptr %p, T 0, T 1 seq_cst seq_cst
                cmpxchg ptr %p, T -13, T 50 acquire monotonic
                atomicrmw sub ptr %p, T 8 monotonic
                %last = load atomic T, ptr %p acquire, align 16";
    text.replace('T', ty)
}

#[test]
fn a_stack_variable_needs_no_atom() {
    for ty in ["i8", "i16", "i32", "i64", "i128"] {
        let module = Module::text(&format!(
            "define ptx_kernel void @run(ptr %out, i32 %n) {{
               %first = alloca [4 x i128]
               %second = alloca i128
               %element = getelementptr i128, ptr %first, i32 %n
               %is_first = icmp ne i32 %n, 0
               %p = select i1 %is_first, ptr %element, ptr %second
               {}
               store {ty} %last, ptr %out
               ret void
             }}",
            accesses(ty)
        ));
        for ptx in [module.assembled(0), module.assembled(2)] {
            assert!(!ptx.contains("atom") && !ptx.contains("isspacep"), "{ptx}");
        }
        module.without_llc().each(|device| {
            let output = device.zeros(16);
            device.run("run", 1, 1, arguments![output, 2]);
            assert_eq!(device.download::<u64>(output), [42, 0]);
        });
    }
}

#[test]
fn a_generic_pointer_may_lead_to_any_space() {
    let float = "store atomic T 1.0, ptr %p monotonic, align 16
                 atomicrmw fadd ptr %p, T 2.0 monotonic
                 atomicrmw fsub ptr %p, T -39.0 monotonic
                 %sum = atomicrmw fmax ptr %p, T 0.0 monotonic
                 %last = fptosi T %sum to i32";
    let integers = ["i8", "i16", "i32", "i64"].map(|ty| (ty, ty, accesses(ty)));
    let floats = ["half", "float", "double"].map(|ty| (ty, "i32", float.replace('T', ty)));
    for (cell, ty, body) in integers.into_iter().chain(floats) {
        let module = Module::text(&format!(
            "@shared = internal addrspace(3) global i64 undef, align 16
             define void @work(ptr %p, ptr %out) {{
               {body}
               store {ty} %last, ptr %out
               ret void
             }}
             define ptx_kernel void @run(ptr %global, ptr %first, ptr %second, ptr %third) {{
               %local = alloca {cell}, align 16
               call void @work(ptr %local, ptr %first)
               call void @work(ptr %global, ptr %second)
               call void @work(ptr addrspacecast (ptr addrspace(3) @shared to ptr), ptr %third)
               ret void
             }}"
        ));
        for module in [module.clone(), module.cpu("sm_60")] {
            module.without_llc().each(|device| {
                let [global, first, second, third] = [(); 4].map(|()| device.zeros(8));
                device.run("run", 1, 1, arguments![global, first, second, third]);
                assert_eq!([first, second, third].map(|output| device.download::<u64>(output)[0]), [42; 3], "{cell}");
            });
        }
    }
}

#[test]
fn atomics_of_128_bits() {
    let source = "define i128 @add(ptr addrspace(N) %p, i128 %x) noinline {
                    %old = atomicrmw add ptr addrspace(N) %p, i128 %x monotonic
                    ret i128 %old
                  }
                  define ptx_kernel void @count(ptr addrspace(N) %sum) {
                    call i128 @add(ptr addrspace(N) %sum, i128 18446744073709551615)
                    ret void
                  }
                  define ptx_kernel void @move(ptr addrspace(N) %p) {
                    %q = getelementptr i128, ptr addrspace(N) %p, i32 1
                    %r = getelementptr i128, ptr addrspace(N) %p, i32 2
                    %a = load atomic i128, ptr addrspace(N) %p acquire, align 16
                    %b = atomicrmw xchg ptr addrspace(N) %q, i128 %a acq_rel
                    %missed = cmpxchg ptr addrspace(N) %r, i128 %a, i128 0 monotonic monotonic
                    %c = extractvalue { i128, i1 } %missed, 0
                    cmpxchg ptr addrspace(N) %r, i128 %c, i128 %b syncscope(\"device\") acq_rel acquire
                    store atomic i128 %c, ptr addrspace(N) %p release, align 16
                    ret void
                  }";
    for space in ["0", "1"] {
        let module = Module::text(&source.replace("(N)", &format!("({space})"))).cpu("sm_90").features("+ptx84");
        module.each(|device| {
            let (sum, cells) = (device.zeros(16), device.upload(&[1_u64, 2, 3, 4, 1, 6]));
            device.run("count", 2, 40, arguments![sum]);
            device.run("move", 1, 1, arguments![cells]);
            assert_eq!(device.download::<u128>(sum), [80 * u128::from(u64::MAX)]);
            assert_eq!(device.download::<u64>(cells), [1, 6, 1, 2, 3, 4]);
        });
        assert!(module.cpu("sm_80").compile(2).unwrap_err().contains("`__atomic_"));
    }
    let on_the_stack = "define ptx_kernel void @run(ptr %out) {
                          %cell = alloca i128
                          store i128 -1, ptr %cell
                          call i128 @add(ptr %cell, i128 3)
                          %sum = load i128, ptr %cell
                          atomicrmw xchg ptr %out, i128 1 seq_cst
                          store i128 %sum, ptr %out
                          ret void
                        }";
    Module::text(&(source.replace("(N)", "(0)") + on_the_stack)).cpu("sm_90").features("").without_llc().each(
        |device| {
            let out = device.zeros(16);
            device.run("run", 1, 1, arguments![out]);
            assert_eq!(device.download::<u128>(out), [2]);
        },
    );
}
