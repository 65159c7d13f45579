//! The typed tree: what the front end makes of a program, and all that a back end sees of it.
//!
//! It is far smaller than OpenCL C, and leaves a back end nothing to decide about meaning.
//!
//! - **Expressions have no effects.** Assignments, calls, atomics and barriers are statements, in the
//!   order that clang runs them. An expression may be evaluated in any order, or twice.
//! - **Every conversion is written out.** The operands of an operator have one type.
//! - **Only [`ExprKind::MulAdd`] may be fused.** Every other product is rounded before it is used.
//! - **Integers wrap**, signed ones too.
//! - **`half` is only moved and converted.** Its arithmetic is done in `float` and rounded back.
//! - **Pointers have no target type.** Each step and each access names its own, so casts vanish.
//! - **Variables belong to their function**, not to a block, and start with no value.
//! - **Depth is bounded** by a few times [`NESTING`](crate::limits::NESTING), so a walk may recurse.

mod expression;
mod math;
mod statement;
mod types;
mod walk;

use atomlane_core::{Error, Result};

pub use self::expression::{
    Binary, Compare, Expr, ExprKind, Place, PlaceKind, Rounding, Unary, WorkItem,
};
pub use self::math::Math;
pub use self::statement::{
    AssemblyPart, Atomic, Block, Case, Combine, Fence, Loop, Statement, StatementKind, SubGroup,
};
pub use self::types::{Field, Record, Space, Type};
pub use self::walk::{Node, NodeMut, walk, walk_mut};

/// An index into [`Program::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub usize);

/// An index into [`Program::statics`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StaticId(pub usize);

/// An index into [`Function::variables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VariableId(pub usize);

/// The target of a `goto`, numbered from 0 in each function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(pub usize);

/// Where the user wrote something. [`Program::locate`] spells it out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// An index into [`Program::files`].
    pub file: u32,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: u32,
}

/// A whole translation unit.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The names of its source files.
    pub files: Vec<String>,
    /// Its `constant` and `local` variables, string literals and read-only tables.
    pub statics: Vec<Static>,
    /// Its functions, whether or not a kernel calls them.
    pub functions: Vec<Function>,
    /// The kernels that it defines, in source order.
    pub kernels: Vec<FunctionId>,
}

/// A variable that is not a work-item's own.
#[derive(Clone, Debug)]
pub struct Static {
    /// The user's name for it, which need not be unique. A literal has one made up.
    pub name: String,
    /// Where it is declared.
    pub at: Location,
    /// Its type.
    pub ty: Type,
    /// The alignment that it must get. An array's is raised to suit the vectors that it could hold.
    pub align: usize,
    /// The value of a constant. With `None` it is a `local` variable, of which each group has one.
    pub value: Option<Constant>,
}

/// The value of a [`Static`], as it lies in memory.
#[derive(Clone, Debug, Default)]
pub struct Constant {
    /// All its bytes, little-endian. Where there is a pointer they hold its offset in its target.
    pub bytes: Vec<u8>,
    /// The offset of each pointer that is not null, and what it points into.
    pub pointers: Vec<(usize, StaticId)>,
}

/// A kernel or any other function.
#[derive(Clone, Debug)]
pub struct Function {
    /// The user's name for it. Overloads share one.
    pub name: String,
    /// Where it is defined.
    pub at: Location,
    /// The type of its result.
    pub result: Type,
    /// How many of the first variables are its parameters.
    pub param_count: usize,
    /// Its parameters, then its private variables and temporaries.
    pub variables: Vec<Variable>,
    /// Its statements. They may run to their end even if it has a result, which is then undefined.
    pub body: Block,
    /// What `reqd_work_group_size` says.
    pub group_size: Option<[usize; 3]>,
    /// Why it cannot be translated. Its body is then empty, and a kernel that reaches it is refused too.
    pub refusal: Option<Error>,
}

/// A parameter, a private variable or a temporary.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The user's name for it, which need not be unique. It is empty for a temporary.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// The alignment that it must get. An array's is raised to suit the vectors that it could hold.
    pub align: usize,
    /// For a pointer, the type that it is declared to point at, if that has a size.
    pub target: Option<Type>,
    /// For a pointer, whether its target is declared `const` or `constant`.
    pub read_only: bool,
    /// For a pointer, whether it is declared `restrict`.
    pub restrict: bool,
}

impl Variable {
    /// A variable with no name.
    pub fn temporary(ty: Type) -> Self {
        let align = ty.align();
        Self { name: String::new(), ty, align, target: None, read_only: false, restrict: false }
    }
}

impl Function {
    /// Its parameters.
    pub fn params(&self) -> &[Variable] {
        &self.variables[..self.param_count]
    }

    /// Each call in it, in order.
    pub fn calls(&self) -> Vec<(FunctionId, Location)> {
        let mut calls = Vec::new();
        walk(&self.body, &mut |node| {
            if let Node::Statement(Statement { kind: StatementKind::Call { callee, .. }, at }) =
                node
            {
                calls.push((*callee, *at));
            }
        });
        calls
    }

    /// For each variable, whether the address of it or of a part of it is taken.
    pub fn addressed(&self) -> Vec<bool> {
        let mut addressed = vec![false; self.variables.len()];
        walk(&self.body, &mut |node| {
            if let Node::Expr(Expr { kind: ExprKind::Address(place), .. }) = node
                && let PlaceKind::Variable(variable) = place.root().kind
            {
                addressed[variable.0] = true;
            }
        });
        addressed
    }
}

impl Program {
    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Option<FunctionId> {
        self.kernels.iter().copied().find(|kernel| self.functions[kernel.0].name == name)
    }

    /// The functions that `roots` reach, themselves included, each after all that it calls.
    ///
    /// The front end has checked that each is defined and none is recursive. If a root has no
    /// [`refusal`](Function::refusal), nothing that it reaches has.
    pub fn reached(&self, roots: &[FunctionId]) -> Vec<FunctionId> {
        let (mut seen, mut order) = (vec![false; self.functions.len()], Vec::new());
        let mut stack: Vec<_> = roots.iter().rev().map(|&root| (root, false)).collect();
        while let Some((function, is_done)) = stack.pop() {
            if is_done {
                order.push(function);
            } else if !std::mem::replace(&mut seen[function.0], true) {
                stack.push((function, true));
                let calls = self.functions[function.0].calls();
                stack.extend(calls.into_iter().rev().map(|(callee, _)| (callee, false)));
            }
        }
        order
    }

    /// What [`reached`](Self::reached) gives for one kernel, or why that kernel is refused.
    pub fn reached_by(&self, kernel: FunctionId) -> Result<Vec<FunctionId>> {
        match &self.functions[kernel.0].refusal {
            Some(refusal) => Err(refusal.clone()),
            None => Ok(self.reached(&[kernel])),
        }
    }

    /// The file, line and column of a location, for an error.
    pub fn locate(&self, at: Location) -> atomlane_core::Place {
        let file = self.files.get(at.file as usize).cloned().unwrap_or_default();
        atomlane_core::Place { file, line: at.line.into(), column: at.column.into() }
    }
}
