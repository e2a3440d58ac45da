//! No input makes a reader panic, hang or run out of stack, and each limit is named when it is passed.

use tenon_ir::{Body, Module, limits};

use crate::{LANGUAGE, Random, TYPED_POINTERS, assemble, assert_mentions, listed, listing, refused};

/// Reads damaged input, which may still be valid. Returns whether it was refused.
fn survive(source: &[u8]) -> bool {
    listing::read("input", source).inspect_err(|error| assert!(error.to_string().starts_with("input"))).is_err()
}

fn samples() -> [Vec<u8>; 3] {
    [LANGUAGE.into(), TYPED_POINTERS.into(), assemble(LANGUAGE)]
}

#[test]
fn cutting_at_any_length() {
    for sample in samples() {
        let refusals = (0..sample.len()).filter(|&length| survive(&sample[..length])).count();
        assert!(refusals > sample.len() * 3 / 4);
    }
}

#[test]
fn seeded_mutations() {
    const ROUNDS: usize = 4000;
    let mut random = Random(11);
    for sample in samples() {
        let mut mutate = |_| {
            let mut source = sample.clone();
            for _ in 0..=random.below(2) {
                let [at, from] = [(); 2].map(|()| random.below(sample.len() - 16));
                match random.below(4) {
                    0 => source[at] = sample[from],
                    1 => source.copy_within(from..from + random.below(16), at),
                    _ => source[at] ^= 1 << random.below(8),
                }
            }
            source
        };
        let refusals = (0..ROUNDS).map(&mut mutate).filter(|source| survive(source)).count();
        assert!((ROUNDS / 4..ROUNDS).contains(&refusals), "{refusals}");
    }
}

fn nested_type(depth: usize) -> String {
    format!("{}i8{}", "[1 x ".repeat(depth), "]".repeat(depth))
}

fn nested_expression(depth: usize) -> String {
    format!("@g = global ptr {}@g{}", "getelementptr (i8, ptr ".repeat(depth), ", i8 1)".repeat(depth))
}

#[test]
fn input_at_a_limit_is_read() {
    let depth = limits::NESTING_DEPTH as usize;
    assert_mentions(&listed(format!("@g = global {} undef", nested_type(depth))), "Undef");
    assert_mentions(&listed(nested_expression(depth)), "(@g, i8 [1])");
    assert_mentions(&listed("@g = global { i32768, <32768 x i1> } { i32768 -1, <32768 x i1> splat (i1 1) }"), "splat");
    assert_mentions(&listed("@g = global [1000000000 x [1000000000 x i8]] zeroinitializer"), "Zero");
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let chain: String = (0..20_000).map(|index| format!("%t{index} = type {{ %t{} }}\n", index + 1)).collect();
    let groups = format!("attributes #0 = {{ \"{}\" }}\n attributes #1 = {{ \"b\" }}\n", "a".repeat(1_000_000));
    for source in [
        format!("{groups}declare void @f() {}", "#0 #1 ".repeat(100_000)),
        format!("@g = global {} undef", nested_type(100_000)),
        nested_expression(100_000),
        format!("{chain}%t20000 = type {{}}"),
        "@g = global i32769 0".into(),
        "@g = global <32769 x i8> undef".into(),
        "@g = global [18446744073709551615 x i64] zeroinitializer".into(),
        "@g = global i8 0, align 8589934592".into(),
        "@g = addrspace(16777216) global i8 0".into(),
        format!("@g = global i8 {}", "9".repeat(1_000_000)),
    ] {
        assert_mentions(&refused(source), "the limit");
    }
    assert_mentions(&refused(assemble("@g = global i32769 0")), "the limit");
    assert_mentions(&refused(assemble(nested_expression(300))), "the limit");
}

#[test]
fn long_functions_and_deep_metadata_need_no_stack() {
    const COUNT: usize = 100_000;
    let block = |index| format!("b{index}: br i1 %c, label %b{}, label %b0\n", index + 1);
    let blocks: String = (0..COUNT).map(block).collect();
    let metadata = format!("!0 = {}{}", "!{".repeat(COUNT), "}".repeat(COUNT));
    let source = format!("define void @f(i1 %c) {{ br label %b0\n{blocks}b{COUNT}: ret void, !prof !0 }}\n{metadata}");
    let module = Module::read("input", source.as_bytes()).unwrap();
    let mut body = Body::default();
    module.read_body(module.definitions().next().unwrap(), &mut body).unwrap();
    assert_eq!(body.block_count(), COUNT + 2);
}

/// Each leaf is reached from the top and from the bottom of a long chain, which takes some algorithms quadratic time.
#[test]
fn dominators_of_a_comb_are_found_quickly() {
    const COUNT: usize = 100_000;
    let lines = |line: fn(usize) -> String| (0..COUNT).map(line).collect::<String>();
    let cases = lines(|index| format!("i32 {index}, label %leaf{index}\n"));
    let chain = lines(|index| format!("b{index}: br label %b{}\n", index + 1));
    let leaves = lines(|index| format!("leaf{index}: ret void\n"));
    let switch = |default| format!("switch i32 %n, label {default} [{cases} i32 -1, label {default}]");
    let source =
        format!("define void @f(i32 %n) {{ {} {chain} b{COUNT}: {} {leaves} }}", switch("%b0"), switch("%leaf0"));
    let module = Module::read("input", source.as_bytes()).unwrap();
    let start = std::time::Instant::now();
    module.read_body(module.definitions().next().unwrap(), &mut Body::default()).unwrap();
    assert!(start.elapsed().as_secs() < 10);
}
