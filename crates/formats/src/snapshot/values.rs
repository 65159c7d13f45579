//! The keys and values of a snapshot, and its list of types.

use atomlane_core::contents::{KeyValues, VectorForm, Vectors, damaged};
use atomlane_core::limits::MAX_DEPTH;
use atomlane_core::scopes::with_stack;
use atomlane_core::{Atom, AtomId, AtomType, Error, Result, Value};
use bytemuck::{cast_slice, pod_collect_to_vec};
use hashbrown::HashMap;

/// A form's number is its position here.
const FORMS: [VectorForm; 3] = [VectorForm::Float32, VectorForm::Float, VectorForm::Number];

fn kind_of(atom_type: AtomType) -> &'static str {
    match (atom_type.is_link(), atom_type.is_unordered()) {
        (false, _) => "node",
        (true, false) => "link",
        (true, true) => "unordered",
    }
}

pub fn write_types(types: &[AtomType]) -> String {
    types.iter().map(|&own| format!("{} {own}\n", kind_of(own))).collect()
}

pub fn read_types(text: &[u8]) -> Result<Vec<AtomType>> {
    let read = |line: &str| {
        let (kind, name) = line.split_once(' ').ok_or_else(malformed)?;
        let own = if kind == "node" { AtomType::node(name) } else { AtomType::link(name) }?;
        if kind_of(own) != kind {
            return Err(Error::Unsupported(format!(
                "the snapshot has {own} as `{}`, and this atomlane has it as `{}`",
                kind.escape_default(),
                kind_of(own)
            )));
        }
        Ok(own)
    };
    str::from_utf8(text).map_err(|_| malformed())?.lines().map(read).collect()
}

fn malformed() -> Error {
    damaged("its types or values are malformed")
}

fn check_depth(depth: usize) -> Result<()> {
    let too_deep = || Error::limit("the nesting depth of a value in a snapshot", MAX_DEPTH);
    (depth <= MAX_DEPTH).then_some(()).ok_or_else(too_deep)
}

/// Makes the three tensors of values, and adds to the list of types.
#[derive(Default)]
pub struct Writer {
    pub trees: Vec<u8>,
    pub atoms: Vec<u32>,
    pub numbers: Vec<u32>,
    pub types: Vec<AtomType>,
    positions: HashMap<AtomType, usize>,
}

impl Writer {
    pub fn write(types: Vec<AtomType>, values: Vec<KeyValues>) -> Result<Self> {
        let positions = types.iter().copied().zip(0..).collect();
        let mut writer = Self { types, positions, ..Self::default() };
        for KeyValues { key, vectors, others } in values {
            writer.atom(&key)?;
            writer.list(&vectors, |writer, Vectors { form, width, atoms, words }| {
                writer.atoms.extend(atoms);
                writer.numbers.extend(words);
                let form = FORMS.iter().position(|own| own == form).expect("all are listed");
                [form, *width, atoms.len()].into_iter().try_for_each(|word| writer.word(word))
            })?;
            writer.list(&others, |writer, (atom, value)| {
                writer.word(atom.0 as usize).and_then(|()| writer.value(value, 0))
            })?;
        }
        Ok(writer)
    }

    fn word(&mut self, word: usize) -> Result<()> {
        let too_long = |_| Error::limit("the length of a value in a snapshot", u32::MAX as usize);
        self.trees.extend(u32::try_from(word).map_err(too_long)?.to_le_bytes());
        Ok(())
    }

    fn bytes(&mut self, count: usize, bytes: &[u8]) -> Result<()> {
        self.word(count).map(|()| self.trees.extend_from_slice(bytes))
    }

    fn list<T>(&mut self, items: &[T], each: impl Fn(&mut Self, &T) -> Result<()>) -> Result<()> {
        self.word(items.len())?;
        with_stack(|| items.iter().try_for_each(|item| each(self, item)))
    }

    fn atom(&mut self, atom: &Atom) -> Result<()> {
        let position = *self.positions.entry(atom.atom_type()).or_insert_with(|| {
            self.types.push(atom.atom_type());
            self.types.len() - 1
        });
        self.word(position + 1)?;
        match atom.name() {
            Some(name) => self.bytes(name.len(), name.as_bytes()),
            None => self.list(atom.children(), Self::atom),
        }
    }

    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        check_depth(depth)?;
        self.word(match value {
            Value::Float32(_) => 0,
            Value::Float(_) => 1,
            Value::Atom(_) => 2,
            Value::Bool(_) => 3,
            Value::String(_) => 4,
            Value::Link(_) => 5,
            Value::Uniset(_) => 6,
            Value::Queue(_) => 7,
            Value::Void => 8,
        })?;
        match value {
            Value::Float32(numbers) => self.bytes(numbers.len(), cast_slice(numbers)),
            Value::Float(numbers) => self.bytes(numbers.len(), cast_slice(numbers)),
            Value::Atom(atom) => self.atom(atom),
            Value::Bool(bits) => self.bytes(bits.len(), cast_slice(bits)),
            Value::String(texts) => {
                self.list(texts, |writer, text| writer.bytes(text.len(), text.as_bytes()))
            }
            Value::Link(values) | Value::Uniset(values) | Value::Queue(values) => {
                self.list(values, |writer, value| writer.value(value, depth + 1))
            }
            Value::Void => Ok(()),
        }
    }
}

/// What is left to read of the three tensors of values.
pub struct Reader<'a> {
    pub trees: &'a [u8],
    pub atoms: &'a [u32],
    pub numbers: &'a [u32],
    pub types: &'a [AtomType],
}

fn take<'a, T>(rest: &mut &'a [T], count: usize, size: usize) -> Result<&'a [T]> {
    count.checked_mul(size).and_then(|len| rest.split_off(..len)).ok_or_else(malformed)
}

impl<'a> Reader<'a> {
    pub fn read(mut self) -> Result<Vec<KeyValues>> {
        let mut all = Vec::new();
        while !self.trees.is_empty() {
            let (key, vectors) = (self.atom(0)?, self.list(Self::vectors)?);
            let other = |rest: &mut Self| Ok((AtomId(rest.word()? as u32), rest.value(0)?));
            all.push(KeyValues { key, vectors, others: self.list(other)? });
        }
        (self.atoms.is_empty() && self.numbers.is_empty()).then_some(all).ok_or_else(malformed)
    }

    fn word(&mut self) -> Result<usize> {
        Ok(bytemuck::pod_read_unaligned::<u32>(take(&mut self.trees, 1, 4)?) as usize)
    }

    /// A count, and then so many elements of `size` bytes.
    fn bytes(&mut self, size: usize) -> Result<&'a [u8]> {
        let count = self.word()?;
        take(&mut self.trees, count, size)
    }

    fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes(1)?).map_err(|_| malformed())
    }

    fn list<T>(&mut self, each: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        with_stack(|| (0..self.word()?).map(|_| each(self)).collect())
    }

    fn vectors(&mut self) -> Result<Vectors> {
        let form = *FORMS.get(self.word()?).ok_or_else(malformed)?;
        let (width, rows) = (self.word()?, self.word()?);
        let row_words = width.saturating_mul(if form == VectorForm::Float32 { 1 } else { 2 });
        let atoms = take(&mut self.atoms, rows, 1)?.to_vec();
        Ok(Vectors {
            form,
            width,
            atoms,
            words: take(&mut self.numbers, rows, row_words)?.to_vec(),
        })
    }

    fn atom(&mut self, depth: usize) -> Result<Atom> {
        check_depth(depth)?;
        match *self.types.get(self.word()?.wrapping_sub(1)).ok_or_else(malformed)? {
            link if link.is_link() => Atom::link(link, self.list(|rest| rest.atom(depth + 1))?),
            node => Atom::node(node, self.text()?),
        }
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        check_depth(depth)?;
        let member = |rest: &mut Self| rest.value(depth + 1);
        Ok(match self.word()? {
            0 => Value::Float32(pod_collect_to_vec(self.bytes(4)?)),
            1 => Value::Float(pod_collect_to_vec(self.bytes(8)?)),
            2 => Value::Atom(self.atom(0)?),
            3 => Value::Bool(self.bytes(1)?.iter().map(|&byte| byte != 0).collect()),
            4 => Value::String(self.list(|rest| rest.text().map(str::to_owned))?),
            5 => Value::Link(self.list(member)?),
            6 => Value::Uniset(self.list(member)?),
            7 => Value::Queue(self.list(member)?),
            8 => Value::Void,
            _ => return Err(malformed()),
        })
    }
}
