//! The drivers that are loaded, who uses each, and when it is unloaded or replaced.

use super::instance::{self, Instance, atom_of};
use super::strand::{Strand, is_in_turn};
use super::{Entry, status};
use crate::library::{SharedObject, taint};
use crate::node;
use parking_lot::Mutex;
use purlin_runtime::{Node, Owned};
use purlin_term::{Atom, Heap, IntoTerm, Pid, Reference, Term, atom};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Once};
use std::time::Duration;

/// The code of the first of `OPEN_ERRORS`. Later ones count down.
pub const FIRST_OPEN_ERROR: i64 = -10;

/// The drivers from `erl_ddll`. No port is opened or ended under this lock.
pub static LOADED: Mutex<Vec<Loaded>> = Mutex::new(Vec::new());
/// The drivers from `add_driver_entry`, by the address of their entry.
static ADDED: Mutex<BTreeMap<usize, Arc<Code>>> = Mutex::new(BTreeMap::new());
/// What the dynamic linker has said, for `erl_ddll:format_error/1`.
pub static OPEN_ERRORS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A driver's callbacks.
pub struct Code {
    pub name: Vec<u8>,
    pub entry: Entry,
    /// Absent if each port has its own.
    pub strand: Option<Arc<Strand>>,
    /// The ports that have not stopped, by address.
    pub ports: Mutex<BTreeMap<usize, Arc<Instance>>>,
    uses: AtomicUsize,
}

/// Keeps a driver from being unloaded. Each port and async job has one.
pub struct Use(Arc<Code>);

pub struct Loaded {
    pub code: Arc<Code>,
    _object: SharedObject,
    /// Where it is from, or where its replacement will be.
    pub source: Source,
    pub fate: Fate,
    /// A process is here once for each time that it has loaded the driver.
    pub users: Vec<Pid>,
    pub waiters: Vec<Waiter>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Source {
    pub path: Vec<u8>,
    pub kills_ports: bool,
}

/// What becomes of a driver once its last port has stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Stays,
    Unloads,
    Reloads,
    Permanent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Awaited {
    Load,
    /// It also hears if the unloading is cancelled.
    Unload,
    UnloadOnly,
}

pub struct Waiter {
    pub pid: Pid,
    pub reference: Reference,
    pub awaited: Awaited,
}

#[derive(Clone, Copy)]
pub enum Failure {
    Named(Atom),
    Open(i64),
}

/// What a process that uses or monitors drivers owns.
struct Departure;

impl<'p> IntoTerm<'p> for Failure {
    fn into_term(self, heap: &'p Heap) -> Term<'p> {
        match self {
            Failure::Named(reason) => reason.into(),
            Failure::Open(code) => heap.term((atom!(open_error), code)),
        }
    }
}

impl Code {
    /// Runs the driver's `init`, which may refuse.
    fn start(entry: Entry) -> Option<Arc<Code>> {
        let (name, strand) = (entry.name.bytes().into(), (!entry.has_port_locks()).then(Arc::default));
        let code = Code { name, entry, strand, ports: Mutex::default(), uses: AtomicUsize::new(0) };
        entry.init.is_none_or(|init| init() == 0).then(|| Arc::new(code))
    }

    pub fn instances(&self) -> Vec<Arc<Instance>> {
        self.ports.lock().values().cloned().collect()
    }

    pub fn kill_ports(&self) {
        self.instances().iter().for_each(|port| _ = port.fail(atom!(driver_unloaded).into()));
    }
}

impl Use {
    pub fn new(code: &Arc<Code>) -> Use {
        code.uses.fetch_add(1, SeqCst);
        Use(code.clone())
    }

    pub fn code(&self) -> &Arc<Code> {
        &self.0
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        if self.0.uses.fetch_sub(1, SeqCst) == 1 {
            settle();
        }
    }
}

fn open_error(path: &[u8], cause: &str) -> Failure {
    let cause = cause.strip_prefix(&format!("{}.so: ", String::from_utf8_lossy(path))).unwrap_or(cause);
    let mut causes = OPEN_ERRORS.lock();
    let at = causes.iter().position(|known| known == cause).unwrap_or_else(|| {
        causes.push(cause.into());
        causes.len() - 1
    });
    Failure::Open(FIRST_OPEN_ERROR - at as i64)
}

impl Loaded {
    pub fn open(name: &[u8], source: Source) -> Result<Loaded, Failure> {
        static HOOKS: Once = Once::new();
        HOOKS.call_once(|| {
            purlin_io::linked::install(node(), instance::open);
            node().at_halt(halt);
        });
        let object = SharedObject::open(&source.path).map_err(|cause| open_error(&source.path, &cause))?;
        let init = object.symbol(c"driver_init").map_err(|_| Failure::Named(atom!(no_driver_init)))?;
        // SAFETY: `DRIVER_INIT` gives the function this type.
        let init =
            unsafe { std::mem::transmute::<*mut c_void, extern "C" fn() -> Option<&'static Entry>>(init) };
        let entry = *init().ok_or(Failure::Named(atom!(driver_init_failed)))?;
        if !entry.is_supported() {
            return Err(Failure::Named(atom!(driver_incorrect_version)));
        } else if entry.name.bytes() != name {
            return Err(Failure::Named(atom!(bad_driver_name)));
        }
        atom_of(entry.name).inspect(|&name| taint(node(), name));
        let code = Code::start(entry).ok_or(Failure::Named(atom!(driver_init_failed)))?;
        Ok(Loaded {
            code,
            _object: object,
            source,
            fate: Fate::Stays,
            users: Vec::new(),
            waiters: Vec::new(),
        })
    }

    pub fn monitor(&mut self, pid: Pid, awaited: Awaited) -> Reference {
        let reference = Reference::unique();
        self.waiters.push(Waiter { pid, reference, awaited });
        reference
    }

    /// Fires the monitors of these kinds.
    pub fn tell(&mut self, kinds: &[Awaited], direction: Atom, event: Atom) {
        tell(&mut self.waiters, &self.code.name, kinds, direction, |_| event.into());
    }

    /// Its last user has gone.
    pub fn abandon(&mut self) {
        self.tell(&[Awaited::Load], atom!("DOWN"), atom!(load_cancelled));
        self.fate = Fate::Unloads;
    }

    /// Unloads it, and gives its replacement if there is to be one.
    fn unload(self) -> Option<Loaded> {
        let Loaded { code, _object: object, source, fate, users, mut waiters } = self;
        code.entry.finish.inspect(|finish| finish());
        drop(object);
        let kinds = [Awaited::Unload, Awaited::UnloadOnly];
        tell(&mut waiters, &code.name, &kinds, atom!("DOWN"), |_| atom!(unloaded).into());
        match (fate == Fate::Reloads).then(|| Loaded::open(&code.name, source))? {
            Ok(fresh) => {
                let mut fresh = Loaded { users, waiters, ..fresh };
                fresh.tell(&[Awaited::Load], atom!("UP"), atom!(loaded));
                Some(fresh)
            }
            Err(failure) => {
                let kinds = [Awaited::Load];
                tell(&mut waiters, &code.name, &kinds, atom!("DOWN"), |heap| {
                    heap.term((atom!(load_failure), failure))
                });
                None
            }
        }
    }
}

fn tell(
    waiters: &mut Vec<Waiter>,
    name: &[u8],
    kinds: &[Awaited],
    direction: Atom,
    event: impl for<'p> Fn(&'p Heap) -> Term<'p>,
) {
    let name = crate::text::new_atom(name, crate::text::LATIN1).unwrap_or(Atom::UNDEFINED);
    for Waiter { pid, reference, .. } in waiters.extract_if(.., |waiter| kinds.contains(&waiter.awaited)) {
        node().send_with(pid, |heap| heap.term((direction, reference, atom!(driver), name, event(heap))));
    }
}

/// Unloads or replaces the drivers that wait for nothing more.
pub fn settle() {
    let is_due = |driver: &Loaded| {
        matches!(driver.fate, Fate::Unloads | Fate::Reloads) && driver.code.uses.load(SeqCst) == 0
    };
    let mut all = LOADED.lock();
    let before = std::mem::take(&mut *all);
    all.extend(
        before.into_iter().filter_map(|driver| if is_due(&driver) { driver.unload() } else { Some(driver) }),
    );
}

/// The drivers that other drivers have added.
pub fn added() -> Vec<Arc<Code>> {
    ADDED.lock().values().cloned().collect()
}

/// A use of the driver with this name.
pub fn find(name: &[u8]) -> Option<Use> {
    let (loaded, added) = (LOADED.lock(), added());
    loaded.iter().map(|driver| &driver.code).chain(&added).find(|code| code.name == name).map(Use::new)
}

/// Has the end of `pid` undo its loads and monitors.
pub fn follow(pid: Pid) {
    static KEY: LazyLock<u64> = LazyLock::new(|| Reference::unique().number());
    if !node().own(pid, *KEY, Arc::new(Departure)) {
        Arc::new(Departure).owner_exited(node(), pid);
    }
}

impl Owned for Departure {
    fn owner_exited(self: Arc<Self>, _: &'static Node, pid: Pid) {
        let mut doomed = Vec::new();
        for driver in LOADED.lock().iter_mut() {
            driver.waiters.retain(|waiter| waiter.pid != pid);
            if driver.users.extract_if(.., |user| *user == pid).count() > 0 && driver.users.is_empty() {
                driver.abandon();
                doomed.extend(driver.source.kills_ports.then(|| driver.code.clone()));
            }
        }
        doomed.iter().for_each(|code| code.kill_ports());
        settle();
    }
}

/// Lets each port write its queue, and stops it. A halt inside a callback would wait for itself.
fn halt(flush: bool) {
    if flush && !is_in_turn() {
        let loaded: Vec<_> = LOADED.lock().iter().map(|driver| driver.code.clone()).collect();
        let ports: Vec<_> = loaded.iter().chain(&added()).flat_map(|code| code.instances()).collect();
        ports.iter().for_each(|port| port.close(None, true));
        while !ports.iter().all(|port| port.has_stopped()) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn driver_lock_driver(port: &Instance) -> c_int {
    let mut all = LOADED.lock();
    let driver = all.iter_mut().find(|driver| Arc::ptr_eq(&driver.code, &port.code));
    let lock = |driver: &mut Loaded| {
        driver.tell(&[Awaited::Load, Awaited::Unload, Awaited::UnloadOnly], atom!("UP"), atom!(permanent));
        (driver.fate, driver.users) = (Fate::Permanent, Vec::new());
    };
    status(driver.map(lock).is_some())
}

#[unsafe(no_mangle)]
extern "C" fn add_driver_entry(entry: &Entry) {
    if let Some(code) = Code::start(*entry) {
        ADDED.lock().insert(std::ptr::from_ref(entry).addr(), code);
    }
}

#[unsafe(no_mangle)]
extern "C" fn remove_driver_entry(entry: &Entry) -> c_int {
    ADDED.lock().remove(&std::ptr::from_ref(entry).addr()).is_some().into()
}
