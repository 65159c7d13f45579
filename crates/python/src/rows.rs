//! The rows of a query.

use std::sync::OnceLock;

use atomlane::atomese::{Answer, Chunk};
use atomlane::formats::Frame;
use atomlane::formats::picture::Picture;
use atomlane::query::{Matches, Query};
use atomlane::{AtomTable, Metric, Result, Scalar};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};

use crate::arguments::readable;
use crate::atoms::{AtomArg, bare};
use crate::buffer::{Buffer, Made};
use crate::calls::{invalid, patiently, raise};
use crate::display::{self, Plan};
use crate::expr::with_float;
use crate::groups::Groups;
use crate::table::Table;

/// The answer to a query, which is computed as it is asked for.
#[pyclass(module = "atomlane", frozen)]
pub struct Rows {
    table: Py<Table>,
    answer: Answer,
    /// Unless they are a rule's.
    matches: Option<Matches>,
    /// If they are all of its rows.
    query: Option<Query>,
    listed: OnceLock<Chunk>,
}

/// Rows that are yet to be given their table's Python object.
pub struct Found(Answer, Option<Matches>, Option<Query>);

impl Found {
    pub fn of_answer(answer: Answer) -> Self {
        Self(answer, None, None)
    }

    pub fn of_query(table: &AtomTable, query: Query) -> Result<Self> {
        let Self(answer, matches, _) = Self::of_matches(table, query.run(table)?);
        Ok(Self(answer, matches, Some(query)))
    }

    fn of_matches(table: &AtomTable, matches: Matches) -> Self {
        Self(Answer::of_matches(table, matches.clone()), Some(matches), None)
    }

    pub fn within(self, table: Py<Table>) -> Rows {
        Rows { table, answer: self.0, matches: self.1, query: self.2, listed: OnceLock::new() }
    }
}

impl Rows {
    fn frame(&self) -> Frame {
        Frame::of_answer(&self.answer)
    }

    fn whole_query(&self) -> Result<&Query> {
        self.query.as_ref().ok_or_else(|| {
            invalid("this needs all the rows of a pattern, and not a part or a rule's")
        })
    }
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
        let matches = self.matches.clone().map(|matches| matches.limit(rows));
        Ok(Found(answer, matches, None).within(self.table.clone_ref(py)))
    }

    fn among(&self, py: Python, variable: AtomArg, atoms: &Bound<PyAny>) -> PyResult<Self> {
        let (table, ids) = (self.answer.table(), self.table.get().column(atoms)?);
        let found = patiently(py, || {
            let query = self.whole_query()?;
            Ok(Found::of_matches(
                table,
                query.run_for(table, variable.among(query.variables())?, &ids)?,
            ))
        })?;
        Ok(found.within(self.table.clone_ref(py)))
    }

    #[pyo3(signature = (*variables))]
    fn group_by(&self, variables: Vec<AtomArg>) -> PyResult<Groups> {
        let group = || {
            let query = self.whole_query()?;
            let keys = variables
                .iter()
                .map(|key| key.among(query.variables()))
                .collect::<Result<Vec<_>>>()?;
            Ok(Groups::new(self.table.get(), query, keys))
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
        let queries = readable(table.device(), queries, Some(Scalar::F32))?;
        let (atoms, distances) = patiently(py, || {
            let matches = self
                .matches
                .as_ref()
                .ok_or_else(|| invalid("this needs a pattern's rows, and not a rule's"))?;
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
