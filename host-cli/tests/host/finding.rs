//! Where plugins are looked for, and the configuration file.

use std::{fs, os::unix::fs::symlink};

use crate::{COLLATZ, Folder, SAXPY, fails_saying, output_of, plugin, succeeds};

/// A folder with the shipped plugins in its `plugins`.
fn with_plugins() -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.path("plugins")).unwrap();
    for name in ["nvptx", "powerpc"] {
        symlink(plugin(name), folder.path(&format!("plugins/lib{name}.so"))).unwrap();
    }
    folder
}

#[test]
fn the_search_path_is_read_and_the_current_folder_is_not() {
    let folder = with_plugins();
    folder.write("plugins/libbroken.so", "text");
    let output = output_of(folder.host(&[], &[SAXPY, "-o", "out"]).env("TENON_PLUGIN_PATH", "absent:plugins"));
    let warning = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && warning.contains("warning: plugin plugins/libbroken.so"), "{warning}");

    let mut inside = folder.host(&[], &[SAXPY, "-o", "out"]);
    inside.env("TENON_PLUGIN_PATH", ":").current_dir(folder.path("plugins"));
    fails_saying(inside, &["loaded targets: none", "TENON_PLUGIN_PATH"]);

    fs::copy(plugin("nvptx"), folder.path("plugins/libtwin.so")).unwrap();
    let mut clashing = folder.host(&[], &[SAXPY, "-o", "out"]);
    clashing.env("TENON_PLUGIN_PATH", "plugins");
    fails_saying(clashing, &["error: plugin plugins/libtwin.so", "already provided"]);
}

#[test]
fn an_earlier_place_wins_and_only_the_needed_plugin_is_opened() {
    let folder = with_plugins();
    fs::copy(plugin("nvptx"), folder.path("own.so")).unwrap();
    folder.write("plain.ll", "define void @idle() {\n  ret void\n}\n");
    let mut command = folder.host(&[], &["-load", "own.so", "plain.ll"]);
    let output = output_of(command.env("TENON_PLUGIN_PATH", "plugins").env("LD_DEBUG", "files"));
    let opened = String::from_utf8(output.stderr).unwrap();
    assert!(opened.contains("own.so") && !opened.contains("libnvptx") && !opened.contains("libpowerpc"), "{opened}");
    assert!(folder.read("plain.s").contains(".target"));
}

#[test]
fn the_configuration_gives_plugins_and_defaults() {
    let folder = with_plugins();
    fs::create_dir(folder.path("etc")).unwrap();
    folder.write("etc/library.ll", "define i32 @answer() {\n  ret i32 4242\n}\n");
    folder.write(
        "etc/tenon.toml",
        r#"
        format = 1
        plugins = ["../plugins"]
        [target.nvptx64]
        mcpu = "sm_86"
        mattr = "+ptx83"
        link = ["library.ll"]
        target-option = ["nvptx-short-ptr"]
        [target.powerpc64le]
        relocation-model = "static"
        code-model = "medium"
        "#,
    );
    folder.write("ask.ll", "declare i32 @answer()\ndefine i32 @ask() {\n  %a = call i32 @answer()\n  ret i32 %a\n}\n");
    let configured =
        |flags: &[&str]| succeeds(folder.host(&[], &[&["--config=etc/tenon.toml", "-o=-"], flags].concat()));
    let ptx = configured(&["-march=nvptx64", "ask.ll"]);
    assert!(["sm_86", ".version 8.3", "4242"].iter().all(|word| ptx.contains(word)), "{ptx}");
    assert!(configured(&["-mcpu=sm_90", SAXPY]).contains("sm_90"));
    let flagged = succeeds(folder.host(&["powerpc"], &["-relocation-model=static", COLLATZ, "-o=-"]));
    assert_eq!(configured(&[COLLATZ]), flagged);
}

#[test]
fn a_mistake_in_the_configuration_is_named_with_its_line() {
    let folder = with_plugins();
    for (text, words) in [
        ("\nplugin = []", &["tenon.toml:2", "`plugin`", "`plugins`"][..]),
        ("plugins = ['plugins']\n[target.nvptx64]\n\ncpu = 'sm_80'", &["tenon.toml:4", "`cpu`", "`mcpu`"]),
        ("plugins = ['plugins']\n\n[target.nvtpx64]", &["tenon.toml:3", "nvtpx64", "nvptx64"]),
        ("[target.powerpc]\ncode-model = 'huge'", &["tenon.toml:2", "huge"]),
        ("format = 2", &["tenon.toml:1", "format 2"]),
        ("plugins = [", &["tenon.toml:1"]),
        ("plugins = ['absent.so']", &["absent.so", "No such file"]),
    ] {
        folder.write("tenon.toml", text);
        fails_saying(folder.host(&[], &["--config", "tenon.toml", SAXPY, "-o", "out"]), words);
    }
}
