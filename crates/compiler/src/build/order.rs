//! Splits a function's instructions at its labels, and orders the pieces so that only loops go backward.

use purlin_beam::{Code, Function, Opcode, Operand};
use std::ops::Range;

/// The instructions from one label up to the next.
#[derive(Clone, Default)]
pub struct Piece {
    pub instructions: Range<usize>,
    /// The label that it falls through to.
    pub next: Option<u32>,
    /// The line in force at its start.
    pub line: u32,
    pub is_loop: bool,
    successors: Range<usize>,
}

pub struct Pieces {
    first_label: u32,
    pieces: Vec<Piece>,
    /// Labels in reverse postorder, with each fall-through kept next if it can be.
    pub order: Vec<u32>,
    pub has_handlers: bool,
    /// The instructions that are last calls to the function itself.
    pub repeats: Vec<usize>,
    pub receives: bool,
    /// Whether code can go on at any instruction outside a `receive`.
    pub is_simple: bool,
}

impl Pieces {
    /// `resumed` is an instruction to start at, with the labels of the handlers in force there, outermost first.
    pub fn of(code: &Code, function: &Function, resumed: Option<(usize, Vec<u32>)>) -> Pieces {
        let mut this = Pieces {
            first_label: function.labels.start,
            pieces: vec![Piece::default(); function.labels.len()],
            order: Vec::new(),
            has_handlers: false,
            repeats: Vec::new(),
            receives: false,
            is_simple: true,
        };
        let mut successors = this.split(code, function.entry_label);
        let mut entry = function.entry_label;
        if let Some((start, handlers)) = resumed
            && let Some(whole) = this
                .pieces
                .iter()
                .find(|piece| (piece.instructions.start..=piece.instructions.end).contains(&start))
        {
            let first = successors.len();
            successors.extend(handlers);
            successors.extend_from_within(whole.successors.clone());
            let line = code.instructions[..start]
                .iter()
                .rev()
                .find_map(|it| line_of(it.opcode, code.operands(it.operands)));
            let (instructions, successors) = (start..whole.instructions.end, first..successors.len());
            this.pieces.push(Piece { instructions, line: line.unwrap_or(0), successors, ..*whole });
            entry = function.labels.end;
        }
        this.sort(entry, &successors);
        this.is_simple &= this.receives || this.pieces.iter().all(|piece| !piece.is_loop);
        this
    }

    pub fn count(&self) -> usize {
        self.pieces.len()
    }

    /// Whether instruction number `at` may either fail to a label or go on.
    pub fn is_test(&self, code: &Code, at: usize) -> bool {
        let instruction = code.instructions[at];
        !instruction.opcode.is_terminator()
            && matches!(code.operands(instruction.operands), [Operand::Label(1..), ..])
    }

    pub fn index(&self, label: u32) -> usize {
        (label - self.first_label) as usize
    }

    pub fn get(&self, label: u32) -> &Piece {
        &self.pieces[self.index(label)]
    }

    fn get_mut(&mut self, label: u32) -> &mut Piece {
        let index = self.index(label);
        &mut self.pieces[index]
    }

    fn split(&mut self, code: &Code, entry: u32) -> Vec<u32> {
        use Opcode::*;
        let mut successors = Vec::new();
        let (mut current, mut line, mut open) = (self.first_label, 0, false);
        for (at, instruction) in code.instructions.iter().enumerate() {
            let operands = code.operands(instruction.operands);
            match (instruction.opcode, operands) {
                (Label, &[Operand::Unsigned(label)]) => {
                    if open {
                        successors.push(label as u32);
                        self.get_mut(current).next = Some(label as u32);
                        self.get_mut(current).successors.end = successors.len();
                    }
                    (current, open) = (label as u32, true);
                    let start = successors.len();
                    *self.get_mut(current) = Piece {
                        instructions: at + 1..at + 1,
                        line,
                        successors: start..start,
                        ..Piece::default()
                    };
                    continue;
                }
                _ if let Some(operand) = line_of(instruction.opcode, operands) => line = operand,
                _ if !open => {}
                (CallOnly | CallLast, &[_, Operand::Label(label), ..]) if label == entry => {
                    self.repeats.push(at)
                }
                (opcode, _) => {
                    self.has_handlers |= matches!(opcode, Try | Catch);
                    self.receives |= matches!(opcode, LoopRec | Wait | WaitTimeout);
                    self.is_simple &= !matches!(opcode, BsInit2 | BsInitBits | BsAppend | BsPrivateAppend);
                    let list = match operands.last() {
                        Some(&Operand::List(list)) => code.operands(list),
                        _ => &[],
                    };
                    successors.extend(targets(opcode, operands, list));
                }
            }
            if open {
                let piece = self.get_mut(current);
                (piece.instructions.end, piece.successors.end) = (at + 1, successors.len());
                open = !instruction.opcode.is_terminator();
            }
        }
        successors
    }

    /// Depth first. What is visited first ends up last, so a handler follows the body that it guards.
    fn sort(&mut self, entry: u32, successors: &[u32]) {
        #[derive(Clone, Copy, PartialEq)]
        enum Mark {
            New,
            Open,
            Done,
        }
        let mut marks = vec![Mark::New; self.pieces.len()];
        marks[self.index(entry)] = Mark::Open;
        let mut path = vec![(entry, self.get(entry).successors.clone())];
        while let Some((label, unvisited)) = path.last_mut() {
            let Some(next) = unvisited.next().map(|at| successors[at]) else {
                marks[self.index(*label)] = Mark::Done;
                self.order.push(*label);
                path.pop();
                continue;
            };
            match marks[self.index(next)] {
                Mark::New => {
                    marks[self.index(next)] = Mark::Open;
                    path.push((next, self.get(next).successors.clone()));
                }
                Mark::Open => self.get_mut(next).is_loop = true,
                Mark::Done => {}
            }
        }
        self.order.reverse();
    }
}

fn line_of(opcode: Opcode, operands: &[Operand]) -> Option<u32> {
    if let (Opcode::Line | Opcode::ExecutableLine, &[Operand::Unsigned(line), ..]) = (opcode, operands) {
        Some(line as u32)
    } else {
        None
    }
}

/// The labels of its own function that an instruction may go to.
pub fn targets<'o>(
    opcode: Opcode,
    operands: &'o [Operand],
    list: &'o [Operand],
) -> impl Iterator<Item = u32> {
    use Opcode::*;
    let is_call = matches!(opcode, Call | CallOnly | CallLast | CallFun2);
    list.iter().rev().chain(operands).filter_map(move |operand| match *operand {
        Operand::Label(label) if label != 0 && !is_call => Some(label),
        _ => None,
    })
}
