//! The text of a shape's kernel.
//!
//! A group takes every so-manyth tile of the positions. For a tile, each work-item makes all of its
//! loads before it uses any, so that many are in flight, and neighbours load neighbouring memory.

use atomlane_core::arithmetic::{Binary, Unary};
use atomlane_core::{DeviceInfo, Source};

use crate::device::LOAD_BYTES;
use crate::pass::{Ending, Shape, Step};

#[derive(Clone, Copy)]
pub struct Tiling {
    /// The work-items of a group, a power of two.
    pub group: usize,
    /// The numbers in one load.
    lanes: usize,
    /// The loads that a work-item makes of each input, for each tile.
    loads: usize,
    /// The type that counts positions. Some devices with small buffers have no `ulong`.
    index: &'static str,
}

impl Tiling {
    pub fn new(info: &DeviceInfo, shape: &Shape) -> Self {
        let group =
            1 << info.max_group_size.min(info.max_group_dimensions[0]).clamp(1, 256).ilog2();
        let lanes = LOAD_BYTES / if shape.is_f64 { size_of::<f64>() } else { size_of::<f32>() };
        // Many inputs are many loads already, and a long formula is slow to compile once for each.
        let loads = if shape.inputs <= 4 && shape.steps.len() <= 24 { 4 } else { 1 };
        let index = if info.max_allocation <= u32::MAX.into() { "uint" } else { "ulong" };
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

impl Shape<'_> {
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

    /// A call of the formula, given how to spell an input's element.
    fn call(&self, element: impl Fn(u8) -> String) -> String {
        let args = each(self.leaves(), ", ", |(_, step)| match step {
            Step::Element(input) => element(input),
            Step::First(input) => format!("x{input}[0]"),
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
                    Binary::Add => format!("v{a} + v{b}"),
                    Binary::Subtract => format!("v{a} - v{b}"),
                    Binary::Multiply => format!("v{a} * v{b}"),
                    Binary::Divide => format!("v{a} / v{b}"),
                    Binary::Min => format!("fmin(v{a}, v{b})"),
                    Binary::Max => format!("fmax(v{a}, v{b})"),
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
        Unary::Negate => "-",
        Unary::Log2 => "log2",
        Unary::Exp => "exp",
        Unary::Sin => "sin",
        Unary::Cos => "cos",
        Unary::Tan => "tan",
        Unary::Floor => "floor",
        Unary::Heaviside => "heaviside",
    }
}

/// Replaces each `$NAME` of a template.
fn filled(name: &str, template: &str, parts: &[(&str, String)]) -> Source {
    let text =
        parts.iter().fold(template.to_owned(), |text, (name, part)| text.replace(name, part));
    Source::text(name, text).generated()
}

pub fn opencl(shape: &Shape, tiling: Tiling) -> Source {
    let Tiling { group, lanes, loads, index } = tiling;
    let number = if shape.is_f64 { "double" } else { "float" };
    let output = match shape.ending {
        Ending::F32 => "float",
        Ending::F64 => "double",
        Ending::Flags => "uint",
        Ending::Sum => number,
    };
    let convert = |call: String| match shape.ending {
        Ending::Flags => format!("(uint)({call} != 0)"),
        _ => format!("({output}){call}"),
    };
    let fetch = each(0..loads, "", |load| {
        each(shape.streamed(), "", |input| {
            format!(
                "const {number}{lanes} a{input}_{load} = ((global const {number}{lanes}*)x{input})[at + {load} * GROUP];\n"
            )
        })
    });
    let consume = each(0..loads, "\n", |load| {
        let lane = |lane: usize| shape.call(|input| format!("a{input}_{load}.s{lane}"));
        match shape.ending {
            Ending::Sum => {
                each(0..lanes, "\n", |index| format!("add(&sum, &error, {});", lane(index)))
            }
            _ => format!(
                "((global {output}{lanes}*)out)[at + {load} * GROUP] = ({output}{lanes})({});",
                each(0..lanes, ", ", |index| convert(lane(index)))
            ),
        }
    });
    let single = shape.call(|input| format!("x{input}[at]"));
    let single = match shape.ending {
        Ending::Sum => format!("add(&sum, &error, {single});"),
        _ => format!("out[at] = {};", convert(single)),
    };
    let params = each(0..shape.inputs, "", |input| format!("global const T* restrict x{input}, "))
        + &each(0..shape.constants, "", |constant| format!("T c{constant}, "));
    let parts = [
        ("$LEAVES", each(shape.leaves(), ", ", |(position, _)| format!("T v{position}"))),
        ("$STATEMENTS", shape.statements()),
        ("$NAME", shape.name().to_owned()),
        ("$PARAMS", format!("global {output}* restrict out, {params}")),
        ("$TILE", fetch + &consume),
        ("$SINGLE", single),
    ];
    filled("expression.cl", include_str!("kernel.cl.in"), &parts)
        .define("T", number)
        .define("INDEX", index)
        .define("HAS_DOUBLE", u8::from(shape.is_f64 || shape.ending == Ending::F64))
        .define("IS_SUM", u8::from(shape.ending == Ending::Sum))
        .define("GROUP", group)
        .define("LOADS", loads)
        .define("TILE", tiling.tile())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn every_step_and_ending_compiles_for_cuda() {
        use {Binary::*, Unary::*};
        let mut steps = vec![Step::Element(0), Step::First(1), Step::Constant(0)];
        for function in [Add, Subtract, Multiply, Divide, Min, Max, Pow, Greater, AtLeast, Equal] {
            steps.push(Step::Binary(function, steps.len() as u8 - 1, function as u8 % 3));
        }
        for function in [Negate, Log2, Exp, Sin, Cos, Tan, Floor, Heaviside] {
            steps.push(Step::Unary(function, steps.len() as u8 - 1));
        }
        let compiler = atomlane_cuda::Compiler::new(90).unwrap();
        for (is_f64, lanes) in [(false, 4), (true, 2)] {
            for ending in [Ending::F32, Ending::F64, Ending::Flags, Ending::Sum] {
                let shape = Shape { steps: &steps, inputs: 2, constants: 1, is_f64, ending };
                let source = opencl(&shape, Tiling { group: 256, lanes, loads: 1, index: "ulong" });
                assert_eq!(compiler.compile(&source).unwrap().log, "");
            }
        }
    }
}
