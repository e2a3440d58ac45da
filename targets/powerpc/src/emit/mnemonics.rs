//! Extended mnemonics (Power ISA 3.1, book I, appendix C), as other ways to spell the rows of the table.

use tenon_sdk::assembler::expand_alias;

/// Each with what it stands for; `A` to `D` are its operands.
const EXTENDED: &[(&str, &str)] = &[
    ("subi", "addi A,B,-(C)"),
    ("subis", "addis A,B,-(C)"),
    ("subic", "addic A,B,-(C)"),
    ("sub", "subf A,C,B"),
    ("subc", "subfc A,C,B"),
    ("not", "nor A,B,B"),
    ("xnop", "xori 0,0,0"),
    ("yield", "or 27,27,27"),
    ("cmpw", "cmp 0,0,A,B"),
    ("cmpd", "cmp 0,1,A,B"),
    ("cmplw", "cmpl 0,0,A,B"),
    ("cmpld", "cmpl 0,1,A,B"),
    ("cmpwi", "cmpi 0,0,A,B"),
    ("cmpdi", "cmpi 0,1,A,B"),
    ("cmplwi", "cmpli 0,0,A,B"),
    ("cmpldi", "cmpli 0,1,A,B"),
    ("cmplwi", "cmpli A,0,B,C"),
    ("cmpldi", "cmpli A,1,B,C"),
    ("cmp", "cmp A,0,B,C"),
    ("cmpl", "cmpl A,0,B,C"),
    ("cmpi", "cmpi A,0,B,C"),
    ("cmpli", "cmpli A,0,B,C"),
    ("isellt", "isel A,B,C,0"),
    ("iselgt", "isel A,B,C,1"),
    ("iseleq", "isel A,B,C,2"),
    ("extlwi", "rlwinm A,B,D,0,(C)-1"),
    ("extrwi", "rlwinm A,B,((D)+(C))&31,32-(C),31"),
    ("inslwi", "rlwimi A,B,(32-(D))&31,D,(D)+(C)-1"),
    ("insrwi", "rlwimi A,B,(32-(D)-(C))&31,D,(D)+(C)-1"),
    ("rotlwi", "rlwinm A,B,C,0,31"),
    ("rotrwi", "rlwinm A,B,(32-(C))&31,0,31"),
    ("slwi", "rlwinm A,B,C,0,31-(C)"),
    ("srwi", "rlwinm A,B,(32-(C))&31,C,31"),
    ("clrlwi", "rlwinm A,B,0,C,31"),
    ("clrrwi", "rlwinm A,B,0,0,31-(C)"),
    ("clrlslwi", "rlwinm A,B,D,(C)-(D),31-(D)"),
    ("extldi", "rldicr A,B,D,(C)-1"),
    ("extrdi", "rldicl A,B,((D)+(C))&63,64-(C)"),
    ("insrdi", "rldimi A,B,(64-(D)-(C))&63,D"),
    ("rotldi", "rldicl A,B,C,0"),
    ("rotrdi", "rldicl A,B,(64-(C))&63,0"),
    ("sldi", "rldicr A,B,C,63-(C)"),
    ("srdi", "rldicl A,B,(64-(C))&63,C"),
    ("clrldi", "rldicl A,B,0,C"),
    ("clrrdi", "rldicr A,B,0,63-(C)"),
    ("clrlsldi", "rldic A,B,D,(C)-(D)"),
    ("crset", "creqv A,A,A"),
    ("crclr", "crxor A,A,A"),
    ("crmove", "cror A,B,B"),
    ("crnot", "crnor A,B,B"),
    ("mtcr", "mtcrf 255,A"),
    ("mfcr", "mfocrf A,B"),
    ("mftb", "mfspr A,268"),
    ("mftb", "mfspr A,B"),
    ("mftbl", "mfspr A,268"),
    ("mftbu", "mfspr A,269"),
    ("lnia", "addpcis A,0"),
    ("subpcis", "addpcis A,-(B)"),
    ("miso", "or 26,26,26"),
    ("mdoio", "or 29,29,29"),
    ("mdoom", "or 30,30,30"),
    ("exser", "ori 31,31,0"),
    ("sc", "sc 0"),
    ("sync", "sync A,0"),
    ("hwsync", "sync 0,0"),
    ("ptesync", "sync 2,0"),
    ("phwsync", "sync 4,0"),
    ("plwsync", "sync 5,0"),
    ("stncisync", "sync 1,1"),
    ("stcisync", "sync 0,2"),
    ("stsync", "sync 0,3"),
    ("wait", "wait 0,0"),
    ("wait", "wait A,0"),
    ("waitrsv", "wait 1,0"),
    ("pause_short", "wait 2,0"),
    ("paste", "paste A,B,1"),
    ("tbegin", "tbegin 0"),
    ("tend", "tend 0"),
    ("tendall", "tend 1"),
    ("tsuspend", "tsr 0"),
    ("tresume", "tsr 1"),
    ("mtmsrd", "mtmsrd A,0"),
    ("slbia", "slbia 0"),
    ("tlbie", "tlbie A,B,0,0,0"),
    ("tlbiel", "tlbiel A,0,0,0,0"),
    ("rfebb", "rfebb 1"),
    ("dcbfl", "dcbf A,B,1"),
    ("dcbflp", "dcbf A,B,3"),
    ("dcbfps", "dcbf A,B,4"),
    ("dcbstps", "dcbf A,B,6"),
    ("dcbtct", "dcbt A,B"),
    ("dcbtstct", "dcbtst A,B"),
    ("dcbtds", "dcbt A,B,C"),
    ("dcbtstds", "dcbtst A,B,C"),
    ("icbt", "icbt 0,A,B"),
    ("dcbna", "dcbt A,B,17"),
    ("blrl", "bclrl 20,0"),
    ("vnot", "vnor A,B,B"),
    ("xxmr", "xxlor A,B,B"),
    ("xxlnot", "xxlnor A,B,B"),
    ("xxswapd", "xxpermdi A,B,B,2"),
    ("xxmrghd", "xxpermdi A,B,C,0"),
    ("xxmrgld", "xxpermdi A,B,C,3"),
    ("xxspltd", "xxpermdi A,B,B,3*(C)"),
    ("mffprd", "mfvsrd A,B"),
    ("mtfprd", "mtvsrd A,B"),
    ("mffprwz", "mfvsrwz A,B"),
    ("mtfprwa", "mtvsrwa A,B"),
    ("mtfprwz", "mtvsrwz A,B"),
    ("mfvrd", "mfvsrd A,32+(B)"),
    ("mtvrd", "mtvsrd 32+(A),B"),
    ("mfvrwz", "mfvsrwz A,32+(B)"),
    ("mtvrwa", "mtvsrwa 32+(A),B"),
    ("mtvrwz", "mtvsrwz 32+(A),B"),
    ("xvmovsp", "xvcpsgnsp A,B,B"),
    ("xvmovdp", "xvcpsgndp A,B,B"),
    ("dcbtct", "dcbt A,B,C"),
    ("dcbtstct", "dcbtst A,B,C"),
    ("dcbtt", "dcbt A,B,16"),
    ("dcbtstt", "dcbtst A,B,16"),
];

/// The special registers that have a name after `mf` and `mt`.
const SPECIAL_REGISTERS: [(&str, u16); 20] = [
    ("udscr", 3),
    ("uamr", 13),
    ("dscr", 17),
    ("dsisr", 18),
    ("dar", 19),
    ("dec", 22),
    ("srr0", 26),
    ("srr1", 27),
    ("cfar", 28),
    ("amr", 29),
    ("tfhar", 128),
    ("tfiar", 129),
    ("texasr", 130),
    ("texasru", 131),
    ("vrsave", 256),
    ("pvr", 287),
    ("tar", 815),
    ("ppr", 896),
    ("ppr32", 898),
    ("pir", 1023),
];

/// The instructions that record overflow with an `o`, and their result with a `.`.
const OVERFLOWING: &str = "add addc adde addme addze subf subfc subfe subfme subfze neg mullw mulld divw divwu divd \
    divdu divwe divweu divde divdeu sub subc";
/// The others that record their result with a `.`, besides the floating-point ones.
const RECORDING: &str = "mulhw mulhwu mulhd mulhdu and andc or orc xor nand nor eqv mr extsb extsh extsw cntlzw cntlzd \
    slw srw sraw srawi sld srd srad sradi rlwinm rlwnm rlwimi rldicl rldicr rldic rldimi rldcl rldcr rotlw rotld mffs \
    mtfsf mtfsfi mtfsb0 mtfsb1 cnttzw cnttzd extswsli dadd dsub dmul ddiv diex dqua drrnd dquai drintx drintn dscli \
    dscri dctfix dxex dcffix ddedpd denbcd dctdp dctqp drsp drdp";

/// The bit of a condition field that each condition tests, and whether it wants that set.
const CONDITIONS: [(&str, u8, bool); 12] = [
    ("lt", 0, true),
    ("gt", 1, true),
    ("eq", 2, true),
    ("so", 3, true),
    ("un", 3, true),
    ("ge", 0, false),
    ("nl", 0, false),
    ("le", 1, false),
    ("ng", 1, false),
    ("ne", 2, false),
    ("ns", 3, false),
    ("nu", 3, false),
];
/// The `BO` field of the other branches, and whether they name a bit.
const COUNTERS: [(&str, u8, bool); 8] = [
    ("dnzf", 0, true),
    ("dzf", 2, true),
    ("f", 4, true),
    ("dnzt", 8, true),
    ("dzt", 10, true),
    ("t", 12, true),
    ("dnz", 16, false),
    ("dz", 18, false),
];
/// The `TO` field of traps.
const TRAPS: [(&str, u8); 15] = [
    ("lt", 16),
    ("le", 20),
    ("eq", 4),
    ("ge", 12),
    ("gt", 8),
    ("nl", 12),
    ("ne", 24),
    ("ng", 20),
    ("llt", 2),
    ("lle", 6),
    ("lge", 5),
    ("lgt", 1),
    ("lnl", 5),
    ("lng", 6),
    ("u", 31),
];

/// An instruction as the table spells it, and the bits to set besides.
pub(super) struct Spelling {
    pub mnemonic: String,
    pub arguments: Vec<String>,
    pub extra_bits: u64,
}

impl Spelling {
    fn new(mnemonic: String, first: impl IntoIterator<Item = String>, rest: &[&str]) -> Self {
        let arguments = first.into_iter().chain(rest.iter().map(|&argument| argument.into())).collect();
        Self { mnemonic, arguments, extra_bits: 0 }
    }
}

fn extended(mnemonic: &str, arguments: &[&str]) -> Option<Spelling> {
    let (mnemonic, arguments) = expand_alias(EXTENDED, mnemonic, arguments)?;
    Some(Spelling::new(mnemonic.into(), arguments, &[]))
}

/// A conditional branch. `hint` is its `+` or `-`.
fn branch(mnemonic: &str, hint: Option<char>, arguments: &[&str]) -> Option<Spelling> {
    ["", "l", "lr", "lrl", "ctr", "ctrl", "tar", "tarl"].into_iter().find_map(|suffix| {
        let test = mnemonic.strip_prefix('b')?.strip_suffix(suffix)?;
        let (named, target) = arguments.split_at_checked(arguments.len().checked_sub((suffix.len() < 2).into())?)?;
        let find = |rows: &[(&str, u8, bool)]| rows.iter().find(|row| row.0 == test).map(|row| (row.1, row.2));
        let (options, bit) = match (find(&CONDITIONS), find(&COUNTERS), named) {
            (Some((bit, is_set)), _, [] | [_]) => {
                (if is_set { 12 } else { 4 }, format!("4*({})+{bit}", named.first().unwrap_or(&"0")))
            }
            (_, Some((options, true)), &[bit]) => (options, bit.into()),
            (_, Some((options, false)), []) => (options, "0".into()),
            _ => return None,
        };
        let hinted = match (hint, options) {
            (Some(sign), 4 | 12) => options | 2 | u8::from(sign == '+'),
            (Some(sign), 16 | 18) => options | 8 | u8::from(sign == '+'),
            _ => options,
        };
        Some(Spelling::new(format!("bc{suffix}"), [hinted.to_string(), bit], target))
    })
}

fn trap(mnemonic: &str, arguments: &[&str]) -> Option<Spelling> {
    let (width, rest) = mnemonic.split_at_checked(2).filter(|split| matches!(split.0, "tw" | "td"))?;
    let (test, suffix) = rest.strip_suffix('i').map_or((rest, ""), |test| (test, "i"));
    let options = TRAPS.iter().find(|row| row.0 == test)?.1;
    Some(Spelling::new(format!("{width}{suffix}"), [options.to_string()], arguments))
}

fn special_move(mnemonic: &str, arguments: &[&str]) -> Option<Spelling> {
    let ((direction, name), &[register]) = (mnemonic.split_at_checked(2)?, arguments) else { return None };
    let number = SPECIAL_REGISTERS.iter().find(|row| row.0 == name)?.1.to_string();
    match direction {
        "mf" => Some(Spelling::new("mfspr".into(), [register.into(), number], &[])),
        "mt" => Some(Spelling::new("mtspr".into(), [number], arguments)),
        _ => None,
    }
}

/// What an instruction stands for, or `None` if it is to be looked up as it is. `is_known` says which mnemonics the
/// table has. Without `has_hints`, those of branches are dropped.
pub(super) fn respell(
    mnemonic: &str,
    arguments: &[&str],
    has_hints: bool,
    is_known: impl Fn(&str) -> bool,
) -> Option<Spelling> {
    let is_in = |list: &str, name: &str| list.split_whitespace().any(|listed| listed == name);
    if mnemonic.starts_with('b') {
        let hint = mnemonic.chars().last().filter(|last| matches!(last, '+' | '-'));
        let plain = &mnemonic[..mnemonic.len() - usize::from(hint.is_some())];
        return branch(plain, hint.filter(|_| has_hints), arguments).or_else(|| extended(mnemonic, arguments));
    }
    // The instructions of MMA have second names, with `dm` for dense math.
    if let Some((start @ ("" | "pm"), rest)) = mnemonic.split_once("dm")
        && (rest.contains("ger") || rest.contains("acc"))
    {
        return Some(Spelling::new(format!("{start}{}", rest.replace("setacc", "xxsetacc")), [], arguments));
    }
    if mnemonic == "la" {
        let [to, address] = arguments else { return None };
        let (offset, base) = address.strip_suffix(')')?.rsplit_once('(')?;
        return Some(Spelling::new("addi".into(), [], &[to, base, offset]));
    }
    let (plain, records) = mnemonic.strip_suffix('.').map_or((mnemonic, false), |plain| (plain, true));
    let overflowing = plain.strip_suffix('o').filter(|plain| is_in(OVERFLOWING, plain));
    let plain = overflowing.unwrap_or(plain);
    let mut spelling = extended(plain, arguments)
        .or_else(|| trap(plain, arguments))
        .or_else(|| special_move(plain, arguments))
        .unwrap_or_else(|| Spelling::new(plain.into(), [], arguments));
    let name = spelling.mnemonic.as_str();
    let is_float = name.starts_with('f') && !["fcmp", "fmrg", "ft"].iter().any(|start| name.starts_with(start));
    spelling.extra_bits = u64::from(overflowing.is_some()) << 10;
    if records && is_known(&format!("{name}.")) {
        spelling.mnemonic.push('.');
    } else if records {
        (is_float || is_in(OVERFLOWING, name) || is_in(RECORDING, name.strip_suffix('q').unwrap_or(name)))
            .then(|| spelling.extra_bits |= 1)?;
    }
    Some(spelling)
}
