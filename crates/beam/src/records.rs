//! The table of the native records that a module defines.

use crate::code::Operand;
use crate::error::{Checked, ensure};
use crate::module::Module;
use crate::opcode::Opcode;
use crate::reader::Reader;

const VERSION: u32 = 0;

/// The definition of a native record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// An atom index.
    pub name: u32,
    pub is_exported: bool,
    /// In the order of the source.
    pub fields: Vec<RecordField>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordField {
    /// An atom index.
    pub name: u32,
    /// An `Atom`, `Nil`, `Integer` or `Literal`.
    pub default: Option<Operand>,
}

/// Each definition is written as if it were a `call_last` instruction.
pub(crate) fn parse(chunk: &[u8], module: &Module) -> Checked<Vec<Record>> {
    if chunk.is_empty() {
        return Ok(Vec::new());
    }
    let mut reader = Reader::new(chunk);
    ensure(reader.u32()? == VERSION, "unknown version")?;
    let count = reader.count(1)?;
    let _field_count = reader.u32()?;
    (0..count).map(|_| record(&mut reader, module)).collect()
}

fn record(reader: &mut Reader, module: &Module) -> Checked<Record> {
    ensure(reader.byte()? == Opcode::CallLast as u8, "unknown kind of entry")?;
    let name = atom(reader, module)?;
    let is_exported = module.atoms[atom(reader, module)?].parse().or(Err("expected a boolean"))?;
    let Operand::List(items) = reader.operand()? else { return Err("expected a list of fields") };
    ensure(items.len.is_multiple_of(2), "a field has no default")?;
    let fields = (0..items.len / 2).map(|_| field(reader, module)).collect::<Checked<_>>()?;
    Ok(Record { name, is_exported, fields })
}

fn field(reader: &mut Reader, module: &Module) -> Checked<RecordField> {
    let name = atom(reader, module)?;
    let default = match reader.operand()? {
        Operand::Unsigned(_) => None,
        default @ (Operand::Nil | Operand::Integer(_)) => Some(default),
        default @ Operand::Atom(index) if (index as usize) < module.atoms.len() => Some(default),
        default @ Operand::Literal(index) if (index as usize) < module.literals.len() => Some(default),
        _ => return Err("a default is not a constant"),
    };
    Ok(RecordField { name, default })
}

fn atom(reader: &mut Reader, module: &Module) -> Checked<u32> {
    match reader.operand()? {
        Operand::Atom(index) if (index as usize) < module.atoms.len() => Ok(index),
        _ => Err("expected an atom"),
    }
}
