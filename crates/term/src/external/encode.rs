//! Writes the external format in one pass. Lengths that are not known ahead are filled in afterwards.

use super::{FLOAT_TEXT_BYTES, Identifier, VERSION, local_checksum, tag};
use crate::{Atom, Bits, Error, ExternalKind, Fun, Host, Map, Pid, Record, Result, Term, View, number};
use flate2::{Compress, Compression, FlushCompress, Status};
use smallvec::SmallVec;

const FIRST_CAPACITY: usize = 512;
/// Writing or compressing more than this takes long.
const SHORT_BYTES: usize = 1 << 18;
const SHORT_COMPRESSED_BYTES: usize = 1 << 14;
const FLOAT_TEXT_DECIMALS: u16 = 20;

/// How to encode. The default is what `term_to_binary/1` does.
#[derive(Clone, Copy)]
pub struct EncodeOptions {
    /// Below 2, atoms are Latin-1 where they can be; at 0, floats are text.
    pub minor_version: u8,
    /// The zlib level, from 1 to 9, or 0 for none.
    pub compression: u8,
    /// Sorts the keys of every map.
    pub deterministic: bool,
    /// Leaves out this node's name. Only this OS process can decode the result.
    pub local: bool,
}

impl Default for EncodeOptions {
    fn default() -> Self {
        EncodeOptions { minor_version: 2, compression: 0, deterministic: false, local: false }
    }
}

/// The term's bytes. Fails with `SystemLimit` if a length does not fit in 32 bits.
pub fn encode(term: Term, host: &dyn Host, options: EncodeOptions) -> Result<Vec<u8>> {
    encode_long(term, host, options, &|work| work())
}

/// As `encode`, but if the work proves long, the rest of it is passed to `run_long`, which must call it.
pub fn encode_long(
    term: Term,
    host: &dyn Host,
    options: EncodeOptions,
    run_long: &dyn Fn(&mut dyn FnMut()),
) -> Result<Vec<u8>> {
    let mut encoder =
        Encoder { out: Vec::with_capacity(FIRST_CAPACITY), host, options, stack: SmallVec::new() };
    encoder.out.push(VERSION);
    let checksum = options.local.then(|| encoder.placeholder(tag::LOCAL));
    let short = if options.compression > 0 { SHORT_COMPRESSED_BYTES } else { SHORT_BYTES };
    let mut rest = encoder.write_until(Some(Pending::One(term)), short)?;
    let is_long = encoder.out.len() > short;
    let mut finish = || {
        if rest.is_some() {
            encoder.write_until(rest.take(), usize::MAX)?;
        }
        if let Some(at) = checksum {
            encoder.fill(at, local_checksum(&encoder.out[at + 4..]) as usize)?;
        }
        Ok(compressed(&encoder.out, options.compression).unwrap_or(std::mem::take(&mut encoder.out)))
    };
    if !is_long {
        return finish();
    }
    let mut result = Err(Error::Badarg);
    run_long(&mut || result = finish());
    result
}

/// Appends a tuple's header, so that `encode_bare` can add its elements.
pub fn encode_tuple_header(arity: u8, out: &mut Vec<u8>) {
    out.extend_from_slice(&[tag::SMALL_TUPLE, arity]);
}

/// Appends each term, with no version byte.
pub fn encode_bare(terms: &[Term], host: &dyn Host, out: Vec<u8>) -> Result<Vec<u8>> {
    let mut encoder = Encoder { out, host, options: EncodeOptions::default(), stack: SmallVec::new() };
    terms.iter().try_for_each(|&term| encoder.write_until(Some(Pending::One(term)), usize::MAX).map(drop))?;
    Ok(encoder.out)
}

/// The compressed form, unless it is longer.
fn compressed(plain: &[u8], level: u8) -> Option<Vec<u8>> {
    if level == 0 {
        return None;
    }
    let body = &plain[1..];
    let len = u32::try_from(body.len()).ok()?;
    let mut out = Vec::with_capacity(plain.len() + 1);
    out.extend([VERSION, tag::COMPRESSED].into_iter().chain(len.to_be_bytes()));
    let mut stream = Compress::new(Compression::new(level.into()), true);
    let status = stream.compress_vec(body, &mut out, FlushCompress::Finish).ok()?;
    (status == Status::StreamEnd && out.len() <= plain.len()).then_some(out)
}

struct Encoder<'a, 'p> {
    out: Vec<u8>,
    host: &'a dyn Host,
    options: EncodeOptions,
    stack: SmallVec<[Pending<'p>; 16]>,
}

/// What is left to write of a container.
enum Pending<'p> {
    Terms(&'p [Term<'p>]),
    /// The keys and the values.
    Pairs(&'p [Term<'p>], &'p [Term<'p>]),
    One(Term<'p>),
    List {
        rest: Term<'p>,
        len: usize,
        len_at: usize,
    },
    /// The keys and values of a large map.
    Entries(std::vec::IntoIter<[Term<'p>; 2]>),
    Environment {
        values: &'p [Term<'p>],
        size_at: usize,
    },
    FunSize {
        at: usize,
    },
}

impl<'p> Encoder<'_, 'p> {
    /// Writes until there are more than `bytes`, and returns what comes next.
    fn write_until(&mut self, mut next: Option<Pending<'p>>, bytes: usize) -> Result<Option<Pending<'p>>> {
        while let Some(pending) = next {
            if self.out.len() > bytes {
                return Ok(Some(pending));
            }
            next = self.resume(pending)?.or_else(|| self.stack.pop());
        }
        Ok(None)
    }

    /// Writes parts until one is a container. Then it saves its place, and returns that one's parts.
    #[inline(always)]
    fn resume(&mut self, pending: Pending<'p>) -> Result<Option<Pending<'p>>> {
        match pending {
            Pending::Terms(mut terms) => {
                while let Some(&term) = terms.split_off_first() {
                    if let Some(inner) = self.start(term)? {
                        if !terms.is_empty() {
                            self.stack.push(Pending::Terms(terms));
                        }
                        return Ok(Some(inner));
                    }
                }
                Ok(None)
            }
            Pending::Pairs(mut keys, mut values) => {
                while let (Some(&key), Some(&value)) = (keys.split_off_first(), values.split_off_first()) {
                    if let Some(inner) = self.start(key)? {
                        self.stack.extend([Pending::Pairs(keys, values), Pending::One(value)]);
                        return Ok(Some(inner));
                    }
                    if let Some(inner) = self.start(value)? {
                        self.stack.push(Pending::Pairs(keys, values));
                        return Ok(Some(inner));
                    }
                }
                Ok(None)
            }
            Pending::List { mut rest, mut len, len_at } => {
                while let Some((head, tail)) = rest.as_cons() {
                    (rest, len) = (tail, len + 1);
                    if let Some(inner) = self.start(head)? {
                        self.stack.push(Pending::List { rest, len, len_at });
                        return Ok(Some(inner));
                    }
                    if len as u16 == 0 {
                        return Ok(Some(Pending::List { rest, len, len_at }));
                    }
                }
                self.fill(len_at, len)?;
                self.start(rest)
            }
            Pending::One(term) => self.start(term),
            Pending::Entries(mut entries) => Ok(entries.next().map(|[key, value]| {
                self.stack.extend([Pending::Entries(entries), Pending::One(value)]);
                Pending::One(key)
            })),
            Pending::Environment { values, size_at } => {
                self.stack.push(Pending::FunSize { at: size_at });
                Ok(Some(Pending::Terms(values)))
            }
            Pending::FunSize { at } => self.fill(at, self.out.len() - at).map(|()| None),
        }
    }

    /// Writes a term but for its parts, which it returns.
    #[inline(always)]
    fn start(&mut self, term: Term<'p>) -> Result<Option<Pending<'p>>> {
        match term.view() {
            View::Small(value) => self.integer(value),
            View::Atom(atom) => self.atom(atom),
            View::Nil => self.out.push(tag::NIL),
            View::Tuple(elements) => {
                match u8::try_from(elements.len()) {
                    Ok(arity) => self.put([tag::SMALL_TUPLE, arity]),
                    Err(_) => self.header(tag::TUPLE, elements.len())?,
                }
                return Ok(Some(Pending::Terms(elements)));
            }
            View::Cons(head, _) if byte(head).is_some() && self.string(term) => {}
            View::Cons(..) => {
                return Ok(Some(Pending::List { rest: term, len: 0, len_at: self.placeholder(tag::LIST) }));
            }
            View::Map(map) => return self.map(map).map(Some),
            View::Record(record) => return self.record(record).map(Some),
            View::Fun(fun) => return self.fun(fun).map(Some),
            View::Bits(bits) => self.bits(bits)?,
            View::Float(value) => self.float(value),
            View::Big(big) => self.big(big.negative, big.digits),
            View::Pid(_) | View::Port(_) | View::Reference(_) | View::External(_) => self.identifier(term)?,
        }
        Ok(None)
    }

    #[inline(always)]
    fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.out.extend_from_slice(&bytes);
    }

    #[inline(always)]
    fn put_tagged(&mut self, tag: u8, value: u32) {
        let [a, b, c, d] = value.to_be_bytes();
        self.put([tag, a, b, c, d]);
    }

    #[inline(always)]
    fn header(&mut self, tag: u8, len: usize) -> Result<()> {
        self.put_tagged(tag, len.try_into().or(Err(Error::SystemLimit))?);
        Ok(())
    }

    /// Writes the tag and four bytes for `fill`, and returns their place.
    #[inline(always)]
    fn placeholder(&mut self, tag: u8) -> usize {
        self.put_tagged(tag, 0);
        self.out.len() - 4
    }

    #[inline(always)]
    fn fill(&mut self, at: usize, value: usize) -> Result<()> {
        let value = u32::try_from(value).or(Err(Error::SystemLimit))?;
        self.out[at..at + 4].copy_from_slice(&value.to_be_bytes());
        Ok(())
    }

    #[inline(always)]
    fn integer(&mut self, value: i64) {
        if let Ok(value) = u8::try_from(value) {
            self.put([tag::BYTE, value]);
        } else if let Ok(value) = i32::try_from(value) {
            self.put_tagged(tag::INTEGER, value as u32);
        } else {
            self.big(value < 0, &[value.unsigned_abs()]);
        }
    }

    fn big(&mut self, negative: bool, digits: &[u64]) {
        let unused = digits.last().map_or(0, |top| top.leading_zeros() as usize / 8);
        let len = digits.len() * 8 - unused;
        match u8::try_from(len) {
            Ok(len) => self.put([tag::SMALL_BIG, len]),
            Err(_) => self.put_tagged(tag::BIG, len as u32),
        }
        self.out.push(negative.into());
        digits.iter().for_each(|digit| self.put(digit.to_le_bytes()));
        self.out.truncate(self.out.len() - unused);
    }

    fn float(&mut self, value: f64) {
        if self.options.minor_version > 0 {
            self.out.push(tag::FLOAT);
            return self.put(value.to_be_bytes());
        }
        self.out.push(tag::FLOAT_TEXT);
        let text = number::scientific(value, FLOAT_TEXT_DECIMALS);
        self.out.extend(text.bytes().chain(std::iter::repeat(0)).take(FLOAT_TEXT_BYTES));
    }

    #[inline]
    fn atom(&mut self, atom: Atom) {
        let name = atom.name();
        if self.options.minor_version < 2 && self.latin1_atom(name) {
            return;
        }
        match (name.len() as u16).to_be_bytes() {
            [0, len] => self.put([tag::SMALL_ATOM, len]),
            [high, low] => self.put([tag::ATOM, high, low]),
        }
        self.out.extend_from_slice(name.as_bytes());
    }

    #[inline(never)]
    fn latin1_atom(&mut self, name: &str) -> bool {
        let possible = name.chars().all(|char| u8::try_from(char).is_ok());
        if possible {
            self.put([tag::LATIN1_ATOM, 0, name.chars().count() as u8]);
            self.out.extend(name.chars().map(|char| char as u8));
        }
        possible
    }

    /// Writes the list if it is a short, proper list of bytes.
    fn string(&mut self, list: Term) -> bool {
        let mut elements = list.elements();
        let len =
            elements.by_ref().take(1 << 16).try_fold(0u16, |len, head| byte(head).and(len.checked_add(1)));
        let Some(len) = len.filter(|_| elements.rest().is_nil()) else { return false };
        let [high, low] = len.to_be_bytes();
        self.put([tag::STRING, high, low]);
        let mut elements = list.elements();
        self.out.extend((0..len).map(|_| elements.next().and_then(byte).unwrap_or(0)));
        true
    }

    fn bits(&mut self, bits: Bits) -> Result<()> {
        if bits.is_binary() {
            self.header(tag::BINARY, bits.byte_len())?;
        } else {
            self.header(tag::BITSTRING, bits.byte_len())?;
            self.out.push((bits.bit_len() % 8) as u8);
        }
        // The slack spares a large binary a second copy when little follows it.
        if self.out.capacity() - self.out.len() < bits.byte_len() {
            self.out.reserve(bits.byte_len() + FIRST_CAPACITY);
        }
        self.out.extend_from_slice(&bits.bytes());
        Ok(())
    }

    fn map(&mut self, map: Map<'p>) -> Result<Pending<'p>> {
        self.header(tag::MAP, map.len())?;
        if let Some((keys, values)) = map.as_flat() {
            return Ok(Pending::Pairs(keys.fields(), values));
        }
        let mut pairs: Vec<_> = map.iter().map(<[Term; 2]>::from).collect();
        if self.options.deterministic {
            pairs.sort_unstable_by(|[a, _], [b, _]| a.compare_exact(*b));
        }
        Ok(Pending::Entries(pairs.into_iter()))
    }

    #[inline(never)]
    fn record(&mut self, Record { definition, values }: Record<'p>) -> Result<Pending<'p>> {
        self.header(tag::RECORD, values.len())?;
        self.out.push(definition.is_exported().into());
        for name in [definition.module(), definition.name()].iter().chain(definition.fields()) {
            self.atom(name.decode()?);
        }
        Ok(Pending::Terms(values))
    }

    fn fun(&mut self, Fun { callee, environment }: Fun<'p>) -> Result<Pending<'p>> {
        let Some(lambda) = callee.lambda else {
            self.out.push(tag::EXPORT);
            self.atom(callee.module);
            self.atom(callee.name());
            return Ok(Pending::One(Term::small(callee.arity.into())));
        };
        let at = self.placeholder(tag::LAMBDA);
        self.out.push(callee.arity);
        self.put(lambda.md5);
        self.put(lambda.index.to_be_bytes());
        self.put(u32::from(lambda.free).to_be_bytes());
        self.atom(callee.module);
        self.integer(lambda.index.into());
        self.integer((lambda.old_uniq as i32).into());
        // The creator is always given as the first process.
        self.identifier(Pid(0).into())?;
        Ok(Pending::Environment { values: environment, size_at: at })
    }

    fn identifier(&mut self, term: Term) -> Result<()> {
        let Identifier { kind, node, mut numbers } = Identifier::of(term).ok_or(Error::Badarg)?;
        match kind {
            ExternalKind::Pid => self.out.push(tag::PID),
            ExternalKind::Port => self.out.push(tag::PORT),
            ExternalKind::Reference => self.put([tag::REFERENCE, 0, numbers.len() as u8]),
        }
        let node = node.or_else(|| (!self.options.local).then(|| self.host.node_name()));
        match node {
            Some(node) => self.atom(node.name),
            None => self.out.push(tag::NIL),
        }
        if kind == ExternalKind::Port {
            numbers.reverse();
        }
        let creation = node.map_or(0, |node| node.creation);
        let (before, after) =
            numbers.split_at(if kind == ExternalKind::Reference { 0 } else { numbers.len() });
        before.iter().chain([&creation]).chain(after).for_each(|number| self.put(number.to_be_bytes()));
        Ok(())
    }
}

#[inline(always)]
fn byte(term: Term) -> Option<u8> {
    term.as_small()?.try_into().ok()
}
