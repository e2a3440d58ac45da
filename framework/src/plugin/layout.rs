//! Checks that a plugin's types have the layouts of the host's.
//!
//! `abi_stable`'s checker takes longer than compiling a small kernel does. So layouts are first compared for plain
//! equality, each pair of types once for the process, and only those that differ in any way are put to it.

use std::sync::{LazyLock, Mutex, PoisonError};

use abi_stable::{
    StableAbi,
    abi_stability::check_layout_compatibility,
    type_layout::{TLData, TLField, TLFields, TypeLayout},
};
use rustc_hash::FxHashSet;

type Layout = &'static TypeLayout;

/// The addresses of a host's layout and a plugin's. A plugin is never unloaded, so addresses are not reused.
type Pair = (usize, usize);

fn pair(ours: Layout, theirs: Layout) -> Pair {
    (std::ptr::from_ref(ours).addr(), std::ptr::from_ref(theirs).addr())
}

/// Checks that the plugin's `theirs` is the host's `T`.
pub(super) fn check_layout<T: StableAbi>(what: &str, theirs: Layout) -> Result<(), String> {
    static PASSED: LazyLock<Mutex<FxHashSet<Pair>>> = LazyLock::new(Mutex::default);
    let mut passed = PASSED.lock().unwrap_or_else(PoisonError::into_inner);
    let (mut pending, mut seen) =
        (vec![(T::LAYOUT, theirs)], FxHashSet::with_capacity_and_hasher(400, Default::default()));
    while let Some((ours, other)) = pending.pop() {
        if !std::ptr::eq(ours, other)
            && !passed.contains(&pair(ours, other))
            && seen.insert(pair(ours, other))
            && !is_equal(ours, other, &mut pending)
        {
            // Either order alone would let one side append.
            let outcome = check_layout_compatibility(T::LAYOUT, theirs)
                .and_then(|()| check_layout_compatibility(theirs, T::LAYOUT));
            if outcome.is_err() {
                return Err(format!(
                    "its {what} does not have the layout of this host's; rebuild it with a released SDK"
                ));
            }
            seen = FxHashSet::from_iter([pair(T::LAYOUT, theirs)]);
            break;
        }
    }
    passed.extend(seen);
    Ok(())
}

/// Compares two layouts one level deep, and adds the pairs of types within them to `pending`.
fn is_equal(ours: Layout, theirs: Layout, pending: &mut Vec<(Layout, Layout)>) -> bool {
    let outline = |layout: Layout| {
        let generics = layout.generics();
        let shape = (layout.size(), layout.alignment(), layout.repr_attr(), layout.is_nonzero());
        let checks = layout.extra_checks().map(|checks| checks.to_string());
        (layout.name(), shape, layout.tag(), generics.lifetime_count(), generics.const_params(), checks)
    };
    let mut fields = |ours: TLFields, theirs: TLFields| {
        ours.len() == theirs.len()
            && ours.iter().zip(theirs.iter()).all(|(ours, theirs)| is_same_field(&ours, &theirs, pending))
    };
    let origin = |layout: Layout| layout.item_info();
    outline(ours) == outline(theirs)
        && (origin(ours) == origin(theirs) || ours.package_and_version() == theirs.package_and_version())
        && fields(ours.phantom_fields(), theirs.phantom_fields())
        && match (ours.data(), theirs.data()) {
            (TLData::Opaque, TLData::Opaque) => true,
            (TLData::Primitive(ours), TLData::Primitive(theirs)) => ours == theirs,
            (TLData::Struct { fields: ours }, TLData::Struct { fields: theirs })
            | (TLData::Union { fields: ours }, TLData::Union { fields: theirs }) => fields(ours, theirs),
            (TLData::Enum(ours), TLData::Enum(theirs)) => {
                (ours.variant_names, ours.field_count, ours.discriminants)
                    == (theirs.variant_names, theirs.field_count, theirs.discriminants)
                    && ours.exhaustiveness.is_exhaustive()
                    && theirs.exhaustiveness.is_exhaustive()
                    && fields(ours.fields, theirs.fields)
            }
            (TLData::PrefixType(ours), TLData::PrefixType(theirs)) => {
                (ours.first_suffix_field, ours.conditional_prefix_fields, ours.accessible_fields)
                    == (theirs.first_suffix_field, theirs.conditional_prefix_fields, theirs.accessible_fields)
                    && fields(ours.fields, theirs.fields)
            }
            _ => false,
        }
}

fn is_same_field(ours: &TLField, theirs: &TLField, pending: &mut Vec<(Layout, Layout)>) -> bool {
    pending.push((ours.layout(), theirs.layout()));
    let functions = (ours.function_range(), theirs.function_range());
    (ours.name(), ours.lifetime_indices(), functions.0.len())
        == (theirs.name(), theirs.lifetime_indices(), functions.1.len())
        && functions.0.iter().zip(functions.1.iter()).all(|(ours, theirs)| {
            let [own, other] = [ours, theirs].map(|function| {
                function.param_type_layouts.iter().chain(function.return_type_layout()).map(|layout| layout())
            });
            pending.extend(own.zip(other));
            (
                ours.param_type_layouts.len(),
                ours.return_type_layout().is_some(),
                ours.paramret_lifetime_indices,
                ours.fn_qualifs,
            ) == (
                theirs.param_type_layouts.len(),
                theirs.return_type_layout().is_some(),
                theirs.paramret_lifetime_indices,
                theirs.fn_qualifs,
            )
        })
}
