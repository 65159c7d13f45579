//! A pattern in the planner's terms: numbered variables, no choices inside terms, and branches.

use std::sync::Arc;

use atomlane_core::relations::ScopePattern;
use atomlane_core::scopes::{canonical, free_variables};
use atomlane_core::{Atom, AtomType, Error, Result, Value};

use crate::limits::{MAX_BRANCHES, MAX_DEPTH, MAX_PARTS, MAX_VARIABLES};
use crate::{Listing, Pattern, Reading, Term, Test, Variable};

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

/// A term whose parts without variables are whole atoms.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tree {
    Constant(Atom),
    Variable(Var),
    Link(AtomType, Vec<Tree>),
    /// With the number of each of its variables.
    Scope(Arc<ScopePattern>, Vec<Var>),
    /// Any atom that a variable admits. It binds nothing.
    Any(Var),
    /// It is only ever a child of a link.
    Glob(Var),
    /// Any `NumberNode` that equals a variable or a constant which has a zero. It is only ever the
    /// whole of a clause that has a root.
    Twin(Box<Tree>),
}

/// The tree is in the table, and if there is a `root`, that variable is bound to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Clause {
    pub tree: Tree,
    pub root: Option<Var>,
}

/// What a [`Reading`] reads.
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

/// Turns patterns and terms into formulas and trees, and numbers their variables.
#[derive(Clone, Default)]
pub struct Lowering {
    pub variables: Vec<Variable>,
    /// The variables that patterns and terms have had, even in parts that came to nothing.
    pub mentioned: Vars,
    parts: usize,
}

impl Tree {
    fn link(atom_type: AtomType, children: Vec<Self>) -> Result<Self> {
        let constant =
            |child: &Self| if let Self::Constant(atom) = child { Some(atom.clone()) } else { None };
        match children.iter().map(constant).collect::<Option<Vec<_>>>() {
            Some(atoms) => Atom::link(atom_type, atoms).map(Self::Constant),
            None if atom_type.is_link() => Ok(Self::Link(atom_type, children)),
            None => Err(Error::Invalid(format!("{atom_type} is not a link type"))),
        }
    }

    pub fn vars(&self) -> Vars {
        match self {
            Self::Constant(_) | Self::Any(_) => 0,
            Self::Variable(var) | Self::Glob(var) => 1 << var,
            Self::Link(_, children) => children.iter().fold(0, |vars, child| vars | child.vars()),
            Self::Scope(_, vars) => set_of(vars.iter().copied()),
            Self::Twin(tree) => tree.vars(),
        }
    }

    fn has(&self, is_wanted: fn(&Self) -> bool) -> bool {
        is_wanted(self)
            || matches!(self, Self::Link(_, children) if children.iter().any(|own| own.has(is_wanted)))
    }

    pub fn has_wildcard(&self) -> bool {
        self.has(|part| matches!(part, Self::Any(_)))
    }

    pub fn has_glob(&self) -> bool {
        self.has(|part| matches!(part, Self::Glob(_)))
    }

    /// Nothing says how two globs would share the children of an unordered link.
    fn matchable(self) -> Result<Self> {
        let has_two_globs = |part: &Self| {
            let Self::Link(link, children) = part else { return false };
            link.is_unordered()
                && children.iter().filter(|own| matches!(own, Self::Glob(_))).count() > 1
        };
        match self.has(has_two_globs) {
            true => Err(Error::Unsupported(
                "matching two globs in one unordered link is not supported".to_owned(),
            )),
            false => Ok(self),
        }
    }

    /// Makes its first wildcard a variable, and tells whether it had one.
    fn name_wildcard(&mut self) -> bool {
        match self {
            Self::Any(var) => *self = Self::Variable(*var),
            Self::Link(_, children) => return children.iter_mut().any(Self::name_wildcard),
            _ => return false,
        }
        true
    }

    /// The same for trees that differ only in the order of unordered links' children.
    pub fn normalised(&self) -> Self {
        let Self::Link(link, children) = self else { return self.clone() };
        let mut children: Vec<_> = children.iter().map(Self::normalised).collect();
        if link.is_unordered() {
            children.sort();
        }
        Self::Link(*link, children)
    }

    fn opened(&self) -> Option<(AtomType, Vec<Self>)> {
        match self {
            Self::Link(..) if self.has_glob() => None,
            Self::Link(atom_type, children) => Some((*atom_type, children.clone())),
            Self::Constant(atom) => Some((
                atom.atom_type(),
                atom.children().iter().cloned().map(Self::Constant).collect(),
            )),
            _ => None,
        }
    }
}

impl Clause {
    /// The atom that it asks for, if it has no variable.
    pub fn constant(&self) -> Option<&Atom> {
        if let (Tree::Constant(atom), None) = (&self.tree, self.root) { Some(atom) } else { None }
    }

    pub fn vars(&self) -> Vars {
        self.tree.vars() | set_of(self.root)
    }
}

impl Lowering {
    pub fn number(&mut self, variable: &Variable) -> Result<Var> {
        if let Some(var) = self.variables.iter().position(|known| known.name() == variable.name()) {
            return Ok(var);
        }
        check(self.variables.len() + 1, MAX_VARIABLES, "the number of variables")?;
        self.variables.push(variable.clone());
        Ok(self.variables.len() - 1)
    }

    fn mention(&mut self, variable: &Variable) -> Result<Var> {
        let var = self.number(variable)?;
        self.mentioned |= 1 << var;
        Ok(var)
    }

    fn enter(&mut self, depth: usize) -> Result<usize> {
        self.parts += 1;
        check(self.parts, MAX_PARTS, "the number of parts")?;
        check(depth, MAX_DEPTH, "the nesting depth").map(|()| depth + 1)
    }

    /// A tree for each way to settle the term's choices.
    pub fn trees(&mut self, term: &Term, depth: usize) -> Result<Vec<Tree>> {
        let trees = self.children(term, depth)?;
        match trees.iter().find(|tree| matches!(tree, Tree::Glob(_))) {
            Some(Tree::Glob(var)) => Err(stray_glob(&self.variables[*var])),
            _ => Ok(trees),
        }
    }

    fn matched(&mut self, term: &Term, depth: usize) -> Result<Vec<Tree>> {
        self.trees(term, depth)?.into_iter().map(Tree::matchable).collect()
    }

    /// The trees of a term inside a link, where a glob may be.
    fn children(&mut self, term: &Term, depth: usize) -> Result<Vec<Tree>> {
        let below = self.enter(depth)?;
        match term {
            Term::Variable(variable) => {
                let var = self.mention(variable)?;
                let is_glob = self.variables[var].is_glob();
                Ok(vec![if is_glob { Tree::Glob(var) } else { Tree::Variable(var) }])
            }
            Term::Any(variable) => Ok(vec![Tree::Any(self.number(&variable.as_wildcard())?)]),
            Term::Atom(atom) => Ok(vec![Tree::Constant(atom.clone())]),
            Term::Scope(scope, variables) => {
                let free = free_variables(scope);
                let (mut nodes, mut vars) = (Vec::new(), Vec::new());
                for variable in variables {
                    let node = variable.node()?;
                    if free.contains(&node) && !nodes.contains(&node) {
                        if variable.is_glob() {
                            let what = format!("the glob {} inside a scope", variable.name());
                            return Err(Error::Unsupported(format!("{what} is not supported")));
                        }
                        nodes.push(node);
                        vars.push(self.mention(variable)?);
                    }
                }
                let pattern = ScopePattern { scope: scope.clone(), variables: nodes };
                Ok(vec![match vars[..] {
                    [] => Tree::Constant(pattern.scope),
                    _ => Tree::Scope(pattern.into(), vars),
                }])
            }
            Term::Choice(terms) => either(terms.iter().map(|term| self.children(term, below))),
            Term::Link(atom_type, terms) => {
                let ways = product(terms.iter().map(|term| self.children(term, below)))?;
                ways.into_iter().map(|children| Tree::link(*atom_type, children)).collect()
            }
        }
    }

    pub fn only_tree(&mut self, term: &Term, depth: usize) -> Result<Tree> {
        match &self.trees(term, depth)?[..] {
            [tree] if !tree.has_wildcard() => Ok(tree.clone()),
            _ => Err(Error::Unsupported(
                "a Choice or a wildcard can only be matched; it cannot be built or read".to_owned(),
            )),
        }
    }

    pub fn formula(&mut self, pattern: &Pattern, depth: usize) -> Result<Formula> {
        let below = self.enter(depth)?;
        let mut each = |patterns: &[Pattern]| {
            patterns.iter().map(|pattern| self.formula(pattern, below)).collect::<Result<_>>()
        };
        match pattern {
            Pattern::And(patterns) => each(patterns).map(Formula::And),
            Pattern::Or(patterns) => each(patterns).map(Formula::Or),
            Pattern::Present(term) => {
                Ok(any_of(self.matched(term, below)?.into_iter().map(present).collect()))
            }
            Pattern::Identical(a, b) | Pattern::Equal(a, b) => {
                let mut ways = Vec::new();
                for pair in product([a, b].into_iter().map(|term| self.matched(term, below)))? {
                    ways.push(identical(&pair[0], &pair[1])?);
                    if let Pattern::Equal(..) = pattern {
                        ways.extend(self.twins(&pair[0], &pair[1]));
                    }
                }
                Ok(any_of(ways))
            }
            Pattern::Test(test) => {
                let inputs = test.readings.iter().map(|reading| {
                    let (term, numbers) = match reading {
                        Reading::Value(term, key) => (term, Numbers::Under(key.clone())),
                        Reading::Number(variable) => (&variable.into(), Numbers::Names),
                        Reading::Class(term, key) => (term, Numbers::Classes(key.clone())),
                        Reading::ClassOf(term, value) => (term, Numbers::ClassOf(value.clone())),
                        Reading::Listed(term, listing) => (term, Numbers::Listed(listing.clone())),
                    };
                    Ok(Input { tree: self.only_tree(term, below)?.matchable()?, numbers })
                });
                Ok(Formula::Test(test.clone(), inputs.collect::<Result<_>>()?))
            }
            Pattern::Not(pattern) => {
                let negated = self.formula(pattern, below)?;
                // A comparison on a missing value fails its row, so its negation must not pass it.
                let inputs = negated.own_inputs();
                let not = Formula::Not(Box::new(negated));
                Ok(if inputs.is_empty() {
                    not
                } else {
                    Formula::And(vec![Formula::Defined(inputs), not])
                })
            }
        }
    }

    /// That two trees are numbers which differ at most in the signs of zeros, if they can be.
    fn twins(&self, a: &Tree, b: &Tree) -> Option<Formula> {
        let may_have_a_zero = |tree: &Tree| match tree {
            Tree::Variable(var) => self.variables[*var].admits(AtomType::NUMBER),
            Tree::Constant(atom) => atom.numbers().is_some_and(|numbers| numbers.contains(&0.0)),
            _ => false,
        };
        match (a, b) {
            _ if a == b || !may_have_a_zero(a) || !may_have_a_zero(b) => None,
            (Tree::Variable(var), other) | (other, Tree::Variable(var)) => {
                let tree = Tree::Twin(other.clone().into());
                Some(Formula::Clause(Clause { tree, root: Some(*var) }))
            }
            (Tree::Constant(a), Tree::Constant(b)) => Some(truth(a.numbers() == b.numbers())),
            _ => None,
        }
    }
}

fn truth(holds: bool) -> Formula {
    if holds { Formula::And(Vec::new()) } else { Formula::Or(Vec::new()) }
}

/// A relation needs a column, so a tree that has only wildcards asks whether one of them exists.
fn present(mut tree: Tree) -> Formula {
    let is_question = tree.vars() == 0 && tree.name_wildcard();
    let clause = Formula::Clause(Clause { tree, root: None });
    if is_question { Formula::Not(Formula::Not(clause.into()).into()) } else { clause }
}

pub fn stray_glob(glob: &Variable) -> Error {
    Error::Unsupported(format!(
        "the glob {} is supported only inside a link that is matched or built",
        glob.name()
    ))
}

fn any_of(mut formulas: Vec<Formula>) -> Formula {
    if formulas.len() == 1 { formulas.remove(0) } else { Formula::Or(formulas) }
}

fn identical(a: &Tree, b: &Tree) -> Result<Formula> {
    let ((a_type, a_children), (b_type, b_children)) = match (a, b, a.opened().zip(b.opened())) {
        (Tree::Variable(var), tree, _) | (tree, Tree::Variable(var), _) => {
            return Ok(Formula::Clause(Clause { tree: tree.clone(), root: Some(*var) }));
        }
        (Tree::Constant(a), Tree::Constant(b), _) => {
            return Ok(truth(canonical(a)? == canonical(b)?));
        }
        (_, _, None) => {
            let what = "comparing a glob, a wildcard or a scope that holds variables with other than a variable";
            return Err(Error::Unsupported(format!("{what} is not supported in a query")));
        }
        (_, _, Some(opened)) => opened,
    };
    if a_type != b_type || a_children.len() != b_children.len() {
        return Ok(truth(false));
    }
    if a_type.is_unordered() {
        return Err(Error::Unsupported(format!(
            "Identical cannot compare two of {a_type} that hold variables"
        )));
    }
    a_children
        .iter()
        .zip(&b_children)
        .map(|(a, b)| identical(a, b))
        .collect::<Result<_>>()
        .map(Formula::And)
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
