//! Atomics.

use atomlane_core::{Result, Scalar};
use naga::{AtomicFunction, Expression, PredeclaredType, Statement};

use super::builder::{Builder, Kind, Lane, Node};
use super::facts::{RegionId, Usage};
use super::lowering::{Lowering, kind_of};
use super::storage::Cell;
use crate::tree::{Atomic, Expr, Place, Space};

impl Builder {
    /// Changes a cell, and gives its old value.
    pub fn atomic(&self, pointer: Node, fun: AtomicFunction, operand: Lane) -> Lane {
        let (value, ty) = (self.node(operand), self.scalar_type(operand.kind()));
        let result = self.append(Expression::AtomicResult { ty, comparison: false });
        self.push(Statement::Atomic { pointer, fun, value, result: Some(result) });
        Lane::Node(operand.kind(), result)
    }

    /// Gives a cell's old value, and whether it was replaced. That may fail for no reason.
    fn try_exchange(&self, pointer: Node, expected: Lane, new: Lane) -> (Lane, Lane) {
        let outcome = PredeclaredType::AtomicCompareExchangeWeakResult(new.kind().scalar());
        let ty = self.module.borrow_mut().generate_predeclared_type(outcome);
        let (fun, value) =
            (AtomicFunction::Exchange { compare: Some(self.node(expected)) }, self.node(new));
        let base = self.append(Expression::AtomicResult { ty, comparison: true });
        self.push(Statement::Atomic { pointer, fun, value, result: Some(base) });
        let member = |kind, index| self.lane(kind, Expression::AccessIndex { base, index });
        (member(new.kind(), 0), member(Kind::Bool, 1))
    }

    /// Replaces a cell's value by a function of it, and gives the old value.
    fn update(&self, pointer: Node, kind: Kind, change: impl FnOnce(Lane) -> Lane) -> Lane {
        let seen = self.slot(kind);
        self.set(seen, self.lane(kind, Expression::Load { pointer }));
        self.repeat(|| {
            let old = self.get(seen);
            let new = change(old);
            self.break_if(self.equal(old, new));
            let (found, is_done) = self.try_exchange(pointer, old, new);
            self.break_if(is_done);
            self.set(seen, found);
        });
        self.get(seen)
    }
}

impl Lowering<'_> {
    pub fn atomic(&mut self, operation: &Atomic, place: &Place, operand: &Expr) -> Result<Lane> {
        let (b, bytes) = (self.b, place.ty.size());
        let kind = if bytes == 8 { Kind::U64 } else { Kind::U32 };
        if bytes == 8 && !self.features.int64_atomics {
            return Err(self.lacking("64-bit atomics"));
        }
        let pointer = self.address(place)?;
        let expected = match operation {
            Atomic::CompareExchange(expected) => self.lane(expected)?,
            _ => Lane::of(kind, 0),
        };
        let operand = b.joined(kind, &b.words_of(self.lane(operand)?));
        let usage = Usage { widest: bytes, narrowest_store: Some(bytes), atomic: bytes };
        let old = self.through((&pointer, place), bytes, &[kind], |this, region| {
            this.check_atomic(region, bytes)?;
            this.access(region, pointer.lanes[0], usage, &[kind], |this, cursor| {
                // The cells are others in a run that has only now learned of this access.
                if cursor.cell != Cell::Atomic(kind) {
                    return Ok(vec![operand.like(0)]);
                }
                let (cell, is_signed) = (b.cell_at(cursor, 0), place.ty.is_signed());
                Ok(vec![this.change(cell, operation, is_signed, expected, operand)])
            })
        })?;
        Ok(b.joined(kind_of(place.ty.scalar().unwrap_or(Scalar::U32)), &b.words_of(old[0])))
    }

    fn check_atomic(&self, region: RegionId, bytes: usize) -> Result<()> {
        let region = self.facts.region(region);
        if !matches!(region.space, Space::Global | Space::Local) {
            Err(self
                .refusal("an atomic through a pointer that may lead to private or constant memory"))
        } else if region.usage.atomic > bytes {
            Err(self.refusal("a mix of 32-bit and 64-bit atomics on one buffer"))
        } else {
            Ok(())
        }
    }

    fn change(
        &self,
        cell: Node,
        operation: &Atomic,
        is_signed: bool,
        expected: Lane,
        operand: Lane,
    ) -> Lane {
        let (b, kind) = (self.b, operand.kind());
        let fun = match operation {
            // Cells have no sign.
            Atomic::Min | Atomic::Max if is_signed => {
                let is_max = matches!(operation, Atomic::Max);
                return b.update(cell, kind, |old| b.extreme(is_max, true, old, operand));
            }
            Atomic::CompareExchange(_) if self.features.is_vulkan => {
                return b.try_exchange(cell, expected, operand).0;
            }
            Atomic::CompareExchange(_) => {
                return b.update(cell, kind, |old| b.select(b.equal(old, expected), operand, old));
            }
            Atomic::Add => AtomicFunction::Add,
            Atomic::Subtract => AtomicFunction::Subtract,
            Atomic::Min => AtomicFunction::Min,
            Atomic::Max => AtomicFunction::Max,
            Atomic::And => AtomicFunction::And,
            Atomic::Or => AtomicFunction::InclusiveOr,
            Atomic::Xor => AtomicFunction::ExclusiveOr,
            Atomic::Exchange => AtomicFunction::Exchange { compare: None },
        };
        b.atomic(cell, fun, operand)
    }
}
