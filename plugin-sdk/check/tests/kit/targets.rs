//! The targets that ship pass the kit, with their code run.

use tenon::{Compiler, FileType, Options};
use tenon_check::Check;

use crate::{load, options, passes};

fn under_qemu<'a>(compiler: &'a Compiler, options: Options, qemu: &str) -> Check<'a> {
    let link = "{arch}-linux-gnu-gcc -static {file} -lm -latomic -o {program}";
    Check::new(compiler).options(options).command(&format!("{link} && {qemu} {{program}}"))
}

#[test]
fn powerpc64le_passes() {
    let options = options("powerpc64le-unknown-linux-gnu", FileType::Object);
    passes(&under_qemu(&load("powerpc"), options, "qemu-ppc64le -cpu power8").run(), 7000);
}

// The libraries of big-endian PowerPC do not have fp128.
#[test]
fn powerpc64_passes() {
    let options = options("powerpc64-unknown-linux-gnu", FileType::Assembly);
    passes(&under_qemu(&load("powerpc"), options, "qemu-ppc64 -cpu power8").skip("fp128").run(), 6000);
}

#[test]
fn powerpc_passes() {
    let mut options = options("powerpc-unknown-linux-gnu", FileType::Object);
    options.cpu = Some("g4".into());
    passes(&under_qemu(&load("powerpc"), options, "qemu-ppc -cpu g4").skip("fp128").run(), 5000);
}

#[test]
fn riscv_passes() {
    let options = options("riscv64-unknown-linux-gnu", FileType::Object);
    passes(&under_qemu(&load("riscv"), options, "qemu-riscv64").run(), 5000);
}

#[test]
fn nvptx_passes() {
    let simulate = |_: &str, file: &[u8]| {
        let mut machine = ptx_run::Machine::load(&String::from_utf8_lossy(file)).map_err(|error| error.to_string())?;
        machine.call("main", &[]).map_err(|error| error.to_string())?;
        Ok(machine.take_output())
    };
    let (compiler, mut options) = (load("nvptx"), options("nvptx64-nvidia-cuda", FileType::Assembly));
    options.cpu = Some("sm_90".into());
    passes(&Check::new(&compiler).options(options).runner(simulate).run(), 7000);
}
