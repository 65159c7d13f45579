//! Cutting a stream of bytes into pieces that most likely hold whole forms.

use std::io::{self, Read};

use super::lexer::{Lexer, Token};
use crate::input::Bytes;

/// How much of a chunk's end is searched for the end of a form.
const WINDOW_BYTES: usize = 16 << 10;

pub(super) struct Chunk {
    pub bytes: Vec<u8>,
    pub is_last: bool,
}

/// Its cuts depend only on the text, and so do the ids that atoms get.
pub(super) struct Chunks<'a> {
    /// `None` once it has ended or failed.
    input: Option<Bytes<'a>>,
    /// What was read past the last cut.
    tail: Vec<u8>,
}

impl<'a> Chunks<'a> {
    pub fn new(input: Bytes<'a>) -> Self {
        Self { input: Some(input), tail: Vec::new() }
    }

    /// The next chunk, of about `size`, in the memory of `bytes`.
    pub fn next(&mut self, size: usize, mut bytes: Vec<u8>) -> Option<io::Result<Chunk>> {
        let mut input = self.input.take()?;
        bytes.clear();
        if let Err(refusal) = bytes.try_reserve(size + WINDOW_BYTES) {
            return Some(Err(refusal.into()));
        }
        bytes.append(&mut self.tail);
        Some(input.by_ref().take(size as u64).read_to_end(&mut bytes).map(|count| {
            let is_last = count < size;
            if !is_last {
                self.tail.extend(bytes.drain(likely_end_of_form(&bytes).unwrap_or(bytes.len())..));
                self.input = Some(input);
            }
            Chunk { bytes, is_last }
        }))
    }
}

/// The last `)` that leaves the fewest brackets open, if a line near the end is taken to start
/// outside any string or comment.
fn likely_end_of_form(bytes: &[u8]) -> Option<usize> {
    let window = bytes.len().saturating_sub(WINDOW_BYTES);
    let find = |byte| memchr::memchr(byte, &bytes[window..]);
    let start = window + find(b'\n').or_else(|| find(b'('))?;
    let mut lexer = Lexer::new(bytes[start..].utf8_chunks().next()?.valid(), false);
    let (mut depth, mut least, mut end) = (0, 0, None);
    loop {
        match lexer.token() {
            Ok(Token::Open) => depth += 1,
            Ok(Token::Close) => {
                depth -= 1;
                if depth <= least {
                    (least, end) = (depth, Some(start + lexer.end));
                }
            }
            Ok(Token::End) | Err(_) => return end,
            Ok(_) => {}
        }
    }
}
