//! Tests of the NVPTX target. Those that execute are three-way: an answer computed on the CPU, llc's PTX, and ours at
//! `-O0` and `-O2`. They run in the simulator, or with the feature `gpu` on a real card.

mod atomics;
mod bulk;
mod cuda;
mod debugging;
mod device;
mod directives;
mod edges;
mod floats;
mod front_ends;
mod handwritten;
// Only the simulator makes images.
#[cfg(not(feature = "gpu"))]
mod images;
mod intrinsics;
mod loops;
mod matrices;
mod narrow;
mod operations;
mod options;
mod spaces;
#[cfg(feature = "gpu")]
mod timing;
mod tools;
mod wide;

/// A repeatable stream of well-mixed numbers.
fn random(count: usize) -> Vec<u64> {
    let mut numbers = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| numbers.u64(..)).collect()
}

/// Whole numbers from -8 to 7, so that sums and products of them are exact in any order.
fn small_floats(count: usize) -> Vec<f32> {
    random(count).into_iter().map(|number| (number % 16) as f32 - 8.0).collect()
}

/// Checks each number to within a relative `tolerance`.
#[track_caller]
fn assert_close<T: Copy + Into<f64>>(actual: &[T], expected: impl IntoIterator<Item = f64>, tolerance: f64) {
    let expected: Vec<_> = expected.into_iter().collect();
    assert_eq!(actual.len(), expected.len());
    for (position, (&actual, expected)) in actual.iter().zip(expected).enumerate() {
        let actual = actual.into();
        assert!((actual - expected).abs() <= tolerance * expected.abs(), "at {position}: {actual} is not {expected}");
    }
}
