//! A query's constants and variables in the terms of one table, and the relation of each clause.

use std::collections::{BTreeSet, HashMap};

use atomlane_core::columns::NONE;
use atomlane_core::relations::{Domain, Outline, Relation, Shape, sorted_heads};
use atomlane_core::table_backend::Record;
use atomlane_core::{Atom, Result, Transaction};

use crate::Variable;
use crate::formula::{Clause, Tree, Var};

/// More constants than this stay in the shape, where each would otherwise be a column to sort by.
const MOST_CONSTANT_COLUMNS: usize = 4;

#[derive(PartialEq)]
pub struct Terms {
    /// By variable.
    pub domains: Vec<Domain>,
    /// The fewest and the most children of each variable that is a glob.
    pub lengths: Vec<Option<(u32, u32)>>,
    /// The id of each constant, or `NONE`.
    ids: HashMap<Atom, u32>,
}

/// What fills a column of a shape in one clause.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Filler {
    Constant(u32),
    Variable(Var),
}

/// Which constants of a tree stay in its outline. As columns they would multiply the ways to match.
#[derive(Clone, Copy, PartialEq)]
enum Fixed {
    None,
    /// The tree is a whole clause, or a child of an unordered link.
    Itself,
    /// It is in a link that several globs divide.
    All,
}

impl Terms {
    pub fn find(
        table: &mut Transaction,
        variables: &[Variable],
        constants: &BTreeSet<Atom>,
    ) -> Result<Self> {
        let ids =
            HashMap::from_iter(constants.iter().cloned().zip(table.ids_of(constants.iter())?));
        let domain = |variable: &Variable| {
            let excluded =
                variable.excluded.iter().filter(|atom| variable.admits(atom.atom_type()));
            let excluded = BTreeSet::from_iter(excluded.map(|atom| ids[atom]));
            Domain {
                heads: variable.types().map(sorted_heads),
                excluded: excluded.range(..NONE).copied().collect(),
            }
        };
        let lengths = variables.iter().map(|variable| variable.lengths).collect();
        Ok(Self { domains: variables.iter().map(domain).collect(), lengths, ids })
    }

    pub fn id_of(&self, constant: &Atom) -> u32 {
        self.ids[constant]
    }

    /// The constants that are not in the table.
    pub fn missing(&self) -> impl Iterator<Item = &Atom> {
        self.ids.iter().filter(|(_, id)| **id == NONE).map(|(atom, _)| atom)
    }

    /// A clause's relation, and the variable of each of its columns.
    pub fn relation(&self, clause: &Clause) -> (Relation, Vec<Var>) {
        let mut fillers = Vec::new();
        let outline = self.outline(&clause.tree, Fixed::Itself, &mut fillers);
        let root = clause.root.map(|var| column_for(var, &mut fillers));
        let (mut constants, mut domains, mut vars) = (Vec::new(), Vec::new(), Vec::new());
        for filler in fillers {
            let (constant, var) = match filler {
                Filler::Constant(id) => (Some(id), None),
                Filler::Variable(var) => (None, Some(var)),
            };
            constants.push(constant);
            domains.push(var.and_then(|var| self.domains.get(var)).cloned().unwrap_or_default());
            vars.extend(var);
        }
        (Relation { shape: Shape::new(outline, root, domains), constants }, vars)
    }

    fn outline(&self, tree: &Tree, fixed: Fixed, fillers: &mut Vec<Filler>) -> Outline {
        let constants =
            fillers.iter().filter(|filler| matches!(filler, Filler::Constant(_))).count();
        match tree {
            Tree::Variable(var) => Outline::Column(column_for(*var, fillers)),
            Tree::Constant(atom) if fixed != Fixed::None || constants == MOST_CONSTANT_COLUMNS => {
                Outline::Fixed(self.id_of(atom))
            }
            Tree::Constant(atom) => {
                fillers.push(Filler::Constant(self.id_of(atom)));
                Outline::Column(fillers.len() - 1)
            }
            Tree::Scope(pattern, vars) => {
                let column = |var: &Var| Outline::Column(column_for(*var, fillers));
                Outline::Scope(pattern.clone(), vars.iter().map(column).collect())
            }
            Tree::Any(var) => Outline::Any(self.domains[*var].clone()),
            Tree::Glob(var) => {
                let (least, most) = self.lengths[*var].expect("it is a glob");
                Outline::Glob { column: column_for(*var, fillers), least, most }
            }
            Tree::Twin(_) => unreachable!("twins are listed, and have no shape"),
            Tree::Link(atom_type, trees) => {
                let is_unordered = atom_type.is_unordered();
                let globs = trees.iter().filter(|tree| matches!(tree, Tree::Glob(_))).count();
                let fixed = match is_unordered {
                    _ if globs > 1 || fixed == Fixed::All => Fixed::All,
                    true => Fixed::Itself,
                    false => Fixed::None,
                };
                let mut children =
                    Vec::from_iter(trees.iter().map(|tree| self.outline(tree, fixed, fillers)));
                if is_unordered {
                    children.sort();
                }
                Outline::Link { head: Record::head_for(*atom_type), is_unordered, children }
            }
        }
    }
}

fn column_for(var: Var, fillers: &mut Vec<Filler>) -> usize {
    fillers.iter().position(|known| *known == Filler::Variable(var)).unwrap_or_else(|| {
        fillers.push(Filler::Variable(var));
        fillers.len() - 1
    })
}
