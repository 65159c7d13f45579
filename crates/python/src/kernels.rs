//! Programs, launches and streams of jobs.

use std::path::PathBuf;

use atomlane::{AnyBuffer, Arg, Direction, Grid, Job, JobArg, Result};
use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use crate::arguments::{self, Argument};
use crate::buffer::Buffer;
use crate::calls::{POLL, invalid, patiently, raise};
use crate::device::{self, Device};

/// Builds the program that a path or a URL names.
#[pyfunction]
pub fn load(py: Python, url: PathBuf) -> PyResult<Program> {
    let program = patiently(py, || atomlane::load(&url.to_string_lossy()))?;
    device::with_kept(program.device(), |_| ());
    Ok(Program(program))
}

/// A program built for a device. Its kernels are its attributes.
#[pyclass(module = "atomlane", frozen)]
pub struct Program(pub atomlane::Program);

#[pymethods]
impl Program {
    #[getter]
    fn device(&self) -> Device {
        Device(self.0.device().clone())
    }

    #[getter]
    fn signatures(&self) -> Vec<String> {
        self.0.signatures().iter().map(ToString::to_string).collect()
    }

    #[getter]
    fn log(&self) -> &str {
        self.0.log()
    }

    fn stream(&self, py: Python) -> PyResult<Stream> {
        patiently(py, || atomlane::Stream::to(&self.0)).map(|stream| Stream(stream, self.0.clone()))
    }

    fn __getitem__(&self, py: Python, name: &str) -> PyResult<Kernel> {
        patiently(py, || self.0.kernel(name)).map(Kernel)
    }

    fn __getattr__(&self, py: Python, name: &str) -> PyResult<Kernel> {
        self.0.signature(name).map_err(|error| PyAttributeError::new_err(error.to_string()))?;
        self.__getitem__(py, name)
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// A kernel, which is launched by calling it.
#[pyclass(module = "atomlane", frozen)]
pub struct Kernel(atomlane::Kernel);

type Arguments<'a> = SmallVec<[Argument<'a>; 6]>;

impl Kernel {
    fn launch(&self, grid: Grid, arguments: &Arguments) -> Result<()> {
        let args = Vec::<Arg>::from_iter(arguments.iter().map(|argument| match argument {
            Argument::Buffer(buffer) => (&buffer.memory).into(),
            Argument::Adopted(memory) | Argument::OnHost(memory) => memory.into(),
            Argument::Immediate(immediate) => immediate.clone().into(),
        }));
        // SAFETY: whoever calls a C kernel from Python vouches for it, as with `ctypes`.
        unsafe { self.0.launch(grid, args) }
    }

    /// For each argument, an earlier one that is the same memory. Each adoption is a buffer of its
    /// own, so if they were copied apart, one copy back would undo what was written to the other.
    fn twins(&self, arguments: &Arguments) -> Result<Vec<Option<usize>>> {
        let params = &self.0.signature().params;
        let spans = Vec::from_iter(arguments.iter().take(params.len()).map(|argument| {
            let memory = argument.memory()?;
            let start = crate::sharing::address_of(memory).ok()?;
            Some((memory, start..start + memory.raw().len))
        }));
        let mut twins = vec![None; arguments.len()];
        for (later, earlier) in
            (0..spans.len()).flat_map(|at| (0..at).map(move |other| (at, other)))
        {
            let (Some((a, ours)), Some((b, theirs))) = (&spans[later], &spans[earlier]) else {
                continue;
            };
            let overlap =
                a.device() == b.device() && ours.start.max(theirs.start) < ours.end.min(theirs.end);
            let is_written =
                [later, earlier].iter().any(|&at| params[at].direction() == Direction::Output);
            if overlap && ours == theirs {
                twins[later].get_or_insert(earlier);
            } else if overlap && is_written && !std::ptr::eq(a.raw().buffer, b.raw().buffer) {
                return Err(invalid(format!(
                    "the arrays for `{}` and `{}` overlap in part, and one may be written",
                    params[earlier].name, params[later].name
                )));
            }
        }
        Ok(twins)
    }

    /// A launch on memory that another library has, which finds it finished.
    fn launch_shared(&self, grid: Grid, mut arguments: Arguments) -> Result<()> {
        let (device, mut originals) = (self.0.device(), Vec::new());
        let twins = self.twins(&arguments)?;
        for (position, twin) in twins.into_iter().enumerate() {
            if let Argument::Buffer(buffer) = &arguments[position] {
                buffer.ready()?;
            }
            originals.push(arguments[position].stage(device)?);
            let both =
                twin.and_then(|twin| arguments[twin].memory().zip(arguments[position].memory()));
            if let Some((earlier, own)) = both {
                arguments[position] = Argument::Adopted(earlier.cast_to(own.element().clone())?);
            }
        }
        self.launch(grid, &arguments).and(device.finish())?;
        let params = self.0.signature().params.iter().map(|param| param.direction());
        for ((original, staged), direction) in originals.iter().zip(&arguments).zip(params) {
            if let (Some(original), Argument::Adopted(staged), Direction::Output) =
                (original, staged, direction)
            {
                original.cast::<u8>()?.copy_from(&staged.cast()?)?;
            }
        }
        Ok(())
    }
}

#[pymethods]
impl Kernel {
    #[pyo3(signature = (grid, /, *args, group=None))]
    fn __call__(
        &self,
        py: Python,
        grid: &Bound<PyAny>,
        args: &Bound<PyTuple>,
        group: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        let (grid, params) = (arguments::grid(grid, group)?, &self.0.signature().params);
        let objects = SmallVec::<[_; 6]>::from_iter(args.iter_borrowed());
        let (mut arguments, mut is_shared) = (Arguments::new(), false);
        for (position, object) in objects.iter().enumerate() {
            let argument = Argument::new(self.0.device(), params.get(position), object)?;
            is_shared |= match &argument {
                Argument::Buffer(buffer) => buffer.is_shared(),
                Argument::Adopted(_) | Argument::OnHost(_) => true,
                Argument::Immediate(_) => false,
            };
            arguments.push(argument);
        }
        let launched = match is_shared {
            true => py.detach(|| self.launch_shared(grid, arguments)),
            false => py.detach(|| self.launch(grid, &arguments)),
        };
        launched.map_err(raise)
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// A job's memory as numbers, or as bytes if it holds structs.
fn numbers(memory: AnyBuffer) -> Result<Buffer> {
    let scalar = memory.element().scalar().unwrap_or(atomlane::Scalar::U8);
    memory.cast_to(scalar.into()).map(Buffer::flat)
}

/// Jobs for one program, which run in order while the writer goes on.
#[pyclass(module = "atomlane", frozen)]
pub struct Stream(atomlane::Stream, atomlane::Program);

#[pymethods]
impl Stream {
    #[pyo3(signature = (kernel, grid, /, *args, group=None))]
    fn write(
        &self,
        py: Python,
        kernel: String,
        grid: &Bound<PyAny>,
        args: Vec<Bound<PyAny>>,
        group: Option<&Bound<PyAny>>,
    ) -> PyResult<()> {
        let params = self.1.signature(&kernel).map_or(&[][..], |signature| &signature.params);
        let mut job = Job::new(kernel, arguments::grid(grid, group)?);
        for (position, object) in args.iter().enumerate() {
            let is_ours = object.is_instance_of::<Buffer>();
            let argument = Argument::new(self.1.device(), params.get(position), object)?;
            job = job.arg(patiently(py, || {
                Ok(match argument {
                    Argument::Buffer(buffer) => JobArg::Buffer(buffer.ready()?.clone()),
                    Argument::Adopted(memory) if is_ours || !memory.device().is_host() => {
                        JobArg::Buffer(memory)
                    }
                    Argument::Adopted(memory) | Argument::OnHost(memory) => {
                        memory.download()?.into()
                    }
                    Argument::Immediate(immediate) => immediate.into(),
                })
            })?);
        }
        // SAFETY: as for a launch.
        patiently(py, || unsafe { self.0.write(job) })
    }

    /// Only arrays that were copied in come back: the caller has the others.
    fn read(&self, py: Python) -> PyResult<Vec<Py<Buffer>>> {
        let buffers = patiently(py, || {
            let job = loop {
                atomlane::query::check_interrupt()?;
                match self.0.unread() {
                    0 => break self.0.read()?,
                    _ if let Some(job) = self.0.read_timeout(POLL) => break job?,
                    _ => {}
                }
            };
            let host = device::open(Some("cpu://"))?;
            let memory = |arg: &JobArg| match arg {
                JobArg::Vector(vector) => Some(AnyBuffer::upload(&host, vector)),
                _ => None,
            };
            job.args()
                .iter()
                .filter_map(memory)
                .map(|memory| numbers(memory?))
                .collect::<Result<Vec<_>>>()
        })?;
        buffers.into_iter().map(|buffer| buffer.into_python(py)).collect()
    }

    fn __len__(&self) -> usize {
        self.0.unread()
    }

    fn close(&self, py: Python) {
        py.detach(|| self.0.close());
    }

    fn __enter__(slf: Py<Self>) -> Py<Self> {
        slf
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) {
        self.close(py);
    }
}
