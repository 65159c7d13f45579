//! All of a script's streams, and the looks at what their jobs write.

use atomlane_atomese::expr::Size;
use atomlane_core::{Atom, AtomType, Error, Result, Value};
use hashbrown::HashMap;

use super::Reply;
use super::item::{Item, random_numbers};
use super::node::Node;
use super::vector::Vector;

#[derive(Default)]
pub(super) struct Streams {
    /// In the order of their first use, so that failures are reported in a fixed order.
    nodes: Vec<Node>,
    positions: HashMap<Atom, usize>,
}

impl Streams {
    pub fn node(&mut self, atom: &Atom) -> &mut Node {
        let position = *self.positions.entry(atom.clone()).or_insert(self.nodes.len());
        if position == self.nodes.len() {
            self.nodes.push(Node::default());
        }
        &mut self.nodes[position]
    }

    /// Waits for all jobs, and gives the first failure that nobody has seen.
    pub fn finish(&mut self) -> Result<()> {
        self.nodes.iter_mut().for_each(Node::barrier);
        self.nodes.iter_mut().try_for_each(|node| node.report_failure(None))
    }

    /// Copies what an item holds to the host.
    pub fn look(&mut self, item: Item) -> Result<Reply> {
        Ok(match item {
            Item::Value(value) => Reply::Value(value),
            Item::Vector(vector) => Reply::DeviceVector(self.fetch(&vector)?),
            Item::Random(count) => {
                Size::leaf(count.saturating_mul(size_of::<f64>())).checked()?;
                Reply::Value(Value::Float(random_numbers(count, f64::MANTISSA_DIGITS).collect()))
            }
            Item::Job(job) => {
                let args = job.args.iter().map(|arg| match arg.numbers() {
                    Some(scalar) => connector(&scalar).map(|mark| Reply::Value(Value::Atom(mark))),
                    None => self.look(arg.clone()),
                });
                Reply::Job { kernel: job.kernel.clone(), args: args.collect::<Result<_>>()? }
            }
            Item::List(items) | Item::Rows(items) => Reply::List(self.look_at_all(items)?),
            Item::Answer(_) | Item::NumberRows(_) => return self.look(item.present()?),
            Item::Column(numbers) => Reply::Value(Value::Float(numbers.to_vec()?)),
            Item::Missing(..) => Reply::Missing,
            Item::Tree(ref tree) if let Some(atom) = tree.atom() => {
                Reply::Value(Value::Atom(atom.clone()))
            }
            Item::Tree(_) => {
                return Err(Error::Invalid(format!("{item} holds values, so it is no atom")));
            }
        })
    }

    pub fn look_at_all(&mut self, items: Vec<Item>) -> Result<Vec<Reply>> {
        let mut replies = Vec::with_capacity(items.len());
        for item in items {
            replies.push(self.look(item)?);
        }
        Ok(replies)
    }

    fn fetch(&mut self, vector: &Vector) -> Result<Vec<f64>> {
        self.await_writers(vector)?;
        vector.fetch()
    }

    /// Waits for the jobs that write a vector, and gives the failure of one.
    pub fn await_writers(&mut self, vector: &Vector) -> Result<()> {
        for node in &mut self.nodes {
            if vector.is_written() {
                node.barrier();
            }
            node.report_failure(Some(vector))?;
        }
        Ok(())
    }
}

/// A job's scalar, as it reads back.
pub(super) fn connector(numbers: &[f64]) -> Result<Atom> {
    Atom::link(AtomType::link("Connector")?, [Atom::from_numbers(numbers)?])
}
