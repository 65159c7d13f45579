//! What forms mean.

use std::ops::{Deref, DerefMut};

use atomlane_atomese::binding::instantiate;
use atomlane_atomese::expr::{Expr, Kind, with_stack};
use atomlane_atomese::read::TRUTH_KEY;
use atomlane_atomese::roles::{Executed, Gives, Operation, Truth, unsupported};
use atomlane_core::{Atom, AtomType, Error, Result, Value};

use super::Output;
use super::compute::add_padded;
use super::item::Item;
use super::messages::Message;
use super::node::Trust;
use super::vector::Vector;
use super::{Datum, Form, MAX_EXECUTION_DEPTH, Script};
use crate::lower::check_constants;

/// The execution of one top-level form.
pub(super) struct Evaluator<'a> {
    pub script: &'a mut Script,
    pub form: &'a Form,
    pub trust: Trust,
    /// Whether it is executing all the values under a key, where nothing may have an effect.
    pub is_listing: bool,
    /// Whether it is inside a `Trigger`, which a file of data can hide anywhere.
    pub is_triggered: bool,
}

impl Deref for Evaluator<'_> {
    type Target = Script;

    fn deref(&self) -> &Script {
        self.script
    }
}

impl DerefMut for Evaluator<'_> {
    fn deref_mut(&mut self) -> &mut Script {
        self.script
    }
}

impl Evaluator<'_> {
    /// The results to print. Setting a value has none.
    pub fn output(&mut self) -> Result<Output> {
        let tree = &self.form.tree;
        let result = check_constants(tree).and_then(|()| self.evaluate(tree));
        let stored = self.values.store_made();
        let executed = matches!(tree.kind(), Kind::Execute).then(|| &tree.children()[0]);
        let is_assignment = matches!(tree.kind(), Kind::SetValue)
            || executed.is_some_and(|link| link.head() == "SetValueLink");
        let result = result.and_then(|item| stored.map(|()| item))?;
        let is_of_query = executed.is_some_and(|link| result.is_answer_to(link));
        let items = match result {
            _ if is_assignment => Vec::new(),
            Item::Rows(rows) => rows,
            Item::NumberRows(rows) => rows.to_values()?.into_iter().map(Item::Value).collect(),
            item => vec![item],
        };
        if let [Item::Answer(answer)] = &items[..] {
            return Ok(Output::Rows(answer.clone()));
        }
        let replies = self.script.streams.look_at_all(items)?;
        Ok(if is_of_query { Output::Values(replies) } else { Output::Replies(replies) })
    }

    /// As Scheme does it: calls are made, and every atom stands for itself.
    pub fn evaluate(&mut self, tree: &Expr) -> Result<Item> {
        let args = tree.children();
        match tree.kind() {
            Kind::Atom(_) => {
                self.set_values_in(tree, false)?;
                Ok(match tree.atom().filter(|_| !tree.sets_values()).cloned() {
                    Some(atom) if tree.is_special() => {
                        Item::of_atom(self.values.respelt(vec![atom])?.remove(0))
                    }
                    Some(atom) => Item::of_atom(atom),
                    None => Item::Tree(tree.clone()),
                })
            }
            Kind::Literal(value) => Ok(Item::Value(value.clone())),
            Kind::DeviceVector(numbers) => Ok(Item::Vector(Vector::new(numbers[..].into()))),
            Kind::Held(held) => Ok(Datum::of_held(&**held).item()),
            Kind::Random(count) => Ok(Item::Random(*count)),
            Kind::False => Err(Error::Invalid("`#f` is no value; it only erases one".to_owned())),
            Kind::List => self.nested(|this| {
                Item::list(args.iter().map(|arg| this.evaluate(arg)).collect::<Result<_>>()?)
            }),
            Kind::Execute => self.nested(|this| match args[0].kind() {
                Kind::Atom(_) => this.execute_whole(&args[0]),
                _ => {
                    let item = this.evaluate(&args[0])?;
                    item.form().map_or(Ok(item), |form| this.execute_whole(&form))
                }
            }),
            Kind::Keep(slot) => {
                _ = slot.set(Datum::of(self.evaluate(&args[0])?).tree()?);
                Ok(Item::Rows(Vec::new()))
            }
            Kind::Result(_) | Kind::Store => {
                unreachable!("a form has its results when it is given out")
            }
            Kind::GetValue => self.nested(|this| this.get_value(args, Caller::Scheme)),
            Kind::SetValue => {
                self.nested(|this| this.set_value(args, Caller::Scheme, Gives::Value))
            }
        }
    }

    /// As [`execute`](Self::execute), but a statement gives its truth.
    pub fn execute_whole(&mut self, tree: &Expr) -> Result<Item> {
        match tree.role().executed {
            Executed::Statement => self.nested(|this| this.truth_of_link(tree)),
            _ => self.execute(tree),
        }
    }

    /// As the AtomSpace does it: an executable atom gives its result.
    pub fn execute(&mut self, tree: &Expr) -> Result<Item> {
        let (operation, args) = match tree.role().executed {
            Executed::Itself | Executed::Statement => return self.evaluate(tree),
            Executed::Connective => return self.nested(|this| this.truth_of_link(tree)),
            Executed::Refused => return Err(cannot_execute(tree)),
            Executed::Runs(operation) => (operation, tree.children()),
        };
        self.nested(|this| match operation {
            Operation::Arithmetic => this.compute(tree),
            Operation::Comparison(how) => this.compare(how, tree),
            Operation::ValueOf => this.get_value(args, Caller::Link),
            Operation::LiteralValueOf => this.get_value(args, Caller::LiteralLink),
            Operation::SetValue(gives) => this.set_value(args, Caller::Link, gives),
            Operation::IncrementValue(gives) => this.increment(args, gives),
            Operation::SizeOf => this.size_of(args),
            Operation::ElementOf => this.element_of(args),
            Operation::Decimate => this.decimate(args),
            Operation::IncomingOf => this.incoming_of(args),
            Operation::TruthOf(part) => this.truth_of(part, tree),
            Operation::Meet | Operation::Query | Operation::Satisfaction => this.query(tree),
            Operation::Filter => this.filter(args),
            Operation::FloatColumn => this.float_column(args),
            Operation::Defined => this.defined(tree),
            Operation::Put | Operation::Call => this.apply(tree),
            Operation::Cond => this.cond(tree),
            Operation::Delete { is_recursive } => this.delete(tree, is_recursive),
            Operation::CollectionOf => this.collection_of(args),
            Operation::LinkSignature => this.link_signature(tree),
            Operation::Bitwise(how) => this.bitwise(how, tree),
            Operation::Unexecuted if tree.head() == "DontExecLink" => this.evaluate(only(tree)?),
            Operation::Unexecuted => {
                only(tree).and_then(|_| this.evaluate(&instantiate(tree, &[])?))
            }
            Operation::Trigger => this.trigger(only(tree)?),
        })
    }

    /// Executes a form only if it is executable, as a rewrite or an argument is.
    pub fn operand(&mut self, tree: &Expr) -> Result<Item> {
        if tree.is_executable() { self.execute(tree) } else { self.evaluate(tree) }
    }

    fn trigger(&mut self, tree: &Expr) -> Result<Item> {
        let around = std::mem::replace(&mut self.is_triggered, true);
        let result = self.execute_whole(tree);
        self.is_triggered = around;
        result?.present_unless_rows()
    }

    /// Executes a form, and then its result for as long as that is executable.
    pub fn resolve(&mut self, tree: &Expr) -> Result<Item> {
        let item = self.execute(tree)?;
        if tree.operation() == Some(Operation::Unexecuted) {
            Ok(item)
        } else {
            self.resolve_item(item)
        }
    }

    pub fn resolve_item(&mut self, item: Item) -> Result<Item> {
        match item.formula() {
            Some(formula) => self.nested(|this| this.resolve(&formula)),
            None => item.present(),
        }
    }

    pub fn nested<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_EXECUTION_DEPTH {
            return Err(Error::limit("the nesting depth of executed forms", MAX_EXECUTION_DEPTH));
        }
        atomlane_query::check_interrupt()?;
        self.depth += 1;
        let outcome = with_stack(|| run(self));
        self.depth -= 1;
        outcome
    }

    /// A third argument is what to give, unexecuted, in place of a missing value.
    fn get_value(&mut self, args: &[Expr], caller: Caller) -> Result<Item> {
        let ([atom, key] | [atom, key, _]) = args else {
            return Err(Error::Invalid("ValueOf takes an atom and a key".to_owned()));
        };
        // The AtomSpace keeps a query's last answer on the query, under the query.
        if atom.role().is_query() && atom.atom() == key.atom() {
            return self.execute(atom);
        }
        let (atom, key) = self.address(atom, key, caller)?;
        if let Some(message) = Message::of(&atom, &key)? {
            self.refuse_if_listing("message")?;
            return self.ask(&atom, message);
        }
        match (self.values.get(atom, key)?, args.get(2)) {
            (Item::Missing(..), Some(default)) => self.evaluate(default),
            (item, _) if caller != Caller::Link => Ok(item),
            (item, _) => item.formula().map_or(Ok(item), |formula| self.execute(&formula)),
        }
    }

    /// With no third argument the value is void. In Scheme, `#f` erases it.
    fn set_value(&mut self, args: &[Expr], caller: Caller, gives: Gives) -> Result<Item> {
        let ([atom, key] | [atom, key, _]) = args else {
            return Err(Error::Invalid("SetValue takes an atom, a key and a value".to_owned()));
        };
        self.refuse_if_listing("SetValueLink")?;
        if atom.atom_type().is_some() && (caller == Caller::Scheme || !atom.is_executable()) {
            self.set_values_in(atom, true)?;
        }
        let (atom, key) = self.address(atom, key, caller)?;
        let (message, void) = (Message::of(&atom, &key)?, Item::Value(Value::Void));
        let item = match args.get(2) {
            _ if matches!(message, Some(Message::Barrier | Message::Close)) => void,
            // A job is taken as it was written, which saves making a tree of its atom again.
            Some(job) if message.is_some() && job.job().is_some() => Item::Tree(job.clone()),
            Some(value) if caller == Caller::Link => self.execute(value)?,
            Some(value) if matches!(value.kind(), Kind::False) => {
                Item::Missing(atom.clone(), key.clone())
            }
            Some(value) => self.evaluate(value)?,
            None => void,
        };
        if matches!(item, Item::Missing(..)) && caller == Caller::Scheme && message.is_none() {
            return self.values.set(&atom, key, None).map(|()| item);
        }
        let item = item.present()?;
        match message {
            Some(message) => self.tell(&atom, message, item.clone())?,
            None => self.values.set(&atom, key, Some(item.clone()))?,
        }
        Ok(if gives == Gives::Atom { Item::of_atom(atom) } else { item })
    }

    /// A missing value is zero, and the shorter vector is padded.
    fn increment(&mut self, args: &[Expr], gives: Gives) -> Result<Item> {
        let [atom, key, step] = args else {
            return Err(Error::Invalid(
                "IncrementValue takes an atom, a key and numbers".to_owned(),
            ));
        };
        self.refuse_if_listing("IncrementValueLink")?;
        let ((atom, key), step) = (self.address(atom, key, Caller::Link)?, self.resolve(step)?);
        let mut total = match self.values.get(atom.clone(), key.clone())? {
            Item::Missing(..) => Vec::new(),
            old => self.host_numbers(old)?,
        };
        add_padded(&mut total, &self.host_numbers(step)?);
        let total = Item::Value(Value::Float(total));
        self.values.set(&atom, key, Some(total.clone()))?;
        Ok(if gives == Gives::Atom { Item::of_atom(atom) } else { total })
    }

    fn truth_of(&mut self, part: Truth, link: &Expr) -> Result<Item> {
        let misuse =
            || Error::Invalid(format!("{} takes one atom, with a truth value", link.head()));
        let [atom] = link.children() else { return Err(misuse()) };
        let (atom, key) = self.address(atom, &Expr::from_atom(&TRUTH_KEY), Caller::Link)?;
        let numbers = match self.values.get(atom, key)? {
            Item::Missing(..) => None,
            item => Some(self.host_numbers(item)?),
        };
        Ok(Item::Value(Value::Float(vec![part.of(numbers.as_deref()).ok_or_else(misuse)?])))
    }

    /// A second operand names the type of the links that are wanted.
    fn incoming_of(&mut self, args: &[Expr]) -> Result<Item> {
        let misuse = || Error::Invalid("IncomingOf takes an atom, and perhaps a Type".to_owned());
        let (atom, wanted) = match args {
            [atom] => (atom, None),
            [atom, link] if link.head() == "TypeNode" => {
                (atom, link.atom().and_then(Atom::name).map(AtomType::link).transpose()?)
            }
            _ => return Err(misuse()),
        };
        let atom = self.operand(atom)?.into_atom()?;
        let (id, table) = (self.values.find(vec![atom])?[0], &self.values.table);
        let mut links = table.get_many(&id.map_or(Ok(Vec::new()), |id| table.incoming(id))?)?;
        links.retain(|link| wanted.is_none_or(|wanted| link.atom_type() == wanted));
        Ok(Item::Value(Value::Link(links.into_iter().map(Value::Atom).collect())))
    }

    fn address(&mut self, atom: &Expr, key: &Expr, caller: Caller) -> Result<(Atom, Atom)> {
        // A name is an atom with values of its own, whatever it stands for.
        let executes = caller != Caller::Scheme && atom.operation() != Some(Operation::Defined);
        let atom = if executes { self.operand(atom) } else { self.evaluate(atom) };
        Ok((atom?.into_atom()?, self.evaluate(key)?.into_atom()?))
    }
}

pub(super) fn only(link: &Expr) -> Result<&Expr> {
    match link.children() {
        [only] => Ok(only),
        _ => Err(Error::Invalid(format!("{} takes one operand", link.head()))),
    }
}

pub(super) fn cannot_execute(tree: &Expr) -> Error {
    unsupported(format_args!("executing {}", tree.describe()))
}

/// What gets or sets a value. A link executes its operands, and Scheme does not.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Caller {
    Scheme,
    Link,
    /// A link that does not execute the value that it finds.
    LiteralLink,
}
