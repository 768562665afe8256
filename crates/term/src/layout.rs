//! How a term is laid out in a 64-bit word and on a heap. The compiler reads the same constants.
//!
//! ```text
//! ...value...  000   small integer, 61 bits
//! ...address.. 001   cons cell: head, tail
//! payload kkkkk010   atom, nil, or a local pid, port or reference
//! ...address.. 011   tuple
//! ...rotated.. 100   float: zero, or a magnitude from about 1e-19 to 4e19
//! ...address.. 101   any other object
//! size aaaaaaaa kkkkk110   header: words that follow, a fun's arity, the kind. Never a term.
//! ...address.. 111   map
//! ```
//!
//! Every object but a cons cell starts with a header. After it come either raw words only, or terms
//! only: an address among terms is stored with three zero bits, so that it reads as a small integer.
//! Tracing, copying and sizing need to know nothing more. Each value has one form: a number that fits
//! in a word is never boxed.

pub const TAG_BITS: u32 = 3;
pub const TAG_MASK: u64 = 7;
pub const TAG_SMALL: u64 = 0;
pub const TAG_CONS: u64 = 1;
pub const TAG_IMMEDIATE: u64 = 2;
pub const TAG_TUPLE: u64 = 3;
pub const TAG_FLOAT: u64 = 4;
pub const TAG_BOXED: u64 = 5;
pub const TAG_HEADER: u64 = 6;
pub const TAG_MAP: u64 = 7;
/// Set in every pointer and in nothing else.
pub const POINTER_BIT: u64 = 1;

pub const SMALL_MAX: i64 = i64::MAX >> TAG_BITS;
pub const SMALL_MIN: i64 = i64::MIN >> TAG_BITS;

/// The low byte of an immediate says what it is; the payload sits above.
pub const PAYLOAD_SHIFT: u32 = 8;
pub const ATOM: u8 = 0x02;
pub const NIL: u8 = 0x0A;
pub const PID: u8 = 0x12;
pub const PORT: u8 = 0x1A;
pub const REFERENCE: u8 = 0x22;

/// Not a term: marks failure, an absent value or a moved cons cell.
pub const NONE: u64 = TAG_HEADER;

/// Adding this and rotating left leaves `TAG_FLOAT` in the low bits of the common exponents.
pub const FLOAT_BIAS: u64 = (1 + 2 * TAG_FLOAT) << 58;
pub const FLOAT_ROTATION: u32 = 5;

pub const ARITY_SHIFT: u32 = 8;
pub const SIZE_SHIFT: u32 = 16;
/// Set in the header of an object that holds no terms.
pub const RAW_BIT: u8 = 0x80;
/// Set in the header of every kind of bitstring. The first field of each is its size in bits.
pub const BITSTRING_BIT: u8 = 0x40;

pub const MAX_TUPLE_ARITY: usize = (1 << 24) - 1;
/// Larger maps are hash tries.
pub const MAX_FLAT_MAP: usize = 32;
/// Larger bitstrings keep their bytes in a shared buffer.
pub const MAX_HEAP_BITS: usize = 64 * 8;
/// Words that compiled code may allocate after one heap check.
pub const HEAP_SLACK: usize = 512;

/// The low byte of a header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// The elements.
    Tuple = 0x06,
    /// A tuple of the keys in map-key order, then the values.
    FlatMap = 0x0E,
    /// The root of a hash trie. Its first field is the number of entries.
    HashMap = 0x16,
    /// An inner node of a hash trie.
    HashNode = 0x1E,
    /// The address of a `Callee`, then the free variables.
    Fun = 0x26,
    /// Node name, creation, then the numbers of the identifier.
    ExternalPid = 0x2E,
    ExternalReference = 0x3E,
    /// A native record: a tuple that defines it, then the values in the order of the definition.
    Record = 0x36,
    /// Size in bits, the bit address of the end, and the `Buffer` that holds the bytes. A short one is always
    /// young, unless a resource holds its bytes, and its owner may be `HeapBits`.
    Slice = 0x46,
    /// A `Slice` that shrinks from the front as it is matched. Its owner may be `HeapBits` at any age.
    Match = 0x4E,
    Float = 0x86,
    /// The magnitude, least significant word first.
    PositiveBig = 0x8E,
    NegativeBig = 0x96,
    /// A counted pointer, then the bit addresses up to which it is filled and may be appended to.
    Buffer = 0x9E,
    /// A counted pointer, then the reference's number.
    Resource = 0xA6,
    /// A reference's number and its hint.
    HintedReference = 0xAE,
    /// As `ExternalPid`. Its fields are all immediates, so it can be raw, where kinds are to spare.
    ExternalPort = 0xB6,
    /// Size in bits, then the bytes.
    HeapBits = 0xC6,
}

impl Kind {
    /// The header of an object with `size` words after it.
    #[inline]
    pub const fn header(self, size: usize) -> u64 {
        (size as u64) << SIZE_SHIFT | self as u64
    }

    /// The tag of a pointer to such an object.
    #[inline]
    pub const fn tag(self) -> u64 {
        match self {
            Kind::Tuple => TAG_TUPLE,
            Kind::FlatMap | Kind::HashMap => TAG_MAP,
            _ => TAG_BOXED,
        }
    }

    /// Whether the object holds no terms.
    #[inline]
    pub const fn is_raw(self) -> bool {
        self as u8 & RAW_BIT != 0
    }
}

/// Word offsets from a bitstring's or buffer's header. Sizes and addresses are stored as small integers.
pub mod field {
    pub const BIT_SIZE: usize = 1;
    pub const HEAP_BYTES: usize = 2;
    pub const SLICE_END: usize = 2;
    pub const SLICE_OWNER: usize = 3;
    pub const SLICE_WORDS: usize = 4;
    pub const COUNTED: usize = 1;
    pub const BUFFER_FILLED: usize = 2;
    pub const BUFFER_LIMIT: usize = 3;
}

/// Word offsets in a native record, and in the tuple that defines it.
pub mod record {
    pub const DEFINITION: usize = 1;
    pub const MODULE: usize = 1;
    pub const NAME: usize = 2;
    pub const IS_EXPORTED: usize = 3;
}

/// The header of a fun that takes `arity` arguments and holds `free` variables.
pub const fn fun_header(arity: u8, free: usize) -> u64 {
    Kind::Fun.header(1 + free) | (arity as u64) << ARITY_SHIFT
}

#[inline]
pub(crate) const fn size_in(header: u64) -> usize {
    (header >> SIZE_SHIFT) as usize
}

#[inline]
pub(crate) const fn is_header(word: u64) -> bool {
    word & TAG_MASK == TAG_HEADER
}

#[inline]
pub(crate) const fn is_raw(header: u64) -> bool {
    header as u8 & RAW_BIT != 0
}

#[inline]
pub(crate) const fn is_counted(header: u64) -> bool {
    header as u8 == Kind::Buffer as u8 || header as u8 == Kind::Resource as u8
}

#[inline]
pub(crate) const fn address_in(word: u64) -> *mut u64 {
    (word & !TAG_MASK) as *mut u64
}
