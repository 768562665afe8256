//! Places heap checks. One allows `HEAP_SLACK` words, so it serves all that follows it until the next call.

use crate::ir::{Exit, Function, Instruction, Op, widen};
use crate::liveness::Liveness;
use purlin_term::layout::{HEAP_SLACK, MAX_FLAT_MAP, MAX_HEAP_BITS, field};

/// For each instruction, whether a check comes before it.
pub fn place(function: &Function, liveness: &Liveness) -> Vec<bool> {
    let mut checks = vec![false; function.instructions.len()];
    let mut rooms = vec![HEAP_SLACK; function.blocks.len()];
    for &id in &function.order {
        let block = function.block(id);
        let mut room = if block.is_loop || id == function.order[0] { 0 } else { rooms[id.0 as usize] };
        for at in widen(&block.instructions).filter(|&at| liveness.deaths(at).is_some()) {
            let instruction = &function.instructions[at];
            let words = most_words(instruction);
            if room < words {
                (checks[at], room) = (true, HEAP_SLACK);
            }
            room = if matches!(instruction.op, Op::Call { .. }) { 0 } else { room - words };
            let left = if matches!(instruction.exit, Exit::Raise(_)) { 0 } else { room };
            for edge in function.exits(instruction) {
                let target = &mut rooms[function.edge(edge).target.0 as usize];
                *target = left.min(*target);
            }
        }
    }
    checks
}

/// What the instruction may allocate inline.
fn most_words(instruction: &Instruction) -> usize {
    match instruction.op {
        Op::Allocate(_) => instruction.operands.len(),
        Op::Update { size, .. } => 1 + usize::from(size),
        Op::Box => 2,
        Op::MapReplace => 2 + MAX_FLAT_MAP,
        Op::StartMatch { .. } | Op::Take { .. } | Op::Rest => field::SLICE_WORDS,
        // The last piece may write a word past the end.
        Op::Build { .. } => field::HEAP_BYTES + MAX_HEAP_BITS / 64 + 1,
        _ => 0,
    }
}
