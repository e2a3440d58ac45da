//! The targets that ship pass the kit, with their code run.

use tenon::FileType;
use tenon_check::Check;

use crate::{load, options, passes};

fn passes_under_qemu(plugin: &str, architecture: &str, qemu: &str, file_type: FileType) {
    let link = "{arch}-linux-gnu-gcc -static {file} -lm -latomic -o {program}";
    let (compiler, options) = (load(plugin), options(&format!("{architecture}-unknown-linux-gnu"), file_type));
    passes(&Check::new(&compiler).options(options).command(&format!("{link} && {qemu} {{program}}")).run(), 4000);
}

#[test]
fn powerpc64le_passes() {
    passes_under_qemu("powerpc", "powerpc64le", "qemu-ppc64le -cpu power8", FileType::Object);
}

#[test]
fn powerpc64_passes() {
    passes_under_qemu("powerpc", "powerpc64", "qemu-ppc64 -cpu power8", FileType::Assembly);
}

#[test]
fn powerpc_passes() {
    passes_under_qemu("powerpc", "powerpc", "qemu-ppc -cpu g4", FileType::Object);
}

#[test]
fn riscv_passes() {
    passes_under_qemu("riscv", "riscv64", "qemu-riscv64", FileType::Object);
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
    passes(&Check::new(&compiler).options(options).runner(simulate).run(), 4000);
}
