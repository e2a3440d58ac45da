//! Dominators and loops of random graphs, against their definitions.

use tenon_flow::{Block, ControlFlow};

/// The blocks that a walk from `start` reaches without entering `avoided`.
fn reached(graph: &[Vec<usize>], start: usize, avoided: usize) -> Vec<bool> {
    let (mut seen, mut stack) = (vec![false; graph.len()], vec![start]);
    while let Some(block) = stack.pop() {
        if block != avoided && !std::mem::replace(&mut seen[block], true) {
            stack.extend(&graph[block]);
        }
    }
    seen
}

#[test]
fn analyses_match_their_definitions() {
    let mut flow = ControlFlow::default();
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(1..14);
        let graph: Vec<Vec<usize>> =
            (0..count).map(|_| (0..random.usize(0..4)).map(|_| random.usize(..count)).collect()).collect();
        flow.compute(count, |block| graph[block.index()].iter().map(|&target| Block(target as u32)));
        let reachable = reached(&graph, 0, count);
        assert_eq!(flow.order().len(), reachable.iter().filter(|&&seen| seen).count());
        for &above in flow.order() {
            let without = reached(&graph, 0, above.index());
            let latches: Vec<_> = flow.predecessors(above).iter().filter(|latch| !without[latch.index()]).collect();
            assert_eq!(flow.loop_headed_by(above).is_some(), !latches.is_empty(), "seed {seed}");
            for &below in flow.order() {
                assert_eq!(flow.dominates(above, below), !without[below.index()], "seed {seed}");
                if let Some(id) = flow.loop_headed_by(above) {
                    let onward = reached(&graph, below.index(), above.index());
                    let inside = below == above || latches.iter().any(|latch| onward[latch.index()]);
                    assert_eq!(flow.loop_contains(id, below), inside, "seed {seed}");
                }
            }
        }
    }
}

/// Each join is entered from both ends of one long chain, so walking up the tree for each would be quadratic.
#[test]
fn joins_far_below_their_dominator_take_linear_time() {
    const LENGTH: u32 = 200_000;
    let (joins, mut flow) = (LENGTH + 1..2 * LENGTH, ControlFlow::default());
    flow.compute(joins.end as usize, |Block(block)| {
        let next = (block < LENGTH).then_some(block + 1);
        next.into_iter().chain(if block == 1 || block == LENGTH { joins.clone() } else { 0..0 }).map(Block)
    });
    assert!((1..=LENGTH).all(|block| flow.dominator(Block(block)) == Some(Block(block - 1))));
    assert!(joins.clone().all(|join| flow.dominator(Block(join)) == Some(Block(1))));
    assert!(flow.dominates(Block(2), Block(LENGTH)) && !flow.dominates(Block(2), Block(joins.start)));
}
