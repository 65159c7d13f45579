//! Assignments, `++` and `--`.

use atomlane_core::{Result, Scalar};

use super::sequence::Apart;
use super::value::{Category, Value};
use super::{Operand, access, build};
use crate::parse::{Parser, Type, TypeKind};
use crate::tree::{Expr, StatementKind};

impl<'a> Parser<'a> {
    /// `target operator= value`, where the operator may be empty and the value has been read.
    pub fn assign(
        &mut self,
        (finding, target): Apart<'a>,
        operator: &str,
        (before, value): Apart<'a>,
        operands: [Option<Operand>; 2],
    ) -> Result<Value<'a>> {
        self.check_writable(&target)?;
        let (of, at) = (Type::from(target.of.kind), target.at);
        let mut both = [target, value];
        // clang finds the target last, unless it is a struct.
        if matches!(of.kind, TypeKind::Record(_)) {
            self.paste(finding);
            self.paste_after(&mut both[..1], before);
        } else {
            self.paste(before);
            self.paste_after(&mut both[1..], finding);
        }
        let [target, mut value] = both;
        if !operator.is_empty() {
            let old = self.read(target.clone())?;
            value = self.binary(old, operator, value)?;
            self.note_operator(operands, &value);
        }
        let new = self.convert(value, of)?;
        let new = self.settled(new, at);
        self.store(target, new.clone());
        Ok(Value::new(of, new, at))
    }

    /// `++` or `--`, before or `after` its operand.
    pub fn increment(
        &mut self,
        target: Value<'a>,
        operator: &str,
        after: bool,
    ) -> Result<Value<'a>> {
        let (of, at) = (Type::from(target.of.kind), target.at);
        let one = Value::integer(1, Scalar::I32, at);
        if !after {
            let (target, one) = ((Vec::new(), target), (Vec::new(), one));
            return self.assign(target, &operator[1..], one, [None, None]);
        }
        self.check_writable(&target)?;
        let old = self.read(target.clone())?.expr()?;
        let old = Value::new(of, self.settled(old, at), at);
        let new = self.binary(old.clone(), &operator[1..], one)?;
        let new = self.convert(new, of)?;
        self.store(target, new);
        Ok(old)
    }

    pub(super) fn check_writable(&self, target: &Value) -> Result<()> {
        let message = match &*target.kind {
            _ if target.of.qualifiers.is_read_only() => {
                "cannot assign to something that is `const` or `constant`"
            }
            Category::Lanes(_, lanes)
                if (1..lanes.len()).any(|n| lanes[..n].contains(&lanes[n])) =>
            {
                "cannot assign to a swizzle that repeats a component"
            }
            Category::Object(_) | Category::Lanes(..)
                if !matches!(target.of.kind, TypeKind::Array(..)) =>
            {
                return Ok(());
            }
            _ => "this cannot be assigned to",
        };
        Err(target.at.error(message))
    }

    /// Stores in a target that is writable. For lanes, the value must not read the target.
    pub(super) fn store(&mut self, target: Value<'a>, value: Expr) {
        match *target.kind {
            Category::Object(place) => self.emit(target.at, StatementKind::Assign(place, value)),
            Category::Lanes(mut vector, lanes) => {
                self.pin(&mut vector);
                for (from, to) in (0..).zip(lanes).filter(|&(_, to)| to < vector.ty.width()) {
                    let lane = access::part(vector.clone(), to.into());
                    let value = build::swizzle(value.clone(), &[from]);
                    self.emit(target.at, StatementKind::Assign(lane, value));
                }
            }
            _ => {}
        }
    }
}
