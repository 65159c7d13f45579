//! Fused expressions, whose number type is known only at run time.

use std::any::Any;
use std::sync::Arc;

use atomlane::arithmetic::{Binary, Unary};
use atomlane::{Error, Number, Numeric, Result, Scalar, expr};
use pyo3::basic::CompareOp;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::arguments::{self, dtype};
use crate::buffer::{Buffer, Made, fold_named};
use crate::calls::{invalid, patiently, raise};
use crate::sharing;

/// Evaluates an expression with a name for the type that a [`Scalar`] is, if it is one of a list.
macro_rules! with_types {
    ($scalar:expr, $T:ident, $body:expr, $wanted:literal, $($variant:ident $type:ty),*) => {
        match $scalar {
            $(atomlane::Scalar::$variant => {
                type $T = $type;
                $body
            })*
            other => Err(crate::calls::invalid(format!(
                concat!("this needs ", $wanted, ", not {}"),
                crate::arguments::dtype(other)
            ))),
        }
    };
}

macro_rules! with_numeric {
    ($scalar:expr, $T:ident => $body:expr) => {
        crate::expr::with_types!($scalar, $T, $body, "32- or 64-bit numbers", U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64)
    };
}

macro_rules! with_float {
    ($scalar:expr, $T:ident => $body:expr) => {
        crate::expr::with_types!($scalar, $T, $body, "float32 or float64", F32 f32, F64 f64)
    };
}

pub(crate) use {with_float, with_numeric, with_types};

/// Arithmetic on buffers that is yet to be computed.
#[pyclass(module = "atomlane", frozen, subclass)]
#[derive(Clone)]
pub struct Expr {
    scalar: Scalar,
    tree: Tree,
    /// That of its buffers, if they have several axes and more than one number.
    shape: Option<Vec<usize>>,
}

#[derive(Clone)]
enum Tree {
    Buffer(Buffer),
    /// An [`expr::Expr`] of the scalar's type, and one of its buffers that is shared, if any is.
    Typed(Arc<dyn Any + Send + Sync>, Option<Buffer>),
    Constant(Number),
}

/// A number as `T`, if it fits.
pub fn exactly<T: Numeric>(number: Number) -> Result<T> {
    let misfit = || invalid(format!("{number} does not fit in {}", dtype(T::SCALAR)));
    let bytes = T::SCALAR.encode(number).ok_or_else(misfit)?;
    Ok(atomlane::bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()]))
}

pub fn mixed(a: Scalar, b: Scalar) -> Error {
    invalid(format!("{} and {} do not mix; convert one with `astype`", dtype(a), dtype(b)))
}

impl Expr {
    pub fn of_buffer(buffer: Buffer) -> Self {
        let has_axes = buffer.shape.len() > 1 && buffer.memory.len() != 1;
        let shape = has_axes.then(|| buffer.shape.clone());
        Self { scalar: buffer.scalar(), tree: Tree::Buffer(buffer), shape }
    }

    fn constant(&self, number: Number) -> Self {
        Self { scalar: self.scalar, tree: Tree::Constant(number), shape: None }
    }

    fn flat(self) -> Self {
        Self { shape: None, ..self }
    }

    /// An expression, or a number that takes its type.
    fn operand(&self, object: &Bound<PyAny>) -> PyResult<Self> {
        match object.cast::<Self>() {
            Ok(other) => Ok(other.get().clone()),
            Err(_) if sharing::is_array(object)? && object.len().is_ok() => {
                Err(PyTypeError::new_err("an operand is a buffer or a number; `upload` the array"))
            }
            Err(_) => arguments::number(object).map(|number| self.constant(number)),
        }
    }

    fn shared(&self) -> Option<&Buffer> {
        match &self.tree {
            Tree::Buffer(buffer) => Some(buffer).filter(|own| own.is_shared()),
            Tree::Typed(_, shared) => shared.as_ref(),
            Tree::Constant(_) => None,
        }
    }

    fn typed<T: Numeric>(&self) -> Result<expr::Expr<T>> {
        match &self.tree {
            _ if self.scalar != T::SCALAR => Err(mixed(T::SCALAR, self.scalar)),
            Tree::Buffer(buffer) => Ok(buffer.memory.cast()?.into()),
            Tree::Typed(tree, _) => {
                Ok(tree.downcast_ref::<expr::Expr<T>>().expect("it is of its scalar").clone())
            }
            Tree::Constant(number) => exactly::<T>(*number).map(Into::into),
        }
    }

    fn made_of<T: Numeric>(tree: expr::Expr<T>, operands: &[&Self]) -> Result<Self> {
        let shared = operands.iter().find_map(|operand| operand.shared()).cloned();
        let mut shapes = operands.iter().filter_map(|operand| operand.shape.as_ref());
        let shape = shapes.next();
        if let Some((shape, other)) = shape.zip(shapes.find(|other| Some(*other) != shape)) {
            return Err(invalid(format!(
                "the shapes {shape:?} and {other:?} differ; `repeat`, `tile` or `reshape` one"
            )));
        }
        Ok(Self {
            scalar: T::SCALAR,
            tree: Tree::Typed(Arc::new(tree), shared),
            shape: shape.cloned(),
        })
    }

    /// Computes with it, between any other library's earlier and later work.
    fn compute<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let settle = || self.shared().map_or(Ok(()), |buffer| buffer.ready().map(drop));
        let result = settle().and_then(|()| work())?;
        settle().map(|()| result)
    }

    pub fn flags(&self) -> Result<atomlane::Buffer<u32>> {
        self.compute(|| with_numeric!(self.scalar, T => expr::flags(self.typed::<T>()?)))
    }

    pub fn doubles(&self) -> Result<atomlane::Buffer<f64>> {
        self.compute(|| with_numeric!(self.scalar, T => expr::eval_as(self.typed::<T>()?)))
    }

    fn zip(&self, function: Binary, other: &Self) -> PyResult<Self> {
        let zipped = || {
            with_numeric!(self.scalar, T => {
                Self::made_of(self.typed::<T>()?.zip(function, other.typed::<T>()?), &[self, other])
            })
        };
        zipped().map_err(raise)
    }

    fn with(&self, function: Binary, other: &Bound<PyAny>) -> PyResult<Self> {
        self.zip(function, &self.operand(other)?)
    }

    fn after(&self, function: Binary, other: &Bound<PyAny>) -> PyResult<Self> {
        self.operand(other)?.zip(function, self)
    }

    fn floats(&self) -> PyResult<&Self> {
        with_float!(self.scalar, _T => Ok(self)).map_err(raise)
    }
}

/// A new expression from this one as an [`expr::Expr`].
macro_rules! derived {
    ($self:ident, $with:ident, |$x:ident| $tree:expr) => {
        (|| $with!($self.scalar, T => {
            let $x = $self.typed::<T>()?;
            Expr::made_of::<T>($tree, &[$self])
        }))()
        .map_err(raise)
    };
}

impl Expr {
    fn map(&self, function: Unary) -> PyResult<Self> {
        derived!(self, with_numeric, |x| x.map(function))
    }
}

#[pymethods]
impl Expr {
    /// So that a NumPy number on the left leaves the operator to us.
    #[classattr]
    #[allow(non_upper_case_globals, reason = "NumPy's name for it")]
    const __array_priority__: f64 = 100.0;

    #[getter]
    fn dtype(&self) -> &'static str {
        dtype(self.scalar)
    }

    #[pyo3(signature = (*, out=None))]
    fn eval(&self, py: Python, out: Option<Py<Buffer>>) -> Made {
        let Some(out) = out else {
            let eval = || with_numeric!(self.scalar, T => Ok(Buffer::of(&expr::eval(self.typed::<T>()?)?)));
            let flat = patiently(py, || self.compute(eval))?;
            let shape = self.shape.clone().unwrap_or_else(|| flat.shape.clone());
            return flat.shaped(shape).into_python(py);
        };
        let eval = |target: &atomlane::AnyBuffer| with_numeric!(out.get().scalar(), T => expr::eval_into::<T>(&target.cast()?, self.typed::<T>()?));
        patiently(py, || self.compute(|| out.get().change(eval))).map(|()| out)
    }

    fn item<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let buffer = self.eval(py, None)?.into_bound(py);
        match buffer.get().memory.len() {
            1 => buffer.call_method1("reshape", (1,))?.get_item(0),
            len => Err(raise(invalid(format!("`item` needs one number, and there are {len}")))),
        }
    }

    fn __float__(&self, py: Python) -> PyResult<f64> {
        self.item(py)?.extract()
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(false) {
            return Err(PyValueError::new_err("an expression has no numbers yet to share"));
        }
        self.eval(py, None)?.into_bound(py).call_method1("__array__", (dtype,))
    }

    fn __bool__(&self) -> PyResult<bool> {
        Err(PyTypeError::new_err("an expression is neither true nor false; use `item` or `len`"))
    }

    fn __repr__(&self) -> String {
        format!("<Expr of {}>", self.dtype())
    }

    fn astype(&self, dtype: &Bound<PyAny>) -> PyResult<Self> {
        let wanted = arguments::scalar(dtype)?;
        let cast = || {
            with_numeric!(self.scalar, T => with_numeric!(wanted, O => {
                Self::made_of(expr::cast::<O, T>(self.typed::<T>()?), &[self])
            }))
        };
        cast().map_err(raise)
    }

    fn __richcmp__(&self, other: &Bound<PyAny>, how: CompareOp) -> PyResult<Self> {
        match how {
            CompareOp::Gt => self.with(Binary::Greater, other),
            CompareOp::Ge => self.with(Binary::AtLeast, other),
            CompareOp::Lt => self.after(Binary::Greater, other),
            CompareOp::Le => self.after(Binary::AtLeast, other),
            CompareOp::Eq => self.with(Binary::Equal, other),
            CompareOp::Ne => {
                self.with(Binary::Equal, other)?.zip(Binary::Equal, &self.constant(0.into()))
            }
        }
    }

    fn select(&self, a: &Bound<PyAny>, b: &Bound<PyAny>) -> PyResult<Self> {
        let (a, b) = (self.operand(a)?, self.operand(b)?);
        let selected = || {
            with_numeric!(self.scalar, T => {
                let tree = expr::select::<T>(self.typed::<T>()?, a.typed::<T>()?, b.typed::<T>()?);
                Self::made_of(tree, &[self, &a, &b])
            })
        };
        selected().map_err(raise)
    }

    fn sum(&self) -> PyResult<Self> {
        derived!(self, with_numeric, |x| expr::sum(x)).map(Self::flat)
    }

    fn least(&self) -> PyResult<Self> {
        derived!(self, with_numeric, |x| expr::least(x)).map(Self::flat)
    }

    fn greatest(&self) -> PyResult<Self> {
        derived!(self, with_numeric, |x| expr::greatest(x)).map(Self::flat)
    }

    fn mean(&self) -> PyResult<Self> {
        derived!(self, with_float, |x| expr::mean(x)).map(Self::flat)
    }

    #[pyo3(signature = (width, fold="sum"))]
    fn fold_rows(&self, width: usize, fold: &str) -> PyResult<Self> {
        let fold = fold_named(fold)?;
        derived!(self, with_numeric, |x| expr::fold_rows(x, width, fold)).map(Self::flat)
    }

    fn repeat(&self, each: usize) -> PyResult<Self> {
        derived!(self, with_numeric, |x| expr::repeat(x, each)).map(Self::flat)
    }

    fn tile(&self, times: usize) -> PyResult<Self> {
        derived!(self, with_numeric, |x| expr::tile(x, times)).map(Self::flat)
    }

    fn __pow__(&self, other: &Bound<PyAny>, _modulus: Option<Bound<PyAny>>) -> PyResult<Self> {
        self.floats()?.with(Binary::Pow, other)
    }

    fn __rpow__(&self, other: &Bound<PyAny>, _modulus: Option<Bound<PyAny>>) -> PyResult<Self> {
        self.floats()?.after(Binary::Pow, other)
    }

    fn __truediv__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.floats()?.with(Binary::Divide, other)
    }

    fn __rtruediv__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.floats()?.after(Binary::Divide, other)
    }

    fn __add__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.with(Binary::Add, other)
    }

    fn __radd__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.after(Binary::Add, other)
    }

    fn __sub__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.with(Binary::Subtract, other)
    }

    fn __rsub__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.after(Binary::Subtract, other)
    }

    fn __mul__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.with(Binary::Multiply, other)
    }

    fn __rmul__(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.after(Binary::Multiply, other)
    }

    fn remainder(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.with(Binary::Remainder, other)
    }

    fn min(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.with(Binary::Min, other)
    }

    fn max(&self, other: &Bound<PyAny>) -> PyResult<Self> {
        self.with(Binary::Max, other)
    }

    fn __neg__(&self) -> PyResult<Self> {
        self.map(Unary::Negate)
    }

    fn __abs__(&self) -> PyResult<Self> {
        self.map(Unary::Abs)
    }

    fn sqrt(&self) -> PyResult<Self> {
        self.floats()?.map(Unary::Sqrt)
    }

    fn exp(&self) -> PyResult<Self> {
        self.floats()?.map(Unary::Exp)
    }

    fn ln(&self) -> PyResult<Self> {
        self.floats()?.map(Unary::Ln)
    }

    fn log2(&self) -> PyResult<Self> {
        self.floats()?.map(Unary::Log2)
    }

    fn sin(&self) -> PyResult<Self> {
        self.floats()?.map(Unary::Sin)
    }

    fn cos(&self) -> PyResult<Self> {
        self.floats()?.map(Unary::Cos)
    }

    fn tan(&self) -> PyResult<Self> {
        self.floats()?.map(Unary::Tan)
    }

    fn tanh(&self) -> PyResult<Self> {
        self.floats()?.map(Unary::Tanh)
    }

    fn floor(&self) -> PyResult<Self> {
        self.floats()?.map(Unary::Floor)
    }
}
