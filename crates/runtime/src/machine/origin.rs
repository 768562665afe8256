//! Where in the source a safe point is, and the inlined calls that lead there.

use crate::code::Mfa;
use purlin_term::layout::SMALL_MAX;
use purlin_term::{Heap, Term};

pub(super) const ARITY_BITS: u32 = 8;

#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub mfa: Mfa,
    /// `{file, Name}`, or nil if there is no line.
    pub file: Term<'static>,
    pub line: u32,
    /// The serial number of the module's version, and a number for the instruction in it.
    pub serial: u32,
    step: u32,
    /// It lives as long as the code does.
    pub(super) caller: Option<&'static Origin>,
}

impl Origin {
    pub fn new(mfa: Mfa, file: Term<'static>, line: u32, serial: u32, step: u32) -> Origin {
        Origin { mfa, file, line, serial, step, caller: None }
    }

    /// This one, and then the calls that it is inlined into.
    #[inline]
    pub fn chain(&self) -> impl Iterator<Item = &Origin> {
        std::iter::successors(Some(self), |origin| origin.caller)
    }

    /// The same in all code for one instruction, and a small integer.
    #[inline]
    pub(super) fn site(&self) -> i64 {
        (i64::from(self.serial) << 32 | i64::from(self.step)) & SMALL_MAX
    }

    /// Module, function, file, and line with arity.
    #[inline]
    pub(super) fn terms(&self) -> [Term<'static>; 4] {
        let numbers = Term::small(i64::from(self.line) << ARITY_BITS | i64::from(self.mfa.arity));
        [self.mfa.module.into(), self.mfa.function.into(), self.file, numbers]
    }

    /// A list of the `terms` of each frame, the newest first, and the site of the oldest.
    pub fn local_trace<'h>(heap: &'h Heap, chain: &[Origin]) -> [Term<'h>; 2] {
        let frames = chain.chunk_by(|a, b| a.site() == b.site()).map(|run| heap.tuple(&run[0].terms()));
        [heap.list(frames), Term::small(chain.last().map_or(0, Origin::site))]
    }
}
