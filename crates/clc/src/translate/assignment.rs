//! Assignments, `++` and `--`. Each evaluates its target once.

use atomlane_core::{Result, Scalar};

use super::formula::Formula;
use super::operator::{guarded, joined, wrapper};
use super::value::{Category, Value, spell};
use crate::parse::{Parser, Shape, Type};

/// Only GNU's C++ has arithmetic on such a pointer.
fn points_at_void(of: &Type) -> bool {
    of.target().is_some_and(|target| matches!(target.shape, Shape::Void))
}

/// The category of an assignment to `target` that is made by `formula`.
fn category<'a>(target: &Value, formula: Option<Formula>) -> Category<'a> {
    // Only a whole variable has a formula, and a part of one has none.
    match (&target.kind, target.formula.and(formula)) {
        (&Category::Object(Some(index)), Some(formula)) => Category::Update(index, formula),
        _ => Category::Temporary,
    }
}

impl<'a> Parser<'a> {
    /// `target operator= value`, where the operator may be empty.
    pub fn assign(
        &mut self,
        target: Value<'a>,
        operator: &str,
        value: Value<'a>,
    ) -> Result<Value<'a>> {
        self.note_write(&target)?;
        let of = Type::from(target.of.shape);
        let is_swizzle = matches!(target.kind, Category::Lanes(..));
        if is_swizzle || of.is_vector() && !operator.is_empty() {
            return self.assign_lanes(target, operator, value, false);
        } else if operator.is_empty() {
            let value = self.convert(value, of)?;
            let kind = category(&target, value.formula);
            return Ok(Value { kind, ..joined(target, of, "=", &value.code) });
        }
        let value = self.read(value)?.parenthesised();
        let stand_in = Value::new(value.of, "a1", value.at);
        let result = self.binary(Value::new(of, "a0", target.at), operator, stand_in)?;
        let (within, unfused) = (result.of.scalar(), self.out.unfused);
        let result = self.convert(result, of)?;
        let needs_helper = within.map_or(points_at_void(&of), |within| {
            // A float must be truncated as a cast is.
            let truncates = of.is_integer() && !within.is_integer();
            truncates || wrapper(operator, value.number, within, unfused).is_some()
        });
        if needs_helper {
            return Ok(self.update(target, value, of, &format!("return a0 = {};", result.code)));
        }
        let kind = category(&target, value.formula);
        let right =
            within.map(|within| guarded(operator, &value.code, value.number, within, unfused));
        Ok(Value {
            kind,
            ..joined(target, of, &format!("{operator}="), &right.unwrap_or(value.code))
        })
    }

    /// `++` or `--`, before or `after` its operand.
    pub fn increment(
        &mut self,
        target: Value<'a>,
        operator: &str,
        after: bool,
    ) -> Result<Value<'a>> {
        self.note_write(&target)?;
        let (of, at) = (Type::from(target.of.shape), target.at);
        let one = Value::integer(1, Scalar::I32, at);
        if of.is_vector() {
            return self.assign_lanes(target, &operator[1..], one, after);
        }
        let new = self.binary(Value::new(of, "old", at), &operator[1..], one.clone())?;
        if matches!(of.shape, Shape::Bool) || points_at_void(&of) {
            let (new, result) = (self.convert(new, of)?.code, if after { "old" } else { "a0" });
            let body = format!("auto old = a0; a0 = {new}; return {result};");
            return Ok(self.update(target, one, of, &body));
        }
        let (kind, code) = (category(&target, one.formula), target.code);
        let code =
            if after { format!("({code}{operator})") } else { format!("({operator}{code})") };
        Ok(Value { kind, ..Value::new(of, code, at) })
    }

    /// `target operator= value` for a vector or some of its lanes.
    fn assign_lanes(
        &mut self,
        target: Value<'a>,
        operator: &str,
        value: Value<'a>,
        gives_old: bool,
    ) -> Result<Value<'a>> {
        let (of, at) = (Type::from(target.of.shape), target.at);
        let (vector, lanes) = match target.kind {
            Category::Lanes(vector, lanes) => (*vector, lanes),
            _ => (target, (0..of.numbers().map_or(0, |(_, width)| width)).collect()),
        };
        if (1..lanes.len()).any(|count| lanes[..count].contains(&lanes[count])) {
            return Err(at.error("cannot assign to a swizzle that repeats a component"));
        }
        let value = self.read(value)?;
        let old = self.gather(Value::new(vector.of, "a0", at), &lanes, of);
        let given = Value::new(value.of, "a1", value.at);
        let new = match operator {
            "" => given,
            _ => self.binary(Value::new(of, "old", at), operator, given)?,
        };
        let mut body =
            format!("auto old = {}; auto now = {}; ", old.code, self.convert(new, of)?.code);
        for (from, to) in lanes.iter().enumerate() {
            body += &format!("a0.e[{to}] = now.e[{from}]; ");
        }
        body += if gives_old { "return old;" } else { "return now;" };
        Ok(self.update(vector, value, of, &body))
    }

    /// Calls a helper whose `body` gets a reference to `object` as `a0`, and `operand` as `a1`.
    fn update(
        &mut self,
        object: Value<'a>,
        operand: Value<'a>,
        result: Type<'a>,
        body: &str,
    ) -> Value<'a> {
        let (of, volatile) =
            (spell(&object.of), if object.is_volatile() { " volatile" } else { "" });
        let mut params = [format!("{of}{volatile}& a0"), format!("{} a1", spell(&operand.of))];
        let (mut helper, mut place) = (self.helper(&result, "", &params, body), object.code);
        if object.of.qualifiers.packed {
            // A reference must be aligned, so the helper gets a copy.
            let bytes = format!("Array<uchar, sizeof({of})>");
            (params[0], place) = (format!("{bytes}* a0"), format!("({bytes}*)&{place}"));
            let body = format!(
                "auto copy = as<{of}>(*a0); auto result = {helper}(copy, a1); \
                 *a0 = as<{bytes}>(copy); return result;"
            );
            helper = self.helper(&result, "", &params, &body);
        }
        Value::new(result, format!("{helper}({place}, {})", operand.code), object.at)
    }
}
