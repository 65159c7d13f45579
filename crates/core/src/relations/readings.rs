//! A number for each of some atoms, kept on the device as values change.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::atoms::{FirstNumbers, Set};
use crate::columns::{Column, Comparison, NONE};
use crate::scopes::canonical;
use crate::{Atom, AtomId, AtomType, Buffer, Columns, Result, StoredAtom, Transaction, Value};

/// A few recent numbers always stay apart, and otherwise a multiple of the square root of all.
const FEWEST_ABSORBED: usize = 64;

/// A number for each of some atoms, as they were at one moment.
#[derive(Clone)]
pub struct Readings {
    stable: FirstNumbers,
    /// These hide the others.
    recent: Option<FirstNumbers>,
}

/// [`Readings`] that follow changes. The latest are on the host, and are uploaded when read.
struct Followed {
    readings: Readings,
    recent: BTreeMap<AtomId, f64>,
    is_uploaded: bool,
}

/// The keys whose values queries have read.
#[derive(Default)]
pub(crate) struct Watches {
    keys: HashMap<Atom, Watch>,
    dictionary: Dictionary,
}

#[derive(Default)]
struct Watch {
    /// The number of changes since the key was first watched.
    version: u64,
    numbers: Option<Followed>,
    classes: Option<Followed>,
}

/// A number for each class of equal values, and the atoms that have had such a value.
#[derive(Default)]
struct Dictionary {
    classes: HashMap<Class, (f64, Vec<AtomId>)>,
    entries: usize,
}

/// What equal values have in common. Numbers are equal whatever holds them.
#[derive(PartialEq, Eq, Hash)]
enum Class {
    Numbers(Vec<u64>),
    Strings(Vec<String>),
    Atom(Atom),
    Other(String),
}

/// The names of a table's `NumberNode`s, which are parsed on the host, once.
#[derive(Default)]
pub(super) struct NumberNames {
    numbers: Option<Followed>,
    negative_zeros: Vec<Atom>,
    /// The table's end when they were read.
    end: u32,
}

impl Readings {
    /// The first number of each of some vectors, which are in the order of their atoms.
    pub fn of_vectors(
        on: &Columns,
        vectors: impl IntoIterator<Item = (AtomId, Vec<f64>)>,
    ) -> Result<Self> {
        Ok(Self { stable: FirstNumbers::upload(on.device(), vectors)?, recent: None })
    }

    /// From groups of atoms, each with a number. No atom is in two.
    pub fn of_groups(on: &Columns, groups: &[(Column, Buffer<f64>)]) -> Result<Self> {
        let atoms = on.concat(groups.iter().map(|(atoms, _)| atoms))?;
        let (atoms, numbers) =
            on.sort_by_key(&atoms, &on.concat(groups.iter().map(|(_, own)| own))?)?;
        Ok(Self { stable: FirstNumbers { atoms, numbers, has_vectors: false }, recent: None })
    }

    /// Whether any number is the first of several.
    pub fn has_vectors(&self) -> bool {
        self.stable.has_vectors
    }

    /// About how many atoms have a number.
    pub fn atoms(&self) -> usize {
        self.stable.atoms.len()
    }

    /// Flags the atoms that have a number, and gives the numbers, which are NaN for the others.
    pub fn read(&self, on: &Columns, atoms: &Column) -> Result<(Column, Buffer<f64>)> {
        let positions = on.find(&self.stable.atoms, atoms)?;
        let (flags, numbers) =
            (on.is_found(&positions)?, on.gather(&self.stable.numbers, &positions)?);
        let Some(recent) = &self.recent else { return Ok((flags, numbers)) };
        let positions = on.find(&recent.atoms, atoms)?;
        let found = on.positions_where(&positions, Comparison::Different, NONE)?;
        on.put(&numbers, &found, &on.gather(&recent.numbers, &on.gather(&positions, &found)?)?)?;
        Ok((on.compare(&flags, Comparison::Either, &on.is_found(&positions)?)?, numbers))
    }

    /// The atoms that have a number, in order, and their numbers.
    pub fn all(&self, on: &Columns) -> Result<(Column, Buffer<f64>)> {
        let FirstNumbers { atoms, numbers, .. } = &self.stable;
        let Some(recent) = &self.recent else { return Ok((atoms.clone(), numbers.clone())) };
        let atoms = on.distinct_rows(vec![on.concat([atoms, &recent.atoms])?])?.remove(0);
        Ok((atoms.clone(), self.read(on, &atoms)?.1))
    }
}

impl Followed {
    fn new(readings: Readings) -> Self {
        Self { readings, recent: BTreeMap::new(), is_uploaded: true }
    }

    /// Gives an atom the first of some numbers. It goes if there is none, or if nobody reads it.
    fn set(followed: &mut Option<Self>, atom: AtomId, numbers: Option<&[f64]>) {
        match (&mut *followed, numbers) {
            (Some(own), Some([first, rest @ ..]))
                if own.recent.len() < own.readings.atoms() + 4096 =>
            {
                own.recent.insert(atom, *first);
                own.readings.stable.has_vectors |= !rest.is_empty();
                own.is_uploaded = false;
            }
            _ => *followed = None,
        }
    }

    fn now(&mut self, on: &Columns) -> Result<Readings> {
        if !self.is_uploaded {
            let vectors = self.recent.iter().map(|(atom, number)| (*atom, [*number]));
            self.readings.recent = Some(FirstNumbers::upload(on.device(), vectors)?);
            self.is_uploaded = true;
        }
        if self.recent.len() > FEWEST_ABSORBED.max(4 * self.readings.atoms().isqrt()) {
            let ((atoms, numbers), has_vectors) =
                (self.readings.all(on)?, self.readings.has_vectors());
            *self = Self::new(Readings {
                stable: FirstNumbers { atoms, numbers, has_vectors },
                recent: None,
            });
        }
        Ok(self.readings.clone())
    }
}

impl Class {
    fn of(value: &Value) -> Self {
        match (value, value.numbers()) {
            (_, Some(numbers)) => {
                Self::Numbers(numbers.iter().map(|one| (one + 0.0).to_bits()).collect())
            }
            (Value::String(strings), _) => Self::Strings(strings.clone()),
            (Value::Atom(atom), _) => Self::Atom(canonical(atom).unwrap_or_else(|_| atom.clone())),
            _ => Self::Other(format!("{value:?}")),
        }
    }
}

impl Dictionary {
    fn enter(&mut self, atom: AtomId, value: &Value) -> f64 {
        let next = self.classes.len() as f64;
        let (class, holders) = self.classes.entry(Class::of(value)).or_insert((next, Vec::new()));
        holders.push(atom);
        self.entries += 1;
        *class
    }
}

impl Watches {
    /// Notes some values that are about to be set.
    pub fn setting(&mut self, sets: &[Set]) {
        for (atom, key, value) in
            sets.iter().take(if self.keys.is_empty() { 0 } else { usize::MAX })
        {
            let Some(watch) = self.keys.get_mut(key) else { continue };
            watch.version += 1;
            if watch.numbers.is_some() {
                Followed::set(
                    &mut watch.numbers,
                    *atom,
                    value.as_ref().and_then(Value::numbers).as_deref(),
                );
            }
            if watch.classes.is_some() {
                let class = value.as_ref().map(|value| [self.dictionary.enter(*atom, value)]);
                Followed::set(&mut watch.classes, *atom, class.as_ref().map(|class| &class[..]));
            }
        }
    }

    /// Notes that any of the values under a key may be about to change.
    pub fn changing(&mut self, key: &Atom) {
        if let Some(watch) = self.keys.get_mut(key) {
            *watch = Watch { version: watch.version + 1, numbers: None, classes: None };
        }
    }

    pub fn drop_readings(&mut self) {
        self.keys.values_mut().for_each(|watch| (watch.numbers, watch.classes) = (None, None));
        self.dictionary = Dictionary::default();
    }

    /// Starts the dictionary afresh once most of it is of values that have been replaced.
    pub(super) fn trim(&mut self) {
        let followed = || self.keys.values().filter_map(|watch| watch.classes.as_ref());
        let live = || followed().map(|own| own.readings.atoms() + own.recent.len()).sum::<usize>();
        if self.dictionary.entries > 4096 && self.dictionary.entries > 4 * live() {
            self.keys.values_mut().for_each(|watch| watch.classes = None);
            self.dictionary = Dictionary::default();
        }
    }

    fn of(&mut self, key: &Atom) -> (&mut Watch, &mut Dictionary) {
        (self.keys.entry(key.clone()).or_default(), &mut self.dictionary)
    }
}

/// The values as a query reads them, with those that the transaction has set.
#[doc(hidden)]
impl Transaction<'_> {
    fn pending_under(&self, key: &Atom) -> usize {
        self.values.iter().filter(|(_, own, _)| own == key).count()
    }

    /// A number that changes whenever a value under a key does.
    pub fn version_of(&mut self, key: &Atom) -> u64 {
        self.state.catalogue.watches.of(key).0.version + self.pending_under(key) as u64
    }

    /// The first number of each value under a key. Unless `is_exact`, they may seem to have vectors
    /// that have since been replaced.
    pub fn numbers_under(&mut self, key: &Atom, is_exact: bool) -> Result<Readings> {
        if self.pending_under(key) > 0 {
            let values = self.values_under(key)?.into_iter();
            let vectors = values.filter_map(|(atom, value)| Some((atom, value.numbers()?)));
            return Readings::of_vectors(self.columns(), vectors);
        }
        let state = &mut *self.state;
        let numbers = &mut state.catalogue.watches.of(key).0.numbers;
        let followed = match numbers.take().filter(|own| !is_exact || !own.readings.has_vectors()) {
            Some(followed) => followed,
            None => {
                Followed::new(Readings { stable: state.values.first_numbers(key)?, recent: None })
            }
        };
        numbers.insert(followed).now(&state.columns)
    }

    /// A number for each value under a key. Equal values have one number, under any keys, for as
    /// long as the transaction lasts.
    pub fn classes_under(&mut self, key: &Atom) -> Result<Readings> {
        let (on, is_lasting) = (self.columns().clone(), self.pending_under(key) == 0);
        if let (Some(followed), true) =
            (&mut self.state.catalogue.watches.of(key).0.classes, is_lasting)
        {
            return followed.now(&on);
        }
        let values = self.values_under(key)?;
        let (watch, dictionary) = self.state.catalogue.watches.of(key);
        let classes =
            values.iter().map(|(atom, value)| (*atom, vec![dictionary.enter(*atom, value)]));
        let readings = Readings::of_vectors(&on, classes)?;
        if is_lasting {
            watch.classes = Some(Followed::new(readings.clone()));
        }
        Ok(readings)
    }

    /// A value's number among the [classes](Self::classes_under) that have been read, and some atoms
    /// among which are all that have it.
    pub fn class_of(&self, value: &Value) -> Option<(f64, &[AtomId])> {
        let found = self.state.catalogue.watches.dictionary.classes.get(&Class::of(value));
        found.map(|(class, holders)| (*class, &holders[..]))
    }

    /// The first number in the name of each `NumberNode`.
    pub fn number_names(&mut self, is_exact: bool) -> Result<Readings> {
        let names = &mut self.state.catalogue.number_names;
        if is_exact && names.numbers.as_ref().is_some_and(|own| own.readings.has_vectors()) {
            *names = NumberNames::default();
        }
        self.read_number_names()?;
        let state = &mut *self.state;
        state.catalogue.number_names.numbers.as_mut().expect("they were read").now(&state.columns)
    }

    /// The `NumberNode`s with a negative zero that the table has, or once had. Most tables have none.
    pub fn negative_zeros(&mut self) -> Result<Vec<Atom>> {
        self.read_number_names().map(|()| self.state.catalogue.number_names.negative_zeros.clone())
    }

    fn read_number_names(&mut self) -> Result<()> {
        let mut names = std::mem::take(&mut self.state.catalogue.number_names);
        let ids = self.atoms_of_types(&[AtomType::NUMBER], names.end)?.to_vec()?;
        let mut vectors = Vec::new();
        for (id, node) in ids.iter().zip(self.fetch(&ids)?.iter()) {
            let StoredAtom::Node(_, name) = node else { continue };
            let numbers =
                Vec::from_iter(name.split(' ').filter_map(|word| word.parse::<f64>().ok()));
            if numbers.iter().any(|one| *one == 0.0 && one.is_sign_negative()) {
                names.negative_zeros.push(Atom::node(AtomType::NUMBER, name)?);
            }
            vectors.extend((!numbers.is_empty()).then_some((*id, numbers)));
        }
        match &mut names.numbers {
            None => {
                names.numbers = Some(Followed::new(Readings::of_vectors(self.columns(), vectors)?))
            }
            Some(followed) => {
                followed.is_uploaded &= vectors.is_empty();
                followed.readings.stable.has_vectors |=
                    vectors.iter().any(|(_, all)| all.len() > 1);
                followed.recent.extend(vectors.into_iter().map(|(id, all)| (id, all[0])));
            }
        }
        names.end = self.end();
        self.state.catalogue.number_names = names;
        Ok(())
    }
}
