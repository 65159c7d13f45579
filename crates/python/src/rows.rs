//! The rows of a query.

use std::sync::OnceLock;

use atomlane::atomese::{Answer, Chunk};
use atomlane::formats::Frame;
use atomlane::formats::picture::Picture;
use atomlane::query::{Query, Variable};
use atomlane::{AtomId, Error, Metric, Result, Scalar};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};

use crate::atoms::{AtomArg, bare};
use crate::buffer::{Buffer, Made};
use crate::calls::{invalid, patiently, raise};
use crate::display::{self, Plan};
use crate::expr::with_float;
use crate::groups::Groups;
use crate::inputs;
use crate::table::Table;

/// The answer to a query, which is computed as it is asked for.
#[pyclass(module = "atomlane", frozen)]
pub struct Rows {
    table: Py<Table>,
    answer: Answer,
    listed: OnceLock<Chunk>,
    /// If `among` made it: the query, and the variable that is held to some atoms.
    among: Option<(Query, Variable, atomlane::Buffer<AtomId>)>,
}

impl Rows {
    pub fn new(table: Py<Table>, answer: Answer) -> Self {
        Self { table, answer, listed: OnceLock::new(), among: None }
    }

    fn frame(&self) -> Frame {
        Frame::of_answer(&self.answer)
    }

    /// `others` names the rows that the caller cannot take.
    fn whole_query(&self, others: &str) -> Result<&Query> {
        self.answer.query().ok_or_else(|| unsuited("all the rows", others))
    }
}

fn unsuited(wanted: &str, given: &str) -> Error {
    invalid(format!("this needs {wanted} of a pattern that the device tests, and not {given}"))
}

#[pymethods]
impl Rows {
    #[getter]
    fn columns(&self) -> Vec<&str> {
        self.answer.names().iter().map(|name| bare(name)).collect()
    }

    fn __len__(&self, py: Python) -> PyResult<usize> {
        patiently(py, || self.answer.count()).map(|count| count as usize)
    }

    fn __getitem__(&self, py: Python, column: AtomArg) -> Made {
        let position = column.position(self.columns()).map_err(raise)?;
        let rows = match self.listed.get() {
            Some(rows) => rows,
            None => {
                patiently(py, || self.answer.rows()).map(|rows| self.listed.get_or_init(|| rows))?
            }
        };
        Buffer::of(&rows.columns[position]).into_python(py)
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyIterator>> {
        self.tolist(py)?.into_pyobject(py)?.try_iter()
    }

    fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        display::tuples(py, self.frame())
    }

    fn limit(&self, py: Python, rows: u64) -> PyResult<Self> {
        let answer = self.answer.clone().limit(rows).map_err(raise)?;
        Ok(Self::new(self.table.clone_ref(py), answer))
    }

    fn among(&self, py: Python, variable: AtomArg, atoms: &Bound<PyAny>) -> PyResult<Self> {
        let (table, ids) = (self.answer.table(), self.table.get().column(atoms)?);
        let (found, among) = patiently(py, || {
            let query = self.whole_query("those of a rule, `limit` or `among`")?;
            let variable = variable.among(query.variables())?;
            // The caller may change its own column before the rows are grouped.
            let ids = table.columns().copy(&ids)?;
            let found = Answer::of_matches(table, query.run_for(table, variable, &ids)?);
            Ok((found, Some((query.clone(), variable.clone(), ids))))
        })?;
        Ok(Self { among, ..Self::new(self.table.clone_ref(py), found) })
    }

    #[pyo3(signature = (*variables))]
    fn group_by(&self, variables: Vec<AtomArg>) -> PyResult<Groups> {
        let group = || {
            let query = match &self.among {
                Some((query, ..)) => query,
                None => self.whole_query("those of a rule or of `limit`")?,
            };
            let keys = variables
                .iter()
                .map(|key| key.among(query.variables()))
                .collect::<Result<Vec<_>>>()?;
            let mut grouping = query.group_by(keys.iter().copied());
            if let Some((_, variable, atoms)) = &self.among {
                grouping = grouping.among(variable, atoms);
            }
            Ok(Groups::new(self.table.get(), (grouping, query.variables().to_vec()), keys))
        };
        group().map_err(raise)
    }

    #[pyo3(signature = (variable, key, queries, k, metric="cosine"))]
    fn nearest(
        &self,
        py: Python,
        variable: AtomArg,
        key: AtomArg,
        queries: &Bound<PyAny>,
        k: usize,
        metric: &str,
    ) -> PyResult<(Py<Buffer>, Py<Buffer>)> {
        let metric = match metric {
            "cosine" => Metric::Cosine,
            "euclidean" => Metric::Euclidean,
            "dot" => Metric::Dot,
            _ => {
                return Err(PyValueError::new_err(format!(
                    "`{metric}` is not cosine, euclidean or dot"
                )));
            }
        };
        let (table, key) = (self.answer.table(), self.table.get().key(py, &key)?);
        let queries = inputs::floats(table.device(), queries, Scalar::F32)?;
        let (atoms, distances) = patiently(py, || {
            let matches = self.answer.matches().ok_or_else(|| unsuited("the rows", "a rule's"))?;
            let variable = variable.among(matches.variables())?;
            with_float!(queries.scalar(), T => {
                let found = matches.nearest::<T>(table, variable, &key, &queries.memory.cast()?, k, metric)?;
                let shape = vec![found.atoms.len() / found.width.max(1), found.width];
                if let [rows, .., width] = queries.shape[..]
                    && found.width > 0
                    && rows != shape[0]
                {
                    return Err(invalid(format!("queries of {width} numbers do not suit the stored vectors")));
                }
                Ok((Buffer::of(&found.atoms).shaped(shape.clone()), Buffer::of(&found.distances).shaped(shape)))
            })
        })?;
        Ok((atoms.into_python(py)?, distances.into_python(py)?))
    }

    fn explain(&self, py: Python) -> PyResult<Plan> {
        patiently(py, || Ok(Plan(self.answer.explain()?.to_string())))
    }

    fn to_dot(&self, py: Python) -> PyResult<String> {
        patiently(py, || Ok(Picture::of_rows(self.frame())?.to_string()))
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep to its own schema, which the consumer then casts.
        drop(requested_schema);
        crate::streams::export(py, self.frame())
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        patiently(py, || display::text(self.frame()))
    }

    fn _repr_html_(&self, py: Python) -> PyResult<String> {
        patiently(py, || display::html(|| self.frame()))
    }
}
