//! The built-in functions that work lane by lane, and the geometric ones.

use atomlane_core::{Result, Scalar};

use super::build::{self, binary, bitcast, compare, convert, literal, math, math_giving};
use super::call::Call;
use super::value::Value;
use crate::parse::constant::{common, integer, is_signed, promoted};
use crate::parse::{Parser, Type, TypeKind};
use crate::tree::{self, Binary, Compare, Expr, Math, Rounding, Unary};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Domain {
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

impl<'a> Parser<'a> {
    /// The value of a call of the function `name`, or `None` if that is not one of these.
    pub(super) fn math(&mut self, call: &Call<'a>, name: &str) -> Result<Option<Expr>> {
        let approximate = name.strip_prefix("native_").or(name.strip_prefix("half_"));
        if let Some(&(domain, pattern, _)) = LANEWISE.iter().find(|(.., names)| lists(names, name))
        {
            self.generic(call, name, domain, pattern).map(Some)
        } else if let Some(stem) = approximate.filter(|stem| lists(APPROXIMATE, stem)) {
            let width = call.args.iter().filter_map(|arg| Some(arg.of.numbers()?.1)).max();
            let of = Type::from(TypeKind::Numbers(Scalar::F32, width.unwrap_or(1)));
            let count = 1 + usize::from(lists("divide powr", stem));
            let mut args = self.arguments(call, &[of, of][..count])?;
            // Only `native_` may trade range for speed.
            if let Some(function) = Math::named(name).or(Math::named(stem)) {
                return Ok(Some(math(function, args)));
            }
            let divisor = args.remove(count - 1);
            let dividend = args.pop().unwrap_or_else(|| literal(&divisor.ty, 1));
            Ok(Some(binary(Binary::Divide, dividend, divisor)))
        } else if lists("dot cross length distance normalize", name.trim_start_matches("fast_")) {
            self.geometric(call, name).map(Some)
        } else {
            Ok(None)
        }
    }

    /// The type that `args` agree on: that of a vector among them, or else C's common type.
    pub(super) fn generic_type<'v>(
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
        let numbers = |arg: &Value| match arg.of.kind {
            TypeKind::Bool => Some((Scalar::I32, 1)),
            TypeKind::Numbers(scalar, 1) if promotes => Some((promoted(scalar), 1)),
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

    fn generic(
        &mut self,
        call: &Call<'a>,
        name: &str,
        domain: Domain,
        pattern: &str,
    ) -> Result<Expr> {
        call.expect(pattern.len() - 1)?;
        let with_letters = || call.args.iter().zip(pattern[1..].chars());
        let generic = with_letters().filter(|&(_, letter)| letter == 'g').map(|(arg, _)| arg);
        let (mut scalar, width) = self.generic_type(call, generic, domain)?;
        if let Some((pointer, _)) = with_letters().find(|&(_, letter)| letter == 'G') {
            let held = pointer.of.target().and_then(|target| Some(target.numbers()?.0));
            scalar = held.filter(|held| !held.is_integer()).unwrap_or(scalar);
        }
        let of = |letter: char| {
            let numbers = |scalar| Type::from(TypeKind::Numbers(scalar, width));
            match letter.to_ascii_lowercase() {
                'u' => numbers(integer(scalar.size(), false)),
                'w' => numbers(integer(2 * scalar.size(), is_signed(scalar))),
                'f' if scalar.size() == 2 => numbers(Scalar::F16),
                'f' => numbers(if scalar.size() == 8 { Scalar::F64 } else { Scalar::F32 }),
                't' if width > 1 => numbers(integer(scalar.size(), true)),
                't' => TypeKind::Bool.into(),
                'i' => numbers(Scalar::I32),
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
        let ty = self.lower(&result, call.name.at)?;
        if pattern.ends_with(char::is_uppercase) {
            return self.with_output(call, name, args);
        }
        let value = self.written_out(call, name, ty, args)?;
        if pattern.starts_with('t') {
            self.truth_value(value, call.name.at).expr()
        } else {
            Ok(value)
        }
    }

    /// A function that also stores a second result through its last argument.
    fn with_output(&mut self, call: &Call<'a>, name: &str, mut args: Vec<Expr>) -> Result<Expr> {
        let (returned, stored) = match name {
            "fract" => (Math::Fract, Math::Floor),
            "modf" => (Math::Modf, Math::Trunc),
            "sincos" => (Math::Sin, Math::Cos),
            "frexp" => (Math::Frexp, Math::FrexpExponent),
            "lgamma_r" => (Math::Lgamma, Math::LgammaSign),
            _ => (Math::Remainder, Math::RemquoQuotient),
        };
        args.pop();
        let args: Vec<_> = args.into_iter().map(|arg| self.settled(arg, call.name.at)).collect();
        let target = self.dereference(call.args[args.len()].clone())?;
        self.check_writable(&target)?;
        let ty = self.lower(&target.of, target.at)?;
        self.store(target, math_giving(ty, stored, args.clone()));
        Ok(math(returned, args))
    }

    /// A function with a result of type `ty`, in terms of those that the tree has.
    fn written_out(
        &mut self,
        call: &Call<'a>,
        name: &str,
        ty: tree::Type,
        mut args: Vec<Expr>,
    ) -> Result<Expr> {
        let is_half = args[0].ty.scalar() == Some(Scalar::F16);
        let repeats = lists("islessgreater isordered isunordered bitselect", name)
            || is_half && lists("isnormal nextafter", name);
        if repeats {
            args = args.into_iter().map(|arg| self.settled(arg, call.name.at)).collect();
        }
        let arg = |index: usize| args[index].clone();
        let test = |test| compare(test, arg(0), arg(1));
        let is_nan = |index| math_giving(ty.clone(), Math::Isnan, vec![arg(index)]);
        let (lane, bits) = (build::lane_type(&ty), build::unsigned(&ty));
        Ok(match name {
            "isequal" => test(Compare::Equal),
            "isnotequal" => test(Compare::NotEqual),
            "isgreater" => test(Compare::Greater),
            "isgreaterequal" => test(Compare::GreaterEqual),
            "isless" => test(Compare::Less),
            "islessequal" => test(Compare::LessEqual),
            "islessgreater" => build::logical(true, test(Compare::Less), test(Compare::Greater)),
            "isunordered" => build::logical(true, is_nan(0), is_nan(1)),
            "isordered" => build::not(build::logical(true, is_nan(0), is_nan(1))),
            "mul24" => binary(Binary::Multiply, arg(0), arg(1)),
            "mad" | "mad24" => {
                self.arithmetic(Binary::Add, binary(Binary::Multiply, arg(0), arg(1)), arg(2))
            }
            "mad_hi" => binary(Binary::Add, math(Math::MulHi, [arg(0), arg(1)]), arg(2)),
            "max" if ty.is_float() => math(Math::Fmax, args),
            "min" if ty.is_float() => math(Math::Fmin, args),
            "upsample" => {
                let by = literal(&ty, 4 * lane.size() as u32);
                binary(
                    Binary::Or,
                    binary(Binary::ShiftLeft, convert(arg(0), lane), by),
                    convert(arg(1), lane),
                )
            }
            "bitselect" => {
                let [no, yes, mask] = [0, 1, 2].map(|index| bitcast(arg(index), bits.clone()));
                let kept = binary(Binary::And, no, build::unary(Unary::Complement, mask.clone()));
                bitcast(binary(Binary::Or, kept, binary(Binary::And, yes, mask)), ty)
            }
            "nan" => {
                let (quiet, payload): (u64, u64) = match lane {
                    Scalar::F16 => (0x7e00, 0x1ff),
                    Scalar::F32 => (0x7fc0_0000, 0x3f_ffff),
                    _ => (0x7ff8 << 48, u64::MAX >> 13),
                };
                let code = convert(arg(0), build::lane_type(&bits));
                let code = binary(Binary::And, code, literal(&bits, payload));
                bitcast(binary(Binary::Or, code, literal(&bits, quiet)), ty)
            }
            "isnormal" if is_half => {
                let least = literal(&args[0].ty, half::f16::MIN_POSITIVE.to_f64());
                let is_large = compare(Compare::GreaterEqual, math(Math::Fabs, [arg(0)]), least);
                build::logical(false, is_large, math_giving(ty, Math::Isfinite, args))
            }
            "nextafter" if is_half => {
                let next =
                    math(Math::Nextafter, [0, 1].map(|index| convert(arg(index), Scalar::F32)));
                let rounded = |rounding| build::convert_with(next.clone(), lane, rounding, false);
                build::choose(test(Compare::Less), rounded(Rounding::Up), rounded(Rounding::Down))
            }
            _ => math_giving(ty, Math::named(name).ok_or_else(|| self.no_overload(call))?, args),
        })
    }

    fn geometric(&mut self, call: &Call<'a>, name: &str) -> Result<Expr> {
        let (scalar, width) = self.generic_type(call, &call.args, Domain::Floats)?;
        let function = Math::named(&name.replace("distance", "length"));
        let function =
            function.filter(|&function| width <= 4 && (function != Math::Cross || width >= 3));
        let function = function.ok_or_else(|| self.no_overload(call))?;
        let of = Type::from(TypeKind::Numbers(scalar, width));
        let args = if name.ends_with("distance") {
            let [from, to] = self.converted(call, [of, of])?;
            vec![binary(Binary::Subtract, from, to)]
        } else {
            let is_unary = !matches!(function, Math::Dot | Math::Cross);
            self.arguments(call, &[of, of][usize::from(is_unary)..])?
        };
        let gives_vector = function == Math::Cross || name.ends_with("normalize");
        Ok(math_giving(
            tree::Type::Numbers(scalar, if gives_vector { width } else { 1 }),
            function,
            args,
        ))
    }
}
