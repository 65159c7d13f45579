//! A pattern in the planner's terms: numbered variables, no choices inside terms, and branches.

mod lowering;
mod tree;

use std::sync::Arc;

use atomlane_core::{Atom, Error, Result, Value};

pub use self::lowering::{Lowering, stray_glob};
pub use self::tree::{Clause, Tree};
use crate::limits::{MAX_BRANCHES, MAX_VARIABLES};
use crate::{Listing, Test};

/// A variable's number. The declared ones come first.
pub type Var = usize;

/// A set of variables, a bit for each.
pub type Vars = u64;

pub fn members(vars: Vars) -> impl Iterator<Item = Var> + Clone {
    (0..MAX_VARIABLES).filter(move |var| vars >> var & 1 == 1)
}

pub fn set_of(vars: impl IntoIterator<Item = Var>) -> Vars {
    vars.into_iter().fold(0, |set, var| set | 1 << var)
}

/// What a [`Reading`](crate::Reading) reads.
#[derive(Clone)]
pub struct Input {
    pub tree: Tree,
    pub numbers: Numbers,
}

/// Where an atom's number comes from.
#[derive(Clone)]
pub enum Numbers {
    Under(Atom),
    Names,
    /// One for each class of equal values under a key, and the one of a value.
    Classes(Atom),
    ClassOf(Value),
    Listed(Arc<Listing>),
}

#[derive(Clone)]
pub enum Formula {
    Clause(Clause),
    Test(Test, Vec<Input>),
    /// All of these numbers are there.
    Defined(Vec<Input>),
    Not(Box<Formula>),
    And(Vec<Formula>),
    Or(Vec<Formula>),
}

/// One alternative of a formula: clauses to join, and formulas that the joined rows must pass.
#[derive(Clone, Default)]
pub struct Branch {
    pub clauses: Vec<Clause>,
    /// A filter that several branches have is shared by them.
    pub filters: Vec<Arc<Formula>>,
}

impl Formula {
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Not(part) => std::slice::from_ref(part),
            Self::And(parts) | Self::Or(parts) => parts,
            _ => &[],
        }
    }

    /// Itself and all of its parts.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || waiting.pop().inspect(|next| waiting.extend(next.parts())))
    }

    fn inputs(&self) -> Vec<Input> {
        match self {
            Self::Test(_, inputs) => inputs.clone(),
            _ => self.parts().iter().flat_map(Self::inputs).collect(),
        }
    }

    /// What it reads of a row itself, and not as part of a search for other atoms.
    fn own_inputs(&self) -> Vec<Input> {
        match (self, self.parts()) {
            _ if self.looked_up() == 0 => self.inputs(),
            (Self::Or(_), parts) => parts.iter().flat_map(Self::own_inputs).collect(),
            (Self::And(_), [Self::Defined(inputs), _]) => inputs.clone(),
            _ => Vec::new(),
        }
    }

    fn union(&self, of: fn(&Self) -> Vars) -> Vars {
        self.parts().iter().fold(0, |vars, part| vars | of(part))
    }

    pub fn vars(&self) -> Vars {
        match self {
            Self::Clause(clause) => clause.vars(),
            Self::Test(_, inputs) | Self::Defined(inputs) => {
                inputs.iter().fold(0, |vars, input| vars | input.tree.vars())
            }
            _ => self.union(Self::vars),
        }
    }

    /// The variables of the terms that it seeks in the table.
    pub fn looked_up(&self) -> Vars {
        match self {
            Self::Clause(clause @ Clause { root: None, .. }) => clause.vars(),
            _ => self.union(Self::looked_up),
        }
    }

    /// The variables that a row must bind: all but those that a negation could keep to itself.
    pub fn outer_vars(&self) -> Vars {
        match self {
            Self::Not(negated) => negated.outer_vars() & !negated.looked_up(),
            Self::And(_) | Self::Or(_) => self.union(Self::outer_vars),
            _ => self.vars(),
        }
    }

    /// Whether each of its alternatives has a clause from which rows can come.
    fn generates(&self) -> bool {
        match self {
            Self::Clause(_) => true,
            Self::And(parts) => parts.iter().any(Self::generates),
            Self::Or(parts) => parts.iter().all(Self::generates),
            _ => false,
        }
    }

    /// Its alternatives. Each binds the `wanted` variables that it mentions, and all that its
    /// filters need; one that no clause binds ranges over every atom that it admits.
    pub fn branches(&self, wanted: Vars) -> Result<Vec<Branch>> {
        let mut branches = self.alternatives()?;
        for branch in &mut branches {
            let needed = branch
                .filters
                .iter()
                .fold(0, |vars, filter| vars | filter.outer_vars() | filter.vars() & wanted);
            let free = members(needed & !branch.bound());
            branch.clauses.extend(free.map(|var| Clause { tree: Tree::Variable(var), root: None }));
            // So that the order in which clauses were written cannot change the plan.
            branch.clauses.sort();
            branch.clauses.dedup();
        }
        Ok(branches)
    }

    fn alternatives(&self) -> Result<Vec<Branch>> {
        match self {
            Self::Clause(clause) => {
                Ok(vec![Branch { clauses: vec![clause.clone()], filters: Vec::new() }])
            }
            Self::Or(parts) if self.generates() => either(parts.iter().map(Self::alternatives)),
            Self::And(parts) => {
                let join = |parts: Vec<Branch>| Branch {
                    clauses: parts.iter().flat_map(|part| part.clauses.clone()).collect(),
                    filters: parts.into_iter().flat_map(|part| part.filters).collect(),
                };
                Ok(product(parts.iter().map(Self::alternatives))?.into_iter().map(join).collect())
            }
            filter => {
                Ok(vec![Branch { clauses: Vec::new(), filters: vec![Arc::new(filter.clone())] }])
            }
        }
    }
}

impl Branch {
    pub fn bound(&self) -> Vars {
        self.clauses.iter().fold(0, |vars, clause| vars | clause.vars())
    }

    /// The trees that its filters seek in the table, other than the atoms of variables that are bound.
    pub fn looked_up_by_filters(&self) -> impl Iterator<Item = &Tree> {
        let bound = self.bound();
        let trees =
            self.filters.iter().flat_map(|filter| filter.descendants()).flat_map(move |part| {
                match part {
                    Formula::Clause(Clause { tree: Tree::Twin(_), .. }) => Vec::new(),
                    Formula::Clause(Clause { tree: Tree::Constant(_), root: Some(var) })
                        if bound >> var & 1 == 1 =>
                    {
                        Vec::new()
                    }
                    Formula::Clause(clause) => vec![&clause.tree],
                    Formula::Test(_, inputs) => inputs.iter().map(|input| &input.tree).collect(),
                    _ => Vec::new(),
                }
            });
        trees.filter(move |tree| !matches!(tree, Tree::Variable(var) if bound >> var & 1 == 1))
    }

    /// The keys whose values its filters read.
    pub fn keys(&self) -> impl Iterator<Item = &Atom> {
        let inputs =
            self.filters.iter().flat_map(|filter| filter.descendants()).flat_map(
                |part| match part {
                    Formula::Test(_, inputs) => &inputs[..],
                    _ => &[],
                },
            );
        inputs.filter_map(|input| match &input.numbers {
            Numbers::Under(key) | Numbers::Classes(key) => Some(key),
            _ => None,
        })
    }

    /// Which rows of `other`, a branch that binds the same variables, it gives too.
    pub fn overlap_with(&self, other: &Self) -> Formula {
        let clauses = self.clauses.iter().filter(|own| other.clauses.binary_search(own).is_err());
        let is_shared = |own| other.filters.iter().any(|theirs| Arc::ptr_eq(own, theirs));
        let filters = self.filters.iter().filter(|own| !is_shared(own)).map(|own| (**own).clone());
        Formula::And(clauses.cloned().map(Formula::Clause).chain(filters).collect())
    }
}

fn check(amount: usize, limit: usize, what: &str) -> Result<()> {
    if amount <= limit { Ok(()) } else { Err(Error::limit(format!("{what} of a query"), limit)) }
}

pub fn check_branches(branches: usize) -> Result<()> {
    check(branches, MAX_BRANCHES, "the number of alternatives")
}

fn either<T>(lists: impl Iterator<Item = Result<Vec<T>>>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for list in lists {
        all.extend(list?);
        check_branches(all.len())?;
    }
    Ok(all)
}

/// Every way to take one item from each list.
fn product<T: Clone>(lists: impl Iterator<Item = Result<Vec<T>>>) -> Result<Vec<Vec<T>>> {
    let mut ways = vec![Vec::new()];
    for list in lists {
        let list = list?;
        check_branches(ways.len() * list.len())?;
        let mut longer = Vec::new();
        for way in ways {
            for (mut way, item) in std::iter::repeat_n(way, list.len()).zip(&list) {
                way.push(item.clone());
                longer.push(way);
            }
        }
        ways = longer;
    }
    Ok(ways)
}
