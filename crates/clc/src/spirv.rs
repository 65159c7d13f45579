//! Reads signatures from a SPIR-V module in OpenCL's dialect.

use atomlane_core::{
    AddressSpace, Element, Error, Field, ImageAccess, Param, ParamKind, Result, Scalar, Signature,
};
use hashbrown::{HashMap, HashSet};
use spirv::{
    AddressingModel, Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute,
    MemoryModel, Op, StorageClass,
};

use crate::limits::NESTING;
use crate::parse::Layout;
use crate::parse::constant::integer;

const HEADER_WORDS: usize = 5;

/// The signature of each kernel in an OpenCL SPIR-V module. `name` is what errors call it.
///
/// SPIR-V's integers have no sign. It is taken from the type names that LLVM's translator can keep
/// in the module; without them an integer is described as signed.
pub fn spirv_signatures(name: &str, module: &[u8]) -> Result<Vec<Signature>> {
    Module::read(module).and_then(|module| module.signatures()).map_err(|reason| {
        Error::Invalid(format!("{name} is not an OpenCL SPIR-V module: {reason}"))
    })
}

type Id = u32;

#[derive(Clone)]
enum Type {
    /// Anything with a known size. An array has its elements' `Element`.
    Data(Element, Layout),
    Pointer(Option<StorageClass>, Id),
    /// An image, a sampler or the like.
    Handle(ParamKind),
}

#[derive(Default)]
struct Module {
    /// Known once the memory model has been read.
    pointer_bytes: Option<usize>,
    entries: Vec<(Id, String)>,
    group_sizes: HashMap<Id, [usize; 3]>,
    names: HashMap<Id, String>,
    /// The source's parameter types, by kernel.
    type_names: HashMap<String, Vec<String>>,
    marks: HashSet<(Id, Mark)>,
    constants: HashMap<Id, usize>,
    types: HashMap<Id, Type>,
    /// The lengths of each array type, the outermost first.
    lengths: HashMap<Id, Vec<usize>>,
    /// Each finished function's parameters, as id and type.
    functions: HashMap<Id, Vec<(Id, Id)>>,
    open_function: Option<(Id, Vec<(Id, Id)>)>,
    called: Vec<Id>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mark {
    Packed,
    ByValue,
    NoWrite,
    ZeroExtended,
}

impl Module {
    fn read(bytes: &[u8]) -> Result<Self, String> {
        let (chunks, spare) = bytes.as_chunks();
        let mut words: Vec<u32> = chunks.iter().map(|&word| u32::from_le_bytes(word)).collect();
        if words.first() == Some(&spirv::MAGIC_NUMBER.swap_bytes()) {
            words.iter_mut().for_each(|word| *word = word.swap_bytes());
        }
        if words.first() != Some(&spirv::MAGIC_NUMBER) {
            return Err("it does not start with SPIR-V's magic number".into());
        }
        let truncated = || "it is truncated".to_owned();
        let mut rest =
            words.get(HEADER_WORDS..).filter(|_| spare.is_empty()).ok_or_else(truncated)?;
        let mut module = Self::default();
        while let Some(first) = rest.first() {
            let (instruction, after) =
                rest.split_at_checked(*first as usize >> 16).ok_or_else(truncated)?;
            let [_, operands @ ..] = instruction else {
                return Err(format!(
                    "the instruction at word {} is empty",
                    words.len() - rest.len()
                ));
            };
            if let Some(op) = Op::from_u32(first & 0xffff) {
                module.instruction(op, operands)?;
            }
            rest = after;
        }
        let mut needed = module.entries.iter().map(|(id, _)| id).chain(&module.called);
        if module.pointer_bytes.is_none()
            || module.open_function.is_some()
            || !needed.all(|id| module.functions.contains_key(id))
        {
            return Err(truncated());
        }
        if module.entries.is_empty() {
            return Err("it has no kernel".into());
        }
        Ok(module)
    }

    fn instruction(&mut self, op: Op, operands: &[u32]) -> Result<(), String> {
        match (op, operands) {
            (Op::MemoryModel, &[addressing, model]) => {
                if model != MemoryModel::OpenCL as u32 {
                    return Err("it is in Vulkan's dialect, which only wgpu runs".into());
                }
                let is_narrow = addressing == AddressingModel::Physical32 as u32;
                self.pointer_bytes = Some(if is_narrow { 4 } else { 8 });
            }
            (Op::EntryPoint, &[model, id, ref name @ ..])
                if model == ExecutionModel::Kernel as u32 =>
            {
                self.entries.push((id, string(name)));
            }
            (Op::ExecutionMode, &[id, mode, x, y, z])
                if mode == ExecutionMode::LocalSize as u32 =>
            {
                self.group_sizes.insert(id, [x, y, z].map(|size| size as usize));
            }
            (Op::Name, &[id, ref name @ ..]) => _ = self.names.insert(id, string(name)),
            (Op::String, [_, text @ ..]) => {
                let text = string(text);
                if let Some((kernel, types)) =
                    text.strip_prefix("kernel_arg_type.").and_then(|rest| rest.split_once('.'))
                {
                    self.type_names
                        .insert(kernel.into(), types.split(',').map(Into::into).collect());
                }
            }
            (Op::Decorate, &[id, decoration, ref value @ ..]) => {
                self.marks.extend(mark(decoration, value).map(|mark| (id, mark)));
            }
            (Op::GroupDecorate, &[group, ref targets @ ..]) => {
                for mark in [Mark::Packed, Mark::ByValue, Mark::NoWrite, Mark::ZeroExtended] {
                    if self.marks.contains(&(group, mark)) {
                        self.marks.extend(targets.iter().map(|&id| (id, mark)));
                    }
                }
            }
            (Op::Constant, &[_, id, value] | &[_, id, value, 0]) => {
                self.constants.insert(id, value as usize);
            }
            (Op::Function, &[_, id, ..]) => self.open_function = Some((id, Vec::new())),
            (Op::FunctionParameter, &[of, id]) => {
                let (_, params) =
                    self.open_function.as_mut().ok_or("a parameter has no function")?;
                params.push((id, of));
            }
            (Op::FunctionEnd, _) => self.functions.extend(self.open_function.take()),
            (Op::FunctionCall, &[_, _, callee, ..]) => self.called.push(callee),
            (_, &[id, ref operands @ ..]) => {
                self.types.extend(self.declared_type(op, id, operands).map(|of| (id, of)));
                if let (Op::TypeArray, [of, length]) = (op, operands) {
                    let inner = self.lengths.get(of).into_iter().flatten().take(NESTING);
                    let lengths = self.constants.get(length).into_iter().chain(inner);
                    self.lengths.insert(id, lengths.copied().collect());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn declared_type(&self, op: Op, id: Id, operands: &[u32]) -> Option<Type> {
        let numbers = |scalar, width| {
            let element = Element::Numbers { scalar, width };
            let size = element.size();
            Type::Data(element, Layout { size, align: size })
        };
        let opaque = |name: &str| Type::Handle(ParamKind::Opaque(name.into()));
        Some(match (op, operands) {
            (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), _]) => {
                numbers(integer(bits as usize / 8, true), 1)
            }
            (Op::TypeFloat, [16]) => numbers(Scalar::F16, 1),
            (Op::TypeFloat, [32]) => numbers(Scalar::F32, 1),
            (Op::TypeFloat, [64]) => numbers(Scalar::F64, 1),
            (Op::TypeVector, &[of, width @ (2 | 3 | 4 | 8 | 16)]) => {
                numbers(self.data(of)?.0.scalar()?, width as u8)
            }
            (Op::TypeArray, &[of, length]) => {
                let Layout { size, align } = self.layout(of)?;
                let size = size.checked_mul(*self.constants.get(&length)?)?;
                let element = self.data(of).map_or(Element::Void, |data| data.0.clone());
                Type::Data(element, Layout { size, align })
            }
            (Op::TypeStruct, members) => {
                let mut whole = Layout { size: 0, align: 1 };
                // A module does not name them. A union looks like a struct of its largest field.
                let mut fields = Vec::new();
                for &member in members {
                    let Layout { size, align } = self.layout(member)?;
                    let align = if self.marks.contains(&(id, Mark::Packed)) { 1 } else { align };
                    let offset = whole.size.checked_next_multiple_of(align)?;
                    whole.size = offset.checked_add(size)?;
                    let element = self.data(member).filter(|_| fields.len() <= Field::MOST);
                    fields.push(element.map(|(element, _)| Field {
                        name: format!("field{}", fields.len()),
                        offset,
                        element: element.clone(),
                        lengths: self.lengths.get(&member).cloned().unwrap_or_default(),
                    }));
                    whole.align = whole.align.max(align);
                }
                whole.size =
                    whole.size.checked_next_multiple_of(whole.align).filter(|&size| size > 0)?;
                let name = self.names.get(&id).map_or("struct", |name| {
                    name.trim_start_matches("struct.").trim_start_matches("union.")
                });
                let is_union = self.names.get(&id).is_some_and(|name| name.starts_with("union."));
                let is_known = |field: &Field| !is_union && field.element != Element::Void;
                let fields = fields.into_iter().map(|field| field.filter(is_known));
                let fields = fields.collect::<Option<_>>().unwrap_or_default();
                Type::Data(Element::struct_of(name.to_owned(), whole.size, fields), whole)
            }
            (Op::TypePointer, &[class, to]) => Type::Pointer(StorageClass::from_u32(class), to),
            // It is neither a depth image, an array nor multisampled.
            (Op::TypeImage, &[_, dim @ 0..=2, 0, 0, 0, _, _, access]) => {
                use ImageAccess::*;
                let access = *[ReadOnly, WriteOnly, ReadWrite].get(access as usize)?;
                Type::Handle(ParamKind::Image { dimensions: dim as u8 + 1, access })
            }
            (Op::TypeImage, _) => opaque("an image array, buffer or depth image"),
            (Op::TypeSampler, _) => Type::Handle(ParamKind::Sampler),
            (Op::TypePipe, _) => opaque("pipe"),
            (Op::TypeQueue, _) => opaque("queue_t"),
            _ => return None,
        })
    }

    fn data(&self, of: Id) -> Option<(&Element, Layout)> {
        match self.types.get(&of)? {
            Type::Data(element, layout) => Some((element, *layout)),
            _ => None,
        }
    }

    fn layout(&self, of: Id) -> Option<Layout> {
        match self.types.get(&of)? {
            Type::Pointer(..) => self.pointer_bytes.map(|size| Layout { size, align: size }),
            _ => Some(self.data(of)?.1),
        }
    }

    fn signatures(&self) -> Result<Vec<Signature>, String> {
        // An entry point may only wrap a function of the same name, whose parameters have the names.
        let named =
            self.functions.iter().filter_map(|(id, params)| Some((self.names.get(id)?, params)));
        let wrapped: HashMap<_, _> = named.collect();
        let mut seen = HashSet::new();
        let signature = |(id, name): &(Id, String)| {
            if !seen.insert(*id) {
                return Err(format!("kernel `{name}` shares its function with another"));
            }
            let params = self.functions[id].iter().enumerate().map(|(index, &(param, of))| {
                let type_name = self.type_names.get(name).and_then(|names| names.get(index));
                let inner = wrapped.get(name).and_then(|params| params.get(index));
                let param_name = self.names.get(&param).or_else(|| self.names.get(&inner?.0));
                Param {
                    name: param_name.cloned().unwrap_or_else(|| format!("arg{index}")),
                    kind: self.kind(param, of, type_name.map_or("", String::as_str)),
                }
            });
            let group_size = self.group_sizes.get(id).copied();
            Ok(Signature { name: name.clone(), params: params.collect(), group_size })
        };
        self.entries.iter().map(signature).collect()
    }

    fn kind(&self, param: Id, of: Id, type_name: &str) -> ParamKind {
        let has = |mark| self.marks.contains(&(param, mark));
        let unsigned = has(Mark::ZeroExtended)
            || ["uchar", "ushort", "uint", "ulong", "unsigned"]
                .iter()
                .any(|stem| type_name.starts_with(stem));
        let element = |of| match self.data(of)?.0 {
            _ if type_name == "void*" => None,
            &Element::Numbers { scalar, width } if unsigned && scalar.is_integer() => {
                Some(Element::Numbers { scalar: integer(scalar.size(), false), width })
            }
            other => Some(other.clone()),
        };
        let unknown = || ParamKind::Opaque("a type of unknown size".into());
        let value = |of| element(of).map_or_else(unknown, ParamKind::Value);
        let (space, target) = match self.types.get(&of) {
            Some(&Type::Pointer(_, to)) if has(Mark::ByValue) => return value(to),
            Some(&Type::Pointer(Some(StorageClass::CrossWorkgroup), to)) => {
                (AddressSpace::Global, to)
            }
            Some(&Type::Pointer(Some(StorageClass::UniformConstant), to)) => {
                (AddressSpace::Constant, to)
            }
            Some(&Type::Pointer(Some(StorageClass::Workgroup), to)) => (AddressSpace::Local, to),
            Some(Type::Handle(kind)) => return kind.clone(),
            _ => return value(of),
        };
        let writable = space != AddressSpace::Constant && !has(Mark::NoWrite);
        ParamKind::Pointer { element: element(target).unwrap_or(Element::Void), space, writable }
    }
}

fn mark(decoration: u32, value: &[u32]) -> Option<Mark> {
    match (Decoration::from_u32(decoration)?, value) {
        (Decoration::CPacked, _) => Some(Mark::Packed),
        (Decoration::FuncParamAttr, &[attribute]) => {
            match FunctionParameterAttribute::from_u32(attribute)? {
                FunctionParameterAttribute::ByVal => Some(Mark::ByValue),
                FunctionParameterAttribute::NoWrite => Some(Mark::NoWrite),
                FunctionParameterAttribute::Zext => Some(Mark::ZeroExtended),
                _ => None,
            }
        }
        _ => None,
    }
}

fn string(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
}
