//! Erlang terms: their layout in memory, the heaps that hold them, and the operations on them that
//! need no process.

mod atom;
mod binaries;
mod binary_memory;
mod bits;
mod compare;
mod construct;
mod convert;
mod copy;
mod display;
mod equal;
mod error;
pub mod external;
mod fun;
pub mod gc;
mod hash;
mod heap;
mod identifier;
pub mod iodata;
pub mod layout;
mod list;
pub mod literal;
mod lockstep;
mod map;
pub mod number;
mod owned;
mod packed;
pub mod packet;
mod phash;
mod queue;
mod ranges;
mod record;
mod seats;
pub mod segment;
mod shared;
mod sharing;
mod term;
#[cfg(test)]
pub(crate) mod testing;
mod work;
mod worklist;

pub use atom::{Atom, LazyAtom};
pub use binaries::SharedBinary;
pub use binary_memory::binary_memory;
pub use bits::{Bits, copy_bits};
pub use construct::Draft;
pub use convert::{FromTerm, IntoTerm};
pub use error::{Error, Result};
pub use fun::{Callee, Fun, Host, Lambda};
pub use heap::{Heap, Nursery};
pub use identifier::{External, ExternalKind, NodeName, Pid, PortId, Reference};
pub use list::{Elements, List, ListBuilder};
pub use map::Entries;
pub use owned::OwnedTerm;
pub use phash::PortableHash;
pub use queue::BinaryQueue;
pub use ranges::RangeAllocator;
pub use record::{Record, RecordDefinition};
pub use seats::Seats;
pub use shared::{Handle, Held, Resource, WeakHandle};
pub use term::{Big, Map, Term, View, Word};
pub use work::Work;

/// How deep work on a term recurses on the native stack before it uses one on the heap.
const NATIVE_DEPTH: u32 = 48;

/// Starts to fetch memory that is about to be read. An address that is not mapped is slow, but harmless.
#[inline(always)]
#[allow(unsafe_code)]
fn prefetch(address: *const u64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
}
