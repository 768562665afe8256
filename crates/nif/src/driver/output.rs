//! Data from a driver to its port's owner.

use super::binary::{Binary, Lent, Vector};
use super::instance::Instance;
use super::status;
use crate::abi::Array;
use crate::queues::{bytes_in, span_of};
use libc::iovec;
use purlin_io::linked::{self, Frame};
use purlin_runtime::process::with_scratch;
use purlin_term::{Heap, Term, atom};
use std::ffi::c_int;

/// Bytes, with the binary that they can be shared from.
pub type Part<'a> = (iovec, Option<&'a Binary>);

impl Instance {
    fn send_data(&self, build: impl for<'p> FnOnce(&'p Heap) -> Term<'p>) -> bool {
        with_scratch(|heap| self.send(None, heap.term((self.term(), (atom!(data), build(heap)))))).is_some()
    }

    /// The header as a list, and then the parts. In binary mode the last one is the list's tail.
    fn data<'p>(&self, heap: &'p Heap, header: &[u8], parts: &[Part]) -> Term<'p> {
        let body = parts.iter().rev().fold(Term::NIL, |tail, &(span, binary)| {
            if !self.settings.is_binary {
                return heap.byte_list(bytes_in(&span), tail);
            }
            let part = binary.map_or_else(|| heap.binary(bytes_in(&span)), |binary| binary.term(heap, span));
            if tail.is_nil() { part } else { heap.cons(part, tail) }
        });
        heap.byte_list(header, body)
    }

    fn deliver(&self, header: &[u8], parts: &[Part]) -> c_int {
        let size = header.len() + parts.iter().map(|(span, _)| span.iov_len).sum::<usize>();
        self.port().inspect(|port| linked::count_input(port, size));
        status(self.send_data(|heap| self.data(heap, header, parts)) || !self.has_stopped())
    }

    /// Sends the lines that `bytes` complete, if the port has the `line` option.
    pub fn deliver_lines(&self, header: &[u8], bytes: &[u8], at_end: bool) {
        let Some((lines, port)) = self.lines.as_ref().zip(self.port()) else { return };
        linked::count_input(&port, header.len() + bytes.len());
        let mut lines = lines.lock();
        lines.buffer.extend_from_slice(bytes);
        lines.split(at_end, |frame| {
            let Frame::Line { text, ended } = frame else { return };
            let tag = if ended { atom!(eol) } else { atom!(noeol) };
            self.send_data(|heap| heap.term((tag, self.data(heap, header, &[(span_of(text), None)]))));
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn driver_output(port: &Instance, bytes: Array<u8>, len: usize) -> c_int {
    driver_output2(port, Array::from(std::ptr::null_mut()), 0, bytes, len)
}

#[unsafe(no_mangle)]
extern "C" fn driver_output2(
    port: &Instance,
    header: Array<u8>,
    header_len: usize,
    bytes: Array<u8>,
    len: usize,
) -> c_int {
    let header = header.first(header_len);
    if port.lines.is_some() {
        port.deliver_lines(header, bytes.first(len), false);
        return 0;
    }
    port.deliver(header, (!bytes.is_null()).then(|| (span_of(bytes.first(len)), None)).as_slice())
}

#[unsafe(no_mangle)]
extern "C" fn driver_output_binary(
    port: &Instance,
    header: Array<u8>,
    header_len: usize,
    binary: Lent,
    offset: usize,
    len: usize,
) -> c_int {
    binary
        .part(offset, len)
        .map_or(-1, |span| port.deliver(header.first(header_len), &[(span, Some(&binary))]))
}

#[unsafe(no_mangle)]
extern "C" fn driver_outputv(
    port: &Instance,
    header: Array<u8>,
    header_len: usize,
    vector: &Vector,
    skipped: usize,
) -> c_int {
    port.deliver(header.first(header_len), &Vec::from_iter(vector.parts(skipped)))
}
