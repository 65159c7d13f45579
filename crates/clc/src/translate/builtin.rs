//! The built-in functions on numbers and vectors. The prelude defines each for one number.

use atomlane_core::{Result, Scalar};

use super::call::Call;
use super::operator::mask;
use super::value::{Value, spell, spell_scalar};
use super::vector::{codes, lane};
use crate::parse::constant::{common, integer, is_signed, promoted};
use crate::parse::{Parser, Shape, Type};

#[derive(Clone, Copy, PartialEq)]
enum Domain {
    Floats,
    Integers,
    Numbers,
}

/// The functions that work lane by lane. A pattern gives the result, then each parameter:
/// `g` is the generic type, `u` its unsigned kin, `i` as many `int`s, a capital is a pointer to one
/// of those, `t` is a truth, `w` is twice as wide as `g`, and `f` is the float as wide as `g`.
const LANEWISE: &[(Domain, &str, &str)] = &[
    (
        Domain::Floats,
        "gg",
        "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi degrees erf \
         erfc exp exp2 exp10 expm1 fabs floor lgamma log log2 log10 log1p logb radians rint round \
         rsqrt sign sin sinh sinpi sqrt tan tanh tanpi tgamma trunc",
    ),
    (
        Domain::Floats,
        "ggg",
        "atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr remainder step",
    ),
    (Domain::Floats, "gggg", "fma mad mix smoothstep"),
    (Domain::Floats, "ggi", "ldexp pown rootn"),
    (Domain::Floats, "ggG", "fract modf sincos"),
    (Domain::Floats, "ggI", "frexp lgamma_r"),
    (Domain::Floats, "gggI", "remquo"),
    (Domain::Floats, "ig", "ilogb"),
    (Domain::Floats, "tg", "isfinite isinf isnan isnormal signbit"),
    (
        Domain::Floats,
        "tgg",
        "isequal isnotequal isgreater isgreaterequal isless islessequal islessgreater isordered isunordered",
    ),
    (Domain::Integers, "fg", "nan"),
    (Domain::Integers, "gg", "clz ctz popcount"),
    (Domain::Integers, "ggg", "add_sat sub_sat hadd rhadd mul_hi mul24 rotate"),
    (Domain::Integers, "gggg", "mad_hi mad_sat mad24"),
    (Domain::Integers, "ug", "abs"),
    (Domain::Integers, "ugg", "abs_diff"),
    (Domain::Integers, "wgu", "upsample"),
    (Domain::Numbers, "ggg", "max min"),
    (Domain::Numbers, "gggg", "clamp bitselect"),
];

/// The functions that also come as `native_` and `half_`, for `float` only.
const APPROXIMATE: &str = "cos divide exp exp2 exp10 log log2 log10 powr recip rsqrt sin sqrt tan";

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// Splits a rounding suffix such as `_rtz` from a name. The prelude has a constant for each.
pub(super) fn rounding(name: &str) -> (&str, Option<&str>) {
    match name.rsplit_once('_') {
        Some((stem, mode @ ("rte" | "rtz" | "rtp" | "rtn"))) => (stem, Some(mode)),
        _ => (name, None),
    }
}

impl<'a> Parser<'a> {
    /// The call's value, or `None` if no built-in function has its name.
    pub(super) fn built_in(&mut self, call: &Call<'a>) -> Result<Option<Value<'a>>> {
        let (name, at) = (call.name.text, call.name.at);
        let approximate = name.strip_prefix("native_").or(name.strip_prefix("half_"));
        if let Some(&(domain, pattern, _)) = LANEWISE.iter().find(|(.., names)| lists(names, name))
        {
            return self.generic(call, domain, pattern).map(Some);
        } else if let Some(stem) = approximate.filter(|stem| lists(APPROXIMATE, stem)) {
            let width = call.args.iter().filter_map(|arg| Some(arg.of.numbers()?.1)).max();
            let of = Type::from(Shape::Numbers(Scalar::F32, width.unwrap_or(1)));
            let args =
                self.arguments(call, &[of, of][..1 + usize::from(lists("divide powr", stem))])?;
            // Only `native_` may trade range for speed.
            let prefix = if name.starts_with("native_") { "native_" } else { "" };
            return Ok(Some(
                self.lanewise(of, &args, |a, _| format!("{prefix}{stem}({})", a.join(", "))),
            ));
        } else if let Some(to) = name.strip_prefix("as_").and_then(|to| self.named_type(to)) {
            return self.reinterpret(call, to).map(Some);
        } else if let Some(suffix) = name.strip_prefix("convert_") {
            return self.conversion(call, suffix);
        }
        Ok(Some(match name {
            "dot" | "cross" | "length" | "distance" | "normalize" | "fast_length"
            | "fast_distance" | "fast_normalize" => self.geometric(call)?,
            "any" | "all" => {
                call.expect(1)?;
                let (_, width) = self.generic_type(call, &call.args, Domain::Integers)?;
                let signs =
                    (0..width).map(|at| format!("is_top_set({})", lane(0, &call.args[0].of, at)));
                let joined =
                    signs.collect::<Vec<_>>().join(if name == "any" { " | " } else { " & " });
                self.lanewise(Scalar::I32.into(), &call.args, |_, _| joined.clone())
            }
            "select" => {
                call.expect(3)?;
                let (scalar, width) = self.generic_type(call, &call.args[..2], Domain::Numbers)?;
                let of = Shape::Numbers(scalar, width).into();
                let args = self.arguments(call, &[of, of, call.args[2].of])?;
                self.select(args[0].clone(), args[1].clone(), args[2].clone())?
            }
            "shuffle" | "shuffle2" => self.shuffle(call)?,
            "__builtin_huge_valf" | "__builtin_inff" => {
                Value::new(Scalar::F32, "(+infinity<float>)", at)
            }
            "__builtin_huge_val" | "__builtin_inf" => {
                Value::new(Scalar::F64, "(+infinity<double>)", at)
            }
            "__builtin_nanf" => Value::new(Scalar::F32, "(+not_a_number<float>)", at),
            "__builtin_expect" => self.arguments(call, &[Scalar::I64.into(); 2])?.swap_remove(0),
            _ => return self.work_item_or_memory(call),
        }))
    }

    /// The type that `args` agree on: that of a vector among them, or else C's common type.
    fn generic_type<'v>(
        &self,
        call: &Call,
        args: impl IntoIterator<Item = &'v Value<'a>>,
        domain: Domain,
    ) -> Result<(Scalar, u8)>
    where
        'a: 'v,
    {
        // No function takes a `bool`, and these two take nothing narrower than an `int`.
        let promotes = matches!(call.name.text, "mul24" | "mad24");
        let numbers = |arg: &Value| match arg.of.shape {
            Shape::Bool => Some((Scalar::I32, 1)),
            Shape::Numbers(scalar, 1) if promotes => Some((promoted(scalar), 1)),
            _ => arg.of.numbers(),
        };
        let each: Option<Vec<_>> = args.into_iter().map(numbers).collect();
        let agreed = each.into_iter().flatten().reduce(|first, second| match (first.1, second.1) {
            (1, 1) if first != second => (common(first.0, second.0), 1),
            (1, _) => second,
            _ => first,
        });
        let fits = |&(scalar, _): &(Scalar, u8)| {
            domain == Domain::Numbers || scalar.is_integer() == (domain == Domain::Integers)
        };
        agreed.filter(fits).ok_or_else(|| self.no_overload(call))
    }

    fn generic(&mut self, call: &Call<'a>, domain: Domain, pattern: &str) -> Result<Value<'a>> {
        call.expect(pattern.len() - 1)?;
        let with_letters = || call.args.iter().zip(pattern[1..].chars());
        let generic = with_letters().filter(|&(_, letter)| letter == 'g').map(|(arg, _)| arg);
        let (mut scalar, width) = self.generic_type(call, generic, domain)?;
        if let Some((pointer, _)) = with_letters().find(|&(_, letter)| letter == 'G') {
            let held = pointer.of.target().and_then(|target| target.scalar());
            scalar = held.filter(|held| !held.is_integer()).unwrap_or(scalar);
        }
        let of = |letter: char| {
            let numbers = |scalar| Type::from(Shape::Numbers(scalar, width));
            match letter.to_ascii_lowercase() {
                'u' => numbers(integer(scalar.size(), false)),
                'w' => numbers(integer(2 * scalar.size(), is_signed(scalar))),
                'f' => numbers(if scalar.size() == 8 { Scalar::F64 } else { Scalar::F32 }),
                't' if width > 1 => mask(scalar, width),
                'i' | 't' => numbers(Scalar::I32),
                _ => numbers(scalar),
            }
        };
        let mut types = Vec::new();
        for (arg, letter) in with_letters() {
            if letter.is_lowercase() {
                types.push(of(letter));
            } else if arg.of.target().is_some_and(|target| target.is_like(&of(letter))) {
                types.push(arg.of);
            } else {
                return Err(self.no_overload(call));
            }
        }
        let args = self.arguments(call, &types)?;
        let result = pattern.chars().next().map_or(of('g'), of);
        let sign = if pattern.starts_with('t') && width > 1 { "-" } else { "" };
        Ok(self
            .lanewise(result, &args, |a, _| format!("{sign}{}({})", call.name.text, a.join(", "))))
    }

    /// `condition ? yes : no`, where a vector's lane is true if its top bit is set.
    pub(super) fn select(
        &mut self,
        no: Value<'a>,
        yes: Value<'a>,
        condition: Value<'a>,
    ) -> Result<Value<'a>> {
        let test = match (condition.of.numbers(), no.of.numbers()) {
            (Some((_, 1)), Some((_, 1))) => "",
            (Some((lane, width)), Some((_, same))) if lane.is_integer() && width == same => {
                "is_top_set"
            }
            _ => {
                let (given, chosen) = (self.describe(&condition.of), self.describe(&no.of));
                return Err(condition
                    .at
                    .error(format!("`{given}` cannot choose the lanes of `{chosen}`")));
            }
        };
        let each = |a: &[String], _| format!("{test}({}) ? {} : {}", a[2], a[1], a[0]);
        Ok(self.lanewise(no.of, &[no, yes, condition], each))
    }

    fn shuffle(&mut self, call: &Call<'a>) -> Result<Value<'a>> {
        let sources = if call.name.text == "shuffle" { 1 } else { 2 };
        call.expect(sources + 1)?;
        let (first, last, indexes) =
            (call.args[0].of, call.args[sources - 1].of, call.args[sources].of);
        match (first.shape, indexes.shape) {
            (Shape::Numbers(scalar, from @ (2 | 4 | 8 | 16)), Shape::Numbers(index, to @ 2..))
                if index.is_integer() && first.is_like(&last) =>
            {
                Ok(self.lanewise(Shape::Numbers(scalar, to).into(), &call.args, |a, _| {
                    let index = &a[sources];
                    format!("({index} & {from} ? a{} : a0).e[{index} & {}]", sources - 1, from - 1)
                }))
            }
            _ => Err(self.no_overload(call)),
        }
    }

    fn geometric(&mut self, call: &Call<'a>) -> Result<Value<'a>> {
        let name = call.name.text;
        let (scalar, width) = self.generic_type(call, &call.args, Domain::Floats)?;
        if width > 4 || name == "cross" && width < 3 {
            return Err(self.no_overload(call));
        }
        let of = Type::from(Shape::Numbers(scalar, width));
        let is_unary = name.ends_with("length") || name.ends_with("normalize");
        let mut args = self.arguments(call, &[of, of][usize::from(is_unary)..])?;
        for arg in args.iter_mut().filter(|_| width == 1) {
            arg.code = format!("Vector<{}, 1>{{{{{}}}}}", spell_scalar(scalar), arg.code);
        }
        let gives_vector = name == "cross" || name.ends_with("normalize");
        let unwrap = if gives_vector && width == 1 { ".e[0]" } else { "" };
        let code = format!("{name}({}){unwrap}", codes(&args));
        Ok(Value::new(if gives_vector { of } else { scalar.into() }, code, call.name.at))
    }

    fn reinterpret(&mut self, call: &Call<'a>, to: Type<'a>) -> Result<Value<'a>> {
        call.expect(1)?;
        let (from, at) = (&call.args[0], call.name.at);
        if self.sized(&from.of, at)?.size != self.sized(&to, at)?.size {
            return Err(self.no_overload(call));
        }
        Ok(Value::new(to, format!("as<{}, {}>({})", spell(&to), spell(&from.of), from.code), at))
    }

    /// `convert_` and a `suffix` such as `uchar4_sat_rte`.
    fn conversion(&mut self, call: &Call<'a>, suffix: &str) -> Result<Option<Value<'a>>> {
        let (stem, mode) = rounding(suffix);
        let name = stem.strip_suffix("_sat").unwrap_or(stem);
        let Some((to, width)) = Type::numbers_named(name).and_then(|to| to.numbers()) else {
            return Ok(None);
        };
        call.expect(1)?;
        if call.args[0].of.numbers().is_none_or(|(_, given)| given != width) {
            return Err(self.no_overload(call));
        }
        let mode = mode.unwrap_or(if to.is_integer() { "rtz" } else { "rte" });
        let function = format!("convert<{}, {}, {mode}>", spell_scalar(to), name != stem);
        let of = Shape::Numbers(to, width).into();
        let converted = self.lanewise(of, &call.args, |a, _| format!("{function}(+{})", a[0]));
        self.read(converted).map(Some)
    }
}
