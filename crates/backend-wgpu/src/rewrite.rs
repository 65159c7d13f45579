//! Making the module that wgpu compiles for one kernel.
//!
//! Its bindings are all in group 0: the storages, the uniforms, the dispatch's
//! [`Placement`](crate::split::Placement), and last any [canary](crate::canary). The user's entry point becomes a plain function, which
//! a new one calls with the ids that it would see if the grid were dispatched whole.

use naga::compact::{KeepUnused, compact};
use naga::{
    AddressSpace, BinaryOperator, Binding, BuiltIn, Expression, Function, FunctionArgument,
    GlobalVariable, Handle, Literal, MemoryDecorations, Module, ResourceBinding, Scalar, Statement,
    StorageAccess, StructMember, Type, TypeInner, VectorSize,
};
use smallvec::SmallVec;

use crate::canary;
use crate::interface::Interface;
use crate::ir::{FunctionBuilder, NOWHERE, Value, replace_emits};

/// What is unusual about a launch's buffers, and needs a pipeline of its own.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Variant {
    /// wgpu refuses a buffer that is bound both for reading and for writing, so all are writable.
    pub is_aliased: bool,
    /// The positions of empty storages whose length is asked for. wgpu binds nothing that is empty,
    /// so a stand-in is bound, and the length is replaced by 0.
    pub empty: SmallVec<[usize; 2]>,
}

pub fn specialise(
    module: &Module,
    interface: &Interface,
    variant: &Variant,
    has_canary: bool,
) -> Module {
    let mut module = module.clone();
    module.entry_points.retain(|entry| entry.name == interface.signature.name);

    let storages = interface.storages.iter().map(|storage| {
        let mut access = StorageAccess::LOAD;
        access.set(StorageAccess::STORE, storage.is_writable || variant.is_aliased);
        (storage.variable, AddressSpace::Storage { access })
    });
    let placement = add_placement(&mut module);
    let uniforms = interface.uniforms.iter().map(|uniform| uniform.variable).chain([placement]);
    let bound = storages.chain(uniforms.map(|variable| (variable, AddressSpace::Uniform)));
    let canary = has_canary.then(|| canary::add_variable(&mut module));
    let writable = AddressSpace::Storage { access: StorageAccess::LOAD | StorageAccess::STORE };
    for (binding, (variable, space)) in (0..).zip(bound.chain(canary.map(|own| (own, writable)))) {
        let global = &mut module.global_variables[variable];
        (global.space, global.binding) = (space, Some(ResourceBinding { group: 0, binding }));
    }

    wrap_entry_point(&mut module, placement, canary);
    for &position in &variant.empty {
        for (_, function) in module.functions.iter_mut() {
            zero_length(function, interface.storages[position].variable);
        }
    }
    compact(&mut module, KeepUnused::No);
    module
}

fn vec3u(module: &mut Module) -> Handle<Type> {
    let inner = TypeInner::Vector { size: VectorSize::Tri, scalar: Scalar::U32 };
    module.types.insert(Type { name: None, inner }, NOWHERE)
}

fn add_placement(module: &mut Module) -> Handle<GlobalVariable> {
    let ty = vec3u(module);
    let members =
        [0, 16, 32, 48].map(|offset| StructMember { name: None, ty, binding: None, offset });
    let inner = TypeInner::Struct { members: members.into(), span: 64 };
    let global = GlobalVariable {
        name: None,
        space: AddressSpace::Uniform,
        binding: None,
        ty: module.types.insert(Type { name: Some("Placement".to_owned()), inner }, NOWHERE),
        init: None,
        memory_decorations: MemoryDecorations::empty(),
    };
    module.global_variables.append(global, NOWHERE)
}

fn wrap_entry_point(
    module: &mut Module,
    placement: Handle<GlobalVariable>,
    canary: Option<Handle<GlobalVariable>>,
) {
    let ty = vec3u(module);
    let mut inner = std::mem::take(&mut module.entry_points[0].function);
    let mut outer = FunctionBuilder::default();

    let placement = outer.add(Expression::GlobalVariable(placement));
    let [first, row_step, all_groups, offset] = [0, 1, 2, 3].map(|index| {
        let pointer = outer.add(Expression::AccessIndex { base: placement, index });
        outer.add(Expression::Load { pointer })
    });
    let dispatched = outer.input(Binding::BuiltIn(BuiltIn::WorkGroupId), ty);
    let local = outer.input(Binding::BuiltIn(BuiltIn::LocalInvocationId), ty);
    let row = outer.add(Expression::AccessIndex { base: dispatched, index: 1 });
    let x_and_z = outer.vector(ty, [1, 0, 1]);
    let size = outer.vector(ty, module.entry_points[0].workgroup_size);
    let in_first_row = outer.multiply_add(dispatched, x_and_z, first);
    let group = outer.multiply_add(row_step, row, in_first_row);
    let in_grid = outer.multiply_add(group, size, local);
    let global = outer.binary(in_grid, BinaryOperator::Add, offset);

    let value_of = |outer: &mut FunctionBuilder, binding, ty| match binding {
        Binding::BuiltIn(BuiltIn::GlobalInvocationId) => global,
        Binding::BuiltIn(BuiltIn::LocalInvocationId) => local,
        Binding::BuiltIn(BuiltIn::WorkGroupId) => group,
        Binding::BuiltIn(BuiltIn::NumWorkGroups) => all_groups,
        other => outer.input(other, ty),
    };
    let mut arguments = Vec::new();
    for FunctionArgument { ty, binding, .. } in &mut inner.arguments {
        if let Some(binding) = binding.take() {
            arguments.push(value_of(&mut outer, binding, *ty));
        } else if let TypeInner::Struct { members, .. } = &module.types[*ty].inner {
            let components = (members.iter())
                .filter_map(|member| Some(value_of(&mut outer, member.binding.clone()?, member.ty)))
                .collect();
            arguments.push(outer.add(Expression::Compose { ty: *ty, components }));
        }
    }
    let function = module.functions.append(inner, NOWHERE);
    outer.0.body.push(Statement::Call { function, arguments, result: None }, NOWHERE);
    if let Some(variable) = canary {
        canary::add_check(module, &mut outer, variable);
    }
    outer.0.body.push(Statement::Return { value: None }, NOWHERE);
    module.entry_points[0].function = outer.0;
}

fn zero_length(function: &mut Function, variable: Handle<GlobalVariable>) {
    let expressions = &function.expressions;
    let is_variable = |pointer: Value| {
        let root = match expressions[pointer] {
            Expression::AccessIndex { base, .. } => base,
            _ => pointer,
        };
        expressions[root] == Expression::GlobalVariable(variable)
    };
    let lengths: Vec<_> = (expressions.iter())
        .filter(
            |(_, expression)| matches!(expression, Expression::ArrayLength(of) if is_variable(*of)),
        )
        .map(|(length, _)| length)
        .collect();
    for &length in &lengths {
        function.expressions[length] = Expression::Literal(Literal::U32(0));
    }
    // naga refuses a statement that emits a literal.
    replace_emits(&mut function.body, lengths.into_iter().map(|length| (length, None)).collect());
}
