//! Tells the linker and the assembler which extensions the code needs.

use tenon_sdk::{Output, SectionFlags};

use super::frame::STACK_ALIGNMENT;
use crate::RiscV;
use crate::extensions::{Extensions, RV64GC, is_among, isa_string};

/// The extensions that the GNU assembler has known since 2.40. It refuses any other name, so text mentions a later
/// extension only where it may be needed.
const ESTABLISHED: &str = "i m a f d q c h v svinval x* zawrs zba zbb zbc zbk* zbs zfh zfhmin zicbo* zicsr zifencei \
    zihintpause zk* ztso zve* zvl*";
/// The later extensions that have instructions.
const LATER: &str = "p smctr smrnmi ssctr zabha zacas zalasr zcb zcmop zfa zfbfmin zibi zicfiss zicond zihintntl zimop \
    zvb* zvf* zvkb zvkg* zvkn* zvks* zvq*";

/// The number of the module's that is 1 if the linker may relax any function.
pub(super) const RELAXES: u32 = 0;

/// The type of `.riscv.attributes`, and its tags.
const ATTRIBUTES: u32 = 0x7000_0003;
const WHOLE_FILE: u8 = 1;
const STACK_ALIGN: u8 = 4;
const ARCH: u8 = 5;

/// Whether the text of the current function has switched the later extensions on.
#[derive(Default)]
struct HasLater(bool);

fn enable<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let list: String = names.map(|name| format!(", +{name}")).collect();
    if list.is_empty() { list } else { format!("\t.option arch{list}\n") }
}

/// In text: the directives that a function needs beyond the module's, which a `.option pop` must end.
pub(crate) fn function_options(own: &Extensions, module: &Extensions, relaxes: bool) -> Option<String> {
    let own = || own.names().filter(|name| !is_among(name, RV64GC));
    let mut more = enable(own().filter(|name| !module.has(name) && is_among(name, ESTABLISHED)));
    more += if relaxes { "" } else { "\t.option norelax\n" };
    (!more.is_empty() || own().any(|name| is_among(name, LATER))).then(|| format!("\t.option push\n{more}"))
}

impl RiscV {
    /// A function's own extensions are left out: the program may call it only once it has looked for them.
    pub(crate) fn of_module(&self) -> impl Iterator<Item = &str> {
        self.extensions.names().chain(self.module_extensions.names())
    }

    pub(super) fn write_attributes(&self, output: &mut Output<'_>) {
        if output.is_object() {
            return self.write_attribute_section(output);
        }
        let isa = isa_string(self.of_module().chain(["zifencei"]).filter(|name| is_among(name, ESTABLISHED)));
        write!(output, "\t.attribute arch, \"{isa}\"\n\t.attribute stack_align, {STACK_ALIGNMENT}\n");
        if !output.module_assembly().is_empty() {
            output.write(enable(self.of_module().filter(|name| is_among(name, LATER))));
        }
        // Between the functions it must be on, or the assembler would not have the linker align them again.
        let relax = if output.raise(RELAXES, self.has.relaxation.into()) != 0 { "relax" } else { "norelax" };
        let pic = if self.is_position_independent { "pic" } else { "nopic" };
        write!(output, "\t.option {relax}\n\t.option {pic}\n");
    }

    /// A version, then the vendor's part, which holds the part for the file. Each part counts its own header.
    fn write_attribute_section(&self, output: &mut Output<'_>) {
        let tags =
            [&[STACK_ALIGN, STACK_ALIGNMENT as u8, ARCH], isa_string(self.of_module()).as_bytes(), &[0]].concat();
        let length = |header: u32| (header + tags.len() as u32).to_le_bytes();
        // An earlier host cannot write the section, and linkers do without it.
        if output.typed_section(".riscv.attributes", SectionFlags::UNLOADED, ATTRIBUTES).is_ok() {
            output.data(&[&b"A"[..], &length(15), b"riscv\0", &[WHOLE_FILE], &length(5), &tags].concat());
            output.function_section();
        }
    }

    /// In text: switches the later extensions on for the rest of the function, ahead of an instruction.
    pub(super) fn enable_later_extensions(&self, output: &mut Output<'_>) {
        if !std::mem::replace(&mut output.state::<HasLater>().0, true) {
            let directive = enable(self.extensions.names().filter(|name| is_among(name, LATER)));
            directive.strip_prefix('\t').into_iter().for_each(|line| write!(output, "{line}\t"));
        }
    }
}
