//! What is said for the back end's sake: how likely branches are, and which calls may be tail calls.

use smallvec::SmallVec;
use tenon_ir::{Attribute, InstructionId, Intrinsic, Opcode, TailKind, Value};

use crate::alias::Kind;
use crate::function::Function;

/// The weights of the expected way and of any other.
const LIKELY: u32 = 2000;
const UNLIKELY: u32 = 1;
const DEEPEST: u32 = 4;

/// The value that `llvm.expect` makes likely, and how likely.
fn expected(function: &mut Function<'_>, value: Value, depth: u32) -> Option<(Value, Option<f64>)> {
    let id = value.as_instruction().filter(|_| depth < DEEPEST)?;
    let mut operands = SmallVec::<[_; 4]>::from_slice(function.operands(id));
    match function.intrinsic(id) {
        Some(Intrinsic::Expect) => return function.bits_of(operands[2]).map(|_| (operands[2], None)),
        Some(Intrinsic::ExpectWithProbability) => {
            function.bits_of(operands[2])?;
            return Some((operands[2], Some(f64::from_bits(function.bits_of(operands[3])? as u64))));
        }
        _ if !(Opcode::Add..=Opcode::ICmp).contains(&function[id].opcode) => return None,
        _ => {}
    }
    let (first, probability) = expected(function, operands[0], depth + 1)?;
    operands[0] = first;
    Some((function.fold(id, &operands)?, probability))
}

/// Turns `llvm.expect` into the weights of the branches that test its result. No instruction changes.
pub(crate) fn weigh_expected(function: &mut Function<'_>) -> bool {
    for position in 0..if function.program.declares_expect { function.order.len() } else { 0 } {
        let id = function.terminator(function.order[position]);
        let (Opcode::Br | Opcode::Switch, &[condition, _, ..]) = (function[id].opcode, function.operands(id)) else {
            continue;
        };
        let Some((value, probability)) = expected(function, condition, 0) else { continue };
        let (count, operands) = (function.successors(function.order[position]).count(), function.operands(id));
        let likely = match function[id].opcode {
            Opcode::Br => usize::from(function.unsigned(value) == Some(0)),
            _ => operands[2..].iter().step_by(2).position(|&case| case == value).map_or(0, |case| case + 1),
        };
        let scaled = |share: f64| (share * f64::from(i32::MAX)) as u32 + 1;
        let [high, low] = probability
            .map_or([LIKELY, UNLIKELY], |share| [scaled(share), scaled((1.0 - share) / (count - 1).max(1) as f64)]);
        function.change_hint(id, |hint| {
            if hint.weights.is_empty() {
                hint.weights = (0..count).map(|edge| if edge == likely { high } else { low }).collect();
            }
        });
    }
    false
}

fn variables(function: &Function<'_>) -> impl Iterator<Item = Value> {
    function.search(|own| own.opcode == Opcode::Alloca).map(Value::from)
}

/// Marks the calls that cannot get at the function's frame.
pub(crate) fn mark_tail_calls(function: &mut Function<'_>) -> bool {
    let calls: Vec<InstructionId> = function.search(|own| own.opcode.is_call()).collect();
    let is_last = |&id: &InstructionId| {
        let next = function.cursor_after(id).next(function);
        function.intrinsic(id).is_none()
            && next.is_some_and(|next| matches!(function[next].opcode, Opcode::Ret | Opcode::Br))
    };
    let candidates: Vec<_> = calls.iter().copied().filter(is_last).collect();
    if candidates.is_empty() || calls.iter().any(|&id| function.returns_twice(id) || function.is_tied_to_frame(id)) {
        return false;
    }
    let has_frame =
        function.attributes().all_flags().contains(Attribute::BY_VALUE) || variables(function).next().is_some();
    let objects = has_frame.then(|| function.objects());
    let is_in_frame = |function: &Function<'_>, value| {
        objects
            .as_ref()
            .is_some_and(|objects| objects.kind(function, objects.object(function, value)) == Kind::Variable)
    };
    if let Some(objects) = &objects {
        let mut own = variables(function).chain((0..function.parameters().len() as u32).map(Value::argument));
        if own.any(|value| is_in_frame(function, value) && objects.escapes(value)) {
            return false;
        }
    }
    for id in candidates {
        let call = function.call(id);
        if call.tail == TailKind::None
            && !call.attributes.all_flags().contains(Attribute::BY_VALUE)
            && !call.arguments.iter().any(|&argument| is_in_frame(function, argument))
            && !function.call_flags(id).contains(Attribute::NO_RETURN)
        {
            function[id].set_tail(TailKind::Tail);
        }
    }
    false
}

impl Function<'_> {
    /// Whether an instruction asks about the frame or the arguments of the very function that it is in.
    pub fn is_tied_to_frame(&self, id: InstructionId) -> bool {
        use Intrinsic as Is;
        matches!(
            self.intrinsic(id),
            Some(Is::VaStart | Is::FrameAddress | Is::AddressOfReturnAddress | Is::SpOnEntry | Is::StackAddress)
                | Some(Is::EhDwarfCfa | Is::EhReturn | Is::EhSjljLsda | Is::StackProtector | Is::InitTrampoline)
        ) || self[id].opcode == Opcode::Call
            && self.operands(id)[0].as_global().is_some_and(|callee| {
                matches!(&*self.module.global(callee).name, b"llvm.localescape" | b"llvm.eh.unwind.init")
            })
    }
}
