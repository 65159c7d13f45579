//! The matches whose vectors are nearest to some others.

use atomlane_core::columns::Column;
use atomlane_core::{Atom, AtomId, AtomTable, Buffer, Columns, Error, Float, Metric, Result};
use atomlane_expr::eval;

use crate::groups::ranking::least;
use crate::{Matches, Variable};

/// A batch is measured in parts that have no more distances than this, or else one query.
const MOST_DISTANCES: usize = 1 << 24;

/// For each query vector in turn, a row of atoms from the nearest on. [`Matches::nearest`] gives them.
#[derive(Clone, Debug)]
pub struct Neighbours<T> {
    /// The atoms. Where too few have a distance, a row ends in [`AtomId::NONE`].
    pub atoms: Buffer<AtomId>,
    /// The distance of each, or NaN for none.
    pub distances: Buffer<T>,
    /// The length of a row: as many as were asked for, or as matched if that is fewer.
    pub width: usize,
}

impl<T: Float> Neighbours<T> {
    /// Copies each query's atoms and their distances to the host. It is empty if `width` is 0.
    pub fn to_vecs(&self) -> Result<Vec<Vec<(AtomId, T)>>> {
        let pairs = Vec::from_iter(self.atoms.to_vec()?.into_iter().zip(self.distances.to_vec()?));
        let found = |row: &[(AtomId, T)]| {
            row.iter().copied().filter(|(atom, _)| *atom != AtomId::NONE).collect()
        };
        Ok(pairs.chunks(self.width.max(1)).map(found).collect())
    }
}

impl Matches {
    /// Of the atoms that a variable has, the `most` whose vectors under a key are nearest to each
    /// of `queries`, which holds one or more vectors end to end. `table` is the one that was queried.
    ///
    /// An atom with no vector, or whose distance is NaN, is left out. Ties fall the same way at
    /// every run. Vectors that are stored as `T` are read where they are.
    pub fn nearest<T: Float>(
        &self,
        table: &AtomTable,
        variable: &Variable,
        key: &Atom,
        queries: &Buffer<T>,
        most: usize,
        metric: Metric,
    ) -> Result<Neighbours<T>> {
        let (on, atoms) = (table.columns(), self.atoms_of(variable)?);
        let (len, most) = (atoms.len(), most.min(atoms.len()));
        let Some(vectors) = table.vectors::<T>(key, &atoms)?.filter(|_| most > 0) else {
            let device = on.device();
            return Ok(Neighbours {
                atoms: device.allocate(0)?,
                distances: device.allocate(0)?,
                width: 0,
            });
        };
        let width = vectors.width;
        if width == 0 || !queries.len().is_multiple_of(width) {
            return Err(Error::Invalid(format!(
                "{} numbers do not make queries for vectors of {width}",
                queries.len()
            )));
        }
        let (mut nearest, mut distances) = (Vec::new(), Vec::new());
        let part = (MOST_DISTANCES / len).max(1) * width;
        for start in (0..queries.len()).step_by(part) {
            let queries = queries.slice(start..queries.len().min(start + part))?;
            let all = on.distances(&vectors.rows, width, &vectors.positions, &queries, metric)?;
            let firsts = least_of_rows(on, &all, len, most)?;
            let (least, own) = on.labelled(&all, &firsts, &atoms)?;
            distances.push(least);
            nearest.push(own);
        }
        let (atoms, distances) = (on.concat(&nearest)?.cast()?, on.concat(&distances)?);
        Ok(Neighbours { atoms, distances, width: most })
    }
}

/// The positions of the `most` least numbers of each row.
fn least_of_rows<T: Float>(
    on: &Columns,
    numbers: &Buffer<T>,
    width: usize,
    most: usize,
) -> Result<Column> {
    if let Some(few) = on.few_least(numbers, width, most)? {
        return Ok(few);
    }
    let of_row =
        |start: usize| eval(least(on, &numbers.slice(start..start + width)?, most)? + start as u32);
    on.concat(&(0..numbers.len()).step_by(width).map(of_row).collect::<Result<Vec<_>>>()?)
}
