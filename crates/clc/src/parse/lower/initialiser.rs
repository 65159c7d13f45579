//! Initialisers, which become a list of the parts that they set. All else is zero.

use atomlane_core::{AddressSpace, Result, Scalar};

use super::value::{Category, Value};
use super::{access, build};
use crate::limits::NESTING;
use crate::parse::{Parser, Qualifiers, Type, TypeKind};
use crate::token::Position;
use crate::tree::{Block, Expr, ExprKind, Place, StatementKind};

/// The way down to the part that is initialised next: each aggregate, and an index in it.
type Path<'a> = Vec<(Type<'a>, usize)>;

/// One value for one part of an object.
pub(super) struct Part {
    /// The index of the field or element at each level.
    pub path: Vec<usize>,
    pub before: Block,
    pub value: Expr,
}

pub(super) struct Initialiser<'a> {
    /// The object's type, with an array's length filled in.
    pub of: Type<'a>,
    pub at: Position<'a>,
    /// In the order that they are set.
    pub parts: Vec<Part>,
    /// Whether a designator may have led to a part twice.
    has_designators: bool,
}

fn is_aggregate(of: &Type) -> bool {
    matches!(of.kind, TypeKind::Array(..) | TypeKind::Record(_))
}

/// Whether `value` initialises the whole of an aggregate, and not just its first part.
fn fills(value: &Value, of: &Type) -> bool {
    match (of.kind, &*value.kind) {
        (TypeKind::Array(element, _), Category::Text(_)) => {
            element.scalar().is_some_and(|s| s.size() == 1)
        }
        (TypeKind::Array(..), _) => false,
        _ => value.of.is_like(of),
    }
}

fn indexes(outer: &[usize], path: &Path) -> Vec<usize> {
    outer.iter().copied().chain(path.iter().map(|&(_, index)| index)).collect()
}

impl<'a> Parser<'a> {
    pub(super) fn initialiser(&mut self, of: Type<'a>) -> Result<Initialiser<'a>> {
        let at = self.peek().at;
        let mut all = Initialiser { of, at, parts: Vec::new(), has_designators: false };
        if self.sees("{") {
            self.braced(of, &[], &mut all)?;
        } else {
            let mark = self.mark();
            let value = self.assignment()?;
            self.whole(mark, value, of, Vec::new(), &mut all)?;
        }
        if let TypeKind::Array(_, length @ None) = &mut all.of.kind {
            let ends = all.parts.iter().filter_map(|part| Some(part.path.first()? + 1));
            *length = Some(ends.max().unwrap_or(0));
        }
        Ok(all)
    }

    /// Sets `object` as an initialiser says.
    pub(super) fn initialise(&mut self, object: Place, all: Initialiser<'a>) {
        let set: usize = all.parts.iter().map(|part| part.value.ty.size()).sum();
        if all.has_designators || set < object.ty.size() {
            let zero = Expr::new(object.ty.clone(), ExprKind::Zero);
            self.emit(all.at, StatementKind::Assign(object.clone(), zero));
        }
        for Part { path, before, value } in all.parts {
            self.paste(before);
            let part = path.into_iter().fold(object.clone(), access::part);
            self.emit(all.at, StatementKind::Assign(part, value));
        }
    }

    pub fn string_literal(&mut self, text: &[u8], at: Position<'a>) -> Value<'a> {
        let bytes = &*self.arena.alloc_slice_copy(&[text, &[0]].concat());
        let constant = Qualifiers { space: Some(AddressSpace::Constant), ..Qualifiers::default() };
        let element = self.arena.alloc(self.qualified(Scalar::I8.into(), constant));
        Value::text(bytes, TypeKind::Array(element, Some(bytes.len())).into(), at)
    }

    /// The initialiser of a number, pointer or vector, in braces.
    fn simple_initialiser(&mut self, of: Type<'a>) -> Result<Expr> {
        let at = self.peek().at;
        self.expect("{")?;
        let mut parts = self.list("}")?;
        let lanes = |of: &Type| of.numbers().map_or(1, |(_, width)| usize::from(width));
        let missing = lanes(&of).saturating_sub(parts.iter().map(|part| lanes(&part.of)).sum());
        parts.extend(std::iter::repeat_n(Value::integer(0, Scalar::I32, at), missing));
        match <[_; 1]>::try_from(parts) {
            Ok([only]) => self.convert(only, of),
            Err(parts) if of.is_vector() => self.vector_literal(of, parts, at)?.expr(),
            Err(_) => Err(at.error("this initialiser has too many values")),
        }
    }

    /// Gives `value`, which needs the statements since `mark`, to the part of type `of` at `path`.
    fn whole(
        &mut self,
        mark: usize,
        value: Value<'a>,
        of: Type<'a>,
        path: Vec<usize>,
        all: &mut Initialiser<'a>,
    ) -> Result<()> {
        if let (TypeKind::Array(element, length), &Category::Text(bytes), true) =
            (of.kind, &*value.kind, fills(&value, &of))
        {
            let ty = self.lower(element, value.at)?;
            let ty =
                if ty.is_integer() { ty } else { return Err(value.at.error("this is no string")) };
            for (index, &byte) in bytes.iter().enumerate().take(length.unwrap_or(usize::MAX)) {
                let (path, value) = ([&path[..], &[index]].concat(), build::literal(&ty, byte));
                all.parts.push(Part { path, before: Block::new(), value });
            }
        } else {
            let value = self.convert(value, of)?;
            all.parts.push(Part { path, before: self.cut(mark), value });
        }
        Ok(())
    }

    /// Reads the braces for the part of type `of` that `outer` leads to.
    fn braced(&mut self, of: Type<'a>, outer: &[usize], all: &mut Initialiser<'a>) -> Result<()> {
        if !is_aggregate(&of) {
            let (before, value) = self.apart(|parser| parser.simple_initialiser(of))?;
            all.parts.push(Part { path: outer.to_vec(), before, value });
            return Ok(());
        }
        let open = self.expect("{")?;
        if !outer.is_empty() && (all.has_designators || self.sees("}")) {
            let value = Expr::new(self.lower(&of, open.at)?, ExprKind::Zero);
            all.parts.push(Part { path: outer.to_vec(), before: Block::new(), value });
        }
        let mut path = vec![(of, 0)];
        while !self.eat("}") {
            if self.sees(".") || self.sees("[") {
                (path, all.has_designators) = (self.designators(of)?, true);
            }
            let (mut part, mark) = (self.part_at(&path)?, self.mark());
            if self.sees("{") {
                self.nested(|parser| parser.braced(part, &indexes(outer, &path), all))?;
            } else {
                let value = self.nested(Self::assignment)?;
                if matches!(path[..], [(_, 0)]) && fills(&value, &of) && self.sees("}") {
                    self.whole(mark, value, of, outer.to_vec(), all)?;
                    continue;
                }
                while is_aggregate(&part) && !fills(&value, &part) {
                    path.push((part, 0));
                    part = self.part_at(&path)?;
                }
                self.whole(mark, value, part, indexes(outer, &path), all)?;
            }
            self.advance(&mut path);
            if !self.sees("}") && !self.eat(",") {
                return Err(self.peek().unexpected("`,` or `}`"));
            }
        }
        Ok(())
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
                let index = index.filter(|_| matches!(of.kind, TypeKind::Array(..)));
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
        matches!(of.kind, TypeKind::Record(index) if self.records[index].is_union)
    }

    fn part(&self, of: &Type<'a>, index: usize) -> Option<Type<'a>> {
        match of.kind {
            TypeKind::Array(element, length) => {
                length.is_none_or(|length| index < length).then_some(*element)
            }
            TypeKind::Record(record) => Some(self.records[record].fields.get(index)?.0.of),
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
}
