//! Inlines includes and resolves conditionals. All other text is copied as it stands.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use atomlane_core::{Error, Result, Source, SourcePart};
use bumpalo::Bump;
use hashbrown::HashSet;

use super::lexer::{Lexer, normalise};
use super::macros::Macros;
use super::questions::{Answers, FEATURE_TESTS, Questions};
use crate::limits::{CONDITION_NESTING, INCLUDE_DEPTH, TESTED_NAMES, TEXT_BYTES};
use crate::parse::Parser;
use crate::target::Settings;
use crate::token::{Kind, Position, Token, quote, spell};

/// What opening a file counts as against [`TEXT_BYTES`], so that tiny files cannot multiply.
const BYTES_PER_FILE: usize = 512;

/// A program whose directives have been followed.
#[derive(Clone, Debug)]
pub(crate) struct Resolved {
    /// One self-contained text.
    pub text: String,
    /// A line for each `#warning`, which the text no longer holds.
    pub warnings: String,
}

/// Puts questions to the device's compiler.
pub(crate) type Ask<'a> = &'a mut dyn FnMut(&Questions) -> Result<Answers>;

/// With a `compiler`, and what it has answered so far, conditions see the macros that it defines.
/// A pass that had to guess is made again once the compiler has been asked.
pub(crate) fn resolve(
    source: &Source,
    settings: &Settings,
    mut compiler: Option<(&mut Answers, Ask)>,
) -> Result<Resolved> {
    loop {
        let arena = Bump::new();
        let mut resolver = Resolver {
            arena: &arena,
            settings,
            include_folders: &source.include_folders,
            macros: Macros::predefined(settings, &arena, CONDITION_NESTING)?,
            once: HashSet::new(),
            bytes_read: 0,
            output: String::new(),
            warnings: String::new(),
        };
        if let Some((answers, _)) = &compiler {
            resolver.macros.heed(answers)?;
        }
        let outcome = resolver.source(source);
        let (open, resolved) = resolver.finish();
        let (Some(open), Some((answers, ask))) = (open, &mut compiler) else {
            outcome?;
            let warnings = &resolved.warnings;
            if !warnings.is_empty() && source.options.iter().any(|option| option == "-Werror") {
                let log = format!("{warnings}error: -Werror makes a warning an error");
                return Err(Error::Build { program: source.name(), log });
            }
            return Ok(resolved);
        };
        if open.0.len() > TESTED_NAMES {
            return Err(Error::limit("the number of names that conditions test", TESTED_NAMES));
        }
        answers.extend(open.all_undefined().into_iter().chain(ask(&open)?));
    }
}

struct Resolver<'a> {
    arena: &'a Bump,
    settings: &'a Settings,
    include_folders: &'a [PathBuf],
    macros: Macros<'a>,
    /// The files that have said `#pragma once`.
    once: HashSet<PathBuf>,
    bytes_read: usize,
    output: String,
    warnings: String,
}

/// A file that is being read.
struct File<'a> {
    name: &'a str,
    folder: Option<PathBuf>,
    text: &'a str,
    lexer: Lexer<'a>,
    open: Vec<Conditional<'a>>,
}

impl File<'_> {
    fn is_live(&self) -> bool {
        self.open.last().is_none_or(|innermost| innermost.live)
    }
}

/// An `#if` that has not met its `#endif`.
struct Conditional<'a> {
    at: Position<'a>,
    live: bool,
    /// Whether no later branch may be taken.
    settled: bool,
    in_else: bool,
}

/// What becomes of a line in the output.
enum Fate {
    Copied,
    /// Replaced by as many empty lines.
    Blanked,
    /// Dropped, and a `#line` marker says where the next one is.
    Marked,
    /// Replaced by the file that it includes.
    Replaced(SourcePart),
}

impl<'a> Resolver<'a> {
    fn source(&mut self, source: &Source) -> Result<()> {
        for (name, value) in &source.defines {
            let bare =
                name.split_once('(').filter(|_| name.ends_with(')')).map_or(&**name, |n| n.0);
            let first = Lexer::new("", bare, self.arena).token();
            if !first.is_ok_and(|token| token.kind == Kind::Name && token.text == bare) {
                let message = format!("cannot define `{name}`: it is not a macro name");
                return Err(Error::Invalid(message));
            }
            let bytes = format!("#define {name} {value}").replace(['\r', '\n'], " ").into();
            self.file(&SourcePart { name: "<command line>".into(), folder: None, bytes })?;
        }
        source.parts.iter().try_for_each(|part| self.file(part))
    }

    /// What must be asked before the result can be trusted, and that result.
    fn finish(self) -> (Option<Questions>, Resolved) {
        let open = self.macros.inquiry.filter(|pass| pass.has_guessed).map(|pass| pass.open);
        (open, Resolved { text: self.output, warnings: self.warnings })
    }

    /// Appends a file and all that it includes.
    fn file(&mut self, part: &SourcePart) -> Result<()> {
        let mut files = vec![self.open(part)?];
        while let Some(file) = files.last_mut() {
            if let Some((included, at)) = self.copy_lines(file)? {
                if files.len() > INCLUDE_DEPTH {
                    return Err(at.limit("the depth of includes", INCLUDE_DEPTH));
                }
                files.push(self.open(&included)?);
            } else {
                files.pop();
            }
        }
        Ok(())
    }

    fn open(&mut self, part: &SourcePart) -> Result<File<'a>> {
        let text = &*self.arena.alloc_str(&normalise(part.text()));
        let name = &*self.arena.alloc_str(&part.name);
        let lexer = Lexer::new(name, text, self.arena);
        self.read_bytes(lexer.at, text.len() + BYTES_PER_FILE)?;
        if text.contains('\0') {
            return Err(lexer.at.error("this file holds zero bytes: it is not text, or is UTF-16 without a byte-order mark"));
        }
        Ok(File { name, folder: part.folder.clone(), text, lexer, open: Vec::new() })
    }

    /// Goes on to the file's end, or else to an `#include`, and gives what that names.
    fn copy_lines(&mut self, file: &mut File<'a>) -> Result<Option<(SourcePart, Position<'a>)>> {
        self.mark(file.lexer.at)?;
        while !file.lexer.is_done() {
            let (start, live) = (file.lexer.offset, file.is_live());
            let first = file.lexer.token()?;
            let fate = if first.text == "#" {
                self.directive(file)?
            } else if live && first.text == "_Pragma" {
                if spell(&file.lexer.line()?).replace(' ', "").starts_with("(\"once\")") {
                    self.include_once(file);
                }
                Fate::Copied
            } else {
                if first.kind != Kind::End {
                    file.lexer.skip_line()?;
                }
                if live { Fate::Copied } else { Fate::Blanked }
            };
            let line = &file.text[start..file.lexer.offset];
            match fate {
                Fate::Copied => self.output.push_str(line),
                Fate::Blanked => self.output.extend(line.matches('\n')),
                Fate::Marked => self.mark(file.lexer.at)?,
                Fate::Replaced(included) => return Ok(Some((included, first.at))),
            }
        }
        if let Some(unclosed) = file.open.last() {
            return Err(unclosed.at.error("this conditional has no `#endif`"));
        }
        // The last line may lack its newline, and may end in a backslash too.
        self.output.push_str("\n\n");
        Ok(None)
    }

    fn read_bytes(&mut self, at: Position, bytes: usize) -> Result<()> {
        self.bytes_read = self.bytes_read.saturating_add(bytes);
        if self.bytes_read > TEXT_BYTES {
            return Err(at.limit("the size in bytes of a program with its includes", TEXT_BYTES));
        }
        Ok(())
    }

    fn mark(&mut self, at: Position) -> Result<()> {
        _ = writeln!(self.output, "#line {} {}", at.line, quote(at.file));
        self.read_bytes(at, at.file.len())
    }

    fn directive(&mut self, file: &mut File<'a>) -> Result<Fate> {
        let line = file.lexer.line()?;
        let [word, operands @ ..] = line.as_slice() else { return Ok(Fate::Blanked) };
        let live = file.is_live();
        if word.text.trim_start_matches("el").starts_with("if") {
            let names = operands.iter().filter(|name| name.kind == Kind::Name);
            names.for_each(|name| self.macros.note(name.text, false));
        }
        match word.text {
            "if" | "ifdef" | "ifndef" => {
                let taken = live && self.holds(file, word, operands)?;
                let settled = taken || !live;
                file.open.push(Conditional { at: word.at, live: taken, settled, in_else: false });
            }
            "elif" | "elifdef" | "elifndef" | "else" | "endif" => {
                let misplaced = |why| word.at.error(format!("`#{}` {why}", word.text));
                let mut innermost = file.open.pop().ok_or_else(|| misplaced("has no `#if`"))?;
                if word.text != "endif" {
                    if innermost.in_else {
                        return Err(misplaced("comes after `#else`"));
                    }
                    innermost.in_else = word.text == "else";
                    innermost.live = !innermost.settled
                        && (innermost.in_else || self.holds(file, word, operands)?);
                    innermost.settled |= innermost.live;
                    file.open.push(innermost);
                }
            }
            _ if !live => {}
            "pragma" if spell(operands) == "once" => self.include_once(file),
            // Compilers differ in whether they show one, and some print it past the log.
            "warning" => {
                let (place, message) = (word.at.place(), spell(operands));
                _ = writeln!(self.warnings, "{place}: warning: {message}");
                self.read_bytes(word.at, word.at.file.len())?;
            }
            "define" | "undef" | "pragma" => {
                self.macros.follow(&line)?;
                return Ok(Fate::Copied);
            }
            "include" => return self.include(file, word, operands),
            "line" => {
                file.lexer.renumber(word, &self.macros.expand(operands)?)?;
                return Ok(Fate::Marked);
            }
            _ if word.kind == Kind::Number => {
                file.lexer.renumber(word, &line)?;
                return Ok(Fate::Marked);
            }
            "error" => return Err(word.at.error(format!("#error {}", spell(operands)))),
            other => return Err(word.at.error(format!("`#{other}` is not a directive"))),
        }
        Ok(Fate::Blanked)
    }

    fn include_once(&mut self, file: &File) {
        self.once.extend(file.folder.as_ref().and_then(|_| std::fs::canonicalize(file.name).ok()));
    }

    fn include(&mut self, from: &File, word: &Token<'a>, operands: &[Token<'a>]) -> Result<Fate> {
        let name = match header_name(operands) {
            Some(name) => name,
            None => header_name(&self.macros.expand(operands)?)
                .ok_or_else(|| word.at.error("`#include` needs \"a file\" or <a file>"))?,
        };
        let Some(path) = self.find(from, &name) else {
            if self.settings.cuda {
                self.mark(word.at)?;
                _ = writeln!(self.output, "#include <{name}>");
                return Ok(Fate::Marked);
            }
            let shown = |folder: &Path| format!("`{}`", folder.join(".").display());
            let folders: Vec<_> = self.folders(from).map(shown).collect();
            return Err(word.at.error(match folders.as_slice() {
                [] => format!("cannot find `{name}`: no include folder was given"),
                _ => format!("cannot find `{name}` in {}", folders.join(" or ")),
            }));
        };
        if !self.once.is_empty() && path.canonicalize().is_ok_and(|path| self.once.contains(&path))
        {
            return Ok(Fate::Blanked);
        }
        if path.metadata().is_ok_and(|file| file.len() > TEXT_BYTES as u64) {
            self.read_bytes(word.at, usize::MAX)?;
        }
        SourcePart::read(&path).map(Fate::Replaced).map_err(|cause| cause.at(word.at.place()))
    }

    fn folders<'s>(&'s self, from: &'s File) -> impl Iterator<Item = &'s Path> {
        from.folder.iter().chain(self.include_folders).map(PathBuf::as_path)
    }

    fn find(&self, from: &File, name: &str) -> Option<PathBuf> {
        let absolute = Some(PathBuf::from(name)).filter(|path| path.is_absolute());
        let candidates = self.folders(from).map(|folder| folder.join(name));
        absolute.into_iter().chain(candidates).find(|path| path.is_file())
    }

    /// Whether the condition of an `#if` or one of its kin is true.
    fn holds(&mut self, file: &File, word: &Token<'a>, operands: &[Token<'a>]) -> Result<bool> {
        if word.text.ends_with("def") {
            let name = operands.first().filter(|name| name.kind == Kind::Name);
            let error = || word.at.error(format!("`#{}` needs a macro's name", word.text));
            let defined = self.macros.is_defined(name.ok_or_else(error)?.text);
            return Ok(defined != word.text.ends_with("ndef"));
        }
        self.macros.in_condition = true;
        let expanded = self.macros.expand(operands)?;
        self.macros.in_condition = false;

        let mut tokens = Vec::new();
        let mut rest = expanded.as_slice();
        while let [token, after @ ..] = rest {
            rest = after;
            if token.kind != Kind::Name {
                tokens.push(*token);
                continue;
            }
            let truth = match token.text {
                "defined" => match operand(&mut rest) {
                    [name] if name.kind == Kind::Name => self.macros.is_defined(name.text),
                    _ => return Err(token.at.error("`defined` needs a macro's name")),
                },
                "__has_include" => {
                    let error = || token.at.error("`__has_include` needs a file's name");
                    self.find(file, &header_name(operand(&mut rest)).ok_or_else(error)?).is_some()
                }
                test if FEATURE_TESTS.contains(&test) => match operand(&mut rest) {
                    [name] if name.kind == Kind::Name => self.macros.has_feature(test, name.text),
                    _ => false,
                },
                name => name == "true",
            };
            tokens.push(token.replaced(Kind::Number, if truth { "1" } else { "0" }));
        }
        tokens.push(operands.last().unwrap_or(word).replaced(Kind::End, ""));
        Parser::new(tokens, self.settings, self.arena).directive_condition()
    }
}

/// Takes one token from `rest`, or those in a pair of brackets. It is empty if they are not closed.
fn operand<'t, 'a>(rest: &mut &'t [Token<'a>]) -> &'t [Token<'a>] {
    let bracketed = rest.first().is_some_and(|open| open.text == "(");
    let last = rest.iter().position(|token| !bracketed || token.text == ")");
    let (taken, after) = rest.split_at(last.map_or(0, |last| last + 1));
    *rest = after;
    match taken {
        [_, inner @ .., _] => inner,
        _ => taken,
    }
}

fn header_name(tokens: &[Token]) -> Option<String> {
    match tokens {
        [Token { kind: Kind::String, text, .. }, ..] => Some(text[1..text.len() - 1].to_owned()),
        [Token { text: "<", .. }, rest @ ..] => {
            Some(spell(&rest[..rest.iter().position(|token| token.text == ">")?]))
        }
        _ => None,
    }
}
