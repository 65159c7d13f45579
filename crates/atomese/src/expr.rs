//! Forms as trees.

use std::any::Any;
use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use atomlane_core::limits::{MAX_DEPTH, MAX_UNPACKED_BYTES};
pub use atomlane_core::scopes::with_stack;
use atomlane_core::table_backend::Record;
use atomlane_core::{Atom, AtomType, Error, Result, Value};
use atomlane_query::limits::MAX_PARTS;

use crate::Atomese;
use crate::binding::free_variables;
use crate::print::excerpt;
use crate::roles::{Operation, Role, Stored, Truth};

/// A key, and the value to set under it or none to erase that.
pub type Assignment = (Atom, Option<Value>);

/// A form as it was written. Unlike an [`Atom`], it keeps the order of an unordered link's
/// children, and may hold values and calls. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Expr(Arc<Tree>);

#[derive(Debug)]
struct Tree {
    kind: Kind,
    children: Box<[Expr]>,
    atom: Option<Atom>,
    size: Size,
    role: Role,
    /// Whether storing it, or any part of it, does more than add it.
    is_special: bool,
    /// Whether it is or holds a [`Kind::Result`].
    is_deferred: bool,
    /// The values that were written directly inside it.
    values: Box<[Assignment]>,
    /// Whether it or any part of it has some.
    holds_values: bool,
    /// Whether its own have not been set on it, as inside a query.
    has_pending_values: AtomicBool,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Atom(AtomType),
    /// A value that a table can hold.
    Literal(Value),
    /// An `OpenclFloatValue`.
    DeviceVector(Vec<f64>),
    /// A `RandomStream` of so many numbers.
    Random(usize),
    /// Any other value, which another language has put in a link.
    Held(Arc<dyn Held>),
    /// `#f`.
    False,
    /// A `LinkValue` that is not a literal.
    List,
    /// `cog-execute!`.
    Execute,
    /// Keeps the result of its child for later forms, and prints nothing.
    Keep(Slot),
    /// What an earlier form will have kept: a `Trigger`, or the `define` of a call.
    Result(Slot),
    /// Stores its child, which holds such a result.
    Store,
    /// `cog-value`.
    GetValue,
    /// `cog-set-value!`.
    SetValue,
}

/// A value that only a script knows.
pub trait Held: Any + Debug + Send + Sync {
    fn type_name(&self) -> &'static str;
}

/// The query engine has the limits that count. This spares it a tree that `define` has made enormous.
pub const MOST_ATOMS: usize = 100 * MAX_PARTS;

/// Files are read before their forms run, so a result is named before it is known.
pub type Slot = Arc<OnceLock<Expr>>;

/// What it takes to walk a tree, with shared parts counted each time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    pub depth: usize,
    pub bytes: usize,
}

impl Size {
    pub fn leaf(content_bytes: usize) -> Self {
        Self { depth: 0, bytes: content_bytes.saturating_add(size_of::<Record>()) }
    }

    pub fn parent_of(children: impl IntoIterator<Item = Self>) -> Self {
        children.into_iter().fold(Self::leaf(0), |sum, child| Self {
            depth: sum.depth.max(child.depth + 1),
            bytes: sum.bytes.saturating_add(child.bytes),
        })
    }

    pub fn of_atom(atom: &Atom) -> Self {
        Self { depth: atom.depth(), bytes: atom.unpacked_bytes() }
    }

    pub fn of_value(value: &Value) -> Self {
        match value {
            Value::Float(numbers) => Self::leaf(size_of_val(&numbers[..])),
            Value::Float32(numbers) => Self::leaf(size_of_val(&numbers[..])),
            Value::Bool(bits) => Self::leaf(bits.len()),
            Value::String(texts) => Self::leaf(texts.iter().map(|text| text.len() + 1).sum()),
            Value::Atom(atom) => Self::of_atom(atom),
            other => Self::parent_of(other.members().into_iter().flatten().map(Self::of_value)),
        }
    }

    pub fn checked(self) -> Result<Self> {
        if self.depth > MAX_DEPTH {
            return Err(too_deep());
        }
        if self.bytes > MAX_UNPACKED_BYTES {
            let what = "the size in bytes of one form with all that it holds";
            return Err(Error::limit(what, MAX_UNPACKED_BYTES));
        }
        Ok(self)
    }
}

pub fn too_deep() -> Error {
    Error::limit("the nesting depth of a form", MAX_DEPTH)
}

impl Tree {
    fn new(kind: Kind, children: Vec<Expr>, atom: Option<Atom>, size: Size) -> Self {
        let role = match kind {
            Kind::Atom(own) => Role::of_link(own, children.first().and_then(Expr::atom_type)),
            _ => Role::DATA,
        };
        let is_deferred = matches!(kind, Kind::Result(_)) || children.iter().any(Expr::is_deferred);
        let is_special =
            is_deferred || role.stored != Stored::Data || children.iter().any(Expr::is_special);
        let (values, has_pending_values) = Default::default();
        let holds_values = children.iter().any(Expr::holds_values);
        let children = children.into();
        Self {
            kind,
            children,
            atom,
            size,
            role,
            is_special,
            is_deferred,
            values,
            holds_values,
            has_pending_values,
        }
    }
}

impl Expr {
    pub fn new(kind: Kind, children: Vec<Self>) -> Result<Self> {
        let size = match &kind {
            Kind::Literal(value) => Size::of_value(value),
            _ => Size::parent_of(children.iter().map(Self::size)),
        };
        let size = size.checked()?;
        let atom = match kind {
            Kind::Atom(link) => {
                let atoms: Option<Vec<_>> =
                    children.iter().map(|child| child.atom().cloned()).collect();
                atoms.map(|atoms| Atom::link(link, atoms)).transpose()?
            }
            _ => None,
        };
        Ok(Self(Tree::new(kind, children, atom, size).into()))
    }

    pub fn from_atom(atom: &Atom) -> Self {
        let mut children = Vec::new();
        for child in atom.children() {
            children.push(with_stack(|| Self::from_atom(child)));
        }
        let (kind, size) = (Kind::Atom(atom.atom_type()), Size::of_atom(atom));
        Self(Tree::new(kind, children, Some(atom.clone()), size).into())
    }

    /// A link of a type that is built in, by its long name.
    pub fn link(name: &str, children: Vec<Self>) -> Result<Self> {
        Self::new(Kind::Atom(AtomType::link(name)?), children)
    }

    /// The same kind of form, with the same values, around other children.
    pub fn with_children(&self, children: Vec<Self>) -> Result<Self> {
        if children.iter().map(Self::address).eq(self.children().iter().map(Self::address)) {
            return Ok(self.clone());
        }
        let plain = Self::new(self.kind().clone(), children)?;
        Ok(if self.values().is_empty() { plain } else { plain.with_values(self.values().into()) })
    }

    /// The same, with each child mapped.
    pub fn map(&self, each: impl FnMut(&Self) -> Result<Self>) -> Result<Self> {
        self.with_children(with_stack(|| self.children().iter().map(each).collect::<Result<_>>())?)
    }

    /// With the results of earlier forms in their places.
    pub fn with_results(&self) -> Result<Self> {
        match self.kind() {
            _ if !self.is_deferred() => Ok(self.clone()),
            Kind::Result(slot) => slot.get().cloned().ok_or_else(|| {
                Error::Invalid("this uses the result of a form that gave none".to_owned())
            }),
            _ => self.map(Self::with_results),
        }
    }

    /// The same form, with values written inside it.
    pub fn with_values(&self, values: Vec<Assignment>) -> Self {
        let Tree { kind, children, atom, size, .. } = &*self.0;
        let plain = Tree::new(kind.clone(), children.to_vec(), atom.clone(), *size);
        Self(
            Tree {
                values: values.into(),
                holds_values: true,
                has_pending_values: true.into(),
                ..plain
            }
            .into(),
        )
    }

    pub fn values(&self) -> &[Assignment] {
        &self.0.values
    }

    /// Its values, which the caller now sets on it.
    pub fn take_values(&self) -> &[Assignment] {
        self.0.has_pending_values.store(false, Ordering::Relaxed);
        self.values()
    }

    pub fn has_pending_values(&self) -> bool {
        self.0.has_pending_values.load(Ordering::Relaxed)
    }

    pub fn holds_values(&self) -> bool {
        self.0.holds_values
    }

    /// Whether the values that are written below it wait until their atoms are made or evaluated.
    /// Those may have variables, be patterns, or lie in a branch that is not taken.
    pub fn defers_values(&self) -> bool {
        self.role().stored == Stored::Scope
            || self.operation() == Some(Operation::Cond)
            || matches!(self.head(), "PresentLink" | "AbsentLink")
    }

    /// The parts that have values, and whether a link above each defers them.
    pub fn valued_parts(&self) -> Vec<(&Self, bool)> {
        let (mut waiting, mut found) = (vec![(self, false)], Vec::new());
        while let Some((part, is_deferred)) = waiting.pop() {
            found.extend((!part.values().is_empty()).then_some((part, is_deferred)));
            let below = is_deferred || part.defers_values();
            let children = part.children().iter().rev().filter(|child| child.holds_values());
            waiting.extend(children.map(|child| (child, below)));
        }
        found
    }

    /// The parts whose values have yet to be set.
    pub fn pending_parts(&self) -> impl Iterator<Item = &Self> {
        self.valued_parts()
            .into_iter()
            .map(|(part, _)| part)
            .filter(|part| part.has_pending_values())
    }

    /// Whether executing it may set values, which its atom alone does not show.
    pub fn sets_values(&self) -> bool {
        let is_waiting =
            |(part, is_deferred): (&Self, bool)| is_deferred && part.has_pending_values();
        self.holds_values()
            && self.operation() != Some(Operation::Meet)
            && self.valued_parts().into_iter().any(is_waiting)
    }

    /// The same as a pattern, where values mean nothing. A rule in it keeps its own.
    pub fn without_values(&self) -> Result<Self> {
        if !self.holds_values() || self.operation() == Some(Operation::Query) {
            return Ok(self.clone());
        } else if let (Some(leaf), []) = (self.atom(), self.children()) {
            return Ok(Self::from_atom(leaf));
        }
        let children =
            with_stack(|| self.children().iter().map(Self::without_values).collect::<Result<_>>());
        Self::new(self.kind().clone(), children?)
    }

    pub fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Atom(atom) => Ok(Self::from_atom(&atom)),
            other => Self::new(Kind::Literal(other), Vec::new()),
        }
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub fn atom_type(&self) -> Option<AtomType> {
        if let Kind::Atom(atom_type) = self.0.kind { Some(atom_type) } else { None }
    }

    pub fn role(&self) -> Role {
        self.0.role
    }

    pub fn is_special(&self) -> bool {
        self.0.is_special
    }

    pub fn is_deferred(&self) -> bool {
        self.0.is_deferred
    }

    pub fn operation(&self) -> Option<Operation> {
        self.role().operation()
    }

    pub fn children(&self) -> &[Self] {
        &self.0.children
    }

    /// Itself and all that it holds, in the order of the text.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut open = vec![std::slice::from_ref(self).iter()];
        std::iter::from_fn(move || {
            loop {
                let Some(next) = open.last_mut()?.next() else {
                    open.pop();
                    continue;
                };
                open.push(next.children().iter());
                return Some(next);
            }
        })
    }

    pub fn size(&self) -> Size {
        self.0.size
    }

    /// The same for its clones, and for nothing else while it lives.
    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// The atom that it is, unless it is or holds a value or a call.
    pub fn atom(&self) -> Option<&Atom> {
        self.0.atom.as_ref()
    }

    /// The value that it is, if a table can hold that.
    pub fn value(&self) -> Option<Value> {
        match self.kind() {
            Kind::Literal(value) => Some(value.clone()),
            _ => self.atom().cloned().map(Value::Atom),
        }
    }

    /// The long name of its type, or the name of its call.
    pub fn head(&self) -> &'static str {
        match self.kind() {
            Kind::Atom(atom_type) => atom_type.name(),
            Kind::Literal(value) => crate::print::type_name(value),
            Kind::DeviceVector(_) => "OpenclFloatValue",
            Kind::Random(_) => "RandomStream",
            Kind::Held(datum) => datum.type_name(),
            Kind::False => "#f",
            Kind::List => "LinkValue",
            Kind::Execute => "cog-execute!",
            Kind::Keep(_) | Kind::Store => "define",
            Kind::Result(_) => "the result of a form",
            Kind::GetValue => "cog-value",
            Kind::SetValue => "cog-set-value!",
        }
    }

    /// Names it for a refusal: a node whole, and an `Evaluation` with what it calls.
    pub fn describe(&self) -> String {
        match (self.atom(), self.children()) {
            (Some(node), _) if node.name().is_some() => excerpt(&Atomese(node).to_string()),
            (_, [called, ..]) if self.atom_type() == Some(AtomType::EVALUATION) => {
                format!("{} of {}", self.head(), called.head())
            }
            _ => self.head().to_owned(),
        }
    }

    /// The kernel's name and the arguments, if it is a job.
    pub fn job(&self) -> Option<(&str, &[Self])> {
        let [kernel, args] = self.children() else { return None };
        let kernel = kernel.atom().filter(|kernel| kernel.atom_type() == AtomType::ITEM)?;
        (self.head() == "Section" && args.head() == "ConnectorSeq")
            .then_some((kernel.name()?, args.children()))
    }

    /// Whether it is a link that reads an atom's value.
    pub fn is_value_of(&self) -> bool {
        matches!(self.role().operation(), Some(Operation::ValueOf | Operation::LiteralValueOf))
    }

    /// The part of a truth value that it reads, if it is such a link.
    pub fn truth(&self) -> Option<Truth> {
        if let Some(Operation::TruthOf(part)) = self.role().operation() { Some(part) } else { None }
    }

    /// Whether it is a link that sets a value.
    pub fn is_assignment(&self) -> bool {
        matches!(
            self.role().operation(),
            Some(Operation::SetValue(_) | Operation::IncrementValue(_))
        )
    }

    /// Whether it is a `Delete` with no variables.
    pub fn acts_as_written(&self) -> bool {
        self.role().stored == Stored::ActsIfClosed && free_variables(self).is_empty()
    }

    /// Whether it stands for something other than itself wherever a result is wanted.
    pub fn is_executable(&self) -> bool {
        self.role().is_executable()
    }
}

/// Whether an atom takes messages.
pub fn is_stream(atom: &Atom) -> bool {
    atom.atom_type().name() == "OpenclNode"
}
