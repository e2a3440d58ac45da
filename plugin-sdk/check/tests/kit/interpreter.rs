//! Runs the assembly text of the machine with register pairs. Code lies apart from the 64 KiB of data, and the address
//! of an instruction is its number.

use std::{cmp::Ordering, collections::HashMap};

const STACK_POINTER: usize = 12;
const STEP_LIMIT: usize = 200_000_000;
/// What fills memory and registers at the start, and the registers that a library function need not preserve.
const JUNK: u16 = 0xa5c3;

#[derive(Clone, Copy)]
enum Place {
    Word(usize),
    Pair(usize),
    Number(u32),
}

/// The functions that a program may call and not define. Each gets the first four words of arguments as two pairs.
type Function = fn(u32, u32) -> u32;
const LIBRARY: [(&str, Function); 6] = [
    ("putchar", |byte, _| byte),
    ("__addsf3", |a, b| (f32::from_bits(a) + f32::from_bits(b)).to_bits()),
    ("__mulsf3", |a, b| (f32::from_bits(a) * f32::from_bits(b)).to_bits()),
    ("__divsf3", |a, b| (f32::from_bits(a) / f32::from_bits(b)).to_bits()),
    ("__floatsisf", |a, _| (a as i32 as f32).to_bits()),
    ("__fixsfsi", |a, _| f32::from_bits(a) as i32 as u32),
];
/// The address of the first of those, and the one that `main` returns to.
const FIRST_FUNCTION: usize = 0xff00;
const END: usize = 0xffff;

struct Machine {
    registers: [u16; 13],
    /// How the last comparison came out, as signed and as unsigned numbers; `None` once the flags are clobbered.
    flags: Option<[Ordering; 2]>,
    memory: Vec<u8>,
}

fn unescape(mut text: &[u8], bytes: &mut Vec<u8>) {
    loop {
        text = match text {
            [b'\\', a @ b'0'..=b'3', b, c, rest @ ..] => {
                bytes.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return,
        };
    }
}

/// Calls `main`, and gives what the program passed to `putchar`.
pub fn run(text: &str) -> Result<Vec<u8>, String> {
    let (mut data, mut lines, mut addresses, mut is_code) = (vec![0; 16], Vec::new(), Vec::new(), false);
    let mut symbols: HashMap<_, _> = LIBRARY.iter().map(|function| function.0).zip(FIRST_FUNCTION..).collect();
    for line in text.lines().map(str::trim) {
        match line.split_once(' ').unwrap_or((line, "")) {
            (".section", name) => is_code = name.starts_with(".text"),
            (".p2align", power) => data.resize(data.len().next_multiple_of(1 << power.parse::<u8>().unwrap()), 0),
            (".zero", count) => data.resize(data.len() + count.parse::<usize>().unwrap(), 0),
            (".ascii", quoted) => unescape(&quoted.as_bytes()[1..quoted.len() - 1], &mut data),
            (".2byte", symbol) => {
                addresses.push((data.len(), symbol));
                data.extend([0, 0]);
            }
            (".globl" | ".type" | ".size", _) => {}
            (label, "") if label.ends_with(':') => {
                symbols.insert(&label[..label.len() - 1], if is_code { lines.len() } else { data.len() });
            }
            instruction => lines.push(instruction),
        }
    }
    let address = |text: &str| {
        let (name, offset) = text.split_at(text.find(['+', '-']).unwrap_or(text.len()));
        let base = symbols.get(name).ok_or_else(|| format!("{name} is not defined"))?;
        Ok::<_, String>((*base as i64 + offset.parse().unwrap_or(0)) as u32)
    };
    let place = |text: &str| match text.split_at(1) {
        ("s", "p") => Ok(Place::Word(STACK_POINTER)),
        ("r", number) => Ok(Place::Word(number.parse().unwrap())),
        ("p", number) => Ok(Place::Pair(2 * number.parse::<usize>().unwrap())),
        ("#", symbol) => address(symbol).map(Place::Number),
        _ => text.parse::<i64>().map(|number| Place::Number(number as u32)).map_err(|error| format!("{text}: {error}")),
    };
    let places =
        |text: &str| text.split(", ").filter(|text| !text.is_empty()).map(place).collect::<Result<Vec<_>, _>>();
    let code = lines.iter().map(|line| Ok((line.0, places(line.1)?))).collect::<Result<Vec<_>, String>>()?;
    assert!(data.len() < 0xc000 && code.len() < FIRST_FUNCTION, "the program does not fit");
    data.resize(1 << 16, JUNK as u8);
    let mut machine = Machine { registers: [JUNK; 13], flags: None, memory: data };
    for (at, symbol) in addresses {
        machine.store(at as u32, 2, address(symbol)?)?;
    }
    machine.registers[STACK_POINTER] = 0;
    machine.execute(&code, address("main")? as usize)
}

impl Machine {
    fn get(&self, place: Place) -> u32 {
        match place {
            Place::Word(number) => self.registers[number].into(),
            Place::Pair(low) => u32::from(self.registers[low]) | u32::from(self.registers[low + 1]) << 16,
            Place::Number(number) => number,
        }
    }

    fn set(&mut self, place: Place, value: u32) {
        match place {
            Place::Word(number) => self.registers[number] = value as u16,
            Place::Pair(low) => self.registers[low..low + 2].copy_from_slice(&[value as u16, (value >> 16) as u16]),
            Place::Number(_) => panic!("a number is written to"),
        }
    }

    fn bytes(&mut self, address: u32, size: usize) -> Result<&mut [u8], String> {
        let start = usize::from(address as u16);
        let bytes = self.memory.get_mut(start..start + size).filter(|_| start.is_multiple_of(size.min(2)));
        bytes.ok_or_else(|| format!("{size} bytes are accessed at {start:#x}"))
    }

    fn load(&mut self, address: u32, size: usize) -> Result<u32, String> {
        Ok(self.bytes(address, size)?.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte)))
    }

    fn store(&mut self, address: u32, size: usize, value: u32) -> Result<(), String> {
        self.bytes(address, size).map(|bytes| bytes.copy_from_slice(&value.to_le_bytes()[..size]))
    }

    fn push(&mut self, value: u32) -> Result<(), String> {
        self.registers[STACK_POINTER] = self.registers[STACK_POINTER].wrapping_sub(2);
        self.store(self.registers[STACK_POINTER].into(), 2, value)
    }

    fn pop(&mut self) -> Result<u32, String> {
        let top = self.registers[STACK_POINTER];
        self.registers[STACK_POINTER] = top.wrapping_add(2);
        self.load(top.into(), 2)
    }

    fn execute(&mut self, code: &[(&str, Vec<Place>)], mut next: usize) -> Result<Vec<u8>, String> {
        let mut printed = Vec::new();
        self.push(END as u32)?;
        for _ in 0..STEP_LIMIT {
            if next == END {
                return Ok(printed);
            }
            if let Some((name, function)) = next.checked_sub(FIRST_FUNCTION).and_then(|index| LIBRARY.get(index)) {
                let result = function(self.get(Place::Pair(0)), self.get(Place::Pair(2)));
                printed.extend((*name == "putchar").then_some(result as u8));
                self.registers[..6].fill(JUNK);
                self.set(Place::Pair(0), result);
                (self.flags, next) = (None, self.pop()? as usize);
                continue;
            }
            let (name, places) = code.get(next).ok_or("control leaves the code")?;
            next += 1;
            if let Some(target) = self.step(name, places, next)? {
                next = target as usize;
            }
        }
        Err("the program does not end".into())
    }

    /// Does one instruction, and gives where it jumps to.
    fn step(&mut self, name: &str, places: &[Place], next: usize) -> Result<Option<u32>, String> {
        let [a, b, c] = [0, 1, 2].map(|position| places.get(position).map_or(0, |&place| self.get(place)));
        let size = if matches!(places.first(), Some(Place::Pair(_))) { 4 } else { 2 };
        let signed = |value: u32| if size == 2 { i32::from(value as i16) } else { value as i32 };
        let flags = || self.flags.ok_or("a branch reads flags that were clobbered");
        let result = match name {
            "jmp" => return Ok(Some(a)),
            "jeq" => return Ok(flags()?[0].is_eq().then_some(a)),
            "jslt" => return Ok(flags()?[0].is_lt().then_some(a)),
            "jult" => return Ok(flags()?[1].is_lt().then_some(a)),
            "call" => return self.push(next as u32).map(|()| Some(a)),
            "ret" => return self.pop().map(Some),
            "push" => return self.push(a).map(|()| None),
            "st" | "stb" => {
                return self.store(b.wrapping_add(c), if name == "st" { size } else { 1 }, a).map(|()| None);
            }
            "cmp" => {
                self.flags = Some([signed(a).cmp(&signed(b)), a.cmp(&b)]);
                return Ok(None);
            }
            "pop" => self.pop()?,
            "ld" | "ldb" => self.load(b.wrapping_add(c), if name == "ld" { size } else { 1 })?,
            "mov" => b,
            "lea" => b.wrapping_add(c),
            "mul" => b * c,
            _ => {
                let amount = b % (8 * size as u32);
                self.flags = None;
                match name {
                    "add" => a.wrapping_add(b),
                    "sub" => a.wrapping_sub(b),
                    "and" => a & b,
                    "or" => a | b,
                    "xor" => a ^ b,
                    "shl" => a << amount,
                    "lshr" => a >> amount,
                    "ashr" => (signed(a) >> amount) as u32,
                    _ => return Err(format!("there is no instruction {name}")),
                }
            }
        };
        self.set(places[0], result);
        Ok(None)
    }
}
