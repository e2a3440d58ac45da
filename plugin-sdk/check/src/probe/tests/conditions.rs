//! Every set of conditions that a target can list, against every condition that a program can ask for.

use tenon_abi::{Condition, Opcode, Type};

use super::machines::{Loaded, Machine};
use super::{Inputs, make_legal, run, with_graph};
use crate::probe::{CORE, cases::Case};

/// The conditions that are not constant, in the order of their bits in a result.
const ON_FLOATS: &str = "oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une";
const ON_INTEGERS: &str = "eq ne ugt uge ult ule sgt sge slt sle";

/// Gives a bit for each condition, by `select` or by a branch.
fn every_condition(ty: Type, instruction: &str, names: &str, branches: bool) -> Case {
    let mut body = "%bits0 = add i32 0, 0".to_owned();
    for (bit, name) in names.split(' ').enumerate() {
        let next = bit + 1;
        body += &format!("; %k{bit} = {instruction} {name} $a, %b; %with{bit} = or i32 %bits{bit}, {}; ", 1 << bit);
        body += &if branches {
            format!(
                "br label %ask{bit}; ask{bit}: br i1 %k{bit}, label %yes{bit}, label %on{bit}; yes{bit}: br label %on{bit}
                on{bit}: %bits{next} = phi i32 [%with{bit}, %yes{bit}], [%bits{bit}, %ask{bit}]"
            )
        } else {
            format!("%bits{next} = select i1 %k{bit}, i32 %with{bit}, i32 %bits{bit}")
        };
    }
    Case::new(ty, Type::I32, &format!("{body}; %r = add i32 %bits{}, 0", names.split(' ').count()))
}

/// Checks each set that `is_sufficient` by running its code, and that every other is refused.
fn check_sets(
    (ty, instruction, names): (Type, &str, &str),
    all: &[Condition],
    pairs: &[[u32; 2]],
    is_sufficient: impl Fn(&[Condition]) -> bool,
) {
    let inputs: Vec<Inputs> = pairs.iter().map(|&[a, b]| [a, b, 0].map(|lane| vec![Some(lane.into())])).collect();
    let cases = [false, true].map(|branches| every_condition(ty, instruction, names, branches));
    let expected = with_graph(&cases[0], &Loaded::new(Machine::bare()), true, |stages| run(stages, &cases[0], &inputs));
    for number in 0..1_u32 << all.len() {
        let set: Vec<Condition> =
            (0..).zip(all).filter(|(bit, _)| number >> bit & 1 != 0).map(|each| *each.1).collect();
        // The sets take turns at the three operations that compare.
        let (legal, case): (&[Opcode], _) = match number % 3 {
            0 => (&[Opcode::SETCC, Opcode::SELECT], &cases[0]),
            1 => (&[Opcode::SELECT_CC], &cases[0]),
            _ => (&[], &cases[1]),
        };
        let others = if ty.is_float() { &[Condition::EQ, Condition::SLT][..] } else { &[] };
        let (types, conditions) = (vec![Type::I32, Type::F32], Some([&set, others].concat()));
        let loaded = Loaded::new(Machine { types, conditions, legal: [CORE, legal].concat(), ..Machine::bare() });
        let actual = with_graph(case, &loaded, number % 5 == 0, |stages| {
            make_legal(stages).map(|()| run(stages, case, &inputs))
        });
        match actual {
            Ok(actual) => assert!(is_sufficient(&set) && actual == expected, "{set:?}, {legal:?}: {actual:x?}"),
            Err(message) => assert!(!is_sufficient(&set) && message.contains("no expansion"), "{set:?}: {message}"),
        }
    }
}

fn has_an_order(set: &[Condition]) -> bool {
    set.iter().any(|&condition| condition.swapped() != condition)
}

#[test]
fn any_order_on_floats_gives_every_condition() {
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    let pairs = [[1.0, 2.0], [2.0, 1.0], [0.0, -0.0], [nan, 1.0], [1.0, nan], [infinity; 2], [-infinity; 2]];
    let all: Vec<Condition> = (1..15).map(Condition).collect();
    check_sets((Type::F32, "fcmp", ON_FLOATS), &all, &pairs.map(|pair| pair.map(f32::to_bits)), has_an_order);
}

#[test]
fn any_order_on_integers_gives_every_condition() {
    use Condition as Is;
    let all = [Is::EQ, Is::NE, Is::UGT, Is::UGE, Is::ULT, Is::ULE, Is::SGT, Is::SGE, Is::SLT, Is::SLE];
    let edges = [0, 1, i32::MAX as u32, 1 << 31, u32::MAX];
    let pairs: Vec<[u32; 2]> = edges.iter().flat_map(|&a| edges.map(|b| [a, b])).collect();
    check_sets((Type::I32, "icmp", ON_INTEGERS), &all, &pairs, has_an_order);
}
