//! A script as the AtomSpace of another language, which makes its atoms one call at a time.

use std::path::Path;
use std::sync::Arc;

use atomlane_atomese::Input;
use atomlane_atomese::expr::{Expr, Kind, Size, is_stream};
use atomlane_atomese::roles::{Operation, Role, Stored};
use atomlane_core::scopes::{borrows_declaration, free_variables, is_scope, parts};
use atomlane_core::{Atom, AtomId, AtomTable, AtomType, Error, Place, Result, Value};

use super::datum::Datum;
use super::item::Item;
use super::node::Trust;
use super::{Form, Script};
use crate::lower::check_constants;

/// Where calls come from.
#[derive(Clone)]
pub struct Site {
    /// What a failed job is blamed on.
    pub place: Place,
    folder: Arc<Path>,
    trust: Trust,
}

impl Site {
    /// The paths of kernels are relative to `folder`. Jobs for C kernels are refused.
    pub fn new(place: Place, folder: &Path) -> Self {
        Self { place, folder: folder.into(), trust: Trust::MemorySafe }
    }

    /// The same site, but for any kernel.
    ///
    /// # Safety
    ///
    /// As for [`Script::execute_trusted`], for each call that is made from it.
    pub unsafe fn trusted(self) -> Self {
        Self { trust: Trust::Any, ..self }
    }
}

/// The calls of OpenCog's Scheme interface, on a [`Script`].
///
/// New atoms wait on the host until a call needs them. Call [`table`](Self::table) before the
/// script is used in another way.
pub struct Embedding<'a> {
    pub(super) script: &'a mut Script,
    site: &'a Site,
}

impl<'a> Embedding<'a> {
    /// Calls on `script` that come from `site`.
    pub fn new(script: &'a mut Script, site: &'a Site) -> Self {
        Self { script, site }
    }

    /// The table, with all atoms that have been made.
    pub fn table(&mut self) -> Result<&AtomTable> {
        self.script.values.store_made().map(|()| self.script.table())
    }

    /// As [`Script::save_values`].
    pub fn save_values(&mut self) -> Result<()> {
        self.script.save_values()
    }

    /// As [`Script::take_warnings`].
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.script.take_warnings()
    }

    /// Stores a node.
    pub fn node(&mut self, node: Atom) -> Result<Datum> {
        if matches!(node.atom_type(), AtomType::TYPE | AtomType::TYPE_INH | AtomType::TYPE_CO_INH) {
            AtomType::meant_by(node.name().unwrap_or_default())?;
        }
        self.store(if node.children().is_empty() { Datum::plain(node) } else { node.into() })
    }

    /// Stores a link, unless it holds values. A `Trigger` gives its result instead, and a `Delete`
    /// with no variables acts and gives nothing.
    pub fn link(&mut self, link: AtomType, children: &[Datum]) -> Result<Option<Datum>> {
        let role = Role::of(link);
        let is_variable =
            |part: &Atom| matches!(part.atom_type(), AtomType::VARIABLE | AtomType::GLOB);
        // The order in which a pattern was written gives that of its rows' columns.
        let has_variable =
            |child: &Datum| child.atom().into_iter().flat_map(parts).any(is_variable);
        let keeps_order =
            link.is_unordered() && (role != Role::DATA || children.iter().any(has_variable));
        let is_atom = |child: &Datum| child.is_plain() && !matches!(child.0.item, Item::Tree(_));
        if role.stored == Stored::Data && !keeps_order && children.iter().all(is_atom) {
            return self.script.values.make_link(link, children).map(Some);
        }
        let mut trees = children.iter().map(Datum::tree).collect::<Result<Vec<_>>>()?;
        // A rule's rewrites have the names that its `Lambda` was written with.
        if let Some(lambda) = children.first().and_then(|first| first.0.written.get())
            && lambda.atom_type().is_some_and(|first| borrows_declaration(link, first))
        {
            trees[0] = lambda.clone();
        }
        let tree = Expr::new(Kind::Atom(link), trees)?;
        if let Some(Operation::Comparison(_)) = role.operation() {
            check_constants(&tree)?;
        }
        match (role.stored, tree.atom(), children) {
            (Stored::Acts, _, [only]) => self.execute(only).map(Some),
            (Stored::Acts, ..) => Err(Error::Invalid(format!("{link} takes one atom"))),
            (Stored::ActsIfClosed, Some(atom), _) if free_variables(atom).is_empty() => {
                let is_recursive = link.is_a("DeleteRecursiveLink");
                atom.children().iter().try_for_each(|own| self.extract(own, is_recursive))?;
                Ok(None)
            }
            (_, Some(scope), _) if is_scope(link) => {
                let first = self.script.values.first_spelling(scope)?;
                if first == *scope {
                    return self.store(Datum::of(Item::Tree(tree))).map(Some);
                }
                let datum = Datum::from(first);
                _ = datum.0.written.set(tree);
                self.store(datum).map(Some)
            }
            _ => self.store(Datum::of(Item::Tree(tree))).map(Some),
        }
    }

    fn store(&mut self, datum: Datum) -> Result<Datum> {
        self.script.values.make(&datum).map(|()| datum)
    }

    /// Executes an atom. A query gives a `UnisetValue` of its rows.
    pub fn execute(&mut self, atom: &Datum) -> Result<Datum> {
        let tree = atom.tree()?;
        let item = self.call(Kind::Execute, vec![tree.clone()])?;
        let is_of_query = item.is_answer_to(&tree);
        // A tree is a part of what was executed, so it is stored already.
        let may_be_new = matches!(item, Item::Value(Value::Atom(_)));
        let result = Datum::of_result(item, is_of_query)?;
        if may_be_new && result.is_plain() { self.store(result) } else { Ok(result) }
    }

    /// An atom's value under a key, or an `OpenclNode`'s answer to a message.
    pub fn value(&mut self, atom: &Datum, key: &Datum) -> Result<Option<Datum>> {
        match self.call(Kind::GetValue, vec![atom.tree()?, key.tree()?])? {
            Item::Missing(..) => Ok(None),
            item => Datum::of_result(item, false).map(Some),
        }
    }

    /// Sets or erases an atom's value under a key, or sends an `OpenclNode` a message.
    pub fn set_value(&mut self, atom: &Datum, key: &Datum, value: Option<&Datum>) -> Result<()> {
        let values = &mut self.script.values;
        if let (Some(holder), Some(key), Some(value)) = (atom.atom(), key.atom(), value)
            && atom.is_plain()
            && !is_stream(holder)
            && values.known_id(holder).is_none()
            && let Item::Value(value) = value.item()
        {
            return values.make_with_value(atom, key.clone(), value);
        }
        let value = value.map_or_else(|| Expr::new(Kind::False, Vec::new()), Datum::tree)?;
        self.call(Kind::SetValue, vec![atom.tree()?, key.tree()?, value]).map(drop)
    }

    /// Adds to one number of an atom's `FloatValue`, which is first padded with zeros.
    pub fn increment(&mut self, atom: &Atom, key: &Atom, step: f64, index: usize) -> Result<()> {
        Size::leaf(index.saturating_mul(size_of::<f64>())).checked()?;
        let mut numbers = match self.script.values.get(atom.clone(), key.clone())? {
            Item::Missing(..) => Vec::new(),
            old => (self.script.streams.look(old.clone())?.into_value().numbers())
                .ok_or_else(|| Error::Invalid(format!("{old} has no numbers to add to")))?,
        };
        numbers.resize(numbers.len().max(index + 1), 0.0);
        numbers[index] += step;
        self.script.values.set(atom, key.clone(), Some(Item::Value(Value::Float(numbers))))
    }

    /// The keys under which an atom has values.
    pub fn keys(&mut self, atom: &Atom) -> Result<Vec<Atom>> {
        let Some(id) = self.id(atom)? else { return Ok(Vec::new()) };
        let stored = self.script.table().values(id)?.into_iter().map(|(key, _)| key);
        let mut keys = Vec::from_iter(stored.chain(self.script.values.held_keys(id)));
        keys.sort();
        keys.dedup();
        Ok(keys)
    }

    /// An atom's id, if it is stored.
    pub fn id(&mut self, atom: &Atom) -> Result<Option<AtomId>> {
        Ok(self.script.values.find(vec![atom.clone()])?[0])
    }

    /// Removes an atom, and keeps its children. If links hold it, they go too, or else it stays.
    pub fn extract(&mut self, atom: &Atom, is_recursive: bool) -> Result<()> {
        let id = self.id(atom)?;
        self.script.values.delete(Vec::from_iter(id), is_recursive)
    }

    /// Reads a file of Atomese and executes its forms, with nothing printed.
    pub fn load(&mut self, input: Input) -> Result<()> {
        self.script.values.store_made()?;
        // A procedure that a form calls may load a file, which must not go on with the outer one.
        let outer = std::mem::take(&mut self.script.waiting);
        let trust = self.site.trust;
        let outcome = self
            .script
            .for_each_form(input, |script, form| script.execute_with(&form, trust).map(drop));
        self.script.waiting = outer;
        outcome
    }

    fn call(&mut self, kind: Kind, args: Vec<Expr>) -> Result<Item> {
        let Site { place, folder, trust } = self.site.clone();
        let form = Form { tree: Expr::new(kind, args)?, place, folder };
        self.script.evaluator(&form, trust).evaluate(&form.tree)
    }
}
