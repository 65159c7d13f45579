//! NumPy's `.npy` files.

use std::io::{self, Write};
use std::path::Path;

use atomlane::{Error, HostVector, Number, Result, Scalar};
use bytemuck::Pod;
use half::f16;
use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};

/// Reads an array in C order, with its shape. Its numbers are converted to `wanted` only exactly.
pub fn read(path: &Path, wanted: Option<Scalar>) -> Result<(HostVector, Vec<u64>)> {
    let (vector, shape) = std::fs::read(path)
        .and_then(|bytes| decode(&bytes))
        .map_err(|cause| Error::io(path, cause))?;
    let Some(wanted) = wanted.filter(|&wanted| vector.element().scalar() != Some(wanted)) else {
        return Ok((vector, shape));
    };
    let converted = HostVector::from_numbers(wanted, numbers(&vector))?;
    let differ =
        |(old, new): &(Number, Number)| old.to_f64() != new.to_f64() && !old.to_f64().is_nan();
    if let Some((number, _)) = numbers(&vector).zip(numbers(&converted)).find(differ) {
        return Err(Error::Invalid(format!(
            "the file holds {}, and {number} is not exact as {wanted}; save it as that type",
            vector.element()
        )));
    }
    Ok((converted, shape))
}

fn numbers(vector: &HostVector) -> impl Iterator<Item = Number> {
    vector.numbers().into_iter().flatten()
}

fn decode(bytes: &[u8]) -> io::Result<(HostVector, Vec<u64>)> {
    let mut data = bytes;
    let header = NpyHeader::from_reader(&mut data)?;
    let file = NpyFile::with_header(header, data);
    let (shape, dtype) = (file.shape().to_vec(), file.dtype());
    let unsupported =
        || io::Error::other(format!("its type, {}, is not a real number type", dtype.descr()));
    let DType::Plain(plain) = &dtype else { return Err(unsupported()) };
    let promised = shape.iter().try_fold(plain.size_field(), |bytes, &len| bytes.checked_mul(len));
    if promised.is_none_or(|promised| promised > data.len() as u64) {
        return Err(io::Error::other(format!("it is too short for its shape {shape:?}")));
    }
    let vector = match (plain.type_char(), plain.size_field()) {
        (TypeChar::Bool, 1) => in_c_order::<bool, u8>(file),
        (TypeChar::Int, 1) => in_c_order::<i8, i8>(file),
        (TypeChar::Int, 2) => in_c_order::<i16, i16>(file),
        (TypeChar::Int, 4) => in_c_order::<i32, i32>(file),
        (TypeChar::Int, 8) => in_c_order::<i64, i64>(file),
        (TypeChar::Uint, 1) => in_c_order::<u8, u8>(file),
        (TypeChar::Uint, 2) => in_c_order::<u16, u16>(file),
        (TypeChar::Uint, 4) => in_c_order::<u32, u32>(file),
        (TypeChar::Uint, 8) => in_c_order::<u64, u64>(file),
        (TypeChar::Float, 2) => in_c_order::<f16, f16>(file),
        (TypeChar::Float, 4) => in_c_order::<f32, f32>(file),
        (TypeChar::Float, 8) => in_c_order::<f64, f64>(file),
        _ => Err(unsupported()),
    }?;
    Ok((vector, shape))
}

fn in_c_order<Stored: npyz::Deserialize + Into<T>, T: Pod>(
    file: NpyFile<&[u8]>,
) -> io::Result<HostVector> {
    let (shape, strides, order) = (file.shape().to_vec(), file.strides().to_vec(), file.order());
    let stored: Vec<T> = file.into_vec::<Stored>()?.into_iter().map(Into::into).collect();
    if order == Order::C {
        return Ok(stored.as_slice().into());
    }
    let position = |index: u64| {
        let axes = shape.iter().zip(&strides).rev();
        axes.fold((index, 0), |(rest, position), (len, stride)| {
            (rest / len, position + rest % len * stride)
        })
        .1
    };
    let reordered: Vec<T> =
        (0..stored.len() as u64).map(|index| stored[position(index) as usize]).collect();
    Ok(reordered.as_slice().into())
}

/// Writes an array. Structs are written as their bytes.
pub fn write(out: &mut dyn Write, vector: &HostVector, shape: &[u64]) -> io::Result<()> {
    let write = match vector.element().scalar().unwrap_or(Scalar::U8) {
        Scalar::I8 => write_as::<i8>,
        Scalar::U8 => write_as::<u8>,
        Scalar::I16 => write_as::<i16>,
        Scalar::U16 => write_as::<u16>,
        Scalar::I32 => write_as::<i32>,
        Scalar::U32 => write_as::<u32>,
        Scalar::I64 => write_as::<i64>,
        Scalar::U64 => write_as::<u64>,
        Scalar::F16 => write_as::<f16>,
        Scalar::F32 => write_as::<f32>,
        Scalar::F64 => write_as::<f64>,
    };
    write(out, vector.bytes(), shape)
}

fn write_as<T: Pod + npyz::AutoSerialize>(
    out: &mut dyn Write,
    bytes: &[u8],
    shape: &[u64],
) -> io::Result<()> {
    let mut writer =
        npyz::WriteOptions::<T>::new().default_dtype().shape(shape).writer(out).begin_nd()?;
    writer.extend(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned))?;
    writer.finish()
}
