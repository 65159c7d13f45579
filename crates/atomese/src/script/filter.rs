//! `Filter` and `FloatColumn`: from a query's rows to a vector.

use atomlane_core::{Atom, Error, Result, Value};

use super::body::Body;
use super::evaluate::Evaluator;
use super::item::Item;
use super::unpack::Unpacked;
use crate::answer::{MAX_HOST_ROWS, atoms_of};
use crate::arithmetic::check_size;
use crate::expr::{Expr, Kind, with_stack};
use crate::query::{Scope, declaration_and_rest};
use crate::roles::unsupported;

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
        let scope = Scope::new(declaration, pattern)?;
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
            return self.values.table.device().allocate(0).map(Item::NumberRows);
        }
        match Body::new(&scope, &bindings).run(self, body)? {
            Some(numbers) => Ok(Item::NumberRows(numbers)),
            None => self.filter_each_row(&scope, &bindings, body).map(Item::Rows),
        }
    }

    fn filter_each_row(
        &mut self,
        scope: &Scope,
        bindings: &Unpacked,
        body: &Expr,
    ) -> Result<Vec<Item>> {
        let atoms = self.each_row(bindings)?;
        (0..bindings.len).map(|row| self.resolve(&substituted(body, scope, &atoms, row)?)).collect()
    }

    /// All rows of each variable that is bound, to be evaluated one by one.
    pub fn each_row(&self, bindings: &Unpacked) -> Result<Vec<Option<Vec<Atom>>>> {
        if bindings.len > MAX_HOST_ROWS {
            return Err(Error::limit(
                "the number of rows that are evaluated one by one",
                MAX_HOST_ROWS,
            ));
        }
        self.bound_atoms(bindings, 0..bindings.len)
    }

    /// Some rows of each variable that is bound.
    pub fn bound_atoms(
        &self,
        bindings: &Unpacked,
        rows: std::ops::Range<usize>,
    ) -> Result<Vec<Option<Vec<Atom>>>> {
        let columns = bindings.columns.iter().zip(&bindings.sources).map(|(column, source)| {
            let ids = column.as_ref().map(|ids| ids.slice(rows.clone())?.to_vec());
            ids.map(|ids| atoms_of(&self.values.table, &ids?, source)).transpose()
        });
        columns.collect()
    }

    /// One number for each of several operands, or for each row or member of one.
    pub fn float_column(&mut self, args: &[Expr]) -> Result<Item> {
        let items = match args {
            [only] => match self.execute(only)? {
                Item::NumberRows(numbers) | Item::Column(numbers) => {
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

/// A tree with one row's atoms in place of its variables.
pub(super) fn substituted(
    tree: &Expr,
    scope: &Scope,
    atoms: &[Option<Vec<Atom>>],
    row: usize,
) -> Result<Expr> {
    fn walk(tree: &Expr, scope: &Scope, row: &[Option<&Atom>], hidden: u64) -> Result<Expr> {
        let position = scope.position(tree).filter(|position| hidden >> position & 1 == 0);
        if let Some(atom) = position.and_then(|position| row[position]) {
            return Ok(Expr::from_atom(atom));
        }
        let kind = match tree.kind() {
            Kind::Atom(link) if link.is_link() => Kind::Atom(*link),
            Kind::List => Kind::List,
            // Scheme makes its calls before any rule is applied.
            _ => return Ok(tree.clone()),
        };
        let hidden = hidden | scope.hidden_by(tree);
        let children = tree.children().iter().map(|child| walk(child, scope, row, hidden));
        Expr::new(kind, with_stack(|| children.collect::<Result<_>>())?)
    }
    let row: Vec<_> = atoms.iter().map(|column| Some(&column.as_ref()?[row])).collect();
    walk(tree, scope, &row, 0)
}
