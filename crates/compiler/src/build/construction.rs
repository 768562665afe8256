//! Building bitstrings, from `bs_create_bin` or from the instructions that OTP 24 wrote instead.

use super::{Builder, Operands, Typed};
use crate::ir::{Field, Op, Piece};
use crate::{Environment, Helper, MAX_ARGUMENTS, NATIVE_REGISTERS, Native, ranges};
use purlin_beam::Operand::{Label as To, List, Unsigned};
use purlin_beam::{Instruction, Kinds, Opcode, Operand};
use purlin_term::layout::MAX_HEAP_BITS;
use purlin_term::segment::{Segment, SegmentKind, Size};

/// Longer runs of segments are left to the helper, so that code stays small.
const MOST_PIECES: usize = 16;

/// A segment with its value and size, as far as it has them.
struct Part {
    segment: Segment,
    operands: Operands,
}

impl<'m, E: Environment<'m>> Builder<'_, 'm, E> {
    /// Translates the first of `instructions` if it builds a bitstring, and returns how many that took.
    pub(super) fn build_bits(&mut self, instructions: &[Instruction]) -> Option<usize> {
        use Opcode::*;
        let Instruction { opcode, operands } = instructions[0];
        let (label, target, first) = match (opcode, self.code.operands(operands)) {
            (BsCreateBin, &[To(label), _, _, _, target, List(segments)]) => {
                let segments = self.code.operands(segments).as_chunks().0.iter();
                let parts = segments.map(|segment| self.part_of(segment)).collect::<Option<_>>()?;
                let bits = self.construct(parts, label);
                self.write(target, bits);
                return Some(1);
            }
            (BsInitWritable, _) => {
                self.helper_as_call(Helper::NewAppendable, 1);
                return Some(1);
            }
            (BsAdd, &[To(label), a, b, Unsigned(unit), target]) => {
                let operands = [self.read(a), self.read(b), self.number(unit as usize)];
                let sum = self.call_helper(Helper::AddSizes, &operands, label, purlin_beam::Type::ANY);
                self.write(target, sum);
                return Some(1);
            }
            // Sizes are worked out again from the segments, so these need not.
            (BsUtf8Size | BsUtf16Size, &[.., target]) => {
                let zero = self.number(0);
                self.write(target, zero);
                return Some(1);
            }
            (BsInit2 | BsInitBits, &[To(label), .., target]) => (label, target, None),
            (BsAppend | BsPrivateAppend, &[To(label), .., unit, base, _, target]) => {
                (label, target, Some(self.part(SegmentKind::Append, unit, Operand::Nil, base, None)))
            }
            _ => {
                let target = self.under_construction?;
                let so_far = self.part(SegmentKind::Binary, Unsigned(1), Operand::Nil, target, None);
                return self.legacy_parts(instructions, Some(so_far), 0, target).filter(|&count| count > 0);
            }
        };
        self.legacy_parts(&instructions[1..], first, label, target).map(|count| 1 + count)
    }

    /// Builds from `first` and the `bs_put` instructions that come next.
    fn legacy_parts(
        &mut self,
        next: &[Instruction],
        first: Option<Part>,
        label: u32,
        target: Operand,
    ) -> Option<usize> {
        let puts: Vec<_> = next.iter().map_while(|instruction| self.legacy_part(instruction)).collect();
        let count = puts.len();
        let bits = self.construct(first.into_iter().chain(puts).collect(), label);
        self.write(target, bits);
        self.under_construction = Some(target);
        Some(count)
    }

    fn legacy_part(&mut self, instruction: &Instruction) -> Option<Part> {
        use Opcode::*;
        let kind = match instruction.opcode {
            BsPutInteger => SegmentKind::Integer,
            BsPutFloat => SegmentKind::Float,
            BsPutBinary | BsPutString => SegmentKind::Binary,
            BsPutUtf8 => SegmentKind::Utf8,
            BsPutUtf16 => SegmentKind::Utf16,
            BsPutUtf32 => SegmentKind::Utf32,
            _ => return None,
        };
        match *self.code.operands(instruction.operands) {
            [_, size, unit, flags, value] => Some(self.part(kind, unit, flags, value, Some(size))),
            [_, flags, value] => Some(self.part(kind, Unsigned(1), flags, value, None)),
            [Unsigned(bytes), Unsigned(start)] => self.text(start, bytes),
            _ => None,
        }
    }

    fn part_of(&mut self, &[kind, number, unit, flags, value, size]: &[Operand; 6]) -> Option<Part> {
        let (kind, size) = match (self.name_of(kind), value, size) {
            ("string", Unsigned(start), Operand::Integer(bytes)) => return self.text(start, bytes as u64),
            ("integer", ..) => (SegmentKind::Integer, Some(size)),
            ("float", ..) => (SegmentKind::Float, Some(size)),
            ("binary", ..) => (SegmentKind::Binary, Some(size)),
            ("append" | "private_append", ..) => (SegmentKind::Append, None),
            ("utf8", ..) => (SegmentKind::Utf8, None),
            ("utf16", ..) => (SegmentKind::Utf16, None),
            ("utf32", ..) => (SegmentKind::Utf32, None),
            _ => return None,
        };
        let mut part = self.part(kind, unit, flags, value, size);
        if let Unsigned(number) = number {
            part.segment.number = number as u32;
        }
        Some(part)
    }

    fn part(
        &mut self,
        kind: SegmentKind,
        unit: Operand,
        flags: Operand,
        value: Operand,
        size: Option<Operand>,
    ) -> Part {
        let shape = self.shape(unit, flags);
        let mut operands = self.read_all(&[value]);
        let size = match size {
            None => Size::All,
            Some(size) if kind == SegmentKind::Binary && self.name_of(size) == "all" => Size::All,
            Some(Operand::Integer(size @ 0..0x1000_0000)) => Size::Fixed(size as u64),
            Some(size) => {
                operands.push(self.read(size));
                Size::Dynamic
            }
        };
        Part { segment: Segment { kind, size, unit: shape.unit, little: shape.little, number: 0 }, operands }
    }

    fn text(&mut self, start: u64, bytes: u64) -> Option<Part> {
        let kind =
            SegmentKind::Text(self.module.strings.get(start as usize..)?.get(..bytes as usize)?.into());
        let segment = Segment { kind, size: Size::Fixed(bytes), unit: 8, little: false, number: 0 };
        Some(Part { segment, operands: Operands::new() })
    }

    fn construct(&mut self, mut parts: Vec<Part>, label: u32) -> Typed {
        let most = (MAX_ARGUMENTS - NATIVE_REGISTERS) / 2;
        while parts.len() > most {
            let rest = parts.split_off(most);
            let so_far = self.construct(parts, label);
            let segment =
                Segment { kind: SegmentKind::Append, size: Size::All, unit: 1, little: false, number: 0 };
            parts = [Part { segment, operands: Operands::from_slice(&[so_far]) }]
                .into_iter()
                .chain(rest)
                .collect();
        }
        let values: Operands = parts.iter().flat_map(|part| part.operands.iter().copied()).collect();
        let segments: Vec<_> = parts.into_iter().map(|part| part.segment).collect();
        let op = self.inline_construction(&segments).unwrap_or(Op::Native);
        let count = self.number(segments.len());
        let address = self.environment.keep(segments);
        let address = self.raw(address as u64);
        let operands = self.counted(&[address, count], &values);
        let exit = self.failure(label);
        self.compute(
            op,
            &operands,
            exit,
            Some(Native::Helper(Helper::BuildBits)),
            ranges::of_kinds(Kinds::BITSTRING),
        )
    }

    fn inline_construction(&mut self, segments: &[Segment]) -> Option<Op> {
        let append = segments
            .first()
            .is_some_and(|first| first.kind == SegmentKind::Append && takes_any_binary(first));
        let pieces = pieces_of(&segments[append.into()..])?;
        let fixed: usize = pieces.iter().filter_map(Piece::bytes).sum();
        if !(1..=MOST_PIECES).contains(&pieces.len()) || 8 * fixed > MAX_HEAP_BITS {
            return None;
        }
        let op = Op::Build { first: self.function.pieces.len() as u32, count: pieces.len() as u16, append };
        self.function.pieces.extend(pieces);
        Some(op)
    }
}

fn takes_any_binary(segment: &Segment) -> bool {
    segment.size == Size::All && 8 % segment.unit.max(1) == 0
}

/// `None` unless the segments fall into pieces of whole bytes.
fn pieces_of(segments: &[Segment]) -> Option<Vec<Piece>> {
    let (mut pieces, mut loose_bits) = (Vec::new(), 0);
    for segment in segments {
        let fixed = if let Size::Fixed(size) = segment.size { size * u64::from(segment.unit) } else { 0 };
        match &segment.kind {
            SegmentKind::Integer if (1..=64).contains(&fixed) => {
                let field = Field { bits: fixed as u8, signed: false, little: segment.little && fixed > 8 };
                let used = |fields: &[Field]| fields.iter().map(|field| u64::from(field.bits)).sum::<u64>();
                match pieces.last_mut() {
                    _ if field.little && !fixed.is_multiple_of(8) => return None,
                    Some(Piece::Fields(fields)) if used(fields) + fixed <= 64 => fields.push(field),
                    _ if loose_bits == 0 => pieces.push(Piece::Fields(smallvec::smallvec![field])),
                    _ => return None,
                }
                loose_bits = (loose_bits + fixed) % 8;
            }
            _ if loose_bits != 0 => return None,
            SegmentKind::Text(text) => pieces.extend(text.chunks(8).map(|chunk| Piece::Text(chunk.into()))),
            SegmentKind::Float if fixed == 64 => pieces.push(Piece::Float { little: segment.little }),
            SegmentKind::Binary if takes_any_binary(segment) => pieces.push(Piece::Binary),
            SegmentKind::Utf8 if segment.size != Size::Dynamic => pieces.push(Piece::Utf8),
            _ => return None,
        }
    }
    (loose_bits == 0).then_some(pieces)
}
