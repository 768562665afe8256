//! Inline building of binaries, in one pass.
//!
//! Pieces are written at a cursor in `RCX`, either above the heap's top or after what a buffer holds.
//! The context's scratch word holds the end of that room. Nothing is claimed until the end, so any piece may give up
//! and leave the whole to the helper. Each writes whole words, for which both kinds of room are padded.

use super::bitstrings::{BYTE_SHIFT, WITHIN_BYTE, finish_slice, tagged, word_of};
use super::branches::{require_bitstring, test_kind};
use super::objects::claim;
use super::*;
use crate::ir::{Field, Piece};
use crate::{NATIVE_REGISTERS, Routine};
use purlin_term::layout::field::*;
use purlin_term::layout::*;

const FIRST_BYTE: i32 = HEAP_BYTES as i32 * 8;
const HEAP_ROOM_END: Rm = HEAP.at(FIRST_BYTE + MAX_HEAP_BITS as i32 / 8);
/// Longer binaries are copied quicker by the helper's `memcpy`.
const MOST_COPIED_BITS: u32 = 256 * 8;

type Operands<'s> = std::slice::Iter<'s, (Source, Use)>;

impl<'a, 'm> Emitter<'a, 'm> {
    pub(super) fn build(&mut self, site: &Rc<Site>, pieces: &[Piece], append: bool) {
        let (slow, room_end) = (self.slow_path(site), CONTEXT.at(self.layout.scratch));
        let mut operands = site.operands[NATIVE_REGISTERS + usize::from(append)..].iter();
        if let (Some(bytes), false) = (pieces.iter().map(Piece::bytes).sum::<Option<usize>>(), append) {
            let mut at = FIRST_BYTE;
            for piece in pieces {
                self.load_word(piece, &mut operands, slow);
                self.a.store(HEAP.at(at), RDX);
                at += piece.bytes().unwrap_or(0) as i32;
            }
            let size = 1 + bytes.div_ceil(8);
            self.store(HEAP.at(0), Source::Constant(Kind::HeapBits.header(size)));
            self.a.store_constant(field_of(HEAP, 0, BIT_SIZE), tagged(8 * bytes as u32));
            return claim(&mut self.a, site.target(), TAG_BOXED, 1 + size);
        }
        if append {
            self.begin_append(site, pieces.contains(&Piece::Binary), slow);
        } else {
            begin_on_heap(&mut self.a, self.layout);
        }
        for piece in pieces {
            if let Some(bytes) = piece.bytes() {
                self.load_word(piece, &mut operands, slow);
                self.a.store(RCX.at(0), RDX);
                self.a.alu_constant(Alu::Add, Qword, RCX, bytes as i32);
            } else if let Some(&(source, _)) = operands.next() {
                self.load(RAX, source);
                if *piece == Piece::Binary {
                    self.try_routine(Routine::PutBinary, slow);
                    continue;
                }
                self.put_character(slow);
            }
            self.a.alu(Alu::Cmp, Qword, RCX, room_end);
            self.a.jump_if(If::Above, slow);
        }
        if append { self.finish_append(site) } else { finish_on_heap(&mut self.a, site.target()) }
    }

    /// Each of these routines sets the flags to equal if it succeeds.
    fn try_routine(&mut self, routine: Routine, otherwise: Label) {
        self.a.go_far(true, self.environment.routine(routine));
        self.a.jump_if(If::NotEqual, otherwise);
    }

    /// Puts the bytes of a piece of fixed size in `RDX`, the first lowest. Uses `RAX`.
    fn load_word(&mut self, piece: &Piece, operands: &mut Operands, slow: Label) {
        match piece {
            Piece::Fields(fields) => self.pack(fields, operands, slow),
            Piece::Text(text) => {
                self.a.mov_constant(RDX, text.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)))
            }
            Piece::Float { little } => {
                operands.take(1).for_each(|&(source, _)| self.load(RDX, source));
                require_tag(&mut self.a, RDX, TAG_FLOAT, RAX, slow);
                floats::untag_bits(&mut self.a, self.layout, RDX);
                if !little {
                    self.a.swap_bytes(RDX);
                }
            }
            Piece::Binary | Piece::Utf8 => {}
        }
    }

    /// Each field is moved to the top of `RAX` and then down to its place in `RDX`.
    fn pack(&mut self, fields: &[Field], operands: &mut Operands, slow: Label) {
        let mut bits = 0;
        for (field, &(source, known)) in fields.iter().zip(operands) {
            let (value, spare) = (if bits == 0 { RDX } else { RAX }, 64 - u32::from(field.bits));
            self.load(value, source);
            if !known.small {
                require_tag(&mut self.a, value, TAG_SMALL, value, slow);
            }
            self.a.shift(Shift::RightSigned, value, TAG_BITS);
            if fields.len() == 1 && (field.little || field.bits == 8) {
                return;
            } else if field.little {
                self.a.swap_bytes(value);
                self.a.shift(Shift::Right, value, spare);
            }
            self.a.shift(Shift::Left, value, spare);
            self.a.shift(Shift::Right, value, bits);
            if bits > 0 {
                self.a.alu(Alu::Or, Qword, RDX, RAX);
            }
            bits += u32::from(field.bits);
        }
        self.a.swap_bytes(RDX);
    }

    /// Writes the character in `RAX`, with no check for room.
    fn put_character(&mut self, slow: Label) {
        let done = self.a.label();
        let wide = self.later(move |this| {
            this.try_routine(Routine::PutCharacter, slow);
            this.a.jump(done);
        });
        // Rotating turns a wrong tag into a huge number.
        self.a.shift(Shift::RotateRight, RAX, TAG_BITS);
        self.a.alu_constant(Alu::Cmp, Qword, RAX, 0x7F);
        self.a.jump_if(If::Above, wide);
        self.a.store_byte(RCX.at(0), RAX);
        self.a.alu_constant(Alu::Add, Qword, RCX, 1);
        self.a.bind(done);
    }

    /// Starts after the base if its buffer allows that, and else on the heap with a copy of it.
    fn begin_append(&mut self, site: &Site, adds_binaries: bool, slow: Label) {
        let (source, begun) = (site.source(NATIVE_REGISTERS), self.a.label());
        let join = self.later(move |this| {
            this.load(RAX, source);
            // A few bytes after an empty base usually start a long loop, which needs a buffer.
            if !adds_binaries {
                require_bitstring(&mut this.a, RAX, RDX, slow);
                this.a.alu_constant(Alu::Cmp, Qword, word_of(RAX, BIT_SIZE), 0);
                this.a.jump_if(If::Equal, slow);
            }
            this.try_routine(Routine::BeginJoin, slow);
            this.a.jump(begun);
        });
        let base = self.register(source, RAX);
        let a = &mut self.a;
        require_tag(a, base, TAG_BOXED, RDX, slow);
        test_kind(a, base, Kind::Slice);
        a.jump_if(If::NotEqual, join);
        a.mov(RCX, word_of(base, SLICE_END));
        a.mov(RDX, word_of(base, BIT_SIZE));
        a.alu(Alu::Or, Dword, RDX, RCX);
        a.test_byte(RDX, WITHIN_BYTE);
        a.jump_if(If::NotEqual, slow);
        a.mov(RDX, word_of(base, SLICE_OWNER));
        test_kind(a, RDX, Kind::Buffer);
        a.jump_if(If::NotEqual, join);
        a.alu(Alu::Cmp, Qword, RCX, word_of(RDX, BUFFER_FILLED));
        a.jump_if(If::NotEqual, join);
        // Another heap's copy of a buffer has a limit of zero.
        a.mov(RDX, word_of(RDX, BUFFER_LIMIT));
        a.alu(Alu::Cmp, Qword, RCX, RDX);
        a.jump_if(If::Above, join);
        a.shift(Shift::Right, RDX, BYTE_SHIFT);
        a.store(CONTEXT.at(self.layout.scratch), RDX);
        a.shift(Shift::Right, RCX, BYTE_SHIFT);
        a.bind(begun);
    }

    fn finish_append(&mut self, site: &Site) {
        let (target, done) = (site.target(), site.done);
        let on_heap = self.later(move |this| {
            finish_on_heap(&mut this.a, target);
            this.a.jump(done);
        });
        self.a.lea(Qword, RAX, HEAP_ROOM_END);
        self.a.alu(Alu::Cmp, Qword, RAX, CONTEXT.at(self.layout.scratch));
        self.a.jump_if(If::Equal, on_heap);
        let base = self.register(site.source(NATIVE_REGISTERS), RDX);
        let a = &mut self.a;
        a.shift(Shift::Left, RCX, BYTE_SHIFT);
        a.mov(RAX, word_of(base, SLICE_OWNER));
        a.store(word_of(RAX, BUFFER_FILLED), RCX);
        a.mov(RAX, word_of(base, BIT_SIZE));
        a.alu(Alu::Sub, Qword, RAX, word_of(base, SLICE_END));
        a.alu(Alu::Add, Qword, RAX, RCX);
        a.store(field_of(HEAP, 0, BIT_SIZE), RAX);
        finish_slice(a, target, RCX, base);
    }
}

/// Uses `RDX`.
fn begin_on_heap(a: &mut Assembler, layout: ContextLayout) {
    a.lea(Qword, RCX, HEAP.at(FIRST_BYTE));
    a.lea(Qword, RDX, HEAP_ROOM_END);
    a.store(CONTEXT.at(layout.scratch), RDX);
}

fn finish_on_heap(a: &mut Assembler, target: Reg) {
    a.lea(Qword, RAX, RCX.at(-FIRST_BYTE));
    a.alu(Alu::Sub, Qword, RAX, HEAP);
    a.lea(Dword, RDX, RAX.at(8 + 7));
    a.shift(Shift::Left, RAX, BYTE_SHIFT);
    a.store(field_of(HEAP, 0, BIT_SIZE), RAX);
    a.alu_constant(Alu::And, Dword, RDX, !7);
    a.multiply_constant(RAX, RDX, 1 << (SIZE_SHIFT - 3));
    a.alu_constant(Alu::Or, Dword, RAX, Kind::HeapBits as i32);
    a.store(HEAP.at(0), RAX);
    a.lea(Qword, target, HEAP.at(TAG_BOXED as i32));
    a.lea(Qword, HEAP, HEAP.indexed(RDX, 0, 8));
}

/// Each takes its operand in `RAX`, and moves the cursor on.
pub fn routine(a: &mut Assembler, layout: ContextLayout, routine: Routine) {
    let given_up = a.label();
    match routine {
        Routine::PutCharacter => put_wide_character(a, given_up),
        Routine::PutBinary => put_binary(a, layout, given_up),
        Routine::BeginJoin => {
            begin_on_heap(a, layout);
            put_binary(a, layout, given_up)
        }
    }
    a.alu(Alu::Xor, Dword, RAX, RAX);
    a.ret();
    a.bind(given_up);
    a.alu_constant(Alu::Or, Dword, RAX, 1);
    a.ret();
}

fn put_binary(a: &mut Assembler, layout: ContextLayout, given_up: Label) {
    require_bitstring(a, RAX, RDX, given_up);
    a.mov(RDX, word_of(RAX, BIT_SIZE));
    a.alu_constant(Alu::Cmp, Qword, RDX, tagged(MOST_COPIED_BITS));
    a.jump_if(If::Above, given_up);
    a.test_byte(RDX, WITHIN_BYTE);
    a.jump_if(If::NotEqual, given_up);
    a.test_byte(word_of(RAX, 0), RAW_BIT);
    a.lea(Qword, RAX, word_of(RAX, HEAP_BYTES));
    let on_heap = a.hop_if(If::NotEqual);
    const { assert!(SLICE_END == HEAP_BYTES) };
    a.mov(RAX, RAX.at(0));
    a.alu(Alu::Sub, Qword, RAX, RDX);
    a.test_byte(RAX, WITHIN_BYTE);
    a.jump_if(If::NotEqual, given_up);
    a.shift(Shift::Right, RAX, BYTE_SHIFT);
    a.land(on_heap);
    a.shift(Shift::Right, RDX, BYTE_SHIFT);
    a.alu(Alu::Add, Qword, RDX, RCX);
    a.alu(Alu::Cmp, Qword, RDX, CONTEXT.at(layout.scratch));
    a.jump_if(If::Above, given_up);
    a.alu(Alu::Sub, Qword, RAX, RCX);
    let next = a.here();
    a.sse(Sse::LOAD, XMM0, RCX.indexed(RAX, 0, 0));
    a.sse(Sse::STORE, XMM0, RCX.at(0));
    a.alu_constant(Alu::Add, Qword, RCX, 8);
    a.alu(Alu::Cmp, Qword, RCX, RDX);
    a.jump_if(If::Below, next);
    a.mov(RCX, RDX);
}

/// The untagged characters of two and three bytes that lie below the surrogates.
fn put_wide_character(a: &mut Assembler, given_up: Label) {
    let put = |a: &mut Assembler, bytes: i32, mark: i32| {
        for at in (1..bytes).rev() {
            a.load(Dword, RDX, RAX);
            a.alu_constant(Alu::And, Dword, RDX, 0x3F);
            a.alu_constant(Alu::Or, Dword, RDX, 0x80);
            a.store_byte(RCX.at(at), RDX);
            a.shift(Shift::Right, RAX, 6);
        }
        a.alu_constant(Alu::Or, Dword, RAX, mark);
        a.store_byte(RCX.at(0), RAX);
        a.alu_constant(Alu::Add, Qword, RCX, bytes);
    };
    a.alu_constant(Alu::Cmp, Qword, RAX, 0xD7FF);
    a.jump_if(If::Above, given_up);
    a.alu_constant(Alu::Cmp, Dword, RAX, 0x7FF);
    let three = a.hop_if(If::Above);
    put(a, 2, 0xC0);
    let done = a.hop();
    a.land(three);
    put(a, 3, 0xE0);
    a.land(done);
}
