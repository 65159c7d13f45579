//! The arguments of one call, and how it can fail.

use atomlane_core::limits::MAX_DEPTH;
use atomlane_core::{Atom, AtomType, Error, NamedType};
use atomlane_script::embed::Datum;

use crate::scm::Scm;

pub type Outcome<T = Scm> = Result<T, Failure>;

/// `boundary.scm` throws each as the exception that OpenCog would.
pub enum Failure {
    Engine(Error),
    WrongType { position: usize, wanted: &'static str, given: Scm },
    OutOfRange { position: usize, given: Scm },
    WrongCount,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Engine(error)
    }
}

/// No call succeeds with a variable, so that marks a failure.
impl From<Failure> for Scm {
    fn from(failure: Failure) -> Self {
        let (kind, details) = match failure {
            Failure::Engine(error) if matches!(error.unplaced(), Error::Cancelled) => {
                ("cancelled", Self::EMPTY)
            }
            Failure::Engine(error) => ("engine", Self::list([&*error.to_string()])),
            Failure::WrongType { position, wanted, given } => {
                ("type", Self::list([position.into(), wanted.into(), given]))
            }
            Failure::OutOfRange { position, given } => {
                ("range", Self::list([position.into(), given]))
            }
            Failure::WrongCount => ("count", Self::EMPTY),
        };
        Self::symbol(kind).cons(details).in_variable()
    }
}

/// The arguments that have yet to be taken.
pub struct Args {
    rest: Scm,
    /// The latest that was taken, and its position from 1.
    latest: (Scm, usize),
}

impl Args {
    pub fn new(list: Scm) -> Self {
        Self { rest: list, latest: (Scm::FALSE, 0) }
    }

    pub fn is_empty(&self) -> bool {
        self.rest.as_pair().is_none()
    }

    /// Refuses any more.
    pub fn end(&self) -> Outcome<()> {
        if self.is_empty() { Ok(()) } else { Err(Failure::WrongCount) }
    }

    pub fn peek(&self) -> Scm {
        self.rest.as_pair().map_or(Scm::FALSE, |(next, _)| next)
    }

    pub fn any(&mut self) -> Outcome {
        let (next, rest) = self.rest.as_pair().ok_or(Failure::WrongCount)?;
        (self.rest, self.latest) = (rest, (next, self.latest.1 + 1));
        Ok(next)
    }

    pub fn take<T>(
        &mut self,
        wanted: &'static str,
        convert: impl FnOnce(Scm) -> Option<T>,
    ) -> Outcome<T> {
        let given = self.any()?;
        convert(given).ok_or(Failure::WrongType { position: self.latest.1, wanted, given })
    }

    /// Whether there is one more, which is not `#f`.
    pub fn flag(&mut self) -> Outcome<bool> {
        Ok(!self.is_empty() && self.any()? != Scm::FALSE)
    }

    pub fn value(&mut self) -> Outcome<Datum> {
        self.take("an atom or a value", Scm::as_datum)
    }

    /// An atom, which may be a link that holds values.
    pub fn form(&mut self) -> Outcome<Datum> {
        self.take("an atom", |given| given.as_datum().filter(|datum| datum.atom_type().is_some()))
    }

    pub fn atom(&mut self) -> Outcome<Atom> {
        self.take("an atom", |given| given.as_datum()?.atom().cloned())
    }

    pub fn index(&mut self) -> Outcome<usize> {
        let index = self.take("an index", Scm::as_integer)?;
        usize::try_from(index).map_err(|_| self.out_of_range())
    }

    /// Blames the latest.
    pub fn out_of_range(&self) -> Failure {
        Failure::OutOfRange { position: self.latest.1, given: self.latest.0 }
    }

    pub fn type_name(&mut self) -> Outcome<String> {
        self.take("the name of a type", Scm::as_name)
    }

    /// The set of types is open, so a new name is a new type, unless it looks like a slip.
    pub fn named_type(&mut self) -> Outcome<NamedType> {
        let name = self.type_name()?;
        let known = match NamedType::find(&name) {
            None => AtomType::meant_by(&name)?.and_then(|new| NamedType::find(new.name())),
            known => known,
        };
        Ok(known.ok_or_else(|| Error::Invalid(format!("no type is known as `{name}`")))?)
    }

    /// All that are left, with lists flattened.
    pub fn flattened<T>(
        &mut self,
        wanted: &'static str,
        convert: impl Fn(Scm) -> Option<T>,
    ) -> Outcome<Vec<T>> {
        fn gather<T>(
            given: Scm,
            depth: usize,
            convert: &impl Fn(Scm) -> Option<T>,
            all: &mut Vec<T>,
        ) -> Result<(), Scm> {
            match given.as_list().filter(|_| depth < MAX_DEPTH) {
                Some(mut items) => items.try_for_each(|item| gather(item, depth + 1, convert, all)),
                None => convert(given).map(|item| all.push(item)).ok_or(given),
            }
        }
        let mut all = Vec::new();
        while !self.is_empty() {
            gather(self.any()?, 0, &convert, &mut all).map_err(|given| Failure::WrongType {
                position: self.latest.1,
                wanted,
                given,
            })?;
        }
        Ok(all)
    }
}
