//! Running compiled code: the stubs that lead into Rust, and what happens there.
#![allow(unsafe_code)]

mod collect;
mod exceptions;
mod failure;
mod gates;
mod heap_limit;
mod helpers;
mod leaving;
mod origin;
mod record;
mod sampling;
mod space;
mod stack;
mod traced;
mod traces;

pub use failure::Class;
pub(crate) use failure::Failure;
pub(crate) use leaving::Ways;
pub(crate) use origin::Origin;
pub(crate) use sampling::Marks;
pub use sampling::{MAX_SAMPLE_BYTES, Place, Profiler, read_sample};
pub(crate) use space::{Blob, CodeSpace, Placing};
pub(crate) use stack::Stack;

use crate::bif::{Bif, DECLARED, Effect};
use crate::code::Mfa;
use crate::scheduler::{self, Worker};
use crate::{Config, Context, Node};
use hashbrown::{HashMap, HashTable};
use parking_lot::Mutex;
use purlin_compiler::{
    ARGUMENT_REGISTERS, BifName, Compiled, Gate, Helper, NATIVE_REGISTERS, Native, Routine, stubs,
};
use purlin_term::literal::LiteralArea;
use purlin_term::{Atom, Callee, Term};
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// How a process goes on from a safe point.
#[derive(Clone, Copy)]
pub(crate) enum Resume {
    /// At the return address on top of its stack, with a bit for each register that holds a term.
    Return { registers: u16 },
    /// By calling a named function.
    Call(&'static Callee),
    /// The same, once it has a message.
    Hibernate(&'static Callee),
}

impl Resume {
    /// A bit for each live register, and the number of arguments.
    #[inline]
    pub fn live(self) -> (u16, usize) {
        match self {
            Resume::Return { registers } => (registers, 0),
            Resume::Call(callee) | Resume::Hibernate(callee) => {
                let arity = usize::from(callee.arity);
                ((1 << arity.min(ARGUMENT_REGISTERS)) - 1, arity)
            }
        }
    }
}

/// The addresses of the fixed pieces of machine code.
pub(crate) struct Stubs {
    enter: usize,
    leave: usize,
    return_to_caller: usize,
    poll: usize,
    collect: usize,
    grow_stack: usize,
    wait: usize,
    compile_local: usize,
    raise: usize,
    profiled: usize,
    depart: usize,
    /// Where a `Callee` points until it is linked.
    pub resolve: usize,
    /// Calls the BIF that a `Callee` stands for.
    call_bif: usize,
    /// Where the `Callee` of a library's function points.
    pub call_foreign: usize,
    /// The return address at the bottom of each stack.
    pub process_end: usize,
    /// The return address that marks frames which a minor collection need not scan.
    barrier: usize,
    /// Where the `Callee` of a BIF with a trace pattern points.
    call_traced_bif: usize,
    /// The return address of a frame that only tracing has put on the stack.
    trace_frame: usize,
}

/// What all of a node's compiled code shares.
pub(crate) struct Machine {
    pub space: &'static CodeSpace,
    pub stubs: Stubs,
    /// In the order of `Routine::ALL`.
    pub routines: Box<[usize]>,
    bifs: HashMap<Mfa, BifName>,
    /// For each helper and then each BIF: one that returns on failure, one that raises, and one that is
    /// called as an Erlang function.
    trampolines: Box<[[OnceLock<Option<usize>>; 3]]>,
    /// For each BIF: what its trampolines call.
    doors: Box<[traced::Door]>,
    /// Constants that the compiler makes, such as the keys of maps. They are shared and never freed.
    constants: Mutex<HashTable<Term<'static>>>,
    pub functions_compiled: AtomicU64,
    pub compile_nanos: AtomicU64,
}

impl Machine {
    pub fn new(config: &Config) -> io::Result<Machine> {
        let space = &*Box::leak(Box::new(CodeSpace::new(config.perf_map, config.profiler.is_some())?));
        let layout = Context::LAYOUT;
        let stub =
            |name: &str, code: Compiled| space.install_stub(name, code).ok_or(io::ErrorKind::OutOfMemory);
        let gate = |name, function: gates::Function, floats| {
            stub(name, stubs::gate(layout, function as usize, floats))
        };
        let stubs = Stubs {
            enter: stub("enter", stubs::enter(layout))?,
            leave: stub("leave", stubs::leave(layout))?,
            return_to_caller: stub("return", stubs::return_to_caller())?,
            poll: gate("poll", gates::poll, false)?,
            collect: gate("collect", gates::collect, true)?,
            grow_stack: gate("grow_stack", gates::grow_stack, true)?,
            wait: gate("wait", gates::wait, false)?,
            compile_local: gate("compile_local", gates::compile_local, false)?,
            raise: gate("raise", gates::raise, false)?,
            profiled: gate("profiled", leaving::profiled, false)?,
            depart: gate("depart", leaving::leave, true)?,
            resolve: gate("resolve", gates::resolve, false)?,
            call_bif: gate("call_bif", gates::call_bif, false)?,
            call_foreign: gate("call_foreign", gates::call_foreign, false)?,
            process_end: gate("process_end", gates::process_end, false)?,
            barrier: gate("barrier", gates::barrier, false)?,
            call_traced_bif: gate("call_traced_bif", traced::call_bif, false)?,
            trace_frame: traced::install_frame(space).ok_or(io::ErrorKind::OutOfMemory)?,
        };
        let routine = |&routine: &Routine| stub(&format!("{routine:?}"), stubs::routine(layout, routine));
        let routines = Routine::ALL.iter().map(routine).collect::<Result<_, _>>()?;
        let names = DECLARED.iter().map(|bif| (bif.module, bif.function)).collect::<Vec<_>>().leak();
        let declared = (0..).zip(DECLARED.iter().zip(&*names));
        let bifs = declared.filter(|(_, (bif, _))| bif.is_in(config.release)).map(|(number, (bif, name))| {
            let mfa =
                Mfa { module: Atom::builtin(name.0), function: Atom::builtin(name.1), arity: bif.arity };
            (mfa, BifName { number, arity: bif.arity, name })
        });
        Ok(Machine {
            space,
            stubs,
            routines,
            bifs: bifs.collect(),
            trampolines: (0..Helper::COUNT + DECLARED.len()).map(|_| Default::default()).collect(),
            doors: DECLARED.iter().map(traced::Door::new).collect(),
            constants: Mutex::default(),
            functions_compiled: AtomicU64::new(0),
            compile_nanos: AtomicU64::new(0),
        })
    }

    pub fn bif(&self, mfa: Mfa) -> Option<(&'static Bif, BifName)> {
        self.bifs.get(&mfa).map(|&name| (&DECLARED[name.number as usize], name))
    }

    pub fn gate(&self, gate: Gate) -> usize {
        match gate {
            Gate::Poll => self.stubs.poll,
            Gate::Collect => self.stubs.collect,
            Gate::GrowStack => self.stubs.grow_stack,
            Gate::Wait => self.stubs.wait,
            Gate::CompileLocal => self.stubs.compile_local,
            Gate::Raise => self.stubs.raise,
            Gate::Profiled => self.stubs.profiled,
            Gate::Leave => self.stubs.depart,
        }
    }

    /// `None` if code memory is full.
    pub fn trampoline(&self, native: Native, raises: bool) -> Option<usize> {
        let (index, function) = match native {
            Native::Helper(helper) => (helper as usize, helpers::address(helper)),
            Native::Bif(bif) => {
                (Helper::COUNT + bif.number as usize, self.doors[bif.number as usize].address(raises))
            }
        };
        *self.trampolines[index][usize::from(raises)].get_or_init(|| {
            let name = match native {
                Native::Helper(helper) => format!("{helper:?}"),
                Native::Bif(bif) => format!("{}:{}/{}", bif.name.0, bif.name.1, bif.arity),
            };
            let code =
                stubs::trampoline(Context::LAYOUT, native, function, raises.then_some(self.stubs.raise));
            self.space.install_stub(&name, code)
        })
    }

    /// Where the `Callee` of a BIF points. A pure one looks at no stack, so it needs no gate.
    pub fn entry_of(&self, mfa: Mfa) -> Option<usize> {
        let (bif, name) = self.bif(mfa)?;
        let make = || {
            let code = stubs::as_function(self.trampoline(Native::Bif(name), false)?, self.stubs.raise);
            self.space.install_stub(&format!("fun {mfa}"), code)
        };
        let is_plain = bif.effect == Effect::Pure && usize::from(bif.arity) <= NATIVE_REGISTERS;
        let plain =
            is_plain.then(|| *self.trampolines[Helper::COUNT + name.number as usize][2].get_or_init(make));
        Some(plain.flatten().unwrap_or(self.stubs.call_bif))
    }

    /// The one lasting literal that equals `term`.
    pub fn intern(&self, term: Term) -> Option<Term<'static>> {
        let (hash, mut constants) = (term.hash_transient(), self.constants.lock());
        if let Some(&known) = constants.find(hash, |&known| known == term) {
            return Some(known);
        }
        let literal = LiteralArea::new(term).ok()?.leak();
        constants.insert_unique(hash, literal, |known| known.hash_transient());
        Some(literal)
    }
}

impl Node {
    /// What `PURLIN_STATS` prints of the compiler.
    pub fn compiler_counters(&self) -> Vec<(&'static str, u64)> {
        vec![
            ("functions compiled", self.machine.functions_compiled.load(Relaxed)),
            ("microseconds compiling", self.machine.compile_nanos.load(Relaxed) / 1000),
            ("bytes of machine code", self.machine.space.used() as u64),
        ]
    }
}

/// The body of each thread that runs processes.
pub(crate) fn run_thread(node: &'static Node, worker: Worker) {
    let mut cx = Context::new(node, worker);
    // SAFETY: the sampler is dropped first.
    let _sampler = unsafe { sampling::Sampler::start(&cx) };
    let running = scheduler::next(&mut cx);
    let address = cx.proceed(running);
    // SAFETY: the stub has this signature, and `proceed` has prepared the context for `address`.
    unsafe {
        let enter =
            std::mem::transmute::<usize, extern "C" fn(*mut Context, usize)>(node.machine.stubs.enter);
        enter(&raw mut *cx, address);
    }
}
