//! The table of constant terms.

use std::io::Read;

use flate2::bufread::ZlibDecoder;

use crate::error::{Checked, ensure};
use crate::reader::Reader;

/// Beyond this, the buffer grows with what really inflates and not with what the chunk claims.
const TRUSTED_SIZE: usize = 1 << 20;

/// A module's literals in the external term format. Their framing is checked, their contents not.
#[derive(Clone, Debug, Default)]
pub struct Literals {
    bytes: Vec<u8>,
    bounds: Vec<(u32, u32)>,
}

impl Literals {
    pub(crate) fn parse(chunk: &[u8], may_be_plain: bool) -> Checked<Literals> {
        if chunk.is_empty() {
            return Ok(Literals::default());
        }
        let mut reader = Reader::new(chunk);
        let bytes = match reader.u32()? {
            0 if may_be_plain => reader.rest().to_vec(),
            size => inflate(reader.rest(), size)?,
        };
        let bounds = Reader::new(&bytes).table(4, |reader| {
            let length = reader.u32()?;
            reader.bytes(length as usize)?;
            let end = (bytes.len() - reader.rest().len()) as u32;
            Ok((end - length, end))
        })?;
        Ok(Literals { bytes, bounds })
    }

    /// The number of literals.
    pub fn len(&self) -> usize {
        self.bounds.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.bounds.is_empty()
    }

    /// Each literal's bytes, from its version byte on, in index order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.bounds.iter().map(|&(start, end)| &self.bytes[start as usize..end as usize])
    }
}

fn inflate(compressed: &[u8], size: u32) -> Checked<Vec<u8>> {
    let mut bytes = Vec::with_capacity(TRUSTED_SIZE.min(size as usize));
    let mut stream = ZlibDecoder::new(compressed).take(u64::from(size) + 1);
    stream.read_to_end(&mut bytes).map_err(|_| "the data does not inflate")?;
    ensure(bytes.len() <= size as usize, "the data inflates beyond its stated size")?;
    Ok(bytes)
}
