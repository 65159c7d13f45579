//! Reading files into a table, and executing their forms.

mod body;
mod body_numbers;
mod building;
mod calls;
mod compute;
mod datum;
mod describe;
mod elements;
mod embedding;
mod evaluate;
mod filter;
mod inspect;
mod item;
mod job;
mod logic;
mod made;
mod messages;
mod names;
mod node;
mod number_rows;
mod output;
mod outside;
mod properties;
mod provisional;
mod queries;
mod residue;
mod rewrites;
mod slips;
mod standing;
mod streams;
mod unpack;
mod values;
mod vector;
mod writings;

use std::collections::VecDeque;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use atomlane_atomese::Input;
use atomlane_atomese::expr::{Expr, Kind};
use atomlane_atomese::read::{self, Data, Definitions, Division, Step, Writing};
use atomlane_core::{Atom, AtomTable, Error, Place, Registry, Result};

pub use self::datum::Datum;
pub use self::describe::kernel_description;
pub use self::embedding::{Embedding, Site};
use self::evaluate::Evaluator;
pub use self::inspect::Element;
use self::names::Names;
use self::node::Trust;
pub use self::output::{Output, Reply};
pub use self::outside::DirectWrite;
use self::slips::Slips;
pub use self::standing::Settled;
use self::standing::Standing;
use self::streams::Streams;
use self::values::Values;

/// The deepest nesting of executed forms, also through definitions and the values that they find.
pub const MAX_EXECUTION_DEPTH: usize = 10_000;

/// Calls the procedure of some name in another language. It may use the script.
type Procedures = dyn Fn(&mut Script, &str, &[Datum]) -> Result<Datum> + Send + Sync;

/// A session over one table: the names that files have defined, and their open streams.
///
/// [`run`](Self::run) does a whole file. For more control, [`read`](Self::read) it and
/// [`execute`](Self::execute) each [`next_form`](Self::next_form). End with
/// [`finish`](Self::finish), which reports the jobs that failed unseen.
///
/// ```
/// # use atomlane_atomese::Input;
/// # use atomlane_script::Script;
/// # fn count(registry: &atomlane_core::Registry) -> atomlane_core::Result<()> {
/// let table = registry.best()?.atom_table()?;
/// let mut script = Script::new(registry, &table);
/// script.run(Input::file("trees.scm")?, std::io::stdout())?;
/// script.finish()?;
/// println!("{} atoms", table.len());
/// # Ok(())
/// # }
/// ```
pub struct Script {
    registry: Registry,
    definitions: Definitions,
    values: Values,
    streams: Streams,
    standing: Standing,
    slips: Slips,
    names: Names,
    procedures: Option<Arc<Procedures>>,
    /// The forms that are being executed, one inside another.
    depth: usize,
    waiting: VecDeque<Waiting>,
    pub(crate) division: Division,
}

enum Waiting {
    Data(Data),
    Form(Form),
}

/// A top-level form that is ready to be executed.
#[derive(Clone, Debug)]
pub struct Form {
    tree: Expr,
    place: Place,
    folder: Arc<Path>,
}

impl Form {
    /// Where it was written.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// Whether it reads any atom's value, so that its result can change while no atom is added.
    pub fn reads_values(&self) -> bool {
        reads_values(&self.tree)
    }
}

fn reads_values(tree: &Expr) -> bool {
    tree.descendants().any(|part| {
        part.is_value_of() || part.truth().is_some() || matches!(part.kind(), Kind::GetValue)
    })
}

impl Script {
    /// A session that stores atoms in `table`, and finds its streams' devices in `registry`.
    pub fn new(registry: &Registry, table: &AtomTable) -> Self {
        Self {
            registry: registry.clone(),
            definitions: Definitions::new(),
            values: Values::new(table.clone()),
            streams: Streams::default(),
            standing: Standing::new(table),
            slips: Slips::default(),
            names: Names::default(),
            procedures: None,
            depth: 0,
            waiting: VecDeque::new(),
            division: Division::default(),
        }
    }

    /// Says what a `GroundedPredicate` or a `GroundedSchema` of `"scm: NAME"` calls. It is given the
    /// script, whose table is not locked, with the name and the executed arguments. A predicate must
    /// give a `BoolValue`.
    pub fn set_procedures(
        &mut self,
        call: impl Fn(&mut Script, &str, &[Datum]) -> Result<Datum> + Send + Sync + 'static,
    ) {
        self.procedures = Some(Arc::new(call));
    }

    /// Its table.
    pub fn table(&self) -> &AtomTable {
        &self.values.table
    }

    /// Reads a file, executes its forms, and writes their results to `out`. It stops at the first
    /// error, and drops the rest of the file. Jobs for C kernels are refused.
    pub fn run(&mut self, input: Input, out: impl Write) -> Result<()> {
        self.run_with(input, out, Trust::MemorySafe)
    }

    /// As [`run`](Self::run), but for any kernel.
    ///
    /// # Safety
    ///
    /// As for [`execute_trusted`](Self::execute_trusted), for each form.
    pub unsafe fn run_trusted(&mut self, input: Input, out: impl Write) -> Result<()> {
        self.run_with(input, out, Trust::Any)
    }

    fn run_with(&mut self, input: Input, mut out: impl Write, trust: Trust) -> Result<()> {
        self.for_each_form(input, |script, form| {
            script.execute_with(&form, trust)?.write_to(&mut out)
        })
    }

    /// Reads a file, and hands each of its forms to `act`. If that fails, the rest is dropped.
    pub fn for_each_form(
        &mut self,
        input: Input,
        mut act: impl FnMut(&mut Self, Form) -> Result<()>,
    ) -> Result<()> {
        self.read(input)?;
        let mut act_on_all = || {
            while let Some(form) = self.next_form()? {
                act(self, form)?;
            }
            Ok(())
        };
        act_on_all().inspect_err(|_| {
            self.waiting.clear();
            self.standing.drop_waiting();
        })
    }

    /// Reads a file, and stores its atoms up to the first form to execute. The rest waits for
    /// [`next_form`](Self::next_form). If it fails, nothing has changed.
    ///
    /// The table is locked meanwhile, so the input's progress callback must not use it.
    pub fn read(&mut self, input: Input) -> Result<()> {
        let folder: Arc<Path> = input.folder().into();
        let mut waiting = Vec::new();
        let defined = self.values.load(|store| {
            read::read(input, &self.definitions, self.division, |step| {
                atomlane_query::check_interrupt()?;
                let later = match step {
                    Step::Store(mut data) if waiting.is_empty() && self.waiting.is_empty() => {
                        return store(&mut data).map(|()| Some(data));
                    }
                    Step::Store(data) => Waiting::Data(data),
                    Step::Execute(tree, place) => {
                        Waiting::Form(Form { tree, place, folder: folder.clone() })
                    }
                };
                waiting.push(later);
                Ok(None)
            })
        })?;
        self.definitions.extend(defined);
        for step in &waiting {
            if let Waiting::Form(form) = step {
                self.slips.note_rules(&form.tree);
            }
        }
        self.waiting.extend(waiting);
        Ok(())
    }

    /// Stores the atoms that come before the next form, and gives that form.
    pub fn next_form(&mut self) -> Result<Option<Form>> {
        loop {
            match self.waiting.pop_front() {
                Some(Waiting::Data(mut data)) => self.values.load(|store| store(&mut data))?,
                Some(Waiting::Form(mut form)) => {
                    let blame = |error: Error| error.at(form.place.clone());
                    form.tree = form.tree.with_results().map_err(blame)?;
                    let (Kind::Store, [atom]) = (form.tree.kind(), form.tree.children()) else {
                        return Ok(Some(form));
                    };
                    let whole = atom.atom().ok_or_else(|| blame(read::cannot_store(atom)))?;
                    self.values.write([Writing::of(whole.clone())]).map_err(blame)?;
                }
                None => return Ok(None),
            }
        }
    }

    /// Executes a form. A job is queued and not waited for; one for a C kernel is refused.
    pub fn execute(&mut self, form: &Form) -> Result<Output> {
        self.execute_with(form, Trust::MemorySafe)
    }

    /// As [`execute`](Self::execute), but for any kernel.
    ///
    /// # Safety
    ///
    /// Each job that the form writes must meet the terms of
    /// [`Kernel::launch`](atomlane_core::Kernel::launch).
    pub unsafe fn execute_trusted(&mut self, form: &Form) -> Result<Output> {
        self.execute_with(form, Trust::Any)
    }

    fn execute_with(&mut self, form: &Form, trust: Trust) -> Result<Output> {
        self.evaluator(form, trust).output().map_err(|error| error.at(form.place.clone()))
    }

    fn evaluator<'a>(&'a mut self, form: &'a Form, trust: Trust) -> Evaluator<'a> {
        Evaluator { script: self, form, trust, is_listing: false, is_triggered: false }
    }

    /// The warnings since the last call, each of one line: of types that a query sought, and that no
    /// atom has.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.slips.warnings)
    }

    /// Waits for all jobs, and fails if one has failed that was never read or looked at.
    pub fn finish(&mut self) -> Result<()> {
        self.streams.finish()
    }

    /// The one atom that `text` holds, which may use the names defined so far. It is not stored.
    /// Its scopes are spelt as the table has them.
    pub fn parse_atom(&self, text: &str) -> Result<Atom> {
        Ok(self.values.respelt(vec![read::parse_atom_with(text, &self.definitions)?])?.remove(0))
    }

    /// Copies into the table the values that otherwise only the script sees. A device vector or a
    /// `RandomStream` is stored as a `FloatValue` of its present numbers, and a job as a `LinkValue`.
    pub fn save_values(&mut self) -> Result<()> {
        self.values.save_held(&mut self.streams, |_| true)
    }
}
