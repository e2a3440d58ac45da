//! llc's ways of writing a command line: response files, and one dash or two before any option.

use std::{ffi::OsString, fs, os::unix::ffi::OsStringExt, path::Path};

use clap::Parser;

use crate::Result;

/// Deep enough for any build, and the end of a file that names itself.
const DEEPEST_RESPONSE_FILE: usize = 16;

/// Parses the words of a command line. It exits with a message if they are wrong, or ask for help.
pub fn parse<Arguments: Parser>(words: impl IntoIterator<Item = OsString>) -> Result<Arguments> {
    let (mut command, mut expanded) = (Arguments::command(), Vec::new());
    words.into_iter().try_for_each(|word| expand(word, 0, &mut expanded))?;
    respell(&command, &mut expanded);
    let parsed = command.try_get_matches_from_mut(expanded).and_then(|matches| Arguments::from_arg_matches(&matches));
    Ok(parsed.unwrap_or_else(|error| error.exit()))
}

/// Appends `word`, or for `@FILE` the words in the file, which are quoted as in a shell.
fn expand(word: OsString, depth: usize, words: &mut Vec<OsString>) -> Result<()> {
    let Some(name) = word.as_encoded_bytes().strip_prefix(b"@") else {
        words.push(word);
        return Ok(());
    };
    let name = OsString::from_vec(name.to_vec());
    let fault = |cause: &dyn std::fmt::Display| format!("response file {}: {cause}", Path::new(&name).display());
    if depth == DEEPEST_RESPONSE_FILE {
        return Err(fault(&format_args!("response files nest more than {DEEPEST_RESPONSE_FILE} deep")).into());
    }
    let text = fs::read_to_string(&name).map_err(|error| fault(&error))?;
    let inner = shell_words::split(&text.lines().collect::<Vec<_>>().join("\n")).map_err(|error| fault(&error))?;
    inner.into_iter().try_for_each(|word| expand(word.into(), depth + 1, words))
}

/// Gives each option the dashes that clap expects. An unknown one gets two, so that `-optimize` is refused by name
/// rather than read as `-o ptimize`.
fn respell(command: &clap::Command, words: &mut [OsString]) {
    let mut is_value = true;
    for word in words.iter_mut().take_while(|word| *word != "--") {
        let bytes = word.as_encoded_bytes();
        let Some(rest) = bytes.strip_prefix(b"--").or(bytes.strip_prefix(b"-")).filter(|_| !is_value) else {
            is_value = false;
            continue;
        };
        let name = rest.split(|&byte| byte == b'=').next().unwrap_or(rest);
        let is_short = name.len() <= 1 || matches!(name[0], b'O' | b'I');
        let option = command.get_arguments().find(|option| match name {
            [letter] => option.get_short() == Some(char::from(*letter)),
            _ => option.get_long().is_some_and(|long| long.as_bytes() == name),
        });
        let takes_value = |option: &clap::Arg| option.get_action().takes_values() && !option.is_require_equals_set();
        is_value = name.len() == rest.len() && option.is_some_and(takes_value);
        *word = OsString::from_vec([if is_short { &b"-"[..] } else { b"--" }, rest].concat());
    }
}
