//! The options of level `otp`, which the OS does not see.

use super::info::Globals;
use super::names::FAMILIES;
use super::{Attempt, Failure, Locked, field};
use purlin_runtime::Stored;
use purlin_term::{Heap, Map, Pid, Term, atom};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::atomic::Ordering::Relaxed;

const DEBUG: i32 = 1001;
const REPORT_WRAPS: i32 = 1002;
const OWNER: i32 = 1003;
const READ_SIZE: i32 = 1004;
const ANCILLARY_READ_SIZE: i32 = 1006;
const ANCILLARY_WRITE_SIZE: i32 = 1007;
const DESCRIPTOR: i32 = 1008;
const META: i32 = 1009;
const USE_REGISTRY: i32 = 1010;
const SELECT_READ: i32 = 1011;
const FAMILY: i32 = 1999;

const DEFAULT_READ_SIZE: u32 = 8192;
const DEFAULT_ANCILLARY_SIZE: usize = 1024;

/// What an accepted socket takes from its listener.
#[derive(Clone, Copy)]
pub struct Settings {
    pub uses_registry: bool,
    /// A receive that succeeds also asks for the next `select` message.
    pub selects_after_reading: bool,
    /// A `recv` of no fixed length takes at most this many buffers, of this size. Zero counts as one.
    read_buffers: (u16, u32),
    /// For receiving, and for sending.
    pub ancillary_sizes: [usize; 2],
    /// These two are kept only to be read back: nothing is logged, and no counter wraps.
    debugs: bool,
    reports_wraps: bool,
}

impl Settings {
    pub fn new(globals: &Globals, options: Map) -> Settings {
        let flag = |name| field(options, name).and_then(Term::as_bool);
        Settings {
            uses_registry: flag("use_registry").unwrap_or(globals.uses_registry.load(Relaxed)),
            selects_after_reading: false,
            read_buffers: (0, DEFAULT_READ_SIZE),
            ancillary_sizes: [DEFAULT_ANCILLARY_SIZE; 2],
            debugs: flag("debug").unwrap_or(globals.debugs_sockets.load(Relaxed)),
            reports_wraps: false,
        }
    }

    pub fn read_size(&self) -> usize {
        usize::from(self.read_buffers.0.max(1)) * self.read_buffers.1 as usize
    }
}

impl Locked<'_> {
    pub(super) fn set_own_option(&mut self, caller: Pid, option: i32, value: Term) -> Attempt<()> {
        let bad_value = || Failure::Invalid(atom!(value));
        let size = |term: Term, default| match term.decode() {
            Ok(size @ 1u32..) => Ok(size),
            _ => (term == atom!(default)).then_some(default).ok_or_else(bad_value),
        };
        let settings = &mut self.state.settings;
        match option {
            OWNER | META if caller != self.state.owner => return Err(Failure::NotNow(atom!(not_owner))),
            OWNER => {
                return value.as_pid().filter(|&heir| self.give_to(heir)).map(drop).ok_or_else(bad_value);
            }
            META => self.state.meta = Stored::new(value),
            SELECT_READ => settings.selects_after_reading = value.as_bool().ok_or_else(bad_value)?,
            DEBUG => settings.debugs = value.as_bool().ok_or_else(bad_value)?,
            REPORT_WRAPS => settings.reports_wraps = value.as_bool().ok_or_else(bad_value)?,
            USE_REGISTRY => {
                value.as_bool().filter(|&is_listed| is_listed).ok_or_else(bad_value)?;
                if !std::mem::replace(&mut settings.uses_registry, true) {
                    self.tell_registry(true);
                }
            }
            READ_SIZE => {
                let (count, value) = value.decode().unwrap_or((0, value));
                settings.read_buffers = (count, size(value, DEFAULT_READ_SIZE)?);
            }
            ANCILLARY_READ_SIZE | ANCILLARY_WRITE_SIZE => {
                let size = size(value, DEFAULT_ANCILLARY_SIZE as u32)?;
                settings.ancillary_sizes[usize::from(option == ANCILLARY_WRITE_SIZE)] = size as usize;
            }
            _ => return Err(Failure::Invalid(atom!(socket_option))),
        }
        Ok(())
    }

    pub(super) fn own_option<'p>(&self, heap: &'p Heap, option: i32) -> Attempt<Term<'p>> {
        let settings = &self.state.settings;
        Ok(match (option, settings.read_buffers, self.socket.origin) {
            (OWNER, ..) => self.state.owner.into(),
            (META, ..) => self.state.meta.copy_to(heap),
            (SELECT_READ, ..) => settings.selects_after_reading.into(),
            (DEBUG, ..) => settings.debugs.into(),
            (REPORT_WRAPS, ..) => settings.reports_wraps.into(),
            (USE_REGISTRY, ..) => settings.uses_registry.into(),
            (READ_SIZE, (0, size), _) => heap.term(size),
            (READ_SIZE, buffers, _) => heap.term(buffers),
            (ANCILLARY_READ_SIZE, ..) => heap.term(settings.ancillary_sizes[0]),
            (ANCILLARY_WRITE_SIZE, ..) => heap.term(settings.ancillary_sizes[1]),
            (DESCRIPTOR, _, Some((lent, false))) => heap.term(lent),
            (DESCRIPTOR, ..) => heap.term(self.fd()?.as_fd().as_raw_fd()),
            (FAMILY, ..) => FAMILIES.term(self.socket.family),
            _ => return Err(Failure::Invalid(atom!(socket_option))),
        })
    }
}
