//! The elements of a value: its numbers, bits, strings or members, or an atom's children.

use atomlane_atomese::expr::Expr;
use atomlane_atomese::roles::{Operation, Truth};
use atomlane_core::{Atom, Error, Result, Value};

/// A node that is no `Number` is its own one element.
pub(crate) fn size_of(value: &Value) -> usize {
    match value {
        Value::Float(all) => all.len(),
        Value::Float32(all) => all.len(),
        Value::Bool(all) => all.len(),
        Value::String(all) => all.len(),
        Value::Atom(link) if link.atom_type().is_link() => link.children().len(),
        Value::Atom(_) => value.numbers().map_or(1, |all| all.len()),
        _ => value.members().map_or(0, <[_]>::len),
    }
}

/// Some numbers as positions, each of which must be below `len`.
fn positions(indices: &[f64], len: usize) -> Result<Vec<usize>> {
    let position = |&index: &f64| match index.fract() == 0.0 && (0.0..len as f64).contains(&index) {
        true => Ok(index as usize),
        false => Err(Error::Invalid(format!("ElementOf has no element {index} among {len}"))),
    };
    indices.iter().map(position).collect()
}

/// A value of the same kind, with the elements at some positions that it has.
pub(crate) fn picked(value: &Value, positions: &[usize]) -> Result<Value> {
    fn at<T: Clone>(all: &[T], positions: &[usize]) -> Vec<T> {
        positions.iter().map(|&at| all[at].clone()).collect()
    }
    Ok(match value {
        Value::Float(all) => Value::Float(at(all, positions)),
        Value::Float32(all) => Value::Float32(at(all, positions)),
        Value::Bool(all) => Value::Bool(at(all, positions)),
        Value::String(all) => Value::String(at(all, positions)),
        Value::Atom(link) if link.atom_type().is_link() => {
            Value::Atom(Atom::link(link.atom_type(), at(link.children(), positions))?)
        }
        Value::Atom(node) => {
            let misfit =
                || Error::Invalid(format!("a {} has no elements to pick", node.atom_type()));
            Value::Atom(Atom::from_numbers(&at(&value.numbers().ok_or_else(misfit)?, positions))?)
        }
        _ => Value::Link(at(value.members().unwrap_or_default(), positions)),
    })
}

/// What `ElementOf` gives: one index into a link or a list gives that element itself.
pub(crate) fn element_of(value: &Value, indices: &[f64]) -> Result<Value> {
    let positions = positions(indices, size_of(value))?;
    match (value, value.members(), &positions[..]) {
        (Value::Atom(link), _, &[at]) if link.atom_type().is_link() => {
            Ok(Value::Atom(link.children()[at].clone()))
        }
        (_, Some(members), &[at]) => Ok(members[at].clone()),
        _ => picked(value, &positions),
    }
}

/// A number that a link reads from each of many values.
#[derive(Clone)]
pub(crate) enum Property {
    Size,
    Element(Vec<f64>),
    Truth(Truth),
}

impl Property {
    /// That which a link reads, and the operand that it reads it from.
    pub fn read_by(link: &Expr) -> Option<(Self, &Expr)> {
        match (link.operation()?, link.children()) {
            (Operation::SizeOf, [whole]) => Some((Self::Size, whole)),
            (Operation::ElementOf, [indices, whole]) => {
                Some((Self::Element(indices.value()?.numbers()?), whole))
            }
            (Operation::TruthOf(part), [atom]) if !atom.is_executable() => {
                Some((Self::Truth(part), atom))
            }
            _ => None,
        }
    }

    pub fn of(&self, value: &Value) -> Option<Vec<f64>> {
        match self {
            Self::Size => Some(vec![size_of(value) as f64]),
            Self::Element(indices) => element_of(value, indices).ok()?.numbers(),
            Self::Truth(part) => Some(vec![part.of(Some(&value.numbers()?))?]),
        }
    }
}
