//! NumPy's `.npy` files.

use std::io::{self, Write};
use std::path::Path;

use atomlane::{Error, HostVector, Number, Result, Scalar};
use npyz::{DType, Endianness, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};

/// The largest item of a structured array, and so the largest struct that is filled by its fields.
pub const MOST_ITEM_BYTES: usize = 1 << 24;

/// Each number type, and NumPy's code for it.
const CODES: [(Scalar, &str); 11] = {
    use Scalar::*;
    [
        (I8, "i1"),
        (U8, "u1"),
        (I16, "i2"),
        (U16, "u2"),
        (I32, "i4"),
        (U32, "u4"),
        (I64, "i8"),
        (U64, "u8"),
        (F16, "f2"),
        (F32, "f4"),
        (F64, "f8"),
    ]
};

/// What a file's header says.
#[derive(Clone)]
pub struct Layout {
    pub shape: Vec<u64>,
    pub dtype: DType,
}

pub struct Npy {
    pub layout: Layout,
    /// In C order.
    pub items: Vec<u8>,
}

/// One number of each item of an array.
#[derive(Clone, Copy)]
pub struct Column {
    pub offset: usize,
    pub scalar: Scalar,
    is_swapped: bool,
}

impl Layout {
    pub fn of(scalar: Scalar, shape: Vec<u64>) -> Self {
        Self { shape, dtype: dtype_of(scalar) }
    }

    pub fn is_complex(&self) -> bool {
        matches!(&self.dtype, DType::Plain(plain) if plain.type_char() == TypeChar::Complex)
    }

    pub fn item_bytes(&self) -> usize {
        self.dtype.num_bytes().unwrap_or(usize::MAX)
    }
}

pub fn dtype_of(scalar: Scalar) -> DType {
    plain(CODES.iter().find(|known| known.0 == scalar).map_or("u1", |known| known.1))
}

/// The type with a code such as `f4` or `V3`, in the host's byte order.
pub fn plain(code: &str) -> DType {
    let has_order = !code.starts_with('V') && &code[1..] != "1";
    let order = if has_order { Endianness::of_machine().to_str() } else { "|" };
    DType::Plain(format!("{order}{code}").parse().expect("the callers' codes are NumPy's"))
}

/// Whether a field is only the gap between two others.
pub fn is_padding(field: &npyz::Field) -> bool {
    matches!(&field.dtype, DType::Plain(plain) if plain.type_char() == TypeChar::RawData)
}

/// The numbers of a type that starts at `offset`, in order. A complex number is two.
pub fn columns(dtype: &DType, mut offset: usize) -> Result<Vec<Column>> {
    let (mut all, size) = (Vec::new(), |dtype: &DType| dtype.num_bytes().unwrap_or(0));
    match dtype {
        _ if size(dtype) == 0 => {}
        DType::Array(count, inner) => {
            for index in 0..*count as usize {
                all.extend(columns(inner, offset + index * size(inner))?);
            }
        }
        DType::Record(fields) => {
            for field in fields {
                if !is_padding(field) {
                    all.extend(columns(&field.dtype, offset)?);
                }
                offset += size(&field.dtype);
            }
        }
        DType::Plain(plain) => {
            let (letter, parts) = match plain.type_char() {
                TypeChar::Bool => ("u", 1),
                TypeChar::Complex => ("f", 2),
                other => (other.to_str(), 1),
            };
            let code = format!("{letter}{}", plain.size_field() / parts);
            let unknown = || Error::Invalid(format!("its type {} is not a number", dtype.descr()));
            let scalar = CODES.iter().find(|known| known.1 == code).ok_or_else(unknown)?.0;
            let is_swapped =
                ![Endianness::of_machine(), Endianness::Irrelevant].contains(&plain.endianness());
            let at = |part| Column { offset: offset + part * scalar.size(), scalar, is_swapped };
            all.extend((0..parts as usize).map(at));
        }
    }
    Ok(all)
}

impl Column {
    pub fn read(self, item: &[u8]) -> Number {
        let mut bytes = [0; 8];
        let bytes = &mut bytes[..self.scalar.size()];
        bytes.copy_from_slice(&item[self.offset..][..self.scalar.size()]);
        if self.is_swapped {
            bytes.reverse();
        }
        self.scalar.decode(bytes)
    }

    /// Writes its number to the start of `to` as a `wanted`, if that is exact.
    pub fn convert(self, item: &[u8], wanted: Scalar, to: &mut [u8]) -> Result<()> {
        let number = self.read(item);
        let is_same = |bytes: &[u8; 8]| {
            wanted.decode(&bytes[..wanted.size()]).to_f64() == number.to_f64()
                || number.to_f64().is_nan()
        };
        let bytes = wanted.encode(number).filter(is_same).ok_or_else(|| {
            Error::Invalid(format!(
                "the file holds {}, and {number} is not exact as {wanted}; save it as that type",
                self.scalar
            ))
        })?;
        to[..wanted.size()].copy_from_slice(&bytes[..wanted.size()]);
        Ok(())
    }
}

impl Npy {
    pub fn is_named_by(text: &str) -> bool {
        text.to_ascii_lowercase().ends_with(".npy")
    }

    pub fn read(path: &str) -> Result<Self> {
        let read = std::fs::read(path).and_then(|bytes| Self::decode(&bytes));
        read.map_err(|cause| Error::io(Path::new(path), cause))
    }

    fn decode(mut data: &[u8]) -> io::Result<Self> {
        let file = NpyFile::with_header(NpyHeader::from_reader(&mut data)?, io::empty());
        let layout = Layout { shape: file.shape().to_vec(), dtype: file.dtype() };
        let (shape, size) = (&layout.shape, layout.item_bytes());
        if !(1..=MOST_ITEM_BYTES).contains(&size) {
            let dtype = layout.dtype.descr();
            let message =
                format!("its type {dtype} is not numbers of 1 to {MOST_ITEM_BYTES} bytes");
            return Err(io::Error::other(message));
        }
        let promised = shape.iter().try_fold(size as u64, |bytes, &len| bytes.checked_mul(len));
        let stored = promised.and_then(|promised| data.get(..usize::try_from(promised).ok()?));
        let stored = stored
            .ok_or_else(|| io::Error::other(format!("it is too short for its shape {shape:?}")))?;
        let item = |index: usize| {
            let axes = shape.iter().zip(file.strides()).rev();
            let (_, position) = axes.fold((index as u64, 0), |(rest, position), (len, stride)| {
                (rest / len, position + rest % len * stride)
            });
            &stored[position as usize * size..][..size]
        };
        let items = match file.order() {
            Order::C => stored.to_vec(),
            Order::Fortran => (0..stored.len() / size).flat_map(item).copied().collect(),
        };
        Ok(Self { layout, items })
    }

    /// The type of its numbers, unless it is a structured array.
    pub fn scalar(&self) -> Result<Scalar> {
        if let DType::Record(_) = self.layout.dtype {
            let dtype = self.layout.dtype.descr();
            return Err(Error::Invalid(format!("the file holds structs, {dtype}")));
        }
        Ok(columns(&self.layout.dtype, 0)?[0].scalar)
    }

    /// The numbers of a plain array, converted only exactly.
    pub fn numbers(&self, wanted: Scalar) -> Result<HostVector> {
        let (stored, column) = (self.scalar()?, columns(&self.layout.dtype, 0)?[0]);
        let mut vector = HostVector::zeros(wanted.into(), self.items.len() / stored.size())?;
        if stored == wanted && !column.is_swapped {
            vector.bytes_mut().copy_from_slice(&self.items);
        } else {
            let places = vector.bytes_mut().chunks_exact_mut(wanted.size());
            let mut pairs = self.items.chunks_exact(stored.size()).zip(places);
            pairs.try_for_each(|(item, place)| column.convert(item, wanted, place))?;
        }
        Ok(vector)
    }
}

pub fn write(out: &mut dyn Write, layout: &Layout, items: &[u8]) -> io::Result<()> {
    let header = npyz::WriteOptions::new_header_only().dtype(layout.dtype.clone());
    header.shape(&layout.shape).writer(out).write_header_only()?.write_all(items)
}
