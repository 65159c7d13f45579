//! The numbers of one key that are in device memory.

use std::borrow::Cow;

use bytemuck::{cast_slice, pod_collect_to_vec};

use super::ops::Ops;
use crate::table::backend::{Column, Comparison, NONE, Precision};
use crate::{Atom, Result, Value};

/// The kinds of value that are vectors of numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Floats(Precision),
    NumberNode,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub form: Form,
    /// The numbers in a vector.
    pub width: usize,
}

/// Vectors of one shape, for at least one atom.
#[derive(Clone)]
pub struct Block {
    pub shape: Shape,
    /// Sorted, distinct, and never written again.
    pub atoms: Column,
    pub words: Column,
}

/// A block for each shape, with no atom in two. Most keys have one.
#[derive(Clone, Default)]
pub struct Blocks(pub Vec<Block>);

impl Shape {
    pub fn precision(self) -> Precision {
        match self.form {
            Form::Floats(precision) => precision,
            Form::NumberNode => Precision::Double,
        }
    }

    pub fn words(self) -> usize {
        self.width * self.precision() as usize
    }

    /// The shape and words of a value that is numbers.
    pub fn encode(value: &Value) -> Option<(Self, Cow<'_, [u32]>)> {
        let (form, width, words) = match value {
            Value::Float(row) => {
                (Form::Floats(Precision::Double), row.len(), cast_slice(row).into())
            }
            Value::Float32(row) => {
                (Form::Floats(Precision::Single), row.len(), cast_slice(row).into())
            }
            Value::Atom(atom) => {
                let row = atom.numbers()?;
                (Form::NumberNode, row.len(), cast_slice(&row).to_vec().into())
            }
            _ => return None,
        };
        Some((Self { form, width }, words))
    }

    pub fn decode(self, words: &[u32]) -> Result<Value> {
        Ok(match self.form {
            Form::Floats(Precision::Double) => Value::Float(pod_collect_to_vec(words)),
            Form::Floats(Precision::Single) => Value::Float32(pod_collect_to_vec(words)),
            Form::NumberNode => Value::Atom(Atom::from_numbers(&pod_collect_to_vec(words))?),
        })
    }
}

impl Block {
    /// The vectors at some positions, in a precision.
    pub fn rows(&self, ops: &Ops, positions: &Column, precision: Precision) -> Result<Column> {
        let rows = ops.rows(&self.words, self.shape.words(), positions)?;
        ops.convert(rows, self.shape.precision(), precision)
    }

    fn picked(&self, ops: &Ops, positions: &Column) -> Result<Self> {
        Ok(Self {
            shape: self.shape,
            atoms: ops.pick(&self.atoms, positions)?,
            words: self.rows(ops, positions, self.shape.precision())?,
        })
    }

    /// Joins two blocks of one shape that share no atom.
    pub fn merged(&self, ops: &Ops, other: &Self) -> Result<Self> {
        let unsorted = Self {
            shape: self.shape,
            atoms: ops.concat(&self.atoms, &other.atoms)?,
            words: ops.concat(&self.words, &other.words)?,
        };
        unsorted.picked(ops, &ops.columns.sort(&unsorted.atoms, None)?.values)
    }

    fn without(&self, ops: &Ops, gone: &Column) -> Result<Option<Self>> {
        match ops.shared(&self.atoms, gone)?.0.len() {
            0 => Ok(Some(self.clone())),
            all if all == self.atoms.len() => Ok(None),
            _ => {
                let kept = ops.positions(&ops.seek(gone, &self.atoms)?, Comparison::Equal, NONE)?;
                self.picked(ops, &kept).map(Some)
            }
        }
    }
}

impl Blocks {
    pub fn len(&self) -> usize {
        self.0.iter().map(|block| block.atoms.len()).sum()
    }

    pub fn allocated_bytes(&self) -> usize {
        let bytes = |block: &Block| block.atoms.allocated_bytes() + block.words.allocated_bytes();
        self.0.iter().map(bytes).sum()
    }

    /// What they would be without the sorted atoms `gone`, and with `new`, whose atoms are among those.
    pub fn replaced(&self, ops: &Ops, gone: &Column, new: Vec<Block>) -> Result<Self> {
        let kept = self.0.iter().filter_map(|block| block.without(ops, gone).transpose());
        let mut blocks = kept.collect::<Result<Vec<_>>>()?;
        for block in new {
            match blocks.binary_search_by_key(&block.shape, |held| held.shape) {
                Ok(index) => blocks[index] = blocks[index].merged(ops, &block)?,
                Err(index) => blocks.insert(index, block),
            }
        }
        Ok(Self(blocks))
    }

    /// Takes in a block, all or none. If its atoms have vectors of its shape already, that costs
    /// no more than the block's own size.
    pub fn store(&mut self, ops: &Ops, new: Block) -> Result<()> {
        if let Some(held) = self.0.iter().find(|held| held.shape == new.shape) {
            let (places, _) = ops.shared(&held.atoms, &new.atoms)?;
            if places.len() == new.atoms.len() {
                return ops.put(&held.words, &places, &new.words);
            }
        }
        *self = self.replaced(ops, &new.atoms.clone(), vec![new])?;
        Ok(())
    }
}
