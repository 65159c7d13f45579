//! Writing a naga module, one number at a time.

use std::cell::{Cell, RefCell};

use hashbrown::HashMap;
use naga::{
    Block, Expression, Function, GlobalVariable, Handle, Literal, LocalVariable, Module, Range,
    Scalar, Span, Statement, Type, TypeInner, VectorSize,
};

pub const NOWHERE: Span = Span::UNDEFINED;

pub type Node = Handle<Expression>;

/// How a number is held. An integer's sign belongs to the operations on it, a narrow integer is
/// extended to 32 bits by its sign, and a `half` is its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bool,
    U32,
    U64,
    F32,
    F64,
}

impl Kind {
    pub fn scalar(self) -> Scalar {
        match self {
            Self::Bool => Scalar::BOOL,
            Self::U32 => Scalar::U32,
            Self::U64 => Scalar::U64,
            Self::F32 => Scalar::F32,
            Self::F64 => Scalar::F64,
        }
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Self::U64 | Self::F64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn bits(self) -> u32 {
        if self.is_wide() { 64 } else { 32 }
    }
}

/// One number: its bits if they are known now, and else the expression that gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    Known(Kind, u64),
    Node(Kind, Node),
}

impl Lane {
    pub fn of(kind: Kind, bits: u64) -> Self {
        Self::Known(kind, if kind.is_wide() { bits } else { bits & 0xffff_ffff })
    }

    pub fn float(kind: Kind, value: f64) -> Self {
        Self::of(
            kind,
            if kind.is_wide() { value.to_bits() } else { (value as f32).to_bits().into() },
        )
    }

    pub fn truth(holds: bool) -> Self {
        Self::Known(Kind::Bool, holds.into())
    }

    pub fn kind(self) -> Kind {
        let (Self::Known(kind, _) | Self::Node(kind, _)) = self;
        kind
    }

    /// Other bits of the same kind.
    pub fn like(self, bits: u64) -> Self {
        Self::of(self.kind(), bits)
    }

    pub fn known(self) -> Option<u64> {
        if let Self::Known(_, bits) = self { Some(bits) } else { None }
    }

    pub fn known_float(self) -> Option<f64> {
        match self {
            Self::Known(Kind::F32, bits) => Some(f32::from_bits(bits as u32).into()),
            Self::Known(Kind::F64, bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn known_integer(self, is_signed: bool) -> Option<i128> {
        let spare = 128 - self.kind().bits();
        self.known()
            .map(i128::from)
            .map(|bits| if is_signed { bits << spare >> spare } else { bits })
    }
}

pub fn word(bits: u32) -> Lane {
    Lane::Known(Kind::U32, bits.into())
}

/// A variable that holds one number.
#[derive(Clone, Copy)]
pub struct Slot(Kind, Node);

/// A function that is being written.
#[derive(Default)]
pub struct Draft {
    pub function: Function,
    /// The blocks around the one being written, which is `function.body`.
    outer: Vec<Block>,
    literals: HashMap<Lane, Node>,
    /// The low word of a 64-bit integer, where 32-bit arithmetic gives it too. Indexes need no more.
    pub low_words: HashMap<Lane, Lane>,
    /// A zero that the driver's compiler cannot know.
    pub hidden_zero: Option<Lane>,
}

/// Its methods share it, so that calls can nest as the expressions do.
#[derive(Default)]
pub struct Builder {
    pub module: RefCell<Module>,
    pub draft: RefCell<Draft>,
    /// The expressions written so far.
    pub size: Cell<usize>,
    pub uses_u64: Cell<bool>,
    pub uses_f64: Cell<bool>,
    pub is_nvidia: bool,
    /// The launch's arguments, which [`new`](Self::new) declares.
    pub uniform: Option<Handle<GlobalVariable>>,
}

impl Builder {
    pub fn ty(&self, inner: TypeInner) -> Handle<Type> {
        self.module.borrow_mut().types.insert(Type { name: None, inner }, NOWHERE)
    }

    pub fn scalar_type(&self, kind: Kind) -> Handle<Type> {
        self.ty(TypeInner::Scalar(kind.scalar()))
    }

    /// The type of one word, or of a vector of them.
    pub fn words_type(&self, count: usize) -> Handle<Type> {
        let size = match count {
            1 => return self.scalar_type(Kind::U32),
            2 => VectorSize::Bi,
            3 => VectorSize::Tri,
            _ => VectorSize::Quad,
        };
        self.ty(TypeInner::Vector { size, scalar: Scalar::U32 })
    }

    /// Adds an expression that needs no `Emit`, or whose statement follows.
    pub fn append(&self, expression: Expression) -> Node {
        self.size.set(self.size.get() + 1);
        self.draft.borrow_mut().function.expressions.append(expression, NOWHERE)
    }

    pub fn emit(&self, expression: Expression) -> Node {
        let node = self.append(expression);
        self.push(Statement::Emit(Range::new_from_bounds(node, node)));
        node
    }

    pub fn lane(&self, kind: Kind, expression: Expression) -> Lane {
        self.note_use(kind);
        Lane::Node(kind, self.emit(expression))
    }

    fn note_use(&self, kind: Kind) {
        match kind {
            Kind::U64 => self.uses_u64.set(true),
            Kind::F64 => self.uses_f64.set(true),
            _ => {}
        }
    }

    pub fn push(&self, statement: Statement) {
        self.draft.borrow_mut().function.body.push(statement, NOWHERE);
    }

    pub fn node(&self, lane: Lane) -> Node {
        let (kind, bits) = match lane {
            Lane::Node(_, node) => return node,
            Lane::Known(kind, bits) => (kind, bits),
        };
        self.note_use(kind);
        // naga has no literal for an infinity or a NaN.
        if lane.known_float().is_some_and(|value| !value.is_finite()) {
            let expr = self.vector(&self.words_of(lane));
            return self.emit(Expression::Bitcast { expr, ty: self.scalar_type(kind) });
        }
        let known = self.draft.borrow().literals.get(&lane).copied();
        known.unwrap_or_else(|| {
            let node = self.append(Expression::Literal(match kind {
                Kind::Bool => Literal::Bool(bits != 0),
                Kind::U32 => Literal::U32(bits as u32),
                Kind::U64 => Literal::U64(bits),
                Kind::F32 => Literal::F32(f32::from_bits(bits as u32)),
                Kind::F64 => Literal::F64(f64::from_bits(bits)),
            }));
            self.draft.borrow_mut().literals.insert(lane, node);
            node
        })
    }

    /// One word, or a vector of up to four.
    pub fn vector(&self, words: &[Lane]) -> Node {
        match *words {
            [only] => self.node(only),
            _ => self.emit(Expression::Compose {
                ty: self.words_type(words.len()),
                components: words.iter().map(|&word| self.node(word)).collect(),
            }),
        }
    }

    /// The words of what [`vector`](Self::vector) gives.
    pub fn components(&self, base: Node, count: usize) -> Vec<Lane> {
        let component = |index| self.lane(Kind::U32, Expression::AccessIndex { base, index });
        match count {
            1 => vec![Lane::Node(Kind::U32, base)],
            _ => (0..count as u32).map(component).collect(),
        }
    }

    pub fn variable(&self, ty: Handle<Type>) -> Node {
        let variable = LocalVariable { name: None, ty, init: None };
        let variable = self.draft.borrow_mut().function.local_variables.append(variable, NOWHERE);
        self.append(Expression::LocalVariable(variable))
    }

    /// It is zero when the function starts.
    pub fn slot(&self, kind: Kind) -> Slot {
        Slot(kind, self.variable(self.scalar_type(kind)))
    }

    pub fn get(&self, Slot(kind, pointer): Slot) -> Lane {
        self.lane(kind, Expression::Load { pointer })
    }

    pub fn set(&self, Slot(_, pointer): Slot, value: Lane) {
        self.push(Statement::Store { pointer, value: self.node(value) });
    }

    /// Starts a nested block.
    pub fn open(&self) {
        let draft = &mut *self.draft.borrow_mut();
        draft.outer.push(std::mem::take(&mut draft.function.body));
    }

    /// Ends the block that [`open`](Self::open) started.
    pub fn close(&self) -> Block {
        let draft = &mut *self.draft.borrow_mut();
        std::mem::replace(&mut draft.function.body, draft.outer.pop().unwrap_or_default())
    }

    /// Whether the block has jumped away, so that nothing more in it can run.
    pub fn has_jumped(&self) -> bool {
        matches!(
            self.draft.borrow().function.body.last(),
            Some(Statement::Break | Statement::Continue | Statement::Return { .. })
        )
    }

    pub fn branch(&self, condition: Lane, accept: Block, reject: Block) {
        self.push(Statement::If { condition: self.node(condition), accept, reject });
    }

    pub fn when(&self, condition: Lane, write: impl FnOnce()) {
        self.open();
        write();
        self.branch(condition, self.close(), Block::new());
    }

    /// A loop, which `write` must break out of.
    pub fn repeat(&self, write: impl FnOnce()) {
        self.open();
        write();
        self.push(Statement::Loop { body: self.close(), continuing: Block::new(), break_if: None });
    }

    pub fn break_if(&self, condition: Lane) {
        if condition != Lane::truth(false) {
            self.when(condition, || self.push(Statement::Break));
        }
    }
}
