//! Inline matching and building of bitstrings. Sizes and bit addresses are small integers throughout.

use super::branches::test_kind;
use super::objects::claim;
use super::*;
use crate::NATIVE_REGISTERS;
use crate::ir::Field;
use purlin_term::layout::field::*;
use purlin_term::layout::{Kind, TAG_BITS, TAG_BOXED, TAG_SMALL};

/// The part of a tagged bit count or address that is below a whole byte.
pub const WITHIN_BYTE: u8 = 7 << TAG_BITS;
/// Turns a tagged bit address into a byte address.
pub const BYTE_SHIFT: u32 = 3 + TAG_BITS;

pub const fn tagged(bits: u32) -> i32 {
    (bits << TAG_BITS) as i32
}

pub const fn word_of(object: Reg, word: usize) -> Rm {
    field_of(object, TAG_BOXED, word)
}

/// The tagged bit address of what a match reads next.
pub fn position(a: &mut Assembler, to: Reg, context: Reg) {
    a.mov(to, word_of(context, SLICE_END));
    a.alu(Alu::Sub, Qword, to, word_of(context, BIT_SIZE));
}

impl<'a, 'm> Emitter<'a, 'm> {
    pub(super) fn start_match(&mut self, site: &Rc<Site>) {
        let (slow, term) = (self.slow_path(site), self.register(site.source(0), RDX));
        require_tag(&mut self.a, term, TAG_BOXED, RAX, site.fail.unwrap_or(slow));
        test_kind(&mut self.a, term, Kind::Match);
        self.a.jump_if(If::NotEqual, slow);
        self.a.mov(site.target(), term);
    }

    fn bits_left(&mut self, site: &Site) -> Rm {
        word_of(self.register(site.source(0), RDX), BIT_SIZE)
    }

    pub(super) fn has_bits(&mut self, site: &Site, bits: u32, unit: u16) {
        let left = self.bits_left(site);
        if unit == 1 {
            self.a.alu_constant(Alu::Cmp, Qword, left, tagged(bits));
            return self.a.jump_if(If::Below, site.failure());
        }
        self.a.mov(RAX, left);
        if bits > 0 {
            self.a.alu_constant(Alu::Sub, Qword, RAX, tagged(bits));
            self.a.jump_if(If::Below, site.failure());
        }
        if unit.is_power_of_two() {
            self.a.alu_constant(Alu::And, Dword, RAX, tagged(u32::from(unit) - 1));
        } else {
            self.a.mov_constant(RCX, tagged(unit.into()) as u64);
            self.a.mov_constant(RDX, 0);
            self.a.unary(Unary::DivideUnsigned, RCX);
            self.a.test(RDX);
        }
        self.a.jump_if(If::NotEqual, site.failure());
    }

    pub(super) fn has_exactly(&mut self, site: &Site, bits: u32) {
        let left = self.bits_left(site);
        self.a.alu_constant(Alu::Cmp, Qword, left, tagged(bits));
        self.a.jump_if(If::NotEqual, site.failure());
    }

    pub(super) fn advance(&mut self, site: &Site, bits: u32) {
        let left = self.bits_left(site);
        self.a.alu_constant(Alu::Sub, Qword, left, tagged(bits));
    }

    pub(super) fn read_field(&mut self, site: &Site, offset: u32, field: Field) {
        let (context, target, done) = (self.register(site.source(0), RDX), site.target(), site.done);
        position(&mut self.a, RAX, context);
        // The usual case: the match stands at a whole byte, so the field's place in it is a constant.
        let unaligned = self.later(move |this| {
            this.a.lea(Qword, RCX, RAX.at(tagged(offset)));
            this.a.mov(RAX, RCX);
            this.a.shift(Shift::Right, RAX, BYTE_SHIFT);
            this.a.shift(Shift::Right, RCX, TAG_BITS);
            this.a.alu_constant(Alu::And, Dword, RCX, 7);
            this.a.mov(target, RAX.at(0));
            this.a.swap_bytes(target);
            this.a.shift_by_cl(Shift::Left, target);
            this.field_from_top(target, field);
            this.a.jump(done);
        });
        self.a.test_byte(RAX, WITHIN_BYTE);
        self.a.jump_if(If::NotEqual, unaligned);
        self.a.shift(Shift::Right, RAX, BYTE_SHIFT);
        let (byte, within) = (RAX.at((offset / 8) as i32), offset % 8);
        if (field.bits, field.signed, within) == (8, false, 0) {
            self.a.load(Byte, target, byte);
            return self.a.shift(Shift::Left, target, TAG_BITS);
        }
        self.a.mov(target, byte);
        self.a.swap_bytes(target);
        self.a.shift(Shift::Left, target, within);
        self.field_from_top(target, field);
    }

    /// Makes a small integer of the field that stands in the top bits of `value`.
    fn field_from_top(&mut self, value: Reg, field: Field) {
        let spare = 64 - u32::from(field.bits);
        if field.little {
            self.a.swap_bytes(value);
            self.a.shift(Shift::Left, value, spare);
        }
        self.a.shift(if field.signed { Shift::RightSigned } else { Shift::Right }, value, spare);
        self.a.shift(Shift::Left, value, TAG_BITS);
    }

    pub(super) fn build_fields(&mut self, site: &Rc<Site>, first: u32, append: bool) {
        let (slow, values) = (self.slow_path(site), &site.operands[NATIVE_REGISTERS + usize::from(append)..]);
        let mut bits = 0;
        // Each field is moved to the top of RAX and then down to its place in RDX.
        for (&(source, known), field) in values.iter().zip(&self.function.fields[first as usize..]) {
            self.load(RAX, source);
            if !known.small {
                require_tag(&mut self.a, RAX, TAG_SMALL, RAX, slow);
            }
            let spare = 64 - u32::from(field.bits);
            self.a.shift(Shift::RightSigned, RAX, TAG_BITS);
            if field.little {
                self.a.swap_bytes(RAX);
                self.a.shift(Shift::Right, RAX, spare);
            }
            self.a.shift(Shift::Left, RAX, spare);
            self.a.shift(Shift::Right, RAX, bits);
            if bits == 0 {
                self.a.mov(RDX, RAX);
            } else {
                self.a.alu(Alu::Or, Qword, RDX, RAX);
            }
            bits += u32::from(field.bits);
        }
        self.a.swap_bytes(RDX);
        if append {
            return self.append_word(site, bits, slow);
        }
        self.store(HEAP.at(0), Source::Constant(Kind::HeapBits.header(2)));
        self.a.store_constant(field_of(HEAP, 0, BIT_SIZE), tagged(bits));
        self.a.store(field_of(HEAP, 0, HEAP_BYTES), RDX);
        claim(&mut self.a, site.target(), TAG_BOXED, 3);
    }

    /// `Heap::append` for the first `bits` in `RDX`. It writes eight bytes, for which buffers are padded.
    fn append_word(&mut self, site: &Site, bits: u32, slow: Label) {
        self.a.bits_to_float(XMM0, RDX);
        let base = self.register(site.source(NATIVE_REGISTERS), RCX);
        let a = &mut self.a;
        require_tag(a, base, TAG_BOXED, RAX, slow);
        test_kind(a, base, Kind::Slice);
        a.jump_if(If::NotEqual, slow);
        a.mov(RAX, word_of(base, SLICE_END));
        a.mov(RDX, word_of(base, BIT_SIZE));
        a.alu(Alu::Or, Dword, RDX, RAX);
        a.test_byte(RDX, WITHIN_BYTE);
        a.jump_if(If::NotEqual, slow);
        a.mov(RDX, word_of(base, SLICE_OWNER));
        a.alu(Alu::Cmp, Qword, RAX, word_of(RDX, BUFFER_FILLED));
        a.jump_if(If::NotEqual, slow);
        a.alu_constant(Alu::Add, Qword, RAX, tagged(bits));
        a.alu(Alu::Cmp, Qword, RAX, word_of(RDX, BUFFER_LIMIT));
        a.jump_if(If::Above, slow);
        a.store(word_of(RDX, BUFFER_FILLED), RAX);
        a.store_constant(HEAP.at(0), Kind::Slice.header(SLICE_WORDS - 1) as i32);
        a.store(field_of(HEAP, 0, SLICE_END), RAX);
        a.store(field_of(HEAP, 0, SLICE_OWNER), RDX);
        a.shift(Shift::Right, RAX, BYTE_SHIFT);
        a.sse(Sse::STORE, XMM0, RAX.at(-(bits as i32) / 8));
        a.mov(RAX, word_of(base, BIT_SIZE));
        a.alu_constant(Alu::Add, Qword, RAX, tagged(bits));
        a.store(field_of(HEAP, 0, BIT_SIZE), RAX);
        claim(a, site.target(), TAG_BOXED, SLICE_WORDS);
    }
}
