//! Writing a stream: the queue, senders that wait for it, files and shutting down.

use super::gather::{Message, Tag};
use super::wire::Reader;
use super::{Inet, NEVER, Phase, Socket, deadline_in};
use crate::posix::{Errno, Posix, error_name};
use crate::reactor::{self, OUTPUT};
use crate::sys::{self, net};
use purlin_runtime::Node;
use purlin_runtime::process::with_scratch;
use purlin_term::external::{self, DecodeOptions};
use purlin_term::{Atom, BinaryQueue, Pid, atom};
use std::io::IoSlice;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The bytes of a file that one socket may send before others get a turn.
const FILE_TURN_BYTES: u64 = 4 << 20;

/// A process that waits for `{inet_reply, Port, Status, Tag}`.
pub struct Sender {
    pub caller: Pid,
    pub tag: Tag,
}

#[derive(Default)]
pub struct Output {
    queue: BinaryQueue,
    is_busy: bool,
    /// Those whose data is queued and who get their reply when the port stops being busy, with deadlines.
    senders: Vec<(Sender, i64)>,
    /// Those who want `empty_out_q`.
    subscribers: Vec<Pid>,
    file: Option<Box<File>>,
    /// How to shut down once all is written.
    shutdown: Option<i32>,
    /// The port has ended, and the socket closes once all is written.
    pub is_orphan: bool,
    /// A write has failed where that could not be reported.
    failure: Option<Errno>,
    /// Counts it in `Unwritten` for as long as it has a queue.
    unwritten: Option<&'static Unwritten>,
}

struct File {
    fd: OwnedFd,
    /// The queued bytes that go first.
    preceding: usize,
    offset: u64,
    left: u64,
    sent: u64,
}

/// How many sockets have queued output.
#[derive(Default)]
struct Unwritten(AtomicUsize);

/// Waits until every socket, open or closed, has written what it was given.
pub fn flush_all(node: &Node) {
    let is_needed = || node.state::<Unwritten>().0.load(Relaxed) > 0;
    if is_needed() {
        // A peer in this node will never read again, so it has to close.
        for port in node.ports() {
            Socket::of(&port).inspect(|socket| socket.with(&port, |inet| inet.finish_output()));
        }
        reactor::serve_while(node, is_needed);
    }
}

impl Output {
    pub fn len(&self) -> usize {
        self.queue.len()
    }

    pub fn is_pending(&self) -> bool {
        !self.queue.is_empty() || self.file.is_some()
    }

    fn forget_queue(&mut self) {
        self.queue = BinaryQueue::default();
        self.unwritten.take().inspect(|unwritten| _ = unwritten.0.fetch_sub(1, Relaxed));
    }
}

impl Socket {
    pub fn queue_size(&self) -> usize {
        self.state.lock().output.len()
    }
}

impl Inet<'_> {
    pub(super) fn reply(&self, sender: &Sender, error: Option<Atom>) {
        let (node, port) = (self.port.node(), self.port.id());
        with_scratch(|heap| {
            let status = error.map_or(Atom::OK.into(), |reason| heap.term((Atom::ERROR, reason)));
            let reply = match external::decode(heap, node, &sender.tag, DecodeOptions::default()) {
                Ok((tag, _)) => heap.term((atom!(inet_reply), port, status, tag)),
                Err(_) => heap.term((atom!(inet_reply), port, status)),
            };
            self.port.reply(sender.caller, reply);
        });
    }

    pub(super) fn send(&mut self, sender: Sender, message: &mut Message) {
        if self.state.phase != Phase::Connected {
            let reason = self.state.untold_sender.take().unwrap_or(atom!(enotconn));
            return self.reply(&sender, Some(reason));
        }
        message.prefix_length(self.state.options.header_size());
        self.state.sent.count(message.len());
        let was_pending = self.state.output.is_pending();
        let result =
            if self.state.output.shutdown.is_some() { Err(Errno::PIPE) } else { self.write(message) };
        let timeout = self.state.options.send_timeout;
        match result {
            Err(errno) => {
                self.state.output.senders.push((sender, NEVER));
                self.output_failed(errno);
            }
            Ok(()) if !was_pending || !(self.is_over_high_watermark() || self.state.output.is_busy) => {
                self.reply(&sender, None)
            }
            Ok(()) if timeout == 0 => self.reply(&sender, Some(atom!(timeout))),
            Ok(()) => {
                let deadline = deadline_in(timeout);
                self.begin_busy_spell();
                self.state.output.senders.push((sender, deadline));
                self.set_alarm(deadline);
            }
        }
    }

    /// Sends with no reply, and leaves a failure to the next poll. Returns whether the port is busy.
    pub(super) fn send_quietly(&mut self, message: &Message) -> bool {
        if self.state.phase == Phase::Connected && !self.state.output.is_orphan {
            if let Err(errno) = self.write(message) {
                self.state.output.failure = Some(errno);
                let _ = self.enqueue(message, 0);
                self.state.fd.iter().for_each(|fd| fd.renew());
            }
            if self.state.output.is_pending() && self.is_over_high_watermark() {
                self.begin_busy_spell();
            }
        }
        self.state.output.is_busy
    }

    fn is_over_high_watermark(&self) -> bool {
        self.state.output.len() >= self.state.options.watermarks.high as usize
    }

    fn write(&mut self, message: &Message) -> Posix<()> {
        let mut written = 0;
        if message.len() > 0 && !self.state.output.is_pending() && !self.state.is_ignored {
            let slices = message.slices();
            for batch in slices.chunks(net::MAX_SLICES) {
                let count = net::send(self.fd()?, batch, 0)
                    .or_else(|errno| if errno == Errno::AGAIN { Ok(0) } else { Err(errno) })?;
                written += count;
                if written == message.len() || count < batch.iter().map(|slice| slice.len()).sum() {
                    break;
                }
            }
        }
        if written == message.len() { Ok(()) } else { self.enqueue(message, written) }
    }

    fn enqueue(&mut self, message: &Message, written: usize) -> Posix<()> {
        self.watch(OUTPUT)?;
        let output = &mut self.state.output;
        message.enqueue(written, &mut output.queue);
        if output.unwritten.is_none() {
            output.unwritten.insert(self.port.node().state()).0.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    /// Writes as much of what is pending as the OS takes.
    pub(super) fn flush(&mut self) {
        if self.state.is_ignored {
            return;
        }
        match self.state.output.failure.take().map_or_else(|| self.write_pending(), Err) {
            Ok(()) | Err(Errno::AGAIN) => {}
            Err(errno) => return self.output_failed(errno),
        }
        if self.state.output.len() <= self.state.options.watermarks.low as usize {
            self.release_senders(None);
        }
        if !self.state.output.is_pending() {
            self.state.output.forget_queue();
            self.announce_empty_queue();
            if self.state.output.is_orphan {
                self.close_descriptor();
            } else if let Some(Err(errno)) =
                self.state.output.shutdown.map(|how| net::shutdown(self.fd()?, how))
            {
                self.output_failed(errno);
            }
        }
    }

    fn write_pending(&mut self) -> Posix<()> {
        let (fd, output) = (self.state.fd.as_ref().ok_or(Errno::BADF)?, &mut self.state.output);
        let mut turn = 0;
        while output.is_pending() {
            if let Some(file) = output.file.as_mut().filter(|file| file.preceding == 0) {
                if turn >= FILE_TURN_BYTES {
                    fd.renew();
                    break;
                }
                let limit = file.left.min(FILE_TURN_BYTES) as usize;
                let count = rustix::fs::sendfile(fd, &file.fd, Some(&mut file.offset), limit)? as u64;
                (file.left, file.sent, turn) = (file.left - count, file.sent + count, turn + count);
                if count == 0 || file.left == 0 {
                    let (port, result) = (self.port, (Atom::OK, file.sent as u32, file.sent >> 32));
                    port.send_with(|heap| heap.term((atom!(sendfile), port.id(), result)));
                    output.file = None;
                }
                continue;
            }
            let mut room = output.file.as_ref().map_or(usize::MAX, |file| file.preceding);
            let allowed = output.queue.chunks().take(net::MAX_SLICES).map_while(|chunk| {
                let len = chunk.len().min(room);
                room -= len;
                (len > 0).then(|| IoSlice::new(&chunk[..len]))
            });
            let count = net::send(fd, &allowed.collect::<Vec<_>>(), 0)?;
            output.queue.skip(count);
            output.file.iter_mut().for_each(|file| file.preceding -= count);
        }
        Ok(())
    }

    pub(super) fn send_file(&mut self, request: &mut Reader) -> Posix<()> {
        if self.state.output.file.is_some() {
            return Err(Errno::INVAL);
        }
        let fd = sys::duplicate(i32::from_ne_bytes(request.array()?))?;
        let (offset, left) = (u64::from_be_bytes(request.array()?), u64::from_be_bytes(request.array()?));
        self.watch(OUTPUT)?;
        self.state.output.file =
            Some(Box::new(File { fd, preceding: self.state.output.len(), offset, left, sent: 0 }));
        self.flush();
        Ok(())
    }

    pub(super) fn shut_down(&mut self, how: i32) -> Posix<()> {
        if how == libc::SHUT_RD || !self.state.output.is_pending() {
            return net::shutdown(self.fd()?, how);
        }
        self.state.output.shutdown.get_or_insert(how);
        Ok(())
    }

    /// The size of the queue. Unless that is zero, `caller` is told when it is.
    pub(super) fn subscribe(&mut self, caller: Pid) -> usize {
        let output = &mut self.state.output;
        if output.len() > 0 {
            output.subscribers.push(caller);
        }
        output.len()
    }

    fn announce_empty_queue(&mut self) {
        for subscriber in std::mem::take(&mut self.state.output.subscribers) {
            self.port.node().send_with(subscriber, |heap| heap.term((atom!(empty_out_q), self.port.id())));
        }
    }

    /// Answers those who wait for the queue, and makes the port no longer busy.
    fn release_senders(&mut self, error: Option<Atom>) {
        for (sender, _) in std::mem::take(&mut self.state.output.senders) {
            self.reply(&sender, error);
        }
        self.end_busy_spell();
    }

    fn begin_busy_spell(&mut self) {
        if !std::mem::replace(&mut self.state.output.is_busy, true) {
            self.port.set_busy(true);
        }
    }

    fn end_busy_spell(&mut self) {
        if std::mem::take(&mut self.state.output.is_busy) {
            self.state.diversion.iter_mut().for_each(|diversion| diversion.has_drained = true);
            self.port.set_busy(false);
        }
    }

    /// Times out the senders that are overdue, and gives the next deadline.
    pub(super) fn expire_senders(&mut self, now: i64) -> i64 {
        let overdue: Vec<_> =
            self.state.output.senders.extract_if(.., |(_, deadline)| *deadline <= now).collect();
        if !overdue.is_empty() {
            overdue.iter().for_each(|(sender, _)| self.reply(sender, Some(atom!(timeout))));
            self.end_busy_spell();
            if self.state.options.closes_on_send_timeout {
                self.fail_requests(atom!(closed));
                self.close_descriptor();
            }
        }
        self.state.output.senders.iter().map(|(_, deadline)| *deadline).fold(NEVER, i64::min)
    }

    fn abort_file(&mut self, errno: Errno) -> bool {
        let is_closed = matches!(errno, Errno::CONNRESET | Errno::NOTCONN | Errno::PIPE);
        let (port, reason) = (self.port, if is_closed { atom!(closed) } else { error_name(errno) });
        let tell = |_| port.send_with(|heap| heap.term((atom!(sendfile), port.id(), (Atom::ERROR, reason))));
        self.state.output.file.take().map(tell).is_some()
    }

    /// The input has ended: fails whoever waits to send, and returns whether anyone did.
    pub(super) fn abort_senders(&mut self, errno: Errno) -> bool {
        let (had_file, had_senders) = (self.abort_file(errno), !self.state.output.senders.is_empty());
        if had_senders {
            self.discard_output();
        }
        had_file || had_senders
    }

    pub(super) fn discard_output(&mut self) {
        self.abort_file(Errno::NOTCONN);
        self.state.output.forget_queue();
        self.state.output.shutdown = None;
        self.release_senders(Some(atom!(closed)));
        self.announce_empty_queue();
    }

    fn output_failed(&mut self, errno: Errno) {
        // Linux reports a reset only once, and a broken pipe from then on.
        let reset = (errno == Errno::CONNRESET && self.state.options.shows_reset).then(|| atom!(econnreset));
        let reason = reset.unwrap_or(atom!(closed));
        let has_listener = self.abort_file(errno) || !self.state.output.senders.is_empty();
        if self.is_active() {
            self.announce_close(reset);
            self.state.exit = self.state.options.exits_on_close.then(|| atom!(normal));
        } else {
            self.fail_requests(atom!(closed));
            self.state.untold_receiver = Some(reason);
            if !has_listener {
                self.state.untold_sender = Some(reason);
            }
        }
        self.release_senders(Some(reason));
        self.close_descriptor();
    }

    /// The port has ended: closes the socket now, or once its queue is written.
    pub(super) fn finish_output(&mut self) {
        let state = &mut *self.state;
        state.options.active = super::Active::No;
        state.output.is_orphan = true;
        if state.output.len() == 0
            || state.output.file.is_some()
            || state.is_ignored
            || self.port.was_killed()
            || state.options.linger == Some(0)
        {
            self.close_descriptor();
        } else {
            self.release_senders(Some(atom!(closed)));
        }
    }
}
