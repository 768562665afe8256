//! A hash index that keeps its rows in the order of their hashes.
//!
//! That order does not change as the index grows or shrinks, so a traversal can resume from any key,
//! present or not, and nothing needs to be held back while a table is fixed.
//!
//! The leading bits of a hash choose a segment through a directory (extendible hashing). A segment
//! is a small array with sorted linear probing, so no operation moves more than one segment's rows.

use super::position::{hash_at, hashed};
use super::{Cut, Keys, Probe, Row};
use std::mem;
use std::ops::ControlFlow;

/// A segment with this many rows splits in two.
const SPLIT_ROWS: usize = if cfg!(test) { 16 } else { 512 };
/// Slots added when a run of rows reaches the end of a segment.
const OVERFLOW_SLOTS: usize = 4;

#[derive(Default)]
pub struct HashIndex {
    /// Leading bits that all hashes here share, because they chose the stripe.
    shared_bits: u32,
    /// The directory has `1 << depth` entries, or none while the index is empty.
    depth: u32,
    directory: Vec<u32>,
    segments: Vec<Segment>,
    unused_segments: Vec<u32>,
    len: usize,
    slots: usize,
}

#[derive(Default)]
struct Segment {
    /// Sorted, with no vacant slot between a row and its home.
    slots: Box<[Slot]>,
    /// The number of slots that can be a home.
    homes: u32,
    len: u32,
    /// Leading bits that its hashes share, `shared_bits` included.
    bits: u32,
}

struct Slot {
    /// `u64::MAX` when vacant, which ends a probe.
    hash: u64,
    row: Option<Row>,
}

const VACANT: Slot = Slot { hash: u64::MAX, row: None };

/// For keys with the same hash.
#[cold]
fn is_after(row: &Row, keys: Keys, probe: &Probe) -> bool {
    keys.compare(keys.of(row), probe.key).is_gt()
}

impl Segment {
    /// A segment that is half full of `sorted`.
    fn new(bits: u32, sorted: Vec<Slot>) -> Segment {
        let homes = 2 * sorted.len() + 2;
        let mut segment =
            Segment { slots: Box::default(), homes: homes as u32, len: sorted.len() as u32, bits };
        let mut slots = Vec::with_capacity(homes);
        for slot in sorted {
            slots.resize_with(slots.len().max(segment.home(slot.hash)), || VACANT);
            slots.push(slot);
        }
        slots.resize_with(slots.len().max(homes), || VACANT);
        segment.slots = slots.into();
        segment
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        (((hash << self.bits >> 32) * u64::from(self.homes)) >> 32) as usize
    }

    /// The first slot from `hash`'s home on that is vacant or has no lower hash.
    #[inline]
    fn seek(&self, hash: u64) -> usize {
        let mut at = self.home(hash);
        while self.slots.get(at).is_some_and(|slot| slot.hash < hash) {
            at += 1;
        }
        at
    }

    /// The slot that holds the key, or else the one where it belongs.
    #[inline(always)]
    fn search(&self, keys: Keys, probe: &Probe) -> Result<usize, usize> {
        let hash = hash_at(probe.position);
        let mut at = self.seek(hash);
        while let Some(Slot { hash: found, row: Some(row) }) = self.slots.get(at)
            && *found == hash
        {
            if keys.of(row) == probe.key {
                return Ok(at);
            }
            if is_after(row, keys, probe) {
                break;
            }
            at += 1;
        }
        Err(at)
    }

    #[inline]
    fn insert(&mut self, at: usize, mut slot: Slot) {
        self.len += 1;
        for next in &mut self.slots[at..] {
            slot = mem::replace(next, slot);
            if slot.row.is_none() {
                return;
            }
        }
        let mut slots = mem::take(&mut self.slots).into_vec();
        slots.reserve_exact(OVERFLOW_SLOTS);
        slots.push(slot);
        slots.extend([VACANT; OVERFLOW_SLOTS - 1]);
        self.slots = slots.into();
    }

    #[inline]
    fn remove(&mut self, mut at: usize) -> Option<Row> {
        self.len -= 1;
        while self.slots.get(at + 1).is_some_and(|next| next.row.is_some() && self.home(next.hash) <= at) {
            self.slots.swap(at, at + 1);
            at += 1;
        }
        mem::replace(&mut self.slots[at], VACANT).row
    }
}

impl HashIndex {
    pub fn new(shared_bits: u32) -> HashIndex {
        HashIndex { shared_bits, ..HashIndex::default() }
    }

    /// The directory entry for `hash`.
    #[inline]
    fn entry(&self, hash: u64) -> usize {
        (hash << self.shared_bits >> 1 >> (63 - self.depth)) as usize
    }

    #[inline]
    fn segment_at(&self, entry: usize) -> Option<&Segment> {
        self.segments.get(*self.directory.get(entry)? as usize)
    }

    /// The number of directory entries that lead to a segment whose hashes share `bits`.
    fn span(&self, bits: u32) -> usize {
        1 << (self.depth + self.shared_bits - bits)
    }

    #[inline(always)]
    pub fn get(&self, keys: Keys, probe: &Probe) -> Option<&Row> {
        let segment = self.segment_at(self.entry(hash_at(probe.position)))?;
        segment.slots[segment.search(keys, probe).ok()?].row.as_ref()
    }

    #[inline(always)]
    pub fn get_mut(&mut self, keys: Keys, probe: &Probe) -> Option<&mut Row> {
        let number = *self.directory.get(self.entry(hash_at(probe.position)))?;
        let segment = &mut self.segments[number as usize];
        let at = segment.search(keys, probe).ok()?;
        segment.slots[at].row.as_mut()
    }

    /// Stores `row`, and returns the one that had its key.
    #[inline]
    pub fn insert(&mut self, keys: Keys, probe: &Probe, row: Row) -> Option<Row> {
        if self.directory.is_empty() {
            self.directory = vec![0];
            self.segments.reserve_exact(1);
            self.add_segment(0, self.shared_bits, Vec::new());
        }
        let hash = hash_at(probe.position);
        let number = self.directory[self.entry(hash)];
        let segment = &mut self.segments[number as usize];
        match segment.search(keys, probe) {
            Ok(at) => return segment.slots[at].row.replace(row),
            Err(at) => {
                self.slots -= segment.slots.len();
                segment.insert(at, Slot { hash, row: Some(row) });
                self.slots += segment.slots.len();
                self.len += 1;
            }
        }
        if segment.len > segment.homes - segment.homes / 4 {
            self.grow(hash);
        }
        None
    }

    #[inline]
    pub fn remove(&mut self, keys: Keys, probe: &Probe) -> Option<Row> {
        let hash = hash_at(probe.position);
        let number = *self.directory.get(self.entry(hash))?;
        let segment = &mut self.segments[number as usize];
        let row = segment.remove(segment.search(keys, probe).ok()?);
        self.len -= 1;
        if segment.len < segment.homes / 8 || (segment.len == 0 && self.depth > 0) {
            self.shrink(hash);
        }
        row
    }

    #[cold]
    fn grow(&mut self, hash: u64) {
        let (bits, rows) = self.take_segment(self.entry(hash));
        self.add_segments(hash, bits, rows);
    }

    /// Makes as many segments as `rows` need, for the hashes that share `bits` with `hash`.
    fn add_segments(&mut self, hash: u64, bits: u32, mut rows: Vec<Slot>) {
        // Keys whose hashes collide make a large segment rather than a huge directory.
        let can_split = self.span(bits) > 1 || self.directory.len() < 16 * self.len;
        if rows.len() < SPLIT_ROWS || !can_split {
            return self.add_segment(self.entry(hash), bits, rows);
        }
        if self.span(bits) == 1 {
            self.directory = self.directory.iter().flat_map(|&number| [number; 2]).collect();
            self.depth += 1;
        }
        let bit = 1 << (63 - bits);
        let high = rows.split_off(rows.partition_point(|slot| slot.hash & bit == 0));
        self.add_segments(hash & !bit, bits + 1, rows);
        self.add_segments(hash | bit, bits + 1, high);
    }

    #[cold]
    fn shrink(&mut self, hash: u64) {
        let entry = self.entry(hash);
        let (mut bits, mut rows) = self.take_segment(entry);
        while bits > self.shared_bits {
            let beside = entry ^ self.span(bits);
            let fits =
                |other: &Segment| other.bits == bits && other.len as usize + rows.len() < SPLIT_ROWS / 2;
            if !self.segment_at(beside).is_some_and(fits) {
                break;
            }
            let (_, others) = self.take_segment(beside);
            let at = if beside < entry { 0 } else { rows.len() };
            rows.splice(at..at, others);
            bits -= 1;
        }
        if bits == self.shared_bits && self.depth > 0 {
            *self = HashIndex { len: self.len, directory: vec![0], ..HashIndex::new(bits) };
        }
        self.add_segment(self.entry(hash), bits, rows);
    }

    /// Empties the segment at a directory entry, and returns its `bits` and rows.
    fn take_segment(&mut self, entry: usize) -> (u32, Vec<Slot>) {
        let number = self.directory[entry];
        let segment = mem::take(&mut self.segments[number as usize]);
        self.unused_segments.push(number);
        self.slots -= segment.slots.len();
        let mut rows = segment.slots.into_vec();
        rows.retain(|slot| slot.row.is_some());
        (segment.bits, rows)
    }

    /// Makes a segment for the span of the directory around `entry`.
    fn add_segment(&mut self, entry: usize, bits: u32, rows: Vec<Slot>) {
        let segment = Segment::new(bits, rows);
        self.slots += segment.slots.len();
        let number = self.unused_segments.pop().unwrap_or_else(|| {
            self.segments.push(Segment::default());
            self.segments.len() as u32 - 1
        });
        self.segments[number as usize] = segment;
        let span = self.span(bits);
        self.directory[entry & !(span - 1)..][..span].fill(number);
    }

    /// Visits the rows after `from` in order. Its position must belong to this index's stripe.
    pub fn visit<'s, T>(
        &'s self,
        keys: Keys,
        from: &Cut,
        visit: &mut impl FnMut(u128, &'s Row) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        let hash = hash_at(from.position);
        let mut entry = self.entry(hash);
        let mut start = self.segment_at(entry).map_or(0, |segment| segment.seek(hash));
        while let Some(segment) = self.segment_at(entry) {
            for slot in &segment.slots[start..] {
                if let Some(row) = &slot.row
                    && !from.follows(keys, hashed(slot.hash), || keys.of(row))
                {
                    visit(hashed(slot.hash), row)?;
                }
            }
            (entry, start) = ((entry | (self.span(segment.bits) - 1)) + 1, 0);
        }
        ControlFlow::Continue(())
    }

    /// Memory apart from the rows.
    pub fn bytes(&self) -> usize {
        self.slots * size_of::<Slot>()
            + self.segments.capacity() * size_of::<Segment>()
            + (self.directory.capacity() + self.unused_segments.capacity()) * size_of::<u32>()
    }
}
