//! The compatibility promise: no layout or constant in `released.txt` ever changes.
//!
//! The record has one line for each type that an interface reaches, and for each constant. With `TENON_RECORD=1` this
//! test adds the lines of what is new; it never rewrites one.

use std::{collections::BTreeSet, env, fs, path::Path};

use abi_stable::{
    StableAbi,
    type_layout::{TLData, TLFields, TypeLayout},
};
use tenon_abi::*;

type Layout = &'static TypeLayout;
type Lines = BTreeSet<String>;

fn fields(fields: TLFields, pending: &mut Vec<Layout>) -> String {
    let mut name = |layout: Layout| {
        pending.push(layout);
        layout.full_type().to_string()
    };
    let field = |field: abi_stable::type_layout::TLField| {
        let mut text = format!("{}: {}", field.name(), name(field.layout()));
        for function in field.function_range().iter() {
            let parameters: Vec<_> = function.param_type_layouts.iter().map(|layout| name(layout())).collect();
            let result = function.return_type_layout().map_or("()".into(), |layout| name(layout()));
            text +=
                &format!(" fn({}) -> {result} {:?}", parameters.join(", "), &function.paramret_lifetime_indices[..]);
        }
        text
    };
    fields.iter().map(field).collect::<Vec<_>>().join("; ")
}

/// Describes every type that `roots` reach.
fn layouts(mut pending: Vec<Layout>) -> Lines {
    let (mut lines, mut seen) = (Lines::new(), BTreeSet::new());
    while let Some(layout) = pending.pop() {
        if !seen.insert(layout.get_utypeid()) {
            continue;
        }
        let contents = match layout.data() {
            TLData::Struct { fields: own } | TLData::Union { fields: own } => fields(own, &mut pending),
            TLData::PrefixType(prefix) => fields(prefix.fields, &mut pending),
            TLData::Enum(own) => format!("{} {}", own.variant_names, fields(own.fields, &mut pending)),
            _ => String::new(),
        };
        let phantoms = fields(layout.phantom_fields(), &mut pending);
        // A host accepts any version of a type's crate that has the same first number, or for 0.x, the same two.
        let (package, version) = layout.package_and_version();
        let version: Vec<_> = version.as_str().split('.').take(if version.starts_with("0.") { 2 } else { 1 }).collect();
        let (name, size, alignment) = (layout.full_type(), layout.size(), layout.alignment());
        let origin = if package.starts_with("tenon") || package == "abi_stable" {
            format!(" of {package} {}", version.join("."))
        } else {
            String::new()
        };
        let tag = layout.tag().to_string().split_whitespace().collect::<String>();
        lines.insert(format!(
            "type {name}{origin}, size {size}, align {alignment}, {tag} {{{contents}}} {{{phantoms}}}"
        ));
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
        Action Attribute CallFlags Condition ConstraintKind Declaration Flags FrameFlags GlobalKind Linkage OperandKind
        Ordering ParameterFlags Properties RelocationFlags Scope SectionFlags Setting SlotKind StyleFlags SymbolFlags
        SymbolKind ThreadLocalModel Traits UnwindRule
    }
    // These also pin how facts are packed into numbers.
    let (value, class) = (Value(1), RegisterClass(2));
    let access = Access::new(Type::I16, 8).in_space(3).atomic(Ordering::RELEASE, Scope::SINGLE_THREAD);
    let node = Node::new(Opcode::MEMCPY, Type::VOID, []).with_access(access);
    let parts = |operand: Operand| (operand.kind.0, operand.tag, operand.detail, operand.id, operand.value);
    values! {
        ENTRY_SYMBOL, MANIFEST_SECTION, FAULT, Entry::MAGIC, size_of::<Entry>(),
        std::mem::offset_of!(Entry, layout), std::mem::offset_of!(Entry, root),
        LowerBox::ID, LegalizeBox::ID, SelectBox::ID, EmitBox::ID, EncodeBox::ID,
        Value::NONE.0, Register::NONE.0, RegisterClass::NONE.0, Symbol::NONE.0, Opcode::FIRST_TARGET.0,
        Instruction::FIRST_HOST.0, Instruction::COPY.0, Instruction::UNDEFINED.0, Instruction::LABEL.0,
        Instruction::LIVE_IN.0, Instruction::SPILL.0, Instruction::RELOAD.0, Instruction::PROLOGUE.0,
        Instruction::EPILOGUE.0, Instruction::UNWIND.0,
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
    let roots =
        [Root::LAYOUT, LowerBox::LAYOUT, LegalizeBox::LAYOUT, SelectBox::LAYOUT, EmitBox::LAYOUT, EncodeBox::LAYOUT];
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

/// The methods of an interface, and the fields of a structure, are a part of the record.
#[test]
fn a_change_within_a_type_shows() {
    let current = list(current().iter());
    for detail in ["returns_directly: ", "operand_count: u32", "reserve_outgoing: ", "pushed_bytes: u8"] {
        assert!(current.contains(detail), "{detail}");
    }
}
