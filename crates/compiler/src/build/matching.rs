//! Matching bitstrings. Slices and short fixed-size fields are read inline, and the rest by helpers.

use super::{Builder, Typed, offset};
use crate::ir::{Comparison, Exit, Field, Op, Test};
use crate::{Environment, Event, Helper, Native, SegmentShape, ranges};
use purlin_beam::Operand::{Label as To, List, Unsigned};
use purlin_beam::{Kinds, Opcode, Operand, Type};
use purlin_term::Term;
use purlin_term::layout::{TAG_BOXED, field};

const BITS: Type = ranges::of_kinds(Kinds::BITSTRING);
/// No bitstring has this unit.
const MATCH: Type = Type { unit: u16::MAX, ..BITS };
/// Larger sizes go to the helpers, so that every offset fits in an instruction.
const INLINE_LIMIT: u64 = 1 << 24;

/// What a segment is read as.
#[derive(Clone, Copy)]
enum Read {
    Integer,
    Float,
    Bits,
    Nothing,
}

/// A run of commands on one match, which advances it only when it must.
struct Cursor {
    context: Typed,
    label: u32,
    /// Bits that have been read but not yet advanced over.
    offset: u64,
}

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    /// The unit with the flags, which are a number in old instructions and a list of atoms in new ones.
    pub(super) fn shape(&mut self, unit: Operand, flags: Operand) -> SegmentShape {
        let unit = if let Unsigned(unit) = unit { unit as u16 } else { 1 };
        let (signed, little) = match flags {
            Unsigned(bits) => (bits & 4 != 0, bits & (2 | 16) != 0),
            Operand::Literal(number) => {
                let has = |name| {
                    self.environment
                        .literal(self.body.id.unit, number)
                        .elements()
                        .any(|flag| flag.atom_name() == Some(name))
                };
                (has("signed"), has("little") || has("native"))
            }
            _ => (false, false),
        };
        SegmentShape { unit, signed, little }
    }

    fn cursor(&mut self, context: Operand, label: u32) -> Cursor {
        Cursor { context: self.read(context), label, offset: 0 }
    }

    pub(super) fn match_bits(&mut self, opcode: Opcode, operands: &[Operand]) -> bool {
        use Opcode::*;
        let (target, result) = match (opcode, operands) {
            (BsStartMatch4, &[hint, _, source, target]) if self.name_of(hint) == "resume" => {
                (target, self.read(source))
            }
            (BsStartMatch3, &[fail, source, _, target]) | (BsStartMatch4, &[fail, _, source, target]) => {
                let source = self.read(source);
                (target, self.start_match(source, if let To(label) = fail { label } else { 0 }))
            }
            (BsGetPosition, &[context, target, _]) => {
                let context = self.read(context);
                (target, self.load(context, TAG_BOXED, field::BIT_SIZE as u64))
            }
            (BsGetTail, &[context, target, _]) => {
                let context = self.read(context);
                (target, self.rest(context))
            }
            (
                BsGetInteger2 | BsGetFloat2 | BsGetBinary2,
                &[To(label), context, _, size, unit, flags, target],
            ) => {
                let read = match opcode {
                    BsGetInteger2 => Read::Integer,
                    BsGetFloat2 => Read::Float,
                    _ => Read::Bits,
                };
                (target, self.sized_segment(read, label, context, size, unit, flags))
            }
            (BsGetUtf8 | BsGetUtf16 | BsGetUtf32, &[To(label), context, _, flags, target]) => {
                (target, self.character(opcode, label, context, flags))
            }
            _ => return self.test_bits(opcode, operands),
        };
        self.write(target, result);
        true
    }

    fn start_match(&mut self, source: Typed, label: u32) -> Typed {
        if self.is_optimising() && source.ty.unit == MATCH.unit {
            return source;
        }
        if self.is_profiling() {
            self.skippable(|this, skip| {
                this.test(Test::Bitstring, source, skip);
                this.watch_with(0, |this| this.load(source, TAG_BOXED, 0));
            });
        }
        let (is_fresh, exit) = (self.seen(0).is_never_match(), self.failure(label));
        if is_fresh {
            self.note(Event::FreshMatch);
        }
        self.compute(
            Op::StartMatch { is_fresh },
            &[source],
            exit,
            Some(Native::Helper(Helper::StartMatch)),
            MATCH,
        )
    }

    fn test_bits(&mut self, opcode: Opcode, operands: &[Operand]) -> bool {
        use Opcode::*;
        match (opcode, operands) {
            (BsSetPosition, _) => {
                let operands = self.read_all(operands);
                self.emit(Op::Store(offset(TAG_BOXED, field::BIT_SIZE as u64)), &operands, Exit::None, None);
            }
            (BsSkipBits2, &[To(label), context, size, unit, flags]) => {
                self.sized_segment(Read::Nothing, label, context, size, unit, flags);
            }
            (BsSkipUtf8 | BsSkipUtf16 | BsSkipUtf32, &[To(label), context, _, flags]) => {
                self.character(opcode, label, context, flags);
            }
            (BsTestTail2, &[To(label), context, Unsigned(bits)]) => {
                let mut cursor = self.cursor(context, label);
                self.ensure_exactly(&mut cursor, bits);
            }
            (BsTestUnit, &[To(label), context, Unsigned(unit)]) => {
                let mut cursor = self.cursor(context, label);
                self.ensure_at_least(&mut cursor, 0, unit);
            }
            (BsMatchString, &[To(label), context, Unsigned(bits), Unsigned(start)]) => {
                let mut cursor = self.cursor(context, label);
                self.ensure_at_least(&mut cursor, bits, 1);
                let text = &self.module.strings[start as usize..][..bits.div_ceil(8) as usize];
                for (done, chunk) in (0..).step_by(32).zip(text.chunks(4)) {
                    let value = chunk.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
                    let size = (bits - done).min(32);
                    self.expect(&mut cursor, size, value >> (chunk.len() as u64 * 8 - size));
                }
                self.advance(&mut cursor);
            }
            (BsMatch, &[To(label), context, List(commands)]) => {
                let mut cursor = self.cursor(context, label);
                let mut commands = self.code.operands(commands);
                // A failure must find the registers as they were, so results are written at the end.
                let mut results = Vec::new();
                while let [name, operands @ ..] = commands {
                    let Some(rest) = self.command(&mut cursor, self.name_of(*name), operands, &mut results)
                    else {
                        return false;
                    };
                    commands = rest;
                }
                self.advance(&mut cursor);
                results.into_iter().for_each(|(target, value)| self.write(target, value));
            }
            _ => return false,
        }
        true
    }

    /// Runs one command of `bs_match`, and returns the operands after it.
    fn command<'o>(
        &mut self,
        cursor: &mut Cursor,
        name: &str,
        operands: &'o [Operand],
        results: &mut Vec<(Operand, Typed)>,
    ) -> Option<&'o [Operand]> {
        Some(match (name, operands) {
            ("ensure_at_least", &[Unsigned(bits), Unsigned(unit), ref rest @ ..]) => {
                self.ensure_at_least(cursor, bits, unit);
                rest
            }
            ("ensure_exactly", &[Unsigned(bits), ref rest @ ..]) => {
                self.ensure_exactly(cursor, bits);
                rest
            }
            ("skip", &[Unsigned(bits), ref rest @ ..]) => {
                self.fixed_segment(cursor, Read::Nothing, bits, SegmentShape::unpack(0));
                rest
            }
            ("=:=", &[_, Unsigned(bits), Unsigned(value), ref rest @ ..]) => {
                if bits > 32 {
                    self.expect(cursor, bits - 32, value >> 32);
                }
                self.expect(cursor, bits.min(32), value & 0xFFFF_FFFF);
                rest
            }
            ("integer" | "binary", &[_, flags, Unsigned(size), unit, target, ref rest @ ..]) => {
                let shape = self.shape(unit, flags);
                let read = if name == "integer" { Read::Integer } else { Read::Bits };
                results.push((
                    target,
                    self.fixed_segment(cursor, read, size.saturating_mul(shape.unit.into()), shape),
                ));
                rest
            }
            ("get_tail", &[_, _, target, ref rest @ ..]) => {
                self.advance(cursor);
                results.push((target, self.rest(cursor.context)));
                rest
            }
            _ => return None,
        })
    }

    fn advance(&mut self, cursor: &mut Cursor) {
        if cursor.offset > 0 {
            self.emit(Op::Advance(cursor.offset as u32), &[cursor.context], Exit::None, None);
            cursor.offset = 0;
        }
    }

    /// For sizes too large for `HasBits`: compares the bits left as an integer.
    fn compare_size(&mut self, cursor: &mut Cursor, comparison: Comparison, bits: u64) {
        let left = self.load(cursor.context, TAG_BOXED, field::BIT_SIZE as u64);
        let needed = self.read(Unsigned(bits.saturating_add(cursor.offset)));
        let exit = self.failure(cursor.label);
        self.compare(comparison, left, needed, exit);
    }

    fn ensure_at_least(&mut self, cursor: &mut Cursor, mut bits: u64, unit: u64) {
        if bits > INLINE_LIMIT {
            self.compare_size(cursor, Comparison::NotLess, bits);
            bits %= unit.max(1);
        }
        let exit = self.failure(cursor.label);
        let op = Op::HasBits { bits: (cursor.offset + bits) as u32, unit: unit.max(1) as u16 };
        self.emit(op, &[cursor.context], exit, None);
    }

    fn ensure_exactly(&mut self, cursor: &mut Cursor, bits: u64) {
        if bits > INLINE_LIMIT {
            return self.compare_size(cursor, Comparison::Same, bits);
        }
        let exit = self.failure(cursor.label);
        self.emit(Op::HasExactly((cursor.offset + bits) as u32), &[cursor.context], exit, None);
    }

    fn expect(&mut self, cursor: &mut Cursor, bits: u64, value: u64) {
        let found = self.fixed_segment(cursor, Read::Integer, bits, SegmentShape::unpack(0));
        let (expected, exit) = (self.read(Operand::Integer(value as i64)), self.failure(cursor.label));
        self.compare(Comparison::Same, found, expected, exit);
    }

    /// A segment of `bits` that are known to be there.
    fn fixed_segment(&mut self, cursor: &mut Cursor, read: Read, bits: u64, shape: SegmentShape) -> Typed {
        let near = bits.saturating_add(cursor.offset) <= INLINE_LIMIT;
        let little = shape.little && bits > 8;
        match read {
            Read::Nothing if near => {
                cursor.offset += bits;
                cursor.context
            }
            Read::Integer
                if near && (1..=Field::MAX_BITS).contains(&bits) && (!little || bits.is_multiple_of(8)) =>
            {
                let field = Field { bits: bits as u8, signed: shape.signed, little };
                let least = if shape.signed { -1 << (bits - 1) } else { 0 };
                let op = Op::ReadField { offset: cursor.offset as u32, field };
                cursor.offset += bits;
                self.pure(op, &[cursor.context], ranges::between(least, least + (1 << bits) - 1))
            }
            _ => {
                self.advance(cursor);
                let size = self.read(Unsigned(bits));
                self.variable_segment(cursor, read, size, SegmentShape { unit: 1, ..shape })
            }
        }
    }

    fn variable_segment(&mut self, cursor: &Cursor, read: Read, size: Typed, shape: SegmentShape) -> Typed {
        let helper = match read {
            Read::Integer => Helper::GetInteger,
            Read::Float => Helper::GetFloat,
            Read::Bits | Read::Nothing => {
                let exit = self.failure(cursor.label);
                return self.compute(
                    Op::Take { unit: shape.unit },
                    &[cursor.context, size],
                    exit,
                    None,
                    BITS,
                );
            }
        };
        let shape = self.constant(Term::small(shape.pack()));
        self.call_helper(helper, &[cursor.context, size, shape], cursor.label, Type::ANY)
    }

    fn rest(&mut self, context: Typed) -> Typed {
        self.pure(Op::Rest, &[context], BITS)
    }

    fn sized_segment(
        &mut self,
        read: Read,
        label: u32,
        context: Operand,
        size: Operand,
        unit: Operand,
        flags: Operand,
    ) -> Typed {
        let (mut cursor, shape) = (self.cursor(context, label), self.shape(unit, flags));
        if self.name_of(size) == "all" {
            self.ensure_at_least(&mut cursor, 0, shape.unit.into());
            let left = self.load(cursor.context, TAG_BOXED, field::BIT_SIZE as u64);
            return self.variable_segment(&cursor, read, left, SegmentShape { unit: 1, ..shape });
        }
        if let (Read::Integer | Read::Nothing, Operand::Integer(size @ 0..4096)) = (read, size) {
            let bits = size as u64 * u64::from(shape.unit);
            self.ensure_at_least(&mut cursor, bits, 1);
            let value = self.fixed_segment(&mut cursor, read, bits, shape);
            self.advance(&mut cursor);
            return value;
        }
        let size = self.read(size);
        self.variable_segment(&cursor, read, size, shape)
    }

    fn character(&mut self, opcode: Opcode, label: u32, context: Operand, flags: Operand) -> Typed {
        let helper = match opcode {
            Opcode::BsGetUtf8 | Opcode::BsSkipUtf8 => Helper::GetUtf8,
            Opcode::BsGetUtf16 | Opcode::BsSkipUtf16 => Helper::GetUtf16,
            _ => Helper::GetUtf32,
        };
        let shape = self.shape(Operand::Nil, flags);
        let operands = [self.read(context), self.constant(Term::small(shape.pack()))];
        let (op, exit) =
            (if helper == Helper::GetUtf8 { Op::TakeUtf8 } else { Op::Native }, self.failure(label));
        self.compute(op, &operands, exit, Some(Native::Helper(helper)), ranges::between(0, char::MAX as i64))
    }
}
