//! Switches become a tree, balanced by weight, over ranges, jump tables and bit tests.

use rustc_hash::FxHashMap;
use tenon_abi::{Block, Condition, Node, Opcode, Setting, Type, Value};
use tenon_graph::{Edge, TypeAction};

use super::Lowerer;

/// Neighbouring values that take the same edge.
#[derive(Clone, Copy)]
struct Case {
    low: i64,
    high: i64,
    edge: Edge,
}

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Compare,
    Table,
    Bits,
}

/// Cases that are told apart in one step.
#[derive(Clone, Copy)]
struct Cluster<'a> {
    cases: &'a [Case],
    method: Method,
}

/// The least and the greatest that the value can be.
type Bounds = (i64, i64);

fn bounds(cases: &[Case]) -> Bounds {
    (cases[0].low, cases[cases.len() - 1].high)
}

fn span(cases: &[Case]) -> u128 {
    let (low, high) = bounds(cases);
    u128::from(high.abs_diff(low)) + 1
}

fn weight(clusters: &[Cluster<'_>]) -> f32 {
    clusters.iter().flat_map(|cluster| cluster.cases).map(|case| case.edge.weight).sum()
}

/// The distinct edges of `cases` with their weights summed, and each case's position among them.
fn distinct_edges(cases: &[Case]) -> (Vec<Edge>, Vec<u32>) {
    let (mut edges, mut positions) = (Vec::<Edge>::new(), FxHashMap::default());
    let position = |case: &Case| {
        let position = *positions.entry(case.edge.target).or_insert_with(|| {
            edges.push(Edge { weight: 0.0, ..case.edge });
            edges.len() - 1
        });
        edges[position].weight += case.edge.weight;
        position as u32
    };
    let positions = cases.iter().map(position).collect();
    (edges, positions)
}

struct Switch {
    value: Value,
    default: Edge,
    /// Whether the default can be taken at all.
    has_default: bool,
}

impl Lowerer<'_, '_> {
    pub(super) fn lower_switch(&mut self, node: &Node) -> Value {
        let operands = self.operands(node);
        let (mut value, ty) = (operands[0], self.ty(operands[0]));
        let edges: Vec<Edge> = (0..operands.len()).map(|position| self.exit(position)).collect();
        let weighted = |edge: Edge| Edge { weight: if edge.weight == 0.0 { 1.0 } else { edge.weight }, ..edge };
        let default = weighted(edges[0]);
        if ty.bits() > 64 {
            for (&constant, &edge) in operands[1..].iter().zip(&edges[1..]) {
                let (is_equal, next) = (self.compare(Condition::EQ, value, constant), self.new_block(&[]).0);
                let onward = self.edge(next, &[]);
                self.branch(is_equal, Edge { weight: 0.0, ..edge }, onward);
                self.switch_to(next);
            }
            return self.take(default);
        }
        // A narrow value is usually zero-extended already, and then orders the same as a signed one.
        let wider = match self.target.type_action(ty) {
            TypeAction::Promote(wider) => Some(wider),
            _ => self.target.integers().find(|wider| wider.bits() >= 16).filter(|_| ty.bits() < 16),
        };
        value = self.zero_extend(wider.unwrap_or(ty), value);
        let key = |constant| {
            if wider.is_some() { self.unsigned_of(constant).map(|key| key as i64) } else { self.constant_of(constant) }
        };
        let case = |(&constant, &edge)| key(constant).map(|key| Case { low: key, high: key, edge: weighted(edge) });
        let mut cases: Vec<Case> = operands[1..]
            .iter()
            .zip(&edges[1..])
            .filter_map(case)
            .filter(|case| case.edge.target != default.target)
            .collect();
        cases.sort_unstable_by_key(|case| case.low);
        cases.dedup_by(|next, last| {
            let joins = next.edge.target == last.edge.target && next.low - 1 == last.high;
            if joins {
                (last.high, last.edge.weight) = (next.high, last.edge.weight + next.edge.weight);
            }
            joins
        });

        let is_unreachable = |block| matches!(self.graph.nodes_of(block), &[only] if self.graph.node(only).opcode == Opcode::UNREACHABLE);
        let switch = Switch { value, default, has_default: !is_unreachable(default.target) };
        let greatest = i64::MAX >> (64 - self.ty(value).bits());
        let known = self.graph.bits(value).filter(|known| known.is_non_negative());
        let limits = known.map_or((-greatest - 1, greatest), |known| (known.ones as i64, known.possible() as i64));
        cases.retain(|case| case.high >= limits.0 && case.low <= limits.1);
        let clusters = self.cluster(&cases);
        self.emit_tree(&switch, &clusters, limits);
        self.nothing()
    }

    /// Groups the cases greedily, in time linear in their number.
    fn cluster<'c>(&self, cases: &'c [Case]) -> Vec<Cluster<'c>> {
        let fewest = self.target.setting(Setting::JUMP_TABLE_CASES).unwrap_or(4).max(2) as usize;
        let has_tables =
            self.target.offers(Opcode::TABLE_BRANCH) && self.own_attribute("no-jump-tables") != Some("true");
        let word = u128::from(self.target.word().bits().min(64));
        let suits_bits = |cases: &[Case]| {
            let comparisons: usize = cases.iter().map(|case| if case.low == case.high { 1 } else { 2 }).sum();
            span(cases) <= word
                && [3, 5, 6].get(distinct_edges(cases).0.len() - 1).is_some_and(|&least| comparisons >= least)
        };
        let mut clusters = Vec::new();
        let mut rest = cases;
        while !rest.is_empty() {
            let run = |fits: &dyn Fn(&[Case]) -> bool| {
                &rest[..(1..=rest.len()).take_while(|&count| count == 1 || fits(&rest[..count])).count()]
            };
            let is_dense = |cases: &[Case]| span(cases) <= 10 * cases.len() as u128;
            let dense = if !has_tables {
                &rest[..1]
            } else if is_dense(rest) {
                rest
            } else {
                run(&is_dense)
            };
            let near = run(&|cases| span(cases) <= word && distinct_edges(cases).0.len() <= 3);
            let cluster = if near.len() >= dense.len().min(rest.len()).max(2) && suits_bits(near) {
                Cluster { cases: near, method: Method::Bits }
            } else if dense.len() >= fewest {
                Cluster { cases: dense, method: Method::Table }
            } else if near.len() > 1 && suits_bits(near) {
                Cluster { cases: near, method: Method::Bits }
            } else {
                Cluster { cases: &rest[..1], method: Method::Compare }
            };
            rest = &rest[cluster.cases.len()..];
            clusters.push(cluster);
        }
        clusters
    }

    fn emit_tree(&mut self, switch: &Switch, clusters: &[Cluster<'_>], limits: Bounds) {
        let mut pending = vec![(Block::NONE, clusters, limits, switch.default.weight)];
        while let Some((block, clusters, limits, missing)) = pending.pop() {
            if block != Block::NONE {
                self.switch_to(block);
            }
            if clusters.len() <= 3 {
                self.emit_chain(switch, clusters, limits, missing);
                continue;
            }
            let (half, mut passed) = (weight(clusters) / 2.0, 0.0);
            let by_weight = clusters.iter().take_while(|&&cluster| {
                passed += weight(&[cluster]);
                passed <= half
            });
            // Keeping the split away from the ends bounds the depth, whatever the weights are.
            let margin = clusters.len().div_ceil(8);
            let (below, above) = clusters.split_at(by_weight.count().clamp(margin, clusters.len() - margin));
            let pivot = above[0].cases[0].low;
            let [if_below, if_above] =
                [(below, (limits.0, pivot - 1)), (above, (pivot, limits.1))].map(|(side, limits)| {
                    let block = self.new_block(&[]).0;
                    pending.push((block, side, limits, missing / 2.0));
                    Edge { weight: weight(side) + missing / 2.0, ..self.edge(block, &[]) }
                });
            let is_below = self.compare_constant(Condition::SLT, switch.value, pivot);
            self.branch(is_below, if_below, if_above);
        }
    }

    /// Tries each cluster in turn, the likeliest first.
    fn emit_chain(&mut self, switch: &Switch, clusters: &[Cluster<'_>], limits: Bounds, missing: f32) {
        let mut clusters = clusters.to_vec();
        clusters.sort_by(|first, second| weight(&[*second]).total_cmp(&weight(&[*first])));
        if clusters.is_empty() {
            self.take(switch.default);
        }
        for (position, cluster) in clusters.iter().enumerate() {
            let later = &clusters[position + 1..];
            let next = (!later.is_empty()).then(|| self.new_block(&[]).0);
            let otherwise =
                Edge { weight: weight(later) + missing, ..next.map_or(switch.default, |next| self.edge(next, &[])) };
            self.emit_cluster(
                switch,
                *cluster,
                limits,
                Some(otherwise).filter(|_| next.is_some() || switch.has_default),
            );
            next.into_iter().for_each(|next| self.switch_to(next));
        }
    }

    /// Branches within a cluster, and to `otherwise` if the value can lie outside it.
    fn emit_cluster(&mut self, switch: &Switch, cluster: Cluster<'_>, limits: Bounds, otherwise: Option<Edge>) {
        let ((mut low, high), cases) = (bounds(cluster.cases), cluster.cases);
        let word = self.target.word().bits().min(64);
        let is_small = match cluster.method {
            Method::Compare => false,
            Method::Table => low <= 3,
            Method::Bits => high < word.into(),
        };
        // Starting from zero spares the subtraction. The values in between then take the default, so none may be a case.
        if is_small && low > 0 && otherwise.is_none_or(|edge| edge.target == switch.default.target) && limits.0 <= 0 {
            low = 0;
        }
        let offset = self.add_constant(switch.value, low.wrapping_neg());
        let inside = (cluster.method != Method::Compare).then(|| self.new_block(&[]).0);
        let taken = inside.map_or(cases[0].edge, |block| Edge { weight: weight(&[cluster]), ..self.edge(block, &[]) });
        match otherwise.filter(|_| low > limits.0 || high < limits.1) {
            None => self.take(taken),
            Some(otherwise) => {
                let is_inside = match () {
                    () if low == high => self.compare_constant(Condition::EQ, switch.value, low),
                    () if low <= limits.0 => self.compare_constant(Condition::SLE, switch.value, high),
                    () if high >= limits.1 => self.compare_constant(Condition::SGE, switch.value, low),
                    () => self.compare_constant(Condition::ULE, offset, high.wrapping_sub(low)),
                };
                self.branch(is_inside, taken, otherwise)
            }
        };
        let Some(inside) = inside else { return };
        self.switch_to(inside);
        let (mut edges, positions) = distinct_edges(cases);
        let offsets = |case: &Case| case.low.abs_diff(low) as usize..=case.high.abs_diff(low) as usize;
        let gap = Edge { weight: switch.default.weight / 2.0, ..switch.default };
        let count = high.abs_diff(low) as usize + 1;
        let has_gaps = switch.has_default && cases.iter().map(|case| offsets(case).count()).sum::<usize>() < count;
        if cluster.method == Method::Table {
            let mut table = vec![if has_gaps { edges.len() as u32 } else { 0 }; count];
            cases.iter().zip(positions).for_each(|(case, position)| table[offsets(case)].fill(position));
            edges.extend(has_gaps.then_some(gap));
            let (index, table) =
                (self.editor.zero_extend(self.pointer_type(0), offset), self.machine.tables.jump_table(table));
            self.terminate(Node::new(Opcode::TABLE_BRANCH, Type::VOID, [index]).with_extra(table.0), &edges);
            return;
        }
        let ty = self
            .target
            .integers()
            .find(|ty| ty.bits() as usize >= count.max(word.min(32) as usize))
            .unwrap_or(self.target.word());
        let (one, amount) = (self.constant(ty, 1), self.zero_extend(ty, offset));
        let bit = self.shl(one, amount);
        let last = if has_gaps { gap } else { edges.pop().unwrap_or(gap) };
        for (position, &edge) in edges.iter().enumerate() {
            let own = cases.iter().zip(&positions).filter(|case| *case.1 == position as u32);
            let mask = own.flat_map(|case| offsets(case.0)).fold(0, |mask, offset| mask | 1_i64 << offset);
            let (masked, next) = (self.and_constant(bit, mask), self.new_block(&[]).0);
            let is_set = self.compare_constant(Condition::NE, masked, 0);
            let rest = edges[position + 1..].iter().map(|edge| edge.weight).sum::<f32>() + last.weight;
            let onward = Edge { weight: rest, ..self.edge(next, &[]) };
            self.branch(is_set, edge, onward);
            self.switch_to(next);
        }
        self.take(last);
    }
}
