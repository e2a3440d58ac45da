//! Where the copies for phis go. ptxas makes worse code of a loop if an edge has a block of its own.

use crate::{arguments, tools::Module};

/// The phis rotate, swap, and are read after the loop, whose exit passes other values than its back edge.
const ROTATING: &str = "define ptx_kernel void @run(ptr %out, i32 %n) {
    entry:
      %any = icmp sgt i32 %n, 0
      br i1 %any, label %loop, label %done
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %loop ]
      %a = phi i32 [ 1, %entry ], [ %b, %loop ]
      %b = phi i32 [ 2, %entry ], [ %a, %loop ]
      %older = phi i32 [ 0, %entry ], [ %old, %loop ]
      %old = phi i32 [ 1, %entry ], [ %new, %loop ]
      %again = phi i1 [ true, %entry ], [ %more, %loop ]
      %sum = add i32 %older, %old
      %new = mul i32 %sum, %a
      %next = add i32 %i, 1
      %more = icmp slt i32 %next, %n
      br i1 %again, label %loop, label %done
    done:
      %w = phi i32 [ 0, %entry ], [ %i, %loop ]
      %x = phi i32 [ 7, %entry ], [ %a, %loop ]
      %y = phi i32 [ 0, %entry ], [ %older, %loop ]
      %z = phi i32 [ 0, %entry ], [ %new, %loop ]
      %v0 = insertvalue [4 x i32] poison, i32 %w, 0
      %v1 = insertvalue [4 x i32] %v0, i32 %x, 1
      %v2 = insertvalue [4 x i32] %v1, i32 %y, 2
      %v3 = insertvalue [4 x i32] %v2, i32 %z, 3
      store [4 x i32] %v3, ptr %out
      ret void
    }";

fn rotate(n: i32) -> [i32; 4] {
    let (mut a, mut b, mut older, mut old) = (1, 2, 0, 1);
    for _ in 0..n {
        (a, b, older, old) = (b, a, old, (older + old) * a);
    }
    if n > 0 { [n, a, older, (older + old) * a] } else { [0, 7, 0, 0] }
}

#[test]
fn a_loop_closes_with_its_own_branch_whatever_its_phis_do() {
    let module = Module::text(ROTATING);
    module.each(|device| {
        for n in 0..6 {
            let output = device.zeros(16);
            device.run("run", 1, 1, arguments![output, n]);
            assert_eq!(device.download::<i32>(output), rotate(n), "for {n}");
        }
    });
    let ptx = module.assembled(2);
    let lines: Vec<_> = ptx.lines().map(str::trim).collect();
    let leads_back = |position: usize| {
        let label = lines[position].rsplit(' ').next().unwrap().replace(';', ":");
        lines[position].contains("bra") && lines[..position].contains(&label.as_str())
    };
    let start = lines.iter().position(|line| line.starts_with("mul.lo")).unwrap();
    let branch = (start..lines.len()).find(|&position| lines[position].contains("bra")).unwrap();
    assert!(lines[branch].starts_with('@') && leads_back(branch), "{ptx}");
}

#[test]
fn wgmma_stays_asynchronous_in_a_loop_that_may_be_skipped() {
    let module = Module::file("wgmma-loop.ll").cpu("sm_90a").features("+ptx80");
    let remarks = module.remarks();
    assert!(remarks.contains("registers") && !remarks.contains("serialized"), "{remarks}");
}
