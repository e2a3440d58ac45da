//! The generic expansions: each operation outside the core, in terms of simpler ones, for any type.

mod arithmetic;
mod bits;
mod conversions;
mod division;
mod extended;
mod fixed_point;
mod floats;
mod formats;

use tenon_abi::{Action, Family, Flags, Node, Opcode, Type, Value};
use tenon_graph::Key;

use crate::{legalize::Legalizer, lower};

impl Legalizer<'_, '_> {
    /// Expands a node whose types are legal, or a scalar one that its type's own rules leave to a formula.
    pub fn expand(&mut self, node: &Node) -> Option<Value> {
        match node.opcode {
            Opcode::LOAD | Opcode::ZEXT_LOAD | Opcode::SEXT_LOAD => self.legalize_load(node),
            Opcode::STORE | Opcode::TRUNC_STORE => self.legalize_store(node),
            Opcode::MEMCPY | Opcode::MEMMOVE | Opcode::MEMSET => Some(self.expand_copy(node)),
            _ if super::is_atomic(node) => self.legalize_atomic(node),
            Opcode::SETCC | Opcode::SELECT | Opcode::SELECT_CC | Opcode::BRANCH | Opcode::BRANCH_CC => {
                self.expand_choice(node)
            }
            Opcode::BITCAST => self.expand_bitcast(node),
            Opcode::BUILD_VECTOR | Opcode::SPLAT => Some(self.expand_build(node)),
            Opcode::EXTRACT_ELEMENT => self.legalize_extract(node),
            Opcode::INSERT_ELEMENT => self.legalize_insert(node),
            Opcode::SHUFFLE => Some(self.legalize_shuffle(node)),
            Opcode::REDUCE => Some(self.expand_reduction(node)),
            _ if node.operand_count == 0 || node.ty == Type::VOID || node.opcode.is_in(Family::SYSTEM) => {
                self.expand_system(node)
            }
            _ if self.ty(node.operands[0]).is_vector() && !self.expands_in_vectors(node, self.ty(node.operands[0])) => {
                self.unroll(node)
            }
            _ => self.expand_by_formula(node),
        }
    }

    pub fn expand_by_formula(&mut self, node: &Node) -> Option<Value> {
        match node.opcode {
            Opcode::SDIV | Opcode::UDIV | Opcode::SREM | Opcode::UREM | Opcode::SDIV_REM | Opcode::UDIV_REM => {
                self.expand_division(node)
            }
            opcode if opcode.is_in(Family::BIT_MANIPULATION) => Some(self.expand_bits(node)),
            opcode if opcode.is_in(Family::INTEGER) => self.expand_arithmetic(node),
            opcode if opcode.is_in(Family::FLOAT) => self.expand_float(node),
            opcode if opcode.is_in(Family::CONVERSION) => self.expand_conversion(node),
            _ => None,
        }
    }

    /// Whether the formula for `node` needs only operations that the target has on the vector `register`.
    pub fn expands_in_vectors(&self, node: &Node, register: Type) -> bool {
        use Opcode as Op;
        let has_constant = node.operand_count == 2 && self.constant_of(node.operands[1]).is_some();
        let needs: &[Opcode] = match node.opcode {
            Op::SUB | Op::FNEG | Op::FABS | Op::FCOPYSIGN => &[Op::XOR, Op::ADD],
            Op::ABS | Op::ROTL | Op::ROTR | Op::FSHL | Op::FSHR | Op::SEXT_IN_REGISTER | Op::BITREVERSE | Op::BSWAP => {
                &[Op::SHL, Op::LSHR, Op::ASHR, Op::XOR]
            }
            Op::CTPOP | Op::CTLZ | Op::CTTZ => &[Op::ADD, Op::LSHR, Op::XOR],
            Op::SDIV | Op::UDIV | Op::SREM | Op::UREM if has_constant => &[Op::MUL, Op::LSHR, Op::ASHR],
            Op::UMUL_HIGH | Op::SMUL_HIGH => &[Op::MUL, Op::LSHR, Op::ASHR],
            Op::SMIN | Op::SMAX | Op::UMIN | Op::UMAX | Op::SCMP | Op::UCMP | Op::IS_FPCLASS => &[Op::SETCC],
            Op::SMUL_OVERFLOWS | Op::UMUL_OVERFLOWS => return false,
            opcode if opcode.is_in(Family::SATURATING | Family::OVERFLOW) => &[Op::SETCC, Op::ADD, Op::ASHR],
            _ => return false,
        };
        let integer = register.as_integer();
        self.target.is_legal(integer)
            && needs.iter().all(|&need| self.target.action(Key::new(need, integer, Type::VOID)) != Action::EXPAND)
    }

    /// The harmless defaults for what a target lacks.
    fn expand_system(&mut self, node: &Node) -> Option<Value> {
        Some(match node.opcode {
            Opcode::PREFETCH => self.nothing(),
            Opcode::SIGNAL_UNORDERED => return self.expand_signal(node),
            Opcode::STEADY_COUNTER
            | Opcode::CYCLE_COUNTER
            | Opcode::DYNAMIC_AREA_OFFSET
            | Opcode::FRAME_ADDRESS
            | Opcode::RETURN_ADDRESS => self.constant(node.ty, 0),
            Opcode::GET_ROUNDING => self.constant(node.ty, 1),
            Opcode::ADJUST_TRAMPOLINE => node.operands[0],
            Opcode::DEBUG_TRAP => self.insert(Node::new(Opcode::TRAP, Type::VOID, [])),
            Opcode::CLEAR_CACHE => lower::call_runtime(self, "__clear_cache", Type::VOID, &node.operands[..2], false),
            Opcode::TRAP => lower::call_runtime(self, "abort", Type::VOID, &[], false),

            Opcode::STACK_GUARD => {
                let symbol = self.external("__stack_chk_guard");
                let address = self.address(symbol);
                self.load(address, tenon_abi::Access::new(node.ty, node.ty.bytes().into()), Flags::VOLATILE)
            }
            _ => return None,
        })
    }
}
