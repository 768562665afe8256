//! Reads the external format. A container is built once its parts have been read, so no length in
//! the input decides how much is allocated.

use super::identifier::FIRST_NUMBER_BITS;
use super::input::Input;
use super::{FLOAT_TEXT_BYTES, Identifier, VERSION, local_checksum, tag};
use crate::layout::MAX_TUPLE_ARITY;
use crate::{
    Atom, Callee, Error, ExternalKind, Heap, Host, Lambda, NodeName, RecordDefinition, Result, Term, number,
};
use flate2::{Decompress, FlushDecompress, Status};
use smallvec::SmallVec;

/// The largest creation that the tags with a one-byte creation allow.
const MAX_OLD_CREATION: u8 = 3;
const RECENT_ATOMS: usize = 32;
const BYTES_PER_REDUCTION: usize = 64;

/// How to decode.
#[derive(Clone, Copy, Default)]
pub struct DecodeOptions {
    /// Refuses to make new atoms.
    pub safe: bool,
}

/// The term at the start of `bytes`, and how many bytes it took. Bad input is a `Badarg`.
pub fn decode<'p>(
    heap: &'p Heap,
    host: &dyn Host,
    bytes: &[u8],
    options: DecodeOptions,
) -> Result<(Term<'p>, usize)> {
    let read = |body: &[u8]| {
        let mut decoder = Decoder {
            heap,
            host,
            options,
            input: Input(body),
            open_locals: 0,
            cached: &[],
            recent: [Atom::UNDEFINED; RECENT_ATOMS],
        };
        let term = decoder.term().or(Err(Error::Badarg))?;
        let used = body.len() - decoder.input.0.len();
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

/// Reads a term that has no version byte, and that may refer to the `cached` atoms by position.
pub fn decode_bare<'p>(
    heap: &'p Heap,
    host: &dyn Host,
    input: &mut Input,
    cached: &[Atom],
) -> Result<Term<'p>> {
    let options = DecodeOptions::default();
    let mut decoder = Decoder {
        heap,
        host,
        options,
        input: Input(input.0),
        open_locals: 0,
        cached,
        recent: [Atom::UNDEFINED; RECENT_ATOMS],
    };
    let term = decoder.term()?;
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

struct Decoder<'a, 'p> {
    heap: &'p Heap,
    host: &'a dyn Host,
    options: DecodeOptions,
    input: Input<'a>,
    /// Inside a `local` encoding, nil stands for this node's name.
    open_locals: usize,
    cached: &'a [Atom],
    /// A term's few atoms tend to recur, and comparing a name is quicker than looking it up.
    recent: [Atom; RECENT_ATOMS],
}

/// A container whose parts are being read.
#[derive(Clone, Copy)]
struct Open<'a> {
    shape: Shape<'a>,
    /// Where its parts lie on the stack of values.
    start: usize,
    end: usize,
}

#[derive(Clone, Copy)]
enum Shape<'a> {
    /// The whole term, which is its one part.
    Root,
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

enum Item<'a, 'p> {
    Whole(Term<'p>),
    Container(Shape<'a>, usize),
}

impl<'a, 'p> Decoder<'a, 'p> {
    fn term(&mut self) -> Result<Term<'p>> {
        let mut values = SmallVec::<[Term<'p>; 64]>::new();
        let mut outer = SmallVec::<[Open; 16]>::new();
        let mut open = Open { shape: Shape::Root, start: 0, end: 1 };
        loop {
            while values.len() < open.end {
                match self.item()? {
                    Item::Whole(term) => values.push(term),
                    Item::Container(shape, parts) => {
                        outer.push(open);
                        open = Open { shape, start: values.len(), end: values.len() + parts };
                        if let Shape::Record = shape {
                            values.push(self.record_definition(parts - 1)?.term());
                        }
                    }
                }
            }
            let term = self.close(open.shape, &values[open.start..])?;
            let Some(parent) = outer.pop() else { return Ok(term) };
            values.truncate(open.start);
            values.push(term);
            open = parent;
        }
    }

    #[inline(always)]
    fn item(&mut self) -> Result<Item<'a, 'p>> {
        let (heap, input) = (self.heap, &mut self.input);
        Ok(Item::Whole(match input.u8()? {
            tag::SMALL_TUPLE => return Ok(Item::Container(Shape::Tuple, input.length::<1>()?)),
            tag::TUPLE => return Ok(Item::Container(Shape::Tuple, input.length::<4>()?)),
            tag::LIST => return Ok(Item::Container(Shape::List, input.length::<4>()? + 1)),
            tag::MAP => return Ok(Item::Container(Shape::Map, input.length::<4>()? * 2)),
            tag::RECORD if self.host.has_native_records() => {
                return Ok(Item::Container(Shape::Record, 1 + input.length::<4>()?));
            }
            tag::LAMBDA => return self.lambda(),
            tag::LOCAL => {
                let shape = Shape::Local(input.0);
                input.u32()?;
                self.open_locals += 1;
                return Ok(Item::Container(shape, 1));
            }
            tag::NIL => Term::NIL,
            tag::BYTE => Term::small(input.u8()?.into()),
            tag::INTEGER => Term::small(i32::from_be_bytes(input.array()?).into()),
            tag::STRING => heap.list(input.counted::<2>()?.iter().copied()),
            tag::BINARY => heap.binary(input.counted::<4>()?),
            tag::FLOAT => number::finite(heap, f64::from_be_bytes(input.array()?))?,
            tag @ (tag::SMALL_ATOM
            | tag::ATOM
            | tag::SMALL_LATIN1_ATOM
            | tag::LATIN1_ATOM
            | tag::CACHED_ATOM) => self.atom_after(tag)?.into(),
            tag @ (tag::SMALL_BIG | tag::BIG) => self.big(tag)?,
            tag => self.rare(tag)?,
        }))
    }

    #[inline(always)]
    fn close(&mut self, shape: Shape, parts: &[Term<'p>]) -> Result<Term<'p>> {
        let heap = self.heap;
        match (shape, parts) {
            (Shape::Tuple, _) if parts.len() <= MAX_TUPLE_ARITY => Ok(heap.tuple(parts)),
            (Shape::List, [elements @ .., tail]) => Ok(heap.list_with_tail(elements, *tail)),
            (Shape::Root, &[term]) => Ok(term),
            (Shape::Map, _) => {
                let (pairs, _) = parts.as_chunks();
                let map = heap.map(pairs.iter().map(|&[key, value]| (key, value)));
                (map.len() == pairs.len()).then_some(map.term()).ok_or(Error::Badarg)
            }
            (Shape::Record, [definition, values @ ..]) => {
                Ok(heap.record(RecordDefinition::from_term(*definition).ok_or(Error::Badarg)?, values))
            }
            (Shape::Fun(callee), _) => Ok(heap.fun(callee, parts)),
            (Shape::Local(bytes), &[term]) => {
                self.open_locals -= 1;
                let mut read = Input(&bytes[..bytes.len() - self.input.0.len()]);
                (read.u32()? == local_checksum(read.0)).then_some(term).ok_or(Error::Badarg)
            }
            _ => Err(Error::Badarg),
        }
    }

    fn rare(&mut self, tag: u8) -> Result<Term<'p>> {
        match tag {
            tag::BITSTRING => {
                let (len, last_bits) = (self.input.length::<4>()?, self.input.length::<1>()?);
                if len == 0 || !(1..=8).contains(&last_bits) {
                    return Err(Error::Badarg);
                }
                let bytes = self.input.bytes(len)?;
                Ok(self.heap.bits_with((len - 1) * 8 + last_bits, |target| target.copy_from_slice(bytes)))
            }
            tag::FLOAT_TEXT => {
                let text = self.input.bytes(FLOAT_TEXT_BYTES)?.split(|&byte| byte == 0).next();
                Ok(self.heap.float(text.and_then(number::parse_float).ok_or(Error::Badarg)?))
            }
            tag::EXPORT => {
                let (module, function, arity) = (self.atom()?, self.atom()?, self.integer()?.decode()?);
                if self.options.safe && !self.host.knows(module, function, arity) {
                    return Err(Error::Badarg);
                }
                Ok(self.heap.fun(self.host.export(module, function, arity)?, &[]))
            }
            tag => self.identifier(tag)?.to_term(self.heap, self.host.node_name()),
        }
    }

    fn big(&mut self, tag: u8) -> Result<Term<'p>> {
        let len = if tag == tag::BIG { self.input.length::<4>()? } else { self.input.length::<1>()? };
        let negative = self.input.u8()? != 0;
        number::from_le_bytes(self.heap, negative, self.input.bytes(len)?)
    }

    fn integer(&mut self) -> Result<Term<'p>> {
        match self.input.u8()? {
            tag::BYTE => Ok(Term::small(self.input.u8()?.into())),
            tag::INTEGER => Ok(Term::small(i32::from_be_bytes(self.input.array()?).into())),
            tag @ (tag::SMALL_BIG | tag::BIG) => self.big(tag),
            _ => Err(Error::Badarg),
        }
    }

    fn atom(&mut self) -> Result<Atom> {
        let tag = self.input.u8()?;
        self.atom_after(tag)
    }

    #[inline]
    fn atom_after(&mut self, tag: u8) -> Result<Atom> {
        let bytes = match tag {
            tag::SMALL_ATOM | tag::SMALL_LATIN1_ATOM => self.input.counted::<1>()?,
            tag::ATOM | tag::LATIN1_ATOM => self.input.counted::<2>()?,
            tag::CACHED_ATOM => {
                return self.cached.get(self.input.length::<1>()?).copied().ok_or(Error::Badarg);
            }
            _ => return Err(Error::Badarg),
        };
        let intern = |name: &str| match self.options.safe {
            true => Atom::existing(name).ok_or(Error::Badarg),
            false => Atom::new(name),
        };
        if matches!(tag, tag::SMALL_ATOM | tag::ATOM) || bytes.is_ascii() {
            let ends =
                bytes.first().zip(bytes.last()).map_or(0, |(&a, &b)| usize::from(a) * 5 + usize::from(b));
            let recent = &mut self.recent[(ends + bytes.len() * 3) % RECENT_ATOMS];
            if recent.name().as_bytes() != bytes {
                *recent = intern(str::from_utf8(bytes).or(Err(Error::Badarg))?)?;
            }
            Ok(*recent)
        } else {
            intern(&bytes.iter().copied().map(char::from).collect::<String>())
        }
    }

    #[inline(never)]
    fn record_definition(&mut self, size: usize) -> Result<RecordDefinition<'p>> {
        let (flags, module, name) = (self.input.u8()?, self.atom()?, self.atom()?);
        let fields = (0..size).map(|_| self.atom().map(Term::from)).collect::<Result<Vec<_>>>()?;
        if flags > 1 || size > MAX_TUPLE_ARITY {
            return Err(Error::Badarg);
        }
        Ok(RecordDefinition::new(self.heap, module, name, flags == 1, &fields))
    }

    fn lambda(&mut self) -> Result<Item<'a, 'p>> {
        let input = &mut self.input;
        let (_size, arity, md5, index) = (input.u32()?, input.u8()?, input.array()?, input.u32()?);
        let free = u8::try_from(input.u32()?).or(Err(Error::Badarg))?;
        let module = self.atom()?;
        let (_old_index, old_uniq) = (self.integer()?.decode::<i64>()?, self.integer()?.decode::<i64>()?);
        let creator = self.input.u8()?;
        if self.identifier(creator)?.kind != ExternalKind::Pid || arity.checked_add(free).is_none() {
            return Err(Error::Badarg);
        }
        let callee =
            self.host.lambda(module, Lambda { md5, index, old_uniq: old_uniq as u32, free }, arity)?;
        // Calling a known lambda with the wrong number of values would read past them.
        if callee.arity != arity || callee.lambda.is_none_or(|lambda| lambda.free != free) {
            return Err(Error::Badarg);
        }
        Ok(Item::Container(Shape::Fun(callee), free.into()))
    }

    fn identifier(&mut self, tag: u8) -> Result<Identifier> {
        let (kind, count) = match tag {
            tag::PID | tag::OLD_PID => (ExternalKind::Pid, 2),
            tag::PORT => (ExternalKind::Port, 2),
            tag::SHORT_PORT | tag::OLD_PORT => (ExternalKind::Port, 1),
            tag::REFERENCE | tag::OLD_REFERENCE => (ExternalKind::Reference, self.input.length::<2>()?),
            tag::OLDEST_REFERENCE => (ExternalKind::Reference, 1),
            _ => return Err(Error::Badarg),
        };
        let name = match self.input.u8()? {
            tag::NIL if self.open_locals > 0 => None,
            tag => Some(self.atom_after(tag)?),
        };
        let old = matches!(tag, tag::OLD_PID | tag::OLD_PORT | tag::OLD_REFERENCE | tag::OLDEST_REFERENCE);
        let (creation, words) = if matches!(tag, tag::REFERENCE | tag::OLD_REFERENCE) {
            (self.creation(old)?, self.input.bytes(4 * count)?)
        } else {
            let words = self.input.bytes(4 * count)?;
            (self.creation(old)?, words)
        };
        let mut numbers: SmallVec<_> = words.as_chunks().0.iter().copied().map(u32::from_be_bytes).collect();
        match kind {
            ExternalKind::Port if count == 1 => numbers.push(0),
            ExternalKind::Port => numbers.reverse(),
            ExternalKind::Reference
                if old && numbers.first().is_some_and(|n| n >> FIRST_NUMBER_BITS != 0) =>
            {
                return Err(Error::Badarg);
            }
            _ => {}
        }
        Ok(Identifier { kind, node: name.map(|name| NodeName { name, creation }), numbers })
    }

    fn creation(&mut self, old: bool) -> Result<u32> {
        if !old {
            return self.input.u32();
        }
        Some(self.input.u8()?)
            .filter(|&creation| creation <= MAX_OLD_CREATION)
            .map(u32::from)
            .ok_or(Error::Badarg)
    }
}
