//! Functions, and what each needs of a launch.

use atomlane_core::{Result, Scalar};

use super::formula::Formula;
use super::hoist::Mark;
use super::value::Value;
use crate::limits::OVERLOADS;
use crate::parse::{Declared, Layout, Parser, Shape, Specifiers, Symbol, Type};
use crate::token::Position;

pub(super) struct Function<'a> {
    pub declared: Declared<'a>,
    pub result: Type<'a>,
    pub params: &'a [Declared<'a>],
    pub code: &'a str,
    pub is_kernel: bool,
    /// The one before it with the same name, if it is overloadable.
    pub overloads: Option<usize>,
    pub body: Option<Body<'a>>,
}

#[derive(Default)]
pub(crate) struct Body<'a> {
    /// The variables that are in scope, by index.
    pub in_scope: Vec<usize>,
    /// The function's result type. It is `None` outside a function.
    pub(super) result: Option<Type<'a>>,
    pub(super) is_kernel: bool,
    /// Its parameters, then its other private variables.
    pub(super) variables: Vec<Private<'a>>,
    /// The declarations of its `local` variables.
    pub(super) locals: String,
    pub(super) text: String,
    /// The file that the last line marker in the text named.
    pub(super) file: &'a str,
    pub(super) calls: Vec<(usize, Position<'a>)>,
    pub(super) marks: Vec<Mark<'a>>,
    /// How many barriers, and calls that lead to one, have been made statements.
    pub(super) hoisted: usize,
    pub(super) has_labels: bool,
    pub(super) needs: Needs,
    /// The type that the innermost `switch` compares.
    pub(super) switched: Option<Scalar>,
    /// Whether a block inside an expression is being read.
    pub(super) in_expression: bool,
    /// Whether the initialiser of a `constant` variable is being read.
    pub(super) in_constant: bool,
}

impl Function<'_> {
    pub fn waits(&self) -> bool {
        self.body.as_ref().is_some_and(|body| body.needs.waits)
    }
}

pub(super) struct Private<'a> {
    pub of: Type<'a>,
    pub code: &'a str,
    pub layout: Layout,
    pub addressed: bool,
    /// Its initialiser, if that has a formula.
    pub start: Option<Value<'a>>,
    /// How many assignments to it there are.
    pub writes: usize,
    /// The formula of the assignment that is a step of the `for` which declares it.
    pub step: Option<Formula>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    pub local_bytes: usize,
    /// Where its last `local` variable ends in the host's group memory.
    pub local_end: usize,
    pub private_bytes: usize,
    pub sees_groups: bool,
    /// Whether it has a barrier, or calls a function that is known to lead to one.
    pub waits: bool,
}

impl<'a> Parser<'a> {
    /// The indexes of the functions that `name` can mean.
    pub(super) fn overloads(&self, name: &str) -> impl Iterator<Item = usize> {
        let last = match self.symbols.get(name) {
            Some(Symbol::Function(index)) => Some(index),
            _ => None,
        };
        std::iter::successors(last, |&index| self.out.functions[index].overloads)
    }

    pub(super) fn takes(
        &self,
        function: usize,
        types: impl ExactSizeIterator<Item = Type<'a>>,
    ) -> bool {
        let space = |of: &Type| of.target().map(|target| target.innermost().qualifiers.space);
        let params = self.out.functions[function].params;
        let is_overloaded = self.out.functions[function].declared.attributes.overloadable;
        params.len() == types.len()
            && params.iter().zip(types).all(|(param, of)| {
                param.of.is_like(&of) && (!is_overloaded || space(&param.of) == space(&of))
            })
    }

    pub(super) fn declare_function(
        &mut self,
        declared: &Declared<'a>,
        specifiers: &Specifiers,
    ) -> Result<usize> {
        let Declared { name, at, attributes, .. } = *declared;
        let Shape::Function(&result, params) = declared.of.shape else {
            return Err(at.error(format!("`{name}` is not a function")));
        };
        let same = self.overloads(name).find(|&index| {
            self.takes(index, params.iter().map(|param| param.of))
                && self.out.functions[index].result.is_like(&result)
        });
        if let Some(index) = same {
            let function = &mut self.out.functions[index];
            function.is_kernel |= specifiers.kernel;
            let group_size = &mut function.declared.attributes.group_size;
            *group_size = attributes.group_size.or(*group_size);
            return Ok(index);
        }
        let overloads = self.overloads(name).next().filter(|_| attributes.overloadable);
        if overloads.is_none() && self.symbols.get_here(name).is_some() {
            return Err(at.error(format!("`{name}` was declared before with another type")));
        } else if self.overloads(name).count() == OVERLOADS {
            return Err(at.limit("the number of a function's overloads", OVERLOADS));
        }
        let (index, code, is_kernel) =
            (self.out.functions.len(), self.unique(name), specifiers.kernel);
        let function = Function {
            declared: *declared,
            result,
            params,
            code,
            is_kernel,
            overloads,
            body: None,
        };
        self.out.functions.push(function);
        self.symbols.insert(name, Symbol::Function(index));
        Ok(index)
    }

    pub(super) fn define_function(&mut self, index: usize, declared: &Declared<'a>) -> Result<()> {
        let function = &mut self.out.functions[index];
        if function.body.is_some() {
            return Err(declared.at.error(format!("`{}` is defined twice", declared.name)));
        } else if function.is_kernel && !matches!(function.result.shape, Shape::Void) {
            return Err(declared.at.error("a kernel must return `void`"));
        }
        if let Shape::Function(_, params) = declared.of.shape {
            (function.params, function.declared.at) = (params, declared.at);
        }
        let Function { result, params, is_kernel, .. } = *function;
        self.out.body = Body { result: Some(result), is_kernel, ..Body::default() };
        self.scoped(|parser| {
            for param in params {
                let variable = parser.private_variable(param.name, param.of, None, param.at)?;
                parser.bind(param, variable)?;
            }
            parser.block()
        })?;
        self.out.functions[index].body = Some(std::mem::take(&mut self.out.body));
        Ok(())
    }

    /// The defined functions, each after all that it calls, whose needs are added to its own.
    pub(super) fn call_order(&mut self) -> Result<Vec<usize>> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            Never,
            Open,
            Done,
        }
        let functions = &mut self.out.functions;
        let (mut visits, mut order) = (vec![Visit::Never; functions.len()], Vec::new());
        // Each open function, and how many of its calls have been followed.
        let mut stack: Vec<_> =
            (0..functions.len()).filter(|&f| functions[f].is_kernel).map(|f| (f, 0)).collect();
        while let Some((index, followed)) = stack.pop() {
            let Some(body) =
                functions[index].body.as_ref().filter(|_| visits[index] != Visit::Done)
            else {
                continue;
            };
            visits[index] = Visit::Open;
            if let Some(&(callee, at)) = body.calls.get(followed) {
                let name = functions[callee].declared.name;
                if functions[callee].body.is_none() {
                    return Err(at.error(format!("`{name}` is called but never defined")));
                } else if visits[callee] == Visit::Open {
                    return Err(at.error(format!("`{name}` is recursive, which OpenCL C forbids")));
                }
                stack.extend([(index, followed + 1), (callee, 0)]);
                continue;
            }
            let mut needs = body.needs;
            for callee in
                body.calls.iter().filter_map(|&(callee, _)| functions[callee].body.as_ref())
            {
                // Calls may all be inlined, so their variables may all be on the stack at once.
                needs.private_bytes =
                    needs.private_bytes.saturating_add(callee.needs.private_bytes);
                needs.local_bytes = needs.local_bytes.saturating_add(callee.needs.local_bytes);
                needs.local_end = needs.local_end.max(callee.needs.local_end);
                needs.sees_groups |= callee.needs.sees_groups;
                needs.waits |= callee.needs.waits;
            }
            functions[index].body.iter_mut().for_each(|body| body.needs = needs);
            visits[index] = Visit::Done;
            order.push(index);
        }
        Ok(order)
    }
}
