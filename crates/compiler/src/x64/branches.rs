//! Type tests, comparisons and switches.

use super::*;
use crate::ir::{Comparison, Test};
use purlin_beam::Kinds;
use purlin_term::layout::*;

const INTEGERS: &[Kind] = &[Kind::PositiveBig, Kind::NegativeBig];
const NUMBERS: &[Kind] = &[Kind::Float, Kind::PositiveBig, Kind::NegativeBig];
const REFERENCES: &[Kind] = &[Kind::HintedReference, Kind::Resource, Kind::ExternalReference];
/// The bit in which `true` differs from `false`.
pub const TRUTH_BIT: i32 = 1 << PAYLOAD_SHIFT;

/// Whether it can only equal an identical word.
pub fn is_immediate((source, known): (Source, Use)) -> bool {
    match source {
        Source::Constant(word) => word & POINTER_BIT == 0,
        Source::Place(_) => known.small || known.is(Kinds::ATOM | Kinds::NIL),
    }
}

/// Jumps unless `term` is a bitstring. Uses `scratch`.
pub fn require_bitstring(a: &mut Assembler, term: Reg, scratch: Reg, otherwise: Label) {
    require_tag(a, term, TAG_BOXED, scratch, otherwise);
    a.test_byte(field_of(term, TAG_BOXED, 0), BITSTRING_BIT);
    a.jump_if(If::Equal, otherwise);
}

/// Sets the flags to equal if the boxed `term` is of this kind.
pub fn test_kind(a: &mut Assembler, term: Reg, kind: Kind) {
    a.alu_constant(Alu::Cmp, Byte, field_of(term, TAG_BOXED, 0), kind as i32);
}

/// When a comparison of two integers does not hold.
fn failing(comparison: Comparison) -> If {
    match comparison {
        Comparison::Less => If::NotLess,
        Comparison::NotLess => If::Less,
        Comparison::Equal | Comparison::Same => If::NotEqual,
        Comparison::NotEqual | Comparison::NotSame => If::Equal,
    }
}

impl<'a, 'm> Emitter<'a, 'm> {
    pub(super) fn test(&mut self, site: &Site, test: Test) {
        let (term, fail) = (self.register(site.source(0), RDX), site.failure());
        let a = &mut self.a;
        let boxed: &[Kind] = match test {
            Test::Cons => return require_tag(a, term, TAG_CONS, RAX, fail),
            Test::Tuple => return require_tag(a, term, TAG_TUPLE, RAX, fail),
            Test::Map => return require_tag(a, term, TAG_MAP, RAX, fail),
            Test::Small => return require_tag(a, term, TAG_SMALL, RAX, fail),
            Test::Natural => {
                if !site.known(0).small {
                    require_tag(a, term, TAG_SMALL, RAX, fail);
                }
                a.test(term);
                return a.jump_if(If::Negative, fail);
            }
            Test::Boolean => return self.require_boolean(term, fail),
            Test::Bitstring | Test::Binary => {
                require_bitstring(a, term, RAX, fail);
                if test == Test::Bitstring {
                    return;
                }
                a.test_byte(field_of(term, TAG_BOXED, field::BIT_SIZE), 7 << TAG_BITS);
                &[]
            }
            Test::Function | Test::FunctionOf(_) => {
                require_tag(a, term, TAG_BOXED, RAX, fail);
                if let Test::FunctionOf(arity) = test {
                    a.load(Word, RAX, field_of(term, TAG_BOXED, 0));
                    a.alu_constant(Alu::Cmp, Dword, RAX, i32::from(fun_header(arity, 0) as u16));
                } else {
                    test_kind(a, term, Kind::Fun);
                }
                &[]
            }
            Test::Record => {
                require_tag(a, term, TAG_BOXED, RAX, fail);
                test_kind(a, term, Kind::Record);
                &[]
            }
            Test::List => {
                a.alu_constant(Alu::Cmp, Byte, term, NIL.into());
                let nil = a.hop_if(If::Equal);
                require_tag(a, term, TAG_CONS, RAX, fail);
                return a.land(nil);
            }
            Test::Atom | Test::Pid | Test::Port | Test::Reference => {
                let (immediate, boxed): (u8, &[Kind]) = match test {
                    Test::Pid => (PID, &[Kind::ExternalPid]),
                    Test::Port => (PORT, &[Kind::ExternalPort]),
                    Test::Reference => (REFERENCE, REFERENCES),
                    _ => (ATOM, &[]),
                };
                a.alu_constant(Alu::Cmp, Byte, term, immediate.into());
                boxed
            }
            Test::Integer => {
                test_tag(a, term, TAG_SMALL, RAX);
                INTEGERS
            }
            Test::Float => {
                test_tag(a, term, TAG_FLOAT, RAX);
                &[Kind::Float]
            }
            Test::Number => {
                a.test_byte(term, (TAG_MASK & !TAG_FLOAT) as u8);
                NUMBERS
            }
        };
        let done = site.done;
        let otherwise = match boxed {
            [] => fail,
            _ => self.later(move |this| {
                require_tag(&mut this.a, term, TAG_BOXED, RAX, fail);
                for &kind in boxed {
                    test_kind(&mut this.a, term, kind);
                    this.a.jump_if(If::Equal, done);
                }
                this.a.jump(fail);
            }),
        };
        self.a.jump_if(If::NotEqual, otherwise);
    }

    pub(super) fn require_boolean(&mut self, term: Reg, otherwise: Label) {
        self.a.mov(RAX, term);
        self.a.alu_constant(Alu::And, Qword, RAX, !TRUTH_BIT);
        self.a.alu_constant(Alu::Cmp, Qword, RAX, ATOM.into());
        self.a.jump_if(If::NotEqual, otherwise);
    }

    pub(super) fn has_word(&mut self, site: &Site, offset: i32) {
        let object = self.register(site.source(0), RDX);
        self.combine(Alu::Cmp, object.at(offset), site.source(1), RAX);
        self.a.jump_if(If::NotEqual, site.failure());
    }

    /// Jumps unless the first `count` operands are small integers. Uses `RAX`.
    pub(super) fn require_small(
        &mut self,
        site: &Site,
        count: usize,
        otherwise: impl FnOnce(&mut Self) -> Label,
    ) {
        let mut unsure =
            site.operands.iter().take(count).filter(|(_, known)| !known.small).map(|&(source, _)| source);
        let tested = match (unsure.next(), unsure.next()) {
            (None, _) => return,
            (Some(only), None) => self.register(only, RAX),
            (Some(first), Some(second)) => {
                self.load(RAX, first);
                self.combine(Alu::Or, RAX, second, RCX);
                RAX
            }
        };
        let otherwise = otherwise(self);
        require_tag(&mut self.a, tested, TAG_SMALL, RAX, otherwise);
    }

    /// Sets the flags as for the first operand minus the second.
    fn compare_words(&mut self, site: &Site) {
        let left = self.register(site.source(0), RAX);
        self.combine(Alu::Cmp, left, site.source(1), RCX);
    }

    /// A label that compares by the native.
    fn compare_deeply(&mut self, site: &Rc<Site>, comparison: Comparison) -> Label {
        let site = site.clone();
        self.later(move |this| {
            this.native(&site);
            this.a.test_byte(RAX, 0xFF);
            this.a.jump_if(failing(comparison), site.failure());
            this.a.jump(site.done);
        })
    }

    pub(super) fn compare_tuples(&mut self, site: &Rc<Site>, comparison: Comparison) {
        let is_exact = matches!(comparison, Comparison::Same | Comparison::NotSame);
        let (inline, differ) = (site.clone(), self.a.label());
        let other = self.later(move |this| {
            this.compare(&inline, comparison);
            this.a.jump(inline.done);
        });
        let (Some(Storage::General(left)), Some(Storage::General(right))) =
            (self.storage_of(site.source(0)), self.storage_of(site.source(1)))
        else {
            return self.a.jump(other);
        };
        let a = &mut self.a;
        [left, right].into_iter().for_each(|tuple| require_tag(a, tuple, TAG_TUPLE, RAX, other));
        a.mov(RDX, field_of(left, TAG_TUPLE, 0));
        a.alu(Alu::Cmp, Qword, RDX, field_of(right, TAG_TUPLE, 0));
        a.jump_if(If::NotEqual, other);
        a.alu_constant(Alu::Cmp, Qword, RDX, Kind::Tuple.header(2) as i32);
        a.jump_if(If::Below, other);
        for word in [1, 2] {
            a.mov(RAX, field_of(left, TAG_TUPLE, word));
            a.mov(RCX, field_of(right, TAG_TUPLE, word));
            a.alu(Alu::Cmp, Qword, RAX, RCX);
            a.jump_if(If::NotEqual, differ);
        }
        // Pairs are the same now, and the last two words say so.
        a.alu_constant(Alu::Cmp, Qword, RDX, Kind::Tuple.header(2) as i32);
        a.jump_if(If::NotEqual, other);
        let same = a.hop();
        a.bind(differ);
        a.load(Dword, RDX, RAX);
        a.alu(Alu::Or, Dword, RDX, RCX);
        a.test_byte(RDX, if is_exact { POINTER_BIT } else { TAG_MASK } as u8);
        a.jump_if(If::NotEqual, other);
        a.land(same);
        a.alu(Alu::Cmp, Qword, RAX, RCX);
        a.jump_if(failing(comparison), site.failure());
    }

    pub(super) fn compare(&mut self, site: &Rc<Site>, comparison: Comparison) {
        let (fails, slow) = (failing(comparison), |this: &mut Self| this.compare_deeply(site, comparison));
        if !matches!(comparison, Comparison::Same | Comparison::NotSame) {
            self.require_small(site, 2, slow);
        } else if !site.operands.iter().any(|&operand| is_immediate(operand)) {
            // Different words can be equal terms only if they are pointers with the same tag.
            let (equal, different) = match comparison {
                Comparison::Same => (site.done, site.failure()),
                _ => (site.failure(), site.done),
            };
            let (slow, left) = (slow(self), self.register(site.source(0), RDX));
            self.a.mov(RAX, left);
            self.combine(Alu::Xor, RAX, site.source(1), RCX);
            self.a.jump_if(If::Equal, equal);
            self.a.test_byte(RAX, TAG_MASK as u8);
            self.a.jump_if(If::NotEqual, different);
            self.a.test_byte(left, POINTER_BIT as u8);
            self.a.jump_if(If::NotEqual, slow);
            if different != site.done {
                self.a.jump(different);
            }
            return;
        }
        self.compare_words(site);
        self.a.jump_if(fails, site.failure());
    }

    pub(super) fn switch(&mut self, instruction: &Instruction, default: EdgeId) {
        let value = self.allocator.source(self.function.operands(instruction)[0].value);
        let value = self.register(value, RDX);
        let cases = self.function.cases(instruction.op);
        let mut edges: Vec<_> = cases.iter().map(|(_, edge)| edge.0).collect();
        edges.sort_unstable();
        edges.dedup();
        let labels: Vec<_> = edges.iter().map(|&edge| self.edge_label(EdgeId(edge), false)).collect();
        let label_of = |edge: EdgeId| labels[edges.partition_point(|&other| other < edge.0)];
        let cases: Vec<_> = cases.iter().map(|&(word, edge)| (word, label_of(edge))).collect();
        let default = self.edge_label(default, false);
        self.search(value, &cases, default);
    }

    /// Binary search, down to runs that are short or dense.
    fn search(&mut self, value: Reg, cases: &[(i64, Label)], default: Label) {
        if cases.len() <= 4 {
            for &(word, label) in cases {
                self.combine(Alu::Cmp, value, Source::Constant(word as u64), RAX);
                self.a.jump_if(If::Equal, label);
            }
            self.falls_to = Some(default);
        } else if !self.jump_table(value, cases, default) {
            let (lower, upper) = cases.split_at(cases.len() / 2);
            let (middle, above) = (upper[0], self.a.label());
            self.combine(Alu::Cmp, value, Source::Constant(middle.0 as u64), RAX);
            self.a.jump_if(If::Equal, middle.1);
            self.a.jump_if(If::Greater, above);
            self.search(value, lower, default);
            self.begin(above, self.frame);
            self.search(value, &upper[1..], default);
        }
    }

    fn jump_table(&mut self, value: Reg, cases: &[(i64, Label)], default: Label) -> bool {
        let first = cases[0].0;
        let shift =
            cases.iter().fold(1 << 62, |bits, (word, _)| bits | word.abs_diff(first)).trailing_zeros();
        let index = |word: i64| word.abs_diff(first) >> shift;
        let last = index(cases[cases.len() - 1].0);
        if cases.len() < 6 || last >= 8 * cases.len() as u64 {
            return false;
        }
        let mut labels = vec![default; last as usize + 1];
        cases.iter().for_each(|&(word, label)| labels[index(word) as usize] = label);
        let table = self.later(move |this| {
            let origin = this.a.offset();
            labels.into_iter().for_each(|label| this.a.displacement(label, origin));
        });
        self.a.mov(RAX, value);
        self.combine(Alu::Sub, RAX, Source::Constant(first as u64), RCX);
        // Rotating turns a wrong tag into a huge index.
        self.a.shift(Shift::RotateRight, RAX, shift);
        self.a.alu_constant(Alu::Cmp, Qword, RAX, last as i32);
        self.a.jump_if(If::Above, default);
        self.a.lea_label(RCX, table);
        self.a.load_signed_dword(RAX, RCX.indexed(RAX, 2, 0));
        self.a.alu(Alu::Add, Qword, RAX, RCX);
        self.a.go_indirect(false, RAX);
        true
    }
}
