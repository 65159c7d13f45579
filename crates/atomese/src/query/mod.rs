//! `Meet` and `Query` forms, in the terms of the query engine.

mod compare;
mod lookup;
mod pattern;
mod scope;

use atomlane_core::{Atom, Error, Result, Value};
use atomlane_query::{Query, Rule, Term};

pub(crate) use self::compare::{are_equal, check_operands};
use self::pattern::Lowering;
pub(crate) use self::scope::{Scope, declaration_and_rest};
use crate::expr::{Expr, Kind, is_query};
use crate::read::parse_tree;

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
    if !is_query(link.head()) {
        return Err(Error::Invalid(format!("{} is not a query", link.head())));
    }
    Ok(match Lowered::new(link, &mut NoScript)? {
        Lowered::Meet(query) => query,
        Lowered::Rule(rule) => rule.query().clone(),
    })
}

/// What a comparison needs of the script around its query.
pub(crate) trait Context {
    /// The result of a form that has no variables, unless that is a missing value.
    fn value(&mut self, tree: &Expr) -> Result<Option<Value>>;

    /// Sees that the table has all the values under a key.
    fn prepare_key(&mut self, key: &Atom) -> Result<()>;

    /// Each atom that has a value under a key, and that value.
    fn holders(&mut self, key: &Atom) -> Result<Vec<(Atom, Value)>>;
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

    fn prepare_key(&mut self, _: &Atom) -> Result<()> {
        Ok(())
    }

    fn holders(&mut self, _: &Atom) -> Result<Vec<(Atom, Value)>> {
        Err(Error::Unsupported(
            "only a script can run an Equal of a ValueOf; use FloatValueOf".to_owned(),
        ))
    }
}

pub(crate) enum Lowered {
    Meet(Query),
    Rule(Rule),
}

impl Lowered {
    pub fn new(link: &Expr, context: &mut dyn Context) -> Result<Self> {
        pattern::check(link)?;
        let has_rewrites = is_rule(link);
        let (declaration, parts) = declaration_and_rest(link);
        let split = parts.split_first().filter(|(_, rest)| rest.is_empty() != has_rewrites);
        let Some((pattern, rewrites)) = split else {
            let rest = if has_rewrites { ", a pattern and rewrites" } else { " and one pattern" };
            return Err(Error::Invalid(format!("{} takes optional variables{rest}", link.head())));
        };
        let scope = Scope::new(declaration, pattern)?;
        let mut lowering = Lowering { scope: &scope, context, is_negated: false };
        let query = Query::new(scope.variables(), lowering.condition(pattern)?)?;
        if !has_rewrites {
            return Ok(Self::Meet(query));
        }
        let rewrites = rewrites.iter().map(|rewrite| lowering.rewrite(rewrite));
        Rule::new(query, rewrites.collect::<Result<Vec<_>>>()?).map(Self::Rule)
    }
}

/// A term that is to be matched, outside any query.
pub(crate) fn matched_term(scope: &Scope, tree: &Expr) -> Result<Term> {
    pattern::check(tree)?;
    Lowering { scope, context: &mut NoScript, is_negated: false }.term(tree, true)
}

pub(crate) fn is_rule(link: &Expr) -> bool {
    matches!(link.head(), "QueryLink" | "BindLink")
}

fn unsupported(what: &str) -> Error {
    Error::Unsupported(format!("{what} is not supported in a query"))
}
