//! Scalar instructions: the other ways to spell the table's rows, and those that stand for several.

use tenon_sdk::assembler::{Encoded, expand_alias, split_base};
use tenon_sdk::{Operand, Register, Result};

use super::{Reader, numbered, register_named, register_number};
use crate::emit::ROUNDING_MODES;
use crate::emit::compress::{compress, compress_numbers};
use crate::emit::expand::constant_steps;
use crate::extensions::is_among;
use crate::table::{TABLE, format, immediate, instruction};

/// `A` to `C` are their arguments.
#[rustfmt::skip]
const ALIASES: &[(&str, &str)] = &[
    ("nop", "addi zero,zero,0"), ("not", "xori A,B,-1"), ("zext.b", "andi A,B,255"), ("zext.w", "add.uw A,B,zero"),
    ("neg", "sub A,zero,B"), ("negw", "subw A,zero,B"), ("move", "mv A,B"), ("scall", "ecall"), ("sbreak", "ebreak"),
    ("sltz", "slt A,B,zero"), ("sgtz", "slt A,zero,B"), ("sgt", "slt A,C,B"), ("sgtu", "sltu A,C,B"),
    ("beqz", "beq A,zero,B"), ("bnez", "bne A,zero,B"), ("bltz", "blt A,zero,B"), ("bgez", "bge A,zero,B"),
    ("bgtz", "blt zero,A,B"), ("blez", "bge zero,A,B"),
    ("bgt", "blt B,A,C"), ("ble", "bge B,A,C"), ("bgtu", "bltu B,A,C"), ("bleu", "bgeu B,A,C"),
    ("jal", "jal ra,A"), ("jalr", "jalr A,C(B)"), ("jr", "jalr zero,B(A)"), ("fence", "fence iorw,iorw"),
    ("sfence.vma", "sfence.vma zero,zero"), ("sfence.vma", "sfence.vma A,zero"),
    ("ntl.p1", "add zero,zero,x2"), ("ntl.pall", "add zero,zero,x3"), ("ntl.s1", "add zero,zero,x4"), ("ntl.all", "add zero,zero,x5"),
    ("fmv.x.s", "fmv.x.w A,B"), ("fmv.s.x", "fmv.w.x A,B"),
    ("csrr", "csrrs A,B,zero"), ("csrw", "csrrw zero,A,B"), ("csrs", "csrrs zero,A,B"), ("csrc", "csrrc zero,A,B"),
    ("csrwi", "csrrwi zero,A,B"), ("csrsi", "csrrsi zero,A,B"), ("csrci", "csrrci zero,A,B"),
    ("rdcycle", "csrrs A,cycle,zero"), ("rdtime", "csrrs A,time,zero"), ("rdinstret", "csrrs A,instret,zero"),
    ("frflags", "csrrs A,fflags,zero"), ("fsflags", "csrrw zero,fflags,A"), ("fsflags", "csrrw A,fflags,B"),
    ("frrm", "csrrs A,frm,zero"), ("fsrm", "csrrw zero,frm,A"), ("fsrm", "csrrw A,frm,B"),
    ("frcsr", "csrrs A,fcsr,zero"), ("fscsr", "csrrw zero,fcsr,A"), ("fscsr", "csrrw A,fcsr,B"),
    ("frsr", "csrrs A,fcsr,zero"), ("fssr", "csrrw zero,fcsr,A"), ("fssr", "csrrw A,fcsr,B"),
    ("fsflagsi", "csrrwi zero,fflags,A"), ("fsflagsi", "csrrwi A,fflags,B"), ("fsrmi", "csrrwi zero,frm,A"), ("fsrmi", "csrrwi A,frm,B"),
];

/// The same for each format of float, whose suffix both sides leave out.
#[rustfmt::skip]
const FLOAT_ALIASES: &[(&str, &str)] = &[
    ("fmv", "fsgnj A,B,B"), ("fneg", "fsgnjn A,B,B"), ("fabs", "fsgnjx A,B,B"),
    ("fgt", "flt A,C,B"), ("fge", "fle A,C,B"), ("fgtq", "fltq A,C,B"), ("fgeq", "fleq A,C,B"),
];

/// These stand for their relatives with an `i` if the last operand is no register.
const TAKE_NUMBERS: &str =
    "add addw and or xor sll srl sra sllw srlw sraw slt sltu ror rorw bclr bext binv bset csrrw csrrs csrrc";
/// These may end in a rounding mode.
const ROUND: &str = "fadd* fsub* fmul* fdiv* fsqrt* fmadd* fmsub* fnm* fcvt.* fround*";
/// Each is beside its opposite.
const BRANCHES: [&str; 6] = ["beq", "bne", "blt", "bge", "bltu", "bgeu"];

/// The field of `fli` for a constant.
fn float_index(text: &str) -> Option<i64> {
    #[rustfmt::skip]
    const FROM_TWO: [f64; 28] = [
        1.0 / 65536.0, 1.0 / 32768.0, 1.0 / 256.0, 1.0 / 128.0, 0.0625, 0.125, 0.25, 0.3125, 0.375, 0.4375, 0.5, 0.625, 0.75,
        0.875, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 8.0, 16.0, 128.0, 256.0, 32768.0, 65536.0,
    ];
    let power = || Some(f64::from(text.strip_prefix("0x1p")?.parse::<i8>().ok()?).exp2());
    match (text, text.parse().ok().or_else(power)) {
        ("min", _) => Some(1),
        ("inf", _) => Some(30),
        ("nan", _) => Some(31),
        (_, Some(-1.0)) => Some(0),
        (_, number) => FROM_TWO.iter().position(|&known| Some(known) == number).map(|position| position as i64 + 2),
    }
}

impl Reader<'_, '_, '_> {
    pub(super) fn scalar(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        let (stem, suffix) = name.split_once('.').unwrap_or((name, ""));
        let is_register = |text: &str| register_named(text).is_some();
        let is_symbol = |text: &str| split_base(text).is_none_or(|(_, base)| !is_register(base.trim()));
        let alias = expand_alias(ALIASES, name, arguments).filter(|_| name != "zext.w" || self.has("zba"));
        let alias = alias.map(|(name, arguments)| (name.to_owned(), arguments));
        let float = || expand_alias(FLOAT_ALIASES, stem, arguments).filter(|_| suffix.len() == 1);
        if let Some((name, arguments)) =
            alias.or_else(|| float().map(|(stem, arguments)| (format!("{stem}.{suffix}"), arguments)))
        {
            return self.scalar(&name, &arguments.iter().map(String::as_str).collect::<Vec<_>>());
        }
        match (name, arguments) {
            ("li", &[to, number]) => self.constant(to, number),
            ("la", &[_, _]) => {
                let name = if self.has("pic") { "lga" } else { "lla" };
                self.scalar(name, arguments)
            }
            ("lla" | "lga", &[to, number]) if self.assembler.expression(number)?.number().is_some() => {
                self.constant(to, number)
            }
            ("lla", &[to, symbol]) => self.relative("addi", to, to, "%pcrel_hi", symbol),
            ("lga", &[to, symbol]) => self.relative("ld", to, to, "%got_pcrel_hi", symbol),
            ("la.tls.ie", &[to, symbol]) => self.relative("ld", to, to, "%tls_ie_pcrel_hi", symbol),
            ("la.tls.gd", &[to, symbol]) => self.relative("addi", to, to, "%tls_gd_pcrel_hi", symbol),
            ("lb" | "lbu" | "lh" | "lhu" | "lw" | "lwu" | "ld", &[to, symbol]) if is_symbol(symbol) => {
                self.relative(name, to, to, "%pcrel_hi", symbol)
            }
            (_, &[data, symbol, via]) if is_among(name, "sb sh sw sd flh flw fld fsh fsw fsd") => {
                self.relative(name, data, via, "%pcrel_hi", symbol)
            }
            ("call", &[link, to]) => self.far_jump(register_number(link, 'x')?, register_number(link, 'x')?, to),
            ("jump", &[to, via]) => self.far_jump(0, register_number(via, 'x')?, to),
            ("jr" | "jalr", &[to]) if !is_register(to) => {
                self.row("jalr", &[if name == "jr" { "zero" } else { "ra" }, to])
            }
            ("jalr", &[link, to]) if is_register(to) => self.row(name, &[link, &format!("0({to})")]),
            ("jalr", &[to, offset]) if is_symbol(offset) => self.row(name, &["ra", &format!("{offset}({to})")]),
            (_, &[left, right, to]) if let Some(position) = BRANCHES.iter().position(|&branch| branch == name) => {
                let symbol = self.assembler.expression(to)?.symbol;
                if symbol.is_none_or(|symbol| {
                    self.assembler.distance_to(symbol).is_some_and(|bytes| immediate::NEAR.fits(bytes & !1))
                }) {
                    return self.row(name, arguments);
                }
                self.row(BRANCHES[position ^ 1], &[left, right, "8"])?;
                self.row("j", &[to])
            }
            ("sext.b" | "sext.h" | "zext.h" | "zext.w", &[to, from]) if name == "zext.w" || !self.has("zbb") => {
                let amount = match suffix {
                    "b" => "56",
                    "h" => "48",
                    _ => "32",
                };
                self.row("slli", &[to, from, amount])?;
                self.row(if stem == "sext" { "srai" } else { "srli" }, &[to, to, amount])
            }
            (_, &[_, _, last]) if is_among(name, TAKE_NUMBERS) && !is_register(last) => {
                let tail = usize::from(name.ends_with(['w', 'u']) && name != "csrrw");
                self.row(&format!("{}i{}", &name[..name.len() - tail], &name[name.len() - tail..]), arguments)
            }
            ("fli.s" | "fli.d" | "fli.h", &[to, number]) => {
                let index = float_index(number).ok_or("`fli` has no such constant")?;
                self.append(format::fp(
                    30,
                    "sdh".find(suffix).unwrap_or(0) as i64,
                    0,
                    register_number(to, 'f')?,
                    index,
                    1,
                ))
            }
            _ if stem == "mop" => self.may_be_operation(suffix, arguments),
            _ if is_among(name, ROUND) => self.rounded(name, arguments),
            _ if stem.starts_with("amo") || matches!(stem, "lr" | "sc") => self.atomic(stem, suffix, arguments),
            _ => self.row(name, arguments),
        }
    }

    /// Appends a row of the table, compressed if it can be and may be.
    fn row(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        let encoded = self.assembler.read_instruction(name, arguments)?;
        match compressed_form(&encoded).filter(|_| self.has("c")) {
            Some(bits) => self.assembler.append_code(bits, 2),
            None => self.assembler.append_code(encoded.bits, encoded.bytes),
        }
        Ok(())
    }

    fn constant(&mut self, to: &str, number: &str) -> Result<()> {
        let (to, mut steps) = (Register(register_number(to, 'x')? as u16), Vec::new());
        constant_steps(to, self.assembler.number(number)?, &mut |row, operands| steps.push((row, operands.to_vec())));
        steps.into_iter().try_for_each(|(row, operands)| {
            let whole = TABLE.encode(row, &operands, |_, _| Ok(0))?.0;
            let bits = compress(row, &operands).filter(|_| self.has("c"));
            self.append(bits.unwrap_or(whole))
        })
    }

    /// An `auipc` into `via`, and then `low`, which adds or accesses.
    fn relative(&mut self, low: &str, data: &str, via: &str, high: &str, symbol: &str) -> Result<()> {
        let rest = format!("%pcrel_lo({})", self.assembler.label_here());
        self.row("auipc", &[via, &format!("{high}({symbol})")])?;
        if low == "addi" {
            self.row(low, &[data, via, &rest])
        } else {
            self.row(low, &[data, &format!("{rest}({via})")])
        }
    }

    fn far_jump(&mut self, link: i64, via: i64, to: &str) -> Result<()> {
        self.assembler.expression(to)?.symbol.ok_or("it needs a symbol")?;
        self.immediate(to, &immediate::ANYWHERE)?;
        self.assembler.append_code(format::pair(link, via), 8);
        Ok(())
    }

    fn rounded(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        let mode =
            arguments.last().and_then(|last| ROUNDING_MODES.iter().position(|mode| mode == last && !mode.is_empty()));
        let mut arguments = arguments[..arguments.len() - usize::from(mode.is_some())].to_vec();
        arguments.extend(is_among(name, "fcvt.w* fcvt.l*").then_some("dyn"));
        let bits = self.assembler.read_instruction(name, &arguments)?.bits;
        self.append(mode.map_or(bits, |mode| bits & !0x7000 | (mode as u64) << 12))
    }

    /// Zabha and Zacas differ from the table's rows only in the width and the operation.
    fn atomic(&mut self, stem: &str, suffix: &str, arguments: &[&str]) -> Result<()> {
        let (width, order) = suffix.split_at_checked(1).ok_or("the width is missing")?;
        let widths = match stem {
            "amocas" => "bhwdq",
            "lr" | "sc" => "  wd",
            _ => "bhwd",
        };
        let width = widths.find(width).ok_or("the instruction is not known")? as u64;
        let (stem, operation) = if stem == "amocas" { ("amoswap", 4 << 27) } else { (stem, 0) };
        let bits = self.assembler.read_instruction(&format!("{stem}.w{order}"), arguments)?.bits;
        self.append(bits & !0x7000 | width << 12 | operation)
    }

    fn may_be_operation(&mut self, suffix: &str, arguments: &[&str]) -> Result<()> {
        let (row, number) = match arguments.len() {
            2 => (instruction::MOPR, numbered(suffix, "r.")),
            3 => (instruction::MOPRR, numbered(suffix, "rr.")),
            _ => return Err("it needs two registers or three".into()),
        };
        let registers =
            arguments.iter().map(|name| Ok(Operand::register(Register(register_number(name, 'x')? as u16))));
        let number = Operand::immediate(number.ok_or("the instruction is not known")?);
        let operands = registers.chain([Ok(number)]).collect::<Result<Vec<_>>>()?;
        self.append(TABLE.encode(row, &operands, |_, _| Ok(0))?.0)
    }
}

/// The 16 bits of an instruction that has been read, if it has a compressed form.
pub(super) fn compressed_form(encoded: &Encoded) -> Option<u64> {
    const NOP: u64 = 0x13;
    let [first, second, third, ..] = encoded.numbers;
    match encoded.bits {
        _ if encoded.is_symbolic => None,
        NOP => Some(format::ci(1, 0, 0, 0)),
        _ => compress_numbers(encoded.instruction, [first, second, third]),
    }
}
