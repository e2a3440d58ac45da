//! Reads a module in one pass: its directives, functions, scopes and labels. `decode` handles the instructions.

mod constant;
mod declare;
mod tokens;

use rustc_hash::FxHashMap;

use declare::Scope;
pub use declare::Symbol;
pub use tokens::Token;
use tokens::Tokens;

use crate::memory::{Memory, Space};
use crate::program::{FRAME, Function, Operation, Program, Slot};
use crate::{Error, Fallible, decode};

pub struct Reader<'a> {
    pub tokens: Tokens<'a>,
    /// The function being read.
    pub function: Function,
    /// The slots of its constants.
    constants: FxHashMap<u64, Slot>,
    /// Slots for values that live within one instruction, and for the carry flag.
    scratch: Vec<Slot>,
    /// The open scopes, the module's first.
    scopes: Vec<Scope<'a>>,
    program: Program,
    memory: Memory,
}

pub fn module(text: &str) -> Result<(Program, Memory), Error> {
    let mut reader = Reader {
        tokens: Tokens::new(text)?,
        function: Function::default(),
        constants: FxHashMap::default(),
        scratch: Vec::new(),
        scopes: vec![Scope::default()],
        program: Program::default(),
        memory: Memory::new()?,
    };
    while reader.tokens.peek() != Token::End {
        reader.directive().map_err(|cause| Error { line: Some(reader.tokens.line()), cause })?;
    }
    Ok((reader.program, reader.memory))
}

impl<'a> Reader<'a> {
    /// Items separated by commas, and the mark that ends them.
    pub fn list<T>(&mut self, end: char, mut item: impl FnMut(&mut Self) -> Fallible<T>) -> Fallible<Vec<T>> {
        let mut items = Vec::new();
        while !self.tokens.eat(end) {
            if !items.is_empty() && !self.tokens.eat(',') {
                return Err(self.tokens.unexpected(&format!("`,` or `{end}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn constant_slot(&mut self, value: u64) -> Slot {
        let slot = self.constants.get(&value).copied().unwrap_or_else(|| self.new_slot(value));
        self.constants.insert(value, slot);
        slot
    }

    pub fn scratch_slot(&mut self, index: usize) -> Slot {
        while self.scratch.len() <= index {
            let slot = self.new_slot(0);
            self.scratch.push(slot);
        }
        self.scratch[index]
    }

    pub fn emit(&mut self, operation: Operation) {
        self.function.code.push(operation);
        self.function.lines.push(self.tokens.line());
    }

    /// A label whose position is set later.
    pub fn new_label(&mut self) -> u32 {
        self.function.labels.push(0);
        self.function.labels.len() as u32 - 1
    }

    /// A label that is looked up when the scopes around this use close.
    pub fn use_label(&mut self, name: &'a str) -> u32 {
        let (label, line) = (self.new_label(), self.tokens.line());
        self.scope().label_uses.push((name, label, line));
        label
    }

    pub fn use_branch_table(&mut self, name: &str) -> Fallible<Box<[u32]>> {
        let table = self.scopes.iter().rev().find_map(|scope| scope.branch_tables.get(name));
        let targets = table.ok_or_else(|| format!("`{name}` is not a list of branch targets"))?.clone();
        Ok(targets.into_iter().map(|target| self.use_label(target)).collect())
    }

    fn directive(&mut self) -> Fallible {
        let is_extern = self.tokens.eat_token(Token::Dotted("extern"));
        let in_module = self.scopes.len() == 1;
        match self.tokens.dotted().ok_or_else(|| self.tokens.unexpected("a directive"))? {
            "visible" | "weak" | "common" => {}
            "version" | "target" | "file" | "loc" => self.tokens.skip_line(),
            "address_size" if self.integer()? == 64 => {}
            "address_size" => return Err("only 64-bit addresses are supported".into()),
            "pragma" => self.tokens.skip_past(';')?,
            "section" => self.tokens.skip_past('}')?,
            "alias" if in_module => self.alias()?,
            kind @ ("entry" | "func") if in_module => self.function(kind == "entry")?,
            "reg" if !in_module => self.registers()?,
            word => {
                let space = Space::parse(word).ok_or_else(|| format!("unknown directive `.{word}`"))?;
                self.variables(space, is_extern)?;
            }
        }
        Ok(())
    }

    fn alias(&mut self) -> Fallible {
        let names = self.list(';', |reader| reader.tokens.name())?;
        let indices: Option<Vec<_>> =
            names.iter().map(|&name| self.program.function_indices.get(name).copied()).collect();
        let Some(&[alias, target]) = indices.as_deref() else { return Err("`.alias` needs two functions".into()) };
        self.program.functions[alias].alias_of = Some(target);
        Ok(())
    }

    fn function(&mut self, is_kernel: bool) -> Fallible {
        self.function =
            Function { is_kernel, registers: vec![0], frame_slots: vec![FRAME], frame_align: 1, ..Function::default() };
        self.constants.clear();
        self.scratch.clear();
        self.memory.parameters = Memory::no_parameters();
        self.scopes.push(Scope::default());
        if self.tokens.eat('(') {
            self.function.results = self.list(')', Self::parameter)?;
        }
        let name = self.tokens.name()?;
        self.function.name = name.into();
        if self.tokens.eat('(') {
            self.function.parameters = self.list(')', Self::parameter)?;
        }
        self.function_attributes()?;

        let index = *self.program.function_indices.entry(name.into()).or_insert(self.program.functions.len());
        let symbol = Symbol::Fixed { space: Space::Generic, address: Program::function_address(index) };
        self.scopes[0].symbols.insert(name, symbol);
        if index == self.program.functions.len() {
            self.program.functions.push(Function { name: name.into(), is_kernel, ..Function::default() });
        }
        if self.tokens.eat(';') {
            return self.close_scope();
        }
        if !self.program.functions[index].code.is_empty() {
            return Err(format!("`{name}` is defined twice"));
        }
        self.tokens.expect('{')?;
        while self.scopes.len() > 1 {
            self.statement()?;
        }
        self.emit(Operation::Return);
        self.program.functions[index] = std::mem::take(&mut self.function);
        Ok(())
    }

    fn function_attributes(&mut self) -> Fallible {
        while let Some(word) = self.tokens.dotted() {
            let mut numbers = [1; 3];
            for number in &mut numbers {
                if let Token::Number(_) = self.tokens.peek() {
                    *number = self.integer()? as u32;
                    self.tokens.eat(',');
                }
            }
            match word {
                "maxntid" => self.function.max_threads = Some(numbers),
                "reqntid" => self.function.required_threads = Some(numbers),
                "pragma" => self.tokens.skip_past(';')?,
                "noreturn" | "minnctapersm" | "maxnctapersm" | "maxnreg" | "maxclusterrank" | "reqnctapercluster"
                | "explicitcluster" => {}
                _ => return Err(format!("unknown directive `.{word}`")),
            }
        }
        Ok(())
    }

    fn statement(&mut self) -> Fallible {
        match (self.tokens.peek(), self.tokens.ahead(1)) {
            (Token::Dotted(_), _) => return self.directive(),
            (Token::Name(_), Token::Mark(':')) => return self.label(),
            _ if self.tokens.eat('}') => return self.close_scope(),
            _ if self.tokens.eat('{') => {
                let mut scope = Scope::default();
                scope.frame_top = self.scope().frame_top;
                self.scopes.push(scope);
            }
            _ if self.tokens.eat(';') => {}
            _ => decode::instruction(self)?,
        }
        Ok(())
    }

    fn label(&mut self) -> Fallible {
        let (name, position) = (self.tokens.name()?, self.function.code.len() as u32);
        self.tokens.expect(':')?;
        if let Token::Dotted("callprototype" | "calltargets") = self.tokens.peek() {
            // A call is checked against the function that it reaches.
            self.tokens.skip_past(';')?;
        } else if self.tokens.eat_token(Token::Dotted("branchtargets")) {
            let targets = self.list(';', |reader| reader.tokens.name())?;
            self.scope().branch_tables.insert(name, targets);
        } else if self.scope().labels.insert(name, position).is_some() {
            return Err(format!("label `{name}` is defined twice"));
        }
        Ok(())
    }

    fn close_scope(&mut self) -> Fallible {
        let scope = self.scopes.pop().expect("a function's scope is open");
        for (name, label, line) in scope.label_uses {
            match scope.labels.get(name) {
                Some(&position) => self.function.labels[label as usize] = position,
                None if self.scopes.len() > 1 => self.scope().label_uses.push((name, label, line)),
                None => return Err(format!("label `{name}`, used on line {line}, is not defined")),
            }
        }
        Ok(())
    }
}
