//! Adding an entry to a flat map or taking one out, which copies its keys and its values.
#![allow(unsafe_code)]

use super::Entry;
use crate::layout::{Kind, TAG_MAP, TAG_TUPLE};
use crate::{Heap, Map, Term};
use std::ops::Range;

impl Heap {
    /// The map of `keys` and `values`, with `added` in place of those in `removed`. Places and sizes vary
    /// from call to call, so it uses one loop, whose end is the only branch that can be mispredicted.
    #[inline(always)]
    pub(super) fn spliced_flat_map<'p>(
        &'p self,
        keys: &[Term<'p>],
        values: &[Term<'p>],
        removed: Range<usize>,
        added: Option<Entry<'p>>,
    ) -> Map<'p> {
        assert!(keys.len() == values.len() && removed.start <= removed.end && removed.end <= keys.len());
        let (kept, gap) = (keys.len() - removed.len(), usize::from(added.is_some()));
        let len = kept + gap;
        let tuple = self.allocate(2 * len + 3);
        // SAFETY: the words were just allocated. The kept entries lie within both slices, and with the
        // added one they fill every field.
        unsafe {
            let map = tuple.add(1 + len);
            let (new_keys, new_values) = (tuple.add(1).cast::<Term>(), map.add(2).cast::<Term>());
            tuple.write(Kind::Tuple.header(len));
            map.cast::<[u64; 2]>().write([Kind::FlatMap.header(1 + len), tuple as u64 | TAG_TUPLE]);
            for at in 0..kept {
                let is_after = usize::from(at >= removed.start);
                let (from, to) = (at + is_after * removed.len(), at + is_after * gap);
                new_keys.add(to).write(*keys.get_unchecked(from));
                new_values.add(to).write(*values.get_unchecked(from));
            }
            if let Some((key, value)) = added {
                new_keys.add(removed.start).write(key);
                new_values.add(removed.start).write(value);
            }
            Map(Term::from_bits(map as u64 | TAG_MAP))
        }
    }
}
