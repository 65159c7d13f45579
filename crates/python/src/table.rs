//! Tables, each with the script that gives Atomese its meaning there.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use atomlane::atomese::{DirectWrite, Input, Script};
use atomlane::formats::import::{self, Dialect, Template};
use atomlane::formats::snapshot::{self, Snapshot, Stored};
use atomlane::formats::{self, Dictionary};
use atomlane::{AtomId, AtomTable, Result, Scalar, Value};
use parking_lot::Mutex;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyType};

use crate::atoms::{Atom, AtomArg, from_value, to_value};
use crate::buffer::{Buffer, Made};
use crate::calls::{invalid, patiently, raise, warn};
use crate::device::{Device, DeviceArg};
use crate::expr::{Expr, with_float};
use crate::forms::{Outcome, executed, reply, run};
use crate::rows::Rows;
use crate::{arguments, inputs};
use crate::{display, sharing, streams};

/// A set of atoms with their values, in device memory.
#[pyclass(module = "atomlane", frozen)]
#[derive(Clone)]
pub struct Table {
    pub table: AtomTable,
    script: Arc<Mutex<Script>>,
}

/// A write in progress, of which the script is to hear.
pub struct Writing<'a> {
    table: &'a AtomTable,
    pub direct: DirectWrite,
}

impl import::Destination for Writing<'_> {
    fn table(&self) -> &AtomTable {
        self.table
    }

    fn note(&self, ids: &[AtomId]) {
        self.direct.note(ids);
    }
}

impl Table {
    fn of(table: AtomTable) -> Result<Self> {
        Ok(Self { script: Mutex::new(Script::new(atomlane::registry()?, &table)).into(), table })
    }

    /// Works with the script, and passes on its warnings.
    fn with_script<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Script) -> Result<T> + Send,
    ) -> PyResult<T> {
        let mut warnings = Vec::new();
        let outcome = patiently(py, || {
            let mut script = self.script.lock();
            let outcome = work(&mut script);
            warnings = script.take_warnings();
            outcome
        })?;
        warnings.into_iter().try_for_each(|text| warn(py, text))?;
        Ok(outcome)
    }

    /// A key whose values can then be read from the table itself.
    pub fn key(&self, py: Python, key: &AtomArg) -> PyResult<atomlane::Atom> {
        self.with_script(py, |script| script.share_key(&key.key()?))
    }

    /// A key to [`write`](Self::write) under.
    pub fn spelling(&self, py: Python, key: &AtomArg) -> PyResult<atomlane::Atom> {
        self.with_script(py, |script| script.spelling_of_key(&key.key()?))
    }

    /// Writes to the table itself. The script is free meanwhile, since rows may come from Python
    /// code that uses it.
    pub fn write<T: Send>(
        &self,
        py: Python,
        only: Option<&atomlane::Atom>,
        write: impl FnOnce(&Writing) -> Result<T> + Send,
    ) -> PyResult<T> {
        let begun = self.with_script(py, |script| script.begin_write(only))?;
        let writing = Writing { table: &self.table, direct: begun };
        let written = patiently(py, || write(&writing))?;
        self.with_script(py, |script| script.end_write(writing.direct)).map(|()| written)
    }

    fn find(&self, script: &Script, atom: &AtomArg) -> Result<Option<AtomId>> {
        self.table.find(&script.parse_atom(&atom.atomese())?)
    }

    fn id_of(&self, script: &Script, atom: &AtomArg) -> Result<AtomId> {
        self.find(script, atom)?
            .ok_or_else(|| invalid(format!("{} is not in the table", atom.atomese())))
    }

    /// A column of ids, or a list of ids or of atoms.
    pub fn column(&self, atoms: &Bound<PyAny>) -> PyResult<atomlane::Buffer<AtomId>> {
        let listed = (!sharing::is_array(atoms)?).then(|| atoms.extract::<Vec<AtomArg>>().ok());
        let Some(listed) = listed.flatten() else {
            return inputs::ids(self.table.device(), atoms);
        };
        self.with_script(atoms.py(), |script| {
            let mut batch = atomlane::Batch::new();
            let add = |atom: &AtomArg| batch.atom(&script.parse_atom(&atom.atomese())?);
            let wanted = listed.iter().map(add).collect::<Result<Vec<_>>>()?;
            let found = self.table.find_batch(&batch)?;
            let id =
                |(&wanted, atom)| found.get(wanted).map_or_else(|| self.id_of(script, atom), Ok);
            self.table
                .device()
                .upload(&wanted.iter().zip(&listed).map(id).collect::<Result<Vec<_>>>()?)
        })
    }

    fn snapshot(&self, py: Python) -> PyResult<Vec<u8>> {
        let mut bytes = Vec::new();
        self.with_script(py, |script| {
            script.save_values().and_then(|()| snapshot::write(&self.table, &mut bytes))
        })?;
        Ok(bytes)
    }
}

#[pymethods]
impl Table {
    #[new]
    #[pyo3(signature = (device=None))]
    fn new(py: Python, device: Option<DeviceArg>) -> PyResult<Self> {
        patiently(py, || Self::of(DeviceArg::or_best(device)?.atom_table()?))
    }

    #[getter]
    fn device(&self) -> Device {
        Device(self.table.device().clone())
    }

    #[pyo3(signature = (path, *, fixpoint=false, literal=false))]
    fn load(&self, py: Python, path: PathBuf, fixpoint: bool, literal: bool) -> PyResult<()> {
        self.with_script(py, |script| match Stored::file(path)?.into_atomese(&self.table)? {
            Some(input) => {
                run(script, if literal { input.literal() } else { input }, fixpoint, false)
                    .map(drop)
            }
            None => script.settle().map(drop),
        })
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        self.with_script(py, |script| {
            script.save_values().and_then(|()| formats::save(&self.table, path))
        })
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &self.snapshot(py)?))
    }

    #[classmethod]
    #[pyo3(signature = (snapshot, device=None))]
    fn from_bytes(
        class: &Bound<PyType>,
        snapshot: &[u8],
        device: Option<DeviceArg>,
    ) -> PyResult<Self> {
        patiently(class.py(), || {
            Self::of(Snapshot::bytes(snapshot).open(&DeviceArg::or_best(device)?)?)
        })
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<Self>().getattr("from_bytes")?, (self.to_bytes(py)?,)))
    }

    fn to(&self, py: Python, device: DeviceArg) -> PyResult<Self> {
        Self::from_bytes(&py.get_type::<Self>(), &self.snapshot(py)?, Some(device))
    }

    #[pyo3(signature = (*atoms))]
    fn add(&self, py: Python, atoms: Vec<AtomArg>) -> PyResult<()> {
        let text = Vec::from_iter(atoms.iter().map(AtomArg::atomese)).join("\n");
        self.with_script(py, |script| run(script, Input::text(&text), false, false).map(drop))
    }

    #[pyo3(signature = (source, template, *, separator=None, header=None, skip=0, quotes=true))]
    #[allow(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn add_rows(
        &self,
        py: Python,
        source: &Bound<PyAny>,
        template: &str,
        separator: Option<&str>,
        header: Option<bool>,
        skip: u64,
        quotes: bool,
    ) -> PyResult<u64> {
        let template: Template = template.parse().map_err(raise)?;
        if let Ok(path) = source.extract::<PathBuf>() {
            let separator = separator.map(Dialect::separator_named).transpose().map_err(raise)?;
            let dialect = Dialect { separator, has_header: header, skip, is_unquoted: !quotes };
            return self.write(py, None, |to| import::file(to, path, &template, dialect));
        } else if !source.hasattr("__arrow_c_stream__")? {
            return Err(PyTypeError::new_err(
                "rows come from a path, or from an object that has an Arrow stream",
            ));
        } else if (separator, header, skip, quotes) != (None, None, 0, true) {
            return Err(PyTypeError::new_err(
                "`separator`, `header`, `skip` and `quotes` are for files",
            ));
        }
        let stream = streams::import(source)?;
        self.write(py, None, |to| {
            let rows = RecordBatchStreamReader::try_new(stream)
                .map_err(|cause| invalid(cause.to_string()))?;
            import::batches(to, rows, &template)
        })
    }

    #[pyo3(signature = (text, *, fixpoint=false, trusted=false))]
    fn run(
        slf: &Bound<Self>,
        text: &str,
        fixpoint: bool,
        trusted: bool,
    ) -> PyResult<Vec<Py<PyAny>>> {
        let py = slf.py();
        let outcomes = slf
            .get()
            .with_script(py, |script| run(script, Input::text(text), fixpoint, trusted))?;
        let convert = |outcome| match outcome {
            Outcome::Rows(rows) => Rows::new(slf.clone().unbind(), *rows).into_py_any(py),
            Outcome::Reply(own) => reply(py, own),
        };
        outcomes.into_iter().map(convert).collect()
    }

    #[pyo3(signature = (*patterns))]
    fn query(slf: &Bound<Self>, patterns: Vec<AtomArg>) -> PyResult<Rows> {
        let rows = slf.get().with_script(slf.py(), |script| {
            let text = executed(script, &patterns)?;
            match <[_; 1]>::try_from(run(script, Input::text(&text), false, false)?) {
                Ok([Outcome::Rows(rows)]) => Ok(rows),
                _ => Err(invalid("this is not one query that gives atoms; `run` takes any script")),
            }
        })?;
        Ok(Rows::new(slf.clone().unbind(), *rows))
    }

    #[pyo3(signature = (*rules))]
    fn derive(&self, py: Python, rules: Vec<AtomArg>) -> PyResult<usize> {
        self.with_script(py, |script| {
            let mut lowered = Vec::new();
            for rule in rules.chunks(1) {
                script.for_each_form(Input::text(&executed(script, rule)?), |script, form| {
                    lowered.push(
                        script
                            .rule(&form)?
                            .ok_or_else(|| invalid("a rule is a Query or a Bind"))?,
                    );
                    Ok(())
                })?;
            }
            let added = script.derive(lowered)?;
            script.settle().map(|_| added)
        })
    }

    fn __len__(&self, py: Python) -> usize {
        py.detach(|| self.table.len())
    }

    fn __contains__(&self, py: Python, atom: AtomArg) -> PyResult<bool> {
        self.with_script(py, |script| Ok(self.find(script, &atom)?.is_some()))
    }

    fn count_types(&self, py: Python) -> PyResult<BTreeMap<&'static str, u64>> {
        let counts = patiently(py, || self.table.count_types())?;
        Ok(counts.into_iter().map(|(own, count)| (own.name(), count)).collect())
    }

    fn ids(&self, py: Python, atoms: &Bound<PyAny>) -> Made {
        Buffer::of(&self.column(atoms)?).into_python(py)
    }

    fn atoms(&self, py: Python, ids: &Bound<PyAny>) -> PyResult<Vec<Atom>> {
        let ids = self.column(ids)?;
        Ok(patiently(py, || self.table.get_many(&ids.to_vec()?))?.into_iter().map(Atom).collect())
    }

    fn names<'py>(&self, py: Python<'py>, ids: &Bound<PyAny>) -> PyResult<Bound<'py, PyList>> {
        let ids = self.column(ids)?;
        let column = patiently(py, || Dictionary::of(&self.table, ids.to_vec()?))?;
        PyList::new(py, display::names(py, &column))
    }

    #[pyo3(signature = (*atoms))]
    fn incoming(&self, py: Python, atoms: Vec<AtomArg>) -> PyResult<Vec<Atom>> {
        let links = self.with_script(py, |script| {
            let ids = atoms
                .iter()
                .map(|atom| self.find(script, atom))
                .collect::<Result<Option<Vec<_>>>>()?;
            ids.map_or(Ok(Vec::new()), |ids| self.table.get_many(&self.table.intersect(&ids)?))
        })?;
        Ok(links.into_iter().map(Atom).collect())
    }

    #[pyo3(signature = (atoms, *, recursive=false))]
    fn remove(&self, py: Python, atoms: &Bound<PyAny>, recursive: bool) -> PyResult<()> {
        let ids = self.column(atoms)?;
        self.with_script(py, |script| {
            match recursive {
                true => self.table.remove_recursively(&ids.to_vec()?).map(drop),
                false => self.table.remove(&ids.to_vec()?),
            }?;
            script.settle().map(drop)
        })
    }

    fn value(&self, py: Python, atom: AtomArg, key: AtomArg) -> PyResult<Option<Py<PyAny>>> {
        let value = self.with_script(py, |script| {
            self.table.value(self.id_of(script, &atom)?, &script.share_key(&key.key()?)?)
        })?;
        value.map(|value| from_value(py, value)).transpose()
    }

    fn set_value(
        &self,
        py: Python,
        atom: AtomArg,
        key: AtomArg,
        value: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        let value: Option<Value> = value.map(|value| to_value(value, 0)).transpose()?;
        let id = self.with_script(py, |script| self.id_of(script, &atom))?;
        let key = &self.spelling(py, &key)?;
        self.write(py, Some(key), |writing| {
            writing.direct.note(&[id]);
            match value {
                Some(value) => self.table.set_value(id, key, value),
                None => self.table.remove_value(id, key),
            }
        })
    }

    #[pyo3(signature = (key, atoms, dtype=None))]
    fn gather(
        &self,
        py: Python,
        key: AtomArg,
        atoms: &Bound<PyAny>,
        dtype: Option<&Bound<PyAny>>,
    ) -> Made {
        let (ids, scalar) = (self.column(atoms)?, dtype.map(arguments::scalar).transpose()?);
        let key = self.key(py, &key)?;
        let numbers = patiently(py, || {
            let stored = if self.table.has_only_f32(&key)? { Scalar::F32 } else { Scalar::F64 };
            with_float!(scalar.unwrap_or(stored), T => {
                let gathered = self.table.gather::<T>(&key, &ids)?;
                Ok(Buffer::of(&gathered.numbers).shaped(vec![ids.len(), gathered.width]))
            })
        });
        numbers?.into_python(py)
    }

    #[pyo3(signature = (key, atoms, numbers, *, add=false))]
    fn scatter(
        &self,
        py: Python,
        key: AtomArg,
        atoms: &Bound<PyAny>,
        numbers: &Bound<PyAny>,
        add: bool,
    ) -> PyResult<()> {
        let numbers = match numbers.cast_exact::<Expr>() {
            Ok(expression) => expression.call_method0("eval")?,
            Err(_) => numbers.clone(),
        };
        let (ids, numbers) =
            (self.column(atoms)?, inputs::floats(self.table.device(), &numbers, Scalar::F64)?);
        if let [rows, _, ..] = numbers.shape[..]
            && rows != ids.len()
        {
            return Err(PyValueError::new_err(format!(
                "{rows} rows do not suit {} atoms",
                ids.len()
            )));
        }
        let key = &self.spelling(py, &key)?;
        self.write(py, Some(key), |writing| {
            writing.direct.note_column(&ids)?;
            with_float!(numbers.scalar(), T => match add {
                true => self.table.scatter_add::<T>(key, &ids, &numbers.memory.cast()?),
                false => self.table.scatter::<T>(key, &ids, &numbers.memory.cast()?),
            })?;
            numbers.ready().map(drop)
        })
    }

    fn __repr__(&self, py: Python) -> String {
        format!("<Table of {} atoms on {}>", self.__len__(py), self.table.device())
    }

    fn _repr_html_(&self, py: Python) -> PyResult<String> {
        let counts = self
            .count_types(py)?
            .into_iter()
            .map(|(name, count)| vec![name.to_owned(), count.to_string()]);
        let header = vec![self.table.device().to_string(), format!("{} atoms", self.__len__(py))];
        Ok(display::html_table(&Vec::from_iter([header].into_iter().chain(counts)), ""))
    }
}
