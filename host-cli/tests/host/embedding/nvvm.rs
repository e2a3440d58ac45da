//! The stand-in for libNVVM, under NVIDIA's own header and under numba-cuda.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use ptx_run::{Grid, Machine};

use super::{ROOT, blocks, variable};
use crate::{Folder, plugin, ptxas, succeeds};

/// A folder that is the prefix of the library, and NVIDIA's folder `nvvm`.
fn installed() -> (Folder, PathBuf) {
    let folder = Folder::new();
    fs::create_dir_all(folder.path("lib/tenon-nvvm")).unwrap();
    symlink(plugin("nvvm"), folder.path("lib/tenon-nvvm/libnvvm.so.4")).unwrap();
    (folder, Path::new(&variable("LIBDEVICE")).ancestors().nth(2).unwrap().into())
}

#[test]
fn each_option_is_honoured_or_refused_by_name() {
    let (folder, nvidia) = installed();
    let (source, include) =
        (format!("{ROOT}/framework/nvvm/tests/client.c"), format!("-I{}/include", nvidia.display()));
    let library = ["lib/tenon-nvvm/libnvvm.so.4", "-Wl,-rpath,$ORIGIN/lib/tenon-nvvm"];
    succeeds(folder.command("gcc", &[&[&source, &include, "-o", "client"][..], &library].concat()));
    folder.write(
        "a.ll",
        r#"@question = private constant [11 x i8] c"__CUDA_FTZ\00"
        declare i32 @__nvvm_reflect(ptr)
        declare float @root(float)
        define ptx_kernel void @first(ptr %p, float %a, float %b) {
          %quotient = fdiv float %a, %b
          %root = call float @root(float %quotient)
          %product = fmul float %root, %a
          %sum = fadd float %product, %b
          store volatile float %sum, ptr %p
          %answer = call i32 @__nvvm_reflect(ptr @question)
          %mark = add i32 %answer, 7000
          store volatile i32 %mark, ptr %p
          ret void
        }"#,
    );
    folder.write(
        "b.ll",
        "define void @second() { ret void }\n!nvvm.annotations = !{!0}\n!0 = !{ptr @second, !\"kernel\", i32 1}",
    );
    folder.write("lazy.ll", "define float @root(float %a) { %b = call float @llvm.sqrt.f32(float %a)\nret float %b }\ndefine void @unused() { ret void }");
    folder.write("bad.ll", "define void @f() {\n  ret i32 0\n}");
    let all = "a.ll b.ll lazy.ll";
    for (options, modules, words) in [
        (
            "",
            all,
            "NVVM_SUCCESS|.target sm_75|.visible .entry first|.visible .entry second|div.rn.f32|sqrt.rn.f32|fma.rn.f32|7000|!unused|!call",
        ),
        ("-arch=compute_90a -maxreg=40 -split-compile=2 -generate-line-info", all, ".target sm_90a|.maxnreg 40"),
        (
            "-ftz=1 -prec-div=0 -prec-sqrt=0 -fma=0",
            all,
            "div.full.ftz.f32|sqrt.approx.ftz.f32|mul.rn.ftz.f32|7001|!fma",
        ),
        ("-opt=0", all, "NVVM_SUCCESS|call"),
        ("-gen-lto", all, "NVVM_ERROR_INVALID_OPTION|`-gen-lto`"),
        ("-jump-table-density=50", all, "NVVM_ERROR_INVALID_OPTION|`-jump-table-density=50`"),
        ("-opt=2", all, "NVVM_ERROR_INVALID_OPTION|`-opt=2` takes 0 or 3"),
        ("-arch=compute_7", all, "NVVM_ERROR_INVALID_OPTION|sm_7"),
        ("", "b.ll b.ll", "NVVM_ERROR_INVALID_IR|@second is defined in an earlier module"),
        ("", "bad.ll", "NVVM_ERROR_INVALID_IR|bad.ll:2:3"),
        ("", "", "NVVM_ERROR_NO_MODULE_IN_PROGRAM"),
    ] {
        let arguments: Vec<_> = options.split_whitespace().chain(modules.split_whitespace()).collect();
        let said = succeeds(folder.command(folder.path("client"), &arguments));
        for word in words.split('|') {
            assert_eq!(
                said.contains(word.trim_start_matches('!')),
                !word.starts_with('!'),
                "{options}: {word} in\n{said}"
            );
        }
    }
}

#[test]
fn numba_compiles_kernels_that_run_right() {
    let (folder, _) = installed();
    let script = blocks("nvvm", "sh")[0]
        .replace("python kernels.py", &format!("python3 -B '{ROOT}/framework/nvvm/tests/kernels.py' ."));
    let mut shell = folder.command("bash", &["-ec", &script]);
    shell
        .env("PREFIX", folder.path(""))
        .env("CUDA_HOME", variable("PYTHON_TOOLS") + "/cuda-home")
        .env("PYTHONPATH", variable("PYTHON_TOOLS"));
    let printed = succeeds(shell);
    let (kernels, libraries) = printed.trim().rsplit_once('\n').unwrap();
    assert!(Path::new(libraries) == plugin("nvvm") && kernels.lines().count() >= 12, "{printed}");

    let numbers =
        |bytes: Vec<u8>| bytes.as_chunks().0.iter().map(|&number| f64::from_le_bytes(number)).collect::<Vec<_>>();
    for name in kernels.lines().map(|line| line.split(' ').next().unwrap()) {
        let ptx = folder.read(&format!("{name}.ptx"));
        succeeds(folder.command(ptxas(), &["-arch=sm_80", &format!("{name}.ptx"), "-o", "out.cubin"]));
        assert_eq!(ptx.contains(", debug"), name == "debugged");
        let mut machine = Machine::load(&ptx).unwrap_or_else(|error| panic!("{name}: {error}"));
        let arrays = [vec![0; 512], fs::read(folder.path("x")).unwrap()].map(|bytes| machine.allocate(&bytes).unwrap());
        // An array is two owners, its count, the size of an element, its address, its shape and its stride.
        let arguments = arrays.map(|address| [0, 0, 64, 8, address, 64, 8].map(u64::to_le_bytes));
        let arguments: Vec<_> = arguments.as_flattened().iter().map(|argument| &argument[..]).collect();
        let entry = ptx.split(".entry ").nth(1).unwrap().split('(').next().unwrap();
        machine.launch(entry, Grid::linear(1, 64), &arguments).unwrap_or_else(|error| panic!("{name}: {error}"));
        let tolerance = if name == "hurried" { 1e-5 } else { 1e-12 };
        let expected = numbers(fs::read(folder.path(&format!("{name}.expected"))).unwrap());
        for (found, expected) in numbers(machine.read(arrays[0], 512).unwrap()).into_iter().zip(expected) {
            assert!((found - expected).abs() <= tolerance * expected.abs().max(1.0), "{name}: {found}, not {expected}");
        }
    }
}
