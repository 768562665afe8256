//! The kinds of operand, and the check for each.

use super::{Call, Validator};
use crate::code::Operand;
use crate::error::{Checked, ensure};
use crate::reader::REGISTERS;

/// What an instruction needs in one operand position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Source,
    Constant,
    Register,
    X0,
    Y,
    Fr,
    Atom,
    Nil,
    /// The label that `label` defines.
    Define,
    /// A label of the current function.
    Jump,
    /// A `Jump`, or label 0.
    Fail,
    NoLabel,
    /// The entry of a function that has the preceding arity.
    Callee,
    Arity,
    Live,
    Slots,
    /// A number below 2^31.
    Count,
    /// Any unsigned number.
    Size,
    SizeOrSource,
    Unit,
    /// A unit other than zero.
    Divisor,
    /// The width of an integer that fits a machine word.
    WordBits,
    Flags,
    FlagList,
    Line,
    /// An import that has the preceding arity.
    Import,
    Bif0,
    Bif1,
    Bif2,
    Bif3,
    Lambda,
    /// The offset of a string whose length in bytes precedes it.
    ByteString,
    /// The offset of a string whose length in bits precedes it.
    BitString,
    /// The operands of `fmove`, of which exactly one is a float register.
    FloatFrom,
    FloatTo,
    MatchFail,
    FunHint,
    UpdateHint,
    AccessHint,
    // Lists, which `lists.rs` describes.
    ValueCases,
    SizeCases,
    Sources,
    Pairs,
    Lookups,
    YRegisters,
    Environment,
    Updates,
    FieldValues,
    FieldTargets,
    Segments,
    Commands,
}

const MAX_UNIT: u64 = 4095;

impl Validator<'_> {
    /// Reads and checks one operand. The common kinds are here, the rest out of line.
    #[inline(always)]
    pub(super) fn operand(&mut self, kind: Kind) -> Checked<()> {
        match kind {
            Kind::Source => {
                let operand = self.reader.operand()?;
                self.source(operand)
            }
            Kind::Register => {
                let operand = self.reader.operand()?;
                self.register(operand)
            }
            Kind::Jump => {
                let label = self.label()?;
                self.labels.jump_to(label)
            }
            Kind::Define => {
                self.last_number = self.number(u32::MAX.into(), "label out of range")?;
                self.labels.define(self.last_number)
            }
            Kind::Arity => {
                self.last_number = self.number(255, "arity above 255")?;
                Ok(())
            }
            Kind::Live => self.number(REGISTERS, "too many live registers").map(drop),
            Kind::Slots => self.number(REGISTERS, "the stack frame is too large").map(drop),
            Kind::Line => {
                // Stripping a file removes its table and leaves its `line` instructions.
                let last = (self.module.locations.len() as u32).wrapping_sub(1);
                self.number(last.into(), "line index out of range").map(drop)
            }
            _ => self.other_operand(kind),
        }
    }

    /// The same as `operand`, for callers that should not inline it.
    pub(super) fn operands(&mut self, kinds: &[Kind]) -> Checked<()> {
        kinds.iter().try_for_each(|&kind| self.operand(kind))
    }

    fn other_operand(&mut self, kind: Kind) -> Checked<()> {
        use Operand::{Atom, Fr, Label, List, Literal, Nil, Unsigned, X, Y};
        let operand = self.reader.operand()?;
        match (kind, operand) {
            (Kind::Constant, X(..) | Y(..)) => Err("expected a constant"),
            (Kind::Constant, _) | (Kind::Atom, Atom(_)) | (Kind::FlagList, Nil | Literal(_)) => {
                self.source(operand)
            }
            (Kind::X0, X(0, _)) | (Kind::Y, Y(..)) => self.register(operand),
            (Kind::Fr, Fr(_)) | (Kind::Nil, Nil) | (Kind::Fail | Kind::NoLabel, Label(0)) => Ok(()),
            (Kind::Fail | Kind::MatchFail, Label(label)) => self.labels.jump_to(label),
            (Kind::Callee, Label(label)) => {
                self.calls.push(Call { label, arity: self.last_number as u8, offset: self.start });
                Ok(())
            }
            (Kind::Count, Unsigned(count)) => {
                self.last_number = count as u32;
                ensure(count <= i32::MAX as u64, "a size or index is too large")
            }
            (Kind::Size | Kind::SizeOrSource, Unsigned(_)) => Ok(()),
            (Kind::SizeOrSource, _) => self.source(operand),
            (Kind::Unit, Unsigned(unit)) => ensure(unit <= MAX_UNIT, "unit out of range"),
            (Kind::Divisor, Unsigned(unit)) => ensure((1..=MAX_UNIT).contains(&unit), "unit out of range"),
            (Kind::WordBits, Unsigned(bits)) => ensure(bits <= 64, "a compared integer is too wide"),
            (Kind::Flags, Unsigned(flags)) => ensure(flags <= 0xff, "unknown flags"),
            (Kind::Import, Unsigned(index)) => self.import(index, self.last_number, false),
            (Kind::Bif0, Unsigned(index)) => self.import(index, 0, true),
            (Kind::Bif1, Unsigned(index)) => self.import(index, 1, true),
            (Kind::Bif2, Unsigned(index)) => self.import(index, 2, true),
            (Kind::Bif3, Unsigned(index)) => self.import(index, 3, true),
            (Kind::Lambda, Unsigned(index)) => {
                self.last_number = index as u32;
                ensure(index < self.lambdas.len() as u64, "lambda index out of range")
            }
            (Kind::ByteString, Unsigned(offset)) => self.string(offset, self.last_number.into()),
            (Kind::BitString, Unsigned(offset)) => self.string(offset, self.last_number.div_ceil(8).into()),
            (Kind::FloatFrom, _) => {
                let from_float = matches!(operand, Fr(_));
                self.last_number = from_float.into();
                if from_float { Ok(()) } else { self.source(operand) }
            }
            (Kind::FloatTo, _) if self.last_number == 1 => self.register(operand),
            (Kind::FloatTo, Fr(_)) => Ok(()),
            (Kind::MatchFail, Atom(_)) => self.hint(operand, &["no_fail", "resume"]),
            (Kind::UpdateHint, Atom(_)) => self.hint(operand, &["copy", "reuse", "inplace"]),
            (Kind::AccessHint, Atom(_)) => self.hint(operand, &["external", "auto_local"]),
            (Kind::FunHint, Atom(_)) => self.hint(operand, &["safe", "unsafe"]),
            (Kind::FunHint, Unsigned(index)) => {
                let (entry, lambda) = self.lambdas.get(index as usize).ok_or("lambda index out of range")?;
                let arity = { self.reader }.unsigned()?;
                ensure(arity == u64::from(entry.arity - lambda.free), "the arity differs from the lambda's")
            }
            (_, List(items)) => self.list(kind, items.len),
            _ => Err("an operand is of the wrong kind"),
        }
    }

    #[inline(always)]
    fn source(&self, operand: Operand) -> Checked<()> {
        match operand {
            Operand::X(..) | Operand::Y(..) => self.register(operand),
            Operand::Atom(index) => {
                ensure((index as usize) < self.module.atoms.len(), "atom index out of range")
            }
            Operand::Literal(index) => {
                ensure((index as usize) < self.module.literals.len(), "literal index out of range")
            }
            Operand::Nil | Operand::Integer(_) | Operand::BigInteger(_) => Ok(()),
            _ => Err("expected a register or a constant"),
        }
    }

    #[inline(always)]
    fn register(&self, operand: Operand) -> Checked<()> {
        let (Operand::X(_, index) | Operand::Y(_, index)) = operand else {
            return Err("expected a register");
        };
        let types = &self.module.types;
        ensure((index as usize) < types.len() || types.is_empty(), "type index out of range")
    }

    #[inline(always)]
    fn label(&mut self) -> Checked<u32> {
        match self.reader.operand()? {
            Operand::Label(label) => Ok(label),
            _ => Err("expected a label"),
        }
    }

    /// An unsigned operand of at most `max`, which fits in 32 bits.
    #[inline(always)]
    pub(super) fn number(&mut self, max: u64, cause: &'static str) -> Checked<u32> {
        let number = self.reader.unsigned()?;
        ensure(number <= max, cause)?;
        Ok(number as u32)
    }

    fn import(&mut self, index: u64, arity: u32, as_bif: bool) -> Checked<()> {
        let import = self.module.imports.get_mut(index as usize).ok_or("import index out of range")?;
        import.used_as_bif |= as_bif;
        self.last_number = index as u32;
        ensure(u32::from(import.arity) == arity, "the arity differs from the import's")
    }

    pub(super) fn string(&self, offset: u64, length: u64) -> Checked<()> {
        ensure(offset.saturating_add(length) <= self.module.strings.len() as u64, "string out of range")
    }

    pub(super) fn atom(&self, operand: Operand) -> Checked<&str> {
        let Operand::Atom(index) = operand else { return Err("expected an atom") };
        self.source(operand)?;
        Ok(&self.module.atoms[index])
    }

    fn hint(&self, operand: Operand, known: &[&str]) -> Checked<()> {
        ensure(known.contains(&self.atom(operand)?), "unknown hint")
    }
}
