//! Threads that work together.

use crate::run_block;

#[track_caller]
fn check(threads: u32, body: &str, expected: impl Fn(u32) -> u32) {
    assert_eq!(run_block(threads, body), Ok((0..threads).map(expected).collect()), "{body}");
}

#[test]
fn shuffles() {
    check(64, "shfl.sync.bfly.b32 %out, %id, 5, 31, -1;", |id| id ^ 5);
    check(64, "shfl.sync.idx.b32 %out, %id, 3, 0x181F, -1;", |id| id / 8 * 8 + 3);
    check(32, "shfl.sync.up.b32 %out, %id, 2, 0x1000, -1;", |id| if id % 16 < 2 { id } else { id - 2 });
    check(32, "shfl.sync.down.b32 %out|%p0, %id, 4, 31, -1; @!%p0 mov.u32 %out, 0;", |id| {
        (id + 4) * u32::from(id < 28)
    });
}

#[test]
fn votes_matches_and_reductions() {
    check(40, "setp.lt.u32 %p0, %id, 35; vote.sync.ballot.b32 %out, !%p0, -1;", |id| if id < 32 { 0 } else { 0xF8 });
    check(64, "setp.lt.u32 %p0, %id, 35; vote.sync.all.pred %p0, %p0, -1; selp.u32 %out, 1, 0, %p0;", |id| {
        (id < 32).into()
    });
    check(32, "and.b32 %r0, %id, 3; match.any.sync.b32 %out, %r0, -1;", |id| 0x1111_1111 << (id % 4));
    check(64, "redux.sync.add.u32 %out, %id, -1;", |id| (id / 32 * 32..).take(32).sum());
    check(32, "mov.u32 %out, %lanemask_ge;", |id| u32::MAX << id);
}

#[test]
fn lanes_diverge_and_meet_again() {
    let split = "setp.lt.u32 %p0, %id, 8; mov.u32 %r0, 0; @%p0 activemask.b32 %r0;";
    check(32, &format!("{split} mov.u32 %out, %r0;"), |id| if id < 8 { 0xFF } else { 0 });
    check(32, &format!("{split} activemask.b32 %out;"), |_| u32::MAX);
    let apart = "@%p0 shfl.sync.bfly.b32 %out, %id, 8, 31, -1; @!%p0 shfl.sync.bfly.b32 %out, %id, 8, 31, -1;";
    check(32, &format!("{split} {apart}"), |id| id ^ 8);
}

#[test]
fn barriers() {
    let publish = ".shared .u32 s[96]; mad.lo.u32 %r0, %id, 4, s; st.shared.u32 [%r0], %id;";
    let mirror = "mad.lo.s32 %r0, %id, -4, s+380; ld.shared.u32 %out, [%r0];";
    check(96, &format!("{publish} bar.sync 0; {mirror}"), |id| 95 - id);
    check(96, &format!("{publish} {mirror}"), |id| if id < 48 { 0xA5A5_A5A5 } else { 95 - id });
    check(70, "setp.lt.u32 %p0, %id, 41; bar.red.popc.u32 %out, 0, !%p0;", |_| 29);
    check(70, "setp.ne.u32 %p0, %id, 69; barrier.red.and.pred %p0, 1, 96, %p0; selp.u32 %out, 1, 0, %p0;", |_| 0);
    check(64, "setp.ge.u32 %p0, %id, 9; @%p0 exit; bar.sync 0; mov.u32 %out, 1;", |id| (id < 9).into());
    let hand_over = ".shared .u32 s; setp.lt.u32 %p0, %id, 32; @%p0 bar.sync 3, 64;
        @!%p0 st.shared.u32 [s], 7; @!%p0 bar.arrive 3, 64; ld.shared.u32 %out, [s];";
    check(64, hand_over, |_| 7);
}

#[test]
fn a_spinning_thread_lets_others_run() {
    let body = ".global .u32 turn = 39;
        wait: ld.acquire.gpu.u32 %out, [turn]; setp.ne.u32 %p0, %out, %id; @%p0 bra wait; red.add.s32 [turn], -1;";
    check(40, body, |id| id);
}
