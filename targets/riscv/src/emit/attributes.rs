//! Tells the linker and the assembler which extensions the code needs.

use tenon_sdk::Output;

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

/// Whether the text of the current function has switched the later extensions on.
#[derive(Default)]
struct HasLater(bool);

fn enable<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let list: String = names.map(|name| format!(", +{name}")).collect();
    if list.is_empty() { list } else { format!("\t.option arch{list}\n") }
}

/// In text: the directives that a function needs beyond the module's, which a `.option pop` must end.
pub(crate) fn function_options(own: &Extensions, module: &Extensions) -> Option<String> {
    let own = || own.names().filter(|name| !is_among(name, RV64GC));
    let more = enable(own().filter(|name| !module.has(name) && is_among(name, ESTABLISHED)));
    (!more.is_empty() || own().any(|name| is_among(name, LATER))).then(|| format!("\t.option push\n{more}"))
}

impl RiscV {
    /// A function's own extensions are left out: the program may call it only once it has looked for them.
    fn of_module(&self) -> impl Iterator<Item = &str> {
        self.extensions.names().chain(self.module_extensions.names())
    }

    pub(super) fn write_attributes(&self, output: &mut Output<'_>) {
        if !output.is_object() {
            let isa = isa_string(self.of_module().chain(["zifencei"]).filter(|name| is_among(name, ESTABLISHED)));
            write!(output, "\t.attribute arch, \"{isa}\"\n\t.attribute stack_align, {STACK_ALIGNMENT}\n");
            if !output.module_assembly().is_empty() {
                output.write(enable(self.of_module().filter(|name| is_among(name, LATER))));
            }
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
