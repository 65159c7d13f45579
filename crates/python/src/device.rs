//! Devices.

use std::collections::BTreeMap;
use std::path::PathBuf;

use atomlane::{AnyBuffer, Columns, Result, Scalar, Source};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::buffer::{Buffer, Made};
use crate::calls::{invalid, patiently, raise};
use crate::expr::{exactly, with_numeric};
use crate::kernels::Program;
use crate::{arguments, inputs};

/// The devices that have been used, which stay open as a CUDA context does.
static OPEN: Mutex<Vec<(atomlane::Device, Option<Columns>)>> = Mutex::new(Vec::new());

pub fn open(url: Option<&str>) -> Result<atomlane::Device> {
    url.map_or_else(atomlane::best, atomlane::open).inspect(|device| with_kept(device, |_| ()))
}

pub fn with_kept<T>(device: &atomlane::Device, work: impl FnOnce(&mut Option<Columns>) -> T) -> T {
    let mut open = OPEN.lock();
    match open.iter().position(|(known, _)| known == device) {
        Some(position) => work(&mut open[position].1),
        None => work(&mut open.push_mut((device.clone(), None)).1),
    }
}

pub fn columns_of(device: &atomlane::Device) -> Result<Columns> {
    with_kept(device, |kept| kept.clone()).map_or_else(
        || device.columns().inspect(|new| with_kept(device, |kept| *kept = Some(new.clone()))),
        Ok,
    )
}

#[derive(FromPyObject)]
pub enum DeviceArg {
    #[pyo3(annotation = "Device")]
    Open(Py<Device>),
    #[pyo3(annotation = "str")]
    Url(String),
}

impl DeviceArg {
    pub fn open(&self) -> Result<atomlane::Device> {
        match self {
            Self::Open(device) => Ok(device.get().0.clone()),
            Self::Url(url) => open(Some(url)),
        }
    }

    pub fn or_best(device: Option<Self>) -> Result<atomlane::Device> {
        device.map_or_else(|| open(None), |device| device.open())
    }
}

/// The URL of each device that can be opened.
#[pyfunction]
pub fn devices(py: Python) -> PyResult<Vec<String>> {
    patiently(py, || {
        let registry = atomlane::registry()?;
        let all =
            registry.schemes().flat_map(|scheme| registry.devices(scheme).unwrap_or_default());
        Ok(all.map(|info| info.to_string()).collect())
    })
}

/// An open device.
#[pyclass(module = "atomlane", frozen, eq)]
#[derive(PartialEq)]
pub struct Device(pub atomlane::Device);

/// How to build a program.
#[derive(Default)]
pub struct Options {
    defines: BTreeMap<String, String>,
    includes: Vec<PathBuf>,
    options: String,
    is_checked: bool,
}

impl Options {
    pub fn of(keywords: Option<&Bound<PyDict>>) -> PyResult<Self> {
        let mut own = Self::default();
        for (name, value) in keywords.into_iter().flatten() {
            match &*name.extract::<String>()? {
                "defines" => {
                    let defines: BTreeMap<String, Bound<PyAny>> = value.extract()?;
                    own.defines = defines
                        .into_iter()
                        .map(|(name, value)| (name, value.to_string()))
                        .collect();
                }
                "includes" => own.includes = value.extract()?,
                "options" => own.options = value.extract()?,
                "checked" => own.is_checked = value.extract()?,
                other => {
                    let message = format!("`{other}` is not defines, includes, options or checked");
                    return Err(pyo3::exceptions::PyTypeError::new_err(message));
                }
            }
        }
        Ok(own)
    }

    fn apply(self, source: Source) -> Source {
        let source =
            self.defines.iter().fold(source, |source, (name, value)| source.define(name, value));
        let source = self.includes.into_iter().fold(source, Source::include).option(&self.options);
        if self.is_checked { source.checked() } else { source }
    }
}

fn scalar_or(dtype: Option<&Bound<PyAny>>, default: Scalar) -> PyResult<Scalar> {
    dtype.map_or(Ok(default), arguments::scalar)
}

#[pymethods]
impl Device {
    #[new]
    #[pyo3(signature = (url=None))]
    fn new(py: Python, url: Option<&str>) -> PyResult<Self> {
        patiently(py, || open(url)).map(Self)
    }

    #[getter]
    fn url(&self) -> String {
        self.0.to_string()
    }

    #[getter]
    fn info<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let json = serde_json::to_string(self.0.info()).expect("it is plain data");
        py.import("json")?.call_method1("loads", (json,))
    }

    fn __repr__(&self) -> String {
        format!("Device({:?})", self.url())
    }

    #[pyo3(signature = (shape, dtype=None))]
    fn zeros(&self, py: Python, shape: &Bound<PyAny>, dtype: Option<&Bound<PyAny>>) -> Made {
        let (shape, scalar) = (arguments::shape(shape)?, scalar_or(dtype, Scalar::F32)?);
        let len = shape.iter().fold(1, |size: usize, &len| size.saturating_mul(len));
        let zeros = Buffer::flat(patiently(py, || AnyBuffer::zeros(&self.0, scalar.into(), len))?);
        if shape.is_empty() { zeros } else { zeros.shaped(shape) }.into_python(py)
    }

    #[pyo3(signature = (data, dtype=None))]
    fn upload(&self, py: Python, data: &Bound<PyAny>, dtype: Option<&Bound<PyAny>>) -> Made {
        let scalar = dtype.map(arguments::scalar).transpose()?;
        inputs::copied(&self.0, data, scalar)?.into_python(py)
    }

    #[allow(clippy::wrong_self_convention, reason = "every array library calls it this")]
    fn from_dlpack(&self, py: Python, array: &Bound<PyAny>) -> Made {
        match Buffer::adopt(&self.0, array)? {
            shared if *shared.memory.device() == self.0 => shared.into_python(py),
            _ => Err(raise(invalid(format!(
                "the array is on the host; `upload` copies it to {}",
                self.0
            )))),
        }
    }

    #[pyo3(signature = (len, dtype=None))]
    fn arange(&self, py: Python, len: usize, dtype: Option<&Bound<PyAny>>) -> Made {
        let scalar = scalar_or(dtype, Scalar::U32)?;
        let range = || {
            with_numeric!(scalar, T => {
                Ok(Buffer::of(&columns_of(&self.0)?.range::<T>(exactly(0.into())?, exactly(1.into())?, len)?))
            })
        };
        patiently(py, range)?.into_python(py)
    }

    #[pyo3(signature = (len, dtype=None, *, seed))]
    fn random(&self, py: Python, len: usize, dtype: Option<&Bound<PyAny>>, seed: u64) -> Made {
        let scalar = scalar_or(dtype, Scalar::F32)?;
        let random = || with_numeric!(scalar, T => Ok(Buffer::of(&columns_of(&self.0)?.random::<T>(seed, len)?)));
        patiently(py, random)?.into_python(py)
    }

    #[pyo3(signature = (path, **options))]
    fn load(
        &self,
        py: Python,
        path: PathBuf,
        options: Option<&Bound<PyDict>>,
    ) -> PyResult<Program> {
        let options = Options::of(options)?;
        patiently(py, || self.0.build(&options.apply(Source::file(path)?))).map(Program)
    }

    #[pyo3(signature = (text, name="program.cl", **options))]
    fn build(
        &self,
        py: Python,
        text: &str,
        name: &str,
        options: Option<&Bound<PyDict>>,
    ) -> PyResult<Program> {
        let options = Options::of(options)?;
        patiently(py, || self.0.build(&options.apply(Source::text(name, text)))).map(Program)
    }

    fn finish(&self, py: Python) -> PyResult<()> {
        patiently(py, || self.0.finish())
    }

    fn empty_pool(&self, py: Python) {
        py.detach(|| self.0.empty_pool());
    }
}
