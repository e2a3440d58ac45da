//! What the optimizer does for a GPU, and what it must not do there.

use std::env;

use crate::{Folder, output_of, ptxas, succeeds};

fn libdevice() -> String {
    env::var("LIBDEVICE").expect("`make test` sets LIBDEVICE")
}

/// The PTX of a module, which ptxas accepts.
fn ptx(module: &str, flags: &[&str]) -> String {
    let folder = Folder::new();
    folder.write("in.ll", module);
    succeeds(
        folder
            .host(&["nvptx"], &[&["-mcpu=sm_80", "--verify-machineinstrs", "in.ll", "-o", "out.ptx"], flags].concat()),
    );
    succeeds(folder.command(ptxas(), &["-arch=sm_80", "out.ptx", "-o", "out.cubin"]));
    folder.read("out.ptx")
}

#[test]
fn libdevice_is_inlined_without_the_option() {
    let module = "declare float @__nv_frexpf(float, ptr)
        define ptx_kernel void @kernel(float %x, ptr %out) {
            %slot = alloca i32  %y = call float @__nv_frexpf(float %x, ptr %slot)
            %exponent = load i32, ptr %slot  store i32 %exponent, ptr %out  ret void
        }";
    let text = ptx(module, &["--link", &libdevice()]);
    assert!(!text.contains("__nv_") && !text.contains(".local"), "{text}");
}

#[test]
fn a_sine_needs_no_stack() {
    let module = "declare float @__nv_sinf(float)
        define ptx_kernel void @kernel(float %x, ptr %out) {
            %y = call float @__nv_sinf(float %x)  store float %y, ptr %out  ret void
        }";
    let folder = Folder::new();
    folder.write("out.ptx", ptx(module, &["--optimize", "--link", &libdevice()]));
    let report = output_of(&mut folder.command(ptxas(), &["-v", "-arch=sm_80", "out.ptx", "-o", "out.cubin"])).stderr;
    assert!(String::from_utf8_lossy(&report).contains(" 0 bytes stack frame"));
}

#[test]
fn a_dropped_variable_is_not_declared() {
    let module = "@lost = internal addrspace(1) global i32 1  @0 = private addrspace(3) global i32 undef
        define internal void @also_lost() { ret void }
        define ptx_kernel void @kernel() { ret void }";
    let text = ptx(module, &["--optimize"]);
    assert!(!text.contains("lost") && !text.contains(".extern"), "{text}");
}

#[test]
fn a_barrier_is_neither_copied_nor_crossed() {
    let module = "@shared = internal addrspace(3) global i32 undef
        declare void @llvm.nvvm.barrier0()
        define internal void @wait() { call void @llvm.nvvm.barrier0()  ret void }
        define ptx_kernel void @kernel(i32 %x, ptr noalias %out) {
        entry: %c = icmp eq i32 %x, 0  br i1 %c, label %write, label %join
        write: store i32 1, ptr addrspace(3) @shared  br label %join
        join: call void @wait()  br i1 %c, label %read, label %end
        read: %y = load i32, ptr addrspace(3) @shared  store i32 %y, ptr %out  br label %end
        end: ret void
        }";
    let text = ptx(module, &["--optimize"]);
    assert!(text.matches("bar.sync").count() == 1 && text.contains("ld.shared") && !text.contains("call"), "{text}");
}

#[test]
fn loads_merge_across_a_call_that_writes_nothing() {
    for (effects, loads) in [("memory(none) nounwind willreturn", 1), ("nounwind willreturn", 2)] {
        let module = format!(
            "define i32 @other(i32 %x) {effects} {{ ret i32 %x }}
            define ptx_kernel void @kernel(ptr %p) {{
                %a = load i32, ptr %p, align 8  %b = call i32 @other(i32 %a)  %q = getelementptr i32, ptr %p, i64 1
                %c = load i32, ptr %q  %d = add i32 %b, %c  store i32 %d, ptr %p  ret void
            }}"
        );
        assert_eq!(ptx(&module, &[]).matches("ld.global").count(), loads, "{effects}");
    }
}
