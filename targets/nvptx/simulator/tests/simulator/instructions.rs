//! Single instructions at the corners that the PTX ISA defines.

use ptx_run::Machine;

use crate::{random_numbers, run_block};

#[track_caller]
fn check(cases: &[(&str, u32)]) {
    for &(body, expected) in cases {
        assert_eq!(run_block(1, body).map(|out| format!("{:#x}", out[0])), Ok(format!("{expected:#x}")), "{body}");
    }
}

#[test]
fn integers() {
    check(&[
        ("", 0xA5A5_A5A5),
        ("add.sat.s32 %out, 0x7FFFFFF0, 100;", 0x7FFF_FFFF),
        ("add.u16x2 %out, 0x0001FFFF, 0x00010001;", 0x0002_0000),
        ("div.s32 %out, 0x80000000, -1;", 0x8000_0000),
        ("rem.s32 %out, -7, 2;", u32::MAX),
        ("mul.hi.s32 %out, -2, 3;", u32::MAX),
        ("mul.hi.u64 %d0, -1, -1; cvt.u32.u64 %out, %d0;", 0xFFFF_FFFE),
        ("mad.wide.s16 %out, -2, 3, 1;", -5i32 as u32),
        ("mul24.hi.u32 %out, 0xFF800000, 0x100;", 0x8000),
        ("min.s16x2.relu %out, 0x0005FFFF, 0x00030001;", 0x0003_0000),
        ("sad.s32 %out, -3, 4, 10;", 17),
        ("add.cc.u32 %r0, -1, 1; addc.cc.u32 %r0, -1, 0; addc.u32 %out, 5, 0;", 6),
        ("sub.cc.u64 %d0, 0, 1; subc.u32 %out, 5, 0;", 4),
        ("mad.lo.cc.u32 %r0, -1, 1, 1; madc.hi.u32 %out, -1, 4, 10;", 14),
        ("dp4a.s32.u32 %out, 0xFF020304, 0xFF010101, 1000;", 754),
        ("dp2a.hi.u32.s32 %out, 0x00020003, 0xFF040000, 0;", 10),
        ("mov.u32 %out, (1 << 4) + 2 * 3 - 010;", 14),
    ]);
}

#[test]
fn bits() {
    check(&[
        ("shl.b32 %out, 1, 32;", 0),
        ("shr.s32 %out, 0x80000000, 200;", u32::MAX),
        ("shr.u32 %out, -1, 64;", 0),
        ("shf.l.wrap.b32 %out, 0x80000000, 1, 33;", 3),
        ("shf.r.clamp.b32 %out, 5, 7, 33;", 7),
        ("bfe.s32 %out, 0x00000F00, 8, 4;", u32::MAX),
        ("bfe.s32 %out, 0x80000000, 28, 8;", 0xFFFF_FFF8),
        ("bfe.u32 %out, -1, 28, 8;", 0xF),
        ("bfe.s32 %out, -1, 4, 0;", 0),
        ("bfi.b32 %out, 0xAB, 0x11111111, 28, 8;", 0xB111_1111),
        ("clz.b64 %out, 1;", 63),
        ("popc.b32 %out, -1;", 32),
        ("brev.b32 %out, 6;", 0x6000_0000),
        ("bfind.s32 %out, -1;", u32::MAX),
        ("bfind.shiftamt.u32 %out, 16;", 27),
        ("fns.b32 %out, 0xAAAAAAAA, 3, 2;", 5),
        ("bmsk.wrap.b32 %out, 1, 2;", 6),
        ("szext.clamp.s32 %out, 0x80, 8;", 0xFFFF_FF80),
        ("lop3.b32 %out, 0xF0, 0xCC, 0xAA, 0x1A;", 0x1A),
        ("prmt.b32 %out, 0x33221180, 0x77665544, 0x8740;", 0xFF77_4480),
        ("prmt.b32.b4e %out, 0x33221100, 0x77665544, 1;", 0x6677_0011),
        ("prmt.b32.ecr %out, 0x33221100, 0, 2;", 0x2222_1100),
        ("mov.b64 %d0, {1, 2, 3, 4}; mov.b64 {_, %out}, %d0;", 0x0004_0003),
        (".reg .b128 q; mov.b128 q, {1, 0x700000000}; mov.b128 {_, _, _, %out}, q;", 7),
    ]);
}

#[test]
fn floats() {
    check(&[
        ("add.rp.f32 %out, 1.0, 0f00000001;", 0x3F80_0001),
        ("add.rp.ftz.f32 %out, 1.0, 0f00000001;", 0x3F80_0000),
        ("sub.rm.f32 %out, 1.0, 1.0;", 0x8000_0000),
        ("mul.rz.f32 %out, 0f7F000000, 4.0;", 0x7F7F_FFFF),
        ("mul.f32 %out, 0f7F800000, 0.0;", 0x7FFF_FFFF),
        ("mul.sat.f32 %out, 0f7F800000, 0.0;", 0),
        ("add.sat.f32 %out, 1.0, 1.0;", 0x3F80_0000),
        ("fma.rn.f32 %out, 0f3F800001, 0f3F800001, 0fBF800002;", 0x2880_0000),
        ("div.rz.f32 %out, 1.0, 3.0;", 0x3EAA_AAAA),
        ("rcp.rn.f32 %out, 3.0;", 0x3EAA_AAAB),
        ("div.approx.f32 %out, 0f7F000000, 0f7F000000;", 0),
        ("ex2.approx.f32 %out, -1.0;", 0x3F00_0000),
        ("min.f32 %out, 0.0, -0.0;", 0x8000_0000),
        ("max.f32 %out, 0f7FC00000, 1.0;", 0x3F80_0000),
        ("max.NaN.f32 %out, 1.0, 0f7FC00000;", 0x7FFF_FFFF),
        ("copysign.f32 %out, -1.0, 2.0;", 0xC000_0000),
        ("add.f16x2 %out, 0x3C007BFF, 0x3C007BFF;", 0x4000_7C00),
        ("fma.rn.relu.bf16x2 %out, 0x4000BF80, 0x40004000, 0x3F803F80;", 0x40A0_0000),
    ]);
}

#[test]
fn conversions() {
    check(&[
        ("cvt.s32.s8 %out, 0x180;", 0xFFFF_FF80),
        ("cvt.s8.u32 %out, 0x80;", 0xFFFF_FF80),
        ("cvt.u16.s8 %out, 0x80;", 0xFF80),
        ("cvt.sat.u8.s32 %out, 300;", 255),
        ("cvt.rzi.s32.f32 %out, 1e20;", 0x7FFF_FFFF),
        ("cvt.rmi.u32.f32 %out, -0.5;", 0),
        ("cvt.rni.s32.f64 %out, 2.5;", 2),
        ("cvt.rzi.s32.f32 %out, 0f7FC00000;", 0),
        ("cvt.rzi.s32.f64 %out, 0d7FF8000000000000;", 0x8000_0000),
        ("cvt.rpi.f32.f32 %out, 0f00000001;", 0x3F80_0000),
        ("cvt.rpi.ftz.f32.f32 %out, 0f00000001;", 0),
        ("cvt.rz.f32.u64 %out, -1;", 0x5F7F_FFFF),
        ("cvt.rm.f32.s32 %out, -16777217;", 0xCB80_0001),
        ("cvt.rn.f16.f64 %out, 0d3FF0020000000001;", 0x3C01),
        ("cvt.rn.f16x2.f32 %out, 1.0, -2.0;", 0x3C00_C000),
        ("cvt.rn.satfinite.f16.f32 %out, 1e9;", 0x7BFF),
        ("cvt.f32.f16 %out, 1;", 0x3380_0000),
        ("cvt.rna.tf32.f32 %out, 0f3F801000;", 0x3F80_2000),
    ]);
}

#[test]
fn comparisons() {
    check(&[
        ("setp.lt.s16 %p0, 0xFFFF, 0; selp.u32 %out, 1, 2, %p0;", 1),
        ("setp.ne.f32 %p0, 0f7FC00000, 1.0; selp.u32 %out, 1, 2, %p0;", 2),
        ("setp.ltu.f32 %p0, 0f7FC00000, 1.0; selp.u32 %out, 1, 2, %p0;", 1),
        ("mov.pred %p0, 0; setp.hi.and.u32 %p0|%p1, 1, 2, !%p0; selp.u32 %out, 1, 2, %p1;", 1),
        ("setp.lt.f16x2 %p0|%p1, 0x00003C00, 0x3C000000; selp.u32 %r0, 1, 0, %p0; selp.u32 %out, %r0, 7, %p1;", 0),
        ("set.eq.f32.s32 %out, 1, 1;", 0x3F80_0000),
        ("set.gt.u32.f16x2 %out, 0x3C000000, 0;", 0xFFFF_0000),
        ("slct.u32.f32 %out, 1, 2, -0.0;", 1),
        ("testp.subnormal.f32 %p0, 0f00000001; selp.u32 %out, 1, 2, %p0;", 1),
    ]);
}

#[test]
fn memory() {
    check(&[
        (".local .u32 x; st.local.u8 [x+1], 0x1234; ld.local.u32 %out, [x];", 0xA5A5_34A5),
        (".shared .u8 x; cvta.shared.u64 %d0, x; ld.s8 %out, [%d0];", 0xFFFF_FFA5),
        (".shared .u32 x[2]; mov.u32 %r0, x+8; st.shared.u32 [%r0+-4], 9; ld.shared.u32 %out, [x+4];", 9),
        (
            ".local .v2 .u64 x; mov.u64 %d0, x; st.local.v2.u64 [x], {1, 2}; ld.local.v2.u64 {%d0, %d1}, [%d0]; cvt.u32.u64 %out, %d1;",
            2,
        ),
        (".global .u32 x = 5; atom.global.inc.u32 %r0, [x], 5; atom.dec.u32 %r0, [x], 8; ld.u32 %out, [x];", 8),
        (
            ".global .u32 x = 5; atom.cas.b32 %r0, [x], 4, 1; atom.cas.b32 %r0, [x], 5, 2; atom.exch.b32 %out, [x], 0;",
            2,
        ),
        (".global .s32 x = -5; red.max.s32 [x], 3; ld.u32 %out, [x];", 3),
        (".const .align 4 .u16 x[2][2] = {{1}, {2, 3}}; ld.const.u32 %out, [x+4];", 0x0003_0002),
        (".shared .u8 x; cvta.shared.u64 %d0, x; isspacep.global %p0, %d0; selp.u32 %out, 1, 2, %p0;", 2),
        (
            "stacksave.u64 %d0; alloca.u64 %d1, 4, 16; st.local.u32 [%d1], 1; stackrestore.u64 %d0; alloca.u64 %d1, 4, 16; ld.local.u32 %out, [%d1];",
            0xA5A5_A5A5,
        ),
    ]);
}

#[test]
fn asynchronous_copies_arrive_when_awaited() {
    let start =
        ".global .u32 g = 0x11223344; .shared .u32 s; cp.async.ca.shared.global [s], [g], 4, 2; cp.async.commit_group;";
    check(&[
        (&format!("{start} cp.async.wait_group 1; ld.shared.u32 %out, [s];"), 0xA5A5_A5A5),
        (&format!("{start} cp.async.wait_group 0; ld.shared.u32 %out, [s];"), 0x3344),
    ]);
}

#[test]
fn scopes_and_branches() {
    check(&[
        (
            "mov.u32 %out, 0; { .reg.b32 %out; mov.u32 %out, 9; bra L; trap; L: } { bra L; L: add.u32 %out, %out, 1; }",
            1,
        ),
        ("T: .branchtargets A, B; brx.idx 1, T; A: trap; B: mov.u32 %out, 4;", 4),
        ("mov.pred %p0, -1; mov.u32 %out, 1; @!%p0 mov.u32 %out, 2; @!%p0 wmma.mma.sync.aligned {%r0}, {%r1};", 1),
    ]);
}

#[test]
fn directed_square_roots_bracket_the_exact_root() {
    let function = |mode| format!(".func (.reg .f32 root) {mode}(.reg .f32 x) {{ sqrt.{mode}.f32 root, x; }}");
    let mut machine = Machine::load(&["rm", "rp"].map(function).concat()).unwrap();
    for bits in random_numbers().take(2000).map(|number| number as u32 % 0x7F80_0000).chain([0, 1, 0x4080_0000]) {
        let [low, high] =
            ["rm", "rp"].map(|mode| crate::words(&machine.call(mode, &[&bits.to_le_bytes()]).unwrap())[0]);
        let [x, below, above] = [bits, low, high].map(|bits| f64::from(f32::from_bits(bits)));
        assert!(below * below <= x && x <= above * above, "{x}");
        assert_eq!(high - low, u32::from(below * below != x), "{x}");
    }
}
