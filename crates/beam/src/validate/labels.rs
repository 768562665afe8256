//! Checks that labels are defined once and that jumps stay inside their function.

use crate::error::{Checked, ensure};

const UNSEEN: u32 = 0;
const DEFINED: u32 = 1;

pub(super) struct Labels {
    /// For each label: `UNSEEN`, or the `owner` that mentioned it first, plus `DEFINED` once it is.
    states: Vec<u32>,
    /// Twice the number of functions begun.
    owner: u32,
    /// How many labels the current function has used but not yet defined.
    pending: u32,
}

impl Labels {
    pub fn new(count: usize) -> Labels {
        Labels { states: vec![UNSEEN; count], owner: 0, pending: 0 }
    }

    pub fn begin_function(&mut self) {
        self.owner += 2;
    }

    pub fn end_function(&self) -> Checked<()> {
        ensure(self.pending == 0, "a jump goes to a label that its function does not define")
    }

    #[inline]
    pub fn define(&mut self, label: u32) -> Checked<()> {
        let state = state(&mut self.states, label)?;
        ensure(*state & DEFINED == 0, "a label is defined twice")?;
        self.pending -= u32::from(*state != UNSEEN);
        *state = self.owner | DEFINED;
        Ok(())
    }

    #[inline]
    pub fn jump_to(&mut self, label: u32) -> Checked<()> {
        let state = state(&mut self.states, label)?;
        if *state == UNSEEN {
            *state = self.owner;
            self.pending += 1;
        }
        ensure(*state & !DEFINED == self.owner, "a jump leaves its function")
    }

    /// The index of the function that defines `label`, once every function has ended.
    pub fn function_of(&self, label: u32) -> Option<usize> {
        (*self.states.get(label as usize)? as usize / 2).checked_sub(1)
    }
}

#[inline]
fn state(states: &mut [u32], label: u32) -> Checked<&mut u32> {
    states.get_mut(label as usize).filter(|_| label != 0).ok_or("label out of range")
}
