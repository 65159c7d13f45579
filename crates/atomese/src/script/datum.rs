//! An atom or a value that another language holds.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use atomlane_core::{Atom, AtomType, Error, Result, Value};

use super::item::Item;
use super::vector::Vector;
use crate::expr::{Expr, Kind, Size};
use crate::print::type_name;

/// An atom, a value, or a link that holds values, such as a job. Clones are cheap, and share a
/// device vector's numbers.
#[derive(Clone)]
pub struct Datum(pub(super) Arc<Item>);

impl Datum {
    /// An `OpenclFloatValue`, which goes to a device when a job first needs it.
    pub fn device_vector(numbers: &[f64]) -> Self {
        Self::of(Item::Vector(Vector::new(numbers.into())))
    }

    /// A `RandomStream`, which has so many fresh numbers at each use.
    pub fn random(count: usize) -> Result<Self> {
        Size::leaf(count.saturating_mul(size_of::<f64>())).checked()?;
        Ok(Self::of(Item::Random(count)))
    }

    /// A `LinkValue`.
    pub fn list(members: &[Self]) -> Result<Self> {
        Item::list(members.iter().map(Self::item).collect()).map(Self::of)
    }

    /// A `UnisetValue` or a `QueueValue`, which cannot hold what lives on a device.
    pub fn container(kind: fn(Vec<Value>) -> Value, members: &[Self]) -> Result<Self> {
        match Item::list(members.iter().map(Self::item).collect())? {
            Item::Value(Value::Link(values)) => Ok(kind(values).into()),
            _ => Err(Error::Invalid("only a LinkValue can hold a device's values".to_owned())),
        }
    }

    /// The long name of its type.
    pub fn type_name(&self) -> &'static str {
        match &*self.0 {
            Item::Value(value) => type_name(value),
            Item::Tree(tree) => tree.head(),
            Item::Vector(_) => "OpenclFloatValue",
            Item::Column(_) => "FloatValue",
            Item::Random(_) => "RandomStream",
            Item::Job(_) => "OpenclJobValue",
            _ => "LinkValue",
        }
    }

    /// Its type, if it is a node or a link, even one that holds values.
    pub fn atom_type(&self) -> Option<AtomType> {
        match &*self.0 {
            Item::Tree(tree) => tree.atom_type(),
            _ => self.atom().map(Atom::atom_type),
        }
    }

    /// The atom that it is, if a table can hold that.
    pub fn atom(&self) -> Option<&Atom> {
        match &*self.0 {
            Item::Value(Value::Atom(atom)) => Some(atom),
            Item::Tree(tree) => tree.atom(),
            _ => None,
        }
    }

    /// The bytes of names and numbers that it keeps alive, on the host or on a device. A link's
    /// children are left out, since they are shared.
    pub fn held_bytes(&self) -> usize {
        match self.atom() {
            Some(atom) => atom.name().map_or(size_of_val(atom.children()), str::len),
            None => held_bytes(&self.0),
        }
    }

    /// A hash that is the same for all that are [equal](super::Embedding::are_equal). It reads no
    /// device, and only the start of a large atom.
    pub fn short_hash(&self) -> u32 {
        fn add(atom: &Atom, budget: &mut u32, hasher: &mut DefaultHasher) {
            *budget -= 1;
            atom.name().hash(hasher);
            // A scope's spelling does not count.
            if !atomlane_core::scopes::is_scope(atom.atom_type()) {
                for child in atom.children() {
                    if *budget == 0 {
                        break;
                    }
                    add(child, budget, hasher);
                }
            }
        }
        let mut hasher = DefaultHasher::new();
        match (self.atom(), &*self.0) {
            (Some(atom), _) => add(atom, &mut 16, &mut hasher),
            (_, Item::Value(Value::String(texts))) => texts.hash(&mut hasher),
            _ => {}
        }
        hasher.finish() as u32
    }

    pub(super) fn of(item: Item) -> Self {
        Self(Arc::new(item))
    }

    /// A result, with any rows brought to the host. Those of a query are a `UnisetValue`.
    pub(super) fn of_result(item: Item, is_of_query: bool) -> Result<Self> {
        let are_distinct = is_of_query || matches!(item, Item::Answer(_));
        Ok(match item.present()? {
            Item::Value(Value::Link(rows)) if are_distinct => Value::Uniset(rows).into(),
            item => Self::of(item),
        })
    }

    pub(super) fn item(&self) -> Item {
        self.atom().map_or_else(|| Item::clone(&self.0), |atom| Item::of_atom(atom.clone()))
    }

    /// A form that evaluates to it.
    pub(super) fn tree(&self) -> Result<Expr> {
        match &*self.0 {
            Item::Tree(tree) => Ok(tree.clone()),
            Item::Value(value) => Expr::from_value(value.clone()),
            _ => Expr::new(Kind::Held(self.clone()), Vec::new()),
        }
    }
}

fn held_bytes(item: &Item) -> usize {
    match item {
        Item::Value(value) => Size::of_value(value).bytes,
        Item::Vector(vector) => vector.len() * size_of::<f64>(),
        Item::Column(numbers) => numbers.len() * size_of::<f64>(),
        Item::Job(job) => job.args.iter().map(held_bytes).sum(),
        Item::List(items) => items.iter().map(held_bytes).sum(),
        Item::Tree(tree) => {
            let own = |child: &Expr| match child.kind() {
                Kind::Literal(_) => child.size().bytes,
                _ => 0,
            };
            tree.children().iter().map(own).sum()
        }
        _ => 0,
    }
}

impl From<Value> for Datum {
    fn from(value: Value) -> Self {
        Self::of(Item::Value(value))
    }
}

impl From<Atom> for Datum {
    fn from(atom: Atom) -> Self {
        Value::Atom(atom).into()
    }
}

impl fmt::Debug for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}
