//! Sizes, elements and parts of truth values for all atoms at once, on the device.

use atomlane_atomese::roles::Truth;
use atomlane_core::relations::Readings;
use atomlane_core::{Atom, AtomType, Buffer, Result, Value};
use atomlane_expr::{eval, eval_as, min};
use atomlane_query::Variable;

use super::evaluate::Evaluator;
use crate::elements::{Property, size_of};

impl Evaluator<'_> {
    /// A property of each value under a key, unless one is no vector of floats that has it.
    pub fn property_on_device(
        &mut self,
        property: &Property,
        key: &Atom,
    ) -> Result<Option<Readings>> {
        let (table, mut groups) = (&self.values.table, Vec::new());
        let on = table.columns();
        let all = table.transaction(|change| match change.has_other_value(key, |_| true)? {
            true => Ok(None),
            false => change.vectors_under(key).map(Some),
        })?;
        let Some(all) = all else { return Ok(None) };
        for own in all.into_iter().filter(|own| !own.atoms.is_empty()) {
            let (len, width) = (own.atoms.len(), own.width);
            let element = |at: usize| -> Result<Buffer<f64>> {
                on.gather(&own.numbers, &on.range(at as u32, width as u32, len)?)
            };
            let numbers = match property {
                Property::Size => on.repeat(width as f64, len)?,
                Property::Truth(Truth::Count) if width == 2 => {
                    eval(Truth::count(min(element(1)?, Truth::SUREST)))?
                }
                Property::Truth(part) if (*part as usize) < width => element(*part as usize)?,
                Property::Element(indices)
                    if let [at] = indices[..]
                        && at.fract() == 0.0
                        && (0.0..width as f64).contains(&at) =>
                {
                    element(at as usize)?
                }
                _ => return Ok(None),
            };
            groups.push((own.atoms, numbers));
        }
        Readings::of_groups(on, &groups).map(Some)
    }

    /// The size of each link and `Number` that a variable admits, but for the single numbers.
    pub fn atom_sizes(&mut self, variable: &Variable) -> Result<Readings> {
        let (table, mut types) = (&self.values.table, AtomType::all());
        types.retain(|&own| own.is_link() && variable.admits(own));
        let mut groups = Vec::new();
        for (links, arities) in table.transaction(|change| change.arities(&types))? {
            groups.push((links, eval_as(arities)?));
        }
        if variable.admits(AtomType::NUMBER)
            && (table.transaction(|change| change.number_names(true))?.has_vectors()
                || table.find(&Atom::from_numbers(&[])?)?.is_some())
        {
            let ids = table.transaction(|change| change.atoms_of_types(&[AtomType::NUMBER], 0))?;
            let nodes = table.get_many(&ids.to_vec()?)?.into_iter();
            let sizes = Vec::from_iter(nodes.map(|node| size_of(&Value::Atom(node)) as f64));
            groups.push((ids.cast()?, table.device().upload(&sizes)?));
        }
        Readings::of_groups(table.columns(), &groups)
    }
}
