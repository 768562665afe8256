//! The size of a frame between safe points, which a profiler needs and no table holds.
//!
//! Following the code from an instruction leads to a safe point or out of the function. The frame is known
//! at both, and the changes to the stack pointer on the way give it at the start.

use iced_x86::{Code, Decoder, Instruction, Mnemonic, OpKind, Register};

/// These bound the time of a search.
const MAX_INSTRUCTIONS: usize = 2048;
const MAX_PATHS: usize = 64;
/// A jump through a table loads its address, loads an entry, adds the two and jumps.
const TABLE_JUMP_BYTES: usize = 7 + 4 + 3 + 2;

/// A function's frame at some instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameAt {
    /// The words between the stack pointer and the function's return address.
    pub words: usize,
    /// The return offset of the safe point that the code comes to, unless it leaves the function first.
    pub safe_point: Option<usize>,
}

/// The frame just before the instruction at `offset` runs. `frame_of` knows that of each safe point.
///
/// Only the first call allocates, so later ones are safe in a signal handler.
pub fn frame_at(code: &[u8], offset: usize, frame_of: impl Fn(usize) -> Option<u16>) -> Option<FrameAt> {
    let (mut decoder, mut instruction) = (Decoder::new(64, code, 0), Instruction::default());
    // Each path has its start, and the bytes that have been popped on the way there.
    let (mut paths, mut known, mut next) = ([(offset, 0); MAX_PATHS], 1, 0);
    let mut budget = 0..MAX_INSTRUCTIONS;
    while let Some(&(start, mut popped)) = paths[..known].get(next) {
        next += 1;
        decoder.set_position(start).ok()?;
        decoder.set_ip(start as u64);
        loop {
            budget.next()?;
            decoder.decode_out(&mut instruction);
            let found = |slots: u16, safe_point| {
                Some(FrameAt { words: usize::try_from(popped / 8 + i64::from(slots)).ok()?, safe_point })
            };
            let (target, after) = (instruction.near_branch_target() as usize, decoder.position());
            let is_on_stack_pointer = instruction.op0_register() == Register::RSP;
            match (instruction.mnemonic(), instruction.op0_kind()) {
                (Mnemonic::Call, _) => {
                    if let Some(slots) = frame_of(after) {
                        return found(slots, Some(after));
                    }
                }
                // A return, a last call, or a trampoline's change to the thread's stack.
                (Mnemonic::Ret, _) | (Mnemonic::Jmp, OpKind::Memory) => return found(0, None),
                (Mnemonic::Mov, _) if is_on_stack_pointer => return found(0, None),
                (Mnemonic::Jmp, OpKind::NearBranch64) if target >= code.len() => return found(0, None),
                (mnemonic @ Mnemonic::Jmp, OpKind::Register) | (mnemonic, OpKind::NearBranch64) => {
                    let is_direct = instruction.op0_kind() == OpKind::NearBranch64;
                    let target =
                        if is_direct { target } else { first_case(code, after).unwrap_or(usize::MAX) };
                    let is_new = target < code.len() && paths[..known].iter().all(|path| path.0 != target);
                    if is_new && known < MAX_PATHS {
                        paths[known] = (target, popped);
                        known += 1;
                    }
                    if mnemonic == Mnemonic::Jmp {
                        break;
                    }
                }
                (Mnemonic::Jmp | Mnemonic::Ud2 | Mnemonic::Int3 | Mnemonic::INVALID, _) => break,
                (Mnemonic::Push, _) => popped -= 8,
                (Mnemonic::Pop, _) => popped += 8,
                (Mnemonic::Cmp, _) => {}
                _ if is_on_stack_pointer => popped += stack_adjustment(&instruction)?,
                _ => {}
            }
        }
    }
    None
}

/// Where the table leads first, if a jump through one ends at `end`.
fn first_case(code: &[u8], end: usize) -> Option<usize> {
    let start = end.checked_sub(TABLE_JUMP_BYTES)?;
    let load = Decoder::with_ip(64, &code[start..], start as u64, 0).decode();
    let table = (load.mnemonic() == Mnemonic::Lea).then(|| load.ip_rel_memory_address() as usize)?;
    table.checked_add_signed(i32::from_le_bytes(*code.get(table..)?.first_chunk()?) as isize)
}

fn stack_adjustment(instruction: &Instruction) -> Option<i64> {
    match instruction.code() {
        Code::Add_rm64_imm8 | Code::Add_rm64_imm32 => Some(instruction.immediate(1) as i64),
        Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32 => Some(-(instruction.immediate(1) as i64)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::*;
    use super::frame_at;

    #[test]
    fn a_jump_through_a_table_is_followed() {
        let mut a = Assembler::default();
        let (table, case) = (a.label(), a.label());
        a.lea_label(RCX, table);
        a.load_signed_dword(RAX, RCX.indexed(RAX, 2, 0));
        a.alu(Alu::Add, Qword, RAX, RCX);
        let jump = a.offset() as usize;
        a.go_indirect(false, RAX);
        a.bind(table);
        let origin = a.offset();
        a.displacement(case, origin);
        a.bind(case);
        a.pop(RSI);
        a.ret();
        assert_eq!(frame_at(&a.finish().0, jump, |_| None).map(|frame| frame.words), Some(1));
    }

    #[test]
    fn each_instruction_has_its_frame() {
        // The frame before each instruction. The loop has no way out, and its call is a safe point.
        let instructions: [(&[u8], _); 10] = [
            (&[0x48, 0x83, 0xEC, 0x10], Some(0)), // sub rsp, 16
            (&[0x56], Some(2)),                   // push rsi
            (&[0x5E], Some(3)),                   // pop rsi
            (&[0x74, 0x05], Some(2)),             // je to the call
            (&[0x48, 0x83, 0xC4, 0x10], Some(2)), // add rsp, 16
            (&[0xC3], Some(0)),                   // ret
            (&[0xFF, 0x10], Some(2)),             // call [rax]
            (&[0xEB, 0xFC], Some(2)),             // jmp to the call
            (&[0xFF, 0xE0], None),                // jmp rax
            (&[0xEB, 0xFE], None),                // jmp to itself
        ];
        let code = instructions.map(|(bytes, _)| bytes).concat();
        let mut offset = 0;
        for (bytes, words) in instructions {
            let frame = frame_at(&code, offset, |offset| (offset == 15).then_some(2));
            assert_eq!(frame.map(|frame| frame.words), words, "at {offset}");
            offset += bytes.len();
        }
    }
}
