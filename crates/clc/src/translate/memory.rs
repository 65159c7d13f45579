//! The built-in functions that ask about the work-item, touch memory or wait.

use atomlane_core::{AddressSpace, Result, Scalar};

use super::builtin::rounding;
use super::call::Call;
use super::formula::Formula;
use super::hoist::Action;
use super::value::{Value, spell};
use super::vector::{codes, lane, params};
use crate::Dialect;
use crate::parse::{Parser, Shape, Type, width_named};

impl<'a> Parser<'a> {
    pub(super) fn work_item_or_memory(&mut self, call: &Call<'a>) -> Result<Option<Value<'a>>> {
        let (name, at) = (call.name.text, call.name.at);
        let (uint, size, void) = (Scalar::U32.into(), Scalar::U64.into(), Shape::Void.into());
        let pointer = call.args.first().map_or(void, |first| first.of);
        let any_pointer = self.pointer_to(void);
        // The result, the parameters, and whether it shows how work-items are grouped.
        let (result, types, sees_groups): (Type, &[Type], _) = match name {
            "get_work_dim" => (uint, &[], false),
            "get_global_linear_id" => (size, &[], false),
            "get_local_linear_id" => (size, &[], true),
            "get_global_id" | "get_global_size" | "get_global_offset" => (size, &[uint], false),
            "get_local_id"
            | "get_local_size"
            | "get_enqueued_local_size"
            | "get_group_id"
            | "get_num_groups" => (size, &[uint], true),
            "mem_fence" | "read_mem_fence" | "write_mem_fence" => (void, &[uint], false),
            "prefetch" => (void, &[any_pointer, size], false),
            "barrier" | "work_group_barrier" => (void, &[uint], true),
            "wait_group_events" => (void, &[uint, any_pointer], true),
            "async_work_group_copy" => (uint, &[pointer, pointer, size, uint], true),
            "async_work_group_strided_copy" => (uint, &[pointer, pointer, size, size, uint], true),
            _ => return self.memory_access(call),
        };
        let (args, mut code) = (self.arguments(call, types)?, format!("{name}(item"));
        for arg in &args {
            code.extend([", ", &arg.code]);
        }
        self.out.body.needs.sees_groups |= sees_groups;
        if name.ends_with("barrier") || name == "wait_group_events" {
            self.out.body.needs.waits = true;
            if self.out.dialect == Some(Dialect::Host) {
                // A group runs on one thread, so the arguments matter only for their effects.
                let line = at.line.max(1);
                self.write(at, &format!("(void)({});", codes(&args)));
                self.mark(at, &format!("barrier(item, {line});"), Action::Barrier(line));
                return Ok(Some(self.stand_in(void, at)?.value));
            }
        } else if name.starts_with("async") {
            let target = pointer.target().ok_or_else(|| self.no_overload(call))?;
            code += if target.qualifiers.space == Some(AddressSpace::Local) {
                ", true"
            } else {
                ", false"
            };
        }
        let asked = match name {
            "get_global_id" | "get_local_id" => Some(Formula::ITEM),
            _ if name.ends_with("linear_id") => Some(Formula::ITEM),
            _ => name.starts_with("get_").then(Formula::default),
        };
        let formula = args.iter().map(|arg| arg.formula).fold(asked, Formula::both);
        Ok(Some(Value::new(result, code + ")", at).made_by(formula)))
    }

    fn memory_access(&mut self, call: &Call<'a>) -> Result<Option<Value<'a>>> {
        let name = call.name.text;
        if let Some(operation) = name.strip_prefix("atomic_").or(name.strip_prefix("atom_")) {
            return self.atomic(call, operation);
        }
        let (stem, mode) = rounding(name);
        let Some(rest) = stem.strip_prefix("vload").or(stem.strip_prefix("vstore")) else {
            return Ok(None);
        };
        let halves = rest.strip_prefix("_half").or(rest.strip_prefix("a_half"));
        let Some(width) = width_named(halves.unwrap_or(rest)).filter(|_| !rest.is_empty()) else {
            return Ok(None);
        };
        let stores = name.starts_with("vstore");
        call.expect(2 + usize::from(stores))?;
        let pointer = call.args[1 + usize::from(stores)].of;
        let held = pointer.target().and_then(|target| target.scalar());
        let held = held.filter(|&held| (held == Scalar::F16) == halves.is_some());
        let held = held.ok_or_else(|| self.no_overload(call))?;
        let scalar = match (halves, call.args[0].of.numbers()) {
            (None, _) => held,
            (_, Some((Scalar::F64, _))) if stores => Scalar::F64,
            _ => Scalar::F32,
        };
        let of = Type::from(Shape::Numbers(scalar, width));
        let args =
            self.arguments(call, &[of, Scalar::U64.into(), pointer][usize::from(!stores)..])?;
        let stride = if rest.starts_with('a') { width.next_power_of_two() } else { width };
        if !stores {
            let widen = if halves.is_some() { "from_half" } else { "" };
            return Ok(Some(
                self.lanewise(of, &args, |_, at| format!("{widen}(a1[a0 * {stride} + {at}])")),
            ));
        }
        let first = self.dereference(args[2].clone())?;
        self.note_write(&first)?;
        let narrow =
            halves.map(|_| format!("to_half<{}>", mode.unwrap_or("rte"))).unwrap_or_default();
        let store = |at| format!("a2[a1 * {stride} + {at}] = {narrow}({}); ", lane(0, &of, at));
        let void = Shape::Void.into();
        let helper =
            self.helper(&void, "", &params(&args), &(0..width).map(store).collect::<String>());
        Ok(Some(Value::new(void, format!("{helper}({})", codes(&args)), call.name.at)))
    }

    fn atomic(&mut self, call: &Call<'a>, operation: &str) -> Result<Option<Value<'a>>> {
        let operands = match operation {
            "inc" | "dec" => 0,
            "add" | "sub" | "xchg" | "min" | "max" | "and" | "or" | "xor" => 1,
            "cmpxchg" => 2,
            _ => return Ok(None),
        };
        call.expect(1 + operands)?;
        let pointer = call.args[0].of;
        let held = pointer.target().filter(|target| !target.qualifiers.is_read_only());
        let held = held.and_then(|target| target.scalar()).filter(|&held| {
            held.size() >= 4 && held.is_integer() || held == Scalar::F32 && operation == "xchg"
        });
        let held = Type::from(held.ok_or_else(|| self.no_overload(call))?);
        let args = self.arguments(call, &[pointer, held, held][..=operands])?;
        let code = format!("atomic_{operation}<{}>({})", spell(&held), codes(&args));
        Ok(Some(Value::new(held, code, call.name.at)))
    }
}
