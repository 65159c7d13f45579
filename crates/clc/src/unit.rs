//! A preprocessed program.

use atomlane_core::{Error, Result, Signature, Source};
use bumpalo::Bump;

use crate::parse::Parser;
use crate::preprocess::{Answers, Questions, Resolved, expand, resolve};
use crate::target::Settings;
use crate::token::{Kind, unquote};
use crate::tree::Program;
use crate::{Dialect, Fault, Fusion, Target, cpp, fusion, signature};

/// Enough for the parser at [`limits::NESTING`](crate::limits::NESTING) in a debug build.
const PARSER_STACK_BYTES: usize = 32 << 20;

/// A program with its includes inlined and its conditionals resolved.
#[derive(Clone, Debug)]
pub struct Unit {
    name: String,
    text: String,
    warnings: String,
    settings: Settings,
}

/// Follows the directives of `source` as `target`'s compiler would. Its parts make one unit.
///
/// `-cl-std=` and `-cl-fast-relaxed-math` among its options change the predefined macros.
///
/// In CUDA C++ only [`Target::macros`] are predefined, and an include that is not found is left
/// for the compiler, which has the toolkit's headers.
pub fn preprocess(source: &Source, target: &Target) -> Result<Unit> {
    let settings = Settings::new(source, target)?;
    let Resolved { text, warnings } = resolve(source, &settings, None)?;
    Ok(Unit { name: source.name(), text, warnings, settings })
}

/// As [`preprocess`], for a compiler that can be asked which macros it defines by itself.
///
/// `ask` is called only if a condition tests a name that is neither the program's own nor among
/// `answers`, to which what it gives is added.
pub fn preprocess_asking(
    source: &Source,
    target: &Target,
    answers: &mut Answers,
    mut ask: impl FnMut(&Questions) -> Result<Answers>,
) -> Result<Unit> {
    let settings = Settings::new(source, target)?;
    let Resolved { text, warnings } = resolve(source, &settings, Some((answers, &mut ask)))?;
    Ok(Unit { name: source.name(), text, warnings, settings })
}

impl Unit {
    /// The text for a driver to compile and for a cache to hash.
    ///
    /// It needs no other file and no `-D` option. Macros are left unexpanded, and `#line` markers
    /// keep the driver's messages at the user's files, lines and columns.
    pub fn driver_text(&self) -> &str {
        &self.text
    }

    /// A build's whole log: the program's `#warning`s, which no compiler sees, then `compiler_log`.
    pub fn log(&self, compiler_log: &str) -> String {
        format!("{}{compiler_log}", self.warnings).trim_end().to_owned()
    }

    /// The user's file and line behind a line of [`driver_text`](Self::driver_text), for a driver
    /// whose messages ignore the markers.
    pub fn origin_of(&self, line: usize) -> Option<(String, usize)> {
        let above = self.text.lines().take(line.checked_sub(1)?).enumerate();
        let markers = above.filter_map(|(index, text)| {
            let (number, file) = text.strip_prefix("#line ")?.split_once(' ')?;
            let is_quoted = file.len() > 1 && file.starts_with('"') && file.ends_with('"');
            is_quoted.then_some((index, number.parse::<usize>().ok()?, file))
        });
        let (index, number, file) = markers.last()?;
        let file = String::from_utf8_lossy(&unquote(file)).into_owned();
        Some((file, number.saturating_add(line - index - 2)))
    }

    /// The signature of each kernel that is defined, in source order.
    ///
    /// Call it before a driver sees the text, since it is what enforces the limit on macros.
    pub fn signatures(&self) -> Result<Vec<Signature>> {
        self.parse(signature::read)
    }

    /// Gives `emit` the program's typed tree, on a stack that is deep enough to walk it.
    ///
    /// A mistake in the program is an [`Error::Build`], as a driver's would be. What cannot be
    /// translated faithfully refuses only the kernels that reach it.
    pub fn with_tree<T: Send>(&self, emit: impl FnOnce(Program) -> Result<T> + Send) -> Result<T> {
        self.parse(|parser| emit(parser.program()?)).map_err(|error| match error.unplaced() {
            Error::Syntax(_) => Error::Build { program: self.name.clone(), log: error.to_string() },
            _ => error,
        })
    }

    /// The program as C++. [`Dialect`] says how to compile it and launch its kernels.
    ///
    /// Preprocess it for [`Target::translated`].
    pub fn translate(&self, dialect: Dialect) -> Result<String> {
        self.translation(dialect).map(|translation| translation.text)
    }

    /// Why [`translate`](Self::translate) leaves a kernel out, if it does. It translates again.
    pub fn refusal(&self, dialect: Dialect, kernel: &str) -> Option<Error> {
        self.translation(dialect).map_or_else(Some, |mut all| all.refusals.remove(kernel))
    }

    /// The error for what a checked kernel of this program reported.
    pub fn explain(&self, kernel: &str, fault: &Fault) -> Error {
        self.with_tree(|program| cpp::explain(&program, kernel, fault))
            .unwrap_or_else(|error| error)
    }

    fn translation(&self, dialect: Dialect) -> Result<cpp::Translation> {
        if self.settings.pointer_bytes != 8 {
            return Err(Error::Unsupported("C++ is written only for 64-bit pointers".into()));
        }
        self.with_tree(|program| cpp::translate(&program, dialect, self.settings.checked))
    }

    /// What a cache should know it by: its text, and a hash of this crate's own source, on which
    /// its signatures and its translation depend.
    pub fn identity(&self) -> String {
        let (revision, checked) = (env!("ATOMLANE_CLC_REVISION"), self.settings.checked);
        format!("{revision} {checked}\n{}{}", self.warnings, self.driver_text())
    }

    /// The program's tokens once its macros are expanded, without pragmas.
    pub fn tokens(&self) -> Result<Vec<String>> {
        let arena = Bump::new();
        let tokens = expand(&self.text, &self.settings, &arena, None)?;
        let code = tokens.iter().filter(|token| !matches!(token.kind, Kind::Pragma | Kind::End));
        Ok(code.map(|token| token.text.to_owned()).collect())
    }

    /// The same program for a driver that would fuse products across statements, or inside `dot`
    /// and `cross`. Contraction is off in its text, and its lines keep their origins.
    ///
    /// It is `None` if the text can stay as it is.
    pub fn with_fusion(&self, fusion: Fusion) -> Result<Option<Self>> {
        if !fusion::may_matter(&self.text, &self.settings) {
            return Ok(None);
        }
        let text = on_deep_stack(|| fusion::settle(&self.text, &self.settings, fusion))?;
        Ok(text.map(|text| Self { text, ..self.clone() }))
    }

    fn parse<T: Send>(&self, read: impl FnOnce(Parser) -> Result<T> + Send) -> Result<T> {
        on_deep_stack(|| {
            let arena = Bump::new();
            let tokens = expand(&self.text, &self.settings, &arena, None)?;
            read(Parser::new(tokens, &self.settings, &arena))
        })
    }
}

/// Runs `work` on a thread of its own, so that deep nesting does not need the caller's stack.
fn on_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(PARSER_STACK_BYTES)
            .spawn_scoped(scope, work)
            .map_err(|cause| Error::Unsupported(format!("cannot start a thread: {cause}")))?
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
