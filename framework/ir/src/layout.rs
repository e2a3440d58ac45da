//! The data layout: byte order, pointer widths and alignments, parsed from a `target datalayout` string.

use std::fmt;

use crate::error::{bail, ensure};
use crate::{Error, Result};

/// The ABI and the preferred alignment, in bytes.
type Alignments = (u64, u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Pointer {
    bits: u32,
    index_bits: u32,
    alignments: Alignments,
}

/// How a target lays data out in memory. The default is the layout of a module that states none.
#[derive(Clone, Debug)]
pub struct DataLayout {
    text: String,
    big_endian: bool,
    stack_alignment: Option<u64>,
    alloca_address_space: u32,
    program_address_space: u32,
    aggregates: Alignments,
    // Each of these is sorted by its key: the address space or the width.
    pointers: Vec<(u32, Pointer)>,
    integers: Vec<(u32, Alignments)>,
    floats: Vec<(u32, Alignments)>,
    vectors: Vec<(u32, Alignments)>,
}

/// The entries in which a module's layout may differ from its target's.
#[derive(Clone, Copy, Debug, Default)]
pub struct LayoutTolerance<'a> {
    /// The address spaces whose pointers may have another size.
    pub address_spaces: &'a [u32],
}

fn set<T>(table: &mut Vec<(u32, T)>, key: u32, value: T) {
    match table.binary_search_by_key(&key, |entry| entry.0) {
        Ok(index) => table[index].1 = value,
        Err(index) => table.insert(index, (key, value)),
    }
}

fn get<T: Copy>(table: &[(u32, T)], key: u32) -> Option<T> {
    table.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
}

fn natural(bits: u64) -> Alignments {
    let bytes = bits.div_ceil(8).next_power_of_two();
    (bytes, bytes)
}

impl Default for DataLayout {
    fn default() -> Self {
        Self {
            text: String::new(),
            big_endian: false,
            stack_alignment: None,
            alloca_address_space: 0,
            program_address_space: 0,
            aggregates: (1, 8),
            pointers: vec![(0, Pointer { bits: 64, index_bits: 64, alignments: (8, 8) })],
            integers: vec![(8, (1, 1)), (16, (2, 2)), (32, (4, 4)), (64, (4, 8))],
            floats: Vec::new(),
            vectors: Vec::new(),
        }
    }
}

impl DataLayout {
    /// Parses a layout string such as `e-m:e-i64:64-n32:64`.
    pub fn parse(text: &str) -> Result<Self> {
        const LONGEST: usize = 4096;
        ensure!(text.len() <= LONGEST, "the data layout is longer than the limit of {LONGEST} bytes");
        let mut layout = Self { text: text.to_owned(), ..Self::default() };
        for entry in text.split('-').filter(|_| !text.is_empty()) {
            if layout.parse_entry(entry).is_none() {
                bail!("the data layout {text:?} has the invalid entry {entry:?}");
            }
        }
        Ok(layout)
    }

    fn parse_entry(&mut self, entry: &str) -> Option<()> {
        let (letter, rest) = entry.split_at_checked(1)?;
        if matches!(letter, "m" | "n" | "F" | "G" | "s") {
            // Mangling, native widths and the like change no size or offset.
            return Some(());
        }
        let rest = if letter == "p" { rest.trim_start_matches(['u', 'e']) } else { rest };
        let number = |field: &str| if field.is_empty() { Some(0) } else { field.parse().ok().filter(|&n| n < 1 << 24) };
        let fields: Vec<u32> = rest.split(':').map(number).collect::<Option<_>>()?;
        let bytes = |bits: u32| (bits >= 8 && bits.is_power_of_two()).then_some(u64::from(bits / 8));
        let alignments = |abi: u32, rest: &[u32]| Some((bytes(abi)?, bytes(*rest.first().unwrap_or(&abi))?));
        match (letter, &fields[..]) {
            ("e" | "E", _) if rest.is_empty() => self.big_endian = letter == "E",
            ("S", [0]) => self.stack_alignment = None,
            ("S", &[bits]) => self.stack_alignment = Some(bytes(bits)?),
            ("A", &[space]) => self.alloca_address_space = space,
            ("P", &[space]) => self.program_address_space = space,
            ("a", &[_, abi, ref rest @ ..]) => {
                self.aggregates = (bytes(abi.max(8))?, bytes(*rest.first().unwrap_or(&abi).max(&8))?);
            }
            ("p", &[space, bits @ 1..=1024, abi, ref rest @ ..]) => {
                let index_bits = rest.get(1).copied().unwrap_or(bits);
                set(&mut self.pointers, space, Pointer { bits, index_bits, alignments: alignments(abi, rest)? });
            }
            ("i", &[bits @ (1..), abi, ref rest @ ..]) => set(&mut self.integers, bits, alignments(abi, rest)?),
            ("f", &[bits @ (1..), abi, ref rest @ ..]) => set(&mut self.floats, bits, alignments(abi, rest)?),
            ("v", &[bits @ (1..), abi, ref rest @ ..]) => set(&mut self.vectors, bits, alignments(abi, rest)?),
            _ => return None,
        }
        Some(())
    }

    /// Whether the most significant byte comes first.
    pub fn is_big_endian(&self) -> bool {
        self.big_endian
    }

    /// The stack's alignment in bytes, if the layout states one.
    pub fn stack_alignment(&self) -> Option<u64> {
        self.stack_alignment
    }

    /// The address space of the stack.
    pub fn alloca_address_space(&self) -> u32 {
        self.alloca_address_space
    }

    /// The address space of functions.
    pub fn program_address_space(&self) -> u32 {
        self.program_address_space
    }

    #[inline]
    fn pointer(&self, address_space: u32) -> Pointer {
        let listed = if address_space == 0 { None } else { get(&self.pointers, address_space) };
        listed.unwrap_or(self.pointers[0].1)
    }

    /// The width of a pointer.
    #[inline]
    pub fn pointer_bits(&self, address_space: u32) -> u32 {
        self.pointer(address_space).bits
    }

    /// The width in which `getelementptr` computes offsets.
    pub fn index_bits(&self, address_space: u32) -> u32 {
        self.pointer(address_space).index_bits
    }

    pub(crate) fn pointer_alignments(&self, address_space: u32) -> Alignments {
        self.pointer(address_space).alignments
    }

    /// An unlisted width is aligned like the next wider one, or else like the widest.
    pub(crate) fn integer_alignments(&self, bits: u32) -> Alignments {
        let wider = self.integers.partition_point(|entry| entry.0 < bits);
        self.integers[wider.min(self.integers.len() - 1)].1
    }

    pub(crate) fn float_alignments(&self, bits: u32) -> Alignments {
        get(&self.floats, bits).unwrap_or(natural(bits.into()))
    }

    pub(crate) fn vector_alignments(&self, bits: u64) -> Alignments {
        u32::try_from(bits).ok().and_then(|bits| get(&self.vectors, bits)).unwrap_or(natural(bits))
    }

    pub(crate) fn aggregate_alignments(&self) -> Alignments {
        self.aggregates
    }

    /// Checks that this layout, a module's, does not contradict its target's, and returns the one to compile with.
    ///
    /// The two must agree on byte order, on pointers, and on the alignment of every type that both state or that is
    /// at most 64 bits wide. LLVM has added entries over the years (`i128:128`, `v256`, `p6`), so one that the module
    /// lacks is no contradiction. The result is the module's layout, since its front end computed offsets by it, with
    /// the target's pointers.
    pub fn reconcile(&self, target: &Self, tolerance: LayoutTolerance<'_>) -> Result<Self> {
        match self.contradiction(target, tolerance) {
            Some(subject) => {
                let both = format!("  module: \"{self}\"\n  target: \"{target}\"");
                Err(Error::new(format!("the module's data layout contradicts the target's in {subject}\n{both}")))
            }
            None => {
                Ok(Self { pointers: target.pointers.clone(), stack_alignment: target.stack_alignment, ..self.clone() })
            }
        }
    }

    fn contradiction(&self, target: &Self, tolerance: LayoutTolerance<'_>) -> Option<String> {
        if self.big_endian != target.big_endian {
            return Some("byte order".into());
        }
        if self.alloca_address_space != target.alloca_address_space {
            return Some("the address space of the stack".into());
        }
        if self.aggregates.0 != target.aggregates.0 {
            return Some("the alignment of aggregates".into());
        }
        for &(space, own) in &self.pointers {
            let other = target.pointer(space);
            let same =
                (own.bits, own.index_bits, own.alignments.0) == (other.bits, other.index_bits, other.alignments.0);
            if !same && !tolerance.address_spaces.contains(&space) {
                return Some(format!("the pointers of address space {space}"));
            }
        }
        type Lookup = fn(&DataLayout, u32) -> Alignments;
        let kinds: [(&str, &[_], &[_], Lookup); 3] = [
            ("integers", &self.integers, &target.integers, Self::integer_alignments),
            ("floats", &self.floats, &target.floats, Self::float_alignments),
            ("vectors", &self.vectors, &target.vectors, |layout, bits| layout.vector_alignments(bits.into())),
        ];
        kinds.into_iter().find_map(|(kind, own, other, lookup)| {
            let compared = |&bits: &u32| bits <= 64 || (get(own, bits).is_some() && get(other, bits).is_some());
            let mut widths = own.iter().chain(other).map(|entry| entry.0).filter(compared);
            let bits = widths.find(|&bits| lookup(self, bits).0 != lookup(target, bits).0)?;
            Some(format!("the alignment of {bits}-bit {kind}"))
        })
    }
}

/// Prints the string that the layout was parsed from.
impl fmt::Display for DataLayout {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
