//! The checks of GC stress mode. A failure is a fault in Purlin, so it stops the node.
#![allow(unsafe_code)]

use super::Roots;
use super::chunks::Chunks;
use crate::Term;
use crate::layout::*;
use crate::literal::Shareable;

/// Checks that the roots, and the objects from `start` on, point only at sound objects that are old or
/// literal. Earlier objects were checked when they were copied.
///
/// # Safety
/// `start` must come from `Chunks::top`.
pub(super) unsafe fn check(chunks: &Chunks, start: Option<*mut u64>, roots: &mut impl Roots, all: bool) {
    let check = |pointer: u64| {
        let object = address_in(pointer);
        let known =
            Shareable::all().contains(pointer) || chunks.ranges().any(|range| range.contains(&object));
        assert!(known, "{pointer:#x} points outside the process's heap");
        // SAFETY: the address was just found in live memory.
        let first = unsafe { *object };
        if pointer & TAG_MASK == TAG_CONS {
            assert!(!is_header(first), "the cons cell {pointer:#x} holds {first:#x}");
        } else {
            assert!(is_header(first), "{pointer:#x} has no header but {first:#x}");
            // SAFETY: it points at a header.
            let kind = unsafe { Term::from_bits(pointer) }.kind();
            assert_eq!(kind.map(Kind::tag), Some(pointer & TAG_MASK), "{pointer:#x} has the wrong tag");
        }
    };
    roots.trace(all, |root| {
        if root.0 & POINTER_BIT != 0 {
            check(root.0);
        }
    });
    // SAFETY: by the contract above; nothing is changed.
    unsafe { chunks.each_pointer(start, |pointer| check(*pointer)) };
}
