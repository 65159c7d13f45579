//! Makes the tree's expressions from operands that have been checked, folding those that are known.

use atomlane_core::{Number, Scalar};

use crate::parse::constant::{self, fold, integer, is_true, promoted};
use crate::tree::{Binary, Compare, Expr, ExprKind, Math, Rounding, Type, Unary};

/// `number` in every lane of `ty`.
pub(super) fn literal(ty: &Type, number: impl Into<Number>) -> Expr {
    let scalar = lane_type(ty);
    splat(
        Expr::new(scalar, ExprKind::Literal(constant::convert(number.into(), scalar))),
        ty.width(),
    )
}

pub(super) fn lane_type(ty: &Type) -> Scalar {
    ty.scalar().unwrap_or(Scalar::U8)
}

pub(super) fn splat(value: Expr, width: u8) -> Expr {
    if width == value.ty.width() {
        return value;
    }
    Expr::new(Type::Numbers(lane_type(&value.ty), width), ExprKind::Splat(value.into()))
}

pub(super) fn swizzle(vector: Expr, lanes: &[u8]) -> Expr {
    let last = vector.ty.width() - 1;
    if last == 0 {
        return splat(vector, lanes.len() as u8);
    }
    // The upper half of three lanes ends in one that is undefined.
    let lanes: Vec<_> = lanes.iter().map(|&lane| lane.min(last)).collect();
    let ty = Type::Numbers(lane_type(&vector.ty), lanes.len() as u8);
    Expr::new(ty, ExprKind::Swizzle(vector.into(), lanes))
}

/// The vector of these numbers, or the only one.
pub(super) fn compose(lanes: Vec<Expr>) -> Expr {
    let ty = Type::Numbers(lane_type(&lanes[0].ty), lanes.len() as u8);
    match <[_; 1]>::try_from(lanes) {
        Ok([only]) => only,
        Err(lanes) => Expr::new(ty, ExprKind::Compose(lanes)),
    }
}

/// The rounding of C's casts.
pub(super) fn usual_rounding(to: Scalar) -> Rounding {
    if to.is_integer() { Rounding::TowardZero } else { Rounding::Nearest }
}

/// A cast of each lane, or of a `Bool`.
pub(super) fn convert(value: Expr, to: Scalar) -> Expr {
    convert_with(value, to, usual_rounding(to), false)
}

pub(super) fn convert_with(value: Expr, to: Scalar, rounding: Rounding, saturate: bool) -> Expr {
    let ty = value.ty.with_scalar(to);
    let is_exact = to.is_integer() && !value.ty.is_float();
    let rounding = if is_exact { Rounding::TowardZero } else { rounding };
    let saturate = saturate && to.is_integer();
    match value.literal() {
        _ if value.ty == ty => value,
        Some(number) if rounding == usual_rounding(to) && !saturate => literal(&ty, number),
        _ => Expr::new(ty, ExprKind::Convert { value: value.into(), rounding, saturate }),
    }
}

/// Between a pointer and `ulong`, or pointers of two spaces.
pub(super) fn convert_pointer(value: Expr, to: Type) -> Expr {
    match value.kind {
        _ if value.ty == to => value,
        ExprKind::Zero if to.is_integer() => literal(&to, 0),
        ExprKind::Zero | ExprKind::Literal(Number::Integer(0)) => Expr::new(to, ExprKind::Zero),
        _ => {
            let (value, rounding) = (value.into(), Rounding::TowardZero);
            Expr::new(to, ExprKind::Convert { value, rounding, saturate: false })
        }
    }
}

pub(super) fn bitcast(value: Expr, to: Type) -> Expr {
    if value.ty == to { value } else { Expr::new(to, ExprKind::Bitcast(value.into())) }
}

/// The unsigned integers with the size and width of `ty`.
pub(super) fn unsigned(ty: &Type) -> Type {
    ty.with_scalar(integer(lane_type(ty).size(), false))
}

/// The type that arithmetic on `ty` is done in.
fn working_type(ty: &Type) -> Scalar {
    match lane_type(ty) {
        Scalar::F16 => Scalar::F32,
        scalar if ty.width() == 1 => promoted(scalar),
        scalar => scalar,
    }
}

pub(super) fn unary(operator: Unary, value: Expr) -> Expr {
    let (scalar, within) = (lane_type(&value.ty), working_type(&value.ty));
    let value = convert(value, within);
    let result = match (operator, value.literal()) {
        (Unary::Negate, Some(Number::Float(number))) => literal(&value.ty, -number),
        (_, Some(Number::Integer(number))) => {
            let number = if operator == Unary::Negate { -number } else { !number };
            literal(&value.ty, Number::Integer(number))
        }
        _ => Expr::new(value.ty.clone(), ExprKind::Unary(operator, value.into())),
    };
    convert(result, scalar)
}

/// Of two operands of one type, which is also the result's.
pub(super) fn binary(operator: Binary, left: Expr, right: Expr) -> Expr {
    let (scalar, within) = (lane_type(&left.ty), working_type(&left.ty));
    let (left, right) = (convert(left, within), convert(right, within));
    let known = left.literal().zip(right.literal());
    let result = match known.and_then(|(a, b)| fold(operator.symbol(), a, b, within)) {
        Some(number) => literal(&left.ty, number),
        None => Expr::new(left.ty.clone(), ExprKind::Binary(operator, left.into(), right.into())),
    };
    convert(result, scalar)
}

/// As [`binary`], but a sum takes in a product that is its operand, as clang's does.
pub(super) fn contracted(operator: Binary, left: Expr, right: Expr) -> Expr {
    if !left.ty.is_float() || !matches!(operator, Binary::Add | Binary::Subtract) {
        return binary(operator, left, right);
    }
    let signed =
        |value| if operator == Binary::Subtract { unary(Unary::Negate, value) } else { value };
    let ty = left.ty.clone();
    let operands = match (left, right) {
        (Expr { kind: ExprKind::Binary(Binary::Multiply, a, b), .. }, c) => [*a, *b, signed(c)],
        (c, Expr { kind: ExprKind::Binary(Binary::Multiply, a, b), .. }) => [signed(*a), *b, c],
        (left, right) => return binary(operator, left, right),
    };
    Expr::new(ty, ExprKind::MulAdd(operands.into()))
}

pub(super) fn compare(test: Compare, left: Expr, right: Expr) -> Expr {
    if left.ty.scalar() == Some(Scalar::F16) {
        let truth = left.ty.truth();
        let wide = compare(test, convert(left, Scalar::F32), convert(right, Scalar::F32));
        return as_truth(wide, &truth);
    }
    let known = left.literal().zip(right.literal());
    match known.and_then(|(a, b)| fold(test.symbol(), a, b, lane_type(&left.ty))) {
        Some(holds) => Expr::boolean(is_true(holds)),
        None => Expr::new(left.ty.truth(), ExprKind::Compare(test, left.into(), right.into())),
    }
}

/// A truth, with lanes of the size that `truth` has.
pub(super) fn as_truth(value: Expr, truth: &Type) -> Expr {
    match truth.scalar() {
        Some(scalar) => convert(value, scalar),
        None => value,
    }
}

/// Whether a number, a pointer or each lane of a vector is not zero.
pub(super) fn truth(value: Expr) -> Expr {
    match value.kind {
        _ if value.ty == Type::Bool => value,
        ExprKind::Convert { value, .. } if value.ty == Type::Bool => *value,
        _ if value.ty.scalar().is_some() => {
            let zero = literal(&value.ty, 0);
            compare(Compare::NotEqual, value, zero)
        }
        ExprKind::Zero => Expr::boolean(false),
        _ => {
            let null = Expr::new(value.ty.clone(), ExprKind::Zero);
            compare(Compare::NotEqual, value, null)
        }
    }
}

/// The opposite of a truth.
pub(super) fn not(value: Expr) -> Expr {
    match value.literal() {
        Some(number) => Expr::boolean(!is_true(number)),
        None if value.ty.width() > 1 => unary(Unary::Complement, value),
        None => Expr::new(Type::Bool, ExprKind::Unary(Unary::Not, value.into())),
    }
}

/// Whether both truths hold, or with `either` whether one does.
pub(super) fn logical(either: bool, left: Expr, right: Expr) -> Expr {
    match left.literal() {
        Some(number) if is_true(number) == either => left,
        Some(_) => right,
        None if left.ty.width() > 1 => {
            binary(if either { Binary::Or } else { Binary::And }, left, right)
        }
        None if either => Expr::new(Type::Bool, ExprKind::Or(left.into(), right.into())),
        None => Expr::new(Type::Bool, ExprKind::And(left.into(), right.into())),
    }
}

/// `condition ? yes : no`, by a `Bool` or by the top bits of a vector.
pub(super) fn choose(condition: Expr, yes: Expr, no: Expr) -> Expr {
    let ty = yes.ty.clone();
    match condition.literal() {
        Some(number) if is_true(number) => yes,
        Some(_) => no,
        None if condition.ty == Type::Bool => {
            Expr::new(ty, ExprKind::Conditional([condition, yes, no].into()))
        }
        None => Expr::new(ty, ExprKind::Select([condition, yes, no].into())),
    }
}

/// A function whose result has the type of its first argument.
pub(super) fn math(function: Math, args: impl Into<Vec<Expr>>) -> Expr {
    let args = args.into();
    math_giving(args[0].ty.clone(), function, args)
}

/// A function with a result of type `ty`. For `half` it is worked out in `float`.
pub(super) fn math_giving(ty: Type, function: Math, args: Vec<Expr>) -> Expr {
    if args[0].ty.scalar() != Some(Scalar::F16) {
        return Expr::new(ty, ExprKind::Math(function, args));
    }
    let widened = |arg: Expr| if arg.ty.is_float() { convert(arg, Scalar::F32) } else { arg };
    let wide = match ty.scalar() {
        Some(Scalar::F16) => ty.with_scalar(Scalar::F32),
        Some(Scalar::I16) => ty.with_scalar(Scalar::I32),
        _ => ty.clone(),
    };
    let result = Expr::new(wide, ExprKind::Math(function, args.into_iter().map(widened).collect()));
    match ty.scalar() {
        // The nearest `half` could be 1.
        Some(to) if function == Math::Fract => {
            convert_with(result, to, Rounding::TowardZero, false)
        }
        _ => as_truth(result, &ty),
    }
}

/// An integer or `Bool` as an index, which has at least 32 bits.
pub(super) fn index(value: Expr) -> Expr {
    let scalar = promoted(lane_type(&value.ty));
    convert(value, scalar)
}

pub(super) fn offset(pointer: Expr, by: Expr, element: Type) -> Expr {
    if by.literal() == Some(Number::Integer(0)) {
        return pointer;
    }
    let (ty, index) = (pointer.ty.clone(), index(by).into());
    Expr::new(ty, ExprKind::Offset { pointer: pointer.into(), index, element })
}
