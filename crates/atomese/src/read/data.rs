//! The atoms and values that a stretch of text stores.

use atomlane_core::{Atom, AtomRef, AtomType, Batch, Error, Place, Result, Value};
use hashbrown::HashMap;

use super::position::Position;
use super::sketch::Sketch;
use crate::expr::{Assignment, Expr, Kind};

#[derive(Debug, Default)]
pub struct Data {
    pub batch: Batch,
    pub values: Vec<(AtomRef, Atom, Option<Value>)>,
    pub is_literal: bool,
    /// The special atoms. Nothing in the batch holds one, so they can be stored after it.
    pub(super) writings: Vec<(Writing, Position)>,
}

/// An atom that does more than sit in the table, or that holds one, and perhaps a value for it.
#[derive(Debug)]
pub struct Writing {
    pub atom: Atom,
    pub value: Option<Assignment>,
    pub place: Option<Place>,
}

impl Writing {
    pub fn of(atom: Atom) -> Self {
        Self { atom, value: None, place: None }
    }

    pub fn blame(&self, error: Error) -> Error {
        self.place.iter().fold(error, |error, place| error.at(place.clone()))
    }
}

impl Data {
    pub fn of(writings: impl IntoIterator<Item = Writing>) -> Self {
        let writings = writings.into_iter().map(|writing| (writing, Position::default()));
        Self { writings: writings.collect(), ..Self::default() }
    }

    pub fn take_writings(&mut self) -> impl Iterator<Item = Writing> {
        self.writings.drain(..).map(|(writing, _)| writing)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.batch.is_empty() && self.writings.is_empty()
    }
}

const RECENT_TYPES: usize = 64;

/// Fills a [`Data`], and leaves out the repeats that are cheap to see.
pub(super) struct Collector<'a> {
    pub data: Data,
    /// The latest node of each type. Exports are sorted, so it is often the next one too, and each
    /// repeat that is dropped here is one less for the single thread that feeds the table.
    recent: [Option<(AtomType, Sketch<'a>, AtomRef)>; RECENT_TYPES],
    /// By address. Definitions can share so much that walking them each time would never end.
    trees: HashMap<usize, (Expr, AtomRef)>,
}

impl<'a> Collector<'a> {
    pub fn new(data: Data) -> Self {
        Self { data, recent: [None; RECENT_TYPES], trees: HashMap::new() }
    }

    #[inline(always)]
    pub fn node(&mut self, atom_type: AtomType, name: &'a str) -> Result<AtomRef> {
        let recent = &mut self.recent[usize::from(atom_type.code()) % RECENT_TYPES];
        let sketch = Sketch::of(name);
        if let Some((known_type, known_name, node)) = recent
            && *known_type == atom_type
            && *known_name == sketch
        {
            return Ok(*node);
        }
        let node = self.data.batch.node(atom_type, name)?;
        *recent = Some((atom_type, sketch, node));
        Ok(node)
    }

    /// Adds a tree that may be added again.
    pub fn shared_tree(&mut self, expr: &Expr) -> Result<AtomRef> {
        if let Some(&(_, atom)) = self.trees.get(&expr.address()) {
            return Ok(atom);
        }
        let atom = self.add(expr, Self::shared_tree)?;
        self.trees.insert(expr.address(), (expr.clone(), atom));
        Ok(atom)
    }

    pub fn tree(&mut self, expr: &Expr) -> Result<AtomRef> {
        const SMALL_BYTES: usize = 1 << 10;
        if expr.size().bytes > SMALL_BYTES {
            return self.shared_tree(expr);
        }
        self.add(expr, Self::tree)
    }

    fn add(
        &mut self,
        expr: &Expr,
        add_child: fn(&mut Self, &Expr) -> Result<AtomRef>,
    ) -> Result<AtomRef> {
        let &Kind::Atom(atom_type) = expr.kind() else { return Err(cannot_store(expr)) };
        if let Some(name) = expr.atom().and_then(Atom::name) {
            return self.data.batch.node(atom_type, name);
        }
        let mut children = Vec::with_capacity(expr.children().len());
        for child in expr.children() {
            children.push(add_child(self, child)?);
        }
        self.data.batch.link(atom_type, &children)
    }
}

pub fn cannot_store(expr: &Expr) -> Error {
    let misfit = expr.descendants().find(|part| part.atom_type().is_none()).unwrap_or(expr);
    Error::Syntax(format!("`{}` is not an atom, so no stored link can hold it", misfit.head()))
}
