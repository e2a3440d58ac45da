//! CUDA kernels, compiled by clang.

use half::{bf16, f16};
use ptx_run::Grid;

use crate::{arguments, assert_close, random, small_floats, tools::Module};

#[test]
fn matrix_products() {
    let (m, n, k) = (64, 128, 32);
    let (a, b, c) = (small_floats(m * k), small_floats(k * n), small_floats(m * n));
    let product: Vec<f32> = (0..m * n).map(|at| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum()).collect();
    let blended: Vec<_> = product.iter().zip(&c).map(|(product, c)| 2.0 * product - c).collect();
    Module::file("sgemm.cu").each(|device| {
        let (a, b, c, [m, n, k]) =
            (device.upload(&a), device.upload(&b), device.upload(&c), [m, n, k].map(|size| size as i32));
        device.run("sgemm_tiled", 2, 256, arguments![m, n, k, 2.0_f32, a, b, -1.0_f32, c]);
        assert_eq!(device.download::<f32>(c), blended);
        device.launch(
            "sgemm_naive",
            Grid { blocks: [5, 8, 1], threads: [32, 8, 1], shared_bytes: 0 },
            arguments![m, n, k, a, b, c],
        );
        assert_eq!(device.download::<f32>(c), product);
    });
}

#[test]
fn reductions_and_scans() {
    let floats = small_floats(1000);
    let integers: Vec<_> = floats[..128].iter().map(|&number| number as i32).collect();
    let sum = |from: usize, to: usize| integers[from..to].iter().sum::<i32>();
    Module::file("reduce-scan.cu").each(|device| {
        let (input, output) = (device.upload(&floats), device.zeros(4));
        device.run("_Z9block_sumIfEvPKT_PS0_x", 3, 64, arguments![input, output, 1000_i64]);
        assert_eq!(device.download::<f32>(output), [floats.iter().sum::<f32>()]);
        let (input, output) =
            (device.upload(&floats.iter().map(|&number| number.into()).collect::<Vec<f64>>()), device.zeros(8));
        device.run("_Z9block_sumIdEvPKT_PS0_x", 2, 96, arguments![input, output, 1000_i64]);
        assert_eq!(device.download::<f64>(output), [f64::from(floats.iter().sum::<f32>())]);

        let (input, output, totals) = (device.upload(&integers), device.zeros(512), device.zeros(8));
        device.launch(
            "scan_tree",
            Grid { shared_bytes: 256, ..Grid::linear(2, 32) },
            arguments![input, output, totals, 64_i32],
        );
        assert_eq!(device.download::<i32>(output), (0..128).map(|at| sum(at / 64 * 64, at)).collect::<Vec<_>>());
        assert_eq!(device.download::<i32>(totals), [sum(0, 64), sum(64, 128)]);
        let signs = device.zeros(16);
        device.run("scan_warp", 2, 64, arguments![input, output, signs]);
        assert_eq!(device.download::<i32>(output), (0..128).map(|at| sum(at / 32 * 32, at + 1)).collect::<Vec<_>>());
        let negatives = integers.chunks(32).map(|warp| warp.iter().filter(|&&number| number < 0).count() as u32);
        assert_eq!(device.download::<u32>(signs), negatives.collect::<Vec<_>>());
    });
}

#[test]
fn histograms_with_and_without_the_memory_model() {
    let bytes: Vec<u8> = random(2000).into_iter().map(|number| (number % 251) as u8).collect();
    let counts: Vec<_> = (0..=255).map(|bin| bytes.iter().filter(|&&byte| byte == bin).count() as u32).collect();
    let samples = small_floats(128);
    let in_bin = |bin: usize| {
        samples.iter().copied().filter(move |sample| (0.0..8.0).contains(sample) && *sample as usize / 2 == bin)
    };
    for cpu in ["sm_52", "sm_75"] {
        Module::file("histogram.cu").cpu(cpu).each(|device| {
            let (input, bins, peak) = (device.upload(&bytes), device.zeros(1024), device.zeros(4));
            device.run("hist_bytes", 2, 256, arguments![input, bins, 500_i32, peak]);
            assert_eq!(device.download::<u32>(bins), counts);
            assert_eq!(device.download::<u32>(peak), [*counts.iter().max().unwrap()]);

            let (input, [sums, tops, counts, seen]) =
                (device.upload(&samples), [16, 16, 32, 8].map(|size| device.zeros(size)));
            device.run(
                "hist_weighted",
                1,
                128,
                arguments![input, input, sums, tops, counts, seen, 0_f32, 8_f32, 4_i32],
            );
            assert_eq!(device.download::<f32>(sums), [0, 1, 2, 3].map(|bin| in_bin(bin).sum::<f32>()));
            assert_eq!(device.download::<f32>(tops), [0, 1, 2, 3].map(|bin| in_bin(bin).fold(0.0, f32::max)));
            assert_eq!(device.download::<u64>(counts), [0, 1, 2, 3].map(|bin| in_bin(bin).count() as u64));
            assert_eq!(device.download::<u16>(seen), [1; 4]);
        });
    }
}

#[test]
fn stencils_read_their_parameters_in_place() {
    let image = small_floats(40 * 8);
    let taps: [(i16, i16, f32); 3] = [(-3, 1, 2.0), (0, 0, -1.0), (5, -2, 0.5)];
    let at = |x: i32, y: i32| image[(y.clamp(0, 7) * 40 + x.clamp(0, 39)) as usize];
    let tapped =
        (0..320).map(|i| taps.iter().map(|&(dx, dy, w)| w * at(i % 40 + i32::from(dx), i / 40 + i32::from(dy))).sum());
    let tapped: Vec<f32> = tapped.collect();
    let mut table = [0_u8; 196];
    table[0] = 3;
    for (k, (dx, dy, weight)) in taps.into_iter().enumerate() {
        table[4 + 2 * k..][..2].copy_from_slice(&dx.to_le_bytes());
        table[52 + 2 * k..][..2].copy_from_slice(&dy.to_le_bytes());
        table[100 + 4 * k..][..4].copy_from_slice(&weight.to_le_bytes());
    }
    Module::file_with("stencil.cu", "-O3 -gline-tables-only").each(|device| {
        let (input, output) = (device.upload(&image), device.zeros(4 * 320));
        let rows = |rows, threads| Grid { blocks: [1, rows, 1], threads: [threads, 1, 1], shared_bytes: 0 };
        device.launch("sparse_taps", rows(8, 40), &[bytemuck::bytes_of(&[input, output, 40 | 8 << 32, 1]), &table]);
        assert_eq!(device.download::<f32>(output), tapped);
        device.launch("box5", rows(1, 36), arguments![input, output, 40_i32]);
        let means = (0..36).map(|x| (0..25).map(|k| at(x + k % 5, k / 5)).sum::<f32>() / 25.0);
        assert_eq!(device.download::<f32>(output)[..36], means.collect::<Vec<_>>());
    });
}

#[test]
fn halves_and_bfloats_on_each_generation() {
    let (x, y) = (small_floats(256), small_floats(257));
    let halves =
        |numbers: &[f32]| numbers[..256].iter().map(|&number| f16::from_f32(number).to_bits()).collect::<Vec<_>>();
    let bfloats =
        |numbers: &[f32]| numbers[..256].iter().map(|&number| bf16::from_f32(number).to_bits()).collect::<Vec<_>>();
    let both = |each: &dyn Fn(f32, f32) -> f32| x.iter().zip(&y).map(|(&x, &y)| each(x, y)).collect::<Vec<_>>();
    for cpu in ["sm_50", "sm_75", "sm_80", "sm_90"] {
        Module::file("half-bf16.cu").cpu(cpu).each(|device| {
            let (a, b, out) = (device.upload(&halves(&x)), device.upload(&halves(&y)), device.zeros(512));
            device.run("bias_gate_half8", 1, 32, arguments![a, b, out, 32_i32]);
            assert_eq!(device.download::<u16>(out), halves(&both(&|x, y| (x + y) / ((x + y).abs() + 1.0))));
            device.run("axpy_half2", 2, 32, arguments![a, b, f16::from_f32(1.5).to_bits(), 128_i32]);
            assert_eq!(device.download::<u16>(b), halves(&both(&|x, y| (x * 1.5 + y).max(0.0))));

            let (weights, gradients, momenta) =
                (device.upload(&bfloats(&x)), device.upload(&bfloats(&y)), device.zeros(1024));
            device.run("momentum_bf16", 2, 64, arguments![weights, gradients, momenta, 0.3_f32]);
            assert_eq!(device.download::<u16>(weights), bfloats(&both(&|x, y| x - bf16::from_f32(y * 0.3).to_f32())));
            let [bytes, doubles, total] = [32, 256, 4].map(|size| device.zeros(size));
            device.run(
                "convert",
                1,
                32,
                arguments![gradients, out, bytes, doubles, total, bf16::from_f32(2.0).to_bits()],
            );
            assert_eq!(device.download::<i8>(bytes), y[..32].iter().map(|y| (y * 2.0) as i8).collect::<Vec<_>>());
            assert_close(&device.download::<f64>(doubles), y[..32].iter().map(|&y| f64::from(y) * 2.0), 0.0);
            assert_eq!(f16::from_bits(device.download(total)[0]).to_f32(), 2.0 * y[..32].iter().sum::<f32>());
        });
    }
}

#[test]
fn hashing_and_inline_assembly() {
    let keys = random(64);
    let text: Vec<u8> = bytemuck::cast_slice(&keys).to_vec();
    let hash = |bytes: &[u8]| {
        let h = bytes
            .iter()
            .fold(1_u64, |h, &byte| (h ^ u64::from(byte)).wrapping_mul(0x9b05688c2b3e6c1f).wrapping_add(h >> 41));
        h.swap_bytes() % 1000000007 + u64::from((h | 1).leading_zeros()) + u64::from((h as u32).reverse_bits())
    };
    let mix = |(lane, &[a, b, c, d]): (u32, &[u32; 4])| {
        let (low, carry) = a.overflowing_add(b);
        let low = (low ^ c.wrapping_add(d).wrapping_add(carry.into()) ^ lane).wrapping_add((lane < 16).into());
        (low & 0xffff | 0x3c00 << 16).wrapping_add(((u64::from(a) * u64::from(b)) >> 32) as u32)
    };
    Module::file("hash64-asm-ldg.cu").each(|device| {
        let (input, table, limit, failed) =
            (device.upload(&keys), device.zeros(8 * 101), device.upload(&[101_i32]), device.zeros(4));
        device.run("hash_insert", 2, 32, arguments![input, table, 101_u64, limit, failed]);
        let table = device.download::<u64>(table);
        assert!(keys.iter().all(|key| table.contains(key)) && table.iter().filter(|&&slot| slot != 0).count() == 64);

        let (starts, output) = (device.upload(&(0..=32).map(|at| at * 13).collect::<Vec<i32>>()), device.zeros(256));
        device.run("hash_strings", 1, 32, arguments![input, starts, output]);
        assert_eq!(device.download::<u64>(output), text.chunks(13).take(32).map(hash).collect::<Vec<_>>());

        let (mixed, ones) = (device.zeros(128), device.upload(&[1.0_f32; 32]));
        device.run("asm_mix", 1, 32, arguments![input, mixed, output, ones]);
        assert_eq!(device.download::<u32>(mixed), (0..).zip(bytemuck::cast_slice(&keys)).map(mix).collect::<Vec<_>>());
    });
}

#[test]
fn every_kind_of_parameter() {
    let wide = 0x0123_4567_89ab_cdef_fedc_ba98_7654_3210_u128;
    // A tag of 1, the double 2.5, and the shorts 3, 4 and 5.
    let mixed = [1, 2.5_f64.to_bits(), 3 | 4 << 16 | 5 << 32];
    let big: [f32; 17] = std::array::from_fn(|at| if at == 16 { f32::from_bits(9) } else { at as f32 });
    let transposed: [u32; 17] =
        std::array::from_fn(|at| if at == 16 { -9_i32 as u32 } else { big[at % 4 * 4 + at / 4].to_bits() });
    let expected = |t: i32| {
        let middle = if t % 3 == 1 { t + 1 } else { 4 };
        let w = [4, 3, 2, 1].map(|lane| lane * t + 7);
        2.5 + f64::from(middle * 8 + 9 + -100 / (t | 1) + 1 + w[3] + w[0] * w[1] + (-100 + t))
    };
    for level in ["-O0", "-O3"] {
        Module::file_with("calls-abi.cu", level).each(|device| {
            let [sums, bigs, wides] = [8, 68, 16].map(|size| device.zeros(32 * size));
            let vector = [1.0_f32, 2.0, 3.0, 4.0];
            device.run(
                "abi",
                1,
                32,
                arguments![mixed, big, [7_u8, 8, 9], 1_u8, -100_i8, wide, vector, sums, bigs, wides],
            );
            assert_close(&device.download::<f64>(sums), (0..32).map(expected), 0.0);
            assert_eq!(device.download::<u32>(bigs), transposed.repeat(32));
            assert_eq!(
                device.download::<u128>(wides),
                (0..32).map(|t| wide.wrapping_mul(t).wrapping_add(wide >> t)).collect::<Vec<_>>()
            );
        });
    }
}

#[test]
fn recursion_through_function_pointers_and_vtables() {
    let leaf = |value: f32| [u32::MAX, 0, 0, value.to_bits()];
    let tree = [leaf(3.0), leaf(4.0), [0, 0, 1, 0], [1, 2, 1, 0], [2, 3, 1, 0]];
    Module::file("indirect-recursion-printf.cu").each(|device| {
        let (tree, roots, output) = (device.upload(&tree), device.upload(&[0_i32, 1, 2, 3, 4]), device.zeros(20));
        device.run("run", 1, 5, arguments![tree, roots, output]);
        let pi = std::f64::consts::PI;
        assert_close(&device.download::<f32>(output), [6.0, 16.0 * pi, 14.0, 784.0 * pi, 14.0], 1e-6);
    });
}

#[test]
fn unoptimized_classes_with_debug_information() {
    let points = small_floats(3 * 20);
    let nearest = |point: &[f32]| {
        let distance = |other: &[f32]| point.iter().zip(other).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
        let mut hits: Vec<_> =
            points.chunks(3).zip(0..).map(|(other, index)| [distance(other).to_bits(), index]).collect();
        hits.sort_unstable();
        hits[..8].concat()
    };
    Module::file_with("knn.cu", "-O0 -g").each(|device| {
        let (input, output) = (device.upload(&points), device.zeros(20 * 64));
        device.run("_ZN3geo3knnEPK6float3iNS_6MetricEPNS_4BestILi8EEE", 1, 20, arguments![input, 20_i32, 1_u8, output]);
        assert_eq!(device.download::<u32>(output), points.chunks(3).flat_map(nearest).collect::<Vec<_>>());
    });
}

#[test]
fn varargs_stacks_grid_constants_and_warps() {
    Module::file("stack.cu").each(|device| {
        let [weights, sums, entries, votes] = [64, 64, 32, 640].map(|size| device.zeros(size));
        device.run("variadic", 1, 8, arguments![weights]);
        assert_close(&device.download::<f64>(weights), (0..8).map(|t| f64::from(t) * 1.5 + 23.0), 0.0);
        device.run("dynamic", 1, 8, arguments![sums]);
        assert_eq!(device.download::<i64>(sums), [0, 1, 5, 14, 30, 55, 91, 140]);
        device.run("grid_constant", 1, 8, arguments![[2_i32, 3, 5, 7, 11, 13, 17, 19], entries]);
        assert_eq!(device.download::<i32>(entries), [2, 3, 5, 7, 11, 13, 17, 19]);
        device.run("warp", 1, 32, arguments![votes]);
        let expected = (0..32).flat_map(|lane| [0x4924_9249_u32 << (lane % 3), 10416, (31 - lane) * 7, 2, 8]);
        assert_eq!(device.download::<u32>(votes), expected.collect::<Vec<_>>());
    });
}

#[test]
fn libdevice_is_linked() {
    let doubles: Vec<f64> =
        random(64).into_iter().map(|number| f64::from((number % 8192) as u32) / 1024.0 - 4.0005).collect();
    let singles: Vec<f32> = doubles.iter().map(|&number| number as f32).collect();
    let expected = |x: f64, square: f64, scale: f64| [(x * scale).sin(), x.exp(), square.powf(x), libm::erf(x)];
    Module::file("libdevice.cu").with_libdevice().each(|device| {
        let (input, output) = (device.upload(&singles), device.zeros(64 * 16));
        device.run("singles", 2, 32, arguments![input, output]);
        assert_close(
            &device.download::<f32>(output),
            singles.iter().flat_map(|&x| expected(x.into(), (x * x).into(), 4096.0)),
            1e-6,
        );
        let (input, output) = (device.upload(&doubles), device.zeros(64 * 32));
        device.run("doubles", 2, 32, arguments![input, output]);
        assert_close(
            &device.download::<f64>(output),
            doubles.iter().flat_map(|&x| expected(x, x * x, 2_f64.powi(40))),
            1e-15,
        );
    });
}

#[test]
fn a_wave_steps_through_constant_and_shared_memory() {
    let (nx, ny, nz) = (40, 16, 11);
    let field = small_floats(nx * ny * nz);
    let coefficients = [-2.847_f32, 1.6, -0.2, 0.0254, -0.0018].map(f64::from);
    let step = |at: usize| {
        let is_inner = (4..nx - 4).contains(&(at % nx))
            && (4..ny - 4).contains(&(at / nx % ny))
            && (4..nz - 4).contains(&(at / (nx * ny)));
        let ring = |k: usize| {
            [1, nx, nx * ny]
                .map(|stride| f64::from(field[at - k * stride] + field[at + k * stride]))
                .iter()
                .sum::<f64>()
        };
        let laplacian =
            || (1..=4).map(|k| coefficients[k] * ring(k)).sum::<f64>() + 3.0 * coefficients[0] * f64::from(field[at]);
        if is_inner { 2.0 * f64::from(field[at]) - 1000.0 + 0.5 * laplacian() } else { 1000.0 }
    };
    Module::file("stencil.cu").each(|device| {
        let (input, output) = (device.upload(&field), device.upload(&vec![1000.0_f32; field.len()]));
        let grid = [input, output, (nx | ny << 32) as u64, nz as u64 | u64::from(0.5_f32.to_bits()) << 32];
        device.launch("wave3d", Grid { blocks: [1; 3], threads: [32, 8, 1], shared_bytes: 0 }, arguments![grid]);
        assert_close(&device.download::<f32>(output), (0..field.len()).map(step), 1e-6);
    });
}

#[test]
fn fast_math_moves_bodies() {
    let bodies: Vec<[f32; 4]> = small_floats(3 * 64).chunks(3).map(|at| [at[0], at[1], at[2], 2.0]).collect();
    let velocity = |body: &[f32; 4]| {
        let pull = |axis: usize, other: &[f32; 4]| {
            let square = (0..3).map(|axis| f64::from(other[axis] - body[axis]).powi(2)).sum::<f64>() + 1e-4;
            f64::from((other[axis] - body[axis]) * other[3]) / square.powf(1.5)
        };
        let [x, y, z] = [0, 1, 2]
            .map(|axis| (50.0 + 0.5 * bodies.iter().map(|other| pull(axis, other)).sum::<f64>()) * (-0.25_f64).exp());
        [x, y, z, 0.5_f64.sin() / (x * x + y * y + z * z).sqrt()]
    };
    Module::file_with("nbody.cu", "-O3 -ffast-math -fgpu-flush-denormals-to-zero").with_libdevice().each(|device| {
        let (positions, next, velocities) =
            (device.upload(&bodies), device.zeros(1024), device.upload(&[50.0_f32; 256]));
        let grid = Grid { shared_bytes: 512, ..Grid::linear(2, 32) };
        device.launch("nbody", grid, arguments![positions, next, velocities, 64_i32, 0.5_f32, 1.0_f32]);
        assert_close(&device.download::<f32>(velocities), bodies.iter().flat_map(velocity), 1e-4);
    });
}
