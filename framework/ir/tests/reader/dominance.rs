//! The verifier's dominators agree with the definition of dominance on random flow graphs.

use crate::{Random, listing};

/// The blocks that can be reached from block 0 without passing through `avoided`.
fn reachable(edges: &[[usize; 2]], avoided: Option<usize>) -> Vec<bool> {
    let (mut seen, mut stack) = (vec![false; edges.len()], vec![0]);
    while let Some(block) = stack.pop() {
        if Some(block) != avoided && !std::mem::replace(&mut seen[block], true) {
            stack.extend(edges[block]);
        }
    }
    seen
}

#[test]
fn a_use_is_accepted_exactly_where_its_definition_dominates() {
    let mut random = Random(3);
    let mut outcomes = [0; 2];
    for _ in 0..4000 {
        let count = 2 + random.below(14);
        let mut target =
            |block: usize| if random.below(2) == 0 { (block + 1).min(count - 1) } else { 1 + random.below(count - 1) };
        let edges: Vec<_> = (0..count).map(|block| [target(block), target(block)]).collect();
        let (definition, user) = (random.below(count), random.below(count));
        // The use is by the block's branch, or by a phi along an edge from the block.
        let is_by_phi = random.below(2) == 0;
        let mut text = String::from("define void @f(i1 %c) {\n");
        for (block, [first, second]) in edges.iter().enumerate() {
            text += &format!("b{block}:\n");
            if is_by_phi && block == edges[user][0] {
                let sources =
                    (0..count).flat_map(|from| edges[from].map(|to| (from, to))).filter(|edge| edge.1 == block);
                let input = |(from, _)| format!("[{}, %b{from}]", if from == user { "%x" } else { "%c" });
                text += &format!("%y = phi i1 {}\n", sources.map(input).collect::<Vec<_>>().join(", "));
            }
            text += if block == definition { "%x = xor i1 %c, 1\n" } else { "" };
            text += &format!(
                "br i1 {}, label %b{first}, label %b{second}\n",
                if block == user && !is_by_phi { "%x" } else { "%c" }
            );
        }
        text += "}";
        let dominates = !reachable(&edges, Some(definition))[user];
        assert_eq!(listing::read("input", text.as_bytes()).is_ok(), dominates, "{text}");
        outcomes[usize::from(dominates)] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
}
