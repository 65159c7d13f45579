//! Atoms and values on the host.

use atomlane::atomese::{Atomese, parse_atom};
use atomlane::query::{Term, Variable};
use atomlane::{AtomType, Value, limits};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyString, PyTuple, PyType};

use crate::calls::raise;

/// A node or link with all that it holds, apart from any table.
#[pyclass(module = "atomlane", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct Atom(pub atomlane::Atom);

#[pymethods]
impl Atom {
    #[new]
    #[pyo3(signature = (atom_type, /, *parts))]
    fn new(atom_type: &str, parts: Vec<Bound<PyAny>>) -> PyResult<Self> {
        let child = |part: &Bound<PyAny>| match part.cast::<Self>() {
            Ok(atom) => Ok(atom.get().0.clone()),
            Err(_) => match part.extract::<f64>() {
                Ok(number) => atomlane::Atom::from_numbers(&[number]).map_err(raise),
                Err(_) => Err(PyTypeError::new_err(format!(
                    "{atom_type} takes one name, or atoms, and not {part:?}"
                ))),
            },
        };
        let atom = match &parts[..] {
            [name] if name.is_instance_of::<PyString>() => {
                let name: String = name.extract()?;
                AtomType::node(atom_type).and_then(|node| atomlane::Atom::node(node, &name))
            }
            _ if matches!(atom_type, "Number" | "NumberNode") => {
                let numbers =
                    parts.iter().map(|part| part.extract()).collect::<PyResult<Vec<f64>>>()?;
                atomlane::Atom::from_numbers(&numbers)
            }
            _ => {
                let children = parts.iter().map(child).collect::<PyResult<Vec<_>>>()?;
                AtomType::link(atom_type).and_then(|link| atomlane::Atom::link(link, children))
            }
        };
        atom.map(Self).map_err(raise)
    }

    #[staticmethod]
    fn parse(text: &str) -> PyResult<Self> {
        parse_atom(text).map(Self).map_err(raise)
    }

    #[getter(r#type)]
    fn atom_type(&self) -> &'static str {
        self.0.atom_type().name()
    }

    #[getter]
    fn name(&self) -> Option<&str> {
        self.0.name()
    }

    #[getter]
    fn children(&self) -> Vec<Self> {
        self.0.children().iter().cloned().map(Self).collect()
    }

    fn __repr__(&self) -> String {
        Atomese(&self.0).to_string()
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyType>, Bound<'py, PyTuple>)> {
        let mut parts = vec![self.atom_type().into_bound_py_any(py)?];
        parts.extend(self.name().map(|name| name.into_bound_py_any(py)).transpose()?);
        for child in self.children() {
            parts.push(child.into_bound_py_any(py)?);
        }
        Ok((py.get_type::<Self>(), PyTuple::new(py, parts)?))
    }
}

/// A variable for each of some names, which spaces or commas separate.
#[pyfunction]
pub fn variables<'py>(py: Python<'py>, names: &str) -> PyResult<Bound<'py, PyTuple>> {
    let names =
        names.split(|own: char| own == ',' || own.is_whitespace()).filter(|name| !name.is_empty());
    let variable = |name: &str| {
        atomlane::Atom::node(AtomType::VARIABLE, &format!("${}", bare(name))).map(Atom)
    };
    PyTuple::new(py, names.map(variable).collect::<Result<Vec<_>, _>>().map_err(raise)?)
}

/// A variable's name as that of a column.
pub fn bare(name: &str) -> &str {
    name.strip_prefix('$').unwrap_or(name)
}

/// An atom, or text that stands for one. What the text means depends on the call.
#[derive(FromPyObject)]
pub enum AtomArg {
    #[pyo3(annotation = "Atom")]
    Atom(Py<Atom>),
    #[pyo3(annotation = "str")]
    Text(String),
}

impl AtomArg {
    pub fn atomese(&self) -> String {
        match self {
            Self::Atom(atom) => atom.get().__repr__(),
            Self::Text(text) => text.clone(),
        }
    }

    /// Text is a predicate's name.
    pub fn key(&self) -> atomlane::Result<atomlane::Atom> {
        match self {
            Self::Atom(atom) => Ok(atom.get().0.clone()),
            Self::Text(name) => atomlane::Atom::node(AtomType::PREDICATE, name),
        }
    }

    /// Its position among some columns. Text is a column's name, with or without the `$`.
    pub fn position<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> atomlane::Result<usize> {
        let names = Vec::from_iter(names.into_iter().map(bare));
        let wanted = match self {
            Self::Atom(atom) if atom.get().0.atom_type() == AtomType::VARIABLE => atom.get().name(),
            Self::Atom(_) => None,
            Self::Text(name) => Some(&**name),
        };
        names.iter().position(|&name| Some(name) == wanted.map(bare)).ok_or_else(|| {
            crate::calls::invalid(format!(
                "there is no column {}, only {}",
                self.atomese(),
                names.join(", ")
            ))
        })
    }

    /// The variable that it is or names.
    pub fn among<'a>(&self, variables: &'a [Variable]) -> atomlane::Result<&'a Variable> {
        Ok(&variables[self.position(variables.iter().map(Variable::name))?])
    }

    /// An atom with some of these variables in it. Text is the name of one.
    pub fn term(&self, variables: &[Variable]) -> atomlane::Result<Term> {
        fn term(atom: &atomlane::Atom) -> Term {
            match (atom.atom_type(), atom.name()) {
                (AtomType::VARIABLE, Some(name)) => Variable::new(name).into(),
                (_, Some(_)) => atom.into(),
                (link, None) => Term::link(link, atom.children().iter().map(term)),
            }
        }
        match self {
            Self::Atom(atom) if atom.get().0.atom_type() != AtomType::VARIABLE => {
                Ok(term(&atom.get().0))
            }
            _ => self.among(variables).map(Term::from),
        }
    }
}

pub fn to_value(object: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
    if let Ok(atom) = object.cast::<Atom>() {
        return Ok(Value::Atom(atom.get().0.clone()));
    } else if depth > limits::MAX_DEPTH {
        return Err(raise(atomlane::Error::limit(
            "the nesting depth of a value",
            limits::MAX_DEPTH,
        )));
    }
    let is_one =
        |object: &Bound<PyAny>| object.is_instance_of::<PyString>() || object.len().is_err();
    let items = match is_one(object) {
        true => vec![object.clone()],
        false => object.try_iter()?.collect::<PyResult<_>>()?,
    };
    let all = |test: fn(&Bound<PyAny>) -> bool| !items.is_empty() && items.iter().all(test);
    let is_number = |item: &Bound<PyAny>| {
        is_one(item) && !item.is_instance_of::<PyString>() && !item.is_instance_of::<Atom>()
    };
    if all(|item| item.is_instance_of::<PyBool>()) {
        items.iter().map(|item| item.extract()).collect::<PyResult<_>>().map(Value::Bool)
    } else if all(|item| item.is_instance_of::<PyString>()) {
        items.iter().map(|item| item.extract()).collect::<PyResult<_>>().map(Value::String)
    } else if items.iter().all(is_number) {
        items.iter().map(|item| item.extract()).collect::<PyResult<_>>().map(Value::Float)
    } else {
        items.iter().map(|item| to_value(item, depth + 1)).collect::<PyResult<_>>().map(Value::Link)
    }
}

pub fn from_value(py: Python, value: Value) -> PyResult<Py<PyAny>> {
    match value {
        Value::Float(numbers) => numbers.into_py_any(py),
        Value::Float32(numbers) => numbers.into_py_any(py),
        Value::Bool(bits) => bits.into_py_any(py),
        Value::String(texts) => texts.into_py_any(py),
        Value::Atom(atom) => Atom(atom).into_py_any(py),
        Value::Void => Vec::<f64>::new().into_py_any(py),
        Value::Link(values) | Value::Uniset(values) | Value::Queue(values) => {
            let values = values.into_iter().map(|value| from_value(py, value));
            values.collect::<PyResult<Vec<_>>>()?.into_py_any(py)
        }
    }
}
