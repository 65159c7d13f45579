//! Works out the bytes of `constant` variables.

use atomlane_core::Number;

use super::build;
use super::initialiser::Part;
use crate::parse::Parser;
use crate::tree::{Constant, Expr, ExprKind, Place, PlaceKind, StaticId, Type};

/// A constant that a pointer leads into, or `None` for address 0, and an offset from it.
type Address = (Option<StaticId>, i128);

/// Puts `value` in `whole` at `offset`.
fn overwrite(whole: &mut Constant, offset: usize, value: Constant) {
    let range = offset..offset + value.bytes.len();
    if whole.pointers.last().is_some_and(|&(last, _)| last >= offset) {
        whole.pointers.retain(|(at, _)| !range.contains(at));
    }
    let after = whole.pointers.partition_point(|&(at, _)| at < offset);
    let pointers = value.pointers.into_iter().map(|(at, target)| (offset + at, target));
    whole.pointers.splice(after..after, pointers);
    whole.bytes[range].copy_from_slice(&value.bytes);
}

impl Parser<'_> {
    /// The object of type `ty` with these parts, if they are all constant.
    pub(super) fn evaluate_parts(&self, ty: &Type, parts: &[Part]) -> Option<Constant> {
        let mut whole = Constant { bytes: vec![0; ty.size()], pointers: Vec::new() };
        for part in parts {
            let (_, offset) = part.path.iter().try_fold((ty, 0), |(ty, at), &index| match ty {
                Type::Record(record) => {
                    Some((&record.fields[index].ty, at + record.fields[index].offset))
                }
                Type::Array(element, _) => Some((&**element, at + index * element.size())),
                _ => None,
            })?;
            let value = self.evaluate(&part.value).filter(|_| part.before.is_empty())?;
            overwrite(&mut whole, offset, value);
        }
        Some(whole)
    }

    /// The string that a pointer leads to, if that is constant.
    pub(super) fn evaluate_text(&self, pointer: &Expr) -> Option<String> {
        let (target, offset) = self.evaluate_pointer(pointer)?;
        let all = &self.out.program.statics[target?.0].value.as_ref()?.bytes;
        let text = std::ffi::CStr::from_bytes_until_nul(all.get(usize::try_from(offset).ok()?..)?);
        Some(text.ok()?.to_string_lossy().into_owned())
    }

    fn evaluate(&self, expr: &Expr) -> Option<Constant> {
        let mut value = Constant::default();
        match (&expr.kind, &expr.ty) {
            (ExprKind::Zero, _) => {}
            (ExprKind::Bitcast(inner), _) => return self.evaluate(inner),
            (ExprKind::Load(place), _) => {
                let (target, offset) = self.evaluate_place(place)?;
                let whole = self.out.program.statics[target?.0].value.as_ref()?;
                let start = usize::try_from(offset).ok()?;
                let range = start..start.checked_add(place.ty.size())?;
                let inside = whole.pointers.iter().filter(|(at, _)| range.contains(at));
                value.pointers = inside.map(|&(at, target)| (at - start, target)).collect();
                value.bytes = whole.bytes.get(range)?.to_vec();
            }
            (_, Type::Pointer(_)) => {
                let (target, offset) = self.evaluate_pointer(expr)?;
                value.bytes.extend((offset as u64).to_le_bytes());
                value.pointers.extend(target.map(|target| (0, target)));
            }
            (_, ty) => {
                let scalar = build::lane_type(ty);
                for lane in self.evaluate_lanes(expr)? {
                    value.bytes.extend(&scalar.encode(lane.literal()?)?[..scalar.size()]);
                }
            }
        }
        value.bytes.resize(expr.ty.size(), 0);
        Some(value)
    }

    /// An expression for each lane, which is a literal if the lane is known.
    fn evaluate_lanes(&self, expr: &Expr) -> Option<Vec<Expr>> {
        let (scalar, width) = (build::lane_type(&expr.ty), usize::from(expr.ty.width()));
        let lanes = |expr| self.evaluate_lanes(expr).map(Vec::into_iter);
        Some(match &expr.kind {
            ExprKind::Literal(_) => vec![expr.clone()],
            ExprKind::Zero | ExprKind::Bitcast(_) | ExprKind::Load(_) => {
                let value = self.evaluate(expr).filter(|value| value.pointers.is_empty())?;
                let each = value.bytes.chunks(scalar.size()).take(width);
                each.map(|bytes| build::literal(&scalar.into(), scalar.decode(bytes))).collect()
            }
            ExprKind::Splat(lane) => vec![lanes(lane)?.next()?; width],
            ExprKind::Compose(parts) => parts
                .iter()
                .map(|part| self.evaluate_lanes(part))
                .collect::<Option<Vec<_>>>()?
                .concat(),
            ExprKind::Swizzle(vector, picked) => {
                let all = self.evaluate_lanes(vector)?;
                picked.iter().map(|&lane| all[usize::from(lane)].clone()).collect()
            }
            ExprKind::Convert { value, rounding, saturate } => lanes(value)?
                .map(|a| build::convert_with(a, scalar, *rounding, *saturate))
                .collect(),
            ExprKind::Unary(operator, value) if expr.ty != Type::Bool => {
                lanes(value)?.map(|a| build::unary(*operator, a)).collect()
            }
            ExprKind::Binary(operator, left, right) => {
                let pairs = lanes(left)?.zip(lanes(right)?);
                pairs.map(|(a, b)| build::binary(*operator, a, b)).collect()
            }
            ExprKind::MulAdd(three) => {
                use crate::tree::Binary::{Add, Multiply};
                let triples = lanes(&three[0])?.zip(lanes(&three[1])?).zip(lanes(&three[2])?);
                let sum = |((a, b), c)| build::binary(Add, build::binary(Multiply, a, b), c);
                triples.map(sum).collect()
            }
            _ => return None,
        })
    }

    fn evaluate_offset(&self, from: Address, index: &Expr, step: usize) -> Option<Address> {
        let Number::Integer(index) = self.evaluate_lanes(index)?[0].literal()? else { return None };
        Some((from.0, from.1.checked_add(index.checked_mul(step as i128)?)?))
    }

    pub(super) fn evaluate_pointer(&self, pointer: &Expr) -> Option<Address> {
        match &pointer.kind {
            ExprKind::Zero => Some((None, 0)),
            ExprKind::Address(place) => self.evaluate_place(place),
            ExprKind::Convert { value, .. } => self.evaluate_pointer(value),
            ExprKind::Offset { pointer, index, element } => {
                self.evaluate_offset(self.evaluate_pointer(pointer)?, index, element.size())
            }
            ExprKind::Load(_) if matches!(pointer.ty, Type::Pointer(_)) => {
                let Constant { bytes, pointers } = self.evaluate(pointer)?;
                let offset = i64::from_le_bytes(bytes.try_into().ok()?);
                Some((pointers.first().map(|&(_, target)| target), offset.into()))
            }
            _ => None,
        }
    }

    fn evaluate_place(&self, place: &Place) -> Option<Address> {
        match &place.kind {
            PlaceKind::Static(id) => {
                self.out.program.statics[id.0].value.as_ref().map(|_| (Some(*id), 0))
            }
            PlaceKind::Deref(pointer) => self.evaluate_pointer(pointer),
            PlaceKind::Field(whole, index) => {
                let Type::Record(record) = &whole.ty else { return None };
                let (target, offset) = self.evaluate_place(whole)?;
                Some((target, offset.checked_add(record.fields[*index].offset as i128)?))
            }
            PlaceKind::Element(whole, index) => {
                self.evaluate_offset(self.evaluate_place(whole)?, index, place.ty.size())
            }
            PlaceKind::Variable(_) | PlaceKind::Run(_) => None,
        }
    }
}
