//! Leads from any address in machine code to its function or stub, with no lock. Only a profiled node has one.

use super::sample::Name;
use crate::code::Mfa;
use purlin_compiler::{CODE_ALIGNMENT, SafePoint};
use purlin_term::Atom;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
use std::io;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

pub(crate) struct Directory {
    start: usize,
    /// One for each `CODE_ALIGNMENT` bytes of code.
    pieces: &'static [AtomicPtr<Piece>],
}

/// A function or a stub. It is never freed, since a signal handler may be reading it.
pub(super) struct Piece {
    pub name: Name,
    pub range: Range<usize>,
    /// Return offsets, in order.
    safe_points: Box<[u32]>,
}

impl Directory {
    pub fn new(code: Range<usize>) -> io::Result<Directory> {
        let count = code.len() / CODE_ALIGNMENT;
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
        // SAFETY: the kernel chooses the address. The mapping starts as null pointers and is never removed.
        let pieces = unsafe {
            let table = mmap_anonymous(null_mut(), count * size_of::<usize>(), access, flags)?;
            std::slice::from_raw_parts(table.cast(), count)
        };
        Ok(Directory { start: code.start, pieces })
    }

    pub fn add_function(&self, mfa: Mfa, range: &Range<usize>, safe_points: &[SafePoint]) {
        let mut safe_points: Box<[_]> = safe_points.iter().map(|point| point.return_offset).collect();
        safe_points.sort_unstable();
        self.add(Piece { name: Name::Function(mfa), range: range.clone(), safe_points });
    }

    pub fn add_stub(&self, name: &str, range: &Range<usize>) {
        let name = bif_in(name).map_or_else(|| Name::Runtime(name.to_owned().leak()), Name::Native);
        self.add(Piece { name, range: range.clone(), safe_points: Box::default() });
    }

    fn add(&self, piece: Piece) {
        self.fill(&piece.range.clone(), Box::into_raw(Box::new(piece)));
    }

    pub fn remove(&self, range: &Range<usize>) {
        self.fill(range, null_mut());
    }

    fn fill(&self, range: &Range<usize>, piece: *mut Piece) {
        let entries = &self.pieces[(range.start - self.start) / CODE_ALIGNMENT..];
        entries[..range.len() / CODE_ALIGNMENT].iter().for_each(|entry| entry.store(piece, Release));
    }

    /// The piece at `address`, which may be any number.
    pub(super) fn find(&self, address: usize) -> Option<&'static Piece> {
        let entry = self.pieces.get(address.checked_sub(self.start)? / CODE_ALIGNMENT)?;
        // SAFETY: an entry is null or a piece that is never freed.
        unsafe { entry.load(Acquire).as_ref() }
    }
}

/// The name of a BIF's stub ends with `Module:Function/Arity`.
fn bif_in(name: &str) -> Option<Mfa> {
    let (module, rest) = name.rsplit(' ').next()?.split_once(':')?;
    let (function, arity) = rest.rsplit_once('/')?;
    Some(Mfa {
        module: Atom::existing(module)?,
        function: Atom::existing(function)?,
        arity: arity.parse().ok()?,
    })
}

impl Piece {
    pub fn is_safe_point(&self, address: usize) -> bool {
        self.safe_points.binary_search(&((address - self.range.start) as u32)).is_ok()
    }

    pub fn code(&self) -> &[u8] {
        // SAFETY: code memory stays mapped.
        unsafe { std::slice::from_raw_parts(self.range.start as *const u8, self.range.len()) }
    }
}
