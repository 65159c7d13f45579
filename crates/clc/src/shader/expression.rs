//! Expressions. Vectors are taken apart, since a GPU's lanes are work-items anyway.

use atomlane_core::{Number, Result, Scalar};
use naga::MathFunction;

use super::builder::{Kind, Lane, word};
use super::lowering::{Lowering, Value, is_signed, kind_of};
use crate::tree::{Binary, Expr, ExprKind, Math, Node, PlaceKind, Type, Unary};

/// Whether an expression is safe and quick to work out even where its value is not wanted.
fn is_cheap(expr: &Expr) -> bool {
    use Math::*;
    !Node::Expr(expr).any(|node| match node {
        Node::Place(place) => match &place.kind {
            PlaceKind::Variable(_) | PlaceKind::Field(..) => false,
            PlaceKind::Element(whole, index) => whole.ty.width() == 1 || index.literal().is_none(),
            _ => true,
        },
        Node::Expr(Expr { kind: ExprKind::Math(function, _), .. }) => !matches!(
            function,
            Fabs | Abs
                | Min
                | Max
                | Fmin
                | Fmax
                | Clamp
                | Copysign
                | Floor
                | Ceil
                | Trunc
                | Rint
                | Isnan
                | Isinf
                | Isfinite
                | Signbit
                | Dot
        ),
        _ => false,
    })
}

fn literal(ty: &Type, number: Number) -> Lane {
    match (ty.scalar(), number) {
        (None, _) => Lane::truth(number.to_f64() != 0.0),
        (Some(scalar @ (Scalar::F32 | Scalar::F64)), _) => {
            Lane::float(kind_of(scalar), number.to_f64())
        }
        (Some(Scalar::F16), _) => word(half::f16::from_f64(number.to_f64()).to_bits().into()),
        (Some(scalar), Number::Integer(value)) => Lane::of(kind_of(scalar), value as u64),
        (Some(scalar), Number::Float(value)) => Lane::of(kind_of(scalar), value as i128 as u64),
    }
}

impl Lowering<'_> {
    /// The value of a number or a `Bool`.
    pub fn lane(&mut self, expr: &Expr) -> Result<Lane> {
        Ok(self.value(expr)?.lanes[0])
    }

    /// Applies `each` to the first lanes of the operands, then to the second, and so on.
    pub fn lanewise(
        &mut self,
        operands: &[&Expr],
        mut each: impl FnMut(&mut Self, &[Lane]) -> Result<Lane>,
    ) -> Result<Value> {
        let values =
            operands.iter().map(|operand| self.value(operand)).collect::<Result<Vec<_>>>()?;
        let across = |nth: usize| values.iter().map(|value| value.lanes[nth]).collect::<Vec<_>>();
        let lanes = (0..values[0].lanes.len()).map(|nth| each(self, &across(nth)));
        lanes.collect::<Result<Vec<_>>>().map(Value::from)
    }

    pub fn value(&mut self, expr: &Expr) -> Result<Value> {
        self.steps += expr.ty.size() / 64;
        self.step()?;
        let (b, ty) = (self.b, &expr.ty);
        let scalar = ty.scalar().unwrap_or(Scalar::U32);
        match &expr.kind {
            ExprKind::Literal(number) => Ok(literal(ty, *number).into()),
            ExprKind::Zero => Ok(self.zero(ty)),
            ExprKind::Load(place) => self.load(place),
            ExprKind::Address(place) => self.address(place),
            ExprKind::Offset { pointer, index, element } => {
                self.value(pointer).and_then(|pointer| self.offset(pointer, index, element))
            }
            ExprKind::Distance(to, from) => {
                let bytes = b.subtract(self.lane(to)?, self.lane(from)?);
                Ok(b.resize(bytes, true, kind_of(scalar)).into())
            }
            ExprKind::Unary(operator, operand) => self.lanewise(&[operand], |this, x| {
                Ok(match operator {
                    Unary::Not => b.not(x[0]),
                    Unary::Negate => this.wrap(b.negate(x[0]), scalar),
                    Unary::Complement => this.wrap(b.xor(x[0], x[0].like(!0)), scalar),
                })
            }),
            ExprKind::Binary(operator, left, right) => {
                self.lanewise(&[left, right], |this, x| this.binary(*operator, scalar, x[0], x[1]))
            }
            ExprKind::MulAdd(three) => {
                self.lanewise(&three.each_ref(), |this, x| Ok(this.mul_add(x)))
            }
            ExprKind::Compare(test, left, right) if matches!(left.ty, Type::Pointer(_)) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                Ok(self.compare_pointers(*test, &left.lanes, &right.lanes).into())
            }
            ExprKind::Compare(test, left, right) => self.lanewise(&[left, right], |this, x| {
                Ok(this.truth(b.compare(*test, left.ty.is_signed(), x[0], x[1]), ty))
            }),
            ExprKind::And(first, second) => self.conditional(first, second, &Expr::boolean(false)),
            ExprKind::Or(first, second) => self.conditional(first, &Expr::boolean(true), second),
            ExprKind::Conditional(three) => self.conditional(&three[0], &three[1], &three[2]),
            ExprKind::Select(three) => self.lanewise(&three.each_ref(), |this, x| {
                Ok(b.select(this.is_top_set(x[0], &three[0].ty), x[1], x[2]))
            }),
            ExprKind::Convert { value, rounding, saturate } => {
                self.conversion(value, ty, *rounding, *saturate)
            }
            ExprKind::Bitcast(operand) => {
                let words = self.value(operand).map(|value| self.encode(&operand.ty, value))?;
                Ok(self.decode(ty, words))
            }
            ExprKind::Splat(number) => Ok(vec![self.lane(number)?; ty.width().into()].into()),
            ExprKind::Compose(parts) => {
                let lanes = parts.iter().map(|part| Ok(self.value(part)?.lanes));
                Ok(lanes.collect::<Result<Vec<_>>>()?.concat().into())
            }
            ExprKind::Swizzle(vector, picks) => {
                let lanes = self.value(vector)?.lanes;
                // A vector of three has a fourth lane, which holds anything.
                let pick = |&nth: &u8| *lanes.get(usize::from(nth)).unwrap_or(&lanes[0]);
                Ok(picks.iter().map(pick).collect::<Vec<_>>().into())
            }
            ExprKind::Math(function, args) => self.math(*function, args, ty),
            ExprKind::WorkItem(question) => {
                self.work_item(*question, kind_of(scalar)).map(Value::from)
            }
        }
    }

    /// Brings a narrow integer back into its range.
    pub fn wrap(&self, lane: Lane, scalar: Scalar) -> Lane {
        self.b.extend(lane, 8 * scalar.size() as u32, is_signed(scalar))
    }

    /// A lane of the result of a test.
    pub fn truth(&self, holds: Lane, ty: &Type) -> Lane {
        let all_ones = |scalar| Lane::of(kind_of(scalar), !0);
        ty.scalar().map(all_ones).map_or(holds, |ones| self.b.select(holds, ones, ones.like(0)))
    }

    pub fn is_top_set(&self, lane: Lane, ty: &Type) -> Lane {
        let bits = ty.scalar().map_or(32, |scalar| 8 * scalar.size());
        self.b.is_nonzero(self.b.mask(lane, 1 << (bits - 1)))
    }

    pub fn binary(&mut self, operator: Binary, scalar: Scalar, x: Lane, y: Lane) -> Result<Lane> {
        let b = self.b;
        Ok(match operator {
            Binary::Divide if self.refines(x) && x.known().and(y.known()).is_none() => {
                self.library_call(scalar, "divide", &[x, y])?
            }
            _ if x.kind().is_float() => b.float(operator, x, y),
            Binary::And | Binary::Or | Binary::Xor => b.integer(operator, false, x, y),
            Binary::ShiftLeft | Binary::ShiftRight => {
                let count = b.mask(b.resize(y, false, Kind::U32), 8 * scalar.size() as u64 - 1);
                self.wrap(b.integer(operator, is_signed(scalar), x, count), scalar)
            }
            _ => self.wrap(b.integer(operator, is_signed(scalar), x, y), scalar),
        })
    }

    /// Whether a quotient or root of this kind needs a step of Newton's method to be rounded well.
    pub fn refines(&self, operand: Lane) -> bool {
        self.features.has_fma && operand.kind() == Kind::F32
    }

    pub fn mul_add(&self, three: &[Lane]) -> Lane {
        let b = self.b;
        if self.features.has_fma && three[..2].iter().any(|factor| factor.known().is_none()) {
            return b.math(MathFunction::Fma, false, three);
        }
        b.float(Binary::Add, b.float(Binary::Multiply, three[0], three[1]), three[2])
    }

    fn conditional(&mut self, condition: &Expr, yes: &Expr, no: &Expr) -> Result<Value> {
        let (b, condition) = (self.b, self.lane(condition)?);
        if condition.known().is_some() || !is_cheap(yes) || !is_cheap(no) {
            let (kinds, conditions) = (self.kinds(&yes.ty), [condition, Lane::truth(true)]);
            return self.choose(&kinds, &conditions, |this, nth| this.value([yes, no][nth]));
        }
        let (yes, no) = (self.value(yes)?, self.value(no)?);
        let lanes = yes.lanes.iter().zip(no.lanes).map(|(&yes, no)| match (yes, no) {
            (_, Lane::Known(Kind::Bool, 0)) => b.both(condition, yes),
            (Lane::Known(Kind::Bool, 1), _) => b.either(condition, no),
            _ => b.select(condition, yes, no),
        });
        Ok(Value { lanes: lanes.collect(), targets: &yes.targets | &no.targets })
    }
}
