//! Queries that add atoms.

use std::cmp::Ordering;
use std::collections::HashMap;

use atomlane_core::table_backend::Column;
use atomlane_core::{
    Atom, AtomId, AtomTable, AtomType, Batch, Buffer, Error, Result, Transaction, Value,
};

use crate::formula::Tree;
use crate::scopes::respell;
use crate::trie::Ops;
use crate::{Matches, Query, Rows, Term};

/// A query, and terms that are built and stored for each of its rows.
#[derive(Clone)]
pub struct Rule {
    pub(crate) query: Query,
    pub(crate) rewrites: Vec<Tree>,
    pub(crate) settings: Vec<Setting>,
    pub(crate) name: Option<String>,
    keeps_old_values: bool,
}

/// A value that a rule sets for each row.
#[derive(Clone)]
pub(crate) struct Setting {
    pub holder: Tree,
    pub key: Atom,
    value: Value,
}

/// The values that rules have set in one transaction.
pub(crate) struct Written<'a> {
    values: HashMap<(AtomId, &'a Atom), &'a Value>,
    /// The number of times that one was set or raised.
    pub sets: usize,
    /// The first id that the transaction gave.
    start: u32,
}

impl Rule {
    /// Checks a rule. Its rewrites may use the query's declared variables; where one is unbound,
    /// the `VariableNode` of its name stands in.
    pub fn new(query: Query, rewrites: impl IntoIterator<Item: Into<Term>>) -> Result<Self> {
        let mut rule = Self {
            query,
            rewrites: Vec::new(),
            settings: Vec::new(),
            name: None,
            keeps_old_values: false,
        };
        rule.rewrites = rule.trees(rewrites)?;
        if rule.rewrites.is_empty() {
            return Err(Error::Invalid("a rule needs at least one rewrite".to_owned()));
        }
        Ok(rule)
    }

    fn trees(&self, terms: impl IntoIterator<Item: Into<Term>>) -> Result<Vec<Tree>> {
        let mut lowering = self.query.lowering.clone();
        let trees = terms.into_iter().map(|term| lowering.only_tree(&term.into(), 0));
        let trees = trees.collect::<Result<Vec<_>>>()?;
        let stray =
            trees.iter().fold(0, |vars, tree| vars | tree.vars()) & !self.query.declared_vars();
        match lowering.variables.get(stray.trailing_zeros() as usize) {
            Some(variable) => Err(Error::Invalid(format!(
                "the variable {} is in a rewrite, but is not declared",
                variable.name()
            ))),
            None => Ok(trees),
        }
    }

    /// Also sets a value, for each row, on a rewrite or a part of one.
    pub fn setting(mut self, holder: impl Into<Term>, key: &Atom, value: Value) -> Result<Self> {
        let holder = self.trees([holder])?.remove(0);
        self.settings.push(Setting { holder, key: key.clone(), value });
        Ok(self)
    }

    /// Sets its values only on atoms that are new. It suits a rule that has run before, and must not
    /// undo the changes since.
    pub fn keeping_old_values(self) -> Self {
        Self { keeps_old_values: true, ..self }
    }

    /// Gives it a name for errors, in place of its position among the rules.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Its query.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// Stores the rewrites of every match, or none if it fails, and gives the distinct ones, with
    /// a column for each rewrite. The query sees the table as it was before.
    pub fn apply(&self, table: &AtomTable) -> Result<Rows> {
        table.transaction(|change| {
            let mut written = Written::since(change.inspect().end());
            self.query.introduce(change, None)?;
            let matches = self.query.matches(change.inspect(), None)?;
            let (ops, width) = (matches.ops(), self.rewrites.len());
            let (mut tables, mut waiting) = (Vec::<Vec<Column>>::new(), 0);
            self.store(&matches, change, &mut written, |built| {
                waiting += built[0].len();
                tables.push(built);
                // Merging when the unmerged outgrow the merged keeps memory in step with the answer.
                if waiting > tables[0][0].len().max(1 << 22) {
                    (tables, waiting) = (vec![ops.distinct_rows(ops.stack(&tables, width)?)?], 0);
                }
                Ok(())
            })?;
            let distinct = ops.distinct_rows(ops.stack(&tables, width)?)?;
            Rows::new(distinct[0].len(), &distinct)
        })
    }

    pub(crate) fn store<'a>(
        &'a self,
        matches: &Matches,
        change: &mut Transaction,
        written: &mut Written<'a>,
        mut take: impl FnMut(Vec<Column>) -> Result<()>,
    ) -> Result<()> {
        for rows in matches.chunks() {
            let rows = rows?;
            let built = self
                .rewrites
                .iter()
                .map(|tree| self.build(tree, &rows, matches.ops(), change)?.cast());
            take(built.collect::<Result<_>>()?)?;
            for setting in &self.settings {
                let (ops, first) =
                    (matches.ops(), written.start * u32::from(self.keeps_old_values));
                let holders = self.build(&setting.holder, &rows, ops, change)?.cast()?;
                let holders =
                    ops.distinct(&holders, 0..rows.len() as u32, change.inspect().end())?;
                for holder in holders.to_vec()?.into_iter().filter(|&id| id >= first) {
                    written.raise(AtomId(holder), setting, change)?;
                }
            }
        }
        Ok(())
    }

    fn build(
        &self,
        tree: &Tree,
        rows: &Rows,
        ops: &Ops,
        change: &mut Transaction,
    ) -> Result<Buffer<AtomId>> {
        let mut everywhere =
            |atom: &Atom| ops.repeated(add(vec![atom.clone()], change)?[0].0, rows.len())?.cast();
        match tree {
            Tree::Constant(atom) => everywhere(atom),
            Tree::Variable(var) if rows.is_bound(*var) => Ok(rows.columns()[*var].clone()),
            Tree::Variable(var) => {
                everywhere(&Atom::node(AtomType::VARIABLE, self.query.variables()[*var].name())?)
            }
            Tree::Link(atom_type, trees) => {
                let children = trees
                    .iter()
                    .map(|tree| self.build(tree, rows, ops, change))
                    .collect::<Result<Vec<_>>>()?;
                change.add_links(*atom_type, &children.iter().collect::<Vec<_>>())
            }
            Tree::Scope(pattern, vars) => {
                let mut columns = Vec::new();
                for &var in vars {
                    let ids = self.build(&Tree::Variable(var), rows, ops, change)?.to_vec()?;
                    columns.push(change.inspect().get_many(&ids)?);
                }
                let instance =
                    |row: usize| pattern.instance(columns.iter().map(|atoms| atoms[row].clone()));
                let scopes = (0..rows.len()).map(instance).collect::<Result<_>>()?;
                ops.device.upload(&add(scopes, change)?)
            }
            Tree::Twin(_) => unreachable!("no term is a twin"),
        }
    }
}

/// Stores atoms from the host, with their scopes spelt as the table has them.
fn add(mut atoms: Vec<Atom>, change: &mut Transaction) -> Result<Vec<AtomId>> {
    respell(&mut change.inspect(), &mut atoms)?;
    let mut batch = Batch::new();
    let appended = atoms.iter().map(|atom| batch.atom(atom)).collect::<Result<Vec<_>>>()?;
    let ids = change.add_batch(&batch)?;
    Ok(appended.into_iter().filter_map(|atom| ids.get(atom)).collect())
}

impl<'a> Written<'a> {
    pub fn since(start: u32) -> Self {
        Self { values: HashMap::new(), sets: 0, start }
    }

    /// Sets a value unless a greater one was set, so that the order of rules and rows cannot matter.
    fn raise(
        &mut self,
        holder: AtomId,
        setting: &'a Setting,
        change: &mut Transaction,
    ) -> Result<()> {
        let Setting { key, value, .. } = setting;
        if self.values.get(&(holder, key)).is_some_and(|known| compare(known, value).is_ge()) {
            return Ok(());
        }
        self.values.insert((holder, key), value);
        self.sets += 1;
        change.set_value(holder, key, value.clone())
    }
}

/// A total order of values, in which numbers compare as numbers.
fn compare(a: &Value, b: &Value) -> Ordering {
    if std::ptr::eq(a, b) {
        return Ordering::Equal;
    }
    let [first, second] = [a, b].map(|value| value.numbers().unwrap_or_default());
    let difference = first.iter().zip(&second).map(|(a, b)| a.total_cmp(b)).find(|one| one.is_ne());
    (difference.unwrap_or(first.len().cmp(&second.len())))
        .then_with(|| format!("{a:?}").cmp(&format!("{b:?}")))
}
