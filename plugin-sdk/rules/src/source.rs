//! Splits a file into statements: drops comments, joins indented lines and repeats the bodies of `for` blocks.

use std::fmt;

/// A mistake in a table or rule, with its file and line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(place: &str, message: impl fmt::Display) -> Self {
        Self(format!("{place}: {message}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// One statement, on one line, with every `$name` replaced.
pub(crate) struct Statement {
    /// `file:line`.
    pub place: String,
    /// The cells of the `for` rows that it was made from, if any.
    row: String,
    pub text: String,
}

impl Statement {
    /// What listings and reports call it: `file:line`, and in a `for`, `file:line (cells)`.
    pub fn name(&self) -> String {
        if self.row.is_empty() { self.place.clone() } else { format!("{} ({})", self.place, self.row) }
    }
}

type Line<'a> = (usize, &'a str);
type Bindings = Vec<(String, String)>;

pub(crate) fn read(file: &str, text: &str, statements: &mut Vec<Statement>) -> Result<()> {
    let lines = text.lines().enumerate().map(|(index, line)| (index + 1, without_comment(line).trim_end()));
    let lines: Vec<_> = lines.filter(|line| !line.1.is_empty()).collect();
    expand(file, &lines, &Vec::new(), statements)
}

fn without_comment(line: &str) -> &str {
    let outside_string = |at: &usize| line[..*at].matches('"').count().is_multiple_of(2);
    line.match_indices("//").map(|found| found.0).find(outside_string).map_or(line, |at| &line[..at])
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn expand(file: &str, mut lines: &[Line<'_>], bindings: &Bindings, statements: &mut Vec<Statement>) -> Result<()> {
    while let Some(&(number, first)) = lines.first() {
        let place = format!("{file}:{number}");
        let join = |lines: &[Line<'_>]| {
            substitute(&lines.iter().map(|line| line.1.trim()).collect::<Vec<_>>().join(" "), bindings)
        };
        if !first.trim_start().starts_with("for ") {
            let length = 1 + lines[1..].iter().take_while(|line| indent(line.1) > indent(first)).count();
            let cells: Vec<_> = bindings.iter().map(|binding| &*binding.1).filter(|cell| !cell.is_empty()).collect();
            statements.push(Statement { place, row: cells.join(" "), text: join(&lines[..length]) });
            lines = &lines[length..];
            continue;
        }
        let open = lines.iter().position(|line| line.1.ends_with('{'));
        let close = lines.iter().position(|line| line.1.trim() == "}" && indent(line.1) == indent(first));
        let Some((open, close)) = open.zip(close).filter(|(open, close)| open < close) else {
            return Err(Error::new(&place, "a `for` needs a line that ends in `{`, and a `}` indented as it is"));
        };
        let header = join(&lines[..=open]);
        let rows = rows(&header["for".len()..header.len() - 1], bindings);
        for row in rows.map_err(|message| Error::new(&place, message))? {
            expand(file, &lines[open + 1..close], &row, statements)?;
        }
        lines = &lines[close + 1..];
    }
    Ok(())
}

/// Splits `text` at each `separator` that is outside quotes.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let parts = text.split(move |letter| {
        quoted ^= letter == '"';
        letter == separator && !quoted
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

/// Every combination of the rows of `a b in 1 2, 3 4; c in 5, 6`.
fn rows(header: &str, outer: &Bindings) -> Result<Vec<Bindings>, String> {
    let mut combinations = vec![outer.clone()];
    for clause in split(header, ';') {
        let (names, table) = clause.split_once(" in ").ok_or("expected `for NAMES in ROWS {`")?;
        let names: Vec<_> = names.split_whitespace().collect();
        let mut longer = Vec::new();
        for known in &combinations {
            for row in split(table, ',') {
                let cells: Vec<_> = split(row, ' ').map(|cell| cell.trim_matches('"').to_owned()).collect();
                if cells.len() != names.len() {
                    return Err(format!("the row `{row}` should have {} cells", names.len()));
                }
                longer
                    .push(known.iter().cloned().chain(names.iter().map(|name| name.to_string()).zip(cells)).collect());
            }
        }
        combinations = longer;
    }
    Ok(combinations)
}

/// Replaces `$name` and `${name}` by the cell, and `$Name` by the cell in camel case.
fn substitute(text: &str, bindings: &Bindings) -> String {
    let mut pieces = text.split('$');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.strip_prefix('{').and_then(|braced| braced.split_once('}')).unwrap_or_else(|| {
            piece.split_at(piece.find(|letter: char| !letter.is_ascii_alphanumeric()).unwrap_or(piece.len()))
        });
        match bindings.iter().rev().find(|binding| binding.0.eq_ignore_ascii_case(name)) {
            Some((spelling, cell)) if spelling == name => out.extend([cell, rest]),
            Some((_, cell)) => out.extend([&heck::ToUpperCamelCase::to_upper_camel_case(cell.as_str()), rest]),
            None => out.extend(["$", piece]),
        }
    }
    out
}
