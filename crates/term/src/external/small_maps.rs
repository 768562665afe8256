//! Reads flat maps. The maps in a term often have the same keys, so those of earlier maps are recognised
//! by their bytes, and are neither decoded nor sorted again.

use super::Input;
use super::decode::Decoder;
use crate::layout::Kind;
use crate::{Error, Result, Term};
use smallvec::SmallVec;

const MAX_SHAPES: usize = 16;
/// With less input left, remembering keys does not pay.
const WORTHWHILE_BYTES: usize = 256;

/// The keys of a map that has been read.
#[derive(Clone, Copy)]
struct Shape<'p> {
    sorted: Term<'p>,
    len: usize,
    /// Where they start in `Shapes::keys`.
    first: usize,
}

#[derive(Clone, Copy)]
struct Key<'a> {
    bytes: &'a [u8],
    /// The first 16 bytes, and which of their bits count.
    front: u128,
    mask: u128,
    /// Its position among the sorted keys.
    place: usize,
}

#[derive(Default)]
pub(super) struct Shapes<'a, 'p> {
    shapes: Vec<Shape<'p>>,
    /// In the order of the input.
    keys: Vec<Key<'a>>,
}

/// A key, its value and the key's bytes.
type Entries<'a, 'p> = SmallVec<[(Term<'p>, Term<'p>, &'a [u8]); 8]>;

impl<'a> Key<'a> {
    fn new(bytes: &'a [u8], place: usize) -> Self {
        let front = bytes.iter().take(16).rfold(0, |front, &byte| front << 8 | u128::from(byte));
        Key { bytes, front, mask: !u128::MAX.unbounded_shl(8 * bytes.len().min(16) as u32), place }
    }

    #[inline(always)]
    fn starts(&self, input: &[u8]) -> bool {
        match input.first_chunk() {
            Some(&front) if self.bytes.len() <= 16 => u128::from_le_bytes(front) & self.mask == self.front,
            _ => input.starts_with(self.bytes),
        }
    }
}

impl<'a, 'p> Decoder<'a, 'p> {
    #[inline(never)]
    pub(super) fn small_map(&mut self, len: usize, depth: u32) -> Result<Term<'p>> {
        let (Shapes { shapes, keys }, mut input) = (&self.shapes, Input(self.input.0));
        let fits = |shape: &&Shape| shape.len == len && keys[shape.first].starts(input.0);
        let Some(&shape) = shapes.iter().find(fits) else { return self.new_map(len, Entries::new(), depth) };
        let mut map = self.heap.draft(Kind::FlatMap, 1 + len, shape.sorted);
        for done in 0..len {
            let key = &self.shapes.keys[shape.first + done];
            if !key.starts(input.0) {
                let sorted = shape.sorted.fields();
                let entry = |key: &Key<'a>| (sorted[key.place], map[1 + key.place], key.bytes);
                let entries = self.shapes.keys[shape.first..][..done].iter().map(entry).collect();
                self.input = input;
                return self.new_map(len, entries, depth);
            }
            let place = key.place;
            input.bytes(key.bytes.len())?;
            map[1 + place] = self.part(&mut input, depth)?;
        }
        self.input = input;
        Ok(map.finish())
    }

    /// Reads the entries that follow these.
    #[inline(never)]
    fn new_map(&mut self, len: usize, mut entries: Entries<'a, 'p>, depth: u32) -> Result<Term<'p>> {
        let is_new = entries.is_empty() && len > 0;
        while entries.len() < len {
            let (before, key) = (self.input.0, self.term(depth)?);
            let bytes = &before[..before.len() - self.input.0.len()];
            entries.push((key, self.term(depth)?, bytes));
        }
        let mut keys = self.heap.draft_tuple(len, Term::NIL);
        let mut map = self.heap.draft(Kind::FlatMap, 1 + len, Term::NIL);
        for (mut place, &(key, value, _)) in entries.iter().enumerate() {
            while place > 0 {
                match keys[place - 1].compare_exact(key) {
                    std::cmp::Ordering::Less => break,
                    std::cmp::Ordering::Equal => return Err(Error::Badarg),
                    std::cmp::Ordering::Greater => {
                        (keys[place], map[1 + place]) = (keys[place - 1], map[place])
                    }
                }
                place -= 1;
            }
            (keys[place], map[1 + place]) = (key, value);
        }
        let sorted = keys.finish();
        map[0] = sorted;
        let Shapes { shapes, keys } = &mut self.shapes;
        if is_new && self.input.0.len() >= WORTHWHILE_BYTES && shapes.len() < MAX_SHAPES {
            shapes.push(Shape { sorted, len, first: keys.len() });
            let place = |key| sorted.fields().iter().take_while(|other| !other.is(key)).count();
            keys.extend(entries.iter().map(|&(key, _, bytes)| Key::new(bytes, place(key))));
        }
        Ok(map.finish())
    }
}
