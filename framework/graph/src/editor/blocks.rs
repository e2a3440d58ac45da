//! Filling blocks, and the edges and phis between them.

use tenon_abi::{Block, Instruction, Node, Opcode, Operand, Properties, Symbol, Traits, Type, Value};
use tenon_machine::Span;

use super::Editor;
use crate::graph::{Bits, Edge, Selected, Values};

impl Editor<'_> {
    /// Appends a node to the current block. A terminator ends the block, taking the pending exits.
    #[inline]
    pub fn place(&mut self, value: Value) {
        let traits = self.graph.facts(value).traits;
        if traits.contains(Traits::FLOATS) || self.current == Block::NONE {
            return;
        }
        if traits.contains(Traits::TERMINATOR) {
            return self.end_block(value, self.exits);
        }
        self.append(value);
    }

    #[inline]
    fn append(&mut self, value: Value) {
        let facts = &mut self.graph.facts[value.index()];
        (facts.block, facts.walk) = (self.current, self.walk);
        self.graph.order.push(value);
    }

    fn end_block(&mut self, terminator: Value, edges: Span) {
        for position in edges.range() {
            let Edge { target, arguments, .. } = self.graph.edges[position];
            if let Some(reached) = self.scratch.reached.get_mut(target.index()) {
                *reached = reached.saturating_add(1);
            }
            if !arguments.is_empty() {
                if self.is_legalizing() {
                    self.legalize_edge(position);
                }
                self.note_arrival(self.graph.edges[position]);
            }
        }
        self.append(terminator);
        let end = self.graph.order.len() as u32;
        let block = &mut self.graph.blocks[self.current.index()];
        (block.nodes.end, block.edges) = (end, edges);
        self.current = Block::NONE;
    }

    /// Tells the target's phis what this edge brings.
    fn note_arrival(&mut self, edge: Edge) {
        let is_awaited = edge.target.index() < self.scratch.reached.len();
        let Some(&first) = self.scratch.first_arrivals.get(edge.target.index()).filter(|_| is_awaited) else { return };
        let pairs = self.graph.parameters_of(edge.target).iter().zip(self.graph.arguments_of(&edge));
        for ((&phi, &argument), arrival) in pairs.zip(&mut self.scratch.arrivals[first as usize..]) {
            let known = self.graph.facts(argument).known();
            *arrival = Some(arrival.map_or((argument, known), |(value, before)| {
                let width = self.graph.node(phi).ty.element_bits().min(64);
                let met = Bits::new(before, width).meet(Bits::new(known, width)).finish();
                (if value == argument { value } else { Value::NONE }, met)
            }));
        }
    }

    #[inline]
    pub fn switch_to(&mut self, block: Block) {
        let start = self.graph.order.len();
        let data = &mut self.graph.blocks[block.index()];
        (data.nodes, data.edges) = (Span::new(start, start), Span::default());
        self.current = block;
    }

    /// Goes on in the block that ended last, if that is one of those that the walk began with and its jump is the only
    /// edge to `block`. All edges to `block` must have been made.
    pub fn continue_into(&mut self, block: Block) -> bool {
        let Some(&jump) = self.graph.order.last().filter(|_| self.scratch.reached[block.index()] == 1) else {
            return false;
        };
        let last = self.graph.facts(jump).block;
        let is_only_way = self.graph.node(jump).opcode == Opcode::JUMP
            && last.index() < self.regions
            && self.graph.edges_of(last)[0].target == block
            && self.graph.block(block).address == Symbol::NONE;
        if is_only_way {
            self.graph.order.pop();
            self.current = last;
        }
        is_only_way
    }

    /// A new block, and the values of its phis.
    pub fn new_block(&mut self, types: &[Type]) -> (Block, Values) {
        let block = self.graph.add_block();
        self.graph.blocks[block.index()].flags.cold = self.graph.block(self.region).flags.cold;
        let mut phis = Values::new();
        let values = types.iter().map(|&ty| self.new_phi(ty, &mut phis)).collect();
        self.graph.set_parameters(block, &phis);
        (block, values)
    }

    /// Between stages: a new block that only takes `edge`, and belongs with `from`.
    pub fn block_for(&mut self, from: Block, edge: Edge) -> Block {
        self.region = from;
        self.location = self.graph.nodes_of(from).last().map_or(0, |&last| self.graph.facts(last).location);
        let block = self.new_block(&[]).0;
        self.graph.blocks[block.index()].flags.cold |= self.graph.block(edge.target).flags.cold;
        self.switch_to(block);
        self.terminate(Node::new(Opcode::JUMP, Type::VOID, []), &[Edge { weight: 1.0, ..edge }]);
        block
    }

    /// The value of a new phi. While legalizing it is made of as many legal phis as it takes.
    pub fn new_phi(&mut self, ty: Type, phis: &mut Values) -> Value {
        let (register, count) = if self.is_legalizing() { self.target.registers(ty) } else { (ty, 1) };
        let holds_boolean = ty.element() == Type::I1 && register != Type::I1 && !register.is_vector();
        let start = phis.len();
        for _ in 0..count {
            phis.push(
                self.create(Node::new(Opcode::PHI, register, []).with_immediate(holds_boolean.into()), Traits::READS),
            );
        }
        if register == ty { phis[start] } else { self.wrap_registers(ty, &phis[start..]) }
    }

    #[inline]
    pub fn edge(&mut self, target: Block, arguments: &[Value]) -> Edge {
        Edge { target, arguments: self.graph.list(arguments), weight: 0.0, is_measured: false }
    }

    /// The pending exit at `position`.
    pub fn exit(&self, position: usize) -> Edge {
        self.graph.edges[self.exits.start as usize + position]
    }

    /// Ends the current block with `node` and these edges.
    pub fn terminate(&mut self, node: Node, edges: &[Edge]) -> Value {
        let edges = Span::append(&mut self.graph.edges, edges.iter().copied());
        let outer = std::mem::replace(&mut self.exits, edges);
        let value = self.insert(node);
        self.exits = outer;
        value
    }

    pub fn take(&mut self, edge: Edge) -> Value {
        self.terminate(Node::new(Opcode::JUMP, Type::VOID, []), &[edge])
    }

    pub fn jump(&mut self, target: Block, arguments: &[Value]) -> Value {
        let edge = self.edge(target, arguments);
        self.take(edge)
    }

    pub fn branch(&mut self, condition: Value, if_true: Edge, if_false: Edge) -> Value {
        self.terminate(Node::new(Opcode::BRANCH, Type::VOID, [condition]), &[if_true, if_false])
    }

    /// Leaves for `target` if `condition` holds, and otherwise goes on in a new block.
    pub fn branch_if(&mut self, condition: Value, target: Block, arguments: &[Value]) {
        let next = self.new_block(&[]).0;
        let (away, onward) = (self.edge(target, arguments), self.edge(next, &[]));
        self.branch(condition, away, onward);
        self.switch_to(next);
    }

    /// Runs `body` again and again on the values that it gave last, starting from `initial`, while the boolean that it
    /// gives first is true. Gives its last values.
    pub fn repeat<const COUNT: usize>(
        &mut self,
        initial: [Value; COUNT],
        body: impl FnOnce(&mut Self, [Value; COUNT]) -> (Value, [Value; COUNT]),
    ) -> [Value; COUNT] {
        let (header, phis) = self.new_block(&initial.map(|value| self.ty(value)));
        self.jump(header, &initial);
        self.switch_to(header);
        let (again, next) = body(self, std::array::from_fn(|position| phis[position]));
        self.branch_if(again, header, &next);
        next
    }

    /// Forbids unrolling the loop that the current block heads.
    pub fn keep_rolled(&mut self) {
        self.graph.blocks[self.current.index()].flags.rolled = true;
    }

    /// The values that `body` gives, which runs only if `condition` holds, and otherwise `skipped`.
    pub fn when<const COUNT: usize>(
        &mut self,
        condition: Value,
        skipped: [Value; COUNT],
        body: impl FnOnce(&mut Self) -> [Value; COUNT],
    ) -> [Value; COUNT] {
        let (join, phis) = self.new_block(&skipped.map(|value| self.ty(value)));
        let otherwise = self.not(condition);
        self.branch_if(otherwise, join, &skipped);
        let values = body(self);
        self.jump(join, &values);
        self.switch_to(join);
        std::array::from_fn(|position| phis[position])
    }

    /// Adds an instruction that is already selected.
    pub fn machine_node(
        &mut self,
        instruction: Instruction,
        properties: Properties,
        operands: &[Operand],
        results: &[Type],
    ) -> Value {
        let properties = properties | self.target.description.properties(instruction);
        let mut uses = Values::new();
        operands.iter().filter(|operand| operand.is_use()).for_each(|operand| uses.push(Value(operand.id)));
        let types = uses.iter().map(|&value| self.ty(value)).chain(results.iter().copied());
        if let Some(ty) = types.into_iter().find(|&ty| !self.target.is_legal(ty)) {
            let name = self.target.description.instruction_name(instruction);
            self.fail(format!("the target gave instruction {name} a value of type {ty:#}, which no register holds"));
        }
        let ty = match results {
            [] => Type::VOID,
            [only] => *only,
            _ => Type::TUPLE,
        };
        let operands = Span::append(&mut self.graph.machine_operands, operands.iter().copied());
        let node = Node::new(Opcode::MACHINE, ty, []).with_extra(self.graph.selected.len() as u32);
        self.graph.selected.push(Selected { instruction, properties, operands });
        let node = self.graph.with_operands(node, &uses);
        let value = self.create(node, self.traits_of(&node));
        if ty == Type::TUPLE {
            self.create_results(value, results);
        }
        if self.current == Block::NONE {
            return value;
        }
        if properties.contains(Properties::RETURN) {
            self.end_block(value, Span::default());
        } else if properties.contains(Properties::HAS_EDGES) && !self.exits.is_empty() {
            // What lowering builds after the call belongs on its normal path, so that gets a block of its own.
            let (next, exits) = (self.new_block(&[]).0, std::mem::take(&mut self.exits));
            self.graph.edges[exits.start as usize].target = next;
            self.end_block(value, exits);
            self.switch_to(next);
        } else {
            self.place(value);
        }
        value
    }
}
