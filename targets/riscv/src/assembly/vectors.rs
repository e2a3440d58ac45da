//! The vector instructions, which only assembly text uses. There are hundreds, but their names follow a grammar.

use tenon_sdk::Result;
use tenon_sdk::assembler::{expand_alias, split_base};

use super::{Reader, register_number};
use crate::extensions::is_among;
use crate::table::format;

/// The kinds of arithmetic. Each is the field `funct3` when all operands are vectors; a scalar adds 4.
const INTEGER: i64 = 0;
const FLOAT: i64 = 1;
const OTHER: i64 = 2;
/// This is `OTHER` under the next major opcode, and has no mask.
const CRYPTO: i64 = 10;

/// A kind, the suffixes, and names without their `v`. A number is the `funct6` of the next name, and each name counts it on.
/// A suffix's second letter says what the last operand is, and a third letter adds the operand `v0`.
#[rustfmt::skip]
const BINARY: &[(i64, &str, &str)] = &[
    (INTEGER, "vv vx vi", "0 add 9 and or xor rgather 17 madc 20 ror 24 mseq msne 28 msleu msle 32 saddu sadd 37 sll \
        40 srl sra ssrl ssra 53 wsll"),
    (INTEGER, "vv vx", "1 andn sub 4 minu min maxu max 19 msbc 21 rol 26 msltu mslt 34 ssubu ssub 39 smul"),
    (INTEGER, "vx vi", "3 rsub 14 slideup slidedown 30 msgtu msgt"), (INTEGER, "vv", "14 rgatherei16"),
    (INTEGER, "vvm vxm vim", "16 adc madc 23 merge"), (INTEGER, "vvm vxm", "18 sbc msbc"),
    (INTEGER, "wv wx wi", "44 nsrl nsra nclipu nclip"), (INTEGER, "vs", "48 wredsumu wredsum"),
    (OTHER, "vs", "0 redsum redand redor redxor redminu redmin redmaxu redmax"),
    (OTHER, "vv vx", "8 aaddu aadd asubu asub clmul clmulh 32 divu div remu rem mulhu mul mulhsu mulh 41 madd 43 nmsub \
        45 macc 47 nmsac waddu wadd wsubu wsub 56 wmulu 58 wmulsu wmul wmaccu wmacc 63 wmaccsu"),
    (OTHER, "vx", "14 slide1up slide1down 62 wmaccus"), (OTHER, "wv wx", "52 waddu wadd wsubu wsub"),
    (OTHER, "vm", "23 compress"), (OTHER, "mm", "24 mandn mand mor mxor morn mnand mnor mxnor"),
    (FLOAT, "vv vf", "0 fadd 2 fsub 4 fmin 6 fmax 8 fsgnj fsgnjn fsgnjx 24 mfeq mfle 27 mflt mfne 32 fdiv 36 fmul \
        40 fmadd fnmadd fmsub fnmsub fmacc fnmacc fmsac fnmsac fwadd 50 fwsub 56 fwmul 59 fwmaccbf16 fwmacc fwnmacc fwmsac fwnmsac"),
    (FLOAT, "vf", "14 fslide1up fslide1down 29 mfgt 31 mfge 33 frdiv 39 frsub"), (FLOAT, "vfm", "23 fmerge"),
    (FLOAT, "vs", "1 fredusum 3 fredosum 5 fredmin 7 fredmax 49 fwredusum 51 fwredosum"), (FLOAT, "wv wf", "52 fwadd 54 fwsub"),
    (CRYPTO, "vv", "32 sm3me 44 ghsh sha2ms sha2ch sha2cl"), (CRYPTO, "vi", "33 sm4k aeskf1 42 aeskf2 sm3c"),
];

/// A kind, `funct6`, the result's kind of register, and names as above, whose numbers go in place of a second source.
#[rustfmt::skip]
const UNARY: &[(i64, i64, char, &str)] = &[
    (OTHER, 16, 'x', "0 mv.x.s 16 cpop.m first.m"), (FLOAT, 16, 'f', "0 fmv.f.s"),
    (OTHER, 18, 'v', "2 zext.vf8 sext.vf8 zext.vf4 sext.vf4 zext.vf2 sext.vf2 brev8.v rev8.v brev.v 12 clz.v ctz.v cpop.v"),
    (OTHER, 20, 'v', "1 msbf.m msof.m msif.m 16 iota.m"), (3, 39, 'v', "0 mv1r.v mv2r.v 3 mv4r.v 7 mv8r.v"),
    (FLOAT, 18, 'v', "0 fcvt.xu.f.v fcvt.x.f.v fcvt.f.xu.v fcvt.f.x.v 6 fcvt.rtz.xu.f.v fcvt.rtz.x.f.v fwcvt.xu.f.v \
        fwcvt.x.f.v fwcvt.f.xu.v fwcvt.f.x.v fwcvt.f.f.v fwcvtbf16.f.f.v fwcvt.rtz.xu.f.v fwcvt.rtz.x.f.v fncvt.xu.f.w \
        fncvt.x.f.w fncvt.f.xu.w fncvt.f.x.w fncvt.f.f.w fncvt.rod.f.f.w fncvt.rtz.xu.f.w fncvt.rtz.x.f.w 29 fncvtbf16.f.f.w"),
    (FLOAT, 19, 'v', "0 fsqrt.v 4 frsqrt7.v frec7.v 16 fclass.v"),
    (CRYPTO, 40, 'v', "0 aesdm.vv aesdf.vv aesem.vv aesef.vv 16 sm4r.vv gmul.vv"),
    (CRYPTO, 41, 'v', "0 aesdm.vs aesdf.vs aesem.vs aesef.vs 7 aesz.vs 16 sm4r.vs"),
];

/// Those whose number is unsigned, those that name the multiplier first, and those that take no mask.
const UNSIGNED: &str = "rgather ror sll srl sra ssrl ssra wsll slide* ns* nclip*";
const ACCUMULATING: [&str; 4] = ["macc", "msac", "madd", "msub"];
const UNMASKED: &str = "vmv* vfmv* vmadc* vmsbc* vadc* vsbc* vmerge* vfmerge* vcompress* vaes* vsm3* vsm4* vsha* vg*";

#[rustfmt::skip]
const ALIASES: &[(&str, &str)] = &[
    ("vneg.v", "vrsub.vx A,B,zero"), ("vnot.v", "vxor.vi A,B,-1"), ("vncvt.x.x.w", "vnsrl.wx A,B,zero"),
    ("vwcvt.x.x.v", "vwadd.vx A,B,zero"), ("vwcvtu.x.x.v", "vwaddu.vx A,B,zero"),
    ("vfneg.v", "vfsgnjn.vv A,B,B"), ("vfabs.v", "vfsgnjx.vv A,B,B"), ("vmfgt.vv", "vmflt.vv A,C,B"), ("vmfge.vv", "vmfle.vv A,C,B"),
    ("vmsgt.vv", "vmslt.vv A,C,B"), ("vmsgtu.vv", "vmsltu.vv A,C,B"), ("vmsge.vv", "vmsle.vv A,C,B"), ("vmsgeu.vv", "vmsleu.vv A,C,B"),
    ("vmslt.vi", "vmsle.vi A,B,(C)-1"), ("vmsge.vi", "vmsgt.vi A,B,(C)-1"),
    ("vmmv.m", "vmand.mm A,B,B"), ("vmnot.m", "vmnand.mm A,B,B"), ("vmclr.m", "vmxor.mm A,A,A"), ("vmset.m", "vmxnor.mm A,A,A"),
];

/// The number that one of the lists above gives to `name`.
fn code_in(list: &str, name: &str) -> Option<i64> {
    let mut code = 0;
    for word in list.split(' ') {
        match word.parse() {
            Ok(number) => code = number,
            _ if word == name => return Some(code),
            _ => code += 1,
        }
    }
    None
}

/// What the name of a load or store says after `vl` or `vs`: how it steps, how many fields or registers it has, how wide
/// its elements are, and what stands in place of a stride.
fn access_form(name: &str, is_load: bool) -> Option<(i64, i64, i64, i64)> {
    let width =
        |bits| ["8", "", "", "", "", "16", "32", "64"].iter().position(|&known| known == bits && !known.is_empty());
    if let Some((count @ ("1" | "2" | "4" | "8"), rest)) = name.split_once('r') {
        let bits = if rest.is_empty() { "8" } else { rest.strip_prefix('e').filter(|_| is_load)? };
        return Some((0, count.parse().ok()?, width(bits)? as i64, 8));
    }
    let (name, stops_early) = name.strip_suffix("ff").filter(|_| is_load).map_or((name, false), |name| (name, true));
    let form = |(step, prefix): (i64, &str)| {
        let rest = name.strip_prefix(prefix).filter(|_| step == 0 || !stops_early)?;
        let (count, rest) = rest.strip_prefix("seg").map_or(Some(("1", rest)), |rest| rest.split_at_checked(1))?;
        let bits = rest.strip_prefix(if step % 2 == 1 { "ei" } else { "e" })?;
        Some((
            step,
            count.parse().ok().filter(|count| (1..9).contains(count))?,
            width(bits)? as i64,
            16 * i64::from(stops_early),
        ))
    };
    if name == "m" && !stops_early { Some((0, 1, 0, 11)) } else { (0..).zip(["", "ux", "s", "ox"]).find_map(form) }
}

impl Reader<'_, '_, '_> {
    pub(super) fn vector(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        let (arguments, is_masked) = arguments.strip_suffix(&["v0.t"]).map_or((arguments, false), |rest| (rest, true));
        let alias = expand_alias(ALIASES, name, arguments);
        let spelled: Vec<_> = alias.iter().flat_map(|alias| alias.1.iter().map(String::as_str)).collect();
        let (name, arguments) = alias.as_ref().map_or((name, arguments), |alias| (alias.0, &spelled));
        if is_masked && (is_among(name, UNMASKED) || name.ends_with(".mm") || name.starts_with("vset")) {
            return Err("it takes no mask".into());
        }
        let bits = match name.strip_suffix(".v").and_then(|name| name.split_at_checked(2)) {
            Some((start @ ("vl" | "vs"), rest)) if let Some(form) = access_form(rest, start == "vl") => {
                self.access(if start == "vl" { 7 } else { 39 }, form, arguments, is_masked)?
            }
            _ if name.starts_with("vset") => return self.configure(name, arguments),
            _ => self.arithmetic(&name[1..], arguments)?,
        };
        self.append(bits & !(u64::from(is_masked) << 25))
    }

    fn access(
        &mut self,
        op: i64,
        (step, count, width, kind): (i64, i64, i64, i64),
        arguments: &[&str],
        is_masked: bool,
    ) -> Result<u64> {
        let (data, address, stride) = match (step, arguments) {
            (0, &[data, address]) if !is_masked || kind & 8 == 0 => (data, address, kind),
            (1.., &[data, address, stride]) => {
                (data, address, register_number(stride, if step == 2 { 'x' } else { 'v' })?)
            }
            _ => return Err("it is not known with these operands".into()),
        };
        let (offset, base) = split_base(address).ok_or("it has no base register")?;
        self.number(offset, 0..1)?;
        Ok(format::r(
            op,
            width,
            (count - 1) << 4 | step << 1 | 1,
            register_number(data, 'v')?,
            register_number(base, 'x')?,
            stride,
        ))
    }

    fn arithmetic(&mut self, name: &str, arguments: &[&str]) -> Result<u64> {
        let encode = |kind: i64, code: i64, to, first, second| {
            format::r(87 + 32 * (kind / 8), kind % 8, code << 1 | 1, to, first, second)
        };
        let vector = |name| register_number(name, 'v');
        let (stem, suffix) = name.split_once('.').ok_or("the instruction is not known")?;
        // A move is a merge with no mask, and one to the first element is like the unary one from it.
        let (kind, code, to, source, last) = match (name, arguments) {
            ("id.v", &[to]) => return Ok(encode(OTHER, 20, vector(to)?, 17, 0)),
            ("mv.v.v" | "mv.v.x" | "mv.v.i", &[to, last]) => (INTEGER, 23, to, "v0", last),
            ("fmv.v.f", &[to, last]) => (FLOAT, 23, to, "v0", last),
            ("mv.s.x" | "fmv.s.f", &[to, last]) => (if stem == "mv" { OTHER } else { FLOAT }, 16, to, "v0", last),
            (_, &[to, from]) => {
                let found = UNARY.iter().find_map(|row| Some((row, code_in(row.3, name)?)));
                let (&(kind, code, result, _), operation) =
                    found.ok_or("the instruction is not known with 2 operands")?;
                return Ok(encode(kind, code, register_number(to, result)?, operation, vector(from)?));
            }
            (_, &[to, first, second, ref rest @ ..]) if rest == &["v0"][..usize::from(suffix.len() == 3)] => {
                let found = BINARY
                    .iter()
                    .find_map(|row| Some((row.0, code_in(row.2, stem).filter(|_| is_among(suffix, row.1))?)));
                let (kind, code) = found.ok_or("the instruction is not known")?;
                let is_swapped = ACCUMULATING.iter().any(|part| stem.contains(part));
                if is_swapped { (kind, code, to, second, first) } else { (kind, code, to, first, second) }
            }
            _ => return Err("the instruction is not known with these operands".into()),
        };
        let (to, source) = (vector(to)?, vector(source)?);
        let bits = match suffix.replace('.', "").chars().nth(1) {
            Some(letter @ ('x' | 'f')) => encode(kind + 4, code, to, register_number(last, letter)?, source),
            Some('i') if kind == CRYPTO => encode(kind, code, to, self.number(last, 0..32)?, source),
            // A rotation's sixth bit is the lowest of `funct6`.
            Some('i') if stem == "ror" => {
                self.number(last, 0..64).map(|amount| encode(3, code + amount / 32, to, amount % 32, source))?
            }
            Some('i') => encode(
                3,
                code,
                to,
                self.number(last, if is_among(stem, UNSIGNED) { 0..32 } else { -16..16 })? & 31,
                source,
            ),
            _ => encode(kind, code, to, vector(last)?, source),
        };
        Ok(bits & !(u64::from(arguments.len() == 4) << 25))
    }

    /// `vsetvl` and its relatives.
    fn configure(&mut self, name: &str, arguments: &[&str]) -> Result<()> {
        const FIELDS: [(&str, i64); 4] =
            [("0 e8 e16 e32 e64", 3), ("0 m1 m2 m4 m8 5 mf8 mf4 mf2", 0), ("0 tu ta", 6), ("0 mu ma", 7)];
        let &[to, length, ref words @ ..] = arguments else { return Err("it needs more operands".into()) };
        let (mut rest, mut ty) = (words, 0);
        for (list, shift) in FIELDS {
            if let Some(code) = rest.first().and_then(|word| code_in(list, word)) {
                (rest, ty) = (&rest[1..], ty | code << shift);
            }
        }
        let ty = match (name, words, rest) {
            ("vsetvl", &[ty], _) => 0x800 | register_number(ty, 'x')?,
            ("vsetvli" | "vsetivli", [_, ..], []) => ty,
            ("vsetvli" | "vsetivli", &[number], _) => {
                self.number(number, 0..if name == "vsetvli" { 2048 } else { 1024 })?
            }
            _ => return Err("the instruction is not known with these operands".into()),
        };
        let (length, ty) = if name == "vsetivli" {
            (self.number(length, 0..32)?, ty | 0xc00)
        } else {
            (register_number(length, 'x')?, ty)
        };
        self.append(format::i(87, 7, register_number(to, 'x')?, length, ty))
    }
}
