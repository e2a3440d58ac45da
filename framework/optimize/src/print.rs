//! A function as text, for people. It is close to LLVM's syntax, but cannot be read back.

use std::fmt::Write;

use tenon_ir::{Constant, Flags, FloatPredicate, InstructionId, Opcode, TailKind, TypeId, Value, ValueKind};

use crate::function::Function;

#[rustfmt::skip]
const FLAG_NAMES: [(Flags, &str); 8] = [
    (Flags::NO_UNSIGNED_WRAP, "nuw"), (Flags::NO_SIGNED_WRAP, "nsw"), (Flags::EXACT, "exact"), (Flags::DISJOINT, "disjoint"),
    (Flags::NON_NEGATIVE, "nneg"), (Flags::IN_BOUNDS, "inbounds"), (Flags::VOLATILE, "volatile"), (Flags::CLEANUP, "cleanup"),
];

impl Function<'_> {
    pub fn listing(&self) -> String {
        let mut text = String::new();
        for &block in &self.order {
            let _ = writeln!(text, "b{}:", block.index());
            self.instructions(block).for_each(|id| _ = writeln!(text, "  {}", self.line(id)));
        }
        text
    }

    fn line(&self, id: InstructionId) -> String {
        let (instruction, tables) = (&self[id], self.tables());
        let mut words = Vec::new();
        if instruction.ty != TypeId::VOID {
            words.push(format!("%{}: {} =", id.index(), tables.display_type(instruction.ty)));
        }
        if instruction.opcode == Opcode::Call && instruction.tail() != TailKind::None {
            words.push(instruction.tail().name().into());
        }
        words.push(instruction.opcode.name().into());
        words.extend(FLAG_NAMES.iter().filter(|flag| instruction.flags.contains(flag.0)).map(|flag| flag.1.into()));
        words.extend(match instruction.opcode {
            Opcode::ICmp => Some(instruction.predicate().name().into()),
            Opcode::FCmp => Some(FloatPredicate::ALL[usize::from(instruction.variant())].name().into()),
            Opcode::Alloca | Opcode::GetElementPtr => Some(format!("{},", tables.display_type(instruction.element()))),
            Opcode::ExtractValue | Opcode::InsertValue => Some(format!("{:?}", self.indices(id))),
            _ => None,
        });
        words.push(self.operands(id).iter().map(|&operand| self.name(operand)).collect::<Vec<_>>().join(", "));
        words.extend(
            self.hint(id).filter(|hint| !hint.weights.is_empty()).map(|hint| format!("; weights {:?}", hint.weights)),
        );
        words.join(" ").trim_end().into()
    }

    fn name(&self, value: Value) -> String {
        match value.kind() {
            ValueKind::Instruction(id) => format!("%{}", id.index()),
            ValueKind::Argument(index) => format!("%argument{index}"),
            ValueKind::Block(block) => format!("b{}", block.index()),
            ValueKind::Global(id) => match self.module.intrinsic(id) {
                Some(intrinsic) => format!("@llvm.{}", intrinsic.name()),
                None => self.module.global(id).display_name(),
            },
            ValueKind::Constant(id) => match (self.tables().constant(id), self.base_and_offset(value)) {
                _ if let Some(number) = self.signed(value) => number.to_string(),
                (Constant::Zero, _) => "zeroinitializer".into(),
                (Constant::Undef | Constant::Poison, _) => "undef".into(),
                (_, (base, offset)) if base != value => format!("{}{offset:+}", self.name(base)),
                _ => self.bits_of(value).map_or_else(|| "<constant>".into(), |bits| format!("{bits:#x}")),
            },
        }
    }
}
