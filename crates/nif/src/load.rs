//! `erlang:load_nif/2`.

use crate::NODE;
use crate::abi::{Array, CTerm, Text};
use crate::call::{Body, Function, kind_for};
use crate::env::Env;
use crate::library::{Library, SharedObject, Unload, taint};
use crate::resources::Opened;
use crate::text::{LATIN1, existing_atom};
use crate::threads::ThreadKind;
use parking_lot::Mutex;
use purlin_runtime::bif::DECLARED;
use purlin_runtime::code::{CallingVersion, Foreign, ForeignLibrary, Instance, Mfa};
use purlin_runtime::{Context, bif};
use purlin_term::{Atom, Error, Result, Term};
use std::any::Any;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ffi::{c_int, c_uint, c_void};
use std::sync::atomic::Ordering::Relaxed;

const VARIANT: &str = "beam.vanilla";

/// Libraries are loaded and unloaded one at a time.
pub static LOADER: Mutex<()> = Mutex::new(());

/// An `ErlNifEntry`, as far as every version has it.
#[repr(C)]
struct Entry {
    major: c_int,
    minor: c_int,
    module: Text,
    count: c_int,
    functions: Array<Declared>,
    load: Option<extern "C" fn(&Env, *mut *mut c_void, CTerm) -> c_int>,
    reload: *const c_void,
    upgrade: Option<extern "C" fn(&Env, *mut *mut c_void, *mut *mut c_void, CTerm) -> c_int>,
    unload: Option<Unload>,
}

/// What later versions add to an entry.
#[repr(C)]
struct Later {
    /// From 2.1.
    variant: Text,
    options: c_uint,
    type_init_bytes: usize,
    /// From 2.14.
    least_erts: Text,
}

/// An `ErlNifFunc`.
#[repr(C)]
struct Declared(OldDeclared, c_uint);

/// Before 2.7 it had no flags.
#[derive(Clone, Copy)]
#[repr(C)]
struct OldDeclared {
    name: Text,
    arity: c_uint,
    body: Body,
}

/// What `load` or `upgrade` has asked for, which takes effect only if it succeeds.
#[derive(Default)]
pub struct Loading {
    pub types: RefCell<Vec<Opened>>,
}

/// The reason and the text of a failure.
type Failure = (&'static str, String);

fn show(text: Text) -> String {
    text.bytes().iter().map(|&byte| char::from(byte)).collect()
}

/// An atom with the quotes that it needs.
fn quoted(atom: Atom) -> String {
    format!("{:?}", Term::from(atom))
}

impl Entry {
    fn later(&self) -> *const Later {
        std::ptr::from_ref(self).wrapping_add(1).cast()
    }

    fn check(&self, module: Atom, supported: (i32, i32)) -> std::result::Result<(), String> {
        let (version, module_name) = ((self.major, self.minor), quoted(module));
        if version > supported {
            // SAFETY: the version has this field.
            let needed = show(unsafe { (*self.later()).least_erts });
            return Err(format!(
                "That '{module_name}' NIF library needs {needed} or newer. Either try to recompile the NIF \
                 lib or use a newer erts runtime."
            ));
        }
        // 2.5 had an experimental interface to maps.
        if self.major < supported.0 || self.minor == 5 {
            return Err(format!(
                "That old NIF library ({}.{}) is not compatible with this erts runtime ({}.{}). Try \
                 recompile the NIF lib.",
                self.major, self.minor, supported.0, supported.1
            ));
        }
        // SAFETY: the version has this field.
        let variant = (self.minor >= 1).then(|| show(unsafe { (*self.later()).variant }));
        if let Some(variant) = variant.filter(|variant| variant != VARIANT) {
            return Err(format!("Library ({variant}) not compiled for this vm variant ({VARIANT})."));
        }
        if existing_atom(self.module.bytes(), LATIN1) != Some(module) {
            let own = show(self.module);
            return Err(format!("Library module name '{own}' does not match calling module '{module_name}'"));
        }
        Ok(())
    }

    fn declared(&self) -> Vec<(OldDeclared, c_uint)> {
        let count = self.count.max(0) as usize;
        if self.minor >= 7 {
            return self.functions.first(count).iter().map(|declared| (declared.0, declared.1)).collect();
        }
        // SAFETY: in these versions the array is of the shorter kind.
        let old = unsafe { &*(&raw const self.functions).cast::<Array<OldDeclared>>() };
        old.first(count).iter().map(|&declared| (declared, 0)).collect()
    }

    /// The number of each function to replace, and what replaces it.
    fn match_functions(&self, instance: &Instance) -> std::result::Result<Vec<Matched>, String> {
        let (module, mut seen) = (instance.name(), HashSet::new());
        let numbers: HashMap<Mfa, u32> =
            (0..instance.beam().functions.len() as u32).map(|at| (instance.function(at), at)).collect();
        let find = |(declared, flags): (OldDeclared, c_uint)| {
            let shown = || format!("{}:{}/{}", quoted(module), show(declared.name), declared.arity);
            let name = existing_atom(declared.name.bytes(), LATIN1).zip(declared.arity.try_into().ok());
            let (&name, &number) = name
                .and_then(|(function, arity)| numbers.get_key_value(&Mfa { module, function, arity }))
                .ok_or_else(|| format!("Function not found {}", shown()))?;
            if !instance.is_replaceable(number) {
                return Err(format!("Function not declared as nif {}", shown()));
            }
            let kind = kind_for(flags)
                .ok_or_else(|| format!("Illegal flags field value {flags} for NIF {}", shown()))?;
            if !seen.insert(number) {
                return Err(format!("Duplicate NIF entry for {}", shown()));
            }
            Ok((number, name, declared.body, kind))
        };
        self.declared().into_iter().map(find).collect()
    }

    fn start(&self, env: &Env, library: &Library, previous: Option<&Library>, info: Term) -> Option<Failure> {
        let private = library.private.as_ptr();
        let (step, code) = match (previous, self.upgrade) {
            (None, _) => ("load", self.load?(env, private, info.into())),
            (Some(_), None) => return Some(("upgrade", "Upgrade not supported by this NIF library.".into())),
            (Some(previous), Some(upgrade)) => {
                let before = previous.private_data();
                let code = upgrade(env, private, previous.private.as_ptr(), info.into());
                if code != 0 {
                    previous.private.store(before, Relaxed);
                }
                ("upgrade", code)
            }
        };
        (code != 0).then(|| (step, format!("Library {step}-call unsuccessful ({code}).")))
    }
}

type Matched = (u32, Mfa, Body, ThreadKind);

fn open(
    cx: &Context,
    path: &[u8],
    module: Atom,
) -> std::result::Result<(SharedObject, &'static Entry), Failure> {
    let object = SharedObject::open(path).map_err(|cause| {
        let path = String::from_utf8_lossy(path);
        let path = if cause.contains(&*path) { String::new() } else { format!(" {path}") };
        ("load_failed", format!("Failed to load NIF library{path}: '{cause}'"))
    })?;
    let init = (object.symbol(c"nif_init"))
        .map_err(|cause| ("bad_lib", format!("Failed to find library init function: '{cause}'")))?;
    taint(cx.node(), module);
    // SAFETY: `ERL_NIF_INIT` gives the function this type, and the entry lasts while the object is open.
    let init = unsafe { std::mem::transmute::<*mut c_void, extern "C" fn() -> Option<&'static Entry>>(init) };
    Ok((object, init().ok_or(("bad_lib", "Library init-call unsuccessful".into()))?))
}

fn load(cx: &Context, caller: CallingVersion, path: &[u8], info: Term) -> std::result::Result<(), Failure> {
    let (node, instance) = (cx.node(), caller.instance);
    let module = instance.name();
    if caller.is_old {
        return Err((
            "old_code",
            format!("Calling load_nif from old module '{}' not allowed", quoted(module)),
        ));
    }
    if !std::ptr::eq(*NODE.get_or_init(|| node), node) {
        return Err(("load_failed", "Another node in this OS process has loaded NIF libraries".into()));
    }
    // A library that has just been purged unloads before it is loaded again.
    node.finish_deferred();
    let _alone = LOADER.lock();
    if instance.library().is_some() {
        return Err(("reload", "NIF library already loaded (reload disallowed since OTP 20).".into()));
    }
    let (object, entry) = open(cx, path, module)?;
    let matched = entry
        .check(module, cx.node().config.release.nif_version)
        .and_then(|()| entry.match_functions(&instance));
    let matched = matched.map_err(|text| ("bad_lib", text))?;

    let (library, loading) = (Library::new(&instance), Loading::default());
    let previous = caller.previous.and_then(|previous| (previous.library()? as &dyn Any).downcast_ref());
    let mut env = Env::bound(cx, library);
    env.loading = Some(&loading);
    ThreadKind::Scheduler.during(|| entry.start(&env, library, previous, info)).map_or(Ok(()), Err)?;
    drop(env);

    library.accept(object, entry.unload);
    loading.types.into_inner().into_iter().for_each(|opened| opened.commit(library));
    let foreign = |(number, name, body, kind): Matched| {
        let work = Function { library, name, body, kind };
        (number, Foreign::new(node, library.owner.clone(), name, name.arity, work))
    };
    if instance.replace(node, library, &matched.into_iter().map(foreign).collect::<Vec<_>>()).is_err() {
        library.purged();
        return Err(("load_failed", "No memory is left for code".into()));
    }
    library.install();
    Ok(())
}

#[bif(erlang:load_nif/2, effect = Writes, needs = Os)]
fn load_nif<'p>(cx: &'p Context, path: Term<'p>, info: Term<'p>) -> Result<Term<'p>> {
    let caller = cx.calling_version().ok_or(Error::Badarg)?;
    // The NIFs that ERTS links in are declared as BIFs of their modules, so nothing is left to load.
    if DECLARED
        .iter()
        .any(|bif| bif.module == caller.instance.name().name() && bif.is_in(cx.node().config.release))
    {
        return Ok(Term::OK);
    }
    let path = purlin_io::native_bytes(cx, path).filter(|_| !path.is_atom()).ok_or(Error::Badarg)?;
    Ok(match cx.blocking(|| load(cx, caller, &path, info)) {
        Ok(()) => Term::OK,
        Err((reason, text)) => cx.term((Atom::ERROR, (Atom::builtin(reason), cx.string(&text)))),
    })
}
