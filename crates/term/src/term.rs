//! The term word, and safe ways to look inside it.
#![allow(unsafe_code)]

use crate::layout::*;
use crate::{Atom, Bits, External, Fun, Pid, PortId, Record, Reference};
use std::marker::PhantomData;

/// An Erlang value that is valid for `'p`: until its heap is next collected or dropped.
/// `==` is exact equality, as `=:=`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Term<'p>(u64, PhantomData<&'p ()>);

/// A term with no lifetime, as a root of a heap holds it. Only the collector keeps it valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Word(pub(crate) u64);

/// An integer outside the small range. The magnitude is least significant word first, with no leading zero.
#[derive(Clone, Copy)]
pub struct Big<'p> {
    pub negative: bool,
    pub digits: &'p [u64],
}

/// A term that is known to be a map.
#[derive(Clone, Copy)]
pub struct Map<'p>(pub(crate) Term<'p>);

/// A term taken apart, for `match`.
#[derive(Clone, Copy)]
pub enum View<'p> {
    Small(i64),
    Big(Big<'p>),
    Float(f64),
    Atom(Atom),
    Reference(Reference),
    Fun(Fun<'p>),
    Port(PortId),
    Pid(Pid),
    /// A pid, port or reference of another node.
    External(External<'p>),
    Tuple(&'p [Term<'p>]),
    Record(Record<'p>),
    Map(Map<'p>),
    Nil,
    Cons(Term<'p>, Term<'p>),
    Bits(Bits<'p>),
}

impl Word {
    pub const NIL: Word = Word(NIL as u64);

    /// A word means nothing until `term` vouches for it, so any bits will do.
    #[inline]
    pub const fn from_bits(bits: u64) -> Word {
        Word(bits)
    }

    #[inline]
    pub const fn bits(self) -> u64 {
        self.0
    }

    /// # Safety
    /// What the word points at must stay in place for `'p`.
    #[inline]
    pub const unsafe fn term<'p>(self) -> Term<'p> {
        Term(self.0, PhantomData)
    }
}

impl<'p> Term<'p> {
    pub const NIL: Self = Term(NIL as u64, PhantomData);
    pub const TRUE: Self = Term::atom(Atom::TRUE);
    pub const FALSE: Self = Term::atom(Atom::FALSE);
    pub const OK: Self = Term::atom(Atom::OK);
    pub const UNDEFINED: Self = Term::atom(Atom::UNDEFINED);

    /// # Safety
    /// `bits` must be a term that stays valid for `'p`.
    #[inline]
    pub const unsafe fn from_bits(bits: u64) -> Self {
        Term(bits, PhantomData)
    }

    #[inline]
    pub const fn bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub const fn word(self) -> Word {
        Word(self.0)
    }

    #[inline]
    pub(crate) const fn immediate(kind: u8, payload: u64) -> Self {
        Term(payload << PAYLOAD_SHIFT | kind as u64, PhantomData)
    }

    #[inline]
    pub(crate) const fn payload(self, kind: u8) -> Option<u64> {
        if self.0 as u8 == kind { Some(self.0 >> PAYLOAD_SHIFT) } else { None }
    }

    #[inline]
    pub const fn atom(atom: Atom) -> Self {
        Term::immediate(ATOM, atom.0 as u64)
    }

    #[inline]
    pub const fn bool(value: bool) -> Self {
        Term::immediate(ATOM, value as u64)
    }

    /// A small integer. `value` must be in the small range; `Heap::term` takes any integer.
    #[inline]
    pub const fn small(value: i64) -> Self {
        debug_assert!(SMALL_MIN <= value && value <= SMALL_MAX);
        Term((value << TAG_BITS) as u64, PhantomData)
    }

    #[inline]
    pub const fn try_small(value: i64) -> Option<Self> {
        if SMALL_MIN <= value && value <= SMALL_MAX { Some(Term::small(value)) } else { None }
    }

    /// The float as an immediate, if its exponent allows.
    #[inline]
    pub const fn try_float(value: f64) -> Option<Self> {
        let bits = value.to_bits().wrapping_add(FLOAT_BIAS).rotate_left(FLOAT_ROTATION);
        if bits & TAG_MASK == TAG_FLOAT { Some(Term(bits, PhantomData)) } else { None }
    }

    #[inline]
    pub const fn tag(self) -> u64 {
        self.0 & TAG_MASK
    }

    /// Whether the word is the whole value, so that it equals only an identical word.
    #[inline]
    pub const fn is_immediate(self) -> bool {
        self.0 & POINTER_BIT == 0
    }

    /// An immediate, which outlives any heap.
    #[inline]
    pub const fn as_immediate(self) -> Option<Term<'static>> {
        if self.is_immediate() { Some(Term(self.0, PhantomData)) } else { None }
    }

    /// Whether both are the same word, and so the same object.
    #[inline]
    pub const fn is(self, other: Term) -> bool {
        self.0 == other.0
    }

    /// The header of any object but a cons cell.
    #[inline]
    pub fn header(self) -> Option<u64> {
        // SAFETY: a pointer that is not a cons points at a header.
        (!self.is_immediate() && !self.is_cons()).then(|| unsafe { *address_in(self.0) })
    }

    #[inline]
    pub fn kind(self) -> Option<Kind> {
        // SAFETY: headers are made only by `Kind::header`.
        self.header().map(|header| unsafe { std::mem::transmute::<u8, Kind>(header as u8) })
    }

    #[inline]
    pub(crate) fn boxed_kind(self) -> Option<Kind> {
        if self.tag() == TAG_BOXED { self.kind() } else { None }
    }

    /// The words after the header; none for an immediate or a cons cell.
    #[inline]
    pub(crate) fn words(self) -> &'p [u64] {
        let Some(header) = self.header() else { return &[] };
        // SAFETY: the header gives the object's size, and the object lives for `'p`.
        unsafe { std::slice::from_raw_parts(address_in(self.0).add(1), size_in(header)) }
    }

    /// The terms after the header; none for an immediate, a cons cell or a raw object.
    #[inline]
    pub(crate) fn fields(self) -> &'p [Term<'p>] {
        match self.header() {
            // SAFETY: an object that is not raw holds only terms.
            Some(header) if !is_raw(header) => unsafe { self.fields_unchecked() },
            _ => &[],
        }
    }

    /// # Safety
    /// The term must point at a header of a kind that is not raw.
    #[inline]
    unsafe fn fields_unchecked(self) -> &'p [Term<'p>] {
        let object = address_in(self.0);
        // SAFETY: the header gives the number of terms after it.
        unsafe { std::slice::from_raw_parts(object.add(1).cast(), size_in(*object)) }
    }

    #[inline]
    pub const fn as_small(self) -> Option<i64> {
        if self.tag() == TAG_SMALL { Some(self.0 as i64 >> TAG_BITS) } else { None }
    }

    #[inline]
    pub fn as_big(self) -> Option<Big<'p>> {
        match self.boxed_kind()? {
            Kind::PositiveBig => Some(Big { negative: false, digits: self.words() }),
            Kind::NegativeBig => Some(Big { negative: true, digits: self.words() }),
            _ => None,
        }
    }

    #[inline]
    pub fn as_float(self) -> Option<f64> {
        if self.tag() == TAG_FLOAT {
            Some(f64::from_bits(self.0.rotate_right(FLOAT_ROTATION).wrapping_sub(FLOAT_BIAS)))
        } else if self.boxed_kind() == Some(Kind::Float) {
            self.words().first().copied().map(f64::from_bits)
        } else {
            None
        }
    }

    #[inline]
    pub fn as_atom(self) -> Option<Atom> {
        self.payload(ATOM).map(|index| Atom(index as u32))
    }

    /// The name of an atom, for matching options.
    #[inline]
    pub fn atom_name(self) -> Option<&'static str> {
        self.as_atom().map(Atom::name)
    }

    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        (self.is(Term::TRUE) || self.is(Term::FALSE)).then_some(self.is(Term::TRUE))
    }

    /// Head and tail.
    #[inline]
    pub fn as_cons(self) -> Option<(Term<'p>, Term<'p>)> {
        self.as_cell().map(|&cell| cell.into())
    }

    #[inline]
    pub(crate) fn as_cell(self) -> Option<&'p [Term<'p>; 2]> {
        // SAFETY: the tag says that it points at two terms.
        self.is_cons().then(|| unsafe { &*((self.0 - TAG_CONS) as *const [Term; 2]) })
    }

    #[inline]
    pub fn as_tuple(self) -> Option<&'p [Term<'p>]> {
        // SAFETY: a tuple holds only terms.
        self.is_tuple().then(|| unsafe { self.fields_unchecked() })
    }

    /// The elements of a tuple of exactly `N`.
    #[inline]
    pub fn as_array<const N: usize>(self) -> Option<[Term<'p>; N]> {
        self.as_tuple()?.try_into().ok()
    }

    #[inline]
    pub fn as_map(self) -> Option<Map<'p>> {
        self.is_map().then_some(Map(self))
    }

    #[inline]
    pub const fn is_nil(self) -> bool {
        self.is(Term::NIL)
    }

    #[inline]
    pub const fn is_cons(self) -> bool {
        self.tag() == TAG_CONS
    }

    /// Nil or a cons cell, as `is_list/1`.
    #[inline]
    pub const fn is_list(self) -> bool {
        self.is_cons() || self.is_nil()
    }

    #[inline]
    pub const fn is_tuple(self) -> bool {
        self.tag() == TAG_TUPLE
    }

    #[inline]
    pub const fn is_map(self) -> bool {
        self.tag() == TAG_MAP
    }

    #[inline]
    pub const fn is_atom(self) -> bool {
        self.0 as u8 == ATOM
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        self.tag() == TAG_SMALL || self.as_big().is_some()
    }

    #[inline]
    pub fn is_float(self) -> bool {
        self.as_float().is_some()
    }

    #[inline]
    pub fn is_number(self) -> bool {
        self.is_integer() || self.is_float()
    }

    #[inline(always)]
    pub fn view(self) -> View<'p> {
        let view = match self.tag() {
            TAG_SMALL => self.as_small().map(View::Small),
            TAG_CONS => self.as_cons().map(|(head, tail)| View::Cons(head, tail)),
            TAG_TUPLE => self.as_tuple().map(View::Tuple),
            TAG_FLOAT => self.as_float().map(View::Float),
            TAG_MAP => self.as_map().map(View::Map),
            TAG_BOXED => self.as_bits().map(View::Bits).or_else(|| self.boxed_view()),
            _ => match self.0 as u8 {
                ATOM => self.as_atom().map(View::Atom),
                PID => self.as_pid().map(View::Pid),
                PORT => self.as_port().map(View::Port),
                REFERENCE => self.as_reference().map(View::Reference),
                _ => None,
            },
        };
        view.unwrap_or(View::Nil)
    }

    #[inline(never)]
    fn boxed_view(self) -> Option<View<'p>> {
        match self.kind()? {
            Kind::Float => self.as_float().map(View::Float),
            Kind::PositiveBig | Kind::NegativeBig => self.as_big().map(View::Big),
            Kind::Fun => self.as_fun().map(View::Fun),
            Kind::Record => self.as_record().map(View::Record),
            Kind::Resource | Kind::HintedReference => self.as_reference().map(View::Reference),
            _ => self.as_external().map(View::External),
        }
    }
}

impl<'p> Map<'p> {
    #[inline]
    pub fn term(self) -> Term<'p> {
        self.0
    }

    #[inline(always)]
    pub(crate) fn fields(self) -> &'p [Term<'p>] {
        // SAFETY: both kinds of map hold only terms.
        unsafe { self.0.fields_unchecked() }
    }
}

impl From<Atom> for Term<'_> {
    #[inline]
    fn from(atom: Atom) -> Self {
        Term::atom(atom)
    }
}

impl From<bool> for Term<'_> {
    #[inline]
    fn from(value: bool) -> Self {
        Term::bool(value)
    }
}

impl PartialEq<Atom> for Term<'_> {
    #[inline]
    fn eq(&self, atom: &Atom) -> bool {
        self.is(Term::atom(*atom))
    }
}
