//! Calls, of the program's own functions or else of built-in ones.

use atomlane_core::{Error, Result};

use super::hoist::Action;
use super::value::Value;
use super::vector::codes;
use super::{refusal, unknown};
use crate::Dialect;
use crate::parse::{Parser, Symbol, Type};
use crate::token::Token;

/// A call of a built-in function, with arguments that have been read.
pub(super) struct Call<'a> {
    pub name: Token<'a>,
    pub args: Vec<Value<'a>>,
}

impl<'a> Parser<'a> {
    /// Reads a call, after its `(`.
    pub fn call(&mut self, name: Token<'a>) -> Result<Value<'a>> {
        let args = self.list(")")?;
        let is_own = match self.symbols.get(name.text) {
            Some(Symbol::Function(_)) => true,
            Some(_) => return Err(name.at.error(format!("`{}` is not a function", name.text))),
            None => false,
        };
        if name.text == "printf" && !is_own {
            return self.printf(name, args);
        }
        let args = args.into_iter().map(|arg| self.read(arg)).collect::<Result<_>>()?;
        let call = Call { name, args };
        let types = || call.args.iter().map(|arg| arg.of);
        let exact = self.overloads(name.text).find(|&index| self.takes(index, types()));
        let plain = || {
            let only = self.overloads(name.text).next();
            only.filter(|&index| !self.out.functions[index].declared.attributes.overloadable)
        };
        if let Some(index) = exact.or_else(plain) {
            return self.call_own(index, call);
        }
        match self.built_in(&call)? {
            Some(value) => Ok(Value { at: name.at, ..value }),
            None if !is_own => Err(unknown(name.text, name.at)),
            None => {
                let arity =
                    |&index: &usize| self.out.functions[index].params.len() == call.args.len();
                match self.overloads(name.text).filter(arity).collect::<Vec<_>>()[..] {
                    [only] => self.call_own(only, call),
                    _ => Err(refusal(
                        &format!("a call that matches no overload of `{}` exactly", name.text),
                        name.at,
                    )),
                }
            }
        }
    }

    fn call_own(&mut self, index: usize, call: Call<'a>) -> Result<Value<'a>> {
        let function = &self.out.functions[index];
        let (code, result, at) = (function.code, function.result, call.name.at);
        let waits = function.waits() || self.out.waiting.get(index) == Some(&true);
        self.out.called_early.extend(function.body.is_none().then_some(index));
        let types: Vec<_> = function.params.iter().map(|param| param.of).collect();
        let args = self.arguments(&call, &types)?;
        self.out.body.calls.push((index, at));
        self.out.body.needs.waits |= waits;
        let comma = if args.is_empty() { "" } else { ", " };
        let call = format!("{code}(item{comma}{})", codes(&args));
        if !waits || self.out.dialect != Some(Dialect::Host) {
            return Ok(Value::new(result, call, at));
        }
        let held = self.stand_in(result, at)?;
        self.mark(at, &held.set_to(&call), Action::Call { callee: index, args, result: held.name });
        Ok(held.value)
    }

    /// The call's arguments, converted to `types`.
    pub(super) fn arguments(
        &mut self,
        call: &Call<'a>,
        types: &[Type<'a>],
    ) -> Result<Vec<Value<'a>>> {
        call.expect(types.len())?;
        call.args.iter().zip(types).map(|(arg, of)| self.convert(arg.clone(), *of)).collect()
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
