//! Which of BEAM's registers are live before each instruction, so that a departure keeps no others.

use super::flow::Place;
use super::order::Pieces;
use purlin_beam::{Code, Opcode, Operand};

/// Bits for each of the x, y and float registers. Higher ones count as live.
const WIDTH: usize = 42;
const X: u128 = (1 << WIDTH) - 1;
const Y: u128 = X << WIDTH;

pub struct LiveRegisters(Vec<u128>);

fn bit((bank, number): Place) -> u128 {
    if bank < 3 && number < WIDTH { 1 << (bank * WIDTH + number) } else { 0 }
}

fn bits<'o>(operands: impl IntoIterator<Item = &'o Operand>) -> u128 {
    operands.into_iter().filter_map(|&operand| super::flow::place_of(operand)).map(bit).fold(0, |a, b| a | b)
}

fn first_x(count: u64) -> u128 {
    (1 << count.min(WIDTH as u64)) - 1
}

impl LiveRegisters {
    pub fn of(code: &Code, pieces: &Pieces, arity: u8) -> LiveRegisters {
        // What a backward edge or a handler needs is not known here, so all counts.
        let mut before = vec![u128::MAX; code.instructions.len() + 1];
        let always = if pieces.has_handlers { Y } else { 0 };
        for &label in pieces.order.iter().rev() {
            let piece = pieces.get(label);
            let at_label = |before: &[u128], label: u32| before[pieces.get(label).instructions.start - 1];
            let mut live = piece.next.map_or(0, |next| at_label(&before, next));
            for at in piece.instructions.clone().rev() {
                let (opcode, operands) =
                    (code.instructions[at].opcode, code.operands(code.instructions[at].operands));
                let list =
                    if let Some(&Operand::List(list)) = operands.last() { code.operands(list) } else { &[] };
                live = always | step(live, opcode, operands, list, arity);
                for label in super::order::targets(opcode, operands, list) {
                    live |= at_label(&before, label);
                }
                before[at] = live;
            }
            before[piece.instructions.start - 1] = live;
        }
        LiveRegisters(before)
    }

    pub fn has(&self, instruction: usize, place: Place) -> bool {
        self.0[instruction] & bit(place) == bit(place)
    }
}

/// What is live before an instruction, if it goes on to the next with `after`.
fn step(after: u128, opcode: Opcode, operands: &[Operand], list: &[Operand], arity: u8) -> u128 {
    use Opcode::*;
    let number = if let Some(&Operand::Unsigned(number)) = operands.first() { number } else { 0 };
    let last = operands.len().saturating_sub(1);
    let targets = match opcode {
        Call | CallLast | CallOnly | CallExt | CallExtLast | CallExtOnly => {
            return after & Y | first_x(number);
        }
        CallFun => return after & Y | first_x(number + 1),
        Apply | ApplyLast => return after & Y | first_x(number + 2),
        CallFun2 if let Operand::Unsigned(count) = operands[1] => {
            return after & Y | first_x(count) | bits(operands);
        }
        FuncInfo => return first_x(arity.into()),
        Return | CatchEnd | BuildStacktrace | BsInitWritable => return after | first_x(1),
        Send => return after | first_x(2),
        RawRaise => return after | first_x(3),
        TryCase => return after & !X,
        Allocate | AllocateHeap | Deallocate => return after & !Y,
        Trim => return after & !Y | (after & Y) << number.min(WIDTH as u64) & Y,
        InitYregs => return after & !bits(list),
        BsMatch => return after & !bits(list) | bits(operands),
        GetMapElements => {
            return after & !bits(list.iter().skip(1).step_by(2))
                | bits(list.iter().step_by(2))
                | bits(operands);
        }
        PutTuple2 => 0..1,
        GetList => 1..3,
        MakeFun3 | BsGetTail | BsGetPosition => 1..2,
        PutMapAssoc | PutMapExact => 2..3,
        UpdateRecord | PutRecord => 3..4,
        BsCreateBin => 4..5,
        Move | GetHd | GetTl | GetTupleElement | PutList | LoopRec | RecvMarkerReserve | GetRecordField
        | Bif0 | Bif1 | Bif2 | Bif3 | GcBif1 | GcBif2 | GcBif3 | Fmove | Fconv | Fadd | Fsub | Fmul
        | Fdiv | Fnegate | BsStartMatch3 | BsStartMatch4 | BsGetInteger2 | BsGetFloat2 | BsGetBinary2
        | BsGetUtf8 | BsGetUtf16 | BsGetUtf32 => last..last + 1,
        _ => 0..0,
    };
    let sources = operands[..targets.start].iter().chain(&operands[targets.end..]).chain(list);
    after & !bits(&operands[targets]) | bits(sources)
}
