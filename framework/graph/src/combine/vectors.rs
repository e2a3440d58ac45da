//! Lanes that can be traced to where they came from.

use tenon_abi::{Node, Opcode, Type, Value};

use crate::{combine::Combiner, graph::Values};

/// How many insertions and shuffles a lane is traced through, which keeps long chains linear.
const TRACE_LIMIT: usize = 32;

/// Where a lane's value is.
enum Source {
    /// In a scalar, which may be wider than the lane.
    Scalar(Value),
    Lane(Value, u32),
    Unspecified,
}

impl Combiner<'_, '_> {
    fn trace(&self, mut vector: Value, mut lane: u32) -> Source {
        for _ in 0..TRACE_LIMIT {
            let node = self.graph.node(vector);
            match node.opcode {
                Opcode::UNDEFINED => return Source::Unspecified,
                Opcode::SPLAT => return Source::Scalar(node.operands[0]),
                Opcode::BUILD_VECTOR => return Source::Scalar(self.graph.operands(node)[lane as usize]),
                Opcode::INSERT_ELEMENT => match self.unsigned_of(node.operands[2]) {
                    Some(index) if index == lane.into() => return Source::Scalar(node.operands[1]),
                    Some(_) => vector = node.operands[0],
                    None => break,
                },
                Opcode::SHUFFLE => {
                    let Ok(picked) = u32::try_from(self.graph.data(node)[lane as usize]) else {
                        return Source::Unspecified;
                    };
                    let count = self.ty(node.operands[0]).lanes();
                    (vector, lane) = (node.operands[(picked / count) as usize], picked % count);
                }
                _ => break,
            }
        }
        Source::Lane(vector, lane)
    }

    /// What comes out as a `ty` of a lane of type `element` that `scalar` went into.
    fn through_lane(&mut self, scalar: Value, element: Type, ty: Type) -> Value {
        if !ty.is_integer() {
            return scalar;
        }
        let resized = self.resize(ty, scalar);
        self.zero_extend_in_register(resized, element.bits())
    }

    pub(super) fn simplify_vector(&mut self, node: &mut Node) -> Option<Value> {
        let (ty, [first, second, third, _]) = (node.ty, node.operands);
        match node.opcode {
            Opcode::SPLAT => self.is_undefined(first).then(|| self.undefined(ty)),
            Opcode::BUILD_VECTOR => self.simplify_build(node),
            Opcode::SHUFFLE => self.simplify_shuffle(node),
            Opcode::EXTRACT_ELEMENT => {
                let (index, source) = (self.unsigned_of(second)?, self.ty(first));
                if index >= source.lanes().into() {
                    return Some(self.undefined(ty));
                }
                match self.trace(first, index as u32) {
                    Source::Unspecified if ty == source.element() => Some(self.undefined(ty)),
                    Source::Unspecified => Some(self.constant(ty, 0)),
                    Source::Scalar(scalar) => Some(self.through_lane(scalar, source.element(), ty)),
                    // From where the trace gave up, a new extraction would be traced in turn, down the whole chain.
                    Source::Lane(vector, _)
                        if matches!(self.graph.node(vector).opcode, Opcode::INSERT_ELEMENT | Opcode::SHUFFLE) =>
                    {
                        None
                    }
                    Source::Lane(vector, lane) => (vector != first).then(|| {
                        let index = self.editor.constant(self.ty(second), lane.into());
                        self.rebuild(node, ty, &[vector, index])
                    }),
                }
            }
            _ => {
                let index = self.unsigned_of(third)?;
                if index >= ty.lanes().into() || self.is_undefined(second) {
                    return Some(first);
                }
                let is_built =
                    self.graph.node(first).opcode == Opcode::BUILD_VECTOR || self.is_literal(self.graph.node(first));
                let is_fresh = self.is_undefined(first) || self.graph.node(first).opcode == Opcode::BUILD_VECTOR;
                let is_worthwhile = is_fresh || self.is_literal(self.graph.node(second));
                (is_built
                    && is_worthwhile
                    && !self.is_legalizing()
                    && ty.lanes() <= 64
                    && self.ty(second) == ty.element())
                .then(|| {
                    let mut lanes = self.lanes(first);
                    lanes[index as usize] = second;
                    self.vector(ty, &lanes)
                })
            }
        }
    }

    fn simplify_build(&mut self, node: &Node) -> Option<Value> {
        let lanes = self.graph.operands(node);
        let mut defined = lanes.iter().copied().enumerate().filter(|&(_, lane)| !self.is_undefined(lane));
        let Some((_, first)) = defined.clone().next() else { return Some(self.undefined(node.ty)) };
        let is_literal = self.is_literal(self.graph.node(first));
        if defined.clone().all(|(_, lane)| lane == first)
            && (is_literal || defined.clone().count() > 1 && self.may_form(Opcode::SPLAT, node.ty, Type::VOID))
        {
            return Some(self.splat(node.ty, first));
        }
        let source = self.matching(Opcode::EXTRACT_ELEMENT, first)?.operands[0];
        let is_in_place = |(position, lane): (usize, Value)| {
            self.with_constant(Opcode::EXTRACT_ELEMENT, lane) == Some((source, position as i64))
        };
        (self.ty(source) == node.ty && defined.all(is_in_place)).then_some(source)
    }

    fn simplify_shuffle(&mut self, node: &mut Node) -> Option<Value> {
        let (ty, inputs, data) = (node.ty, [node.operands[0], node.operands[1]], self.graph.data(node));
        let count = self.ty(inputs[0]).lanes();
        let direct = |&lane: &i32| u32::try_from(lane).ok().map(|lane| (inputs[(lane / count) as usize], lane % count));
        let direct: Vec<_> =
            data.iter().map(direct).map(|pick| pick.filter(|pick| !self.is_undefined(pick.0))).collect();
        let traced: Vec<_> = direct
            .iter()
            .map(|pick| pick.map_or(Source::Unspecified, |(vector, lane)| self.trace(vector, lane)))
            .collect();

        let scalars = || {
            traced.iter().filter_map(|source| if let Source::Scalar(scalar) = source { Some(*scalar) } else { None })
        };
        if !traced.iter().any(|source| matches!(source, Source::Lane(..))) {
            let Some(first) = scalars().next() else { return Some(self.undefined(ty)) };
            if scalars().all(|scalar| scalar == first) && self.may_form(Opcode::SPLAT, ty, Type::VOID) {
                return Some(self.splat(ty, first));
            }
            if !self.is_legalizing() || scalars().all(|scalar| self.is_literal(self.graph.node(scalar))) {
                let lane = |source: &Source| match *source {
                    Source::Scalar(scalar) => self.through_lane(scalar, ty.element(), ty.element()),
                    _ => self.undefined(ty.element()),
                };
                let lanes: Values = traced.iter().map(lane).collect();
                return Some(self.vector(ty, &lanes));
            }
        }

        let mut sources = Values::new();
        let mut position_of = |vector: Value| {
            sources.iter().position(|&source| source == vector).unwrap_or_else(|| {
                sources.push(vector);
                sources.len() - 1
            }) as u32
        };
        let lanes: Vec<i32> = direct
            .iter()
            .map(|pick| pick.map_or(-1, |(vector, lane)| (position_of(vector) * count + lane) as i32))
            .collect();
        if count == ty.lanes()
            && lanes.iter().enumerate().all(|(position, &lane)| lane < 0 || lane as usize == position)
        {
            return Some(sources[0]);
        }
        node.operands[0] = sources[0];
        node.operands[1] = sources.get(1).copied().unwrap_or_else(|| self.editor.undefined(self.ty(inputs[0])));
        node.extra = self.graph.add_data(&lanes);
        None
    }
}
