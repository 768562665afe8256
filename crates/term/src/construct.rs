//! Making cons cells, tuples and numbers on a heap.
#![allow(unsafe_code)]

use crate::copy::copy_words;
use crate::layout::*;
use crate::{Heap, Term};
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};

/// An object whose fields can still be set.
pub struct Draft<'p> {
    term: Term<'p>,
    fields: &'p mut [Term<'p>],
}

impl Heap {
    #[inline]
    pub fn cons<'p>(&'p self, head: Term<'p>, tail: Term<'p>) -> Term<'p> {
        let cell = self.allocate(2);
        // SAFETY: two words were just allocated, and both are set to terms.
        unsafe {
            cell.cast::<[Term; 2]>().write([head, tail]);
            Term::from_bits(cell as u64 | TAG_CONS)
        }
    }

    /// A tuple. The caller keeps to `MAX_TUPLE_ARITY`.
    #[inline(always)]
    pub fn tuple<'p>(&'p self, elements: &[Term<'p>]) -> Term<'p> {
        self.draft_from(Kind::Tuple, &[elements]).finish()
    }

    /// A tuple of `arity` copies of `fill`, to be changed before it is finished.
    #[inline]
    pub fn draft_tuple<'p>(&'p self, arity: usize, fill: Term<'p>) -> Draft<'p> {
        self.draft(Kind::Tuple, arity, fill)
    }

    /// A tuple of all the parts joined, to be changed before it is finished.
    #[inline(always)]
    pub fn draft_tuple_from<'p>(&'p self, parts: &[&[Term<'p>]]) -> Draft<'p> {
        self.draft_from(Kind::Tuple, parts)
    }

    #[inline]
    pub(crate) fn draft<'p>(&'p self, kind: Kind, size: usize, fill: Term<'p>) -> Draft<'p> {
        // SAFETY: every field is written.
        unsafe {
            self.draft_with(kind.header(size), kind.tag(), |fields| fields.fill(MaybeUninit::new(fill)))
        }
    }

    #[inline(always)]
    pub(crate) fn draft_from<'p>(&'p self, kind: Kind, parts: &[&[Term<'p>]]) -> Draft<'p> {
        let size = parts.iter().map(|part| part.len()).sum();
        self.draft_joined(kind.header(size), kind.tag(), parts)
    }

    #[inline(always)]
    pub(crate) fn draft_joined<'p>(&'p self, header: u64, tag: u64, parts: &[&[Term<'p>]]) -> Draft<'p> {
        let fill = |mut fields: &mut [MaybeUninit<Term<'p>>]| {
            for part in parts {
                let (now, later) = fields.split_at_mut(part.len());
                if !part.is_empty() {
                    // SAFETY: both are as long as the part, and the fields are new.
                    unsafe { copy_words(part.as_ptr().cast(), now.as_mut_ptr().cast(), part.len()) };
                }
                fields = later;
            }
            assert!(fields.is_empty());
        };
        // SAFETY: the assertion shows that every field is written.
        unsafe { self.draft_with(header, tag, fill) }
    }

    /// # Safety
    /// `fill` must initialise every field.
    #[inline(always)]
    unsafe fn draft_with<'p>(
        &'p self,
        header: u64,
        tag: u64,
        fill: impl FnOnce(&mut [MaybeUninit<Term<'p>>]),
    ) -> Draft<'p> {
        debug_assert!(!is_raw(header));
        let size = size_in(header);
        let object = self.allocate(1 + size);
        // SAFETY: the words were just allocated, so nothing else refers to them.
        unsafe {
            object.write(header);
            let fields = std::slice::from_raw_parts_mut(object.add(1).cast(), size);
            fill(fields);
            Draft { term: Term::from_bits(object as u64 | tag), fields: fields.assume_init_mut() }
        }
    }

    /// An object of `size` raw words, zeroed and then set by `fill`.
    #[inline(always)]
    pub(crate) fn raw(&self, kind: Kind, size: usize, fill: impl FnOnce(&mut [u64])) -> Term<'_> {
        debug_assert!(kind.is_raw() && !is_counted(kind.header(0)));
        let object = self.allocate_zeroed(1 + size);
        // SAFETY: the words were just allocated and zeroed.
        unsafe {
            object.write(kind.header(size));
            fill(std::slice::from_raw_parts_mut(object.add(1), size));
            Term::from_bits(object as u64 | TAG_BOXED)
        }
    }

    /// An object of these raw words.
    #[inline(always)]
    pub(crate) fn raw_of<const N: usize>(&self, kind: Kind, words: [u64; N]) -> Term<'_> {
        debug_assert!(kind.is_raw() && !is_counted(kind.header(0)));
        let object = self.allocate(1 + N);
        // SAFETY: the words were just allocated, and all are written.
        unsafe {
            object.write(kind.header(N));
            object.add(1).cast::<[u64; N]>().write(words);
            Term::from_bits(object as u64 | TAG_BOXED)
        }
    }

    /// Words that are no term, set by `fill`, which last as long as the terms made now.
    #[inline]
    pub fn scratch(&self, size: usize, fill: impl FnOnce(&mut [u64])) -> &[u64] {
        self.raw(Kind::PositiveBig, size, fill).words()
    }

    /// A float, which must be finite.
    #[inline]
    pub fn float(&self, value: f64) -> Term<'_> {
        Term::try_float(value).unwrap_or_else(|| self.raw_of(Kind::Float, [value.to_bits()]))
    }

    /// The integer with this sign and magnitude (least significant word first), small if it fits.
    pub fn integer(&self, negative: bool, digits: &[u64]) -> Term<'_> {
        let digits = &digits[..digits.iter().rposition(|&digit| digit != 0).map_or(0, |last| last + 1)];
        match *digits {
            [] => Term::small(0),
            [digit] if !negative && digit <= SMALL_MAX as u64 => Term::small(digit as i64),
            [digit] if negative && digit <= SMALL_MIN.unsigned_abs() => Term::small(-(digit as i64)),
            _ => {
                let kind = if negative { Kind::NegativeBig } else { Kind::PositiveBig };
                self.raw(kind, digits.len(), |words| words.copy_from_slice(digits))
            }
        }
    }
}

impl<'p> Draft<'p> {
    #[inline]
    pub fn finish(self) -> Term<'p> {
        self.term
    }
}

impl<'p> Deref for Draft<'p> {
    type Target = [Term<'p>];

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.fields
    }
}

impl DerefMut for Draft<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.fields
    }
}
