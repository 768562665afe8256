//! The shared binaries that a term keeps alive, as `ets:info(Table, binary)` lists them.
#![allow(unsafe_code)]

use crate::Term;
use crate::copy::flatten;
use crate::layout::field;
use crate::literal::Shareable;
use crate::shared::Shared;
use std::mem::ManuallyDrop;
use std::sync::Arc;

/// One use of a reference-counted binary.
pub struct SharedBinary {
    pub address: usize,
    pub bytes: usize,
    pub holders: usize,
}

impl Term<'_> {
    /// The reference-counted binaries in the term, once for each use.
    pub fn shared_binaries(self) -> Vec<SharedBinary> {
        let describe = |object: *mut u64| {
            // SAFETY: the field came from `Arc::into_raw`, and `self` holds that count, which is not given up.
            let shared =
                ManuallyDrop::new(unsafe { Arc::from_raw(*object.add(field::COUNTED) as *const Shared) });
            let Shared::Bytes(bytes) = &**shared else { return None };
            let (address, holders) = (Arc::as_ptr(&shared).addr(), Arc::strong_count(&shared));
            Some(SharedBinary { address, bytes: bytes.len(), holders })
        };
        flatten(self, Shareable::NONE, |flat| flat.counted_objects().filter_map(describe).collect())
    }
}
