//! The functions of `cl_khr_subgroups` and of its ballot and shuffle extensions.

use atomlane_core::{Result, Scalar};

use super::build::{self, binary, compare, convert, literal, math};
use super::call::Call;
use super::value::Value;
use crate::parse::constant::promoted;
use crate::parse::{Parser, TypeKind};
use crate::token::Position;
use crate::tree::{
    Binary, Combine, Compare, Expr, ExprKind, Math, StatementKind, SubGroup, Type, Unary, WorkItem,
};

const UINT: Type = Type::Numbers(Scalar::U32, 1);
const BALLOT: Type = Type::Numbers(Scalar::U32, 4);

fn ask(fact: WorkItem) -> Expr {
    Expr::new(UINT, ExprKind::WorkItem(fact))
}

/// The ballot of the work-items with ids below `end`, which must be cheap to repeat.
fn below(end: Expr) -> Expr {
    let starts = build::compose([0, 32, 64, 96].map(|start| literal(&UINT, start)).into());
    let counts = math(Math::SubSat, [build::splat(end, 4), starts]);
    let is_full = compare(Compare::GreaterEqual, counts.clone(), literal(&BALLOT, 32));
    let higher = binary(Binary::ShiftLeft, literal(&BALLOT, u32::MAX), counts);
    build::choose(is_full, literal(&BALLOT, u32::MAX), build::unary(Unary::Complement, higher))
}

fn up_to(last: Expr) -> Expr {
    below(binary(Binary::Add, last, literal(&UINT, 1)))
}

/// The operation that takes a value, and whether it takes a `uint` too.
fn exchange(name: &str) -> Option<(SubGroup, bool)> {
    let combine = match name.rsplit_once('_') {
        Some((_, "add")) => Combine::Add,
        Some((_, "min")) => Combine::Min,
        _ => Combine::Max,
    };
    Some(match name {
        "broadcast" => (SubGroup::Broadcast, true),
        "broadcast_first" => (SubGroup::BroadcastFirst, false),
        "shuffle" | "non_uniform_broadcast" => (SubGroup::Shuffle, true),
        "shuffle_xor" => (SubGroup::ShuffleXor, true),
        "shuffle_up" => (SubGroup::ShuffleUp, true),
        "shuffle_down" => (SubGroup::ShuffleDown, true),
        _ => match name.rsplit_once('_')? {
            ("reduce", "add" | "min" | "max") => (SubGroup::Reduce(combine), false),
            ("scan_inclusive", "add" | "min" | "max") => (SubGroup::InclusiveScan(combine), false),
            ("scan_exclusive", "add" | "min" | "max") => (SubGroup::ExclusiveScan(combine), false),
            _ => return None,
        },
    })
}

impl<'a> Parser<'a> {
    pub(super) fn sub_group(&mut self, call: &Call<'a>) -> Result<Option<Value<'a>>> {
        let at = call.name.at;
        let value = match call.name.text.strip_prefix("sub_group_") {
            None => sub_group_fact(call.name.text)
                .map(|fact| call.expect(0).map(|()| fact))
                .transpose()?,
            Some("barrier") => {
                let fence = self.fence(call)?;
                if fence.global {
                    self.emit(at, StatementKind::Fence(fence));
                }
                let operation = SubGroup::Barrier;
                self.emit(
                    at,
                    StatementKind::SubGroup { operation, args: Vec::new(), result: None },
                );
                return Ok(Some(Value::void(at)));
            }
            Some(name @ ("all" | "any" | "ballot")) => {
                let [vote] = self.converted(call, [Scalar::I32.into()])?;
                let votes = vec![build::truth(vote)];
                Some(match name {
                    "all" => {
                        convert(self.together(SubGroup::All, Type::Bool, votes, at), Scalar::I32)
                    }
                    "any" => {
                        convert(self.together(SubGroup::Any, Type::Bool, votes, at), Scalar::I32)
                    }
                    _ => self.together(SubGroup::Ballot, BALLOT, votes, at),
                })
            }
            Some(name) => match exchange(name) {
                Some((operation, takes_id)) => Some(self.exchanged(call, operation, takes_id)?),
                None => self.of_ballot(call, name)?,
            },
        };
        Ok(value.map(|value| Value::plain(value, at)))
    }

    fn together(
        &mut self,
        operation: SubGroup,
        ty: Type,
        args: Vec<Expr>,
        at: Position<'a>,
    ) -> Expr {
        self.emit_giving(ty, at, |result| StatementKind::SubGroup { operation, args, result })
    }

    /// An operation on a value, which goes lane by lane, in 32 bits or more.
    fn exchanged(&mut self, call: &Call<'a>, operation: SubGroup, takes_id: bool) -> Result<Expr> {
        call.expect(1 + usize::from(takes_id))?;
        let (scalar, width) = call.args[0].of.numbers().ok_or_else(|| self.no_overload(call))?;
        let scalar =
            if matches!(call.args[0].of.kind, TypeKind::Bool) { Scalar::I32 } else { scalar };
        let types = [TypeKind::Numbers(scalar, width).into(), Scalar::U32.into()];
        let (args, at) = (self.arguments(call, &types[..call.args.len()])?, call.name.at);
        let args: Vec<_> = args.into_iter().map(|arg| self.settled(arg, at)).collect();
        let wide = if scalar == Scalar::F16 { Scalar::F32 } else { promoted(scalar) };
        // The identity of a wider type must become that of this one.
        let saturate = matches!(operation, SubGroup::ExclusiveScan(Combine::Min | Combine::Max));
        let lanes = (0..width).map(|lane| {
            let own = convert(build::swizzle(args[0].clone(), &[lane]), wide);
            let args = std::iter::once(own).chain(args.get(1).cloned()).collect();
            let result = self.together(operation, wide.into(), args, at);
            build::convert_with(result, scalar, build::usual_rounding(scalar), saturate)
        });
        Ok(build::compose(lanes.collect()))
    }

    /// The functions that only look at a ballot.
    fn of_ballot(&mut self, call: &Call<'a>, name: &str) -> Result<Option<Expr>> {
        let (types, at) =
            ([TypeKind::Numbers(Scalar::U32, 4).into(), Scalar::U32.into()], call.name.at);
        let (own, only) = (ask(WorkItem::SubGroupLocalId), |id: Expr| {
            binary(Binary::Xor, up_to(id.clone()), below(id))
        });
        let mask = match name {
            "inverse_ballot" => only(own),
            "ballot_bit_extract" => {
                let [_, id] = self.converted(call, types)?;
                only(self.settled(id, at))
            }
            "ballot_inclusive_scan" => up_to(own),
            "ballot_exclusive_scan" => below(own),
            "ballot_bit_count" | "ballot_find_lsb" | "ballot_find_msb" => {
                below(ask(WorkItem::SubGroupSize))
            }
            _ => return Ok(None),
        };
        let mut args =
            self.arguments(call, &types[..1 + usize::from(name == "ballot_bit_extract")])?;
        let bits = self.settled(binary(Binary::And, args.swap_remove(0), mask), at);
        let words = [0, 1, 2, 3].map(|lane| build::swizzle(bits.clone(), &[lane]));
        // The zeros before the first bit that is set, where `count` counts those of one word.
        let zeros = |count: Math, words: [Expr; 4]| {
            words.into_iter().rfold(literal(&UINT, 0), |later, word| {
                let later = build::choose(build::truth(word.clone()), literal(&UINT, 0), later);
                binary(Binary::Add, math(count, [word]), later)
            })
        };
        Ok(Some(match name {
            "ballot_find_lsb" => zeros(Math::Ctz, words),
            "ballot_find_msb" => {
                let [x, y, z, w] = words;
                binary(Binary::Subtract, literal(&UINT, 127), zeros(Math::Clz, [w, z, y, x]))
            }
            _ => {
                let add = |sum, word| binary(Binary::Add, sum, math(Math::Popcount, [word]));
                let count = words.into_iter().fold(literal(&UINT, 0), add);
                let is_truth = matches!(name, "inverse_ballot" | "ballot_bit_extract");
                if is_truth { convert(count, Scalar::I32) } else { count }
            }
        }))
    }
}

/// The value of a function such as `get_sub_group_id`.
fn sub_group_fact(name: &str) -> Option<Expr> {
    let own = || ask(WorkItem::SubGroupLocalId);
    let outside = |mask| binary(Binary::Xor, below(ask(WorkItem::MaxSubGroupSize)), mask);
    Some(match name {
        "get_sub_group_size" => ask(WorkItem::SubGroupSize),
        "get_max_sub_group_size" => ask(WorkItem::MaxSubGroupSize),
        "get_num_sub_groups" | "get_enqueued_num_sub_groups" => ask(WorkItem::NumSubGroups),
        "get_sub_group_id" => ask(WorkItem::SubGroupId),
        "get_sub_group_local_id" => own(),
        "get_sub_group_lt_mask" => below(own()),
        "get_sub_group_le_mask" => up_to(own()),
        "get_sub_group_eq_mask" => binary(Binary::Xor, up_to(own()), below(own())),
        "get_sub_group_ge_mask" => outside(below(own())),
        "get_sub_group_gt_mask" => outside(up_to(own())),
        _ => return None,
    })
}
