//! The IFF container that holds a module's chunks, and the checksum over them.

use fast_md5::Md5;
use purlin_release::Release;

use crate::error::{Checked, Error, ensure};
use crate::reader::Reader;

/// Calls `visit` with each chunk's id and contents, in file order.
fn for_each_chunk<'a>(bytes: &'a [u8], mut visit: impl FnMut(&[u8; 4], &'a [u8])) -> Checked<()> {
    let mut file = Reader::new(bytes);
    ensure(file.array() == Ok(*b"FOR1"), "not a BEAM file")?;
    let size = file.u32()?;
    let mut form = Reader::new(file.bytes(size as usize)?);
    ensure(form.array() == Ok(*b"BEAM"), "not a BEAM file")?;
    while !form.rest().is_empty() {
        let id = form.array()?;
        let size = form.u32()? as usize;
        visit(&id, form.bytes(size)?);
        form.bytes(size.wrapping_neg() % 4)?;
    }
    Ok(())
}

/// The contents of chunk `id`; `None` if it is absent or the container is damaged.
pub fn chunk(bytes: &[u8], id: [u8; 4]) -> Option<&[u8]> {
    let mut found = None;
    for_each_chunk(bytes, |candidate, contents| {
        if *candidate == id {
            found = Some(contents);
        }
    })
    .ok()?;
    found
}

/// The module's checksum; `None` if the container is damaged or lacks a required chunk.
pub fn md5(bytes: &[u8], release: &Release) -> Option<[u8; 16]> {
    Chunks::find(bytes).ok().map(|chunks| chunks.md5(release))
}

/// The chunks that loading reads. An absent one is empty.
#[derive(Default)]
pub(crate) struct Chunks<'a> {
    pub atoms: &'a [u8],
    pub code: &'a [u8],
    pub strings: &'a [u8],
    pub imports: &'a [u8],
    pub exports: &'a [u8],
    pub lambdas: &'a [u8],
    pub literals: &'a [u8],
    pub attributes: &'a [u8],
    pub compile_info: &'a [u8],
    pub lines: &'a [u8],
    pub types: &'a [u8],
    pub records: &'a [u8],
    pub debug_info: &'a [u8],
    meta: &'a [u8],
    latin1_atoms: &'a [u8],
}

impl<'a> Chunks<'a> {
    pub fn find(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut chunks = Chunks::default();
        for_each_chunk(bytes, |id, contents| match id {
            b"AtU8" => chunks.atoms = contents,
            b"Code" => chunks.code = contents,
            b"StrT" => chunks.strings = contents,
            b"ImpT" => chunks.imports = contents,
            b"ExpT" => chunks.exports = contents,
            b"FunT" => chunks.lambdas = contents,
            b"LitT" => chunks.literals = contents,
            b"Attr" => chunks.attributes = contents,
            b"CInf" => chunks.compile_info = contents,
            b"Line" => chunks.lines = contents,
            b"Type" => chunks.types = contents,
            b"Recs" => chunks.records = contents,
            b"DbgB" => chunks.debug_info = contents,
            b"Meta" => chunks.meta = contents,
            b"Atom" => chunks.latin1_atoms = contents,
            _ => {}
        })
        .map_err(Error::Container)?;
        if chunks.atoms.is_empty() && !chunks.latin1_atoms.is_empty() {
            return Err(Error::TooOld);
        }
        let required = [
            ("Code", chunks.code),
            ("AtU8", chunks.atoms),
            ("ImpT", chunks.imports),
            ("ExpT", chunks.exports),
        ];
        match required.iter().find(|(_, contents)| contents.is_empty()) {
            Some((name, _)) => Err(Error::MissingChunk(name)),
            None => Ok(chunks),
        }
    }

    pub fn md5(&self, release: &Release) -> [u8; 16] {
        let mut digest = Md5::new();
        for contents in [self.atoms, self.code, self.strings, self.imports, self.exports] {
            digest.update(contents);
        }
        if let Some((count, entries)) = self.lambdas.split_at_checked(4) {
            digest.update(count);
            // Each entry ends in `old_uniq`, which derives from this checksum and so counts as zero.
            for entry in entries.chunks_exact(24) {
                digest.update(&entry[..20]);
                digest.update(&[0; 4]);
            }
        }
        digest.update(self.literals);
        digest.update(self.meta);
        if release.native_records {
            digest.update(self.records);
        }
        if release.checksums_debug_info {
            digest.update(self.debug_info);
        }
        digest.finalize()
    }
}
