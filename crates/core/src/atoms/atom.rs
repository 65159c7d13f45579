//! Atoms and values as trees on the host.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::limits::{self, check_kind};
use super::types::long_name;
use crate::{AtomType, Error, Number, Result};

/// An atom's number in an [`AtomTable`](crate::AtomTable). Kernels see it as a `uint`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct AtomId(pub u32);

impl AtomId {
    /// Stands for an atom that was not found, in a column of ids.
    pub const NONE: Self = Self(u32::MAX);

    pub(crate) fn found(id: u32) -> Option<Self> {
        Some(Self(id)).filter(|&id| id != Self::NONE)
    }
}

/// A node or link with all that it holds, apart from any table. Clones are cheap.
///
/// Two atoms are equal exactly when a table would give them one id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Atom(Arc<Tree>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Tree {
    atom_type: AtomType,
    name: Box<str>,
    children: Box<[Atom]>,
    depth: usize,
    /// Counts shared children each time, as any walk over the tree does.
    unpacked_bytes: usize,
}

impl Atom {
    /// A node. The names of numbers and types are brought to one spelling.
    pub fn node(atom_type: AtomType, name: &str) -> Result<Self> {
        Self::new(atom_type, canonical_name(atom_type, name)?.into(), Box::default())
    }

    /// The `NumberNode` of some numbers.
    pub fn from_numbers(numbers: &[f64]) -> Result<Self> {
        let name = name_of_numbers(numbers);
        limits::check_name(name.len())?;
        Self::new(AtomType::NUMBER, name.into(), Box::default())
    }

    /// A link. The children of an unordered link are sorted.
    pub fn link(atom_type: AtomType, children: impl IntoIterator<Item = Self>) -> Result<Self> {
        check_kind(atom_type, true)?;
        let mut children: Box<[_]> = children.into_iter().collect();
        limits::check_arity(children.len())?;
        if atom_type.is_unordered() {
            children.sort();
        }
        Self::new(atom_type, Box::default(), children)
    }

    fn new(atom_type: AtomType, name: Box<str>, children: Box<[Self]>) -> Result<Self> {
        let depth = children.iter().map(|child| child.0.depth + 1).max().unwrap_or(0);
        if depth > limits::MAX_DEPTH {
            return Err(limits::too_deep());
        }
        let own_bytes = size_of::<super::backend::Record>() + name.len();
        let unpacked_bytes = children
            .iter()
            .fold(own_bytes, |sum, child| sum.saturating_add(child.0.unpacked_bytes));
        if unpacked_bytes > limits::MAX_UNPACKED_BYTES {
            return Err(Error::limit(
                "the size in bytes of one atom with all that it holds",
                limits::MAX_UNPACKED_BYTES,
            ));
        }
        Ok(Self(Arc::new(Tree { atom_type, name, children, depth, unpacked_bytes })))
    }

    /// Its type.
    pub fn atom_type(&self) -> AtomType {
        self.0.atom_type
    }

    /// A node's name.
    pub fn name(&self) -> Option<&str> {
        (!self.atom_type().is_link()).then_some(&self.0.name)
    }

    /// The numbers of a `NumberNode`.
    pub fn numbers(&self) -> Option<Vec<f64>> {
        let words =
            (self.atom_type() == AtomType::NUMBER).then(|| self.0.name.split_whitespace())?;
        words.map(|word| word.parse().ok()).collect()
    }

    /// A link's children. A node has none.
    pub fn children(&self) -> &[Self] {
        &self.0.children
    }

    /// The number of levels below it, which is at most [`MAX_DEPTH`](limits::MAX_DEPTH).
    pub fn depth(&self) -> usize {
        self.0.depth
    }

    /// Its size, as [`MAX_UNPACKED_BYTES`](limits::MAX_UNPACKED_BYTES) counts it.
    pub fn unpacked_bytes(&self) -> usize {
        self.0.unpacked_bytes
    }
}

/// The one spelling under which a node is stored. It also checks the type and the name's length.
#[inline(always)]
pub(super) fn canonical_name(atom_type: AtomType, name: &str) -> Result<Cow<'_, str>> {
    check_kind(atom_type, false)?;
    let name = match atom_type {
        AtomType::NUMBER => canonical_numbers(name)?.into(),
        AtomType::TYPE | AtomType::TYPE_INH | AtomType::TYPE_CO_INH => long_name(name),
        _ => name.into(),
    };
    limits::check_name(name.len())?;
    Ok(name)
}

fn canonical_numbers(name: &str) -> Result<String> {
    let brackets = [("[", "]"), ("#(", ")"), ("(", ")")];
    let inside = |(open, close)| name.trim().strip_prefix(open)?.strip_suffix(close);
    let name = brackets.into_iter().find_map(inside).unwrap_or(name);
    let words = name.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
    let numbers = words.map(|word| word.parse().map(Number::to_f64));
    Ok(name_of_numbers(&numbers.collect::<Result<Vec<_>>>()?))
}

fn name_of_numbers(numbers: &[f64]) -> String {
    let mut name = String::new();
    for &number in numbers {
        let space = if name.is_empty() { "" } else { " " };
        // Writing to a string cannot fail.
        let _ = write!(name, "{space}{}", Number::Float(number));
    }
    name
}

/// What an atom can hold under a key.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A `FloatValue`.
    Float(Vec<f64>),
    /// A `Float32Value`.
    Float32(Vec<f32>),
    /// A `BoolValue`.
    Bool(Vec<bool>),
    /// A `StringValue`.
    String(Vec<String>),
    /// A `LinkValue`.
    Link(Vec<Value>),
    /// A `UnisetValue`, in which OpenCog keeps a query's rows.
    Uniset(Vec<Value>),
    /// A `QueueValue`.
    Queue(Vec<Value>),
    /// A `VoidValue`.
    Void,
    /// An atom, which is not thereby in the table.
    Atom(Atom),
}

impl Value {
    /// What a `LinkValue`, a `UnisetValue` or a `QueueValue` holds.
    pub fn members(&self) -> Option<&[Self]> {
        match self {
            Self::Link(values) | Self::Uniset(values) | Self::Queue(values) => Some(values),
            _ => None,
        }
    }

    /// The numbers of a vector of floats or of a `NumberNode`.
    pub fn numbers(&self) -> Option<Vec<f64>> {
        match self {
            Self::Float(numbers) => Some(numbers.clone()),
            Self::Float32(numbers) => Some(numbers.iter().map(|&number| number.into()).collect()),
            Self::Atom(atom) => atom.numbers(),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_atom_are_equal() {
        let node = |atom_type, name| Atom::node(atom_type, name).unwrap();
        for spelling in ["1.0, 2.50", "[1, 2.5]", "#(1 2.5)", " (1 2.5) "] {
            assert_eq!(node(AtomType::NUMBER, spelling).name(), Some("1 2.5"));
        }
        assert_eq!(Atom::from_numbers(&[1.0, 2.5]).unwrap(), node(AtomType::NUMBER, "1 2.5"));
        assert_eq!(node(AtomType::TYPE, "Concept"), node(AtomType::TYPE, "ConceptNode"));
        let (a, b) = (node(AtomType::CONCEPT, "a"), node(AtomType::CONCEPT, "b"));
        let both_orders = |link| {
            [[a.clone(), b.clone()], [b.clone(), a.clone()]]
                .map(|pair| Atom::link(link, pair).unwrap())
        };
        assert!(matches!(both_orders(AtomType::SET), [x, y] if x == y));
        assert!(matches!(both_orders(AtomType::LIST), [x, y] if x != y));
    }

    #[test]
    fn trees_that_no_walk_could_finish_are_refused() {
        let grow = |copies| {
            let leaf = Atom::node(AtomType::CONCEPT, "leaf").unwrap();
            (0..2 * limits::MAX_DEPTH)
                .try_fold(leaf, |child, _| Atom::link(AtomType::LIST, vec![child; copies]))
        };
        assert!(grow(1).unwrap_err().to_string().contains("nesting"));
        assert!(grow(2).unwrap_err().to_string().contains("size"));
    }
}
