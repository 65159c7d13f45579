//! The limits of atom tables, the same on every backend.

use crate::{AtomType, Error, Result};

/// Ids and slots are below this.
pub const MAX_ATOMS: usize = 1 << 31;

/// The longest name, in bytes.
pub const MAX_NAME_BYTES: usize = 1 << 24;

/// The most children of a link.
pub const MAX_ARITY: usize = 1 << 22;

/// The most columns of ids in one call: the arity of links made from columns, or the number of
/// incoming sets in one intersection.
pub const MAX_COLUMNS: usize = 256;

/// The deepest nesting of links in one [`Atom`](crate::Atom) or [`Batch`](crate::Batch).
pub const MAX_DEPTH: usize = 1000;

/// The largest [`Atom`](crate::Atom), counting 12 bytes and the name for each time that an atom
/// occurs in it.
pub const MAX_UNPACKED_BYTES: usize = 1 << 30;

/// The most 4-byte words in a table's pool of names or of children, in a batch, or in an answer.
pub const MAX_WORDS: usize = u32::MAX as usize - (1 << 16);

#[inline]
pub(super) fn check_name(bytes: usize) -> Result<()> {
    check(bytes, MAX_NAME_BYTES, "the length in bytes of a name")
}

#[inline]
pub(super) fn check_arity(arity: usize) -> Result<()> {
    check(arity, MAX_ARITY, "the arity of a link")
}

/// Refuses a table or batch of more than [`MAX_ATOMS`].
#[inline]
pub fn check_atoms(atoms: usize) -> Result<()> {
    check(atoms, MAX_ATOMS, "the number of atoms")
}

/// Refuses a pool, batch or answer of more than [`MAX_WORDS`].
#[inline]
pub fn check_words(words: usize) -> Result<()> {
    check(
        words,
        MAX_WORDS,
        "the number of 4-byte words of names or ids in one table, batch or answer",
    )
}

#[inline]
pub(super) fn check(amount: usize, limit: usize, what: &str) -> Result<()> {
    if amount <= limit { Ok(()) } else { Err(Error::limit(what, limit)) }
}

pub(super) fn too_deep() -> Error {
    Error::limit("the nesting depth of links", MAX_DEPTH)
}

#[inline]
pub(super) fn check_kind(atom_type: AtomType, is_link: bool) -> Result<()> {
    if atom_type.is_link() == is_link { Ok(()) } else { Err(wrong_kind(atom_type, is_link)) }
}

#[cold]
fn wrong_kind(atom_type: AtomType, is_link: bool) -> Error {
    Error::Invalid(format!("{atom_type} is not a {} type", if is_link { "link" } else { "node" }))
}

/// Like [`Vec::reserve`], but a refusal is an error and not the end of the process.
#[doc(hidden)]
#[inline(always)]
pub fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result<()> {
    #[cold]
    fn refused(bytes: usize) -> Error {
        let (device, reason) = ("the host".to_owned(), "the system refused".to_owned());
        Error::OutOfMemory { device, bytes: bytes as u64, reason }
    }
    if vector.capacity() - vector.len() >= more {
        return Ok(());
    }
    let len = vector.len().saturating_add(more);
    vector.try_reserve(more).map_err(|_| refused(len.saturating_mul(size_of::<T>())))
}
