//! From a mnemonic as it is written to a form: suffixes, other names, and operands that may be left out or put in.

use super::Syntax;
use crate::form::{Form, Place, class};
use crate::table::{BY_ATT_NAME, OPERANDS};
use crate::{Argument, Bank, Base, Instruction, Memory, Mnemonic, Prefixes, Register, Segment, op};

type Found = (Mnemonic, &'static Form);

/// The predicates of `cmpps` and its relatives, by number. SSE has the first eight.
const PREDICATES: &str = "eq/eq_oq lt/lt_os le/le_os unord/unord_q neq/neq_uq nlt/nlt_us nle/nle_us ord/ord_q \
    eq_uq nge/nge_us ngt/ngt_us false/false_oq neq_oq ge/ge_os gt/gt_os true/true_uq \
    eq_os lt_oq le_oq unord_s neq_us nlt_uq nle_uq ord_s eq_us nge_uq ngt_uq false_os neq_os ge_oq gt_oq true_us";

/// The name and the immediate that one such as `cmpltps` or `pclmulhqlqdq` stands for.
fn with_immediate(name: &str) -> Option<(String, i64)> {
    let (vex, rest) = name.split_at(name.starts_with('v').into());
    if let Some(halves) = rest.strip_prefix("pclmul") {
        let at = ["lqlqdq", "hqlqdq", "lqhqdq", "hqhqdq"].iter().position(|&known| known == halves)?;
        return Some((format!("{vex}pclmulqdq"), [0, 1, 0x10, 0x11][at]));
    }
    let rest = rest.strip_prefix("cmp")?;
    let (predicate, kind) = rest.split_at_checked(rest.len().checked_sub(2)?)?;
    let mut known = PREDICATES.split(' ').take(if vex.is_empty() { 8 } else { 32 });
    let number = known.position(|names| names.split('/').any(|known| known == predicate))?;
    Some((format!("{vex}cmp{kind}"), number as i64))
}

/// The letter of AT&T's syntax for the size of a general register or of an access.
fn suffix(argument: &Argument) -> Option<char> {
    match argument {
        Argument::Register(Register { bank: Bank::Byte | Bank::HighByte, .. })
        | Argument::Memory(Memory { bytes: 1, .. }) => Some('b'),
        Argument::Register(Register { bank: Bank::Word, .. }) | Argument::Memory(Memory { bytes: 2, .. }) => Some('w'),
        Argument::Register(Register { bank: Bank::Double, .. }) | Argument::Memory(Memory { bytes: 4, .. }) => {
            Some('l')
        }
        Argument::Register(Register { bank: Bank::Quad, .. }) | Argument::Memory(Memory { bytes: 8, .. }) => Some('q'),
        _ => None,
    }
}

/// The name of a string instruction whose fixed operands are spelled out.
fn string_instruction(name: &str, arguments: &[Argument]) -> Option<String> {
    // What each has, in Intel's order: the accumulator, the port, or memory at `rsi` or `rdi`.
    let kinds =
        [("movs", "ds"), ("cmps", "sd"), ("stos", "da"), ("lods", "as"), ("scas", "ad"), ("ins", "dp"), ("outs", "ps")];
    let (stem, expected) = kinds.into_iter().find(|kind| name.starts_with(kind.0) && name.len() <= kind.0.len() + 1)?;
    let letter = |argument: &Argument| match *argument {
        Argument::Register(Register { bank: Bank::Word, number: 2 }) => 'p',
        Argument::Register(Register { number: 0, .. }) if suffix(argument).is_some() => 'a',
        Argument::Memory(Memory { base, index: None, displacement: 0, is_symbolic: false, segment, .. }) => {
            match (base, segment) {
                (Base::Register(6), Segment::None | Segment::Ds) => 's',
                (Base::Register(7), Segment::None | Segment::Es) => 'd',
                _ => '?',
            }
        }
        _ => '?',
    };
    let letters: String = arguments.iter().map(letter).collect();
    let size = arguments.iter().filter(|argument| letter(argument) != 'p').find_map(suffix);
    let stated = name[stem.len()..].replace('d', "l").chars().next();
    let is_right = letters == expected || letters == expected.replace('a', "");
    (is_right && stated.zip(size).is_none_or(|sizes| sizes.0 == sizes.1))
        .then_some(format!("{stem}{}", stated.or(size)?))
}

/// Other lists of arguments that `arguments` may be short for, or a long way to write.
fn completed(mnemonic: Mnemonic, arguments: &[Argument]) -> Option<Vec<Argument>> {
    let register = |bank, number| Argument::Register(Register { bank, number });
    let name = mnemonic.name();
    Some(match (name, arguments) {
        ("rol" | "ror" | "rcl" | "rcr" | "shl" | "shr" | "sar", &[value]) => vec![value, Argument::Immediate(1)],
        ("shld" | "shrd", &[value, other]) => vec![value, other, register(Bank::Byte, 1)],
        ("imul", &[value, factor @ (Argument::Immediate(_) | Argument::Symbolic)]) => vec![value, value, factor],
        ("blendvps" | "blendvpd" | "pblendvb" | "sha256rnds2", [both @ .., mask])
            if *mask == register(Bank::Xmm, 0) =>
        {
            both.into()
        }
        ("div" | "idiv", &[first @ Argument::Register(Register { number: 0, .. }), divisor])
            if suffix(&first) == suffix(&divisor) =>
        {
            vec![divisor]
        }
        ("fxch" | "fcom" | "fcomp" | "fucom" | "fucomp", &[top, other]) if top == register(Bank::Stack, 0) => {
            vec![other]
        }
        // Their registers are fixed, and assemblers disagree on the order.
        (
            "monitor" | "monitorx" | "mwait" | "mwaitx" | "vmrun" | "vmload" | "vmsave" | "skinit" | "invlpga"
            | "clzero",
            _,
        ) if arguments.iter().all(|argument| matches!(argument, Argument::Register(Register { number: 0..4, .. }))) => {
            Vec::new()
        }
        (_, [Argument::Target]) => vec![Argument::ShortTarget],
        _ => return None,
    })
}

/// The first form that takes the arguments and that `is_meant`. They are changed if it has another list of them.
fn find(
    mnemonic: Mnemonic,
    arguments: &mut Vec<Argument>,
    is_meant: &dyn Fn(&Form) -> bool,
) -> Result<Option<Found>, String> {
    for list in [Some(arguments.clone()), completed(mnemonic, arguments)].into_iter().flatten() {
        let instruction = Instruction { mnemonic, prefixes: Prefixes::NONE, arguments: &list };
        let forms: Vec<&'static Form> = instruction.forms().filter(|form| is_meant(form)).collect();
        let access = |form: &Form| {
            let operand =
                form.operands.iter().map(|&index| OPERANDS[index as usize]).find(|operand| operand.place == Place::Rm);
            operand.map_or(0, |operand| operand.classes & (class::OTHER_SIZE - class::M1))
        };
        let Some(&(mut form)) = forms.first() else { continue };
        let is_unsized = list.iter().any(|argument| matches!(argument, Argument::Memory(Memory { bytes: 0, .. })));
        if is_unsized && forms.iter().any(|other| access(other) != access(form)) {
            let usual = match mnemonic.name().trim_start_matches('v') {
                "push" | "pop" => class::M8,
                "cvtsi2ss" | "cvtsi2sd" | "nop" | "bt" | "bts" | "btr" | "btc" => class::M4,
                _ => 0,
            };
            form = forms.iter().find(|form| access(form) == usual).ok_or("the size of the access is not stated")?;
        }
        *arguments = list;
        return Ok(Some((mnemonic, form)));
    }
    Ok(None)
}

fn with_att_name(name: &str) -> impl Iterator<Item = Mnemonic> {
    let start = BY_ATT_NAME.partition_point(|entry| entry.0.text() < name);
    BY_ATT_NAME[start..].iter().take_while(move |entry| entry.0.text() == name).map(|entry| Mnemonic(entry.1))
}

/// The mnemonics that `name` may mean, each with the test for its forms, the likeliest first.
#[allow(clippy::type_complexity)]
fn meanings(syntax: Syntax, name: &str, arguments: &[Argument]) -> Vec<(Mnemonic, Box<dyn Fn(&Form) -> bool>)> {
    let mut all: Vec<(Mnemonic, Box<dyn Fn(&Form) -> bool>)> = Vec::new();
    let size = arguments.iter().find_map(suffix);
    if syntax == Syntax::Att {
        let mut names = vec![name.to_owned()];
        // `movzb`, `movzxb` and `movzbl` are the same, and so are `fildq` and `fildll`.
        if name.starts_with("movz") || name.starts_with("movs") {
            names.extend(size.map(|size| format!("{}{size}", name.replacen('x', "", 1))));
        }
        names.extend(name.strip_suffix('q').filter(|_| name.starts_with("fi")).map(|stem| format!("{stem}ll")));
        for name in names {
            let mut mnemonics: Vec<_> = with_att_name(&name).collect();
            mnemonics.sort_by_key(|mnemonic| mnemonic.name() != name);
            for mnemonic in mnemonics {
                let name = name.clone();
                all.push((mnemonic, Box::new(move |form| form.att.text() == name)));
            }
        }
    }
    all.extend(Mnemonic::find(name).map(|mnemonic| (mnemonic, Box::new(|_: &Form| true) as _)));
    if syntax == Syntax::Att
        && let Some(stem) = name.strip_suffix(['b', 'w', 'l', 'q'])
        && let Some(mnemonic) = Mnemonic::find(stem).filter(|_| !stem.starts_with('f'))
    {
        let letter = name.chars().next_back();
        // A form that is printed without a suffix takes one that agrees with its operands.
        let agrees = match arguments {
            [Argument::Target] => letter == Some('q'),
            [Argument::Memory(_)] => true,
            _ => size == letter,
        };
        let is_meant = move |form: &Form| match form.att.text() {
            printed if printed == mnemonic.name() => agrees,
            printed => printed.chars().next_back() == letter,
        };
        all.push((mnemonic, Box::new(is_meant)));
    }
    all
}

/// The form that is meant. `arguments` become those that it takes.
pub fn resolve(syntax: Syntax, name: &str, arguments: &mut Vec<Argument>) -> Result<Found, String> {
    let mut name = name.to_owned();
    if let Some(plain) = string_instruction(&name, arguments) {
        name = plain;
        arguments.clear();
    } else if let Some((plain, number)) = with_immediate(&name) {
        name = plain;
        arguments.push(Argument::Immediate(number));
    } else if arguments.is_empty() && ["fadd", "fmul", "fsub", "fsubr", "fdiv", "fdivr"].contains(&&name[..]) {
        name.push('p');
    } else if name == "int" && arguments[..] == [Argument::Immediate(3)] {
        return Ok((op!(int3), &op!(int3).forms()[0])).inspect(|_| arguments.clear());
    }
    let meanings = meanings(syntax, &name, arguments);
    for (mnemonic, is_meant) in &meanings {
        if let Some(found) = find(*mnemonic, arguments, is_meant)? {
            return Ok(found);
        }
    }
    Err(if meanings.is_empty() {
        "the instruction is not known"
    } else {
        "the instruction does not take these operands"
    }
    .into())
}
