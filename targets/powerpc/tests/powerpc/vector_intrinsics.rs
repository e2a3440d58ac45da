//! Every intrinsic of the vector unit, on random operands, against llc's code. The conformance kit's test has
//! `scalar.insert.exp.qp`, for which llc reads the wrong register.

use std::fmt::Write;

use fastrand::Rng;
use tenon_testing::Bench;

/// A signature, and the intrinsics that have it, after `llvm.ppc.`; a leading `.` stands for `altivec.`. A signature is
/// the results, `=` and the parameters, a letter of [`spell`] for each. A digit is a constant of that many bits.
type Group = (&'static str, &'static str);

const POWER8: &[Group] = &[
    ("=bp", ".stvebx"),
    ("=hp", ".stvehx"),
    ("=wp", ".stvewx .stvx .stvxl vsx.stxvw4x vsx.stxvw4x.be"),
    ("=gp", "vsx.stxvd2x vsx.stxvd2x.be"),
    ("b=p", ".lvebx .lvsl .lvsr"),
    ("h=p", ".lvehx"),
    ("w=p", ".lvewx .lvx .lvxl vsx.lxvw4x vsx.lxvw4x.be"),
    ("g=p", "vsx.lxvd2x vsx.lxvd2x.be"),
    ("G=GG", "vsx.xs{max,min}dp"),
    ("W=2bb", ".vcmp{equ,gts,gtu}b.p"),
    ("W=2hh", ".vcmp{equ,gts,gtu}h.p"),
    ("W=2ww", ".vcmp{equ,gts,gtu}w.p"),
    ("W=2dd", ".vcmp{equ,gts,gtu}d.p"),
    ("W=2ff", ".vcmp{b,eq,ge,gt}fp.p vsx.xvcmp{eq,ge,gt}sp.p"),
    ("W=2gg", "vsx.xvcmp{eq,ge,gt}dp.p"),
    ("W=f", "vsx.xvtsqrtsp"),
    ("W=g", "vsx.xvtsqrtdp"),
    ("W=ff", "vsx.xvtdivsp"),
    ("W=gg", "vsx.xvtdivdp"),
    ("b=b", ".vgbbd"),
    ("b=bb", ".crypto.vpmsumb .v{add,sub}{s,u}bs .v{avg,max,min,cmpgt}{s,u}b .v{cmpequ,rl,sl,sr,sra}b"),
    ("h=hh", ".crypto.vpmsumh .v{add,sub}{s,u}hs .v{avg,max,min,cmpgt}{s,u}h .v{cmpequ,rl,sl,sr,sra}h"),
    ("w=ww", ".crypto.vpmsumw .v{add,sub}{s,u}ws .v{avg,max,min,cmpgt}{s,u}w .v{cmpequ,rl,sl,sr,sra,addcu,subcu}w"),
    ("w=ww", ".vs{l,r}{,o} .vsum{,2}sws vsx.xxleqv"),
    ("d=dd", ".crypto.v{,n}cipher{,last} .crypto.vpmsumd .v{max,min,cmpgt}{s,u}d .v{cmpequ,rl}d"),
    ("b=bb1", "bcd{add,sub}"),
    ("W=2bb", "bcd{add,sub}.p"),
    ("b=bbb", ".crypto.vpermxor{,.be}"),
    ("b=hh", ".vpk{shs,shu,uhu}s"),
    ("h=ww", ".vpk{sws,swu,uwu}s .vpkpx"),
    ("w=dd", ".vpk{sds,sdu,udu}s"),
    ("h=b", ".vupk{h,l}sb"),
    ("w=h", ".vupk{h,l}{sh,px}"),
    ("d=w", ".vupk{h,l}sw"),
    ("h=bb", ".vmul{e,o}{s,u}b"),
    ("w=hh", ".vmul{e,o}{s,u}h"),
    ("d=ww", ".vmul{e,o}{s,u}w"),
    ("d=bb", ".vbpermq"),
    ("d=d", ".crypto.vsbox"),
    ("w=w14", ".crypto.vshasigmaw"),
    ("d=d14", ".crypto.vshasigmad"),
    ("h=hhh", ".vmh{,r}addshs .vmladduhm"),
    ("w=bbw", ".vmsum{m,u}bm"),
    ("w=hhw", ".vmsum{s,u}h{m,s}"),
    ("w=bw", ".vsum4{s,u}bs"),
    ("w=hw", ".vsum4shs"),
    ("w=wwb", ".vperm"),
    ("w=www", ".vsel"),
    ("q=qq", ".v{add,sub}cuq"),
    ("q=qqq", ".v{add,sub}e{cuq,uqm}"),
    ("f=f", ".v{expte,loge,re,rsqrte}fp .vrfi{m,n,p,z} vsx.xv{re,rsqrte}sp"),
    ("g=g", "vsx.xv{re,rsqrte}dp"),
    ("f=ff", ".v{max,min}fp vsx.xv{div,max,min}sp"),
    ("g=gg", "vsx.xv{div,max,min}dp"),
    ("f=fff", ".v{madd,nmsub}fp"),
    ("w=ff", ".vcmp{b,eq,ge,gt}fp vsx.xvcmp{eq,ge,gt}sp"),
    ("d=gg", "vsx.xvcmp{eq,ge,gt}dp"),
    ("f=w5", ".vcf{s,u}x"),
    ("w=f5", ".vct{s,u}xs"),
    ("d=f", "vsx.xvcvsp{s,u}xds"),
    ("f=d", "vsx.xvcv{s,u}xdsp"),
    ("w=g", "vsx.xvcvdp{s,u}xws"),
    ("g=w", "vsx.xvcv{s,u}xwdp"),
    ("f=g", "vsx.xvcvdpsp"),
    ("g=f", "vsx.xvcvspdp"),
    ("=w", ".mtvscr"),
    ("h=", ".mfvscr"),
];

const POWER9: &[Group] = &[
    ("=wpD", "vsx.stxvl{,l}"),
    ("w=pD", "vsx.lxvl{,l}"),
    ("Q=Q", "sqrtf128.round.to.odd"),
    ("Q=QQ", "{add,sub,mul,div}f128.round.to.odd"),
    ("Q=QQQ", "fmaf128.round.to.odd"),
    ("G=Q", "truncf128.round.to.odd"),
    ("D=Q", "scalar.extract.expq"),
    ("W=Q7", "test.data.class.f128"),
    ("W=2bb", ".vcmpne{,z}b.p"),
    ("W=2hh", ".vcmpne{,z}h.p"),
    ("W=2ww", ".vcmpne{,z}w.p"),
    ("W=b", ".vc{l,t}zlsbb"),
    ("b=b", "packed2national"),
    ("b=b1", "bcdsetsign {national,zoned}2packed packed2zoned"),
    ("b=bb", ".v{absdu,cmpne,cmpnez}b .vs{l,r}v bcdcopysign"),
    ("h=hh", ".v{absdu,cmpne,cmpnez}h"),
    ("w=ww", ".v{absdu,cmpne,cmpnez}w .vrlwnm"),
    ("d=dd", ".vrldnm"),
    ("w=www", ".vrlwmi"),
    ("d=ddd", ".vrldmi"),
    ("w=b", ".vextsb2w"),
    ("w=h", ".vextsh2w"),
    ("d=b", ".vextsb2d"),
    ("d=h", ".vextsh2d"),
    ("d=w", ".vextsw2d"),
    ("w=w", ".vprtybw"),
    ("d=d", ".vprtybd"),
    ("q=q", ".vprtybq"),
    ("d=db", ".vbpermd"),
    ("q=ddq", ".vmsumudm"),
    ("d=d3", "vsx.xxextractuw"),
    ("w=wd3", "vsx.xxinsertw"),
    ("w=f", "vsx.xvx{exp,sig}sp"),
    ("d=g", "vsx.xvx{exp,sig}dp"),
    ("w=f7", "vsx.xvtstdcsp"),
    ("d=g7", "vsx.xvtstdcdp"),
    ("f=ww", "vsx.xviexpsp"),
    ("g=dd", "vsx.xviexpdp"),
    ("f=f", "vsx.xvcvsphp"),
    ("f=h", "vsx.xvcvhpsp"),
];

const POWER10: &[Group] = &[
    ("=Pp", "vsx.stxvp"),
    ("P=p", "vsx.lxvp"),
    ("P=bb", "vsx.assemble.pair"),
    ("bb=P", "vsx.disassemble.pair"),
    ("A=bbbb", "mma.assemble.acc"),
    ("bbbb=A", "mma.disassemble.acc"),
    ("A=", "mma.xxsetaccz"),
    ("A=A", "mma.xxm{f,t}acc"),
    ("A=bb", "mma.xv{bf16ger2,f16ger2,f32ger,i16ger2,i16ger2s,i4ger8,i8ger4}"),
    ("A=Abb", "mma.xv{bf16ger2,f16ger2,f32ger}{n,p}{n,p} mma.xv{i16ger2,i16ger2s,i4ger8,i8ger4,i8ger4s}pp"),
    ("A=Pb", "mma.xvf64ger"),
    ("A=APb", "mma.xvf64ger{n,p}{n,p}"),
    ("A=bb44", "mma.pmxvf32ger"),
    ("A=Abb44", "mma.pmxvf32ger{n,p}{n,p}"),
    ("A=Pb42", "mma.pmxvf64ger"),
    ("A=APb42", "mma.pmxvf64ger{n,p}{n,p}"),
    ("A=bb442", "mma.pmxv{bf,f,i}16ger2 mma.pmxvi16ger2s"),
    ("A=Abb442", "mma.pmxv{bf,f}16ger2{n,p}{n,p} mma.pmxvi16ger2{,s}pp"),
    ("A=bb444", "mma.pmxvi8ger4"),
    ("A=Abb444", "mma.pmxvi8ger4pp"),
    ("A=bb448", "mma.pmxvi4ger8"),
    ("A=Abb448", "mma.pmxvi4ger8pp"),
    ("D=b1", ".vcntmbb"),
    ("D=h1", ".vcntmbh"),
    ("D=w1", ".vcntmbw"),
    ("D=d1", ".vcntmbd"),
    ("D=q2", ".vgnb"),
    ("W=0b", ".vstrib{l,r}.p"),
    ("W=0h", ".vstrih{l,r}.p"),
    ("W=2qq", ".vcmp{equ,gts,gtu}q.p"),
    ("W=b", ".vextractbm"),
    ("W=h", ".vextracthm"),
    ("W=w", ".vextractwm"),
    ("W=d", ".vextractdm"),
    ("W=q", ".vextractqm"),
    ("W=b1", "vsx.xvtlsbb"),
    ("b=D", ".mtvsrbm"),
    ("h=D", ".mtvsrhm"),
    ("w=D", ".mtvsrwm"),
    ("d=D", ".mtvsrdm"),
    ("q=D", ".mtvsrqm"),
    ("b=b", ".vexpandbm .vstrib{l,r} vsx.xvcv{bf16spn,spbf16}"),
    ("h=h", ".vexpandhm .vstrih{l,r}"),
    ("w=w", ".vexpandwm"),
    ("d=d", ".vexpanddm"),
    ("q=q", ".vexpandqm"),
    ("b=b2", "vsx.xxgenpcvbm"),
    ("h=h2", "vsx.xxgenpcvhm"),
    ("w=w2", "vsx.xxgenpcvwm"),
    ("d=d2", "vsx.xxgenpcvdm"),
    ("b=bi", ".vclr{l,r}b"),
    ("b=biW", ".vinsb{l,r}x"),
    ("h=hiW", ".vinsh{l,r}x"),
    ("w=wiW", ".vinsw{l,r}x"),
    ("d=djD", ".vinsd{l,r}x"),
    ("b=bib", ".vinsbv{l,r}x"),
    ("h=hih", ".vinshv{l,r}x"),
    ("w=wiw", ".vinswv{l,r}x"),
    ("w=wW3", ".vinsw"),
    ("d=dD3", ".vinsd"),
    ("d=bbi", ".vextdubv{l,r}x"),
    ("d=hhi", ".vextduhv{l,r}x"),
    ("d=wwi", ".vextduwv{l,r}x"),
    ("d=ddi", ".vextddv{l,r}x"),
    ("b=bb3", ".vs{l,r}dbi"),
    ("b=bbb", "vsx.xxblendvb"),
    ("h=hhh", "vsx.xxblendvh"),
    ("w=www", "vsx.xxblendvw"),
    ("d=ddd", "vsx.xxblendvd"),
    ("b=bbb3", "vsx.xxpermx"),
    ("d=ddd8", "vsx.xxeval"),
    ("w=ww", ".v{dive,mulh}{s,u}w"),
    ("d=dd", ".v{dive,mulh}{s,u}d .v{cfuge,pdep,pext}d .vc{l,t}zdm"),
    ("q=qq", ".v{dive,cmpgt}{s,u}q .vcmpequq .vrlqnm"),
    ("q=qqq", ".vrlqmi"),
    ("q=d", ".vextsd2q"),
    ("q=dd", ".vmul{e,o}{s,u}d"),
    ("q=ddq", ".vmsumcud"),
];

/// Calls each function on bytes that are random, often extreme or decimal, or the same in two operands.
const DRIVER: &str = r#"
    #include <stdio.h>
    #include <string.h>
    extern struct { void (*run)(void *out, void *in); char *name; } tests[];
    static unsigned long long state = 1;
    static unsigned next(void) { return (state = state * 6364136223846793005 + 1442695040888963407) >> 33; }
    int main(void) {
        for (int test = 0; tests[test].run; test++) {
            unsigned long long hash = 0;
            for (int round = 0; round < 24; round++) {
                _Alignas(64) unsigned char in[384], out[128] = {0};
                for (int i = 0; i < 384; i++) {
                    unsigned char kinds[] = {next(), "\0\0\xff\x7f\x80\x3f\1"[next() % 7], next() % 10 * 17, next() | 1};
                    in[i] = kinds[round % 4];
                    if (round % 8 == 2 && (i % 16 == 0 || i % 16 == 15)) in[i] = 0x1c;
                }
                if (round % 5 == 0) memcpy(in + 128, in + 64, 64);
                tests[test].run(out, in);
                for (int i = 0; i < 128; i++) hash = hash * 31 + out[i];
            }
            printf("%s %llx\n", tests[test].name, hash);
        }
    }"#;

/// `i` and `j` are indices of a byte in the first doubleword.
fn spell(letter: char) -> &'static str {
    match letter {
        'b' => "<16 x i8>",
        'h' => "<8 x i16>",
        'w' => "<4 x i32>",
        'd' => "<2 x i64>",
        'q' => "<1 x i128>",
        'f' => "<4 x float>",
        'g' => "<2 x double>",
        'G' => "double",
        'Q' => "fp128",
        'P' => "<256 x i1>",
        'A' => "<512 x i1>",
        'D' | 'j' => "i64",
        'p' => "ptr",
        _ => "i32",
    }
}

/// The names that a pattern with `{a,b}` in it stands for.
fn names(pattern: &str) -> Vec<String> {
    let Some((start, rest)) = pattern.split_once('{') else { return vec![pattern.into()] };
    let (choices, end) = rest.split_once('}').unwrap();
    choices.split(',').flat_map(|choice| names(&format!("{start}{choice}{end}"))).collect()
}

/// The body of a function that calls `name`, on operands from `%in`, and stores its results in `%out`.
fn body(name: &str, signature: &str, variant: u32, random: &mut Rng) -> String {
    let ((results, parameters), mut text) = (signature.split_once('=').unwrap(), String::new());
    // These load one lane, and leave the others unspecified.
    let loads_lane = name.contains(".lve");
    let mut arguments = Vec::new();
    for (n, letter) in parameters.chars().enumerate() {
        let (ty, base) = (spell(letter), if letter == 'p' && results.is_empty() { "%out" } else { "%in" });
        let offset = if letter != 'p' { 64 * n } else { 5 * usize::from(!loads_lane) };
        writeln!(text, "%p{n} = getelementptr i8, ptr {base}, i64 {offset}\n%v{n} = load {ty}, ptr %p{n}, align 1")
            .unwrap();
        arguments.push(match letter.to_digit(10) {
            _ if letter == 'p' => format!("ptr %p{n}"),
            Some(bits @ 3..) => format!("i32 {}", random.u32(..1 << bits)),
            Some(bits) => format!("i32 {}", variant % (1 << bits) + if name.ends_with("vgnb") { 2 } else { 0 }),
            None if matches!(letter, 'i' | 'j') => {
                writeln!(text, "%i{n} = and {ty} %v{n}, 7").unwrap();
                format!("{ty} %i{n}")
            }
            None => format!("{ty} %v{n}"),
        });
    }
    let (types, name) = (
        results.chars().map(spell).collect::<Vec<_>>(),
        name.strip_prefix('.').map_or(name.into(), |name| format!("altivec.{name}")),
    );
    let call = format!("@llvm.ppc.{name}({})", arguments.join(", "));
    text + &match types[..] {
        [] => format!("call void {call}"),
        [ty] if loads_lane => format!(
            "%r = call {ty} {call}\n%b = bitcast {ty} %r to <16 x i8>\n%e = extractelement <16 x i8> %b, i32 0\nstore i8 %e, ptr %out"
        ),
        [ty] => format!("%r = call {ty} {call}\nstore {ty} %r, ptr %out"),
        _ => format!("%r = call {{{0}}} {call}\nstore {{{0}}} %r, ptr %out", types.join(", ")),
    }
}

fn agree_with_llc(cpu: &'static str, groups: &[&[Group]]) {
    let (mut random, mut ir, mut tests) = (Rng::with_seed(9), String::new(), Vec::new());
    for &(signature, patterns) in groups.iter().copied().flatten() {
        for name in patterns.split(' ').flat_map(names) {
            for variant in 0..if signature.contains(char::is_numeric) { 4 } else { 1 } {
                let (n, body) = (tests.len(), body(&name, signature, variant, &mut random));
                writeln!(ir, "define void @f{n}(ptr %out, ptr %in) {{\n{body}\nret void\n}}").unwrap();
                writeln!(ir, "@n{n} = constant [{} x i8] c\"{name}\\00\"", name.len() + 1).unwrap();
                tests.push(format!("ptr @f{n}, ptr @n{n}, "));
            }
        }
    }
    writeln!(ir, "@tests = global [{} x ptr] [{}ptr null]", 2 * tests.len() + 1, tests.concat()).unwrap();
    for architecture in ["powerpc64le", "powerpc64"] {
        let bench = Bench::new(architecture).with_cpu(cpu);
        let (ir, driver) = (bench.write("ll", &ir), bench.gcc(&bench.write("c", DRIVER), "-O2"));
        // On POWER8 llc wrongly leaves the doublewords exchanged for some instructions, such as `vbpermq`.
        let llc = format!("llc-22 -O1 -mtriple={architecture}-linux-gnu -mcpu={cpu} -disable-ppc-vsx-swap-removal");
        let theirs = ir.with_extension("o");
        bench.tool(&format!("{llc} -relocation-model=pic -filetype=obj -o"), &[&theirs, &ir]);
        bench.expect(&ir, &[&driver], &bench.output_of(&[&theirs, &driver]));
    }
}

#[test]
fn those_of_power8_agree_with_llc() {
    agree_with_llc("pwr8", &[POWER8]);
}

#[test]
fn those_of_power9_agree_with_llc() {
    agree_with_llc("pwr9", &[POWER9, POWER8]);
}

#[test]
fn those_of_power10_agree_with_llc() {
    agree_with_llc("pwr10", &[POWER10]);
}
