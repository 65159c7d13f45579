//! The built-in functions that shaders lack or compute too roughly. They are OpenCL C, in the folder
//! `library`, which is parsed once for each type and lowered as a kernel is.

use std::sync::OnceLock;

use atomlane_core::{Error, Result, Scalar, Source};
use naga::{Expression, FunctionArgument, FunctionResult, Handle, Statement};

use super::builder::{Draft, Kind, Lane, NOWHERE};
use super::lowering::{Body, Call, Lowering, kind_of};
use crate::tree::{Function, Program, VariableId};
use crate::{Target, preprocess};

macro_rules! files {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("library/", $name)))),*]
    };
}

const FLOATS: &[(&str, &str)] = files!(
    "constants.cl",
    "exact.cl",
    "pairs.cl",
    "exponential.cl",
    "trigonometry.cl",
    "special.cl"
);
const INTEGERS: &[(&str, &str)] = files!("integer.cl");

fn parse(scalar: Scalar, has_fma: bool) -> Result<Program> {
    let (name, files) = (scalar.name(), if scalar.is_integer() { INTEGERS } else { FLOATS });
    let start = Source::text("library.cl", "#pragma OPENCL FP_CONTRACT OFF\n");
    let source = files.iter().fold(start, |all, &(name, text)| all.and(Source::text(name, text)));
    let source = source
        .define("T", name)
        .define("U", format!("u{}", name.trim_start_matches('u')))
        .define("Pair", format!("{name}2"))
        .define("IS_DOUBLE", u8::from(scalar == Scalar::F64))
        .define("HAS_FMA", u8::from(has_fma));
    preprocess(&source, &Target::translated())?.with_tree(Ok)
}

fn library(scalar: Scalar, has_fma: bool) -> Result<&'static Program> {
    static PARSED: [[OnceLock<Result<Program>>; 2]; 11] =
        [const { [const { OnceLock::new() }; 2] }; 11];
    let parsed =
        PARSED[scalar as usize][usize::from(has_fma)].get_or_init(|| parse(scalar, has_fma));
    parsed.as_ref().map_err(Error::clone)
}

impl Lowering<'_> {
    /// Calls `clc_NAME` of the library for a type.
    pub fn library_call(
        &mut self,
        scalar: Scalar,
        name: &'static str,
        args: &[Lane],
    ) -> Result<Lane> {
        let (b, program) = (self.b, library(scalar, self.features.has_fma)?);
        let named = |function: &&Function| function.name.strip_prefix("clc_") == Some(name);
        let missing = || self.refusal(&format!("`{name}` of `{scalar}`"));
        let own = program.functions.iter().find(named).ok_or_else(missing)?;
        let function = match self.library.get(&(scalar, name)) {
            Some(&written) => written,
            None => self.write_function(scalar, program, own)?,
        };
        self.library.insert((scalar, name), function);
        let arguments = args.iter().chain([&b.hidden_zero()]).map(|&arg| b.node(arg)).collect();
        let result = b.append(Expression::CallResult(function));
        b.push(Statement::Call { function, arguments, result: Some(result) });
        Ok(Lane::Node(kind_of(own.result.scalar().unwrap_or(scalar)), result))
    }

    fn write_function(
        &mut self,
        scalar: Scalar,
        program: &'static Program,
        function: &'static Function,
    ) -> Result<Handle<naga::Function>> {
        let b = self.b;
        let mut call = Call::new(program, function, self.facts.instance(None, function));
        call.library = Some(scalar);
        let caller = std::mem::replace(&mut self.call, call);
        let (body, draft) = (std::mem::take::<Body>(&mut self.body), b.draft.take());
        let argument = |nth: usize, kind| {
            let argument = FunctionArgument { name: None, ty: b.scalar_type(kind), binding: None };
            b.draft.borrow_mut().function.arguments.push(argument);
            Lane::Node(kind, b.append(Expression::FunctionArgument(nth as u32)))
        };
        for (nth, param) in function.params().iter().enumerate() {
            self.assign_variable(
                Some(VariableId(nth)),
                argument(nth, self.kinds(&param.ty)[0]).into(),
            )?;
        }
        let hidden_zero = argument(function.param_count, Kind::U32);
        b.draft.borrow_mut().hidden_zero = Some(hidden_zero);
        self.block(&function.body)?;
        let zero = self.zero(&function.result).lanes[0];
        if !b.has_jumped() {
            b.push(Statement::Return { value: Some(b.node(zero)) });
        }
        let Draft { function: mut written, .. } = b.draft.replace(draft);
        written.name = Some(format!("{}_{scalar}", function.name));
        written.result = Some(FunctionResult { ty: b.scalar_type(zero.kind()), binding: None });
        (self.call, self.body) = (caller, body);
        Ok(b.module.borrow_mut().functions.append(written, NOWHERE))
    }
}
