//! Declarations of variables, in a function or outside any.

use atomlane_core::{AddressSpace, Number, Result};

use super::initialiser::Initialiser;
use super::value::Value;
use super::{is_refusal, refusal};
use crate::limits::{CONSTANT_BYTES, VARIABLE_BYTES};
use crate::parse::{Declared, Parser, Storage, Symbol, Type, TypeKind};
use crate::token::Position;
use crate::tree::{self, Constant, Place, PlaceKind, StaticId, VariableId};

/// The most that an aggregate's alignment is raised to: that of the widest vector in shared memory,
/// and that of a `float4` in a work-item's own.
const SHARED_ALIGN: usize = 128;
const PRIVATE_ALIGN: usize = 16;

#[derive(Clone, Copy)]
enum Home {
    Private(VariableId),
    Static(StaticId),
}

#[derive(Clone, Copy)]
pub(crate) struct Variable<'a> {
    of: Type<'a>,
    home: Home,
    /// Its value, if it is a constant with a known one.
    known: Option<Number>,
}

/// Programs read arrays through pointers to vectors, and drivers' compilers align them for that.
fn alignment(ty: &tree::Type, asked: usize, most: usize) -> usize {
    let is_aggregate = matches!(ty, tree::Type::Array(..) | tree::Type::Record(_));
    let for_vectors = if is_aggregate { 1 << ty.size().clamp(1, most).ilog2() } else { 1 };
    ty.align().max(asked).max(for_vectors)
}

impl Initialiser<'_> {
    /// The value of a `const` variable of one number, if it is known.
    fn known(&self) -> Option<Number> {
        let qualifiers = self.of.qualifiers;
        match &self.parts[..] {
            [only] if only.path.is_empty() && qualifiers.is_read_only() && !qualifiers.volatile => {
                only.value.literal()
            }
            _ => None,
        }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn declaration(&mut self) -> Result<()> {
        if self.sees("_Static_assert") {
            return self.static_assertion();
        }
        let specifiers = self.specifiers()?;
        loop {
            let declared = self.declarator(&specifiers)?;
            match declared.of.kind {
                _ if declared.name.is_empty() => {}
                _ if specifiers.storage == Storage::Typedef => self.define_type(&declared),
                TypeKind::Function(..) => {
                    let index = self.declare_function(&declared, &specifiers)?;
                    if self.sees("{") && !self.in_function() {
                        return self.define_function(index, &declared);
                    }
                }
                _ if self.in_function() => self.define_variable(declared, specifiers.storage)?,
                _ => self.define_outside(declared, specifiers.storage)?,
            }
            if !self.eat(",") {
                return self.expect(";").map(drop);
            }
        }
    }

    fn static_assertion(&mut self) -> Result<()> {
        let at = self.take().at;
        self.expect("(")?;
        let holds = self.integer_constant()? != 0;
        let message = self.ahead(1).text;
        if self.eat(",") {
            self.assignment()?;
        }
        if !holds {
            return Err(at.error(format!("static assertion failed: {message}")));
        }
        self.expect(")").and_then(|_| self.expect(";")).map(drop)
    }

    /// Defines a variable outside any function. One that is refused refuses only what uses it.
    fn define_outside(&mut self, declared: Declared<'a>, storage: Storage) -> Result<()> {
        let start = self.next;
        if !matches!(self.peek().text, "=" | "," | ";") {
            return Err(self.peek().unexpected("`;`"));
        }
        match self.define_variable(declared, storage) {
            Err(error) if is_refusal(&error) => {
                self.next = start;
                while !(self.sees(",") || self.sees(";") || self.is_done()) {
                    self.skip()?;
                }
                self.symbols.insert(declared.name, Symbol::Refused(self.out.refusals.len()));
                self.out.refusals.push(error);
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn define_variable(&mut self, declared: Declared<'a>, storage: Storage) -> Result<()> {
        let Declared { name, of, at, .. } = declared;
        let qualifiers = of.innermost().qualifiers;
        self.lower(&of.innermost(), at)?;
        let is_static = !self.in_function() || storage == Storage::Static;
        let variable = match qualifiers.space {
            _ if storage == Storage::Extern && !self.sees("=") => {
                return Err(refusal("an `extern` variable", at));
            }
            Some(AddressSpace::Local) if !self.out.body.is_kernel => {
                return Err(at.error("only a kernel can declare a `local` variable"));
            }
            Some(AddressSpace::Local) if self.sees("=") => {
                return Err(at.error("a `local` variable cannot have an initialiser"));
            }
            Some(AddressSpace::Local) => self.static_variable(&declared, None)?,
            _ if qualifiers.is_read_only() && (is_static || qualifiers.space.is_some()) => {
                self.expect("=")?;
                let outer = std::mem::replace(&mut self.out.body.in_constant, true);
                let initialiser = self.initialiser(of);
                self.out.body.in_constant = outer;
                self.constant_variable(&declared, &initialiser?)?
            }
            None if !is_static => return self.define_private(declared),
            _ => {
                return Err(refusal(
                    &format!("`{name}`, a variable that outlives its kernel,"),
                    at,
                ));
            }
        };
        self.bind(&declared, variable)
    }

    fn define_private(&mut self, declared: Declared<'a>) -> Result<()> {
        let qualifiers = declared.of.innermost().qualifiers;
        let is_fixed = qualifiers.constant && !qualifiers.volatile;
        let (mut variable, initialiser);
        if matches!(declared.of.kind, TypeKind::Array(_, length) if length.is_none() || is_fixed)
            && self.eat("=")
        {
            initialiser = self.initialiser(declared.of)?;
            // A table need not be built again by each work-item.
            if is_fixed && let Ok(table) = self.constant_variable(&declared, &initialiser) {
                return self.bind(&declared, table);
            }
            variable = self.private_variable(&Declared { of: initialiser.of, ..declared })?;
            self.bind(&declared, variable)?;
        } else {
            variable = self.private_variable(&declared)?;
            self.bind(&declared, variable)?;
            if !self.eat("=") {
                return Ok(());
            }
            match self.leniently(&[",", ";"], |parser| parser.initialiser(declared.of))? {
                Some(read) => initialiser = read,
                None => return Ok(()),
            }
            variable.known = initialiser.known();
            self.symbols.insert(declared.name, Symbol::Variable(variable));
        }
        let object = self.value_of(variable, declared.at);
        let object = self.place_of(object)?;
        self.initialise(object, initialiser);
        Ok(())
    }

    pub fn compound_literal(&mut self, of: Type<'a>) -> Result<Value<'a>> {
        let initialiser = self.initialiser(of)?;
        let (of, at) = (initialiser.of, initialiser.at);
        let declared = Declared { name: "literal", at, of, attributes: Default::default() };
        if !self.in_function() || self.out.body.in_constant {
            let variable = self.constant_variable(&declared, &initialiser)?;
            return Ok(self.value_of(variable, at));
        }
        let variable = self.private_variable(&declared)?;
        let object = self.value_of(variable, at);
        let place = self.place_of(object.clone())?;
        self.initialise(place, initialiser);
        Ok(object)
    }

    pub(super) fn value_of(&mut self, variable: Variable<'a>, at: Position<'a>) -> Value<'a> {
        let Variable { of, home, known } = variable;
        let (ty, kind) = match home {
            Home::Private(id) => {
                (self.out.body.variables[id.0].ty.clone(), PlaceKind::Variable(id))
            }
            Home::Static(id) => (self.out.program.statics[id.0].ty.clone(), PlaceKind::Static(id)),
        };
        let volatile = of.innermost().qualifiers.volatile;
        let place = Place { volatile, ..Place::new(ty, kind, self.locate(at)) };
        Value { known, ..Value::object(of, place, at) }
    }

    pub(super) fn bind(&mut self, declared: &Declared<'a>, variable: Variable<'a>) -> Result<()> {
        let earlier = self.symbols.get_here(declared.name);
        if !declared.name.is_empty() && !matches!(earlier, None | Some(Symbol::Refused(_))) {
            return Err(declared.at.error(format!("`{}` is declared twice", declared.name)));
        }
        self.symbols.insert(declared.name, Symbol::Variable(variable));
        Ok(())
    }

    /// A variable's type, and the alignment that it asks for.
    fn storage_for(&mut self, declared: &Declared<'a>) -> Result<(tree::Type, usize)> {
        let Declared { of, at, attributes, .. } = *declared;
        let (ty, layout) = (self.lower(&of, at)?, self.sized(&of, at)?);
        if layout.size > VARIABLE_BYTES {
            return Err(at.limit("the size in bytes of a variable", VARIABLE_BYTES));
        }
        Ok((ty, layout.align.max(attributes.align.unwrap_or(1) as usize)))
    }

    pub(super) fn private_variable(&mut self, declared: &Declared<'a>) -> Result<Variable<'a>> {
        let (ty, asked) = self.storage_for(declared)?;
        let target = declared.of.target();
        let sized = target.filter(|target| self.layout(target).is_some());
        let variable = tree::Variable {
            name: if declared.name.is_empty() { "unnamed" } else { declared.name }.to_owned(),
            align: alignment(&ty, asked, PRIVATE_ALIGN),
            ty,
            target: sized.and_then(|target| self.lower(&target, declared.at).ok()),
            read_only: target.is_some_and(|target| target.innermost().qualifiers.is_read_only()),
            restrict: declared.of.qualifiers.restrict,
        };
        self.out.body.variables.push(variable);
        let home = Home::Private(VariableId(self.out.body.variables.len() - 1));
        Ok(Variable { of: declared.of, home, known: None })
    }

    fn constant_variable(
        &mut self,
        declared: &Declared<'a>,
        initialiser: &Initialiser<'a>,
    ) -> Result<Variable<'a>> {
        let declared = Declared { of: initialiser.of, ..*declared };
        let (ty, _) = self.storage_for(&declared)?;
        self.count_constant(ty.size(), declared.at)?;
        let value = self.evaluate_parts(&ty, &initialiser.parts);
        let value =
            value.ok_or_else(|| refusal("an initialiser that is not constant", initialiser.at))?;
        Ok(Variable { known: initialiser.known(), ..self.static_variable(&declared, Some(value))? })
    }

    fn count_constant(&mut self, bytes: usize, at: Position) -> Result<()> {
        if self.out.constant_bytes + bytes > CONSTANT_BYTES {
            return Err(at.limit("the size in bytes of a program's constants", CONSTANT_BYTES));
        }
        self.out.constant_bytes += bytes;
        Ok(())
    }

    fn static_variable(
        &mut self,
        declared: &Declared<'a>,
        value: Option<Constant>,
    ) -> Result<Variable<'a>> {
        let (ty, asked) = self.storage_for(declared)?;
        let align = alignment(&ty, asked, SHARED_ALIGN);
        let id = self.add_static(declared.name, ty, align, value, declared.at);
        Ok(Variable { of: declared.of, home: Home::Static(id), known: None })
    }

    pub(super) fn add_static(
        &mut self,
        name: &str,
        ty: tree::Type,
        align: usize,
        value: Option<Constant>,
        at: Position<'a>,
    ) -> StaticId {
        let (name, at) = (name.to_owned(), self.locate(at));
        self.out.program.statics.push(tree::Static { name, at, ty, align, value });
        StaticId(self.out.program.statics.len() - 1)
    }
}
