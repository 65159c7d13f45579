//! `Filter` and `FloatColumn`: from a query's rows to a vector.

use atomlane_atomese::binding::{declaration_and_rest, instantiate, substitute};
use atomlane_atomese::expr::Expr;
use atomlane_atomese::roles::{Executed, unsupported};
use atomlane_core::{Atom, Error, Result, Value};

use super::body::Body;
use super::evaluate::Evaluator;
use super::item::Item;
use super::number_rows::NumberRows;
use super::unpack::Unpacked;
use crate::arithmetic::check_size;
use crate::lower::{Rewrites, Scope, is_built};

impl Evaluator<'_> {
    pub fn filter(&mut self, args: &[Expr]) -> Result<Item> {
        let misuse =
            || Error::Invalid("Filter takes (Rule VARIABLES PATTERN BODY) and a query".to_owned());
        let [rule, rows] = args else { return Err(misuse()) };
        let ("RuleLink", (declaration, [pattern, body])) =
            (rule.head(), declaration_and_rest(rule))
        else {
            return Err(misuse());
        };
        check_size(rule)?;
        let scope = Scope::new(declaration, pattern, self)?;
        let answer = match self.execute(rows)? {
            Item::Answer(answer) => answer,
            other => {
                return Err(Error::Invalid(format!(
                    "Filter takes the rows of a query, not {other}"
                )));
            }
        };
        if answer.table != self.values.table {
            return Err(unsupported("a Filter of rewrites that replace each other"));
        }
        let patterns = row_patterns(pattern, answer.names().len())?;
        let bindings = Unpacked::of(&answer, &scope, patterns)?;
        if bindings.len == 0 {
            return self
                .values
                .table
                .device()
                .allocate(0)
                .map(NumberRows::single)
                .map(Item::NumberRows);
        }
        let bodies = Rewrites::inlined(std::slice::from_ref(body), &scope, self)?;
        let body = &self.fitting(&bodies, &bindings)?[0];
        if let Some(numbers) = Body::new(&scope, &bindings).values(self, body)? {
            return Ok(Item::NumberRows(numbers));
        }
        let rows = bindings.on_host(&self.values.table, &scope, std::slice::from_ref(body))?;
        let result = |row: Vec<_>| match is_built(body) && !body.children().is_empty() {
            true if body.role().executed != Executed::Connective => {
                self.evaluate(&instantiate(body, &row)?)
            }
            _ => self.resolve(&substitute(body, &row)?),
        };
        rows.map(result).collect::<Result<_>>().map(Item::Rows)
    }

    /// One number for each of several operands, or for each row or member of one.
    pub fn float_column(&mut self, args: &[Expr]) -> Result<Item> {
        let items = match args {
            [only] => match self.execute(only)? {
                Item::NumberRows(NumberRows { numbers, width: 1 }) | Item::Column(numbers) => {
                    return Ok(Item::Column(numbers));
                }
                Item::Rows(items) => items,
                other => match self.resolve_item(other)? {
                    Item::List(items) => items,
                    Item::Value(ref value) if let Some(members) = value.members() => {
                        members.iter().cloned().map(Item::Value).collect()
                    }
                    vector => match vector.link() {
                        Some(link) => self.resolve_all(link.children())?,
                        None => {
                            return self
                                .host_numbers(vector)
                                .map(|all| Item::Value(Value::Float(all)));
                        }
                    },
                },
            },
            several => self.resolve_all(several)?,
        };
        let number = |item: Item| match self.host_numbers(item)?[..] {
            [number] => Ok(number),
            ref numbers => Err(Error::Invalid(format!(
                "FloatColumn takes one number for each row, but a row has {}",
                numbers.len()
            ))),
        };
        items
            .into_iter()
            .map(number)
            .collect::<Result<_>>()
            .map(|all| Item::Value(Value::Float(all)))
    }

    fn resolve_all(&mut self, trees: &[Expr]) -> Result<Vec<Item>> {
        trees.iter().map(|tree| self.resolve(tree)).collect()
    }
}

/// The pattern for each column of a row.
fn row_patterns(pattern: &Expr, width: usize) -> Result<&[Expr]> {
    let is_link_value = |tree: &Expr| tree.atom().and_then(Atom::name) == Some("LinkValue");
    let parts = match (pattern.head(), pattern.children()) {
        _ if width == 1 => std::slice::from_ref(pattern),
        ("LinkSignatureLink", [signature, parts @ ..]) if is_link_value(signature) => parts,
        ("ListLink", parts) => parts,
        _ => std::slice::from_ref(pattern),
    };
    if parts.len() == width {
        return Ok(parts);
    }
    Err(Error::Invalid(format!(
        "each row has {width} atoms, so the Rule's pattern must be \
         (LinkSignature (Type 'LinkValue) ...) with {width} parts"
    )))
}
