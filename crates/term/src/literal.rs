//! Terms that every process may point at: the constants of modules, and persistent terms.
//!
//! They lie in one reserved address range, so collecting and copying skip them by their address. To
//! free an area, `condemn` it, let each process copy what it uses (`gc::OldSpace::rescue`), and drop it.
#![allow(unsafe_code)]

use crate::copy::{Extent, Flat, flatten, flatten_with};
use crate::{Error, RangeAllocator, Result, Term, shared};
use parking_lot::Mutex;
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous};
use rustix::process::{Resource, getrlimit};
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};

/// Low, so that compiled code can name most literals in 32 bits.
const PREFERRED_ADDRESS: usize = 1 << 28;
const RESERVED_BYTES: u64 = 16 << 30;
/// Areas are whole granules, so that a condemned range fits in one word.
const GRANULE: usize = 16;

static START: AtomicUsize = AtomicUsize::new(0);
static BYTES: AtomicUsize = AtomicUsize::new(0);
/// The condemned range's first granule and number of granules, in the high and low halves.
static CONDEMNED: AtomicU64 = AtomicU64::new(0);

static SPACE: LazyLock<Mutex<RangeAllocator>> = LazyLock::new(|| {
    let allowed = getrlimit(Resource::As).current.map_or(u64::MAX, |limit| limit / 8);
    let bytes = RESERVED_BYTES.min(allowed) as usize / GRANULE * GRANULE;
    let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
    // SAFETY: the address is only a hint, so no mapping is replaced.
    let mapped = unsafe { mmap_anonymous(PREFERRED_ADDRESS as *mut _, bytes, access, flags) };
    let range = mapped.map_or(0..0, |start| start as usize..start as usize + bytes);
    START.store(range.start, Release);
    BYTES.store(range.len(), Release);
    Mutex::new(RangeAllocator::new(range))
});

fn allocate(bytes: usize) -> Result<Range<usize>> {
    SPACE.lock().allocate(bytes.next_multiple_of(GRANULE)).ok_or(Error::SystemLimit)
}

/// Bytes in use by all areas.
pub fn memory() -> usize {
    SPACE.lock().used()
}

/// Makes messages copy from these sorted areas, and from what lies between them, until the next call.
pub fn condemn(areas: &[Arc<LiteralArea>]) {
    let granules = areas.first().zip(areas.last()).map_or(0, |(first, last)| {
        let (start, end) = (first.range.start, last.range.end);
        (((start - START.load(Relaxed)) / GRANULE) as u64) << 32 | ((end - start) / GRANULE) as u64
    });
    CONDEMNED.store(granules, Release);
}

/// Keeps `value` for ever, at an address as short as a literal's.
pub fn leak<T: Sync>(value: T) -> Result<&'static T> {
    const { assert!(align_of::<T>() <= GRANULE && size_of::<T>() > 0) };
    let place = allocate(size_of::<T>())?.start as *mut T;
    // SAFETY: the place is mapped, aligned, large enough and never freed.
    unsafe {
        place.write(value);
        Ok(&*place)
    }
}

/// The literals that a copy or a collection may leave where they are.
#[derive(Clone, Copy)]
pub(crate) struct Shareable {
    start: u64,
    bytes: u64,
    condemned_offset: u64,
    condemned_bytes: u64,
}

impl Shareable {
    pub const NONE: Shareable = Shareable { start: 0, bytes: 0, condemned_offset: 0, condemned_bytes: 0 };

    #[inline]
    pub fn all() -> Shareable {
        let bytes = BYTES.load(Acquire) as u64;
        Shareable { start: START.load(Relaxed) as u64, bytes, ..Shareable::NONE }
    }

    /// All but the condemned range, which must not spread to processes that have already let go of it.
    #[inline]
    pub fn now() -> Shareable {
        let condemned = CONDEMNED.load(Acquire);
        Shareable {
            condemned_offset: (condemned >> 32) * GRANULE as u64,
            condemned_bytes: u64::from(condemned as u32) * GRANULE as u64,
            ..Shareable::all()
        }
    }

    #[inline(always)]
    pub fn contains(self, pointer: u64) -> bool {
        let offset = pointer.wrapping_sub(self.start);
        offset < self.bytes && offset.wrapping_sub(self.condemned_offset) >= self.condemned_bytes
    }
}

/// One term in literal space, pointing at nothing outside itself.
pub struct LiteralArea {
    range: Range<usize>,
    extent: Extent,
}

impl LiteralArea {
    pub fn new(term: Term) -> Result<LiteralArea> {
        flatten(term, Shareable::NONE, LiteralArea::store)
    }

    /// As `new`, but what `term` shares within itself stays shared.
    pub fn with_sharing(term: Term) -> Result<LiteralArea> {
        flatten_with::<true, _>(term, Shareable::NONE, LiteralArea::store)
    }

    fn store(flat: Flat) -> Result<LiteralArea> {
        let range = allocate(flat.stored_words().max(1) * 8)?;
        // SAFETY: the range has room, and the source term is alive.
        let extent = unsafe { flat.store(range.start as *mut u64) };
        Ok(LiteralArea { range, extent })
    }

    pub fn get(&self) -> Term<'_> {
        // SAFETY: the area holds the whole term.
        unsafe { Term::from_bits(self.extent.root) }
    }

    /// The term, for a process to keep without copying.
    ///
    /// # Safety
    /// The area must be dropped only after it is condemned and every process has let go of it.
    #[inline]
    pub unsafe fn share<'p>(&self) -> Term<'p> {
        // SAFETY: by the contract above.
        unsafe { Term::from_bits(self.extent.root) }
    }

    /// The term, kept for ever.
    pub fn leak(self) -> Term<'static> {
        // SAFETY: the area is never dropped.
        unsafe { std::mem::ManuallyDrop::new(self).share() }
    }

    pub fn bytes(&self) -> usize {
        self.range.len()
    }

    /// Where it is, which orders the areas.
    pub fn address(&self) -> usize {
        self.range.start
    }

    pub(crate) fn flat(&self) -> Flat<'_> {
        // SAFETY: `new` stored the term there.
        unsafe { self.extent.flat(self.range.start as *const u64) }
    }
}

impl Drop for LiteralArea {
    fn drop(&mut self) {
        // SAFETY: the area owns its counts, and nothing points into it any more.
        self.flat().counted_objects().for_each(|object| unsafe { shared::release(object) });
        let page = rustix::param::page_size();
        let pages = self.range.start.next_multiple_of(page)..self.range.end / page * page;
        if !pages.is_empty() {
            // SAFETY: the pages lie inside this area. If the advice fails they merely stay resident.
            let _ = unsafe { madvise(pages.start as *mut _, pages.len(), Advice::LinuxDontNeed) };
        }
        SPACE.lock().free(self.range.clone());
    }
}
