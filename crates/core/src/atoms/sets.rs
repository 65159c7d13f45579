//! Incoming sets, as both kinds of table ask for them and give them.

use bytemuck::Pod;

use super::backend::{AtomTableBackend, IdRows};
use super::limits::{self, MAX_COLUMNS};
use crate::{Buffer, Columns, Device, Error, Result};

/// Sets of links on the device, each sorted and without repeats.
#[derive(Clone, Debug)]
pub struct DeviceSets<Id> {
    /// Set `i` is `links[offsets[i]..offsets[i + 1]]`.
    pub offsets: Buffer<u32>,
    /// All sets, one after another.
    pub links: Buffer<Id>,
}

/// Sets of links on the host, each sorted and without repeats.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sets<Id> {
    pub(super) offsets: Vec<u32>,
    pub(super) links: Vec<Id>,
}

impl<Id: Pod> DeviceSets<Id> {
    /// Copies them to the host.
    pub fn download(&self) -> Result<Sets<Id>> {
        Ok(Sets { offsets: self.offsets.to_vec()?, links: self.links.to_vec()? })
    }
}

impl<Id> Sets<Id> {
    /// The number of sets.
    pub fn len(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// Whether there are no sets.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// One set.
    pub fn get(&self, index: usize) -> Option<&[Id]> {
        let bounds = self.offsets.get(index..)?.first_chunk::<2>()?;
        self.links.get(bounds[0] as usize..bounds[1] as usize)
    }

    /// The sets in order.
    pub fn iter(&self) -> impl Iterator<Item = &[Id]> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}

/// Rows of ids in one buffer, column after column.
pub(super) struct Rows {
    ids: Buffer<u32>,
    width: usize,
}

impl Rows {
    /// Uploads rows of `width` ids that lie one row after another.
    pub fn upload<Id: Pod>(device: &Device, ids: &[Id], width: usize) -> Result<Self> {
        check_shape(width, ids.len())?;
        let ids: &[u32] = bytemuck::cast_slice(ids);
        let by_column: Vec<_> =
            (0..width).flat_map(|column| ids.iter().skip(column).step_by(width).copied()).collect();
        Ok(Self { ids: device.upload(&by_column)?, width })
    }

    /// Always copies, so that ids which have been checked cannot be changed by another thread.
    pub fn join<Id: Pod>(device: &Device, columns: &[&Buffer<Id>]) -> Result<Self> {
        let rows = columns.first().map_or(0, |column| column.len());
        check_shape(columns.len(), rows.saturating_mul(columns.len()))?;
        if let Some(other) = columns.iter().find(|column| column.len() != rows) {
            return Err(Error::Invalid(format!(
                "columns must be of one length, but one has {rows} ids and another {}",
                other.len()
            )));
        }
        let ids = device.allocate(rows * columns.len())?;
        for (index, column) in columns.iter().enumerate() {
            device.check_owns(column.device(), "a column")?;
            ids.slice(index * rows..(index + 1) * rows)?.copy_from(&column.cast()?)?;
        }
        Ok(Self { ids, width: columns.len() })
    }

    pub fn columns(&self) -> IdRows<'_> {
        IdRows { ids: &self.ids, width: self.width }
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    pub fn largest(&self, on: &Columns) -> Result<Option<u32>> {
        (!self.is_empty()).then(|| on.largest(&self.ids)).transpose()
    }

    pub fn incoming<Id: Pod>(&self, table: &mut dyn AtomTableBackend) -> Result<DeviceSets<Id>> {
        if self.is_empty() {
            return Ok(DeviceSets {
                offsets: self.ids.device().zeros(1)?,
                links: self.ids.cast()?,
            });
        }
        let DeviceSets { offsets, links } = table.incoming(self.columns())?;
        Ok(DeviceSets { offsets, links: links.cast()? })
    }
}

fn check_shape(width: usize, ids: usize) -> Result<()> {
    if width == 0 {
        return Err(Error::Invalid("at least one atom or column is needed".to_owned()));
    }
    limits::check(width, MAX_COLUMNS, "the number of columns, or of atoms in one intersection")?;
    limits::check_atoms(ids / width)?;
    limits::check_words(ids)
}
