//! The x86-64 emitter.
//!
//! ```text
//! rdi rsi rbx rbp r8-r12   values and arguments, in this order
//! rax rcx rdx xmm0 xmm1    scratch; natives take rax, rdx, rcx and return rax
//! r13 r14 r15              context, fuel, heap top
//! ```
//! Slow paths are placed after the last block.

mod arithmetic;
mod assembler;
mod bitstrings;
mod blocks;
mod branches;
mod calls;
mod construction;
mod floats;
pub mod frames;
mod maps;
mod objects;
mod shortcuts;
pub mod stubs;
mod tiers;

use crate::allocate::{Allocator, FIRST_FLOAT, Place, Source, Step, Transfer};
use crate::ir::{BlockId, EdgeId, Exit, Function, Instruction, Op, Use, widen};
use crate::liveness::Liveness;
use crate::{
    ARGUMENT_REGISTERS, Compiled, ContextLayout, Environment, FunctionId, Gate, Mode, Native, SafePoint,
};
use crate::{CODE_ALIGNMENT, heap_checks, layout};
use assembler::Width::*;
use assembler::*;
use blocks::Likely;
use smallvec::SmallVec;
use std::rc::Rc;

const GENERAL: [Reg; ARGUMENT_REGISTERS] = [RDI, RSI, RBX, RBP, Reg(8), Reg(9), Reg(10), Reg(11), Reg(12)];
const NATIVE_ARGUMENTS: [Reg; crate::NATIVE_REGISTERS] = [RAX, RDX, RCX];
const CONTEXT: Reg = Reg(13);
const FUEL: Reg = Reg(14);
const HEAP: Reg = Reg(15);

/// An instruction with its operands placed.
struct Site {
    operands: SmallVec<[(Source, Use); 4]>,
    /// The result's place, if it is used.
    result: Option<u8>,
    /// Whether the result's register holds nothing yet.
    result_is_free: bool,
    /// Whether the result is known to be a small integer, with no test.
    result_is_small: bool,
    /// Where failure goes, in a guard.
    fail: Option<Label>,
    /// Whether failure raises, and the handler in this function.
    raises: Option<Option<Label>>,
    /// The handler's position.
    catcher: Option<u32>,
    slow: Option<Native>,
    live_floats: u32,
    position: u32,
    /// Just after the instruction.
    done: Label,
}

type Cold<'a, 'm> = Box<dyn FnOnce(&mut Emitter<'a, 'm>) + 'a>;

struct Emitter<'a, 'm> {
    a: Assembler,
    function: &'a Function<'m>,
    environment: &'a mut dyn Environment<'m>,
    layout: ContextLayout,
    allocator: Allocator<'a, 'm>,
    /// Slots in the frame at the present offset.
    frame: u16,
    blocks: Vec<Label>,
    entry: Label,
    /// A jump that is left out if its target comes next.
    falls_to: Option<Label>,
    cold: Vec<(Label, u16, Cold<'a, 'm>)>,
    likely: Option<Likely>,
    thunks: Vec<(FunctionId, Label)>,
    links: Vec<(u32, FunctionId)>,
    stale_patches: Vec<(u32, u8)>,
    safe_points: Vec<(SafePoint, Option<Label>)>,
}

pub fn emit<'m>(function: Function<'m>, mode: Mode, environment: &mut dyn Environment<'m>) -> Compiled {
    let code = emit_code(&function, mode, environment);
    let Function { positions, events, opcodes, .. } = function;
    Compiled { positions, events, opcodes, ..code }
}

fn emit_code<'m>(function: &Function<'m>, mode: Mode, environment: &mut dyn Environment<'m>) -> Compiled {
    let (liveness, is_optimised) = (&Liveness::of(function), matches!(mode, Mode::Optimised { .. }));
    let mut a = Assembler::with_capacity(function.instructions.len() * 24);
    let mut emitter = Emitter {
        blocks: function.blocks.iter().map(|_| a.label()).collect(),
        entry: a.label(),
        a,
        function,
        layout: environment.layout(),
        environment,
        allocator: Allocator::new(function, liveness),
        frame: 0,
        falls_to: None,
        cold: Vec::new(),
        likely: None,
        thunks: Vec::new(),
        links: Vec::new(),
        stale_patches: Vec::new(),
        safe_points: Vec::new(),
    };
    emitter.unpack_closure();
    emitter.prologue(mode);
    let (order, checks) = (layout::order(function, is_optimised), heap_checks::place(function, liveness));
    for (at, &block) in order.iter().enumerate() {
        let comes_next = |edge: &EdgeId| order.get(at + 1) == Some(&function.edge(*edge).target);
        let likely = layout::reversible(function, block).filter(|edge| is_optimised && comes_next(edge));
        emitter.block(block, liveness, &checks, likely, is_optimised);
    }
    emitter.finish()
}

/// One line for each instruction, as if `code` were at `address`.
pub fn disassemble(code: &[u8], address: usize) -> String {
    let mut formatter = iced_x86::FastFormatter::new();
    formatter.options_mut().set_use_hex_prefix(true);
    formatter.options_mut().set_uppercase_hex(false);
    let mut text = String::new();
    for instruction in iced_x86::Decoder::with_ip(64, code, address as u64, 0) {
        text += &format!("{:x}  ", instruction.ip());
        formatter.format(&instruction, &mut text);
        text.push('\n');
    }
    text
}

/// The constant as an operand that the processor sign-extends.
fn short(source: Source) -> Option<i32> {
    if let Source::Constant(word) = source { (word as i64).try_into().ok() } else { None }
}

fn float_register(number: u8) -> Xmm {
    Xmm(number - FIRST_FLOAT + 2)
}

impl Site {
    fn source(&self, at: usize) -> Source {
        self.operands[at].0
    }

    fn known(&self, at: usize) -> Use {
        self.operands[at].1
    }

    /// An unused result goes to a scratch register.
    fn target(&self) -> Reg {
        self.result.map_or(RAX, |register| GENERAL[usize::from(register)])
    }

    fn is_in_target(&self, at: usize) -> bool {
        self.result.is_some_and(|result| self.source(at) == Source::Place(Place::Register(result)))
    }

    fn float_target(&self) -> Xmm {
        self.result.map_or(XMM1, float_register)
    }

    /// A test without an exit has no effect.
    fn failure(&self) -> Label {
        self.fail.unwrap_or(self.done)
    }
}

impl<'a, 'm> Emitter<'a, 'm> {
    fn finish(mut self) -> Compiled {
        while !self.cold.is_empty() {
            for (label, frame, emit) in std::mem::take(&mut self.cold) {
                self.begin(label, frame);
                emit(&mut self);
            }
        }
        let end = self.a.label();
        self.begin(end, 0);
        // Keeps the last return address inside this function.
        self.a.trap();
        let safe_points = (self.safe_points.into_iter())
            .map(|(point, handler)| SafePoint {
                handler: handler.and_then(|label| self.a.offset_of(label)),
                ..point
            })
            .collect();
        let (entry, links, stale_patches) =
            (self.a.offset_of(self.entry).unwrap_or(0), self.links, self.stale_patches);
        let (code, relocations) = self.a.finish();
        Compiled { code, entry, relocations, links, safe_points, stale_patches, ..Compiled::default() }
    }

    fn instruction(&mut self, instruction: &Instruction, result: Option<u8>) {
        match (instruction.op, instruction.exit) {
            (Op::Jump, Exit::Edge(edge)) => return self.jump(edge),
            (Op::Switch { .. }, Exit::Edge(default)) => return self.switch(instruction, default),
            (Op::Return, _) => return self.a.ret(),
            (Op::TailCall(target), _) => return self.go(false, target),
            (Op::Unreachable, _) => return self.a.trap(),
            (Op::Poll | Op::Enter, _) => return self.poll(instruction),
            (Op::Spend, _) => return self.a.alu_constant(Alu::Sub, Qword, FUEL, 1),
            (Op::Leave(number), _) => return self.leave(instruction, number),
            _ => {}
        }
        let site = Rc::new(self.site(instruction, result));
        match instruction.op {
            Op::Argument(number) => {
                let argument = Source::Place(Place::Argument(number));
                result.into_iter().for_each(|register| self.copy(Place::Register(register), argument));
            }
            Op::SetArgument(number) => self.store(self.argument(number.into()), site.source(0)),
            Op::OwnPid => self.a.mov(site.target(), CONTEXT.at(self.layout.pid)),
            Op::Is(test) => self.test(&site, test),
            Op::Compare(comparison) => self.compare(&site, comparison),
            Op::CompareTuples(comparison) => self.compare_tuples(&site, comparison),
            Op::CompareFloats(comparison) => self.compare_floats(&site, comparison),
            Op::HasWord(offset) => self.has_word(&site, offset),
            Op::Copy => self.load(site.target(), site.source(0)),
            Op::Valid => self.jump_if_stale(site.failure()),
            Op::Count => self.count(&site),
            Op::Witness => self.witness(&site),
            Op::Link => self.link(&site),
            Op::Load(offset) => self.load_field(&site, offset),
            Op::Store(offset) => self.store_field(&site, offset),
            Op::Allocate(tag) => self.allocate(&site, tag),
            Op::Update { tag, size, unshared } => self.update(&site, tag.into(), size, unshared),
            Op::Arithmetic(op) => self.arithmetic(&site, op),
            Op::Inline(op) => self.inline(&site, op),
            Op::MapGet { key_first } => self.map_get(&site, key_first),
            Op::MapReplace => self.map_replace(&site),
            Op::Unbox => self.unbox(&site),
            Op::Box => self.box_float(&site),
            Op::Float(op) => self.float_arithmetic(&site, op),
            Op::FloatNegate => self.float_negate(&site),
            Op::Native => self.native_with_result(&site),
            Op::OrSlow => self.or_slow(&site),
            Op::PeekMessage => self.peek_message(&site),
            Op::NextMessage => self.a.alu_constant(Alu::Add, Qword, CONTEXT.at(self.layout.messages), 8),
            Op::StartMatch { is_fresh } => self.start_match(&site, is_fresh),
            Op::HasBits { bits, unit } => self.has_bits(&site, bits, unit),
            Op::HasExactly(bits) => self.has_exactly(&site, bits),
            Op::ReadField { offset, field } => self.read_field(&site, offset, field),
            Op::Advance(bits) => self.advance(&site, bits),
            Op::Take { unit } => self.take_bits(&site, unit),
            Op::Rest => self.rest(&site),
            Op::TakeUtf8 => self.take_utf8(&site),
            Op::Build { first, count, append } => {
                self.build(&site, &self.function.pieces[first as usize..][..count.into()], append)
            }
            Op::Call { target, .. } => self.call(&site, target),
            op => unreachable!("{op:?} has no site"),
        }
        if !matches!(self.likely, Some(Likely { taken: Some(_), .. })) {
            self.a.bind(site.done);
        }
    }

    fn site(&mut self, instruction: &Instruction, result: Option<u8>) -> Site {
        let operands = self.function.operands(instruction).iter();
        let (ty, done) = (instruction.result.map(|value| self.function.value(value).ty), self.a.label());
        Site {
            operands: operands.map(|&operand| (self.allocator.source(operand.value), operand)).collect(),
            result,
            result_is_free: result.is_some_and(|register| self.allocator.is_free(register)),
            result_is_small: instruction.exit == Exit::None
                && ty.and_then(crate::ranges::small_bounds).is_some(),
            fail: match (instruction.exit, &mut self.likely) {
                (_, Some(likely)) => {
                    likely.taken = Some((self.allocator.transfer(likely.edge, false), done));
                    Some(likely.label)
                }
                (Exit::Edge(edge), _) => Some(self.edge_label(edge, false)),
                _ => None,
            },
            raises: match instruction.exit {
                Exit::Raise(handler) => Some(handler.map(|edge| self.edge_label(edge, true))),
                _ => None,
            },
            catcher: match instruction.exit {
                Exit::Raise(Some(edge)) => {
                    self.function.body(self.function.edge(edge).target).first().map(|first| first.position)
                }
                _ => None,
            },
            slow: instruction.slow,
            live_floats: self.allocator.live_floats(),
            position: instruction.position,
            done,
        }
    }

    /// A label for code that `emit` writes later, with the present frame.
    fn later(&mut self, emit: impl FnOnce(&mut Self) + 'a) -> Label {
        let label = self.a.label();
        self.cold.push((label, self.frame, Box::new(emit)));
        label
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Move(to, from) => self.copy(to, from),
            Step::Shrink(frame) => {
                self.adjust_stack(Alu::Add, self.frame - frame);
                self.frame = frame;
            }
            Step::Grow(frame) => {
                let (slots, retry) = (frame - self.frame, self.a.here());
                let full = self.later(move |this| {
                    this.adjust_stack(Alu::Add, slots);
                    this.a.mov_constant(RCX, slots.into());
                    this.a.go_far(true, this.environment.gate(Gate::GrowStack));
                    this.a.jump(retry);
                });
                self.adjust_stack(Alu::Sub, slots);
                self.a.alu(Alu::Cmp, Qword, RSP, CONTEXT.at(self.layout.stack_limit));
                self.a.jump_if(If::Below, full);
                self.frame = frame;
            }
        }
    }

    fn adjust_stack(&mut self, op: Alu, slots: u16) {
        if slots > 0 {
            self.a.alu_constant(op, Qword, RSP, i32::from(slots) * 8);
        }
    }

    fn argument(&self, number: usize) -> Rm {
        CONTEXT.at(self.layout.arguments + number as i32 * 8)
    }

    fn storage(&self, place: Place) -> Storage {
        match place {
            Place::Register(number @ FIRST_FLOAT..) => Storage::Float(float_register(number)),
            Place::Register(number) => Storage::General(GENERAL[usize::from(number)]),
            Place::Slot(slot) => Storage::Memory(RSP.at((i32::from(self.frame) - 1 - i32::from(slot)) * 8)),
            Place::Argument(number) => Storage::Memory(self.argument(number.into())),
            Place::Callee => Storage::General(RDX),
            Place::Spare => Storage::General(RCX),
        }
    }

    fn copy(&mut self, to: Place, from: Source) {
        match self.storage(to) {
            Storage::General(to) => self.load(to, from),
            Storage::Float(to) => self.load_float(to, from),
            Storage::Memory(to) => self.store(to, from),
        }
    }

    /// Leaves the flags alone.
    fn load(&mut self, to: Reg, from: Source) {
        match from {
            Source::Constant(word) => self.a.mov_constant(to, word),
            Source::Place(place) => match self.storage(place) {
                Storage::General(from) => self.a.mov(to, from),
                Storage::Float(from) => self.a.float_to_bits(to, from),
                Storage::Memory(from) => self.a.mov(to, from),
            },
        }
    }

    /// May use `RAX`.
    fn load_float(&mut self, to: Xmm, from: Source) {
        match self.storage_of(from) {
            Some(Storage::Float(from)) if from == to => {}
            Some(Storage::Float(from)) => self.a.sse(Sse::COPY, to, from),
            Some(Storage::Memory(from)) => self.a.sse(Sse::LOAD, to, from),
            _ => {
                let from = self.register(from, RAX);
                self.a.bits_to_float(to, from);
            }
        }
    }

    /// May use `RAX`.
    fn store(&mut self, to: Rm, from: Source) {
        match short(from) {
            Some(value) => self.a.store_constant(to, value),
            None => {
                let from = self.register(from, RAX);
                self.a.store(to, from);
            }
        }
    }

    fn storage_of(&self, source: Source) -> Option<Storage> {
        if let Source::Place(place) = source { Some(self.storage(place)) } else { None }
    }

    /// The register that holds `source`, which is `scratch` if it has to be loaded.
    fn register(&mut self, source: Source, scratch: Reg) -> Reg {
        if let Some(Storage::General(register)) = self.storage_of(source) {
            return register;
        }
        self.load(scratch, source);
        scratch
    }

    /// `left op= right`, through `scratch` if `right` is neither in a register nor short.
    fn combine(&mut self, op: Alu, left: impl Into<Rm>, right: Source, scratch: Reg) {
        match short(right) {
            Some(value) => self.a.alu_constant(op, Qword, left, value),
            None => {
                let right = self.register(right, scratch);
                self.a.alu_memory(op, left.into(), right);
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Storage {
    General(Reg),
    Float(Xmm),
    Memory(Rm),
}

/// Jumps unless `term` has this tag. Uses `scratch`.
fn require_tag(a: &mut Assembler, term: Reg, tag: u64, scratch: Reg, otherwise: Label) {
    test_tag(a, term, tag, scratch);
    a.jump_if(If::NotEqual, otherwise);
}

/// Sets the flags to equal if `term` has this tag.
fn test_tag(a: &mut Assembler, term: Reg, tag: u64, scratch: Reg) {
    if tag == 0 {
        return a.test_byte(term, 7);
    }
    a.lea(Dword, scratch, term.at(-(tag as i32)));
    a.test_byte(scratch, 7);
}

/// Word number `word` of the object that `pointer`, which has this tag, points at.
const fn field_of(pointer: Reg, tag: u64, word: usize) -> Rm {
    pointer.at(word as i32 * 8 - tag as i32)
}
