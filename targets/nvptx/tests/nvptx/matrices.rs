//! Products on the tensor cores, against those of the CPU.

use half::{bf16, f16};

use crate::{arguments, small_floats, tools::Module};

/// The product of `rows` rows of A and the eight rows of B, which is transposed.
fn product(a: &[f32], b: &[f32], rows: usize) -> Vec<f32> {
    let depth = a.len() / rows;
    let dot = |row: &[f32], column: &[f32]| row.iter().zip(column).map(|(x, y)| x * y).sum::<f32>();
    a.chunks(depth).flat_map(|row| b.chunks(depth).map(move |column| dot(row, column))).collect()
}

/// A kernel that multiplies 16 rows of 32 bytes by 8 such rows, fetched by `ldmatrix`, twice over. It stores the
/// result row after row.
fn module(name: &str, factor: &str, sum: &str) -> Module {
    let words = |tuple: &str, count: usize| {
        let ty = vec!["i32"; count].join(", ");
        let word = |n| {
            format!(
                "%{tuple}.{n} = extractvalue {{{ty}}} %{tuple}, {n}\n%{tuple}{n} = bitcast i32 %{tuple}.{n} to {factor}\n"
            )
        };
        (0..count).map(word).collect::<String>()
    };
    let sums = format!("{{{sum}, {sum}, {sum}, {sum}}}");
    let members =
        |tuple: &str| (0..4).map(|n| format!("%{tuple}{n} = extractvalue {sums} %{tuple}, {n}\n")).collect::<String>();
    let factors = ["a0", "a1", "a2", "a3", "b0", "b1"].map(|name| format!("{factor} %{name}")).join(", ");
    let store = |n: usize| {
        format!("%p{n} = getelementptr {sum}, ptr %own, i32 {}\nstore {sum} %d{n}, ptr %p{n}\n", n / 2 * 64 + n % 2)
    };
    Module::text(&format!(
        "@tile = addrspace(3) global [24 x <4 x i64>] undef, align 32
         define ptx_kernel void @run(ptr %rows, ptr %out) {{
           %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           %copied = urem i32 %t, 24
           %from = getelementptr <4 x i64>, ptr %rows, i32 %copied
           %to = getelementptr <4 x i64>, ptr addrspace(3) @tile, i32 %copied
           %row = load <4 x i64>, ptr %from
           store <4 x i64> %row, ptr addrspace(3) %to
           call void @llvm.nvvm.bar.warp.sync(i32 -1)
           %a.row = and i32 %t, 15
           %a.half = lshr i32 %t, 4
           %a.at = getelementptr [2 x i128], ptr addrspace(3) @tile, i32 %a.row, i32 %a.half
           %a = call {{i32, i32, i32, i32}} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16.p3(ptr addrspace(3) %a.at)
           %b.line = and i32 %t, 7
           %b.row = add i32 %b.line, 16
           %b.half = lshr i32 %a.row, 3
           %b.at = getelementptr [2 x i128], ptr addrspace(3) @tile, i32 %b.row, i32 %b.half
           %b = call {{i32, i32}} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x2.b16.p3(ptr addrspace(3) %b.at)
           {}{}
           %c = call {sums} @llvm.nvvm.mma.{name}({factors}, {zero}, {zero}, {zero}, {zero})
           {}
           %d = call {sums} @llvm.nvvm.mma.{name}({factors}, {sum} %c0, {sum} %c1, {sum} %c2, {sum} %c3)
           {}
           %own = getelementptr [2 x {sum}], ptr %out, i32 %t
           {}
           ret void
         }}",
        words("a", 4),
        words("b", 2),
        members("c"),
        members("d"),
        (0..4).map(store).collect::<String>(),
        zero = format!("{sum} zeroinitializer"),
    ))
}

#[test]
fn plain_shapes() {
    type Encoding = fn(f32) -> u32;
    let cases: [(&str, &str, usize, Encoding); 6] = [
        ("m16n8k16.row.col.f32.f32", "<2 x half>", 16, |number| f16::from_f32(number).to_bits().into()),
        ("m16n8k16.row.col.bf16", "i32", 16, |number| bf16::from_f32(number).to_bits().into()),
        ("m16n8k8.row.col.tf32", "i32", 32, f32::to_bits),
        ("m16n8k32.row.col.f32.e5m2.e5m2.f32", "i32", 8, |number| u32::from(f16::from_f32(number).to_bits()) >> 8),
        ("m16n8k32.row.col.satfinite.s8", "i32", 8, |number| number as i32 as u32 & 0xff),
        ("m16n8k64.row.col.s4", "i32", 4, |number| number as i32 as u32 & 0xf),
    ];
    for (name, factor, bits, encode) in cases {
        let (numbers, is_integer) = (small_floats(24 * 256 / bits), name.contains(".s"));
        let pack = |numbers: &[f32]| {
            numbers.iter().rfold(0, |higher: u32, &number| higher.unbounded_shl(bits as u32) | encode(number))
        };
        let words: Vec<_> = numbers.chunks(32 / bits).map(pack).collect();
        let (a, b) = numbers.split_at(16 * 256 / bits);
        let expected: Vec<_> = product(a, b, 16).iter().map(|sum| 2.0 * sum).collect();
        module(name, factor, if is_integer { "i32" } else { "float" }).cpu("sm_90").features("+ptx84").each(|device| {
            let (rows, out) = (device.upload(&words), device.zeros(512));
            device.run("run", 1, 32, arguments![rows, out]);
            let number = |bits: u32| if is_integer { bits as i32 as f32 } else { f32::from_bits(bits) };
            assert_eq!(device.download(out).into_iter().map(number).collect::<Vec<_>>(), expected, "{name}");
        });
    }
}

#[test]
fn doubles_and_a_transposing_store() {
    let module = Module::text(
        "@tile = addrspace(3) global [32 x i32] undef, align 16
         define ptx_kernel void @multiply(ptr %in, ptr %out) {
           %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           %a.at = getelementptr double, ptr %in, i32 %t
           %b.at = getelementptr double, ptr %a.at, i32 32
           %a = load double, ptr %a.at
           %b = load double, ptr %b.at
           %d = call {double, double} @llvm.nvvm.mma.m8n8k4.row.col.f64(double %a, double %b, double 0.0, double 0.0)
           %to = getelementptr {double, double}, ptr %out, i32 %t
           store {double, double} %d, ptr %to
           ret void
         }
         define ptx_kernel void @transpose(ptr %data) {
           %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           %own = getelementptr i32, ptr %data, i32 %t
           %pair = load i32, ptr %own
           %line = and i32 %t, 7
           %row = getelementptr i128, ptr addrspace(3) @tile, i32 %line
           call void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x1.trans.b16.p3(ptr addrspace(3) %row, i32 %pair)
           call void @llvm.nvvm.bar.warp.sync(i32 -1)
           %from = getelementptr i32, ptr addrspace(3) @tile, i32 %t
           %moved = load i32, ptr addrspace(3) %from
           store i32 %moved, ptr %own
           ret void
         }",
    );
    let (numbers, widen) =
        (small_floats(64), |numbers: &[f32]| numbers.iter().map(|&x| f64::from(x)).collect::<Vec<_>>());
    module.cpu("sm_90").each(|device| {
        let (input, out) = (device.upload(&widen(&numbers)), device.zeros(512));
        device.run("multiply", 1, 32, arguments![input, out]);
        assert_eq!(device.download::<f64>(out), widen(&product(&numbers[..32], &numbers[32..], 8)));
        let data = device.upload(&(0..64).collect::<Vec<u16>>());
        device.run("transpose", 1, 32, arguments![data]);
        assert_eq!(device.download::<u16>(data), (0..64).map(|at| at % 8 * 8 + at / 8).collect::<Vec<_>>());
    });
}
