//! Debug information, as DWARF.
//!
//! A worker makes an [`Outline`] of its function's final code, with the lines, the scopes and where each variable is, and
//! encodes that once the code has its addresses. It also encodes the types and declarations that it is the first to name.
//! What only the whole module decides, such as an offset or a file's number, is left as a hole. [`DebugInfo::join`] lays out
//! what each unit needs in the order in which its functions name it, so the output does not depend on who encoded what.

mod entries;
mod expression;
mod function;
mod heads;
mod join;
mod lines;
mod outline;
mod shapes;
mod stream;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use function::{Addresses, FunctionDebug};
pub use gimli::SectionId;
pub use join::{Field, Reference, Referent, Section};
pub use lines::Files;
pub use outline::{Outline, Row};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tenon_ir::{self as ir, EmissionKind, GlobalId, MetadataId, Module, NodeKind};

use crate::heads::Heads;
use crate::outline::OutlineMemory;
use crate::shapes::Shapes;
use crate::stream::{Batch, WriterMemory};

/// Whether the distance between two offsets is final, if the linker may delete bytes at the sorted `relaxable` ones.
#[inline]
pub fn is_rigid(relaxable: &[u64], first: u64, second: u64) -> bool {
    let next = relaxable.partition_point(|&offset| offset < first.min(second));
    relaxable.get(next).is_none_or(|&offset| offset >= first.max(second))
}

/// What the output is, and what the target can do in it.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// It is an object. Otherwise only the assembler knows offsets.
    pub is_object: bool,
    /// It is text in a syntax of the target's own.
    pub has_own_syntax: bool,
    /// Functions have unwind records, whose frame address can serve as the frame base.
    pub has_unwind_records: bool,
    /// The target can write the offset of a thread-local variable.
    pub has_thread_offsets: bool,
    /// Another compiler reads the output, so that it has only the plainest DWARF: version 2, without lists or a table of
    /// strings. A function's locals lie at a symbol, in the address space with this number.
    pub frame_space: Option<u32>,
    /// The address class of each address space, as far as it has one.
    pub address_classes: Vec<(u32, u8)>,
}

/// How the sections are encoded.
#[derive(Clone, Copy)]
struct Format {
    version: u16,
    address_size: u8,
    is_big_endian: bool,
}

/// Things that threads hand in, and take out again.
struct Pool<T>(Mutex<Vec<T>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Pool<T> {
    fn lock(&self) -> MutexGuard<'_, Vec<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One place of a global variable: its global if it has one, and its expression.
type GlobalPlace = (Option<GlobalId>, Option<MetadataId>);

/// The debug information of one module. All workers share it.
pub struct DebugInfo<'m> {
    module: &'m Module<'m>,
    output: Output,
    format: Format,
    /// The compile units that ask for anything, in order.
    units: Vec<(MetadataId, EmissionKind)>,
    unit_numbers: FxHashMap<MetadataId, usize>,
    /// Whether the output defines each global.
    is_defined: Vec<bool>,
    globals: FxHashMap<MetadataId, SmallVec<[GlobalPlace; 1]>>,
    /// A bit for each node, which is set by the worker that will encode it.
    claimed: Vec<AtomicU64>,
    batches: Pool<Batch>,
    shapes: Shapes,
    /// What the workers reuse from function to function.
    heads: Pool<Heads>,
    outline_memory: Pool<OutlineMemory>,
    writer_memory: Pool<WriterMemory>,
}

impl<'m> DebugInfo<'m> {
    /// `None` if the module asks for no debug information.
    pub fn new(module: &'m Module<'m>, mut output: Output, is_defined: impl Fn(GlobalId) -> bool) -> Option<Self> {
        let (mut decoder, mut units, mut unit_numbers) = (module.decoder(), Vec::new(), FxHashMap::default());
        let mut places = Vec::new();
        for id in module.named_metadata("llvm.dbg.cu") {
            let Some(unit) = decoder.node(id).filter(|node| node.kind == NodeKind::CompileUnit) else { continue };
            let kind = EmissionKind::ALL.get(unit.number(ir::Field::EmissionKind) as usize);
            if let Some(&kind) = kind.filter(|&&kind| kind != EmissionKind::NoDebug && !unit_numbers.contains_key(&id))
            {
                unit_numbers.insert(id, units.len());
                units.push((id, kind));
                let listed = unit.reference(ir::Field::Globals).map_or_else(Vec::new, |list| decoder.elements(list));
                places.extend(listed.into_iter().flatten().map(|node| (None, node)));
            }
        }
        units.first()?;
        let is_defined: Vec<_> = module.global_ids().map(is_defined).collect();
        let attached = module.debug_attachments().iter().filter(|(global, _)| is_defined[global.index()]);
        let mut globals = FxHashMap::<_, SmallVec<_>>::default();
        for (global, node) in attached.map(|&(global, node)| (Some(global), node)).chain(places) {
            let Some(node) = decoder.node(node) else { continue };
            let Some(variable) = node.reference(ir::Field::Entity) else { continue };
            globals.entry(variable).or_default().push((global, node.reference(ir::Field::Value)));
        }
        let layout = module.layout();
        output.frame_space.take_if(|_| units.iter().all(|unit| unit.1 != EmissionKind::FullDebug));
        let version = match module.integer_flag("Dwarf Version") {
            _ if output.frame_space.is_some() => 2,
            Ok(Some(5..)) => 5,
            _ => 4,
        };
        let format =
            Format { version, address_size: (layout.pointer_bits(0) / 8) as u8, is_big_endian: layout.is_big_endian() };
        let claimed = (0..=module.metadata_limit() / 64).map(|_| AtomicU64::new(0)).collect();
        Some(Self {
            module,
            output,
            format,
            units,
            unit_numbers,
            is_defined,
            globals,
            claimed,
            batches: Pool::default(),
            shapes: Shapes::default(),
            heads: Pool::default(),
            outline_memory: Pool::default(),
            writer_memory: Pool::default(),
        })
    }

    /// Whether it has variables for a target that has an [`Output::frame_space`].
    pub fn is_for_another_compiler(&self) -> bool {
        self.output.frame_space.is_some()
    }

    /// Whether the sections include the line tables. Otherwise the assembler makes one, which cannot serve several units.
    pub fn has_line_tables(&self) -> bool {
        self.output.is_object || self.units.len() > 1 && !self.output.has_own_syntax
    }

    /// The number of the unit that a subprogram names, and how much that asks for.
    fn unit_of(&self, subprogram: &tenon_ir::DebugNode) -> Option<(usize, EmissionKind)> {
        let number = *self.unit_numbers.get(&subprogram.reference(ir::Field::Unit)?)?;
        Some((number, self.units[number].1))
    }

    /// Says whether the caller is the first to ask, and so must encode the node.
    #[inline]
    fn claim(&self, id: MetadataId) -> bool {
        let bit = 1 << (id.index() % 64);
        self.claimed.get(id.index() / 64).is_some_and(|word| {
            word.load(Ordering::Relaxed) & bit == 0 && word.fetch_or(bit, Ordering::Relaxed) & bit == 0
        })
    }

    /// The caller hands them back when it is done.
    fn take_heads(&self) -> Heads {
        let heads = self.heads.lock().pop();
        heads.unwrap_or_else(|| Heads::new(self.module.metadata_limit()))
    }

    fn address_class(&self, space: u32) -> Option<u8> {
        self.output.address_classes.iter().find(|class| class.0 == space).map(|class| class.1)
    }
}
