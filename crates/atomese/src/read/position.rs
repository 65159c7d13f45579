//! Places in the text, and faults at them.

use atomlane_core::{Error, Place};

/// The distance from the start of some text, so that a piece can be measured before those ahead
/// of it are.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    lines: u64,
    /// The characters since the last line end.
    characters: u64,
}

impl Position {
    pub fn after(text: &str) -> Self {
        let last_line = memchr::memrchr(b'\n', text.as_bytes()).map_or(0, |end| end + 1);
        Self {
            lines: memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64,
            characters: text[last_line..].chars().count() as u64,
        }
    }

    pub fn then(self, more: Self) -> Self {
        let same_line = if more.lines == 0 { self.characters } else { 0 };
        Self { lines: self.lines + more.lines, characters: same_line + more.characters }
    }

    pub fn in_file(self, file: &str) -> Place {
        Place { file: file.to_owned(), line: self.lines + 1, column: self.characters + 1 }
    }
}

/// Boxed, to keep the parser's results in registers.
pub(super) type Parsed<T> = Result<T, Box<Fault>>;

#[derive(Debug)]
pub(super) struct Fault {
    /// In bytes from the start of the piece.
    pub offset: usize,
    pub cause: Error,
    pub remedy: Option<Remedy>,
}

/// What may yet make a form parse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Remedy {
    MoreText,
    /// It holds a special atom, which a batch cannot take.
    ParsingAsTree,
}

impl Fault {
    #[cold]
    pub fn new(offset: usize, cause: Error) -> Box<Self> {
        Box::new(Self { offset, cause, remedy: None })
    }

    #[cold]
    pub fn needs_tree(offset: usize) -> Box<Self> {
        let cause = Error::Syntax(String::new());
        Box::new(Self { offset, cause, remedy: Some(Remedy::ParsingAsTree) })
    }

    #[cold]
    pub fn syntax(offset: usize, message: impl Into<String>) -> Box<Self> {
        Self::new(offset, Error::Syntax(message.into()))
    }

    #[cold]
    pub fn unfinished(offset: usize, what: &str) -> Box<Self> {
        let cause = Error::Syntax(format!("the text ends inside this {what}"));
        Box::new(Self { offset, cause, remedy: Some(Remedy::MoreText) })
    }
}

pub(super) trait At<T> {
    /// Blames the error on an offset.
    fn at(self, offset: usize) -> Parsed<T>;
}

impl<T> At<T> for atomlane_core::Result<T> {
    #[inline(always)]
    fn at(self, offset: usize) -> Parsed<T> {
        self.map_err(|cause| Fault::new(offset, cause))
    }
}
