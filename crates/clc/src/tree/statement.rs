//! Statements: everything that has an effect.

use super::{Expr, FunctionId, Label, Location, Place, VariableId};

/// Statements that run in order. It is no scope.
pub type Block = Vec<Statement>;

/// One step of a function.
#[derive(Clone, Debug)]
pub struct Statement {
    /// What it does.
    pub kind: StatementKind,
    /// Where the user wrote it.
    pub at: Location,
}

/// What a statement does. A `result` is a temporary that nothing else sets, or `None` if unused.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum StatementKind {
    /// Stores a value of the place's type.
    Assign(Place, Expr),
    /// Calls one of the program's functions, with arguments of its parameters' types.
    Call {
        callee: FunctionId,
        args: Vec<Expr>,
        result: Option<VariableId>,
    },
    /// Runs one block or the other, by a `Bool`.
    If {
        condition: Expr,
        yes: Block,
        no: Block,
    },
    Loop(Box<Loop>),
    /// Goes to the case with an integer's value, which has at least 32 bits.
    Switch {
        value: Expr,
        cases: Vec<Case>,
    },
    /// Leaves the innermost loop or switch.
    Break,
    /// Goes to the [`step`](Loop::step) of the innermost loop.
    Continue,
    /// It has a value exactly if the function has a result.
    Return(Option<Expr>),
    /// Only the user's own labels make one, and a `case` that is inside another statement.
    Label(Label),
    /// Its label may be in any block of the function.
    Goto(Label),
    /// Waits for the whole group.
    Barrier(Fence),
    /// Orders this work-item's accesses.
    Fence(Fence),
    /// Changes a 32- or 64-bit integer at once, and gives its old value. `Exchange` also takes a
    /// `float`. The operand has the place's type.
    Atomic {
        operation: Atomic,
        place: Place,
        operand: Expr,
        result: Option<VariableId>,
    },
    /// Something that the work-items of a sub-group do together.
    SubGroup {
        operation: SubGroup,
        args: Vec<Expr>,
        result: Option<VariableId>,
    },
    /// C's `printf`, with an `int`, `long` (`%lld`), `double` or pointer for each conversion.
    /// The result is an `int`: 0, or -1 on failure.
    Print {
        format: String,
        args: Vec<Expr>,
        result: Option<VariableId>,
    },
    /// Inline PTX: what is between the brackets of `asm(...)`.
    Assembly {
        volatile: bool,
        parts: Vec<AssemblyPart>,
    },
}

/// `for`, `while` and `do`: each round is `test`, `body`, `step`, `repeat`.
#[derive(Clone, Debug, Default)]
pub struct Loop {
    /// A `Bool` that ends the loop if it is false. A test that needs statements is in the body
    /// instead, as an `If` that breaks.
    pub test: Option<Expr>,
    /// What the loop controls.
    pub body: Block,
    /// It runs after the body or a `Continue`. No `Break` or `Continue` in it is this loop's.
    pub step: Block,
    /// The `Bool` of `do ... while`, which ends the loop if it is false.
    pub repeat: Option<Expr>,
    /// What `#pragma unroll` asks for, with 0 for all rounds.
    pub unroll: Option<u32>,
}

/// Some labels of a `switch`, and the statements up to the next. It falls through to the next case.
#[derive(Clone, Debug, Default)]
pub struct Case {
    /// The values that lead here. No other case has them.
    pub values: Vec<i128>,
    /// Whether every other value leads here too. At most one case says so.
    pub is_default: bool,
    /// Its statements.
    pub body: Block,
}

/// The memory that a barrier or fence orders. Flags that are not constant give both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fence {
    /// `CLK_LOCAL_MEM_FENCE`.
    pub local: bool,
    /// `CLK_GLOBAL_MEM_FENCE`.
    pub global: bool,
}

/// What an atomic does with its operand. `atomic_inc` and `atomic_dec` add and subtract 1.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "named after OpenCL's functions")]
pub enum Atomic {
    Add,
    Subtract,
    Min,
    Max,
    And,
    Or,
    Xor,
    Exchange,
    /// Stores the operand if the place holds this value. It never fails spuriously.
    CompareExchange(Expr),
}

/// The sub-group functions. A value is one integer of 32 or 64 bits, a `float` or a `double`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubGroup {
    /// No arguments and no result. It orders local memory; global memory gets a `Fence` before it.
    Barrier,
    /// From a `Bool` to a `Bool`.
    All,
    /// From a `Bool` to a `Bool`.
    Any,
    /// From a `Bool` to a `uint4` with a bit for each work-item.
    Ballot,
    /// A value, and the `uint` id of the work-item to take it from, which all agree on.
    Broadcast,
    /// A value, which is taken from the first active work-item.
    BroadcastFirst,
    /// A value, and the `uint` id of the work-item to take it from.
    Shuffle,
    /// A value, and a `uint` whose bits are flipped in the work-item's own id.
    ShuffleXor,
    /// A value, and a `uint` to take from the work-item's own id.
    ShuffleUp,
    /// A value, and a `uint` to add to the work-item's own id.
    ShuffleDown,
    /// A value, which is combined over all work-items.
    Reduce(Combine),
    /// A value, which is combined over the work-items up to and including this one.
    InclusiveScan(Combine),
    /// A value, which is combined over the work-items before this one. The first gets the identity.
    ExclusiveScan(Combine),
}

/// How a reduction or scan combines two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named after OpenCL's functions")]
pub enum Combine {
    Add,
    Min,
    Max,
}

/// A piece of an `asm` statement.
#[derive(Clone, Debug)]
pub enum AssemblyPart {
    /// A string literal with its quotes, a colon or a comma.
    Text(String),
    /// An operand that is only read.
    Input(Expr),
    /// An operand that is written, and may be read.
    Output(Place),
}

impl StatementKind {
    /// The temporary that gets its result.
    pub fn result(&self) -> Option<VariableId> {
        match self {
            Self::Call { result, .. }
            | Self::Atomic { result, .. }
            | Self::SubGroup { result, .. }
            | Self::Print { result, .. } => *result,
            _ => None,
        }
    }

    /// The same, to be changed.
    pub fn result_mut(&mut self) -> Option<&mut VariableId> {
        match self {
            Self::Call { result, .. }
            | Self::Atomic { result, .. }
            | Self::SubGroup { result, .. }
            | Self::Print { result, .. } => result.as_mut(),
            _ => None,
        }
    }

    /// The blocks directly inside it.
    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Self::If { yes, no, .. } => vec![yes, no],
            Self::Loop(rounds) => vec![&mut rounds.body, &mut rounds.step],
            Self::Switch { cases, .. } => cases.iter_mut().map(|case| &mut case.body).collect(),
            _ => Vec::new(),
        }
    }
}
