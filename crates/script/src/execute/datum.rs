//! An atom or a value that another language holds.

use std::any::Any;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use atomlane_atomese::expr::{Expr, Held, Kind, Size};
use atomlane_atomese::print::type_name;
use atomlane_atomese::roles::{Role, Stored};
use atomlane_core::scopes::{is_scope, parts};
use atomlane_core::{Atom, AtomRef, AtomType, Error, Result, Value};
use parking_lot::Mutex;

use super::item::Item;
use super::vector::Vector;

/// An atom, a value, or a link that holds values, such as a job. Clones are cheap, and share a
/// device vector's numbers.
#[derive(Clone)]
pub struct Datum(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub item: Item,
    /// The latest batch that it joined, and its place there.
    pub batched: Mutex<Option<(u64, AtomRef)>>,
    is_plain: OnceLock<bool>,
    /// An atom as a form, kept from its second use on. Most have only one.
    tree: OnceLock<Expr>,
    is_used: AtomicBool,
    /// A scope as it was written, if its first spelling is another.
    pub written: OnceLock<Expr>,
}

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
        match &self.0.item {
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
        match &self.0.item {
            Item::Tree(tree) => tree.atom_type(),
            _ => self.atom().map(Atom::atom_type),
        }
    }

    /// The atom that it is, if a table can hold that.
    pub fn atom(&self) -> Option<&Atom> {
        match &self.0.item {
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
            None => held_bytes(&self.0.item),
        }
    }

    /// A hash that is the same for all that are [equal](super::Embedding::are_equal). It reads no
    /// device, and only the start of a large atom.
    pub fn short_hash(&self) -> u32 {
        fn add(atom: &Atom, budget: &mut u32, hasher: &mut DefaultHasher) {
            *budget -= 1;
            atom.name().hash(hasher);
            // A scope's spelling does not count.
            if !is_scope(atom.atom_type()) {
                for child in atom.children() {
                    if *budget == 0 {
                        break;
                    }
                    add(child, budget, hasher);
                }
            }
        }
        let mut hasher = DefaultHasher::new();
        match (self.atom(), &self.0.item) {
            (Some(atom), _) => add(atom, &mut 16, &mut hasher),
            (_, Item::Value(Value::String(texts))) => texts.hash(&mut hasher),
            _ => {}
        }
        hasher.finish() as u32
    }

    pub(super) fn of(item: Item) -> Self {
        let (batched, is_plain, tree, is_used, written) = Default::default();
        Self(Arc::new(Shared { item, batched, is_plain, tree, is_used, written }))
    }

    /// An atom that is known to be plain.
    pub(super) fn plain(atom: Atom) -> Self {
        let datum = Self::from(atom);
        datum.0.is_plain.get_or_init(|| true);
        datum
    }

    /// Whether it is an atom that storing only adds.
    pub(super) fn is_plain(&self) -> bool {
        let is_data = |part: &Atom| Role::of(part.atom_type()).stored == Stored::Data;
        *self.0.is_plain.get_or_init(|| self.atom().is_some_and(|atom| parts(atom).all(is_data)))
    }

    /// A result, with any rows brought to the host. Those of a query are a `UnisetValue`.
    pub(super) fn of_result(item: Item, is_of_query: bool) -> Result<Self> {
        let are_distinct = is_of_query || matches!(item, Item::Answer(_));
        Ok(match item.present()? {
            Item::Value(Value::Link(rows)) if are_distinct => Value::Uniset(rows).into(),
            Item::Tree(ref tree) if let Some(atom) = tree.atom() => atom.clone().into(),
            item => Self::of(item),
        })
    }

    pub(super) fn item(&self) -> Item {
        self.atom().map_or_else(|| self.0.item.clone(), |atom| Item::of_atom(atom.clone()))
    }

    /// The one that [`tree`](Self::tree) put in a form.
    pub(super) fn of_held(held: &dyn Held) -> &Self {
        (held as &dyn Any).downcast_ref().expect("only a datum is held")
    }

    /// A form that evaluates to it.
    pub(super) fn tree(&self) -> Result<Expr> {
        match &self.0.item {
            Item::Tree(tree) => Ok(tree.clone()),
            Item::Value(Value::Atom(atom)) if self.0.is_used.swap(true, Ordering::Relaxed) => {
                Ok(self.0.tree.get_or_init(|| Expr::from_atom(atom)).clone())
            }
            Item::Value(value) => Expr::from_value(value.clone()),
            _ => Expr::new(Kind::Held(Arc::new(self.clone())), Vec::new()),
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

impl Held for Datum {
    fn type_name(&self) -> &'static str {
        self.type_name()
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
        fmt::Display::fmt(&self.0.item, f)
    }
}
