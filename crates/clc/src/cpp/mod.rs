//! The C++ back end, for NVRTC and for the host's compiler.
//!
//! Every name gets a number, so no keyword or scope rule of C++ applies to it. Variables are declared
//! at the top of their function, so a jump may pass them. Every pointer is a `uchar*` that is cast
//! where it is used. Operations on vectors are written out for just the types that a program uses,
//! which keeps the prelude small and quick to compile.

mod checked;
mod entry;
mod expression;
mod flow;
mod indexes;
mod inline;
mod keeping;
mod place;
mod statement;
mod steps;
mod types;

use std::fmt::Write;

use atomlane_core::{Error, Result};
use hashbrown::{HashMap, HashSet};

pub(crate) use self::checked::explain;
use self::checked::{Objects, TAG_SHIFT};
use self::entry::Needs;
use self::indexes::Indexes;
use self::statement::Writer;
use crate::Dialect;
use crate::abi::ascii;
use crate::tree::{FunctionId, Location, Program, StaticId};

const TYPES: &str = include_str!("prelude/types.h");
const CUDA: &str = include_str!("prelude/cuda.h");
const HOST: &str = include_str!("prelude/host.h");
const CHECKED: &str = include_str!("prelude/checked.h");
const BUILT_INS: [&str; 4] = [
    include_str!("prelude/items.h"),
    include_str!("prelude/integer.h"),
    include_str!("prelude/math.h"),
    include_str!("prelude/convert.h"),
];

/// A program as C++.
pub(crate) struct Translation {
    pub text: String,
    /// The kernels that it lacks, by name.
    pub refusals: HashMap<String, Error>,
}

/// What the functions of one translation share.
struct Module<'p> {
    program: &'p Program,
    dialect: Dialect,
    /// What pointers may lead into, in a checked build.
    objects: Option<Objects>,
    /// What each function that a kernel reaches needs, with all that it calls.
    needs: Vec<Needs>,
    /// For each function, which of its parameters are indexes.
    index_params: Vec<Vec<bool>>,
    /// Where each `local` variable is in the host's group memory.
    local_offsets: Vec<usize>,
    /// The records, statics and helpers that have been used, each after all that it uses.
    definitions: String,
    records: HashSet<usize>,
    statics: HashSet<StaticId>,
    /// The number of each helper, by its text.
    helpers: HashMap<String, usize>,
}

pub(crate) fn translate(program: &Program, dialect: Dialect, checked: bool) -> Result<Translation> {
    let mut module = Module {
        program,
        dialect,
        objects: checked.then(|| Objects::of(program)).transpose()?,
        needs: vec![Needs::default(); program.functions.len()],
        index_params: vec![Vec::new(); program.functions.len()],
        local_offsets: entry::local_offsets(program),
        definitions: String::new(),
        records: HashSet::new(),
        statics: HashSet::new(),
        helpers: HashMap::new(),
    };
    let (mut functions, mut refusals) = (String::new(), HashMap::new());
    let kernels: HashSet<_> = program.kernels.iter().collect();
    for id in program.reached(&program.kernels) {
        let (function, needs) = (&program.functions[id.0], module.needs_of(id));
        // On the host, a function that waits is written only inside the steps of a kernel.
        if needs.refusal.is_none() && !(dialect == Dialect::Host && needs.waits) {
            let indexes = Indexes::of(function, &module);
            module.index_params[id.0] = indexes.of_params(function);
            let is_kernel = kernels.contains(&id);
            functions += &Writer::new(&mut module, id, function, &indexes).definition(is_kernel);
        }
        module.needs[id.0] = needs;
        if kernels.contains(&id) {
            match module.entry(id) {
                Ok(entry) => functions += &entry,
                Err(refusal) => _ = refusals.insert(function.name.clone(), refusal),
            }
        }
    }
    let mut text = String::from("#line 1 \"<prelude>\"\n");
    text.extend([TYPES, if dialect == Dialect::Cuda { CUDA } else { HOST }]);
    text.extend(BUILT_INS);
    if let Some(objects) = &module.objects {
        _ = write!(
            text,
            "#define CLC_OBJECTS {}\n#define CLC_TAG_SHIFT {TAG_SHIFT}\n{CHECKED}",
            objects.count()
        );
    }
    text.extend([
        "#line 1 \"<generated>\"\nnamespace clc {\n",
        &module.definitions,
        &functions,
        "}\n",
    ]);
    Ok(Translation { text, refusals })
}

impl Module<'_> {
    fn function_name(&self, id: FunctionId) -> String {
        format!("f{}_{}", id.0, ascii(&self.program.functions[id.0].name))
    }

    /// The parameters that every function takes first, and the arguments for them.
    fn context(&self) -> (&'static str, &'static str) {
        match self.objects {
            Some(_) => ("const Item& item, Checks& checks", "item, checks"),
            None => ("const Item& item", "item"),
        }
    }

    /// The name of a generated function of `a0`, `a1` and so on, which is defined at its first use.
    fn helper(&mut self, result: &str, params: &[String], body: &str) -> String {
        let params = params.iter().enumerate().map(|(index, ty)| format!("{ty} a{index}"));
        let rest = format!("({}) {{ {body} }}", params.collect::<Vec<_>>().join(", "));
        let count = self.helpers.len();
        let number = *self.helpers.entry(format!("{result}{rest}")).or_insert_with(|| {
            _ = writeln!(self.definitions, "CLC_HELPER {result} helper{count}{rest}");
            count
        });
        format!("helper{number}")
    }

    fn refusal(&self, what: &str, at: Location) -> Error {
        Error::Unsupported(format!(
            "{what} is not translated for this backend; use an OpenCL device"
        ))
        .at(self.program.locate(at))
    }
}
