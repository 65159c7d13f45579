//! `printf`, whose format is rewritten for C's: vectors are spelled out, and `long` is 64 bits.

use atomlane_core::{Result, Scalar};

use super::call::Call;
use super::value::Value;
use super::{build, refusal};
use crate::parse::Parser;
use crate::parse::constant::{integer, promoted};
use crate::tree::{Expr, StatementKind};

/// One conversion in a format, such as `%-8.2v4hlf`.
struct Conversion<'f> {
    /// Its flags, width and precision.
    style: &'f str,
    lanes: u8,
    length: &'f str,
    letter: &'f str,
}

impl<'f> Conversion<'f> {
    /// Takes one from the start of `rest`, which is just past a `%`.
    fn take(rest: &mut &'f str) -> Option<Self> {
        let mut run = |of: &str| {
            let after = rest.trim_start_matches(|character| of.contains(character));
            let taken = &rest[..rest.len() - after.len()];
            *rest = after;
            taken
        };
        let style = run("-+ #0123456789.");
        let lanes = if run("v").is_empty() { 1 } else { run("0123456789").parse().ok()? };
        let length = run("hlz");
        let letter;
        (letter, *rest) = rest.split_at_checked(1)?;
        Some(Self { style, lanes, length, letter })
    }

    /// The type that it shows a number or vector as, unless the two do not match.
    fn showing(&self, value: &Value) -> Option<Scalar> {
        let (scalar, _) = value.of.numbers().filter(|&(_, width)| width == self.lanes)?;
        match (self.letter, scalar.is_integer()) {
            ("c", true) => Some(Scalar::I32),
            ("a" | "A" | "e" | "E" | "f" | "F" | "g" | "G", false) => Some(Scalar::F64),
            ("d" | "i" | "o" | "u" | "x" | "X", true) => {
                let bytes = match self.length {
                    "hh" => 1,
                    "h" => 2,
                    "" | "hl" => 4,
                    _ => 8,
                };
                Some(integer(bytes, matches!(self.letter, "d" | "i")))
            }
            _ => None,
        }
    }

    fn takes_pointer(&self, value: &Value) -> bool {
        value.of.target().is_some_and(|target| match self.letter {
            "s" => target.scalar().is_some_and(|scalar| scalar.size() == 1),
            letter => letter == "p",
        })
    }
}

impl<'a> Parser<'a> {
    pub(super) fn printf(&mut self, call: Call<'a>) -> Result<Value<'a>> {
        let (at, mut args) = (call.name.at, call.args.into_iter());
        let format = args.next().and_then(|first| self.evaluate_text(&first.expr().ok()?));
        let format =
            format.ok_or_else(|| refusal("`printf` with a format that is not a constant", at))?;
        let (mut rest, mut rewritten, mut values) = (&*format, String::new(), Vec::<Expr>::new());
        while let Some((before, after)) = rest.split_once('%') {
            rewritten += before;
            rest = after;
            let malformed = || at.error("the format of `printf` does not match its arguments");
            let conversion = Conversion::take(&mut rest).ok_or_else(malformed)?;
            let Conversion { style, lanes, letter, .. } = conversion;
            if letter == "%" {
                rewritten += "%%";
                continue;
            }
            let arg = args.next().ok_or_else(malformed)?;
            if conversion.takes_pointer(&arg) {
                rewritten += &format!("%{style}{letter}");
                values.push(arg.expr()?);
                continue;
            }
            let shown = conversion.showing(&arg).ok_or_else(malformed)?;
            let length = if shown.is_integer() && shown.size() == 8 { "ll" } else { "" };
            rewritten += &vec![format!("%{style}{length}{letter}"); lanes.into()].join(",");
            let passed = build::convert(build::convert(arg.expr()?, shown), promoted(shown));
            let passed = self.settled(passed, at);
            values.extend((0..lanes).map(|lane| build::swizzle(passed.clone(), &[lane])));
        }
        let format = rewritten + rest;
        let print = |result| StatementKind::Print { format, args: values, result };
        Ok(Value::plain(self.emit_giving(Scalar::I32.into(), at, print), at))
    }
}
