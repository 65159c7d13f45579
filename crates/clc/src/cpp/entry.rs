//! What each kernel needs of a launch, and the function that a launch calls.

use std::fmt::Write;

use atomlane_core::{Error, Result};
use hashbrown::HashSet;

use super::Module;
use super::checked::{Object, pointed_at};
use crate::tree::{
    Expr, ExprKind, Function, FunctionId, Node, Place, PlaceKind, Program, Space, StatementKind,
    Type, WorkItem, walk,
};
use crate::{Dialect, entry_symbol, traits_symbol};

const MOST_CUDA_VALUES: usize = 32;

const LOCAL_POINTER: Type = Type::Pointer(Space::Local);

/// What a function needs, with all that it calls.
#[derive(Clone, Default)]
pub(super) struct Needs {
    local_bytes: usize,
    /// Where its last `local` variable ends in the host's group memory.
    pub local_end: usize,
    private_bytes: usize,
    sees_groups: bool,
    pub has_loops: bool,
    /// Whether it has a barrier.
    pub waits: bool,
    pub refusal: Option<Error>,
}

/// Where each static goes in the host's group memory, if it is a `local` variable.
pub(super) fn local_offsets(program: &Program) -> Vec<usize> {
    let mut end = 0_usize;
    let offsets = program.statics.iter().map(|own| {
        let offset = end.next_multiple_of(own.align);
        end = if own.value.is_none() { offset + own.ty.size() } else { end };
        offset
    });
    offsets.collect()
}

impl Module<'_> {
    /// The needs of a function, given those of all that it calls.
    pub(super) fn needs_of(&self, id: FunctionId) -> Needs {
        let (function, mut locals) = (&self.program.functions[id.0], HashSet::new());
        let mut needs = Needs { refusal: function.refusal.clone(), ..Needs::default() };
        needs.private_bytes = function.variables.iter().map(|variable| variable.ty.size()).sum();
        walk(&function.body, &mut |node| match node {
            Node::Place(&Place { kind: PlaceKind::Static(id), ref ty, .. })
                if self.program.statics[id.0].value.is_none() && locals.insert(id) =>
            {
                needs.local_bytes += ty.size();
                needs.local_end = needs.local_end.max(self.local_offsets[id.0] + ty.size());
                needs.sees_groups = true;
            }
            Node::Expr(Expr { kind: ExprKind::WorkItem(fact), .. }) => {
                use WorkItem::{GlobalId, GlobalOffset, GlobalSize, WorkDim};
                needs.sees_groups |=
                    !matches!(fact, GlobalId(_) | GlobalSize(_) | GlobalOffset(_) | WorkDim);
            }
            Node::Statement(statement) => match &statement.kind {
                StatementKind::Barrier(_) => (needs.waits, needs.sees_groups) = (true, true),
                StatementKind::Loop(_) => needs.has_loops = true,
                StatementKind::SubGroup { .. } => needs.sees_groups = true,
                StatementKind::Assembly { .. } if self.dialect == Dialect::Host => {
                    needs
                        .refusal
                        .get_or_insert_with(|| self.refusal("inline assembly", statement.at));
                }
                StatementKind::Print { args, .. }
                    if self.dialect == Dialect::Cuda && args.len() > MOST_CUDA_VALUES =>
                {
                    let error = Error::limit(
                        "the number of values in one `printf` on CUDA",
                        MOST_CUDA_VALUES,
                    );
                    needs.refusal.get_or_insert(error.at(self.program.locate(statement.at)));
                }
                StatementKind::Call { callee, .. } => needs.add(&self.needs[callee.0]),
                _ => {}
            },
            _ => {}
        });
        needs
    }

    /// A kernel's entry and traits, unless it is refused.
    pub(super) fn entry(&mut self, id: FunctionId) -> Result<String> {
        let (kernel, needs) = (&self.program.functions[id.0], self.needs[id.0].clone());
        if let Some(refusal) = needs.refusal {
            return Err(refusal);
        }
        let (name, entry) = (self.function_name(id), entry_symbol(&kernel.name));
        let (passed, mut set_up, args) = self.arguments(kernel);
        let (mut text, mut reserved) = (String::new(), 0);
        let context = self.context().1;
        if self.dialect == Dialect::Cuda {
            let items =
                kernel.group_size.map(|size| size.into_iter().fold(1, usize::saturating_mul));
            let bounds =
                items.map(|items| format!("__launch_bounds__({items}) ")).unwrap_or_default();
            if let Some([x, y, z]) = kernel.group_size {
                _ = writeln!(set_up, "assume_group({x}u, {y}u, {z}u);");
            }
            let mut params: Vec<_> =
                passed.iter().enumerate().map(|(index, ty)| format!("{ty} a{index}")).collect();
            params.insert(kernel.param_count, "Grid grid".into());
            _ = writeln!(
                text,
                "extern \"C\" __global__ void {bounds}{entry}({}) {{",
                params.join(", ")
            );
            _ = writeln!(
                text,
                "{set_up}Item item{{grid}}; if (is_in_grid(item)) {name}({context}{args}); }}"
            );
        } else {
            let run;
            (run, reserved) = match needs.waits {
                true => self.steps(id, &args, &mut text)?,
                false => (format!("CLC_RUN_GROUPS({name}({context}{args}))"), needs.local_end),
            };
            for (index, ty) in passed.iter().enumerate().rev() {
                let ty = ty.trim_end_matches(" __restrict__");
                set_up
                    .insert_str(0, &format!("auto a{index} = load_bytes<{ty}>(args[{index}]);\n"));
            }
            let kind = if self.objects.is_some() { "CLC_CHECKED_ENTRY" } else { "CLC_ENTRY" };
            _ = writeln!(text, "{kind}({entry}) {{\n{set_up}{run}; }}");
        }
        let sees_groups =
            needs.sees_groups || kernel.params().iter().any(|param| param.ty == LOCAL_POINTER);
        _ = writeln!(
            text,
            "extern \"C\" {{ CLC_EXPORT Traits {} = {{{}u, {reserved}u, {}u, {sees_groups}, {}}}; }}",
            traits_symbol(&kernel.name),
            needs.local_bytes,
            needs.private_bytes,
            self.objects.is_some(),
        );
        Ok(text)
    }

    /// The type of all that a launch passes but the grid, the statements that prepare the kernel's
    /// arguments from `a0`, `a1` and so on, and each of those arguments after a comma.
    fn arguments(&mut self, kernel: &Function) -> (Vec<String>, String, String) {
        let (mut passed, mut set_up, mut args) = (Vec::new(), String::new(), String::new());
        let count = kernel.param_count;
        for (index, param) in kernel.params().iter().enumerate() {
            let mut arg = format!("a{index}");
            if param.ty == LOCAL_POINTER {
                passed.push("uint".to_owned());
                arg = format!("CLC_GROUP_MEMORY + {arg}");
            } else {
                passed.push(self.param_type(param));
            }
            if self.objects.is_some() && matches!(param.ty, Type::Pointer(_)) {
                _ = writeln!(set_up, "track(checks, {}, {arg}, a{count}.e[{0}]);", index + 1);
                arg = format!("tagged({arg}, {})", index + 1);
            }
            args.extend([", ", &arg]);
        }
        if let Some(objects) = &self.objects {
            let tags = pointed_at(self.program)
                .into_iter()
                .filter_map(|id| Some((id, objects.tag(Object::Static(id))?)));
            for (id, tag) in tags.collect::<Vec<_>>() {
                let (object, bytes) =
                    (self.static_object(id), self.program.statics[id.0].ty.size());
                _ = writeln!(set_up, "track(checks, {tag}, (Pointer)&{object}, {bytes});");
            }
            passed.push(format!("Array<ulong, {}>", count + 1));
            set_up.insert_str(0, &format!("CLC_CHECKS(a{count}.e[0]);\n"));
        }
        (passed, set_up, args)
    }
}

impl Needs {
    fn add(&mut self, callee: &Self) {
        // Calls may all be inlined, so their variables may all be on the stack at once.
        self.private_bytes = self.private_bytes.saturating_add(callee.private_bytes);
        self.local_bytes = self.local_bytes.saturating_add(callee.local_bytes);
        self.local_end = self.local_end.max(callee.local_end);
        self.sees_groups |= callee.sees_groups;
        self.has_loops |= callee.has_loops;
        self.waits |= callee.waits;
        self.refusal = self.refusal.take().or_else(|| callee.refusal.clone());
    }
}
