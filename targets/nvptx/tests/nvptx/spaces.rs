//! Which address space, and which cache, an access goes to.

use crate::{arguments, tools::Module};

#[test]
fn constant_variables_are_read_through_the_read_only_cache() {
    let module = Module::text(
        "@primes = private constant [4 x i32] [i32 2, i32 3, i32 5, i32 7]
         @squares = internal addrspace(1) constant [4 x i32] [i32 0, i32 10, i32 40, i32 90]
         @counts = global [4 x i32] zeroinitializer
         define ptx_kernel void @run(ptr %out, i64 %i, i32 %which) {
           %p = getelementptr i32, ptr @primes, i64 %i
           %q = getelementptr i32, ptr addrspace(1) @squares, i64 %i
           %a = load i32, ptr %p
           %b = load i32, ptr addrspace(1) %q
           store i32 100, ptr @counts
           %is_set = icmp ne i32 %which, 0
           %either = select i1 %is_set, ptr @counts, ptr @primes
           %c = load i32, ptr %either
           %ab = add i32 %a, %b
           %sum = add i32 %ab, %c
           store i32 %sum, ptr %out
           ret void
         }",
    );
    module.each(|device| {
        let output = device.zeros(4);
        device.run("run", 1, 1, arguments![output, 2_i64, 1_i32]);
        assert_eq!(device.download::<i32>(output), [145]);
    });
    assert_eq!(module.assembled(2).matches("ld.global.nc").count(), 2);
}

#[test]
fn an_integer_parameter_is_a_global_address_only_if_it_is_nothing_else() {
    let module = Module::text(
        "@cell = internal addrspace(3) global [2 x i32] undef
         define ptx_kernel void @run(i64 %out, ptr byval([2 x i64]) %view, i64 %offset) {
           %shared = addrspacecast ptr addrspace(3) @cell to ptr
           %base = ptrtoint ptr %shared to i64
           %sum = add i64 %offset, %base
           %cell = inttoptr i64 %sum to ptr
           %field = load i64, ptr %view
           %in = inttoptr i64 %field to ptr
           %second = getelementptr i32, ptr %in, i64 1
           %value = load i32, ptr %second
           store volatile i32 %value, ptr %cell
           %back = load volatile i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @cell, i64 1)
           %to = inttoptr i64 %out to ptr
           store i32 %back, ptr %to
           ret void
         }",
    );
    module.each(|device| {
        let (output, input) = (device.zeros(4), device.upload(&[3_i32, 8]));
        device.run("run", 1, 1, arguments![output, [input, 2], 4_i64]);
        assert_eq!(device.download::<i32>(output), [8]);
    });
    let ptx = module.assembled(2);
    assert!(["ld.global.b32", "st.global.b32", "st.volatile.b32"].iter().all(|access| ptx.contains(access)), "{ptx}");
}

#[test]
fn structures_are_read_in_place_through_selects_and_phis() {
    let source =
        "define ptx_kernel void @run(ptr %out, ptr byval([4 x i32]) %a, ptr byval([4 x i32]) %b, i32 %which, i64 %n) {
         entry:
           %is_first = icmp eq i32 %which, 0
           %start = select i1 %is_first, ptr %a, ptr OTHER
           %end = getelementptr i32, ptr %start, i64 %n
           br label %loop
         loop:
           %at = phi ptr [ %start, %entry ], [ %next, %loop ]
           %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
           %item = load i32, ptr %at
           %more = add i32 %sum, %item
           %next = getelementptr i32, ptr %at, i64 1
           %is_last = icmp eq ptr %next, %end
           br i1 %is_last, label %done, label %loop
         done:
           store i32 %more, ptr %out
           ret void
         }";
    // A choice between a structure and other memory needs the copy.
    for (other, second_sum, is_copied) in [("%b", 60, false), ("%out", 600, true)] {
        let module = Module::text(&source.replace("OTHER", other)).without_llc();
        module.each(|device| {
            for (which, sum) in [(0_i32, 6), (1, second_sum)] {
                let output = device.upload(&[100_i32, 200, 300]);
                device.run("run", 1, 1, arguments![output, [1_i32, 2, 3, 4], [10_i32, 20, 30, 40], which, 3_i64]);
                assert_eq!(device.download::<i32>(output)[0], sum);
            }
        });
        assert_eq!(module.assembled(2).contains(".local"), is_copied);
    }
}

#[test]
fn a_constant_leaves_an_index_only_if_the_sum_cannot_wrap() {
    let module = Module::text(
        "@tile = internal addrspace(3) global [8 x i32] undef
         define ptx_kernel void @run(ptr %out, i32 %near, i32 %far, i64 %back) {
           store volatile i32 42, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @tile, i64 2)
           %small = add i32 %near, 5
           %i = sext i32 %small to i64
           %p = getelementptr inbounds i32, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 %i
           %value = load volatile i32, ptr %p
           %wrapped = add i32 %far, 7
           %j = sext i32 %wrapped to i64
           %beyond = getelementptr i32, ptr %out, i64 %j
           %q = getelementptr i32, ptr %beyond, i64 %back
           store i32 %value, ptr %q
           ret void
         }",
    );
    module.each(|device| {
        let output = device.zeros(4);
        device.run("run", 1, 1, arguments![output, -3_i32, i32::MAX - 6, 1_i64 << 31]);
        assert_eq!(device.download::<i32>(output), [42]);
    });
    assert!(module.assembled(2).contains("+20]"));
}

#[test]
fn arrays_that_are_never_alive_together_share_local_memory() {
    let phase = |name: &str, input: &str| {
        format!(
            "call void @llvm.lifetime.start.p0(ptr %{name})
             %{name}.p = getelementptr i32, ptr %{name}, i32 %i
             store i32 {input}, ptr %{name}.p
             %{name}.q = getelementptr i32, ptr %{name}, i32 %j\n"
        )
    };
    let end =
        |name: &str| format!("%{name}.v = load i32, ptr %{name}.q\n call void @llvm.lifetime.end.p0(ptr %{name})\n");
    let body = [phase("a", "1"), phase("b", "20"), end("b"), phase("c", "300"), end("c"), end("a")].concat();
    let module = Module::text(&format!(
        "define ptx_kernel void @run(ptr %out, i32 %i, i32 %j) {{
           %a = alloca [64 x i32]
           %b = alloca [64 x i32]
           %c = alloca [64 x i32]
           {body}
           %ab = add i32 %a.v, %b.v
           %sum = add i32 %ab, %c.v
           store i32 %sum, ptr %out
           ret void
         }}"
    ));
    module.each(|device| {
        let output = device.zeros(4);
        device.run("run", 1, 1, arguments![output, 9_i32, 9_i32]);
        assert_eq!(device.download::<i32>(output), [321]);
    });
    assert!(module.remarks().contains(" 512 bytes stack frame"));
}

#[test]
fn a_pointer_in_a_written_structure_is_global_unless_the_kernel_may_have_replaced_it() {
    // The store goes to the first pointer if `which` is 0, and the kernel then reads through that.
    let kernel = |stored: &str| {
        Module::text(&format!(
            "@cell = internal addrspace(3) global i32 undef
             define ptx_kernel void @run(ptr %out, ptr byval([2 x ptr]) %pair, i64 %which) {{
               store i32 77, ptr addrspace(3) @cell
               %second = getelementptr ptr, ptr %pair, i64 1
               %old = load ptr, ptr %second
               %later = getelementptr i32, ptr %old, i64 1
               %shared = addrspacecast ptr addrspace(3) @cell to ptr
               %place = getelementptr ptr, ptr %pair, i64 %which
               store ptr {stored}, ptr %place
               %first = load ptr, ptr %pair
               %value = load i32, ptr %first
               store i32 %value, ptr %out
               ret void
             }}"
        ))
    };
    for (stored, replaced, generic_loads) in [("%later", 8, 0), ("%shared", 77, 1)] {
        // llc takes every pointer in such a structure for a global one.
        let module = kernel(stored).without_llc();
        module.each(|device| {
            for (which, expected) in [(0_i64, replaced), (1, 3)] {
                let (output, input) = (device.zeros(4), device.upload(&[3_i32, 8]));
                device.run("run", 1, 1, arguments![output, [input, input], which]);
                assert_eq!(device.download::<i32>(output), [expected]);
            }
        });
        let ptx = module.assembled(2);
        assert_eq!((ptx.matches("\tld.b").count(), ptx.matches("\tst.b").count()), (generic_loads, 0), "{ptx}");
    }
}

#[test]
fn a_structure_that_is_written_at_constant_offsets_stays_in_registers() {
    let module = Module::text(
        "define ptx_kernel void @run(ptr %out, ptr byval([2 x i64]) %pair, i64 %addend) {
         entry:
           %second = getelementptr i64, ptr %pair, i64 1
           %is_given = icmp ne i64 %addend, 0
           br i1 %is_given, label %change, label %done
         change:
           store i64 %addend, ptr %second
           br label %done
         done:
           %left = load i64, ptr %pair
           %right = load i64, ptr %second
           %sum = add i64 %left, %right
           store i64 %sum, ptr %out
           ret void
         }",
    );
    module.each(|device| {
        for (addend, expected) in [(0_i64, 30), (5, 15)] {
            let output = device.zeros(8);
            device.run("run", 1, 1, arguments![output, [10_i64, 20], addend]);
            assert_eq!(device.download::<i64>(output), [expected]);
        }
    });
    assert!(!module.assembled(2).contains(".local"));
}
