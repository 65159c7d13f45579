//! Functions and their statements.

use std::collections::BTreeMap;
use std::fmt::Write;

use atomlane_core::Number;

use super::checked::Object;
use super::indexes::Indexes;
use super::steps::Step;
use super::types::{literal, spell_lane};
use super::{Module, lanes, unroll};
use crate::Dialect;
use crate::token::quote;
use crate::tree::{
    AssemblyPart, Atomic, Combine, Expr, Function, FunctionId, Location, Loop, Space, Statement,
    StatementKind, SubGroup, Type, Variable, VariableId,
};

/// Writes one function, or one step of a kernel.
pub(super) struct Writer<'w, 'p> {
    pub module: &'w mut Module<'p>,
    pub function: &'w Function,
    indexes: &'w Indexes,
    /// The function that each variable is from, and its id there.
    pub origins: Option<&'w [(FunctionId, VariableId)]>,
    pub id: FunctionId,
    pub step: Option<&'w Step<'w>>,
    /// In a checked build, the statements that say where the objects that it uses are.
    pub tracked: BTreeMap<usize, String>,
    pub text: String,
    /// The file that the last line marker named.
    file: Option<u32>,
    /// The number of the innermost loop, and of the last one.
    innermost: usize,
    loops: usize,
}

impl<'w, 'p> Writer<'w, 'p> {
    pub fn new(
        module: &'w mut Module<'p>,
        id: FunctionId,
        function: &'w Function,
        indexes: &'w Indexes,
    ) -> Self {
        let (tracked, text) = Default::default();
        let (origins, step, file) = (None, None, None);
        Self {
            module,
            function,
            indexes,
            origins,
            id,
            step,
            tracked,
            text,
            file,
            innermost: 0,
            loops: 0,
        }
    }

    pub fn origin(&self, variable: VariableId) -> Object {
        let (function, variable) = self.origins.map_or((self.id, variable), |all| all[variable.0]);
        Object::Variable(function, variable)
    }

    /// The whole definition.
    pub fn definition(mut self, is_kernel: bool) -> String {
        let function = self.function;
        let (result, name) =
            (self.module.spell(&function.result), self.module.function_name(self.id));
        let linkage = if is_kernel { "CLC_INLINE" } else { "CLC_FUNCTION" };
        self.line(function.at, &format!("{linkage} {result} {name}({}", self.module.context().0));
        for (index, param) in function.params().iter().enumerate() {
            let (ty, name) = (self.module.param_type(param), self.variable(VariableId(index)));
            _ = write!(self.text, ", {ty} {name}");
        }
        self.text += ") {\n";
        (function.param_count..function.variables.len())
            .for_each(|id| self.declare(VariableId(id)));
        // C lets a function end without a value, where C++ may run on into other code.
        self.finish("", &format!("return zero<{result}>();"))
    }

    pub fn declare(&mut self, id: VariableId) {
        let Variable { ty, align, .. } = &self.function.variables[id.0];
        let (ty, name) = (self.module.spell(ty), self.variable(id));
        _ = writeln!(self.text, "alignas({align}) {ty} {name};");
    }

    /// Writes the body between `first` and `last`, after the declarations that have been written.
    pub fn finish(mut self, first: &str, last: &str) -> String {
        let mut all = std::mem::take(&mut self.text);
        self.block(&self.function.body);
        all.extend(self.tracked.into_values());
        all.extend([first, &self.text, last, "}\n"]);
        all
    }

    /// Appends code that stands for the source at `at`.
    fn line(&mut self, at: Location, code: &str) {
        _ = write!(self.text, "\n#line {}", at.line);
        if self.file.replace(at.file) != Some(at.file) {
            _ = write!(self.text, " {}", quote(&self.module.program.files[at.file as usize]));
        }
        self.text.extend(["\n", code]);
    }

    fn block(&mut self, block: &[Statement]) {
        let joins = self.module.in_registers && self.module.objects.is_none();
        let mut statements = block.iter().enumerate();
        while let Some((index, statement)) = statements.next() {
            match self.step {
                Some(step) if !step.has(statement) => {}
                Some(step) if let StatementKind::Barrier(_) = statement.kind => {
                    let code = step.barrier(self, statement);
                    self.line(statement.at, &code);
                }
                _ if joins
                    && let Some((place, value)) =
                        lanes::joined(&block[index..], &self.indexes.addressed) =>
                {
                    statements.nth(usize::from(place.ty.width()) - 2);
                    let value = self.expr(&value);
                    let code = self.store(&place, &value);
                    self.line(statement.at, &code);
                }
                _ => self.statement(statement, &block[..index]),
            }
        }
    }

    fn statement(&mut self, statement: &Statement, before: &[Statement]) {
        let at = statement.at;
        let code = match &statement.kind {
            StatementKind::Assign(..) => self.assignment(statement),
            StatementKind::Call { callee, args, result } => {
                let mut call =
                    format!("{}({}", self.module.function_name(*callee), self.module.context().1);
                for (position, arg) in args.iter().enumerate() {
                    let is_index = self.module.index_params[callee.0][position];
                    call.extend([
                        ", ",
                        &if is_index { self.index(arg, false) } else { self.expr(arg) },
                    ]);
                }
                self.giving(*result, &(call + ")"))
            }
            StatementKind::If { condition, yes, no } => {
                let condition = self.expr(condition);
                self.line(at, &format!("if ({condition}) {{"));
                self.block(yes);
                if !no.is_empty() {
                    self.text += "} else {";
                    self.block(no);
                }
                return self.text.push('}');
            }
            StatementKind::Loop(rounds) => return self.rounds(rounds, before, at),
            StatementKind::Switch { value, cases } => {
                let code = self.expr(value);
                self.line(at, &format!("switch ({code}) {{"));
                for case in cases {
                    for &own in &case.values {
                        _ = write!(
                            self.text,
                            " case {}:;",
                            literal(Number::Integer(own), &value.ty)
                        );
                    }
                    self.text += if case.is_default { " default:;" } else { "" };
                    self.block(&case.body);
                }
                return self.text.push('}');
            }
            StatementKind::Break => "break;".into(),
            StatementKind::Continue => format!("goto next{};", self.innermost),
            StatementKind::Return(Some(value)) => format!("return {};", self.expr(value)),
            StatementKind::Return(None) if self.step.is_some() => "return 0;".into(),
            StatementKind::Return(None) => "return;".into(),
            StatementKind::Label(label) => format!("label{}:;", label.0),
            StatementKind::Goto(label) => format!("goto label{};", label.0),
            StatementKind::Barrier(_) => "__syncthreads();".into(),
            StatementKind::Fence(fence) => format!("fence({});", fence.global),
            StatementKind::Atomic { operation, place, operand, result } => {
                let (name, expected) = match operation {
                    Atomic::Add => ("add", None),
                    Atomic::Subtract => ("sub", None),
                    Atomic::Min => ("min", None),
                    Atomic::Max => ("max", None),
                    Atomic::And => ("and", None),
                    Atomic::Or => ("or", None),
                    Atomic::Xor => ("xor", None),
                    Atomic::Exchange => ("xchg", None),
                    Atomic::CompareExchange(expected) => ("cmpxchg", Some(expected)),
                };
                let (ty, args) =
                    (spell_lane(&place.ty), self.list(expected.into_iter().chain([operand])));
                let call = format!("atomic_{name}<{ty}>(({ty}*){}{args})", self.access(place));
                self.giving(*result, &call)
            }
            StatementKind::SubGroup { operation, args, result } => {
                let call = format!("sub_group_{}(item{})", sub_group(*operation), self.list(args));
                match operation {
                    SubGroup::Ballot => {
                        self.giving(*result, &format!("{{Vector<uint, 4>::Lanes{{{call}}}}}"))
                    }
                    _ => self.giving(*result, &call),
                }
            }
            StatementKind::Print { format, args, result } => {
                let args: String =
                    args.iter().map(|arg| format!(", {}", self.untagged(arg))).collect();
                self.giving(*result, &format!("printed(printf({}{args}))", quote(format)))
            }
            StatementKind::Assembly { volatile, parts } => {
                let parts = parts.iter().map(|part| match part {
                    AssemblyPart::Text(text) => format!(" {text}"),
                    AssemblyPart::Input(value) => format!("({})", self.untagged(value)),
                    AssemblyPart::Output(place) => format!("({})", self.object(place)),
                });
                format!(
                    "asm{}({});",
                    if *volatile { " volatile" } else { "" },
                    parts.collect::<String>()
                )
            }
        };
        self.line(at, &code);
    }

    /// The code of a statement that is an assignment.
    pub fn assignment(&mut self, statement: &Statement) -> String {
        let StatementKind::Assign(place, value) = &statement.kind else { return String::new() };
        let is_index = self.indexes.is_exact(statement);
        let value = if is_index { self.index(value, false) } else { self.expr(value) };
        self.store(place, &value)
    }

    /// A value for code that knows nothing of a checked build's pointers.
    pub fn untagged(&mut self, value: &Expr) -> String {
        let is_tagged = self.module.objects.is_some() && matches!(value.ty, Type::Pointer(_));
        format!("{}({})", if is_tagged { "untagged" } else { "" }, self.expr(value))
    }

    /// Each argument, after a comma.
    fn list<'e>(&mut self, args: impl IntoIterator<Item = &'e Expr>) -> String {
        args.into_iter().map(|arg| format!(", {}", self.expr(arg))).collect()
    }

    fn giving(&self, result: Option<VariableId>, call: &str) -> String {
        match result {
            Some(result) => format!("{} = {call};", self.variable(result)),
            None => format!("{call};"),
        }
    }

    fn rounds(&mut self, rounds: &Loop, before: &[Statement], at: Location) {
        let hint = match (self.module.dialect, rounds.unroll) {
            (Dialect::Cuda, Some(0)) => "#pragma unroll\n".into(),
            (Dialect::Cuda, Some(count)) => format!("#pragma unroll {count}\n"),
            (Dialect::Host, _)
                if self.module.objects.is_none()
                    && let Some(count) = unroll::count(rounds, before) =>
            {
                format!("#pragma GCC unroll {count}\n")
            }
            _ => String::new(),
        };
        let test = rounds.test.as_ref().map(|test| self.expr(test)).unwrap_or_default();
        self.line(at, &format!("{hint}for (; {test};) {{"));
        self.loops += 1;
        let outer = std::mem::replace(&mut self.innermost, self.loops);
        self.block(&rounds.body);
        _ = write!(self.text, " next{}:;", std::mem::replace(&mut self.innermost, outer));
        self.block(&rounds.step);
        if let Some(repeat) = &rounds.repeat {
            let repeat = self.expr(repeat);
            _ = write!(self.text, " if (!{repeat}) break;");
        }
        self.text.push('}');
    }
}

/// The end of the name of the prelude's function.
fn sub_group(operation: SubGroup) -> String {
    let (name, combine) = match operation {
        SubGroup::Barrier => ("barrier", None),
        SubGroup::All => ("all", None),
        SubGroup::Any => ("any", None),
        SubGroup::Ballot => ("ballot", None),
        SubGroup::Broadcast => ("broadcast", None),
        SubGroup::BroadcastFirst => ("broadcast_first", None),
        SubGroup::Shuffle => ("shuffle", None),
        SubGroup::ShuffleXor => ("shuffle_xor", None),
        SubGroup::ShuffleUp => ("shuffle_up", None),
        SubGroup::ShuffleDown => ("shuffle_down", None),
        SubGroup::Reduce(combine) => ("reduce", Some(combine)),
        SubGroup::InclusiveScan(combine) => ("inclusive_scan", Some(combine)),
        SubGroup::ExclusiveScan(combine) => ("exclusive_scan", Some(combine)),
    };
    name.to_owned()
        + match combine {
            Some(Combine::Add) => "<Sum>",
            Some(Combine::Min) => "<Least>",
            Some(Combine::Max) => "<Most>",
            None => "",
        }
}

impl Module<'_> {
    /// A parameter's type. `restrict` is kept only on memory that no barrier can change.
    pub(super) fn param_type(&mut self, param: &Variable) -> String {
        let is_restricted =
            param.restrict && param.read_only && param.ty != Type::Pointer(Space::Local);
        self.spell(&param.ty)
            + if is_restricted && self.objects.is_none() { " __restrict__" } else { "" }
    }
}
