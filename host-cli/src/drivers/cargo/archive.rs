//! Replaces the codegen units in an archive of GNU's format. An object defines the symbols that its bitcode did, so the
//! archive's index keeps its names, and only the offsets change.

use super::UNIT_SUFFIX;
use crate::Result;

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_BYTES: usize = 60;
const NAME: std::ops::Range<usize> = 0..16;
const SIZE: std::ops::Range<usize> = 48..58;
const MALFORMED: &str = "rustc has written an archive that Tenon cannot read";

struct Member<'a> {
    offset: usize,
    header: &'a [u8],
    contents: &'a [u8],
}

fn number(field: &[u8]) -> Option<usize> {
    str::from_utf8(field).ok()?.trim().parse().ok()
}

fn members(archive: &[u8]) -> Option<Vec<Member<'_>>> {
    let (mut members, mut offset) = (Vec::new(), archive.starts_with(MAGIC).then_some(MAGIC.len())?);
    while offset < archive.len() {
        let (header, rest) = archive[offset..].split_at_checked(HEADER_BYTES)?;
        let contents = rest.get(..number(&header[SIZE])?)?;
        members.push(Member { offset, header, contents });
        offset += HEADER_BYTES + contents.len().next_multiple_of(2);
    }
    Some(members)
}

impl Member<'_> {
    fn short_name(&self) -> &[u8] {
        self.header[NAME].trim_ascii_end()
    }

    /// A name that is too long for the header is an offset into the member `//`.
    fn is_unit(&self, long_names: &[u8]) -> bool {
        let long = self.short_name().strip_prefix(b"/").and_then(number).and_then(|offset| long_names.get(offset..));
        long.unwrap_or(self.short_name())
            .split(|&byte| byte == b'/')
            .next()
            .is_some_and(|name| name.ends_with(UNIT_SUFFIX))
    }
}

/// `compile` is given all the units, and gives new contents for those that change.
pub fn replace_members(
    archive: &[u8],
    compile: impl FnOnce(&[&[u8]]) -> Result<Vec<Option<Vec<u8>>>>,
) -> Result<Vec<u8>> {
    let members = members(archive).ok_or(MALFORMED)?;
    let long_names = members.iter().find(|member| member.short_name() == b"//").map_or(&[][..], |names| names.contents);
    let units: Vec<_> = members.iter().filter(|member| member.is_unit(long_names)).map(|unit| unit.contents).collect();
    let mut objects = compile(&units)?.into_iter();

    let (mut new, mut offsets) = (MAGIC.to_vec(), Vec::new());
    for member in &members {
        let object = member.is_unit(long_names).then(|| objects.next()?).flatten();
        let contents = object.as_deref().unwrap_or(member.contents);
        offsets.push(new.len());
        new.extend(&member.header[..SIZE.start]);
        new.extend(format!("{:<1$}", contents.len(), SIZE.len()).bytes());
        new.extend(&member.header[SIZE.end..]);
        new.extend(contents);
        new.resize(new.len().next_multiple_of(2), b'\n');
    }

    // The index comes first. It has a count, and then the offset of each symbol's member, all big-endian.
    let (width, length) = match members.first().map(|index| (index.short_name(), index.contents.len())) {
        Some((b"/", length)) => (4, length),
        Some((b"/SYM64/", length)) => (8, length),
        _ => return Ok(new),
    };
    let value = |word: &[u8]| word.iter().fold(0, |value, &byte| value << 8 | usize::from(byte));
    let mut words = new[MAGIC.len() + HEADER_BYTES..][..length].chunks_exact_mut(width);
    let count = words.next().map_or(0, |word| value(word));
    for word in words.take(count) {
        let member = members.binary_search_by_key(&value(word), |member| member.offset).map_err(|_| MALFORMED)?;
        word.copy_from_slice(&(offsets[member] as u64).to_be_bytes()[8 - width..]);
        if value(word) != offsets[member] {
            return Err("the archive has outgrown the 4 GiB that its index can reach".into());
        }
    }
    Ok(new)
}
