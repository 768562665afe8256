//! What the runtime knows of each safe point.
#![allow(unsafe_code)]

use super::leaving::Exit;
use super::origin::Origin;
use crate::code::Mfa;
use purlin_compiler::{POLL_CONDITIONS, Places};
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};

pub(super) const NO_HANDLER: i32 = i32::MIN;

/// What the runtime knows of a frame that waits at one return address.
pub(crate) struct Record {
    /// A bit for each slot that holds a term, or the address of such bits if the frame is too large.
    pub(super) slots: u64,
    pub frame: u16,
    pub registers: u16,
    /// The handler's distance from the return address, or `NO_HANDLER`.
    pub(super) handler: i32,
    pub origin: Origin,
    /// Which of the origin's chain has the handler.
    pub(super) catcher: u8,
    /// As in `Placing`.
    pub owner: u32,
    pub duty: Option<Box<Duty>>,
}

pub(crate) enum Duty {
    Entry(EntryPoll),
    Exit(Box<Exit>),
}

/// The poll that starts a function.
pub(crate) struct EntryPoll {
    pub arguments: Places,
    /// As in `Placing`.
    pub sampled: Option<(usize, u32)>,
    /// Those that its module has not been told of.
    pub samples: AtomicU32,
    /// In the code, where it can be written.
    pub(super) condition: &'static AtomicU8,
}

impl EntryPoll {
    /// Whether every call enters the gate.
    pub fn is_watched(&self) -> bool {
        self.condition.load(Relaxed) == POLL_CONDITIONS[1]
    }
}

impl Record {
    /// The function that has the handler.
    pub fn catcher(&self) -> Option<Mfa> {
        self.origin.chain().nth(self.catcher.into()).map(|origin| origin.mfa)
    }

    pub fn entry(&self) -> Option<&EntryPoll> {
        if let Some(Duty::Entry(poll)) = self.duty.as_deref() { Some(poll) } else { None }
    }

    /// Where the frame goes on if its call raises.
    #[inline]
    pub fn handler(&self, return_address: usize) -> Option<usize> {
        (self.handler != NO_HANDLER).then(|| return_address.wrapping_add_signed(self.handler as isize))
    }

    /// The bits of the slots that hold terms, 64 to a word.
    #[inline]
    pub fn slots(&self) -> &[u64] {
        if self.frame <= 64 {
            return std::slice::from_ref(&self.slots);
        }
        // SAFETY: the blob that holds this record holds these words too.
        unsafe { std::slice::from_raw_parts(self.slots as *const u64, usize::from(self.frame).div_ceil(64)) }
    }
}
