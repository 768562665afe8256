//! The machine code between compiled Erlang and Rust. Rust always runs on the thread's own stack.

use super::*;
use crate::{FLOAT_REGISTERS, Registers, Routine};
use purlin_term::layout::NONE;
use std::mem::offset_of;

/// The registers that hold values and that a Rust function may change.
const VOLATILE: [Reg; 6] = [RDI, RSI, Reg(8), Reg(9), Reg(10), Reg(11)];
/// How far below the base of the thread's stack a native has its return address.
pub const TRAMPOLINE_WORDS: usize = VOLATILE.len() + 1;
/// The registers that a Rust caller expects back.
const PRESERVED: [Reg; 6] = [RBX, RBP, Reg(12), Reg(13), Reg(14), Reg(15)];

fn assemble(write: impl FnOnce(&mut Assembler)) -> Compiled {
    let mut a = Assembler::default();
    write(&mut a);
    let (code, relocations) = a.finish();
    Compiled { code, relocations, ..Compiled::default() }
}

fn leave_erlang(a: &mut Assembler, layout: ContextLayout) {
    a.store(CONTEXT.at(layout.erlang_stack), RSP);
    a.store(CONTEXT.at(layout.heap_top), HEAP);
    a.store(CONTEXT.at(layout.fuel), FUEL);
    a.mov(RSP, CONTEXT.at(layout.native_stack));
}

fn enter_erlang(a: &mut Assembler, layout: ContextLayout) {
    a.mov(RSP, CONTEXT.at(layout.erlang_stack));
    a.mov(HEAP, CONTEXT.at(layout.heap_top));
    a.mov(FUEL, CONTEXT.at(layout.fuel));
}

fn call_rust(a: &mut Assembler, function: usize) {
    a.mov(RDI, CONTEXT);
    a.mov_constant(RAX, function as u64);
    a.go_indirect(true, RAX);
}

fn saved(layout: ContextLayout) -> impl Iterator<Item = (Reg, Rm)> {
    let others = [(RAX, offset_of!(Registers, callee)), (RDX, offset_of!(Registers, closure))];
    let general = GENERAL.into_iter().zip((offset_of!(Registers, general)..).step_by(8));
    general
        .chain(others)
        .map(move |(register, offset)| (register, CONTEXT.at(layout.registers + offset as i32)))
}

fn move_floats(a: &mut Assembler, layout: ContextLayout, direction: Sse) {
    for number in 0..FLOAT_REGISTERS {
        let offset = layout.registers + (offset_of!(Registers, floats) + number * 8) as i32;
        a.sse(direction, float_register(FIRST_FLOAT + number as u8), CONTEXT.at(offset));
    }
}

/// Loads the registers from the context and jumps to the address in `RAX`.
fn resume(a: &mut Assembler, layout: ContextLayout) {
    a.mov(RCX, RAX);
    saved(layout).for_each(|(register, place)| a.mov(register, place));
    enter_erlang(a, layout);
    a.go_indirect(false, RCX);
}

/// Saves the registers, calls `extern "C" fn(&mut Context) -> usize`, and goes on at the address that it
/// returns, with the stack and the registers that the context then holds.
pub fn gate(layout: ContextLayout, function: usize, keeps_floats: bool) -> Compiled {
    assemble(|a| {
        saved(layout).for_each(|(register, place)| a.store(place, register));
        a.store(CONTEXT.at(layout.registers + offset_of!(Registers, number) as i32), RCX);
        if keeps_floats {
            move_floats(a, layout, Sse::STORE);
        }
        leave_erlang(a, layout);
        call_rust(a, function);
        if keeps_floats {
            move_floats(a, layout, Sse::LOAD);
        }
        resume(a, layout);
    })
}

/// The code of a frame with no slots: a gate to `on_return`, whose handler is a gate to `on_raise`.
pub fn watching_frame(layout: ContextLayout, on_return: usize, on_raise: usize) -> Compiled {
    let mut frame = gate(layout, on_return, false);
    frame.safe_points.push(SafePoint { handler: Some(frame.code.len() as u32), ..SafePoint::default() });
    frame.code.extend(gate(layout, on_raise, false).code);
    frame
}

/// `extern "C" fn(&mut Context, address)`: goes on as a gate does, and returns when `leave` is reached.
pub fn enter(layout: ContextLayout) -> Compiled {
    assemble(|a| {
        // The seventh push aligns the stack.
        PRESERVED.into_iter().chain([RAX]).for_each(|register| a.push(register));
        a.mov(CONTEXT, RDI);
        a.store(CONTEXT.at(layout.native_stack), RSP);
        a.mov(RAX, RSI);
        resume(a, layout);
    })
}

pub fn leave(layout: ContextLayout) -> Compiled {
    assemble(|a| {
        a.mov(RSP, CONTEXT.at(layout.native_stack));
        PRESERVED.into_iter().chain([RAX]).rev().for_each(|register| a.pop(register));
        a.ret();
    })
}

/// Goes on at the return address on top of the stack.
pub fn return_to_caller() -> Compiled {
    assemble(Assembler::ret)
}

pub fn routine(layout: ContextLayout, routine: Routine) -> Compiled {
    assemble(|a| super::construction::routine(a, layout, routine))
}

/// Where the displacement of a `detour` is.
pub const DETOUR_SITE: usize = 1;

/// A jump that can be redirected.
pub fn detour(target: usize) -> Compiled {
    assemble(|a| a.go_far(false, target))
}

/// The bytes that replace the start of a function at `address`, to make it jump to `target`.
pub fn forward(address: usize, target: usize) -> [u8; crate::FORWARD_BYTES] {
    let [a, b, c, d] = (target.wrapping_sub(address + crate::FORWARD_BYTES) as i32).to_le_bytes();
    [0xE9, a, b, c, d]
}

/// Enters `gate` as a call through the record at `callee` does.
pub fn thunk(callee: usize, gate: usize) -> Compiled {
    assemble(|a| {
        a.mov_constant(RAX, callee as u64);
        a.go_far(false, gate);
    })
}

/// Makes a native look like an Erlang function. `trampoline` must be one that returns on failure.
pub fn as_function(trampoline: usize, raise: usize) -> Compiled {
    assemble(|a| {
        NATIVE_ARGUMENTS.into_iter().zip(GENERAL).for_each(|(native, erlang)| a.mov(native, erlang));
        a.go_far(true, trampoline);
        a.mov(GENERAL[0], RAX);
        return_or_raise(a, raise);
    })
}

fn return_or_raise(a: &mut Assembler, raise: usize) {
    a.alu_constant(Alu::Cmp, Qword, RAX, NONE as i32);
    let failed = a.hop_if(If::Equal);
    a.ret();
    a.land(failed);
    a.go_far(false, raise);
}

/// Calls the native at `function`. If it fails and `raise` is given, control goes to that gate.
///
/// For a BIF, `function` is the address of a word that holds the native, and is its fifth argument.
pub fn trampoline(layout: ContextLayout, native: Native, function: usize, raise: Option<usize>) -> Compiled {
    assemble(|a| {
        let general = a.label();
        super::shortcuts::emit(a, layout, native, general);
        a.bind(general);
        leave_erlang(a, layout);
        VOLATILE.into_iter().for_each(|register| a.push(register));
        a.mov(RSI, RAX);
        if let Native::Bif(_) = native {
            a.mov(RDI, CONTEXT);
            a.mov_constant(Reg(8), function as u64);
            a.go_indirect(true, Reg(8).at(0));
        } else {
            call_rust(a, function);
        }
        VOLATILE.into_iter().rev().for_each(|register| a.pop(register));
        enter_erlang(a, layout);
        match raise {
            Some(gate) => return_or_raise(a, gate),
            None => a.ret(),
        }
    })
}
