//! Reads and type-checks the left side of a rule, and flattens it into tests on the places of a tree of nodes.

use tenon_abi::{Condition, Flags, Opcode, Shape, Traits, Type};

use crate::{
    cursor::{Cursor, named},
    model::{Model, Range},
    source::Result,
};

/// The operand positions that lead from the root to a value.
pub(crate) type Path = Vec<usize>;

/// One thing that is required of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Test {
    /// The Rust constant of its operation.
    Operation(String),
    /// A field of its node, as Rust, is one of these numbers.
    OneOf(&'static str, Vec<i64>),
    Immediate(Range),
    Flag(Flags),
    Folds,
    Same(Path),
    /// A method accepts it, and gives these variables.
    Extracts(String, Vec<String>),
}

const TYPE: &str = "ty.0";
const SPACE: &str = "access().address_space";

impl Test {
    /// The address spaces that it names.
    pub fn spaces(&self) -> &[i64] {
        if let Self::OneOf(SPACE, spaces) = self { spaces } else { &[] }
    }
}

/// What a variable of a rule stands for.
#[derive(Clone, Debug)]
pub(crate) enum Variable {
    /// A value of one of these types, or if there are none, of any.
    Value(Vec<Type>),
    Immediate(Range),
    Condition,
    Node,
    /// The result of an instruction, in this class.
    Temporary(usize),
    /// Whatever Rust made it.
    Opaque,
}

#[derive(Clone, Default)]
pub(crate) struct Pattern {
    pub tests: Vec<Test>,
    variables: Vec<(String, Variable)>,
    /// The types of its value, as far as the pattern says.
    pub types: Vec<Type>,
    pub traits: Traits,
    operands: Vec<Pattern>,
}

/// One order of a pattern's operands, in preorder.
#[derive(Default)]
pub(crate) struct Flat {
    pub tests: Vec<(Path, Test)>,
    pub variables: Vec<(String, Path, Variable)>,
}

fn type_test(field: &'static str, types: &[Type]) -> Test {
    Test::OneOf(field, types.iter().map(|ty| ty.0.into()).collect())
}

fn operation_test(name: &str) -> Test {
    Test::Operation(format!("sdk::Opcode::{}", name.to_uppercase()))
}

impl Pattern {
    /// Reads a pattern whose value is known to have one of the `expected` types, if there are any.
    pub fn read(model: &Model, cursor: &mut Cursor<'_>, expected: &[Type], is_root: bool) -> Result<Self> {
        let mut pattern = Self { types: expected.to_vec(), ..Self::default() };
        if cursor.at_number() {
            pattern.tests = vec![operation_test("constant"), Test::Immediate(Range::only(cursor.number()?))];
            return Ok(pattern);
        }
        if cursor.eat("?") {
            let method = cursor.name()?.to_owned();
            pattern
                .tests
                .push(Test::Extracts(method, cursor.list("(", ")", |cursor| cursor.name().map(String::from))?));
            return Ok(pattern);
        }
        let shared = cursor.eat("&");
        let name = cursor.name()?;
        if cursor.eat("@") {
            pattern = Self::read(model, cursor, expected, is_root)?;
        } else if is_root || shared || [".", "[", "("].iter().any(|token| cursor.at(token)) {
            pattern.read_node(model, cursor, name)?;
            if shared && pattern.traits.intersects(Traits::EFFECT | Traits::MEMORY) {
                return Err(cursor.error(format!("`&` would repeat `{name}`, which touches memory or has an effect")));
            }
            if !is_root && !shared {
                pattern.tests.push(Test::Folds);
            }
            return Ok(pattern);
        } else if cursor.eat(":") {
            if let Some(range) = cursor.peek_name().and_then(|kind| model.range(kind)) {
                cursor.name()?;
                pattern.tests = vec![operation_test("constant"), Test::Immediate(range)];
                pattern.variables.push((name.to_owned(), Variable::Immediate(range)));
                return Ok(pattern);
            }
            pattern.restrict(model.read_types(cursor)?, cursor)?;
        }
        pattern.variables.push((name.to_owned(), Variable::Value(pattern.types.clone())));
        Ok(pattern)
    }

    fn restrict(&mut self, mut types: Vec<Type>, cursor: &Cursor<'_>) -> Result<()> {
        if !self.types.is_empty() {
            let written = types.clone();
            types.retain(|ty| self.types.contains(ty));
            if types.is_empty() {
                return Err(cursor.error(format!("ill-typed: {written:?} stands where {:?} must", self.types)));
            }
        }
        if types != self.types {
            self.tests.push(type_test(TYPE, &types));
        }
        self.types = types;
        Ok(())
    }

    fn read_node(&mut self, model: &Model, cursor: &mut Cursor<'_>, name: &str) -> Result<()> {
        let (opcode, shape) = if let Some(&(count, traits)) = model.operations.get(name) {
            self.tests.push(Test::Operation(format!("operation::{}", name.to_uppercase())));
            self.traits = traits;
            (Opcode::FIRST_TARGET, Shape::Mixed(count as u8))
        } else {
            let opcode = named(Opcode::NAMED, name).ok_or_else(|| cursor.error(format!("`{name}` is no operation")))?;
            self.tests.push(operation_test(name));
            self.traits = opcode.traits();
            (opcode, opcode.shape())
        };
        // The written type is the first key of the action table, which for these is an operand's.
        let keyed_by_operand = matches!(shape, Shape::Test(_))
            || matches!(opcode, Opcode::STORE | Opcode::TRUNC_STORE | Opcode::ATOMIC_STORE | Opcode::UPDATE_STORE);
        let key = if cursor.eat(".") { model.read_types(cursor)? } else { Vec::new() };
        if !key.is_empty() && !keyed_by_operand {
            self.restrict(key.clone(), cursor)?;
        }
        cursor.list("[", "]", |cursor| self.read_fact(model, cursor, &key))?;

        if !cursor.at("(") && (key.is_empty() || !keyed_by_operand) {
            return Ok(());
        }

        let mut position = 0;
        self.operands = cursor.list("(", ")", |cursor| {
            let has_own_type = match (opcode, shape) {
                (Opcode::SELECT, _) => position > 0,
                (Opcode::SELECT_CC, _) => position > 1,
                (Opcode::UPDATE_LOAD, _) => false,
                (_, Shape::Access(_)) => !keyed_by_operand && position > 0,
                _ => matches!(shape, Shape::Uniform(_)),
            };
            let has_key_type = keyed_by_operand && (position == 0 || matches!(shape, Shape::Test(_)));
            let expected: &[Type] = match () {
                () if has_key_type => &key,
                () if has_own_type => &self.types,
                () => &[],
            };
            let mut operand = Self::read(model, cursor, expected, false)?;
            let is_tested = operand.tests.iter().any(|test| matches!(test, Test::OneOf(TYPE, _)));
            // Operands that may be swapped must be tested alike, or the two orders would be rivals.
            let is_first = position == 0 || opcode.traits().contains(Traits::COMMUTATIVE);
            if has_key_type && is_first && !key.is_empty() && !is_tested {
                operand.tests.insert(0, type_test(TYPE, &key));
            }
            position += 1;
            Ok(operand)
        })?;
        match shape {
            Shape::Uniform(count)
            | Shape::Convert(count)
            | Shape::Test(count)
            | Shape::Mixed(count)
            | Shape::Access(count)
                if position != usize::from(count) =>
            {
                return Err(cursor.error(format!("ill-typed: `{name}` takes {count} operands, not {position}")));
            }
            Shape::List if position > 0 => self.tests.push(Test::OneOf("operand_count", vec![position as i64])),
            _ => {}
        }
        if position > 4 {
            return Err(cursor.error("a pattern names at most four operands; write none, and read them in Rust"));
        }
        Ok(())
    }

    /// Reads one of the facts between a node's square brackets.
    fn read_fact(&mut self, model: &Model, cursor: &mut Cursor<'_>, key: &[Type]) -> Result<()> {
        let numbers = |cursor: &mut Cursor<'_>| cursor.separated("|", Cursor::number);
        let word = cursor.peek_name().unwrap_or_default();
        let mut ahead = *cursor;
        let test = if cursor.at_number() {
            Test::Immediate(Range::only(cursor.number()?))
        } else if ahead.name().is_ok() && ahead.eat(":") {
            *cursor = ahead;
            let variable = match cursor.name()? {
                "Node" => Variable::Node,
                "Condition" => Variable::Condition,
                kind => {
                    let range = model.range(kind).ok_or_else(|| cursor.error(format!("`{kind}` is no immediate")))?;
                    self.tests.push(Test::Immediate(range));
                    Variable::Immediate(range)
                }
            };
            self.variables.push((word.to_owned(), variable));
            return Ok(());
        } else if cursor.eat("extra") {
            Test::OneOf("extra", numbers(cursor)?)
        } else if let Some(flag) = named(Flags::NAMED, word) {
            cursor.name()?;
            Test::Flag(flag)
        } else if named(Condition::NAMED, word).is_some() {
            let conditions = cursor.separated("|", |cursor| {
                let name = cursor.name()?;
                named(Condition::NAMED, name).ok_or_else(|| cursor.error(format!("`{name}` is not a condition")))
            })?;
            let mismatched = |condition: &Condition| key.iter().any(|ty| ty.is_integer() != condition.is_integer());
            if self.tests[0] != operation_test("select_cc") && conditions.iter().any(mismatched) {
                return Err(cursor.error(format!("ill-typed: {conditions:?} cannot compare {key:?}")));
            }
            Test::OneOf("immediate", conditions.iter().map(|condition| condition.0.into()).collect())
        } else if !self.traits.contains(Traits::MEMORY) {
            return Err(cursor.expected("a condition, a flag, an immediate or a variable"));
        } else if cursor.eat("space") {
            Test::OneOf(SPACE, numbers(cursor)?)
        } else if model.is_type(word) {
            type_test("extra", &model.read_types(cursor)?)
        } else {
            return Err(cursor.expected("a type in memory, `space`, a flag or a variable"));
        };
        self.tests.push(test);
        Ok(())
    }

    fn is_constant(&self) -> bool {
        ["constant", "float_constant"].iter().any(|name| self.tests.contains(&operation_test(name)))
    }

    /// This pattern with the operands of its commutative nodes in every order that the graph can hold.
    pub fn orders(&self) -> Vec<Self> {
        let mut orders = vec![self.clone()];
        for (position, operand) in self.operands.iter().enumerate() {
            let choices = operand.orders();
            let with = |order: &Self, choice: &Self| {
                let mut order = order.clone();
                order.operands[position] = choice.clone();
                order
            };
            orders = orders.iter().flat_map(|order| choices.iter().map(|choice| with(order, choice))).collect();
        }
        if self.traits.contains(Traits::COMMUTATIVE) && self.operands.len() >= 2 {
            let mut swapped = orders.clone();
            swapped.iter_mut().for_each(|order| order.operands.swap(0, 1));
            orders.extend(swapped);
            orders.retain(|order| !order.operands[0].is_constant() || order.operands[1].is_constant());
        }
        orders
    }

    pub fn flatten(&self, path: &Path, flat: &mut Flat, cursor: &Cursor<'_>) -> Result<()> {
        let mut variables = self.variables.clone();
        for test in self.tests.iter().filter(|test| **test != Test::Immediate(Range::ANY)) {
            flat.tests.push((path.clone(), test.clone()));
            if let Test::Extracts(_, names) = test {
                variables.extend(names.iter().map(|name| (name.clone(), Variable::Opaque)));
            }
        }
        for (name, variable) in variables.into_iter().filter(|variable| variable.0 != "_") {
            match (flat.variables.iter().find(|known| known.0 == name), &variable) {
                _ if matches!(name.as_str(), "self" | "selector" | "value" | "node") => {
                    return Err(cursor.error(format!("`{name}` is taken: it is how Rust in a rule sees the root")));
                }
                (None, _) => flat.variables.push((name, path.clone(), variable)),
                (Some((_, first, Variable::Value(_))), Variable::Value(_)) => {
                    flat.tests.push((path.clone(), Test::Same(first.clone())));
                }
                _ => return Err(cursor.error(format!("`{name}` is bound twice; only a value may be repeated"))),
            }
        }
        for (position, operand) in self.operands.iter().enumerate() {
            operand.flatten(&[path, &[position][..]].concat(), flat, cursor)?;
        }
        Ok(())
    }
}
