//! Hands out parts of a reserved address range, and joins them again when they come back.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Best fit. It touches none of the memory that it manages.
pub struct RangeAllocator {
    end_by_start: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
    used: usize,
}

impl RangeAllocator {
    pub fn new(range: Range<usize>) -> Self {
        let mut ranges = RangeAllocator { end_by_start: BTreeMap::new(), by_size: BTreeSet::new(), used: 0 };
        ranges.insert(range);
        ranges
    }

    /// Stays aligned to whatever divides every size asked for.
    pub fn allocate(&mut self, size: usize) -> Option<Range<usize>> {
        let &(found, start) = self.by_size.range((size, 0)..).next()?;
        self.remove(start..start + found);
        self.insert(start + size..start + found);
        self.used += size;
        Some(start..start + size)
    }

    /// Returns the free range that `range` has become part of.
    pub fn free(&mut self, mut range: Range<usize>) -> Range<usize> {
        self.used -= range.len();
        if let Some((&start, &end)) = self.end_by_start.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(start..end);
            range.start = start;
        }
        if let Some(&end) = self.end_by_start.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        self.insert(range.clone());
        range
    }

    pub fn used(&self) -> usize {
        self.used
    }

    fn insert(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.end_by_start.insert(range.start, range.end);
            self.by_size.insert((range.len(), range.start));
        }
    }

    fn remove(&mut self, range: Range<usize>) {
        self.end_by_start.remove(&range.start);
        self.by_size.remove(&(range.len(), range.start));
    }
}

#[test]
fn freed_neighbours_join() {
    let mut ranges = RangeAllocator::new(0..30);
    let [a, b, c] = [10; 3].map(|size| ranges.allocate(size).unwrap());
    assert_eq!(ranges.allocate(1), None);
    ranges.free(a);
    ranges.free(c);
    assert_eq!(ranges.free(b), 0..30);
    assert_eq!(ranges.allocate(30), Some(0..30));
}
