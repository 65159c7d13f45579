//! Executing queries, and what they ask of the script.

use std::collections::{BTreeMap, HashMap};

use atomlane_core::scopes::substitute;
use atomlane_core::{Atom, AtomId, AtomType, Error, Result, Value};
use atomlane_query::{Rule, Variable};
use hashbrown::HashSet;

use super::evaluate::Evaluator;
use super::item::Item;
use super::unpack::first_of;
use crate::Answer;
use crate::elements::size_of;
use crate::expr::Expr;
use crate::query::{Context, HostRule, Lowered, parts_of};
use crate::read::Writing;
use crate::roles::{Role, unsupported};

impl Evaluator<'_> {
    pub fn query(&mut self, link: &Expr) -> Result<Item> {
        let (lowered, table) = (Lowered::new(link, self)?, self.values.table.clone());
        if !matches!(lowered, Lowered::Meet(_)) {
            self.refuse_if_listing(link.head())?;
        }
        match lowered {
            Lowered::Meet(query) => {
                Ok(Item::Answer(Answer::of_matches(&table, query.run(&table)?)))
            }
            Lowered::Rule(rule) => self.apply(rule, parts_of(link)?.2).map(Item::Answer),
            Lowered::OnHost(rule) => self.apply_on_host(rule).map(Item::Answer),
            Lowered::Executed(query, scope) => {
                self.execute_rewrites(&query, &scope, parts_of(link)?.2)
            }
        }
    }

    fn apply(&mut self, rule: Rule, rewrites: &[Expr]) -> Result<Answer> {
        let answer = Answer::of_rule(&self.values.table, rule)?;
        // A variable's atom is the outermost link of its rewrite, so OpenCog would execute it.
        for (rewrite, atoms) in rewrites.iter().zip(&answer.rows()?.columns) {
            if rewrite.atom_type() == Some(AtomType::VARIABLE) {
                let mut executable = AtomType::all();
                executable.retain(|&known| Role::of(known).is_executable());
                if let Some(found) = first_of(&self.values.table, atoms, &executable)? {
                    return Err(unsupported(format_args!("executing {found} in a rewrite")));
                }
            }
        }
        Ok(answer)
    }

    fn apply_on_host(&mut self, rule: HostRule) -> Result<Answer> {
        let HostRule { query, variables, rewrites, settings, .. } = rule;
        let (table, mut writings) = (self.values.table.clone(), Vec::new());
        let (mut made, mut seen) = (Vec::new(), HashSet::new());
        for row in Answer::of_matches(&table, query.run(&table)?).to_atoms()? {
            let values = HashMap::from_iter(variables.iter().cloned().zip(row));
            let atoms = rewrites.iter().map(|rewrite| substitute(rewrite, &values));
            let atoms = atoms.collect::<Result<Vec<_>>>()?;
            writings.extend(atoms.iter().cloned().map(Writing::of));
            for (holder, key, value) in &settings {
                let value = Some((key.clone(), Some(value.clone())));
                writings.push(Writing { value, ..Writing::of(substitute(holder, &values)?) });
            }
            if seen.insert(atoms.clone()) {
                made.extend(atoms);
            }
        }
        self.values.write(writings)?;
        Answer::of_atoms(&table, query, rewrites.len(), &self.values.respelt(made)?)
    }

    /// The values under a key are executed for every atom, and not only for a query's rows.
    pub fn refuse_if_listing(&self, head: &str) -> Result<()> {
        if self.is_listing {
            return Err(unsupported(format_args!("a {head} in a value that a query compares")));
        }
        Ok(())
    }
}

fn is_formula(value: &Value) -> bool {
    Item::Value(value.clone()).formula().is_some()
}

impl Context for Evaluator<'_> {
    fn value(&mut self, tree: &Expr) -> Result<Option<Value>> {
        match self.execute(tree)? {
            Item::Missing(..) => Ok(None),
            item => self.compared_value(item).map(Some),
        }
    }

    fn prepare_key(&mut self, key: &Atom) -> Result<Atom> {
        let key = self.values.key(key.clone())?;
        self.values.save_held(self.streams, |held_key| *held_key == key).map(|()| key)
    }

    fn has_formulas(&mut self, key: &Atom) -> Result<bool> {
        let is_formula = |value: &Value| matches!(value, Value::Atom(_)) && is_formula(value);
        self.values.table.transaction(|change| {
            Ok(change.kinds_under(key).atoms && change.has_other_value(key, is_formula)?)
        })
    }

    fn has_only_single_numbers(&mut self, key: &Atom) -> Result<bool> {
        self.values.table.transaction(|change| Ok(!change.kinds_under(key).others))
    }

    fn values_under(&mut self, key: &Atom, executes: bool) -> Result<BTreeMap<AtomId, Value>> {
        let stored = self.values.table.transaction(|change| change.values_under(key))?;
        if !executes || !self.has_formulas(key)? {
            return Ok(stored);
        }
        let was_listing = std::mem::replace(&mut self.is_listing, true);
        let result = |(id, value): (AtomId, Value)| {
            let item = Item::Value(value);
            let item = item.formula().map_or(Ok(item), |formula| self.execute(&formula));
            match item.and_then(|item| self.compared_value(item)) {
                // A formula that lacks an operand gives no value, which fails only its own rows.
                Err(Error::Invalid(_)) => None,
                outcome => Some(outcome.map(|value| (id, value))),
            }
        };
        let results = stored.into_iter().filter_map(result).collect();
        self.is_listing = was_listing;
        results
    }

    fn find(&mut self, atoms: Vec<Atom>) -> Result<Vec<Option<AtomId>>> {
        self.values.find(atoms)
    }

    fn sizes(&mut self, variable: &Variable) -> Result<Vec<(AtomId, Vec<f64>)>> {
        let (table, mut types) = (&self.values.table, AtomType::all());
        types.retain(|&own| variable.admits(own) && (own.is_link() || own == AtomType::NUMBER));
        let ids = table.transaction(|change| change.atoms_of_types(&types, 0))?.to_vec()?;
        let mut sizes = Vec::with_capacity(ids.len());
        for ids in ids.chunks(1 << 16) {
            let own = table.get_many(ids)?.into_iter().map(|atom| size_of(&Value::Atom(atom)));
            sizes.extend(ids.iter().copied().zip(own.map(|size| vec![size as f64])));
        }
        Ok(sizes)
    }

    fn check_types(&mut self, types: &[AtomType]) -> Result<()> {
        for unused in self.slips.check(&self.values.table, types)? {
            let place = &self.form.place;
            let warning = format!("{place}: no atom has the type {unused}, and no rule makes it");
            self.slips.warnings.push(warning);
        }
        Ok(())
    }
}
