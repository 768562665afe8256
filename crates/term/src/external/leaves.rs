//! Reads the terms that hold no others, and the fronts of funs and records.

use super::decode::Decoder;
use super::identifier::{FIRST_NUMBER_BITS, MAX_REFERENCE_NUMBERS, identifier_term};
use super::{FLOAT_TEXT_BYTES, tag};
use crate::layout::{Kind, MAX_TUPLE_ARITY};
use crate::{
    Atom, Bits, Callee, Error, ExternalKind, Lambda, NodeName, RecordDefinition, Result, Term, number,
};

/// The largest creation that the tags with a one-byte creation allow.
const MAX_OLD_CREATION: u8 = 3;
/// A shorter binary is always copied.
const SHARED_BYTES: usize = 4096;

impl<'p> Decoder<'_, 'p> {
    #[inline(never)]
    pub(super) fn binary(&self, bytes: &[u8]) -> Term<'p> {
        let shared = |source: Bits<'p>| {
            let start = (bytes.as_ptr() as usize).checked_sub(source.storage().0.as_ptr() as usize)?;
            let is_most =
                !source.is_of_resource() && source.referenced_bytes() <= bytes.len() + bytes.len() / 8;
            source.slice_bytes(start..start + bytes.len()).filter(|_| is_most)
        };
        match self.options.source.filter(|_| bytes.len() >= SHARED_BYTES).and_then(shared) {
            Some(bits) => self.heap.sub_bits(bits),
            None => self.heap.binary(bytes),
        }
    }

    #[inline(never)]
    pub(super) fn rare(&mut self, tag: u8) -> Result<Term<'p>> {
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
            tag::ATOM | tag::SMALL_LATIN1_ATOM | tag::LATIN1_ATOM => self.any_atom(tag).map(Term::from),
            tag => self.identifier(tag),
        }
    }

    #[inline]
    pub(super) fn big(&mut self, tag: u8) -> Result<Term<'p>> {
        let len = if tag == tag::BIG { self.input.length::<4>()? } else { self.input.length::<1>()? };
        let negative = self.input.u8()? != 0;
        number::from_le_bytes(self.heap, negative, self.input.bytes(len)?)
    }

    /// The integer in the first `len` of `bytes`, at least one.
    #[inline(never)]
    pub(super) fn short_integer(&self, negative: bool, bytes: &[u8; 16], len: u8) -> Term<'p> {
        let magnitude = u128::from_le_bytes(*bytes) & u128::MAX >> (128 - 8 * len);
        let kind = if negative { Kind::NegativeBig } else { Kind::PositiveBig };
        match [magnitude as u64, (magnitude >> 64) as u64] {
            [low, 0] => self.heap.integer(negative, &[low]),
            digits => self.heap.raw(kind, 2, |words| words.copy_from_slice(&digits)),
        }
    }

    fn integer(&mut self) -> Result<Term<'p>> {
        match self.input.u8()? {
            tag::BYTE => Ok(Term::small(self.input.u8()?.into())),
            tag::INTEGER => Ok(Term::small(i32::from_be_bytes(self.input.array()?).into())),
            tag @ (tag::SMALL_BIG | tag::BIG) => self.big(tag),
            _ => Err(Error::Badarg),
        }
    }

    #[inline(always)]
    fn atom(&mut self) -> Result<Atom> {
        match self.input.u8()? {
            tag::CACHED_ATOM => self.input.u8().and_then(|position| self.cached(position)),
            tag::SMALL_ATOM => self.input.counted::<1>().and_then(|name| self.named(name)),
            tag => self.any_atom(tag),
        }
    }

    #[inline(never)]
    fn any_atom(&mut self, tag: u8) -> Result<Atom> {
        let bytes = match tag {
            tag::SMALL_LATIN1_ATOM => self.input.counted::<1>()?,
            tag::ATOM | tag::LATIN1_ATOM => self.input.counted::<2>()?,
            _ => return Err(Error::Badarg),
        };
        if tag == tag::ATOM || bytes.is_ascii() {
            return self.named(bytes);
        }
        self.named(bytes.iter().copied().map(char::from).collect::<String>().as_bytes())
    }

    #[inline(always)]
    pub(super) fn cached(&self, position: u8) -> Result<Atom> {
        self.options.cached.get(usize::from(position)).copied().ok_or(Error::Badarg)
    }

    #[inline(never)]
    pub(super) fn named(&self, name: &[u8]) -> Result<Atom> {
        match Atom::spelled(name) {
            Some(atom) => Ok(atom),
            None if self.options.safe => Err(Error::Badarg),
            None => Atom::new(str::from_utf8(name).or(Err(Error::Badarg))?),
        }
    }

    #[inline(never)]
    pub(super) fn record_definition(&mut self, size: usize) -> Result<RecordDefinition<'p>> {
        let (flags, module, name) = (self.input.u8()?, self.atom()?, self.atom()?);
        let fields = (0..size).map(|_| self.atom().map(Term::from)).collect::<Result<Vec<_>>>()?;
        if flags > 1 || size > MAX_TUPLE_ARITY {
            return Err(Error::Badarg);
        }
        Ok(RecordDefinition::new(self.heap, module, name, flags == 1, &fields))
    }

    /// What it calls, and how many values follow.
    pub(super) fn lambda(&mut self) -> Result<(&'static Callee, usize)> {
        let input = &mut self.input;
        let (_size, arity, md5, index) = (input.u32()?, input.u8()?, input.array()?, input.u32()?);
        let free = u8::try_from(input.u32()?).or(Err(Error::Badarg))?;
        let module = self.atom()?;
        let (_old_index, old_uniq) = (self.integer()?.decode::<i64>()?, self.integer()?.decode::<i64>()?);
        let creator = self.input.u8()?;
        if !self.identifier(creator)?.is_pid() || arity.checked_add(free).is_none() {
            return Err(Error::Badarg);
        }
        let callee =
            self.host.lambda(module, Lambda { md5, index, old_uniq: old_uniq as u32, free }, arity)?;
        // Calling a known lambda with the wrong number of values would read past them.
        if callee.arity != arity || callee.lambda.is_none_or(|lambda| lambda.free != free) {
            return Err(Error::Badarg);
        }
        Ok((callee, free.into()))
    }

    #[inline(always)]
    pub(super) fn identifier(&mut self, tag: u8) -> Result<Term<'p>> {
        let (kind, count) = match tag {
            tag::PID | tag::OLD_PID => (ExternalKind::Pid, 2),
            tag::PORT => (ExternalKind::Port, 2),
            tag::SHORT_PORT | tag::OLD_PORT => (ExternalKind::Port, 1),
            tag::REFERENCE | tag::OLD_REFERENCE => (ExternalKind::Reference, self.input.length::<2>()?),
            tag::OLDEST_REFERENCE => (ExternalKind::Reference, 1),
            _ => return Err(Error::Badarg),
        };
        let name = match self.input.0 {
            [tag::NIL, ..] if self.open_locals > 0 => self.input.u8().map(|_| None)?,
            _ => Some(self.atom()?),
        };
        let old = matches!(tag, tag::OLD_PID | tag::OLD_PORT | tag::OLD_REFERENCE | tag::OLDEST_REFERENCE);
        let (creation, words) = if matches!(tag, tag::REFERENCE | tag::OLD_REFERENCE) {
            (self.creation(old)?, self.input.bytes(4 * count)?)
        } else {
            let words = self.input.bytes(4 * count)?;
            (self.creation(old)?, words)
        };
        let (words, _) = words.as_chunks();
        let mut numbers: [u32; MAX_REFERENCE_NUMBERS] =
            std::array::from_fn(|at| words.get(at).map_or(0, |&word| u32::from_be_bytes(word)));
        match kind {
            ExternalKind::Port if count == 2 => numbers.swap(0, 1),
            ExternalKind::Reference if old && numbers[0] >> FIRST_NUMBER_BITS != 0 => {
                return Err(Error::Badarg);
            }
            _ => {}
        }
        let numbers =
            numbers.get(..if kind == ExternalKind::Port { 2 } else { count }).ok_or(Error::Badarg)?;
        let this_node = *self.this_node.get_or_insert_with(|| self.host.node_name());
        let node = name.map_or(this_node, |name| NodeName { name, creation });
        if this_node.creation == 0 && node != this_node {
            self.host.meet_unnamed(node);
        }
        identifier_term(self.heap, kind, node, numbers, this_node)
    }

    #[inline(always)]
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
