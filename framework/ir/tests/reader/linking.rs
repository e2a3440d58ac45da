//! Linking takes what is needed, no more, and changes nothing in what it takes.

use tenon_ir::{Linkage, Module};

use crate::{LANGUAGE, assemble, assert_mentions, assert_same, libdevice, listed, listing};

fn link<'a>(main: &'a str, libraries: &[&'a [u8]]) -> tenon_ir::Result<Module<'a>> {
    let mut module = Module::read("main", main.as_bytes())?;
    let libraries = libraries.iter().map(|source| Module::read("library", source)).collect::<Result<Vec<_>, _>>()?;
    module.link(&libraries).map(|()| module)
}

fn linked(main: &str, libraries: &[&[u8]]) -> String {
    link(main, libraries)
        .and_then(|module| listing::list(&module, usize::MAX))
        .unwrap_or_else(|error| panic!("{error}"))
}

/// The lines that list one function's body.
fn body_of<'a>(listing: &'a str, name: &str) -> Vec<&'a str> {
    let lines = listing.lines().skip_while(|line| !line.starts_with(&format!("@{name} "))).skip(1);
    lines.take_while(|line| !line.starts_with(['@', '!'])).collect()
}

#[test]
fn only_what_is_needed_is_taken_and_it_is_internal() {
    let first =
        "define i8 @a() { %x = call i8 @b() \n ret i8 %x } \n define void @unused() { ret void } \n declare i8 @b()";
    let second = "define i8 @a() { ret i8 9 } \n define i8 @b() { call void @c() \n ret i8 2 } \n declare void @c()";
    let expected = "define internal i8 @a() { %x = call i8 @b() \n ret i8 %x }
                    define internal i8 @b() { call void @c() \n ret i8 2 } \n declare void @c()";
    assert_same(&linked("declare i8 @a()", &[first.as_bytes(), &assemble(second)]), &listed(expected));
}

#[test]
fn the_modules_own_definitions_win() {
    let library = b"define ptr @a() { ret ptr @b } \n @b = global i8 1";
    let expected = "@b = global i8 2 \n define internal ptr @a() { ret ptr @b }";
    assert_same(&linked("@b = global i8 2 \n declare ptr @a()", &[library]), &listed(expected));
}

#[test]
fn local_names_never_bind_across_modules() {
    let main = "@own = global i8 1 \n @outer = internal global i8 2 \n @pair = external global [2 x ptr]";
    let library = b"@own = internal global i8 3 \n @outer = external global i8
                    @pair = global [2 x ptr] [ptr @own, ptr @outer]";
    let expected = "@own = global i8 1 \n @outer.linked2 = internal global i8 2
                    @pair = internal global [2 x ptr] [ptr @own.linked1, ptr @outer]
                    @own.linked1 = internal global i8 3 \n @outer = external global i8";
    assert_same(&linked(main, &[library]), &listed(expected));
}

#[test]
fn bodies_come_through_unchanged() {
    let names = ["resolver", "arithmetic", "conversions", "memory", "jumps", "calls", "funclets"];
    let main: String = names.iter().map(|name| format!("declare void @{name}()\n")).collect();
    let main = format!("target datalayout = \"e-i64:64\"\n{main}");
    let library = LANGUAGE.replace("@0", "@zero");
    let original = listed(&library);
    for source in [library.clone().into_bytes(), assemble(&library)] {
        let listing = linked(&main, &[&source]);
        for name in names {
            assert!(body_of(&original, name).len() > 2);
            assert_eq!(body_of(&listing, name), body_of(&original, name));
        }
    }
}

#[test]
fn libdevice_supplies_a_sine() {
    let library = libdevice();
    let module = link("declare float @__nv_sinf(float)", &[&library]).unwrap();
    assert_eq!(module.globals()[0].linkage, Linkage::Internal);
    assert!(module.definitions().count() < 5);
    for global in module.globals().iter().filter(|global| global.is_declaration()) {
        assert!(global.is_reserved() || *global.name == *b"__nvvm_reflect", "{}", global.display_name());
    }
    let listing = listing::list(&module, usize::MAX).unwrap();
    assert_same(&body_of(&listing, "__nv_sinf").join("\n"), &body_of(&listed(&library), "__nv_sinf").join("\n"));
}

#[test]
fn mismatches_are_refused_in_the_librarys_name() {
    for (main, library, cause) in [
        ("declare void @a()", "@a = global i8 0", "a function on one side and a variable on the other"),
        ("@a = external global i8", "@a = addrspace(1) global i8 0", "another address space"),
        ("declare void @a()", "target datalayout = \"E\"", "byte order"),
        ("declare void @a()", "define void @a() { ret i8 0 }", "in @a: invalid `ret`"),
    ] {
        let error = link(main, &[library.as_bytes()]).err().expect(cause).to_string();
        assert!(error.starts_with("library:"), "{error}");
        assert_mentions(&error, cause);
    }
}
