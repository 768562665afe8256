//! Inline matching of bitstrings. Sizes and bit addresses are small integers throughout.

use super::branches::{require_bitstring, test_kind};
use super::objects::claim;
use super::*;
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
    pub(super) fn start_match(&mut self, site: &Rc<Site>, is_fresh: bool) {
        if is_fresh {
            let (general, term) = (site.clone(), self.register(site.source(0), RAX));
            let other = self.later(move |this| {
                this.start_match(&general, false);
                this.a.jump(general.done);
            });
            require_bitstring(&mut self.a, term, RCX, other);
            test_kind(&mut self.a, term, Kind::Match);
            self.a.jump_if(If::Equal, other);
            self.a.mov(RAX, term);
            return new_match(&mut self.a, site.target());
        }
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

    pub(super) fn take_bits(&mut self, site: &Site, unit: u16) {
        let (context, fail) = (self.register(site.source(0), RDX), site.failure());
        self.load(RCX, site.source(1));
        if !site.known(1).small {
            require_tag(&mut self.a, RCX, TAG_SMALL, RAX, fail);
        }
        if unit != 1 {
            self.a.multiply_constant(RCX, RCX, unit.into());
            self.a.jump_if(If::Overflow, fail);
        }
        // A negative size reads as a huge one.
        self.a.mov(RAX, word_of(context, BIT_SIZE));
        self.a.alu(Alu::Sub, Qword, RAX, RCX);
        self.a.jump_if(If::Below, fail);
        self.a.store(word_of(context, BIT_SIZE), RAX);
        if site.result.is_some() {
            self.a.store(field_of(HEAP, 0, BIT_SIZE), RCX);
            self.a.mov(RCX, word_of(context, SLICE_END));
            self.a.alu(Alu::Sub, Qword, RCX, RAX);
            finish_slice(&mut self.a, site.target(), RCX, context);
        }
    }

    pub(super) fn rest(&mut self, site: &Site) {
        let context = self.register(site.source(0), RDX);
        self.a.mov(RAX, word_of(context, BIT_SIZE));
        self.a.store(field_of(HEAP, 0, BIT_SIZE), RAX);
        self.a.mov(RCX, word_of(context, SLICE_END));
        finish_slice(&mut self.a, site.target(), RCX, context);
    }

    /// A character of one aligned byte.
    pub(super) fn take_utf8(&mut self, site: &Rc<Site>) {
        let (slow, context) = (self.slow_path(site), self.register(site.source(0), RDX));
        let a = &mut self.a;
        a.alu_constant(Alu::Cmp, Qword, word_of(context, BIT_SIZE), tagged(8));
        a.jump_if(If::Below, slow);
        position(a, RAX, context);
        a.test_byte(RAX, WITHIN_BYTE);
        a.jump_if(If::NotEqual, slow);
        a.shift(Shift::Right, RAX, BYTE_SHIFT);
        a.load(Byte, RAX, RAX.at(0));
        a.test_byte(RAX, 0x80);
        a.jump_if(If::NotEqual, slow);
        a.alu_constant(Alu::Sub, Qword, word_of(context, BIT_SIZE), tagged(8));
        a.shift(Shift::Left, RAX, TAG_BITS);
        a.mov(site.target(), RAX);
    }
}

/// Makes a slice at the heap's top, where its size is already, with the owner of `sibling`. Uses `RAX`.
pub fn finish_slice(a: &mut Assembler, target: Reg, end: Reg, sibling: Reg) {
    a.store_constant(HEAP.at(0), Kind::Slice.header(SLICE_WORDS - 1) as i32);
    a.store(field_of(HEAP, 0, SLICE_END), end);
    a.mov(RAX, word_of(sibling, SLICE_OWNER));
    a.store(field_of(HEAP, 0, SLICE_OWNER), RAX);
    claim(a, target, TAG_BOXED, SLICE_WORDS);
}

/// Makes a match of the bitstring in `RAX`. Uses all scratch registers.
pub fn new_match(a: &mut Assembler, target: Reg) {
    a.mov(RDX, word_of(RAX, BIT_SIZE));
    a.store_constant(HEAP.at(0), Kind::Match.header(SLICE_WORDS - 1) as i32);
    a.store(field_of(HEAP, 0, BIT_SIZE), RDX);
    test_kind(a, RAX, Kind::HeapBits);
    let shared = a.hop_if(If::NotEqual);
    a.lea(Qword, RCX, word_of(RAX, HEAP_BYTES));
    a.shift(Shift::Left, RCX, BYTE_SHIFT);
    a.alu(Alu::Add, Qword, RCX, RDX);
    let joined = a.hop();
    a.land(shared);
    a.mov(RCX, word_of(RAX, SLICE_END));
    a.mov(RAX, word_of(RAX, SLICE_OWNER));
    a.land(joined);
    a.store(field_of(HEAP, 0, SLICE_END), RCX);
    a.store(field_of(HEAP, 0, SLICE_OWNER), RAX);
    claim(a, target, TAG_BOXED, SLICE_WORDS);
}
