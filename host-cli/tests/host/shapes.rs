//! Control flow and sizes that the host treats specially.

use std::fmt::Write;

use crate::{Folder, succeeds};

/// Compiles `module` at each level for PowerPC, and checks that its `main` gives zero.
fn runs(module: &str) {
    let folder = Folder::new();
    folder.write("module.ll", module);
    for level in ["-O0", "-O2"] {
        succeeds(folder.host(&["powerpc"], &[level, "-verify-machineinstrs", "-filetype=obj", "module.ll"]));
        succeeds(folder.host(&["nvptx"], &[level, "-verify-machineinstrs", "module.ll"]));
        succeeds(folder.command("powerpc64le-linux-gnu-gcc", &["-static", "module.o", "-o", "program"]));
        succeeds(folder.command("qemu-ppc64le", &["program"]));
    }
}

#[test]
fn a_phi_of_a_thousand_cases_takes_each_value() {
    let (mut cases, mut blocks, mut inputs) = (String::new(), String::new(), String::new());
    for case in 0..1000 {
        writeln!(cases, "i64 {}, label %case{case}", case * 3).unwrap();
        // The store keeps the value's range from touching the next case's.
        let body = format!("%v{case} = mul i64 %x, {case}\nstore volatile i64 {case}, ptr @sink\nbr label %done");
        writeln!(blocks, "case{case}:\nstore volatile i64 %x, ptr @sink\n{body}").unwrap();
        write!(inputs, ", [%v{case}, %case{case}]").unwrap();
    }
    let sum: i64 = (0..1000).map(|case| 3 * case * case).sum::<i64>() + 2000 * 7;
    runs(&format!(
        "@sink = global i64 0
        define i64 @choose(i64 %x) {{
        entry: switch i64 %x, label %done [{cases}]
        {blocks}
        done: %chosen = phi i64 [7, %entry]{inputs}
          ret i64 %chosen
        }}
        define i32 @main() {{
        entry: br label %loop
        loop: %x = phi i64 [0, %entry], [%next, %loop]
          %sum = phi i64 [0, %entry], [%more, %loop]
          %chosen = call i64 @choose(i64 %x)
          %more = add i64 %sum, %chosen
          %next = add i64 %x, 1
          %again = icmp ult i64 %next, 3000
          br i1 %again, label %loop, label %end
        end: %is_wrong = icmp ne i64 %more, {sum}
          %status = zext i1 %is_wrong to i32
          ret i32 %status
        }}"
    ));
}

#[test]
fn a_huge_function_reads_a_huge_table() {
    let table: String = (0..3_000_000).map(|index| char::from(b'a' + (index % 23) as u8)).collect();
    let (mut body, mut sum) = (String::new(), 0);
    for step in 0..17_000 {
        let (offset, next) = (step * 176, step + 1);
        writeln!(body, "%byte{step} = load volatile i8, ptr getelementptr (i8, ptr @table, i64 {offset})").unwrap();
        writeln!(body, "%wide{step} = zext i8 %byte{step} to i32\n%sum{next} = add i32 %sum{step}, %wide{step}")
            .unwrap();
        sum += u32::from(table.as_bytes()[offset]);
    }
    runs(&format!(
        r#"@table = global [3000000 x i8] c"{table}"
        define i32 @sum(i32 %sum0) {{ {body} ret i32 %sum17000 }}
        define i32 @main() {{
          %sum = call i32 @sum(i32 0)
          %is_wrong = icmp ne i32 %sum, {sum}
          %status = zext i1 %is_wrong to i32
          ret i32 %status
        }}"#
    ));
}

#[test]
fn blocks_that_folded_branches_leave_in_a_line_keep_their_phis() {
    runs(
        "define i32 @line(i32 %x) {
        entry: br label %loop
        loop: %n = phi i32 [%x, %entry], [%less, %joined]
          %sum = phi i32 [0, %entry], [%more, %joined]
          br i1 false, label %dead, label %live
        dead: %never = mul i32 %n, 100
          br label %dead_loop
        dead_loop: br i1 poison, label %dead_loop, label %joined
        live: %twice = add i32 %n, %n
          %made = insertvalue {i32, i32} {i32 1, i32 1}, i32 %twice, 0
          br label %joined
        joined: %pair = phi {i32, i32} [zeroinitializer, %dead_loop], [%made, %live]
          %step = phi i32 [%never, %dead_loop], [1, %live]
          %term = extractvalue {i32, i32} %pair, 0
          %more = add i32 %sum, %term
          %less = sub i32 %n, %step
          %again = icmp sgt i32 %less, 0
          br i1 %again, label %loop, label %end
        end: ret i32 %more
        }
        define i32 @main() {
          %sum = call i32 @line(i32 10)
          %status = sub i32 %sum, 110
          ret i32 %status
        }",
    );
}

#[test]
fn code_that_a_query_rules_out_is_not_compiled() {
    let folder = Folder::new();
    folder.write(
        "ask.ll",
        r#"@question = private constant [12 x i8] c"__CUDA_ARCH\00"
        declare i32 @__nvvm_reflect(ptr)
        define i32 @sum(i32 %x) {
          %architecture = call i32 @__nvvm_reflect(ptr @question)
          %is_new = icmp uge i32 %architecture, 800
          br i1 %is_new, label %new, label %old
        new: %all = call i32 @llvm.nvvm.redux.sync.add(i32 %x, i32 -1)
          ret i32 %all
        old: ret i32 %architecture
        }"#,
    );
    let compiled = |cpu| succeeds(folder.host(&["nvptx"], &["-O0", "-mcpu", cpu, "ask.ll", "-o", "-"]));
    assert!(compiled("sm_80").contains("redux.sync") && compiled("sm_75").contains("750"));
}

#[test]
fn an_intrinsic_is_its_operation_only_where_the_two_agree() {
    let folder = Folder::new();
    let compiled = |attribute: &str, call: &str| {
        folder.write("fused.ll", format!("define float @f(float %x) {attribute} {{ %r = call {call} ret float %r }}"));
        folder.host(&["nvptx"], &["fused.ll", "-o", "-"])
    };
    let flushes = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#;
    let product = "float @llvm.nvvm.mul.rn.f(float 2.0, float 3.0)";
    assert!(succeeds(compiled("", product)).contains("0f40C00000"));
    assert!(succeeds(compiled(flushes, product)).contains("mul.rn.f32"));
    crate::fails_saying(compiled("", "float @llvm.nvvm.min.i(float %x, float %x)"), &["llvm.nvvm.min.i"]);
}

#[test]
fn only_the_address_spaces_that_a_target_declares_are_accessed() {
    let folder = Folder::new();
    for access in [
        "load volatile i32, ptr addrspace(256) %p",
        "store i32 1, ptr addrspace(256) %p",
        "atomicrmw add ptr addrspace(256) %p, i32 1 monotonic",
        "call void @llvm.memcpy(ptr %q, ptr addrspace(256) %p, i64 %n, i1 false)",
        "call void @llvm.memset(ptr addrspace(256) %p, i8 0, i64 %n, i1 false)",
        "call void @llvm.masked.store(<2 x i8> zeroinitializer, ptr addrspace(256) %p, <2 x i1> <i1 1, i1 0>)",
    ] {
        folder
            .write("f.ll", format!("define void @f(ptr addrspace(256) %p, ptr %q, i64 %n) {{\n{access}\nret void\n}}"));
        crate::fails_saying(folder.host(&["nvptx"], &["f.ll"]), &["addrspace(256)", "declares no"]);
        for plugin in ["powerpc", "riscv"] {
            succeeds(folder.host(&[plugin], &["f.ll"]));
        }
    }
}
