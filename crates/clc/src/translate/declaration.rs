//! Declarations of variables, in a function or outside any.

use std::fmt::Write;

use atomlane_core::{AddressSpace, Number, Result};

use super::function::Private;
use super::initialiser::Initialiser;
use super::refusal;
use super::statement::marker;
use super::value::{Category, Value, spell};
use crate::limits::VARIABLE_BYTES;
use crate::parse::{Declared, Layout, Parser, Shape, Storage, Symbol, Type};
use crate::token::Position;

#[derive(Clone, Copy)]
pub(crate) struct Variable<'a> {
    of: Type<'a>,
    code: &'a str,
    /// Its value, if it is a constant with a known one.
    number: Option<Number>,
    /// Its index among the function's private variables, if it is one.
    private: Option<usize>,
}

impl<'a> Variable<'a> {
    pub(super) fn value(self, at: Position<'a>) -> Value<'a> {
        let kind = Category::Object(self.private);
        Value { number: self.number, kind, ..Value::new(self.of, self.code, at) }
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
            match declared.of.shape {
                _ if declared.name.is_empty() => {}
                _ if specifiers.storage == Storage::Typedef => self.define_type(&declared),
                Shape::Function(..) => {
                    let index = self.declare_function(&declared, &specifiers)?;
                    if self.sees("{") && self.out.body.result.is_none() {
                        return self.define_function(index, &declared);
                    }
                }
                _ if specifiers.storage == Storage::Extern && !self.sees("=") => {
                    return Err(refusal("an `extern` variable", declared.at));
                }
                _ => self.define_variable(declared, specifiers.storage)?,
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

    fn define_variable(&mut self, declared: Declared<'a>, storage: Storage) -> Result<()> {
        let Declared { name, of, at, .. } = declared;
        let qualifiers = of.innermost().qualifiers;
        let in_function = self.out.body.result.is_some();
        let is_static = !in_function || storage == Storage::Static;
        let variable = match qualifiers.space {
            Some(AddressSpace::Local) if self.out.body.is_kernel => {
                self.local_variable(&declared)?
            }
            Some(AddressSpace::Local) => {
                return Err(at.error("only a kernel can declare a `local` variable"));
            }
            _ if qualifiers.is_read_only() && (is_static || qualifiers.space.is_some()) => {
                self.expect("=")?;
                let outer = std::mem::replace(&mut self.out.body.in_constant, true);
                let value = self.initialiser(of)?.value;
                self.out.body.in_constant = outer;
                self.constant_variable(&declared, &value)?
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
        let Declared { name, of, at, attributes } = declared;
        let qualifiers = of.innermost().qualifiers;
        let is_fixed = qualifiers.constant && !qualifiers.volatile;
        let (mut variable, value);
        if matches!(of.shape, Shape::Array(_, length) if length.is_none() || is_fixed)
            && self.eat("=")
        {
            let is_constant;
            Initialiser { value, is_constant } = self.initialiser(of)?;
            if is_fixed && is_constant {
                // A table need not be built again by each work-item.
                variable = self.constant_variable(&declared, &value)?;
                return self.bind(&declared, variable);
            }
            variable = self.private_variable(name, value.of, attributes.align, at)?;
            self.bind(&declared, variable)?;
        } else {
            variable = self.private_variable(name, of, attributes.align, at)?;
            self.bind(&declared, variable)?;
            if !self.eat("=") {
                return Ok(());
            }
            value = self.initialiser(of)?.value;
            variable.number = value.number.filter(|_| is_fixed);
            self.symbols.insert(name, Symbol::Variable(variable));
        }
        self.write(at, &format!("{} = {};", variable.code, value.code));
        if let Some(index) = variable.private.filter(|_| value.formula.is_some()) {
            self.out.body.variables[index].start = Some(value);
        }
        Ok(())
    }

    pub(super) fn bind(&mut self, declared: &Declared<'a>, variable: Variable<'a>) -> Result<()> {
        if !declared.name.is_empty() && self.symbols.get_here(declared.name).is_some() {
            return Err(declared.at.error(format!("`{}` is declared twice", declared.name)));
        }
        self.symbols.insert(declared.name, Symbol::Variable(variable));
        Ok(())
    }

    fn storage_for(&self, of: &Type, align: Option<u32>, at: Position) -> Result<Layout> {
        let Layout { size, align: natural } = self.sized(of, at)?;
        if size > VARIABLE_BYTES {
            return Err(at.limit("the size in bytes of a variable", VARIABLE_BYTES));
        }
        let plain = self.sized(&of.innermost().shape.into(), at)?.align;
        Ok(Layout { size, align: natural.max(plain).max(align.unwrap_or(1) as usize) })
    }

    pub(super) fn private_variable(
        &mut self,
        name: &str,
        of: Type<'a>,
        align: Option<u32>,
        at: Position,
    ) -> Result<Variable<'a>> {
        let (layout, code) = (self.storage_for(&of, align, at)?, self.unique(name));
        let body = &mut self.out.body;
        let index = body.variables.len();
        let (addressed, start, writes, step) = (false, None, 0, None);
        body.variables.push(Private { of, code, layout, addressed, start, writes, step });
        body.in_scope.push(index);
        body.needs.private_bytes += layout.size;
        Ok(Variable { of, code, number: None, private: Some(index) })
    }

    fn local_variable(&mut self, declared: &Declared<'a>) -> Result<Variable<'a>> {
        let Declared { name, of, at, attributes } = *declared;
        if self.sees("=") {
            return Err(at.error("a `local` variable cannot have an initialiser"));
        }
        let Layout { size, align } = self.storage_for(&of, attributes.align, at)?;
        let (code, offset) = (self.unique(name), self.out.local_end.next_multiple_of(align));
        self.out.local_end = offset + size;
        let body = &mut self.out.body;
        _ = writeln!(body.locals, "CLC_LOCAL({code}, {align}, {offset}, {});", spell(&of));
        body.needs.local_bytes += size;
        body.needs.local_end = offset + size;
        body.needs.sees_groups = true;
        Ok(Variable { of, code, number: None, private: None })
    }

    fn constant_variable(
        &mut self,
        declared: &Declared<'a>,
        value: &Value<'a>,
    ) -> Result<Variable<'a>> {
        let mut of = declared.of;
        if let Shape::Array(..) = of.shape {
            of = value.of;
        }
        let align = self.storage_for(&of, declared.attributes.align, declared.at)?.align;
        let code = self.unique(declared.name);
        self.define_constant(code, value, Some(align));
        Ok(Variable { of, code, number: value.number, private: None })
    }

    pub(super) fn define_constant(&mut self, name: &str, value: &Value, align: Option<usize>) {
        let (marker, align) = (marker(value.at), align.unwrap_or(1));
        let (of, code) = (spell(&value.of), &value.code);
        _ = writeln!(
            self.out.constants,
            "{marker}alignas({align}) CLC_CONSTANT {of} {name} = {code};"
        );
    }
}
