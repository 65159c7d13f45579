//! Finds a built-in function by its name, and has those that convert or rearrange numbers.

use atomlane_core::{Result, Scalar};

use super::access::element;
use super::build::{self, binary, convert, literal, math};
use super::call::Call;
use super::math::Domain;
use super::value::Value;
use crate::parse::{Parser, Type, TypeKind};
use crate::tree::{self, Binary, Compare, Expr, Math, Rounding};

/// Splits a rounding suffix such as `_rtz` from a name.
pub(super) fn rounding(name: &str) -> (&str, Option<Rounding>) {
    match name.rsplit_once('_') {
        Some((stem, "rte")) => (stem, Some(Rounding::Nearest)),
        Some((stem, "rtz")) => (stem, Some(Rounding::TowardZero)),
        Some((stem, "rtp")) => (stem, Some(Rounding::Up)),
        Some((stem, "rtn")) => (stem, Some(Rounding::Down)),
        _ => (name, None),
    }
}

impl<'a> Parser<'a> {
    /// The call's value, or `None` if no built-in function has its name.
    pub(super) fn built_in(&mut self, call: &Call<'a>) -> Result<Option<Value<'a>>> {
        let (name, at) = (call.name.text, call.name.at);
        let value = match name {
            "any" | "all" => Some(self.any_or_all(call)?),
            "select" => {
                call.expect(3)?;
                let (scalar, width) = self.generic_type(call, &call.args[..2], Domain::Numbers)?;
                let of = TypeKind::Numbers(scalar, width).into();
                let [no, yes, _] = self.converted(call, [of, of, call.args[2].of])?;
                Some(self.select(call.args[2].clone(), yes, no)?)
            }
            "shuffle" | "shuffle2" => Some(self.shuffle(call)?),
            "__builtin_assume" | "__builtin_unreachable" | "__builtin_prefetch" => {
                return Ok(Some(Value::void(at)));
            }
            _ if let Some(name) = name.strip_prefix("__builtin_") => self.clangs(call, name)?,
            _ if let Some(to) = name.strip_prefix("as_").and_then(|to| self.named_type(to)) => {
                Some(self.reinterpret(call, to)?)
            }
            _ if let Some(suffix) = name.strip_prefix("convert_") => {
                self.conversion(call, suffix)?
            }
            _ if name.contains("sub_group") => return self.sub_group(call),
            _ => self.math(call, name)?,
        };
        match value {
            Some(value) => Ok(Some(Value::plain(value, at))),
            None => self.work_item_or_memory(call),
        }
    }

    fn any_or_all(&mut self, call: &Call<'a>) -> Result<Expr> {
        let (scalar, width) = self.generic_type(call, &call.args, Domain::Integers)?;
        let [value] = self.converted(call, [TypeKind::Numbers(scalar, width).into()])?;
        let truth = if width == 1 {
            let signed = convert(value, crate::parse::constant::integer(scalar.size(), true));
            let zero = literal(&signed.ty, 0);
            build::compare(Compare::Less, signed, zero)
        } else {
            let function = if call.name.text == "any" { Math::Any } else { Math::All };
            build::math_giving(tree::Type::Bool, function, vec![value])
        };
        Ok(convert(truth, Scalar::I32))
    }

    fn shuffle(&mut self, call: &Call<'a>) -> Result<Expr> {
        let (sources, at) = (if call.name.text == "shuffle" { 1 } else { 2 }, call.name.at);
        call.expect(sources + 1)?;
        let types: Vec<_> = call.args.iter().map(|arg| arg.of).collect();
        let (TypeKind::Numbers(_, from @ (2 | 4 | 8 | 16)), Some((index, to @ 2..))) =
            (types[0].kind, types[sources].numbers())
        else {
            return Err(self.no_overload(call));
        };
        if !index.is_integer() || !types[0].is_like(&types[sources - 1]) {
            return Err(self.no_overload(call));
        }
        let (args, location) = (self.arguments(call, &types)?, self.locate(at));
        let vectors: Vec<_> =
            args[..sources].iter().map(|arg| self.copy(arg.clone(), location)).collect();
        let indexes = self.settled(convert(args[sources].clone(), Scalar::U32), at);
        let lanes = (0..to).map(|lane| {
            let index = build::swizzle(indexes.clone(), &[lane]);
            let bits = |mask: u8| binary(Binary::And, index.clone(), literal(&index.ty, mask));
            let pick = |source: usize| element(vectors[source].clone(), bits(from - 1)).load();
            if sources == 1 {
                pick(0)
            } else {
                build::choose(build::truth(bits(from)), pick(1), pick(0))
            }
        });
        Ok(build::compose(lanes.collect()))
    }

    fn reinterpret(&mut self, call: &Call<'a>, to: Type<'a>) -> Result<Expr> {
        call.expect(1)?;
        let (from, at) = (call.args[0].clone(), call.name.at);
        let from = match from.of.kind {
            TypeKind::Pointer(_) => self.cast(from, self.pointer_sized(false).into())?,
            TypeKind::Bool => self.cast(from, Scalar::U8.into())?,
            _ => from,
        };
        let (from, to) = (from.expr()?, self.lower(&to, at)?);
        if from.ty.size() != to.size() || from.ty.scalar().and(to.scalar()).is_none() {
            return Err(self.no_overload(call));
        }
        Ok(build::bitcast(from, to))
    }

    /// `convert_` and a `suffix` such as `uchar4_sat_rte`.
    fn conversion(&mut self, call: &Call<'a>, suffix: &str) -> Result<Option<Expr>> {
        let (stem, mode) = rounding(suffix);
        let name = stem.strip_suffix("_sat").unwrap_or(stem);
        let Some((to, width)) = Type::numbers_named(name).and_then(|to| to.numbers()) else {
            return Ok(None);
        };
        call.expect(1)?;
        let from = call.args[0].of.numbers().filter(|&(_, given)| given == width);
        let (from, _) = from.ok_or_else(|| self.no_overload(call))?;
        let value = convert(call.args[0].clone().expr()?, from);
        Ok(Some(build::convert_with(
            value,
            to,
            mode.unwrap_or(build::usual_rounding(to)),
            name != stem,
        )))
    }

    /// What follows `__builtin_` in the names of clang's own functions.
    fn clangs(&mut self, call: &Call<'a>, name: &str) -> Result<Option<Expr>> {
        let float = |scalar: Scalar, value: f64| Ok(Some(literal(&scalar.into(), value)));
        match name {
            "huge_valf" | "inff" => return float(Scalar::F32, f64::INFINITY),
            "huge_val" | "inf" => return float(Scalar::F64, f64::INFINITY),
            "nanf" => return float(Scalar::F32, f64::NAN),
            "nan" => return float(Scalar::F64, f64::NAN),
            "expect" => {
                return Ok(self.arguments(call, &[Scalar::I64.into(); 2])?.into_iter().next());
            }
            _ => {}
        }
        let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
        let sized = [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64];
        match sized.into_iter().find(|scalar| (8 * scalar.size()).to_string() == name[stem.len()..])
        {
            Some(scalar) => self.rearranged_bits(call, stem, scalar),
            None => match self.counted_bits(call, name)? {
                None => self.math(
                    call,
                    name.strip_suffix('f')
                        .filter(|stem| Math::named(stem).is_some())
                        .unwrap_or(name),
                ),
                count => Ok(count),
            },
        }
    }

    /// `clz` and its kin, where a suffix gives the argument's type.
    fn counted_bits(&mut self, call: &Call<'a>, name: &str) -> Result<Option<Expr>> {
        let stems = ["clz", "ctz", "popcount", "parity", "ffs", "clrsb"];
        let Some((stem, suffix)) =
            stems.into_iter().find_map(|stem| Some((stem, name.strip_prefix(stem)?)))
        else {
            return Ok(None);
        };
        let scalar = match suffix {
            "s" => Scalar::U16,
            "" => Scalar::U32,
            "l" | "ll" => Scalar::U64,
            _ => return Ok(None),
        };
        let [value] = self.converted(call, [scalar.into()])?;
        let (ty, one) = (value.ty.clone(), literal(&value.ty, 1));
        let count = match stem {
            "clz" => math(Math::Clz, [value]),
            "ctz" => math(Math::Ctz, [value]),
            "popcount" => math(Math::Popcount, [value]),
            "parity" => binary(Binary::And, math(Math::Popcount, [value]), one),
            "ffs" => {
                let value = self.settled(value, call.name.at);
                let position = binary(Binary::Add, math(Math::Ctz, [value.clone()]), one);
                build::choose(build::truth(value), position, literal(&ty, 0))
            }
            _ => {
                // A bit of this is set where two neighbours differ.
                let value = self.settled(value, call.name.at);
                let changes = binary(
                    Binary::Xor,
                    value.clone(),
                    binary(Binary::ShiftLeft, value, one.clone()),
                );
                math(Math::Clz, [binary(Binary::Or, changes, one)])
            }
        };
        Ok(Some(convert(count, Scalar::I32)))
    }

    /// `bswap32` and its kin, for numbers of type `scalar`.
    fn rearranged_bits(
        &mut self,
        call: &Call<'a>,
        stem: &str,
        scalar: Scalar,
    ) -> Result<Option<Expr>> {
        let (of, ty) = (Type::from(scalar), tree::Type::from(scalar));
        match stem {
            "rotateleft" => return Ok(Some(math(Math::Rotate, self.converted(call, [of, of])?))),
            "rotateright" => {
                let [value, by] = self.converted(call, [of, of])?;
                return Ok(Some(math(
                    Math::Rotate,
                    [value, build::unary(tree::Unary::Negate, by)],
                )));
            }
            "bswap" | "bitreverse" => {}
            _ => return Ok(None),
        }
        let [mut value] = self.converted(call, [of])?;
        let least = if stem == "bswap" { 3 } else { 0 };
        // Each round swaps neighbouring runs of bits, which double in length.
        for run in (least..(8 * scalar.size()).ilog2()).map(|power| 1_u32 << power) {
            let (by, low) = (literal(&ty, run), literal(&ty, u64::MAX / ((1 << run) + 1)));
            let held = self.settled(value, call.name.at);
            let up = binary(
                Binary::ShiftLeft,
                binary(Binary::And, held.clone(), low.clone()),
                by.clone(),
            );
            value = binary(
                Binary::Or,
                up,
                binary(Binary::And, binary(Binary::ShiftRight, held, by), low),
            );
        }
        Ok(Some(value))
    }
}
