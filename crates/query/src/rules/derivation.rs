//! The rows that a rule derives, and making atoms of them.

use std::collections::HashMap;

use atomlane_core::columns::{Column, permuted};
use atomlane_core::relations::{Part, RowSet};
use atomlane_core::{Atom, AtomId, Batch, Buffer, Columns, Result, Transaction};

use super::Rule;
use super::settings::Written;
use crate::formula::{Tree, Var, Vars, members, set_of};

/// The rows of those branches of a rule that bind the same of its rewrites' variables.
pub struct Derivation<'r> {
    pub rule: &'r Rule,
    /// The rule's position in its stratum.
    pub member: usize,
    /// Whether the branches ask that the rewrite be absent, so that the finished table has no match.
    pub is_guarded: bool,
    /// The variable of each column of its rows.
    pub vars: Vec<Var>,
    pub rows: RowSet,
    /// The rows that have been passed on.
    pub taken: usize,
    /// The ids of what its trees hold beside columns, once it has had a row.
    pub constants: Option<HashMap<Atom, u32>>,
    /// The ids of the rewrites of each lot of rows, if they are to be listed.
    pub rewrites: Vec<Vec<Column>>,
}

/// Stores atoms from the host, with their scopes spelt as the table has them.
pub fn add(mut atoms: Vec<Atom>, table: &mut Transaction) -> Result<Vec<AtomId>> {
    table.respell(&mut atoms)?;
    let mut batch = Batch::new();
    let appended = atoms.iter().map(|atom| batch.atom(atom)).collect::<Result<Vec<_>>>()?;
    // A lookup need not hash the links that were last added in bulk, as an addition must.
    let mut ids = table.find_batch(&batch)?;
    if ids.as_slice().contains(&AtomId::NONE) {
        ids = table.add_batch(&batch)?;
    }
    Ok(appended.into_iter().filter_map(|atom| ids.get(atom)).collect())
}

/// The variables that can be read back from a tree's atom.
fn recoverable(tree: &Tree) -> Vars {
    match tree {
        Tree::Variable(var) => 1 << var,
        Tree::Link(link, children) if !link.is_unordered() => {
            children.iter().fold(0, |vars, child| vars | recoverable(child))
        }
        _ => 0,
    }
}

impl<'r> Derivation<'r> {
    pub fn new(
        on: &Columns,
        rule: &'r Rule,
        member: usize,
        vars: Vec<Var>,
        is_guarded: bool,
    ) -> Self {
        let rows = RowSet::new(on, vars.len().max(1));
        Self {
            rule,
            member,
            is_guarded,
            vars,
            rows,
            taken: 0,
            constants: None,
            rewrites: Vec::new(),
        }
    }

    pub fn wanted(&self) -> Vars {
        set_of(self.vars.iter().copied())
    }

    /// Whether different rows give a tree different atoms.
    fn is_injective(&self, tree: &Tree) -> bool {
        self.wanted() & !recoverable(tree) == 0
    }

    pub fn has_distinct_rewrites(&self) -> bool {
        self.rule.rewrites.iter().any(|tree| self.is_injective(tree))
    }

    /// The `VariableNode` that stands in for a variable which is unbound.
    fn stand_in(&self, var: Var) -> Result<Atom> {
        self.rule.query.variables()[var].node()
    }

    /// Stores its constants, unless it has, and tells whether that added any.
    pub fn introduce(&mut self, table: &mut Transaction) -> Result<bool> {
        if self.constants.is_some() {
            return Ok(false);
        }
        let (mut atoms, mut waiting, end) =
            (Vec::new(), Vec::from_iter(self.rule.built()), table.end());
        while let Some(tree) = waiting.pop() {
            match tree {
                Tree::Constant(atom) => atoms.push(atom.clone()),
                Tree::Link(_, children) => waiting.extend(children),
                _ => {}
            }
        }
        atoms.reverse();
        for var in
            members(self.rule.built().fold(0, |vars, tree| vars | tree.vars()) & !self.wanted())
        {
            atoms.push(self.stand_in(var)?);
        }
        let ids = add(atoms.clone(), table)?.into_iter().map(|id| id.0);
        self.constants = Some(atoms.into_iter().zip(ids).collect());
        Ok(table.end() > end)
    }

    pub fn id_of(&self, constant: &Atom) -> u32 {
        self.constants.as_ref().expect("they are stored before a row is passed on")[constant]
    }

    /// Makes atoms of some distinct rows, and sets their values.
    ///
    /// Rows arrive in an order that depends on the device, so they are sorted to fix the atoms' ids.
    pub fn build(
        &self,
        table: &mut Transaction,
        rows: Vec<Column>,
        written: &mut Written<'r>,
    ) -> Result<Vec<Column>> {
        let (on, vars) = (table.columns().clone(), Vec::from_iter(members(self.wanted())));
        let order = crate::plan::column_order(&self.vars, &vars);
        let (len, columns) = (rows[0].len(), permuted(&rows, &order));
        drop(rows);
        let rows = Lot { vars, columns: on.sorted_rows(columns)?, len };
        let rewrites = self.rule.rewrites.iter().map(|tree| self.atoms(table, tree, &rows)?.cast());
        let rewrites = rewrites.collect::<Result<_>>()?;
        for setting in &self.rule.settings {
            let holders = self.atoms(table, &setting.holder, &rows)?.cast()?;
            let holders = on.id_set(&holders, 0..len as u32, table.end())?.to_vec()?;
            for holder in holders {
                written.raise(AtomId(holder), setting, table)?;
            }
        }
        Ok(rewrites)
    }

    fn atoms(&self, table: &mut Transaction, tree: &Tree, rows: &Lot) -> Result<Buffer<AtomId>> {
        let on = table.columns().clone();
        match tree {
            Tree::Constant(atom) => on.repeat(AtomId(self.id_of(atom)), rows.len),
            Tree::Variable(var) | Tree::Glob(var) => match rows.vars.binary_search(var) {
                Ok(at) => rows.columns[at].cast(),
                Err(_) => on.repeat(AtomId(self.id_of(&self.stand_in(*var)?)), rows.len),
            },
            Tree::Link(link, trees) => {
                let children = trees.iter().map(|tree| self.atoms(table, tree, rows));
                let children = children.collect::<Result<Vec<_>>>()?;
                let is_spliced =
                    |tree: &Tree| matches!(tree, Tree::Glob(var) if rows.vars.contains(var));
                if trees.iter().any(is_spliced) {
                    let part = |(tree, ids): (&Tree, &Buffer<AtomId>)| {
                        ids.cast().map(if is_spliced(tree) { Part::Sequences } else { Part::Atoms })
                    };
                    let parts =
                        trees.iter().zip(&children).map(part).collect::<Result<Vec<_>>>()?;
                    return table.add_spliced(*link, &parts, rows.len)?.cast();
                }
                match self.is_injective(tree) {
                    // SAFETY: the rows differ, and so do their links; each id came from this transaction's table.
                    true => unsafe { table.add_distinct_links(*link, &Vec::from_iter(&children)) },
                    false => table.add_links(*link, &Vec::from_iter(&children)),
                }
            }
            Tree::Scope(pattern, vars) => {
                let mut columns = Vec::new();
                for &var in vars {
                    let ids = self.atoms(table, &Tree::Variable(var), rows)?.to_vec()?;
                    columns.push(table.get_many(&ids)?);
                }
                let instance =
                    |row: usize| pattern.instance(columns.iter().map(|atoms| atoms[row].clone()));
                on.device()
                    .upload(&add((0..rows.len).map(instance).collect::<Result<_>>()?, table)?)
            }
            Tree::Any(_) | Tree::Twin(_) => unreachable!("it can only be matched"),
        }
    }
}

/// Rows that become atoms together, with a column for each of some sorted variables.
struct Lot {
    vars: Vec<Var>,
    columns: Vec<Column>,
    len: usize,
}
