//! Parsing a file's pieces on many threads, and accepting them in order.

use std::io;
use std::num::NonZero;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use atomlane_core::limits::reserve;
use atomlane_core::{Error, Place, Result};
use parking_lot::Mutex;

use super::MAX_FORM_BYTES;
use super::chunks::{Chunk, Chunks};
use super::data::Data;
use super::names::{Definitions, Scope};
use super::parser::{Piece, Step};
use super::position::Position;
use crate::Input;

/// How the work is divided. Only the sizes have any effect on ids, and nothing has on the atoms.
#[derive(Clone, Copy, Debug)]
pub struct Division {
    /// Parsed before any thread starts. It is all of a small file, and the `define`s of a big one.
    pub first_chunk_bytes: usize,
    pub chunk_bytes: usize,
    pub threads: usize,
}

impl Default for Division {
    fn default() -> Self {
        // More threads than this would only hold memory while they wait for the table.
        const MOST_THREADS: usize = 16;
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self { first_chunk_bytes: 64 << 10, chunk_bytes: 2 << 20, threads: cores.min(MOST_THREADS) }
    }
}

/// A chunk, parsed in the hope that it starts between forms and that no `define` is missing.
type Guess = io::Result<(Chunk, Piece)>;

struct Shared<'a> {
    chunks: Mutex<Chunks<'a>>,
    scope: Scope<'a>,
    /// Memory to use again, since fresh pages cost as much as parsing does.
    spare_bytes: Mutex<Vec<Vec<u8>>>,
    spare_data: Mutex<Vec<Data>>,
}

/// Gives each step of a file to `take` on the caller's thread, and returns what the file defines.
/// `take` hands back the data that it has emptied.
pub fn read(
    input: Input,
    definitions: &Definitions,
    division: Division,
    take: impl FnMut(Step<Place>) -> Result<Option<Data>>,
) -> Result<Definitions> {
    let (file, is_literal) = (input.name.clone(), input.is_literal);
    let shared = Shared {
        chunks: Mutex::new(Chunks::new(input.decode().map_err(|cause| Error::io(&file, cause))?)),
        scope: Scope::new(definitions, is_literal),
        spare_bytes: Mutex::default(),
        spare_data: Mutex::default(),
    };
    let mut sequence = Sequence {
        shared: &shared,
        file: &file,
        position: Position::default(),
        unparsed: Vec::new(),
        retry_bytes: 0,
        take,
    };
    let first = shared.chunks.lock().next(division.first_chunk_bytes, Vec::new());
    if let Some(first) = first {
        let is_all = first.as_ref().is_ok_and(|chunk| chunk.is_last);
        sequence.accept(shared.guess(first))?;
        if !is_all {
            thread::scope(|threads| {
                let (order, guesses) = mpsc::sync_channel(division.threads + 1);
                for order in std::iter::repeat_n(order, division.threads) {
                    let (shared, thread) = (&shared, thread::Builder::new());
                    (thread.name("atomlane-read".to_owned()))
                        .spawn_scoped(threads, move || shared.work(division.chunk_bytes, &order))
                        .map_err(|cause| Error::io(&file, cause))?;
                }
                // The guesses end with the text, or with a panic that the scope passes on.
                (guesses.into_iter().map_while(|guess| guess.recv().ok()))
                    .try_for_each(|guess| sequence.accept(guess))
            })?;
        }
    }
    Ok(shared.scope.into_definitions())
}

impl Shared<'_> {
    /// Parses chunks until they end or nobody wants them. `order` bounds how far it runs ahead.
    fn work(&self, chunk_bytes: usize, order: &SyncSender<Receiver<Guess>>) {
        loop {
            let (result, awaited) = mpsc::channel();
            let mut chunks = self.chunks.lock();
            if order.send(awaited).is_err() {
                return;
            }
            let bytes = self.spare_bytes.lock().pop().unwrap_or_default();
            let Some(chunk) = chunks.next(chunk_bytes, bytes) else { return };
            drop(chunks);
            if result.send(self.guess(chunk)).is_err() {
                return;
            }
        }
    }

    fn guess(&self, chunk: io::Result<Chunk>) -> Guess {
        let chunk = chunk?;
        let piece = self.parse(&chunk.bytes, chunk.is_last);
        Ok((chunk, piece))
    }

    fn parse(&self, bytes: &[u8], is_last: bool) -> Piece {
        let data = self.spare_data.lock().pop().unwrap_or_default();
        Piece::parse(bytes, is_last, &self.scope, data)
    }
}

struct Sequence<'s, 'a, F> {
    shared: &'s Shared<'a>,
    file: &'s str,
    /// The end of what has been accepted.
    position: Position,
    /// The start of a form that a cut went through.
    unparsed: Vec<u8>,
    /// Waiting for `unparsed` to double keeps the cost of a huge form linear.
    retry_bytes: usize,
    take: F,
}

impl<F: FnMut(Step<Place>) -> Result<Option<Data>>> Sequence<'_, '_, F> {
    fn accept(&mut self, guess: Guess) -> Result<()> {
        let (Chunk { mut bytes, is_last }, mut piece) =
            guess.map_err(|cause| Error::io(self.file, cause))?;
        if !self.unparsed.is_empty() {
            reserve(&mut self.unparsed, bytes.len())?;
            self.unparsed.extend_from_slice(&bytes);
            if self.unparsed.len() < self.retry_bytes && !is_last {
                return Ok(());
            }
            bytes = std::mem::take(&mut self.unparsed);
            piece = self.shared.parse(&bytes, is_last);
        } else if !self.shared.scope.agrees_with(&piece.dependencies) {
            piece = self.shared.parse(&bytes, is_last);
        }

        let (start, file) = (self.position, self.file);
        let place = |position| start.then(position).in_file(file);
        let (parsed_bytes, extent) = piece.parsed.map_err(|(at, cause)| cause.at(place(at)))?;
        self.position = start.then(extent);
        reserve(&mut self.unparsed, bytes.len() - parsed_bytes)?;
        self.unparsed.extend_from_slice(&bytes[parsed_bytes..]);
        if self.unparsed.len() > MAX_FORM_BYTES {
            let what = "the length in bytes of one form, string or comment";
            return Err(Error::limit(what, MAX_FORM_BYTES).at(place(extent)));
        }
        self.retry_bytes = (2 * self.unparsed.len()).min(MAX_FORM_BYTES + 1);
        self.shared.spare_bytes.lock().push(bytes);
        self.shared.scope.accept(piece.dependencies);

        for step in piece.steps {
            let emptied = (self.take)(match step {
                Step::Store(mut data) => {
                    for (writing, position) in &mut data.writings {
                        writing.place = Some(place(*position));
                    }
                    Step::Store(data)
                }
                Step::Execute(tree, position) => Step::Execute(tree, place(position)),
            })?;
            self.shared.spare_data.lock().extend(emptied);
        }
        Ok(())
    }
}
