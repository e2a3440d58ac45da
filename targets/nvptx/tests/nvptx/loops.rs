//! Addresses that follow from a loop's 32-bit counter.

use crate::{arguments, tools::Module};

/// Adds up the elements from index `start` to `end`, at `scale` times an index that grows by `step`.
fn gather(flags: &str, [step, scale]: [i32; 2], metadata: &str) -> Module {
    Module::text(&format!(
        "define ptx_kernel void @run(ptr %out, ptr %in, i32 %start, i32 %end) {{
         entry:
           %middle = getelementptr i32, ptr %in, i64 32
           br label %loop
         loop:
           %i = phi i32 [%start, %entry], [%next, %loop]
           %sum = phi i32 [0, %entry], [%more, %loop]
           %scaled = mul {flags} i32 %i, {scale}
           %index = sext i32 %scaled to i64
           %address = getelementptr i32, ptr %middle, i64 %index
           %element = load i32, ptr %address
           %more = add i32 %sum, %element
           %next = add {flags} i32 %i, {step}
           %again = icmp ne i32 %next, %end
           br i1 %again, label %loop, label %done{metadata}
         done:
           store i32 %more, ptr %out
           ret void
         }}
         !0 = distinct !{{!0, !{{!\"llvm.loop.unroll.disable\"}}}}"
    ))
}

fn check(module: &Module, [start, step, scale, count]: [i32; 4]) {
    let elements: Vec<i32> = (0..64).map(|number| number * number).collect();
    let index = |trip: i32| start.wrapping_add(trip.wrapping_mul(step)).wrapping_mul(scale);
    let sum: i32 = (0..count).map(|trip| elements[(32 + index(trip)) as usize]).sum();
    module.each(|device| {
        let (output, input) = (device.zeros(4), device.upload(&elements));
        device.run("run", 1, 1, arguments![output, input, start, start.wrapping_add(step * count)]);
        assert_eq!(device.download::<i32>(output), [sum]);
    });
}

fn has_in_loop(module: &Module, instruction: &str) -> bool {
    let ptx = module.assembled(2);
    ptx.split("\n$LB")
        .find(|block| block.contains("ld.global"))
        .unwrap()
        .split("bra")
        .next()
        .unwrap()
        .contains(instruction)
}

#[test]
fn an_index_that_cannot_wrap_becomes_a_pointer() {
    for [start, step, scale, count] in [[-7, 3, 3, 6], [5, -2, -3, 7]] {
        let module = gather("nsw", [step, scale], "");
        check(&module, [start, step, scale, count]);
        assert!(!has_in_loop(&module, "mul.wide"));
    }
}

#[test]
fn an_index_that_may_wrap_is_extended_on_each_trip() {
    let module = gather("", [1, 2], "");
    check(&module, [i32::MAX - 2, 1, 2, 6]);
    assert!(has_in_loop(&module, "mul.wide"));
}

#[test]
fn a_rolled_loop_steps_its_scaled_index_and_counts_down() {
    for [start, step, scale, count] in [[i32::MAX - 2, 1, 6, 6], [5, -1, -3, 7], [0, 1, 5, 1]] {
        let module = gather("", [step, scale], ", !llvm.loop !0");
        check(&module, [start, step, scale, count]);
        assert!(!has_in_loop(&module, "mul.lo") && has_in_loop(&module, ", -1;"));
    }
}
