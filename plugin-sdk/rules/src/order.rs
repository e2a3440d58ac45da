//! Decides the order in which rules are tried, and refuses those that are ambiguous or can never apply.

use std::{cmp::Reverse, collections::BTreeMap};

use tenon_abi::Traits;

use crate::{
    action::Action,
    cursor::Cursor,
    model::Model,
    pattern::{Flat, Path, Pattern, Test},
    source::{Error, Result},
};

/// What a rule does about one that matches some of the same nodes, when neither is a special case of the other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rank {
    Plain,
    /// It yields to those before it.
    Fallback,
    /// It wins, wherever it is written.
    Preferred,
}

/// A rule with its commutative operands in one order.
pub(crate) struct Variant {
    pub place: String,
    rank: Rank,
    /// The number that listings know the rule by.
    pub number: usize,
    pub flat: Flat,
    /// Rust conditions: what its instructions require, then its own guard.
    pub guards: Vec<String>,
    pub code: String,
}

/// Reads a rule.
pub(crate) fn variants(model: &Model, cursor: &mut Cursor<'_>, rank: Rank, number: usize) -> Result<Vec<Variant>> {
    let pattern = Pattern::read(model, cursor, &[], true)?;
    if !matches!(pattern.tests.first(), Some(Test::Operation(_))) || pattern.traits.contains(Traits::HOST) {
        return Err(cursor.error("unreachable: the root must be an operation that a target selects"));
    }
    let guard = if cursor.eat("if") { Some(cursor.until("->")?.to_owned()) } else { None };
    cursor.expect("->")?;
    let mut variants = Vec::<Variant>::new();
    for order in pattern.orders() {
        let mut flat = Flat::default();
        order.flatten(&Path::new(), &mut flat, cursor)?;
        let variables = flat.variables.iter().map(|(name, _, variable)| (name.clone(), variable.clone())).collect();
        let Action { code, requires: mut guards, .. } =
            Action::read(model, &mut { *cursor }, variables, &pattern.types)?;
        guards.extend(guard.clone());
        let variant = Variant { place: cursor.place().to_owned(), rank, number, flat, guards, code };
        // A guard may tell apart operands that the pattern does not.
        if guard.is_some() || !variants.iter().any(|known| known.covers(&variant)) {
            variants.push(variant);
        }
    }
    Ok(variants)
}

impl Test {
    fn implies(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::OneOf(field, narrow), Self::OneOf(same, wide)) => {
                field == same && narrow.iter().all(|number| wide.contains(number))
            }
            (Self::Immediate(narrow), Self::Immediate(wide)) => narrow.within(*wide),
            (Self::Extracts(method, _), Self::Extracts(same, _)) => method == same,
            _ => self == other,
        }
    }

    fn excludes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Operation(one), Self::Operation(other)) => one != other,
            (Self::OneOf(field, one), Self::OneOf(same, other)) => {
                field == same && !one.iter().any(|number| other.contains(number))
            }
            (Self::Immediate(one), Self::Immediate(other)) => !one.meets(*other),
            _ => false,
        }
    }
}

impl Variant {
    /// The places where it looks inside a value.
    fn shape(&self) -> impl Iterator<Item = &Path> {
        self.flat
            .tests
            .iter()
            .filter(|test| matches!(test.1, Test::Operation(_) | Test::Extracts(..)))
            .map(|test| &test.0)
    }

    fn has(&self, path: &Path, relation: impl Fn(&Test) -> bool) -> bool {
        self.flat.tests.iter().any(|test| test.0 == *path && relation(&test.1))
    }

    /// Whether it applies wherever `other` does.
    fn covers(&self, other: &Self) -> bool {
        self.flat.tests.iter().all(|(path, wide)| other.has(path, |narrow| narrow.implies(wide)))
            && self.guards.iter().all(|guard| other.guards.contains(guard))
    }

    fn is_guarded(&self) -> bool {
        !self.guards.is_empty() || self.flat.tests.iter().any(|test| matches!(test.1, Test::Extracts(..)))
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.shape().eq(other.shape())
            && !self.flat.tests.iter().any(|(path, one)| other.has(path, |other| one.excludes(other)))
    }
}

/// The rules of each root operation, in the order that they are tried.
pub(crate) fn by_root(mut variants: Vec<Variant>) -> Result<BTreeMap<String, Vec<Variant>>> {
    variants.sort_by_key(|variant| Reverse(variant.shape().count()));
    let mut roots = BTreeMap::<String, Vec<Variant>>::new();
    for new in variants {
        let Test::Operation(root) = &new.flat.tests[0].1 else { unreachable!("every root is an operation") };
        let rules = roots.entry(root.clone()).or_default();
        let is_twin = |old: &Variant| old.number == new.number && old.code == new.code && new.is_guarded();
        let is_preferred = |rule: &Variant| rule.rank == Rank::Preferred;
        let is_settled = |old: &Variant| new.rank == Rank::Fallback || is_preferred(old) != is_preferred(&new);
        for old in rules.iter().filter(|old| !is_twin(old)) {
            let complaint = match (old.covers(&new), new.covers(old)) {
                (true, true) => "unreachable: it matches just what this one does:",
                (false, false) if !is_settled(old) && !old.is_guarded() && !new.is_guarded() && old.overlaps(&new) => {
                    "ambiguous: neither is a special case of the other; write `fallback` to yield to, or `prefer` to beat,"
                }
                _ => continue,
            };
            return Err(Error::new(&new.place, format!("{complaint} {}", old.place)));
        }
        let is_beaten =
            |old: &Variant| is_preferred(&new) && !is_preferred(old) && old.overlaps(&new) && !new.covers(old);
        let position = rules.iter().position(|old| !is_twin(old) && (old.covers(&new) || is_beaten(old)));
        // A preferred rule takes its own special cases forward with it, or it would hide them.
        let later = rules.split_off(position.unwrap_or(rules.len()));
        let (special, others): (Vec<_>, Vec<_>) =
            later.into_iter().partition(|old| is_preferred(&new) && !is_twin(old) && new.covers(old));
        rules.extend(special.into_iter().chain([new]).chain(others));
    }
    Ok(roots)
}
