//! Labels and the symbols that are set to values, and what lasts from one piece of text to the next.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use super::sections::Part;
use super::statements::{split_name, unquote};
use super::{Assembler, Expression};
use crate::error::answered;
use crate::services::assemble_service;
use crate::{Declaration, Operand, OperandKind, Output, Result, Symbol, SymbolFlags, SymbolKind};

/// The value that is remembered for a symbol which has stood for several addresses.
const REASSIGNED: &str = "reassigned";

/// What a pass learns, and the next may use ahead of the definitions.
#[derive(Default, PartialEq)]
pub(super) struct Findings {
    /// False before the first pass.
    is_made: bool,
    /// The part of a section and the offset of each label.
    places: HashMap<Symbol, (Part, u64)>,
    /// The first number that each symbol was set to.
    numbers: HashMap<String, i64>,
    /// The labels without a name. Each pass uses the same ones, in the same order.
    labels: Vec<Symbol>,
    /// The offset of each branch that has a short form, and whether it needs the long one.
    branches: Vec<(u64, bool)>,
    /// The symbols that other modules see, so that only the linker knows where a branch to them goes.
    pub exported: HashSet<Symbol>,
}

/// The labels that `1b` and `1f` stand for.
#[derive(Default)]
struct Numbered {
    behind: HashMap<u128, Symbol>,
    ahead: HashMap<u128, Symbol>,
}

#[derive(Default)]
pub(super) struct Symbols {
    pub is_in_function: bool,
    /// Symbols, as the text spells them.
    names: HashMap<String, Symbol>,
    /// The symbols that `.local` has named.
    pub locals: HashSet<Symbol>,
    /// Those of this text. The function's state has those of its earlier texts.
    numbered: Numbered,
    pub found: Findings,
    earlier: Findings,
    /// Whether this pass has relied on `earlier`.
    pub has_guessed: bool,
    /// Whether so many passes have gone by that branches should stop trying their short forms.
    pub is_late: bool,
    /// What the host remembers, as far as it is known here, with whether this text has changed it.
    memory: HashMap<String, (Option<Rc<str>>, bool)>,
    /// The names that this text has set to an address once more.
    reassigned: HashSet<String>,
}

impl Symbols {
    /// `operands` are those of inline assembly, whose symbols the text may spell.
    pub fn new(output: &mut Output<'_>, operands: &[Operand], earlier: Findings) -> Self {
        let symbols = operands.iter().filter(|operand| operand.kind == OperandKind::SYMBOL).map(|it| it.as_symbol());
        let names = symbols.map(|symbol| (String::from_utf8_lossy(&output.symbol_name(symbol)).into_owned(), symbol));
        let found = Findings { is_made: true, ..Findings::default() };
        Self { is_in_function: !operands.is_empty(), names: names.collect(), found, earlier, ..Self::default() }
    }

    /// Whether another pass would be the same as this one.
    pub fn is_settled(&self) -> bool {
        self.found == self.earlier
    }

    /// In a function, a later text may still define a label.
    pub fn check_end(&self) -> Result<()> {
        match self.numbered.ahead.keys().min().filter(|_| !self.is_in_function) {
            Some(number) => Err(format!("the label {number} does not follow `{number}f`").into()),
            None => Ok(()),
        }
    }

    fn place(&self, symbol: Symbol) -> Option<((Part, u64), bool)> {
        let earlier = || self.earlier.places.get(&symbol).map(|&place| (place, true));
        self.found.places.get(&symbol).map(|&place| (place, false)).or_else(earlier)
    }

    /// The distance between two labels of this text, if they are in one part of a section.
    pub fn distance(&mut self, from: Symbol, to: Symbol) -> Option<i64> {
        let ((from, guesses_from), (to, guesses_to)) = (self.place(from)?, self.place(to)?);
        self.has_guessed |= guesses_from || guesses_to;
        (from.0 == to.0).then_some(to.1.wrapping_sub(from.1) as i64)
    }
}

impl Assembler<'_, '_> {
    /// What was last remembered under `key`: by this text, by an earlier function's, or by the module's own.
    pub fn recall(&mut self, key: &str) -> Option<Rc<str>> {
        if let Some(known) = self.symbols.memory.get(key) {
            return known.0.clone();
        }
        let kept = answered((assemble_service().ok()?.recall)(self.output.host(), key.into())).into_option();
        let kept = kept.map(|value| Rc::from(value.as_str()));
        self.symbols.memory.insert(key.into(), (kept.clone(), false));
        kept
    }

    /// Remembers a value for the rest of the module, or forgets one. A dialect's keys should start with a dot.
    pub fn remember(&mut self, key: &str, value: Option<&str>) {
        self.symbols.memory.insert(key.into(), (value.map(Rc::from), true));
    }

    /// Ends the last pass.
    pub(super) fn keep_symbols(&mut self) {
        let Symbols { memory, numbered, is_in_function, .. } = std::mem::take(&mut self.symbols);
        for (key, (value, _)) in memory.iter().filter(|entry| entry.1.1) {
            let Ok(service) = assemble_service() else { break };
            answered((service.remember)(
                self.output.host(),
                key.as_str().into(),
                value.as_deref().map(Into::into).into(),
            ));
        }
        if is_in_function && !(numbered.behind.is_empty() && numbered.ahead.is_empty()) {
            let kept = self.output.state::<Numbered>();
            numbered.behind.keys().for_each(|number| _ = kept.ahead.remove(number));
            kept.behind.extend(numbered.behind);
            kept.ahead.extend(numbered.ahead);
        }
    }

    /// The symbol that `name`, with or without quotes, stands for.
    pub fn symbol(&mut self, name: &str) -> Result<Symbol> {
        if let Some(&symbol) = self.symbols.names.get(name) {
            return Ok(symbol);
        }
        let symbol = match split_name(name) {
            Some((_, "")) if !name.starts_with(|first: char| first.is_ascii_digit()) => {
                self.output.external(&unquote(name)?)
            }
            _ => return Err(format!("`{name}` is no name of a symbol").into()),
        };
        self.symbols.names.insert(name.into(), symbol);
        Ok(symbol)
    }

    /// The number that `name` has been set to so far, or else is first set to further on.
    pub(super) fn value_of(&mut self, name: &str) -> Result<Option<i64>> {
        match self.recall(&format!("value {name}")).as_deref() {
            Some(REASSIGNED) if !self.symbols.reassigned.contains(name) => {
                Err(format!("another text has set `{name}` to several addresses").into())
            }
            Some(value) => Ok(value.parse().ok()),
            None => Ok(self.symbols.earlier.numbers.get(name).copied().inspect(|_| self.symbols.has_guessed = true)),
        }
    }

    /// Whether `name` is defined before this place. Functions come in order, and variables after them.
    pub(super) fn is_defined(&mut self, name: &str) -> Result<bool> {
        let symbol = self.symbol(name)?;
        let is_compiled = self.symbols.is_in_function
            && symbol.kind() == SymbolKind::GLOBAL
            && symbol <= self.output.function()
            && self.output.symbol_facts(symbol).flags.contains(SymbolFlags::FUNCTION | SymbolFlags::DEFINED);
        Ok(is_compiled || self.recall(&format!("defined {name}")).is_some())
    }

    pub(super) fn note_defined(&mut self, name: &str) {
        self.remember(&format!("defined {name}"), Some(""));
    }

    fn new_label(&mut self) -> Symbol {
        let Symbols { found, earlier, .. } = &mut self.symbols;
        let label = earlier.labels.get(found.labels.len()).copied().unwrap_or_else(|| self.output.label());
        found.labels.push(label);
        label
    }

    /// A new label, defined here.
    pub(super) fn here(&mut self) -> Symbol {
        let label = self.new_label();
        self.define(label);
        label
    }

    /// Defines a new label here, and gives a name that stands for it in expressions.
    pub fn label_here(&mut self) -> String {
        let label = self.here();
        let name = format!(".Lhere${}", label.index());
        self.symbols.names.insert(name.clone(), label);
        name
    }

    /// How far a branch here would have to go to `symbol`, or `None` if that may be anywhere. A label of another text of
    /// the same function counts as near.
    pub fn distance_to(&mut self, symbol: Symbol) -> Option<i64> {
        let Some(((part, offset), is_guess)) = self.symbols.place(symbol) else {
            let is_first_pass = !self.symbols.earlier.is_made && assemble_service().is_ok();
            self.symbols.has_guessed |= is_first_pass;
            return (is_first_pass || symbol.kind() == SymbolKind::LABEL).then_some(0);
        };
        self.symbols.has_guessed |= is_guess;
        (part == self.sections.current()).then(|| offset.wrapping_sub(self.output.offset()) as i64)
    }

    /// For a branch here that has a short form: the distance to `target`, if that is a label of this text, and `range`
    /// holds it. A branch that once needs its long form keeps it in later passes, so that they come to an end.
    pub fn short_distance(&mut self, target: &Expression, range: RangeInclusive<i64>) -> Option<i64> {
        let symbol = target.symbol.filter(|_| target.minus.is_none() && target.modifier.is_empty())?;
        let (part, here) = (self.sections.current(), self.output.offset());
        let Symbols { found, earlier, has_guessed, is_late, .. } = &mut self.symbols;
        let before = earlier.branches.get(found.branches.len()).copied();
        let between = |from: u64, to: &(Part, u64)| {
            (to.0 == part).then(|| (to.1.wrapping_sub(from) as i64).wrapping_add(target.addend))
        };
        let distance = match (found.places.get(&symbol), before) {
            _ if *is_late || found.exported.contains(&symbol) || earlier.exported.contains(&symbol) => None,
            (_, Some((_, true))) => None,
            (Some(place), _) => between(here, place),
            (None, Some((there, false))) => earlier.places.get(&symbol).and_then(|place| between(there, place)),
            (None, None) => assemble_service().is_ok().then_some(0),
        };
        let distance = distance.filter(|distance| range.contains(distance));
        *has_guessed |=
            distance.is_some() && (!found.places.contains_key(&symbol) || symbol.kind() != SymbolKind::LABEL);
        found.branches.push((here, distance.is_none()));
        distance
    }

    fn define(&mut self, symbol: Symbol) {
        self.output.define(symbol);
        self.symbols.found.places.insert(symbol, (self.sections.current(), self.output.offset()));
    }

    /// What the function's earlier texts left for a numbered label.
    fn kept(&mut self, find: impl FnOnce(&Numbered) -> Option<&Symbol>) -> Option<Symbol> {
        self.symbols.is_in_function.then(|| find(self.output.state::<Numbered>()).copied()).flatten()
    }

    pub(super) fn label_behind(&mut self, number: u128) -> Result<Symbol> {
        let own = self.symbols.numbered.behind.get(&number).copied();
        Ok(own
            .or_else(|| self.kept(|kept| kept.behind.get(&number)))
            .ok_or(format!("no label {number} comes before it"))?)
    }

    pub(super) fn label_ahead(&mut self, number: u128) -> Symbol {
        let Numbered { behind, ahead } = &self.symbols.numbered;
        let (own, is_passed) = (ahead.get(&number).copied(), behind.contains_key(&number));
        let label = own.or_else(|| self.kept(|kept| kept.ahead.get(&number).filter(|_| !is_passed)));
        let label = label.unwrap_or_else(|| self.new_label());
        self.symbols.numbered.ahead.insert(number, label);
        label
    }

    pub(super) fn label(&mut self, name: &str) -> Result<()> {
        let symbol = match name.parse() {
            Ok(number) => {
                let label = self.label_ahead(number);
                self.symbols.numbered.ahead.remove(&number);
                self.symbols.numbered.behind.insert(number, label);
                label
            }
            Err(_) => {
                self.note_defined(name);
                self.symbol(name)?
            }
        };
        self.define(symbol);
        Ok(())
    }

    pub(super) fn set(&mut self, name: &str, text: &str) -> Result<()> {
        if name == "." {
            return self.directive(".org", &[text]);
        }
        let (value, key) = (self.expression(text)?, format!("value {name}"));
        if value.minus.is_some() || !value.modifier.is_empty() {
            return Err("a symbol can only be set to a number, or to a symbol plus a number".into());
        }
        // The object's symbol keeps its first address. What follows another `.set` of it names a new symbol.
        let earlier = self.recall(&key);
        if earlier.is_some_and(|earlier| earlier.parse::<i64>().is_err() || value.symbol.is_some()) {
            let (prefix, serial) = (self.style.private_prefix(), self.new_label().index());
            let fresh = format!("{prefix}set${}${serial}", self.output.unique());
            self.symbols.names.insert(name.into(), self.output.external(&fresh));
            self.symbols.reassigned.insert(name.into());
        }
        let symbol = self.symbol(name)?;
        let remembered = match value.number() {
            Some(number) => {
                self.symbols.found.numbers.entry(name.into()).or_insert(number);
                number.to_string()
            }
            None => if self.symbols.reassigned.contains(name) { REASSIGNED } else { "address" }.into(),
        };
        if let Some(((part, offset), is_guess)) = value.symbol.and_then(|other| self.symbols.place(other)) {
            self.symbols.found.places.insert(symbol, (part, offset.wrapping_add_signed(value.addend)));
            self.symbols.has_guessed |= is_guess;
        }
        self.remember(&key, Some(&remembered));
        self.note_defined(name);
        self.output.declare(symbol, Declaration::EQUAL, value.symbol, value.addend);
        Ok(())
    }
}
