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
}

impl Pieces {
    pub fn of(code: &Code, function: &Function) -> Pieces {
        let mut this = Pieces {
            first_label: function.labels.start,
            pieces: vec![Piece::default(); function.labels.len()],
            order: Vec::new(),
            has_handlers: false,
        };
        let successors = this.split(code, function.entry_label);
        this.sort(function.entry_label, &successors);
        this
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
                (Line, &[Operand::Unsigned(operand)]) | (DebugLine, &[_, Operand::Unsigned(operand), ..]) => {
                    line = operand as u32
                }
                _ if !open => {}
                (CallOnly | CallLast, &[_, Operand::Label(label), ..]) if label == entry => {
                    successors.push(entry)
                }
                (
                    Call | CallOnly | CallLast | CallExt | CallExtLast | CallExtOnly | CallFun | CallFun2,
                    _,
                )
                | (Apply | ApplyLast, _) => {}
                (opcode, _) => {
                    self.has_handlers |= matches!(opcode, Try | Catch);
                    let list = match operands.last() {
                        Some(&Operand::List(list)) => code.operands(list),
                        _ => &[],
                    };
                    successors.extend(list.iter().rev().chain(operands).filter_map(
                        |operand| match *operand {
                            Operand::Label(label) if label != 0 => Some(label),
                            _ => None,
                        },
                    ));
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
