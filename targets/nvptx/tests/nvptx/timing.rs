//! Times the kernels of a test on a real card.

use std::collections::BTreeMap;

use crate::device::Device;

const REPEATS: usize = 5;

/// The least time that each kernel takes, in microseconds. Each run has a new module and new buffers.
fn least_times(ptx: &str, test: &impl Fn(&mut Device)) -> BTreeMap<String, f32> {
    let mut least = BTreeMap::new();
    for _ in 0..REPEATS {
        let mut device = Device::load(ptx);
        test(&mut device);
        for (kernel, time) in device.times {
            let least = least.entry(kernel).or_insert(f32::INFINITY);
            *least = least.min(1000.0 * time);
        }
    }
    least
}

/// Prints the time of each kernel that `test` launches, from our PTX and from llc's.
pub fn compare(ours: &str, reference: &str, test: &impl Fn(&mut Device)) {
    let expected = least_times(reference, test);
    for (kernel, time) in least_times(ours, test) {
        let theirs = expected[&kernel];
        println!("time of {kernel}: {time:.1} us, with llc {theirs:.1} us, ratio {:.2}", time / theirs);
    }
}
