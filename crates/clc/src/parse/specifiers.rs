//! Reads the words of a declaration that come before its declarators.

use atomlane_core::{AddressSpace, ImageAccess, Result, Scalar};

use super::attributes::Attributes;
use super::constant::integer;
use super::types::Qualifiers;
use super::{Parser, Symbol, Type, TypeKind};
use crate::token::{Kind, Position};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Storage {
    Automatic,
    Typedef,
    Static,
    Extern,
}

#[derive(Clone, Copy)]
pub(crate) struct Specifiers<'a> {
    pub base: Type<'a>,
    /// Where the base type is named.
    pub at: Position<'a>,
    pub storage: Storage,
    pub kernel: bool,
    pub attributes: Attributes,
}

/// The words that combine to name an integer type, as in `unsigned long int`.
#[derive(Default)]
struct IntegerWords {
    bytes: Option<usize>,
    unsigned: bool,
}

impl<'a> Parser<'a> {
    /// Whether a type or a declaration starts `by` tokens ahead.
    pub fn sees_type(&self, by: usize) -> bool {
        let word = self.ahead(by).text;
        self.qualifier(word).is_some()
            || self.named_type(word).is_some()
            || storage(word).is_some()
            || matches!(word, "struct" | "union" | "enum" | "signed" | "unsigned")
            || matches!(word, "__typeof__" | "__typeof")
    }

    pub fn specifiers(&mut self) -> Result<Specifiers<'a>> {
        self.nested(Self::read_specifiers)
    }

    fn read_specifiers(&mut self) -> Result<Specifiers<'a>> {
        let mut at = self.peek().at;
        let (mut named, mut words) = (None, None::<IntegerWords>);
        let (mut qualifiers, mut attributes) = (Qualifiers::default(), Attributes::default());
        let (mut class, mut kernel, mut pipe) = (Storage::Automatic, false, false);
        loop {
            self.attributes(&mut attributes)?;
            let token = self.peek();
            let untyped = named.is_none() && words.is_none();
            match token.text {
                _ if token.kind != Kind::Name => break,
                word if let Some(more) = self.qualifier(word) => qualifiers = qualifiers.and(more),
                word if let Some(given) = storage(word) => {
                    class = if given == Storage::Automatic { class } else { given };
                }
                "kernel" | "__kernel" => kernel = true,
                "constexpr" if self.settings.cpp => qualifiers.constant = true,
                "pipe" if untyped && self.settings.version >= 200 => pipe = true,
                "signed" | "unsigned" | "char" | "short" | "int" | "long" if named.is_none() => {
                    let words = words.get_or_insert_default();
                    match token.text {
                        "unsigned" => words.unsigned = true,
                        "char" => words.bytes = Some(1),
                        "short" => words.bytes = Some(2),
                        "long" => words.bytes = Some(words.bytes.map_or(8, |_| 16)),
                        _ => {}
                    }
                }
                "double" if words.as_ref().is_some_and(|words| words.bytes == Some(8)) => {
                    named = Some(TypeKind::Opaque("long double").into());
                }
                _ if !untyped => break,
                _ => {
                    at = token.at;
                    named = Some(self.type_specifier()?);
                    continue;
                }
            }
            self.take();
        }
        let base = match (named, words) {
            _ if pipe => TypeKind::Opaque("pipe").into(),
            (Some(named), _) => named,
            // OpenCL reserves it, and compilers give it 64 or 128 bits.
            (None, Some(IntegerWords { bytes: Some(16), .. })) => {
                TypeKind::Opaque("long long").into()
            }
            (None, Some(words)) => integer(words.bytes.unwrap_or(4), !words.unsigned).into(),
            (None, None) => return Err(self.peek().unexpected("a type")),
        };
        let base = self.qualified(attributes.reshape(base), qualifiers);
        Ok(Specifiers { base, at, storage: class, kernel, attributes })
    }

    fn type_specifier(&mut self) -> Result<Type<'a>> {
        let word = self.take();
        match word.text {
            "struct" | "union" => self.record(word),
            "class" if self.settings.cpp => self.record(word),
            "enum" => self.enumeration(),
            "__typeof__" | "__typeof" => self.type_of_operand(),
            name if self.settings.cpp && (self.sees("<") || self.sees(":")) => {
                self.skip_cpp_name()?;
                Ok(TypeKind::Opaque(name).into())
            }
            // A driver may know types that this crate does not.
            name => Ok(self.named_type(name).unwrap_or(TypeKind::Opaque(name).into())),
        }
    }

    /// Passes the rest of a name such as `a::b<c, d>::e`.
    fn skip_cpp_name(&mut self) -> Result<()> {
        let mut depth = 0;
        loop {
            match self.peek().text {
                "<" => depth += 1,
                ">" | ">>" if depth > 0 => depth -= self.peek().text.len() as isize,
                ":" if self.ahead(1).text == ":" => self.next += 2,
                _ if depth <= 0 => return Ok(()),
                ";" | "" => return Err(self.peek().unexpected("`>`")),
                _ => {}
            }
            self.skip()?;
        }
    }

    pub fn named_type(&self, name: &str) -> Option<Type<'a>> {
        match (self.symbols.get(name), name) {
            (Some(Symbol::Typedef(named)), _) => Some(named),
            (Some(_), _) => None,
            (None, "void") => Some(TypeKind::Void.into()),
            (None, "bool" | "_Bool") => Some(TypeKind::Bool.into()),
            (None, "size_t" | "uintptr_t") => Some(self.pointer_sized(false).into()),
            (None, "ptrdiff_t" | "intptr_t") => Some(self.pointer_sized(true).into()),
            (None, "cl_mem_fence_flags") => Some(Scalar::U32.into()),
            (None, _) => match name.strip_prefix("atomic_") {
                Some(held @ ("int" | "uint" | "long" | "ulong" | "float" | "double"))
                    if self.settings.version >= 200 =>
                {
                    Type::numbers_named(held)
                }
                _ => Type::numbers_named(name)
                    .or_else(|| self.tags.get(name).filter(|_| self.settings.cpp)),
            },
        }
    }

    pub(super) fn qualifier(&self, word: &str) -> Option<Qualifiers> {
        let mut found = Qualifiers::default();
        let bare = word.strip_prefix("__").map_or(word, |bare| bare.trim_end_matches("__"));
        match bare {
            "const" => found.constant = true,
            "volatile" => found.volatile = true,
            "restrict" => found.restrict = true,
            "global" => found.space = Some(AddressSpace::Global),
            "local" => found.space = Some(AddressSpace::Local),
            "constant" => found.space = Some(AddressSpace::Constant),
            "read_only" => found.access = Some(ImageAccess::ReadOnly),
            "write_only" => found.access = Some(ImageAccess::WriteOnly),
            "read_write" => found.access = Some(ImageAccess::ReadWrite),
            "private" => {}
            "generic" if self.settings.version >= 200 => {}
            _ => return None,
        }
        Some(found)
    }
}

fn storage(word: &str) -> Option<Storage> {
    match word {
        "typedef" => Some(Storage::Typedef),
        "static" => Some(Storage::Static),
        "extern" => Some(Storage::Extern),
        "inline" | "__inline" | "__inline__" | "register" | "__extension__" => {
            Some(Storage::Automatic)
        }
        _ => None,
    }
}
