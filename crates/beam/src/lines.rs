//! The table of source locations.

use crate::code::Operand;
use crate::error::{Checked, ensure};
use crate::reader::Reader;

/// A place in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// An index into [`Module::files`](crate::Module::files).
    pub file: u32,
    pub line: u32,
}

/// Whether the code has `executable_line` instructions, and whether they count whatever the coverage mode is.
pub(crate) fn coverage_flags(chunk: &[u8]) -> [bool; 2] {
    const LAST_BYTE_OF_FLAGS: usize = 7;
    [1, 2].map(|flag| chunk.get(LAST_BYTE_OF_FLAGS).is_some_and(|flags| flags & flag != 0))
}

/// The file names and the locations by `line` operand. A file without a table has no locations.
pub(crate) fn parse(chunk: &[u8], module: &str) -> Checked<(Vec<String>, Vec<Location>)> {
    let own_file = format!("{module}.erl");
    let mut files = vec![own_file.clone()];
    let mut reader = Reader::new(chunk);
    if chunk.is_empty() || reader.u32()? != 0 {
        return Ok((files, Vec::new()));
    }
    let _flags_and_instruction_count = reader.bytes(8)?;
    let location_count = reader.count(1)?;
    let file_count = reader.count(2)?;

    let mut locations = Vec::with_capacity(location_count + 1);
    locations.push(Location::default());
    let mut file = 0;
    while locations.len() <= location_count {
        match reader.operand()? {
            Operand::Integer(line @ 0..) => {
                // A line that is too large to report is no location.
                locations.push(if line < 1 << 24 {
                    Location { file, line: line as u32 }
                } else {
                    Location::default()
                });
            }
            // A change of file is encoded like an atom.
            Operand::Nil => file = 0,
            Operand::Atom(index) => {
                ensure((index as usize) < file_count, "file index out of range")?;
                file = index + 1;
            }
            _ => return Err("an item is neither a line nor a file"),
        }
    }
    for _ in 0..file_count {
        let length = reader.u16()?;
        let name = str::from_utf8(reader.bytes(length.into())?).map_err(|_| "a file name is not UTF-8")?;
        files.push(if name.is_empty() { own_file.clone() } else { name.to_owned() });
    }
    Ok((files, locations))
}
