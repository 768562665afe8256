//! Making and reading tuples, lists and funs.

use super::branches::{TRUTH_BIT, require_bitstring};
use super::*;
use crate::ir::Inline;
use purlin_beam::Kinds;
use purlin_term::Nursery;
use purlin_term::layout::*;

/// Larger records are copied two words at a time. For small ones, that would stall on the recent
/// one-word stores that usually built them.
const WORDWISE_ARITY: u16 = 12;

/// Makes `target` point at the heap top with this tag, and moves the top on by `words`.
pub fn claim(a: &mut Assembler, target: Reg, tag: u64, words: usize) {
    a.lea(Qword, target, HEAP.at(tag as i32));
    a.alu_constant(Alu::Add, Qword, HEAP, words as i32 * 8);
}

/// The size in a tuple's header.
pub const fn arity_of(tuple: Reg) -> Rm {
    tuple.at(SIZE_SHIFT as i32 / 8 - TAG_TUPLE as i32)
}

impl<'a, 'm> Emitter<'a, 'm> {
    pub(super) fn load_field(&mut self, site: &Site, offset: i32) {
        let object = self.register(site.source(0), RAX);
        self.a.mov(site.target(), object.at(offset));
    }

    pub(super) fn store_field(&mut self, site: &Site, offset: i32) {
        let object = self.register(site.source(0), RDX);
        self.store(object.at(offset), site.source(1));
    }

    pub(super) fn allocate(&mut self, site: &Site, tag: u8) {
        for (word, &(source, _)) in site.operands.iter().enumerate() {
            self.store(field_of(HEAP, 0, word), source);
        }
        claim(&mut self.a, site.target(), tag.into(), site.operands.len());
    }

    /// Jumps unless `object` is in the nursery. Uses `RAX`.
    fn require_young(&mut self, object: Reg, old: Label) {
        self.a.mov(RAX, object);
        self.a.alu(Alu::Sub, Qword, RAX, CONTEXT.at(self.layout.nursery));
        self.a.alu_constant(Alu::Cmp, Qword, RAX, Nursery::BYTES as i32);
        self.a.jump_if(If::NotBelow, old);
    }

    pub(super) fn link(&mut self, site: &Rc<Site>) {
        let (old, cell) = (self.slow_path(site), self.register(site.source(0), RDX));
        self.store(field_of(cell, TAG_CONS, 1), site.source(1));
        self.require_young(cell, old);
    }

    pub(super) fn update(&mut self, site: &Rc<Site>, tag: u64, size: u16, unshared: bool) {
        if tag == TAG_MAP {
            self.keep_if_unchanged(site, tag);
        }
        if !unshared {
            return self.copy_object(site, tag, size);
        }
        let object = self.register(site.source(0), RDX);
        // An old object must not come to point at a young one.
        let copied = site.clone();
        let old = self.later(move |this| {
            this.copy_object(&copied, tag, size);
            this.a.jump(copied.done);
        });
        self.require_young(object, old);
        for (index, value) in updates(site) {
            self.store(field_of(object, tag, index), value);
        }
        self.a.mov(site.target(), object);
    }

    fn keep_if_unchanged(&mut self, site: &Rc<Site>, tag: u64) {
        let differs = move |this: &mut Self, site: &Site, (word, value)| {
            let object = this.register(site.source(0), RDX);
            this.combine(Alu::Cmp, field_of(object, tag, word), value, RAX);
        };
        let (rest, changed) = (site.clone(), self.a.label());
        let first_is_same = self.later(move |this| {
            for update in updates(&rest).skip(1) {
                differs(this, &rest, update);
                this.a.jump_if(If::NotEqual, changed);
            }
            this.load(rest.target(), rest.source(0));
            this.a.jump(rest.done);
        });
        updates(site).take(1).for_each(|update| differs(self, site, update));
        self.a.jump_if(If::Equal, first_is_same);
        self.a.bind(changed);
    }

    fn copy_object(&mut self, site: &Site, tag: u64, size: u16) {
        let (object, words) = (self.register(site.source(0), RDX), 1 + usize::from(size));
        let is_kept = |word| updates(site).all(|(index, _)| index != word);
        let mut word = 0;
        while word < words {
            let (from, to) = (field_of(object, tag, word), field_of(HEAP, 0, word));
            if size > WORDWISE_ARITY && word + 1 < words && is_kept(word) && is_kept(word + 1) {
                self.a.sse(Sse::LOAD_PAIR, XMM0, from);
                self.a.sse(Sse::STORE_PAIR, XMM0, to);
                word += 1;
            } else if is_kept(word) {
                self.a.mov(RAX, from);
                self.a.store(to, RAX);
            }
            word += 1;
        }
        for (index, value) in updates(site) {
            self.store(field_of(HEAP, 0, index), value);
        }
        claim(&mut self.a, site.target(), tag, words);
    }

    /// The operand, checked to have this tag unless it is known to be of these kinds.
    fn checked(&mut self, site: &Site, at: usize, kinds: Kinds, tag: u64, slow: Label) -> Reg {
        let term = self.register(site.source(at), RDX);
        if !site.known(at).is(kinds) {
            require_tag(&mut self.a, term, tag, RAX, slow);
        }
        term
    }

    pub(super) fn inline(&mut self, site: &Rc<Site>, op: Inline) {
        // These fail only for the wrong type, so a guard need not ask the BIF.
        let total = !matches!(op, Inline::Negate | Inline::Abs | Inline::Complement);
        let (slow, target) =
            (site.fail.filter(|_| total).unwrap_or_else(|| self.slow_path(site)), site.target());
        match op {
            Inline::Head | Inline::Tail => {
                let cell = self.checked(site, 0, Kinds::CONS, TAG_CONS, slow);
                self.a.mov(target, field_of(cell, TAG_CONS, usize::from(op == Inline::Tail)));
            }
            Inline::Element => {
                let tuple = self.checked(site, 1, Kinds::TUPLE, TAG_TUPLE, slow);
                let index = self.register(site.source(0), RCX);
                // Rotating turns a wrong tag into a huge index.
                self.a.lea(Qword, RCX, index.at(-8));
                self.a.shift(Shift::RotateRight, RCX, TAG_BITS);
                self.a.load(Dword, RAX, arity_of(tuple));
                self.a.alu(Alu::Cmp, Qword, RCX, RAX);
                self.a.jump_if(If::NotBelow, slow);
                let index = self.register(site.source(0), RCX);
                self.a.mov(target, tuple.indexed(index, 0, -(TAG_TUPLE as i32)));
            }
            Inline::TupleSize => {
                let tuple = self.checked(site, 0, Kinds::TUPLE, TAG_TUPLE, slow);
                self.tuple_size(target, tuple);
            }
            Inline::MapSize => {
                let map = self.checked(site, 0, Kinds::MAP, TAG_MAP, slow);
                self.a.mov(target, field_of(map, TAG_MAP, 1));
                self.a.test_byte(target, POINTER_BIT as u8);
                let trie = self.a.hop_if(If::Equal);
                self.tuple_size(target, target);
                self.a.land(trie);
            }
            Inline::BitSize | Inline::ByteSize => {
                let bits = self.register(site.source(0), RDX);
                if !site.known(0).is(Kinds::BITSTRING) {
                    require_bitstring(&mut self.a, bits, RAX, slow);
                }
                self.a.mov(target, field_of(bits, TAG_BOXED, field::BIT_SIZE));
                if op == Inline::ByteSize {
                    self.a.alu_constant(Alu::Add, Qword, target, 7 << TAG_BITS);
                    self.a.shift(Shift::Right, target, 3);
                    self.a.alu_constant(Alu::And, Qword, target, !(TAG_MASK as i32));
                }
            }
            Inline::Negate | Inline::Abs | Inline::Complement => self.unary_arithmetic(site, op, slow),
            Inline::Not | Inline::Both | Inline::Either => {
                for &(source, _) in &site.operands {
                    let term = self.register(source, RDX);
                    self.require_boolean(term, slow);
                }
                self.load(RAX, site.source(0));
                match op {
                    Inline::Not => self.a.alu_constant(Alu::Xor, Dword, RAX, TRUTH_BIT),
                    Inline::Both => self.combine(Alu::And, RAX, site.source(1), RCX),
                    _ => self.combine(Alu::Or, RAX, site.source(1), RCX),
                }
                self.a.mov(target, RAX);
            }
        }
    }

    fn tuple_size(&mut self, target: Reg, tuple: Reg) {
        self.a.load(Dword, target, arity_of(tuple));
        self.a.shift(Shift::Left, target, TAG_BITS);
    }
}

/// The word numbers and new values of an `Update`.
fn updates(site: &Site) -> impl Iterator<Item = (usize, Source)> {
    let pairs = site.operands[1..].as_chunks().0.iter();
    pairs.filter_map(|&[(index, _), (value, _)]| Some((short(index)? as usize >> TAG_BITS, value)))
}
