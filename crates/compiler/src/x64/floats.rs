//! Unboxed floats, and the way to and from their tagged form.

use super::objects::claim;
use super::*;
use crate::ir::{Comparison, Definition, FloatOp};
use purlin_beam::Kinds;
use purlin_term::layout::*;

pub fn instruction_for(op: FloatOp) -> Sse {
    match op {
        FloatOp::Add => Sse::ADD,
        FloatOp::Subtract => Sse::SUBTRACT,
        FloatOp::Multiply => Sse::MULTIPLY,
        FloatOp::Divide => Sse::DIVIDE,
        FloatOp::Root => Sse::ROOT,
    }
}

/// Unpacks the immediate float `term`. Uses `scratch`.
pub fn untag(a: &mut Assembler, layout: ContextLayout, to: Xmm, term: Reg, scratch: Reg) {
    a.mov(scratch, term);
    untag_bits(a, layout, scratch);
    a.bits_to_float(to, scratch);
}

/// Turns an immediate float into its IEEE bits.
pub fn untag_bits(a: &mut Assembler, layout: ContextLayout, term: Reg) {
    a.shift(Shift::RotateRight, term, FLOAT_ROTATION);
    a.alu(Alu::Sub, Qword, term, CONTEXT.at(layout.float_bias));
}

/// Packs `value` into `to`, which is an immediate float only if it then has the tag.
pub fn tag(a: &mut Assembler, layout: ContextLayout, to: Reg, value: Xmm) {
    a.float_to_bits(to, value);
    a.alu(Alu::Add, Qword, to, CONTEXT.at(layout.float_bias));
    a.shift(Shift::RotateLeft, to, FLOAT_ROTATION);
}

/// Jumps unless `XMM0` is finite, and spoils it.
pub fn require_finite(a: &mut Assembler, otherwise: Label) {
    a.sse(Sse::SUBTRACT, XMM0, XMM0);
    a.sse(Sse::COMPARE, XMM0, XMM0);
    a.jump_if(If::Unordered, otherwise);
}

impl<'a, 'm> Emitter<'a, 'm> {
    pub(super) fn unbox(&mut self, site: &Rc<Site>) {
        let (target, known) = (site.float_target(), site.known(0));
        if let Definition::Term(term) = self.function.value(known.value).definition
            && let Some(value) = purlin_term::number::to_float(term).filter(|_| site.fail.is_none())
        {
            return self.load_float(target, Source::Constant(value.to_bits()));
        }
        let term = self.register(site.source(0), RDX);
        if known.small && site.fail.is_none() {
            return self.convert_small(target, term);
        }
        let (site, layout) = (site.clone(), self.layout);
        let other = self.later(move |this| {
            if let Some(fail) = site.fail {
                require_tag(&mut this.a, term, TAG_BOXED, RAX, fail);
                super::branches::test_kind(&mut this.a, term, Kind::Float);
                this.a.jump_if(If::NotEqual, fail);
            }
            if known.is(Kinds::FLOAT) || site.fail.is_some() {
                this.a.sse(Sse::LOAD, target, field_of(term, TAG_BOXED, 1));
                return this.a.jump(site.done);
            }
            let (not_small, boxed) = (this.a.label(), this.a.label());
            require_tag(&mut this.a, term, TAG_SMALL, RAX, not_small);
            this.convert_small(target, term);
            this.a.jump(site.done);
            this.a.bind(not_small);
            this.native(&site);
            require_tag(&mut this.a, RAX, TAG_FLOAT, RCX, boxed);
            untag(&mut this.a, layout, target, RAX, RAX);
            this.a.jump(site.done);
            this.a.bind(boxed);
            this.a.sse(Sse::LOAD, target, field_of(RAX, TAG_BOXED, 1));
            this.a.jump(site.done);
        });
        require_tag(&mut self.a, term, TAG_FLOAT, RAX, other);
        untag(&mut self.a, layout, target, term, RAX);
    }

    fn convert_small(&mut self, target: Xmm, term: Reg) {
        self.a.mov(RAX, term);
        self.a.shift(Shift::RightSigned, RAX, TAG_BITS);
        self.a.integer_to_float(target, RAX);
    }

    /// The operand's register, which is `scratch` if it has to be loaded.
    fn float_operand(&mut self, site: &Site, at: usize, scratch: Xmm) -> Xmm {
        if let Some(Storage::Float(register)) = self.storage_of(site.source(at)) {
            return register;
        }
        self.load_float(scratch, site.source(at));
        scratch
    }

    pub(super) fn box_float(&mut self, site: &Site) {
        let (value, target, done) = (self.float_operand(site, 0, XMM0), site.target(), site.done);
        let boxed = self.later(move |this| {
            this.store(HEAP.at(0), Source::Constant(Kind::Float.header(1)));
            this.a.sse(Sse::STORE, value, HEAP.at(8));
            claim(&mut this.a, target, TAG_BOXED, 2);
            this.a.jump(done);
        });
        tag(&mut self.a, self.layout, target, value);
        require_tag(&mut self.a, target, TAG_FLOAT, RCX, boxed);
    }

    pub(super) fn float_arithmetic(&mut self, site: &Rc<Site>, op: FloatOp) {
        let right = self.float_operand(site, 1, XMM1);
        self.load_float(XMM0, site.source(0));
        self.a.sse(instruction_for(op), XMM0, right);
        // A departure needs the operands, so the target is written last.
        self.a.sse(Sse::COPY, XMM1, XMM0);
        let raising = site.clone();
        let infinite = site.fail.unwrap_or_else(|| self.later(move |this| this.native(&raising)));
        require_finite(&mut self.a, infinite);
        self.a.sse(Sse::COPY, site.float_target(), XMM1);
    }

    pub(super) fn compare_floats(&mut self, site: &Site, comparison: Comparison) {
        let (left, right) = (self.float_operand(site, 0, XMM0), self.float_operand(site, 1, XMM1));
        self.a.sse(Sse::COMPARE, left, right);
        let fails = match comparison {
            Comparison::Less => If::NotBelow,
            Comparison::NotLess => If::Below,
            Comparison::Equal | Comparison::Same => If::NotEqual,
            Comparison::NotEqual | Comparison::NotSame => If::Equal,
        };
        self.a.jump_if(fails, site.failure());
    }

    pub(super) fn float_negate(&mut self, site: &Site) {
        self.load_float(site.float_target(), site.source(0));
        self.load_float(XMM0, Source::Constant((-0.0f64).to_bits()));
        self.a.sse(Sse::XOR, site.float_target(), XMM0);
    }
}
