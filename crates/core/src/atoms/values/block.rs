//! The numbers of one key that are in device memory.

use std::borrow::Cow;

use bytemuck::{cast_slice, pod_collect_to_vec};

use crate::columns::backend::Precision;
use crate::columns::{Column, Comparison, NONE};
use crate::{Atom, Columns, Result, Value, limits};

/// The kinds of value that are vectors of numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Floats(Precision),
    NumberNode,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct VectorType {
    pub form: Form,
    /// The numbers in a vector.
    pub width: usize,
}

/// Vectors of one kind, for at least one atom.
#[derive(Clone)]
pub struct Block {
    pub kind: VectorType,
    /// Sorted, distinct, and never written again.
    pub atoms: Column,
    pub words: Column,
}

/// A block for each kind, with no atom in two. Most keys have one.
#[derive(Clone, Default)]
pub struct Blocks(pub Vec<Block>);

impl VectorType {
    pub fn precision(self) -> Precision {
        match self.form {
            Form::Floats(precision) => precision,
            Form::NumberNode => Precision::Double,
        }
    }

    pub fn words(self) -> usize {
        self.width * self.precision() as usize
    }

    /// The kind and words of a value that is numbers.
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
    pub fn rows(&self, on: &Columns, positions: &Column, precision: Precision) -> Result<Column> {
        let rows = on.gather_rows(&self.words, self.kind.words(), positions)?;
        converted(on, rows, self.kind.precision(), precision)
    }

    fn picked(&self, on: &Columns, positions: &Column) -> Result<Self> {
        Ok(Self {
            kind: self.kind,
            atoms: on.gather(&self.atoms, positions)?,
            words: self.rows(on, positions, self.kind.precision())?,
        })
    }

    /// Joins two blocks of one kind that share no atom.
    pub fn merged(&self, on: &Columns, other: &Self) -> Result<Self> {
        let unsorted = Self {
            kind: self.kind,
            atoms: on.concat([&self.atoms, &other.atoms])?,
            words: on.concat([&self.words, &other.words])?,
        };
        unsorted.picked(on, &on.sort_pairs(&unsorted.atoms, None)?.values)
    }

    fn without(&self, on: &Columns, gone: &Column) -> Result<Option<Self>> {
        match on.shared(&self.atoms, gone)?.0.len() {
            0 => Ok(Some(self.clone())),
            all if all == self.atoms.len() => Ok(None),
            _ => {
                let kept =
                    on.positions_where(&on.find(gone, &self.atoms)?, Comparison::Equal, NONE)?;
                self.picked(on, &kept).map(Some)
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
    pub fn replaced(&self, on: &Columns, gone: &Column, new: Vec<Block>) -> Result<Self> {
        let kept = self.0.iter().filter_map(|block| block.without(on, gone).transpose());
        let mut blocks = kept.collect::<Result<Vec<_>>>()?;
        for block in new {
            match blocks.binary_search_by_key(&block.kind, |held| held.kind) {
                Ok(index) => blocks[index] = blocks[index].merged(on, &block)?,
                Err(index) => blocks.insert(index, block),
            }
        }
        Ok(Self(blocks))
    }

    /// Takes in a block, all or none. If its atoms have vectors of its kind already, that costs
    /// no more than the block's own size.
    pub fn store(&mut self, on: &Columns, new: Block) -> Result<()> {
        if let Some(held) = self.0.iter().find(|held| held.kind == new.kind) {
            let (places, _) = on.shared(&held.atoms, &new.atoms)?;
            if places.len() == new.atoms.len() {
                return on.put(&held.words, &places, &new.words);
            }
        }
        *self = self.replaced(on, &new.atoms.clone(), vec![new])?;
        Ok(())
    }
}

/// Floats as words, in another precision.
pub fn converted(on: &Columns, numbers: Column, from: Precision, to: Precision) -> Result<Column> {
    if from == to || numbers.is_empty() {
        return Ok(numbers);
    }
    limits::check_words(numbers.len() / from as usize * to as usize)?;
    on.numbers().convert(&numbers, to)
}
