//! The checked build, in which the top bits of a pointer say which object it was made from.
//!
//! So a pointer keeps its size and may be stored anywhere, and an access that overruns one buffer
//! into the next is still caught. Tag 0 is for null, and a kernel's parameters come next.

use std::collections::BTreeSet;
use std::ops::Range;

use atomlane_core::{Error, Number, Result, Scalar};
use hashbrown::HashMap;

use crate::Fault;
use crate::limits::CHECKED_OBJECTS;
use crate::tree::{
    Expr, ExprKind, FunctionId, Location, Node, Place, PlaceKind, Program, StaticId, Type,
    VariableId, walk,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Object {
    Static(StaticId),
    Variable(FunctionId, VariableId),
}

pub(super) struct Objects {
    /// The tags of the constants that others point into, which follow the parameters'.
    pub pointed_at: Range<usize>,
    tags: HashMap<Object, usize>,
}

/// Whether an access of `place` must go by way of its address, or could be out of bounds.
pub(super) fn needs_check(place: &Place) -> bool {
    match &place.kind {
        _ if place.packed || place.volatile => true,
        PlaceKind::Variable(_) | PlaceKind::Static(_) => false,
        PlaceKind::Deref(_) | PlaceKind::Run(_) => true,
        PlaceKind::Field(whole, _) => {
            matches!(&whole.ty, Type::Record(record) if super::types::is_bytes(record))
                || needs_check(whole)
        }
        PlaceKind::Element(whole, index) => {
            let length = (whole.ty.size() / place.ty.size().max(1)) as i128;
            let is_inside =
                matches!(index.literal(), Some(Number::Integer(at)) if (0..length).contains(&at));
            !is_inside || needs_check(whole)
        }
    }
}

/// The constants that other constants point into.
pub(super) fn pointed_at(program: &Program) -> BTreeSet<StaticId> {
    let values = program.statics.iter().filter_map(|own| own.value.as_ref());
    values.flat_map(|value| &value.pointers).map(|&(_, target)| target).collect()
}

impl Objects {
    pub fn of(program: &Program) -> Result<Self> {
        let params = program.kernels.iter().map(|kernel| program.functions[kernel.0].param_count);
        let (first, mut tags) = (1 + params.max().unwrap_or(0), HashMap::new());
        for id in pointed_at(program) {
            tags.insert(Object::Static(id), first + tags.len());
        }
        let pointed_at = first..first + tags.len();
        for function in program.reached(&program.kernels) {
            walk(&program.functions[function.0].body, &mut |node| {
                let place = match node {
                    Node::Expr(Expr { kind: ExprKind::Address(place), .. }) => place,
                    Node::Place(place) if needs_check(place) => place,
                    _ => return,
                };
                let object = match place.root().kind {
                    PlaceKind::Variable(variable) => Object::Variable(function, variable),
                    PlaceKind::Static(id) => Object::Static(id),
                    _ => return,
                };
                let next = first + tags.len();
                tags.entry(object).or_insert(next);
            });
        }
        if first + tags.len() > CHECKED_OBJECTS {
            return Err(Error::limit("the number of arrays in a checked program", CHECKED_OBJECTS));
        }
        Ok(Self { pointed_at, tags })
    }

    pub fn count(&self) -> usize {
        self.pointed_at.start + self.tags.len()
    }

    /// An object has none if no pointer is made from it and no access of it needs a check.
    pub fn tag(&self, object: Object) -> Option<usize> {
        self.tags.get(&object).copied()
    }
}

/// The error for what a launch of `kernel` reported.
pub(crate) fn explain(program: &Program, kernel: &str, fault: &Fault) -> Result<Error> {
    let (objects, tag) = (Objects::of(program)?, fault.object as usize);
    let params =
        program.kernel(kernel).map(|id| program.functions[id.0].params()).unwrap_or_default();
    let (name, mut ty) = match objects.tags.iter().find(|&(_, &own)| own == tag) {
        Some((Object::Static(id), _)) => {
            (&program.statics[id.0].name, Some(&program.statics[id.0].ty))
        }
        Some((Object::Variable(function, id), _)) => {
            let variable = &program.functions[function.0].variables[id.0];
            (&variable.name, Some(&variable.ty))
        }
        None => match tag.checked_sub(1).and_then(|index| params.get(index)) {
            Some(param) => (&param.name, param.target.as_ref()),
            None => (&"NULL".to_owned(), None),
        },
    };
    // A lone vector is indexed by its lanes.
    let lane = ty.and_then(Type::scalar).filter(|_| tag > params.len());
    while let Some(Type::Array(element, _)) = ty {
        ty = Some(element);
    }
    let size = lane.map(Scalar::size).or(ty.map(Type::size)).unwrap_or(1).max(1) as u64;
    // An access that starts inside is blamed on the first element that is not.
    let first_outside =
        if fault.offset < 0 { fault.offset } else { fault.offset.max(fault.bytes as i64) };
    let error = Error::OutOfBounds {
        kernel: kernel.to_owned(),
        buffer: name.clone(),
        index: first_outside.div_euclid(size as i64),
        len: fault.bytes / size,
        item: fault.item,
    };
    Ok(error.at(program.locate(Location {
        file: fault.file,
        line: fault.line,
        column: fault.column,
    })))
}
