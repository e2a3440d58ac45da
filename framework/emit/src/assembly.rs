//! GNU assembly text for ELF.

use tenon_abi::{Declaration, SectionFlags, UnwindRule};

use crate::Emitter;
use crate::sections::SectionKind;
use crate::sink::{Expression, Fact, Handler, LocalKind, Name, Section, Sink};

/// A run of zeros this long is worth a directive of its own.
const ZERO_RUN: usize = 16;
const BYTES_PER_LINE: usize = 256;
/// `DW_EH_PE_pcrel | DW_EH_PE_sdata4`, without and with `DW_EH_PE_indirect`.
pub(crate) const RELATIVE: u8 = 0x1b;
pub(crate) const INDIRECT: u8 = 0x9b;

/// A part of the output, as text.
pub(crate) struct Assembly<'a> {
    pub emitter: &'a Emitter<'a>,
    pub text: Vec<u8>,
}

/// Appends `bytes` between double quotes, with the escapes of a string.
pub(crate) fn write_string(text: &mut Vec<u8>, bytes: &[u8]) {
    text.push(b'"');
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend([b'\\', byte]),
            b' '..=b'~' => text.push(byte),
            _ => text.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
        }
    }
    text.push(b'"');
}

/// Whether the assembler reads `name` as one name without quotes.
fn is_plain(name: &[u8]) -> bool {
    name.iter().all(|&byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$'))
        && !matches!(name, [] | [b'.'] | [b'0'..=b'9' | b'$', ..])
}

impl<'a> Assembly<'a> {
    pub fn new(emitter: &'a Emitter<'a>, text: Vec<u8>) -> Self {
        Self { emitter, text }
    }

    #[inline]
    pub fn write(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.text.extend_from_slice(text.as_ref());
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.write(itoa::Buffer::new().format(number))
    }

    pub fn string(&mut self, bytes: &[u8]) -> &mut Self {
        write_string(&mut self.text, bytes);
        self
    }

    /// A symbol's name has no escapes but for the quote and the backslash.
    fn quoted(&mut self, name: &[u8]) -> &mut Self {
        if self.emitter.has_own_syntax() || is_plain(name) {
            return self.write(name);
        }
        self.text.push(b'"');
        for &byte in name {
            self.text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        self.write("\"")
    }

    #[inline]
    pub fn name(&mut self, name: Name<'_>) -> &mut Self {
        let emitter = self.emitter;
        match name {
            Name::Global(global) => self.quoted(emitter.name(global)),
            Name::LocalAlias(global) => self.quoted(&emitter.local_alias(global)),
            Name::External(name) => self.quoted(name),
            Name::Local(kind, function, index) => {
                let function = if kind == LocalKind::DebugSection { function } else { emitter.ordinal(function) };
                let kind = match kind {
                    LocalKind::Label => "B",
                    LocalKind::Pool => "C",
                    LocalKind::JumpTable => "J",
                    LocalKind::BlockAddress => "A",
                    LocalKind::UnwindHeader => "U",
                    LocalKind::Point => "P",
                    LocalKind::DebugSection => "D",
                };
                self.write(emitter.style.private_prefix()).write(kind).number(function).write("_").number(index)
            }
        }
    }

    fn expression(&mut self, value: Expression<'_>) -> &mut Self {
        self.name(value.symbol);
        if let Some(minus) = value.minus {
            self.write("-").name(minus);
        }
        if value.addend != 0 {
            self.write(if value.addend > 0 { "+" } else { "" }).number(value.addend);
        }
        self
    }

    fn directive(&mut self, directive: &str, name: Name<'_>) -> &mut Self {
        self.write("\t").write(directive).write(" ").name(name)
    }
}

impl Sink for Assembly<'_> {
    fn section(&mut self, section: &Section<'_>, alignment: u64) {
        let has = |flag| section.flags.contains(flag);
        let letters = [
            (!has(SectionFlags::UNLOADED), b'a'),
            (has(SectionFlags::WRITABLE), b'w'),
            (has(SectionFlags::CODE), b'x'),
            (section.entry_size != 0, b'M'),
            (has(SectionFlags::STRINGS), b'S'),
            (has(SectionFlags::THREAD_LOCAL), b'T'),
            (section.link.is_some(), b'o'),
            (section.group.is_some(), b'G'),
            (has(SectionFlags::EXCLUDED), b'e'),
            (has(SectionFlags::RETAINED), b'R'),
            (has(SectionFlags::LARGE), b'l'),
        ];
        self.write("\t.section ");
        if is_plain(&section.name) { self.write(&section.name) } else { self.string(&section.name) }.write(",\"");
        self.text.extend(letters.iter().filter(|letter| letter.0).map(|letter| letter.1));
        self.write("\",@").write(SectionKind::of(&section.name, section.flags).name().as_bytes());
        if section.entry_size != 0 {
            self.write(",").number(section.entry_size);
        }
        if let Some(global) = section.link {
            self.write(",").name(Name::Global(global));
        }
        if let Some(group) = section.group {
            let (name, is_comdat) = self.emitter.group(group);
            self.write(",").quoted(&name).write(if is_comdat { ",comdat" } else { "" });
        }
        self.write("\n");
        if alignment > 1 {
            self.write("\t.p2align ").number(alignment.ilog2()).write("\n");
        }
    }

    fn declare(&mut self, name: Name<'_>, fact: Fact<Name<'_>>) {
        match fact {
            Fact::Is(Declaration::GLOBAL) => self.directive(".globl", name),
            Fact::Is(Declaration::WEAK) => self.directive(".weak", name),
            Fact::Is(Declaration::HIDDEN) => self.directive(".hidden", name),
            Fact::Is(Declaration::PROTECTED) => self.directive(".protected", name),
            Fact::Is(Declaration::FUNCTION) => self.directive(".type", name).write(",@function"),
            Fact::Is(Declaration::OBJECT) => self.directive(".type", name).write(",@object"),
            Fact::Is(Declaration::INDIRECT) => self.directive(".type", name).write(",@gnu_indirect_function"),
            Fact::Size(size) => self.directive(".size", name).write(", ").number(size),
            Fact::SizeFrom(start) => self.directive(".size", name).write(", .-").name(start),
            Fact::Equal(None, number) => self.directive(".set", name).write(", ").number(number),
            Fact::Equal(Some(symbol), addend) => {
                self.directive(".set", name).write(", ").expression(Expression { symbol, minus: None, addend })
            }
            Fact::Common { size, alignment } => {
                self.directive(".comm", name).write(",").number(size).write(",").number(alignment)
            }
            Fact::Is(_) | Fact::TargetBits(_) => return,
        }
        .write("\n");
    }

    fn define(&mut self, name: Name<'_>) {
        self.name(name).write(":\n");
    }

    fn bytes(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
            let taken = if zeros >= ZERO_RUN.min(bytes.len()) {
                self.zeros(zeros as u64);
                zeros
            } else {
                let line = &bytes[..bytes.len().min(BYTES_PER_LINE)];
                self.write("\t.ascii ").string(line).write("\n");
                line.len()
            };
            bytes = &bytes[taken..];
        }
    }

    /// The GNU assembler warns if that section is named with its flags.
    fn identify(&mut self, maker: &[u8]) {
        self.write("\t.ident ").string(maker).write("\n");
    }

    fn zeros(&mut self, count: u64) {
        if count > 0 {
            self.write("\t.zero ").number(count).write("\n");
        }
    }

    fn address(&mut self, size: u32, value: Expression<'_>) {
        if size == 1 {
            self.write("\t.byte ")
        } else {
            self.write("\t.").number(size).write("byte ")
        };
        self.expression(value).write("\n");
    }

    fn start_unwind(&mut self, handler: Option<Handler>) {
        self.write("\t.cfi_startproc\n");
        if let Some(Handler { routine, table }) = handler {
            let pointer = self.emitter.personality_pointer(routine);
            self.write("\t.cfi_personality ").number(INDIRECT).write(", ").quoted(&pointer);
            self.write("\n\t.cfi_lsda ").number(RELATIVE).write(", ").name(table).write("\n");
        }
    }

    fn unwind(&mut self, rule: UnwindRule, register: u16, number: i64) {
        let directive = match rule {
            UnwindRule::FRAME_ADDRESS => "\t.cfi_def_cfa ",
            UnwindRule::SAVED_AT => "\t.cfi_offset ",
            UnwindRule::SAVED_IN => "\t.cfi_register ",
            _ => "\t.cfi_restore ",
        };
        self.write(directive).number(register);
        if rule != UnwindRule::RESTORED {
            self.write(", ").number(number);
        }
        self.write("\n");
    }

    fn end_unwind(&mut self) {
        self.write("\t.cfi_endproc\n");
    }
}
