//! The text of a blueprint's kernel.
//!
//! A group takes every so-manyth tile of the positions. For a tile, each work-item makes all of its
//! loads before it uses any, so that many are in flight, and neighbours load neighbouring memory.

use atomlane_core::arithmetic::{Binary, Unary};
use atomlane_core::{DeviceInfo, Scalar, Source};

use crate::device::LOAD_BYTES;
use crate::pass::{Blueprint, Ending, Step};

#[derive(Clone, Copy)]
pub struct Tiling {
    /// The work-items of a group, a power of two.
    pub group: usize,
    /// The numbers in one load.
    lanes: usize,
    /// The loads that a work-item makes of each input, for each tile.
    loads: usize,
    /// The type that counts positions. Some devices with small buffers have no `ulong`.
    pub index: &'static str,
}

impl Tiling {
    pub fn new(info: &DeviceInfo, blueprint: &Blueprint, len: usize) -> Self {
        let group =
            1 << info.max_group_size.min(info.max_group_dimensions[0]).clamp(1, 256).ilog2();
        let lanes = LOAD_BYTES / blueprint.scalar.size();
        // Many inputs are many loads already, and a long formula is slow to compile once for each.
        let loads = if blueprint.inputs <= 4 && blueprint.steps.len() <= 24 { 4 } else { 1 };
        // A shader's `ulong` is slow, so there only the passes that need it get it.
        let is_short =
            info.max_allocation <= u32::MAX.into() || info.scheme == "wgpu" && len <= 1 << 30;
        let index = if is_short { "uint" } else { "ulong" };
        Self { group, lanes, loads, index }
    }

    pub fn tile(self) -> usize {
        self.group * self.lanes * self.loads
    }
}

/// Joins the text for each item.
fn each<T>(
    items: impl IntoIterator<Item = T>,
    between: &str,
    text: impl Fn(T) -> String,
) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(between)
}

impl Blueprint<'_> {
    /// The steps whose numbers come from outside the formula, with their positions.
    fn leaves(&self) -> impl Iterator<Item = (usize, Step)> + Clone {
        let is_leaf = |step: &Step| !matches!(step, Step::Unary(..) | Step::Binary(..));
        self.steps.iter().copied().enumerate().filter(move |(_, step)| is_leaf(step))
    }

    /// The inputs that are read at each position.
    fn streamed(&self) -> impl Iterator<Item = u8> + Clone {
        self.steps
            .iter()
            .filter_map(|step| if let Step::Element(input) = *step { Some(input) } else { None })
    }

    /// A call of the formula, given how to spell the position and an input's element there.
    fn call(&self, at: &str, element: impl Fn(u8) -> String) -> String {
        let args = each(self.leaves(), ", ", |(_, step)| match step {
            Step::Element(input) => element(input),
            Step::First(input) => format!("x{input}[0]"),
            Step::Strided(input, nth) => format!("x{input}[(uint)({at}) / each{nth} % len{nth}]"),
            Step::Constant(constant) => format!("c{constant}"),
            _ => unreachable!("a function is no leaf"),
        });
        format!("formula({args})")
    }

    /// The body of the formula.
    fn statements(&self) -> String {
        let statement = |(position, step): (usize, &Step)| {
            let value = match *step {
                Step::Unary(function, a) => format!("{}(v{a})", unary_name(function)),
                Step::Binary(function, a, b) => match function {
                    Binary::Add => format!("plus(v{a}, v{b})"),
                    Binary::Subtract => format!("minus(v{a}, v{b})"),
                    Binary::Multiply => format!("times(v{a}, v{b})"),
                    Binary::Divide => format!("quotient(v{a}, v{b})"),
                    Binary::Remainder => format!("leftover(v{a}, v{b})"),
                    Binary::If => format!("v{a} != 0 ? v{b} : NOTHING"),
                    Binary::Unless => format!("v{a} != 0 ? NOTHING : v{b}"),
                    Binary::Min => format!("lesser(v{a}, v{b})"),
                    Binary::Max => format!("greater(v{a}, v{b})"),
                    Binary::Pow => format!("pow(v{a}, v{b})"),
                    Binary::Greater => format!("truth(v{a} > v{b})"),
                    Binary::AtLeast => format!("truth(v{a} >= v{b})"),
                    Binary::Equal => format!("truth(v{a} == v{b})"),
                },
                _ => return String::new(),
            };
            format!("const T v{position} = {value}; ")
        };
        format!(
            "{}return v{};",
            each(self.steps.iter().enumerate(), "", statement),
            self.steps.len() - 1
        )
    }
}

fn unary_name(function: Unary) -> &'static str {
    match function {
        Unary::Negate => "negated",
        Unary::Log2 => "log2",
        Unary::Exp => "exp",
        Unary::Sin => "sin",
        Unary::Cos => "cos",
        Unary::Tan => "tan",
        Unary::Floor => "floor",
        Unary::Heaviside => "heaviside",
        Unary::Abs => "magnitude",
        Unary::Sqrt => "sqrt",
        Unary::Ln => "log",
        Unary::Tanh => "tanh",
    }
}

/// Replaces each `$NAME` of a template.
fn filled(name: &str, template: &str, parts: &[(&str, String)]) -> Source {
    let text =
        parts.iter().fold(template.to_owned(), |text, (name, part)| text.replace(name, part));
    Source::text(name, text)
}

pub fn opencl(blueprint: &Blueprint, tiling: Tiling) -> Source {
    let Tiling { group, lanes, loads, index } = tiling;
    let (number, output) = (blueprint.scalar, blueprint.ending.output(blueprint.scalar));
    let (is_signed, fold) = (matches!(number, Scalar::I32 | Scalar::I64), blueprint.ending.fold());
    let convert = |call: String| match blueprint.ending {
        Ending::Flags => format!("(uint)({call} != 0)"),
        _ if output.is_integer() && !number.is_integer() => format!("convert_{output}_sat({call})"),
        _ => format!("({output}){call}"),
    };
    let fetch = each(0..loads, "", |load| {
        each(blueprint.streamed(), "", |input| {
            format!(
                "const {number}{lanes} a{input}_{load} = ((global const {number}{lanes}*)x{input})[at + {load} * GROUP];\n"
            )
        })
    });
    let consume = each(0..loads, "\n", |load| {
        let lane = |lane: usize| {
            let at = format!("(at + {load} * GROUP) * {lanes} + {lane}");
            blueprint.call(&at, |input| format!("a{input}_{load}.s{lane}"))
        };
        match blueprint.ending {
            Ending::FoldRows(..) => String::new(),
            Ending::Fold(_) => {
                each(0..lanes, "\n", |index| format!("add(&sum, &error, {});", lane(index)))
            }
            _ => format!(
                "((global {output}{lanes}*)out)[at + {load} * GROUP] = ({output}{lanes})({});",
                each(0..lanes, ", ", |index| convert(lane(index)))
            ),
        }
    });
    let single = blueprint.call("at", |input| format!("x{input}[at]"));
    let params =
        each(0..blueprint.inputs, "", |input| format!("global const T* restrict x{input}, "))
            + &each(0..blueprint.constants, "", |constant| format!("T c{constant}, "))
            + &each(0..blueprint.strides, "", |nth| format!("uint each{nth}, uint len{nth}, "));
    let parts = [
        ("$LEAVES", each(blueprint.leaves(), ", ", |(position, _)| format!("T v{position}"))),
        ("$STATEMENTS", blueprint.statements()),
        ("$NAME", blueprint.name().to_owned()),
        ("$PARAMS", format!("global {output}* restrict out, {params}")),
        ("$TILE", fetch + &consume),
        ("$SINGLE", convert(single)),
    ];
    filled("expression.cl", include_str!("kernel.cl.in"), &parts)
        .define("T", number.name())
        .define("INDEX", index)
        .define("WRAPPING", format!("{}{number}", if is_signed { "u" } else { "" }))
        .define("HAS_DOUBLE", u8::from([number, output].contains(&Scalar::F64)))
        .define("IS_FLOAT", u8::from(!number.is_integer()))
        .define("IS_SIGNED", u8::from(is_signed))
        .define("IS_FOLD", u8::from(fold.is_some()))
        .define("FOLD", fold.map_or(0, |fold| fold as u8))
        .define("HAS_ROWS", u8::from(matches!(blueprint.ending, Ending::FoldRows(..))))
        .define("GROUP", group)
        .define("LOADS", loads)
        .define("TILE", tiling.tile())
}

#[cfg(test)]
mod tests {
    use atomlane_core::Fold;

    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn every_step_and_ending_compiles_for_cuda() {
        use {Binary::*, Unary::*};
        let mut steps = vec![Step::Element(0), Step::First(1), Step::Constant(0)];
        for function in [
            Add, Subtract, Multiply, Divide, Min, Max, Pow, Greater, AtLeast, Equal, Remainder, If,
            Unless,
        ] {
            steps.push(Step::Binary(function, steps.len() as u8 - 1, function as u8 % 3));
        }
        for function in [Negate, Log2, Exp, Sin, Cos, Tan, Floor, Heaviside, Abs, Sqrt, Ln, Tanh] {
            steps.push(Step::Unary(function, steps.len() as u8 - 1));
        }
        let compiler = atomlane_cuda::Compiler::new(90).unwrap();
        for (scalar, lanes) in [(Scalar::F32, 4), (Scalar::F64, 2)] {
            let stores = [Scalar::F32, Scalar::F64, Scalar::I64].map(Ending::Numbers);
            for ending in stores.into_iter().chain([
                Ending::Flags,
                Ending::Fold(Fold::Sum),
                Ending::FoldRows(Fold::Least, 3),
            ]) {
                let blueprint = Blueprint {
                    steps: &steps,
                    inputs: 2,
                    constants: 1,
                    strides: 0,
                    scalar,
                    ending,
                };
                let source =
                    opencl(&blueprint, Tiling { group: 256, lanes, loads: 1, index: "ulong" });
                assert_eq!(compiler.compile(&source).unwrap().log, "");
            }
        }
    }
}
