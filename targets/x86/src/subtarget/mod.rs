//! What the options choose, and the facts that the host needs about the machine.

mod features;

use tenon_sdk::{Description, Options, Result, Setting, Target, Type};

pub(crate) use self::features::Feature;
use self::features::Features;
use crate::operands::class_of;
use crate::table::{TABLE, register, set};

/// An x86-64 subtarget.
#[derive(Clone, Debug)]
pub struct X86 {
    features: Features,
    pub(crate) is_position_independent: bool,
}

/// The vector types of so many bits.
pub(crate) const fn vectors(bits: u32) -> [Type; 6] {
    let mut types = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];
    let mut position = 0;
    while position < types.len() {
        types[position] = types[position].vector(bits / types[position].bits());
        position += 1;
    }
    types
}

impl X86 {
    #[inline]
    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.features.has(feature)
    }

    /// The vector types that a register holds.
    pub(crate) fn vector_types(&self) -> Vec<Type> {
        vectors(128).into_iter().chain(vectors(256).into_iter().filter(|_| self.has(Feature::Avx))).collect()
    }
}

impl Target for X86 {
    fn new(options: &Options<'_>) -> Result<Self> {
        let features = Features::chosen(options);
        if !features.has(Feature::Sse2) {
            return Err("the x86 target needs SSE2, which is switched off".into());
        }
        Ok(Self { features, is_position_independent: options.position_independent() })
    }

    fn honours(&self) -> Option<Vec<&'static str>> {
        Some(vec!["fastcc", "coldcc", "x86_64_sysvcc"])
    }

    fn describe(&self, description: &mut Description<'_>) {
        self.describe_table(description);
        self.describe_assembly(description);
        description.data_layout("e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128", &[]);
        description.reserve(&[register::RSP]);
        description.callee_saved(TABLE.set(set::PRESERVED));
        description.access_alignment(Type::I16, 1);
        crate::select::COMBINED.into_iter().for_each(|opcode| description.combine(opcode));
        for ty in [Type::I32, Type::I64, Type::F32, Type::F64].into_iter().chain(self.vector_types()) {
            description.register_type(ty, class_of(ty));
            description.access_alignment(ty, 1);
        }
        for (setting, value) in [
            (Setting::RUNTIME_LIBRARY, 1),
            (Setting::SINCOS, 1),
            (Setting::LONG_DOUBLE, Type::F80.0.into()),
            (Setting::SPLIT_BRANCHES, 1),
            (Setting::INDEXED_ADDRESSES, 1),
            (Setting::CALLEE_SAVED_COST, 50),
            (Setting::LOOP_ALIGNMENT, 16),
        ] {
            description.set(setting, value);
        }
    }
}
