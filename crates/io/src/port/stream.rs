//! The driver of ports that carry bytes over descriptors: `spawn`, `spawn_executable` and `fd`.

use super::child::{self, Child};
use super::framing::{Frame, Framing, Splitter};
use super::options::Options;
use super::output::{Drain, Output};
use super::{Endpoint, Service};
use crate::poller::{READABLE, Watch};
use crate::posix::{Errno, Posix, error_name};
use crate::{sys, tty};
use parking_lot::Mutex;
use purlin_runtime::Port;
use purlin_term::{Heap, Result, Term, atom, iodata};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, OnceLock};

const READ_SIZE: usize = 64 * 1024;
/// The control operation with which `standard_error` asks for the size of its terminal.
const GET_WINDOW_SIZE: u32 = 0x018b_0900 + 100;

pub struct Stream {
    framing: Framing,
    binary: bool,
    eof: bool,
    exit_status: bool,
    pub os_pid: OnceLock<i32>,
    pub output: OnceLock<Arc<Output>>,
    watch: Mutex<Option<Watch>>,
    input: Mutex<Input>,
}

struct Input {
    splitter: Splitter,
    has_ended: bool,
    status: Option<i32>,
}

/// Makes a callback for another thread, which does nothing once the port is closed.
fn callback<T, F: Fn(&Stream, &Port, T)>(port: &Port, action: F) -> impl Fn(T) + use<T, F> {
    let (node, id) = (port.node(), port.id());
    move |argument| {
        if let Some(port) = node.port(id)
            && let Some(Endpoint { service: Service::Stream(stream), .. }) = port.driver()
        {
            action(stream, &port, argument);
        }
    }
}

fn fail(port: &Port, errno: Errno) {
    port.exit(error_name(errno).into());
}

impl Stream {
    pub fn new(options: &Options) -> Stream {
        let &Options { framing, binary, eof, exit_status, .. } = options;
        let input = Mutex::new(Input { splitter: Splitter::new(framing), has_ended: false, status: None });
        let (os_pid, output, watch) = Default::default();
        Stream { framing, binary, eof, exit_status, os_pid, output, watch, input }
    }

    /// Connects the port to a program.
    pub fn attach_child(&self, port: &Port, child: Child, options: &Options) -> Posix<()> {
        self.input.lock().has_ended = child.input.is_none();
        let pid = match child.pid {
            Ok(pid) => pid,
            Err(errno) => {
                self.finish(port, |input| {
                    (input.has_ended, input.status) = (true, Some(errno.raw_os_error()))
                });
                return Ok(());
            }
        };
        self.os_pid.get_or_init(|| pid.as_raw_pid());
        let exited = |stream: &Stream, port: &Port, status| {
            if stream.exit_status {
                stream.finish(port, |input| input.status = Some(status));
            }
        };
        child::reap(port.node(), pid, callback(port, exited))?;
        self.attach(port, child.input, child.output, Drain::Poller, options)
    }

    /// Connects the port to descriptors that are open already, and that stay open after it.
    pub fn attach_descriptors(&self, port: &Port, input: i32, output: i32, options: &Options) -> Posix<()> {
        let input = options.reads.then(|| sys::duplicate(input)).transpose()?;
        let output = options.writes.then(|| sys::duplicate(output)).transpose()?;
        self.attach(port, input, output, Drain::Thread, options)
    }

    fn attach(
        &self,
        port: &Port,
        input: Option<OwnedFd>,
        output: Option<OwnedFd>,
        drain: Drain,
        options: &Options,
    ) -> Posix<()> {
        if let Some(fd) = output {
            let failed = callback(port, |_, port, errno| fail(port, errno));
            self.output.get_or_init(|| Output::new(port, fd, drain, options.busy_limits, failed));
        }
        if let Some(fd) = input.map(Arc::new) {
            let (read, own) = (callback(port, Stream::read), fd.clone());
            // The lock is taken first, so that the handler finds its watch.
            let mut watch = self.watch.lock();
            *watch = Some(Watch::new(port.node(), fd, READABLE, move || read(own.clone()))?);
        }
        if !port.is_open() {
            self.close(port);
        }
        Ok(())
    }

    fn read(&self, port: &Port, fd: Arc<OwnedFd>) {
        let mut input = self.input.lock();
        input.splitter.buffer.reserve(READ_SIZE);
        let result = sys::read_spare(fd.as_fd(), None, READ_SIZE, &mut input.splitter.buffer);
        if let Some(endpoint) = port.driver::<Endpoint>() {
            endpoint.count_input(port, result.unwrap_or(0));
        }
        input.splitter.split(false, |frame| self.deliver(port, frame));
        drop(input);
        match result {
            Ok(0) => {
                self.watch.lock().take();
                self.finish(port, |input| input.has_ended = true);
            }
            Ok(_) | Err(Errno::AGAIN | Errno::INTR) => self.watch.lock().iter().for_each(Watch::arm),
            Err(errno) => fail(port, errno),
        }
    }

    fn deliver(&self, port: &Port, frame: Frame) {
        port.send_with(|heap| {
            let data = match frame {
                Frame::Data(bytes) => self.data(heap, bytes),
                Frame::Line { text, ended: true } => heap.term((atom!(eol), self.data(heap, text))),
                Frame::Line { text, ended: false } => heap.term((atom!(noeol), self.data(heap, text))),
            };
            heap.term((port.id(), (atom!(data), data)))
        });
    }

    fn data<'p>(&self, heap: &'p Heap, bytes: &[u8]) -> Term<'p> {
        if self.binary { heap.binary(bytes) } else { heap.list(bytes.iter().copied()) }
    }

    /// Notes the end of input or of the program. Once all that is awaited has ended, so does the port.
    fn finish(&self, port: &Port, note: impl FnOnce(&mut Input)) {
        let mut input = self.input.lock();
        note(&mut input);
        if !input.has_ended || (self.exit_status && input.status.is_none()) {
            return;
        }
        if let Some(status) = input.status.filter(|_| self.exit_status) {
            port.send_with(|heap| heap.term((port.id(), (atom!(exit_status), status))));
        }
        input.splitter.split(true, |frame| self.deliver(port, frame));
        drop(input);
        if self.eof {
            port.send_with(|heap| heap.term((port.id(), atom!(eof))));
        } else {
            port.exit(atom!(normal).into());
        }
    }

    /// Queues one message, and gives its size.
    pub fn write(&self, port: &Port, data: Term) -> Result<usize> {
        let header_size = self.framing.header_size();
        let mut message = vec![0; header_size];
        iodata::append_to(data, &mut message)?;
        let size = message.len() - header_size;
        match (self.framing.seal(&mut message), self.output.get()) {
            (Ok(()), Some(output)) => output.write(message),
            (Ok(()), None) => fail(port, Errno::BADF),
            (Err(errno), _) => fail(port, errno),
        }
        Ok(size)
    }

    pub fn control(&self, operation: u32) -> Option<Vec<u8>> {
        let fd = self.output.get().filter(|_| operation == GET_WINDOW_SIZE)?.fd()?;
        let (columns, rows) = tty::window_size(fd.as_fd())?;
        Some([columns, rows].map(|cells| u32::from(cells).to_ne_bytes()).concat())
    }

    pub fn close(&self, port: &Port) {
        self.watch.lock().take();
        self.output.get().inspect(|output| output.close(!port.was_killed()));
    }
}
