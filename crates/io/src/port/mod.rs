//! Opening ports, and what is behind them.

mod child;
mod framing;
pub mod inet;
pub mod linked;
mod operations;
mod options;
mod output;
mod ram_file;
mod stream;
mod trace_file;

pub use child::is_foreign_child;
pub use output::flush_all;

use crate::posix::{Posix, error_name};
use options::{Options, c_string};
use parking_lot::Mutex;
use purlin_runtime::{Action, Context, Driver, Port, Stored, Traffic, bif};
use purlin_term::{Atom, Pid, Result, Term, atom};
use std::ffi::CString;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use stream::Stream;
use trace_file::TraceFile;

/// The drivers that are built in.
pub const DRIVERS: [&str; 4] = ["tcp_inet", "udp_inet", "ram_file_drv", trace_file::NAME];

/// What every port has.
struct Endpoint {
    name: Vec<u8>,
    parallelism: bool,
    /// From `port_set_data/2`.
    data: Mutex<Stored>,
    input_bytes: AtomicU64,
    output_bytes: AtomicU64,
    service: Service,
}

enum Service {
    RamFile(Box<ram_file::RamFile>),
    Stream(Box<Stream>),
    Inet(Box<inet::Socket>),
    TraceFile(Box<TraceFile>),
    Linked(Box<dyn linked::Linked>),
}

/// The first argument of `open_port/2`.
enum Target {
    Driver(CString),
    Command(CString),
    Executable(CString),
    Descriptors(i32, i32),
}

impl Endpoint {
    fn new(name: Vec<u8>, parallelism: bool, service: Service) -> Endpoint {
        let (data, input_bytes, output_bytes) = (Mutex::new(Atom::UNDEFINED.into()), 0.into(), 0.into());
        Endpoint { name, parallelism, data, input_bytes, output_bytes, service }
    }

    fn socket(&self) -> Option<&inet::Socket> {
        if let Service::Inet(socket) = &self.service { Some(socket) } else { None }
    }

    fn stream(&self) -> Option<&Stream> {
        if let Service::Stream(stream) = &self.service { Some(stream) } else { None }
    }

    fn trace_file(&self) -> Option<&TraceFile> {
        if let Service::TraceFile(file) = &self.service { Some(file) } else { None }
    }

    fn linked(&self) -> Option<&dyn linked::Linked> {
        if let Service::Linked(linked) = &self.service { Some(&**linked) } else { None }
    }

    fn output(&self) -> Option<&output::Output> {
        Some(self.stream()?.output.get()?)
    }

    fn count_input(&self, port: &Port, bytes: usize) {
        self.input_bytes.fetch_add(bytes as u64, Relaxed);
        port.node().state::<Traffic>().input.fetch_add(bytes as u64, Relaxed);
    }

    fn count_output(&self, port: &Port, bytes: usize) {
        self.output_bytes.fetch_add(bytes as u64, Relaxed);
        port.node().state::<Traffic>().output.fetch_add(bytes as u64, Relaxed);
    }
}

fn count_output(port: &Port, bytes: usize) {
    port.driver::<Endpoint>().inspect(|endpoint| endpoint.count_output(port, bytes));
}

impl Driver for Endpoint {
    fn command(&self, port: &Port, caller: Pid, data: Term) -> Result<()> {
        let bytes = match &self.service {
            Service::RamFile(file) => file.command(port, &purlin_term::iodata::to_bytes(data)?)?,
            Service::Stream(stream) => stream.write(port, data)?,
            Service::Inet(socket) => socket.command(port, caller, data)?,
            Service::TraceFile(file) => file.write(port, data)?,
            Service::Linked(linked) => linked.command(caller, data, false)?,
        };
        self.count_output(port, bytes);
        Ok(())
    }

    fn after_commands(&self, caller: Pid, action: Action) {
        match self.linked() {
            Some(linked) => linked.after_commands(caller, action),
            None => action(),
        }
    }

    fn close(&self, port: &Port) {
        self.socket().inspect(|socket| socket.close(port));
        self.stream().inspect(|stream| stream.close(port));
        self.linked().inspect(|linked| linked.close(port));
        self.trace_file().inspect(|file| file.close());
    }
}

impl Target {
    fn parse(cx: &Context, target: Term, options: &Options) -> Option<Target> {
        let (kind, rest) = target.as_tuple()?.split_first()?;
        let target = match (kind.atom_name()?, rest) {
            ("fd", &[input, output]) => Target::Descriptors(input.decode().ok()?, output.decode().ok()?),
            (kind, &[name]) => {
                let name = c_string(cx, name).filter(|name| !name.is_empty())?;
                let first_word = name.to_bytes().split(|&byte| byte == b' ').next()?;
                let is_driver = DRIVERS.iter().any(|driver| driver.as_bytes() == first_word);
                match kind {
                    "spawn" | "spawn_driver" if is_driver => Target::Driver(name),
                    "spawn" => Target::Command(name),
                    "spawn_executable" => Target::Executable(name),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let has_arguments = options.args.is_some() || options.arg0.is_some();
        match target {
            Target::Executable(_) => Some(target),
            Target::Descriptors(..) if options.exit_status => None,
            _ => (!has_arguments).then_some(target),
        }
    }

    fn endpoint(&self, options: &Options, release: &purlin_runtime::Release) -> Endpoint {
        let name = match self {
            Target::Driver(name) | Target::Command(name) | Target::Executable(name) => name.to_bytes().into(),
            Target::Descriptors(input, output) => format!("{input}/{output}").into_bytes(),
        };
        let service = match self {
            Target::Driver(_) if name.starts_with(b"ram") => {
                Service::RamFile(Box::new(ram_file::RamFile::new(options.binary)))
            }
            Target::Driver(_) if name.starts_with(trace_file::NAME.as_bytes()) => {
                Service::TraceFile(Box::default())
            }
            Target::Driver(_) => {
                Service::Inet(Box::new(inet::Socket::new(name.starts_with(b"udp"), release)))
            }
            _ => Service::Stream(Box::new(Stream::new(options))),
        };
        Endpoint::new(name, options.parallelism, service)
    }

    fn connect(&self, cx: &Context, port: &Port, options: &Options) -> Posix<()> {
        if let (Target::Driver(command), Some(file)) = (self, port.driver().and_then(Endpoint::trace_file)) {
            return cx.blocking(|| file.open(command.to_bytes()));
        }
        let Some(stream) = port.driver().and_then(Endpoint::stream) else { return Ok(()) };
        let node = cx.node();
        let child = match self {
            Target::Driver(_) => return Ok(()),
            Target::Descriptors(input, output) => {
                return stream.attach_descriptors(port, *input, *output, options);
            }
            Target::Command(command) => cx.blocking(|| child::shell(node, command, options)),
            Target::Executable(path) => cx.blocking(|| child::executable(node, path, options)),
        };
        stream.attach_child(port, child?, options)
    }
}

/// The port, or the reason for `erlang:open_port/2` to raise.
#[bif(erts_internal:open_port/2, effect = Control, needs = Os)]
fn open_port<'p>(cx: &'p Context, target: Term<'p>, settings: Term<'p>) -> Result<Term<'p>> {
    let Some(options) = Options::parse(cx, settings) else { return Ok(atom!(badopt).into()) };
    if let Some(result) = linked::open(cx, target, &options) {
        return Ok(result);
    }
    let Some(target) = Target::parse(cx, target, &options) else { return Ok(atom!(badarg).into()) };
    let Ok(port) = cx.open_port(target.endpoint(&options, cx.node().config.release)) else {
        return Ok(atom!(system_limit).into());
    };
    port.driver::<Endpoint>().inspect(|endpoint| port.trace_open(&endpoint.name));
    if let Err(errno) = target.connect(cx, &port, &options) {
        cx.node().unlink(cx.pid().into(), port.id().into());
        port.exit(atom!(normal).into());
        return Ok(error_name(errno).into());
    }
    Ok(port.id().into())
}
