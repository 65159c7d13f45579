//! `Meet` and `Query` forms, in the terms of the query engine.

mod compare;
mod inline;
mod listings;
mod pattern;
mod rewrite;
mod scope;
mod types;

use std::collections::BTreeMap;

use atomlane_atomese::binding::declaration_and_rest;
use atomlane_atomese::expr::{Expr, Kind};
use atomlane_atomese::read::parse_tree;
use atomlane_atomese::roles::Operation;
use atomlane_core::relations::Readings;
use atomlane_core::{Atom, AtomId, AtomType, Error, Result, Value};
use atomlane_query::{Query, Rule, Term, Variable};

pub(crate) use self::compare::{
    are_alpha_equal, are_equal, are_identical, check_constants, check_operands,
};
use self::inline::Inliner;
pub(crate) use self::inline::{Guard, executable_types};
use self::pattern::{Lowering, Use};
pub(crate) use self::rewrite::{Rewrites, is_built};
pub(crate) use self::scope::Scope;
use crate::elements::Property;

/// The query that `text` holds: one `Meet`, `Get`, `Query` or `Bind`, bare or in `cog-execute!`.
/// Any rewrites are left out.
///
/// ```
/// let query = atomlane_script::parse_query(r#"(Meet (Member (Variable "$x") (Concept "box")))"#)?;
/// assert_eq!(query.variables()[0].name(), "$x");
/// # Ok::<(), atomlane_core::Error>(())
/// ```
pub fn parse_query(text: &str) -> Result<Query> {
    let tree = parse_tree(text)?;
    let link = if let Kind::Execute = tree.kind() { &tree.children()[0] } else { &tree };
    if !link.role().is_query() {
        return Err(Error::Invalid(format!("{} is not a query", link.head())));
    }
    let (declaration, pattern, _) = parts_of(link)?;
    pattern::check(link)?;
    Lowered::of_parts(declaration, pattern, &[], &mut NoScript)?.on_device("outside a script")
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

    /// The `SizeOf` each atom that a variable admits, which may leave out those of 1.
    fn sizes(&mut self, variable: &Variable) -> Result<Readings>;

    /// That of each value under a key that has it, or of the result of executing that value.
    fn property(&mut self, property: &Property, key: &Atom, executes: bool) -> Result<Readings>;

    /// Puts numbers for some atoms, which are in order, on the table's device.
    fn upload(&mut self, vectors: Vec<(AtomId, Vec<f64>)>) -> Result<Readings>;

    /// What a `Define` or a `Pipe` has given a name to.
    fn definition(&mut self, name: &Atom) -> Result<Expr>;

    /// Whether any variable or glob may be stored.
    fn has_variables(&mut self) -> Result<bool>;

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

    fn sizes(&mut self, _: &Variable) -> Result<Readings> {
        self.upload(Vec::new())
    }

    fn property(&mut self, _: &Property, _: &Atom, _: bool) -> Result<Readings> {
        self.upload(Vec::new())
    }

    fn upload(&mut self, _: Vec<(AtomId, Vec<f64>)>) -> Result<Readings> {
        Err(Error::Unsupported("only a script can read a size or a part of a value".to_owned()))
    }

    fn definition(&mut self, name: &Atom) -> Result<Expr> {
        Err(Error::Unsupported(format!("only a script can look up a {}", name.atom_type())))
    }

    fn has_variables(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn check_types(&mut self, _: &[AtomType]) -> Result<()> {
        Ok(())
    }
}

/// A query as the device runs it, and what is left for the host.
pub(crate) struct Lowered {
    pub query: Query,
    pub scope: Scope,
    /// With definitions in place of their names.
    pub pattern: Expr,
    /// The conjuncts that each row must still pass.
    pub residue: Vec<Expr>,
    /// Why there are any.
    cause: Option<Error>,
    pub rewrites: Rewrites,
    /// The rule that does what the inlined rewrites do, or else what prevents that.
    pub rule: Result<Rule, String>,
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
        Self::of_parts(declaration, pattern, rewrites, context)
    }

    fn of_parts(
        declaration: Option<&Expr>,
        pattern: &Expr,
        rewrites: &[Expr],
        context: &mut dyn Context,
    ) -> Result<Self> {
        // A name for a `Lambda` declares as that one would in its place.
        let name = pattern.atom().filter(|_| pattern.operation() == Some(Operation::Defined));
        let named = name.map(|name| context.definition(name)).transpose()?;
        let lambda = named.as_ref().filter(|named| named.head() == "LambdaLink");
        let declaration = declaration.or_else(|| declaration_and_rest(lambda?).0);
        let mut inliner = Inliner::new(context);
        let (pattern, lender) = (inliner.pattern(declaration, pattern)?, inliner.lender);
        let scope = Scope::new(declaration, &pattern, context)?.without_self_matches(&pattern);
        if let Some(lender) = lender {
            for tree in rewrites.iter().chain([&pattern]) {
                scope.refuse_unbound(tree, &lender)?;
            }
        }
        Self::in_scope(scope, pattern, rewrites, context)
    }

    pub fn in_scope(
        scope: Scope,
        pattern: Expr,
        rewrites: &[Expr],
        context: &mut dyn Context,
    ) -> Result<Self> {
        let (rewrites, pattern) =
            (Rewrites::new(rewrites, &scope, context)?, pattern.without_values()?);
        let mut lowering = Lowering::new(&scope, &pattern, context);
        let (lowered, residue) = lowering.pattern()?;
        let query = Query::new(scope.variables(), lowered)?;
        lowering.context.check_types(&[&scope.types[..], &lowering.sought].concat())?;
        let rule = match &rewrites.inlined[..] {
            [] => Err("a query with no rewrite".to_owned()),
            inlined => lowering.rule(&query, &pattern, inlined)?,
        };
        let cause = lowering.left_out.into_iter().next();
        Ok(Self { query, scope, pattern, residue, cause, rewrites, rule })
    }

    /// Its query, for a use that leaves the host no say in the rows.
    pub fn on_device(&self, place: &str) -> Result<Query> {
        match &self.cause {
            Some(cause) => Err(Error::Unsupported(format!("{cause} {place}"))),
            None => Ok(self.query.clone()),
        }
    }
}

/// A term that is to be matched, outside any query.
pub(crate) fn matched_term(scope: &Scope, tree: &Expr) -> Result<Term> {
    pattern::check(tree)?;
    Lowering::new(scope, tree, &mut NoScript).term(tree, Use::Sought)
}

fn unsupported(what: &str) -> Error {
    Error::Unsupported(format!("{what} is not supported in a query"))
}
