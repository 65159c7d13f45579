//! From what a user wrote to formulas and trees.

use atomlane_core::relations::ScopePattern;
use atomlane_core::scopes::{canonical, free_variables};
use atomlane_core::{AtomType, Error, Result};

use super::{Clause, Formula, Input, Numbers, Tree, Var, Vars, check, either, product};
use crate::limits::{MAX_DEPTH, MAX_PARTS, MAX_VARIABLES};
use crate::{Pattern, Reading, Term, Variable};

/// Turns patterns and terms into formulas and trees, and numbers their variables.
#[derive(Clone, Default)]
pub struct Lowering {
    pub variables: Vec<Variable>,
    /// The variables that patterns and terms have had, even in parts that came to nothing.
    pub mentioned: Vars,
    parts: usize,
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
