//! Kernels from OpenCL, Triton, numba, rustc and XLA.

use ptx_run::Grid;

use crate::{arguments, assert_close, random, small_floats, tools::Module};

#[test]
fn opencl_sorts() {
    let keys: Vec<u32> = random(512).into_iter().map(|number| number as u32).collect();
    let mut order: Vec<u16> = (0..512).collect();
    order.sort_by_key(|&position| keys[usize::from(position)]);
    Module::file("bitonic.cl").each(|device| {
        let (buffer, positions) = (device.upload(&keys), device.upload(&(0..512).collect::<Vec<u16>>()));
        device.run("bitonic_block", 1, 256, arguments![buffer, positions]);
        assert_eq!(device.download::<u16>(positions), order);

        let buffer = device.upload(&keys);
        device.run("bitonic_step", 2, 32, arguments![buffer, 128_u32, 64_u32]);
        let expected =
            (0..512).map(|at| if at < 256 { keys[at].min(keys[at + 256]) } else { keys[at].max(keys[at - 256]) });
        assert_eq!(device.download::<u32>(buffer), expected.collect::<Vec<_>>());
    });
}

#[test]
fn triton_adds_under_a_mask() {
    let (x, y) = (small_floats(2048), small_floats(2049));
    let expected: Vec<_> = (0..2048).map(|at| if at < 1504 { x[at] + y[at] } else { 0.0 }).collect();
    Module::file("triton-add.ll").each(|device| {
        let (x, y, output) = (device.upload(&x), device.upload(&y), device.zeros(8192));
        device.run("add", 2, 128, arguments![x, y, output, 1504_i32, 0_u64, 0_u64]);
        assert_eq!(device.download::<f32>(output), expected);
    });
}

#[test]
fn triton_softmax_with_short_shared_pointers() {
    let rows = small_floats(2 * 800);
    let softmax = |row: &[f32]| {
        let total: f64 = row.iter().map(|&x| f64::from(x).exp()).sum();
        row.iter().map(|&x| f64::from(x).exp() / total).collect::<Vec<_>>()
    };
    Module::file("triton-softmax.ll").each(|device| {
        let (input, output) = (device.upload(&rows), device.zeros(6400));
        device.launch(
            "softmax",
            Grid { shared_bytes: 64, ..Grid::linear(2, 128) },
            arguments![input, output, 800_i32, 0_u64, 0_u64],
        );
        assert_close(&device.download::<f32>(output), rows.chunks(800).flat_map(softmax), 1e-5);
    });
}

#[test]
fn xla_sums_columns() {
    let matrix = small_floats(64 * 256);
    let sums: Vec<f32> = (0..256).map(|column| matrix.iter().skip(column).step_by(256).sum()).collect();
    Module::file("xla-column-reduce.ll").each(|device| {
        let (input, output) = (device.upload(&matrix), device.zeros(1024));
        device.run("input_reduce_fusion", 4, 1024, arguments![input, output]);
        assert_eq!(device.download::<f32>(output), sums);
    });
}

/// The parameters that numba makes of a contiguous array.
fn array(address: u64, item: u64, shape: &[u64]) -> Vec<u64> {
    let strides = (0..shape.len()).map(|axis| item * shape[axis + 1..].iter().product::<u64>());
    [0, 0, shape.iter().product(), item, address].into_iter().chain(shape.iter().copied()).chain(strides).collect()
}

fn words(words: &[u64]) -> Vec<&[u8]> {
    words.iter().map(bytemuck::bytes_of).collect()
}

#[test]
fn numba_multiplies_matrices() {
    let (a, b) = (small_floats(16 * 32), small_floats(32 * 32));
    let product: Vec<f32> =
        (0..16 * 32).map(|at| (0..32).map(|k| a[at / 32 * 32 + k] * b[k * 32 + at % 32]).sum()).collect();
    let module = Module::file("numba-matmul.ll");
    module.each(|device| {
        let (a, b, c) = (device.upload(&a), device.upload(&b), device.zeros(2048));
        let arrays = [array(a, 4, &[16, 32]), array(b, 4, &[32, 32]), array(c, 4, &[16, 32])].concat();
        device.launch(
            &module.only_kernel(),
            Grid { blocks: [2, 1, 1], threads: [16, 16, 1], shared_bytes: 0 },
            &words(&arrays),
        );
        assert_eq!(device.download::<f32>(c), product);
    });
}

#[test]
fn numba_iterates_complex_numbers() {
    let orbit = |at: u32| {
        let c = (-2.0 + f64::from(at % 16) * 0.25, -1.0 + f64::from(at / 16) * 0.25);
        let (mut z, mut n, mut trail) = ((0.0, 0.0), 0, [None; 8]);
        while n < 16 && z.0 * z.0 + z.1 * z.1 < 4.0 {
            z = (z.0 * z.0 - z.1 * z.1 + c.0, 2.0 * z.0 * z.1 + c.1);
            trail[n & 7] = Some(z.0 as f32);
            n += 1;
        }
        n as u8 + u8::from(trail[0].unwrap() > 0.0)
    };
    let module = Module::file("numba-orbit.ll");
    module.each(|device| {
        let output = device.zeros(128);
        let parameters = [array(output, 1, &[8, 16]), [-2.0, -1.0, 0.25].map(f64::to_bits).into()].concat();
        let parameters = [&words(&parameters)[..], arguments![16_i32]].concat();
        device.launch(
            &module.only_kernel(),
            Grid { blocks: [1; 3], threads: [16, 8, 1], shared_bytes: 0 },
            &parameters,
        );
        assert_eq!(device.download::<u8>(output), (0..128).map(orbit).collect::<Vec<_>>());
    });
}

/// llc does not know NVVM's own spelling of a shuffle.
#[test]
fn numba_shuffles() {
    let samples = small_floats(64);
    let warps =
        samples.chunks(32).map(|warp| warp.iter().map(|&x| f64::from(-x * x).exp() + f64::from(x.abs()).sqrt()).sum());
    let warps: Vec<f64> = warps.collect();
    let module = Module::file("numba-shuffle.ll").with_libdevice().without_llc();
    module.each(|device| {
        let (input, bins, total) = (device.upload(&samples), device.zeros(12), device.zeros(16));
        let arrays = [array(input, 4, &[64]), array(bins, 4, &[3]), array(total, 8, &[2])].concat();
        device.run(&module.only_kernel(), 1, 64, &words(&arrays));
        let count = |bin| samples.iter().filter(|&&x| (x as i32).rem_euclid(3) == bin).count() as i32;
        assert_eq!(device.download::<i32>(bins), [0, 1, 2].map(count));
        assert_close(&device.download::<f64>(total), [warps[0] + warps[1], warps[0].max(warps[1])], 1e-6);
    });
}

#[test]
fn rust_filters_and_counts() {
    let (x, taps) = (small_floats(40), small_floats(5));
    let filtered: Vec<f32> = (0..32).map(|at| x[at..].iter().zip(&taps).map(|(a, b)| a * b).sum()).collect();
    let seed = 0x0000_0000_0000_0000_0000_0012_3456_789a_u128;
    let step = |t: usize| seed.rotate_left(t as u32).overflowing_mul(0x1234_5678_9abc_def1_0fed_cba9);
    let mut counts = [0_u32; 7];
    for t in 0..32 {
        let value = x[t ^ 1] + (step(t ^ 1).0 >> 60) as u32 as f32;
        counts[value as u32 as usize % 7] += 1 + u32::from(step(t).1);
    }
    Module::file("rust-kernels.ll").with_library("panics.ll").each(|device| {
        let (x, taps, output, bins) = (device.upload(&x), device.upload(&taps), device.zeros(128), device.zeros(28));
        device.run("fir", 1, 32, arguments![[x, 40], [taps, 5], [output, 32]]);
        assert_eq!(device.download::<f32>(output), filtered);
        device.run("count", 1, 32, arguments![[x, 40], bins, 7_u32, seed]);
        assert_eq!(device.download::<u32>(bins), counts);
    });
}

#[test]
fn rust_interprets_bytecode() {
    let (push, [add, multiply, divide, duplicate, halt]) = (|value| [0, value], [1, 2, 3, 4, 7].map(|tag| [tag, 0]));
    let call = |builtin: i64| [6 | builtin << 8, 0];
    let code = [duplicate, multiply, push(-40), add, push(3), divide, duplicate, call(0), add, call(1), halt];
    let expected = |t: i64| {
        let value = (t * t - 40) / 3;
        [0, (value + i64::from(value.count_ones() + value.trailing_zeros())).abs().min(255)]
    };
    Module::file("rust-vm.ll").with_library("panics.ll").each(|device| {
        let (code, output) = (device.upload(&code), device.zeros(32 * 16));
        device.run("vm", 1, 32, arguments![code, 11_u64, output]);
        // Only the low half-word of a result's tag is written.
        let results = device.download::<[i64; 2]>(output).into_iter().map(|[tag, value]| [tag & 0xffff, value]);
        assert_eq!(results.collect::<Vec<_>>(), (0..32).map(expected).collect::<Vec<_>>());
    });
}

#[test]
fn triton_normalizes_bfloats() {
    let bfloats =
        |numbers: &[f32]| numbers.iter().map(|&number| half::bf16::from_f32(number).to_bits()).collect::<Vec<_>>();
    let row = small_floats(1600);
    let mean = |power| row.iter().map(|&x| f64::from(x).powi(power)).sum::<f64>() / 1600.0;
    let (mean, deviation) = (mean(1), (mean(2) - mean(1).powi(2)).sqrt());
    Module::file("triton-layernorm.ll").with_libdevice().each(|device| {
        let [input, gain, bias] =
            [&row, &vec![2.0; 1600], &vec![8.0; 1600]].map(|numbers| device.upload(&bfloats(numbers)));
        let (output, grid) = (device.zeros(3200), Grid { shared_bytes: 64, ..Grid::linear(1, 128) });
        device.launch("layernorm", grid, arguments![input, gain, bias, output, 1600_i32, 0.0_f32, 0_u64, 0_u64]);
        let output: Vec<_> = device.download(output).into_iter().map(half::bf16::from_bits).collect();
        assert_close(&output, row.iter().map(|&x| (f64::from(x) - mean) / deviation * 2.0 + 8.0), 1.0 / 256.0);
    });
}

#[test]
fn xla_sorts() {
    let numbers: Vec<f32> = random(256).into_iter().map(|number| number as i32 as f32).collect();
    let mut sorted = numbers.clone();
    sorted.sort_by(f32::total_cmp);
    Module::file("xla-sort.ll").each(|device| {
        let (keys, positions) = (device.upload(&numbers), device.zeros(1024));
        device.run("sort_6_1", 1, 64, arguments![keys, keys, positions]);
        assert_eq!(device.download::<f32>(keys), sorted);
    });
}
