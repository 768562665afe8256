//! How optimised code is left when a guess proves wrong: its frame is described as BEAM's frames, and
//! code that goes on from there is compiled when it is first needed.

use crate::FunctionId;
use crate::events::Event;

/// One way out.
#[derive(Clone, Debug)]
pub struct Departure {
    pub reason: Event,
    /// The oldest first.
    pub(crate) frames: Box<[Suspended]>,
    /// One for each of the frames' registers, in order, as an index into `recipes`.
    pub(crate) contents: Box<[u16]>,
    /// Each refers only to earlier ones.
    pub(crate) recipes: Box<[Recipe]>,
}

/// A function that was running or waiting for an inlined call.
#[derive(Clone, Debug)]
pub(crate) struct Suspended {
    pub function: FunctionId,
    /// The instruction that it is at, and the line there.
    pub at: u32,
    pub line: u32,
    /// The instruction to go on with. With none, the function has yet to be called.
    pub next: Option<u32>,
    /// Bank and number.
    pub registers: Box<[(u8, u16)]>,
}

/// How to make a value again.
#[derive(Clone, Debug)]
pub(crate) enum Recipe {
    /// It is in this word of the context's argument array.
    Passed {
        number: u16,
        is_float: bool,
    },
    Word(u64),
    Handler {
        label: u32,
        is_catch: bool,
    },
    /// An object that was never allocated.
    Object {
        tag: u8,
        words: Box<[u16]>,
    },
    Boxed(u16),
}

impl Departure {
    /// The functions that the code which goes on is made from.
    pub fn functions(&self) -> impl Iterator<Item = FunctionId> {
        self.frames.iter().map(|frame| frame.function)
    }
}
