//! Terms that a driver describes as an array of words, in postfix order.

use super::binary::{Binary, Lent};
use super::instance::{Instance, atom_of};
use crate::abi::{Array, CTerm, Text};
use crate::node;
use purlin_runtime::process::with_scratch;
use purlin_term::external::{self, DecodeOptions};
use purlin_term::{Heap, Term};
use std::ffi::c_int;
use std::ptr::{NonNull, with_exposed_provenance_mut};

const NIL: usize = 1;
const ATOM: usize = 2;
const INT: usize = 3;
const PORT: usize = 4;
const BINARY: usize = 5;
const STRING: usize = 6;
const TUPLE: usize = 7;
const LIST: usize = 8;
const STRING_CONS: usize = 9;
const PID: usize = 10;
const FLOAT: usize = 11;
const EXTERNAL: usize = 12;
const UINT: usize = 13;
const BYTES: usize = 14;
const INT64: usize = 15;
const UINT64: usize = 16;
const MAP: usize = 17;

#[unsafe(no_mangle)]
#[allow(non_upper_case_globals)]
static driver_term_nil: CTerm = CTerm::NIL;

struct Words<'a>(&'a [usize]);

impl Words<'_> {
    fn next(&mut self) -> Option<usize> {
        self.0.split_off_first().copied()
    }

    /// The term from a function such as `driver_mk_atom`. Anything else is refused before it is followed.
    fn immediate(&mut self) -> Option<Term<'static>> {
        CTerm::from_bits(self.next()? as u64).get().as_immediate()
    }

    fn pointed<T: Copy>(&mut self) -> Option<T> {
        // SAFETY: the driver says that there is a `T` there.
        NonNull::new(with_exposed_provenance_mut::<T>(self.next()?)).map(|at| unsafe { at.read_unaligned() })
    }

    fn bytes<'a>(&mut self) -> Option<&'a [u8]> {
        let (start, len) = (Array::from(with_exposed_provenance_mut(self.next()?)), self.next()?);
        (len == 0 || (!start.is_null() && isize::try_from(len).is_ok())).then(|| start.first(len))
    }
}

/// Nothing if the words do not describe exactly one term.
fn build<'p>(heap: &'p Heap, mut words: Words) -> Option<Term<'p>> {
    let mut stack: Vec<Term<'p>> = Vec::new();
    while let Some(kind) = words.next() {
        let term = match kind {
            NIL => Term::NIL,
            ATOM => words.immediate().filter(|term| term.is_atom())?,
            PORT => words.immediate().filter(|term| term.is_port())?,
            PID => words.immediate().filter(|term| term.is_pid())?,
            INT => heap.term(words.next()? as i64),
            UINT => heap.term(words.next()?),
            INT64 => heap.term(words.pointed::<i64>()?),
            UINT64 => heap.term(words.pointed::<u64>()?),
            FLOAT => heap.float(words.pointed::<f64>().filter(|value| value.is_finite())?),
            STRING => heap.byte_list(words.bytes()?, Term::NIL),
            STRING_CONS => heap.byte_list(words.bytes()?, stack.pop()?),
            BYTES => heap.binary(words.bytes()?),
            EXTERNAL => external::decode(heap, node(), words.bytes()?, DecodeOptions::default()).ok()?.0,
            BINARY => {
                let address = NonNull::new(with_exposed_provenance_mut(words.next()?))?;
                // SAFETY: the driver says that it is a binary, and keeps its count.
                let binary = Lent::new(unsafe { Binary::from_raw(address) });
                let (len, offset) = (words.next()?, words.next()?);
                binary.term(heap, binary.part(offset, len)?)
            }
            TUPLE | LIST | MAP => {
                let count = words.next()?.checked_mul(if kind == MAP { 2 } else { 1 })?;
                let start = stack.len().checked_sub(count)?;
                let term = compound(heap, kind, &stack[start..])?;
                stack.truncate(start);
                term
            }
            _ => return None,
        };
        stack.push(term);
    }
    stack.pop().filter(|_| stack.is_empty())
}

fn compound<'p>(heap: &'p Heap, kind: usize, parts: &[Term<'p>]) -> Option<Term<'p>> {
    match kind {
        TUPLE => Some(heap.tuple(parts)),
        LIST => parts.split_last().map(|(&tail, elements)| heap.list_with_tail(elements, tail)),
        _ => {
            let map = heap.map(parts.chunks(2).map(|pair| (pair[0], pair[1])));
            (2 * map.len() == parts.len()).then(|| map.term())
        }
    }
}

/// Gives 1 if it is sent, 0 if the receiver is gone, and -1 for a bad term or port.
fn send(port: Term, to: Option<CTerm>, words: &Array<usize>, count: c_int) -> c_int {
    with_scratch(|heap| {
        let message = build(heap, Words(words.first(count.try_into().ok()?)))?;
        let to = match to.map(CTerm::pid) {
            Some(None) => return Some(false),
            to => to.flatten(),
        };
        match node().port(port.as_port()?) {
            Some(open) => Some(open.send_to(to.unwrap_or(open.connected()), message)),
            None => Instance::stopping(port)?.send(to, message),
        }
    })
    .map_or(-1, c_int::from)
}

#[unsafe(no_mangle)]
extern "C" fn erl_drv_output_term(port: CTerm, words: Array<usize>, count: c_int) -> c_int {
    send(port.get(), None, &words, count)
}

#[unsafe(no_mangle)]
extern "C" fn erl_drv_send_term(port: CTerm, to: CTerm, words: Array<usize>, count: c_int) -> c_int {
    send(port.get(), Some(to), &words, count)
}

#[unsafe(no_mangle)]
extern "C" fn driver_output_term(port: &Instance, words: Array<usize>, count: c_int) -> c_int {
    send(port.term(), None, &words, count)
}

#[unsafe(no_mangle)]
extern "C" fn driver_send_term(port: &Instance, to: CTerm, words: Array<usize>, count: c_int) -> c_int {
    send(port.term(), Some(to), &words, count)
}

#[unsafe(no_mangle)]
extern "C" fn driver_mk_atom(name: Text) -> CTerm {
    atom_of(name).map_or(CTerm::NONE, |atom| Term::from(atom).into())
}

#[unsafe(no_mangle)]
extern "C" fn driver_mk_term_nil() -> CTerm {
    driver_term_nil
}
