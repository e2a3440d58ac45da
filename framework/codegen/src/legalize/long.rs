//! Integers of many words, as lists of words, least significant first.
//!
//! Halving them would make most operations quadratic, since each level does several of half the width. Here the code
//! for an operation grows in step with the width: it passes over the words once, or loops over them in memory.

use tenon_abi::{Access, Condition, Flags, Node, Opcode, Type, Value};
use tenon_graph::Values;

use super::Legalizer;

impl Legalizer<'_, '_> {
    fn words(&mut self, value: Value) -> Values {
        let mut words = Values::new();
        self.unwrap_registers(value, &mut words);
        words
    }

    /// The words of `value` without the upper ones that are zero or unspecified. One is always left.
    fn significant_words(&mut self, value: Value) -> Values {
        let mut words = self.words(value);
        let last = words.iter().rposition(|&word| self.constant_of(word) != Some(0) && !self.is_undefined(word));
        words.truncate(last.unwrap_or(0) + 1);
        words
    }

    /// Legalizes an operation on a long integer, unless halving it is linear too.
    pub(super) fn legalize_long(&mut self, node: &Node) -> Option<Value> {
        let (ty, [first, second, ..]) = (node.ty, node.operands);
        let count = (ty.bits() / self.target.word().bits()) as usize;
        let mut words = match node.opcode {
            Opcode::ADD | Opcode::SUB => self.ripple_carry(node.opcode, first, second),
            Opcode::MUL => self.long_product(first, second, count),
            Opcode::UMUL_HIGH => self.long_product(first, second, 2 * count).into_iter().skip(count).collect(),
            Opcode::UDIV | Opcode::UREM => match self.divide_by_constant(node) {
                Some(result) => return Some(result),
                None => self.short_division(node.opcode, first, second)?,
            },
            Opcode::SHL | Opcode::LSHR | Opcode::ASHR => self.shift_words(node.opcode, first, second),
            Opcode::CTPOP | Opcode::CTLZ | Opcode::CTTZ => {
                let bits = self.count_bits(node.opcode, first);
                return Some(self.zero_extend(ty, bits));
            }
            _ => return None,
        };
        words.resize(count, self.editor.constant(self.target.word(), 0));
        Some(self.wrap_registers(ty, &words))
    }

    /// The sum or difference of two words, and its carry or borrow as a word.
    fn with_carry(&mut self, opcode: Opcode, left: Value, right: Value) -> (Value, Value) {
        let (word, result) = (self.ty(left), self.apply(opcode, [left, right]));
        if self.constant_of(right) == Some(0) {
            return (result, right);
        }
        let test = if opcode == Opcode::ADD { Opcode::UADD_OVERFLOWS } else { Opcode::USUB_OVERFLOWS };
        let carries = self.insert(Node::new(test, Type::I1, [left, right]));
        (result, self.zero_extend(word, carries))
    }

    fn ripple_carry(&mut self, opcode: Opcode, left: Value, right: Value) -> Values {
        let (pairs, mut carry) =
            (self.words(left).into_iter().zip(self.words(right)), self.editor.constant(self.target.word(), 0));
        let step = |(left, right)| {
            let (partial, first) = self.with_carry(opcode, left, right);
            let (whole, second) = self.with_carry(opcode, partial, carry);
            carry = self.or(first, second);
            whole
        };
        pairs.map(step).collect()
    }

    /// Whether two long integers stand in an order: the highest words that differ decide.
    pub(super) fn order_words(&mut self, left: Value, condition: Condition, right: Value) -> Value {
        let (left, right) = (self.words(left), self.words(right));
        let lowest = self.compare(condition.unsigned(), left[0], right[0]);
        (1..left.len()).fold(lowest, |below, position| {
            let order = if position + 1 == left.len() { condition } else { condition.unsigned() };
            let decides = self.compare(Condition(order.0 & !1), left[position], right[position]);
            let is_tied = self.compare(Condition::EQ, left[position], right[position]);
            let passes = self.and(is_tied, below);
            self.or(decides, passes)
        })
    }

    /// `CTPOP`, `CTLZ` or `CTTZ`, as an `i32`.
    fn count_bits(&mut self, opcode: Opcode, value: Value) -> Value {
        let (mut words, width) = (self.words(value), self.target.word().bits());
        if opcode == Opcode::CTTZ {
            words.reverse();
        }
        let nothing = self.constant(Type::I32, 0);
        // Each word lies nearer than the last to the end that zeros are counted from.
        words.into_iter().fold(nothing, |so_far, word| {
            let own = self.apply(opcode, [word]);
            let own = self.zero_extend(Type::I32, own);
            if opcode == Opcode::CTPOP {
                return self.add(so_far, own);
            }
            let (is_empty, beyond) = (self.compare_constant(Condition::EQ, word, 0), self.add_constant(so_far, width));
            self.select(is_empty, beyond, own)
        })
    }

    /// The address of room for `count` words. All operations share it, since each reads its result out at once.
    fn scratch_words(&mut self, count: usize) -> Value {
        let size = u64::from(self.target.word().bytes());
        let (slot, room) = self.own.words.get().filter(|&(_, room)| room >= count).unwrap_or_else(|| {
            let room = count.next_power_of_two();
            (self.machine.tables.frame.add_local(room as u64 * size, size), room)
        });
        self.own.words.set(Some((slot, room)));
        self.slot_address(slot)
    }

    fn word_place(&self, address: Value) -> (Value, Access, Flags) {
        let word = self.target.word();
        (address, Access::new(word, word.bytes().into()).in_space(self.stack_space()), Flags::NONE)
    }

    fn store_words(&mut self, address: Value, words: &[Value]) {
        for (position, &word) in (0..).zip(words) {
            self.editor.store_part(self.word_place(address), word, position * u64::from(self.target.word().bytes()));
        }
    }

    fn load_word(&mut self, address: Value, position: usize) -> Value {
        let word = self.target.word();
        self.editor.load_part(self.word_place(address), word, position as u64 * u64::from(word.bytes()))
    }

    /// A shift by whole words picks a window of the value beside its filling; the rest is a funnel shift of each pair.
    fn shift_words(&mut self, opcode: Opcode, value: Value, amount: Value) -> Values {
        let (words, word, is_left) = (self.words(value), self.target.word(), opcode == Opcode::SHL);
        let count = words.len();
        let filler = if opcode == Opcode::ASHR { self.sign_mask(words[count - 1]) } else { self.constant(word, 0) };
        let filling = vec![filler; count];
        let row = if is_left { [&filling[..], &words].concat() } else { [&words[..], &filling].concat() };
        // Too great an amount gives any value, but may not reach outside the row.
        let amount = self.resize(Type::I32, amount);
        let whole = self.lshr_constant(amount, word.bits().ilog2());
        let whole = self.and_constant(whole, count as i64 - 1);
        let start = if is_left { self.subtract_from(count as i64 - 1, whole) } else { whole };
        let window: Vec<Value> = match self.unsigned_of(start) {
            Some(start) => row[start as usize..][..=count].to_vec(),
            None => {
                let base = self.scratch_words(row.len());
                self.store_words(base, &row);
                let start = self.editor.zero_extend(self.ty(base), start);
                let offset = self.multiply_constant(start, word.bytes());
                let address = self.add(base, offset);
                (0..=count).map(|position| self.load_word(address, position)).collect()
            }
        };
        let rest = self.and_constant(amount, word.bits() - 1);
        let rest = self.zero_extend(word, rest);
        let funnel = |pair: &[Value]| match (pair[0], pair[1]) {
            (low, high) if self.constant_of(rest) == Some(0) || low == filler && high == filler => {
                if is_left {
                    high
                } else {
                    low
                }
            }
            (low, high) => self.apply(if is_left { Opcode::FSHL } else { Opcode::FSHR }, [high, low, rest]),
        };
        window.windows(2).map(funnel).collect()
    }

    /// At most `limit` words of the unsigned product, by long multiplication; the others are zero or not wanted.
    ///
    /// Each trip of the outer loop adds one row. Before row `n`, the sum is right in its lowest `n + long.len()` words.
    fn long_product(&mut self, left: Value, right: Value, limit: usize) -> Values {
        let mut factors = [self.significant_words(left), self.significant_words(right)];
        factors.sort_by_key(Values::len);
        let ([short, long], word) = (factors, self.target.word());
        let (size, zero, count) = (i64::from(word.bytes()), self.constant(word, 0), short.len() + long.len());
        let base = self.scratch_words(2 * count);
        self.store_words(base, &[&short[..], &long, &vec![zero; long.len()]].concat());
        let (index, long_start) = (self.ty(base), self.offset(base, short.len() as u64 * size as u64));
        let (sum_start, first) = (self.offset(base, count as u64 * size as u64), self.constant(index, 0));
        self.repeat([first], |editor, [row]| {
            let (address, sums) = (editor.add(base, row), editor.add(sum_start, row));
            let (digit, wanted) = (editor.load_word(address, 0), editor.subtract_from(limit as i64 * size, row));
            let end = editor.apply_constant(Opcode::UMIN, wanted, long.len() as i64 * size);
            let [_, carry] = editor.repeat([first, zero], |editor, [column, carry]| {
                let [factor_address, sum_address] = [long_start, sums].map(|start| editor.add(start, column));
                let [factor, sum] = [factor_address, sum_address].map(|address| editor.load_word(address, 0));
                let [low, high] = [Opcode::MUL, Opcode::UMUL_HIGH].map(|opcode| editor.apply(opcode, [factor, digit]));
                // A product and two more words still fit in two words.
                let (low, first_carry) = editor.with_carry(Opcode::ADD, low, sum);
                let (low, second_carry) = editor.with_carry(Opcode::ADD, low, carry);
                editor.store_words(sum_address, &[low]);
                let (high, next) = (editor.add(high, first_carry), editor.add_constant(column, size));
                (editor.compare(Condition::NE, next, end), [next, editor.add(high, second_carry)])
            });
            let (above, next) = (editor.add(sums, end), editor.add_constant(row, size));
            editor.store_words(above, &[carry]);
            (editor.compare_constant(Condition::NE, next, short.len() as i64 * size), [next])
        });
        (0..count.min(limit)).map(|position| self.load_word(base, count + position)).collect()
    }

    /// `UDIV` or `UREM`, half a word at a time, if the divisor fits in half a word.
    fn short_division(&mut self, opcode: Opcode, dividend: Value, divisor: Value) -> Option<Values> {
        let (word, half) = (self.target.word(), self.target.word().bits() / 2);
        let [divisor] = self.significant_words(divisor)[..] else { return None };
        self.graph.bits(divisor).filter(|known| known.significant() <= half)?;
        let (mut words, mut remainder) = (self.significant_words(dividend), self.constant(word, 0));
        for word in words.iter_mut().rev() {
            let [upper, lower] =
                [self.lshr_constant(*word, half), self.zero_extend_in_register(*word, half)].map(|digit| {
                    let raised = self.shl_constant(remainder, half);
                    let partial = self.or(raised, digit);
                    let quotient = self.apply(Opcode::UDIV, [partial, divisor]);
                    let product = self.multiply(quotient, divisor);
                    remainder = self.subtract(partial, product);
                    quotient
                });
            let upper = self.shl_constant(upper, half);
            *word = self.or(upper, lower);
        }
        Some(if opcode == Opcode::UDIV { words } else { [remainder][..].into() })
    }
}
