//! Sums and products of wide integers, as chains of instructions that hand on the carry flag.
//!
//! The flag is no register of ours, so each chain is one machine instruction, which nothing can come between.

use std::fmt::Write;

use tenon_sdk::{Builder, Node, Opcode, Properties, Result, Type, Value};

use crate::Nvptx;

/// Wider ones are rare, and the host loops over their words.
pub(super) const CHAINED: [Type; 3] = [Type::I128, Type::integer(256), Type::integer(512)];

/// One word of a chain: an instruction, the modifier that comes before `.cc`, and its sources.
type Link = (&'static str, &'static str, Vec<Value>);

/// The words of `value`, without the upper ones that are zero or unspecified.
fn significant_words(builder: &mut Builder<'_>, value: Value) -> Vec<Value> {
    let mut words = builder.split(value);
    let is_needed =
        |&word: &Value| builder.constant_of(word) != Some(0) && builder.node(word).opcode != Opcode::UNDEFINED;
    words.truncate(words.iter().rposition(is_needed).map_or(0, |last| last + 1));
    words
}

impl Nvptx {
    /// Replaces an addition, a subtraction or a multiplication of a `CHAINED` type, unless it has no carries to chain.
    pub(super) fn chain_carries(&self, builder: &mut Builder<'_>, node: &Node) -> Result<Option<Value>> {
        let [left, right, ..] = node.operands;
        let words = match node.opcode {
            Opcode::MUL if node.ty == Type::I128 => return Ok(None),
            Opcode::MUL => self.product(builder, left, right, node.ty.bits() as usize / 64)?,
            opcode => {
                let name = if opcode == Opcode::ADD { "add" } else { "sub" };
                let pairs = builder.split(left).into_iter().zip(builder.split(right));
                self.chain(builder, pairs.map(|(left, right)| (name, "", vec![left, right])).collect())?
            }
        };
        Ok(Some(builder.join(node.ty, &words)))
    }

    /// The lowest `count` words of a product. Each word of `right` adds a row of low halves and a row of high ones.
    fn product(&self, builder: &mut Builder<'_>, left: Value, right: Value, count: usize) -> Result<Vec<Value>> {
        let (factors, zero) = (significant_words(builder, left), builder.constant(Type::I64, 0));
        let mut sum = vec![zero; count];
        for (row, multiplier) in significant_words(builder, right).into_iter().enumerate() {
            for (half, start) in [(".lo", row), (".hi", row + 1)] {
                let terms = factors.iter().zip(&sum[start..]);
                let mut links: Vec<Link> =
                    terms.map(|(&factor, &word)| ("mad", half, vec![factor, multiplier, word])).collect();
                // The rows so far reach no further than this word, which takes the carry. The high halves have none.
                if half == ".lo" && start + links.len() < count {
                    links.push(("add", "", vec![zero, zero]));
                }
                let words = self.chain(builder, links)?;
                sum[start..][..words.len()].copy_from_slice(&words);
            }
        }
        Ok(sum)
    }

    /// The result of each link. A result may share a register with a source, so none is written before the end.
    fn chain(&self, builder: &mut Builder<'_>, links: Vec<Link>) -> Result<Vec<Value>> {
        let (count, mut sources) = (links.len(), Vec::new());
        if count == 0 {
            return Ok(sources);
        }
        let mut text = format!("{{ .reg .b64 %word<{count}>;");
        for (position, (name, half, operands)) in links.into_iter().enumerate() {
            let (takes, gives) = (if position > 0 { "c" } else { "" }, if position + 1 < count { ".cc" } else { "" });
            let _ = write!(text, " {name}{takes}{half}{gives}.u64 %word{position}");
            for operand in operands {
                let _ = write!(text, ", ${}", count + sources.len());
                sources.push(operand);
            }
            text.push(';');
        }
        text.extend((0..count).map(|position| format!(" mov.b64 ${position}, %word{position};")));
        self.add_template(builder, "", &(text + " }"), Properties::NONE, &sources, &vec![Type::I64; count])
    }
}
