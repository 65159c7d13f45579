//! Functions, and which of them are refused.

use atomlane_core::{Error, Result};
use hashbrown::HashMap;

use super::is_refusal;
use super::switch::Switch;
use crate::limits::OVERLOADS;
use crate::parse::{Declared, Parser, Specifiers, Symbol, Type, TypeKind};
use crate::token::Position;
use crate::tree::{self, Block, FunctionId, Label};

/// What a call must know about a function.
#[derive(Clone, Copy)]
pub(super) struct Prototype<'a> {
    pub declared: Declared<'a>,
    pub result: Type<'a>,
    pub params: &'a [Declared<'a>],
    is_kernel: bool,
    is_defined: bool,
    /// The one before it with the same name, if it is overloadable.
    overloads: Option<usize>,
}

#[derive(Default)]
pub(super) struct Body<'a> {
    /// The function's result type. It is `None` outside a function.
    pub result: Option<Type<'a>>,
    pub is_kernel: bool,
    pub variables: Vec<tree::Variable>,
    /// The statements so far of the innermost block.
    pub block: Block,
    /// The user's labels, each with the place of a `goto` if it has not been seen yet.
    pub labels: HashMap<&'a str, (Label, Option<Position<'a>>)>,
    pub label_count: usize,
    pub switch: Option<Switch>,
    pub can_break: bool,
    pub can_continue: bool,
    /// Whether the initialiser of a `constant` variable is being read.
    pub in_constant: bool,
}

impl Body<'_> {
    pub fn new_label(&mut self) -> Label {
        self.label_count += 1;
        Label(self.label_count - 1)
    }
}

impl<'a> Parser<'a> {
    pub(super) fn in_function(&self) -> bool {
        self.out.body.result.is_some()
    }

    /// The indexes of the functions that `name` can mean.
    pub(super) fn overloads(&self, name: &str) -> impl Iterator<Item = usize> {
        let last = match self.symbols.get(name) {
            Some(Symbol::Function(index)) => Some(index),
            _ => None,
        };
        std::iter::successors(last, |&index| self.out.prototypes[index].overloads)
    }

    pub(super) fn takes(
        &self,
        function: usize,
        types: impl ExactSizeIterator<Item = Type<'a>>,
    ) -> bool {
        let space = |of: &Type| of.target().map(|target| target.innermost().qualifiers.space);
        let params = self.out.prototypes[function].params;
        let is_overloaded = self.out.prototypes[function].declared.attributes.overloadable;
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
        let TypeKind::Function(&result, params) = declared.of.kind else {
            return Err(at.error(format!("`{name}` is not a function")));
        };
        let same = self.overloads(name).find(|&index| {
            self.takes(index, params.iter().map(|param| param.of))
                && self.out.prototypes[index].result.is_like(&result)
        });
        if let Some(index) = same {
            self.out.prototypes[index].is_kernel |= specifiers.kernel;
            let group_size = &mut self.out.program.functions[index].group_size;
            *group_size = attributes.group_size.or(*group_size);
            return Ok(index);
        }
        let overloads = self.overloads(name).next().filter(|_| attributes.overloadable);
        if overloads.is_none() && self.symbols.get_here(name).is_some() {
            return Err(at.error(format!("`{name}` was declared before with another type")));
        } else if self.overloads(name).count() == OVERLOADS {
            return Err(at.limit("the number of a function's overloads", OVERLOADS));
        }
        let (index, declared, is_kernel) =
            (self.out.prototypes.len(), *declared, specifiers.kernel);
        let prototype =
            Prototype { declared, result, params, is_kernel, is_defined: false, overloads };
        let function = tree::Function {
            name: name.to_owned(),
            at: self.locate(at),
            result: tree::Type::Void,
            param_count: 0,
            variables: Vec::new(),
            body: Block::new(),
            group_size: attributes.group_size,
            refusal: None,
        };
        self.out.prototypes.push(prototype);
        self.out.program.functions.push(function);
        self.symbols.insert(name, Symbol::Function(index));
        Ok(index)
    }

    pub(super) fn define_function(&mut self, index: usize, declared: &Declared<'a>) -> Result<()> {
        let prototype = &mut self.out.prototypes[index];
        if std::mem::replace(&mut prototype.is_defined, true) {
            return Err(declared.at.error(format!("`{}` is defined twice", declared.name)));
        } else if prototype.is_kernel && !matches!(prototype.result.kind, TypeKind::Void) {
            return Err(declared.at.error("a kernel must return `void`"));
        }
        if let TypeKind::Function(_, params) = declared.of.kind {
            prototype.params = params;
        }
        let Prototype { result, params, is_kernel, .. } = *prototype;
        self.out.program.kernels.extend(is_kernel.then_some(FunctionId(index)));
        self.out.body = Body { result: Some(result), is_kernel, ..Body::default() };
        let (start, unfused, at) = (self.next, self.out.unfused, self.locate(declared.at));
        let outcome = self.scoped(|parser| {
            let result = parser.lower(&result, declared.at)?;
            for param in params {
                let variable = parser.private_variable(param)?;
                parser.bind(param, variable)?;
            }
            parser.compound_statement()?;
            parser.check_labels().map(|()| result)
        });
        let is_surveying = self.is_surveying();
        let (body, function) =
            (std::mem::take(&mut self.out.body), &mut self.out.program.functions[index]);
        function.at = at;
        match outcome {
            Ok(result) => {
                (function.result, function.param_count) = (result, params.len());
                (function.variables, function.body) = (body.variables, body.block);
                Ok(())
            }
            Err(error) if is_refusal(&error) || is_surveying => {
                // A survey goes on in its callers.
                function.refusal = (!is_surveying).then_some(error);
                (self.next, self.out.unfused) = (start, unfused);
                self.skip()
            }
            Err(error) => Err(error),
        }
    }

    fn check_labels(&self) -> Result<()> {
        let missing = self
            .out
            .body
            .labels
            .iter()
            .filter_map(|(name, (label, at))| Some((label, name, (*at)?)));
        match missing.min_by_key(|&(label, ..)| label) {
            Some((_, name, at)) => Err(at.error(format!("the label `{name}` is not defined"))),
            None => Ok(()),
        }
    }

    /// Checks the calls that kernels reach, and hands refusals on from callees to their callers.
    pub(super) fn check_calls(&mut self) -> Result<()> {
        let program = &mut self.out.program;
        let mut is_checked = vec![false; program.functions.len()];
        for caller in program.reached(&program.kernels) {
            for (callee, at) in program.functions[caller.0].calls() {
                let tree::Function { name, refusal, .. } = &program.functions[callee.0];
                let mistake =
                    |what| Error::syntax(program.locate(at), format!("`{name}` is {what}"));
                if !self.out.prototypes[callee.0].is_defined {
                    return Err(mistake("called but never defined"));
                } else if !is_checked[callee.0] {
                    return Err(mistake("recursive, which OpenCL C forbids"));
                } else if let Some(refusal) = refusal.clone() {
                    let caller = &mut program.functions[caller.0];
                    caller.refusal.get_or_insert(refusal);
                    caller.body.clear();
                }
            }
            is_checked[caller.0] = true;
        }
        Ok(())
    }
}
