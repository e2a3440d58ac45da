//! Programs that run cases and print their results. They ask little of a target: bytes in global variables, direct
//! calls with at most two arguments, and `putchar`.

use std::fmt::Write;

use tenon_abi::Type;

use crate::{
    cases::Case,
    probe::REGION,
    samples::{GUARD, Sample},
};

const OPERANDS: [&str; 3] = ["a", "b", "c"];

/// `fetch` copies the next bytes of the table, and `show` prints the result and clears it.
const HELPERS: &str = "
@cursor = internal global WORD 0
define internal void @fetch(ptr %to, WORD %count) {
entry:
  %start = load WORD, ptr @cursor
  %end = add WORD %start, %count
  store WORD %end, ptr @cursor
  %from = getelementptr i8, ptr @table, WORD %start
  br label %loop
loop:
  %i = phi WORD [0, %entry], [%next, %loop]
  %source = getelementptr i8, ptr %from, WORD %i
  %byte = load volatile i8, ptr %source
  %destination = getelementptr i8, ptr %to, WORD %i
  store volatile i8 %byte, ptr %destination
  %next = add WORD %i, 1
  %done = icmp eq WORD %next, %count
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
define internal void @show(WORD %count) {
entry:
  br label %loop
loop:
  %i = phi WORD [0, %entry], [%next, %loop]
  %at = getelementptr i8, ptr @r, WORD %i
  %byte = load volatile i8, ptr %at
  store volatile i8 GUARD, ptr %at
  %wide = zext i8 %byte to INT
  call INT @putchar(INT signext %wide)
  %next = add WORD %i, 1
  %done = icmp eq WORD %next, %count
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
";

/// How a program goes through its samples.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// In loops over a table, which is compact.
    Looped,
    /// One after another, with no arithmetic or branch of its own, so that only the case can be at fault.
    Straight,
}

/// The operands and the result, in the order that the interpreter expects them.
pub(crate) fn globals() -> String {
    let operands =
        OPERANDS.map(|name| format!("@{name} = internal global [{REGION} x i8] zeroinitializer, align 16\n"));
    format!("{}@r = internal global {}, align 16\n", operands.concat(), bytes_constant(&[GUARD; REGION + 1]))
}

fn bytes_constant(bytes: &[u8]) -> String {
    let mut text = format!("[{} x i8] c\"", bytes.len());
    for byte in bytes {
        text.push('\\');
        text.extend([byte >> 4, byte & 15].map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])));
    }
    text + "\""
}

/// How many bytes one run of `case` prints: its result, and the byte after it.
pub(crate) fn printed_bytes(case: &Case) -> usize {
    case.test.output.bytes() as usize + 1
}

/// The module that defines each case, and whose `main` runs it on its samples. `word` is as wide as a pointer.
pub(crate) fn write(cases: &[(&Case, &[Sample])], form: Form, word: Type) -> String {
    let int = Type::integer(word.bits().min(32));
    let (mut text, mut main, mut table) = (globals(), String::new(), Vec::new());
    for (number, &(case, samples)) in cases.iter().enumerate() {
        text += &case.functions(&format!("case{number}"));
        let (call, size) = (format!("call void @case{number}()\n"), printed_bytes(case));
        match (form, samples) {
            (_, []) => {}
            (Form::Straight, _) => samples.iter().for_each(|sample| run_straight(sample, &call, size, int, &mut main)),
            (Form::Looped, [first, ..]) => {
                let operands = OPERANDS.iter().zip(&first.memory).filter(|operand| !operand.1.is_empty());
                let fetches: String = operands
                    .map(|(name, bytes)| format!("call void @fetch(ptr @{name}, {word} {})\n", bytes.len()))
                    .collect();
                let _ = write!(
                    main,
                    "br label %start{number}\nstart{number}:\nbr label %loop{number}\nloop{number}:
                    %i{number} = phi {word} [0, %start{number}], [%next{number}, %loop{number}]
                    {fetches}{call}call void @show({word} {size})
                    %next{number} = add {word} %i{number}, 1
                    %done{number} = icmp eq {word} %next{number}, {}
                    br i1 %done{number}, label %end{number}, label %loop{number}\nend{number}:\n",
                    samples.len()
                );
                table.extend(samples.iter().flat_map(|sample| sample.memory.iter().flatten()));
            }
        }
    }
    if form == Form::Looped && !main.is_empty() {
        table.push(0);
        text += &format!("@table = internal global {}\n", bytes_constant(&table));
        let words = [("WORD", word.to_string()), ("INT", int.to_string()), ("GUARD", GUARD.to_string())];
        text += &words.iter().fold(HELPERS.to_owned(), |helpers, word| helpers.replace(word.0, &word.1));
    }
    text + &format!(
        "declare {int} @putchar({int} signext)\ndefine signext {int} @main() {{\nentry:\n{main}ret {int} 0\n}}\n"
    )
}

fn run_straight(sample: &Sample, call: &str, size: usize, int: Type, main: &mut String) {
    let at = |name: &str, offset: usize| format!("ptr getelementptr (i8, ptr @{name}, i32 {offset})");
    for (name, bytes) in OPERANDS.into_iter().zip(&sample.memory).chain([("r", &vec![GUARD; size])]) {
        for (offset, &byte) in bytes.iter().enumerate() {
            let _ = writeln!(main, "store volatile i8 {}, {}", byte as i8, at(name, offset));
        }
    }
    main.push_str(call);
    for offset in 0..size {
        let (name, place) = (main.len(), at("r", offset));
        let _ = writeln!(main, "%byte{name} = load volatile i8, {place}\n%wide{name} = zext i8 %byte{name} to {int}");
        let _ = writeln!(main, "call {int} @putchar({int} signext %wide{name})");
    }
}
