//! The messages that a process has taken from its inbox, and how far a `receive` has looked.
//!
//! A message moves to the heap when it is first looked at, and is a root from then until it is removed.
//! Priority messages go to the front, so a process that accepts them empties its inbox at each look.

use crate::Context;
use crate::process::Messages;
use crate::trace::Watch;
use purlin_term::{Term, Word};
use std::cell::Cell;
use std::collections::VecDeque;

/// With more calls in progress than this, the oldest searches the whole mailbox.
const MARKERS: usize = 8;
/// Sets the name of a marker that has no reference yet apart from the number of any reference.
const UNBOUND: u64 = 1 << 56;

#[derive(Default)]
pub(crate) struct Mailbox {
    seen: VecDeque<Word>,
    unseen: Option<Messages>,
    /// The index in `seen` that the `receive` in progress looks at.
    cursor: usize,
    /// At most this many of the last in `seen` are young.
    young: usize,
    /// Each reference's number, and how many messages are older than it.
    markers: Vec<(u64, usize)>,
    accepts_priority: bool,
    /// How many of the first in `seen` are priority messages.
    priority_len: u32,
}

/// A run of `Mailbox::seen` that compiled code steps through by itself, in place of the cursor.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Window {
    next: Cell<usize>,
    /// Zero while there is no window.
    end: Cell<usize>,
}

impl Window {
    /// Moves the cursor by as much as compiled code has stepped. While the window is open, the cursor
    /// is the index of its end.
    #[inline]
    pub fn close(&self, mailbox: &mut Mailbox) {
        let unread = self.end.take().wrapping_sub(self.next.take()) as isize / 8;
        mailbox.cursor = mailbox.cursor.wrapping_sub_signed(unread);
    }

    #[inline]
    fn open(&self, mailbox: &mut Mailbox) {
        let (front, back) = mailbox.seen.as_slices();
        let run = mailbox
            .cursor
            .checked_sub(front.len())
            .map_or_else(|| &front[mailbox.cursor..], |at| &back[at..]);
        self.next.set(run.as_ptr_range().start as usize);
        self.end.set(run.as_ptr_range().end as usize);
        mailbox.cursor += run.len();
    }
}

impl Mailbox {
    pub fn trace(&mut self, all: bool, visit: impl FnMut(&mut Word)) {
        let young = std::mem::take(&mut self.young);
        let skipped = if all { 0 } else { self.seen.len().saturating_sub(young) };
        self.seen.range_mut(skipped..).for_each(visit);
    }

    pub fn bytes(&self) -> usize {
        self.seen.capacity() * size_of::<Word>()
    }

    /// The number of messages, unless some have yet to be looked at.
    #[inline]
    pub fn known_len(&self) -> Option<usize> {
        self.unseen.as_ref().is_none_or(Messages::is_empty).then_some(self.seen.len())
    }

    pub fn shrink(&mut self) {
        if self.seen.capacity() > 64 + 4 * self.seen.len() {
            self.seen.shrink_to(2 * self.seen.len());
        }
    }

    /// Moves the next message to the heap, if there is one.
    #[inline]
    fn see_next(&mut self, cx: &Context) -> Option<Word> {
        let message = match self.unseen.as_mut().and_then(Iterator::next) {
            Some(message) => message,
            None => self.unseen.insert(cx.fetch_messages()).next()?,
        };
        let word = message.move_to(cx).word();
        self.seen.push_back(word);
        self.young += 1;
        Some(word)
    }

    /// Stops at the inbox's present end, so that fast senders cannot keep it here.
    fn see_all(&mut self, cx: &Context) {
        for message in self.unseen.take().into_iter().flatten().chain(cx.fetch_messages()) {
            if message.header().has_priority() {
                self.insert_priority(message.move_to(cx).word());
            } else {
                self.seen.push_back(message.move_to(cx).word());
                self.young += 1;
            }
        }
    }

    /// A `receive` that has passed the place looks again from there.
    #[cold]
    fn insert_priority(&mut self, message: Word) {
        let at = self.priority_len as usize;
        self.seen.insert(at, message);
        self.priority_len += 1;
        self.young = (self.young + 1).max(self.seen.len() - at);
        self.cursor = self.cursor.min(at);
        self.markers.iter_mut().for_each(|(_, older)| *older = at.min(*older));
    }

    #[cold]
    fn peek_by_priority(&mut self, cx: &Context) -> Option<Word> {
        self.see_all(cx);
        self.seen.get(self.cursor).copied()
    }

    #[inline]
    fn remove(&mut self, at: usize) {
        if at == 0 {
            self.seen.pop_front()
        } else {
            self.seen.remove(at)
        };
        self.priority_len -= u32::from(at < self.priority_len as usize);
        self.markers.iter_mut().filter(|(_, older)| *older > at).for_each(|(_, older)| *older -= 1);
    }

    fn marker(&self, reference: Term) -> Option<usize> {
        let number = reference.as_reference()?.number();
        self.markers.iter().position(|&(name, _)| name == number)
    }

    /// How many messages are known to be older than `reference`.
    #[inline]
    fn older_than(&self, reference: Term) -> usize {
        if self.markers.is_empty() { 0 } else { self.marker(reference).map_or(0, |at| self.markers[at].1) }
    }
}

impl Context {
    #[inline]
    fn mailbox(&self) -> std::cell::RefMut<'_, Mailbox> {
        let mut mailbox = self.body().mailbox.borrow_mut();
        self.window.close(&mut mailbox);
        mailbox
    }

    #[inline]
    fn fetch_messages(&self) -> Messages {
        let messages = self.process().take_messages();
        if self.process().is_watched(Watch::ARRIVALS) {
            self.trace_arrivals(&messages);
        }
        messages
    }

    /// The message that the `receive` in progress is about to take.
    pub(crate) fn matched_message(&self) -> Option<Term<'_>> {
        let mailbox = self.mailbox();
        mailbox.seen.get(mailbox.cursor).map(|&word| self.rooted(word))
    }

    /// The message that the `receive` in progress has come to.
    #[inline]
    pub(crate) fn peek_message(&self) -> Option<Term<'_>> {
        let mut mailbox = self.mailbox();
        if mailbox.accepts_priority {
            return mailbox.peek_by_priority(self).map(|word| self.rooted(word));
        }
        let word = mailbox.seen.get(mailbox.cursor).copied().or_else(|| mailbox.see_next(self))?;
        if mailbox.cursor < mailbox.seen.len() {
            self.window.open(&mut mailbox);
        }
        Some(self.rooted(word))
    }

    #[inline]
    pub(crate) fn end_receive(&self, took_message: bool) {
        let mut mailbox = self.mailbox();
        let at = std::mem::take(&mut mailbox.cursor);
        if took_message {
            mailbox.remove(at);
        }
        self.cancel_timeout();
        self.body().idleness.has_worked.set(true);
    }

    /// Notes the end of the mailbox, before a reference is made that no message so far can hold.
    #[inline]
    pub(crate) fn reserve_marker(&self) -> Term<'static> {
        let mut mailbox = self.mailbox();
        if mailbox.unseen.is_some() || self.process().has_news() {
            mailbox.see_all(self);
        }
        if mailbox.seen.is_empty() {
            return Term::NIL;
        }
        if mailbox.markers.len() == MARKERS {
            mailbox.markers.remove(0);
        }
        let marker = (UNBOUND | purlin_term::Reference::unique().number(), mailbox.seen.len());
        mailbox.markers.push(marker);
        Term::small(marker.0 as i64)
    }

    #[inline]
    pub(crate) fn bind_marker(&self, marker: Term, reference: Term) {
        if let Some((marker, reference)) = marker.as_small().zip(reference.as_reference())
            && let Some((name, _)) =
                self.mailbox().markers.iter_mut().find(|(name, _)| *name == marker as u64)
        {
            *name = reference.number();
        }
    }

    #[inline]
    pub(crate) fn use_marker(&self, reference: Term) {
        let mut mailbox = self.mailbox();
        mailbox.cursor = mailbox.older_than(reference);
    }

    #[inline]
    pub(crate) fn clear_marker(&self, reference: Term) {
        let mut mailbox = self.mailbox();
        if let Some(at) = mailbox.marker(reference) {
            mailbox.markers.remove(at);
        }
    }

    /// Must come before anything that lets a priority message be sent to the running process.
    pub fn accept_priority_messages(&self) {
        self.mailbox().accepts_priority = true;
    }

    pub(crate) fn has_messages(&self) -> bool {
        let mut mailbox = self.mailbox();
        if mailbox.accepts_priority {
            mailbox.see_all(self);
            return !mailbox.seen.is_empty();
        }
        !mailbox.seen.is_empty() || mailbox.see_next(self).is_some()
    }

    /// The number of waiting messages. All of them are then on the heap.
    pub fn message_count(&self) -> usize {
        let mut mailbox = self.mailbox();
        mailbox.see_all(self);
        mailbox.seen.len()
    }

    /// Moves to the heap the messages that have been fetched from the inbox.
    pub(crate) fn see_fetched(&self) {
        let mut mailbox = self.mailbox();
        for message in mailbox.unseen.take().into_iter().flatten() {
            mailbox.seen.push_back(message.move_to(self).word());
            mailbox.young += 1;
        }
    }

    /// The number of waiting messages that are on the heap already.
    pub(crate) fn seen_message_count(&self) -> usize {
        self.mailbox().seen.len()
    }

    /// All waiting messages, oldest first.
    pub fn messages(&self) -> impl ExactSizeIterator<Item = Term<'_>> {
        (0..self.message_count())
            .map(|at| self.mailbox().seen.get(at).map_or(Term::NIL, |&word| self.rooted(word)))
    }

    /// Removes the oldest waiting message that `matches`, skipping those older than `reference`.
    pub fn remove_message(&self, reference: Term, matches: impl Fn(Term) -> bool) -> bool {
        let mut mailbox = self.mailbox();
        mailbox.see_all(self);
        let mut newer = mailbox.older_than(reference)..mailbox.seen.len();
        let found = newer.find(|&at| matches(self.rooted(mailbox.seen[at])));
        found.map(|at| mailbox.remove(at)).is_some()
    }
}
