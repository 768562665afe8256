//! A loaded library, and how long it stays loaded.
//!
//! It is held by its module's version until that is purged, by each of its resource types that has
//! callbacks, and by each dirty call. After the last hold it is told to unload, and closed.

use crate::env::Env;
use crate::node;
use crate::threads::ThreadKind;
use parking_lot::Mutex;
use purlin_builtins::Taints;
use purlin_runtime::Node;
use purlin_runtime::code::{Foreign, ForeignLibrary, Instance, Mfa};
use purlin_term::{Atom, Heap};
use std::collections::HashMap;
use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Arc, Once, OnceLock, Weak};
use std::time::Duration;

const DELAY_HALT: c_int = 1;
const ON_HALT: c_int = 2;
const ON_UNLOAD_THREAD: c_int = 3;

pub type Unload = extern "C" fn(&Env, *mut c_void);
type Callback = extern "C" fn(*mut c_void);

/// The libraries with a callback for `halt`.
static TOLD_OF_HALT: Mutex<Vec<&'static Library>> = Mutex::new(Vec::new());
/// The calls in progress that `halt` waits for.
static DELAYING_HALT: AtomicUsize = AtomicUsize::new(0);
static IS_HALTING: AtomicBool = AtomicBool::new(false);

/// An open shared object.
pub struct SharedObject(*mut c_void);

// SAFETY: the dynamic linker's handles may be used on any thread.
unsafe impl Send for SharedObject {}
// SAFETY: as above.
unsafe impl Sync for SharedObject {}

/// One module version's use of a shared object. Records of functions point at it, so it is never freed.
pub struct Library {
    pub module: Atom,
    pub owner: Weak<Instance>,
    pub private: AtomicPtr<c_void>,
    pub continuations: Mutex<HashMap<(Mfa, usize, ThreadKind), &'static Foreign>>,
    /// The module's own hold.
    hold: Mutex<Option<Arc<Hold>>>,
    holds: OnceLock<Weak<Hold>>,
    is_installed: AtomicBool,
    delays_halt: AtomicBool,
    on_halt: OnceLock<Callback>,
    on_unload_thread: OnceLock<Callback>,
}

/// Keeps a library loaded.
pub struct Hold {
    library: &'static Library,
    unload: Option<Unload>,
    object: Option<SharedObject>,
}

/// A call that `halt` waits for.
pub struct Running(());

/// Some NIFs use these without naming them, which works because the stock emulator has them open.
const LINKED_INTO_BEAM: [&CStr; 3] = [c"libz.so.1", c"libstdc++.so.6", c"libtinfo.so.6"];

impl SharedObject {
    /// Opens `path` with `.so` after it.
    pub fn open(path: &[u8]) -> Result<SharedObject, String> {
        let path = [path, b".so\0"].concat();
        // SAFETY: the path ends with a zero. What the object does as it is opened is the caller's choice.
        let open = || checked(unsafe { libc::dlopen(path.as_ptr().cast(), libc::RTLD_NOW) });
        let open_with_more = |_| {
            for name in LINKED_INTO_BEAM {
                // SAFETY: these are the system's own libraries. They stay open.
                unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) };
            }
            open()
        };
        open().or_else(open_with_more).map(SharedObject)
    }

    pub fn symbol(&self, name: &CStr) -> Result<*mut c_void, String> {
        symbol(self.0, name)
    }

    pub fn into_raw(self) -> *mut c_void {
        std::mem::ManuallyDrop::new(self).0
    }
}

/// Adds a module or driver to `erlang:system_info(taints)`.
pub fn taint(node: &Node, name: Atom) {
    let mut taints = node.state::<Taints>().0.lock();
    if !taints.contains(&name) {
        taints.insert(0, name);
    }
}

/// The address of `name` in the object that `dlopen` gave `handle` for.
pub fn symbol(handle: *mut c_void, name: &CStr) -> Result<*mut c_void, String> {
    // SAFETY: the object is open.
    checked(unsafe { libc::dlsym(handle, name.as_ptr()) })
}

fn checked(result: *mut c_void) -> Result<*mut c_void, String> {
    if !result.is_null() {
        return Ok(result);
    }
    // SAFETY: it returns null, or a message that lasts until this thread's next call.
    let message = crate::abi::Text::from(unsafe { libc::dlerror() });
    Err(String::from_utf8_lossy(message.bytes()).into_owned())
}

impl Drop for SharedObject {
    fn drop(&mut self) {
        node().keep_threads();
        // SAFETY: nothing that points into the object is used any more.
        unsafe { libc::dlclose(self.0) };
    }
}

impl Library {
    pub fn new(instance: &Arc<Instance>) -> &'static Library {
        Box::leak(Box::new(Library {
            module: instance.name(),
            owner: Arc::downgrade(instance),
            private: AtomicPtr::default(),
            continuations: Mutex::default(),
            hold: Mutex::default(),
            holds: OnceLock::new(),
            is_installed: AtomicBool::new(false),
            delays_halt: AtomicBool::new(false),
            on_halt: OnceLock::new(),
            on_unload_thread: OnceLock::new(),
        }))
    }

    /// Takes over the object of a library whose `load` or `upgrade` has succeeded.
    pub fn accept(&'static self, object: SharedObject, unload: Option<Unload>) {
        let hold = Arc::new(Hold { library: self, unload, object: Some(object) });
        self.holds.get_or_init(|| Arc::downgrade(&hold));
        *self.hold.lock() = Some(hold);
        if self.on_halt.get().is_some() {
            TOLD_OF_HALT.lock().push(self);
        }
        static HOOK: Once = Once::new();
        HOOK.call_once(|| node().at_halt(halt));
    }

    /// Lets calls in, so that all its functions appear at one moment.
    pub fn install(&self) {
        self.is_installed.store(true, Release);
    }

    #[inline]
    pub fn is_installed(&self) -> bool {
        self.is_installed.load(Acquire)
    }

    pub fn hold(&self) -> Option<Arc<Hold>> {
        self.holds.get()?.upgrade()
    }

    pub fn private_data(&self) -> *mut c_void {
        self.private.load(Relaxed)
    }

    /// Runs a callback that no process has asked for.
    pub fn call_back(&'static self, callback: impl FnOnce(&Env)) {
        ThreadKind::Scheduler.during(|| callback(&Env::apart(&Heap::new(), self, None)));
    }

    /// Counts a call if the library has asked for that. Once the node is halting, none begins.
    #[inline]
    pub fn delay_halt(&self) -> Option<Running> {
        self.delays_halt.load(Relaxed).then(|| {
            DELAYING_HALT.fetch_add(1, SeqCst);
            if IS_HALTING.load(SeqCst) {
                drop(Running(()));
                loop {
                    std::thread::park();
                }
            }
            Running(())
        })
    }
}

impl ForeignLibrary for Library {
    fn purged(&'static self) {
        crate::resources::close_types(self);
        self.hold.lock().take();
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let (library, unload, object) = (self.library, self.unload, self.object.take());
        TOLD_OF_HALT.lock().retain(|&told| !std::ptr::eq(told, library));
        node().defer(move || {
            let _alone = crate::load::LOADER.lock();
            library.call_back(|env| {
                if let Some(callback) = library.on_unload_thread.get() {
                    callback(library.private_data());
                }
                unload.inspect(|unload| unload(env, library.private_data()));
            });
            // A library that is loaded again counts on fresh static variables.
            drop(object);
        });
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        DELAYING_HALT.fetch_sub(1, SeqCst);
    }
}

fn halt(flush: bool) {
    IS_HALTING.store(true, SeqCst);
    if flush {
        for library in TOLD_OF_HALT.lock().iter().rev() {
            library.on_halt.get().inspect(|callback| callback(library.private_data()));
        }
        while DELAYING_HALT.load(SeqCst) > 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// `enif_set_option`, with its one optional argument read.
#[unsafe(no_mangle)]
extern "C" fn purlin_nif_set_option(env: Option<&Env>, option: c_int, callback: Option<Callback>) -> c_int {
    let is_set = match (env.and_then(|env| env.loading.and(env.library)), option, callback) {
        (Some(library), DELAY_HALT, _) => !library.delays_halt.swap(true, Relaxed),
        (Some(library), ON_HALT, Some(callback)) => library.on_halt.set(callback).is_ok(),
        (Some(library), ON_UNLOAD_THREAD, Some(callback)) => library.on_unload_thread.set(callback).is_ok(),
        _ => false,
    };
    if is_set { 0 } else { libc::EINVAL }
}
