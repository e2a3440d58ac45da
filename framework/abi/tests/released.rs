//! The compatibility promise: no layout or constant in `released.txt` ever changes.
//!
//! The record has one line for each type that an interface reaches, and for each constant. With `TENON_RECORD=1` this
//! test adds the lines of what is new; it never rewrites one.

use std::{collections::BTreeSet, env, fs, path::Path};

use abi_stable::{
    StableAbi,
    std_types::UTypeId,
    type_layout::{TLData, TLField, TLFields, TLFunction, TypeLayout},
};
use tenon_abi::*;

type Layout = &'static TypeLayout;
type Lines = BTreeSet<String>;

fn is_own(layout: Layout) -> bool {
    layout.package() == "tenon-abi"
}

/// All that a host compares of a type, with the types within it as `name` gives them.
fn describe(layout: Layout, name: &mut dyn FnMut(Layout) -> String) -> String {
    let mut fields = |fields: TLFields| {
        let field = |field: TLField| {
            let function = |function: TLFunction| {
                let parameters: Vec<_> = function.param_type_layouts.iter().map(|layout| name(layout())).collect();
                let result = function.return_type_layout().map_or("()".into(), |layout| name(layout()));
                format!("fn({}) -> {result} {:?} ", parameters.join(", "), &function.paramret_lifetime_indices[..])
            };
            let functions: String = field.function_range().iter().map(function).collect();
            format!("{}: {functions}{}; ", field.name(), name(field.layout()))
        };
        fields.iter().map(field).collect::<String>()
    };
    let contents = match layout.data() {
        TLData::Struct { fields: own } | TLData::Union { fields: own } => fields(own),
        TLData::PrefixType(prefix) => fields(prefix.fields),
        TLData::Enum(own) => format!("{} {}", own.variant_names, fields(own.fields)),
        _ => String::new(),
    };
    let (phantoms, tag) =
        (fields(layout.phantom_fields()), layout.tag().to_string().split_whitespace().collect::<String>());
    // Any version of a type's crate will do that has the same first number, or for 0.x, the same two.
    let version = layout.package_version().to_string();
    let version = version.split('.').take(if version.starts_with("0.") { 2 } else { 1 }).collect::<Vec<_>>().join(".");
    let (size, alignment) = (layout.size(), layout.alignment());
    format!(
        "{} of {} {version}, size {size}, align {alignment}, tag {tag} {{ {contents}{phantoms}}}",
        layout.full_type(),
        layout.package()
    )
}

/// Describes a type of another crate in full, down to the boundary's own types, which it adds to `own`.
fn expand(layout: Layout, seen: &mut Vec<UTypeId>, own: &mut Vec<Layout>) -> String {
    if let Some(position) = seen.iter().position(|&id| id == layout.get_utypeid()) {
        return position.to_string();
    }
    seen.push(layout.get_utypeid());
    if is_own(layout) {
        own.push(layout);
        return layout.name().into();
    }
    describe(layout, &mut |inner| expand(inner, seen, own))
}

/// A type's name. That of a container does not tell what it holds, so a digest of its whole description follows.
fn short_name(layout: Layout, pending: &mut Vec<Layout>) -> String {
    let mut own = Vec::new();
    let description = expand(layout, &mut Vec::new(), &mut own);
    pending.extend(&own);
    if is_own(layout) || matches!(layout.data(), TLData::Primitive(_)) && description.ends_with("{ }") {
        return layout.full_type().to_string();
    }
    let digest = description.bytes().fold(0_u32, |digest, byte| digest.wrapping_mul(31).wrapping_add(byte.into()));
    format!("{}<{}>#{digest:08x}", layout.name(), own.iter().map(|own| own.name()).collect::<Vec<_>>().join(", "))
}

/// Describes each of the boundary's own types that `pending` reach.
fn layouts(mut pending: Vec<Layout>) -> Lines {
    let (mut lines, mut seen) = (Lines::new(), BTreeSet::new());
    while let Some(layout) = pending.pop() {
        if seen.insert(layout.get_utypeid()) {
            lines.insert(format!("type {}", describe(layout, &mut |inner| short_name(inner, &mut pending))));
        }
    }
    lines
}

fn constants() -> Lines {
    let mut lines = Lines::new();
    macro_rules! sets {
        ($($set:ident)*) => {
            $(lines.extend($set::NAMED.iter().map(|(name, value)| format!("{}::{name} = {}", stringify!($set), value.0)));)*
        };
    }
    macro_rules! values {
        ($($value:expr,)*) => {
            $(lines.insert(format!("{} = {:?}", stringify!($value), $value));)*
        };
    }
    sets! {
        Action Attribute CallFlags Condition ConstraintKind Declaration Family Flags FrameFlags GlobalKind Linkage
        OperandKind Ordering ParameterFlags Properties RelocationFlags Scope SectionFlags Setting SlotKind StyleFlags
        SymbolFlags SymbolKind ThreadLocalModel Traits UnwindFact UnwindRule
    }
    // These also pin how facts are packed into numbers.
    let (value, class) = (Value(1), RegisterClass(2));
    let access = Access::new(Type::I16, 8).in_space(3).atomic(Ordering::RELEASE, Scope::SINGLE_THREAD);
    let node = Node::new(Opcode::MEMCPY, Type::VOID, []).with_access(access);
    let parts = |operand: Operand| (operand.kind.0, operand.tag, operand.detail, operand.id, operand.value);
    values! {
        ENTRY_SYMBOL, MANIFEST_SECTION, FAULT, key::RESERVED, Entry::MAGIC, size_of::<Entry>(),
        std::mem::offset_of!(Entry, layout), std::mem::offset_of!(Entry, root),
        LowerBox::ID, LegalizeBox::ID, SelectBox::ID, EmitBox::ID, EncodeBox::ID, HonourBox::ID, StateService::ID,
        RelaxService::ID, AssembleService::ID, FinishBox::ID, DwarfBox::ID, Instruction::ALIGN.0,
        RelocateBox::ID, Reach::DIRECT.0, Reach::TABLE.0, Reach::CALL.0,
        Value::NONE.0, Register::NONE.0, RegisterClass::NONE.0, Symbol::NONE.0, Opcode::FIRST_TARGET.0,
        Instruction::FIRST_HOST.0, Instruction::COPY.0, Instruction::UNDEFINED.0, Instruction::LABEL.0,
        Instruction::LIVE_IN.0, Instruction::SPILL.0, Instruction::RELOAD.0, Instruction::PROLOGUE.0,
        Instruction::EPILOGUE.0, Instruction::UNWIND.0, Attribute::FIRST_TARGET.0,
        Type::VOID.0, Type::TUPLE.0, Type::integer(33).0, Type::I32.vector(13).0, Type::F16.0, Type::BF16.0,
        Type::F32.0, Type::F64.0, Type::F128.0, Type::DOUBLE_DOUBLE.0, Type::F80.0,
        Symbol::new(SymbolKind::LABEL, 7).0, (node.extra, node.immediate), node.with_source(access).extra,
        parts(Operand::read(value, class)), parts(Operand::write(value, class).fixed(Register(3))),
        parts(Operand::tied(value, class, 4)), parts(Operand::allocated(Register(3), class, true)),
        parts(Operand::symbol(Symbol(5), 6).modified(7).tagged(8)),
    }
    let operation = |&(name, opcode): &(&str, Opcode)| {
        format!("Opcode::{name} = {}, {:?}, traits {}", opcode.0, opcode.shape(), opcode.traits().0)
    };
    lines.extend(Opcode::NAMED.iter().map(operation));
    lines
}

fn current() -> Lines {
    let roots = [
        Root::LAYOUT,
        LowerBox::LAYOUT,
        LegalizeBox::LAYOUT,
        SelectBox::LAYOUT,
        EmitBox::LAYOUT,
        EncodeBox::LAYOUT,
        HonourBox::LAYOUT,
        FinishBox::LAYOUT,
        DwarfBox::LAYOUT,
        RelocateBox::LAYOUT,
        StateService::LAYOUT,
        RelaxService::LAYOUT,
        AssembleService::LAYOUT,
    ];
    &layouts(roots.into()) | &constants()
}

fn list<'a>(lines: impl Iterator<Item = &'a String>) -> String {
    lines.map(|line| format!("{line}\n")).collect()
}

#[test]
fn nothing_that_was_released_has_changed() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released.txt");
    let (recorded, current): (Lines, _) =
        (fs::read_to_string(&path).unwrap().lines().map(String::from).collect(), current());
    let (gone, new) = (list(recorded.difference(&current)), list(current.difference(&recorded)));
    assert!(gone.is_empty(), "released plugins rely on these, so add a new interface instead:\n{gone}\nnew:\n{new}");
    if env::var_os("TENON_RECORD").is_some() {
        fs::write(&path, list(current.iter())).unwrap();
    } else {
        assert!(new.is_empty(), "add these to the record with `TENON_RECORD=1 cargo test -p tenon-abi`:\n{new}");
    }
}

#[test]
fn the_record_has_every_set_and_interface() {
    let current = list(current().iter());
    let mut count = 0;
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let text = fs::read_to_string(entry.unwrap().path()).unwrap();
        let sets = text
            .split("_set! {")
            .skip(1)
            .filter_map(|set| set.lines().skip(1).map(str::trim).find(|line| !line.starts_with("///")));
        let sets = sets.map(|header| format!("\n{}::", header.split('(').next().unwrap()));
        let traits = text.split("#[sabi_trait]\npub trait ").skip(1);
        let traits = traits.map(|rest| format!("\ntype {}_TO<", rest.split([':', ' ']).next().unwrap()));
        for start in sets.chain(traits) {
            assert!(current.contains(&start), "this test's lists lack {start}");
            count += 1;
        }
    }
    assert!(count > 30);
}

#[test]
fn a_change_of_a_method_or_within_a_container_shows() {
    use abi_stable::std_types::{ROption, RSlice};
    let names = [
        <RSlice<'_, u32>>::LAYOUT,
        <RSlice<'_, i32>>::LAYOUT,
        <Outcome<ROption<u8>>>::LAYOUT,
        <Outcome<ROption<i8>>>::LAYOUT,
    ];
    assert_eq!(names.map(|layout| short_name(layout, &mut Vec::new())).into_iter().collect::<Lines>().len(), 4);
    let current = list(current().iter());
    for detail in ["returns_directly: fn(", "operand_count: u32", "reserve_outgoing: fn("] {
        assert!(current.contains(detail), "{detail}");
    }
}
