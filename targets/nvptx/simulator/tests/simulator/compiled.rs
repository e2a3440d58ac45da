//! CUDA source, compiled by clang and llc, against the same computation in Rust.

use std::process::Command;

use ptx_run::{Grid, Machine};

use crate::{random_numbers, words};

/// Compiles CUDA in which every function and variable is on the device and has C linkage.
pub fn compile(source: &str, level: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let source = format!(
        "#define KERNEL __attribute__((global)) void\n#define DEVICE __attribute__((device, noinline))\n\
         extern \"C\" {{\n{source}\n}}"
    );
    std::fs::write(folder.path().join("input.cu"), source).unwrap();
    let clang = "clang-22 --cuda-device-only --cuda-gpu-arch=sm_80 --cuda-feature=+ptx78 -nocudainc -nocudalib \
                 -S -emit-llvm -gline-tables-only input.cu -o input.ll";
    for command in [clang, "llc-22 -mcpu=sm_80 -mattr=+ptx78 input.ll -o output.ptx"] {
        let words: Vec<_> = command.split_whitespace().chain([level]).collect();
        let output = Command::new(words[0]).args(&words[1..]).current_dir(&folder).output().expect(words[0]);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    std::fs::read_to_string(folder.path().join("output.ptx")).unwrap()
}

fn machines(source: &str) -> [Machine; 2] {
    ["-O0", "-O2"].map(|level| Machine::load(&compile(source, level)).unwrap())
}

#[test]
fn a_grid_sums_through_shuffles_shared_memory_and_atomics() {
    let source = "
        __attribute__((device)) unsigned total;
        __attribute__((constant)) unsigned weight;
        extern __attribute__((shared)) unsigned partial[];
        KERNEL sum(const unsigned *input, int count) {
            int thread = __nvvm_read_ptx_sreg_tid_y() * 16 + __nvvm_read_ptx_sreg_tid_x();
            int index = (__nvvm_read_ptx_sreg_ctaid_z() * 2 + __nvvm_read_ptx_sreg_ctaid_x()) * 128 + thread;
            unsigned value = index < count ? input[index] * weight : 0;
            for (int step = 16; step; step /= 2) value += __nvvm_shfl_sync_down_i32(-1, value, step, 31);
            if (thread % 32 == 0) partial[thread / 32] = value;
            __syncthreads();
            if (thread < 4) __atomic_fetch_add(&total, partial[thread], __ATOMIC_SEQ_CST);
        }";
    let input: Vec<u8> = random_numbers().take(700).flat_map(|number| (number as u32).to_le_bytes()).collect();
    let expected = words(&input).into_iter().fold(0, u32::wrapping_add).wrapping_mul(3);
    for mut machine in machines(source) {
        let buffer = machine.allocate(&input).unwrap();
        machine.write(machine.global("weight").unwrap(), &3u32.to_le_bytes()).unwrap();
        let grid = Grid { blocks: [2, 1, 3], threads: [16, 8, 1], shared_bytes: 16 };
        machine.launch("sum", grid, &[&buffer.to_le_bytes(), &700u32.to_le_bytes()]).unwrap();
        assert_eq!(words(&machine.read(machine.global("total").unwrap(), 4).unwrap()), [expected]);
    }
}

#[test]
fn calls_of_every_kind_and_initialized_addresses() {
    let source = "
        struct Triple { long a; char b; int c[3]; };
        DEVICE long fibonacci(long n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
        DEVICE long squares(long n) {
            long *table = (long *)__builtin_alloca(8 * n), sum = 0;
            for (long i = 0; i < n; i++) ((volatile long *)table)[i] = i * i;
            for (long i = 0; i < n; i++) sum += ((volatile long *)table)[i];
            return sum;
        }
        DEVICE Triple bump(Triple t, int i) { t.c[i] += t.b; return t; }
        DEVICE long mixed(int n, ...) {
            __builtin_va_list list;
            __builtin_va_start(list, n);
            int first = __builtin_va_arg(list, int);
            return n + first * __builtin_va_arg(list, double);
        }
        __attribute__((device)) long (*functions[])(long) = {fibonacci, squares};
        __attribute__((device)) int numbers[] = {10, 20, 30};
        struct __attribute__((packed)) Odd { char tag; int *pointer; };
        __attribute__((device)) Odd odd = {1, numbers + 2};
        DEVICE long run(int n) {
            return functions[n % 2](n) + bump({1, -2, {3, 4, 5}}, n % 3).c[1] + mixed(n, 4, 2.5) + *odd.pointer;
        }";
    for mut machine in machines(source) {
        for n in 1..14i64 {
            let fibonacci = (0..n).fold((0, 1), |(a, b), _| (b, a + b)).0;
            let called = if n % 2 == 0 { fibonacci } else { (0..n).map(|i| i * i).sum() };
            let expected = called + if n % 3 == 1 { 2 } else { 4 } + (n + 10) + 30;
            assert_eq!(machine.call("run", &[&(n as i32).to_le_bytes()]), Ok(expected.to_le_bytes().into()));
        }
    }
}

#[test]
fn wide_integers() {
    let source = "DEVICE __uint128_t mix(__uint128_t a, __uint128_t b) { return a * b - a / (b >> (a & 63)); }";
    let numbers: Vec<u128> = random_numbers().take(200).map(|number| u128::from(number).pow(2)).collect();
    for mut machine in machines(source) {
        for &[a, b] in numbers.as_chunks().0 {
            let expected = a.wrapping_mul(b).wrapping_sub(a / (b >> (a & 63)));
            assert_eq!(machine.call("mix", &[&a.to_le_bytes(), &b.to_le_bytes()]), Ok(expected.to_le_bytes().into()));
        }
    }
}
