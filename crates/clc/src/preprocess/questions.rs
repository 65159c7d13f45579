//! What only a device's own compiler knows: the macros that it defines by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use atomlane_core::{Error, Result};

/// What a compiler has said of each question: a macro's expansion, or `None` if it has no such macro.
///
/// A question is a name, or a call such as `__has_builtin(__builtin_clz)`.
pub type Answers = BTreeMap<String, Option<String>>;

/// The operators with which a condition asks about a compiler's features.
pub(super) const FEATURE_TESTS: [&str; 4] =
    ["__has_attribute", "__has_builtin", "__has_extension", "__has_feature"];

const START: &str = "atomlane answers:";

/// The names that a program's conditions test, and that it does not define itself.
#[derive(Debug, Default)]
pub struct Questions(pub(super) BTreeSet<String>);

impl Questions {
    /// The macros that [`literal`](Self::literal) needs before it.
    pub const PREAMBLE: &str =
        "#define ATOMLANE_QUOTED(x) #x\n#define ATOMLANE_EXPANDED(x) ATOMLANE_QUOTED(x)\n";

    /// A condition for `#if` that holds if the compiler defines any of the names.
    pub fn any_defined(&self) -> String {
        let names = self.0.iter().map(|question| question.split('(').next().unwrap_or_default());
        names.map(|name| format!("defined({name})")).collect::<Vec<_>>().join(" || ")
    }

    /// Lines of C, which a compiler's preprocessor makes into one string that [`read`](Self::read) takes.
    pub fn literal(&self) -> String {
        let mut text = format!("\"{START}\"\n");
        for question in &self.0 {
            _ = match question.split_once('(') {
                Some((test, _)) => {
                    writeln!(text, "#ifdef {test}\n#if {question}\n\"(1)\"\n#endif\n#endif")
                }
                // Compilers refuse to expand their operators without operands.
                None if ["__has_", "__is_", "__building_", "_Pragma"]
                    .iter()
                    .any(|stem| question.starts_with(stem)) =>
                {
                    writeln!(text, "#ifdef {question}\n\"({question})\"\n#endif")
                }
                // The brackets keep an expansion with commas in one argument.
                None => {
                    writeln!(text, "#ifdef {question}\nATOMLANE_EXPANDED(({question}))\n#endif")
                }
            };
            text += "\"\\n\"\n";
        }
        text
    }

    /// The answers in bytes that hold the string of [`literal`](Self::literal).
    pub fn read(&self, bytes: &[u8]) -> Result<Answers> {
        let text = String::from_utf8_lossy(bytes);
        let string = text.split_once(START).and_then(|(_, rest)| rest.split('\0').next());
        let lines: Vec<_> = string.unwrap_or_default().lines().collect();
        if lines.len() != self.0.len() {
            let code = "the answer is incomplete".to_owned();
            return Err(Error::Driver { call: "asking the compiler for its macros", code });
        }
        let expansion = |line: &str| Some(line.strip_prefix('(')?.strip_suffix(')')?.to_owned());
        Ok(self.0.iter().cloned().zip(lines.into_iter().map(expansion)).collect())
    }

    /// The answers of a compiler for which [`any_defined`](Self::any_defined) is false.
    pub fn all_undefined(&self) -> Answers {
        self.0.iter().map(|question| (question.clone(), None)).collect()
    }
}

/// The questions of one pass over a program.
pub(super) struct Inquiry<'a> {
    pub answers: &'a Answers,
    /// Those of branches that were not taken come along, which saves asking twice.
    pub open: Questions,
    /// Whether the pass depended on any of them.
    pub has_guessed: bool,
}

impl Inquiry<'_> {
    pub fn note(&mut self, question: &str, is_needed: bool) {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_()".contains(&byte);
        let is_ours = matches!(question, "defined" | "true" | "false" | "__has_include")
            || matches!(question, "__LINE__" | "__FILE__" | "__COUNTER__")
            || matches!(question, "__VA_ARGS__" | "__VA_OPT__");
        if !is_ours && question.bytes().all(is_plain) && !self.answers.contains_key(question) {
            self.open.0.insert(question.to_owned());
            self.has_guessed |= is_needed;
        }
    }
}
