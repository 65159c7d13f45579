//! Forms as trees.

use std::sync::Arc;

use atomlane_core::limits::{MAX_DEPTH, MAX_UNPACKED_BYTES};
use atomlane_core::table_backend::Record;
use atomlane_core::{Atom, AtomType, Error, Result, Value};

/// A form as it was written. Unlike an [`Atom`], it keeps the order of an unordered link's
/// children, and may hold values and calls. Clones are cheap.
#[derive(Clone, Debug)]
pub(crate) struct Expr(Arc<Tree>);

#[derive(Debug)]
struct Tree {
    kind: Kind,
    children: Box<[Expr]>,
    atom: Option<Atom>,
    size: Size,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Atom(AtomType),
    /// A value that a table can hold.
    Literal(Value),
    /// An `OpenclFloatValue`.
    DeviceVector(Vec<f64>),
    /// A `RandomStream` of so many numbers.
    Random(usize),
    Void,
    /// A `LinkValue` that is not a literal.
    List,
    /// `cog-execute!`.
    Execute,
    /// `cog-value`.
    GetValue,
    /// `cog-set-value!`.
    SetValue,
}

/// What it takes to walk a tree, with shared parts counted each time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Size {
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

pub(crate) fn too_deep() -> Error {
    Error::limit("the nesting depth of a form", MAX_DEPTH)
}

/// Runs one level of a recursion that may go [`MAX_DEPTH`] deep, on a new stack if this one is low.
/// What it leaves free is enough to clone, compare or drop the deepest tree.
pub(crate) fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(1 << 20, 16 << 20, level)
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
        Ok(Self(Arc::new(Tree { kind, children: children.into(), atom, size })))
    }

    pub fn from_atom(atom: &Atom) -> Self {
        let mut children = Vec::new();
        for child in atom.children() {
            children.push(Self::from_atom(child));
        }
        let (kind, size) = (Kind::Atom(atom.atom_type()), Size::of_atom(atom));
        Self(Arc::new(Tree { kind, children: children.into(), atom: Some(atom.clone()), size }))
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
            Kind::Void => "VoidValue",
            Kind::List => "LinkValue",
            Kind::Execute => "cog-execute!",
            Kind::GetValue => "cog-value",
            Kind::SetValue => "cog-set-value!",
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
        matches!(
            self.head(),
            "ValueOfLink" | "FloatValueOfLink" | "BoolValueOfLink" | "StreamValueOfLink"
        )
    }

    /// Whether it is a link that is true or false by what it holds, and not by being stored.
    pub fn is_test(&self) -> bool {
        matches!(self.kind(), Kind::Atom(link) if link.is_a("VirtualLink"))
    }

    /// Whether it is a link that gives something other than itself when it is executed.
    pub fn is_executable(&self) -> bool {
        let &Kind::Atom(link) = self.kind() else { return false };
        link.is_link() && (link.is_a("ExecutableLink") || is_query(link.name()))
    }
}

/// Whether the link type of this long or short name is a query.
pub(crate) fn is_query(name: &str) -> bool {
    matches!(name.strip_suffix("Link").unwrap_or(name), "Meet" | "Query" | "Get" | "Bind")
}

/// The numbers of a `NumberNode` or of a vector of floats.
pub(crate) fn numbers_of(value: &Value) -> Option<Vec<f64>> {
    match value {
        Value::Float(numbers) => Some(numbers.clone()),
        Value::Float32(numbers) => Some(numbers.iter().map(|&number| number.into()).collect()),
        Value::Atom(atom) => atom.numbers(),
        _ => None,
    }
}

/// Whether an atom takes messages.
pub(crate) fn is_stream(atom: &Atom) -> bool {
    atom.atom_type().name() == "OpenclNode"
}
