//! Every way to go wrong ends in an error with the line and the cause.

use ptx_run::{Grid, Machine};

use crate::run_block;

#[test]
fn faults_name_their_line_and_cause() {
    for (body, cause) in [
        ("frobnicate.u32 %out, 1;", "unknown instruction"),
        ("add.wide.u32 %out, 1, 2;", "unknown modifier `.wide`"),
        ("add.u32 %out, %d0, 2;", "64 bits where 32"),
        ("ld.u64 %out, [%d0];", "32 bits where 64"),
        ("mov.u32 %r8, 1;", "not a declared register"),
        ("cvt.s32.f32 %out, 1.0;", "missing rounding"),
        ("trap;", "trap"),
        ("wgmma.fence.sync.aligned;", "not simulated"),
        (".shared .b64 x; mbarrier.init.shared.b64 [x], 1; mbarrier.arrive.shared.b64 _, [x], 2;", "out of range"),
        (".shared .align 16 .b8 x[32]; cp.async.bulk.global.shared::cta.bulk_group [%d0], [x], 24;", "cannot copy 24"),
        ("txq.width.b32 %out, [%d0];", "no texture, sampler or surface"),
        (".global .u32 x[2]; ld.u32 %out, [x+2];", "misaligned read"),
        (".global .u32 x[4]; ld.v2.u32 {%r0, %r1}, [x];", "misaligned read"),
        (".shared .u32 x[2], y; st.shared.u32 [x+8], 0;", "out-of-range write"),
        (".local .u32 x, y; ld.local.u32 %out, [x+4];", "out-of-range"),
        (".shared .u32 x; mov.u64 %d0, x; ld.u32 %out, [%d0];", "out-of-range read"),
        (".shared .u32 x; cvta.local.u64 %d0, x; ld.u32 %out, [%d0];", "out-of-range read"),
        (".local .u32 x; cvta.local.u64 %d0, x; ld.local.u32 %out, [%d0];", "out-of-range read"),
        (".const .u32 x; cvta.const.u64 %d0, x; st.u32 [%d0], 1;", "read-only"),
        (".local .u32 x; cvta.local.u64 %d0, x; atom.add.u32 %out, [%d0], 1;", "atomic access to local"),
        (".local .u32 x; cvta.local.u64 %d0, x; red.add.u32 [%d0], 1;", "atomic access to local"),
        (".local .u32 x; cvta.local.u64 %d0, x; st.release.sys.u32 [%d0], 1;", "atomic access to local"),
        (".const .u32 x; cvta.const.u64 %d0, x; ld.relaxed.gpu.u32 %out, [%d0];", "atomic access to const"),
        (".local .u32 x; ld.acquire.gpu.local.u32 %out, [x];", "wrong state space"),
        ("T: .branchtargets A; brx.idx 1, T; A:", "branch index 1"),
        ("call %d0, (), P;", "not a device function"),
        ("alloca.u64 %d0, -1;", "stack overflow"),
        ("shr.u32 %r0, %id, 5; bar.sync %r0;", "deadlock"),
        ("setp.eq.u32 %p0, %id, 0; @%p0 bar.warp.sync 3; bar.sync 0;", "deadlock"),
        ("bar.warp.sync 1;", "omits the executing lane"),
        ("L: bra L;", "still running"),
    ] {
        let error = run_block(64, body).expect_err(body);
        assert!(error.line == Some(2) && error.cause.contains(cause), "{body}: {error}");
    }
}

#[test]
fn calls_and_launches_are_checked() {
    let text = ".extern .func missing();
        .func endless() { call endless; }
        .func undefined() { call missing; }
        .func mismatched() { .param .b32 a; call endless, (a); }
        .entry kernel(.param .u32 n) .maxntid 32 { }";
    let mut machine = Machine::load(text).unwrap();
    for (name, cause) in [("endless", "stack overflow"), ("undefined", "`missing`"), ("mismatched", "has parameters")] {
        assert!(machine.call(name, &[]).unwrap_err().cause.contains(cause), "{name}");
    }
    assert_eq!(machine.launch("kernel", Grid::linear(1, 32), &[&[0; 4]]), Ok(()));
    assert!(machine.launch("kernel", Grid::linear(1, 33), &[&[0; 4]]).is_err());
    assert!(machine.launch("kernel", Grid::linear(1, 32), &[&[0; 8]]).is_err());
}
