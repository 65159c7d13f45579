//! What a user writes a query with.

use std::fmt;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use atomlane_core::arithmetic::Binary;
use atomlane_core::relations::Readings;
use atomlane_core::{Atom, AtomType, Buffer, Result, Value};
use atomlane_expr::{Expr, flags};

/// A place in a pattern that any atom of some types can fill. Variables of one name are one.
#[derive(Clone, Debug)]
pub struct Variable {
    name: Arc<str>,
    /// `None` admits any atom.
    types: Option<Vec<Admitted>>,
    pub(crate) excluded: Arc<[Atom]>,
    /// The fewest and the most children that it takes, if it is a glob.
    pub(crate) lengths: Option<(u32, u32)>,
}

#[derive(Clone, Debug)]
enum Admitted {
    Exactly(AtomType),
    /// By name, since the ancestor may be a marker that no atom has.
    Under(Arc<str>),
}

impl Variable {
    /// A variable for any atom, node or link.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), types: None, excluded: Arc::default(), lengths: None }
    }

    /// A variable for atoms of exactly one type.
    pub fn typed(name: &str, atom_type: AtomType) -> Self {
        Self::of_no_type(name).or_type(atom_type)
    }

    /// A variable for no atom at all, until types are added to it.
    pub fn of_no_type(name: &str) -> Self {
        Self { types: Some(Vec::new()), ..Self::new(name) }
    }

    /// Admits atoms of exactly this type too.
    pub fn or_type(mut self, atom_type: AtomType) -> Self {
        self.types.iter_mut().for_each(|types| types.push(Admitted::Exactly(atom_type)));
        self
    }

    /// Admits the type with this long name, and all that inherit from it, too.
    pub fn or_subtypes_of(mut self, ancestor: &str) -> Self {
        self.types.iter_mut().for_each(|types| types.push(Admitted::Under(ancestor.into())));
        self
    }

    /// Admits none of these atoms, whatever their types.
    pub fn except(self, atoms: impl Into<Arc<[Atom]>>) -> Self {
        Self { excluded: atoms.into(), ..self }
    }

    /// Makes it a glob, which matches so many consecutive children of a link, each of which it admits.
    /// In an unordered link it takes those that the other terms leave. A rewrite splices them in.
    ///
    /// Its column has the ids of `ListLink`s, or `UnorderedLink`s, that are not in the table:
    /// [`AtomTable::get`](atomlane_core::AtomTable::get) and `fetch` read them, and other calls refuse them.
    pub fn glob(self, lengths: impl RangeBounds<u32>) -> Self {
        let least = match lengths.start_bound() {
            Bound::Included(&least) => least,
            Bound::Excluded(below) => below.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let (least, most) = match lengths.end_bound() {
            Bound::Included(&most) => (least, most),
            Bound::Excluded(0) => (1, 0),
            Bound::Excluded(past) => (least, past - 1),
            Bound::Unbounded => (least, u32::MAX),
        };
        Self { lengths: Some((least, most)), ..self }
    }

    /// Another variable that admits the same.
    pub fn renamed(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Whether it is a glob.
    pub fn is_glob(&self) -> bool {
        self.lengths.is_some()
    }

    /// The `VariableNode` or `GlobNode` of its name.
    pub fn node(&self) -> Result<Atom> {
        Atom::node(if self.is_glob() { AtomType::GLOB } else { AtomType::VARIABLE }, &self.name)
    }

    /// The variable that keeps the types of a [`Term::Any`], under a name of its own.
    pub(crate) fn as_wildcard(&self) -> Self {
        Self { name: format!("any {}", self.name).into(), lengths: None, ..self.clone() }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it has no types, and so admits any atom.
    pub fn admits_any(&self) -> bool {
        self.types.is_none()
    }

    /// Whether its types let it be an atom of this one.
    pub fn admits(&self, atom_type: AtomType) -> bool {
        let admits = |admitted: &Admitted| match admitted {
            Admitted::Exactly(own) => *own == atom_type,
            Admitted::Under(ancestor) => atom_type.is_a(ancestor),
        };
        self.types.as_ref().is_none_or(|types| types.iter().any(admits))
    }

    /// The types that it admits of those known now, unless it admits any.
    pub(crate) fn types(&self) -> Option<Vec<AtomType>> {
        let expand = |admitted: &Admitted| match admitted {
            Admitted::Exactly(atom_type) => vec![*atom_type],
            Admitted::Under(ancestor) => {
                AtomType::all().into_iter().filter(|known| known.is_a(ancestor)).collect()
            }
        };
        Some(self.types.as_ref()?.iter().flat_map(expand).collect())
    }
}

/// An atom with variables in it. Atoms and variables convert to it.
#[derive(Clone, Debug)]
pub enum Term {
    /// Matches what the variable admits.
    Variable(Variable),
    /// Matches any one atom that the variable admits, and binds nothing.
    Any(Variable),
    /// Matches that one atom.
    Atom(Atom),
    /// Matches a link of this type and arity whose children match; an unordered one, in any order.
    Link(AtomType, Vec<Term>),
    /// Matches what any of these does.
    Choice(Vec<Term>),
    /// Matches a [scope](atomlane_core::scopes), whatever names that binds. The `VariableNode`s that are free
    /// in it and are named as these variables stand for them.
    Scope(Atom, Vec<Variable>),
}

impl Term {
    /// A link of terms of one Rust type. For a mixture, [`link!`](crate::link) converts each.
    pub fn link(atom_type: AtomType, children: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::Link(atom_type, children.into_iter().map(Into::into).collect())
    }
}

/// A [`Term::Link`] whose children are any mixture of variables, atoms and terms.
#[macro_export]
macro_rules! link {
    ($atom_type:expr $(, $child:expr)* $(,)?) => {
        $crate::Term::Link($atom_type, vec![$($crate::Term::from($child)),*])
    };
}

macro_rules! term_from {
    ($($type:ident),*) => {$(
        impl From<$type> for Term {
            fn from(part: $type) -> Self {
                Self::$type(part)
            }
        }

        impl From<&$type> for Term {
            fn from(part: &$type) -> Self {
                Self::$type(part.clone())
            }
        }
    )*};
}
term_from!(Variable, Atom);

/// What must hold of a query's variables. A [`Term`] converts to its presence in the table.
#[derive(Clone, Debug)]
pub enum Pattern {
    /// The term is in the table. A bare variable is any atom that it admits.
    Present(Term),
    /// The two are one atom.
    Identical(Term, Term),
    /// The two are one atom, or are `NumberNode`s that differ only in the signs of zeros.
    Equal(Term, Term),
    /// A condition on numbers.
    Test(Test),
    /// The pattern does not hold. A variable found only in here means "for none".
    Not(Box<Pattern>),
    /// All hold.
    And(Vec<Pattern>),
    /// Any holds. A variable that an alternative lacks is unbound in its rows.
    Or(Vec<Pattern>),
}

impl Pattern {
    /// The pattern does not hold, or the term is not in the table.
    pub fn absent(pattern: impl Into<Self>) -> Self {
        Self::Not(Box::new(pattern.into()))
    }

    /// The pattern holds for some values of the variables that are found only in it.
    pub fn exists(pattern: impl Into<Self>) -> Self {
        Self::absent(Self::absent(pattern))
    }

    /// No two are one atom.
    pub fn all_different(terms: impl IntoIterator<Item: Into<Term>>) -> Self {
        let terms = Vec::from_iter(terms.into_iter().map(Into::<Term>::into));
        let pairs = (0..terms.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        Self::And(pairs.map(|(a, b)| Self::different(terms[a].clone(), terms[b].clone())).collect())
    }

    /// The two are different atoms.
    pub fn different(a: impl Into<Term>, b: impl Into<Term>) -> Self {
        Self::absent(Self::Identical(a.into(), b.into()))
    }

    /// This and another.
    pub fn and(self, other: impl Into<Self>) -> Self {
        match self {
            Self::And(all) => Self::And(all.into_iter().chain([other.into()]).collect()),
            first => Self::And(vec![first, other.into()]),
        }
    }

    /// This or another.
    pub fn or(self, other: impl Into<Self>) -> Self {
        match self {
            Self::Or(any) => Self::Or(any.into_iter().chain([other.into()]).collect()),
            first => Self::Or(vec![first, other.into()]),
        }
    }
}

impl Term {
    /// The presence of this term, and another pattern.
    pub fn and(self, other: impl Into<Pattern>) -> Pattern {
        Pattern::from(self).and(other)
    }
}

impl From<Term> for Pattern {
    fn from(term: Term) -> Self {
        Self::Present(term)
    }
}

impl From<Test> for Pattern {
    fn from(test: Test) -> Self {
        Self::Test(test)
    }
}

/// A number that a [`Test`] reads for each row: the first of a vector.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Reading {
    /// The value of the term's atom under a key.
    Value(Term, Atom),
    /// The name of the `NumberNode` that a variable is bound to.
    Number(Variable),
    /// What a listing has for the term's atom.
    Listed(Term, Arc<Listing>),
    /// A number that is the same just for equal values, of the term's atom under a key.
    #[doc(hidden)]
    Class(Term, Atom),
    /// That of a value. It follows the `Class` that it is compared with.
    #[doc(hidden)]
    ClassOf(Term, Value),
}

/// Numbers for some atoms of one table, which were worked out beforehand.
pub struct Listing {
    /// The atoms and their numbers.
    pub numbers: Readings,
    /// Whether any other atom reads as NaN. Otherwise it fails its row.
    pub is_total: bool,
    /// The key of the values that they were worked out from, if any.
    pub key: Option<Atom>,
}

impl fmt::Debug for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listing").field("key", &self.key).finish_non_exhaustive()
    }
}

impl Reading {
    /// The value of a term's atom under a key.
    pub fn value(of: impl Into<Term>, key: &Atom) -> Self {
        Self::Value(of.into(), key.clone())
    }
}

type Decide = dyn Fn(&[Buffer<f64>]) -> Result<Buffer<u32>> + Send + Sync;

/// A condition on numbers, decided on the device for many rows at once.
///
/// A row that lacks one of the numbers fails, whether or not the test is negated.
#[derive(Clone)]
pub struct Test {
    pub(crate) readings: Vec<Reading>,
    pub(crate) decide: Arc<Decide>,
    pub(crate) refuses_vectors: bool,
    /// How its two readings compare, if that is all that it asks.
    pub(crate) comparison: Option<Binary>,
}

impl Test {
    /// `decide` is given a column for each reading, and gives a flag that is not 0 for each row
    /// that passes. The table may be locked meanwhile, so it must not use it.
    pub fn new(
        readings: impl IntoIterator<Item = Reading>,
        decide: impl Fn(&[Buffer<f64>]) -> Result<Buffer<u32>> + Send + Sync + 'static,
    ) -> Self {
        Self {
            readings: readings.into_iter().collect(),
            decide: Arc::new(decide),
            refuses_vectors: false,
            comparison: None,
        }
    }

    /// Passes the rows for which an expression over the readings is not 0.
    ///
    /// ```
    /// # use atomlane_core::{Atom, AtomType};
    /// # use atomlane_query::{Reading, Test, Variable};
    /// use atomlane_expr::greater;
    ///
    /// let (tree, kg) = (Variable::new("tree"), Atom::node(AtomType::PREDICATE, "kg")?);
    /// let is_heavy = Test::that([Reading::value(&tree, &kg)], |[kg]| greater(kg, 500.0));
    /// # Ok::<(), atomlane_core::Error>(())
    /// ```
    pub fn that<const N: usize>(
        readings: [Reading; N],
        holds: impl Fn([Expr<f64>; N]) -> Expr<f64> + Send + Sync + 'static,
    ) -> Self {
        const { assert!(N > 0, "a test needs a reading") };
        Self::new(readings, move |columns| {
            flags(holds(std::array::from_fn(|at| (&columns[at]).into())))
        })
    }

    /// Passes the rows in which two numbers are equal. The planner can join on that.
    pub fn equal(a: Reading, b: Reading) -> Self {
        Self::comparing(Binary::Equal, [a, b])
    }

    /// Passes the rows in which the first number is the greater. Under a negation, the planner need
    /// then look only at the extreme one.
    pub fn greater(a: Reading, b: Reading) -> Self {
        Self::comparing(Binary::Greater, [a, b])
    }

    /// Passes the rows in which two atoms have equal values of any kind, each under a key. Numbers
    /// are equal whatever holds them.
    pub fn same_value(a: impl Into<Term>, a_key: &Atom, b: impl Into<Term>, b_key: &Atom) -> Self {
        Self::equal(
            Reading::Class(a.into(), a_key.clone()),
            Reading::Class(b.into(), b_key.clone()),
        )
    }

    /// Passes the rows in which an atom's value under a key equals this one.
    pub fn has_value(of: impl Into<Term>, key: &Atom, value: Value) -> Self {
        let of = of.into();
        Self::equal(Reading::Class(of.clone(), key.clone()), Reading::ClassOf(of, value))
    }

    fn comparing(how: Binary, readings: [Reading; 2]) -> Self {
        Self { comparison: Some(how), ..Self::that(readings, move |[a, b]| a.zip(how, b)) }
    }

    /// Makes it an error for a reading to have more than one number, where the first will not do.
    pub fn of_single_numbers(self) -> Self {
        Self { refuses_vectors: true, ..self }
    }
}

impl fmt::Debug for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Test").field(&self.readings).finish()
    }
}
