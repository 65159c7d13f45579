//! The built-in functions that ask about the work-item, touch memory or wait.

use atomlane_core::{Number, Result, Scalar};

use super::build::{self, binary, convert, literal};
use super::builtin::rounding;
use super::call::Call;
use super::value::{Value, space_of};
use crate::parse::{Parser, TypeKind, width_named};
use crate::tree::{
    self, Atomic, Binary, Compare, Expr, ExprKind, Fence, Loop, Place, PlaceKind, Rounding, Space,
    Statement, StatementKind, WorkItem,
};

impl<'a> Parser<'a> {
    pub(super) fn work_item_or_memory(&mut self, call: &Call<'a>) -> Result<Option<Value<'a>>> {
        let (name, at) = (call.name.text, call.name.at);
        let statement = match name {
            "barrier" | "work_group_barrier" => StatementKind::Barrier(self.fence(call)?),
            "mem_fence" | "read_mem_fence" | "write_mem_fence" => {
                StatementKind::Fence(self.fence(call)?)
            }
            // Each item has copied its share already.
            "wait_group_events" => {
                call.expect(2)?;
                StatementKind::Barrier(Fence { local: true, global: true })
            }
            "prefetch" => return call.expect(2).map(|()| Some(Value::void(at))),
            "async_work_group_copy" | "async_work_group_strided_copy" => {
                return Ok(Some(Value::plain(self.group_copy(call)?, at)));
            }
            _ if let Some(operation) =
                name.strip_prefix("atomic_").or(name.strip_prefix("atom_")) =>
            {
                return Ok(self.atomic(call, operation)?.map(|old| Value::plain(old, at)));
            }
            _ if name.starts_with("get_") => {
                return Ok(self.work_item(call)?.map(|fact| Value::plain(fact, at)));
            }
            _ => return self.vector_access(call),
        };
        self.emit(at, statement);
        Ok(Some(Value::void(at)))
    }

    pub(super) fn fence(&mut self, call: &Call<'a>) -> Result<Fence> {
        let [flags] = self.converted(call, [Scalar::U32.into()])?;
        Ok(match flags.literal() {
            Some(Number::Integer(flags)) => Fence { local: flags & 1 != 0, global: flags & 2 != 0 },
            _ => Fence { local: true, global: true },
        })
    }

    fn ask(&self, fact: WorkItem) -> Expr {
        Expr::new(self.pointer_sized(false), ExprKind::WorkItem(fact))
    }

    /// A work-item's position in a box, with x changing fastest.
    fn linear(&self, id: impl Fn(u8) -> Expr, size: fn(u8) -> WorkItem) -> Expr {
        [1, 0].into_iter().fold(id(2), |outer, axis| {
            binary(Binary::Add, binary(Binary::Multiply, outer, self.ask(size(axis))), id(axis))
        })
    }

    fn local_linear_id(&self) -> Expr {
        self.linear(|axis| self.ask(WorkItem::LocalId(axis)), WorkItem::LocalSize)
    }

    fn work_item(&mut self, call: &Call<'a>) -> Result<Option<Expr>> {
        let (along, beyond): (fn(u8) -> WorkItem, u8) = match call.name.text {
            "get_global_id" => (WorkItem::GlobalId, 0),
            "get_global_offset" => (WorkItem::GlobalOffset, 0),
            "get_local_id" => (WorkItem::LocalId, 0),
            "get_group_id" => (WorkItem::GroupId, 0),
            "get_global_size" => (WorkItem::GlobalSize, 1),
            "get_local_size" | "get_enqueued_local_size" => (WorkItem::LocalSize, 1),
            "get_num_groups" => (WorkItem::NumGroups, 1),
            name => {
                let from_offset = |axis| {
                    let offset = self.ask(WorkItem::GlobalOffset(axis));
                    binary(Binary::Subtract, self.ask(WorkItem::GlobalId(axis)), offset)
                };
                let fact = match name {
                    "get_work_dim" => Expr::new(Scalar::U32, ExprKind::WorkItem(WorkItem::WorkDim)),
                    "get_local_linear_id" => self.local_linear_id(),
                    "get_global_linear_id" => self.linear(from_offset, WorkItem::GlobalSize),
                    _ => return Ok(None),
                };
                return call.expect(0).map(|()| Some(fact));
            }
        };
        let [axis] = self.converted(call, [Scalar::U32.into()])?;
        let axis = self.settled(axis, call.name.at);
        let beyond = literal(&self.pointer_sized(false).into(), beyond);
        Ok(Some((0..3).rfold(beyond, |others, own| {
            let is_own = build::compare(Compare::Equal, axis.clone(), literal(&axis.ty, own));
            build::choose(is_own, self.ask(along(own)), others)
        })))
    }

    /// A copy by the whole group, as a loop in which each work-item copies its share. Gives the event.
    fn group_copy(&mut self, call: &Call<'a>) -> Result<Expr> {
        let (is_strided, size) = (call.name.text.contains("strided"), self.pointer_sized(false));
        call.expect(4 + usize::from(is_strided))?;
        let (to, from) = (call.args[0].of, call.args[1].of);
        let target = to.target().filter(|_| to.is_like(&from));
        let target = target.ok_or_else(|| self.no_overload(call))?;
        let mut types = vec![to, from, size.into(), Scalar::U32.into()];
        if is_strided {
            types.insert(3, size.into());
        }
        let (ty, at) = (self.lower(&target, call.name.at)?, self.locate(call.name.at));
        self.sized(&target, call.name.at)?;
        let mut args = self.arguments(call, &types)?;
        args.iter_mut().for_each(|arg| self.settle(arg, at));

        let counter = self.copy(self.local_linear_id(), at);
        let access = |side: usize, is_local: bool| {
            let mut index = counter.clone().load();
            if is_strided && !is_local {
                index = binary(Binary::Multiply, index, args[3].clone());
            }
            let pointer = build::offset(args[side].clone(), index, ty.clone());
            Place::new(ty.clone(), PlaceKind::Deref(pointer), at)
        };
        let to_local = space_of(&target) == Space::Local;
        let copy = StatementKind::Assign(access(0, to_local), access(1, !to_local).load());
        let [x, y, z] = [0, 1, 2].map(|axis| self.ask(WorkItem::LocalSize(axis)));
        let items = binary(Binary::Multiply, binary(Binary::Multiply, x, y), z);
        let next = binary(Binary::Add, counter.clone().load(), items);
        let rounds = Loop {
            test: Some(build::compare(Compare::Less, counter.clone().load(), args[2].clone())),
            body: vec![Statement { kind: copy, at }],
            step: vec![Statement { kind: StatementKind::Assign(counter, next), at }],
            ..Loop::default()
        };
        self.emit(call.name.at, StatementKind::Loop(rounds.into()));
        Ok(args.swap_remove(args.len() - 1))
    }

    /// `vload4`, `vstore_half2_rtz` and their kin.
    fn vector_access(&mut self, call: &Call<'a>) -> Result<Option<Value<'a>>> {
        let ((stem, mode), at) = (rounding(call.name.text), call.name.at);
        let Some(rest) = stem.strip_prefix("vload").or(stem.strip_prefix("vstore")) else {
            return Ok(None);
        };
        let halves = rest.strip_prefix("_half").or(rest.strip_prefix("a_half"));
        let Some(width) = width_named(halves.unwrap_or(rest)).filter(|_| !rest.is_empty()) else {
            return Ok(None);
        };
        let stores = usize::from(stem.starts_with("vstore"));
        call.expect(2 + stores)?;
        let first =
            self.dereference(call.args[1 + stores].clone()).map_err(|_| self.no_overload(call))?;
        let held = match first.of.kind {
            TypeKind::Numbers(held, 1) if halves.is_none() || held == Scalar::F16 => held,
            _ => return Err(self.no_overload(call)),
        };
        let scalar = match (halves, call.args[0].of.numbers()) {
            (None, _) => held,
            (_, Some((Scalar::F64, _))) if stores == 1 => Scalar::F64,
            _ => Scalar::F32,
        };
        let types = [
            TypeKind::Numbers(scalar, width).into(),
            self.pointer_sized(false).into(),
            call.args[1 + stores].of,
        ];
        let args = self.arguments(call, &types[1 - stores..])?;
        let stride = if rest.starts_with('a') { width.next_power_of_two() } else { width };
        let index =
            binary(Binary::Multiply, args[stores].clone(), literal(&args[stores].ty, stride));
        let pointer = build::offset(args[1 + stores].clone(), index, held.into());
        let kind = if width == 1 { PlaceKind::Deref(pointer) } else { PlaceKind::Run(pointer) };
        let place = Place::new(tree::Type::Numbers(held, width), kind, self.locate(at));
        if stores == 0 {
            return Ok(Some(Value::plain(convert(place.load(), scalar), at)));
        }
        self.check_writable(&first)?;
        let value =
            build::convert_with(args[0].clone(), held, mode.unwrap_or(Rounding::Nearest), false);
        self.emit(at, StatementKind::Assign(place, value));
        Ok(Some(Value::void(at)))
    }

    fn atomic(&mut self, call: &Call<'a>, name: &str) -> Result<Option<Expr>> {
        let (operation, operands) = match name {
            "inc" => (Atomic::Add, 0),
            "dec" => (Atomic::Subtract, 0),
            "add" => (Atomic::Add, 1),
            "sub" => (Atomic::Subtract, 1),
            "min" => (Atomic::Min, 1),
            "max" => (Atomic::Max, 1),
            "and" => (Atomic::And, 1),
            "or" => (Atomic::Or, 1),
            "xor" => (Atomic::Xor, 1),
            "xchg" => (Atomic::Exchange, 1),
            "cmpxchg" => (Atomic::Exchange, 2),
            _ => return Ok(None),
        };
        call.expect(1 + operands)?;
        let pointer = call.args[0].of;
        let held = pointer.target().filter(|target| !target.qualifiers.is_read_only());
        let held = held.and_then(|target| target.scalar()).filter(|&held| {
            held.size() >= 4 && held.is_integer() || held == Scalar::F32 && name == "xchg"
        });
        let held = held.ok_or_else(|| self.no_overload(call))?;
        let mut args =
            self.arguments(call, &[pointer, held.into(), held.into()][..=operands])?.split_off(1);
        let operand = args.pop().unwrap_or_else(|| literal(&held.into(), 1));
        let operation = args.pop().map_or(operation, Atomic::CompareExchange);
        let object = self.dereference(call.args[0].clone())?;
        let place = Place { volatile: false, ..self.place_of(object)? };
        let atomic = |result| StatementKind::Atomic { operation, place, operand, result };
        Ok(Some(self.emit_giving(held.into(), call.name.at, atomic)))
    }
}
