//! What symbols mean.

use std::sync::Arc;

use atomlane_core::{AtomType, Result};
use hashbrown::HashMap;
use parking_lot::RwLock;

use super::sketch::Sketch;
use crate::expr::Expr;
use crate::roles::{Role, Stored};

/// The type by which a dump tells the frame that an atom is in.
pub(super) const FRAME: &str = "AtomSpace";

/// What `define` has named.
pub type Definitions = HashMap<String, Arc<Meaning>>;

#[derive(Clone, Debug)]
pub enum Meaning {
    /// By name, since only its use tells whether a new type is of nodes or of links.
    Type(Arc<str>),
    Value(ValueType),
    Atom(Expr),
    Keyword(Keyword),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    Float,
    Float32,
    Bool,
    String,
    Link,
    Uniset,
    Queue,
    Void,
    DeviceVector,
    Random,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    Define,
    Skipped,
    Execute,
    GetValue,
    SetValue,
    TruthValue,
    AttentionValue,
    Alist,
    Cons,
}

impl Meaning {
    pub fn built_in(symbol: &str) -> Self {
        match symbol {
            "define" => Self::Keyword(Keyword::Define),
            "use-modules" | "setlocale" => Self::Keyword(Keyword::Skipped),
            "cog-execute!" => Self::Keyword(Keyword::Execute),
            "cog-value" => Self::Keyword(Keyword::GetValue),
            "cog-set-value!" => Self::Keyword(Keyword::SetValue),
            "stv" => Self::Keyword(Keyword::TruthValue),
            "av" => Self::Keyword(Keyword::AttentionValue),
            "alist" => Self::Keyword(Keyword::Alist),
            "cons" => Self::Keyword(Keyword::Cons),
            "FloatValue" => Self::Value(ValueType::Float),
            "Float32Value" => Self::Value(ValueType::Float32),
            "BoolValue" => Self::Value(ValueType::Bool),
            "StringValue" => Self::Value(ValueType::String),
            "LinkValue" => Self::Value(ValueType::Link),
            "UnisetValue" => Self::Value(ValueType::Uniset),
            "QueueValue" => Self::Value(ValueType::Queue),
            "VoidValue" => Self::Value(ValueType::Void),
            "OpenclFloatValue" => Self::Value(ValueType::DeviceVector),
            "RandomStream" => Self::Value(ValueType::Random),
            _ if symbol.starts_with(char::is_uppercase) => Self::Type(symbol.into()),
            _ => Self::Unknown,
        }
    }
}

/// The definitions that the threads reading one file share.
pub(super) struct Scope<'a> {
    earlier_files: &'a Definitions,
    /// Those of the pieces that have been accepted.
    this_file: RwLock<Definitions>,
    pub is_literal: bool,
}

/// How a piece depends on the definitions before it, and what it adds to them.
#[derive(Default)]
pub(super) struct Dependencies {
    assumed: Vec<(String, Option<Arc<Meaning>>)>,
    defined: Definitions,
}

impl<'a> Scope<'a> {
    pub fn new(earlier_files: &'a Definitions, is_literal: bool) -> Self {
        Self { earlier_files, this_file: RwLock::default(), is_literal }
    }

    /// Whether each symbol still means what a piece took it to mean.
    pub fn agrees_with(&self, piece: &Dependencies) -> bool {
        let known = self.this_file.read();
        piece.assumed.iter().all(|(symbol, assumed)| {
            known.get(symbol).map(Arc::as_ptr) == assumed.as_ref().map(Arc::as_ptr)
        })
    }

    pub fn accept(&self, piece: Dependencies) {
        self.this_file.write().extend(piece.defined);
    }

    pub fn into_definitions(self) -> Definitions {
        self.this_file.into_inner()
    }
}

/// The symbols of one piece, each looked up once, so that parsing an atom takes no lock.
pub(super) struct Symbols<'a> {
    scope: &'a Scope<'a>,
    by_name: HashMap<&'a str, SymbolId>,
    /// A cache of `by_name`.
    recent: Box<[Option<(Sketch<'a>, SymbolId)>; 256]>,
    symbols: Vec<Symbol<'a>>,
    pub dependencies: Dependencies,
}

#[derive(Clone, Copy)]
pub(super) struct SymbolId(usize);

pub(super) struct Symbol<'a> {
    pub name: &'a str,
    pub meaning: Meaning,
    /// Whether it is a type whose atoms are more than data when they are written.
    pub is_special: bool,
    node: Option<AtomType>,
    link: Option<AtomType>,
}

impl<'a> Symbols<'a> {
    pub fn new(scope: &'a Scope<'a>) -> Self {
        let (recent, dependencies) = (Box::new([None; 256]), Dependencies::default());
        Self { scope, by_name: HashMap::new(), recent, symbols: Vec::new(), dependencies }
    }

    #[inline(always)]
    pub fn find(&mut self, name: &'a str) -> SymbolId {
        let sketch = Sketch::of(name);
        match &self.recent[usize::from(sketch.slot())] {
            Some((known, id)) if *known == sketch => *id,
            _ => self.find_slowly(name),
        }
    }

    #[inline(never)]
    fn find_slowly(&mut self, name: &'a str) -> SymbolId {
        match self.by_name.get(name) {
            Some(&known) => self.remember(name, known),
            None => self.look_up(name),
        }
    }

    fn remember(&mut self, name: &'a str, id: SymbolId) -> SymbolId {
        let sketch = Sketch::of(name);
        self.recent[usize::from(sketch.slot())] = Some((sketch, id));
        id
    }

    #[cold]
    fn look_up(&mut self, name: &'a str) -> SymbolId {
        let assumed = self.scope.this_file.read().get(name).cloned();
        let meaning = match assumed.as_ref().or_else(|| self.scope.earlier_files.get(name)) {
            Some(defined) => Meaning::clone(defined),
            None => Meaning::built_in(name),
        };
        self.dependencies.assumed.push((name.to_owned(), assumed));
        self.insert(name, meaning)
    }

    pub fn define(&mut self, name: &'a str, meaning: Meaning) {
        self.dependencies.defined.insert(name.to_owned(), Arc::new(meaning.clone()));
        self.insert(name, meaning);
    }

    fn insert(&mut self, name: &'a str, meaning: Meaning) -> SymbolId {
        let id = SymbolId(self.symbols.len());
        let is_special = matches!(&meaning, Meaning::Type(name) if !self.scope.is_literal
            && (Role::of_link_named(name).stored != Stored::Data || **name == *FRAME));
        self.symbols.push(Symbol { name, meaning, is_special, node: None, link: None });
        self.by_name.insert(name, id);
        self.remember(name, id)
    }

    #[inline(always)]
    pub fn get(&self, id: SymbolId) -> &Symbol<'a> {
        &self.symbols[id.0]
    }

    #[inline(always)]
    pub fn node_type(&mut self, id: SymbolId) -> Result<AtomType> {
        let symbol = &mut self.symbols[id.0];
        match symbol.node {
            Some(known) => Ok(known),
            None => Ok(*symbol.node.insert(AtomType::node(symbol.type_name())?)),
        }
    }

    #[inline(always)]
    pub fn link_type(&mut self, id: SymbolId) -> Result<AtomType> {
        let symbol = &mut self.symbols[id.0];
        match symbol.link {
            Some(known) => Ok(known),
            None => Ok(*symbol.link.insert(AtomType::link(symbol.type_name())?)),
        }
    }
}

impl Symbol<'_> {
    /// The name of the type that it stands for, or else its own.
    pub fn type_name(&self) -> &str {
        match &self.meaning {
            Meaning::Type(name) => name,
            _ => self.name,
        }
    }
}
