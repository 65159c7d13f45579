//! Calls, of the program's own functions or else of built-in ones.

use atomlane_core::{Error, Result};

use super::function::Prototype;
use super::value::{Value, space_of};
use super::{refusal, unknown};
use crate::parse::constant::promoted;
use crate::parse::{Parser, Symbol, Type, TypeKind};
use crate::token::Token;
use crate::tree::{Expr, FunctionId, StatementKind};

/// What looks like a call and is left out, whose arguments are not all expressions.
const TAKING_TYPES: [&str; 4] =
    ["_Generic", "__builtin_astype", "__builtin_convertvector", "__builtin_offsetof"];

/// A call, with arguments that have been read.
pub(super) struct Call<'a> {
    pub name: Token<'a>,
    pub args: Vec<Value<'a>>,
}

/// How far an argument is from a parameter, in C++'s ranks. `None` if it cannot be passed.
fn distance(arg: &Value, param: &Type) -> Option<u8> {
    match (arg.of.kind, param.kind) {
        (TypeKind::Pointer(own), TypeKind::Pointer(wanted))
            if space_of(own) == space_of(wanted) =>
        {
            let adds_const = own.qualifiers.constant != wanted.qualifiers.constant;
            if own.is_like(wanted) { Some(adds_const.into()) } else { Some(3) }
        }
        (_, TypeKind::Pointer(_)) => arg.is_null().then_some(3),
        _ if arg.of.is_like(param) => Some(0),
        (_, TypeKind::Numbers(_, 2..)) => arg.of.scalar().map(|_| 4),
        _ => {
            let (own, wanted) = (arg.of.scalar()?, param.scalar()?);
            let widens = !own.is_integer() && !wanted.is_integer() && own.size() < wanted.size();
            Some(if promoted(own) == wanted || widens { 2 } else { 3 })
        }
    }
}

impl<'a> Parser<'a> {
    /// Reads a call, after its `(`.
    pub fn call(&mut self, name: Token<'a>) -> Result<Value<'a>> {
        let name_index = self.next - 2;
        let is_own = match self.symbols.get(name.text) {
            Some(Symbol::Function(_)) => true,
            Some(_) => return Err(name.at.error(format!("`{}` is not a function", name.text))),
            None => false,
        };
        if !is_own && TAKING_TYPES.contains(&name.text) {
            return Err(unknown(name.text, name.at));
        }
        let args = match self.list(")") {
            // Name the function, and not the first of its arguments that is left out too.
            Err(error) if super::is_refusal(&error) && name.text.contains("_image") && !is_own => {
                return Err(unknown(name.text, name.at));
            }
            args => args?,
        };
        let call = Call { name, args };
        if name.text == "printf" && !is_own {
            return self.printf(call);
        } else if !is_own && let Some(value) = self.image_function(&call) {
            return Ok(value);
        }
        let types = || call.args.iter().map(|arg| arg.of);
        let exact = self.overloads(name.text).find(|&index| self.takes(index, types()));
        let plain = || {
            let only = self.overloads(name.text).next();
            only.filter(|&index| !self.out.prototypes[index].declared.attributes.overloadable)
        };
        if let Some(index) = exact.or_else(plain) {
            return self.call_own(index, &call);
        }
        match self.built_in(&call) {
            Ok(Some(value)) => {
                self.note_built_in(name_index, &call);
                Ok(value)
            }
            Ok(None) if !is_own => Err(unknown(name.text, name.at)),
            Err(error) if !is_own => Err(error),
            _ => self.call_own(self.best_overload(&call)?, &call),
        }
    }

    /// The overload that no other is better than for any argument.
    fn best_overload(&self, call: &Call) -> Result<usize> {
        let distances = |index: usize| {
            let params = self.out.prototypes[index].params;
            let each = call.args.iter().zip(params).map(|(arg, param)| distance(arg, &param.of));
            let each = each.collect::<Option<Vec<_>>>().filter(|_| params.len() == call.args.len());
            Some((index, each?))
        };
        let viable: Vec<_> = self.overloads(call.name.text).filter_map(distances).collect();
        let mut best = viable.iter().filter(|(_, own)| {
            viable.iter().all(|(_, other)| own.iter().zip(other).all(|(own, other)| own <= other))
        });
        match (best.next(), best.next()) {
            (Some(&(index, _)), None) => Ok(index),
            _ if viable.is_empty() => Err(self.no_overload(call)),
            _ => {
                let what = format!("a call that suits several overloads of `{}`", call.name.text);
                Err(refusal(&what, call.name.at))
            }
        }
    }

    fn call_own(&mut self, index: usize, call: &Call<'a>) -> Result<Value<'a>> {
        let (Prototype { result, params, .. }, at) = (self.out.prototypes[index], call.name.at);
        if let Some(refusal) = &self.out.program.functions[index].refusal {
            return Err(refusal.clone());
        }
        let types: Vec<_> = params.iter().map(|param| param.of).collect();
        let (callee, args) = (FunctionId(index), self.arguments(call, &types)?);
        let statement = |result| StatementKind::Call { callee, args, result };
        if let TypeKind::Void = result.kind {
            self.emit(at, statement(None));
            return Ok(Value::void(at));
        }
        let ty = self.lower(&result, at)?;
        Ok(Value::new(result, self.emit_giving(ty, at, statement), at))
    }

    /// The call's arguments, converted to `types`.
    pub(super) fn arguments(&mut self, call: &Call<'a>, types: &[Type<'a>]) -> Result<Vec<Expr>> {
        call.expect(types.len())?;
        call.args.iter().zip(types).map(|(arg, of)| self.convert(arg.clone(), *of)).collect()
    }

    /// As [`arguments`](Self::arguments), for a fixed number of them.
    pub(super) fn converted<const N: usize>(
        &mut self,
        call: &Call<'a>,
        types: [Type<'a>; N],
    ) -> Result<[Expr; N]> {
        self.arguments(call, &types)?.try_into().map_err(|_| self.no_overload(call))
    }

    pub(super) fn no_overload(&self, call: &Call) -> Error {
        let types: Vec<_> = call.args.iter().map(|arg| self.describe(&arg.of)).collect();
        call.name.at.error(format!("`{}` does not take ({})", call.name.text, types.join(", ")))
    }
}

impl Call<'_> {
    pub fn expect(&self, wanted: usize) -> Result<()> {
        let (name, given) = (self.name.text, self.args.len());
        if given != wanted {
            let message = format!("`{name}` takes {wanted} arguments, but was given {given}");
            return Err(self.name.at.error(message));
        }
        Ok(())
    }
}
