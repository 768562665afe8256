//! Reads the external format.
//!
//! Tuples, lists and small maps are allocated first and read into place. Their sizes are checked against
//! the input's, so a false one allocates no more than a true one could. What lies too deep for the
//! native stack is built once its parts have been read, as are the other containers.

use super::input::Input;
use super::small_maps::Shapes;
use super::{VERSION, build, local_checksum, tag};
use crate::NATIVE_DEPTH;
use crate::layout::{MAX_FLAT_MAP, MAX_TUPLE_ARITY};
use crate::{Atom, Bits, Callee, Error, Heap, Host, NodeName, RecordDefinition, Result, Term};
use flate2::{Decompress, FlushDecompress, Status};

const BYTES_PER_REDUCTION: usize = 64;

/// How to decode.
#[derive(Clone, Copy, Default)]
pub struct DecodeOptions<'p> {
    /// Refuses to make new atoms.
    pub safe: bool,
    /// The binary that holds the input. A binary in the term that makes up nearly all of it is not copied.
    pub source: Option<Bits<'p>>,
    /// The atoms that the input may refer to by position.
    pub cached: &'p [Atom],
}

/// The term at the start of `bytes`, and how many bytes it took. Bad input is a `Badarg`.
#[inline]
pub fn decode<'p>(
    heap: &'p Heap,
    host: &dyn Host,
    bytes: &[u8],
    options: DecodeOptions<'p>,
) -> Result<(Term<'p>, usize)> {
    let read = |body: &[u8]| {
        let mut input = Input(body);
        let term = decode_bare(heap, host, &mut input, options)?;
        let used = body.len() - input.0.len();
        heap.charge(used / BYTES_PER_REDUCTION);
        Ok((term, used))
    };
    match bytes {
        [VERSION, tag::COMPRESSED, rest @ ..] => {
            let mut input = Input(rest);
            let body = inflate(&mut input)?;
            Ok((read(&body)?.0, bytes.len() - input.0.len()))
        }
        [VERSION, body @ ..] => read(body).map(|(term, used)| (term, 1 + used)),
        _ => Err(Error::Badarg),
    }
}

/// Reads a term that has no version byte.
#[inline]
pub fn decode_bare<'p>(
    heap: &'p Heap,
    host: &dyn Host,
    input: &mut Input,
    options: DecodeOptions<'p>,
) -> Result<Term<'p>> {
    let mut decoder = Decoder {
        heap,
        host,
        options,
        input: Input(input.0),
        unclaimed: input.0.len(),
        open_locals: 0,
        this_node: None,
        shapes: Shapes::default(),
        values: Vec::new(),
    };
    let term = decoder.term(NATIVE_DEPTH).or(Err(Error::Badarg))?;
    input.bytes(input.0.len() - decoder.input.0.len())?;
    Ok(term)
}

fn inflate(input: &mut Input) -> Result<Vec<u8>> {
    let len = input.length::<4>()?;
    let mut stream = Decompress::new(true);
    let mut body = Vec::new();
    loop {
        // Room follows what has really arrived. One spare byte shows a stream that is too long.
        body.reserve_exact((len + 1 - body.len()).min(body.len().max(input.0.len() * 8 + 1)));
        let unread = &input.0[stream.total_in() as usize..];
        match stream.decompress_vec(unread, &mut body, FlushDecompress::None) {
            Ok(Status::StreamEnd) if body.len() == len => break,
            Ok(Status::Ok) if body.len() <= len => {}
            _ => return Err(Error::Badarg),
        }
    }
    input.bytes(stream.total_in() as usize)?;
    Ok(body)
}

pub(super) struct Decoder<'a, 'p> {
    pub heap: &'p Heap,
    pub host: &'a dyn Host,
    pub options: DecodeOptions<'p>,
    pub input: Input<'a>,
    /// How many more parts containers may say that they have. Each takes at least a byte.
    unclaimed: usize,
    /// Inside a `local` encoding, nil stands for this node's name.
    pub open_locals: usize,
    pub this_node: Option<NodeName>,
    pub shapes: Shapes<'a, 'p>,
    /// The parts so far of the containers that are `Open`.
    values: Vec<Term<'p>>,
}

/// A container whose parts are being read.
#[derive(Clone, Copy)]
struct Open<'a> {
    container: Container<'a>,
    /// Where its parts lie on the stack of values.
    start: usize,
    end: usize,
}

#[derive(Clone, Copy)]
enum Container<'a> {
    Tuple,
    /// The elements, then the tail.
    List,
    /// Keys and values in turn.
    Map,
    Fun(&'static Callee),
    /// The definition is the first part, and is read at once.
    Record,
    /// Holds the input from the checksum on.
    Local(&'a [u8]),
}

impl<'a, 'p> Decoder<'a, 'p> {
    #[inline(never)]
    pub fn term(&mut self, depth: u32) -> Result<Term<'p>> {
        self.with_input(
            #[inline(always)]
            |this, input| this.part(input, depth),
        )
    }

    /// Lends the input as a local variable, which can stay in registers.
    #[inline(always)]
    fn with_input(
        &mut self,
        read: impl FnOnce(&mut Self, &mut Input<'a>) -> Result<Term<'p>>,
    ) -> Result<Term<'p>> {
        let mut input = Input(self.input.0);
        let term = read(self, &mut input)?;
        self.input = input;
        Ok(term)
    }

    /// Reads a term from the lent `input`.
    #[inline(always)]
    pub fn part(&mut self, input: &mut Input<'a>, depth: u32) -> Result<Term<'p>> {
        let whole = input.0;
        let term = match input.u8()? {
            tag::BYTE => return Ok(Term::small(input.u8()?.into())),
            tag::INTEGER => return Ok(Term::small(i32::from_be_bytes(input.array()?).into())),
            tag::NIL => return Ok(Term::NIL),
            tag::FLOAT => {
                let value = f64::from_be_bytes(input.array()?);
                return value.is_finite().then(|| self.heap.float(value)).ok_or(Error::Badarg);
            }
            tag::CACHED_ATOM => return self.cached(input.u8()?).map(Term::from),
            tag::SMALL_ATOM => return self.named(input.counted::<1>()?).map(Term::from),
            tag::STRING => return Ok(self.heap.byte_list(input.counted::<2>()?, Term::NIL)),
            tag::BINARY => {
                let len = input.length::<4>()?;
                let (short, bytes) = (build::short_binary(self.heap, input.0, len), input.bytes(len)?);
                return Ok(short.unwrap_or_else(|| self.binary(bytes)));
            }
            tag::SMALL_BIG
                if let [len @ 1..=16, sign, ref rest @ ..] = *input.0
                    && let Some(front) = rest.first_chunk() =>
            {
                input.bytes(2 + usize::from(len))?;
                return Ok(self.short_integer(sign != 0, front, len));
            }
            tag::SMALL_TUPLE if depth > 0 => {
                let arity = input.length::<1>()?;
                self.input.0 = input.0;
                self.tuple(arity, depth - 1)
            }
            _ => {
                self.input.0 = whole;
                self.other(depth)
            }
        };
        input.0 = self.input.0;
        term
    }

    #[inline(always)]
    fn claim(&mut self, parts: usize) -> Result<()> {
        self.unclaimed = self.unclaimed.checked_sub(parts).ok_or(Error::Badarg)?;
        Ok(())
    }

    #[inline(never)]
    fn tuple(&mut self, arity: usize, depth: u32) -> Result<Term<'p>> {
        self.claim(arity)?;
        self.with_input(|this, input| {
            build::tuple(
                this.heap,
                arity,
                #[inline(always)]
                || this.part(input, depth),
            )
        })
    }

    #[inline(never)]
    fn list(&mut self, len: usize, depth: u32) -> Result<Term<'p>> {
        self.claim(len)?;
        self.with_input(|this, input| {
            build::list(
                this.heap,
                len,
                #[inline(always)]
                || this.part(input, depth),
            )
        })
    }

    #[inline(never)]
    fn other(&mut self, depth: u32) -> Result<Term<'p>> {
        let tag = self.input.u8()?;
        match tag {
            tag::LIST | tag::MAP | tag::TUPLE if depth > 0 => {
                let mut input = Input(self.input.0);
                let len = input.length::<4>()?;
                let read = match tag {
                    tag::LIST => Self::list,
                    tag::MAP if len <= MAX_FLAT_MAP => Self::small_map,
                    tag::TUPLE if len <= MAX_TUPLE_ARITY => Self::tuple,
                    _ => return self.gathered(tag, depth),
                };
                self.input = input;
                read(self, len, depth - 1)
            }
            _ if is_container(tag) => self.gathered(tag, depth),
            tag::SMALL_BIG | tag::BIG => self.big(tag),
            tag::PID => self.identifier(tag::PID),
            tag::REFERENCE => self.identifier(tag::REFERENCE),
            _ => self.rare(tag),
        }
    }

    /// Reads a container after its tag, by way of the stack of values.
    #[inline(never)]
    fn gathered(&mut self, tag: u8, depth: u32) -> Result<Term<'p>> {
        let (mut open, mut outer) = (self.open(tag)?, Vec::new());
        loop {
            while self.values.len() < open.end {
                match *self.input.0 {
                    [tag, ref rest @ ..] if depth == 0 && is_container(tag) => {
                        self.input.0 = rest;
                        outer.push(std::mem::replace(&mut open, self.open(tag)?));
                    }
                    _ => {
                        let term = self.term(depth.saturating_sub(1))?;
                        self.values.push(term);
                    }
                }
            }
            let term = self.close(open)?;
            self.values.truncate(open.start);
            let Some(parent) = outer.pop() else { return Ok(term) };
            self.values.push(term);
            open = parent;
        }
    }

    #[inline(always)]
    fn open(&mut self, tag: u8) -> Result<Open<'a>> {
        let (input, start) = (&mut self.input, self.values.len());
        let (container, parts) = match tag {
            tag::SMALL_TUPLE => (Container::Tuple, input.length::<1>()?),
            tag::TUPLE => (Container::Tuple, input.length::<4>()?),
            tag::LIST => (Container::List, input.length::<4>()? + 1),
            tag::MAP => (Container::Map, input.length::<4>()? * 2),
            tag::RECORD if self.host.has_native_records() => {
                let size = input.length::<4>()?;
                let definition = self.record_definition(size)?;
                self.values.push(definition.term());
                (Container::Record, 1 + size)
            }
            tag::LAMBDA => self.lambda().map(|(callee, free)| (Container::Fun(callee), free))?,
            tag::LOCAL => {
                let container = Container::Local(input.0);
                input.u32()?;
                self.open_locals += 1;
                (container, 1)
            }
            _ => return Err(Error::Badarg),
        };
        Ok(Open { container, start, end: start + parts })
    }

    #[inline(always)]
    fn close(&mut self, open: Open) -> Result<Term<'p>> {
        let (heap, parts) = (self.heap, &self.values[open.start..]);
        match (open.container, parts) {
            (Container::Tuple, _) if parts.len() <= MAX_TUPLE_ARITY => Ok(heap.tuple(parts)),
            (Container::List, [elements @ .., tail]) => Ok(heap.list_with_tail(elements, *tail)),
            (Container::Map, _) => {
                let (pairs, _) = parts.as_chunks();
                let map = heap.map(pairs.iter().map(|&[key, value]| (key, value)));
                (map.len() == pairs.len()).then_some(map.term()).ok_or(Error::Badarg)
            }
            (Container::Record, [definition, values @ ..]) => {
                Ok(heap.record(RecordDefinition::from_term(*definition).ok_or(Error::Badarg)?, values))
            }
            (Container::Fun(callee), _) => Ok(heap.fun(callee, parts)),
            // Only the outermost is checked, which covers the others and keeps the time linear.
            (Container::Local(bytes), &[term]) => {
                self.open_locals -= 1;
                let mut read = Input(&bytes[..bytes.len() - self.input.0.len()]);
                (self.open_locals > 0 || read.u32()? == local_checksum(read.0))
                    .then_some(term)
                    .ok_or(Error::Badarg)
            }
            _ => Err(Error::Badarg),
        }
    }
}

#[inline(always)]
fn is_container(tag: u8) -> bool {
    matches!(
        tag,
        tag::SMALL_TUPLE | tag::TUPLE | tag::LIST | tag::MAP | tag::RECORD | tag::LAMBDA | tag::LOCAL
    )
}
