//! CPUs, features and what is refused.

use tenon::FileType;
use tenon_testing::{Bench, options};

use crate::X86;

/// The code of each shows that a feature is on.
const PROBES: &str = "
    define i64 @bits(i64 %a, i64 %b, ptr %p) {
      %ones = call i64 @llvm.ctpop.i64(i64 %a)
      %zeros = call i64 @llvm.ctlz.i64(i64 %ones, i1 false)
      %shifted = lshr i64 %zeros, %b
      %less = add i64 %shifted, -1
      %cleared = and i64 %less, %shifted
      %loaded = load i64, ptr %p
      %swapped = call i64 @llvm.bswap.i64(i64 %loaded)
      %sum = add i64 %cleared, %swapped
      call void @llvm.prefetch.p0(ptr %p, i32 1, i32 3, i32 1)
      ret i64 %sum
    }
    define void @wide(ptr %p) {
      cmpxchg ptr %p, i128 0, i128 1 seq_cst seq_cst
      ret void
    }
    define i32 @reals(half %h, ptr %p) {
      %single = fpext half %h to float
      %whole = call float @llvm.floor.f32(float %single)
      %extended = fpext float %whole to x86_fp80
      %other = load x86_fp80, ptr %p
      %sum = fadd x86_fp80 %extended, %other
      %number = fptosi x86_fp80 %sum to i32
      ret i32 %number
    }";
const SIGNS: [&str; 10] =
    ["popcnt", "lzcnt", "shrx", "blsr", "prefetchw", "cmpxchg16b", "vcvtph2ps", "roundss", "vroundss", "fisttp"];

#[test]
fn each_cpu_has_the_features_that_llc_gives_it() {
    let bench = Bench::new(X86);
    let manifest = include_str!("../../manifest.toml");
    let cpus = manifest.split_once("cpus = [").unwrap().1.split_once(']').unwrap().0.split('"').skip(1).step_by(2);
    let source = bench.write("ll", PROBES);
    for cpu in cpus {
        let mut options = options(2, FileType::Assembly);
        options.cpu = Some(cpu.into());
        let ours = bench.try_tenon(&source, &options).map_err(|error| error.to_string());
        let arguments = ["-O1", "-mtriple=x86_64-linux-gnu", "-o", "-", "-mcpu", cpu];
        let theirs = std::process::Command::new("llc-22").args(arguments).arg(&source).output().unwrap();
        if !theirs.status.success() {
            assert!(ours.unwrap_err().contains("64-bit"), "{cpu}");
            continue;
        }
        let signs = |text: Vec<u8>| {
            let text = String::from_utf8(text).unwrap().replace("vcvtsh2ss", "vcvtph2ps");
            SIGNS.into_iter().filter(|sign| text.contains(sign)).collect::<Vec<_>>()
        };
        assert_eq!(signs(ours.unwrap()), signs(theirs.stdout), "{cpu}");
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let bench = Bench::new(X86);
    let featured = |features: &str| format!(r#"define void @f() "target-features"="{features}" {{ ret void }}"#);
    let mut rows: Vec<_> =
        ["retpoline-indirect-calls", "lvi-cfi", "seses", "harden-sls-ret", "soft-float", "32bit-mode"]
            .map(|feature| (featured(&format!("+{feature}")), feature))
            .into();
    rows.push((featured("-sse"), "SSE2"));
    rows.extend(
        [
            ("define tailcc void @f() { ret void }", "`tailcc`"),
            (r#"define x86_fp80 @f() "target-features"="-x87" { ret x86_fp80 poison }"#, "x87"),
            ("define void @f(ptr addrspace(256) %p) { store atomic i128 0, ptr addrspace(256) %p seq_cst, align 16 ret void }", "atomic_store"),
            ("define win64cc void @f() { musttail call win64cc void @f() ret void }", "tail call"),
        ]
        .map(|(body, message)| (body.into(), message)),
    );
    for (body, message) in rows {
        let error = bench.try_tenon(&bench.write("ll", body), &options(2, FileType::Object)).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    bench.tenon(&bench.write("ll", featured("+retpoline,-retpoline,-soft-float")), &options(2, FileType::Object));
}
