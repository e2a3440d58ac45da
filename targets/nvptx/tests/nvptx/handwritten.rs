//! IR written by hand for the corners of names, initializers, parameters and atomics.

use crate::{arguments, tools::Module};

#[test]
fn any_name_becomes_its_own_identifier() {
    Module::file("names.ll").each(|device| {
        let output = device.zeros(16);
        device.run("names$entry", 1, 1, arguments![output, 1_i32]);
        assert_eq!(device.download::<i32>(output), [2 * 4 - 6, 0, 7, 0]);
    });
}

#[test]
fn initializers_hold_odd_integers_and_addresses() {
    Module::file("initializers.ll").each(|device| {
        let output = device.zeros(8);
        device.run("run", 1, 1, arguments![output]);
        assert_eq!(device.download::<i64>(output), [-2 + 0xffff_ffff]);
    });
}

#[test]
fn an_initializer_may_hold_an_unaligned_address_of_a_later_variable() {
    let module = Module::text(
        "@odd = addrspace(1) global <{ i8, ptr }> <{ i8 1, ptr addrspacecast (ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @late, i64 4) to ptr) }>
         @late = addrspace(1) global [2 x i32] [i32 5, i32 6]
         define ptx_kernel void @run(ptr %out) {
           %p = load ptr, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @odd, i64 1), align 1
           %v = load i32, ptr %p
           store i32 %v, ptr %out
           ret void
         }",
    );
    module.each(|device| {
        let output = device.zeros(4);
        device.run("run", 1, 1, arguments![output]);
        assert_eq!(device.download::<i32>(output), [6]);
    });
}

/// Strictly this is undefined, and llc's PTX faults.
#[test]
fn a_packed_global_may_be_read_as_if_it_were_aligned() {
    let module = Module::text(
        "@packed = global <{ i32, i8, i32 }> <{ i32 1, i8 2, i32 3 }>, align 1
         define ptx_kernel void @run(ptr %out) {
           %a = load volatile i32, ptr @packed, align 4
           %b = load volatile i32, ptr getelementptr (i8, ptr @packed, i64 5), align 4
           %sum = add i32 %a, %b
           store i32 %sum, ptr %out
           ret void
         }",
    );
    module.without_llc().each(|device| {
        let output = device.zeros(4);
        device.run("run", 1, 1, arguments![output]);
        assert_eq!(device.download::<i32>(output), [4]);
    });
}

#[test]
fn aggregates_agree_in_direct_and_indirect_calls() {
    let driver = "define %view @make(ptr byval(%tile) align 32 %t, <3 x float> %v, %packed %k) {
                    %lane = extractelement <3 x float> %v, i32 2
                    %whole = fptosi float %lane to i64
                    %field = extractvalue %packed %k, 1
                    %sum = add i64 %whole, %field
                    %r = insertvalue %view zeroinitializer, i64 %sum, 1
                    ret %view %r
                  }
                  define ptx_kernel void @find(ptr %out) {
                    store ptr @make, ptr %out
                    ret void
                  }";
    Module::text(&[include_str!("../kernels/aggregates.ll"), driver].concat()).each(|device| {
        let (output, packed) = (device.zeros(32), [0_u8, 77, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
        device.run("find", 1, 1, arguments![output]);
        let maker = device.download::<u64>(output)[0];
        device.run(
            "run",
            1,
            1,
            arguments![output, [0_u64, 100], [1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], packed, maker, 1_i32],
        );
        assert_eq!(device.download::<u64>(output)[0], 98 ^ 5);
        assert_eq!(device.download::<f32>(output)[2..], [1.0, 77.0, 3.0, 4.0, 5.0, 6.0]);
    });
}

#[test]
fn atomics_of_each_width_ordering_and_scope() {
    let driver = "@cell = internal addrspace(3) global [2 x i16] undef, align 4
                  define ptx_kernel void @run(ptr addrspace(1) %p) {
                    %byte = getelementptr i8, ptr addrspace(1) %p, i64 1
                    call i8 @ordered_i8(ptr addrspace(1) %byte, i8 9)
                    %shared = getelementptr i8, ptr addrspace(3) @cell, i64 2
                    store i16 -300, ptr addrspace(3) %shared
                    %b = call i16 @ordered_i16(ptr addrspace(3) %shared, i16 9)
                    %short = getelementptr i8, ptr addrspace(1) %p, i64 2
                    store i16 %b, ptr addrspace(1) %short
                    %word = getelementptr i8, ptr addrspace(1) %p, i64 4
                    %generic = addrspacecast ptr addrspace(1) %word to ptr
                    call i32 @ordered_i32(ptr %generic, i32 9)
                    %long = getelementptr i8, ptr addrspace(1) %p, i64 8
                    call i64 @ordered_i64(ptr addrspace(1) %long, i64 9)
                    ret void
                  }";
    // Each function leaves `!v - v` in memory, after it has been there, gone and been put back.
    let result = |v: i64| !v - v;
    let module = Module::text(&[include_str!("../kernels/atomics.ll"), driver].concat());
    // llc has no ordered accesses before sm_70.
    for module in [module.clone(), module.cpu("sm_60").without_llc()] {
        module.each(|device| {
            let cells = device.upload(&[0x55 | 20 << 8 | 1000 << 32, -7_i64]);
            device.run("run", 1, 1, arguments![cells]);
            let first = 0x55 | (result(20) & 0xff) << 8 | (result(-300) & 0xffff) << 16 | result(1000) << 32;
            assert_eq!(device.download::<i64>(cells), [first, result(-7)]);
            let (single, double) = (device.upload(&[3.0_f32]), device.upload(&[3.0_f64]));
            device.run("accumulate_float", 1, 1, arguments![single, 2.0_f32]);
            device.run("accumulate_double", 1, 1, arguments![double, 2.0_f64]);
            assert_eq!((device.download::<f32>(single), device.download::<f64>(double)), (vec![2.0], vec![2.0]));
        });
    }
}

#[test]
fn subnormals_are_flushed_only_where_the_function_asks() {
    let kernel = |name: &str, mode: &str| {
        format!(
            r#"define ptx_kernel void @{name}(ptr %out, float %x) "denormal-fp-math-f32"="{mode}" {{
                 %sum = fadd float %x, %x
                 store float %sum, ptr %out
                 ret void
               }}"#
        )
    };
    Module::text(&(kernel("keeps", "ieee") + &kernel("flushes", "preserve-sign"))).each(|device| {
        for (kernel, expected) in [("keeps", 6), ("flushes", 0)] {
            let output = device.zeros(4);
            device.run(kernel, 1, 1, arguments![output, 3_u32]);
            assert_eq!(device.download::<u32>(output), [expected]);
        }
    });
}

#[test]
fn ldg_and_ldu_load_bytes_and_vectors() {
    let types = [("i8", 1), ("<2 x i8>", 2), ("<4 x i8>", 4), ("<2 x half>", 4), ("<4 x i16>", 8), ("<4 x float>", 16)];
    for (ty, size) in types {
        let module = Module::text(&format!(
            "define ptx_kernel void @run(ptr %in, ptr %first, ptr %second) {{
               %a = call {ty} @llvm.nvvm.ldg.global.i.any.p0(ptr %in, i32 16)
               %b = call {ty} @llvm.nvvm.ldu.global.i.any.p0(ptr %in, i32 16)
               store {ty} %a, ptr %first
               store {ty} %b, ptr %second
               ret void
             }}
             declare {ty} @llvm.nvvm.ldg.global.i.any.p0(ptr, i32)
             declare {ty} @llvm.nvvm.ldu.global.i.any.p0(ptr, i32)"
        ));
        let bytes: Vec<u8> = (1..=16).collect();
        module.without_llc().each(|device| {
            let (input, first, second) = (device.upload(&bytes), device.zeros(size), device.zeros(size));
            device.run("run", 1, 1, arguments![input, first, second]);
            assert_eq!([first, second].map(|output| device.download::<u8>(output)), [&bytes[..size]; 2]);
        });
    }
}

#[test]
fn a_table_branch_and_an_atomic_on_the_stack() {
    let cases: String = (0..6).map(|case| format!("i32 {case}, label %c{case} ")).collect();
    let blocks: String = (0..6)
        .map(|case| {
            format!("c{case}: atomicrmw add ptr addrspace(5) %local, i32 {} seq_cst\nbr label %end\n", case * case)
        })
        .collect();
    let module = Module::text(&format!(
        "define ptx_kernel void @run(ptr %out) {{
           %cell = alloca i32
           %local = addrspacecast ptr %cell to ptr addrspace(5)
           store i32 100, ptr %cell
           %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           switch i32 %t, label %end [{cases}]
         {blocks}
         end:
           %at = getelementptr i32, ptr %out, i32 %t
           %value = load i32, ptr %cell
           store i32 %value, ptr %at
           ret void
         }}"
    ));
    assert!(module.assembled(2).contains("brx.idx"));
    module.without_llc().each(|device| {
        let output = device.zeros(28);
        device.run("run", 1, 7, arguments![output]);
        assert_eq!(device.download::<i32>(output), [100, 101, 104, 109, 116, 125, 100]);
    });
}

#[test]
fn wide_assembly_operands_may_share_a_half() {
    let module = Module::text(
        r#"define ptx_kernel void @run(ptr %out) {
             %r = call { i128, i128 } asm "mov.b128 $0, $2; mov.b128 $1, $3;", "=q,=q,q,q"(i128 0, i128 18446744073709551616)
             store { i128, i128 } %r, ptr %out
             ret void
           }"#,
    );
    module.features("").without_llc().each(|device| {
        let output = device.zeros(32);
        device.run("run", 1, 1, arguments![output]);
        assert_eq!(device.download::<i64>(output), [0, 0, 0, 1]);
    });
}

#[test]
fn the_space_of_a_pointer_is_not_asked_where_it_is_known() {
    let mut body = String::new();
    for (row, pointer) in ["%out", "%shared", "%constant", "%local"].iter().enumerate() {
        for (column, space) in ["global", "shared", "const", "local"].iter().enumerate() {
            let index = 4 * row + column;
            body += &format!(
                "%is{index} = call i1 @llvm.nvvm.isspacep.{space}(ptr {pointer})
                 %byte{index} = zext i1 %is{index} to i8
                 %at{index} = getelementptr i8, ptr %out, i64 {index}
                 store i8 %byte{index}, ptr %at{index}\n"
            );
        }
    }
    let module = Module::text(&format!(
        "@shared = internal addrspace(3) global [2 x i32] undef
         @constant = addrspace(4) global i32 1
         define ptx_kernel void @run(ptr %out) {{
           %shared = getelementptr i8, ptr addrspacecast (ptr addrspace(3) @shared to ptr), i64 4
           %constant = addrspacecast ptr addrspace(4) @constant to ptr
           %local = alloca i32
           {body}
           ret void
         }}"
    ));
    assert!(!module.assembled(2).contains("isspacep"));
    module.each(|device| {
        let output = device.zeros(16);
        device.run("run", 1, 1, arguments![output]);
        assert_eq!(device.download::<u8>(output), [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]);
    });
}

#[test]
fn shared_memory_is_part_of_the_clusters_but_not_all_of_it() {
    for (from, asked, expected) in [(3, "shared.cluster", "7771"), (7, "shared", "isspacep.shared")] {
        let module = Module::text(&format!(
            "define i32 @ask(ptr addrspace({from}) %p) {{
               %generic = addrspacecast ptr addrspace({from}) %p to ptr
               %is = call i1 @llvm.nvvm.isspacep.{asked}(ptr %generic)
               %word = select i1 %is, i32 7771, i32 7770
               ret i32 %word
             }}"
        ));
        let ptx = module.cpu("sm_90").features("+ptx80").assembled(2);
        assert!(ptx.contains(expected) && ptx.contains("7770") == (from == 7), "{ptx}");
    }
}

#[test]
fn an_aggregate_operand_of_assembly_is_its_bytes_or_its_first_member() {
    let module = Module::text(
        r#"define ptx_kernel void @k(ptr %out, i32 %n) {
             %pair = insertvalue { i32, i32 } { i32 0, i32 9 }, i32 %n, 0
             %long = insertvalue { i64, i32 } { i64 5, i32 0 }, i32 %n, 1
             %a = call i32 asm "mov.b32 $0, $1;", "=r,r"({ i32, i32 } %pair)
             %b = call i32 asm "add.s32 $0, $1, $2;", "=r,r,r"({ i64, i32 } %long, i32 %n)
             %c = call i32 asm "mov.b32 $0, $1;", "=r,r"({ i8, [1 x half] } { i8 3, [1 x half] [half 1.0] })
             %d = call i64 asm "mov.b64 $0, $1;", "=l,l"({ i32, i32 } %pair)
             %1 = insertvalue <{ i32, i32, i64, i32 }> poison, i32 %a, 0
             %2 = insertvalue <{ i32, i32, i64, i32 }> %1, i32 %b, 1
             %3 = insertvalue <{ i32, i32, i64, i32 }> %2, i64 %d, 2
             %4 = insertvalue <{ i32, i32, i64, i32 }> %3, i32 %c, 3
             store <{ i32, i32, i64, i32 }> %4, ptr %out, align 8
             ret void
           }"#,
    );
    module.without_llc().each(|device| {
        let out = device.zeros(20);
        device.run("k", 1, 1, arguments![out, 7_u32]);
        assert_eq!(device.download::<u32>(out), [7, 12, 7, 9, 0x3c00_0003]);
    });
}

#[test]
fn a_byte_store_drops_only_a_mask_that_keeps_the_byte() {
    let module = Module::text(
        "define ptx_kernel void @run(ptr %out, i32 %word) {
           %bytes = bitcast i32 %word to <4 x i8>
           %second = extractelement <4 x i8> %bytes, i32 1
           store volatile i8 %second, ptr %out
           %masked = and i32 %word, 127
           %low = trunc i32 %masked to i8
           %next = getelementptr i8, ptr %out, i64 1
           store volatile i8 %low, ptr %next
           ret void
         }",
    );
    module.each(|device| {
        let output = device.zeros(4);
        device.run("run", 1, 1, arguments![output, 0x1234_d6f8_u32]);
        assert_eq!(device.download::<u8>(output), [0xd6, 0x78, 0, 0]);
    });
    assert_eq!(module.assembled(2).matches("and.").count(), 1);
}

#[test]
fn the_loop_of_a_wide_division_stays_rolled() {
    let module = Module::text(
        "define ptx_kernel void @run(ptr %out, i128 %a, i128 %b) {
           %remainder = srem i128 %a, %b
           store i128 %remainder, ptr %out
           ret void
         }",
    );
    let (dividend, divisor) = (-(7_i128 << 100) - 12345, (3_i128 << 70) + 1);
    module.each(|device| {
        let output = device.zeros(16);
        device.run("run", 1, 1, arguments![output, dividend, divisor]);
        assert_eq!(device.download::<u8>(output), (dividend % divisor).to_le_bytes());
    });
    assert!(module.assembled(2).contains("nounroll"));
}
