//! The intrinsics that are one PTX instruction each.
//!
//! A row is a [pattern](super::pattern) for the name after `llvm.nvvm.`, a template, and the architecture and PTX
//! version that brought the instruction. In a template `#1` is a capture and `$0` an operand, the results coming first;
//! `@` is the state space of the first pointer and `^` its width, and `~` is a modifier that a constant `i1` chooses.
//! A template without a space takes all operands in order. One with more `$` than operands takes wide ones in parts.
//! The first row that matches wins.

use super::{
    pattern::{Captures, Starts, captures},
    specific,
};
use crate::subtarget::Variants;

pub(super) type Row = (&'static str, &'static str, u32, u32);

/// Rows, and what they have in common.
pub(super) struct Section {
    pub rows: &'static [Row],
    pub has_effect: bool,
    /// The only architectures that have them, if not all later ones do.
    pub variants: Option<Variants>,
}

const GENERAL: &[Section] = &[
    Section { rows: PURE, has_effect: false, variants: None },
    Section { rows: EFFECTS, has_effect: true, variants: None },
];

/// The row with this number among those of all sections, and its section.
const fn row(mut index: usize) -> Option<(&'static Row, &'static Section)> {
    let mut number = 0;
    while number < GENERAL.len() + specific::SECTIONS.len() {
        let section =
            if number < GENERAL.len() { &GENERAL[number] } else { &specific::SECTIONS[number - GENERAL.len()] };
        if index < section.rows.len() {
            return Some((&section.rows[index], section));
        }
        (index, number) = (index - section.rows.len(), number + 1);
    }
    None
}

const ROW_COUNT: usize = {
    let mut count = 0;
    while row(count).is_some() {
        count += 1;
    }
    count
};

static STARTS: [Starts; ROW_COUNT] = {
    let (mut starts, mut index) = ([Starts::NONE; ROW_COUNT], 0);
    while let Some((row, _)) = row(index) {
        starts[index] = Starts::of(row.0);
        index += 1;
    }
    starts
};

/// The row for `name`, its section, and what its pattern captured.
pub(super) fn find(name: &str) -> Option<(&'static Row, &'static Section, Captures)> {
    let own = Starts::of_name(name);
    let mut candidates = (0..ROW_COUNT).filter(|&index| STARTS[index].admits(own)).filter_map(row);
    candidates.find_map(|(row, section)| Some((row, section, captures(row.0, name)?)))
}

/// Those whose results depend only on their arguments and the thread.
#[rustfmt::skip]
const PURE: &[Row] = &[
    ("(fma|add|mul|div|rcp|sqrt).(rn|rz|rm|rp).(f=f32|ftz.f=ftz.f32|d=f64)", "#1.#2.#3", 0, 0),
    ("(fma|add|mul).(rn|rz|rm|rp)(.ftz|).sat.f", "#1.#2#3.sat.f32", 0, 0),
    ("(sin|cos|ex2|lg2|rsqrt|sqrt|rcp|div).approx(.ftz|).(f|f32)", "#1.approx#2.f32", 0, 0),
    ("(rsqrt.approx|rsqrt.approx.ftz|rcp.approx.ftz).d", "#1.f64", 0, 0),
    ("div.full(.ftz|)", "div.full#1.f32", 0, 0),
    ("fabs(.ftz|).(f=f32|f32)", "abs#1.f32", 0, 0),
    ("fabs.(d|f64)", "abs.f64", 0, 0),
    ("(floor=rmi|ceil=rpi|trunc=rzi|round=rni).(f=f32.f32|ftz.f=ftz.f32.f32|d=f64.f64)", "cvt.#1.#2", 0, 0),
    ("saturate(.ftz|).f", "cvt#1.sat.f32.f32", 0, 0),
    ("saturate.d", "cvt.sat.f64.f64", 0, 0),
    ("f(min|max).(f=f32|ftz.f=ftz.f32|d=f64)", "#1.#2", 0, 0),
    ("f(min|max)(.ftz|)(.nan=.NaN|).(f=f32|f16|f16x2)", "#1#2#3.#4", 80, 70),
    ("f(min|max)(.nan=.NaN|).(bf16|bf16x2)", "#1#2.#3", 80, 70),
    ("f(min|max)(.ftz|)(.nan=.NaN|).xorsign.abs.(f=f32|f16|f16x2)", "#1#2#3.xorsign.abs.#4", 86, 72),
    ("f(min|max)(.nan=.NaN|).xorsign.abs.(bf16|bf16x2)", "#1#2.xorsign.abs.#3", 86, 72),
    ("tanh.approx.(f32|f16|v2f16=f16x2)", "tanh.approx.#1", 75, 70),
    ("ex2.approx.(f16|f16x2|v2f16=f16x2)", "ex2.approx.#1", 75, 70),
    ("ex2.approx.ftz.(bf16|v2bf16=bf16x2)", "ex2.approx.ftz.#1", 90, 78),
    ("fma.rn(.ftz|)(.sat|).(f16|f16x2)", "fma.rn#1#2.#3", 53, 42),
    ("fma.rn(.ftz|).relu.(f16|f16x2)", "fma.rn#1.relu.#2", 80, 70),
    ("fma.rn(.relu|).(bf16|bf16x2)", "fma.rn#1.#2", 80, 70),
    ("fabs(.ftz|).(f16|v2f16=f16x2)", "abs#1.#2", 53, 65),
    ("(fabs=abs|abs|neg).(bf16|bf16x2|v2bf16=bf16x2)", "#1.#2", 80, 70),

    ("f2(i=s32|ui=u32|ll=s64|ull=u64).(rn|rz|rm|rp)(.ftz|)", "cvt.#2i#3.#1.f32", 0, 0),
    ("d2(i=s32|ui=u32|ll=s64|ull=u64).(rn|rz|rm|rp)", "cvt.#2i.#1.f64", 0, 0),
    ("(i=s32|ui=u32|ll=s64|ull=u64)2(f=f32|d=f64).(rn|rz|rm|rp)", "cvt.#3.#2.#1", 0, 0),
    ("d2f.(rn|rz|rm|rp)(.ftz|)", "cvt.#1#2.f32.f64", 0, 0),
    ("f2h.rn(.ftz|)", "cvt.rn#1.f16.f32", 0, 0),
    ("h2f", "cvt.f32.f16", 0, 0),
    ("(f2f16=f16|f2bf16=bf16|ff2f16x2=f16x2|ff2bf16x2=bf16x2).(rn|rz)(.relu|)", "cvt.#2#3.#1.f32", 80, 70),
    ("(f2f16=f16|f2bf16=bf16|ff2f16x2=f16x2|ff2bf16x2=bf16x2).(rn|rz)(.relu|).satfinite", "cvt.#2#3.satfinite.#1.f32", 80, 81),
    ("f2tf32.rna", "cvt.rna.tf32.f32", 80, 70),
    ("f2tf32.rna.satfinite", "cvt.rna.satfinite.tf32.f32", 80, 81),
    ("f2tf32.(rn|rz)(.relu|)", "cvt.#1#2.tf32.f32", 90, 78),
    ("f2tf32.(rn|rz)(.relu|).satfinite", "cvt.#1#2.satfinite.tf32.f32", 100, 86),
    ("(ff=f32|f16x2).to.(e4m3x2|e5m2x2).rn(.relu|)", "cvt.rn.satfinite#3.#2.#1", 89, 81),
    ("(e4m3x2|e5m2x2).to.f16x2.rn(.relu|)", "cvt.rn#2.f16x2.#1", 89, 81),

    ("mul24.(i=s32|ui=u32)", "mul24.lo.#1", 0, 0),
    ("sad.(s=s16|us=u16|i=s32|ui=u32|ll=s64|ull=u64)", "sad.#1", 0, 0),
    ("prmt(.f4e|.b4e|)", "prmt.b32#1", 0, 0),
    ("prmt(.rc8|.ecl|.ecr|.rc16)", "prmt.b32#1 $0, $1, 0, $2", 0, 0),
    ("fsh(l|r).clamp.i32", "shf.#1.clamp.b32 $0, $2, $1, $3", 0, 0),
    ("flo.(s|u).i(32|64)", "bfind~.#1#2", 0, 0),
    ("fns", "fns.b32", 0, 60),
    ("bmsk.(clamp|wrap)", "bmsk.#1.b32", 70, 76),
    ("(sext=s32|zext=u32).(clamp|wrap)", "szext.#2.#1", 70, 76),
    ("idp4a.(s|u).(s|u)", "dp4a.#132.#232", 61, 50),
    ("idp2a.(s|u).(s|u)", "dp2a~.#132.#232", 61, 50),

    ("isspacep.(global|shared|local|const)", "isspacep.#1", 0, 0),
    ("isspacep.shared.cluster", "isspacep.shared::cluster", 90, 78),
    ("mapa", "mapa.u64", 90, 78),
    ("mapa.shared.cluster", "mapa.shared::cluster.u^", 90, 78),
    ("getctarank(.shared.cluster=.shared::cluster|)", "getctarank#1.u^", 90, 78),
    ("is_explicit_cluster", "mov.pred $0, %is_explicit_cluster", 90, 78),
    ("istypep.(texture=tex|surface=surf|sampler)", "istypep.#1ref", 0, 0),
    ("clusterlaunchcontrol.query_cancel.(is_canceled=is_canceled.pred|get_first_ctaid.x=get_first_ctaid::x.b32|get_first_ctaid.y=get_first_ctaid::y.b32|get_first_ctaid.z=get_first_ctaid::z.b32)", "{ .reg .b128 %t; mov.b128 %t, {$1, $2}; clusterlaunchcontrol.query_cancel.#1.b128 $0, %t; }", 100, 86),
    ("mbarrier.pending.count", "mbarrier.pending_count.b64", 80, 70),

    ("read.ptx.sreg.(tid|ntid|ctaid|nctaid).(x|y|z|w)", "mov.u32 $0, %#1.#2", 0, 0),
    ("read.ptx.sreg.(laneid|nwarpid|nsmid|gridid)", "mov.u32 $0, %#1", 0, 0),
    ("read.ptx.sreg.lanemask.(eq|le|lt|ge|gt)", "mov.u32 $0, %lanemask_#1", 0, 0),
    ("read.ptx.sreg.warpsize", "mov.u32 $0, WARP_SZ", 0, 0),
    ("read.ptx.sreg.envreg(1|2|)(0|1|2|3|4|5|6|7|8|9)", "mov.b32 $0, %envreg#1#2", 0, 0),
    ("read.ptx.sreg.envreg(30|31)", "mov.b32 $0, %envreg#1", 0, 0),
    ("read.ptx.sreg.(total|dynamic)_smem_size", "mov.u32 $0, %#1_smem_size", 0, 41),
    ("read.ptx.sreg.aggr_smem_size", "mov.u32 $0, %aggr_smem_size", 90, 81),
    ("read.ptx.sreg.(clusterid|nclusterid|cluster.ctaid=cluster_ctaid|cluster.nctaid=cluster_nctaid).(x|y|z|w)", "mov.u32 $0, %#1.#2", 90, 78),
    ("read.ptx.sreg.cluster.(ctarank|nctarank)", "mov.u32 $0, %cluster_#1", 90, 78),
];

/// Those that keep their place: they touch memory, read a clock, or involve other threads.
#[rustfmt::skip]
const EFFECTS: &[Row] = &[
    ("read.ptx.sreg.(clock|warpid|smid|pm0|pm1|pm2|pm3|globaltimer.lo=globaltimer_lo)", "mov.u32 $0, %#1", 0, 0),
    ("read.ptx.sreg.(clock64|globaltimer)", "mov.u64 $0, %#1", 0, 0),

    ("barrier0", "bar.sync 0", 0, 0),
    ("(barrier.cta.sync.aligned.all|barrier.cta.sync.aligned.count|barrier.n|bar.sync|barrier)", "bar.sync", 0, 0),
    ("(barrier.cta.sync.all|barrier.cta.sync.count|barrier.sync|barrier.sync.cnt)", "barrier.sync", 0, 60),
    ("barrier.cta.arrive.aligned.count", "bar.arrive", 0, 0),
    ("barrier.cta.arrive.count", "barrier.arrive", 0, 60),
    ("barrier.cta.red.(and=and.pred|or=or.pred|popc=popc.u32).aligned.(all|count)", "bar.red.#1", 0, 0),
    ("barrier.cta.red.(and=and.pred|or=or.pred|popc=popc.u32).(all|count)", "barrier.red.#1", 0, 60),
    ("barrier0.popc", "{ .reg .pred %t; setp.ne.u32 %t, $1, 0; bar.red.popc.u32 $0, 0, %t; }", 0, 0),
    ("barrier0.(and|or)", "{ .reg .pred %t; setp.ne.u32 %t, $1, 0; bar.red.#1.pred %t, 0, %t; selp.u32 $0, 1, 0, %t; }", 0, 0),
    ("bar.warp.sync", "bar.warp.sync", 0, 60),
    ("barrier.cluster.(arrive|wait)(.aligned|)", "barrier.cluster.#1#2", 90, 78),
    ("barrier.cluster.arrive.relaxed(.aligned|)", "barrier.cluster.arrive.relaxed#1", 90, 80),
    ("membar.(cta|gl|sys)", "membar.#1", 0, 0),
    ("fence.sc.cluster", "fence.sc.cluster", 90, 78),
    ("fence.mbarrier_init.release.cluster", "fence.mbarrier_init.release.cluster", 90, 80),
    ("fence.(proxy.async_generic.=proxy.async::generic.|)acquire.sync_restrict.space.cluster.scope.cluster", "fence.#1acquire.sync_restrict::shared::cluster.cluster", 90, 86),
    ("fence.(proxy.async_generic.=proxy.async::generic.|)release.sync_restrict.space.cta.scope.cluster", "fence.#1release.sync_restrict::shared::cta.cluster", 90, 86),
    ("fence.proxy.alias", "fence.proxy.alias", 70, 75),
    ("fence.proxy.async(.global|.shared_cta=.shared::cta|.shared_cluster=.shared::cluster|)", "fence.proxy.async#1", 90, 80),
    ("fence.proxy.tensormap_generic.release.(cta|cluster|gpu|sys)", "fence.proxy.tensormap::generic.release.#1", 90, 83),
    ("fence.proxy.tensormap_generic.acquire.(cta|cluster|gpu|sys)", "fence.proxy.tensormap::generic.acquire.#1 [$0], $1", 90, 83),

    ("shfl.sync.(up|down|bfly|idx).(i32|f32)", "shfl.sync.#1.b32 $0, $2, $3, $4, $1", 0, 60),
    ("shfl.sync.(up|down|bfly|idx).(i32|f32)p", "shfl.sync.#1.b32 $0|$1, $3, $4, $5, $2", 0, 60),
    ("shfl.(up|down|bfly|idx).(i32|f32)", "shfl.#1.b32", 0, 0),
    ("shfl.(up|down|bfly|idx).(i32|f32)p", "shfl.#1.b32 $0|$1, $2, $3, $4", 0, 0),
    ("vote.(all=all.pred|any=any.pred|uni=uni.pred|ballot=ballot.b32).sync", "vote.sync.#1 $0, $2, $1", 0, 60),
    ("vote.(all=all.pred|any=any.pred|uni=uni.pred|ballot=ballot.b32)", "vote.#1", 0, 0),
    ("match.any.sync.i(32|64)", "match.any.sync.b#1 $0, $2, $1", 70, 60),
    ("match.all.sync.i(32|64)(p|)", "match.all.sync.b#1 $0|$1, $3, $2", 70, 60),
    ("redux.sync.(add=add.s32|min=min.s32|max=max.s32|umin=min.u32|umax=max.u32|and=and.b32|or=or.b32|xor=xor.b32)", "redux.sync.#1", 80, 70),
    ("activemask", "activemask.b32", 0, 62),
    ("elect.sync", "elect.sync $0|$1, $2", 90, 80),

    ("cp.async.ca.shared.global.(4|8|16)", "cp.async.ca.shared.global [$0], [$1], #1", 80, 70),
    ("cp.async.cg.shared.global.16", "cp.async.cg.shared.global [$0], [$1], 16", 80, 70),
    ("cp.async.ca.shared.global.(4|8|16).s", "cp.async.ca.shared.global [$0], [$1], #1, $2", 80, 70),
    ("cp.async.cg.shared.global.16.s", "cp.async.cg.shared.global [$0], [$1], 16, $2", 80, 70),
    ("cp.async.(commit.group=commit_group|wait.group=wait_group|wait.all=wait_all)", "cp.async.#1", 80, 70),
    ("cp.async.bulk.(commit.group=commit_group|wait.group=wait_group|wait.group.read=wait_group.read)", "cp.async.bulk.#1", 90, 80),
    ("st.bulk(.shared.cta=.shared::cta|)", "st.bulk#1 [$0], $1, $2", 100, 86),
    ("clusterlaunchcontrol.try_cancel.async.shared", "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [$0], [$1]", 100, 86),
    ("cp.async.mbarrier.arrive(.noinc|)(.shared|)", "cp.async.mbarrier.arrive#1#2.b64 [$0]", 80, 70),

    ("mbarrier.init(.shared|)", "mbarrier.init#1.b64 [$0], $1", 80, 70),
    ("mbarrier.inval(.shared|)", "mbarrier.inval#1.b64 [$0]", 80, 70),
    ("mbarrier.arrive(.drop=_drop|)(.shared|)", "mbarrier.arrive#1#2.b64 $0, [$1]", 80, 70),
    ("mbarrier.arrive(.drop=_drop|).noComplete(.shared|)", "mbarrier.arrive#1.noComplete#2.b64 $0, [$1], $2", 80, 70),
    ("mbarrier.test.wait(.shared|)", "mbarrier.test_wait#1.b64 $0, [$1], $2", 80, 70),
    ("mbarrier.(expect|complete).tx.scope.(cta|cluster).space.(cta=|cluster=::cluster)", "mbarrier.#1_tx.relaxed.#2.shared#3.b64 [$0], $1", 90, 80),
    ("mbarrier.arrive(.drop=_drop|)(.expect.tx=.expect_tx|)(.scope.cta=|.scope.cluster=.release.cluster|.relaxed.scope.cta=.relaxed.cta|.relaxed.scope.cluster=.relaxed.cluster).space.cta", "mbarrier.arrive#1#2#3.shared.b64 $0, [$1], $2", 90, 80),
    ("mbarrier.arrive(.drop=_drop|)(.expect.tx=.expect_tx|)(.scope.cta=|.scope.cluster=.release.cluster|.relaxed.scope.cta=.relaxed.cta|.relaxed.scope.cluster=.relaxed.cluster).space.cluster", "mbarrier.arrive#1#2#3.shared::cluster.b64 _, [$0], $1", 90, 80),
    ("mbarrier.(test|try).wait(.parity|)(.scope.cta=|.scope.cluster=.acquire.cluster|.relaxed.scope.cta=.relaxed.cta|.relaxed.scope.cluster=.relaxed.cluster).space.cta", "mbarrier.#1_wait#2#3.shared.b64 $0, [$1], $2", 90, 80),
    ("mbarrier.try.wait(.parity|).tl(.scope.cta=|.scope.cluster=.acquire.cluster|.relaxed.scope.cta=.relaxed.cta|.relaxed.scope.cluster=.relaxed.cluster).space.cta", "mbarrier.try_wait#1#2.shared.b64 $0, [$1], $2, $3", 90, 80),

    ("ldmatrix.sync.aligned.m8n8.x1(.trans|).b16*", "ldmatrix.sync.aligned.m8n8.x1#1@.b16 {$0}, [$1]", 75, 65),
    ("ldmatrix.sync.aligned.m8n8.x2(.trans|).b16*", "ldmatrix.sync.aligned.m8n8.x2#1@.b16 {$0, $1}, [$2]", 75, 65),
    ("ldmatrix.sync.aligned.m8n8.x4(.trans|).b16*", "ldmatrix.sync.aligned.m8n8.x4#1@.b16 {$0, $1, $2, $3}, [$4]", 75, 65),
    ("stmatrix.sync.aligned.m8n8.x1(.trans|).b16*", "stmatrix.sync.aligned.m8n8.x1#1@.b16 [$0], {$1}", 90, 78),
    ("stmatrix.sync.aligned.m8n8.x2(.trans|).b16*", "stmatrix.sync.aligned.m8n8.x2#1@.b16 [$0], {$1, $2}", 90, 78),
    ("stmatrix.sync.aligned.m8n8.x4(.trans|).b16*", "stmatrix.sync.aligned.m8n8.x4#1@.b16 [$0], {$1, $2, $3, $4}", 90, 78),

    ("prefetch(.global|.local|).(L1|L2)", "prefetch#1.#2 [$0]", 0, 0),
    ("prefetch.global.L2.evict.(last|normal)", "prefetch.global.L2::evict_#1 [$0]", 80, 74),
    ("prefetch.tensormap*", "prefetch@.tensormap [$0]", 90, 80),
    ("prefetchu.L1", "prefetchu.L1 [$0]", 0, 0),
    ("applypriority(.global|).L2.evict.normal", "applypriority#1.L2::evict_normal [$0], $1", 80, 74),
    ("discard(.global|).L2", "discard#1.L2 [$0], $1", 80, 74),
    ("griddepcontrol.(launch.dependents=launch_dependents|wait)", "griddepcontrol.#1", 90, 78),
    ("nanosleep", "nanosleep.u32", 70, 63),
    ("pm.event.mask", "pmevent.mask", 0, 0),
    ("exit", "exit", 0, 0),
];

#[cfg(test)]
mod tests {
    use super::*;

    /// Every name that a pattern stands for, with one ending for its `*`.
    fn names(pattern: &str) -> Vec<String> {
        let Some((before, rest)) = pattern.split_once('(') else {
            return vec![pattern.replace('*', ""), pattern.replace('*', ".p0")];
        };
        let (group, after) = rest.split_once(')').unwrap();
        let choices = group.split('|').map(|choice| choice.split('=').next().unwrap());
        choices.flat_map(|choice| names(after).into_iter().map(move |end| format!("{before}{choice}{end}"))).collect()
    }

    #[test]
    fn a_row_is_never_ruled_out_for_a_name_of_its_own() {
        for pattern in (0..ROW_COUNT).filter_map(row).map(|(row, _)| row.0).chain(["a*", "(|x=y)(b|cd)e"]) {
            for name in names(pattern) {
                assert!(captures(pattern, &name).is_some(), "{name}");
                assert!(Starts::of(pattern).admits(Starts::of_name(&name)), "{name}");
            }
        }
        assert!(!Starts::of("f(min=x|max)").admits(Starts::of_name("fx")));
    }
}
