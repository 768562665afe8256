//! Running a match specification over a table, in batches that each hold one stripe's lock.

use super::LONG_WORK_OBJECTS;
use super::store::{Cut, Edit, Keys, Probe, Reader, Row, Stripe, Writer};
use super::table::Table;
use crate::match_spec::{Matcher, Spec, is_ground, is_wildcard};
use purlin_runtime::Context;
use purlin_term::{Heap, Result, Term};
use smallvec::{SmallVec, smallvec};
use std::ops::ControlFlow::{Break, Continue};

/// Objects examined under one lock. All those of a key go in the same batch.
const BATCH_OBJECTS: usize = 512;
/// A batch also ends once it has unpacked this much.
const BATCH_WORDS: usize = 64 * 1024;

/// What to do with the objects that match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// Gathers results, and stops after the key that brings them to `limit`.
    Collect {
        limit: usize,
    },
    Count,
    Delete,
    Replace,
}

/// The keys that a specification can match.
enum Plan<'c> {
    /// In table order, each once.
    Keys(SmallVec<[Probe<'c>; 1]>),
    Between([Cut<'c>; 2]),
}

pub struct Scan<'p, 'c> {
    cx: &'p Context,
    table: &'c Table,
    spec: Spec<'c>,
    goal: Goal,
    reverse: bool,
    examined: usize,
    pub results: Vec<Term<'p>>,
    /// Where the results of the last key start.
    pub last_key_start: usize,
    /// The number of objects that were counted, deleted or replaced.
    pub count: usize,
}

/// What a batch will change: an edit for each row of each key.
#[derive(Default)]
struct Changes<'h> {
    keys: Vec<Term<'h>>,
    edits: Vec<Edit>,
}

/// Where a batch ended.
enum Progress<'p> {
    /// At the end of its stripe.
    StripeDone,
    RangeDone,
    /// After this key, with its share of work done or the limit reached.
    After(Term<'p>),
}

impl<'c> Plan<'c> {
    fn new(keys: Keys, spec: Spec<'c>) -> Self {
        // A head that is neither a wildcard nor a tuple with a key matches no object.
        let key = |head: Term<'c>| match is_wildcard(head) {
            true => Some(head),
            false => head.as_tuple()?.get(keys.index).copied(),
        };
        let patterns: SmallVec<[Term; 4]> = spec.heads().filter_map(key).collect();
        if patterns.iter().all(|&pattern| is_ground(pattern)) {
            let mut probes: SmallVec<_> = patterns.iter().map(|&key| keys.probe(key)).collect();
            let order =
                |a: &Probe, b: &Probe| a.position.cmp(&b.position).then_with(|| keys.compare(a.key, b.key));
            probes.sort_by(order);
            probes.dedup_by(|a, b| order(a, b).is_eq());
            return Plan::Keys(probes);
        }
        let hull = |[low, high]: [Cut; 2], [other_low, other_high]: [Cut; 2]| {
            [
                Cut::before(low.position.min(other_low.position)),
                Cut::after(high.position.max(other_high.position)),
            ]
        };
        let around = patterns.into_iter().filter(|_| keys.ordered).map(Cut::around).reduce(hull);
        Plan::Between(around.unwrap_or([Cut::FIRST, Cut::LAST]))
    }

    /// Where each range starts and ends, in the order of the scan.
    fn ranges(&self, reverse: bool) -> SmallVec<[[Cut<'c>; 2]; 1]> {
        let mut ranges: SmallVec<[_; 1]> = match self {
            Plan::Keys(probes) => probes.iter().map(|probe| [probe.cut(false), probe.cut(true)]).collect(),
            Plan::Between(range) => smallvec![*range],
        };
        if reverse {
            ranges.reverse();
            ranges.iter_mut().for_each(|range| range.reverse());
        }
        ranges
    }
}

impl<'p: 'c, 'c> Scan<'p, 'c> {
    /// Only an ordered table is scanned in `reverse`.
    pub fn new(cx: &'p Context, table: &'c Table, spec: Spec<'c>, goal: Goal, reverse: bool) -> Self {
        let reverse = reverse && table.store.keys.ordered;
        Scan { cx, table, spec, goal, reverse, examined: 0, results: Vec::new(), last_key_start: 0, count: 0 }
    }

    /// Scans the keys beyond `after`, or all. Returns the last key if the limit cut the scan short.
    pub fn run(&mut self, after: Option<Term<'p>>) -> Result<Option<Term<'p>>> {
        let keys = self.table.store.keys;
        let plan = Plan::new(keys, self.spec);
        let resume = after.map(|key| keys.probe(key));
        let mut ranges = plan.ranges(self.reverse).into_iter();
        let (mut current, mut last) = (None, None);
        // Runs one batch, and tells whether there is more to do.
        let mut advance = |scan: &mut Self| -> Result<bool> {
            let Some([from, end]) = current.take().or_else(|| scan.next_range(&mut ranges, resume)) else {
                return Ok(false);
            };
            let (progress, next_stripe) = scan.batch(&from, &end)?;
            let from = match progress {
                Progress::After(key) if scan.is_full() => {
                    last = (matches!(plan, Plan::Between(_)) || ranges.len() > 0).then_some(key);
                    return Ok(false);
                }
                Progress::After(key) => Some(keys.probe(key).cut(!scan.reverse)),
                Progress::StripeDone if scan.reverse => {
                    next_stripe.filter(|next| next.position >= end.position)
                }
                Progress::StripeDone => next_stripe.filter(|next| next.position <= end.position),
                Progress::RangeDone => None,
            };
            current = from.map(|from| [from, end]);
            Ok(true)
        };
        let mut more = true;
        while more && self.examined < LONG_WORK_OBJECTS {
            more = advance(self)?;
        }
        if more {
            self.cx.long_work(|| {
                while advance(self)? {}
                Ok(())
            })?;
        }
        Ok(last)
    }

    /// The next range, less what lies up to `resume`.
    fn next_range(
        &self,
        ranges: &mut impl Iterator<Item = [Cut<'c>; 2]>,
        resume: Option<Probe<'c>>,
    ) -> Option<[Cut<'c>; 2]> {
        let Some(resume) = resume else { return ranges.next() };
        let passed = |cut: &Cut| self.is_beyond(cut, resume.position, || resume.key);
        let [start, end] = ranges.find(|[_, end]| !passed(end))?;
        Some([if passed(&start) { resume.cut(!self.reverse) } else { start }, end])
    }

    /// Whether the scan meets a key only after it has passed `cut`.
    #[inline]
    fn is_beyond<'t>(&self, cut: &Cut, position: u128, key: impl FnOnce() -> Term<'t>) -> bool {
        cut.follows(self.table.store.keys, position, key) == self.reverse
    }

    fn is_full(&self) -> bool {
        matches!(self.goal, Goal::Collect { limit } if self.results.len() >= limit)
    }

    /// Also returns where the next stripe starts.
    fn batch(&mut self, from: &Cut, end: &Cut) -> Result<(Progress<'p>, Option<Cut<'static>>)> {
        let (table, heap) = (self.table, Heap::new());
        let mut changes = Changes::default();
        if matches!(self.goal, Goal::Collect { .. } | Goal::Count) {
            let (stripe, next) = table.store.enter::<Reader>(from, self.reverse);
            return Ok((self.examine(&stripe, [from, end], &heap, &mut changes)?, next));
        }
        let (mut stripe, next) = table.store.enter::<Writer>(from, self.reverse);
        let progress = self.examine(&stripe, [from, end], &heap, &mut changes)?;
        let mut edits = changes.edits.into_iter();
        for key in changes.keys {
            stripe.edit(&table.store.keys.probe(key), |_| edits.next().unwrap_or(Edit::Keep));
        }
        Ok((progress, next))
    }

    fn examine<'h>(
        &mut self,
        stripe: &Stripe,
        [from, end]: [&Cut; 2],
        heap: &'h Heap,
        changes: &mut Changes<'h>,
    ) -> Result<Progress<'p>> {
        let (cx, keys, start) = (self.cx, self.table.store.keys, self.examined);
        self.table.check_alive(cx)?;
        let mut matcher = Matcher::new(cx, self.spec);
        let flow = stripe.visit(from, self.reverse, |position, first| {
            if self.is_beyond(end, position, || keys.of(first)) {
                return Break(Progress::RangeDone);
            }
            let (counted, edited) = (self.count, changes.edits.len());
            self.last_key_start = self.results.len();
            for row in first.iter() {
                self.examined += 1;
                let object = row.object(heap);
                self.take(row, object, matcher.run(object), &mut changes.edits);
            }
            if self.count == counted {
                changes.edits.truncate(edited);
            } else if self.goal != Goal::Count {
                changes.keys.push(heap.copy(keys.of(first)));
            }
            if self.examined - start >= BATCH_OBJECTS || heap.used_words() > BATCH_WORDS || self.is_full() {
                return Break(Progress::After(cx.copy(keys.of(first))));
            }
            Continue(())
        });
        cx.charge(1 + self.examined - start);
        Ok(flow.break_value().unwrap_or(Progress::StripeDone))
    }

    /// Acts on what the specification gave for `row`.
    #[inline]
    fn take(&mut self, row: &Row, object: Term, result: Option<Term>, edits: &mut Vec<Edit>) {
        let accepted = result.is_some_and(|result| result.is(Term::TRUE));
        let edit = match (self.goal, result) {
            (Goal::Collect { .. }, None) => return,
            (Goal::Collect { .. }, Some(result)) => {
                let whole = result.is(object);
                return self.results.push(if whole { row.copy_to(self.cx) } else { self.cx.copy(result) });
            }
            (Goal::Count, _) => return self.count += usize::from(accepted),
            (Goal::Delete, _) if accepted => Edit::Delete,
            (Goal::Replace, Some(object))
                if self.table.key_of(object) == Ok(self.table.store.keys.of(row)) =>
            {
                Edit::Replace(self.table.row(object))
            }
            _ => Edit::Keep,
        };
        self.count += usize::from(!matches!(edit, Edit::Keep));
        edits.push(edit);
    }
}
