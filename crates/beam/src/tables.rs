//! The atom, import, export and lambda tables.

use std::ops::Index;

use crate::error::{Checked, ensure};
use crate::module::Module;
use crate::reader::Reader;

/// A module's atoms. Index 0 is the module's name.
#[derive(Clone, Debug, Default)]
pub struct Atoms {
    text: String,
    /// Where each atom starts in `text`, then where the last one ends.
    bounds: Vec<u32>,
}

impl Atoms {
    /// A negative count says that lengths are written as operands, so that they can exceed a byte.
    pub(crate) fn has_long_form(chunk: &[u8]) -> bool {
        chunk.first() == Some(&0xff)
    }

    pub(crate) fn parse(chunk: &[u8]) -> Checked<Atoms> {
        let mut reader = Reader::new(chunk);
        let (has_long_form, count) = (Atoms::has_long_form(chunk), reader.u32()?);
        let count = if has_long_form { count.wrapping_neg() } else { count } as usize;
        ensure(count <= reader.rest().len(), "the count exceeds the chunk's size")?;
        ensure(count > 0, "the module has no name")?;
        let mut text = String::with_capacity(reader.rest().len() - count);
        let mut bounds = Vec::with_capacity(count + 1);
        bounds.push(0);
        for _ in 0..count {
            let length = if has_long_form { reader.unsigned()? } else { reader.byte()?.into() };
            text.push_str(
                str::from_utf8(reader.bytes(length as usize)?).map_err(|_| "an atom is not UTF-8")?,
            );
            bounds.push(text.len() as u32);
        }
        Ok(Atoms { text, bounds })
    }

    /// The number of atoms.
    pub fn len(&self) -> usize {
        self.bounds.len().saturating_sub(1)
    }

    /// Whether there are none, which is never so for a parsed module.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The atoms in index order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len() as u32).map(|index| &self[index])
    }

    /// Reads an index as the tables store it, counting from 1.
    fn read_index(&self, reader: &mut Reader) -> Checked<u32> {
        let index = reader.u32()?.wrapping_sub(1);
        ensure((index as usize) < self.len(), "atom index out of range")?;
        Ok(index)
    }
}

impl Index<u32> for Atoms {
    type Output = str;

    fn index(&self, index: u32) -> &str {
        let index = index as usize;
        &self.text[self.bounds[index] as usize..self.bounds[index + 1] as usize]
    }
}

/// A function that the module calls by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Import {
    /// An atom index.
    pub module: u32,
    /// An atom index.
    pub function: u32,
    pub arity: u8,
    /// Whether a `bif` or `gc_bif` instruction names it. The loader must check that it is a BIF.
    pub used_as_bif: bool,
}

/// The code of a fun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lambda {
    /// A function index. The function takes the fun's arguments, then its free variables.
    pub function: u32,
    /// The number of free variables, at most the function's arity.
    pub free: u8,
    /// The `index` of `erlang:fun_info/1`.
    pub index: u32,
    /// The `uniq` of `erlang:fun_info/1`.
    pub old_uniq: u32,
}

/// A function as the export and lambda tables name it, before the code is read.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    name: u32,
    pub arity: u8,
    label: u32,
}

impl Entry {
    fn read(reader: &mut Reader, atoms: &Atoms) -> Checked<Entry> {
        Ok(Entry { name: atoms.read_index(reader)?, arity: arity(reader)?, label: reader.u32()? })
    }

    /// The index of the function.
    pub fn resolve(&self, module: &Module) -> Checked<u32> {
        let index = module.function_at(self.label).ok_or("a label is not a function's entry")?;
        let function = &module.functions[index as usize];
        ensure(function.arity == self.arity, "an arity differs from the function's")?;
        ensure(function.name == self.name, "a name differs from the function's")?;
        Ok(index)
    }
}

fn arity(reader: &mut Reader) -> Checked<u8> {
    u8::try_from(reader.u32()?).map_err(|_| "arity above 255")
}

pub(crate) fn imports(chunk: &[u8], atoms: &Atoms) -> Checked<Vec<Import>> {
    Reader::new(chunk).table(12, |reader| {
        let (module, function) = (atoms.read_index(reader)?, atoms.read_index(reader)?);
        Ok(Import { module, function, arity: arity(reader)?, used_as_bif: false })
    })
}

pub(crate) fn exports(chunk: &[u8], module: &Module) -> Checked<Vec<u32>> {
    Reader::new(chunk).table(12, |reader| Entry::read(reader, &module.atoms)?.resolve(module))
}

/// Each lambda, with the entry from which to fill in its `function`.
pub(crate) fn lambdas(chunk: &[u8], atoms: &Atoms) -> Checked<Vec<(Entry, Lambda)>> {
    if chunk.is_empty() {
        return Ok(Vec::new());
    }
    ensure(chunk.len() % 24 == 4, "an entry is incomplete")?;
    Reader::new(chunk).table(24, |reader| {
        let entry = Entry::read(reader, atoms)?;
        let lambda =
            Lambda { function: 0, index: reader.u32()?, free: arity(reader)?, old_uniq: reader.u32()? };
        ensure(lambda.free <= entry.arity, "a fun has more free variables than arguments")?;
        Ok((entry, lambda))
    })
}
