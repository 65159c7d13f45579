//! What a variable's type admits: types, shapes, and how many children a glob takes.

use atomlane_atomese::expr::{Expr, with_stack};
use atomlane_core::{Atom, AtomType, Error, Result};
use atomlane_query::limits::{MAX_DEPTH, MAX_PARTS};
use atomlane_query::{Term, Variable};

use super::{Context, unsupported};

/// Reads declarations and signatures.
pub(super) struct Types<'a> {
    context: &'a mut dyn Context,
    /// The types that they name.
    pub named: Vec<AtomType>,
    parts: usize,
}

/// One of the things that a type admits.
enum Alternative {
    Exactly(AtomType),
    Under(String),
    Shape(AtomType, Term),
}

impl Alternative {
    fn admitted_by(&self, variable: Variable) -> Variable {
        match self {
            Self::Exactly(own) | Self::Shape(own, _) => variable.or_type(*own),
            Self::Under(ancestor) => variable.or_subtypes_of(ancestor),
        }
    }
}

fn variable_for<'a>(name: &str, all: impl IntoIterator<Item = &'a Alternative>) -> Variable {
    all.into_iter().fold(Variable::of_no_type(name), |so_far, more| more.admitted_by(so_far))
}

/// A term that matches what any of them admits.
fn term_for(alternatives: Vec<Alternative>) -> Term {
    let (mut name, mut plain, mut terms) = (String::new(), Vec::new(), Vec::new());
    for alternative in alternatives {
        match alternative {
            Alternative::Shape(_, shape) => {
                terms.push(shape);
                continue;
            }
            Alternative::Exactly(own) => name.extend([own.name(), " "]),
            Alternative::Under(ref ancestor) => name.extend([ancestor, "* "]),
        }
        plain.push(alternative);
    }
    if !plain.is_empty() || terms.is_empty() {
        terms.push(Term::Any(variable_for(&name, &plain)));
    }
    <[Term; 1]>::try_from(terms).map_or_else(Term::Choice, |[only]| only)
}

/// Whether an atom has a shape.
pub(super) fn has_shape(atom: &Atom, shape: &Term) -> bool {
    match shape {
        Term::Any(variable) | Term::Variable(variable) => variable.admits(atom.atom_type()),
        Term::Atom(own) | Term::Scope(own, _) => own == atom,
        Term::Choice(shapes) => shapes.iter().any(|shape| has_shape(atom, shape)),
        Term::Link(link, shapes) => {
            (*link, shapes.len()) == (atom.atom_type(), atom.children().len())
                && atom.children().iter().zip(shapes).all(|(own, shape)| has_shape(own, shape))
        }
    }
}

fn is_type(tree: &Expr) -> bool {
    tree.atom_type().is_some_and(|own| own.is_a("TypeNode") || own.is_a("TypeChoice"))
        || tree.head() == "SignatureLink"
}

/// The fewest and the most children, where a negative number is no bound.
fn interval(link: &Expr) -> Result<(u32, u32)> {
    let number = |bound: &Expr| match bound.atom()?.numbers()?[..] {
        [number] if number.fract() == 0.0 => Some(number),
        _ => None,
    };
    match Vec::from_iter(link.children().iter().map(number))[..] {
        [Some(least @ 0.0..), Some(most)] if most < 0.0 => Ok((least as u32, u32::MAX)),
        [Some(least @ 0.0..), Some(most)] if least <= most => Ok((least as u32, most as u32)),
        _ => Err(Error::Invalid(
            "Interval takes two whole numbers: the least, and the most or -1".to_owned(),
        )),
    }
}

impl<'a> Types<'a> {
    pub fn new(context: &'a mut dyn Context) -> Self {
        Self { context, named: Vec::new(), parts: 0 }
    }

    /// A variable of some types, and the shape that its atom must have if those do not say all.
    pub fn variable(
        &mut self,
        node: &Atom,
        types: Option<&Expr>,
    ) -> Result<(Variable, Option<Term>)> {
        let (name, is_glob) = (node.name().unwrap_or_default(), node.atom_type() == AtomType::GLOB);
        let types = types.map(|types| self.resolved(types, 0)).transpose()?;
        let parts = match &types {
            Some(both) if both.head() == "TypeIntersectionLink" => both.children(),
            other => other.as_slice(),
        };
        let (intervals, types): (Vec<_>, Vec<_>) =
            parts.iter().partition(|part| is_glob && part.head() == "IntervalLink");
        let (variable, shape) = match types[..] {
            [] => (Variable::new(name), None),
            _ => {
                let all = self.intersection(&types, 0)?;
                let is_shaped = all.iter().any(|own| matches!(own, Alternative::Shape(..)));
                (variable_for(name, &all), is_shaped.then(|| term_for(all)))
            }
        };
        if !is_glob {
            return Ok((variable, shape));
        }
        if shape.is_some() {
            return Err(unsupported("a Signature as a glob's type"));
        }
        let (mut least, mut most) = (u32::from(intervals.is_empty()), u32::MAX);
        for own in intervals {
            let own = interval(own)?;
            (least, most) = (least.max(own.0), most.min(own.1));
        }
        Ok((variable.glob(least..=most), None))
    }

    /// The term for a `Sign` or a `Signature`.
    pub fn wildcard(&mut self, tree: &Expr) -> Result<Term> {
        self.alternatives(tree, 0).map(term_for)
    }

    /// A type, or what it is the name of.
    fn resolved(&mut self, types: &Expr, depth: usize) -> Result<Expr> {
        self.parts += 1;
        match types.atom() {
            _ if depth > MAX_DEPTH => Err(Error::limit("the nesting depth of a query", MAX_DEPTH)),
            _ if self.parts > MAX_PARTS => {
                Err(Error::limit("the number of parts of a type", MAX_PARTS))
            }
            Some(name) if types.head() == "DefinedTypeNode" => {
                let body = self.context.definition(name)?;
                with_stack(|| self.resolved(&body, depth + 1))
            }
            _ => Ok(types.clone()),
        }
    }

    /// A type that nothing has named yet is made, since its atoms may come before the query runs.
    fn alternatives(&mut self, types: &Expr, depth: usize) -> Result<Vec<Alternative>> {
        let (types, below) = (self.resolved(types, depth)?, depth + 1);
        let name = types.atom().and_then(|atom| atom.name()).unwrap_or_default();
        let mut meant = || AtomType::meant_by(name).inspect(|meant| self.named.extend(meant));
        Ok(match (types.head(), types.children()) {
            ("TypeNode" | "SignNode", _) => Vec::from_iter(meant()?.map(Alternative::Exactly)),
            ("TypeInhNode", _) => {
                vec![Alternative::Under(meant()?.map_or(name, |known| known.name()).to_owned())]
            }
            ("TypeChoice", choices) => {
                let each = choices.iter().map(|choice| self.alternatives(choice, below));
                with_stack(|| each.collect::<Result<Vec<_>>>())?.into_iter().flatten().collect()
            }
            ("TypeIntersectionLink", all @ [_, ..]) => {
                self.intersection(&Vec::from_iter(all), below)?
            }
            ("SignatureLink", [inner]) if is_type(inner) => self.alternatives(inner, below)?,
            ("SignatureLink", [shape]) if let Some(own) = shape.atom_type() => {
                vec![Alternative::Shape(own, self.shape(shape, below)?)]
            }
            (other, _) => return Err(unsupported(&format!("{other} as a variable's type"))),
        })
    }

    fn intersection(&mut self, all: &[&Expr], depth: usize) -> Result<Vec<Alternative>> {
        if let [only] = all {
            return self.alternatives(only, depth);
        }
        let mut each = Vec::new();
        for types in all {
            let own = self.alternatives(types, depth)?;
            if own.iter().any(|own| matches!(own, Alternative::Shape(..))) {
                return Err(unsupported("a Signature in a TypeIntersectionLink"));
            }
            each.push(variable_for("", &own));
        }
        let common = AtomType::all().into_iter().filter(|&own| each.iter().all(|v| v.admits(own)));
        Ok(common.map(Alternative::Exactly).collect())
    }

    fn shape(&mut self, tree: &Expr, depth: usize) -> Result<Term> {
        match (tree.atom(), tree.atom_type()) {
            _ if is_type(tree) => self.alternatives(tree, depth).map(term_for),
            (_, Some(link)) if link.is_unordered() => {
                Err(Error::Invalid(format!("a Signature cannot hold a {link}, which is unordered")))
            }
            (Some(atom), _) if !tree.descendants().any(is_type) => Ok(atom.into()),
            (_, Some(link)) => {
                let children = self.resolved(tree, depth)?;
                let children = children.children().iter().map(|own| self.shape(own, depth + 1));
                Ok(Term::Link(link, with_stack(|| children.collect::<Result<_>>())?))
            }
            _ => Err(unsupported(&format!("{} where an atom belongs", tree.head()))),
        }
    }
}
