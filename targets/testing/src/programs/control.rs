//! Functions, calls, aggregates, and blocks that branch to each other at random until their fuel runs out.

use std::fmt::Write;

use super::values::{Shape, Value, Writer};

/// An aggregate type, with the indices and the shape of each integer or vector in it.
struct Aggregate {
    ty: String,
    leaves: Vec<(String, Shape)>,
}

/// A block's code after its phis, and what it hands to the phis of its successors.
struct Block {
    text: String,
    successors: Vec<usize>,
    outputs: Vec<String>,
}

impl Writer {
    fn aggregate_type(&mut self, depth: u32) -> Aggregate {
        if depth == 0 {
            let shape = self.shape();
            return Aggregate { ty: shape.to_string(), leaves: vec![(String::new(), shape)] };
        }
        let inside = |position: usize, member: &Aggregate| -> Vec<(String, Shape)> {
            member.leaves.iter().map(|(indices, shape)| (format!(", {position}{indices}"), *shape)).collect()
        };
        if self.random.u8(..3) == 0 {
            let (element, length) = (self.aggregate_type(depth - 1), self.random.usize(1..4));
            let leaves = (0..length).flat_map(|position| inside(position, &element)).collect();
            return Aggregate { ty: format!("[{length} x {}]", element.ty), leaves };
        }
        let (mut types, mut leaves) = (Vec::new(), Vec::new());
        for position in 0..self.random.usize(1..4) {
            let depth = self.random.u32(..depth);
            let member = self.aggregate_type(depth);
            leaves.extend(inside(position, &member));
            types.push(member.ty);
        }
        Aggregate { ty: format!("{{{}}}", types.join(", ")), leaves }
    }

    fn change(&mut self, aggregate: &Aggregate, value: &str) -> String {
        let (indices, shape) = self.pick(&aggregate.leaves);
        let member = self.operand(shape);
        self.named(format!("insertvalue {} {value}, {member}{indices}", aggregate.ty))
    }

    fn member(&mut self, aggregate: &Aggregate, value: &str) -> Value {
        let (indices, shape) = self.pick(&aggregate.leaves);
        self.emit(shape, format!("extractvalue {} {value}{indices}", aggregate.ty))
    }

    /// Changes the rows of a long table, and looks at its old versions as well as its last.
    pub fn aggregate(&mut self) -> Value {
        let (shape, length) = (self.scalar_shape(), self.pick(&[2, 3, 40]));
        let row = format!("[{length} x {shape}]");
        let leaves = [0, 1, length - 1].map(|position| (format!(", {position}"), shape)).into();
        let (table, row) = (format!("{{i8, [2 x {row}]}}"), Aggregate { ty: row, leaves });
        let mut versions = vec!["zeroinitializer".to_owned()];
        for _ in 0..4 {
            let (last, [from, to]) = (&versions[versions.len() - 1], [(); 2].map(|()| self.random.u8(..2)));
            let old = self.named(format!("extractvalue {table} {last}, 1, {from}"));
            let (new, member) = (self.change(&row, &old), self.operand(shape));
            let next = self.named(format!("insertvalue {table} {last}, {} {new}, 1, {to}", row.ty));
            versions.push(self.named(format!("insertvalue {table} {next}, {member}, 1, {from}, 1")));
        }
        let (condition, other) = (self.condition(shape), self.pick(&versions));
        let chosen = self.named(format!("select {condition}, {table} {}, {table} {other}", versions[4]));
        let last = self.named(format!("extractvalue {table} {chosen}, 1, 0"));
        let early = self.emit(shape, format!("extractvalue {table} {other}, 1, 1, 1"));
        self.observe(&early);
        self.member(&row, &last)
    }

    /// Calls a new function, which mixes its parameters and gives one back beside their checksum.
    pub fn call(&mut self) -> Value {
        let count = self.pick(&[1, 2, 3, 4, 12]);
        let arguments: Vec<Value> = (0..count).map(|_| self.recent()).collect();
        let parameters: Vec<Value> =
            (0..).zip(&arguments).map(|(number, value)| Value { name: format!("%p{number}"), ..*value }).collect();
        let list = |values: &[Value]| values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
        let (kept, word, name) = (self.pick(&parameters), Shape::scalar(64), self.fresh_number());
        let result = format!("{{i64, {}}}", kept.shape);
        let caller = (std::mem::take(&mut self.text), std::mem::replace(&mut self.checksum, word.splat(1)));
        parameters.iter().for_each(|parameter| self.observe(parameter));
        let half = self.named(format!("insertvalue {result} poison, {}, 0", self.checksum));
        let whole = self.named(format!("insertvalue {result} {half}, {kept}, 1"));
        let head = format!("define {result} @callee{name}({}) noinline", list(&parameters));
        writeln!(self.module, "{head} {{\n{}  ret {result} {whole}\n}}", self.text).unwrap();
        (self.text, self.checksum) = caller;
        let both = self.named(format!("call {result} @callee{name}({})", list(&arguments)));
        let checksum = self.emit(word, format!("extractvalue {result} {both}, 0"));
        self.observe(&checksum);
        self.emit(kept.shape, format!("extractvalue {result} {both}, 1"))
    }

    /// Writes a function. Block 0 is its entry and the last its exit; all others have the same phis.
    pub fn function(&mut self, name: &str) {
        let word = Shape::scalar(64);
        self.checksum = self.emit(word, "load volatile i64, ptr @input".into());
        self.available = vec![self.checksum.clone()];
        (0..self.random.u8(2..12)).for_each(|_| self.step());
        // These stay live through every block and call.
        for _ in 0..self.pick(&[0, 0, 8, 40]) {
            let (factor, shape) = (word.splat(self.random.i64(..)), Shape::scalar(self.pick(&[32, 64])));
            let product = self.binary("mul", &self.checksum.clone(), &factor);
            let value = self.convert(&product, shape);
            self.available.push(value);
        }
        let lasting = self.available.clone();
        let shapes: Vec<Shape> = (0..self.random.u8(1..7)).map(|_| self.shape()).collect();
        let (aggregate, exit) = (self.aggregate_type(2), self.random.usize(2..7));
        let mut types = vec!["i32".to_owned(), word.to_string(), aggregate.ty.clone()];
        types.extend(shapes.iter().map(Shape::to_string));

        let mut blocks = Vec::new();
        for number in 0..=exit {
            let phi = |position: usize| format!("%b{number}.{position}");
            let (mut fuel, mut carried) = ("12".to_owned(), "zeroinitializer".to_owned());
            if number != 0 {
                self.available.clone_from(&lasting);
                self.available
                    .extend((3..).zip(&shapes).map(|(position, &shape)| Value { shape, name: phi(position) }));
                (self.checksum.name, fuel, carried) = (phi(1), self.named(format!("sub i32 {}, 1", phi(0))), phi(2));
                let member = self.member(&aggregate, &carried);
                self.observe(&member);
                self.available.push(member);
            }
            if number == exit {
                self.available.clone().iter().for_each(|value| self.observe(value));
                self.statement(format!("ret {}", self.checksum));
                blocks.push(Block {
                    text: std::mem::take(&mut self.text),
                    successors: Vec::new(),
                    outputs: Vec::new(),
                });
                break;
            }
            (0..self.random.u8(..7)).for_each(|_| self.step());
            let carried = self.change(&aggregate, &carried);
            let mut outputs = vec![fuel.clone(), self.checksum.name.clone(), carried];
            outputs.extend(shapes.iter().map(|&shape| self.operand(shape).name));
            let successors = self.leave(number, exit, &fuel);
            blocks.push(Block { text: std::mem::take(&mut self.text), successors, outputs });
        }

        writeln!(self.module, "define i64 @{name}() noinline {{").unwrap();
        for (number, block) in blocks.iter().enumerate() {
            writeln!(self.module, "b{number}:").unwrap();
            for (position, ty) in types.iter().enumerate().filter(|_| number != 0) {
                let inputs = blocks.iter().enumerate().flat_map(|(from, source)| {
                    let edges = source.successors.iter().filter(|&&to| to == number);
                    edges.map(move |_| format!("[{}, %b{from}]", source.outputs[position]))
                });
                let inputs = inputs.collect::<Vec<_>>().join(", ");
                writeln!(self.module, "  %b{number}.{position} = phi {ty} {inputs}").unwrap();
            }
            self.module += &block.text;
        }
        self.module += "}\n";
    }

    /// Ends a block, and gives its successors. Without fuel it goes on to the next block, and so in time to the exit.
    fn leave(&mut self, number: usize, exit: usize, fuel: &str) -> Vec<usize> {
        let (has_fuel, next) = (self.named(format!("icmp sgt i32 {fuel}, 0")), number + 1);
        let others: Vec<usize> = (0..self.pick(&[1, 1, 3, 7])).map(|_| self.random.usize(1..exit)).collect();
        if let [other] = others[..] {
            let shape = self.scalar_shape();
            let condition = self.condition(shape);
            let both = self.named(format!("and {condition}, {has_fuel}"));
            self.statement(format!("br i1 {both}, label %b{other}, label %b{next}"));
        } else {
            let (bits, stride) = (self.resize(&self.checksum.clone(), 3, "zext"), self.pick(&[1, 1, 1000]));
            let bits = self.resize(&bits, 32, "zext");
            let key = self.binary("mul", &bits, &bits.shape.splat(stride));
            let key = self.named(format!("select i1 {has_fuel}, {key}, i32 -1"));
            let cases: Vec<String> =
                (0..).zip(&others).map(|(case, to)| format!("i32 {}, label %b{to}", case * stride)).collect();
            self.statement(format!("switch i32 {key}, label %b{next} [{}]", cases.join(" ")));
        }
        [&others[..], &[next]].concat()
    }
}
