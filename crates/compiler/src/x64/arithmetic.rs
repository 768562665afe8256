//! Arithmetic on small integers. Their tag is zero, so most operations need not remove it.

use super::*;
use crate::ir::{Arithmetic, Inline};
use purlin_term::layout::{TAG_BITS, TAG_MASK};

const UNTAGGED: i32 = !(TAG_MASK as i32);

/// The slow path of one instruction, made only if something jumps to it.
struct Slow<'s> {
    site: &'s Rc<Site>,
    label: Option<Label>,
}

impl Slow<'_> {
    fn label(&mut self, emitter: &mut Emitter) -> Label {
        *self.label.get_or_insert_with(|| emitter.slow_path(self.site))
    }

    fn take_if(&mut self, emitter: &mut Emitter, condition: If) {
        let label = self.label(emitter);
        emitter.a.jump_if(condition, label);
    }

    fn take_on_overflow(&mut self, emitter: &mut Emitter) {
        if !self.site.result_is_small {
            self.take_if(emitter, If::Overflow);
        }
    }
}

/// The value of an operand that is a constant small integer.
fn constant(site: &Site, at: usize) -> Option<i64> {
    match site.operands[at] {
        (Source::Constant(word), known) if known.small => Some(word as i64 >> TAG_BITS),
        _ => None,
    }
}

impl<'a, 'm> Emitter<'a, 'm> {
    pub(super) fn arithmetic(&mut self, site: &Rc<Site>, op: Arithmetic) {
        let mut slow = Slow { site, label: None };
        self.require_small(site, 2, |this| slow.label(this));
        let result = match op {
            Arithmetic::Add => self.simple(&mut slow, Alu::Add),
            Arithmetic::Subtract => self.simple(&mut slow, Alu::Sub),
            Arithmetic::And => self.simple(&mut slow, Alu::And),
            Arithmetic::Or => self.simple(&mut slow, Alu::Or),
            Arithmetic::Xor => self.simple(&mut slow, Alu::Xor),
            Arithmetic::Multiply => self.multiply(&mut slow),
            Arithmetic::Div | Arithmetic::Rem => self.divide(&mut slow, op == Arithmetic::Rem),
            Arithmetic::ShiftLeft => self.shift_left(&mut slow),
            Arithmetic::ShiftRight => self.shift_right(&mut slow),
            Arithmetic::Min | Arithmetic::Max => {
                self.load(RAX, site.source(0));
                let right = self.register(site.source(1), RCX);
                self.a.alu(Alu::Cmp, Qword, RAX, right);
                self.a.mov_if(if op == Arithmetic::Min { If::Greater } else { If::Less }, RAX, right);
                RAX
            }
        };
        self.a.mov(site.target(), result);
    }

    /// A register that holds the first operand and may be changed: the target if that loses nothing.
    fn accumulator(&mut self, site: &Site, can_fail: bool) -> Reg {
        let register =
            if site.result_is_free || !can_fail && !site.is_in_target(1) { site.target() } else { RAX };
        self.load(register, site.source(0));
        register
    }

    fn simple(&mut self, slow: &mut Slow, op: Alu) -> Reg {
        let site = slow.site;
        let overflows = matches!(op, Alu::Add | Alu::Sub) && !site.result_is_small;
        let other = match (site.is_in_target(0), site.is_in_target(1)) {
            (true, false) => site.source(1),
            (false, true) if op != Alu::Sub => site.source(0),
            _ => {
                let result = self.accumulator(site, overflows);
                self.combine(op, result, site.source(1), RCX);
                if overflows {
                    slow.take_on_overflow(self);
                }
                return result;
            }
        };
        // In place. After an overflow the operand is put back for the slow path.
        let target = site.target();
        self.combine(op, target, other, RCX);
        if overflows {
            let slow = slow.label(self);
            let undo = self.later(move |this| {
                this.combine(if op == Alu::Add { Alu::Sub } else { Alu::Add }, target, other, RCX);
                this.a.jump(slow);
            });
            self.a.jump_if(If::Overflow, undo);
        }
        target
    }

    fn multiply(&mut self, slow: &mut Slow) -> Reg {
        let site = slow.site;
        let factor =
            |at| constant(site, at).and_then(|value| i32::try_from(value).ok()).map(|value| (1 - at, value));
        if let Some((other, factor)) = factor(1).or(factor(0)) {
            let other = self.register(site.source(other), RAX);
            self.a.multiply_constant(RAX, other, factor);
        } else {
            self.load(RAX, site.source(0));
            self.a.shift(Shift::RightSigned, RAX, TAG_BITS);
            let right = self.register(site.source(1), RCX);
            self.a.multiply(RAX, right);
        }
        slow.take_on_overflow(self);
        RAX
    }

    fn divide(&mut self, slow: &mut Slow, remainder: bool) -> Reg {
        let site = slow.site;
        if let Some(divisor @ 2..) = constant(site, 1) {
            return self.divide_by_constant(site, divisor as u64, remainder);
        }
        let divisor = self.register(site.source(1), RCX);
        self.a.test(divisor);
        slow.take_if(self, If::Equal);
        self.load(RAX, site.source(0));
        self.a.extend_sign();
        self.a.unary(Unary::Divide, divisor);
        if remainder {
            return RDX;
        }
        // The least small integer divided by -1 is not small.
        self.a.multiply_constant(RAX, RAX, 1 << TAG_BITS);
        slow.take_on_overflow(self);
        RAX
    }

    /// Multiplies by the reciprocal. A dividend has only 61 bits, so 62 bits of reciprocal are exact.
    fn divide_by_constant(&mut self, site: &Site, divisor: u64, remainder: bool) -> Reg {
        let (bits, non_negative) = (divisor.next_power_of_two().ilog2(), site.known(0).non_negative);
        if divisor.is_power_of_two() && non_negative {
            let result = self.accumulator(site, false);
            if remainder {
                self.combine(Alu::And, result, Source::Constant((divisor - 1) << TAG_BITS), RCX);
            } else {
                self.a.shift(Shift::Right, result, bits);
                self.a.alu_constant(Alu::And, Qword, result, UNTAGGED);
            }
            return result;
        }
        let dividend = self.register(site.source(0), RCX);
        self.a.mov_constant(RAX, ((1u128 << (61 + bits)) / u128::from(divisor) + 1) as u64);
        self.a.unary(Unary::WideMultiply, dividend);
        self.a.shift(Shift::RightSigned, RDX, bits);
        if !non_negative {
            self.a.mov(RAX, dividend);
            self.a.shift(Shift::RightSigned, RAX, 63);
            self.a.alu(Alu::Sub, Qword, RDX, RAX);
        }
        if !remainder {
            self.a.shift(Shift::Left, RDX, TAG_BITS);
            return RDX;
        }
        self.a.mov_constant(RAX, (divisor << TAG_BITS).wrapping_neg());
        self.a.multiply(RDX, RAX);
        self.a.alu(Alu::Add, Qword, RDX, dividend);
        RDX
    }

    /// Puts a count from 0 to 63 in `CL`.
    fn shift_count(&mut self, slow: &mut Slow) {
        self.load(RCX, slow.site.source(1));
        self.a.shift(Shift::Right, RCX, TAG_BITS);
        self.a.alu_constant(Alu::Cmp, Qword, RCX, 63);
        slow.take_if(self, If::Above);
    }

    fn shift_left(&mut self, slow: &mut Slow) -> Reg {
        let site = slow.site;
        match constant(site, 1) {
            Some(count @ 0..64) if site.result_is_small => {
                let result = self.accumulator(site, false);
                self.a.shift(Shift::Left, result, count as u32);
                return result;
            }
            Some(count @ 0..31) => {
                let value = self.register(site.source(0), RAX);
                self.a.multiply_constant(RAX, value, 1 << count);
                slow.take_on_overflow(self);
                return RAX;
            }
            _ => self.shift_count(slow),
        }
        self.load(RAX, site.source(0));
        self.a.shift_by_cl(Shift::Left, RAX);
        self.a.mov(RDX, RAX);
        self.a.shift_by_cl(Shift::RightSigned, RDX);
        self.combine(Alu::Cmp, RDX, site.source(0), RCX);
        slow.take_if(self, If::NotEqual);
        RAX
    }

    fn shift_right(&mut self, slow: &mut Slow) -> Reg {
        let count = constant(slow.site, 1).filter(|&count| count >= 0);
        if count.is_none() {
            self.shift_count(slow);
        }
        let result = self.accumulator(slow.site, false);
        match count {
            Some(count) => self.a.shift(Shift::RightSigned, result, count.min(63) as u32),
            None => self.a.shift_by_cl(Shift::RightSigned, result),
        }
        self.a.alu_constant(Alu::And, Qword, result, UNTAGGED);
        result
    }

    pub(super) fn unary_arithmetic(&mut self, site: &Site, op: Inline, slow: Label) {
        self.require_small(site, 1, |_| slow);
        let value = self.register(site.source(0), RCX);
        self.a.mov(RAX, value);
        if op == Inline::Complement {
            self.a.alu_constant(Alu::Xor, Qword, RAX, UNTAGGED);
        } else {
            self.a.unary(Unary::Negate, RAX);
            self.a.jump_if(If::Overflow, slow);
        }
        if op == Inline::Abs {
            self.a.mov_if(If::Negative, RAX, value);
        }
        self.a.mov(site.target(), RAX);
    }
}
