//! Sums and products of integers that take several registers.

use crate::{arguments, random, tools::Module};

/// The lowest words of `a + b`, `a - b` and `a * b`, as many of each as `a` has.
fn answers(a: &[u64], b: &[u64]) -> Vec<u64> {
    let sum = |flip: u64| {
        a.iter().zip(b).scan(u128::from(flip & 1), move |carry, (&a, &b)| {
            let total = *carry + u128::from(a) + u128::from(b ^ flip);
            *carry = total >> 64;
            Some(total as u64)
        })
    };
    let mut product = vec![0; a.len()];
    for (row, &multiplier) in b.iter().enumerate() {
        let mut carry = 0;
        for (word, &factor) in product[row..].iter_mut().zip(a) {
            let total = u128::from(factor) * u128::from(multiplier) + u128::from(*word) + carry;
            (*word, carry) = (total as u64, total >> 64);
        }
    }
    sum(0).chain(sum(u64::MAX)).chain(product).collect()
}

#[test]
fn wide_arithmetic_chains_its_carries() {
    for (words, left, right) in [(2, 2, 2), (2, 1, 1), (3, 3, 3), (4, 4, 4), (4, 2, 2), (4, 1, 3), (8, 4, 4), (8, 8, 7)]
    {
        let (ty, bytes) = (format!("i{}", 64 * words), 8 * words);
        let [left_mask, right_mask] = [left, right].map(|used| format!("lshr {ty} -1, {}", 64 * (words - used)));
        let module = Module::text(&format!(
            "define ptx_kernel void @run(ptr %out, ptr %pa, ptr %pb) {{
               %ma = {left_mask}
               %mb = {right_mask}
               %wa = load {ty}, ptr %pa, align 8
               %wb = load {ty}, ptr %pb, align 8
               %a = and {ty} %wa, %ma
               %b = and {ty} %wb, %mb
               %sum = add {ty} %a, %b
               %difference = sub {ty} %a, %b
               %product = mul {ty} %a, %b
               %second = getelementptr i8, ptr %out, i64 {bytes}
               %third = getelementptr i8, ptr %second, i64 {bytes}
               store {ty} %sum, ptr %out, align 8
               store {ty} %difference, ptr %second, align 8
               store {ty} %product, ptr %third, align 8
               ret void
             }}"
        ));
        module.each(|device| {
            for numbers in [random(2 * words), vec![u64::MAX; 2 * words], [vec![0; words], vec![1; words]].concat()] {
                let (mut a, mut b) = (numbers[..words].to_vec(), numbers[words..].to_vec());
                let (output, inputs) = (device.zeros(3 * bytes), [&a, &b].map(|input| device.upload(input)));
                device.run("run", 1, 1, arguments![output, inputs[0], inputs[1]]);
                a[left..].fill(0);
                b[right..].fill(0);
                assert_eq!(device.download::<u64>(output), answers(&a, &b), "{words} words of {left} and {right}");
            }
        });
        assert!(module.assembled(2).contains("addc"));
    }
}
