//! Loads, stores and addresses.

use super::checked::{Object, needs_check};
use super::statement::Writer;
use super::types::{field_name, is_bytes, spell_lane};
use crate::Dialect;
use crate::abi::ascii;
use crate::tree::{Expr, Location, Place, PlaceKind, Type, VariableId};

/// Whether C++ can name a place by fields and subscripts.
fn has_name(place: &Place) -> bool {
    match &place.kind {
        _ if place.packed => false,
        PlaceKind::Variable(_) | PlaceKind::Static(_) | PlaceKind::Deref(_) => true,
        PlaceKind::Run(_) => false,
        PlaceKind::Field(whole, _) => {
            matches!(&whole.ty, Type::Record(record) if !is_bytes(record)) && has_name(whole)
        }
        PlaceKind::Element(whole, _) => has_name(whole),
    }
}

impl Writer<'_, '_> {
    pub(super) fn variable(&self, id: VariableId) -> String {
        format!("v{}_{}", id.0, ascii(&self.function.variables[id.0].name))
    }

    pub(super) fn load(&mut self, place: &Place) -> String {
        let value = match &place.kind {
            PlaceKind::Run(_) => {
                format!(
                    "load_run<{}, {}, {}>({})",
                    self.module.spell(&place.ty),
                    spell_lane(&place.ty),
                    place.ty.width(),
                    self.access(place)
                )
            }
            _ if place.packed => {
                format!("load_bytes<{}>({})", self.module.spell(&place.ty), self.access(place))
            }
            _ => self.object(place),
        };
        match (self.module.objects.as_ref().map(|objects| &objects.pointed_at), &place.ty) {
            (Some(tags), Type::Pointer(_)) if !tags.is_empty() && place.variable().is_none() => {
                format!("adopted(checks, {}, {}, {value})", tags.start, tags.end)
            }
            _ => value,
        }
    }

    pub(super) fn store(&mut self, place: &Place, value: &str) -> String {
        match &place.kind {
            PlaceKind::Run(_) => format!("store_run({}, {value});", self.access(place)),
            _ if place.packed => {
                format!(
                    "store_bytes<{}>({}, {value});",
                    self.module.spell(&place.ty),
                    self.access(place)
                )
            }
            _ => format!("{} = {value};", self.object(place)),
        }
    }

    /// A place that is about to be accessed, as an lvalue.
    pub(super) fn object(&mut self, place: &Place) -> String {
        // C++ cannot copy a volatile struct, so only numbers and pointers are made volatile.
        let is_simple = matches!(place.ty, Type::Bool | Type::Numbers(_, 1) | Type::Pointer(_));
        let volatile = if place.volatile && is_simple { " volatile" } else { "" };
        if has_name(place) && volatile.is_empty() && !self.checks(place) {
            return self.name(place);
        }
        format!("(*({}{volatile}*){})", self.module.spell(&place.ty), self.access(place))
    }

    fn checks(&self, place: &Place) -> bool {
        self.module.objects.is_some() && needs_check(place)
    }

    fn name(&mut self, place: &Place) -> String {
        match &place.kind {
            PlaceKind::Variable(id) => self.variable(*id),
            PlaceKind::Static(id) => self.module.static_object(*id),
            PlaceKind::Deref(pointer) | PlaceKind::Run(pointer) => {
                format!("(*({}*){})", self.module.spell(&place.ty), self.expr(pointer))
            }
            PlaceKind::Field(whole, index) => match &whole.ty {
                Type::Record(record) => {
                    format!("{}.{}", self.name(whole), field_name(record, *index))
                }
                _ => self.name(whole),
            },
            PlaceKind::Element(whole, index) => {
                format!("{}.e[{}]", self.name(whole), self.index(index, false))
            }
        }
    }

    /// The real address of a place that is about to be accessed.
    pub(super) fn access(&mut self, place: &Place) -> String {
        let address = self.address(place);
        if self.module.objects.is_none() {
            return address;
        } else if !needs_check(place) {
            return format!("untagged({address})");
        }
        let bytes = match (&place.kind, &place.ty) {
            (PlaceKind::Run(_), Type::Numbers(scalar, width)) => {
                scalar.size() * usize::from(*width)
            }
            _ => place.ty.size(),
        };
        let Location { file, line, column } = place.at;
        format!("checked(item, checks, {address}, {bytes}, {file}, {line}, {column})")
    }

    /// A pointer to a place, which in a checked build says what it leads into.
    pub(super) fn address(&mut self, place: &Place) -> String {
        let object = match &place.kind {
            PlaceKind::Deref(pointer) | PlaceKind::Run(pointer) => return self.expr(pointer),
            PlaceKind::Field(whole, index) => {
                let Type::Record(record) = &whole.ty else { return self.address(whole) };
                return format!("({} + {})", self.address(whole), record.fields[*index].offset);
            }
            PlaceKind::Element(whole, index) => {
                let start = self.address(whole);
                return self.advance(&start, index, &place.ty);
            }
            PlaceKind::Variable(id) => self.origin(*id),
            PlaceKind::Static(id) => Object::Static(*id),
        };
        let address = format!("((Pointer)&{})", self.name(place));
        let Some(tag) = self.module.objects.as_ref().and_then(|objects| objects.tag(object)) else {
            return address;
        };
        self.tracked
            .insert(tag, format!("track(checks, {tag}, {address}, {});\n", place.ty.size()));
        format!("tagged({address}, {tag})")
    }

    /// `pointer`, moved by `index` elements.
    pub(super) fn advance(&mut self, pointer: &str, index: &Expr, element: &Type) -> String {
        let index = self.index(index, self.module.dialect == Dialect::Host);
        if self.module.objects.is_some() || element.size() == 0 {
            return format!("advance({pointer}, {index}, {})", element.size());
        }
        format!("(Pointer)(({}*){pointer} + {index})", self.module.spell(element))
    }
}
