//! SSA form of Erlang-level operations, in flat arrays.
//!
//! A block is entered only at its top, where it takes parameters, but any instruction may leave it by
//! an edge. Constants belong to no block.

use crate::{Callable, Departure, Event, FunctionId, Native, Position, Unit};
use purlin_beam::{Kinds, Opcode, Type};
use purlin_term::Term;
use smallvec::SmallVec;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// A result that is this literal. It moves as any term does when its module is purged.
    Literal(Term<'m>),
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
    /// The instruction that makes it, where the optimiser may look through that.
    pub maker: Option<u32>,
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
    /// A small integer that is not negative.
    Natural,
    Number,
    Pid,
    Port,
    Record,
    Reference,
    Small,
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
    /// Of the second operand.
    Root,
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
    Local(FunctionId, Callable),
    Import(Unit, u32, usize),
    /// The function being compiled.
    Itself,
    /// The last operand is a fun of the right arity.
    Fun,
    /// The last operand is the address of a `Callee`.
    Callee,
    Wait,
}

/// An operation with a `slow` native does the common case inline, and passes its operands to the native
/// otherwise. Without one, it takes its edge then. Tests leave by their edge when they do not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// A word of the context's argument array.
    Argument(u16),
    SetArgument(u16),
    /// Counts a reduction. A safe point where the process may be switched out. It takes its edge, if it has
    /// one, once the code is stale.
    Poll,
    /// Counts a reduction.
    Spend,
    /// Takes its edge once the code is stale.
    Valid,
    /// Adds one to the 32 bits at the address that is its operand.
    Count,
    /// Address, word: notes the word in a witness of `Feedback`.
    Witness,
    /// Its operand.
    Copy,
    /// The `Poll` that starts a function. Its operands are the arguments, which a tracer may read there.
    Enter,
    OwnPid,
    Is(Test),
    Compare(Comparison),
    /// As `Compare`, with an inline path for tuples that their first two elements tell apart.
    CompareTuples(Comparison),
    /// Two unboxed floats.
    CompareFloats(Comparison),
    /// Pointer, the constant that must be at this offset.
    HasWord(i32),
    /// Pointer. The offset is in bytes and allows for the tag.
    Load(i32),
    /// Pointer to a new object, term.
    Store(i32),
    /// A cons cell of any age that nothing else has seen, and its tail.
    Link,
    /// The words of a new object, and its pointer's tag.
    Allocate(u8),
    /// An object with this many words after its header, then word number and value in turn. A map that does
    /// not change is not copied.
    Update {
        tag: u8,
        size: u16,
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
    /// Any number to an unboxed float. With an edge, it takes only floats.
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
    /// The operand if it is a match already. If `is_fresh`, that is the rare case.
    StartMatch {
        is_fresh: bool,
    },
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
    /// The values that this one of `Function::departures` needs.
    Leave(u32),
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
                | Copy
                | Update { .. }
                | Load(_)
                | Allocate(_)
                | Box
                | Unbox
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
            Enter | Allocate(_) | Native | Build { .. } | MapReplace => 0,
            Call { .. } | TailCall(_) | Return | Leave(_) => 0,
            Update { .. } => 1,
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
    /// An index into `Function::positions`.
    pub position: u32,
}

pub struct Edge {
    pub target: BlockId,
    /// In `Function::lists`: one for each of the target's parameters.
    pub arguments: Range<u32>,
    /// Whether an instruction has it. Folding a test leaves its edge unused.
    pub is_used: bool,
}

#[derive(Default)]
pub struct Block {
    /// In `Function::lists`.
    pub parameters: Range<u32>,
    pub instructions: Range<u32>,
    pub is_loop: bool,
    /// It only raises or leaves, so it is placed last.
    pub is_cold: bool,
    pub is_reached: bool,
    /// How often it runs, against the other blocks.
    pub weight: f32,
}

#[derive(Default)]
pub struct Function<'m> {
    /// In the first unit.
    pub number: u32,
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
    pub positions: Vec<Position>,
    pub departures: Vec<Departure>,
    pub events: Vec<Event>,
    pub opcodes: Vec<Opcode>,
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
            Definition::Computed | Definition::Float | Definition::Literal(_) => None,
            Definition::Term(term) => Some(term.bits()),
            Definition::Raw(word) => Some(word),
            Definition::Handler { .. } => Some(Term::NIL.bits()),
        }
    }

    /// The operation and operands that made `value`, if the optimiser may look through them.
    pub fn made_by(&self, value: Value) -> Option<(Op, &[Use])> {
        let instruction = &self.instructions[self.value(value).maker? as usize];
        Some((instruction.op, self.operands(instruction)))
    }

    /// The edges into each block.
    pub fn incoming(&self) -> Vec<SmallVec<[EdgeId; 4]>> {
        let mut incoming = vec![SmallVec::new(); self.blocks.len()];
        for (id, edge) in (0..).map(EdgeId).zip(&self.edges).filter(|(_, edge)| edge.is_used) {
            incoming[edge.target.0 as usize].push(id);
        }
        incoming
    }

    pub fn body(&self, block: BlockId) -> &[Instruction] {
        &self.instructions[widen(&self.block(block).instructions)]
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
