//! The [rows](super::table) of the instructions that only some `a` and `f` architectures have.

use super::table::{Row, Section};
use crate::subtarget::Variants;

const fn pure(variants: Variants, rows: &'static [Row]) -> Section {
    Section { rows, has_effect: false, variants: Some(variants) }
}

const fn effects(variants: Variants, rows: &'static [Row]) -> Section {
    Section { rows, has_effect: true, variants: Some(variants) }
}

#[rustfmt::skip]
pub(super) const SECTIONS: &[Section] = &[
    effects(Variants::only(&[90]), &[("wgmma.(fence|commit_group|wait_group).sync.aligned", "wgmma.#1.sync.aligned", 90, 80)]),
    effects(Variants::FROM_HOPPER, &[("setmaxnreg.(inc|dec).sync.aligned.u32", "setmaxnreg.#1.sync.aligned.u32", 90, 80)]),
    effects(Variants::families(&[100, 103]), &[("redux.sync.f(min|max)(.abs|)(.NaN|)", "redux.sync.#1#2#3.f32", 100, 86)]),

    // A pair of 4-bit numbers needs a register of one byte, where the IR has two.
    pure(Variants::BLACKWELL, &[
        ("ff.to.(e2m3x2|e3m2x2).rn(.relu|).satfinite", "cvt.rn.satfinite#2.#1.f32", 100, 86),
        ("(e2m3x2|e3m2x2).to.f16x2.rn(.relu|)", "cvt.rn#2.f16x2.#1", 100, 86),
        ("ff.to.e2m1x2.rn(.relu|).satfinite", "{ .reg .b8 %t; cvt.rn.satfinite#1.e2m1x2.f32 %t, $1, $2; cvt.u16.u8 $0, %t; }", 100, 86),
        ("e2m1x2.to.f16x2.rn(.relu|)", "{ .reg .b8 %t; cvt.u8.u16 %t, $1; cvt.rn#1.f16x2.e2m1x2 $0, %t; }", 100, 86),
        ("(ff=f32|bf16x2).to.ue8m0x2.(rz|rp)(.satfinite|)", "cvt.#2#3.ue8m0x2.#1", 100, 86),
        ("ue8m0x2.to.bf16x2", "cvt.rn.bf16x2.ue8m0x2", 100, 86),
    ]),
    // Stochastic rounding, whose last operand is random bits.
    pure(Variants::only(&[100, 103]), &[
        ("ff2(f16x2|bf16x2).rs(.relu|)(.satfinite|)", "cvt.rs#2#3.#1.f32", 100, 87),
        ("f32x4.to.(e4m3|e5m2|e2m3|e3m2|e2m1)x4.rs(.relu|).satfinite", "cvt.rs#2.satfinite.#1x4.f32 $0, {$1, $2, $3, $4}, $5", 100, 87),
    ]),

    effects(Variants::BLACKWELL, &[
        ("ldmatrix.sync.aligned.m16n16.x1.trans.b8(x16.b4x16_p64|x16.b6x16_p32|)*", "ldmatrix.sync.aligned.m16n16.x1.trans@.b8#1 {$0, $1}, [$2]", 100, 86),
        ("ldmatrix.sync.aligned.m16n16.x2.trans.b8(x16.b4x16_p64|x16.b6x16_p32|)*", "ldmatrix.sync.aligned.m16n16.x2.trans@.b8#1 {$0, $1, $2, $3}, [$4]", 100, 86),
        ("ldmatrix.sync.aligned.m8n16.x1.b8x16.(b4x16_p64|b6x16_p32)*", "ldmatrix.sync.aligned.m8n16.x1@.b8x16.#1 {$0}, [$1]", 100, 86),
        ("ldmatrix.sync.aligned.m8n16.x2.b8x16.(b4x16_p64|b6x16_p32)*", "ldmatrix.sync.aligned.m8n16.x2@.b8x16.#1 {$0, $1}, [$2]", 100, 86),
        ("ldmatrix.sync.aligned.m8n16.x4.b8x16.(b4x16_p64|b6x16_p32)*", "ldmatrix.sync.aligned.m8n16.x4@.b8x16.#1 {$0, $1, $2, $3}, [$4]", 100, 86),
        ("stmatrix.sync.aligned.m16n8.x1.trans.b8*", "stmatrix.sync.aligned.m16n8.x1.trans@.b8 [$0], {$1}", 100, 86),
        ("stmatrix.sync.aligned.m16n8.x2.trans.b8*", "stmatrix.sync.aligned.m16n8.x2.trans@.b8 [$0], {$1, $2}", 100, 86),
        ("stmatrix.sync.aligned.m16n8.x4.trans.b8*", "stmatrix.sync.aligned.m16n8.x4.trans@.b8 [$0], {$1, $2, $3, $4}", 100, 86),
        ("clusterlaunchcontrol.try_cancel.async.multicast.shared", "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::all.b128 [$0], [$1]", 100, 86),
    ]),

    effects(Variants::TENSOR_MEMORY, &[
        ("tcgen05.alloc(.shared=.shared::cta|).cg(1|2)", "tcgen05.alloc.cta_group::#2.sync.aligned#1.b32 [$0], $1", 100, 86),
        ("tcgen05.dealloc.cg(1|2)", "tcgen05.dealloc.cta_group::#1.sync.aligned.b32 $0, $1", 100, 86),
        ("tcgen05.relinq.alloc.permit.cg(1|2)", "tcgen05.relinquish_alloc_permit.cta_group::#1.sync.aligned", 100, 86),
        ("tcgen05.wait.(ld|st)", "tcgen05.wait::#1.sync.aligned", 100, 86),
        ("tcgen05.fence.(before|after).thread.sync", "tcgen05.fence::#1_thread_sync", 100, 86),
        ("tcgen05.cp.(4x256b|128x128b|128x256b|32x128b_warpx4=32x128b.warpx4|64x128b_warpx2_01_23=64x128b.warpx2::01_23|64x128b_warpx2_02_13=64x128b.warpx2::02_13)(.b4x16_p64=.b8x16.b4x16_p64|.b6x16_p32=.b8x16.b6x16_p32|).cg(1|2)", "tcgen05.cp.cta_group::#3.#1#2 [$0], $1", 100, 86),
    ]),
    effects(Variants::only(&[100, 101, 103, 110]), &[("tcgen05.shift.down.cg(1|2)", "tcgen05.shift.cta_group::#1.down [$0]", 100, 86)]),
];
