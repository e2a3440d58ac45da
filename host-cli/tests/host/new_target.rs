//! `host new-target`, and the tutorial that starts from it.

use std::{env, fs, os::unix::fs::symlink, path::Path};

use crate::{Folder, fails_saying, output_of, succeeds};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const SDK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../plugin-sdk");

#[test]
fn the_crate_is_named_after_its_folder() {
    let folder = Folder::new();
    for (path, package, library) in
        [("My-CPU", "my-cpu", "my_cpu"), ("deep/er/6502/", "target-6502", "target_6502"), ("a b.c", "a-b-c", "a_b_c")]
    {
        succeeds(folder.host(&[], &["new-target", path, "--sdk", SDK]));
        let cargo: toml::Table = folder.read(&format!("{path}/Cargo.toml")).parse().unwrap();
        assert_eq!((&cargo["package"]["name"], &cargo["lib"]["name"]), (&package.into(), &library.into()));
        assert!(folder.read(&format!("{path}/manifest.toml")).contains(&format!("\"{library}-unknown-linux-gnu\"")));
    }
}

#[test]
fn the_sdk_is_a_folder_or_a_url() {
    let folder = Folder::new();
    symlink(SDK, folder.path("near")).unwrap();
    let rules = fs::canonicalize(SDK).unwrap().join("rules");
    for (name, source, key, place) in [
        ("a", "near", "path", rules.to_str().unwrap()),
        ("b", "https://example.org/tenon.git", "git", "https://example.org/tenon.git"),
        ("c", "git@example.org:us/tenon", "git", "ssh://git@example.org/us/tenon"),
    ] {
        succeeds(folder.host(&[], &["new-target", name, "--sdk", source]));
        let cargo: toml::Table = folder.read(&format!("{name}/Cargo.toml")).parse().unwrap();
        assert_eq!(cargo["build-dependencies"]["tenon-rules"][key].as_str(), Some(place));
    }
}

#[test]
fn nothing_is_overwritten_or_half_written() {
    let folder = Folder::new();
    folder.write("file", "kept");
    fails_saying(folder.host(&[], &["new-target", ".", "--sdk", SDK]), &["not empty"]);
    fails_saying(folder.host(&[], &["new-target", "file", "--sdk", SDK]), &["file"]);
    fails_saying(folder.host(&[], &["new-target", "+++", "--sdk", SDK]), &["a letter or a digit"]);
    fails_saying(folder.host(&[], &["new-target", "toy", "--sdk", "absent"]), &["--sdk absent"]);
    fails_saying(folder.host(&[], &["new-target", "toy", "--sdk", "."]), &["plugin-sdk folder"]);
    assert_eq!((fs::read_dir(folder.path("")).unwrap().count(), folder.read("file")), (1, "kept".into()));
}

/// Does what each code block of the tutorial says, by the words after its opening fence.
#[test]
fn the_tutorial_works_as_written() {
    let (folder, mut printed) = (Folder::new(), String::new());
    // The crate lies within another workspace, and builds offline, unoptimized, into a folder that lasts.
    let builds = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial");
    fs::create_dir_all(&builds).unwrap();
    folder.write("Cargo.toml", "[workspace]");
    symlink(CHECKOUT, folder.path("tenon")).unwrap();
    let host = Path::new(env!("CARGO_BIN_EXE_host")).parent().unwrap();
    let path = format!("{}:{}", host.display(), env::var("PATH").unwrap());

    let page = fs::read_to_string(format!("{CHECKOUT}/docs/tutorial.md")).unwrap();
    for block in page.split("```").skip(1).step_by(2) {
        let (words, text) = block.split_once('\n').unwrap();
        let is_started = folder.path("toy").exists();
        match words.split(' ').collect::<Vec<_>>()[..] {
            ["sh"] | ["sh", "fails"] => {
                let mut command = folder.command("sh", &["-ec", text]);
                command.current_dir(folder.path(if is_started { "toy" } else { "" })).env("PATH", &path);
                command.env("CARGO_NET_OFFLINE", "true").env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
                let output = output_of(command.env_remove("CARGO_TARGET_DIR"));
                printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
                assert_eq!(output.status.success(), words == "sh", "{text}{printed}");
                if !is_started {
                    fs::copy(format!("{CHECKOUT}/Cargo.lock"), folder.path("toy/Cargo.lock")).unwrap();
                    symlink(&builds, folder.path("toy/target")).unwrap();
                }
            }
            ["text", "output"] => {
                let missing =
                    text.lines().flat_map(|line| line.split("...")).find(|part| !printed.contains(part.trim()));
                assert_eq!(missing, None, "{printed}");
            }
            [_, "in", file] => assert!(folder.read(&format!("toy/{file}")).contains(text), "{file} lacks {text}"),
            [_, "append", file] => {
                let file = format!("toy/{file}");
                folder.write(&file, if folder.path(&file).exists() { folder.read(&file) + text } else { text.into() });
            }
            ["diff", file] => {
                let file = format!("toy/{file}");
                let [old, new] = ['+', '-'].map(|other| {
                    text.lines()
                        .filter(|line| !line.starts_with(other))
                        .map(|line| format!("{}\n", &line[1..]))
                        .collect::<String>()
                });
                assert!(folder.read(&file).contains(&old), "{file} lacks {old}");
                folder.write(&file, folder.read(&file).replacen(&old, &new, 1));
            }
            _ => panic!("a block marked `{words}` would go untested"),
        }
    }
    assert!(!printed.is_empty());

    // Its rules name no address space, and must not take a load from any but the first.
    folder.write("far.ll", "define i64 @f(ptr addrspace(256) %p) { %x = load i64, ptr addrspace(256) %p ret i64 %x }");
    fails_saying(
        folder.host(&[], &["--load", "toy/target/release/libtoy.so", "far.ll"]),
        &["addrspace(256)", "declares no"],
    );
}
