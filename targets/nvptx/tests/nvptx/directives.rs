//! What is refused, and the directives and forms that only ptxas can check.

use crate::tools::Module;

fn function(body: &str) -> Module {
    Module::text(&format!("define void @f(ptr %p, float %x, i32 %n) {{\n{body}\nret void\n}}")).features("")
}

#[test]
fn a_refusal_names_what_is_missing() {
    let redux = "call i32 @llvm.nvvm.redux.sync.add(i32 %n, i32 -1)";
    let alloca = "%a = alloca i8, i32 %n\nstore ptr %a, ptr %p";
    for (module, complaint) in [
        (function(redux).cpu("sm_75"), "llvm.nvvm.redux.sync.add needs sm_80 or later, and the target is sm_75"),
        (function(alloca).features("+ptx70"), "needs PTX 7.3 (+ptx73), and PTX 7.0 was chosen"),
        (function(alloca).cpu("sm_50"), "needs sm_52"),
        (function("call void @llvm.nvvm.wgmma.fence.sync.aligned()").cpu("sm_90"), "needs sm_90a"),
        (function("fence syncscope(\"cluster\") acquire"), "the cluster scope needs sm_90"),
        (
            function("call void @llvm.nvvm.tcgen05.wait.ld()").cpu("sm_120a"),
            "needs sm_100a, sm_101a, sm_103a, sm_110a or",
        ),
        (function("call i32 @llvm.nvvm.txq.width(i32 0)"), "llvm.nvvm.txq.width is declared with the wrong type"),
        (function("call i32 @llvm.nvvm.sust.b.1d.i32.trap(i64 0, i32 0, i32 0)"), "declared with the wrong type"),
        (
            function("call {i32, i32, i32, i32} @llvm.nvvm.tex.unified.1d.v4s32.s32(i64 0, i32 0)").for_opencl(),
            "takes no sampler",
        ),
        (
            function("call void @llvm.nvvm.tensormap.replace.fill.mode.p1(ptr addrspace(1) null, i32 %n)")
                .cpu("sm_90a"),
            "must be a constant from 0 to 1",
        ),
        (function("call double @llvm.nvvm.lg2.approx.d(double 1.0)"), "llvm.nvvm.lg2.approx.d"),
        (function("call bfloat @llvm.nvvm.fmax.ftz.bf16(bfloat 1.0, bfloat 1.0)"), "llvm.nvvm.fmax.ftz.bf16"),
        (function("call double @llvm.nvvm.add.rn.ftz.d(double 1.0, double 1.0)"), "llvm.nvvm.add.rn.ftz.d"),
        (function("call void @llvm.nvvm.no.such.thing()"), "llvm.nvvm.no.such.thing"),
        (function("call i32 @llvm.nvvm.shfl.sync.up.i32(i32 %n)"), "declared with the wrong type"),
        (function("%s = call float @llvm.sin.f32(float %x)\nstore float %s, ptr %p"), "`__nv_sinf`"),
        (function("store i8 0, ptr addrspace(4) null"), "constant memory cannot be written"),
        (Module::text("define ptx_kernel i32 @f() { ret i32 0 }"), "a kernel can neither return a value"),
        (Module::text("@s = addrspace(3) global i32 1"), "`s` is in shared memory"),
        (
            Module::text("@s = addrspace(3) global i8 undef\n@p = global ptr addrspace(3) @s"),
            "address of shared memory",
        ),
        (Module::text("define void @f() sspreq { ret void }"), "PTX has no stack protector"),
        (Module::text("@a = global ptr @b\n@b = global ptr @a"), "the cycle of initializers"),
        (Module::text("target triple = \"nvptx-nvidia-cuda\""), "32-bit PTX is not supported"),
    ] {
        let error = module.compile(2).expect_err(complaint);
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn each_architecture_gets_the_version_that_llc_gives_it() {
    let header = |ptx: String| {
        ptx.lines().filter(|line| line.starts_with(".version") || line.starts_with(".target")).collect::<String>()
    };
    for cpu in [
        "sm_50", "sm_52", "sm_53", "sm_61", "sm_70", "sm_72", "sm_75", "sm_80", "sm_86", "sm_87", "sm_89", "sm_90",
        "sm_90a", "sm_100", "sm_100f", "sm_103a", "sm_120",
    ] {
        let module = function("store float %x, ptr %p").cpu(cpu);
        assert_eq!(header(module.assembled(2)), header(module.llc()));
    }
    // These are newer than the tests' ptxas.
    for cpu in ["sm_88", "sm_110f"] {
        let module = function("store float %x, ptr %p").cpu(cpu);
        assert_eq!(header(module.compile(2).unwrap()), header(module.llc()));
    }
}

#[test]
fn the_version_rises_to_what_the_module_needs() {
    assert!(function("%a = alloca i8, i32 %n\nstore ptr %a, ptr %p").assembled(2).contains(".version 7.3"));
}

#[test]
fn launch_bounds_in_every_spelling() {
    let ptx = Module::text(
        r#"define ptx_kernel void @new() "nvvm.reqntid"="8,4" "nvvm.maxnreg"="64" "nvvm.cluster_dim"="2,1,1" { ret void }
           define void @old() { ret void }
           @taken = global ptr @old
           !nvvm.annotations = !{!0, !1}
           !0 = !{ptr @old, !"kernel", i32 1, !"maxntidx", i32 128}
           !1 = !{ptr @old, !"maxntidz", i32 2, !"minctasm", i32 3}"#,
    );
    let ptx = ptx.cpu("sm_90").assembled(2);
    assert!(
        ptx.contains(".entry new()\n.reqntid 8, 4\n.maxnreg 64\n.explicitcluster\n.reqnctapercluster 2, 1, 1\n"),
        "{ptx}"
    );
    assert!(ptx.contains(".entry old()\n.maxntid 128, 1, 2\n.minnctapersm 3\n"), "{ptx}");
}

fn kernel(attributes: &str) -> Module {
    Module::text(&format!("define ptx_kernel void @k() {attributes} {{ ret void }}")).features("")
}

fn annotated(source: &str, annotation: &str) -> Module {
    Module::text(&format!("{source}\n!nvvm.annotations = !{{!0}}\n!0 = !{{{annotation}}}"))
}

#[test]
fn a_cluster_bound_is_stated_where_ptx_allows_it() {
    let old = annotated("define void @k() { ret void }", r#"ptr @k, !"kernel", i32 1, !"cluster_max_blocks", i32 4"#);
    for (module, directives) in [
        (old.cpu("sm_90"), "\n.maxclusterrank 4"),
        (kernel(r#""nvvm.maxclusterrank"="4""#), ""),
        (
            kernel(r#""nvvm.maxclusterrank"="0" "nvvm.minctasm"="0" "nvvm.maxntid"="0x20""#).cpu("sm_90"),
            "\n.maxntid 32",
        ),
        (
            kernel(r#""nvvm.maxclusterrank"="4" "nvvm.cluster_dim"="2,2""#).cpu("sm_90"),
            "\n.explicitcluster\n.reqnctapercluster 2, 2",
        ),
        (
            kernel(r#""nvvm.maxclusterrank"="4" "nvvm.cluster_dim"="0,0,0""#).cpu("sm_90"),
            "\n.explicitcluster\n.maxclusterrank 4",
        ),
    ] {
        let ptx = module.assembled(2);
        assert!(ptx.contains(&format!(".entry k(){directives}\n{{")), "{ptx}");
    }
    // This is newer than the tests' ptxas.
    let module = kernel(r#""nvvm.blocksareclusters" "nvvm.reqntid"="32" "nvvm.cluster_dim"="2""#).cpu("sm_90");
    let ptx = module.compile(2).unwrap();
    assert!(ptx.contains(".version 9.0") && ptx.contains("\n.blocksareclusters\n.reqnctapercluster 2\n"), "{ptx}");
}

#[test]
fn a_property_that_cannot_be_honoured_is_refused_by_name() {
    let (variable, function) = ("@v = global i64 0", "define ptx_kernel void @k(i64 %image) { ret void }");
    for (module, complaint) in [
        (kernel(r#""nvvm.blocksareclusters""#), "nvvm.blocksareclusters needs sm_90"),
        (kernel(r#""nvvm.blocksareclusters""#).cpu("sm_90"), "needs nvvm.reqntid and nvvm.cluster_dim"),
        (kernel(r#""nvvm.cluster_dim"="2""#), "nvvm.cluster_dim needs sm_90"),
        (kernel(r#""nvvm.cluster_dim"="4,2" "nvvm.maxclusterrank"="4""#).cpu("sm_90"), "has 8 blocks"),
        (kernel(r#""nvvm.reqntid"="1,2,3,4""#), "nvvm.reqntid is"),
        (annotated("@v = global i64 7", r#"ptr @v, !"sampler", i32 1"#).for_opencl(), "has a mode that PTX lacks"),
        (annotated(variable, r#"ptr @v, !"unified", !{i64 1, i64 2}"#), "nvvm.unified on `v`"),
        (annotated(function, r#"ptr @k, !"rdoimage", i32 1"#), "nvvm.rdoimage names parameter 1"),
        (annotated(function, r#"ptr @k, !"align", i32 65539"#), "alignment 3 is not a power of two"),
        (annotated(function, r#"ptr @k, !"align", i32 131088"#), "parameter 2 of 1"),
    ] {
        let error = module.compile(2).expect_err(complaint);
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn stated_alignments_of_parameters_are_those_of_llc() {
    let source = "declare { i32, i32 } @far({ i32, i32 }, <4 x float> alignstack(4))
                  define ptx_kernel void @k(i32 %n, { i32, i32 } %pair, ptr %f, { i32, i32 } alignstack(2) %packed) {
                    %a = call { i32, i32 } %f({ i32, i32 } %pair), !callalign !{i32 8, i32 65600}
                    %b = call { i32, i32 } @far({ i32, i32 } %packed, <4 x float> zeroinitializer), !callalign !{i32 64}
                    ret void
                  }
                  !nvvm.annotations = !{!0, !1}
                  !0 = !{ptr @k, !\"align\", i32 131088}
                  !1 = !{ptr @far, !\"align\", i32 16, !\"align\", i32 65568}";
    let alignments = |ptx: String| -> Vec<_> {
        ptx.split(".param .align ").skip(1).map(|rest| rest.split(' ').next().unwrap().to_owned()).collect()
    };
    let module = Module::text(source);
    assert_eq!(alignments(module.compile(2).unwrap()), alignments(module.llc()));
}

#[test]
fn a_common_variable_stays_common() {
    assert!(Module::text("@c = common addrspace(1) global i32 0").assembled(2).contains(".common .global"));
}

#[test]
fn a_loop_that_must_stay_rolled_says_so_at_its_head() {
    let module = Module::text(
        r#"define void @f(ptr %p) {
             br label %loop
           loop:
             %done = load volatile i1, ptr %p
             br i1 %done, label %end, label %loop, !llvm.loop !0
           end:
             ret void
           }
           !0 = distinct !{!0, !1}
           !1 = !{!"llvm.loop.unroll.disable"}"#,
    );
    assert_eq!(module.assembled(2).matches(":\n\t.pragma \"nounroll\";").count(), 1);
}

#[test]
fn line_tables_leave_the_optimizer_on() {
    let ptx = Module::file("triton-add.ll").assembled(2);
    assert!(ptx.contains(".loc") && ptx.contains(".file") && !ptx.contains("debug"), "{ptx}");
}

#[test]
fn aliases_and_wide_assembly_operands_assemble() {
    let module = Module::text(
        r#"define void @copy(ptr %p) {
             %a = load i128, ptr %p
             %b = call i128 asm "mov.b128 $0, $1;", "=q,q"(i128 %a)
             store i128 %b, ptr %p
             ret void
           }
           @other = alias void(ptr), ptr @copy"#,
    );
    let ptx = module.features("").assembled(2);
    assert!(ptx.contains(".version 8.3") && ptx.contains(".alias other, copy;"), "{ptx}");
}

#[test]
fn tensor_core_loads_use_the_space_that_was_inferred() {
    let ptx = Module::file("wmma-mma.cu").assembled(2);
    assert!(ptx.contains("wmma.load.a.sync.aligned.row.m16n16k16.global.f16"), "{ptx}");
}
