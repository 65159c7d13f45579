//! The state of one run over a kernel, and its variables.

use atomlane_core::{Error, Result, Scalar};
use hashbrown::HashMap;
use naga::{Block, GlobalVariable, Handle};

use super::builder::{Builder, Kind, Lane, Node, Slot};
use super::entry::Ids;
use super::facts::{Facts, Instance, Owner, RegionId, Targets};
use super::fault::FaultSlots;
use super::jumps::{Frame, Jump, Labels};
use super::storage::Storage;
use super::{Binding, Features, Variant};
use crate::limits;
use crate::tree::{
    self, Function, Location, PlaceKind, Program, Statement, StatementKind, Type, VariableId,
};

/// A number or vector has a lane for each of its own. A pointer has its offset in bytes and its
/// region. An array or record has its bytes, four to a lane.
#[derive(Clone, Default, PartialEq)]
pub struct Value {
    pub lanes: Vec<Lane>,
    pub targets: Targets,
}

impl From<Lane> for Value {
    fn from(lane: Lane) -> Self {
        vec![lane].into()
    }
}

impl From<Vec<Lane>> for Value {
    fn from(lanes: Vec<Lane>) -> Self {
        Self { lanes, targets: Targets::new() }
    }
}

pub fn kind_of(scalar: Scalar) -> Kind {
    match scalar {
        Scalar::F32 => Kind::F32,
        Scalar::F64 => Kind::F64,
        Scalar::I64 | Scalar::U64 => Kind::U64,
        _ => Kind::U32,
    }
}

pub fn is_signed(scalar: Scalar) -> bool {
    Type::from(scalar).is_signed()
}

pub struct Lowering<'p> {
    pub b: &'p Builder,
    pub features: &'p Features,
    pub variant: &'p Variant,
    pub facts: &'p mut Facts,
    pub call: Call<'p>,
    pub body: Body,
    pub ids: Option<Ids>,
    /// The library's functions that have been written.
    pub library: HashMap<(Scalar, &'static str), Handle<naga::Function>>,
    /// Where each region lies that is not private.
    pub storages: HashMap<RegionId, Storage>,
    pub bindings: Vec<Binding>,
    /// The uniform buffer's bytes, with zeros where a launch has its own.
    pub uniform_bytes: Vec<u8>,
    /// Where each parameter's value or bounds lie in it.
    pub param_offsets: Vec<usize>,
    /// The constants that are too large for it.
    pub constants: Vec<u8>,
    pub constants_variable: Option<Handle<GlobalVariable>>,
    /// The accesses that are checked.
    pub sites: Vec<Location>,
    /// The user's statement that is being lowered, and its program.
    pub place: (&'p Program, Location),
    pub steps: usize,
    pub depth: usize,
}

/// What belongs to one naga function: the kernel with all that it calls, or one of the library's.
#[derive(Default)]
pub struct Body {
    pub frames: Vec<Frame>,
    /// Which jump is under way out of several frames, or 0.
    pub escape: Option<Slot>,
    pub private: HashMap<RegionId, Node>,
    pub fault: Option<FaultSlots>,
    /// Whether the offset of a pointer has 64 bits.
    pub has_long_offsets: bool,
}

/// One instance of a function. Its result is one more variable, after its own.
pub struct Call<'p> {
    pub program: &'p Program,
    /// The type whose library it is from.
    pub library: Option<Scalar>,
    pub function: &'p Function,
    pub instance: Instance,
    pub in_memory: Vec<bool>,
    /// The value of each variable, where one expression that is in scope is known to be it.
    pub known: Vec<Option<Value>>,
    slots: Vec<Vec<Slot>>,
    pub exit: Exit,
    /// What `break` and `continue` do.
    pub on_break: Option<Jump>,
    pub on_continue: Option<Jump>,
    pub labels: Vec<Labels>,
}

/// What `return` does.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    /// It returns from the naga function.
    Return,
    /// It leaves this frame.
    Frame(usize),
    /// Nothing, since it is the last statement.
    End,
}

impl<'p> Call<'p> {
    pub fn new(program: &'p Program, function: &'p Function, instance: Instance) -> Self {
        let mut in_memory = function.addressed();
        for (held, variable) in in_memory.iter_mut().zip(&function.variables) {
            *held |= matches!(variable.ty, Type::Array(..) | Type::Record(_));
        }
        tree::walk(&function.body, &mut |node| {
            if let tree::Node::Place(place) = node
                && let PlaceKind::Element(whole, index) = &place.kind
                && let Some(variable) = whole.variable()
            {
                let lanes = 0.0..f64::from(whole.ty.width());
                in_memory[variable.0] |=
                    !index.literal().is_some_and(|at| lanes.contains(&at.to_f64()));
            }
        });
        let count = function.variables.len() + 1;
        Self {
            program,
            library: None,
            function,
            instance,
            in_memory,
            known: vec![None; count],
            slots: vec![Vec::new(); count],
            exit: Exit::Return,
            on_break: None,
            on_continue: None,
            labels: Vec::new(),
        }
    }

    pub fn result(&self) -> usize {
        self.function.variables.len()
    }

    fn type_of(&self, variable: usize) -> &'p Type {
        self.function.variables.get(variable).map_or(&self.function.result, |own| &own.ty)
    }

    /// The variables that some statements may change.
    pub fn assigned_in(&self, statements: &[Statement]) -> Vec<usize> {
        let mut assigned = Vec::new();
        tree::walk(statements, &mut |node| {
            let tree::Node::Statement(statement) = node else { return };
            assigned.extend(match &statement.kind {
                StatementKind::Assign(place, _) => place.root().variable().map(|id| id.0),
                StatementKind::Call { result, .. }
                | StatementKind::Atomic { result, .. }
                | StatementKind::SubGroup { result, .. } => result.map(|id| id.0),
                StatementKind::Return(_) => Some(self.result()),
                _ => None,
            });
        });
        assigned.sort_unstable();
        assigned.dedup();
        assigned
    }

    pub fn forget(&mut self, variables: &[usize]) {
        variables.iter().for_each(|&variable| self.known[variable] = None);
    }
}

impl Lowering<'_> {
    pub fn blame(&self, error: Error) -> Error {
        error.at(self.place.0.locate(self.place.1))
    }

    pub fn refusal(&self, what: &str) -> Error {
        self.blame(Error::Unsupported(format!("{what} cannot be translated for wgpu")))
    }

    pub fn lacking(&self, what: &str) -> Error {
        self.blame(Error::Unsupported(format!("this wgpu adapter has no {what}")))
    }

    /// Counts a step of the translation, and checks the limits and the adapter's types.
    pub fn step(&mut self) -> Result<()> {
        self.steps += 1;
        if self.steps + self.b.size.get() > limits::SHADER_OPERATIONS {
            let what = "the number of operations in a kernel for wgpu, with its calls inlined,";
            Err(self.blame(Error::limit(what, limits::SHADER_OPERATIONS)))
        } else if self.b.uses_f64.get() && !self.features.f64 {
            Err(self.lacking("`double`"))
        } else if self.b.uses_u64.get() && !self.features.int64 {
            Err(self.lacking("64-bit integers, such as `long`"))
        } else {
            Ok(())
        }
    }

    pub fn offset_kind(&self) -> Kind {
        if self.body.has_long_offsets { Kind::U64 } else { Kind::U32 }
    }

    pub fn kinds(&self, ty: &Type) -> Vec<Kind> {
        match ty {
            Type::Bool => vec![Kind::Bool],
            Type::Numbers(scalar, width) => vec![kind_of(*scalar); usize::from(*width)],
            Type::Pointer(_) => vec![self.offset_kind(), Kind::U32],
            _ => vec![Kind::U32; ty.size().div_ceil(4)],
        }
    }

    pub fn zero(&self, ty: &Type) -> Value {
        self.kinds(ty).into_iter().map(|kind| Lane::of(kind, 0)).collect::<Vec<_>>().into()
    }

    fn slots(&mut self, variable: usize) -> Vec<Slot> {
        if self.call.slots[variable].is_empty() {
            let kinds = self.kinds(self.call.type_of(variable));
            self.call.slots[variable] = kinds.into_iter().map(|kind| self.b.slot(kind)).collect();
        }
        self.call.slots[variable].clone()
    }

    /// The value of a variable that is not in memory.
    pub fn read(&mut self, variable: usize) -> Value {
        self.call.known[variable].clone().unwrap_or_else(|| {
            let register = (self.call.instance, variable);
            self.facts.note_stored(register);
            let lanes = self.slots(variable).into_iter().map(|slot| self.b.get(slot)).collect();
            Value { lanes, targets: self.facts.targets(register) }
        })
    }

    pub fn write(&mut self, variable: usize, value: Value) {
        let register = (self.call.instance, variable);
        self.facts.note_targets(register, &value.targets);
        if self.facts.is_stored(register) {
            for (slot, &lane) in self.slots(variable).into_iter().zip(&value.lanes) {
                self.b.set(slot, lane);
            }
        }
        self.call.known[variable] = Some(value);
    }

    /// Sets a variable, wherever it is held.
    pub fn assign_variable(&mut self, variable: Option<VariableId>, value: Value) -> Result<()> {
        let Some(variable) = variable else { return Ok(()) };
        let ty = self.call.type_of(variable.0).clone();
        self.assign(&tree::Place::new(ty, PlaceKind::Variable(variable), self.place.1), value)
    }

    pub fn owner_of(&self, variable: VariableId) -> Owner {
        Owner::Variable((self.call.instance, variable.0))
    }

    /// Works out the first arm whose condition holds, and none of the others. If none holds, the
    /// result is zeros.
    pub fn choose(
        &mut self,
        kinds: &[Kind],
        conditions: &[Lane],
        mut arm: impl FnMut(&mut Self, usize) -> Result<Value>,
    ) -> Result<Value> {
        let b = self.b;
        let possible = (0..conditions.len()).filter(|&at| conditions[at] != Lane::truth(false));
        let mut possible: Vec<_> = possible.collect();
        let certain = possible.iter().position(|&at| conditions[at] == Lane::truth(true));
        match certain {
            Some(0) => return arm(self, possible[0]),
            Some(last) => possible.truncate(last + 1),
            None => {}
        }
        let slots: Vec<_> = kinds.iter().map(|&kind| b.slot(kind)).collect();
        let (mut targets, mut arms) = (Targets::new(), Vec::new());
        for at in possible {
            b.open();
            let value = arm(self, at)?;
            slots.iter().zip(value.lanes).for_each(|(&slot, lane)| b.set(slot, lane));
            targets.extend(value.targets);
            arms.push((conditions[at], b.close()));
        }
        let mut rest: Block =
            certain.and_then(|_| arms.pop()).map(|arm| arm.1).unwrap_or_else(|| {
                b.open();
                slots.iter().zip(kinds).for_each(|(&slot, &kind)| b.set(slot, Lane::of(kind, 0)));
                b.close()
            });
        for (condition, accept) in arms.into_iter().rev() {
            b.open();
            b.branch(condition, accept, rest);
            rest = b.close();
        }
        b.draft.borrow_mut().function.body.extend_block(rest);
        Ok(Value { lanes: slots.into_iter().map(|slot| b.get(slot)).collect(), targets })
    }
}
