//! Takes the fusing of products out of a driver's hands.
//!
//! The text gets contraction off. Each sum that takes in a product becomes a call of a function that
//! holds an `fma`: `c - a * b` becomes `f(c, a, b)`. So operands keep their order, and the function's
//! parameters convert them. All else stays as it was written, but for the calls of macros that hold
//! such a sum, which are expanded.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use atomlane_core::{Element, Result, Scalar};
use bumpalo::Bump;

use crate::parse::{DRIVERS_CONSTANTS, Form, Parser, Product, Site, stops_fusion};
use crate::preprocess::{Span, expand};
use crate::target::Settings;
use crate::token::{Kind, Token, quote};

/// A long sum nests its calls, and clang takes 256 brackets.
const MOST_NESTED_CALLS: usize = 128;

/// Which products [`Unit::with_fusion`](crate::Unit::with_fusion) fuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fusion {
    /// Those that the other backends fuse, wherever that can be written out.
    Explicit,
    /// None, so that only pragmas change.
    Off,
}

/// Whether the driver's choice is bound, and a float could pass from one statement to the next.
pub(crate) fn may_matter(text: &str, settings: &Settings) -> bool {
    !settings.cpp
        && !settings.fuses_freely
        && ["float", "double", "half", "imagef"].iter().any(|word| text.contains(word))
}

/// The new text, if one is needed.
pub(crate) fn settle(text: &str, settings: &Settings, fusion: Fusion) -> Result<Option<String>> {
    // These keep their names where a macro's call is expanded, so that they stay the driver's own.
    let undefined = DRIVERS_CONSTANTS.map(|(name, _)| format!("#undef {name}\n")).concat();
    let settings = &Settings { predefined: settings.predefined.clone() + &undefined, ..*settings };
    let (arena, mut spans) = (Bump::new(), Vec::new());
    let tokens = expand(text, settings, &arena, Some(&mut spans))?;
    let state = |token: &Token| stops_fusion(token.text).filter(|_| token.kind == Kind::Pragma);
    let turning_on: Vec<_> = (0..tokens.len())
        .filter(|&at| tokens[at].kind == Kind::Pragma && state(&tokens[at]) == Some(false))
        .collect();
    let mut before_code = tokens.iter().take_while(|token| token.text != "{");
    if turning_on.is_empty()
        && before_code.any(|token| state(token) == Some(true))
        && !tokens.iter().any(|token| matches!(token.text, "dot" | "cross"))
    {
        return Ok(None);
    }

    let code = (0..tokens.len()).filter(|&at| tokens[at].kind != Kind::Pragma).collect();
    let (edits, functions) = Default::default();
    let mut editor = Editor { text, tokens: &tokens, spans, code, edits, functions };
    for at in turning_on {
        editor.edits.entry(at).or_default().instead = Some(String::new());
    }
    if fusion == Fusion::Explicit {
        for site in Parser::new(tokens.clone(), settings, &arena).survey() {
            editor.write_out(&site);
        }
    }
    Ok(Some(editor.finish()))
}

/// What happens to one token.
#[derive(Default)]
struct Edit {
    /// The functions whose calls open before it, from the inside out.
    calls: Vec<String>,
    instead: Option<String>,
    after: String,
}

struct Editor<'a> {
    text: &'a str,
    tokens: &'a [Token<'a>],
    spans: Vec<Span>,
    /// The index of each token that is no pragma. A [`Site`] counts only these.
    code: Vec<usize>,
    edits: BTreeMap<usize, Edit>,
    /// The definitions that the edits need, each after whether it is for `double`.
    functions: BTreeSet<(bool, String)>,
}

impl<'a> Editor<'a> {
    fn write_out(&mut self, site: &Site) {
        match &site.form {
            Form::Geometric(at) if self.can_change(*at) => {
                let name = self.token(*at).text;
                let name = self.define(site, name, "ab", &geometric(site, name));
                self.edit(*at).instead = Some(name);
            }
            Form::Geometric(_) => {}
            Form::Sum { whole, operator, product } => self.sum(site, whole, *operator, product),
        }
    }

    fn sum(&mut self, site: &Site, whole: &Range<usize>, operator: usize, product: &Product) {
        let (left, right) = (whole.start..operator, operator + 1..whole.end);
        let is_left = product.star < operator;
        let side = if is_left { left.clone() } else { right };
        let brackets = (side.start..product.factors.start).chain(product.factors.end..side.end);
        let symbol = self.token(operator).text;
        let (first, last, assigns) = (whole.start, whole.end - 1, symbol.ends_with('='));

        let span = |at: usize| &self.span_of(self.code[at]).tokens;
        let is_possible =
            brackets.clone().chain([operator, product.star]).all(|at| self.can_change(at))
                && (span(first).start == self.code[first] || self.can_change(first))
                && (span(last).end == self.code[last] + 1 || self.can_change(last));
        let nested = self.edits.get(&self.code[first]).map_or(0, |edit| edit.calls.len());
        let target = if assigns { self.copy(left) } else { Some(String::new()) };
        let Some(target) = target.filter(|_| is_possible && nested < MOST_NESTED_CALLS) else {
            return;
        };

        // An assignment reads its target last.
        let (name, order, body) = match (symbol, is_left) {
            ("+", true) | ("+=", _) => ("product_plus", "abc", "fma(a, b, c)"),
            ("-", true) => ("product_minus", "abc", "fma(a, b, -c)"),
            ("+", false) => ("plus_product", "cab", "fma(a, b, c)"),
            ("-", false) => ("minus_product", "cab", "fma(-a, b, c)"),
            _ => ("product_from", "abc", "fma(-a, b, c)"),
        };
        let name = self.define(site, name, order, body);
        brackets.for_each(|at| self.edit(at).instead = Some(String::new()));
        self.edit(product.star).instead = Some(",".into());
        if assigns {
            self.edit(operator).instead = Some(format!("= {name}("));
            self.edit(last).after += &format!(", {target})");
        } else {
            self.edit(first).calls.push(name);
            self.edit(operator).instead = Some(",".into());
            self.edit(last).after.push(')');
        }
    }

    /// Defines a function of the site's type with a parameter for each letter, and gives its name.
    fn define(&mut self, site: &Site, stem: &str, letters: &str, body: &str) -> String {
        let ty = Element::Numbers { scalar: site.scalar, width: site.width }.to_string();
        let result = if stem == "dot" { site.scalar.name() } else { &ty };
        let name = format!("atomlane_{stem}_{ty}");
        let params: Vec<_> = letters.chars().map(|letter| format!("{ty} {letter}")).collect();
        let params = params.join(", ");
        let definition = format!(
            "__attribute__((always_inline)) {result} {name}({params}) {{ return {body}; }}\n"
        );
        self.functions.insert((site.scalar == Scalar::F64, definition));
        name
    }

    fn token(&self, at: usize) -> &'a Token<'a> {
        &self.tokens[self.code[at]]
    }

    fn edit(&mut self, at: usize) -> &mut Edit {
        self.edits.entry(self.code[at]).or_default()
    }

    fn span_of(&self, token: usize) -> &Span {
        &self.spans[self.spans.partition_point(|span| span.tokens.end <= token)]
    }

    fn can_change(&self, at: usize) -> bool {
        self.can_expand(self.span_of(self.code[at]))
    }

    /// Whether its tokens can stand in its place: they hold no directive, and would not expand again.
    fn can_expand(&self, span: &Span) -> bool {
        !self.tokens[span.tokens.clone()].iter().any(|token| token.painted)
            && !self.text[span.bytes.clone()]
                .lines()
                .skip(1)
                .any(|line| line.trim().starts_with('#'))
    }

    /// The text of tokens, unless it would mean something else a second time.
    fn copy(&self, range: Range<usize>) -> Option<String> {
        let words = range.map(|at| {
            let is_plain = !self.token(at).painted && !self.edits.contains_key(&self.code[at]);
            is_plain.then(|| self.token(at).text)
        });
        Some(words.collect::<Option<Vec<_>>>()?.join(" "))
    }

    fn finish(&self) -> String {
        let mut output = String::from("#pragma OPENCL FP_CONTRACT OFF\n");
        if self.functions.iter().any(|(is_double, _)| *is_double) {
            output += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
        }
        output.extend(self.functions.iter().map(|(_, definition)| definition.as_str()));
        let mut copied = 0;
        for span in &self.spans {
            if self.edits.range(span.tokens.clone()).next().is_some() {
                output += &self.text[copied..span.bytes.start];
                self.write_span(span, &mut output);
                copied = span.bytes.end;
            }
        }
        output + &self.text[copied..]
    }

    fn write_span(&self, span: &Span, output: &mut String) {
        let written = &self.text[span.bytes.clone()];
        let changes_inside = self.edits.range(span.tokens.clone()).any(|(&at, edit)| {
            edit.instead.is_some()
                || (at > span.tokens.start && !edit.calls.is_empty())
                || (at + 1 < span.tokens.end && !edit.after.is_empty())
        });
        let expands = changes_inside && self.can_expand(span);
        let unchanged = Edit::default();
        for at in span.tokens.clone() {
            let (token, edit) = (&self.tokens[at], self.edits.get(&at).unwrap_or(&unchanged));
            output.extend(edit.calls.iter().rev().map(|name| format!(" {name}(")));
            match (&edit.instead, token.kind) {
                _ if !expands => *output += if at == span.tokens.start { written } else { "" },
                (Some(text), _) => *output += &format!(" {text}"),
                (None, Kind::Pragma) => *output += &format!(" _Pragma({})", quote(token.text)),
                (None, _) => *output += &format!(" {}", token.text),
            }
            *output += &edit.after;
        }
        if expands {
            output.push(' ');
            output.extend(written.matches('\n'));
        }
    }
}

/// `dot` or `cross` of `a` and `b`, written out.
fn geometric(site: &Site, name: &str) -> String {
    let products = ["a.x * b.x", "a.y * b.y", "a.z * b.z", "a.w * b.w"];
    let lanes = ["a.y * b.z - a.z * b.y", "a.z * b.x - a.x * b.z", "a.x * b.y - a.y * b.x", "0"];
    match (name, usize::from(site.width)) {
        ("dot", 1) => "a * b".to_owned(),
        ("dot", width) => products[..width].join(" + "),
        (_, width) => format!("({}{width})({})", site.scalar.name(), lanes[..width].join(", ")),
    }
}
