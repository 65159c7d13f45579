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
mod lanes;
mod place;
mod statement;
mod steps;
mod types;
mod unroll;

use std::fmt::Write;

use atomlane_core::{Error, Result};
use hashbrown::{HashMap, HashSet};

use self::checked::Objects;
pub(crate) use self::checked::explain;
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
    /// Whether a vector is one of the host's registers. If not it is separate numbers, so that the
    /// compiler can fill its registers with those of several work-items, as it does where they have no loop.
    in_registers: bool,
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
        in_registers: false,
        objects: checked.then(|| Objects::of(program)).transpose()?,
        needs: vec![Needs::default(); program.functions.len()],
        index_params: vec![Vec::new(); program.functions.len()],
        local_offsets: entry::local_offsets(program),
        definitions: String::new(),
        records: HashSet::new(),
        statics: HashSet::new(),
        helpers: HashMap::new(),
    };
    for id in program.reached(&program.kernels) {
        module.needs[id.0] = module.needs_of(id);
    }
    let mut text = String::from("#line 1 \"<prelude>\"\n");
    if let Some(objects) = &module.objects {
        _ = writeln!(text, "#define CLC_OBJECTS {}", objects.count());
    }
    text.extend([TYPES, if dialect == Dialect::Cuda { CUDA } else { HOST }]);
    text.extend(BUILT_INS.into_iter().chain(checked.then_some(CHECKED)));
    let (looping, straight): (Vec<_>, Vec<_>) = program.kernels.iter().partition(|kernel| {
        let needs = &module.needs[kernel.0];
        dialect == Dialect::Host && (needs.waits || needs.has_loops)
    });
    let mut refusals = HashMap::new();
    for (in_registers, kernels) in [(false, straight), (true, looping)] {
        module.in_registers = in_registers;
        let functions = module.kernels(&kernels, &mut refusals);
        _ = write!(
            text,
            "\n#line 1 \"<generated>\"\nnamespace clc {{ namespace part{} {{\n\
             template <class T, int N> using Vector = VectorOf<T, N, {in_registers} && N >= 4>;\n{}{functions}}} }}\n",
            u8::from(in_registers),
            std::mem::take(&mut module.definitions),
        );
        (module.records, module.statics, module.helpers) = Default::default();
    }
    Ok(Translation { text, refusals })
}

impl Module<'_> {
    /// The entries of `kernels` and all that they call. Those that are refused are added to `refusals`.
    fn kernels(&mut self, kernels: &[FunctionId], refusals: &mut HashMap<String, Error>) -> String {
        let (mut text, wanted) = (String::new(), kernels.iter().collect::<HashSet<_>>());
        for id in self.program.reached(kernels) {
            let (function, needs) = (&self.program.functions[id.0], &self.needs[id.0]);
            // On the host, a function that waits is written only inside the steps of a kernel.
            if needs.refusal.is_none() && !(self.dialect == Dialect::Host && needs.waits) {
                let indexes = Indexes::of(function, self);
                self.index_params[id.0] = indexes.of_params(function);
                text += &Writer::new(self, id, function, &indexes).definition(wanted.contains(&id));
            }
            match wanted.contains(&id).then(|| self.entry(id)) {
                Some(Ok(entry)) => text += &entry,
                Some(Err(refusal)) => _ = refusals.insert(function.name.clone(), refusal),
                None => {}
            }
        }
        text
    }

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
