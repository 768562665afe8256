//! What processes ask of a port. Each one's requests are served in order, and data waits while the port is busy.

use super::Data;
use super::binary::{Binary, Vector, pieces_of};
use super::instance::Instance;
use crate::abi::Array;
use crate::call::REDUCTIONS_PER_PERCENT;
use crate::memory::enif_free;
use crate::node;
use crate::queues::span_of;
use purlin_io::linked::{Limits, Linked};
use purlin_runtime::process::with_scratch;
use purlin_runtime::{Action, Context, Port};
use purlin_term::external::{self, DecodeOptions};
use purlin_term::{Atom, Heap, Pid, Reference, Result, Term, atom, iodata};
use std::collections::VecDeque;
use std::ffi::c_int;
use std::ptr::NonNull;
use std::sync::Arc;

/// The room for a reply that a driver is offered.
const REPLY_BYTES: usize = 256;
const NO_LIMIT: usize = usize::MAX;
const KEEPS_BUFFER: u32 = 1;

/// A port as the runtime sees it.
pub struct Face(pub Arc<Instance>);

/// Data in the form that the driver takes.
enum Command {
    Flat(Vec<u8>),
    Pieces(Vec<Binary>),
}

enum Request {
    Command { data: Command, is_forced: bool },
    Other(Action),
}

/// The requests that wait for the driver.
#[derive(Default)]
pub struct Backlog {
    requests: VecDeque<(Pid, Request)>,
    /// The data among them, and the amounts below and at which it stops and starts making the port busy.
    bytes: usize,
    limits: Limits,
    is_full: bool,
    is_driver_busy: bool,
}

impl Command {
    fn len(&self) -> usize {
        match self {
            Command::Flat(bytes) => bytes.len(),
            Command::Pieces(pieces) => pieces.iter().map(|piece| piece.span().iov_len).sum(),
        }
    }
}

impl Backlog {
    pub fn new(limits: Option<Limits>) -> Backlog {
        Backlog { limits: limits.unwrap_or((NO_LIMIT, NO_LIMIT)), ..Backlog::default() }
    }

    fn has_requests_of(&self, caller: Pid) -> bool {
        self.requests.iter().rev().any(|&(pid, _)| pid == caller)
    }

    fn is_busy(&self) -> bool {
        self.is_full || self.is_driver_busy
    }
}

impl Instance {
    fn change_backlog<T>(&self, change: impl FnOnce(&mut Backlog) -> T) -> T {
        let backlog = &mut self.state.lock().backlog;
        let was_busy = backlog.is_busy();
        let result = change(backlog);
        backlog.is_full = backlog.bytes >= if backlog.is_full { backlog.limits.0 } else { backlog.limits.1 };
        if backlog.is_busy() != was_busy {
            self.port().inspect(|port| port.set_busy(!was_busy));
        }
        result
    }

    fn submit(&self, caller: Pid, request: Request) {
        let is_first = self.change_backlog(|backlog| {
            if let Request::Command { data, .. } = &request {
                backlog.bytes += data.len();
            }
            backlog.requests.push_back((caller, request));
            backlog.requests.len() == 1
        });
        if is_first {
            let instance = self.shared();
            self.strand.run(move || instance.serve_backlog());
        }
    }

    /// Serves the requests that are there now, as far as the port is not busy. Later ones get another turn.
    pub fn serve_backlog(&self) {
        let (is_closing, count) = (self.is_closing(), self.state.lock().backlog.requests.len());
        for _ in 0..count {
            let next = self.change_backlog(|backlog| match backlog.requests.pop_front()? {
                held @ (_, Request::Command { is_forced: false, .. })
                    if backlog.is_driver_busy && !is_closing =>
                {
                    backlog.requests.push_front(held);
                    None
                }
                (caller, Request::Command { data, is_forced }) => {
                    backlog.bytes -= data.len();
                    let is_dropped = backlog.is_driver_busy && !is_forced;
                    Some((!is_dropped).then_some((caller, Request::Command { data, is_forced })))
                }
                other => Some(Some(other)),
            });
            match next {
                Some(Some((caller, Request::Command { data, .. }))) => self.output(caller, data),
                Some(Some((_, Request::Other(action)))) => action(),
                Some(None) => {}
                None => return,
            }
        }
        self.plan_backlog();
    }

    fn plan_backlog(&self) {
        if !self.state.lock().backlog.requests.is_empty() {
            let instance = self.shared();
            self.strand.post(Box::new(move || instance.serve_backlog()));
        }
    }

    fn output(&self, caller: Pid, command: Command) {
        let (entry, size) = (self.entry(), command.len());
        self.call_back(Some(caller), |data| match (command, entry.output, entry.outputv) {
            (Command::Flat(mut bytes), Some(output), _) => output(data, bytes.as_mut_ptr(), size),
            (Command::Pieces(pieces), _, Some(outputv)) => {
                // The first place is left for a header. The driver may change both arrays.
                let mut spans = vec![span_of(&[])];
                spans.extend(pieces.iter().map(Binary::span));
                let mut binaries = vec![None];
                binaries.extend(pieces.iter().map(|piece| Some(piece.lend())));
                outputv(data, &mut Vector::lending(&mut spans, &mut binaries, size));
            }
            _ => {}
        });
    }

    /// Gives the result of a callback, or a reference if that has to wait for its turn.
    fn request<'p>(
        &self,
        cx: &'p Context,
        serve: impl for<'h> FnOnce(&Instance, Data, &'h Heap) -> Option<Term<'h>> + Send + 'static,
    ) -> Term<'p> {
        let caller = cx.pid();
        let mut serve = Some(serve);
        if !self.state.lock().backlog.has_requests_of(caller)
            && let Ok(result) = self.strand.try_run(|| self.answer(cx, caller, serve.take()))
        {
            cx.charge(self.state.lock().spent_percent.min(100) * REDUCTIONS_PER_PERCENT);
            return result;
        }
        let (reference, instance) = (Reference::unique(), self.shared());
        let reply = move || {
            with_scratch(|heap| {
                node().send(caller, heap.term((reference, instance.answer(heap, caller, serve))))
            });
        };
        self.in_order(caller, Box::new(reply));
        cx.term(reference)
    }

    fn answer<'h>(
        &self,
        heap: &'h Heap,
        caller: Pid,
        serve: Option<impl FnOnce(&Instance, Data, &'h Heap) -> Option<Term<'h>>>,
    ) -> Term<'h> {
        let serve = serve.filter(|_| !self.is_closing());
        let result = serve.and_then(|serve| self.call_back(Some(caller), |data| serve(self, data, heap))?);
        result.unwrap_or_else(|| atom!(badarg).into())
    }

    /// Runs `action` on the strand, after the caller's own requests but not after those of others.
    fn in_order(&self, caller: Pid, action: Action) {
        if self.state.lock().backlog.has_requests_of(caller) {
            self.submit(caller, Request::Other(action));
        } else {
            self.strand.run(action);
        }
    }
}

/// Reads a reply that is in the driver's room or in a block from `driver_alloc`, which is then freed.
fn with_reply<T>(reply: *mut u8, len: usize, is_freed: bool, read: impl FnOnce(&[u8]) -> T) -> T {
    let result = read(Array::from(reply).first(len));
    if is_freed {
        // SAFETY: the driver has handed the block over.
        unsafe { enif_free(reply) };
    }
    result
}

impl Linked for Face {
    fn command(&self, caller: Pid, data: Term, is_forced: bool) -> Result<usize> {
        let data = if self.0.entry().outputv.is_some() {
            Command::Pieces(pieces_of(data)?)
        } else {
            let mut bytes = Vec::with_capacity(1);
            iodata::append_to(data, &mut bytes)?;
            Command::Flat(bytes)
        };
        let size = data.len();
        if is_forced && !self.0.state.lock().backlog.has_requests_of(caller) {
            let instance = self.0.clone();
            self.0.strand.run(move || instance.output(caller, data));
        } else {
            self.0.submit(caller, Request::Command { data, is_forced });
        }
        Ok(size)
    }

    fn control<'p>(&self, cx: &'p Context, operation: u32, mut request: Vec<u8>) -> Term<'p> {
        self.0.request(cx, move |port, data, heap| {
            let mut room = [0; REPLY_BYTES];
            let (control, offered) = (port.entry().control?, room.as_mut_ptr());
            let mut reply = offered;
            request.reserve(1);
            let len = control(data, operation, request.as_mut_ptr(), request.len(), &mut reply, REPLY_BYTES);
            let (len, is_binary) = (usize::try_from(len).ok()?, port.state.lock().replies_with_binaries);
            Some(match NonNull::new(reply) {
                None => Term::NIL,
                Some(_) if is_binary && reply == offered => heap.binary(room.get(..len)?),
                Some(address) if is_binary => {
                    // SAFETY: with that flag, a reply elsewhere is a binary that the driver hands over.
                    let binary = unsafe { Binary::from_raw(address) };
                    binary.term(heap, binary.span())
                }
                Some(_) => with_reply(reply, len, reply != offered, |bytes| heap.byte_list(bytes, Term::NIL)),
            })
        })
    }

    fn call<'p>(&self, cx: &'p Context, operation: u32, mut request: Vec<u8>) -> Term<'p> {
        self.0.request(cx, move |port, data, heap| {
            let (mut room, mut flags) = ([0; REPLY_BYTES], 0);
            let (call, offered) = (port.entry().call?, room.as_mut_ptr());
            let mut reply = offered;
            let len = call(
                data,
                operation,
                request.as_mut_ptr(),
                request.len(),
                &mut reply,
                REPLY_BYTES,
                &mut flags,
            );
            let (len, is_freed) = (usize::try_from(len).ok()?, reply != offered && flags & KEEPS_BUFFER == 0);
            let decode = |bytes: &[u8]| external::decode(heap, node(), bytes, DecodeOptions::default());
            let (result, _) = with_reply(reply, len, is_freed, decode).ok()?;
            Some(heap.term((Atom::OK, result)))
        })
    }

    fn has_commands_of(&self, caller: Pid) -> bool {
        self.0.state.lock().backlog.has_requests_of(caller) || self.0.strand.is_taken()
    }

    fn after_commands(&self, caller: Pid, action: Action) {
        self.0.in_order(caller, action);
    }

    fn close(&self, port: &Port) {
        self.0.close(Some(port.connected()), !port.was_killed());
    }

    fn has_soft_busy(&self) -> bool {
        self.0.entry().has_soft_busy()
    }

    fn has_own_lock(&self) -> bool {
        self.0.entry().has_port_locks()
    }

    fn queue_size(&self) -> usize {
        self.0.queue.size()
    }

    fn os_pid(&self) -> Option<i64> {
        self.0.state.lock().os_pid
    }

    fn monitored(&self) -> Vec<Pid> {
        self.0.state.lock().events.monitored()
    }
}

#[unsafe(no_mangle)]
extern "C" fn set_busy_port(port: &Instance, is_busy: c_int) {
    port.change_backlog(|backlog| backlog.is_driver_busy = is_busy != 0);
    if is_busy == 0 {
        port.plan_backlog();
    }
}

/// A limit of zero is only read. Once there is no limit, none can be set.
#[unsafe(no_mangle)]
extern "C" fn erl_drv_busy_msgq_limits(port: &Instance, low: Option<&mut usize>, high: Option<&mut usize>) {
    let asked = [low.as_deref(), high.as_deref()].map(|limit| limit.copied().filter(|&limit| limit > 0));
    let limits = port.change_backlog(|Backlog { limits, .. }| {
        *limits = match asked {
            _ if limits.1 == NO_LIMIT || asked.contains(&Some(NO_LIMIT)) => (NO_LIMIT, NO_LIMIT),
            [Some(low), None] => (low, low.max(limits.1)),
            [low, Some(high)] => (low.unwrap_or(limits.0).min(high), high),
            [None, None] => *limits,
        };
        *limits
    });
    [(low, limits.0), (high, limits.1)]
        .into_iter()
        .for_each(|(place, limit)| _ = place.map(|place| *place = limit));
}

#[unsafe(no_mangle)]
extern "C" fn set_port_control_flags(port: &Instance, flags: c_int) {
    port.state.lock().replies_with_binaries = flags & 1 != 0;
}

#[unsafe(no_mangle)]
extern "C" fn get_port_flags(port: &Instance) -> c_int {
    c_int::from(port.settings.is_binary) | c_int::from(port.lines.is_some()) << 1
}

#[unsafe(no_mangle)]
extern "C" fn erl_drv_consume_timeslice(port: &Instance, percent: c_int) -> c_int {
    let spent = &mut port.state.lock().spent_percent;
    *spent += percent.clamp(1, 100) as usize;
    (*spent >= 100).into()
}
