//! Expressions. Each comes with the brackets that it needs to be an operand.

use atomlane_core::{Number, Scalar};

use super::statement::Writer;
use super::types::{literal, spell_lane};
use crate::tree::{Binary, Expr, ExprKind, Math, Node, Rounding, Type, Unary, WorkItem};

/// An operator on one lane of type `ty`.
fn binary(operator: Binary, ty: &Type, a: &str, b: &str, right: &Expr) -> String {
    let (symbol, name, bytes) =
        (operator.symbol(), spell_lane(ty), ty.scalar().map_or(1, Scalar::size));
    let unsigned = if bytes == 8 { "ulong" } else { "uint" };
    let is_safe_divisor = matches!(right.literal(), Some(Number::Integer(1..)));
    match operator {
        _ if ty.is_float() => format!("({a} {symbol} {b})"),
        Binary::Divide | Binary::Remainder if !is_safe_divisor => {
            format!("{}<{name}>({a}, {b})", if symbol == "/" { "quotient" } else { "rest" })
        }
        Binary::ShiftLeft => format!("({name})(({unsigned}){a} << ({b} & {}))", 8 * bytes - 1),
        Binary::ShiftRight => format!("({a} >> ({b} & {}))", 8 * bytes - 1),
        // Unsigned numbers wrap, where C++ leaves the overflow of signed ones undefined.
        Binary::Add | Binary::Subtract | Binary::Multiply if name != unsigned => {
            format!("({name})(({unsigned}){a} {symbol} ({unsigned}){b})")
        }
        _ => format!("({a} {symbol} {b})"),
    }
}

/// A conversion of one lane.
fn convert(from: &Type, to: &Type, rounding: Rounding, saturate: bool, a: &str) -> String {
    let name = spell_lane(to);
    let mode = match rounding {
        Rounding::Nearest => "rte",
        Rounding::TowardZero => "rtz",
        Rounding::Up => "rtp",
        Rounding::Down => "rtn",
    };
    let a = if from.scalar() == Some(Scalar::F16) { &format!("from_half({a})") } else { a };
    match to.scalar() {
        Some(Scalar::F16) if from.is_float() => format!("to_half<{mode}>({a})"),
        // An integer that a `float` would round is too large for a `half` anyway.
        Some(Scalar::F16) => format!("to_half<{mode}>((float){a})"),
        _ if *from == Type::Bool || to.is_float() && mode == "rte" => format!("(({name}){a})"),
        _ if to.is_integer() && from.is_integer() && !saturate => format!("(({name}){a})"),
        _ => format!("convert<{name}, {saturate}, {mode}>(+{a})"),
    }
}

/// One lane of an expression that works lane by lane, from that lane of each operand.
fn lane(expr: &Expr, a: &[String]) -> String {
    let name = spell_lane(&expr.ty);
    // A vector's truth is -1.
    let sign = if expr.ty.width() > 1 { "-" } else { "" };
    match &expr.kind {
        ExprKind::Unary(Unary::Not, _) => format!("(!{})", a[0]),
        ExprKind::Unary(Unary::Complement, _) => format!("(~{})", a[0]),
        ExprKind::Unary(_, _) if expr.ty.is_float() => format!("(-{})", a[0]),
        ExprKind::Unary(_, value) => binary(Binary::Subtract, &expr.ty, "0", &a[0], value),
        ExprKind::Binary(operator, _, right) => binary(*operator, &expr.ty, &a[0], &a[1], right),
        ExprKind::MulAdd(_) => format!("mad({})", a.join(", ")),
        ExprKind::Compare(test, ..) => format!("{sign}({} {} {})", a[0], test.symbol(), a[1]),
        ExprKind::Select(_) => format!("(is_top_set({}) ? {} : {})", a[0], a[1], a[2]),
        ExprKind::Convert { value, rounding, saturate } => {
            convert(&value.ty, &expr.ty, *rounding, *saturate, &a[0])
        }
        ExprKind::Math(
            function
            @ (Math::Isfinite | Math::Isinf | Math::Isnan | Math::Isnormal | Math::Signbit),
            _,
        ) => {
            format!("{sign}({}({}) != 0)", function.name(), a[0])
        }
        ExprKind::Math(function, _) => format!("({name}){}({})", function.name(), a.join(", ")),
        _ => a[0].clone(),
    }
}

/// The same as [`lane`] for a whole vector in a register, where the compiler has the operation.
fn whole(expr: &Expr) -> Option<String> {
    let is_plain = |operator: &Binary| match operator {
        Binary::And | Binary::Or | Binary::Xor => true,
        Binary::Add | Binary::Subtract | Binary::Multiply => !expr.ty.is_signed(),
        _ => expr.ty.is_float(),
    };
    match &expr.kind {
        _ if expr.ty.width() < 4 => None,
        ExprKind::Binary(operator, ..) if is_plain(operator) => {
            Some(format!("return {{a0.e {} a1.e}};", operator.symbol()))
        }
        ExprKind::Math(function @ (Math::Fmin | Math::Fmax | Math::Clamp), _)
            if expr.ty.is_float() =>
        {
            Some(match function {
                Math::Clamp => "return {fmin(fmax(a0.e, a1.e), a2.e)};".into(),
                _ => format!("return {{{}(a0.e, a1.e)}};", function.name()),
            })
        }
        ExprKind::MulAdd(_) => Some("return {mad_lanes(a0.e, a1.e, a2.e)};".into()),
        _ => None,
    }
}

fn work_item(fact: WorkItem) -> String {
    match fact {
        WorkItem::GlobalId(axis) => format!("global_id(item, {axis})"),
        WorkItem::GlobalSize(axis) => format!("item.grid.global_size[{axis}]"),
        WorkItem::GlobalOffset(axis) => format!("item.grid.global_offset[{axis}]"),
        WorkItem::LocalId(axis) => format!("local_id(item, {axis})"),
        WorkItem::LocalSize(axis) => format!("local_size(item, {axis})"),
        WorkItem::GroupId(axis) => format!("group_id(item, {axis})"),
        WorkItem::NumGroups(axis) => format!("item.grid.group_count[{axis}]"),
        WorkItem::WorkDim => "item.grid.work_dim".into(),
        WorkItem::SubGroupSize => "sub_group_size(item)".into(),
        WorkItem::MaxSubGroupSize => "max_sub_group_size(item)".into(),
        WorkItem::NumSubGroups => "sub_group_count(item)".into(),
        WorkItem::SubGroupId => "sub_group_id(item)".into(),
        WorkItem::SubGroupLocalId => "sub_group_local_id(item)".into(),
    }
}

/// A lane of a helper's parameter. A number is the same in every lane.
fn param_lane(index: usize, ty: &Type, lane: u8) -> String {
    if ty.width() > 1 { format!("a{index}.e[{lane}]") } else { format!("a{index}") }
}

impl Writer<'_, '_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> String {
        let mut operands = Vec::new();
        Node::Expr(expr).children(|child| match child {
            Node::Expr(operand) => operands.push(operand),
            Node::Place(_) | Node::Statement(_) => {}
        });
        match &expr.kind {
            ExprKind::Literal(number) => literal(*number, &expr.ty),
            ExprKind::Zero => format!("zero<{}>()", self.module.spell(&expr.ty)),
            ExprKind::Load(place) => self.load(place),
            ExprKind::Address(place) => self.address(place),
            ExprKind::Offset { pointer, index, element } => {
                let pointer = self.expr(pointer);
                self.advance(&pointer, index, element)
            }
            ExprKind::Distance(to, from) => {
                format!("(slong)({} - {})", self.untagged(to), self.untagged(from))
            }
            // Two arguments have different tags even if they are one buffer.
            ExprKind::Compare(test, left, right) if matches!(left.ty, Type::Pointer(_)) => {
                format!("({} {} {})", self.untagged(left), test.symbol(), self.untagged(right))
            }
            ExprKind::And(left, right) => format!("({} && {})", self.expr(left), self.expr(right)),
            ExprKind::Or(left, right) => format!("({} || {})", self.expr(left), self.expr(right)),
            ExprKind::Conditional(three) => {
                let [condition, yes, no] = three.each_ref().map(|operand| self.expr(operand));
                format!("({condition} ? {yes} : {no})")
            }
            ExprKind::Convert { value, .. }
                if matches!(
                    (&value.ty, &expr.ty),
                    (Type::Pointer(_), _) | (_, Type::Pointer(_))
                ) =>
            {
                format!("(({}){})", self.module.spell(&expr.ty), self.expr(value))
            }
            ExprKind::Bitcast(value) => {
                let (to, from) = (self.module.spell(&expr.ty), self.module.spell(&value.ty));
                format!("as<{to}, {from}>({})", self.expr(value))
            }
            ExprKind::WorkItem(fact) => work_item(*fact),
            ExprKind::Swizzle(vector, lanes) => match lanes[..] {
                [only] => format!("({}).e[{only}]", self.expr(vector)),
                _ => self.gather(
                    &expr.ty,
                    &operands,
                    lanes.iter().map(|&at| param_lane(0, &vector.ty, at)),
                ),
            },
            ExprKind::Compose(parts) => {
                let lanes = parts.iter().enumerate().flat_map(|(index, part)| {
                    (0..part.ty.width()).map(move |at| param_lane(index, &part.ty, at))
                });
                self.gather(&expr.ty, &operands, lanes)
            }
            ExprKind::Math(function @ (Math::Any | Math::All), args) => {
                let signs = (0..args[0].ty.width()).map(|at| format!("is_top_set(a0.e[{at}])"));
                let joined = signs.collect::<Vec<_>>().join(if *function == Math::Any {
                    " | "
                } else {
                    " & "
                });
                self.call_helper(&expr.ty, &operands, &format!("return {joined};"))
            }
            ExprKind::Math(
                function @ (Math::Dot
                | Math::Cross
                | Math::Length
                | Math::Normalize
                | Math::FastLength
                | Math::FastNormalize),
                args,
            ) => self.geometric(*function, args),
            _ if expr.ty.width() == 1 => {
                let operands: Vec<_> =
                    operands.into_iter().map(|operand| self.expr(operand)).collect();
                lane(expr, &operands)
            }
            _ if self.module.in_registers
                && let Some(body) = whole(expr) =>
            {
                self.call_helper(&expr.ty, &operands, &body)
            }
            _ => {
                let each = |at| {
                    let own = operands
                        .iter()
                        .enumerate()
                        .map(|(index, operand)| param_lane(index, &operand.ty, at));
                    lane(expr, &own.collect::<Vec<_>>())
                };
                self.gather(&expr.ty, &operands, (0..expr.ty.width()).map(each))
            }
        }
    }

    /// An expression that ends up in an address, and so is known not to overflow.
    ///
    /// With `widens`, sums of `int`s are done in 64 bits. Under a condition GCC lets `int`s wrap, and
    /// then cannot see that `in[i + 1]` moves in step with the work-item.
    pub(super) fn index(&mut self, expr: &Expr, widens: bool) -> String {
        match &expr.kind {
            _ if self.module.objects.is_some() => self.expr(expr),
            ExprKind::Binary(
                operator @ (Binary::Add | Binary::Subtract | Binary::Multiply),
                left,
                right,
            ) if expr.ty.is_integer() && expr.ty.width() == 1 => {
                let widens = widens && expr.ty != Scalar::U32.into();
                let cast = if widens && expr.ty.is_signed() { "(slong)" } else { "" };
                let (left, right) = (self.index(left, widens), self.index(right, widens));
                format!("({cast}{left} {} {cast}{right})", operator.symbol())
            }
            ExprKind::Convert { value, saturate: false, .. }
                if expr.ty.is_integer()
                    && value.ty.is_integer()
                    && expr.ty.width() == 1
                    && expr.ty.size() >= 4 =>
            {
                format!(
                    "(({}){})",
                    spell_lane(&expr.ty),
                    self.index(value, widens && expr.ty.size() == 8)
                )
            }
            _ => self.expr(expr),
        }
    }

    fn geometric(&mut self, function: Math, args: &[Expr]) -> String {
        let is_lone = args[0].ty.width() == 1;
        let args = args.iter().map(|arg| match self.expr(arg) {
            code if is_lone => format!("Vector<{}, 1>{{{{{code}}}}}", spell_lane(&arg.ty)),
            code => code,
        });
        let args = args.collect::<Vec<_>>().join(", ");
        let unwraps = is_lone && matches!(function, Math::Normalize | Math::FastNormalize);
        format!("{}({args}){}", function.name(), if unwraps { ".e[0]" } else { "" })
    }

    /// The vector with these lanes, which are in terms of a helper's parameters.
    fn gather(
        &mut self,
        ty: &Type,
        operands: &[&Expr],
        lanes: impl Iterator<Item = String>,
    ) -> String {
        let lanes: Vec<_> = lanes.map(|lane| format!("({})({lane})", spell_lane(ty))).collect();
        let body = format!("return {{{}::Lanes{{{}}}}};", self.module.spell(ty), lanes.join(", "));
        self.call_helper(ty, operands, &body)
    }

    fn call_helper(&mut self, result: &Type, operands: &[&Expr], body: &str) -> String {
        let params: Vec<_> =
            operands.iter().map(|operand| self.module.spell(&operand.ty)).collect();
        let result = self.module.spell(result);
        let args: Vec<_> = operands.iter().map(|operand| self.expr(operand)).collect();
        format!("{}({})", self.module.helper(&result, &params, body), args.join(", "))
    }
}
