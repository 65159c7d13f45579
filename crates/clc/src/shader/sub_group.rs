//! The sub-group functions.

use atomlane_core::{Result, Scalar};
use naga::{Barrier, CollectiveOperation, Expression, GatherMode, Statement, SubgroupOperation};

use super::builder::{Builder, Kind, Lane, Node, word};
use super::convert::range;
use super::lowering::{Lowering, is_signed};
use crate::tree::{Binary, Combine, Compare, Expr, SubGroup, WorkItem};

/// The most work-items in a sub-group, on any API.
const MOST_ITEMS: u32 = 128;

impl Builder {
    /// Another work-item's number. It travels in words, since not every adapter can move more.
    fn gather(&self, mode: GatherMode, value: Lane) -> Lane {
        let words = self.words_of(value).into_iter().map(|word| {
            let (argument, ty) = (self.node(word), self.scalar_type(Kind::U32));
            let result = self.append(Expression::SubgroupOperationResult { ty });
            self.push(Statement::SubgroupGather { mode, argument, result });
            Lane::Node(Kind::U32, result)
        });
        self.joined(value.kind(), &words.collect::<Vec<_>>())
    }

    fn collect(
        &self,
        op: SubgroupOperation,
        collective_op: CollectiveOperation,
        value: Lane,
    ) -> Lane {
        let (argument, ty) = (self.node(value), self.scalar_type(value.kind()));
        let result = self.append(Expression::SubgroupOperationResult { ty });
        self.push(Statement::SubgroupCollectiveOperation { op, collective_op, argument, result });
        Lane::Node(value.kind(), result)
    }
}

impl Lowering<'_> {
    pub fn sub_group(&mut self, operation: SubGroup, args: &[Expr]) -> Result<Vec<Lane>> {
        use CollectiveOperation::{ExclusiveScan, InclusiveScan, Reduce};
        self.need_sub_groups()?;
        let (b, x) = (self.b, args.iter().map(|arg| self.lane(arg)).collect::<Result<Vec<_>>>()?);
        let scalar = args.first().and_then(|arg| arg.ty.scalar()).unwrap_or(Scalar::U32);
        let from = |mode: fn(Node) -> GatherMode| b.gather(mode(b.node(x[1])), x[0]);
        Ok(vec![match operation {
            SubGroup::Barrier if !self.features.sub_group_barriers => {
                return Err(self.lacking("`sub_group_barrier`"));
            }
            SubGroup::Barrier => {
                b.push(Statement::ControlBarrier(Barrier::SUB_GROUP | Barrier::WORK_GROUP));
                return Ok(Vec::new());
            }
            SubGroup::Ballot => {
                let (predicate, result) =
                    (Some(b.node(x[0])), b.append(Expression::SubgroupBallotResult));
                b.push(Statement::SubgroupBallot { result, predicate });
                return Ok(b.components(result, 4));
            }
            SubGroup::All => b.collect(SubgroupOperation::All, Reduce, x[0]),
            SubGroup::Any => b.collect(SubgroupOperation::Any, Reduce, x[0]),
            SubGroup::BroadcastFirst => b.gather(GatherMode::BroadcastFirst, x[0]),
            SubGroup::Broadcast | SubGroup::Shuffle => from(GatherMode::Shuffle),
            SubGroup::ShuffleXor => from(GatherMode::ShuffleXor),
            SubGroup::ShuffleUp => from(GatherMode::ShuffleUp),
            SubGroup::ShuffleDown => from(GatherMode::ShuffleDown),
            SubGroup::Reduce(how) => self.combine(how, Reduce, scalar, x[0])?,
            SubGroup::InclusiveScan(how) => self.combine(how, InclusiveScan, scalar, x[0])?,
            SubGroup::ExclusiveScan(how) => self.combine(how, ExclusiveScan, scalar, x[0])?,
        }])
    }

    pub fn need_sub_groups(&self) -> Result<()> {
        if self.features.sub_groups { Ok(()) } else { Err(self.lacking("sub-groups")) }
    }

    /// naga scans only sums, and not every adapter combines 64 bits. The rest are done by shuffles.
    fn combine(
        &mut self,
        how: Combine,
        span: CollectiveOperation,
        scalar: Scalar,
        value: Lane,
    ) -> Result<Lane> {
        let (b, kind) = (self.b, value.kind());
        if !kind.is_wide() && (how == Combine::Add || span == CollectiveOperation::Reduce) {
            let (op, flip) = match (how, u32::from(is_signed(scalar)) << 31) {
                (Combine::Add, _) => (SubgroupOperation::Add, 0),
                (Combine::Min, sign) => (SubgroupOperation::Min, sign),
                (Combine::Max, sign) => (SubgroupOperation::Max, sign),
            };
            // With their sign bits flipped, signed numbers are in order as unsigned ones.
            let flipped = |lane| if flip == 0 { lane } else { b.xor(lane, word(flip)) };
            return Ok(flipped(b.collect(op, span, flipped(value))));
        }
        let (me, mut all) = (self.work_item(WorkItem::SubGroupLocalId, Kind::U32)?, value);
        let from_below =
            |lane, distance| b.gather(GatherMode::ShuffleUp(b.node(word(distance))), lane);
        for distance in (0..MOST_ITEMS.ilog2()).map(|step| 1 << step) {
            let below = from_below(all, distance);
            let both = match how {
                Combine::Add => self.binary(Binary::Add, scalar, below, all)?,
                _ => b.extreme(how == Combine::Max, is_signed(scalar), below, all),
            };
            all = b.select(b.compare(Compare::Less, false, me, word(distance)), all, both);
        }
        let identity = match how {
            Combine::Add => value.like(0),
            Combine::Min if kind.is_float() => Lane::float(kind, f64::INFINITY),
            Combine::Max if kind.is_float() => Lane::float(kind, f64::NEG_INFINITY),
            Combine::Min => value.like(range(scalar).1 as u64),
            Combine::Max => value.like(range(scalar).0 as u64),
        };
        Ok(match span {
            CollectiveOperation::InclusiveScan => all,
            CollectiveOperation::ExclusiveScan => {
                b.select(b.is_nonzero(me), from_below(all, 1), identity)
            }
            CollectiveOperation::Reduce => {
                let last = b.subtract(self.work_item(WorkItem::SubGroupSize, Kind::U32)?, word(1));
                b.gather(GatherMode::Shuffle(b.node(last)), all)
            }
        })
    }
}
