//! The body of a definition, with the values that it sets when it is executed.
//!
//! Its atom does not show them, and two rules may share a rewrite's atom and give it different ones.
//! So the body's text is a value of the definition, where dumps and snapshots keep it too.

use std::fmt::{self, Display, Formatter};
use std::sync::LazyLock;

use atomlane_core::scopes::canonical;
use atomlane_core::{Atom, AtomType, Result, Value};

use crate::Atomese;
use crate::expr::{Assignment, Expr, with_stack};
use crate::print::Quoted;
use crate::read::parse_tree;
use crate::roles::unsupported;

pub static KEY: LazyLock<Atom> = LazyLock::new(|| {
    Atom::node(AtomType::PREDICATE, "*-WrittenBody-*").expect("any short name suits a predicate")
});

/// A tree of atoms, and whether a link above it defers values. The others were set as it was read.
struct Written<'t>(&'t Expr, bool);

impl Display for Written<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(tree, is_deferred) = *self;
        write!(f, "({}", tree.head())?;
        if let Some(name) = tree.atom().and_then(Atom::name) {
            write!(f, " {}", Quoted(name))?;
        }
        for child in tree.children() {
            with_stack(|| write!(f, " {}", Written(child, is_deferred || tree.defers_values())))?;
        }
        for (key, value) in tree.values().iter().filter(|_| is_deferred) {
            match value {
                Some(value) => write!(f, " (alist (cons {} {:#}))", Atomese(key), Atomese(value)),
                None => write!(f, " (alist (cons {} #f))", Atomese(key)),
            }?;
        }
        f.write_str(")")
    }
}

/// The value that a `Define` or a `Pipe` needs, if its body sets any.
pub(crate) fn note_of(definition: &Expr) -> Result<Option<Assignment>> {
    let [_, body] = definition.children() else { return Ok(None) };
    if !body.valued_parts().iter().any(|&(_, is_deferred)| is_deferred) {
        return Ok(None);
    } else if body.is_deferred() {
        return Err(unsupported("a definition with both a value to set and the result of a form"));
    }
    Ok(Some((KEY.clone(), Some(Value::String(vec![Written(body, false).to_string()])))))
}

/// A stored body as it was written, given its definition's value under [`KEY`]. Text of any other
/// atom is passed over.
pub fn restored(body: &Atom, note: Option<&Value>) -> Result<Expr> {
    if let Some(Value::String(texts)) = note
        && let Some(Ok(tree)) = texts.first().map(|text| parse_tree(text))
        && tree.atom().map(canonical).transpose()? == Some(canonical(body)?)
    {
        return Ok(tree);
    }
    Ok(Expr::from_atom(body))
}
