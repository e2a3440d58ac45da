//! Addresses that follow from a loop's 32-bit counter.

use crate::{arguments, tools::Module};

/// Adds up `count` elements, from index `start` on, at `scale` times an index that grows by `step`.
fn gather(flags: &str) -> Module {
    Module::text(&format!(
        "define ptx_kernel void @run(ptr %out, ptr %in, i32 %start, i32 %step, i32 %scale, i32 %count) {{
         entry:
           %middle = getelementptr i32, ptr %in, i64 32
           br label %loop
         loop:
           %i = phi i32 [%start, %entry], [%next, %loop]
           %left = phi i32 [%count, %entry], [%fewer, %loop]
           %sum = phi i32 [0, %entry], [%more, %loop]
           %scaled = mul {flags} i32 %i, %scale
           %index = sext i32 %scaled to i64
           %address = getelementptr i32, ptr %middle, i64 %index
           %element = load i32, ptr %address
           %more = add i32 %sum, %element
           %next = add {flags} i32 %i, %step
           %fewer = add i32 %left, -1
           %again = icmp ne i32 %fewer, 0
           br i1 %again, label %loop, label %done
         done:
           store i32 %more, ptr %out
           ret void
         }}"
    ))
}

fn check(module: &Module, [start, step, scale, count]: [i32; 4]) {
    let elements: Vec<i32> = (0..64).map(|number| number * number).collect();
    let index = |trip: i32| start.wrapping_add(trip.wrapping_mul(step)).wrapping_mul(scale);
    let sum: i32 = (0..count).map(|trip| elements[(32 + index(trip)) as usize]).sum();
    module.each(|device| {
        let (output, input) = (device.zeros(4), device.upload(&elements));
        device.run("run", 1, 1, arguments![output, input, start, step, scale, count]);
        assert_eq!(device.download::<i32>(output), [sum]);
    });
}

fn widens_in_loop(module: &Module) -> bool {
    let ptx = module.assembled(2);
    ptx[ptx.find("\n$LB").unwrap()..].contains("mul.wide")
}

#[test]
fn an_index_that_cannot_wrap_becomes_a_pointer() {
    let module = gather("nsw");
    check(&module, [-7, 3, 2, 6]);
    check(&module, [5, -2, -3, 7]);
    assert!(!widens_in_loop(&module));
}

#[test]
fn an_index_that_may_wrap_is_extended_on_each_trip() {
    let module = gather("");
    check(&module, [i32::MAX - 2, 1, 2, 6]);
    assert!(widens_in_loop(&module));
}
