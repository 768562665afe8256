//! Finds any of a set of byte strings, the leftmost first and there the longest.
//!
//! A search starts with no set-up, and builds an automaton only once it has done as much work as that costs.

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::{memchr, memchr_iter, memmem};
use purlin_term::{Error, Resource, Result, Term};
use smallvec::SmallVec;
use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::sync::OnceLock;

/// Bytes looked at, in about the time that building a small automaton takes.
const BUDGET: usize = 32 * 1024;
/// Below this, a searcher's set-up costs more than it saves.
const SHORT_SUBJECT: usize = 128;
/// Up to this many needles are tried one by one in a short subject, even if there is an automaton.
const FEW: usize = 8;
/// A compiled pattern of more needles gets its automaton at once. `string` compiles smaller ones for each call.
const MANY: usize = 32;

/// One or more byte strings, none empty.
pub struct Needles<'a> {
    needles: SmallVec<[Cow<'a, [u8]>; 4]>,
    automaton: OnceLock<Option<AhoCorasick>>,
}

/// Borrowed `Needles`, whatever holds their bytes.
pub struct Searcher<'a> {
    needles: &'a [Cow<'a, [u8]>],
    automaton: &'a OnceLock<Option<AhoCorasick>>,
}

impl Resource for Needles<'static> {
    fn weight(&self) -> usize {
        let automaton = self.automaton.get().and_then(Option::as_ref).map_or(0, AhoCorasick::memory_usage);
        automaton + self.needles.first().map_or(0, |first| first.len())
    }
}

impl<'a> Needles<'a> {
    /// From a binary or a list of them.
    #[inline]
    pub fn new(pattern: Term<'a>) -> Result<Self> {
        let mut needles = SmallVec::new();
        match pattern.as_bytes() {
            Some(needle) => needles.push(needle),
            None => {
                let mut elements = pattern.elements();
                elements.try_for_each(|needle| needle.decode().map(|needle| needles.push(needle)))?;
                elements.finish()?;
            }
        }
        if needles.is_empty() || needles.iter().any(|needle: &Cow<[u8]>| needle.is_empty()) {
            return Err(Error::Badarg);
        }
        Ok(Needles { needles, automaton: OnceLock::new() })
    }

    /// A copy that is meant for many searches.
    pub fn compiled(&self) -> Needles<'static> {
        let needles = self.needles.iter().map(|needle| needle.to_vec().into()).collect();
        let compiled = Needles { needles, automaton: OnceLock::new() };
        if self.needles.len() > MANY {
            compiled.searcher().automaton();
        }
        compiled
    }

    /// Whether there is just one.
    pub fn is_single(&self) -> bool {
        self.needles.len() == 1
    }

    #[inline]
    pub fn searcher(&self) -> Searcher<'_> {
        Searcher { needles: &self.needles, automaton: &self.automaton }
    }
}

impl Searcher<'_> {
    /// Reports matches that do not overlap, in order, until `found` breaks.
    #[inline]
    pub fn find(
        &self,
        subject: &[u8],
        mut found: impl FnMut(Range<usize>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let [needle] = self.needles else { return self.find_any(subject, &mut found) };
        let mut found = |at| found(at..at + needle.len());
        match **needle {
            [byte] => memchr_iter(byte, subject).try_for_each(found),
            [first, ..] if subject.len() < SHORT_SUBJECT => {
                let mut at = 0;
                while let Some(skipped) = memchr(first, &subject[at..]) {
                    at += skipped;
                    let matches = subject[at..].starts_with(needle);
                    if matches {
                        found(at)?;
                    }
                    at += if matches { needle.len() } else { 1 };
                }
                ControlFlow::Continue(())
            }
            _ => memmem::find_iter(subject, needle).try_for_each(found),
        }
    }

    fn find_any(
        &self,
        subject: &[u8],
        found: &mut dyn FnMut(Range<usize>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let prefers_automaton = self.needles.len() > FEW || subject.len() >= SHORT_SUBJECT;
        let budget = if prefers_automaton && self.automaton.get().is_some() { 0 } else { BUDGET };
        let from = self.try_each(subject, budget, found)?;
        let rest = &subject[from..];
        if rest.is_empty() {
            return ControlFlow::Continue(());
        }
        let mut found = |range: Range<usize>| found(from + range.start..from + range.end);
        match self.automaton() {
            Some(automaton) => automaton.find_iter(rest).try_for_each(|at| found(at.range())),
            None => self.try_each(rest, usize::MAX, &mut found).map_continue(drop),
        }
    }

    /// Tries every needle wherever one could start. Gives the position at which `budget` ran out.
    fn try_each(
        &self,
        subject: &[u8],
        budget: usize,
        found: &mut dyn FnMut(Range<usize>) -> ControlFlow<()>,
    ) -> ControlFlow<(), usize> {
        let (mut at, mut compared) = (0, 0);
        if budget == 0 {
            return ControlFlow::Continue(at);
        }
        let mut starts = [false; 256];
        self.needles.iter().for_each(|needle| starts[usize::from(needle[0])] = true);
        let searched = &subject[..subject.len().min(budget)];
        while at < searched.len() && compared < budget {
            let Some(skipped) = searched[at..].iter().position(|&byte| starts[usize::from(byte)]) else {
                return ControlFlow::Continue(searched.len());
            };
            at += skipped;
            let mut longest = 0;
            for needle in self.needles {
                let common = needle.iter().zip(&subject[at..]).take_while(|(a, b)| a == b).count();
                longest = if common == needle.len() { longest.max(common) } else { longest };
                compared += 1 + common;
            }
            if longest > 0 {
                found(at..at + longest)?;
            }
            at += longest.max(1);
        }
        ControlFlow::Continue(at)
    }

    /// Nothing if the needles are too long for one.
    fn automaton(&self) -> Option<&AhoCorasick> {
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(self.needles).ok();
        self.automaton.get_or_init(build).as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use purlin_term::Heap;

    #[test]
    fn every_strategy_finds_the_leftmost_longest() {
        let heap = Heap::new();
        let text: Vec<u8> = (0..50_000u32).map(|n| b"abc"[(n.wrapping_mul(n) / 7 % 3) as usize]).collect();
        let many = ["a", "ab", "abc", "bb", "bca", "cc", "cab", "aaaa", "cba"];
        for set in [&["a"][..], &["aa"], &["bc", "ab", "abca"], &many] {
            let needles =
                Needles::new(heap.list(set.iter().map(|needle| heap.binary(needle.as_bytes())))).unwrap();
            for subject in [0, 5, 100, 1000, 50_000, 1000].map(|len| &text[..len]) {
                let (mut expected, mut at) = (Vec::new(), 0);
                while at < subject.len() {
                    let matching = set.iter().filter(|needle| subject[at..].starts_with(needle.as_bytes()));
                    let longest = matching.map(|needle| needle.len()).max();
                    expected.extend(longest.map(|len| at..at + len));
                    at += longest.unwrap_or(1);
                }
                for searcher in [needles.searcher(), needles.compiled().searcher()] {
                    let mut found = Vec::new();
                    let _ = searcher.find(subject, |range| {
                        found.push(range);
                        ControlFlow::Continue(())
                    });
                    assert_eq!(found, expected);
                }
            }
        }
    }
}
