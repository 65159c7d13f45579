//! Fitting a job's arguments to its kernel's signature.

use atomlane_core::{
    AddressSpace, AnyBuffer, Buffer, Direction, Element, Error, HostVector, Immediate, Job, JobArg,
    Number, Param, ParamKind, Program, Queue, Result, Scalar, Signature, Value,
};
use atomlane_expr::{eval, eval_as, greater, less, max, sum};

use super::item::{Item, random_numbers};
use super::vector::Vector;

/// A job as a script wrote it, with its arguments evaluated.
pub(super) struct Request {
    pub kernel: String,
    pub args: Vec<Argument>,
    /// The length of a job that was read back.
    pub length: Option<usize>,
}

pub(super) enum Argument {
    Host(Vec<f64>),
    Random(usize),
    Device(Vector),
    /// A `FloatValue` that is on a device. It is cut and padded as one on the host is.
    Column(Buffer<f64>),
    /// A `Connector`: the parameter takes the length, which this sets unless it is -1.
    Mark(f64),
}

/// A job that is ready for its stream.
pub(super) struct Bound {
    pub job: Job,
    pub length: usize,
    /// How each argument reads back, but for the host vectors, which the job itself brings back.
    pub shown: Vec<Option<Item>>,
    /// The device vectors that it writes, their buffers, and the numbers that its length covers.
    pub written: Vec<(Vector, AnyBuffer, usize)>,
}

impl Argument {
    pub fn of(item: Item) -> Result<Self> {
        let item = item.present()?;
        if let Some(numbers) = item.numbers() {
            return Ok(Self::Host(numbers));
        }
        match item {
            Item::Vector(vector) => Ok(Self::Device(vector)),
            Item::Column(numbers) => Ok(Self::Column(numbers)),
            Item::Random(count) => Ok(Self::Random(count)),
            other => Err(Error::Invalid(format!(
                "a job's argument is a vector of numbers or a Connector of one, not {other}"
            ))),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Host(numbers) => numbers.len(),
            Self::Random(count) => *count,
            Self::Device(vector) => vector.len(),
            Self::Column(numbers) => numbers.len(),
            Self::Mark(_) => 1,
        }
    }
}

impl Request {
    /// The device vectors that it was meant to write. Where the kernel cannot tell, that is all.
    pub fn outputs(&self, program: &Program) -> Vec<Vector> {
        let params = program.signature(&self.kernel).map_or(&[][..], |kernel| &kernel.params);
        let may_write = |index: usize| {
            params.get(index).is_none_or(|param| param.direction() == Direction::Output)
        };
        let output = |(index, arg): (usize, &Argument)| match arg {
            Argument::Device(vector) if may_write(index) => Some(vector.clone()),
            _ => None,
        };
        self.args.iter().enumerate().filter_map(output).collect()
    }

    pub fn bind(mut self, program: &Program, uploads: &Queue) -> Result<Bound> {
        let signature = program.signature(&self.kernel)?;
        self.complete(signature)?;
        let mut binder = Binder { signature, uploads, length: 0, written: Vec::new() };
        binder.length = binder.length_of(&self)?;
        let (mut args, mut shown) = (Vec::new(), Vec::new());
        for (param, arg) in signature.params.iter().zip(self.args) {
            let (arg, item) = binder.bind(param, arg)?;
            args.push(arg);
            shown.push(item);
        }
        let job = args.into_iter().fold(Job::new(self.kernel, binder.length), Job::arg);
        Ok(Bound { job, length: binder.length, shown, written: binder.written })
    }

    /// With no mark, the length fills a last integer parameter that has no argument.
    fn complete(&mut self, signature: &Signature) -> Result<()> {
        let params = &signature.params;
        if let Some(ParamKind::Value(Element::Numbers { scalar, width: 1 })) =
            params.last().map(|last| &last.kind)
            && scalar.is_integer()
            && self.args.len() + 1 == params.len()
            && !self.args.iter().any(|arg| matches!(arg, Argument::Mark(_)))
        {
            self.args.push(Argument::Mark(-1.0));
        }
        signature.check_count(self.args.len())
    }
}

struct Binder<'a> {
    signature: &'a Signature,
    uploads: &'a Queue,
    length: usize,
    written: Vec<(Vector, AnyBuffer, usize)>,
}

fn is_buffer(param: &Param) -> bool {
    matches!(param.kind, ParamKind::Pointer { space, .. } if space != AddressSpace::Local)
}

impl Binder<'_> {
    fn length_of(&self, request: &Request) -> Result<usize> {
        let mut explicit = request.length;
        let (mut input, mut output) = (None::<usize>, None::<(usize, &str)>);
        for (param, arg) in self.signature.params.iter().zip(&request.args) {
            match *arg {
                Argument::Mark(_) if is_buffer(param) => {
                    return Err(self.mismatch(param, "a Connector, which marks a scalar"));
                }
                Argument::Mark(-1.0) => {}
                Argument::Mark(number) => {
                    let length = as_count(number).ok_or_else(|| {
                        self.refusal(format!("{} is not a length", Number::Float(number)))
                    })?;
                    if let Some(other) = explicit.replace(length).filter(|&other| other != length) {
                        return Err(
                            self.refusal(format!("it has two lengths, {other} and {length}"))
                        );
                    }
                }
                _ if is_buffer(param) => {
                    let elements = arg.len() / self.shape(param)?.1;
                    if param.direction() == Direction::Output {
                        output = output.into_iter().chain([(elements, &*param.name)]).min();
                    } else {
                        input = input.into_iter().chain([elements]).min();
                    }
                }
                _ => {}
            }
        }
        // A Connector needs a parameter to mark.
        let is_scalar = |param: &Param| {
            matches!(param.kind, ParamKind::Value(Element::Numbers { width: 1, .. }))
        };
        let remedy = if self.signature.params.iter().any(is_scalar) {
            "give the length, as in (Connector (Number 42))"
        } else {
            "no parameter can take a length, so give it an output with an element for each work-item"
        };
        match (explicit, input, output) {
            (None, Some(input), Some((output, name))) if output < input => {
                Err(self.refusal(format!(
                    "its output `{name}` has {output} elements and every input has at least \
                     {input}; {remedy}"
                )))
            }
            _ => (explicit.or(input).or(output.map(|(output, _)| output)))
                .ok_or_else(|| self.refusal(format!("it has no vector; {remedy}"))),
        }
    }

    /// The type of a parameter's numbers, and how many of them one element has room for.
    fn shape(&self, param: &Param) -> Result<(Scalar, usize)> {
        let shape = |element: &Element| {
            element.scalar().map(|scalar| (scalar, element.size() / scalar.size()))
        };
        param.element().and_then(shape).ok_or_else(|| self.mismatch(param, "numbers"))
    }

    fn bind(&mut self, param: &Param, arg: Argument) -> Result<(JobArg, Option<Item>)> {
        if is_buffer(param) {
            return self.bind_buffer(param, arg);
        }
        let count = match param.kind {
            ParamKind::Value(Element::Numbers { width, .. }) => usize::from(width),
            _ => 1,
        };
        if arg.len() != count {
            return Err(self.mismatch(param, format!("{} numbers in place of {count}", arg.len())));
        }
        let numbers = match arg {
            Argument::Host(numbers) => numbers,
            Argument::Random(_) => random_numbers(count, precision(self.shape(param)?.0)).collect(),
            Argument::Device(vector) => vector.fetch()?,
            Argument::Column(numbers) => numbers.to_vec()?,
            Argument::Mark(_) => vec![self.length as f64],
        };
        let constant = if let ParamKind::Pointer { .. } = param.kind {
            Immediate::Local(as_count(numbers[0]).ok_or_else(|| {
                self.mismatch(param, format!("{}, which is not a count", Number::Float(numbers[0])))
            })?)
        } else {
            Immediate::Value(self.convert(param, numbers.iter().copied(), 1)?)
        };
        Ok((constant.into(), Some(Item::Value(Value::Float(numbers)))))
    }

    fn bind_buffer(&mut self, param: &Param, arg: Argument) -> Result<(JobArg, Option<Item>)> {
        let (scalar, lanes) = self.shape(param)?;
        if !arg.len().is_multiple_of(lanes) {
            let given = format!("{} numbers, which is no multiple of {lanes}", arg.len());
            return Err(self.mismatch(param, given));
        }
        let numbers = match arg {
            Argument::Device(vector) => return self.bind_vector(param, vector),
            Argument::Column(numbers) => match self.fitted(&numbers, scalar, lanes)? {
                Some(copy) => return self.bind_vector(param, Vector::of_buffer(copy)),
                None => self.convert(param, numbers.to_vec()?.into_iter(), self.length)?,
            },
            Argument::Host(numbers) => self.convert(param, numbers.into_iter(), self.length)?,
            _ => self.convert(param, random_numbers(arg.len(), precision(scalar)), self.length)?,
        };
        Ok((numbers.into(), None))
    }

    /// The job's own copy of a column, unless the host must convert it or say why it cannot.
    fn fitted(
        &self,
        column: &Buffer<f64>,
        scalar: Scalar,
        lanes: usize,
    ) -> Result<Option<AnyBuffer>> {
        if column.device() != self.uploads.device() || !matches!(scalar, Scalar::F32 | Scalar::F64)
        {
            return Ok(None);
        }
        let copy = column.device().zeros::<f64>(self.length.saturating_mul(lanes))?;
        let shared = ..copy.len().min(column.len());
        copy.slice(shared)?.copy_from(&column.slice(shared)?)?;
        if scalar == Scalar::F64 {
            return Ok(Some(AnyBuffer::clone(&copy)));
        }
        let size = max(&copy, -&copy);
        let misfits = sum(greater(&size, f64::from(f32::MAX)) * less(&size, f64::INFINITY));
        if eval(misfits)?.get(0)? > 0.0 {
            return Ok(None);
        }
        Ok(Some(AnyBuffer::clone(&*eval_as::<f32, _>(&copy)?)))
    }

    fn bind_vector(&mut self, param: &Param, vector: Vector) -> Result<(JobArg, Option<Item>)> {
        let (scalar, lanes) = self.shape(param)?;
        if vector.len() / lanes < self.length {
            let (held, length) = (vector.len(), self.length);
            let given = format!("a device vector of {held} numbers for a job of length {length}");
            return Err(self.mismatch(param, given));
        }
        let buffer = vector.buffer(self.uploads, scalar).map_err(|e| self.misfit(param, e))?;
        if param.direction() == Direction::Output {
            let clashes = |(other, written, _): &(Vector, AnyBuffer, usize)| {
                other.is_same(&vector) && written.element() != buffer.element()
            };
            if self.written.iter().any(clashes) {
                return Err(self.mismatch(param, "a vector that it also writes as another type"));
            }
            self.written.push((vector.clone(), buffer.clone(), self.length * lanes));
        }
        Ok((JobArg::Buffer(buffer), Some(Item::Vector(vector))))
    }

    /// The numbers in a parameter's type, cut or padded with zeros to so many elements.
    fn convert(
        &self,
        param: &Param,
        numbers: impl Iterator<Item = f64>,
        elements: usize,
    ) -> Result<HostVector> {
        let (scalar, lanes) = self.shape(param)?;
        let (count, device) = (elements.saturating_mul(lanes), self.uploads.device().info());
        let bytes = (count as u64).saturating_mul(scalar.size() as u64);
        if bytes > device.max_allocation {
            let reason = format!("a job of length {elements} is past its largest allocation");
            return Err(device.out_of_memory(bytes, reason));
        }
        let given = HostVector::from_numbers(scalar, numbers.take(count))
            .map_err(|error| self.misfit(param, error))?;
        if given.len() == count {
            return Ok(given);
        }
        let mut padded = HostVector::zeros(scalar.into(), count)?;
        padded.bytes_mut()[..given.bytes().len()].copy_from_slice(given.bytes());
        Ok(padded)
    }

    fn misfit(&self, param: &Param, error: Error) -> Error {
        match error {
            Error::Invalid(reason) => self.mismatch(param, format!("numbers of which {reason}")),
            other => other,
        }
    }

    fn mismatch(&self, param: &Param, given: impl Into<String>) -> Error {
        Error::Argument {
            kernel: self.signature.name.clone(),
            param: param.name.clone(),
            wanted: param.kind.to_string(),
            given: given.into(),
        }
    }

    fn refusal(&self, reason: String) -> Error {
        Error::Launch { kernel: self.signature.name.clone(), reason }
    }
}

fn as_count(number: f64) -> Option<usize> {
    (number.fract() == 0.0 && (0.0..usize::MAX as f64).contains(&number)).then_some(number as usize)
}

fn precision(scalar: Scalar) -> u32 {
    match scalar {
        Scalar::F16 => 11,
        Scalar::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    }
}
