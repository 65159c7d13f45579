//! All values of a table, to and from the host.

use super::block::{Block, Form, VectorType};
use super::{Held, Values};
use crate::atoms::contents::damaged;
use crate::columns::backend::Precision;
use crate::{Atom, AtomId, AtomTable, Columns, Result, Value, limits};

/// The values under one key. No atom has two.
pub struct KeyValues {
    /// The key.
    pub key: Atom,
    /// Those that are numbers, with one entry for each form and width.
    pub vectors: Vec<Vectors>,
    /// The rest, in the order of their atoms.
    pub others: Vec<(AtomId, Value)>,
}

/// Equally long vectors of one form.
pub struct Vectors {
    /// What kind of value each is.
    pub form: VectorForm,
    /// The numbers in each.
    pub width: usize,
    /// Whose they are, in rising order.
    pub atoms: Vec<u32>,
    /// The bits of the numbers.
    pub words: Vec<u32>,
}

/// The kinds of value that are numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VectorForm {
    /// A `Float32Value`.
    Float32,
    /// A `FloatValue`.
    Float,
    /// A `NumberNode`, whose numbers are `f64`.
    Number,
}

const FORMS: [(VectorForm, Form); 3] = [
    (VectorForm::Float32, Form::Floats(Precision::Single)),
    (VectorForm::Float, Form::Floats(Precision::Double)),
    (VectorForm::Number, Form::NumberNode),
];

#[doc(hidden)]
impl AtomTable {
    /// Whether there are numbers under a key, and all of them are stored as `f32`.
    pub fn has_only_f32(&self, key: &Atom) -> Result<bool> {
        let blocks = self.lock().values.numbers(key)?.0;
        let is_single = |block: &Block| block.kind.precision() == Precision::Single;
        Ok(!blocks.is_empty() && blocks.iter().all(is_single))
    }
}

impl Values {
    /// In the order of the keys.
    pub fn export(&mut self) -> Result<Vec<KeyValues>> {
        self.settle()?;
        let vectors = |Block { kind, atoms, words }: &Block| {
            let form = FORMS.iter().find(|(_, own)| *own == kind.form).expect("all are listed").0;
            Ok(Vectors { form, width: kind.width, atoms: atoms.to_vec()?, words: words.to_vec()? })
        };
        let mut all = Vec::new();
        for (key, held) in &self.keys {
            let mut others = Vec::from_iter(held.others.clone());
            others.sort_unstable_by_key(|(atom, _)| *atom);
            let vectors = held.numbers.0.iter().map(vectors).collect::<Result<_>>()?;
            all.push(KeyValues { key: key.clone(), vectors, others });
        }
        all.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        Ok(all)
    }

    /// Checks what [`export`](Self::export) gave, and sends it to a device.
    pub fn import(
        on: Columns,
        all: Vec<KeyValues>,
        is_atom: impl Fn(AtomId) -> bool,
    ) -> Result<Self> {
        let (malformed, mut values) = (|| damaged("its values are malformed"), Self::new(on));
        for KeyValues { key, vectors, others } in all {
            let (mut held, device) = (Held::default(), values.on.device());
            let mut holders = Vec::from_iter(others.iter().map(|(atom, _)| atom.0));
            for Vectors { form, width, atoms, words } in vectors {
                let form = FORMS.iter().find(|(own, _)| *own == form).expect("all are listed").1;
                let kind = VectorType { form, width };
                let is_whole = atoms.len().checked_mul(kind.words()) == Some(words.len());
                if atoms.is_empty() || !atoms.is_sorted() || !is_whole {
                    return Err(malformed());
                }
                limits::check_words(words.len())?;
                let (ids, words) = (device.upload(&atoms)?, device.upload(&words)?);
                held.numbers.0.push(Block { kind, atoms: ids, words });
                holders.extend(atoms);
            }
            held.numbers.0.sort_by_key(|block| block.kind);
            holders.sort();
            let is_sound = held.numbers.0.is_sorted_by(|a, b| a.kind < b.kind)
                && holders.is_sorted_by(|a, b| a < b)
                && holders.iter().all(|&id| is_atom(AtomId(id)))
                && others.iter().all(|(_, value)| VectorType::encode(value).is_none());
            for (atom, value) in others {
                let value = Some(value);
                held.kinds.note(&value);
                held.others.extend(value.map(|value| (atom, value)));
            }
            if !is_sound || values.keys.insert(key, held).is_some() {
                return Err(malformed());
            }
        }
        values.recount();
        Ok(values)
    }
}
