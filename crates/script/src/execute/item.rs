//! What forms evaluate to.

use std::fmt;
use std::sync::Arc;

use atomlane_atomese::expr::{Expr, Size};
use atomlane_atomese::print::{excerpt, type_name};
use atomlane_atomese::roles::{Executed, Operation, Role};
use atomlane_atomese::{Answer, Atomese};
use atomlane_core::{Atom, AtomType, Buffer, Error, Result, Value};

use super::Datum;
use super::number_rows::NumberRows;
use super::vector::Vector;

/// A value while a script runs. Only the first kind can live in the table.
#[derive(Clone)]
pub(super) enum Item {
    Value(Value),
    /// A link that holds values, such as a job.
    Tree(Expr),
    Vector(Vector),
    /// A `FloatValue` that was computed on the script's device, and is still there.
    Column(Buffer<f64>),
    /// Rows on that device that are each a `FloatValue`.
    NumberRows(NumberRows),
    /// So many fresh numbers at each use.
    Random(usize),
    Job(Arc<FinishedJob>),
    List(Vec<Item>),
    /// Results that print one a line, and are a `LinkValue` anywhere else.
    Rows(Vec<Item>),
    /// A query's rows, which are a `LinkValue` wherever they are kept.
    Answer(Answer),
    /// What an atom gives for a key under which it has nothing.
    Missing(Atom, Atom),
}

/// A job that was read back.
pub(super) struct FinishedJob {
    pub kernel: String,
    pub length: usize,
    /// A `Vector` for each buffer, and a `FloatValue` for each scalar.
    pub args: Vec<Item>,
}

impl Item {
    pub fn of_atom(atom: Atom) -> Self {
        Self::Value(Value::Atom(atom))
    }

    pub fn list(items: Vec<Self>) -> Result<Self> {
        Size::parent_of(items.iter().map(Self::size)).checked()?;
        let items: Vec<_> = items.into_iter().map(Self::present).collect::<Result<_>>()?;
        let value = |item: &Self| match item {
            Self::Value(value) => Some(value.clone()),
            _ => None,
        };
        Ok(match items.iter().map(value).collect() {
            Some(values) => Self::Value(Value::Link(values)),
            None => Self::List(items),
        })
    }

    fn size(&self) -> Size {
        match self {
            Self::Value(value) => Size::of_value(value),
            Self::List(items) | Self::Rows(items) => Size::parent_of(items.iter().map(Self::size)),
            _ => Size::leaf(0),
        }
    }

    /// Itself, as something to keep or to compute with.
    pub fn present(self) -> Result<Self> {
        match self {
            Self::Missing(atom, key) => {
                let [atom, key] = [atom, key].map(|atom| excerpt(&Atomese(&atom).to_string()));
                Err(Error::NoValue { atom, key })
            }
            Self::Rows(rows) => Self::list(rows),
            Self::Answer(answer) => Ok(Self::Value(Value::Link(answer.to_values()?))),
            Self::NumberRows(rows) => Ok(Self::Value(Value::Link(rows.to_values()?))),
            item => Ok(item),
        }
    }

    /// Whether it is the rows of a query, as the result of executing `link`.
    pub fn is_answer_to(&self, link: &Expr) -> bool {
        match self {
            Self::Answer(_) => true,
            Self::Rows(_) | Self::NumberRows(_) => {
                link.role().is_query() || link.operation() == Some(Operation::Defined)
            }
            _ => false,
        }
    }

    /// The same, but rows stay where they are.
    pub fn present_unless_rows(self) -> Result<Self> {
        if let Self::Missing(..) = self { self.present() } else { Ok(self) }
    }

    pub fn of_truth(holds: bool) -> Self {
        Self::Value(Value::Bool(vec![holds]))
    }

    /// Its rows or members, if it is a query's result or a `LinkValue`.
    pub fn members(&self) -> Result<Option<Vec<Self>>> {
        let items = |values: Vec<Value>| values.into_iter().map(Self::Value).collect();
        Ok(match self {
            Self::List(items) | Self::Rows(items) => Some(items.clone()),
            Self::Answer(answer) => Some(items(answer.to_values()?)),
            Self::NumberRows(rows) => Some(items(rows.to_values()?)),
            Self::Value(value) => value.members().map(|members| items(members.to_vec())),
            _ => None,
        })
    }

    /// A form that evaluates to it.
    pub fn into_tree(self) -> Result<Expr> {
        Datum::of(self.present_unless_rows()?).tree()
    }

    pub fn into_atom(self) -> Result<Atom> {
        match self.present()? {
            Self::Value(Value::Atom(atom)) => Ok(atom),
            Self::Tree(ref tree) if let Some(atom) = tree.atom() => Ok(atom.clone()),
            other => Err(Error::Invalid(format!("an atom is needed here, not {other}"))),
        }
    }

    /// The atom that it is, as a form.
    pub fn form(&self) -> Option<Expr> {
        match self {
            Self::Value(Value::Atom(atom)) => Some(Expr::from_atom(atom)),
            Self::Tree(tree) => Some(tree.clone()),
            _ => None,
        }
    }

    /// The link that it is, as a form.
    pub fn link(&self) -> Option<Expr> {
        self.form().filter(|form| form.atom_type().is_some_and(AtomType::is_link))
    }

    /// The form that it is, if that stands for something other than itself.
    pub fn formula(&self) -> Option<Expr> {
        let role = match self {
            Self::Value(Value::Atom(atom)) => {
                Role::of_link(atom.atom_type(), atom.children().first().map(Atom::atom_type))
            }
            Self::Tree(tree) => tree.role(),
            _ => return None,
        };
        (role.is_executable() || role.executed == Executed::Connective).then(|| self.form())?
    }

    /// Its numbers, if it is a fixed vector on the host.
    pub fn numbers(&self) -> Option<Vec<f64>> {
        if let Self::Value(value) = self { value.numbers() } else { None }
    }
}

/// Names it for a message.
impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = match self {
            Self::Value(Value::Atom(atom)) => {
                return f.write_str(&excerpt(&Atomese(atom).to_string()));
            }
            Self::Missing(..) => return f.write_str("#f"),
            Self::Value(value) => type_name(value),
            Self::Tree(tree) => tree.head(),
            Self::Vector(_) => "OpenclFloatValue",
            Self::Random(_) => "RandomStream",
            Self::Job(_) => "OpenclJobValue",
            Self::List(_) | Self::Rows(_) | Self::Answer(_) | Self::NumberRows(_) => "LinkValue",
            Self::Column(_) => "FloatValue",
        };
        write!(f, "({head} ...)")
    }
}

/// `count` numbers in [0, 1) that have at most `bits` significant bits, so that none rounds to 1.
pub(super) fn random_numbers(count: usize, bits: u32) -> impl Iterator<Item = f64> {
    let steps = 1u64 << bits;
    (0..count).map(move |_| fastrand::u64(..steps) as f64 / steps as f64)
}
