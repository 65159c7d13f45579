//! Values as columns that stay on the device.

use super::Values;
use super::block::{Block, Form, VectorType, converted};
use crate::atoms::sets::Rows;
use crate::columns::backend::{Fold, KeyRuns, Precision};
use crate::columns::{Column, Comparison, NONE, Numeric, Sorted};
use crate::{Atom, AtomId, AtomTable, Buffer, Device, Error, Result};

/// `f32` or `f64`, the types of a table's numbers and of arithmetic.
pub trait Float: Numeric + Into<f64> + sealed::Sealed {}

mod sealed {
    pub trait Sealed {
        const PRECISION: super::Precision;
    }
}

impl Float for f32 {}
impl Float for f64 {}

impl sealed::Sealed for f32 {
    const PRECISION: Precision = Precision::Single;
}

impl sealed::Sealed for f64 {
    const PRECISION: Precision = Precision::Double;
}

/// The numbers that some atoms have under one key. [`AtomTable::gather`] gives them.
#[derive(Clone, Debug)]
pub struct Gathered<T> {
    /// A row of `width` for each atom, which is NaN if the atom has no numbers under the key.
    pub numbers: Buffer<T>,
    /// 1 for each atom that has numbers, and 0 for the others.
    pub present: Buffer<u32>,
    /// The length of the vectors. It is 1 if no atom has any.
    pub width: usize,
    /// How many atoms have none.
    pub missing: usize,
}

/// Where some atoms' vectors are. The rows may be the table's own, so they are only to be read.
#[doc(hidden)]
pub struct Located<T> {
    pub rows: Buffer<T>,
    pub width: usize,
    /// Each atom's row, or [`NONE`].
    pub positions: Column,
}

/// Some sorted atoms, and their vectors end to end. They may be the table's own, so they are only to be read.
#[doc(hidden)]
pub struct Vectors {
    pub atoms: Column,
    pub numbers: Buffer<f64>,
    pub width: usize,
}

/// The atoms that have numbers under one key, and the first number of each.
#[derive(Clone)]
pub(crate) struct FirstNumbers {
    /// Sorted.
    pub atoms: Column,
    pub numbers: Buffer<f64>,
    /// Whether any of them has more than one.
    pub has_vectors: bool,
}

impl FirstNumbers {
    /// Uploads vectors that are in the order of their atoms. Empty ones are left out.
    pub fn upload(
        device: &Device,
        vectors: impl IntoIterator<Item = (AtomId, impl AsRef<[f64]>)>,
    ) -> Result<Self> {
        let (mut atoms, mut numbers, mut has_vectors) = (Vec::new(), Vec::new(), false);
        for (atom, vector) in vectors {
            if let [first, rest @ ..] = vector.as_ref() {
                atoms.push(atom.0);
                numbers.push(*first);
                has_vectors |= !rest.is_empty();
            }
        }
        Ok(Self { atoms: device.upload(&atoms)?, numbers: device.upload(&numbers)?, has_vectors })
    }
}

/// The atoms of a request that one block has.
struct Hit {
    block: Block,
    /// Each atom's position in the block, or [`NONE`].
    places: Column,
    is_found: Column,
    /// The positions in the request of those that were found.
    found: Column,
}

/// # Values, a column at a time
impl AtomTable {
    /// Copies the numbers that some atoms have under a key into a new buffer, as `T`.
    ///
    /// Their vectors must be equally long. A value of another kind, and [`AtomId::NONE`], count as
    /// missing.
    pub fn gather<T: Float>(&self, key: &Atom, atoms: &Buffer<AtomId>) -> Result<Gathered<T>> {
        let atoms = Rows::join(self.device(), &[atoms])?;
        let (atoms, mut state) = (atoms.columns().ids, self.lock());
        let hits = state.values.hits(key, atoms)?;
        let gathered = state.values.gather(&hits, atoms.len(), 1, T::PRECISION)?;
        if gathered.missing > 0 || state.removed.count > 0 {
            let unknown = state.unknown_ids(atoms)?;
            state.check_ids(&unknown)?;
        }
        let Gathered { numbers, present, width, missing } = gathered;
        Ok(Gathered { numbers: numbers.cast()?, present, width, missing })
    }

    /// The vectors that some atoms have under a key, unless it has none. They are read where they
    /// are stored if all are `T` and equally long, and are otherwise gathered.
    #[doc(hidden)]
    pub fn vectors<T: Float>(&self, key: &Atom, atoms: &Column) -> Result<Option<Located<T>>> {
        self.device().check_owns(atoms.device(), "the column of atoms")?;
        let (on, values) = (self.columns(), &mut self.lock().values);
        if let [only] = &values.numbers(key)?.0[..]
            && only.kind.precision() == T::PRECISION
        {
            let (rows, positions) = (only.words.cast()?, on.find(&only.atoms, atoms)?);
            return Ok(Some(Located { rows, width: only.kind.width, positions }));
        }
        let hits = values.hits(key, atoms)?;
        if hits.is_empty() {
            return Ok(None);
        }
        let Gathered { numbers, present, width, .. } =
            values.gather(&hits, atoms.len(), 1, T::PRECISION)?;
        let (positions, found) = (on.repeat(NONE, atoms.len())?, on.nonzero(&present)?);
        on.put(&positions, &found, &found)?;
        Ok(Some(Located { rows: numbers.cast()?, width, positions }))
    }

    /// Gives each atom one row of `numbers` as its value under a key. The rows are equally long,
    /// and of several for one atom the last stays.
    pub fn scatter<T: Float>(
        &self,
        key: &Atom,
        atoms: &Buffer<AtomId>,
        numbers: &Buffer<T>,
    ) -> Result<()> {
        self.with_rows(key, atoms, numbers, |values, rows| values.scatter(key, rows))
    }

    /// Adds one row of `numbers` to each atom's value under a key. A missing value counts as zero,
    /// and any other must be numbers, as many as a row has.
    ///
    /// The rows of a repeated atom are summed in a tree that is the same at every run. If any of
    /// the values is in `f64`, all are added and stored in that, whatever `T` is.
    pub fn scatter_add<T: Float>(
        &self,
        key: &Atom,
        atoms: &Buffer<AtomId>,
        numbers: &Buffer<T>,
    ) -> Result<()> {
        self.with_rows(key, atoms, numbers, |values, rows| values.scatter_add(key, rows))
    }

    fn with_rows<T: Float>(
        &self,
        key: &Atom,
        atoms: &Buffer<AtomId>,
        numbers: &Buffer<T>,
        change: impl FnOnce(&mut Values, Block) -> Result<()>,
    ) -> Result<()> {
        self.device().check_owns(numbers.device(), "the buffer of numbers")?;
        let ids = Rows::join(self.device(), &[atoms])?;
        if numbers.is_empty() != atoms.is_empty() || !numbers.len().is_multiple_of(atoms.len()) {
            return Err(Error::Invalid(format!(
                "{} numbers do not make a row for each of {} atoms",
                numbers.len(),
                atoms.len()
            )));
        }
        if atoms.is_empty() {
            return Ok(());
        }
        let mut words = numbers.cast()?;
        if words.raw().offset != 0 {
            // A copy starts where a kernel can take it.
            words = self.device().allocate(words.len())?;
            words.copy_from(&numbers.cast()?)?;
        }
        let kind =
            VectorType { form: Form::Floats(T::PRECISION), width: numbers.len() / atoms.len() };
        let mut state = self.lock();
        state.check_given(&ids)?;
        state.catalogue.watches.changing(key);
        change(&mut state.values, Block { kind, atoms: ids.columns().ids.clone(), words })
    }
}

impl Values {
    fn hits(&mut self, key: &Atom, atoms: &Column) -> Result<Vec<Hit>> {
        let (mut hits, mut missing) = (Vec::<Hit>::new(), atoms.len());
        for block in self.numbers(key)?.0 {
            if missing == 0 {
                break;
            }
            let places = self.on.find(&block.atoms, atoms)?;
            let is_found = self.on.is_found(&places)?;
            let found = self.on.nonzero(&is_found)?;
            if found.is_empty() {
                continue;
            }
            if let Some(first) = hits.first()
                && first.block.kind.width != block.kind.width
            {
                return Err(Error::Invalid(format!(
                    "these atoms have vectors of different lengths under one key: \
                     atom {} has {} numbers and atom {} has {}",
                    atoms.get(first.found.get(0)? as usize)?,
                    first.block.kind.width,
                    atoms.get(found.get(0)? as usize)?,
                    block.kind.width
                )));
            }
            missing -= found.len();
            hits.push(Hit { block, places, is_found, found });
        }
        Ok(hits)
    }

    /// The words of `rows` vectors, which are `width` long if nothing was hit.
    fn gather(
        &self,
        hits: &[Hit],
        rows: usize,
        width: usize,
        precision: Precision,
    ) -> Result<Gathered<u32>> {
        let on = &self.on;
        let missing = rows - hits.iter().map(|hit| hit.found.len()).sum::<usize>();
        let Some((first, others)) = hits.split_first() else {
            let numbers = on.device().allocate(rows * width * precision as usize)?;
            numbers.fill(NONE)?;
            return Ok(Gathered { numbers, present: on.device().zeros(rows)?, width, missing });
        };
        let numbers = first.block.rows(on, &first.places, precision)?;
        let mut present = first.is_found.clone();
        for Hit { block, places, is_found, found } in others {
            on.put(&numbers, found, &block.rows(on, &on.gather(places, found)?, precision)?)?;
            present = on.compare(&present, Comparison::Either, is_found)?;
        }
        Ok(Gathered { numbers, present, width: first.block.kind.width, missing })
    }

    /// Those of some sorted.distinct whose value under a key is not numbers.
    fn with_others(&mut self, key: &Atom, atoms: &Column) -> Result<Vec<AtomId>> {
        let Some(held) = self.keys.get_mut(key) else { return Ok(Vec::new()) };
        held.flush(&self.on)?;
        if held.others.is_empty() {
            return Ok(Vec::new());
        }
        let mut others: Vec<_> = held.others.keys().map(|atom| atom.0).collect();
        others.sort_unstable();
        let (indexes, _) = self.on.shared(&self.on.device().upload(&others)?, atoms)?;
        Ok(indexes.to_vec()?.into_iter().map(|index| AtomId(others[index as usize])).collect())
    }

    /// `rows` may be in any order and repeat atoms, here and in `scatter_add`.
    fn scatter(&mut self, key: &Atom, rows: Block) -> Result<()> {
        let on = self.on.clone();
        let sorted = Sorted::by(&on, &rows.atoms)?;
        let words = rows.rows(&on, &sorted.last_rows(&on)?, rows.kind.precision())?;
        let replaced = self.with_others(key, &sorted.distinct)?;
        let held = self.held(key);
        held.numbers.store(&on, Block { kind: rows.kind, atoms: sorted.distinct, words })?;
        replaced.iter().for_each(|atom| drop(held.others.remove(atom)));
        Ok(())
    }

    fn scatter_add(&mut self, key: &Atom, rows: Block) -> Result<()> {
        let (on, width) = (self.on.clone(), rows.kind.width);
        let sorted = Sorted::by(&on, &rows.atoms)?;
        if let Some(AtomId(id)) = self.with_others(key, &sorted.distinct)?.first() {
            return Err(Error::Invalid(format!(
                "cannot add to the value of atom {id}, which is not numbers"
            )));
        }
        let hits = self.hits(key, &sorted.distinct)?;
        let kinds = || hits.iter().map(|hit| hit.block.kind);
        if let Some(other) = kinds().find(|kind| kind.width != width) {
            return Err(Error::Invalid(format!(
                "cannot add rows of {width} numbers to vectors of {}: the lengths differ",
                other.width
            )));
        }
        let precision = kinds().map(VectorType::precision).fold(rows.kind.precision(), Ord::max);
        let kind = VectorType { form: Form::Floats(precision), width };
        let old = self.gather(&hits, sorted.distinct.len(), width, precision)?;
        if old.missing > 0 {
            let absent = on.positions_where(&old.present, Comparison::Equal, 0)?;
            on.put(&old.numbers, &absent, &on.device().zeros(old.missing * kind.words())?)?;
        }
        let runs = KeyRuns {
            fold: Fold::Sum,
            scalar: precision.scalar(),
            width,
            keys: &sorted.keys,
            starts: &sorted.starts,
        };
        on.numbers().fold_runs(&old.numbers, &rows.rows(&on, &sorted.order, precision)?, runs)?;
        self.held(key)
            .numbers
            .store(&on, Block { kind, atoms: sorted.distinct, words: old.numbers })
    }

    /// The vectors under a key, in a group for each length and precision.
    pub fn vectors_under(&mut self, key: &Atom) -> Result<Vec<Vectors>> {
        self.drop_departed()?;
        let (blocks, on) = (self.numbers(key)?.0, &self.on);
        let vectors = |block: &Block| {
            let numbers =
                converted(on, block.words.clone(), block.kind.precision(), Precision::Double)?;
            Ok(Vectors {
                atoms: block.atoms.clone(),
                numbers: numbers.cast()?,
                width: block.kind.width,
            })
        };
        blocks.iter().map(vectors).collect()
    }

    pub fn first_numbers(&mut self, key: &Atom) -> Result<FirstNumbers> {
        self.drop_departed()?;
        let (blocks, on) = (self.numbers(key)?.0, &self.on);
        let mut all: Option<Block> = None;
        for block in blocks.iter().filter(|block| block.kind.width > 0) {
            let (precision, atoms) = (block.kind.precision(), block.atoms.clone());
            let firsts = on.numbers().firsts(&block.words, block.kind.width, precision)?;
            let words = converted(on, firsts, precision, Precision::Double)?;
            let kind = VectorType { form: Form::Floats(Precision::Double), width: 1 };
            let firsts = Block { kind, atoms, words };
            all = Some(all.map_or(Ok(firsts.clone()), |all| all.merged(on, &firsts))?);
        }
        let Some(Block { atoms, words, .. }) = all else {
            return FirstNumbers::upload(on.device(), None::<(AtomId, [f64; 0])>);
        };
        let has_vectors = blocks.iter().any(|block| block.kind.width > 1);
        Ok(FirstNumbers { atoms, numbers: words.cast()?, has_vectors })
    }
}
