//! Types, literals and statics, which are defined at their first use.

use std::fmt::Write;

use atomlane_core::{Number, Scalar};
use hashbrown::HashMap;

use super::Module;
use crate::Dialect;
use crate::abi::ascii;
use crate::tree::{Constant, Record, Static, StaticId, Type};

pub(super) fn spell_scalar(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::I8 => "schar",
        Scalar::I64 => "slong",
        _ => scalar.name(),
    }
}

/// The type of one lane of a number, a vector or a `Bool`.
pub(super) fn spell_lane(ty: &Type) -> &'static str {
    ty.scalar().map_or("bool", spell_scalar)
}

pub(super) fn literal(number: Number, ty: &Type) -> String {
    let name = spell_lane(ty);
    match (number, ty.scalar()) {
        (Number::Integer(whole), None) => (whole != 0).to_string(),
        (Number::Integer(whole @ 0..), Some(Scalar::I32)) => whole.to_string(),
        (Number::Integer(whole), _) => format!("(({name}){}ull)", whole as u64),
        (Number::Float(float), Some(Scalar::F16)) => {
            format!("((half){})", half::f16::from_f64(float).to_bits())
        }
        (Number::Float(float), _) if float.is_finite() => format!("(({name}){float:e})"),
        (Number::Float(float), _) => {
            let sign = if float.is_sign_negative() && !float.is_nan() { '-' } else { '+' };
            format!("({sign}{}<{name}>)", if float.is_nan() { "not_a_number" } else { "infinity" })
        }
    }
}

/// What the field with this index is called.
pub(super) fn field_name(record: &Record, index: usize) -> String {
    format!("m{index}_{}", ascii(&record.fields[index].name))
}

/// Whether a record is only bytes to C++, so that its fields are found by their offsets.
pub(super) fn is_bytes(record: &Record) -> bool {
    record.is_packed || record.fields.iter().any(|field| field.ty.size() == 0)
}

impl Module<'_> {
    pub(super) fn spell(&mut self, ty: &Type) -> String {
        match ty {
            Type::Void => "void".into(),
            Type::Bool | Type::Numbers(_, 1) => spell_lane(ty).into(),
            Type::Numbers(scalar, width) => format!("Vector<{}, {width}>", spell_scalar(*scalar)),
            Type::Pointer(_) => "Pointer".into(),
            Type::Array(element, length) => {
                format!("Array<{}, {}>", self.spell(element), length.max(&1))
            }
            Type::Record(record) => {
                if self.records.insert(record.id) {
                    self.define_record(record);
                }
                format!("Record{}", record.id)
            }
        }
    }

    /// Padding is written out, so the layout owes nothing to C++'s rules.
    fn define_record(&mut self, record: &Record) {
        let (mut members, mut end) = (String::new(), 0);
        let fields = if is_bytes(record) { &[][..] } else { &record.fields };
        for (index, field) in fields.iter().enumerate() {
            if field.offset > end {
                _ = write!(members, "uchar before{index}[{}]; ", field.offset - end);
            }
            _ = write!(members, "{} {}; ", self.spell(&field.ty), field_name(record, index));
            end = if record.is_union { 0 } else { field.offset + field.ty.size() };
        }
        let Record { id, size, align, .. } = *record;
        let keyword = if record.is_union { "union" } else { "struct" };
        if size > end {
            // First, since C++ zeroes only the first member of a union.
            let rest = format!("uchar rest[{}]; ", size - end);
            members.insert_str(if record.is_union { 0 } else { members.len() }, &rest);
        }
        _ = writeln!(self.definitions, "{keyword} alignas({align}) Record{id} {{ {members}}};");
    }

    /// The object that a static is.
    pub(super) fn static_object(&mut self, id: StaticId) -> String {
        let Static { ty, align, value, .. } = &self.program.statics[id.0];
        let (ty, name) = (self.spell(ty), self.static_name(id));
        match (value, self.dialect) {
            (None, Dialect::Host) => {
                format!("(*({ty}*)(item.memory + {}))", self.local_offsets[id.0])
            }
            (None, Dialect::Cuda) => {
                if self.statics.insert(id) {
                    _ = writeln!(
                        self.definitions,
                        "static __shared__ __align__({align}) {ty} {name};"
                    );
                }
                name
            }
            (Some(_), _) => {
                self.define_constants(id);
                format!("(*({ty}*)&{name})")
            }
        }
    }

    fn static_name(&self, id: StaticId) -> String {
        format!("s{}_{}", id.0, ascii(&self.program.statics[id.0].name))
    }

    /// Defines a constant, after those that it points into, which all come before it.
    fn define_constants(&mut self, id: StaticId) {
        let (mut wanted, mut found) = (vec![id], Vec::new());
        while let Some(id) = wanted.pop() {
            if let Some(value) = &self.program.statics[id.0].value
                && self.statics.insert(id)
            {
                found.push((id, value));
                wanted.extend(value.pointers.iter().map(|&(_, target)| target));
            }
        }
        found.sort_by_key(|&(id, _)| id);
        found.into_iter().for_each(|(id, value)| self.define_constant(id, value));
    }

    fn define_constant(&mut self, id: StaticId, Constant { bytes, pointers }: &Constant) {
        let own = &self.program.statics[id.0];
        let word = if pointers.is_empty() { own.ty.align().min(4) } else { 8 };
        let ty = spell_scalar(
            [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64][word.ilog2() as usize],
        );
        let targets: HashMap<_, _> =
            pointers.iter().map(|&(at, target)| (at / word, target)).collect();
        let last = bytes.iter().rposition(|&byte| byte != 0).map(|at| at / word);
        let used = last.max(targets.keys().max().copied()).map_or(0, |last| last + 1);
        // Each pointer is a member, and so is each run of words that ends in one.
        let (mut members, mut values, mut run) = (String::new(), String::new(), 0);
        for (index, bytes) in bytes.chunks(word).take(used).enumerate() {
            let value = bytes.iter().rfold(0, |high: u64, &byte| high << 8 | u64::from(byte));
            let Some(&target) = targets.get(&index) else {
                _ = write!(values, "{value}u,");
                continue;
            };
            if index > run {
                _ = write!(members, "{ty} words{run}[{}]; ", index - run);
            }
            _ = write!(members, "const void* pointer{index}; ");
            _ = write!(values, "(const char*)&{} + {},", self.static_name(target), value as i64);
            run = index + 1;
        }
        // One more word keeps a pointer to its end from leading into the next constant.
        let rest = bytes.len().div_ceil(word) - run + 1;
        let (name, align) = (self.static_name(id), own.align.max(word));
        _ = writeln!(
            self.definitions,
            "struct alignas({align}) {name}_ {{ {members}{ty} rest[{rest}]; }};"
        );
        _ = writeln!(self.definitions, "CLC_CONSTANT const {name}_ {name} = {{{values}}};");
    }
}
