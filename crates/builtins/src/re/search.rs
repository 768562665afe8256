//! Runs a pattern once, or over a whole subject for `global`.

use super::capture::Capture;
use super::pcre::{Failure, Limits, Matcher, Subject};
use crate::bulk::{Rate, long};
use pcre2_sys::{PCRE2_ANCHORED, PCRE2_NOTEMPTY_ATSTART};
use purlin_runtime::Context;
use purlin_term::{ListBuilder, Term};
use std::cell::RefCell;

/// A search of more bytes than this, or one that backtracks more often, leaves the scheduler.
const LONG_SUBJECT: usize = 128 * 1024;
const QUICK_STEPS: u32 = 50_000;
const REDUCTIONS_PER_MATCH: usize = 8;

thread_local!(static MATCHER: RefCell<Matcher> = RefCell::new(Matcher::new()));

/// One call of `re:run`.
pub struct Search<'a, 'p> {
    pub cx: &'p Context,
    pub subject: Subject<'a>,
    pub capture: &'a Capture<'a, 'p>,
    pub offset: usize,
    pub flags: u32,
    pub global: bool,
    /// Whether a global search steps over CR LF as one character.
    pub crlf: bool,
    /// Whether a global search follows the rules of the releases with PCRE 8, which can repeat a match.
    pub is_legacy: bool,
}

type Found<'p> = Result<Option<Term<'p>>, Failure>;

impl<'p> Search<'_, 'p> {
    /// What was captured, if anything matched.
    pub fn run(&self, limits: Limits) -> Found<'p> {
        let len = self.subject.bytes().len().saturating_sub(self.offset);
        self.cx.charge(Rate::Scan.reductions(len));
        if len <= LONG_SUBJECT {
            let found = self.attempt(Limits { steps: limits.steps.min(QUICK_STEPS), ..limits });
            if limits.steps <= QUICK_STEPS || !matches!(found, Err(Failure::Steps)) {
                return found;
            }
            self.cx.charge(QUICK_STEPS as usize);
        }
        long(self.cx, || self.attempt(limits))
    }

    fn attempt(&self, limits: Limits) -> Found<'p> {
        MATCHER.with_borrow_mut(|matcher| match self.global {
            true if self.offset > self.subject.bytes().len() => Ok(None),
            true if !self.capture.is_nothing() => self.all(matcher, limits),
            _ => {
                self.cx.charge(REDUCTIONS_PER_MATCH);
                let groups = matcher.find(self.subject, self.offset, self.flags, limits)?;
                Ok((!groups.is_empty()).then(|| self.capture.values(self.cx, groups)))
            }
        })
    }

    fn all(&self, matcher: &mut Matcher, limits: Limits) -> Found<'p> {
        let mut matches = ListBuilder::new(self.cx);
        let mut previous = Vec::new();
        let mut record = |offset, flags| {
            self.cx.charge(REDUCTIONS_PER_MATCH);
            let groups = matcher.find(self.subject, offset, self.flags | flags, limits)?;
            if !groups.is_empty() && (self.is_legacy || previous != groups) {
                matches.push(self.capture.values(self.cx, groups));
                groups.clone_into(&mut previous);
            }
            Ok(groups.first().copied())
        };
        let mut offset = self.offset;
        while offset <= self.subject.bytes().len()
            && let Some([start, mut end]) = record(offset, 0)?
        {
            if end <= start {
                // An empty match is followed by one that is not, if there is one at the same offset.
                end = match record(offset, PCRE2_ANCHORED | PCRE2_NOTEMPTY_ATSTART)? {
                    Some([from, to]) if to > from => start + (to - from),
                    _ if !self.is_legacy && start != offset && start != self.subject.bytes().len() => start,
                    _ => self.after(start),
                };
            }
            offset = if end > offset { end } else { self.after(offset) };
        }
        Ok(Some(matches.finish()).filter(|matches| !matches.is_nil()))
    }

    /// The position after the character at `offset`.
    fn after(&self, offset: usize) -> usize {
        let bytes = self.subject.bytes();
        if self.crlf && bytes.get(offset..offset + 2) == Some(b"\r\n") {
            return offset + 2;
        }
        (offset + 1..=bytes.len()).find(|&next| self.subject.is_boundary(next)).unwrap_or(offset + 1)
    }
}
