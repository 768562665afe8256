//! Walks two terms side by side, for equality and for order.
#![allow(unsafe_code)]

use crate::Term;
use crate::layout::*;
use std::mem::MaybeUninit;

/// Deeper terms move their stack to the heap.
const NATIVE_RUNS: usize = 32;

/// What two different words turn out to be.
pub(crate) enum Pair<'p, T> {
    Alike,
    /// The first of these that differ decide. Both are as long.
    Fields(&'p [Term<'p>], &'p [Term<'p>]),
    Decided(T),
}

/// Fields of one term that are still to be looked at, and how far away the other's are.
#[derive(Clone, Copy)]
struct Run {
    next: *const u64,
    end: *const u64,
    distance: usize,
}

impl Run {
    #[inline(always)]
    fn of(a: *const u64, b: *const u64, len: usize) -> Run {
        Run { next: a, end: a.wrapping_add(len), distance: (b as usize).wrapping_sub(a as usize) }
    }
}

/// If both are tuples of one arity: the first of their elements that are different words, if any.
#[inline(always)]
pub(crate) fn first_elements_apart<'p>(a: Term<'p>, b: Term<'p>) -> Option<Option<(Term<'p>, Term<'p>)>> {
    let (a, b) = a.as_tuple().zip(b.as_tuple()).filter(|(a, b)| a.len() == b.len())?;
    Some(a.iter().copied().zip(b.iter().copied()).find(|&(a, b)| !a.is(b)))
}

/// Goes depth first through cons cells and tuples of one arity, skips identical words, and asks `examine`
/// about every other pair until one decides.
#[inline(always)]
pub(crate) fn first_difference<'p, T>(
    a: Term<'p>,
    b: Term<'p>,
    examine: impl Fn(Term<'p>, Term<'p>) -> Pair<'p, T>,
) -> Option<T> {
    let mut native = [const { MaybeUninit::<Run>::uninit() }; NATIVE_RUNS];
    let mut spilled;
    let (mut stack, mut depth) = (&mut native[..], 0);
    let (mut run, mut a, mut b) = (Run::of(std::ptr::null(), std::ptr::null(), 0), a, b);
    // SAFETY: a run covers terms of two live objects, and the stack is written up to `depth`.
    unsafe {
        loop {
            while let (Some(left), Some(right)) = (a.as_cons(), b.as_cons())
                && left.0.is(right.0)
                && !left.1.is(right.1)
            {
                (a, b) = (left.1, right.1);
            }
            let (left, right) = (address_in(a.bits()), address_in(b.bits()));
            let inner = if a.is_cons() && b.is_cons() {
                Some(Run::of(left, right, 2))
            } else if a.is_tuple() && b.is_tuple() && *left == *right {
                Some(Run::of(left.add(1), right.add(1), size_in(*left)))
            } else {
                match examine(a, b) {
                    Pair::Alike => None,
                    Pair::Fields(a, b) => {
                        Some(Run::of(a.as_ptr().cast(), b.as_ptr().cast(), a.len().min(b.len())))
                    }
                    Pair::Decided(answer) => return Some(answer),
                }
            };
            if let Some(inner) = inner {
                if run.next != run.end {
                    if depth == stack.len() {
                        spilled = doubled(stack);
                        stack = &mut spilled;
                    }
                    stack.get_unchecked_mut(depth).write(run);
                    depth += 1;
                }
                run = inner;
            }
            loop {
                if run.next == run.end {
                    depth = depth.checked_sub(1)?;
                    run = stack.get_unchecked(depth).assume_init();
                }
                (a, b) =
                    (Term::from_bits(*run.next), Term::from_bits(*run.next.wrapping_byte_add(run.distance)));
                run.next = run.next.add(1);
                if !a.is(b) {
                    break;
                }
            }
        }
    }
}

#[cold]
fn doubled(stack: &[MaybeUninit<Run>]) -> Vec<MaybeUninit<Run>> {
    stack.repeat(2)
}
