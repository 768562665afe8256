//! What compiled code and the runtime agree on.
//!
//! Erlang functions use the machine's call and return on the process's own stack. The first
//! `ARGUMENT_REGISTERS` arguments go in registers and the rest in the context; the result comes back in
//! the first. No register survives a call. A frame is a return address and slots below it.
//!
//! A *native* is a Rust function that returns to its caller or raises, and never collects. It is called
//! through a trampoline that keeps all registers. Its first `NATIVE_REGISTERS` arguments go in registers
//! and the rest in the context, and it returns `NONE` to fail.

use crate::{Departure, Event, FunctionId, Position};
use purlin_beam::Opcode;
use smallvec::SmallVec;

pub const ARGUMENT_REGISTERS: usize = 9;
pub const NATIVE_REGISTERS: usize = 3;
pub const FLOAT_REGISTERS: usize = 14;
/// The size of the context's argument array.
pub const MAX_ARGUMENTS: usize = 512;
/// Words below the stack limit: two return addresses of calls that check nothing, and two registers
/// that a trampoline saves.
pub const STACK_MARGIN: usize = 4;
/// No two return addresses fall in one aligned run of this many bytes, so they can index a table.
pub const SAFE_POINT_SPACING: usize = 8;
/// Instructions share these by hash. Each thread has its own, so a wrong guess writes no shared memory.
pub const KEY_HINTS: usize = 8192;
/// Code must be placed at a multiple of this.
pub const CODE_ALIGNMENT: usize = 32;

/// Byte offsets into the context.
#[derive(Clone, Copy)]
pub struct ContextLayout {
    pub heap_top: i32,
    pub heap_limit: i32,
    pub fuel: i32,
    /// Holds the nursery's first address.
    pub nursery: i32,
    pub stack_limit: i32,
    pub erlang_stack: i32,
    pub native_stack: i32,
    /// Holds `FLOAT_BIAS`, which is too wide for an immediate operand.
    pub float_bias: i32,
    pub pid: i32,
    /// Holds two pointers: to the message that a `receive` has come to, and past the last that follows
    /// it in memory.
    pub messages: i32,
    pub arguments: i32,
    /// Holds a `Registers`.
    pub registers: i32,
    /// Holds a word that one instruction keeps while it runs, when its registers are too few.
    pub scratch: i32,
    /// Holds `KEY_HINTS` bytes, of any value: where instructions last found their keys in flat maps.
    pub key_hints: i32,
}

/// The registers as a gate saves them. The runtime may change them before they are loaded again.
#[derive(Default)]
#[repr(C)]
pub struct Registers {
    pub general: [u64; ARGUMENT_REGISTERS],
    /// The `Callee` being called, or the module of a local function that is not compiled yet.
    pub callee: u64,
    /// The fun being called.
    pub closure: u64,
    /// That local function's number, or the words that a frame needs.
    pub number: u64,
    pub floats: [u64; FLOAT_REGISTERS],
}

/// Ways into the runtime that may collect, move the stack or go on somewhere else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// The fuel has run out.
    Poll,
    Collect,
    GrowStack,
    /// No message matches.
    Wait,
    /// A local function is called for the first time.
    CompileLocal,
    /// A native failed outside a guard.
    Raise,
    /// Profiling code has had its calls. It is entered as `CompileLocal` is.
    Profiled,
    /// Optimised code takes a `Departure`.
    Leave,
}

/// Machine code that instructions share. Only the emitter knows how each is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routine {
    PutBinary,
    PutCharacter,
    BeginJoin,
}

impl Routine {
    pub const ALL: [Routine; 3] = [Routine::PutBinary, Routine::PutCharacter, Routine::BeginJoin];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Native {
    Bif(BifName),
    Helper(Helper),
}

/// A BIF, and its number in the runtime's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BifName {
    pub number: u32,
    pub arity: u8,
    /// Module and function.
    pub name: &'static (&'static str, &'static str),
}

/// Natives that do the work of instructions. Each lists its arguments; a *count* is followed by that
/// many terms from the fourth place on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Helper {
    /// Two terms. Returns a negative, zero or positive byte.
    Order,
    /// Two different pointers with one tag. Returns a byte, which is zero if they are exactly equal.
    Differ,
    /// Term, arity.
    IsFunction,
    /// A number. Returns a float.
    ToFloat,
    /// Arity. Returns a tuple to be filled in.
    NewTuple,
    /// Map, key.
    MapGet,
    /// Term, key. Returns a flat map's size and the key's index as `size << 8 | index`, or else zero.
    MapPlace,
    /// An old cons cell, whose tail has just been set.
    Remember,
    /// Map, key, value.
    MapPut,
    MapUpdate,
    /// Map, count of keys and values.
    MapPutAll,
    MapUpdateAll,
    /// Native record, field.
    RecordGet,
    /// Native record, count of fields and values.
    RecordUpdate,
    /// A tuple of a definition and values. Returns that native record.
    RecordOfTuple,
    /// `{Module, Name}`, a tuple of fields and values. Returns an exported record of a loaded module.
    NewRecord,
    /// Module.
    IsLoaded,
    /// Segments, number of segments, count.
    BuildBits,
    /// Size, size, unit of the second. Returns zero for bad sizes, which the construction then refuses.
    AddSizes,
    /// Bytes to reserve.
    NewAppendable,
    /// A term. Returns a match, for which the caller has checked the heap.
    StartMatch,
    /// Match, size, `SegmentShape`.
    GetInteger,
    GetFloat,
    /// Match, `SegmentShape`.
    GetUtf8,
    GetUtf16,
    GetUtf32,
    PeekMessage,
    RemoveMessage,
    EndReceive,
    /// Timeout. Returns whether it has passed.
    CheckTimeout,
    ReserveMarker,
    /// Marker, reference.
    BindMarker,
    /// Reference.
    UseMarker,
    ClearMarker,
    /// Destination, message.
    Send,
    /// Module, function, arity. Returns the address of a `Callee`.
    FindExport,
    /// The value of a `catch` whose body raised.
    Caught,
    /// Raw stack trace.
    BuildStacktrace,
    /// The address of a counter, to which it adds one.
    Count,
    /// Reason.
    Error,
    /// Tag, term: raises `{Tag, Term}`.
    TaggedError,
    Badarith,
    /// Count of arguments.
    FunctionClause,
    /// Term that was called, count of arguments.
    BadCall,
    /// Fun, list. Raises as `BadCall` unless the fun takes that many arguments.
    CheckApply,
    /// Module, function, count of arguments.
    BadApply,
    /// Function of `erlang`, count of arguments. Raises what the call would, if it reaches `error`, `exit` or `throw`.
    RaiseApplied,
    /// Raw stack trace, reason.
    Reraise,
    /// Class, reason, raw stack trace. Returns `badarg` for a bad class.
    RaiseAs,
}

impl Helper {
    pub const COUNT: usize = Helper::RaiseAs as usize + 1;
}

/// How a segment is matched, packed into a small integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentShape {
    pub unit: u16,
    pub signed: bool,
    pub little: bool,
}

impl SegmentShape {
    pub fn pack(self) -> i64 {
        i64::from(self.unit) << 2 | i64::from(self.signed) << 1 | i64::from(self.little)
    }

    #[inline]
    pub fn unpack(bits: i64) -> SegmentShape {
        SegmentShape { unit: (bits >> 2) as u16, signed: bits & 2 != 0, little: bits & 1 != 0 }
    }
}

/// Machine code that can be placed within 2 GB of all that it calls.
#[derive(Default)]
pub struct Compiled {
    /// A call through a fun enters at the start.
    pub code: Vec<u8>,
    /// Where a direct call enters.
    pub entry: u32,
    /// Four-byte displacements to fill in, and the addresses that they lead to.
    pub relocations: Vec<(u32, usize)>,
    /// Displacements to point at the code of these functions. None crosses an aligned word.
    pub links: Vec<(u32, FunctionId)>,
    pub safe_points: Vec<SafePoint>,
    pub positions: Vec<Position>,
    /// The bytes to write, each with its offset, to make optimised code leave before it relies on anything.
    pub stale_patches: Vec<(u32, u8)>,
    pub events: Vec<Event>,
    /// The instructions that were optimised.
    pub opcodes: Vec<Opcode>,
}

/// Unless its mode is `Final`, a function starts with an instruction of at least this many bytes that lie
/// in one aligned word. So a jump can replace it while other threads run it.
pub const FORWARD_BYTES: usize = 5;

/// The state of a frame at a return address.
#[derive(Clone, Debug, Default)]
pub struct SafePoint {
    pub return_offset: u32,
    /// The number of slots. Slot 0 is just below the frame's own return address.
    pub frame: u16,
    /// A bit for each slot that holds a live term.
    pub slots: SmallVec<[u64; 1]>,
    /// A bit for each general register that holds a live term.
    pub registers: u16,
    /// Where to go on with this frame if the call raises.
    pub handler: Option<u32>,
    /// An index into `Compiled::positions`.
    pub position: u32,
    /// Likewise, for the start of the handler.
    pub catcher: Option<u32>,
    pub role: Option<Box<Role>>,
}

/// What some safe points are for.
#[derive(Clone, Debug)]
pub enum Role {
    /// The poll that starts a function, with the offset of the byte that is one of `POLL_CONDITIONS`.
    Entry { arguments: Places, condition_offset: u32 },
    /// The values go to the context's argument array, in order.
    Exit { values: Places, departure: Departure },
}

/// The byte that makes a poll enter its gate when the fuel has run out, and the one that makes it always do so.
pub const POLL_CONDITIONS: [u8; 2] = [0x8C, 0x81];

pub type Places = SmallVec<[ValuePlace; 4]>;

/// Where a value is at a safe point.
#[derive(Clone, Copy, Debug)]
pub enum ValuePlace {
    Register(u8),
    Float(u8),
    Slot(u16),
    /// Only nonsense code leaves one so.
    Unset,
}
