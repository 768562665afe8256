//! Resource types and resources.
//!
//! A library's counts on a resource are forgotten handles, and terms hold the others. The last one may
//! go inside a collection or under a lock, so the destructor is deferred.

use crate::abi::{Array, CTerm, Out, Text, Unused};
use crate::env::Env;
use crate::library::{Hold, Library};
use crate::memory::{enif_alloc, enif_free};
use crate::monitors::{Monitor, Monitors};
use crate::node;
use crate::text::{LATIN1, new_atom};
use parking_lot::{Mutex, RwLock};
use purlin_term::{Atom, Bits, Handle, Resource, WeakHandle};
use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const CREATE: c_int = 1;
const TAKE_OVER: c_int = 2;
/// No page is smaller.
const PAGE: usize = 4096;

/// The types that a library can find by name.
static TYPES: Mutex<Vec<Arc<Type>>> = Mutex::new(Vec::new());

type Destructor = extern "C" fn(&Env, Data);

/// An `ErlNifResourceTypeInit`. Before 2.16 it ended after `down`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Callbacks {
    destructor: Option<Destructor>,
    pub stop: Option<extern "C" fn(&Env, Data, c_int, c_int)>,
    pub down: Option<extern "C" fn(&Env, Data, &CTerm, &Monitor)>,
    members: c_int,
    call: Option<extern "C" fn(&Env, Data, *mut c_void)>,
}

/// An `ErlNifResourceType`.
pub struct Type {
    module: Atom,
    name: Atom,
    owner: RwLock<Owner>,
    /// Whether it has never had a callback, so that its resources can just be freed.
    is_plain: AtomicBool,
}

#[derive(Clone)]
pub struct Owner {
    pub library: &'static Library,
    pub callbacks: Callbacks,
    _hold: Option<Arc<Hold>>,
}

/// A type that a library has opened while it loads.
pub struct Opened(Arc<Type>, Callbacks);

/// The library's bytes of a resource, which follow a `Header`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Data(*mut u8);

// SAFETY: the header is `Send + Sync`, and guarding the bytes is up to the library.
unsafe impl Send for Data {}
// SAFETY: as above.
unsafe impl Sync for Data {}

#[repr(align(16))]
pub struct Header {
    pub object: WeakHandle<Object>,
    kind: Arc<Type>,
    size: usize,
    pub monitors: Monitors,
}

/// What Erlang holds.
pub struct Object(pub Data);

/// A padded copy of a resource's bytes.
struct Copied(Vec<u8>, Handle<Object>);

impl Resource for Object {
    fn weight(&self) -> usize {
        self.0.header().size
    }
}

impl Resource for Copied {
    fn weight(&self) -> usize {
        self.0.len()
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        let data = self.0;
        if data.header().kind.is_plain.load(Relaxed) {
            return data.free();
        }
        node().defer(move || {
            data.header().monitors.clear();
            let owner = data.owner();
            if let Some(destructor) = owner.callbacks.destructor {
                owner.library.call_back(|env| destructor(env, data));
            }
            data.free();
        });
    }
}

impl Data {
    fn block(self) -> *mut Header {
        self.0.cast::<Header>().wrapping_sub(1)
    }

    pub fn header<'a>(self) -> &'a Header {
        // SAFETY: a resource is used only until its destructor has run.
        unsafe { &*self.block() }
    }

    /// The library that its type belongs to now.
    pub fn owner(self) -> Owner {
        self.header().kind.owner.read().clone()
    }

    fn free(self) {
        // SAFETY: this is the resource's last use.
        unsafe {
            self.block().drop_in_place();
            enif_free(self.block().cast());
        }
    }

    /// The resource behind a reference, or behind a binary made of it.
    fn of(term: CTerm) -> Option<Data> {
        let term = term.get();
        let held = |bits: Bits| {
            let object = bits.holder::<Object>().or_else(|| Some(&*bits.holder::<Copied>()?.1));
            object.map(|object| object.0)
        };
        term.as_resource::<Object>().map(|object| object.0).or_else(|| held(term.as_bits()?))
    }
}

impl Opened {
    pub fn commit(self, library: &'static Library) {
        let Opened(kind, callbacks @ Callbacks { destructor, stop, down, call, .. }) = self;
        let has_any = destructor.is_some() || stop.is_some() || down.is_some() || call.is_some();
        *kind.owner.write() = Owner { library, callbacks, _hold: library.hold().filter(|_| has_any) };
        kind.is_plain.fetch_and(!has_any, Relaxed);
        let mut types = TYPES.lock();
        if !types.iter().any(|known| Arc::ptr_eq(known, &kind)) {
            types.push(kind);
        }
    }
}

/// Ends the names of a purged library's types. Each lasts as long as its resources.
pub fn close_types(library: &Library) {
    TYPES.lock().retain(|kind| !std::ptr::eq(kind.owner.read().library, library));
}

fn open_type(env: &Env, name: Text, callbacks: Callbacks, flags: c_int, tried: Out<c_int>) -> *const Type {
    let open = || {
        let (library, loading, name) = (env.library?, env.loading?, new_atom(name.bytes(), LATIN1)?);
        let module = library.module;
        let known = TYPES.lock().iter().find(|kind| (kind.module, kind.name) == (module, name)).cloned();
        let done = if known.is_some() { TAKE_OVER } else { CREATE };
        (flags & done != 0).then(|| {
            // A new type gets its callbacks with the others, since the library may yet fail to load.
            let owner = Owner { library, callbacks: Callbacks::default(), _hold: None }.into();
            let kind = known.unwrap_or_else(|| Arc::new(Type { module, name, owner, is_plain: true.into() }));
            let pointer = Arc::as_ptr(&kind);
            loading.types.borrow_mut().push(Opened(kind, callbacks));
            (pointer, done)
        })
    };
    let (kind, done) = open().unwrap_or((std::ptr::null(), flags));
    tried.set(done);
    kind
}

/// The first `members` callbacks.
///
/// # Safety
/// `init` must have that many.
unsafe fn read_callbacks(init: *const Callbacks, members: c_int) -> Callbacks {
    // SAFETY: by the contract above.
    unsafe {
        Callbacks {
            destructor: if members >= 1 { (*init).destructor } else { None },
            stop: if members >= 2 { (*init).stop } else { None },
            down: if members >= 3 { (*init).down } else { None },
            call: if members >= 4 { (*init).call } else { None },
            members,
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn enif_open_resource_type(
    env: &Env,
    _module: Text,
    name: Text,
    destructor: Option<Destructor>,
    flags: c_int,
    tried: Out<c_int>,
) -> *const Type {
    open_type(env, name, Callbacks { destructor, ..Callbacks::default() }, flags, tried)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_open_resource_type_x(
    env: &Env,
    name: Text,
    init: *const Callbacks,
    flags: c_int,
    tried: Out<c_int>,
) -> *const Type {
    // SAFETY: every version has three.
    open_type(env, name, unsafe { read_callbacks(init, 3) }, flags, tried)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_init_resource_type(
    env: &Env,
    name: Text,
    init: *const Callbacks,
    flags: c_int,
    tried: Out<c_int>,
) -> *const Type {
    // SAFETY: it says how many it has.
    open_type(env, name, unsafe { read_callbacks(init, (*init).members) }, flags, tried)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn enif_alloc_resource(kind: *const Type, size: usize) -> Data {
    let block = enif_alloc(size.saturating_add(size_of::<Header>() + Bits::PADDING)).cast::<Header>();
    if block.is_null() {
        node().abort(format_args!("cannot allocate a resource of {size} bytes"));
    }
    let data = Data(block.wrapping_add(1).cast());
    let handle = Handle::new(Object(data));
    // SAFETY: `open_type` gave the pointer, and the block has room for a header.
    unsafe {
        Arc::increment_strong_count(kind);
        let kind = Arc::from_raw(kind);
        block.write(Header { object: handle.downgrade(), kind, size, monitors: Monitors::default() });
    }
    std::mem::forget(handle);
    data
}

#[unsafe(no_mangle)]
extern "C" fn enif_keep_resource(data: Data) {
    std::mem::forget(data.header().object.upgrade());
}

#[unsafe(no_mangle)]
extern "C" fn enif_release_resource(data: Data) {
    // SAFETY: each release matches an allocation or a keep.
    drop(unsafe { data.header().object.reclaim() });
}

#[unsafe(no_mangle)]
extern "C" fn enif_sizeof_resource(data: Data) -> usize {
    data.header().size
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_resource(env: &Env, data: Data) -> CTerm {
    let object = &data.header().object;
    object.upgrade().map_or_else(|| env.make(object.reference()), |handle| env.make(handle))
}

#[unsafe(no_mangle)]
extern "C" fn enif_get_resource(_: Unused, term: CTerm, kind: *const Type, data: Out<Data>) -> c_int {
    data.give(Data::of(term).filter(|data| Arc::as_ptr(&data.header().kind) == kind))
}

#[unsafe(no_mangle)]
extern "C" fn enif_make_resource_binary(env: &Env, data: Data, bytes: Array<u8>, len: usize) -> CTerm {
    let (heap, bytes) = (env.heap(), bytes.first(len));
    let Some(handle) = data.header().object.upgrade() else { return heap.binary(bytes).into() };
    // Compiled code reads a little past a binary, where the next page of a library's memory may be absent.
    let end = bytes.as_ptr_range().end.addr();
    let is_inside = (data.0.addr()..=data.0.addr() + data.header().size).contains(&end);
    if is_inside || len > 0 && (end - 1) / PAGE == (end + Bits::PADDING - 1) / PAGE {
        // SAFETY: the library keeps the bytes as long as the resource, and the padding is readable.
        return unsafe { heap.held_binary(handle, bytes.as_ptr(), len) }.into();
    }
    let copy = Handle::new(Copied([bytes, &[0; Bits::PADDING]].concat(), handle));
    let start = copy.0.as_ptr();
    // SAFETY: the copy is padded, and never changes.
    unsafe { heap.held_binary(copy, start, len) }.into()
}

#[unsafe(no_mangle)]
extern "C" fn enif_dynamic_resource_call(
    env: &Env,
    module: CTerm,
    name: CTerm,
    term: CTerm,
    argument: *mut c_void,
) -> c_int {
    let is_named = |kind: &Type| module.get() == kind.module && name.get() == kind.name;
    let Some(data) = Data::of(term).filter(|data| is_named(&data.header().kind)) else { return 1 };
    let owner = data.owner();
    owner.callbacks.call.map(|call| call(env, data, argument)).is_none().into()
}
