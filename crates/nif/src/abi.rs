//! How terms and pointers cross to C and back.

use purlin_term::layout::NONE;
use purlin_term::{Pid, Term};
use std::ffi::{CStr, c_char, c_int, c_void};

/// An `ERL_NIF_TERM`: a term's word with its lowest bit flipped. So, as on BEAM, no term is zero and
/// every atom is odd. Many libraries use zero for "no term", and OTP's `crypto` tests an atom's lowest bit.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct CTerm(u64);

/// An environment that a function is passed but does not need. It may be null.
pub type Unused = *const c_void;

/// Where a function puts a result. It may be null if the caller does not want it.
#[repr(transparent)]
pub struct Out<T>(*mut T);

/// The start of an array whose length is another argument.
#[repr(transparent)]
pub struct Array<T>(*const T);

/// A string that ends with a zero byte, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl CTerm {
    /// What a function returns in place of a term when it raises or goes on as another.
    pub const NONE: CTerm = CTerm(0);

    pub const NIL: CTerm = CTerm(Term::NIL.bits() ^ 1);

    pub fn from_bits(bits: u64) -> CTerm {
        CTerm(bits)
    }

    #[inline]
    pub fn get<'e>(self) -> Term<'e> {
        // SAFETY: a library passes only terms whose environment is alive, and nothing collects that.
        unsafe { Term::from_bits(if self == CTerm::NONE { NONE } else { self.0 ^ 1 }) }
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    /// The process in an `ErlNifPid`, unless that is undefined.
    pub fn pid(self) -> Option<Pid> {
        self.get().as_pid()
    }
}

impl From<Term<'_>> for CTerm {
    #[inline]
    fn from(term: Term) -> CTerm {
        CTerm(term.bits() ^ 1)
    }
}

impl<T> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    #[inline]
    pub fn set(self, value: impl Into<T>) {
        if !self.0.is_null() {
            // SAFETY: the caller has room for a `T` there.
            unsafe { self.0.write(value.into()) };
        }
    }

    /// Stores the value if there is one, and says so as C does.
    #[inline]
    pub fn give(self, value: Option<impl Into<T>>) -> c_int {
        value.map(|value| self.set(value)).is_some().into()
    }
}

impl Out<u8> {
    /// Stores `bytes` at `offset`, for which the caller has checked the room.
    pub fn set_bytes(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: by the contract above.
        unsafe { self.0.add(offset).copy_from(bytes.as_ptr(), bytes.len()) };
    }

    /// Stores `bytes` and a zero after them, for which the caller has checked the room.
    pub fn set_text(self, bytes: &[u8]) {
        self.set_bytes(0, bytes);
        self.set_bytes(bytes.len(), &[0]);
    }
}

impl<T> From<*mut T> for Array<T> {
    fn from(start: *mut T) -> Array<T> {
        Array(start)
    }
}

impl<T> Array<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    #[inline]
    pub fn first<'a>(&self, len: usize) -> &'a [T] {
        // SAFETY: the caller has said that there are so many.
        if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.0, len) } }
    }
}

impl Text {
    pub fn get<'a>(self) -> Option<&'a CStr> {
        // SAFETY: the caller has passed a C string.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }

    pub fn bytes<'a>(self) -> &'a [u8] {
        self.get().unwrap_or_default().to_bytes()
    }
}

impl From<*mut c_char> for Text {
    fn from(pointer: *mut c_char) -> Text {
        Text(pointer)
    }
}

/// Defines functions that libraries know by two names: the `enif_` one and the one for drivers.
macro_rules! twice_named {
    ($(fn $name:ident | $alias:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) $(-> $result)? $body

        #[unsafe(no_mangle)]
        extern "C" fn $alias($($argument: $type),*) $(-> $result)? {
            $name($($argument),*)
        }
    )*};
}

pub(crate) use twice_named;
