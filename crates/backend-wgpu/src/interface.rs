//! An entry point's bindings, as a list of parameters.

use std::ops::Range;

use atomlane_core::{Element, Field, Param, ParamKind, Scalar, Signature};
use naga::valid::{GlobalUse, ModuleInfo};
use naga::{
    AddressSpace, ArraySize, GlobalVariable, Handle, Module, ScalarKind, StorageAccess, Type,
    TypeInner, VectorSize,
};

/// The parameters are the storages, and then the fields of each uniform.
#[derive(Clone)]
pub struct Interface {
    pub signature: Signature,
    pub storages: Vec<Storage>,
    pub uniforms: Vec<Uniform>,
    pub workgroup_bytes: u64,
}

#[derive(Clone)]
pub struct Storage {
    pub variable: Handle<GlobalVariable>,
    pub is_writable: bool,
    /// The shortest binding that wgpu takes for it, in bytes.
    pub least_bytes: usize,
    /// Whether it is all one array of any length.
    pub may_be_empty: bool,
    /// Whether the shader asks for that length.
    pub is_measured: bool,
}

#[derive(Clone)]
pub struct Uniform {
    pub variable: Handle<GlobalVariable>,
    pub bytes: usize,
    /// The bytes that each of its parameters fills.
    pub fields: Vec<Range<usize>>,
}

impl Interface {
    pub fn of(module: &Module, info: &ModuleInfo, entry: usize) -> Self {
        let (uses, entry) = (info.get_entry_point(entry), &module.entry_points[entry]);
        let mut used: Vec<_> = module
            .global_variables
            .iter()
            .filter(|&(handle, _)| !uses[handle].is_empty())
            .collect();
        used.sort_by_key(|(_, global)| {
            let place = global.binding.map(|at| (at.group, at.binding));
            (global.space == AddressSpace::Uniform || place.is_none(), place.is_none(), place)
        });

        let types = Types(module);
        let (mut params, mut storages, mut uniforms) = (Vec::new(), Vec::new(), Vec::new());
        let mut workgroup_bytes = 0;
        for (variable, global) in used {
            // A stripped SPIR-V module has no names.
            let mut add = |name: &Option<String>, kind| {
                let name = name.clone().filter(|name| !name.is_empty());
                params.push(Param { name: name.unwrap_or(format!("arg{}", params.len())), kind });
            };
            let bytes = types.size(global.ty);
            match (global.space, &module.types[global.ty].inner) {
                (AddressSpace::Handle, _) | (_, TypeInner::BindingArray { .. }) => {
                    add(
                        &global.name,
                        ParamKind::Opaque("texture, sampler or binding array".into()),
                    );
                }
                (AddressSpace::Storage { access }, _) => {
                    let writable = access != StorageAccess::LOAD;
                    let (element, may_be_empty) = types.stored(global.ty);
                    add(
                        &global.name,
                        ParamKind::Pointer {
                            element,
                            space: atomlane_core::AddressSpace::Global,
                            writable,
                        },
                    );
                    storages.push(Storage {
                        variable,
                        is_writable: writable,
                        least_bytes: bytes,
                        may_be_empty,
                        is_measured: uses[variable].contains(GlobalUse::QUERY),
                    });
                }
                (AddressSpace::Uniform | AddressSpace::Immediate, _) => {
                    let mut fields = Vec::new();
                    for (name, ty, offset) in types.fields(&global.name, global.ty) {
                        add(name, ParamKind::Value(types.element(ty)));
                        fields.push(offset..offset + types.size(ty));
                    }
                    uniforms.push(Uniform { variable, bytes, fields });
                }
                (AddressSpace::WorkGroup, _) => {
                    workgroup_bytes += (bytes as u64).next_multiple_of(16)
                }
                _ => {}
            }
        }
        let group_size = Some(entry.workgroup_size.map(|size| size as usize));
        let signature = Signature { name: entry.name.clone(), params, group_size };
        Self { signature, storages, uniforms, workgroup_bytes }
    }
}

#[derive(Clone, Copy)]
struct Types<'a>(&'a Module);

impl<'a> Types<'a> {
    /// An array of any length counts as one element.
    fn size(self, ty: Handle<Type>) -> usize {
        self.0.types[ty].inner.size(self.0.to_ctx()) as usize
    }

    /// SPIR-V wraps every binding in a struct, which is no part of what the user passes.
    fn unwrapped(self, ty: Handle<Type>) -> Handle<Type> {
        let TypeInner::Struct { members, .. } = &self.0.types[ty].inner else { return ty };
        match &members[..] {
            [only] if only.offset == 0 && only.name.is_none() => only.ty,
            _ => ty,
        }
    }

    /// The name, type and offset of each parameter that a uniform gives.
    fn fields(
        self,
        name: &'a Option<String>,
        ty: Handle<Type>,
    ) -> Vec<(&'a Option<String>, Handle<Type>, usize)> {
        let ty = self.unwrapped(ty);
        match &self.0.types[ty].inner {
            TypeInner::Struct { members, .. } => members
                .iter()
                .map(|member| (&member.name, member.ty, member.offset as usize))
                .collect(),
            _ => vec![(name, ty, 0)],
        }
    }

    /// The element of a storage buffer, and whether there can be any number of them.
    fn stored(self, ty: Handle<Type>) -> (Element, bool) {
        let (types, ty) = (&self.0.types, self.unwrapped(ty));
        let is_array = |ty: Handle<Type>| matches!(types[ty].inner, TypeInner::Array { .. });
        match types[ty].inner {
            TypeInner::Array { base, size, stride } => {
                let element = Some(self.element(base)).filter(|one| one.size() == stride as usize);
                let padded = || Element::opaque_struct("padded", stride as usize);
                (element.unwrap_or_else(padded), size == ArraySize::Dynamic)
            }
            TypeInner::Struct { ref members, .. } => match &members[..] {
                [only] if only.offset == 0 && is_array(only.ty) => self.stored(only.ty),
                // A header and then an array have no one element type.
                _ if types[ty].inner.is_dynamically_sized(types) => (Element::Void, false),
                _ => (self.element(ty), false),
            },
            _ => (self.element(ty), false),
        }
    }

    fn element(self, ty: Handle<Type>) -> Element {
        let (Type { name, inner }, size) = (&self.0.types[ty], self.size(ty));
        let numbers = match *inner {
            TypeInner::Vector { size, scalar } => scalar_of(scalar).map(|of| (of, size as u8)),
            // A matrix or an array is whatever `Element::of` makes of as many numbers.
            _ => self.leaf(ty).and_then(|scalar| {
                let is_width = |&width: &u8| usize::from(width) * scalar.size() == size;
                Some((scalar, [1, 2, 4, 8, 16].into_iter().find(is_width)?))
            }),
        };
        match numbers {
            Some((scalar, width)) => Element::Numbers { scalar, width },
            None => {
                let fields = self.members(ty, &mut { Field::MOST }).unwrap_or_default();
                Element::struct_of(name.clone().unwrap_or("struct".into()), size, fields)
            }
        }
    }

    /// The fields of a struct, unless they are more than `room` or hold arrays with gaps.
    fn members(self, ty: Handle<Type>, room: &mut usize) -> Option<Vec<Field>> {
        let TypeInner::Struct { members, .. } = &self.0.types[ty].inner else { return None };
        let fields = members.iter().enumerate().map(|(index, member)| {
            *room = room.checked_sub(1)?;
            let (mut ty, mut lengths) = (member.ty, Vec::new());
            while let TypeInner::Array { base, size: ArraySize::Constant(length), .. } =
                self.0.types[ty].inner
            {
                lengths.push(length.get() as usize);
                ty = base;
            }
            let element = match self.0.types[ty].inner {
                TypeInner::Struct { span, .. } => {
                    let name = self.0.types[ty].name.clone().unwrap_or("struct".into());
                    Element::struct_of(name, span as usize, self.members(ty, room)?)
                }
                TypeInner::Matrix { columns, rows, scalar } => {
                    lengths.push(columns as usize);
                    Element::Numbers { scalar: scalar_of(scalar)?, width: rows as u8 }
                }
                // Unlike OpenCL's, a vector of three leaves its fourth place to the next field.
                TypeInner::Vector { size: VectorSize::Tri, scalar } if lengths.is_empty() => {
                    lengths.push(3);
                    scalar_of(scalar)?.into()
                }
                TypeInner::Array { .. } => return None,
                _ => self.element(ty),
            };
            let name = member.name.clone().unwrap_or(format!("field{index}"));
            let field = Field { name, offset: member.offset as usize, element, lengths };
            (field.size() == self.size(member.ty)).then_some(field)
        });
        fields.collect()
    }

    /// The one type of number in a type that has no struct in it.
    fn leaf(self, ty: Handle<Type>) -> Option<Scalar> {
        match self.0.types[ty].inner {
            TypeInner::Array { base, .. } => self.leaf(base),
            TypeInner::Atomic(scalar) => scalar_of(scalar),
            ref other => scalar_of(other.scalar()?),
        }
    }
}

fn scalar_of(scalar: naga::Scalar) -> Option<Scalar> {
    let by_width = match scalar.kind {
        ScalarKind::Sint => [Scalar::I16, Scalar::I32, Scalar::I64],
        ScalarKind::Uint => [Scalar::U16, Scalar::U32, Scalar::U64],
        ScalarKind::Float => [Scalar::F16, Scalar::F32, Scalar::F64],
        _ => return None,
    };
    by_width.into_iter().find(|ours| ours.size() == usize::from(scalar.width))
}
