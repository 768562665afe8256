//! Native coverage: counters that a module's code adds to as it enters a function or reaches a line.

use super::Instance;
use crate::Node;
use hashbrown::HashMap;
use parking_lot::Mutex;
use purlin_beam::{Module, Opcode, Operand};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What the code of a module records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CoverageMode {
    #[default]
    None,
    Function,
    FunctionCounters,
    Line,
    LineCounters,
}

/// The counters of one version of a module.
#[derive(Default)]
pub struct Coverage {
    pub mode: CoverageMode,
    /// In the order of the code. In a function mode there is one for each function.
    pub points: Vec<CoveragePoint>,
    /// The point of each `executable_line`, by its function and its index.
    by_index: HashMap<(u32, u32), usize>,
}

/// A place that is counted.
pub struct CoveragePoint {
    /// The function's number.
    pub function: u32,
    /// Zero for the start of a function, or if it is not known.
    pub line: u32,
    /// How `cover` knows the line.
    pub index: u32,
    count: AtomicU64,
}

/// The mode of modules that are loaded from now on, once it has been set.
#[derive(Default)]
struct ChosenMode(Mutex<Option<CoverageMode>>);

impl CoverageMode {
    const NAMED: [(&str, CoverageMode); 5] = [
        ("none", CoverageMode::None),
        ("function", CoverageMode::Function),
        ("function_counters", CoverageMode::FunctionCounters),
        ("line", CoverageMode::Line),
        ("line_counters", CoverageMode::LineCounters),
    ];

    pub fn named(name: &str) -> Option<CoverageMode> {
        Self::NAMED.into_iter().find_map(|(known, mode)| (known == name).then_some(mode))
    }

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }

    pub fn is_by_line(self) -> bool {
        matches!(self, CoverageMode::Line | CoverageMode::LineCounters)
    }
}

impl CoveragePoint {
    /// How often it has been reached.
    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }
}

impl Coverage {
    pub(super) fn new(beam: &Module, wanted: CoverageMode) -> Coverage {
        let mode = match wanted {
            _ if beam.forces_line_counters => CoverageMode::LineCounters,
            _ if wanted.is_by_line() && !beam.has_executable_lines => CoverageMode::None,
            _ => wanted,
        };
        let mut coverage = Coverage { mode, ..Coverage::default() };
        for function in (0..beam.functions.len() as u32).take_while(|_| mode != CoverageMode::None) {
            if mode.is_by_line() {
                coverage.add_lines(beam, function);
            } else {
                coverage.points.push(CoveragePoint { function, line: 0, index: 0, count: 0.into() });
            }
        }
        coverage
    }

    fn add_lines(&mut self, beam: &Module, function: u32) {
        let code = beam.decode(function);
        for instruction in code.instructions.iter().filter(|it| it.opcode == Opcode::ExecutableLine) {
            if let &[Operand::Unsigned(line), Operand::Unsigned(index)] = code.operands(instruction.operands)
            {
                let (line, index) = (beam.location(line as u32).map_or(0, |at| at.line), index as u32);
                self.by_index.entry((function, index)).or_insert_with(|| {
                    self.points.push(CoveragePoint { function, line, index, count: 0.into() });
                    self.points.len() - 1
                });
            }
        }
    }

    /// The counter of the line with this index, or with none, that of the function.
    pub(super) fn counter(&self, function: u32, index: Option<u32>) -> Option<&AtomicU64> {
        let point = match index {
            Some(index) => *self.by_index.get(&(function, index))?,
            None if self.mode.is_by_line() => return None,
            None => function as usize,
        };
        self.points.get(point).map(|point| &point.count)
    }

    pub fn reset(&self) {
        self.points.iter().for_each(|point| point.count.store(0, Relaxed));
    }
}

impl Instance {
    pub fn coverage(&self) -> &Coverage {
        &self.coverage
    }
}

impl Node {
    /// The mode of modules that are loaded from now on.
    pub fn coverage_mode(&self) -> CoverageMode {
        self.state::<ChosenMode>().0.lock().unwrap_or(self.config.coverage)
    }

    /// Returns the former one.
    pub fn set_coverage_mode(&self, mode: CoverageMode) -> CoverageMode {
        self.state::<ChosenMode>().0.lock().replace(mode).unwrap_or(self.config.coverage)
    }
}
