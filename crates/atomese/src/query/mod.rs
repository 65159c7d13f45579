//! `Meet` and `Query` forms, in the terms of the query engine.

mod compare;
mod listings;
mod pattern;
mod rewrite;
mod scope;

use std::collections::BTreeMap;

use atomlane_core::{Atom, AtomId, AtomType, Error, Result, Value};
use atomlane_query::{Query, Rule, Term, Variable};

pub(crate) use self::compare::{are_equal, are_identical, check_operands};
use self::pattern::Lowering;
pub(crate) use self::pattern::MOST_ATOMS;
pub(crate) use self::rewrite::HostRule;
pub(crate) use self::scope::{Scope, declaration_and_rest};
use crate::expr::{Expr, Kind};
use crate::read::parse_tree;
use crate::roles::Operation;

/// The query that `text` holds: one `Meet`, `Get`, `Query` or `Bind`, bare or in `cog-execute!`.
/// Any rewrites are left out.
///
/// ```
/// let query = atomlane_atomese::parse_query(r#"(Meet (Member (Variable "$x") (Concept "box")))"#)?;
/// assert_eq!(query.variables()[0].name(), "$x");
/// # Ok::<(), atomlane_core::Error>(())
/// ```
pub fn parse_query(text: &str) -> Result<Query> {
    let tree = parse_tree(text)?;
    let link = if let Kind::Execute = tree.kind() { &tree.children()[0] } else { &tree };
    if !link.role().is_query() {
        return Err(Error::Invalid(format!("{} is not a query", link.head())));
    }
    Ok(match Lowered::new(link, &mut NoScript)? {
        Lowered::Meet(query)
        | Lowered::Executed(query, _)
        | Lowered::OnHost(HostRule { query, .. }) => query,
        Lowered::Rule(rule) => rule.query().clone(),
    })
}

/// What a query needs of the script around it.
pub(crate) trait Context {
    /// The result of a form that has no variables, unless that is a missing value.
    fn value(&mut self, tree: &Expr) -> Result<Option<Value>>;

    /// Sees that the table has all the values under a key, and gives the key as it is spelt there.
    fn prepare_key(&mut self, key: &Atom) -> Result<Atom>;

    /// Whether any value under a key is an atom to be executed.
    fn has_formulas(&mut self, key: &Atom) -> Result<bool>;

    /// Whether it is sure that each value under a key is one number.
    fn has_only_single_numbers(&mut self, key: &Atom) -> Result<bool>;

    /// Each atom that has a value under a key, and that value or the result of executing it.
    fn values_under(&mut self, key: &Atom, executes: bool) -> Result<BTreeMap<AtomId, Value>>;

    /// The id of each atom that is stored.
    fn find(&mut self, atoms: Vec<Atom>) -> Result<Vec<Option<AtomId>>>;

    /// The `SizeOf` each link and `Number` that a variable admits.
    fn sizes(&mut self, variable: &Variable) -> Result<Vec<(AtomId, Vec<f64>)>>;

    /// Refuses, or warns of, each type that a query seeks and that nothing has.
    fn check_types(&mut self, types: &[AtomType]) -> Result<()>;
}

struct NoScript;

impl Context for NoScript {
    fn value(&mut self, tree: &Expr) -> Result<Option<Value>> {
        if tree.is_value_of() {
            return Ok(None);
        }
        Err(Error::Unsupported(format!(
            "only a script can execute the {} in this query",
            tree.head()
        )))
    }

    fn prepare_key(&mut self, key: &Atom) -> Result<Atom> {
        Ok(key.clone())
    }

    fn has_formulas(&mut self, _: &Atom) -> Result<bool> {
        Ok(false)
    }

    fn has_only_single_numbers(&mut self, _: &Atom) -> Result<bool> {
        Ok(false)
    }

    fn values_under(&mut self, _: &Atom, _: bool) -> Result<BTreeMap<AtomId, Value>> {
        Err(Error::Unsupported(
            "only a script can run a BoolValueOf, read a part of a value, or run an Equal of a ValueOf and an atom with variables"
                .to_owned(),
        ))
    }

    fn find(&mut self, atoms: Vec<Atom>) -> Result<Vec<Option<AtomId>>> {
        Ok(vec![None; atoms.len()])
    }

    fn sizes(&mut self, _: &Variable) -> Result<Vec<(AtomId, Vec<f64>)>> {
        Err(Error::Unsupported("only a script can run a SizeOf".to_owned()))
    }

    fn check_types(&mut self, _: &[AtomType]) -> Result<()> {
        Ok(())
    }
}

pub(crate) enum Lowered {
    Meet(Query),
    Rule(Rule),
    OnHost(HostRule),
    /// A `Query` that has a rewrite to execute.
    Executed(Query, Scope),
}

/// The declaration of a query, its pattern and its rewrites.
pub(crate) fn parts_of(link: &Expr) -> Result<(Option<&Expr>, &Expr, &[Expr])> {
    let has_rewrites = link.role().operation() == Some(Operation::Query);
    let (declaration, parts) = declaration_and_rest(link);
    let split = parts.split_first().filter(|(_, rest)| rest.is_empty() != has_rewrites);
    let Some((pattern, rewrites)) = split else {
        let rest = if has_rewrites { ", a pattern and rewrites" } else { " and one pattern" };
        return Err(Error::Invalid(format!("{} takes optional variables{rest}", link.head())));
    };
    Ok(match (declaration, pattern.head(), declaration_and_rest(pattern)) {
        (None, "LambdaLink", (declaration, [body])) => (declaration, body, rewrites),
        _ => (declaration, pattern, rewrites),
    })
}

impl Lowered {
    pub fn new(link: &Expr, context: &mut dyn Context) -> Result<Self> {
        pattern::check(link)?;
        let (declaration, pattern, rewrites) = parts_of(link)?;
        let scope = Scope::new(declaration, pattern)?.without_self_matches()?;
        let mut lowering = Lowering::new(&scope, pattern, context);
        let query = Query::new(scope.variables(), lowering.condition(pattern)?)?;
        lowering.context.check_types(&[&scope.types[..], &lowering.sought].concat())?;
        match rewrites {
            [] => Ok(Self::Meet(query)),
            _ if rewrite::are_executed(rewrites)? => Ok(Self::Executed(query, scope)),
            _ => lowering.rule(query, rewrites),
        }
    }
}

/// A term that is to be matched, outside any query.
pub(crate) fn matched_term(scope: &Scope, tree: &Expr) -> Result<Term> {
    pattern::check(tree)?;
    Lowering::new(scope, tree, &mut NoScript).term(tree, true)
}

fn unsupported(what: &str) -> Error {
    Error::Unsupported(format!("{what} is not supported in a query"))
}
