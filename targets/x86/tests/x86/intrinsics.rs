//! The intrinsics `llvm.x86.*`, executed beside llc's code.

use std::collections::BTreeSet;
use std::fmt::Write;

use tenon::FileType;
use tenon_testing::{Bench, both_ways, options};

/// `result arguments : names`. `BWDQFG` are vectors of 128 bits with lanes of 1, 2, 4 and 8 bytes, floats and doubles,
/// and with `'`, of 256 bits. `bwilp` are integers and a pointer, `#` and `%` are constant `i8` and `i32`, `8` is a
/// predicate that SSE has, `s` is a scale, `n` is a small number, and lanes with `x` are indices.
const SSE: &str = "
    F F F : sse.{min,max}.{ps,ss} sse3.{addsub,hadd,hsub}.ps
    G G G : sse2.{min,max}.{pd,sd} sse3.{addsub,hadd,hsub}.pd
    F F : sse.{rcp,rsqrt}.{ps,ss}
    F F F 8 : sse.cmp.{ps,ss}
    G G G 8 : sse2.cmp.{pd,sd}
    F F F # : sse41.{dpps,insertps}
    G G G # : sse41.dppd
    F F % : sse41.round.ps
    G G % : sse41.round.pd
    F F F % : sse41.round.ss
    G G G % : sse41.round.sd
    i F F : sse.{,u}comi{eq,neq,gt,ge,lt,le}.ss
    i G G : sse2.{,u}comi{eq,neq,gt,ge,lt,le}.sd
    i F : sse.cvt{,t}ss2si sse.movmsk.ps
    l F : sse.cvt{,t}ss2si64
    i G : sse2.cvt{,t}sd2si sse2.movmsk.pd
    l G : sse2.cvt{,t}sd2si64
    D F : sse2.cvt{,t}ps2dq
    D G : sse2.cvt{,t}pd2dq
    F G : sse2.cvtpd2ps
    F F G : sse2.cvtsd2ss
    B W W : sse2.pack{ss,us}wb.128
    W D D : sse2.packssdw.128 sse41.packusdw
    B B B : sse2.pavg.b ssse3.{psign,pshuf}.b.128 vgf2p8mulb.128
    W W W : sse2.{pavg,pmulh,pmulhu}.w ssse3.{phadd,phsub}.{w,sw}.128 ssse3.{psign.w,pmul.hr.sw}.128
    D D D : ssse3.{phadd,phsub,psign}.d.128 sha1{nexte,msg1,msg2} sha256msg{1,2}
    D W W : sse2.pmadd.wd
    W B B : ssse3.pmadd.ub.sw.128
    Q B B : sse2.psad.bw
    W W Wx : sse2.ps{ll,rl,ra}.w
    D D Dx : sse2.ps{ll,rl,ra}.d
    Q Q Qx : sse2.ps{ll,rl}.q
    W W n : sse2.ps{ll,rl,ra}i.w
    D D n : sse2.ps{ll,rl,ra}i.d
    Q Q n : sse2.ps{ll,rl}i.q
    W W % : sse2.ps{ll,rl,ra}i.w
    D D % : sse2.ps{ll,rl,ra}i.d
    Q Q % : sse2.ps{ll,rl}i.q
    W B B # : sse41.mpsadbw
    W W : sse41.phminposuw
    F F F F : sse41.blendvps
    G G G G : sse41.blendvpd
    B B B B : sse41.pblendvb
    i B : sse2.pmovmskb.128
    i Q Q : sse41.ptest{z,c,nzc}
    i B B # : sse42.pcmpistri{,a,c,o,s,z}128
    B B B # : sse42.pcmpistrm128 vgf2p8affine{,inv}qb.128
    i B n B n # : sse42.pcmpestri{,a,c,o,s,z}128
    B B n B n # : sse42.pcmpestrm128
    B p : sse3.ldu.dq
    - B B p : sse2.maskmov.dqu
    i i b : sse42.crc32.32.8
    i i w : sse42.crc32.32.16
    i i i : sse42.crc32.32.32 bmi.{bextr,bzhi,pdep,pext}.32
    l l l : sse42.crc32.64.64 bmi.{bextr,bzhi,pdep,pext}.64
    Q Q Q : aesni.aes{enc,dec}{,last}
    Q Q : aesni.aesimc
    Q Q # : aesni.aeskeygenassist
    Q Q Q # : pclmulqdq
    D D D # : sha1rnds4
    D D D D : sha256rnds2
    bi b i i : addcarry.32 subborrow.32
    bl b l l : addcarry.64 subborrow.64
    - : sse.sfence sse2.{lfence,mfence,pause} mmx.emms
    - p : sse2.clflush sse.stmxcsr";

const AVX: &str = "
    F' F' F' : avx.{min,max,addsub,hadd,hsub}.ps.256
    G' G' G' : avx.{min,max,addsub,hadd,hsub}.pd.256
    F' F' : avx.{rcp,rsqrt}.ps.256
    F' F' F' 8 : avx.cmp.ps.256
    G' G' G' 8 : avx.cmp.pd.256
    F' F' F' # : avx.dp.ps.256
    F' F' % : avx.round.ps.256
    G' G' % : avx.round.pd.256
    F F F F : fma.vfmaddsub.ps
    G G G G : fma.vfmaddsub.pd
    F' F' F' F' : fma.vfmaddsub.ps.256 avx.blendv.ps.256
    G' G' G' G' : fma.vfmaddsub.pd.256 avx.blendv.pd.256
    D' F' : avx.cvt{,t}.ps2dq.256
    D G' : avx.cvt{,t}.pd2dq.256
    F G' : avx.cvt.pd2.ps.256
    W F % : vcvtps2ph.128
    W F' % : vcvtps2ph.256
    B' W' W' : avx2.pack{ss,us}wb
    W' D' D' : avx2.pack{ss,us}dw
    B' B' B' : avx2.{pavg,psign,pshuf}.b vgf2p8mulb.256
    W' W' W' : avx2.{pavg,pmulh,pmulhu,psign}.w avx2.{phadd,phsub}.{w,sw} avx2.pmul.hr.sw
    D' D' D' : avx2.{phadd,phsub,psign}.d avx2.permd
    D' W' W' : avx2.pmadd.wd
    W' B' B' : avx2.pmadd.ub.sw
    Q' B' B' : avx2.psad.bw
    W' W' Wx : avx2.ps{ll,rl,ra}.w
    D' D' Dx : avx2.ps{ll,rl,ra}.d
    Q' Q' Qx : avx2.ps{ll,rl}.q
    W' W' n : avx2.ps{ll,rl,ra}i.w
    D' D' % : avx2.ps{ll,rl,ra}i.d
    Q' Q' n : avx2.ps{ll,rl}i.q
    D D Dx : avx2.ps{ll,rl,ra}v.d
    Q Q Qx : avx2.ps{ll,rl}v.q
    D' D' D'x : avx2.ps{ll,rl,ra}v.d.256
    Q' Q' Q'x : avx2.ps{ll,rl}v.q.256
    W' B' B' # : avx2.mpsadbw
    B' B' B' B' : avx2.pblendvb
    F F D : avx.vpermilvar.ps
    G G Q : avx.vpermilvar.pd
    F' F' D' : avx.vpermilvar.ps.256 avx2.permps
    G' G' Q' : avx.vpermilvar.pd.256
    i F' : avx.movmsk.ps.256
    i G' : avx.movmsk.pd.256
    i B' : avx2.pmovmskb
    i Q' Q' : avx.ptest{z,c,nzc}.256
    i F F : avx.vtest{z,c,nzc}.ps
    i G G : avx.vtest{z,c,nzc}.pd
    i F' F' : avx.vtest{z,c,nzc}.ps.256
    i G' G' : avx.vtest{z,c,nzc}.pd.256
    B' p : avx.ldu.dq.256
    F p D : avx.maskload.ps
    G p Q : avx.maskload.pd
    D p D : avx2.maskload.d
    Q p Q : avx2.maskload.q
    F' p D' : avx.maskload.ps.256
    G' p Q' : avx.maskload.pd.256
    D' p D' : avx2.maskload.d.256
    Q' p Q' : avx2.maskload.q.256
    - p D F : avx.maskstore.ps
    - p Q G : avx.maskstore.pd
    - p D D : avx2.maskstore.d
    - p Q Q : avx2.maskstore.q
    - p D' F' : avx.maskstore.ps.256
    - p Q' G' : avx.maskstore.pd.256
    - p D' D' : avx2.maskstore.d.256
    - p Q' Q' : avx2.maskstore.q.256
    D D p Dx D s : avx2.gather.d.d
    F F p Dx F s : avx2.gather.d.ps
    Q Q p Dx Q s : avx2.gather.d.q
    G G p Dx G s : avx2.gather.d.pd
    D D p Qx D s : avx2.gather.q.d
    F F p Qx F s : avx2.gather.q.ps
    Q Q p Qx Q s : avx2.gather.q.q
    G G p Qx G s : avx2.gather.q.pd
    D' D' p D'x D' s : avx2.gather.d.d.256
    F' F' p D'x F' s : avx2.gather.d.ps.256
    Q' Q' p Dx Q' s : avx2.gather.d.q.256
    G' G' p Dx G' s : avx2.gather.d.pd.256
    D D p Q'x D s : avx2.gather.q.d.256
    F F p Q'x F s : avx2.gather.q.ps.256
    Q' Q' p Q'x Q' s : avx2.gather.q.q.256
    G' G' p Q'x G' s : avx2.gather.q.pd.256
    Q' Q' Q' : aesni.aes{enc,dec}{,last}.256
    Q' Q' Q' # : pclmulqdq.256
    B' B' B' # : vgf2p8affine{,inv}qb.256
    - : avx.vzero{upper,all}";

/// These need a privilege or a CPU of one maker, or give what changes from run to run.
const NOT_EXECUTED: &str = "
    D D B B : avx512.vpdpbusd{,s}.128
    D' D' B' B' : avx512.vpdpbusd{,s}.256
    D D W W : avx512.vpdpwssd{,s}.128
    D' D' W' W' : avx512.vpdpwssd{,s}.256
    Q Q B : sse4a.extrq
    Q Q Q : sse4a.insertq
    Q Q # # : sse4a.extrqi
    Q Q Q # # : sse4a.insertqi
    - : wbinvd wbnoinvd serialize x{sus,res}ldtrk xend saveprevssp setssbsy
    - p : sse.ldmxcsr fx{save,rstor}{,64} cl{flushopt,wb,demote,zero} umonitor rstorssp clrssbsy
    - p i i : x{save,saveopt,savec,saves,rstor,rstors}{,64} sse3.monitor monitorx
    - p i : directstore32
    - p l : directstore64
    - p p : movdir64b
    - i p : wr{,u}ssd invpcid
    - l p : wr{,u}ssq
    - i i : sse3.mwait
    - i i i : xsetbv mwaitx
    - # : int xabort
    - i : wr{fs,gs}base.32 ptwrite32 incsspd wrpkru
    - l : wr{fs,gs}base.64 ptwrite64 incsspq flags.write.u64
    i : rd{fs,gs}base.32 rdpid xtest xbegin rdpkru
    l : rd{fs,gs}base.64 rdtsc flags.read.u64
    li : rdtscp rd{rand,seed}.64
    ii : rd{rand,seed}.32
    wi : rd{rand,seed}.16
    l i : rdpmc xgetbv rdpru
    i i : rdsspd
    l l : rdsspq
    b i i i : umwait tpause";

const WITHOUT_AVX: &str = "+sse4.2,+crc32,+aes,+pclmul,+sha,+gfni,+bmi,+bmi2";
const WITH_AVX: &str = "+sse4.2,+crc32,+aes,+pclmul,+sha,+gfni,+bmi,+bmi2,+avx2,+fma,+f16c,+vaes,+vpclmulqdq";
const OTHERS: &str = "+avxvnni,+sse4a,+wbnoinvd,+serialize,+tsxldtrk,+rtm,+shstk,+clflushopt,+clwb,+cldemote,+clzero,\
    +waitpkg,+xsaveopt,+xsavec,+xsaves,+mwaitx,+movdiri,+movdir64b,+invpcid,+fsgsbase,+ptwrite,+pku,+rdpid,+rdrnd,+rdseed,+rdpru";

fn spellings(pattern: &str) -> Vec<String> {
    let extend = |names: Vec<String>, piece: &str| {
        names.iter().flat_map(|name| piece.split(',').map(move |next| format!("{name}{next}"))).collect()
    };
    pattern.split(['{', '}']).fold(vec![String::new()], extend)
}

/// Each name, with its result and its arguments.
fn calls(table: &str) -> Vec<(String, Vec<&str>)> {
    let lines = table.lines().filter_map(|line| line.trim().split_once(" : "));
    lines
        .flat_map(|(types, names)| {
            names.split(' ').flat_map(spellings).map(move |name| (name, types.split(' ').collect()))
        })
        .collect()
}

fn type_of(code: &str) -> String {
    let lane = |letter| ["i8", "i16", "i32", "i64", "float", "double"]["BWDQFG".find(letter).unwrap()];
    match code.as_bytes() {
        [letter @ b'A'..=b'Z', ..] => {
            let lanes = [16, 8, 4, 2, 4, 2]["BWDQFG".find(*letter as char).unwrap()] << u8::from(code.contains('\''));
            format!("<{lanes} x {}>", lane(*letter as char))
        }
        [_, _] => format!("{{ {}, {} }}", type_of(&code[..1]), type_of(&code[1..])),
        b"b" | b"#" | b"8" | b"s" => "i8".into(),
        b"w" => "i16".into(),
        b"l" => "i64".into(),
        b"p" => "ptr".into(),
        b"-" => "void".into(),
        _ => "i32".into(),
    }
}

/// For each call, functions that take its arguments from the rows of 32 bytes at `in`, and store its result at `out`.
/// Six rows of any bits come first, and then rows of small `i64`s.
/// The five variants have unaligned loads; aligned ones; arguments that are kept, and a branch on an `i32` result;
/// arguments that are spilled; and a constant as the second one.
fn module(calls: &[(String, Vec<&str>)], features: &str) -> String {
    let (mut text, mut declarations, mut entries) = (String::new(), BTreeSet::new(), Vec::new());
    let mut random = fastrand::Rng::with_seed(1);
    for ((name, types), variant) in calls.iter().flat_map(|call| (0..5).map(move |variant| (call, variant))) {
        let (number, result) = (entries.len(), type_of(types[0]));
        _ = writeln!(text, "@name{number} = constant [{} x i8] c\"{name}\\00\"", name.len() + 1);
        _ = writeln!(text, "define void @call{number}(ptr %in, ptr %out, ptr %memory) #0 {{");
        let (mut arguments, mut after) = (Vec::new(), String::new());
        for (position, &code) in types[1..].iter().enumerate() {
            let (ty, is_small) = (type_of(code), code.ends_with(['x', 'n']));
            // llc folds unaligned loads into GFNI's instructions, which then fault.
            let is_unaligned = variant == 0 && !name.starts_with("vgf2");
            let offset = 32 * position + if is_small { 192 } else { usize::from(is_unaligned) };
            let value = match code {
                "#" => random.i8(..).to_string(),
                "%" if name.contains("round") || name.contains("cvt") => random.u8(..16).to_string(),
                "%" => [3, 15, 300, 0, 32][variant].to_string(),
                "8" => random.u8(..8).to_string(),
                "s" => (1 << random.u8(..4)).to_string(),
                "p" => "%memory".into(),
                _ if variant == 4 && position == 1 && !is_small && code.starts_with(char::is_uppercase) => {
                    let lanes: Vec<String> =
                        (0..2 << u8::from(code.contains('\''))).map(|_| format!("i64 {}", random.i64(..))).collect();
                    _ = writeln!(text, "%a1 = bitcast <{} x i64> <{}> to {ty}", lanes.len(), lanes.join(", "));
                    "%a1".into()
                }
                _ => {
                    _ = writeln!(text, "%at{position} = getelementptr i8, ptr %in, i64 {offset}");
                    _ = writeln!(
                        text,
                        "%a{position} = load {ty}, ptr %at{position}, align {}",
                        if is_unaligned { 1 } else { 32 }
                    );
                    if variant == 2 {
                        _ = writeln!(after, "%to{position} = getelementptr i8, ptr %out, i64 {}", 32 + 32 * position);
                        _ = writeln!(after, "store {ty} %a{position}, ptr %to{position}, align 1");
                    }
                    format!("%a{position}")
                }
            };
            arguments.push((ty, value));
        }
        if variant == 3 {
            let general = "ax bx cx dx si di bp r8 r9 r10 r11 r12 r13 r14 r15".split(' ').map(String::from);
            let all: Vec<String> = general
                .chain((0..16).map(|number| format!("xmm{number}")))
                .map(|name| format!("~{{{name}}}"))
                .collect();
            _ = writeln!(text, "call void asm sideeffect \"\", \"{},~{{memory}}\"()", all.join(","));
        }
        let listed = |each: fn(&(String, String)) -> String| arguments.iter().map(each).collect::<Vec<_>>().join(", ");
        declarations.insert(format!("declare {result} @llvm.x86.{name}({})\n", listed(|argument| argument.0.clone())));
        let call =
            format!("call {result} @llvm.x86.{name}({})\n{after}", listed(|(ty, value)| format!("{ty} {value}")));
        text += &match (types[0], variant) {
            ("-", _) => call,
            ("i", 2) => format!(
                "%r = {call}%is = icmp eq i32 %r, 0\nbr i1 %is, label %yes, label %no\nyes:\nstore i8 1, ptr %out\nret void\nno:\n"
            ),
            _ => format!("%r = {call}store {result} %r, ptr %out, align 1\n"),
        };
        text += "ret void\n}\n";
        entries.push(format!("ptr @name{number}, ptr @call{number}"));
    }
    _ = writeln!(text, "@calls = constant [{} x ptr] [{}, ptr null]", 2 * entries.len() + 1, entries.join(", "));
    format!(
        "{text}{}attributes #0 = {{ \"target-cpu\"=\"x86-64\" \"target-features\"=\"{features}\" }}\n",
        declarations.into_iter().collect::<String>()
    )
}

const DRIVER: &str = r#"
    #include <stdint.h>
    #include <stdio.h>
    #include <string.h>
    extern struct { const char *name; void (*call)(void *, void *, void *); } calls[];
    static uint64_t state = 1;
    static uint64_t next(void) { state ^= state << 13; state ^= state >> 7; return state ^= state << 17; }
    int main(void) {
        for (int i = 0; calls[i].name; i++) {
            uint64_t sum = 0;
            for (int round = 0; round < 200; round++) {
                _Alignas(32) uint64_t in[44], out[24] = {0}, memory[96];
                for (int k = 0; k < 96; k++) memory[k] = next();
                for (int k = 0; k < 24; k++) {
                    float floats[2] = {(int)(next() % 41 - 20) / 4.0f, (int)(next() % 41 - 20) / 4.0f};
                    double number = floats[0];
                    in[k] = round % 5 == 3 ? next() & next() & next() & 0x8003800380038003 : round % 10 == 9 ? -(next() & 1) : next();
                    if (round % 5 == 1) memcpy(&in[k], floats, 8);
                    if (round % 5 == 2) memcpy(&in[k], &number, 8);
                    if (round % 7 == 0 && k >= 4) in[k] = in[k - 4];
                }
                for (int k = 24; k < 44; k++) in[k] = next() % (round % 2 ? 17 : 70);
                __builtin_ia32_ldmxcsr(0x1f80 | (round % 4) << 13);
                calls[i].call(in, out, memory);
                for (int k = 0; k < 24; k++) sum = (sum << 7 | sum >> 57) * 31 + out[k] + memory[k];
            }
            printf("%s %lx\n", calls[i].name, sum);
        }
    }"#;

/// Whether this machine can run an intrinsic, if it is one that some CPUs with AVX2 lack.
fn can_run(name: &str) -> Option<bool> {
    Some(match name {
        _ if name.starts_with("sha") => is_x86_feature_detected!("sha"),
        _ if name.starts_with("vgf2") => is_x86_feature_detected!("gfni"),
        _ if name.starts_with("aesni") && name.ends_with("256") => is_x86_feature_detected!("vaes"),
        "pclmulqdq.256" => is_x86_feature_detected!("vpclmulqdq"),
        _ => return None,
    })
}

/// Those that a CPU may lack are also compared as instructions, which any can do.
fn compare(table: &str, features: &str) {
    let (bench, mut calls) = (Bench::new("x86_64"), calls(table));
    let newer: Vec<_> = calls.iter().filter(|call| can_run(&call.0).is_some()).cloned().collect();
    compare_instructions(&newer, features);
    for (name, _) in calls.extract_if(.., |call| can_run(&call.0) == Some(false)) {
        // The test harness would hide `eprintln!`.
        std::io::Write::write_all(&mut std::io::stderr(), format!("this CPU cannot run {name}\n").as_bytes()).unwrap();
    }
    let (ir, driver) = (bench.write("ll", module(&calls, features)), bench.gcc(&bench.write("c", DRIVER), "-O1"));
    bench.expect(&ir, &[&driver], &bench.output_of(&[&bench.llc(&ir), &driver]));
}

#[test]
fn sse_intrinsics_give_what_llcs_do() {
    compare(SSE, WITHOUT_AVX);
}

#[test]
fn avx_intrinsics_give_what_llcs_do() {
    compare(&format!("{SSE}{AVX}"), WITH_AVX);
}

#[test]
fn cryptography_at_512_bits_is_that_of_each_128() {
    let source = r#"
        #include <immintrin.h>
        #include <stdio.h>
        #include <string.h>
        union { __m512i whole; __m128i parts[4]; unsigned char bytes[64]; } a, b, c;
        #define CHECK(operation, ...) c.whole = _mm512_##operation(a.whole, b.whole, ##__VA_ARGS__); \
            for (int i = 0; i < 4; i++) { \
                __m128i part = _mm_##operation(a.parts[i], b.parts[i], ##__VA_ARGS__); \
                printf("%d", !memcmp(&part, &c.parts[i], 16)); \
            }
        #define _mm_clmulepi64_epi128 _mm_clmulepi64_si128
        #define _mm_aesenc_epi128 _mm_aesenc_si128
        __attribute__((target("avx512bw,vaes,vpclmulqdq,gfni"))) int main(int count, char **words) {
            for (int i = 0; i < 64; i++) a.bytes[i] = i * i + count, b.bytes[i] = 77 * i + count;
            CHECK(clmulepi64_epi128, 0x10) CHECK(aesenc_epi128) CHECK(gf2p8mul_epi8) CHECK(gf2p8affine_epi64_epi8, 3)
        }"#;
    let bench = Bench::new("x86_64");
    let ir = bench.ir(&bench.write("c", source), "");
    let text = String::from_utf8(bench.try_tenon(&ir, &options(2, FileType::Assembly)).unwrap()).unwrap();
    assert_eq!(text.lines().filter(|line| line.contains("vpclmul") && line.contains("ymm")).count(), 2, "{text}");
    if ["aesni.aesenc.256", "pclmulqdq.256", "vgf2p8mulb.256"].iter().all(|name| can_run(name) == Some(true)) {
        bench.expect(&ir, &[], &"1".repeat(16));
    } else {
        std::io::Write::write_all(&mut std::io::stderr(), b"this CPU cannot run 512-bit cryptography\n").unwrap();
    }
}

#[test]
fn each_intrinsic_of_the_table_is_tested() {
    let lines = include_str!("../../src/lower/intrinsics/table.txt").lines().filter(|line| !line.starts_with('#'));
    let entries = lines.filter_map(|line| line.split(": ").nth(2)).flat_map(str::split_whitespace);
    let tested: Vec<String> =
        [SSE, AVX, NOT_EXECUTED].iter().flat_map(|table| calls(table)).map(|call| call.0).collect();
    let names = entries.flat_map(|entry| spellings(entry.split('=').next().unwrap()));
    assert_eq!(names.filter(|name| !tested.contains(name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn intrinsics_that_are_not_executed_have_llcs_instructions() {
    compare_instructions(&calls(NOT_EXECUTED), OTHERS);
}

fn compare_instructions(calls: &[(String, Vec<&str>)], features: &str) {
    let bench = Bench::new("x86_64");
    let ir = bench.write("ll", module(calls, features));
    // What each function has besides moves, arithmetic and branches.
    let peculiar = |object: &std::path::Path| -> Vec<String> {
        let common = [
            "mov", "vmov", "lea", "add", "sub", "xor", "or", "shl", "set", "cmov", "test", "cmp", "j", "nop", "vzero",
            "push", "pop",
        ];
        let listing = bench.tool("llvm-objdump-22 -d --no-show-raw-insn --no-leading-addr", &[object]);
        let words = listing
            .lines()
            .skip(5)
            .filter_map(|line| line.trim().trim_start_matches("{vex}").split_whitespace().next());
        let is_kept = |word: &&str| {
            ["movdir", "pushf", "popf", "setss"].iter().any(|stem| word.starts_with(stem))
                || !common.iter().any(|stem| word.starts_with(stem))
        };
        words.filter(is_kept).filter(|word| !word.starts_with("ret")).map(String::from).collect()
    };
    let theirs = peculiar(&bench.llc(&ir));
    for options in both_ways() {
        let made = bench.tenon(&ir, &options);
        let ours = peculiar(&if options.file_type == FileType::Object { made } else { bench.gcc(&made, "") });
        assert_eq!(ours.iter().zip(&theirs).find(|pair| pair.0 != pair.1), None);
        assert_eq!(ours.len(), theirs.len());
    }
}

#[test]
fn intrinsics_for_the_state_of_the_machine_run() {
    Bench::new("x86_64").check("machine_state.c", "-mxsave -mrdrnd -mfsgsbase -mrdpid");
}

#[test]
fn a_chain_of_carries_stays_in_the_flags() {
    let source = r#"
        #include <immintrin.h>
        void add(unsigned long long *r, unsigned long long *a, unsigned long long *b) {
            unsigned char carry = 0;
            for (int i = 0; i < 4; i++) carry = _addcarry_u64(carry, a[i], b[i], &r[i]);
            r[4] = carry;
        }"#;
    let bench = Bench::new("x86_64");
    let text = bench.try_tenon(&bench.ir(&bench.write("c", source), ""), &options(2, FileType::Assembly)).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert_eq!(["adcq", "setb", "btl"].map(|name| text.matches(name).count()), [3, 1, 0], "{text}");
}

#[test]
fn an_intrinsic_that_cannot_be_compiled_is_refused_by_name() {
    let bench = Bench::new("x86_64");
    for (table, cause) in [
        ("Q Q Q : aesni.aesenc", "llvm.x86.aesni.aesenc needs the feature aes"),
        ("F F F : avx512.rcp14.ss", "llvm.x86.avx512.rcp14.ss is an intrinsic of AVX-512"),
        ("F F : sse.min.ps", "llvm.x86.sse.min.ps is not known with this signature"),
        ("F F F b : sse.cmp.ps", "argument 3 of llvm.x86.sse.cmp.ps must be a constant"),
    ] {
        let error =
            bench.try_tenon(&bench.write("ll", module(&calls(table), "")), &options(2, FileType::Object)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
