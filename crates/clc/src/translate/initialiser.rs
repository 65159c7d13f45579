//! Initialisers. Designators and missing braces are resolved here, since C++ has other rules.

use std::collections::BTreeMap;

use atomlane_core::{AddressSpace, Result, Scalar};

use super::value::{Category, Value, spell};
use crate::limits::{NESTING, SKIPPED_ELEMENTS};
use crate::parse::{Parser, Qualifiers, Shape, Type};
use crate::token::Position;

/// What an initialiser gives to an object: a value, or else something to some of its parts.
#[derive(Default)]
struct Given {
    value: Option<String>,
    parts: BTreeMap<usize, Given>,
}

/// The way down to the part that is initialised next: each aggregate, and an index in it.
type Path<'a> = Vec<(Type<'a>, usize)>;

pub(super) struct Initialiser<'a> {
    /// Of the object's type, with an array's length filled in.
    pub value: Value<'a>,
    /// Whether it is made of known numbers only.
    pub is_constant: bool,
}

fn is_aggregate(of: &Type) -> bool {
    matches!(of.shape, Shape::Array(..) | Shape::Record(_))
}

/// Whether `value` initialises the whole of an aggregate, and not just its first part.
fn fills(value: &Value, of: &Type) -> bool {
    match (of.shape, &value.kind) {
        (Shape::Array(element, _), Category::Text(_)) => {
            element.scalar().is_some_and(|s| s.size() == 1)
        }
        (Shape::Array(..), _) => false,
        _ => value.of.is_like(of),
    }
}

impl<'a> Parser<'a> {
    pub(super) fn initialiser(&mut self, mut of: Type<'a>) -> Result<Initialiser<'a>> {
        let (at, mut is_constant) = (self.peek().at, true);
        if !is_aggregate(&of) {
            let value = self.simple_initialiser(of)?;
            return Ok(Initialiser { is_constant: value.number.is_some(), value });
        }
        let given = if self.sees("{") {
            self.braced(of, &mut is_constant)?
        } else {
            let value = self.assignment()?;
            self.whole(value, of, &mut is_constant)?
        };
        if let Shape::Array(_, length @ None) = &mut of.shape {
            *length = Some(given.parts.last_key_value().map_or(0, |(last, _)| last + 1));
        }
        let mut code = if given.value.is_some() { String::new() } else { spell(&of) };
        self.write_given(&given, &of, &mut code, at)?;
        Ok(Initialiser { value: Value::new(of, code, at), is_constant })
    }

    pub fn compound_literal(&mut self, of: Type<'a>) -> Result<Value<'a>> {
        let Initialiser { value, .. } = self.initialiser(of)?;
        if self.out.body.result.is_none() || self.out.body.in_constant {
            return Ok(value.parenthesised());
        }
        let object = self.private_variable("", value.of, None, value.at)?.value(value.at);
        Ok(Value { code: format!("({} = {})", object.code, value.code), ..object })
    }

    pub fn string_literal(&mut self, text: &[u8], at: Position<'a>) -> Value<'a> {
        let bytes = &*self.arena.alloc_slice_copy(&[text, &[0]].concat());
        let constant = Qualifiers { space: Some(AddressSpace::Constant), ..Qualifiers::default() };
        let element = self.arena.alloc(self.qualified(Scalar::I8.into(), constant));
        let of = Type::from(Shape::Array(element, Some(bytes.len())));
        let numbers: Vec<_> = bytes.iter().map(|&byte| (byte as i8).to_string()).collect();
        let name = self.unique("text");
        self.define_constant(
            name,
            &Value::new(of, format!("{{{{{}}}}}", numbers.join(", ")), at),
            None,
        );
        Value { kind: Category::Text(bytes), ..Value::new(of, name, at) }
    }

    /// The initialiser of a number, pointer or vector, with or without braces.
    fn simple_initialiser(&mut self, of: Type<'a>) -> Result<Value<'a>> {
        let at = self.peek().at;
        if !self.eat("{") {
            let value = self.assignment()?;
            return self.convert(value, of);
        }
        let mut parts = self.list("}")?;
        let lanes = |of: &Type| of.numbers().map_or(1, |(_, width)| usize::from(width));
        let missing = lanes(&of).saturating_sub(parts.iter().map(|part| lanes(&part.of)).sum());
        parts.extend(std::iter::repeat_n(Value::integer(0, Scalar::I32, at), missing));
        match <[_; 1]>::try_from(parts) {
            Ok([only]) => self.convert(only, of),
            Err(parts) if of.is_vector() => self.vector_literal(of, parts, at),
            Err(_) => Err(at.error("this initialiser has too many values")),
        }
    }

    fn whole(&mut self, value: Value<'a>, of: Type<'a>, is_constant: &mut bool) -> Result<Given> {
        let mut given = Given::default();
        if let (Shape::Array(element, length), &Category::Text(bytes), true) =
            (of.shape, &value.kind, fills(&value, &of))
        {
            for (index, &byte) in bytes.iter().enumerate().take(length.unwrap_or(usize::MAX)) {
                let byte = Value::integer(byte.into(), Scalar::I32, value.at);
                given.parts.insert(index, self.whole(byte, *element, is_constant)?);
            }
        } else {
            let value = self.convert(value, of)?;
            *is_constant &= value.number.is_some();
            given.value = Some(value.code);
        }
        Ok(given)
    }

    fn braced(&mut self, of: Type<'a>, is_constant: &mut bool) -> Result<Given> {
        self.expect("{")?;
        let (mut given, mut path) = (Given::default(), vec![(of, 0)]);
        while !self.eat("}") {
            if self.sees(".") || self.sees("[") {
                path = self.designators(of)?;
            }
            let mut part = self.part_at(&path)?;
            let next = if !self.sees("{") {
                let value = self.assignment()?;
                if matches!(path[..], [(_, 0)]) && fills(&value, &of) && self.sees("}") {
                    given = self.whole(value, of, is_constant)?;
                    continue;
                }
                while is_aggregate(&part) && !fills(&value, &part) {
                    path.push((part, 0));
                    part = self.part_at(&path)?;
                }
                self.whole(value, part, is_constant)?
            } else if is_aggregate(&part) {
                self.nested(|parser| parser.braced(part, is_constant))?
            } else {
                let value = self.simple_initialiser(part)?;
                self.whole(value, part, is_constant)?
            };
            *path.iter().fold(&mut given, |outer, (of, index)| {
                outer.value = None;
                if self.is_union(of) {
                    outer.parts.retain(|other, _| other == index);
                }
                outer.parts.entry(*index).or_default()
            }) = next;
            self.advance(&mut path);
            if !self.sees("}") && !self.eat(",") {
                return Err(self.peek().unexpected("`,` or `}`"));
            }
        }
        Ok(given)
    }

    fn designators(&mut self, mut of: Type<'a>) -> Result<Path<'a>> {
        let mut path = Vec::new();
        while !self.eat("=") {
            if self.eat(".") {
                let name = self.name()?;
                loop {
                    let (index, own_name, inner) = self.field(&of, name)?;
                    path.push((std::mem::replace(&mut of, inner), index));
                    if !own_name.is_empty() {
                        break;
                    }
                }
            } else {
                let at = self.expect("[")?.at;
                let index = u32::try_from(self.integer_constant()?).ok();
                let index = index.filter(|_| matches!(of.shape, Shape::Array(..)));
                path.push((
                    of,
                    index.ok_or_else(|| at.error("this is not an element of an array"))? as usize,
                ));
                of = self.part_at(&path)?;
                self.expect("]")?;
            }
        }
        Ok(path)
    }

    fn is_union(&self, of: &Type) -> bool {
        matches!(of.shape, Shape::Record(index) if self.records[index].is_union)
    }

    fn part(&self, of: &Type<'a>, index: usize) -> Option<Type<'a>> {
        match of.shape {
            Shape::Array(element, length) => {
                length.is_none_or(|length| index < length).then_some(*element)
            }
            Shape::Record(record) => Some(self.records[record].fields.get(index)?.0.of),
            _ => None,
        }
    }

    fn part_at(&self, path: &Path<'a>) -> Result<Type<'a>> {
        if path.len() > NESTING {
            return Err(self.peek().at.limit("the depth of an initialiser", NESTING));
        }
        let part = path.last().and_then(|(of, index)| self.part(of, *index));
        part.ok_or_else(|| self.peek().at.error("this initialiser has too many values"))
    }

    /// Moves to the next part, leaving each aggregate that is full.
    fn advance(&self, path: &mut Path<'a>) {
        while let Some((of, index)) = path.pop() {
            if !self.is_union(&of) && self.part(&of, index + 1).is_some() {
                return path.push((of, index + 1));
            }
        }
    }

    fn write_given(
        &mut self,
        given: &Given,
        of: &Type<'a>,
        code: &mut String,
        at: Position,
    ) -> Result<()> {
        if let Some(value) = &given.value {
            code.push_str(value);
            return Ok(());
        }
        let braces = if matches!(of.shape, Shape::Array(..)) { 2 } else { 1 };
        code.push_str(&"{".repeat(braces));
        let mut next = 0;
        for (&index, inner) in &given.parts {
            match of.shape {
                Shape::Record(record) if self.records[record].is_union => {
                    *code += &format!("Field<{index}>{{}}, ");
                }
                _ => {
                    self.out.skipped_elements += index - next;
                    if self.out.skipped_elements > SKIPPED_ELEMENTS {
                        return Err(at.limit(
                            "the number of elements that designators skip",
                            SKIPPED_ELEMENTS,
                        ));
                    }
                    code.push_str(&"{}, ".repeat(index - next));
                }
            }
            let part = self.part_at(&vec![(*of, index)])?;
            self.nested(|parser| parser.write_given(inner, &part, code, at))?;
            code.push_str(", ");
            next = index + 1;
        }
        code.push_str(&"}".repeat(braces));
        Ok(())
    }
}
