//! Sizes and offsets agree with LLVM's, and a module's layout is held against its target's.

use tenon_ir::{DataLayout, LayoutTolerance, Module};

use crate::{Random, assert_mentions, tool};

const BIG_ENDIAN: &str = "E-m:e-p:32:32-Fn32-i64:64-n32";
const GPU: &str = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64";

fn random_type(random: &mut Random, depth: u32) -> String {
    const SCALARS: &[&str] = &[
        "i1",
        "i8",
        "i24",
        "i33",
        "i64",
        "i96",
        "i200",
        "half",
        "double",
        "fp128",
        "x86_fp80",
        "ptr",
        "ptr addrspace(6)",
    ];
    let scalar = SCALARS[random.below(SCALARS.len())];
    let kind = random.below(if depth == 0 { 2 } else { 6 });
    let count = random.below(5);
    let mut members = |count| (0..count).map(|_| random_type(random, depth - 1)).collect::<Vec<_>>().join(", ");
    match kind {
        0 => scalar.into(),
        1 => format!("<{} x {scalar}>", count + 1),
        2 => format!("[{count} x {}]", members(1)),
        3 => format!("<{{ {} }}>", members(count)),
        _ => format!("{{ {} }}", members(count)),
    }
}

#[test]
fn sizes_and_offsets_agree_with_llvm() {
    let mut random = Random(7);
    for layout in [BIG_ENDIAN, GPU, "e", "e-p:16:8-i32:16-f64:32-f80:32-v128:64-a:32"] {
        let mut text = format!("target datalayout = \"{layout}\"\n");
        for index in 0..100 {
            let ty = format!("{{ i8, {} }}", random_type(&mut random, 3));
            text += &format!("@type{index} = external global {ty}\n");
            for (name, indices) in [("size", "i32 1"), ("offset", "i32 0, i32 1")] {
                text += &format!(
                    "@{name}{index} = global i16 ptrtoint (ptr getelementptr ({ty}, ptr null, {indices}) to i16)\n"
                );
            }
        }
        let folded = tool("opt-22 -passes=globalopt -S", &text);
        let folded = Module::read("folded", &folded).unwrap();
        let module = Module::read("input", text.as_bytes()).unwrap();
        for index in 0..100 {
            let find = |module: &Module<'_>, name| module.find_global(format!("{name}{index}").as_bytes()).unwrap();
            let expected = |name| folded.view().unsigned(folded.global(find(&folded, name)).variable()?.initializer?);
            let (view, ty) = (module.view(), module.global(find(&module, "type")).value_type);
            let found = (Some(view.allocation_size(ty) & 0xffff), Some(view.field_offsets(ty)[1]));
            assert_eq!(found, (expected("size"), expected("offset")), "{} in {layout}", view.display_type(ty));
        }
    }
}

fn retarget(stated: &str, target: &str, address_spaces: &[u32]) -> Result<u64, String> {
    let source = format!("target datalayout = \"{stated}\"\n@g = external global {{ i8, ptr addrspace(3) }}");
    let mut module = Module::read("input", source.as_bytes()).unwrap();
    let target = DataLayout::parse(target).unwrap();
    module.set_target_layout(&target, LayoutTolerance { address_spaces }).map_err(|error| error.to_string())?;
    Ok(module.view().allocation_size(module.globals()[0].value_type))
}

#[test]
fn a_module_without_a_layout_takes_its_targets() {
    assert_eq!(retarget("", BIG_ENDIAN, &[]), Ok(8));
    assert_eq!(retarget("", GPU, &[]), Ok(16));
}

#[test]
fn older_spellings_of_a_layout_pass() {
    let long =
        "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-n16:32:64";
    for stated in [long, "e-i64:64-v16:16-v32:32-n16:32:64"] {
        assert_eq!(retarget(stated, GPU, &[]), Ok(16));
    }
}

#[test]
fn a_contradiction_shows_both_layouts() {
    for (stated, subject) in
        [("E-i64:64", "byte order"), ("e-p3:32:32-i64:64", "address space 3"), ("e", "64-bit integers")]
    {
        let error = retarget(stated, GPU, &[]).unwrap_err();
        [subject, stated, GPU].into_iter().for_each(|part| assert_mentions(&error, part));
    }
    assert_eq!(retarget("e-p3:32:32-i64:64", GPU, &[3]), Ok(16));
}
