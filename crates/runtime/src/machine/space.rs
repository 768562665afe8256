//! Memory for machine code, and the record of each safe point in it.
//!
//! The memory is mapped twice, once to write and once to run. A third mapping has a pointer for every
//! eight bytes of code, so a return address leads to its record with no search and no lock.
#![allow(unsafe_code)]

use super::leaving::{Exit, Ways};
use super::origin::Origin;
use super::record::{Duty, EntryPoll, NO_HANDLER, Record};
use super::sampling::Directory;
use crate::code::Mfa;
use parking_lot::Mutex;
use purlin_compiler::{
    CODE_ALIGNMENT, Compiled, POLL_CONDITIONS, Position, Role, SAFE_POINT_SPACING, SafePoint,
};
use purlin_term::segment::Segment;
use purlin_term::{RangeAllocator, Term};
use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous};
use rustix::process::{Resource, getrlimit};
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed, Ordering::Release};

/// Within reach of a 32-bit displacement.
const BYTES: u64 = 1 << 30;

pub(crate) struct CodeSpace {
    executable: usize,
    writable: usize,
    records: usize,
    ranges: Mutex<RangeAllocator>,
    perf_map: Option<File>,
    pub(super) directory: Option<Directory>,
}

/// What goes with a function's code.
pub(crate) struct Placing {
    pub mfa: Mfa,
    /// What follows the name for `perf`.
    pub label: &'static str,
    /// The serial number of the module whose purge frees it.
    pub owner: u32,
    pub segments: Vec<Box<[Segment]>>,
    pub ways: Option<Arc<Ways>>,
    /// Unless nothing replaces the code: its module's token, and the function's number.
    pub sampled: Option<(usize, u32)>,
}

/// One function's code, which is freed when this is dropped.
pub(crate) struct Blob {
    space: &'static CodeSpace,
    pub range: Range<usize>,
    records: Box<[Record]>,
    large_frames: Vec<Box<[u64]>>,
    /// What the records and the code point at.
    callers: Box<[Origin]>,
    _segments: Vec<Box<[Segment]>>,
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

    /// Places code that is compiled from no module.
    pub fn install_bare(&'static self, mfa: Mfa, mut code: Compiled) -> Option<Blob> {
        code.positions = vec![Position::default()];
        let placing = Placing { mfa, label: "", owner: 0, segments: Vec::new(), ways: None, sampled: None };
        self.install(placing, &mut code, |_| Origin::new(mfa, Term::NIL, 0, 0, 0))
    }

    /// Places a function, taking its code and safe points.
    pub fn install(
        &'static self,
        placing: Placing,
        compiled: &mut Compiled,
        origin: impl Fn(&Position) -> Origin,
    ) -> Option<Blob> {
        let Placing { mfa, label, owner, segments, ways, sampled } = placing;
        let (safe_points, positions) = (std::mem::take(&mut compiled.safe_points), &compiled.positions);
        let range = self.place(
            std::mem::take(&mut compiled.code),
            &compiled.relocations,
            format_args!("{mfa}{label}"),
        )?;
        self.directory.iter().for_each(|directory| directory.add_function(mfa, &range, &safe_points));
        let mut called_from: Vec<_> = positions.iter().filter_map(|position| position.caller).collect();
        called_from.sort_unstable();
        called_from.dedup();
        let mut callers: Box<[_]> = called_from.iter().map(|&at| origin(&positions[at as usize])).collect();
        let first_caller = callers.as_mut_ptr();
        let caller_of = |position: &Position| {
            // SAFETY: the blob keeps the array in place. A caller comes earlier, so it is not written again.
            let caller = unsafe { &*first_caller.add(called_from.binary_search(&position.caller?).ok()?) };
            // A run of recursive calls from one place shows once.
            let place = |position: &Position| (position.function, position.step);
            if place(position) == place(&positions[position.caller? as usize]) {
                caller.caller
            } else {
                Some(caller)
            }
        };
        for (index, &at) in called_from.iter().enumerate() {
            // SAFETY: the index is in the array, and nothing refers to that element yet.
            unsafe { (*first_caller.add(index)).caller = caller_of(&positions[at as usize]) };
        }
        let offsets: Vec<_> = safe_points.iter().map(|point| point.return_offset as usize).collect();
        let origin_of = |point: &SafePoint| {
            let position = &positions[point.position as usize];
            let mut origin = origin(position);
            origin.caller = caller_of(position);
            origin
        };
        let mut large_frames = Vec::new();
        let record = |point: SafePoint| Record {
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
            origin: origin_of(&point),
            catcher: point.catcher.filter(|_| !called_from.is_empty()).map_or(0, |at| {
                let (raising, catching) = (origin_of(&point), origin(&positions[at as usize]).mfa);
                raising.chain().position(|origin| origin.mfa == catching).unwrap_or(0) as u8
            }),
            owner,
            duty: point.role.and_then(|role| {
                Some(Box::new(match *role {
                    Role::Entry { arguments, condition_offset } => {
                        let condition = self.for_writing(range.start + condition_offset as usize);
                        // SAFETY: the mapping is never removed, and the byte is this blob's for as long as its records.
                        let condition = unsafe { AtomicU8::from_ptr(condition) };
                        Duty::Entry(EntryPoll { arguments, sampled, samples: 0.into(), condition })
                    }
                    Role::Exit { values, departure } => Duty::Exit(Box::new(Exit {
                        values,
                        departure,
                        ways: ways.clone()?,
                        sequel: Default::default(),
                    })),
                }))
            }),
        };
        let records: Box<[_]> = safe_points.into_iter().map(record).collect();
        for (offset, record) in offsets.into_iter().zip(&records) {
            // SAFETY: the entry belongs to this function's range, which no thread runs yet.
            unsafe { self.entry(range.start + offset).write(record) };
        }
        Some(Blob { space: self, range, records, large_frames, callers, _segments: segments })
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
    /// `site` must be one of a live function's links.
    pub unsafe fn redirect(&self, site: usize, target: usize) {
        // SAFETY: by the contract above.
        unsafe { self.overwrite(site, &displacement(site, target).to_le_bytes()) };
    }

    /// Changes bytes within one aligned word, so that a thread that runs them sees the old or the new. Returns
    /// the old.
    ///
    /// # Safety
    /// They must be in a live function, at a place that the compiler has left for this.
    unsafe fn overwrite<const N: usize>(&self, address: usize, new: &[u8; N]) -> [u8; N] {
        // SAFETY: the word is aligned, and in the mapping.
        let word = unsafe { AtomicU64::from_ptr(self.for_writing(address & !7).cast()) };
        let old = word.update(Release, Relaxed, |word| {
            let mut bytes = word.to_le_bytes();
            bytes[address % 8..][..N].copy_from_slice(new);
            u64::from_le_bytes(bytes)
        });
        std::array::from_fn(|at| old.to_le_bytes()[address % 8 + at])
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

impl Blob {
    /// Makes every call of the function enter the `poll` gate, or only one that finds no fuel.
    pub fn watch_entry(&self, is_watched: bool) {
        for poll in self.records.iter().filter_map(Record::entry) {
            poll.condition.store(POLL_CONDITIONS[usize::from(is_watched)], Relaxed);
        }
    }

    /// Points one of its links at `target`.
    pub fn redirect(&self, site: usize, target: usize) {
        self.overwrite(site, &displacement(site, target).to_le_bytes());
    }

    /// Changes a place that the compiler has left for this, and returns what was there.
    pub fn overwrite<const N: usize>(&self, address: usize, new: &[u8; N]) -> [u8; N] {
        assert!(self.range.contains(&address));
        // SAFETY: the address is in this function, which is alive.
        unsafe { self.space.overwrite(address, new) }
    }

    /// The machine code, up to the next function's.
    pub fn code(&self) -> &[u8] {
        // SAFETY: the range is mapped and belongs to this blob.
        unsafe { std::slice::from_raw_parts(self.range.start as *const u8, self.range.len()) }
    }

    pub fn bytes(&self) -> usize {
        let large_frames: usize = self.large_frames.iter().map(|bits| size_of_val(&**bits)).sum();
        2 * self.range.len() + size_of_val(&*self.records) + size_of_val(&*self.callers) + large_frames
    }
}

impl Drop for Blob {
    fn drop(&mut self) {
        self.space.directory.iter().for_each(|directory| directory.remove(&self.range));
        self.space.ranges.lock().free(self.range.clone());
    }
}
