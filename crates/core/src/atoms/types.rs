//! The open set of atom types: OpenCog's, and any other that a program or a file names.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use hashbrown::HashMap;
use parking_lot::RwLock;

use crate::{Error, Result};

/// A heading, then a row for each built-in type: name, short name, parents, kind, unordered.
const BUILT_IN: &str = include_str!("atom-types.tsv");

const LINK: u16 = 1 << 15;
const UNORDERED: u16 = 1 << 14;
const MOST_TYPES: usize = 1 << 14;

/// The type of an atom, such as `ConceptNode` or `ListLink`.
///
/// The set of types is open and shared by the whole process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AtomType(u16);

/// Any type by name: an atom's, a value's, or a marker that others inherit from.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct NamedType {
    pub name: &'static str,
    pub short_name: &'static str,
    pub atom_type: Option<AtomType>,
}

impl NamedType {
    /// Every type that is built in or has been named so far.
    pub fn all() -> Vec<Self> {
        TYPES.read().rows.iter().map(Row::named).collect()
    }

    /// The known type of a long name, or of a built-in short name.
    pub fn find(name: &str) -> Option<Self> {
        let types = TYPES.read();
        types.by_name.get(name).map(|&row| types.rows[row].named())
    }

    /// Whether it is, or inherits from, the type with the long name `ancestor`.
    pub fn is_a(self, ancestor: &str) -> bool {
        let types = TYPES.read();
        types.by_name.get(self.name).is_some_and(|&row| types.inherits(row, ancestor))
    }
}

impl Row {
    fn named(&self) -> NamedType {
        NamedType { name: self.name, short_name: self.short_name, atom_type: self.atom_type }
    }
}

struct Row {
    name: &'static str,
    short_name: &'static str,
    parents: &'static str,
    /// `None` for value types and markers, which no atom has.
    atom_type: Option<AtomType>,
}

struct Types {
    rows: Vec<Row>,
    /// Long names, and the short names of built-in types.
    by_name: HashMap<&'static str, usize>,
    built_in: usize,
}

static TYPES: LazyLock<RwLock<Types>> = LazyLock::new(|| RwLock::new(Types::built_in()));

macro_rules! constants {
    ($flags:expr; $($constant:ident $name:literal),*) => {$(
        #[doc = concat!("`", $name, "`.")]
        pub const $constant: Self = Self(row_of($name) | $flags);
    )*};
}

impl AtomType {
    constants!(0; CONCEPT "ConceptNode", PREDICATE "PredicateNode", NUMBER "NumberNode");
    constants!(0; ITEM "ItemNode", TYPE "TypeNode", VARIABLE "VariableNode");
    constants!(0; TYPE_INH "TypeInhNode", TYPE_CO_INH "TypeCoInhNode");
    constants!(LINK; LIST "ListLink", MEMBER "MemberLink", INHERITANCE "InheritanceLink");
    constants!(0; GLOB "GlobNode", ATOM_SPACE "AtomSpace");
    constants!(LINK; EVALUATION "EvaluationLink", EDGE "EdgeLink", STATE "StateLink");
    constants!(LINK | UNORDERED; SET "SetLink", SIMILARITY "SimilarityLink");
    constants!(LINK | UNORDERED; UNORDERED "UnorderedLink");

    /// The node type of this long or short name. A new name makes a new type: `Gene` is `GeneNode`.
    pub fn node(name: &str) -> Result<Self> {
        Self::named(name, false)
    }

    /// The link type of this long or short name. A new name makes a new ordered type.
    pub fn link(name: &str) -> Result<Self> {
        Self::named(name, true)
    }

    /// The type that a `TypeNode` of this name stands for, or `None` for a value's type or a marker,
    /// which no atom has. A new name makes a new type, unless it looks like a slip for a known one.
    pub fn meant_by(name: &str) -> Result<Option<Self>> {
        let name = long_name(name);
        let types = TYPES.read();
        if let Some(&row) = types.by_name.get(&*name) {
            return Ok(types.rows[row].atom_type);
        }
        let stem = name.strip_suffix("Node").unwrap_or(&name);
        let spellings = ["", "Node", "Link"].map(|suffix| [stem, suffix].concat());
        if let Some(known) = resembled(&types.rows, &spellings) {
            return Err(Error::Invalid(format!(
                "no type is known as `{stem}`; for {known}, write that in full and in that letter case"
            )));
        }
        drop(types);
        Self::named(&name, name.ends_with("Link")).map(Some)
    }

    fn named(name: &str, is_link: bool) -> Result<Self> {
        let known = TYPES.read().find(name, is_link)?;
        known.map_or_else(|| TYPES.write().add(name, is_link), Ok)
    }

    /// Every type that is built in or has been named so far.
    pub fn all() -> Vec<Self> {
        TYPES.read().rows.iter().filter_map(|row| row.atom_type).collect()
    }

    /// Its long name.
    pub fn name(self) -> &'static str {
        TYPES.read().rows[self.row()].name
    }

    /// The name that OpenCog prints, such as `Concept`.
    pub fn short_name(self) -> &'static str {
        TYPES.read().rows[self.row()].short_name
    }

    /// Whether its atoms hold other atoms and not a name.
    pub const fn is_link(self) -> bool {
        self.0 & LINK != 0
    }

    /// Whether it is a link type whose children compare in any order.
    pub const fn is_unordered(self) -> bool {
        self.0 & UNORDERED != 0
    }

    /// Whether it is, or inherits from, the type or marker with the long name `ancestor`.
    pub fn is_a(self, ancestor: &str) -> bool {
        TYPES.read().inherits(self.row(), ancestor)
    }

    /// Whether it is one of OpenCog's, and not one that a program or a file has named.
    pub fn is_built_in(self) -> bool {
        self.row() < TYPES.read().built_in
    }

    /// The number that stands for it in a table, which holds within this process only.
    pub const fn code(self) -> u16 {
        self.0
    }

    /// The inverse of [`code`](Self::code), for codes that came from it.
    pub(crate) const fn from_code(code: u16) -> Self {
        Self(code)
    }

    fn row(self) -> usize {
        usize::from(self.0) % MOST_TYPES
    }
}

/// The long name of any type, as a `TypeNode` holds it. An unknown short name means a node type.
pub(crate) fn long_name(name: &str) -> Cow<'_, str> {
    let types = TYPES.read();
    match types.by_name.get(name) {
        Some(&row) => types.rows[row].name.into(),
        None if ["Node", "Link", "Value"].iter().any(|suffix| name.ends_with(suffix))
            || check_spelling(name).is_err() =>
        {
            name.into()
        }
        None => format!("{name}Node").into(),
    }
}

impl Types {
    fn built_in() -> Self {
        let mut types = Self { rows: Vec::new(), by_name: HashMap::new(), built_in: 0 };
        for (row, line) in BUILT_IN.lines().skip(1).enumerate() {
            let mut fields = line.split('\t');
            let [name, short, parents, kind, unordered] =
                std::array::from_fn(|_| fields.next().unwrap_or_default());
            let flags = match (kind, unordered) {
                ("node", _) => Some(0),
                // A dump whose frames were flattened has their names as atoms.
                ("frame", _) if name == "AtomSpace" => Some(0),
                ("link", "yes") => Some(LINK | UNORDERED),
                ("link", _) => Some(LINK),
                _ => None,
            };
            types.rows.push(Row {
                name,
                short_name: short,
                parents,
                atom_type: flags.map(|flags| AtomType(row as u16 | flags)),
            });
            // `Tag` is short for two types, and means the later one.
            types.by_name.extend([(name, row), (short, row)]);
        }
        types.built_in = types.rows.len();
        types
    }

    fn find(&self, name: &str, is_link: bool) -> Result<Option<AtomType>> {
        if name.is_empty() {
            // With its suffix it would pass for the type `Node` or `Link`.
            return Ok(None);
        }
        let row = |name: &str| self.by_name.get(name).map(|&row| &self.rows[row]);
        let fits = |row: &Row| row.atom_type.filter(|found| found.is_link() == is_link);
        let exact = row(name);
        let found =
            exact.and_then(fits).or_else(|| row(&with_suffix(name, is_link)).and_then(fits));
        match (found, exact) {
            (None, Some(other)) => Err(wrong_kind(other.name, is_link)),
            _ => Ok(found),
        }
    }

    fn add(&mut self, name: &str, is_link: bool) -> Result<AtomType> {
        if let Some(added_meanwhile) = self.find(name, is_link)? {
            return Ok(added_meanwhile);
        }
        check_spelling(name)?;
        if name.ends_with(suffix(!is_link)) {
            return Err(wrong_kind(name, is_link));
        }
        let long = with_suffix(name, is_link);
        if let Some(known) = resembled(&self.rows[..self.built_in], &[name, &long]) {
            return Err(Error::Invalid(format!(
                "`{name}` differs from the type {known} only in letter case"
            )));
        }
        let row = self.rows.len();
        if row == MOST_TYPES {
            return Err(Error::limit("the number of atom types", MOST_TYPES));
        }
        let added = AtomType(row as u16 | if is_link { LINK } else { 0 });
        let name: &str = long.into_owned().leak();
        self.rows.push(Row {
            name,
            short_name: &name[..name.len() - suffix(is_link).len()],
            parents: if is_link { "OrderedLink" } else { "Node" },
            atom_type: Some(added),
        });
        self.by_name.insert(name, row);
        Ok(added)
    }

    fn inherits(&self, row: usize, ancestor: &str) -> bool {
        let Row { name, parents, .. } = self.rows[row];
        name == ancestor
            || parents
                .split(',')
                .filter_map(|parent| self.by_name.get(parent))
                .any(|&parent| self.inherits(parent, ancestor))
    }
}

/// The first type whose name is one of some spellings, in any letter case.
fn resembled(rows: &[Row], spellings: &[impl AsRef<str>]) -> Option<&'static str> {
    let mut names = rows.iter().map(|row| row.name);
    names.find(|name| spellings.iter().any(|spelling| name.eq_ignore_ascii_case(spelling.as_ref())))
}

fn suffix(is_link: bool) -> &'static str {
    if is_link { "Link" } else { "Node" }
}

fn with_suffix(name: &str, is_link: bool) -> Cow<'_, str> {
    if name.ends_with(suffix(is_link)) {
        name.into()
    } else {
        [name, suffix(is_link)].concat().into()
    }
}

fn wrong_kind(name: &str, is_link: bool) -> Error {
    let wanted = if is_link {
        "link type, so it cannot hold atoms"
    } else {
        "node type, so it cannot hold a name"
    };
    Error::Invalid(format!("{name} is not a {wanted}"))
}

fn check_spelling(name: &str) -> Result<()> {
    const LONGEST: usize = 256;
    // A dump has the long name, and must load if the short one did.
    let short = name.strip_suffix("Node").or(name.strip_suffix("Link")).unwrap_or(name);
    if short.len() > LONGEST {
        return Err(Error::limit("the length of a type's name", LONGEST));
    }
    if name.starts_with(char::is_uppercase)
        && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
    {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "`{name}` is not a type's name, which is a capital followed by letters, digits, `_` or `-`"
    )))
}

/// The row of a built-in type, found while compiling.
const fn row_of(name: &str) -> u16 {
    let (table, name) = (BUILT_IN.as_bytes(), name.as_bytes());
    let (mut at, mut row) = (0, 0);
    loop {
        while table[at] != b'\n' {
            at += 1;
        }
        at += 1;
        let mut matched = 0;
        while matched < name.len() && table[at + matched] == name[matched] {
            matched += 1;
        }
        if matched == name.len() && table[at + matched] == b'\t' {
            return row;
        }
        row += 1;
    }
}

/// By name, since codes depend on the order in which new types were met.
impl Ord for AtomType {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { self.name().cmp(other.name()) }
    }
}

impl PartialOrd for AtomType {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for AtomType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for AtomType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constants_agree_with_the_table() {
        use AtomType as T;
        for node in [
            T::CONCEPT,
            T::PREDICATE,
            T::NUMBER,
            T::ITEM,
            T::TYPE,
            T::TYPE_INH,
            T::TYPE_CO_INH,
            T::VARIABLE,
        ] {
            assert_eq!(T::node(node.name()).unwrap(), node);
        }
        for link in
            [T::LIST, T::MEMBER, T::INHERITANCE, T::EVALUATION, T::EDGE, T::SET, T::SIMILARITY]
        {
            assert_eq!(T::link(link.name()).unwrap(), link);
        }
        assert_eq!(T::node("Concept").unwrap().name(), "ConceptNode");
    }

    #[test]
    fn new_names_make_new_types() {
        let gene = AtomType::node("Gene").unwrap();
        assert_eq!((gene.name(), AtomType::node("GeneNode").unwrap()), ("GeneNode", gene));
        assert!(gene.is_a("Node") && gene.is_a("Atom") && !gene.is_a("Link"));
        assert_eq!(AtomType::link("Gene").unwrap().name(), "GeneLink");
        assert_eq!(AtomType::link("Tag").unwrap().name(), "TagLink");
    }

    #[test]
    fn a_name_of_the_wrong_kind_or_case_is_refused() {
        for name in [
            "List",
            "ListLink",
            "FloatValue",
            "NovelLink",
            "Conceptnode",
            "CONCEPT",
            "lower",
            "Two words",
            "",
        ] {
            assert!(AtomType::node(name).is_err(), "{name}");
        }
        assert!(AtomType::link("Concept").is_err());
    }

    #[test]
    fn type_names_are_made_long() {
        for (short, long) in [
            ("Concept", "ConceptNode"),
            ("Tag", "TagLink"),
            ("FloatValue", "FloatValue"),
            ("Enzyme", "EnzymeNode"),
            ("Atom", "Atom"),
        ] {
            assert_eq!(long_name(short), long);
        }
    }
}
