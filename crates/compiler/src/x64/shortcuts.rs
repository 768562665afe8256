//! The commonest cases of some natives, done at the start of their trampolines with no call to Rust.
//! Each returns, or goes to `general` with its arguments as they were.

use super::bitstrings::{BYTE_SHIFT, WITHIN_BYTE, new_match, position, tagged, word_of};
use super::branches::require_bitstring;
use super::objects::arity_of;
use super::*;
use crate::ir::FloatOp;
use crate::{Helper, SegmentShape};
use purlin_term::Atom;
use purlin_term::layout::field::*;
use purlin_term::layout::*;

pub fn emit(a: &mut Assembler, layout: ContextLayout, native: Native, general: Label) {
    match native {
        Native::Helper(Helper::StartMatch) => {
            require_bitstring(a, RAX, RCX, general);
            new_match(a, RAX);
            a.ret();
        }
        Native::Helper(Helper::GetInteger) => whole_word(a, general),
        Native::Helper(Helper::Order) => order(a, layout, general),
        Native::Helper(Helper::Differ) => differ(a, general),
        Native::Helper(Helper::MapPut | Helper::MapUpdate) => replace_value(a, layout, general),
        Native::Bif(bif) => match (*bif.name, bif.arity) {
            (("erlang", "+"), 2) => immediate_floats(a, layout, FloatOp::Add, general),
            (("erlang", "-"), 2) => immediate_floats(a, layout, FloatOp::Subtract, general),
            (("erlang", "*"), 2) => immediate_floats(a, layout, FloatOp::Multiply, general),
            (("erlang", "/"), 2) => immediate_floats(a, layout, FloatOp::Divide, general),
            _ => {}
        },
        Native::Helper(_) => {}
    }
}

/// Runs `body`, which may spoil the first two arguments, and puts them back if it takes its label.
fn keeping_arguments(a: &mut Assembler, body: impl FnOnce(&mut Assembler, Label)) {
    let given_up = a.label();
    a.bits_to_float(XMM0, RAX);
    a.bits_to_float(XMM1, RDX);
    body(a, given_up);
    a.bind(given_up);
    a.float_to_bits(RAX, XMM0);
    a.float_to_bits(RDX, XMM1);
}

/// Two tuples in `RAX` and `RDX` become their first words that differ, headers included. Leaves by
/// `same` if there is none.
fn first_difference(a: &mut Assembler, same: Label) {
    let (next, found) = (a.label(), a.label());
    a.push(RSI);
    a.load(Dword, RSI, arity_of(RAX));
    a.bind(next);
    a.mov(RCX, field_of(RAX, TAG_TUPLE, 0));
    a.alu(Alu::Cmp, Qword, RCX, field_of(RDX, TAG_TUPLE, 0));
    a.jump_if(If::NotEqual, found);
    a.alu_constant(Alu::Add, Qword, RAX, 8);
    a.alu_constant(Alu::Add, Qword, RDX, 8);
    a.alu_constant(Alu::Sub, Dword, RSI, 1);
    a.jump_if(If::NotBelow, next);
    a.pop(RSI);
    a.jump(same);
    a.bind(found);
    a.pop(RSI);
    a.mov(RAX, RCX);
    a.mov(RDX, field_of(RDX, TAG_TUPLE, 0));
}

/// Bitstrings of different sizes, and tuples that are the same word for word or first differ at an
/// immediate. Both arguments have the same tag.
fn differ(a: &mut Assembler, general: Label) {
    test_tag(a, RAX, TAG_TUPLE, RCX);
    let tuples = a.hop_if(If::Equal);
    require_bitstring(a, RAX, RCX, general);
    // Any boxed object has a second word, and one of another kind differs whatever that holds.
    a.mov(RCX, word_of(RAX, BIT_SIZE));
    a.alu(Alu::Cmp, Qword, RCX, word_of(RDX, BIT_SIZE));
    a.jump_if(If::Equal, general);
    a.ret();
    a.land(tuples);
    keeping_arguments(a, |a, given_up| {
        let same = a.label();
        first_difference(a, same);
        a.alu(Alu::And, Dword, RAX, RDX);
        a.test_byte(RAX, POINTER_BIT as u8);
        a.jump_if(If::NotEqual, given_up);
        a.mov_constant(RAX, 1);
        a.ret();
        a.bind(same);
        a.mov_constant(RAX, 0);
        a.ret();
    });
}

/// Atoms and floats, and tuples down to the first integers or atoms that differ.
fn order(a: &mut Assembler, layout: ContextLayout, general: Label) {
    let (not_floats, same) = (a.label(), a.label());
    require_tag(a, RAX, TAG_FLOAT, RCX, not_floats);
    require_tag(a, RDX, TAG_FLOAT, RCX, general);
    floats::untag(a, layout, XMM0, RAX, RAX);
    floats::untag(a, layout, XMM1, RDX, RDX);
    a.sse(Sse::COMPARE, XMM0, XMM1);
    a.jump_if(If::Equal, same);
    answer(a, If::Below);
    a.bind(same);
    a.mov_constant(RAX, 0);
    a.ret();
    a.bind(not_floats);
    keeping_arguments(a, |a, given_up| {
        let (not_atoms, not_tuples, again) = (a.label(), a.label(), a.here());
        a.alu_constant(Alu::Cmp, Byte, RAX, ATOM.into());
        a.jump_if(If::NotEqual, not_atoms);
        a.alu_constant(Alu::Cmp, Byte, RDX, ATOM.into());
        a.jump_if(If::NotEqual, given_up);
        a.alu(Alu::Cmp, Qword, RAX, RDX);
        a.jump_if(If::Equal, same);
        a.mov_constant(RCX, Atom::order_table() as u64);
        a.mov(RCX, RCX.at(0));
        for atom in [RAX, RDX] {
            const { assert!(Atom::ORDER_STRIDE.is_power_of_two()) };
            a.shift(Shift::Right, atom, PAYLOAD_SHIFT - Atom::ORDER_STRIDE.ilog2());
            a.mov(atom, RCX.indexed(atom, 0, 0));
        }
        a.alu(Alu::Cmp, Qword, RAX, RDX);
        a.jump_if(If::Equal, given_up);
        answer(a, If::Below);
        a.bind(not_atoms);
        require_tag(a, RAX, TAG_TUPLE, RCX, not_tuples);
        require_tag(a, RDX, TAG_TUPLE, RCX, given_up);
        // Inner tuples that prove equal settle nothing, so equality is left to the native.
        first_difference(a, given_up);
        a.jump(again);
        // Two headers of tuples order as their arities do.
        a.bind(not_tuples);
        a.load(Dword, RCX, RAX);
        a.alu(Alu::Or, Dword, RCX, RDX);
        a.test_byte(RCX, TAG_MASK as u8);
        let integers = a.hop_if(If::Equal);
        a.alu_constant(Alu::Cmp, Byte, RAX, Kind::Tuple as i32);
        a.jump_if(If::NotEqual, given_up);
        a.land(integers);
        a.alu(Alu::Cmp, Qword, RAX, RDX);
        a.jump_if(If::Equal, same);
        answer(a, If::Less);
    });
}

/// Returns -1 if the flags say `less`, else 1.
fn answer(a: &mut Assembler, less: If) {
    a.mov_constant(RAX, 1);
    a.mov_constant(RCX, -1i64 as u64);
    a.mov_if(less, RAX, RCX);
    a.ret();
}

/// A new value for an immediate key that is in a flat map.
fn replace_value(a: &mut Assembler, layout: ContextLayout, general: Label) {
    let (missing, unchanged) = (a.label(), a.label());
    a.test_byte(RDX, POINTER_BIT as u8);
    a.jump_if(If::NotEqual, general);
    require_tag_keeping(a, RAX, TAG_MAP, general);
    a.test_byte(field_of(RAX, TAG_MAP, 1), POINTER_BIT as u8);
    a.jump_if(If::Equal, general);
    a.push(RSI);
    a.push(RDI);
    a.mov(RDI, field_of(RAX, TAG_MAP, 1));
    a.load(Dword, RSI, arity_of(RDI));
    let search = a.here();
    a.alu_constant(Alu::Sub, Dword, RSI, 1);
    a.jump_if(If::Below, missing);
    a.alu(Alu::Cmp, Qword, RDX, RDI.indexed(RSI, 3, 8 - TAG_TUPLE as i32));
    a.jump_if(If::NotEqual, search);
    a.alu(Alu::Cmp, Qword, RCX, RAX.indexed(RSI, 3, 16 - TAG_MAP as i32));
    a.jump_if(If::Equal, unchanged);
    // Like any native, it may allocate only up to the limit: the slack is its caller's.
    a.load(Dword, RDI, arity_of(RDI));
    a.lea(Qword, RDI, HEAP.indexed(RDI, 3, 16));
    a.alu(Alu::Cmp, Qword, RDI, CONTEXT.at(layout.heap_limit));
    a.jump_if(If::Above, missing);
    a.alu(Alu::Sub, Qword, RAX, HEAP);
    a.lea(Qword, RSI, HEAP.indexed(RSI, 3, 16));
    a.bits_to_float(XMM0, HEAP);
    let copy = a.here();
    a.mov(RDX, HEAP.indexed(RAX, 0, -(TAG_MAP as i32)));
    a.store(HEAP.at(0), RDX);
    a.alu_constant(Alu::Add, Qword, HEAP, 8);
    a.alu(Alu::Cmp, Qword, HEAP, RDI);
    a.jump_if(If::Below, copy);
    a.store(RSI.at(0), RCX);
    a.float_to_bits(RAX, XMM0);
    a.alu_constant(Alu::Add, Qword, RAX, TAG_MAP as i32);
    a.bind(unchanged);
    a.pop(RDI);
    a.pop(RSI);
    a.ret();
    a.bind(missing);
    a.pop(RDI);
    a.pop(RSI);
}

/// As `require_tag`, when no register is free.
fn require_tag_keeping(a: &mut Assembler, term: Reg, tag: u64, otherwise: Label) {
    a.alu_constant(Alu::Sub, Qword, term, tag as i32);
    a.test_byte(term, TAG_MASK as u8);
    a.lea(Qword, term, term.at(tag as i32));
    a.jump_if(If::NotEqual, otherwise);
}

/// Arithmetic on two immediate floats whose result is one too.
fn immediate_floats(a: &mut Assembler, layout: ContextLayout, op: FloatOp, general: Label) {
    for (term, float) in [(RAX, XMM0), (RDX, XMM1)] {
        require_tag(a, term, TAG_FLOAT, RCX, general);
        floats::untag(a, layout, float, term, RCX);
    }
    a.sse(floats::instruction_for(op), XMM0, XMM1);
    floats::tag(a, layout, RCX, XMM0);
    floats::require_finite(a, general);
    a.alu_constant(Alu::Sub, Qword, RCX, TAG_FLOAT as i32);
    require_tag(a, RCX, 0, RCX, general);
    a.lea(Qword, RAX, RCX.at(TAG_FLOAT as i32));
    a.ret();
}

/// An aligned big-endian integer of 64 bits that is small and not negative.
fn whole_word(a: &mut Assembler, general: Label) {
    let big_endian = |signed| tagged(SegmentShape { unit: 1, signed, little: false }.pack() as u32);
    a.alu_constant(Alu::Cmp, Qword, RDX, tagged(64));
    a.jump_if(If::NotEqual, general);
    a.alu_constant(Alu::Cmp, Dword, RCX, big_endian(false));
    let unsigned = a.hop_if(If::Equal);
    a.alu_constant(Alu::Cmp, Dword, RCX, big_endian(true));
    a.jump_if(If::NotEqual, general);
    a.land(unsigned);
    a.alu(Alu::Cmp, Qword, RDX, word_of(RAX, BIT_SIZE));
    a.jump_if(If::Above, general);
    position(a, RDX, RAX);
    a.test_byte(RDX, WITHIN_BYTE);
    let unaligned = a.hop_if(If::NotEqual);
    a.shift(Shift::Right, RDX, BYTE_SHIFT);
    a.mov(RDX, RDX.at(0));
    a.test_byte(RDX, !(0xFF >> (TAG_BITS + 1)));
    let large = a.hop_if(If::NotEqual);
    a.alu_constant(Alu::Sub, Qword, word_of(RAX, BIT_SIZE), tagged(64));
    a.swap_bytes(RDX);
    a.multiply_constant(RAX, RDX, tagged(1));
    a.ret();
    a.land(unaligned);
    a.land(large);
    a.mov_constant(RDX, tagged(64) as u64);
}
