//! SSA form of Erlang-level operations, in flat arrays.
//!
//! A block is entered only at its top, where it takes parameters, but any instruction may leave it by
//! an edge. Constants belong to no block.

use crate::{Callable, Native};
use purlin_beam::{Kinds, Type};
use purlin_term::Term;
use smallvec::SmallVec;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EdgeId(pub u32);

#[derive(Clone, Copy)]
pub enum Definition<'m> {
    /// A parameter or a result that is a term.
    Computed,
    /// A parameter or a result that is an unboxed float.
    Float,
    Term(Term<'m>),
    /// A constant that is no term.
    Raw(u64),
    /// What `try` or `catch` leaves in a BEAM register.
    Handler {
        label: u32,
        is_catch: bool,
    },
}

#[derive(Clone, Copy)]
pub struct ValueInfo<'m> {
    pub definition: Definition<'m>,
    pub ty: Type,
}

/// A value as an operand, with what is known of it there.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub value: Value,
    pub kinds: Kinds,
    pub small: bool,
    pub non_negative: bool,
}

impl Use {
    pub fn is(self, kinds: Kinds) -> bool {
        kinds.contains(self.kinds)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Atom,
    Binary,
    Bitstring,
    Boolean,
    Cons,
    Float,
    Function,
    FunctionOf(u8),
    Integer,
    List,
    Map,
    Number,
    Pid,
    Port,
    Record,
    Reference,
    Tuple,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Less,
    NotLess,
    Equal,
    NotEqual,
    Same,
    NotSame,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Div,
    Rem,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// Guard BIFs with an inline path for the usual arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inline {
    Head,
    Tail,
    Element,
    TupleSize,
    MapSize,
    BitSize,
    ByteSize,
    Negate,
    Abs,
    Complement,
    Not,
    Both,
    Either,
}

/// A fixed-size integer segment of at most `Field::MAX_BITS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub bits: u8,
    pub signed: bool,
    /// Only for whole bytes.
    pub little: bool,
}

impl Field {
    /// What one unaligned eight-byte load is sure to hold.
    pub const MAX_BITS: u64 = 56;
}

/// Whole bytes of a bitstring that is built inline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// Small integers that make one to eight bytes.
    Fields(SmallVec<[Field; 8]>),
    /// One to eight constant bytes. It takes no operand.
    Text(SmallVec<[u8; 8]>),
    /// Of 64 bits.
    Float {
        little: bool,
    },
    Binary,
    Utf8,
}

impl Piece {
    /// Its size, if that is fixed.
    pub fn bytes(&self) -> Option<usize> {
        match self {
            Piece::Fields(fields) => {
                Some(fields.iter().map(|field| usize::from(field.bits)).sum::<usize>() / 8)
            }
            Piece::Text(text) => Some(text.len()),
            Piece::Float { .. } => Some(8),
            Piece::Binary | Piece::Utf8 => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Local(u32, Callable),
    Import(u32, usize),
    /// The function being compiled.
    Itself,
    /// The last operand is a fun of the right arity.
    Fun,
    /// The last operand is the address of a `Callee`.
    Callee,
    Wait,
}

/// An operation with a `slow` native does the common case inline, and passes its operands to the native
/// otherwise. Tests leave by their edge when they do not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// A word of the context's argument array.
    Argument(u16),
    SetArgument(u16),
    /// Counts a reduction. A safe point where the process may be switched out.
    Poll,
    /// The `Poll` that starts a function. Its operands are the arguments, which a tracer may read there.
    Enter,
    /// A safe point after which `HEAP_SLACK` words may be allocated.
    HeapCheck,
    OwnPid,
    Is(Test),
    Compare(Comparison),
    /// Tuple.
    HasArity(u32),
    /// Tuple, immediate that its first element must be.
    HasTag,
    /// Pointer. The offset is in bytes and allows for the tag.
    Load(i32),
    /// Pointer to a new object, term.
    Store(i32),
    /// The words of a new object, and its pointer's tag.
    Allocate(u8),
    /// Tuple, then index and value in turn.
    UpdateRecord {
        arity: u16,
        unshared: bool,
    },
    Arithmetic(Arithmetic),
    Inline(Inline),
    /// Map, key; or the other way round.
    MapGet {
        key_first: bool,
    },
    /// The operands of `Helper::MapUpdateAll`, with immediates as keys.
    MapReplace,
    /// Any number to an unboxed float.
    Unbox,
    Box,
    Float(FloatOp),
    FloatNegate,
    /// Calls the `slow` native.
    Native,
    /// The operand, unless it is `NONE`.
    OrSlow,
    /// The message at the context's cursor.
    PeekMessage,
    NextMessage,
    /// The operand if it is a match already.
    StartMatch,
    /// Match. At least this many bits are left, and `unit` divides the rest.
    HasBits {
        bits: u32,
        unit: u16,
    },
    HasExactly(u32),
    /// Match.
    ReadField {
        offset: u32,
        field: Field,
    },
    /// Match.
    Advance(u32),
    /// Match, size. Advances over that many units, which are the result.
    Take {
        unit: u16,
    },
    /// Match. What is left of it.
    Rest,
    /// The operands of `Helper::GetUtf8`.
    TakeUtf8,
    /// The operands of `Helper::BuildBits`, for a base to append to, if any, and then this run of
    /// `Function::pieces`.
    Build {
        first: u32,
        count: u16,
        append: bool,
    },
    /// `frame` is the size that BEAM's frame has there, which later calls are likely to need.
    Call {
        target: Target,
        frame: u16,
    },
    TailCall(Target),
    Return,
    Jump,
    /// An immediate. The exit is the default, and the cases are these of `Function::cases`.
    Switch {
        first: u32,
        count: u32,
    },
    Unreachable,
}

impl Op {
    /// Whether it can be dropped when it has no exit and its result is unused.
    pub fn is_pure(self) -> bool {
        use Op::*;
        matches!(
            self,
            Argument(_)
                | OwnPid
                | Load(_)
                | Allocate(_)
                | Box
                | FloatNegate
                | ReadField { .. }
                | Rest
                | Arithmetic(_)
        )
    }

    /// How many of its first operands must be in registers, unless they are constants.
    pub fn register_operands(self) -> usize {
        use Op::*;
        match self {
            Enter | Allocate(_) | Native | Build { .. } | MapReplace | Call { .. } | TailCall(_) | Return => {
                0
            }
            UpdateRecord { .. } => 1,
            _ => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    None,
    /// Taken on failure, or by a jump.
    Edge(EdgeId),
    /// Failure raises; the edge leads to this function's innermost handler.
    Raise(Option<EdgeId>),
}

#[derive(Clone)]
pub struct Instruction {
    pub op: Op,
    pub operands: Range<u32>,
    pub result: Option<Value>,
    pub exit: Exit,
    pub slow: Option<Native>,
    pub line: u32,
}

pub struct Edge {
    pub target: BlockId,
    /// In `Function::lists`: one for each of the target's parameters.
    pub arguments: Range<u32>,
}

#[derive(Default)]
pub struct Block {
    /// In `Function::lists`.
    pub parameters: Range<u32>,
    pub instructions: Range<u32>,
    pub is_loop: bool,
    /// It only raises, so it is placed last.
    pub is_cold: bool,
}

#[derive(Default)]
pub struct Function<'m> {
    pub arity: u8,
    /// How many of the last arguments a call through a fun finds in the fun.
    pub free: u8,
    pub values: Vec<ValueInfo<'m>>,
    pub instructions: Vec<Instruction>,
    pub operands: Vec<Use>,
    pub lists: Vec<Value>,
    pub edges: Vec<Edge>,
    /// Sorted by word within each switch.
    pub cases: Vec<(i64, EdgeId)>,
    pub pieces: Vec<Piece>,
    pub blocks: Vec<Block>,
    /// The reachable blocks. Only an edge to a loop goes backward. The first takes the arguments.
    pub order: Vec<BlockId>,
}

pub fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl<'m> Function<'m> {
    pub fn value(&self, value: Value) -> &ValueInfo<'m> {
        &self.values[value.0 as usize]
    }

    /// The word of a constant.
    pub fn constant(&self, value: Value) -> Option<u64> {
        match self.value(value).definition {
            Definition::Computed | Definition::Float => None,
            Definition::Term(term) => Some(term.bits()),
            Definition::Raw(word) => Some(word),
            Definition::Handler { .. } => Some(Term::NIL.bits()),
        }
    }

    pub fn is_float(&self, value: Value) -> bool {
        matches!(self.value(value).definition, Definition::Float)
    }

    pub fn block(&self, block: BlockId) -> &Block {
        &self.blocks[block.0 as usize]
    }

    pub fn edge(&self, edge: EdgeId) -> &Edge {
        &self.edges[edge.0 as usize]
    }

    pub fn operands(&self, instruction: &Instruction) -> &[Use] {
        &self.operands[widen(&instruction.operands)]
    }

    pub fn parameters(&self, block: BlockId) -> &[Value] {
        &self.lists[widen(&self.block(block).parameters)]
    }

    /// Each parameter of the edge's target, with its argument.
    pub fn bindings(&self, edge: EdgeId) -> impl Iterator<Item = (Value, Value)> {
        let edge = self.edge(edge);
        self.parameters(edge.target).iter().copied().zip(self.lists[widen(&edge.arguments)].iter().copied())
    }

    pub fn cases(&self, op: Op) -> &[(i64, EdgeId)] {
        match op {
            Op::Switch { first, count } => &self.cases[first as usize..][..count as usize],
            _ => &[],
        }
    }

    /// Every edge that leaves from the instruction.
    pub fn exits(&self, instruction: &Instruction) -> impl Iterator<Item = EdgeId> {
        let exit = match instruction.exit {
            Exit::Edge(edge) => Some(edge),
            Exit::Raise(edge) => edge,
            Exit::None => None,
        };
        exit.into_iter().chain(self.cases(instruction.op).iter().map(|&(_, edge)| edge))
    }
}
