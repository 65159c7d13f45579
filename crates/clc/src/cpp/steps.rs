//! Runs a kernel with barriers on the host.
//!
//! The kernel is cut into steps. Each takes one work-item from one barrier to its next, and gives that
//! barrier's number, or 0 at the end. A step is called for each item of a group in turn, in a loop that
//! the compiler can vectorise. What an item must remember lies in the group's memory, as
//! [`keeping`](super::keeping) decides.

use std::collections::BTreeSet;
use std::fmt::Write;

use atomlane_core::{Error, Result};

use super::Module;
use super::flow::Flow;
use super::indexes::Indexes;
use super::inline::Inlined;
use super::keeping::{self, Keeping, Plan};
use super::statement::Writer;
use crate::Grid;
use crate::limits::STEPPING_WORK;
use crate::tree::{Function, FunctionId, Node, Place, PlaceKind, Statement, Variable, VariableId};

/// The length of each array. It is no power of two, so that the arrays use different cache sets.
const SLOTS: usize = Grid::HOST_GROUP_ITEMS + 16;

/// The alignment of group memory.
const ALIGN: usize = 128;

pub(super) struct Step<'s> {
    flow: &'s Flow<'s>,
    plan: &'s Plan,
    /// The node that it starts after.
    start: usize,
    /// The nodes that it may run, in order.
    region: Vec<usize>,
    /// The variables that those may change.
    written: BTreeSet<VariableId>,
}

impl Step<'_> {
    /// Whether it starts in this statement or may run any of it.
    pub fn has(&self, statement: &Statement) -> bool {
        let span = self.flow.span(statement);
        let next = self.region.get(self.region.partition_point(|&node| node < span.start));
        span.contains(&self.start) || next.is_some_and(|node| span.contains(node))
    }

    fn alive(&self, barrier: usize) -> impl Iterator<Item = (VariableId, Keeping)> {
        self.plan
            .alive
            .get(&barrier)
            .into_iter()
            .flatten()
            .map(|&id| (id, self.plan.keepings[id.0]))
    }

    /// The code for a barrier: the step ends there, or starts there, or both.
    pub fn barrier(&self, writer: &Writer, statement: &Statement) -> String {
        let (node, mut code) = (self.flow.span(statement).start, String::new());
        for (id, keeping) in self.alive(node) {
            let name = writer.variable(id);
            // The first step has the only copy of an argument.
            let is_new =
                self.written.contains(&id) || self.start == 0 && id.0 < writer.function.param_count;
            _ = match keeping {
                Keeping::Counted => write!(code, "counters.{name}.save({name}); "),
                Keeping::Saved if is_new => write!(code, "kept->{name}[slot].value = {name}; "),
                _ => Ok(()),
            };
        }
        let number = self.flow.barriers.partition_point(|&barrier| barrier <= node);
        code + &format!("return {number};{}", if node == self.start { " resume:;" } else { "" })
    }

    /// The step as a function called `name`, whose variables are of the types in `{kernel}_`.
    fn write(&self, mut writer: Writer, kernel: &str, name: &str) -> String {
        let function = writer.function;
        let context = writer.module.context().0;
        _ = write!(
            writer.text,
            "CLC_INLINE uint {name}({context}, {kernel}_kept* __restrict__ kept, ulong slot, {kernel}_counters& counters"
        );
        for (index, param) in function.params().iter().enumerate() {
            let ty = writer.module.spell(&param.ty);
            _ = write!(writer.text, ", {ty} a{index}");
        }
        writer.text += ") {\n";
        let (named, mut restored) = (self.named(function), String::new());
        let (again, mut used) = self.recomputed(&named);
        used.extend(&named);
        if writer.module.objects.is_some() {
            // A saved pointer may lead to these, and the last item has left its own in the table.
            for (id, variable) in (0..).map(VariableId).zip(&function.variables) {
                if self.plan.keepings[id.0] == Keeping::Resident
                    && self.flow.variables[id.0].is_addressed
                {
                    writer.address(&Place::new(
                        variable.ty.clone(),
                        PlaceKind::Variable(id),
                        function.at,
                    ));
                    used.insert(id);
                }
            }
        }
        let alive: BTreeSet<_> = self.alive(self.start).map(|(id, _)| id).collect();
        for &id in &used {
            let (name, keeping) = (writer.variable(id), self.plan.keepings[id.0]);
            if keeping != Keeping::Resident {
                writer.declare(id);
            } else if self.flow.variables[id.0].is_addressed {
                // `kept` promises to be the only way to what it reaches, which a saved pointer would break.
                _ = writeln!(
                    writer.text,
                    "auto& {name} = (({kernel}_kept*)(item.memory + {kernel}_offset))->{name}[slot].value;"
                );
            } else {
                _ = writeln!(writer.text, "auto& {name} = kept->{name}[slot].value;");
            }
            _ = match keeping {
                _ if id.0 < function.param_count
                    && (self.start == 0 || keeping == Keeping::Passed) =>
                {
                    writeln!(restored, "{name} = a{};", id.0)
                }
                Keeping::Counted if alive.contains(&id) => {
                    writeln!(restored, "{name} = counters.{name}.value;")
                }
                Keeping::Saved if alive.contains(&id) => {
                    writeln!(restored, "{name} = kept->{name}[slot].value;")
                }
                _ => Ok(()),
            };
        }
        for statement in again.into_iter().filter_map(|node| self.flow.nodes[node].statement) {
            restored += &writer.assignment(statement);
        }
        restored += if self.start == 0 { "" } else { "goto resume;" };
        writer.finish(&restored, "return 0;")
    }

    /// The variables that its text names. That has the heads of the statements that it starts in, too.
    fn named(&self, function: &Function) -> BTreeSet<VariableId> {
        let mut named = BTreeSet::new();
        let mut waiting: Vec<_> =
            function.body.iter().filter(|statement| self.has(statement)).collect();
        while let Some(statement) = waiting.pop() {
            let node = self.flow.span(statement).start;
            named.extend(self.flow.nodes[node].named.iter().map(|&(id, _)| id));
            named.extend(
                self.alive(node)
                    .filter(|&(_, keeping)| keeping == Keeping::Counted)
                    .map(|(id, _)| id),
            );
            Node::Statement(statement).children(|child| match child {
                Node::Statement(inner) if self.has(inner) => waiting.push(inner),
                _ => {}
            });
        }
        named.extend((0..function.param_count).map(VariableId).filter(|_| self.start == 0));
        named
    }

    /// The assignments to run again at its start, in order, and the variables that they name.
    fn recomputed(&self, named: &BTreeSet<VariableId>) -> (BTreeSet<usize>, BTreeSet<VariableId>) {
        let (mut nodes, mut used) = (BTreeSet::new(), BTreeSet::new());
        let mut waiting: Vec<_> =
            self.alive(self.start).map(|(id, _)| id).filter(|id| named.contains(id)).collect();
        while let Some(id) = waiting.pop() {
            if used.insert(id)
                && let Keeping::Recomputed(node) = self.plan.keepings[id.0]
            {
                nodes.insert(node);
                waiting.extend(self.flow.nodes[node].named.iter().map(|&(id, _)| id));
            }
        }
        (nodes, used)
    }
}

impl Module<'_> {
    /// Writes a kernel's steps to `text`. Gives the statement that runs them with `args`, and where
    /// the kernel's own part of group memory ends.
    pub(super) fn steps(
        &mut self,
        id: FunctionId,
        args: &str,
        text: &mut String,
    ) -> Result<(String, usize)> {
        let at = self.program.locate(self.program.functions[id.0].at);
        let Inlined { function, origins } =
            Inlined::of(self, id).map_err(|error| error.at(at.clone()))?;
        let mut work = 0;
        let mut spend = |more: usize| {
            work += more;
            let refusal =
                || Error::limit("the work of cutting a kernel at its barriers", STEPPING_WORK);
            if work > STEPPING_WORK { Err(refusal().at(at.clone())) } else { Ok(()) }
        };
        let (flow, indexes) = (Flow::of(&function), Indexes::of(&function, self));
        let plan = keeping::plan(&function, &flow, &mut spend)?;

        let (kernel, offset) =
            (self.function_name(id), self.needs[id.0].local_end.next_multiple_of(ALIGN));
        let (mut kept, mut counters, mut settled, mut end) =
            (String::new(), String::new(), String::new(), offset);
        let namer = Writer::new(self, id, &function, &indexes);
        for (index, Variable { ty, align, .. }) in function.variables.iter().enumerate() {
            let (name, keeping) = (namer.variable(VariableId(index)), plan.keepings[index]);
            if matches!(keeping, Keeping::Saved | Keeping::Resident) {
                let (spelled, align) = (namer.module.spell(ty), *align.min(&ALIGN));
                _ = writeln!(
                    kept,
                    "struct alignas({align}) {{ {spelled} value; }} {name}[{SLOTS}];"
                );
                end =
                    end.next_multiple_of(align) + SLOTS * ty.size().max(1).next_multiple_of(align);
            } else if keeping == Keeping::Counted {
                _ = writeln!(counters, "Counter<{}> {name};", namer.module.spell(ty));
                _ = write!(settled, " & {name}.settle()");
            }
        }
        _ = writeln!(
            text,
            "constexpr ulong {kernel}_offset = {offset};\nstruct {kernel}_kept {{\n{kept}}};"
        );
        _ = writeln!(
            text,
            "struct {kernel}_counters {{\n{counters}bool settle() {{ return true{settled}; }} }};"
        );

        let (mut cases, mut lines) = (String::new(), String::new());
        for (number, start) in std::iter::once(0).chain(flow.barriers.iter().copied()).enumerate() {
            let region = flow.region(start);
            // Writing a statement costs far more than passing it.
            spend(16 * region.len() + function.body.len())?;
            let named = region.iter().flat_map(|&node| &flow.nodes[node].named);
            let written = named.filter(|(_, changes)| *changes).map(|&(id, _)| id).collect();
            let step = Step { flow: &flow, plan: &plan, start, region, written };
            let (name, context) = (format!("{kernel}_step{number}"), self.context().1);
            let mut writer = Writer::new(self, id, &function, &indexes);
            (writer.step, writer.origins) = (Some(&step), Some(&origins[..]));
            *text += &step.write(writer, &kernel, &name);
            _ = writeln!(
                cases,
                "CLC_STEP({number}, {name}({context}, ({kernel}_kept*)(memory + {offset}), slot, counters{args}))"
            );
            _ = write!(
                lines,
                "{}, ",
                flow.nodes[start].statement.map_or(0, |barrier| barrier.at.line)
            );
        }
        let run = format!(
            "static const uint lines[] = {{{lines}}};\nCLC_RUN_STEPS({kernel}_counters,\n{cases})"
        );
        Ok((run, end))
    }
}
