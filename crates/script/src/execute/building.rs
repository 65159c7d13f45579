//! The links that make and remove atoms: `CollectionOf`, `LinkSignature` and `Delete`.

use atomlane_atomese::expr::{Expr, Kind};
use atomlane_atomese::read::cannot_store;
use atomlane_atomese::roles::unsupported;
use atomlane_core::{Atom, AtomType, Error, Result, Value};

use super::Datum;
use super::evaluate::Evaluator;
use super::item::Item;

/// The name in a `TypeNode`.
pub(super) fn type_named(tree: &Expr) -> Option<&str> {
    tree.atom().filter(|node| node.atom_type() == AtomType::TYPE)?.name()
}

impl Evaluator<'_> {
    /// Stores an atom that has been made, with the values that are written in it.
    pub fn store(&mut self, tree: &Expr) -> Result<()> {
        if self.is_listing {
            return Ok(());
        }
        self.values.make(&Datum::of(Item::Tree(tree.clone())))?;
        self.set_values_in(tree, true)
    }

    /// Sets the values that still wait in a tree, and with `all` even those that it defers.
    pub fn set_values_in(&mut self, tree: &Expr, all: bool) -> Result<()> {
        if !tree.holds_values() || self.is_listing {
            return Ok(());
        }
        for (part, is_deferred) in tree.valued_parts() {
            if !part.has_pending_values() || is_deferred && !all {
                continue;
            }
            let holder = part.atom().ok_or_else(|| cannot_store(part))?;
            for (key, value) in part.values().iter().cloned() {
                match value {
                    Some(value) if !part.is_special() && self.values.known_id(holder).is_none() => {
                        self.values.make_with_value(&holder.clone().into(), key, value)?;
                    }
                    value => self.values.set(holder, key, value.map(Item::Value))?,
                }
            }
        }
        Ok(())
    }

    /// Stores a link of some atoms.
    pub fn build(&mut self, link: AtomType, children: Vec<Item>) -> Result<Item> {
        let child = |item: Item| match self.listed(item)? {
            item @ Item::Value(Value::Float(_)) => Err(Error::Invalid(format!(
                "a {link} cannot hold {item}; (LinkSignature (Type 'NumberNode) ...) makes an atom of it"
            ))),
            item => item.into_atom().map(|atom| Expr::from_atom(&atom)),
        };
        let tree =
            Expr::new(Kind::Atom(link), children.into_iter().map(child).collect::<Result<_>>()?)?;
        self.store(&tree)?;
        self.evaluate(&tree)
    }

    /// A row of several atoms as a `List`. Anything else stays as it is.
    pub fn listed(&mut self, row: Item) -> Result<Item> {
        let Some(members) = row.members()? else { return Ok(row) };
        let atoms =
            members.into_iter().map(|own| self.nested(|this| this.listed(own))?.into_atom());
        Ok(Item::of_atom(Atom::link(AtomType::LIST, atoms.collect::<Result<Vec<_>>>()?)?))
    }

    pub fn collection_of(&mut self, args: &[Expr]) -> Result<Item> {
        let (name, whole) = match args {
            [whole] => ("SetLink".to_owned(), whole),
            [wanted, whole] => (self.type_operand("CollectionOf", wanted)?, whole),
            _ => {
                return Err(Error::Invalid(
                    "CollectionOf takes an optional Type and one operand".to_owned(),
                ));
            }
        };
        let whole = self.operand(whole)?.present_unless_rows()?;
        let members = match (whole.members()?, whole.link()) {
            (Some(members), _) => members,
            (_, Some(link)) => {
                link.children().iter().map(|own| self.evaluate(own)).collect::<Result<_>>()?
            }
            _ => vec![whole],
        };
        self.construct("CollectionOf", &name, members)
    }

    /// The rows of a query become children. The link's own values go to the atom that it makes.
    pub fn link_signature(&mut self, link: &Expr) -> Result<Item> {
        let Some((wanted, operands)) = link.children().split_first() else {
            return Err(Error::Invalid("LinkSignature takes a Type and operands".to_owned()));
        };
        let (name, mut parts) = (self.type_operand("LinkSignature", wanted)?, Vec::new());
        for operand in operands {
            let item = self.operand(operand)?.present_unless_rows()?;
            let is_spliced = name != "LinkValue"
                || matches!(item, Item::Answer(_) | Item::Rows(_) | Item::NumberRows(_));
            match item.members()?.filter(|_| is_spliced) {
                Some(members) => parts.extend(members),
                None => parts.push(item),
            }
        }
        let made = self.construct("LinkSignature", &name, parts)?;
        if let Some(atom) = made.form().filter(|_| link.has_pending_values()) {
            self.store(&atom.with_values(link.values().to_vec()))?;
        }
        Ok(made)
    }

    fn type_operand(&mut self, user: &str, tree: &Expr) -> Result<String> {
        let wanted = self.operand(tree)?.into_tree()?;
        let misfit = || Error::Invalid(format!("{user} needs a Type, not {}", wanted.describe()));
        type_named(&wanted).map(str::to_owned).ok_or_else(misfit)
    }

    /// An atom or a value of a type, from its children, its members, its numbers or its name.
    fn construct(&mut self, user: &str, name: &str, parts: Vec<Item>) -> Result<Item> {
        let mut numbers = || {
            let each = parts.iter().map(|part| self.host_numbers(part.clone()));
            each.collect::<Result<Vec<_>>>().map(|all| all.concat())
        };
        let texts = || {
            let own = |part: &Item| match part {
                Item::Value(Value::String(texts)) => Ok(texts.clone()),
                Item::Value(Value::Atom(node)) if let Some(name) = node.name() => {
                    Ok(vec![name.to_owned()])
                }
                other => Err(Error::Invalid(format!("{user} cannot make a {name} of {other}"))),
            };
            parts.iter().map(own).collect::<Result<Vec<_>>>().map(|all| all.concat())
        };
        match (name, AtomType::meant_by(name)?) {
            ("LinkValue", _) => Item::list(parts),
            ("FloatValue", _) => Ok(Item::Value(Value::Float(numbers()?))),
            ("StringValue", _) => Ok(Item::Value(Value::String(texts()?))),
            (_, Some(AtomType::NUMBER)) => Atom::from_numbers(&numbers()?).map(Item::of_atom),
            (_, Some(link)) if link.is_link() => self.build(link, parts),
            (_, Some(node)) => {
                let node = Atom::node(node, &texts()?.concat())?;
                self.store(&Expr::from_atom(&node)).map(|()| Item::of_atom(node))
            }
            _ => Err(unsupported(format_args!("a {user} that makes a {name}"))),
        }
    }

    pub fn delete(&mut self, link: &Expr, is_recursive: bool) -> Result<Item> {
        self.refuse_if_listing(link.head())?;
        let atoms = link.children().iter().map(|own| self.evaluate(own)?.into_atom());
        let atoms = atoms.collect::<Result<_>>()?;
        let ids = self.values.find(atoms)?.into_iter().flatten().collect();
        self.values.delete(ids, is_recursive).map(|()| Item::Value(Value::Void))
    }
}
