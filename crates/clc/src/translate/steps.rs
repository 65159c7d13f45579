//! Runs a kernel with barriers on the host without fibers, where that is possible.
//!
//! The kernel becomes a function that takes one work-item from one barrier to the next, and is
//! called for each item in turn. Functions with barriers are written out where they are called, and
//! what an item must remember is kept in arrays in the group's memory, unless it has a
//! [`formula`](super::formula). That is tens of times faster than switching stacks. It works on the
//! statements that [`hoist`](super::hoist) has marked.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::assemble::declared;
use super::formula::Keeping;
use super::function::{Function, Private};
use super::hoist::{Action, MOST_BARRIERS, Mark};
use super::statement::marker;
use super::value::spell;
use crate::Grid;
use crate::parse::Shape;

const MOST_CALL_DEPTH: usize = 8;

/// Past this, the arrays for a whole group would take more memory than fibers' stacks touch.
const MOST_KEPT_BYTES: usize = 16 << 10;

/// The length of each array. It is no power of two, so that the arrays use different cache sets.
const SLOTS: usize = Grid::HOST_GROUP_ITEMS + 16;

/// The alignment of group memory.
const ALIGN: usize = 128;

/// Whether a variable always lives in its array, and is not just saved there at barriers.
fn stays(variable: &Private) -> bool {
    variable.addressed || matches!(variable.of.shape, Shape::Array(..) | Shape::Record(_))
}

/// A variable that is in scope at a barrier.
type Alive<'f, 'a> = (&'f Private<'a>, Keeping<'f>);

struct Steps<'f, 'a> {
    functions: &'f [Function<'a>],
    /// The kernel and the functions that are written out in it.
    used: BTreeSet<usize>,
    /// The variables that are saved for each item, and those that are kept once, by name.
    kept: BTreeMap<&'a str, &'f Private<'a>>,
    counters: BTreeMap<&'a str, &'f Private<'a>>,
    /// The line of each barrier.
    lines: Vec<u32>,
    /// The jumps to just past each barrier.
    resumptions: String,
    text: String,
    calls: usize,
}

/// Where the `return`s of a function that is written out in another lead.
struct Caller<'r> {
    result: Option<&'r str>,
    label: usize,
    depth: usize,
}

impl<'f, 'a> Steps<'f, 'a> {
    /// Writes out a function's body, while its callers' variables in `outer` are alive.
    /// `params` says how its parameters are kept if it does not change them.
    fn expand(
        &mut self,
        function: usize,
        params: &[Keeping<'f>],
        outer: &[Alive<'f, 'a>],
        caller: Option<&Caller>,
    ) -> Option<()> {
        let body = self.functions[function].body.as_ref()?;
        let depth = caller.map_or(0, |caller| caller.depth);
        let can_repeat = !body.has_labels && body.locals.is_empty() && depth <= MOST_CALL_DEPTH;
        let is_too_long =
            body.hoisted > MOST_BARRIERS || self.calls > MOST_BARRIERS * MOST_CALL_DEPTH;
        if is_too_long || caller.is_some() && !can_repeat {
            return None;
        }
        self.used.insert(function);
        let (keepings, mut done) = (Keeping::of_all(&body.variables, params), 0);
        for Mark { statement, action, in_scope } in &body.marks {
            self.text += &body.text[done..statement.start];
            done = statement.end;
            let own = in_scope.iter().map(|&index| (&body.variables[index], keepings[index]));
            let alive: Vec<_> = outer.iter().copied().chain(own).collect();
            match (action, caller) {
                (Action::Barrier(line), _) => self.pause(*line, &alive)?,
                (Action::Call { callee, args, result }, _) => {
                    for (param, arg) in
                        self.functions[*callee].body.as_ref()?.variables.iter().zip(args)
                    {
                        _ = write!(self.text, "{} = {}; ", param.code, arg.code);
                    }
                    self.calls += 1;
                    let inner =
                        Caller { result: result.as_deref(), label: self.calls, depth: depth + 1 };
                    let params: Vec<_> =
                        args.iter().map(|arg| Keeping::of(arg, &keepings)).collect();
                    self.expand(*callee, &params, &alive, Some(&inner))?;
                    _ = write!(self.text, " returned{}:;", inner.label);
                }
                (Action::Return(value), Some(Caller { result, label, .. })) => {
                    match result {
                        Some(result) if !value.is_empty() => {
                            _ = write!(self.text, "{result} = ({value})")
                        }
                        _ => self.text += value,
                    }
                    _ = write!(self.text, "; goto returned{label};");
                }
                (Action::Return(_), None) => self.text += &body.text[statement.clone()],
            }
        }
        self.text += &body.text[done..];
        Some(())
    }

    fn pause(&mut self, line: u32, alive: &[Alive<'f, 'a>]) -> Option<()> {
        self.lines.push(line);
        let number = self.lines.len();
        _ = write!(self.resumptions, "if (from == {number}) {{ ");
        for &(variable @ Private { code: name, .. }, keeping) in alive {
            let restored = match keeping {
                Keeping::Passed => continue,
                Keeping::Recomputed { code, .. } => code.to_owned(),
                Keeping::Counted => {
                    self.counters.insert(name, variable);
                    _ = write!(self.text, "counters.{name}.save({name}); ");
                    format!("counters.{name}.value")
                }
                Keeping::Saved => {
                    self.kept.insert(name, variable);
                    if stays(variable) {
                        continue;
                    }
                    _ = write!(self.text, "kept->{name}[slot].value = {name}; ");
                    format!("kept->{name}[slot].value")
                }
            };
            _ = write!(self.resumptions, "{name} = {restored}; ");
        }
        _ = writeln!(self.resumptions, "goto resume{number}; }}");
        _ = write!(self.text, "reached = 1u << {number}; return; resume{number}:;");
        (number <= MOST_BARRIERS).then_some(())
    }
}

/// Writes the struct `{kernel}_steps` for the prelude's `run_steps`, and gives where its arrays end
/// in group memory. It writes nothing if the kernel needs fibers.
pub(super) fn write(text: &mut String, functions: &[Function], index: usize) -> Option<usize> {
    let (kernel, body) = (&functions[index], functions[index].body.as_ref()?);
    let mut steps = Steps {
        functions,
        used: BTreeSet::new(),
        kept: BTreeMap::new(),
        counters: BTreeMap::new(),
        lines: Vec::new(),
        resumptions: String::new(),
        text: String::new(),
        calls: 0,
    };
    steps.expand(index, &vec![Keeping::Passed; kernel.params.len()], &[], None)?;
    let layouts = || steps.kept.values().map(|variable| variable.layout);
    if layouts().map(|own| own.size).sum::<usize>() > MOST_KEPT_BYTES
        || layouts().any(|own| own.align > ALIGN)
    {
        return None;
    }

    let start = body.needs.local_end.next_multiple_of(ALIGN);
    let mut end = start;
    _ = writeln!(text, "struct {}_steps {{\nstruct Kept {{", kernel.code);
    for Private { of, code, layout, .. } in steps.kept.values() {
        let align = layout.align;
        _ = writeln!(text, "struct alignas({align}) {{ {} value; }} {code}[{SLOTS}];", spell(of));
        end = end.next_multiple_of(align) + SLOTS * layout.size.next_multiple_of(align);
    }
    *text += "};\nstruct Counters {\n";
    for Private { of, code, .. } in steps.counters.values() {
        _ = writeln!(text, "Counter<{}> {code};", spell(of));
    }
    let settled: String = steps.counters.keys().map(|code| format!(" & {code}.settle()")).collect();
    _ = writeln!(text, "bool settle() {{ return true{settled}; }}");
    let lines: String = steps.lines.iter().map(|line| format!(", {line}")).collect();
    _ = writeln!(text, "}};\nstatic constexpr ulong offset = {start};");
    _ = writeln!(
        text,
        "static constexpr uint pauses = {}, lines[] = {{0{lines}}};",
        steps.lines.len()
    );

    let params = &body.variables[..kernel.params.len()];
    *text += &marker(kernel.declared.at);
    *text += "template <uint from> static void step(const Item& item, Kept* __restrict__ kept, ";
    *text += "ulong slot, Counters& counters, uint& reached";
    for (index, param) in params.iter().enumerate() {
        _ = write!(text, ", {} a{index}", spell(&param.of));
    }
    _ = writeln!(text, ") {{\n{}", body.locals);
    let bodies = steps.used.iter().filter_map(|&used| functions[used].body.as_ref());
    for variable @ Private { code, .. } in bodies.flat_map(|body| &body.variables) {
        if steps.kept.contains_key(code) && stays(variable) {
            // `kept` promises to be the only way to what it reaches, which a saved pointer would break.
            let all = if variable.addressed { "((Kept*)(item.memory + offset))" } else { "kept" };
            _ = writeln!(text, "auto& {code} = {all}->{code}[slot].value;");
        } else {
            *text += &declared(variable);
        }
    }
    for (index, Private { code, .. }) in params.iter().enumerate() {
        let when = if steps.kept.contains_key(code) { "if (from == 0) " } else { "" };
        _ = writeln!(text, "{when}{code} = a{index};");
    }
    _ = writeln!(text, "{}{}}}\n}};", steps.resumptions, steps.text);
    Some(end)
}
