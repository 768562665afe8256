//! The life of one port of a driver: its start, its callbacks, its failure and its stop.

use super::queue::{DataLock, Queue};
use super::registry::{self, Code, Use};
use super::requests::{Backlog, Face};
use super::strand::Strand;
use super::{Data, Entry, events, status};
use crate::abi::{CTerm, Text};
use crate::node;
use crate::text::{LATIN1, new_atom};
use parking_lot::Mutex;
use purlin_io::error_name;
use purlin_io::linked::{self, Framing, Settings, Splitter};
use purlin_runtime::{Context, Port, Subnode};
use purlin_term::{Atom, Pid, PortId, Reference, Term, atom};
use rustix::io::Errno;
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_int};
use std::sync::{Arc, OnceLock, Weak};

/// What an `ErlDrvPort` points at. Its driver's `Code` keeps it until it has stopped.
pub struct Instance {
    this: Weak<Instance>,
    id: OnceLock<PortId>,
    pub code: Arc<Code>,
    pub strand: Arc<Strand>,
    pub settings: Settings,
    /// No callback runs under this lock, and no port or process is ended under it.
    pub state: Mutex<State>,
    pub queue: Queue,
    /// Present with the `line` option.
    pub lines: Option<Mutex<Splitter>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Fresh,
    Running,
    /// The port has ended, and the driver stops once its queue is empty.
    Closing,
    Stopped,
}

#[derive(Default)]
pub struct State {
    phase: Phase,
    data: Data,
    /// The driver stops as soon as it can, whatever is in its queue.
    is_cut_short: bool,
    /// The queue was not empty when the port ended.
    has_waited: bool,
    /// Who waits for `open_port/2` to return.
    opener: Option<(Pid, Reference)>,
    caller: Option<Pid>,
    /// The owner at the time that the port ended.
    last_owner: Option<Pid>,
    hold: Option<Use>,
    /// What the latest callback says that it has used of a time slice.
    pub spent_percent: usize,
    pub replies_with_binaries: bool,
    pub os_pid: Option<i64>,
    pub backlog: Backlog,
    pub events: events::Events,
    pub data_lock: Option<Arc<DataLock>>,
}

// As on BEAM, `stop` may still send, unless the port has had to wait for its queue.
thread_local!(static STOPPING: RefCell<Option<Arc<Instance>>> = const { RefCell::new(None) });

/// Serves `open_port/2`, whose caller gets the result as a message.
pub fn open<'p>(cx: &'p Context, command: CString, settings: Settings) -> Option<Term<'p>> {
    let hold = registry::find(command.to_bytes().split(|&byte| byte == b' ').next()?)?;
    let Some(instance) = Instance::new(hold, cx.subnode(), cx.pid(), &command, settings, None) else {
        return Some(atom!(system_limit).into());
    };
    let (caller, reference) = (cx.pid(), Reference::unique());
    instance.strand.clone().run(move || instance.start(caller, reference, command));
    Some(cx.term(reference))
}

pub fn error_atom(code: c_int) -> Atom {
    if (1..4096).contains(&code) { error_name(Errno::from_raw_os_error(code)) } else { atom!(unknown) }
}

impl Instance {
    fn new(
        hold: Use,
        subnode: &'static Subnode,
        owner: Pid,
        name: &CStr,
        settings: Settings,
        strand: Option<Arc<Strand>>,
    ) -> Option<Arc<Instance>> {
        let code = hold.code().clone();
        let backlog = Backlog::new(code.entry.limits_backlog().then_some(settings.backlog_limits));
        let instance = Arc::new_cyclic(|this| Instance {
            this: this.clone(),
            id: OnceLock::new(),
            strand: strand.or_else(|| code.strand.clone()).unwrap_or_default(),
            code,
            settings,
            state: Mutex::new(State { hold: Some(hold), backlog, ..State::default() }),
            queue: Queue::default(),
            lines: matches!(settings.framing, Framing::Line(_))
                .then(|| Splitter::new(settings.framing).into()),
        });
        instance.code.ports.lock().insert(Arc::as_ptr(&instance).addr(), instance.clone());
        match linked::new_port(node(), subnode, owner, name, settings, Face(instance.clone())) {
            Ok(port) => _ = instance.id.set(port.id()),
            Err(_) => instance.stop(),
        }
        instance.id.get().is_some().then_some(instance)
    }

    pub fn shared(&self) -> Arc<Instance> {
        self.this.upgrade().expect("a driver uses only the ports that it has")
    }

    pub fn entry(&self) -> &Entry {
        &self.code.entry
    }

    /// The port, until it has ended.
    pub fn port(&self) -> Option<Arc<Port>> {
        node().port(*self.id.get()?)
    }

    pub fn term(&self) -> Term<'static> {
        self.id.get().map_or(Term::NIL, |&id| id.into())
    }

    pub fn has_stopped(&self) -> bool {
        self.state.lock().phase == Phase::Stopped
    }

    fn start(&self, caller: Pid, reference: Reference, command: CString) {
        let mut state = self.state.lock();
        (state.opener, state.caller) = (Some((caller, reference)), Some(caller));
        let is_fresh = state.phase == Phase::Fresh;
        drop(state);
        if !is_fresh {
            return self.answer_opener(self.term());
        }
        let mut command = command.into_bytes_with_nul();
        let start = self.entry().start;
        let result = start.map_or(Data(0), |start| start(self, command.as_mut_ptr().cast()));
        if !self.entry().acknowledges_start() || (-3..0).contains(&result.0) {
            self.acknowledge(result);
        } else if self.state.lock().phase == Phase::Fresh {
            self.begin(result);
        }
        self.end_callback();
    }

    fn begin(&self, data: Data) {
        let mut state = self.state.lock();
        (state.phase, state.data) = (Phase::Running, data);
    }

    fn acknowledge(&self, result: Data) {
        let refusal = match result.0 {
            -1 => atom!(einval),
            -2 => error_atom(std::io::Error::last_os_error().raw_os_error().unwrap_or(0)),
            -3 => atom!(badarg),
            _ => {
                self.begin(result);
                return self.answer_opener(self.term());
            }
        };
        let opener = self.state.lock().opener.take();
        self.exit_unlinked(atom!(normal).into());
        opener.inspect(|&(pid, reference)| _ = node().send_with(pid, |heap| heap.term((reference, refusal))));
    }

    fn answer_opener(&self, result: Term<'static>) {
        if let Some((pid, reference)) = { self.state.lock().opener.take() } {
            node().send_with(pid, |heap| heap.term((reference, result)));
        }
    }

    /// Runs a callback, unless the driver has stopped. Call it only during a turn of the strand.
    pub fn call_back<T>(&self, caller: Option<Pid>, callback: impl FnOnce(Data) -> T) -> Option<T> {
        let mut state = self.state.lock();
        if !matches!(state.phase, Phase::Running | Phase::Closing) || state.is_cut_short {
            return None;
        }
        (state.caller, state.spent_percent) = (caller, 0);
        let data = state.data;
        drop(state);
        let result = callback(data);
        self.end_callback();
        Some(result)
    }

    /// As `call_back`, for an event that tracing shows as `task`.
    pub fn serve_event(&self, task: Atom, callback: impl FnOnce(Data)) -> Option<()> {
        match self.port() {
            Some(port) => port.trace_task(task, || self.call_back(None, callback)),
            None => self.call_back(None, callback),
        }
    }

    fn end_callback(&self) {
        let mut state = self.state.lock();
        state.caller = None;
        let is_done = state.is_cut_short || (state.phase == Phase::Closing && self.queue.size() == 0);
        drop(state);
        if is_done {
            self.stop();
        }
    }

    /// The port has ended, or the node halts.
    pub fn close(&self, owner: Option<Pid>, flushes: bool) {
        let mut state = self.state.lock();
        state.last_owner = owner.or(state.last_owner);
        state.is_cut_short |= !flushes;
        drop(state);
        let instance = self.shared();
        self.strand.run(move || instance.flush());
    }

    fn flush(&self) {
        let mut state = self.state.lock();
        let before = state.phase;
        if before == Phase::Running {
            state.phase = Phase::Closing;
        }
        state.is_cut_short |= before == Phase::Fresh;
        drop(state);
        self.serve_backlog();
        let has_queue = before == Phase::Running && self.queue.size() > 0;
        self.state.lock().has_waited |= has_queue;
        if let Some(flush) = self.entry().flush.filter(|_| has_queue) {
            self.call_back(None, |data| flush(data));
        }
        self.end_callback();
    }

    pub fn is_closing(&self) -> bool {
        self.state.lock().phase != Phase::Running
    }

    fn stop(&self) {
        let mut state = self.state.lock();
        let (before, data) = (std::mem::replace(&mut state.phase, Phase::Stopped), state.data);
        let has_waited = state.has_waited;
        drop(state);
        if before == Phase::Stopped {
            return;
        }
        if let Some(stop) = self.entry().stop.filter(|_| before != Phase::Fresh) {
            STOPPING.set((!has_waited).then(|| self.shared()));
            stop(data);
            STOPPING.set(None);
        }
        self.answer_opener(self.term());
        let mut state = self.state.lock();
        let (events, lock, hold) =
            (std::mem::take(&mut state.events), state.data_lock.take(), state.hold.take());
        drop(state);
        self.queue.discard(lock.as_deref());
        let this = self.code.ports.lock().remove(&std::ptr::from_ref(self).addr());
        // The hold goes last, and may unload the driver.
        drop((this, events, lock, hold));
    }

    /// Ends the port, and stops the driver without a flush.
    pub fn fail(&self, reason: Term) -> c_int {
        self.answer_opener(self.term());
        self.state.lock().is_cut_short = true;
        match self.port() {
            Some(port) => port.exit(reason),
            None => self.close(None, false),
        }
        0
    }

    fn exit_unlinked(&self, reason: Term) -> c_int {
        self.port().inspect(|port| node().unlink(port.connected().into(), port.id().into()));
        self.fail(reason)
    }

    /// Sends to `to` or else the owner. Nothing means that the port can send no more, and false that
    /// the receiver is gone.
    pub fn send(&self, to: Option<Pid>, message: Term) -> Option<bool> {
        if let Some(port) = self.port() {
            return Some(port.send_to(to.unwrap_or(port.connected()), message));
        }
        let owner = Instance::stopping(self.term())?.owner();
        Some(node().send(to.or(owner)?, message))
    }

    /// The instance of this port, if its `stop` is running on this thread and may still send.
    pub fn stopping(port: Term) -> Option<Arc<Instance>> {
        STOPPING.with_borrow(|stopping| stopping.clone().filter(|instance| instance.term() == port))
    }

    fn owner(&self) -> Option<Pid> {
        self.port().map(|port| port.connected()).or_else(|| self.state.lock().last_owner)
    }
}

fn pid_or_nil(pid: Option<Pid>) -> CTerm {
    pid.map_or(Term::NIL, Term::from).into()
}

#[unsafe(no_mangle)]
extern "C" fn driver_connected(port: &Instance) -> CTerm {
    pid_or_nil(port.owner())
}

#[unsafe(no_mangle)]
extern "C" fn driver_caller(port: &Instance) -> CTerm {
    let caller = port.state.lock().caller;
    pid_or_nil(caller)
}

#[unsafe(no_mangle)]
extern "C" fn driver_mk_port(port: &Instance) -> CTerm {
    port.term().into()
}

/// The new port takes turns with the one that makes it, whose callback goes on to use it.
#[unsafe(no_mangle)]
extern "C" fn driver_create_port(port: &Instance, owner: CTerm, name: Text, data: Data) -> *const Instance {
    let create = || {
        let (owner, subnode) = (owner.pid().filter(|&pid| node().is_alive(pid))?, port.port()?.subnode());
        let settings =
            Settings { is_binary: false, reports_eof: false, framing: Framing::Stream, ..port.settings };
        let strand = Some(port.strand.clone());
        let created = Instance::new(Use::new(&port.code), subnode, owner, name.get()?, settings, strand)?;
        created.begin(data);
        Some(Arc::as_ptr(&created))
    };
    create().unwrap_or(std::ptr::without_provenance(usize::MAX))
}

#[unsafe(no_mangle)]
extern "C" fn erl_drv_init_ack(port: &Instance, result: Data) {
    if port.state.lock().opener.is_some() {
        port.acknowledge(result);
    }
}

#[unsafe(no_mangle)]
extern "C" fn erl_drv_set_os_pid(port: &Instance, pid: i64) {
    port.state.lock().os_pid = Some(pid);
}

#[unsafe(no_mangle)]
extern "C" fn driver_failure_eof(port: &Instance) -> c_int {
    port.deliver_lines(&[], &[], true);
    match port.port().filter(|_| port.settings.reports_eof) {
        Some(open) => {
            open.send_with(|heap| heap.term((open.id(), atom!(eof))));
            0
        }
        None => port.fail(atom!(normal).into()),
    }
}

#[unsafe(no_mangle)]
extern "C" fn driver_failure(port: &Instance, code: c_int) -> c_int {
    if code == 0 { driver_failure_eof(port) } else { port.fail(Term::small(code.into())) }
}

#[unsafe(no_mangle)]
extern "C" fn driver_failure_atom(port: &Instance, name: Text) -> c_int {
    status(atom_of(name).map(|reason| port.fail(reason.into())).is_some())
}

#[unsafe(no_mangle)]
extern "C" fn driver_failure_posix(port: &Instance, code: c_int) -> c_int {
    port.fail(error_atom(code).into())
}

#[unsafe(no_mangle)]
extern "C" fn driver_exit(port: &Instance, code: c_int) -> c_int {
    port.exit_unlinked(if code == 0 { atom!(normal) } else { error_atom(code) }.into())
}

/// The atom for as much of a name as an atom can hold.
pub fn atom_of(name: Text) -> Option<Atom> {
    let name = name.bytes();
    new_atom(&name[..name.len().min(255)], LATIN1)
}
