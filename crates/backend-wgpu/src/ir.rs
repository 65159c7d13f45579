//! Building and editing functions in naga's IR.

use std::collections::HashMap;

use naga::{
    BinaryOperator, Binding, Block, Expression, Function, FunctionArgument, Handle, Literal,
    MathFunction, Range, Span, Statement, Type,
};

pub const NOWHERE: Span = Span::UNDEFINED;

pub type Value = Handle<Expression>;

#[derive(Default)]
pub struct FunctionBuilder(pub Function);

impl FunctionBuilder {
    pub fn add(&mut self, expression: Expression) -> Value {
        let needs_emit = !expression.needs_pre_emit();
        let value = self.0.expressions.append(expression, NOWHERE);
        if needs_emit {
            self.0.body.push(emit(value), NOWHERE);
        }
        value
    }

    pub fn input(&mut self, binding: Binding, ty: Handle<Type>) -> Value {
        self.argument(FunctionArgument { name: None, ty, binding: Some(binding) })
    }

    pub fn argument(&mut self, argument: FunctionArgument) -> Value {
        self.0.arguments.push(argument);
        self.add(Expression::FunctionArgument(self.0.arguments.len() as u32 - 1))
    }

    pub fn vector(&mut self, ty: Handle<Type>, numbers: [u32; 3]) -> Value {
        let components = numbers.map(|number| self.add(Expression::Literal(Literal::U32(number))));
        self.add(Expression::Compose { ty, components: components.into() })
    }

    pub fn binary(&mut self, left: Value, op: BinaryOperator, right: Value) -> Value {
        self.add(Expression::Binary { op, left, right })
    }

    pub fn math(&mut self, fun: MathFunction, arg: Value) -> Value {
        self.add(Expression::Math { fun, arg, arg1: None, arg2: None, arg3: None })
    }

    pub fn select(&mut self, condition: Value, accept: Value, reject: Value) -> Value {
        self.add(Expression::Select { condition, accept, reject })
    }

    pub fn multiply_add(&mut self, left: Value, right: Value, plus: Value) -> Value {
        let product = self.binary(left, BinaryOperator::Multiply, right);
        self.binary(product, BinaryOperator::Add, plus)
    }
}

fn emit(value: Value) -> Statement {
    Statement::Emit(Range::new_from_bounds(value, value))
}

/// Puts another statement, or none, where each of these values is emitted.
pub fn replace_emits(body: &mut Block, mut instead: HashMap<Value, Option<Statement>>) {
    if instead.is_empty() {
        return;
    }
    edit_blocks(body, &mut |block| {
        for (statement, _) in std::mem::take(block).span_into_iter() {
            match statement {
                Statement::Emit(values) => values
                    .filter_map(|value| instead.remove(&value).unwrap_or(Some(emit(value))))
                    .for_each(|own| block.push(own, NOWHERE)),
                other => block.push(other, NOWHERE),
            }
        }
    });
}

/// Edits a block, and then each block inside it.
pub fn edit_blocks(block: &mut Block, edit: &mut impl FnMut(&mut Block)) {
    edit(block);
    for statement in block.iter_mut() {
        let nested = match statement {
            Statement::Block(body) => vec![body],
            Statement::If { accept, reject, .. } => vec![accept, reject],
            Statement::Loop { body, continuing, .. } => vec![body, continuing],
            Statement::Switch { cases, .. } => {
                cases.iter_mut().map(|case| &mut case.body).collect()
            }
            _ => Vec::new(),
        };
        nested.into_iter().for_each(|body| edit_blocks(body, edit));
    }
}
