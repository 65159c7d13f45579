//! Reads declarators: the names, stars, brackets and parameter lists that follow a base type.

use atomlane_core::Result;

use super::attributes::Attributes;
use super::lower::{is_left_out, refusal, unknown};
use super::specifiers::Specifiers;
use super::types::Qualifiers;
use super::{Parser, Symbol, Type, TypeKind};
use crate::token::{Kind, Position, Token};

/// One thing that a declaration declares.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Declared<'a> {
    /// Empty if it has none.
    pub name: &'a str,
    pub at: Position<'a>,
    pub of: Type<'a>,
    pub attributes: Attributes,
}

/// One step from a base type towards the declared one.
enum Derivation<'a> {
    Pointer(Qualifiers),
    Array(Option<usize>, Qualifiers),
    Function(&'a [Declared<'a>]),
}

impl<'a> Parser<'a> {
    /// Reads a type with no name, as in a cast.
    pub fn type_name(&mut self) -> Result<Type<'a>> {
        let specifiers = self.specifiers()?;
        match self.declarator(&specifiers)? {
            Declared { name: "", of, .. } => Ok(of),
            named => Err(named.at.error(format!("expected `)`, found `{}`", named.name))),
        }
    }

    pub fn declarator(&mut self, specifiers: &Specifiers<'a>) -> Result<Declared<'a>> {
        self.declarator_of(specifiers, false)
    }

    pub fn define_type(&mut self, declared: &Declared<'a>) {
        let mut named = declared.of;
        named.align = declared.attributes.align.or(named.align);
        if let TypeKind::Record(index) = named.kind {
            self.records[index].name.get_or_insert(declared.name);
        }
        self.symbols.insert(declared.name, Symbol::Typedef(named));
    }

    fn declarator_of(
        &mut self,
        specifiers: &Specifiers<'a>,
        is_param: bool,
    ) -> Result<Declared<'a>> {
        let Specifiers { base, attributes, .. } = *specifiers;
        let mut declared = Declared { name: "", at: self.peek().at, of: base, attributes };
        let derivations = self.derivations(&mut declared, is_param)?;
        let mut of = declared.attributes.reshape(base);
        if let TypeKind::Opaque(name) = of.kind
            && self.out.is_building
            && !is_left_out(name)
        {
            return Err(unknown(name, specifiers.at));
        }
        let count = derivations.len();
        for (index, derivation) in derivations.into_iter().enumerate() {
            let inner = self.arena.alloc(of);
            of = self.shallow(match derivation {
                Derivation::Array(_, qualifiers) if is_param && index + 1 == count => {
                    self.qualified(self.pointer_to(of), qualifiers)
                }
                Derivation::Pointer(qualifiers) => self.qualified(self.pointer_to(of), qualifiers),
                Derivation::Array(length, _) => TypeKind::Array(inner, length).into(),
                Derivation::Function(params) => TypeKind::Function(inner, params).into(),
            })?;
        }
        if let (true, TypeKind::Array(element, _)) = (is_param, of.kind) {
            of = TypeKind::Pointer(element).into();
        }
        Ok(Declared { of, ..declared })
    }

    /// The steps of a declarator, in the order that they apply to the base type.
    fn derivations(
        &mut self,
        declared: &mut Declared<'a>,
        is_param: bool,
    ) -> Result<Vec<Derivation<'a>>> {
        let mut steps = Vec::new();
        self.attributes(&mut declared.attributes)?;
        while self.eat("*") || self.settings.cpp && self.eat("&") {
            steps.push(Derivation::Pointer(self.qualifiers(&mut declared.attributes)?));
        }
        if self.sees("^") && self.out.is_building {
            return Err(refusal("a block", self.peek().at));
        }
        let mut inner = Vec::new();
        if self.peek().kind == Kind::Name {
            Token { text: declared.name, at: declared.at, .. } = self.take();
        } else if self.sees("(") && self.ahead(1).text != ")" && !self.sees_type(1) {
            self.take();
            inner = self.nested(|parser| parser.derivations(declared, is_param))?;
            self.expect(")")?;
        }
        let pointers = steps.len();
        loop {
            self.attributes(&mut declared.attributes)?;
            if self.eat("[") {
                self.eat("static");
                let qualifiers = self.qualifiers(&mut declared.attributes)?;
                let decays = is_param && inner.is_empty() && steps.len() == pointers;
                steps.push(Derivation::Array(self.array_length(decays)?, qualifiers));
            } else if self.eat("(") {
                let is_old_style = self.out.is_building && self.sees_old_style_params();
                let params =
                    if is_old_style { self.old_style_params() } else { self.nested(Self::params) };
                steps.push(Derivation::Function(params?));
            } else {
                break;
            }
        }
        steps[pointers..].reverse();
        steps.extend(inner);
        Ok(steps)
    }

    fn qualifiers(&mut self, attributes: &mut Attributes) -> Result<Qualifiers> {
        let mut qualifiers = Qualifiers::default();
        loop {
            self.attributes(attributes)?;
            let Some(more) = self.qualifier(self.peek().text) else { return Ok(qualifiers) };
            qualifiers = qualifiers.and(more);
            self.take();
        }
    }

    /// Reads up to `]`. The length of an array that `decays` to a pointer means nothing.
    fn array_length(&mut self, decays: bool) -> Result<Option<usize>> {
        while decays && !self.sees("]") && !self.is_done() {
            self.skip()?;
        }
        if self.eat("]") {
            return Ok(None);
        }
        let at = self.peek().at;
        let length = usize::try_from(self.integer_constant()?);
        self.expect("]")?;
        length.map(Some).map_err(|_| at.error("an array's length cannot be negative"))
    }

    /// Whether `a, b) int a` comes next: bare names, whose types follow the list.
    fn sees_old_style_params(&self) -> bool {
        let mut offset = 0;
        while self.ahead(offset).kind == Kind::Name && !self.sees_type(offset) {
            match self.ahead(offset + 1).text {
                "," => offset += 2,
                after => return after == ")" && self.sees_type(offset + 2),
            }
        }
        false
    }

    /// Passes all up to the body. The function gets a parameter that is refused where it is used.
    fn old_style_params(&mut self) -> Result<&'a [Declared<'a>]> {
        let (at, of) = (self.peek().at, TypeKind::Opaque("a K&R definition").into());
        while !self.sees("{") && !self.is_done() {
            self.take();
        }
        Ok(self.arena.alloc_slice_copy(&[Declared {
            name: "",
            at,
            of,
            attributes: Attributes::default(),
        }]))
    }

    fn params(&mut self) -> Result<&'a [Declared<'a>]> {
        let mut params = Vec::new();
        while !self.eat(")") {
            if !params.is_empty() && !self.eat(",") {
                return Err(self.peek().unexpected("`,` or `)`"));
            }
            let specifiers = self.specifiers()?;
            params.push(self.declarator_of(&specifiers, true)?);
        }
        if let [Declared { name: "", of: Type { kind: TypeKind::Void, .. }, .. }] = params[..] {
            params.clear();
        }
        Ok(self.arena.alloc_slice_copy(&params))
    }
}
