//! Puts the whole text together: the prelude, types, functions, and each kernel's entry.

use std::fmt::Write;

use atomlane_core::AddressSpace;

use super::access::field_name;
use super::function::{Body, Function, Private};
use super::statement::marker;
use super::steps;
use super::value::spell;
use crate::parse::{Parser, Shape, Type};
use crate::{Dialect, entry_symbol, traits_symbol};

const TYPES: &str = include_str!("../prelude/types.h");
const CUDA: &str = include_str!("../prelude/cuda.h");
const HOST: &str = include_str!("../prelude/host.h");
const BUILT_INS: [&str; 4] = [
    include_str!("../prelude/items.h"),
    include_str!("../prelude/integer.h"),
    include_str!("../prelude/math.h"),
    include_str!("../prelude/convert.h"),
];

/// The declaration of a private variable.
pub(super) fn declared(variable: &Private) -> String {
    format!("alignas({}) {} {};\n", variable.layout.align, spell(&variable.of), variable.code)
}

fn is_local_pointer(of: &Type) -> bool {
    of.target()
        .is_some_and(|target| target.innermost().qualifiers.space == Some(AddressSpace::Local))
}

/// A parameter's type. `restrict` is kept only on memory that no barrier can change.
fn param_type(of: &Type) -> String {
    let is_input = of.target().is_some_and(|target| target.qualifiers.is_read_only());
    let is_restricted = of.qualifiers.restrict && is_input && !is_local_pointer(of);
    spell(of) + if is_restricted { " __restrict__" } else { "" }
}

impl Parser<'_> {
    /// `order` is what [`call_order`](Self::call_order) gave.
    pub(super) fn assemble(&self, dialect: Dialect, order: &[usize]) -> String {
        let own = if dialect == Dialect::Cuda { CUDA } else { HOST };
        let mut text = String::from("#line 1 \"<prelude>\"\n");
        text.extend([TYPES, own].into_iter().chain(BUILT_INS));
        text += "namespace clc {\n";
        text += "#line 1 \"<generated>\"\n";
        self.write_records(&mut text);
        text.extend([&*self.out.helpers, &self.out.constants]);
        for &index in order {
            let function = &self.out.functions[index];
            let Some(body) = &function.body else { continue };
            write_function(&mut text, function, body);
            if function.is_kernel {
                let in_steps = dialect == Dialect::Host && function.waits();
                let steps_end =
                    in_steps.then(|| steps::write(&mut text, &self.out.functions, index)).flatten();
                write_entry(&mut text, function, body, dialect, steps_end);
            }
        }
        text + "}\n"
    }

    fn write_records(&self, text: &mut String) {
        let keyword = |index: usize| if self.records[index].is_union { "union" } else { "struct" };
        for index in 0..self.records.len() {
            _ = writeln!(text, "{} Record{index};", keyword(index));
        }
        for &index in &self.laid_out {
            let record = &self.records[index];
            let Some(layout) = record.layout else { continue };
            // Packing lets `aligned` lower a field's alignment as well as raise it.
            let packed = if record.is_packed { "packed, " } else { "" };
            let align = layout.align;
            _ = write!(
                text,
                "{} __attribute__(({packed}aligned({align}))) Record{index} {{",
                keyword(index)
            );
            if record.is_union {
                _ = write!(text, " Record{index}() = default;");
            }
            for (at, (field, align)) in record.fields.iter().enumerate() {
                let (of, name) = (spell(&field.of), field_name(at, field.name));
                _ = write!(text, " {of} {name} __attribute__((aligned({align})));");
                if record.is_union {
                    // Drivers make `= {0}` zero the bytes past a short field too.
                    let is_short = self.layout(&field.of).is_some_and(|own| own.size < layout.size);
                    let rest = if is_short { "zero_past(this, sizeof given);" } else { "" };
                    _ = write!(
                        text,
                        " CLC_MEMBER constexpr Record{index}(Field<{at}>, {of} given)"
                    );
                    _ = write!(text, " : {name}(given) {{ {rest} }}");
                }
            }
            _ = writeln!(text, " }};\nstatic_assert(sizeof(Record{index}) == {});", layout.size);
        }
    }
}

fn write_function(text: &mut String, function: &Function, body: &Body) {
    let (params, variables) = body.variables.split_at(function.params.len());
    *text += &marker(function.declared.at);
    let linkage = if function.is_kernel { "CLC_INLINE" } else { "CLC_FUNCTION" };
    _ = write!(text, "{linkage} {} {}(const Item& item", spell(&function.result), function.code);
    for param in params {
        _ = write!(text, ", {} {}", param_type(&param.of), param.code);
    }
    _ = writeln!(text, ") {{\n{}", body.locals);
    text.extend(variables.iter().map(declared));
    // C lets a function end without a value, where C++ may run on into other code.
    let end = if matches!(function.result.shape, Shape::Void) { "" } else { "return {};" };
    _ = writeln!(text, "{} {end} }}", body.text);
}

/// `steps_end` is what [`steps::write`] gave, if the kernel runs in steps.
fn write_entry(
    text: &mut String,
    kernel: &Function,
    body: &Body,
    dialect: Dialect,
    steps_end: Option<usize>,
) {
    let Function { code, params, .. } = kernel;
    let (name, needs) = (kernel.declared.name, body.needs);
    let entry = entry_symbol(name);
    // Each argument's type as it is passed, and the expression for it in the kernel's own type.
    let (mut passed, mut args) = (Vec::new(), String::new());
    for (index, param) in params.iter().enumerate() {
        if is_local_pointer(&param.of) {
            passed.push("uint".to_owned());
            _ = write!(args, ", ({})(CLC_GROUP_MEMORY + a{index})", spell(&param.of));
        } else {
            passed.push(param_type(&param.of));
            _ = write!(args, ", a{index}");
        }
    }
    let passed = passed.iter().enumerate();
    let (mut reserved, mut needs_fibers) = (0, false);
    if dialect == Dialect::Cuda {
        let params: String = passed.map(|(index, of)| format!("{of} a{index}, ")).collect();
        let items = kernel
            .declared
            .attributes
            .group_size
            .map(|size| size.into_iter().fold(1, usize::saturating_mul));
        let bounds = items.map(|items| format!("__launch_bounds__({items}) ")).unwrap_or_default();
        _ = writeln!(text, "extern \"C\" __global__ void {bounds}{entry}({params}Grid grid) {{");
        _ = writeln!(text, "Item item{{grid}}; if (is_in_grid(item)) {code}(item{args}); }}");
    } else {
        reserved = steps_end.unwrap_or(needs.local_end);
        let run = if steps_end.is_some() {
            format!("CLC_RUN_STEPS({code}_steps{args})")
        } else {
            needs_fibers = needs.waits;
            format!("CLC_RUN_{}({code}(item{args}))", if needs_fibers { "ITEM" } else { "GROUPS" })
        };
        _ = writeln!(
            text,
            "CLC_{}_ENTRY({entry}) {{",
            if needs_fibers { "ITEM" } else { "GROUPS" }
        );
        for (index, of) in passed {
            _ = writeln!(
                text,
                "auto a{index} = argument<{}>(args[{index}]);",
                of.replace(" __restrict__", "")
            );
        }
        _ = writeln!(text, "{run}; }}");
    }
    let sees_groups = needs.sees_groups || params.iter().any(|param| is_local_pointer(&param.of));
    _ = writeln!(
        text,
        "extern \"C\" {{ CLC_EXPORT Traits {} = {{{}u, {reserved}u, {}u, {sees_groups}, {needs_fibers}}}; }}",
        traits_symbol(name),
        needs.local_bytes,
        needs.private_bytes,
    );
}
