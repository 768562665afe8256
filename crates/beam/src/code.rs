//! A function's decoded instructions.

use crate::error::Checked;
use crate::opcode::Opcode;
use crate::reader::Reader;

/// An index into [`Module::types`](crate::Module::types).
pub type TypeIndex = u32;

/// The type index of a register about which nothing is known.
pub const ANY_TYPE: TypeIndex = 0;

/// The words that an allocation list counts for each float.
pub const FLOAT_WORDS: u64 = 2;

/// The words that an allocation list counts for each fun, without its environment.
pub const FUN_WORDS: u64 = 3;

/// The smallest size that no tuple has. Larger sizes and indices in the code decode as this.
pub const TUPLE_LIMIT: u64 = 1 << 24;

/// A run of [`Code::operands`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

/// An instruction's argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// An argument or scratch register, below 1024.
    X(u16, TypeIndex),
    /// A stack slot, below 1024.
    Y(u16, TypeIndex),
    /// A float register, below 1024.
    Fr(u16),
    /// An index into the module's atoms.
    Atom(u32),
    /// The empty list.
    Nil,
    /// Any integer that fits in 64 bits, so not always a small one.
    Integer(i64),
    /// An index into [`Code::big_integers`].
    BigInteger(u32),
    /// An index into the module's literals.
    Literal(u32),
    /// A label; 0 means none.
    Label(u32),
    /// A count, size or index, saturated to 64 bits; or the total words of an allocation list.
    Unsigned(u64),
    /// A list of operands, which is always an instruction's last operand and holds no list.
    List(Span),
}

const _: () = assert!(size_of::<Operand>() == 16);

/// One instruction. [`Opcode`] documents the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub opcode: Opcode,
    pub operands: Span,
}

/// One function: `label`, an optional `line`, `func_info`, the entry `label`, then the body.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub instructions: Vec<Instruction>,
    pub operands: Vec<Operand>,
    /// Integers that do not fit in 64 bits, in big-endian two's complement.
    pub big_integers: Vec<Vec<u8>>,
}

impl Code {
    /// The operands of an instruction or the items of a list.
    #[inline]
    pub fn operands(&self, span: Span) -> &[Operand] {
        &self.operands[span.start as usize..][..span.len as usize]
    }

    /// Decodes validated instructions. Without `typed`, registers lose their type indices.
    pub(crate) fn decode(bytes: &[u8], instructions: usize, typed: bool) -> Checked<Code> {
        let mut code = Code {
            instructions: Vec::with_capacity(instructions),
            operands: Vec::with_capacity(instructions * 3),
            big_integers: Vec::new(),
        };
        let mut reader = Reader::new(bytes);
        while let Ok(number) = reader.byte() {
            let opcode = Opcode::from_number(number).ok_or("unknown opcode")?;
            let operands = Span { start: code.operands.len() as u32, len: opcode.signature().len() as u32 };
            code.instructions.push(Instruction { opcode, operands });
            let mut left = operands.len;
            while left > 0 {
                left -= 1;
                let mut before = reader;
                let mut operand = reader.operand()?;
                match &mut operand {
                    Operand::X(_, type_index) | Operand::Y(_, type_index) if !typed => *type_index = ANY_TYPE,
                    Operand::Unsigned(size) if *size > TUPLE_LIMIT && opcode.measures_tuples() => {
                        *size = TUPLE_LIMIT
                    }
                    Operand::List(items) => {
                        items.start = code.operands.len() as u32 + 1;
                        left = items.len;
                    }
                    Operand::BigInteger(index) => {
                        *index = code.big_integers.len() as u32;
                        code.big_integers.push(before.big_integer()?.to_vec());
                    }
                    _ => {}
                }
                code.operands.push(operand);
            }
        }
        Ok(code)
    }
}
