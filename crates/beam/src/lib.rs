//! Reads and validates `.beam` files.
//!
//! [`Module::parse`] checks a whole file in one pass, so that [`Module::decode`] can later turn
//! any of its functions into instructions without failing. The checks are structural: they do not
//! prove that a register is initialised or holds the type that an instruction expects.

mod code;
mod container;
mod error;
mod lines;
mod literals;
mod module;
mod opcode;
mod reader;
mod records;
mod tables;
mod types;
mod validate;

pub use code::{ANY_TYPE, Code, FLOAT_WORDS, FUN_WORDS, Instruction, Operand, Span, TUPLE_LIMIT, TypeIndex};
pub use container::{chunk, md5};
pub use error::Error;
pub use lines::Location;
pub use literals::Literals;
pub use module::{Function, Module};
pub use opcode::Opcode;
pub use records::{Record, RecordField};
pub use tables::{Atoms, Import, Lambda};
pub use types::{Kinds, Type};
