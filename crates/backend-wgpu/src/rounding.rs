//! Rounding `f64` to whole numbers on lavapipe.
//!
//! Without AVX-512, its `trunc` and `round` leave a number above 2^24 as it is, lose the sign of zero,
//! and take ties toward zero. Its `floor` and `ceil` are right. So each expression that would use the
//! former becomes a call of a function that uses the latter.

use std::collections::HashMap;

use naga::front::Typifier;
use naga::proc::ResolveContext;
use naga::{
    BinaryOperator as Op, Expression, Function, FunctionArgument, FunctionResult, Handle, Literal,
    MathFunction as Math, Module, Scalar, ScalarKind, Statement, Type, TypeInner,
};

use crate::ir::{FunctionBuilder, NOWHERE, Value, edit_blocks, replace_emits};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Faulty {
    Trunc,
    Round,
    /// The driver works it out with `trunc`.
    Remainder,
    /// The driver takes a conversion there and back for `trunc`.
    ToInteger(Scalar),
}

/// An expression to replace.
struct Site {
    value: Value,
    faulty: Faulty,
    operands: Vec<Value>,
    /// That of its operands, and its own.
    types: [TypeInner; 2],
}

/// Repairs a valid module whose entry point only calls other functions.
pub fn repair(module: &mut Module) {
    let sites: Vec<_> = module.functions.iter().map(|(_, own)| sites(module, own)).collect();
    // A function must come after those that it calls, so all of them move.
    let (mut moved, mut repairs) = (Vec::new(), HashMap::new());
    for (mut function, sites) in module.functions.take().into_inner().into_iter().zip(sites) {
        renumber_calls(&mut function, &moved);
        let mut calls = HashMap::new();
        for Site { value, faulty, operands: arguments, types } in sites {
            let types = types.map(|inner| module.types.insert(Type { name: None, inner }, NOWHERE));
            let write = || add_function(module, faulty, types);
            let callee = *repairs.entry((faulty, types)).or_insert_with(write);
            function.expressions[value] = Expression::CallResult(callee);
            let call = Statement::Call { function: callee, arguments, result: Some(value) };
            calls.insert(value, Some(call));
        }
        replace_emits(&mut function.body, calls);
        moved.push(module.functions.append(function, NOWHERE));
    }
    renumber_calls(&mut module.entry_points[0].function, &moved);
}

fn sites(module: &Module, function: &Function) -> Vec<Site> {
    let Function { local_variables, arguments, expressions, .. } = function;
    let context = ResolveContext::with_locals(module, local_variables, arguments);
    let mut typifier = Typifier::new();
    let site = |(value, expression): (Value, &Expression)| {
        let (faulty, operands) = match *expression {
            Expression::Math { fun: Math::Trunc, arg, .. } => (Faulty::Trunc, vec![arg]),
            Expression::Math { fun: Math::Round, arg, .. } => (Faulty::Round, vec![arg]),
            Expression::Binary { op: Op::Modulo, left, right } => {
                (Faulty::Remainder, vec![left, right])
            }
            Expression::As { expr, target }
                if matches!(target.kind, ScalarKind::Sint | ScalarKind::Uint) =>
            {
                (Faulty::ToInteger(target), vec![expr])
            }
            _ => return None,
        };
        typifier.grow(value, expressions, &context).expect("the module is valid");
        let types = [operands[0], value].map(|own| typifier.get(own, &module.types).clone());
        (types[0].scalar() == Some(Scalar::F64)).then_some(Site { value, faulty, operands, types })
    };
    expressions.iter().filter_map(site).collect()
}

fn renumber_calls(function: &mut Function, moved: &[Handle<Function>]) {
    for (_, expression) in function.expressions.iter_mut() {
        if let Expression::CallResult(callee) = expression {
            *callee = moved[callee.index()];
        }
    }
    edit_blocks(&mut function.body, &mut |block| {
        for statement in block.iter_mut() {
            if let Statement::Call { function, .. } = statement {
                *function = moved[function.index()];
            }
        }
    });
}

fn add_function(
    module: &mut Module,
    faulty: Faulty,
    [ty, result]: [Handle<Type>; 2],
) -> Handle<Function> {
    let mut body = FunctionBuilder::default();
    let argument = FunctionArgument { name: None, ty, binding: None };
    let x = body.argument(argument.clone());
    let [zero, half] = [0.0, 0.5].map(|number| {
        let value = body.add(Expression::Literal(Literal::F64(number)));
        match module.types[ty].inner {
            TypeInner::Vector { size, .. } => body.add(Expression::Splat { size, value }),
            _ => value,
        }
    });
    let value = match faulty {
        Faulty::Trunc => neighbours(&mut body, x, zero)[0],
        Faulty::ToInteger(target) => {
            let [expr, _] = neighbours(&mut body, x, zero);
            body.add(Expression::As { expr, target })
        }
        Faulty::Remainder => {
            let divisor = body.argument(argument);
            let quotient = body.binary(x, Op::Divide, divisor);
            let [times, _] = neighbours(&mut body, quotient, zero);
            let multiple = body.binary(divisor, Op::Multiply, times);
            body.binary(x, Op::Subtract, multiple)
        }
        Faulty::Round => {
            let [inward, outward] = neighbours(&mut body, x, zero);
            let halved = body.binary(inward, Op::Multiply, half);
            let pairs = body.math(Math::Floor, halved);
            let is_even = body.binary(pairs, Op::Equal, halved);
            let rest = body.binary(x, Op::Subtract, inward);
            let gap = body.math(Math::Abs, rest);
            let [is_near, is_tie] = [Op::Less, Op::Equal].map(|op| body.binary(gap, op, half));
            let [even, nearest] = [is_even, is_near].map(|is| body.select(is, inward, outward));
            body.select(is_tie, even, nearest)
        }
    };
    body.0.body.push(Statement::Return { value: Some(value) }, NOWHERE);
    body.0.result = Some(FunctionResult { ty: result, binding: None });
    module.functions.append(body.0, NOWHERE)
}

/// The whole numbers next to `x`: toward zero, and away from it.
fn neighbours(body: &mut FunctionBuilder, x: Value, zero: Value) -> [Value; 2] {
    let [below, above] = [Math::Floor, Math::Ceil].map(|fun| body.math(fun, x));
    let is_negative = body.binary(x, Op::Less, zero);
    [body.select(is_negative, above, below), body.select(is_negative, below, above)]
}
