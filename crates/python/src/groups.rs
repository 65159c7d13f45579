//! Groups of a query's rows.

use std::sync::OnceLock;

use atomlane::Result;
use atomlane::atomese::Atomese;
use atomlane::formats::picture::Picture;
use atomlane::formats::{Field, Frame};
use atomlane::query::{self, Grouping, Reading, Variable};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyIterator, PyTuple};

use crate::atoms::{AtomArg, bare};
use crate::buffer::{Buffer, Made};
use crate::calls::{invalid, patiently, raise, warn};
use crate::display;
use crate::expr::Expr;
use crate::table::Table;

/// A row for each group: its atoms, and its aggregates. They are computed when first needed.
#[pyclass(module = "atomlane", frozen)]
pub struct Groups {
    owner: Table,
    keys: Vec<Variable>,
    values: Vec<(String, Field)>,
    /// What to compute and the query's variables, while aggregates can still be added.
    plan: Option<(Grouping, Vec<Variable>)>,
    computed: OnceLock<query::Groups>,
}

/// A number for each group: a column by its name, or an expression.
#[derive(FromPyObject)]
enum Numbers {
    #[pyo3(annotation = "Expr")]
    Expr(Py<Expr>),
    #[pyo3(annotation = "str")]
    Column(String),
}

impl Groups {
    pub fn new(owner: &Table, plan: (Grouping, Vec<Variable>), keys: Vec<&Variable>) -> Self {
        Self {
            owner: owner.clone(),
            plan: Some(plan),
            keys: keys.into_iter().cloned().collect(),
            values: Vec::new(),
            computed: OnceLock::new(),
        }
    }

    fn groups(&self) -> Result<&query::Groups> {
        match (self.computed.get(), &self.plan) {
            (None, Some((grouping, _))) => {
                grouping.run(&self.owner.table).map(|own| self.computed.get_or_init(|| own))
            }
            (computed, _) => Ok(computed.expect("groups with no plan have been computed")),
        }
    }

    fn frame(&self, py: Python) -> PyResult<Frame> {
        patiently(py, || Ok(Frame::of_groups(&self.owner.table, self.groups()?, &self.values)))
    }

    /// The same columns and any more, with neither a plan nor rows.
    fn extended(&self, more: Option<(&str, Field)>) -> Result<Self> {
        if let Some((name, _)) = more.filter(|(name, _)| self.columns().contains(name)) {
            return Err(invalid(format!(
                "there is a column `{name}` already; give another `name`"
            )));
        }
        let values =
            self.values.iter().cloned().chain(more.map(|(name, field)| (name.to_owned(), field)));
        let (owner, keys) = (self.owner.clone(), self.keys.clone());
        Ok(Self { owner, keys, values: values.collect(), plan: None, computed: OnceLock::new() })
    }

    fn aggregate(
        &self,
        column: (&str, Field),
        add: impl FnOnce(Grouping, &[Variable]) -> Result<Grouping>,
    ) -> PyResult<Self> {
        let aggregate = || {
            let (grouping, variables) = self
                .plan
                .clone()
                .ok_or_else(|| invalid("aggregates come straight after `group_by`"))?;
            Ok(Self {
                plan: Some((add(grouping, &variables)?, variables)),
                ..self.extended(Some(column))?
            })
        };
        aggregate().map_err(raise)
    }

    fn fold(
        &self,
        py: Python,
        of: AtomArg,
        key: AtomArg,
        name: &str,
        add: fn(Grouping, Reading) -> Grouping,
    ) -> PyResult<Self> {
        let key = self.owner.key(py, &key)?;
        let is_used =
            || self.owner.table.transaction(|table| Ok(table.keys().any(|own| *own == key)));
        if !patiently(py, is_used)? {
            warn(py, format!("no atom has a value under {}", Atomese(&key)))?;
        }
        self.aggregate((name, Field::Numbers), |grouping, variables| {
            Ok(add(grouping, Reading::value(of.term(variables)?, &key)))
        })
    }

    /// The first aggregate is the default.
    fn numbers(&self, numbers: Option<Numbers>) -> Result<atomlane::Buffer<f64>> {
        let position = match numbers {
            Some(Numbers::Expr(expression)) => return expression.get().doubles(),
            Some(Numbers::Column(name)) => {
                AtomArg::Text(name).position(self.values.iter().map(|own| &*own.0))?
            }
            None => 0,
        };
        let values = self.groups()?.values().get(position).cloned();
        values.ok_or_else(|| {
            invalid("the groups have no numbers; add an aggregate such as `count()`")
        })
    }

    fn derive(
        &self,
        py: Python,
        more: Option<(&str, Field)>,
        derive: impl FnOnce(&query::Groups) -> Result<query::Groups> + Send,
    ) -> PyResult<Self> {
        patiently(py, || {
            Ok(Self { computed: derive(self.groups()?)?.into(), ..self.extended(more)? })
        })
    }
}

#[pymethods]
impl Groups {
    #[getter]
    fn columns(&self) -> Vec<&str> {
        self.keys
            .iter()
            .map(|key| bare(key.name()))
            .chain(self.values.iter().map(|own| &*own.0))
            .collect()
    }

    #[pyo3(signature = (*, name="count"))]
    fn count(&self, name: &str) -> PyResult<Self> {
        self.aggregate((name, Field::Counts), |grouping, _| Ok(grouping.count()))
    }

    #[pyo3(signature = (variable, *, name="distinct"))]
    fn count_distinct(&self, variable: AtomArg, name: &str) -> PyResult<Self> {
        self.aggregate((name, Field::Counts), |grouping, all| {
            Ok(grouping.count_distinct(variable.among(all)?))
        })
    }

    #[pyo3(signature = (of, key, *, name="sum"))]
    fn sum(&self, py: Python, of: AtomArg, key: AtomArg, name: &str) -> PyResult<Self> {
        self.fold(py, of, key, name, Grouping::sum)
    }

    #[pyo3(signature = (of, key, *, name="mean"))]
    fn mean(&self, py: Python, of: AtomArg, key: AtomArg, name: &str) -> PyResult<Self> {
        self.fold(py, of, key, name, Grouping::mean)
    }

    #[pyo3(signature = (of, key, *, name="least"))]
    fn least(&self, py: Python, of: AtomArg, key: AtomArg, name: &str) -> PyResult<Self> {
        self.fold(py, of, key, name, Grouping::least)
    }

    #[pyo3(signature = (of, key, *, name="greatest"))]
    fn greatest(&self, py: Python, of: AtomArg, key: AtomArg, name: &str) -> PyResult<Self> {
        self.fold(py, of, key, name, Grouping::greatest)
    }

    #[pyo3(signature = (k, by=None, *, of_each=None))]
    fn top(
        &self,
        py: Python,
        k: usize,
        by: Option<Numbers>,
        of_each: Option<AtomArg>,
    ) -> PyResult<Self> {
        self.derive(py, None, |groups| match of_each {
            Some(variable) => groups.top_of_each(variable.among(&self.keys)?, k, self.numbers(by)?),
            None => groups.top(k, self.numbers(by)?),
        })
    }

    fn having(&self, py: Python, condition: Numbers) -> PyResult<Self> {
        self.derive(py, None, |groups| groups.having(self.numbers(Some(condition))?))
    }

    fn with_column(&self, py: Python, name: &str, numbers: Numbers) -> PyResult<Self> {
        self.derive(py, Some((name, Field::Numbers)), |groups| {
            groups.with(self.numbers(Some(numbers))?)
        })
    }

    #[pyo3(signature = (holder, key, numbers=None))]
    fn store(
        &self,
        py: Python,
        holder: AtomArg,
        key: AtomArg,
        numbers: Option<Numbers>,
    ) -> PyResult<()> {
        let key = &self.owner.spelling(py, &key)?;
        self.owner.write(py, Some(key), |writing| {
            let (holder, numbers) = (holder.term(&self.keys)?, self.numbers(numbers)?);
            let atoms = self.groups()?.store(&self.owner.table, holder, key, numbers)?;
            writing.direct.note_column(&atoms)
        })
    }

    fn __len__(&self, py: Python) -> PyResult<usize> {
        patiently(py, || Ok(self.groups()?.len()))
    }

    fn __getitem__(&self, py: Python, column: AtomArg) -> Made {
        let column = patiently(py, || {
            let (position, groups) = (column.position(self.columns())?, self.groups()?);
            Ok(match position.checked_sub(self.keys.len()) {
                Some(position) => Buffer::of(&groups.values()[position]),
                None => Buffer::of(&groups.keys()[position]),
            })
        });
        column?.into_python(py)
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyIterator>> {
        self.tolist(py)?.into_pyobject(py)?.try_iter()
    }

    fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        display::tuples(py, self.frame(py)?)
    }

    fn to_dot(&self, py: Python) -> PyResult<String> {
        let frame = self.frame(py)?;
        patiently(py, || Ok(Picture::of_rows(frame)?.to_string()))
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        crate::streams::export(py, self.frame(py)?)
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        let frame = self.frame(py)?;
        patiently(py, || display::text(frame))
    }

    fn _repr_html_(&self, py: Python) -> PyResult<String> {
        patiently(py, || {
            let groups = self.groups()?;
            display::html(|| Frame::of_groups(&self.owner.table, groups, &self.values))
        })
    }
}
