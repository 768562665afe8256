//! Memory for machine code, and the record of each safe point in it.
//!
//! The memory is mapped twice, once to write and once to run. A third mapping has a pointer for every
//! eight bytes of code, so a return address leads to its record with no search and no lock.
#![allow(unsafe_code)]

use super::sampling::Directory;
use crate::code::Mfa;
use parking_lot::Mutex;
use purlin_compiler::{
    ArgumentPlaces, CODE_ALIGNMENT, Compiled, POLL_CONDITIONS, SAFE_POINT_SPACING, SafePoint,
};
use purlin_term::{RangeAllocator, Term};
use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous};
use rustix::process::{Resource, getrlimit};
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

/// Within reach of a 32-bit displacement.
const BYTES: u64 = 1 << 30;
const NO_HANDLER: i32 = i32::MIN;

pub(crate) struct CodeSpace {
    executable: usize,
    writable: usize,
    records: usize,
    ranges: Mutex<RangeAllocator>,
    perf_map: Option<File>,
    pub(super) directory: Option<Directory>,
}

/// The source position of a safe point.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub mfa: Mfa,
    /// `{file, Name}`, or nil if there is no line.
    pub file: Term<'static>,
    pub line: u32,
}

/// What the runtime knows of a frame that waits at one return address.
pub(crate) struct Record {
    /// A bit for each slot that holds a term, or the address of such bits if the frame is too large.
    slots: u64,
    pub frame: u16,
    pub registers: u16,
    /// The handler's distance from the return address, or `NO_HANDLER`.
    handler: i32,
    pub origin: Origin,
    pub entry: Option<Box<EntryPoll>>,
}

/// The poll that starts a function.
pub(crate) struct EntryPoll {
    pub arguments: ArgumentPlaces,
    /// In the code, where it can be written.
    condition: &'static AtomicU8,
}

impl EntryPoll {
    /// Whether every call enters the gate.
    pub fn is_watched(&self) -> bool {
        self.condition.load(Relaxed) == POLL_CONDITIONS[1]
    }
}

/// One function's code, which is freed when this is dropped.
pub(crate) struct Blob {
    space: &'static CodeSpace,
    pub range: Range<usize>,
    records: Box<[Record]>,
    large_frames: Vec<Box<[u64]>>,
}

impl CodeSpace {
    pub fn new(perf_map: bool, is_profiled: bool) -> io::Result<CodeSpace> {
        let limit = |resource, share| getrlimit(resource).current.map_or(u64::MAX, |limit| limit / share);
        let bytes = (BYTES.min(limit(Resource::As, 32)).min(limit(Resource::Fsize, 1)) & !0xFFFF) as usize;
        let file = memfd_create("purlin-code", MemfdFlags::CLOEXEC)?;
        ftruncate(&file, bytes as u64)?;
        let read_write = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the addresses, so no mapping is replaced.
        let [executable, writable, records] = unsafe {
            // `perf` reads its map of names only for anonymous memory.
            let both = if perf_map {
                let all = mmap_anonymous(
                    null_mut(),
                    bytes,
                    read_write | ProtFlags::EXEC,
                    MapFlags::PRIVATE | MapFlags::NORESERVE,
                )?;
                [all, all]
            } else {
                let view = |access| mmap(null_mut(), bytes, access, MapFlags::SHARED, &file, 0);
                [view(ProtFlags::READ | ProtFlags::EXEC)?, view(read_write)?]
            };
            [
                both[0],
                both[1],
                mmap_anonymous(null_mut(), bytes, read_write, MapFlags::PRIVATE | MapFlags::NORESERVE)?,
            ]
        }
        .map(|address| address as usize);
        let perf_map = perf_map.then(create_perf_map).transpose()?;
        let ranges = Mutex::new(RangeAllocator::new(executable..executable + bytes));
        let directory = is_profiled.then(|| Directory::new(executable..executable + bytes)).transpose()?;
        Ok(CodeSpace { executable, writable, records, ranges, perf_map, directory })
    }

    pub fn used(&self) -> usize {
        self.ranges.lock().used()
    }

    /// Places code that is never freed.
    pub fn install_stub(&self, name: &str, code: Compiled) -> Option<usize> {
        let range = self.place(code.code, &code.relocations, format_args!("purlin::{name}"))?;
        self.directory.iter().for_each(|directory| directory.add_stub(name, &range));
        Some(range.start)
    }

    /// Places code that has no safe point.
    pub fn install_bare(&'static self, mfa: Mfa, code: Compiled) -> Option<Blob> {
        self.install(mfa, code, |_| Origin { mfa, file: Term::NIL, line: 0 })
    }

    /// Places a function. `origin` gives the position of a `line` operand.
    pub fn install(
        &'static self,
        mfa: Mfa,
        compiled: Compiled,
        mut origin: impl FnMut(u32) -> Origin,
    ) -> Option<Blob> {
        let Compiled { code, relocations, safe_points, .. } = compiled;
        let range = self.place(code, &relocations, format_args!("{mfa}"))?;
        self.directory.iter().for_each(|directory| directory.add_function(mfa, &range, &safe_points));
        let mut large_frames = Vec::new();
        let record = |point: &SafePoint| Record {
            slots: if point.frame <= 64 {
                point.slots.first().copied().unwrap_or(0)
            } else {
                let mut bits = point.slots.to_vec();
                bits.resize(usize::from(point.frame).div_ceil(64), 0);
                large_frames.push_mut(bits.into_boxed_slice()).as_ptr() as u64
            },
            frame: point.frame,
            registers: point.registers,
            handler: point
                .handler
                .map_or(NO_HANDLER, |handler| handler.wrapping_sub(point.return_offset) as i32),
            origin: origin(point.line),
            entry: point.entry.as_deref().map(|arguments| {
                let condition = self.for_writing(range.start + point.condition_offset as usize);
                // SAFETY: the mapping is never removed, and the byte is this blob's for as long as its records.
                let condition = unsafe { AtomicU8::from_ptr(condition) };
                Box::new(EntryPoll { arguments: arguments.clone(), condition })
            }),
        };
        let records: Box<[_]> = safe_points.iter().map(record).collect();
        for (point, record) in safe_points.iter().zip(&records) {
            // SAFETY: the entry belongs to this function's range, which no thread runs yet.
            unsafe { self.entry(range.start + point.return_offset as usize).write(record) };
        }
        Some(Blob { space: self, range, records, large_frames })
    }

    fn place(
        &self,
        mut code: Vec<u8>,
        relocations: &[(u32, usize)],
        name: std::fmt::Arguments,
    ) -> Option<Range<usize>> {
        let range = self.ranges.lock().allocate(code.len().next_multiple_of(CODE_ALIGNMENT))?;
        for &(at, target) in relocations {
            code[at as usize..][..4]
                .copy_from_slice(&displacement(range.start + at as usize, target).to_le_bytes());
        }
        // SAFETY: the range was just allocated and is large enough.
        unsafe { self.for_writing(range.start).copy_from_nonoverlapping(code.as_ptr(), code.len()) };
        if let Some(mut map) = self.perf_map.as_ref() {
            // A profile without this name is no reason to stop the program.
            _ = map.write_all(format!("{:x} {:x} {name}\n", range.start, code.len()).as_bytes());
        }
        Some(range)
    }

    fn for_writing(&self, address: usize) -> *mut u8 {
        (address - self.executable + self.writable) as *mut u8
    }

    #[inline]
    fn entry(&self, return_address: usize) -> *mut *const Record {
        (self.records as *mut *const Record)
            .wrapping_add((return_address - self.executable) / SAFE_POINT_SPACING)
    }

    /// # Safety
    /// `return_address` must be a safe point in a function that lives for `'a`.
    #[inline]
    pub unsafe fn record<'a>(&self, return_address: usize) -> &'a Record {
        // SAFETY: `install` wrote the entry, and the blob holds the record.
        unsafe { &**self.entry(return_address) }
    }

    /// Points the call or jump whose displacement is at `site` to `target`.
    ///
    /// # Safety
    /// `site` must be one of a live function's links, and the caller must be alone in changing it.
    pub unsafe fn redirect(&self, site: usize, target: usize) {
        // SAFETY: a link lies within one aligned word, so a thread that runs it sees the old or the new.
        let word = unsafe { AtomicU64::from_ptr(self.for_writing(site & !7).cast()) };
        let mut bytes = word.load(Relaxed).to_le_bytes();
        bytes[site % 8..][..4].copy_from_slice(&displacement(site, target).to_le_bytes());
        word.store(u64::from_le_bytes(bytes), Relaxed);
    }
}

/// The name is fixed by `perf`. A link that someone has put there is not followed.
fn create_perf_map() -> io::Result<File> {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    _ = std::fs::remove_file(&path);
    File::options().append(true).create_new(true).open(path)
}

fn displacement(site: usize, target: usize) -> i32 {
    target.wrapping_sub(site + 4) as i32
}

impl Record {
    /// Where the frame goes on if its call raises.
    #[inline]
    pub fn handler(&self, return_address: usize) -> Option<usize> {
        (self.handler != NO_HANDLER).then(|| return_address.wrapping_add_signed(self.handler as isize))
    }

    /// The bits of the slots that hold terms, 64 to a word.
    #[inline]
    pub fn slots(&self) -> &[u64] {
        if self.frame <= 64 {
            return std::slice::from_ref(&self.slots);
        }
        // SAFETY: the blob that holds this record holds these words too.
        unsafe { std::slice::from_raw_parts(self.slots as *const u64, usize::from(self.frame).div_ceil(64)) }
    }
}

impl Blob {
    /// Makes every call of the function enter the `poll` gate, or only one that finds no fuel.
    pub fn watch_entry(&self, is_watched: bool) {
        for poll in self.records.iter().filter_map(|record| record.entry.as_ref()) {
            poll.condition.store(POLL_CONDITIONS[usize::from(is_watched)], Relaxed);
        }
    }

    /// The machine code, up to the next function's.
    pub fn code(&self) -> &[u8] {
        // SAFETY: the range is mapped and belongs to this blob.
        unsafe { std::slice::from_raw_parts(self.range.start as *const u8, self.range.len()) }
    }

    pub fn bytes(&self) -> usize {
        let large_frames: usize = self.large_frames.iter().map(|bits| size_of_val(&**bits)).sum();
        2 * self.range.len() + size_of_val(&*self.records) + large_frames
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        self.space.directory.iter().for_each(|directory| directory.remove(&self.range));
        self.space.ranges.lock().free(self.range.clone());
    }
}
