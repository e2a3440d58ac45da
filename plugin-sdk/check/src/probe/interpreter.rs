//! Runs a graph, at any stage, on the evaluator.
//!
//! As built, an unspecified result is poison, which spreads. Once legalized it is garbage, as on a machine, and so are
//! the bits that an any-extension adds.

use smallvec::SmallVec;
use tenon_abi::{Family, Node, Opcode as O, Traits, Type, Value};
use tenon_graph::{
    Editor, FunctionGraph,
    evaluate::{evaluate, holds, signed, truncate},
    internal,
};

use super::{ByteOrder, Lanes};

/// Global number `n` lies at `n * REGION`, and the frame's slots after `GLOBALS` of them.
pub const REGION: usize = 256;
const GLOBALS: usize = 4;
const GARBAGE: u128 = 0xa5c3_96e1_5a3c_691e_b4d2_87f0_4b2d_780f;

/// Runs one function, any number of times.
pub struct Interpreter<'e, 'a> {
    editor: &'e Editor<'a>,
    values: Vec<Lanes>,
    slots: Vec<usize>,
    /// The target's byte order.
    pub order: ByteOrder,
    /// The globals, then the frame. `None` is poison.
    pub memory: Vec<Option<u8>>,
    /// Set once a division has had no result, which may stop a machine.
    pub may_trap: bool,
}

impl<'e, 'a> Interpreter<'e, 'a> {
    pub(crate) fn new(editor: &'e Editor<'a>) -> Self {
        let mut end = GLOBALS * REGION;
        let mut place = |slot: &tenon_abi::SlotFacts| {
            end = end.next_multiple_of(slot.alignment as usize) + slot.size as usize;
            end - slot.size as usize
        };
        let slots = editor.machine.tables.frame.slots.iter().map(&mut place).collect();
        let (values, order) =
            (vec![Lanes::new(); editor.graph.nodes.len()], ByteOrder { is_big: editor.is_big_endian() });
        Self { editor, values, slots, order, memory: vec![Some(0x5a); end], may_trap: false }
    }

    /// `None` if the behaviour is undefined.
    pub fn run(&mut self) -> Option<()> {
        let (graph, mut block) = (&self.editor.graph, FunctionGraph::ENTRY);
        for _ in 0..2_000_000 {
            let (&last, nodes) = graph.nodes_of(block).split_last().unwrap();
            for &value in nodes.iter().filter(|&&value| self.editor.uses(value) != 0) {
                self.values[value.index()] = self.compute(value, graph.node(value));
                self.may_trap |=
                    graph.facts(value).traits.contains(Traits::TRAPS) && self.values[value.index()].contains(&None);
                self.check_known_bits(value);
            }
            let node = graph.node(last);
            let position = match node.opcode {
                O::JUMP => 0,
                O::BRANCH => usize::from(self.get(node.operands[0])[0]? == 0),
                O::BRANCH_CC => {
                    let [left, right] = [0, 1].map(|position| self.get(node.operands[position])[0]);
                    usize::from(!holds(node, self.editor.ty(node.operands[0]), left?, right?)?)
                }
                internal::SWITCH => {
                    let keys: Option<Vec<_>> =
                        graph.operands(node).iter().map(|&operand| self.get(operand)[0]).collect();
                    keys.map(|keys| keys[1..].iter().position(|&key| key == keys[0]).map_or(0, |case| case + 1))?
                }
                _ => return Some(()),
            };
            let edge = graph.edges_of(block)[position];
            let arguments: SmallVec<[Lanes; 4]> =
                graph.arguments_of(&edge).iter().map(|&argument| self.get(argument)).collect();
            for (&phi, argument) in graph.parameters_of(edge.target).iter().zip(arguments) {
                self.values[phi.index()] = argument;
                self.check_known_bits(phi);
            }
            block = edge.target;
        }
        panic!("the function does not end");
    }

    fn check_known_bits(&self, value: Value) {
        for (known, lane) in self
            .editor
            .graph
            .bits(value)
            .into_iter()
            .flat_map(|known| self.values[value.index()].iter().flatten().map(move |lane| (known, *lane)))
        {
            let fits = signed(lane, known.signed_significant()) == signed(lane, known.width);
            assert!(
                lane as u64 & known.zeros == 0 && !lane as u64 & known.ones == 0 && fits,
                "v{} = {lane:#x} is not {known:x?}",
                value.0
            );
        }
    }

    fn get(&mut self, value: Value) -> Lanes {
        let node = self.editor.graph.node(value);
        if self.editor.graph.is_unpinned(value) {
            self.compute(value, node)
        } else {
            self.values[value.index()].clone()
        }
    }

    fn unspecified(&self, ty: Type) -> Option<u128> {
        self.editor.is_legalizing().then(|| truncate(GARBAGE, ty.element_bits()))
    }

    fn place(&self, node: &Node, address: &Lanes) -> std::ops::Range<usize> {
        let (start, access) = (address[0].unwrap() as usize, node.access());
        assert!(start.is_multiple_of(access.alignment as usize), "{access:?} at {start:#x}");
        start..start + access.ty.bytes() as usize
    }

    fn write(&mut self, node: &Node, address: &Lanes, value: &[Option<u128>]) {
        let (place, bytes) = (self.place(node, address), self.order.encode(node.access().ty, value));
        self.memory[place].copy_from_slice(&bytes);
    }

    fn lanewise(&self, node: &Node, source: Type, operands: &[Lanes]) -> Lanes {
        let lane = |lane: usize| {
            let mut inputs: SmallVec<[_; 4]> = operands.iter().map(|lanes| lanes[lane.min(lanes.len() - 1)]).collect();
            if node.opcode == O::SELECT {
                let condition = inputs[0]?;
                assert!(
                    condition == 0 || condition == truncate(self.editor.truth(source) as u128, source.element_bits()),
                    "{condition:#x} is no boolean"
                );
                return inputs[if condition != 0 { 1 } else { 2 }];
            }
            if node.opcode == O::SELECT_CC {
                return inputs[if holds(node, source, inputs[0]?, inputs[1]?)? { 2 } else { 3 }];
            }
            if node.opcode == O::ANYEXT {
                return Some(inputs[0]? | truncate(GARBAGE << source.element_bits(), node.ty.element_bits()));
            }
            let inputs: Option<SmallVec<[_; 4]>> = inputs.drain(..).collect();
            let is_either_zero = matches!(node.opcode, O::FMINNUM | O::FMAXNUM) && self.editor.is_legalizing();
            inputs.and_then(|inputs| evaluate(node, source, &inputs).or(is_either_zero.then_some(inputs[0]))).or(self
                .unspecified(node.ty)
                .map(|garbage| if node.opcode.traits().contains(Traits::TRAPS) { 0 } else { garbage }))
        };
        (0..node.ty.lanes() as usize).map(lane).collect()
    }

    fn compute(&mut self, value: Value, node: &Node) -> Lanes {
        let (editor, ty) = (self.editor, node.ty);
        let operands: SmallVec<[Lanes; 4]> =
            editor.graph.operands(node).iter().map(|&operand| self.get(operand)).collect();
        let source = editor.graph.operands(node).first().map_or(Type::VOID, |&operand| editor.ty(operand));
        let narrow = |lane: Option<u128>| lane.map(|lane| truncate(lane, ty.element_bits()));
        let one = |lane: Option<u128>| Lanes::from_elem(narrow(lane), ty.lanes() as usize);
        let as_other = |opcode, ty| Node { opcode, ty, ..*node };
        match node.opcode {
            internal::ARGUMENTS => Lanes::new(),
            O::UNDEFINED => one(self.unspecified(ty)),
            O::CONSTANT | O::FLOAT_CONSTANT | O::WIDE_CONSTANT => one(editor.bits_of(value)),
            O::ADDRESS => one(Some((node.symbol().index() * REGION).wrapping_add(node.immediate as usize) as u128)),
            O::FRAME_SLOT => one(Some(self.slots[node.slot().index()].wrapping_add(node.immediate as usize) as u128)),
            O::ADDRESS_SPACE_CAST => one(operands[0][0]),
            internal::POINTER_ADD => self.lanewise(&as_other(O::ADD, ty), source, &operands),
            O::LOAD | O::ZEXT_LOAD | O::ATOMIC_LOAD => {
                self.order.decode(node.access().ty, &self.memory[self.place(node, &operands[0])])
            }
            O::SEXT_LOAD => {
                let loaded = self.order.decode(node.access().ty, &self.memory[self.place(node, &operands[0])]);
                self.lanewise(&as_other(O::SEXT, ty), node.access().ty, &[loaded])
            }
            O::STORE | O::TRUNC_STORE | O::ATOMIC_STORE => {
                self.write(node, &operands[1], &operands[0]);
                Lanes::new()
            }
            O::MEMCPY | O::MEMMOVE | O::MEMSET => {
                let [destination, source, length] = [0, 1, 2].map(|position| operands[position][0].unwrap() as usize);
                match node.opcode {
                    O::MEMSET => self.memory[destination..][..length].fill(Some(source as u8)),
                    _ => self.memory.copy_within(source..source + length, destination),
                }
                Lanes::new()
            }
            opcode if opcode.is_in(Family::READ_MODIFY_WRITE) => self.update(node, &operands),
            O::BITCAST => self.order.decode(ty, &self.order.encode(source, &operands[0])),
            O::SPLAT => one(operands[0][0]),
            O::BUILD_VECTOR => operands.iter().map(|lane| narrow(lane[0])).collect(),
            O::EXTRACT_ELEMENT => {
                one(operands[1][0].and_then(|index| *operands[0].get(index as usize)?).or(self.unspecified(source)))
            }
            O::INSERT_ELEMENT => match operands[2][0].filter(|&index| index < ty.lanes().into()) {
                Some(index) => (0..)
                    .zip(&operands[0])
                    .map(|(lane, &old)| if lane == index { narrow(operands[1][0]) } else { old })
                    .collect(),
                None => one(self.unspecified(ty)),
            },
            O::SHUFFLE => {
                let both = [&operands[0][..], &operands[1]].concat();
                editor
                    .graph
                    .data(node)
                    .iter()
                    .map(|&lane| usize::try_from(lane).map_or(self.unspecified(ty), |lane| both[lane]))
                    .collect()
            }
            O::REDUCE => {
                let step = as_other(O(node.immediate as u16), source.element());
                let lanes = operands[0].iter().map(|&lane| Lanes::from_elem(lane, 1));
                lanes.reduce(|so_far, lane| self.lanewise(&step, source, &[so_far, lane])).unwrap()
            }
            O::SDIV_REM | O::UDIV_REM | O::UMUL_DOUBLE => {
                let pair = [[O::SDIV, O::SREM], [O::UDIV, O::UREM], [O::MUL, O::UMUL_HIGH]]
                    [usize::from(node.opcode.0 - O::SDIV_REM.0).min(2)];
                for (position, opcode) in pair.into_iter().enumerate() {
                    self.values[value.index() + 1 + position] =
                        self.lanewise(&as_other(opcode, source), source, &operands);
                }
                Lanes::new()
            }
            _ => self.lanewise(node, source, &operands),
        }
    }

    /// An atomic read-modify-write, which gives the old value.
    fn update(&mut self, node: &Node, operands: &[Lanes]) -> Lanes {
        let ty = node.access().ty;
        let old = self.order.decode(ty, &self.memory[self.place(node, &operands[0])]);
        let (held, given) = (old[0].unwrap(), truncate(operands[1][0].unwrap(), ty.bits()));
        let plain = |opcode| evaluate(&Node::new(opcode, ty, []), ty, &[held, given]);
        let new = match node.opcode {
            O::COMPARE_SWAP => {
                if held == given {
                    operands[2][0]
                } else {
                    Some(held)
                }
            }
            O::ATOMIC_SWAP => Some(given),
            O::ATOMIC_NAND => Some(!(held & given)),
            O::ATOMIC_INCREMENT_WRAP => Some(if held >= given { 0 } else { held + 1 }),
            O::ATOMIC_DECREMENT_WRAP => Some(if held == 0 || held > given { given } else { held - 1 }),
            O::ATOMIC_USUB_IF_ABLE => Some(held.checked_sub(given).unwrap_or(held)),
            opcode => plain(
                O::NAMED
                    .iter()
                    .find(|named| opcode.name().unwrap().strip_prefix("ATOMIC_") == Some(named.0))
                    .unwrap()
                    .1,
            ),
        };
        self.write(node, &operands[0], &[new]);
        old
    }
}
