//! Segments against a model that works one bit at a time.

use super::*;
use crate::{Bits, Error, Heap, Term};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn segment(kind: SegmentKind, size: Size, little: bool) -> Segment {
    Segment { kind, size, unit: 1, little, number: 1 }
}

/// Builds one segment between `offset` ones and three ones, checks those, and gives the segment's bits.
fn framed<'p>(heap: &'p Heap, offset: usize, middle: Segment, value: Term<'p>) -> Bits<'p> {
    let ones = |len| segment(SegmentKind::Integer, Size::Fixed(len as u64), false);
    let built = build(heap, &[ones(offset), middle, ones(3)], &[Term::small(-1), value, Term::small(-1)]);
    let bits = built.ok().unwrap().as_bits().unwrap();
    let all = bit_list(bits);
    assert!(all[..offset].iter().chain(&all[all.len() - 3..]).all(|&bit| bit));
    bits.slice(offset, all.len() - offset - 3).unwrap()
}

fn bit_list(bits: Bits) -> Vec<bool> {
    (0..bits.bit_len()).map(|at| bits.slice(at, 1).unwrap().read(1) == Some(1)).collect()
}

fn model(value: i128, len: usize, little: bool) -> Vec<bool> {
    let low_first: Vec<_> = (0..len).map(|at| value >> at.min(127) & 1 == 1).collect();
    low_first
        .chunks(if little { 8 } else { len.max(1) })
        .flat_map(|byte| byte.iter().rev().copied())
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn integers_match_the_model(value: i128, shift in 0..128, len in 0..200usize, offset in 0..9usize, little: bool) {
        let (heap, value) = (Heap::new(), value >> shift);
        let integer = segment(SegmentKind::Integer, Size::Fixed(len as u64), little);
        let bits = framed(&heap, offset, integer, heap.term(value));
        prop_assert_eq!(bit_list(bits), model(value, len, little));
        let read = |signed| read_integer(&heap, bits, signed, little).unwrap().decode::<i128>();
        let unused = 128u32.saturating_sub(len as u32);
        prop_assert_eq!(read(true), Ok(value.unbounded_shl(unused).unbounded_shr(unused)));
        if len < 128 {
            prop_assert_eq!(read(false), Ok(value & i128::MAX >> (127 - len)));
        }
    }

    #[test]
    fn characters_come_back(character: char, offset in 0..9usize, little: bool) {
        let heap = Heap::new();
        let built = |kind| framed(&heap, offset, segment(kind, Size::Fixed(0), little), heap.term(character));
        let code = u32::from(character);
        prop_assert_eq!(read_utf8(built(SegmentKind::Utf8)), Some((code, character.len_utf8() * 8)));
        prop_assert_eq!(read_utf16(built(SegmentKind::Utf16), little), Some((code, character.len_utf16() * 16)));
        prop_assert_eq!(read_utf32(built(SegmentKind::Utf32), little), Some((code, 32)));
    }

    #[test]
    fn utf8_is_as_strict_as_the_standard_library(lead in 0x70..=0xFFu8, rest in prop::collection::vec(0x7E..0xC2u8, 0..4)) {
        let (heap, bytes) = (Heap::new(), [vec![lead], rest].concat());
        let expected = bytes.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
        let read = read_utf8(heap.binary(&bytes).as_bits().unwrap());
        prop_assert_eq!(read, expected.map(|character| (character.into(), character.len_utf8() * 8)));
    }

    #[test]
    fn floats_come_back(value in -1e30f32..1e30, wide: bool, offset in 0..9usize, little: bool) {
        let heap = Heap::new();
        let float = segment(SegmentKind::Float, Size::Fixed(if wide { 64 } else { 32 }), little);
        let bits = framed(&heap, offset, float, heap.float(value.into()));
        prop_assert_eq!(read_float(bits, little), Some(value.into()));
    }

    #[test]
    fn appending_joins_bits(lens in prop::collection::vec(0..300usize, 1..12), seed: u8) {
        let heap = Heap::new();
        let segments = [SegmentKind::Append, SegmentKind::Binary].map(|kind| segment(kind, Size::All, false));
        let piece = |len: usize| heap.bits_with(len, |bytes| bytes.fill(seed ^ len as u8));
        let mut joined = piece(lens[0]);
        let mut expected = bit_list(joined.as_bits().unwrap());
        for &len in &lens[1..] {
            expected.extend(bit_list(piece(len).as_bits().unwrap()));
            joined = build(&heap, &segments, &[joined, piece(len)]).ok().unwrap();
        }
        prop_assert_eq!(bit_list(joined.as_bits().unwrap()), expected);
    }
}

#[test]
fn halves_round_to_nearest_even() {
    for code in 0..0x7BFF {
        let (low, high) = (half::decode(code).unwrap(), half::decode(code + 1).unwrap());
        let middle = low.midpoint(high);
        let encoded = [low, middle.next_down(), middle, middle.next_up(), -low].map(half::encode);
        assert_eq!(encoded, [code, code, code + code % 2, code + 1, code | 0x8000]);
    }
    assert_eq!([1.0, 65519.0, 65520.0, 1e300].map(half::encode), [0x3C00, 0x7BFF, 0x7C00, 0x7C00]);
    assert_eq!(half::decode(0x7C00), None);
}

#[test]
fn a_bad_size_is_blamed_before_an_earlier_bad_value() {
    let heap = Heap::new();
    let integer = |number, size| Segment { number, ..segment(SegmentKind::Integer, size, false) };
    let segments = [integer(1, Size::Fixed(8)), integer(2, Size::Dynamic)];
    for (size, expected) in [
        (-1, (Error::Badarg, 2, "size")),
        (1 << 70, (Error::SystemLimit, 2, "size")),
        (8i128, (Error::Badarg, 1, "type")),
    ] {
        let error = build(&heap, &segments, &[Term::OK, Term::small(1), heap.term(size)]).err().unwrap();
        let (reason, cause) = error.describe(&heap);
        let [number, _, problem, _] = cause.as_array().unwrap();
        assert_eq!((reason, number.as_small().unwrap(), problem.atom_name().unwrap()), expected);
    }
}
