//! The line table, and the numbers of files.

use gimli::constants as dw;
use rustc_hash::FxHashMap;
use tenon_ir::{Decoder, MetadataId, SourceFile};

use crate::function::{Address, hole};
use crate::stream::{Hole, Stream};
use crate::{Format, Row, is_rigid};

/// A special opcode adds from `LINE_BASE` on to the line, in `LINE_RANGE` steps.
const LINE_BASE: i64 = -5;
const LINE_RANGE: u64 = 14;
/// How many arguments each standard opcode has. The special ones follow them.
const ARGUMENT_COUNTS: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
const OPCODE_BASE: u64 = ARGUMENT_COUNTS.len() as u64 + 1;

/// Source files, numbered from 1 as they are met.
#[derive(Default)]
pub struct Files {
    /// The files, in the order of their numbers.
    pub list: Vec<SourceFile>,
    of_node: FxHashMap<MetadataId, u32>,
    of_name: FxHashMap<SourceFile, u32>,
}

impl Files {
    /// The number of the file that a node describes.
    #[inline]
    pub fn number(&mut self, decoder: &mut Decoder<'_>, id: MetadataId) -> u32 {
        *self.of_node.entry(id).or_insert_with(|| {
            *self.of_name.entry(named(decoder.file(id))).or_insert_with_key(|file| {
                self.list.push(file.clone());
                self.list.len() as u32
            })
        })
    }
}

/// An empty name would end the table.
pub(crate) fn named(file: Option<SourceFile>) -> SourceFile {
    let mut file = file.unwrap_or_default();
    [&mut file.name, &mut file.directory].into_iter().for_each(|text| text.retain(|&byte| byte != 0));
    file.name.extend(file.name.is_empty().then_some(b'.'));
    file
}

/// Appends the rows of one function. `place` gives the address of an instruction, and `ends` are those of the function.
pub(crate) fn sequence(
    out: &mut Stream,
    format: Format,
    (entry, rows): (Row, &[Row]),
    [start, end]: [Address; 2],
    place: impl Fn(u32) -> Address,
    relaxable: &[u64],
) {
    let mut address = None::<Address>;
    // Gives the distance that is left to go. If only the assembler or the linker knows it, the table states a new address.
    let mut go_to = |out: &mut Stream, to: Address| match address.replace(to) {
        Some(from) if from.0 == to.0 && from <= to && is_rigid(relaxable, from.1.into(), to.1.into()) => {
            u64::from(to.1 - from.1)
        }
        _ => {
            out.bytes.extend([0, 1 + format.address_size, dw::DW_LNE_set_address.0]);
            out.hole(hole(to), format.address_size);
            0
        }
    };
    let (mut file, mut line, mut column) = (None, 1, 0);
    for (row, offset) in [(&entry, start)].into_iter().chain(rows.iter().map(|row| (row, place(row.instruction)))) {
        if file.replace(row.file) != Some(row.file) {
            out.byte(dw::DW_LNS_set_file.0);
            out.hole(Hole::File(row.file), 0);
        }
        if std::mem::replace(&mut column, row.column) != row.column {
            out.byte(dw::DW_LNS_set_column.0);
            out.unsigned(column.into());
        }
        out.bytes.extend(row.ends_prologue.then_some(dw::DW_LNS_set_prologue_end.0));
        let mut lines = i64::from(row.line) - i64::from(std::mem::replace(&mut line, row.line));
        if !(LINE_BASE..LINE_BASE + LINE_RANGE as i64).contains(&lines) {
            out.byte(dw::DW_LNS_advance_line.0);
            out.signed(std::mem::take(&mut lines));
        }
        let (special, distance) = ((lines - LINE_BASE) as u64 + OPCODE_BASE, go_to(out, offset));
        let special = u8::try_from(special + LINE_RANGE * distance).unwrap_or_else(|_| {
            out.byte(dw::DW_LNS_advance_pc.0);
            out.unsigned(distance);
            special as u8
        });
        out.byte(special);
    }
    let distance = go_to(out, end);
    out.byte(dw::DW_LNS_advance_pc.0);
    out.unsigned(distance);
    out.bytes.extend([0, 1, dw::DW_LNE_end_sequence.0]);
}

/// The header of the table of a unit that has this `own` file, from its version on.
pub(crate) fn header(format: Format, own: &SourceFile, files: &[SourceFile]) -> Stream {
    let (mut directories, mut numbers) =
        (vec![&own.directory], FxHashMap::from_iter([(&own.directory[..], 0), (&[], 0)]));
    let mut entries = Stream::default();
    // DWARF 5 also has the unit's own directory and file, as number 0.
    let (is_new, string, unsigned) = (format.version == 5, dw::DW_FORM_string.0 as u8, dw::DW_FORM_udata.0 as u8);
    for file in is_new.then_some(own).into_iter().chain(files) {
        entries.text(&file.name);
        entries.unsigned(*numbers.entry(&file.directory).or_insert_with(|| {
            directories.push(&file.directory);
            directories.len() as u64 - 1
        }));
        entries.bytes.extend_from_slice(if is_new { &[] } else { &[0, 0] });
    }
    let mut rest = Stream::default();
    rest.bytes
        .extend([1, 1, 1, LINE_BASE as u8, LINE_RANGE as u8, OPCODE_BASE as u8].into_iter().chain(ARGUMENT_COUNTS));
    if is_new {
        let (path, directory) = (dw::DW_LNCT_path.0 as u8, dw::DW_LNCT_directory_index.0 as u8);
        rest.bytes.extend([1, path, string]);
        rest.unsigned(directories.len() as u64);
        directories.iter().for_each(|directory| rest.text(directory));
        rest.bytes.extend([2, path, string, directory, unsigned]);
        rest.unsigned(files.len() as u64 + 1);
        rest.bytes.extend(entries.bytes);
    } else {
        directories[1..].iter().for_each(|directory| rest.text(directory));
        rest.bytes.extend([0].into_iter().chain(entries.bytes).chain([0]));
    }
    let mut out = Stream::default();
    out.fixed(format, format.version.into(), 2);
    out.bytes.extend(is_new.then_some([format.address_size, 0]).into_iter().flatten());
    out.fixed(format, rest.bytes.len() as u128, 4);
    out.bytes.extend(rest.bytes);
    out
}
