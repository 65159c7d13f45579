//! The rows of Arrow batches, and of Parquet and Arrow files.

use std::fmt::Write;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType, Float16Type,
    Float32Type, Float64Type,
};
use arrow_array::{Array, RecordBatchReader, downcast_integer_array};
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_ipc::{Block, root_as_footer};
use arrow_schema::{ArrowError, DataType};
use atomlane_core::{Error, Result};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use super::pieces::{Builder, Row, Sink, empty, parse_number};
use super::{Binary, Template};
use crate::arrow::failure;

/// Appends what one cell holds.
type Reading<'a, T> = Box<dyn Fn(usize, &mut T) -> Result<(), String> + 'a>;

fn unless_null<'a, T: 'a>(array: &'a dyn Array, read: Reading<'a, T>) -> Reading<'a, T> {
    match array.logical_nulls() {
        Some(nulls) => {
            Box::new(move |row, to| if nulls.is_null(row) { Err(empty()) } else { read(row, to) })
        }
        None => read,
    }
}

fn through_keys<'a, T: 'a>(
    array: &'a dyn Array,
    of_values: fn(&'a dyn Array) -> Reading<'a, T>,
) -> Reading<'a, T> {
    let dictionary = array.as_any_dictionary();
    if dictionary.values().is_empty() {
        return Box::new(|_, _| Err(empty()));
    }
    let (keys, read) = (dictionary.normalized_keys(), of_values(dictionary.values()));
    Box::new(move |row, to| read(keys[row], to))
}

fn texts<'a>(array: &'a dyn Array) -> Reading<'a, String> {
    fn of<'a>(cell: impl Fn(usize) -> &'a str + 'a) -> Reading<'a, String> {
        Box::new(move |row, text| {
            text.push_str(cell(row));
            Ok(())
        })
    }
    let read: Reading<String> = downcast_integer_array! {
        array => Box::new(|row, text| write!(text, "{}", array.value(row)).map_err(|_| empty())),
        DataType::Utf8 => of(|row| array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => of(|row| array.as_string::<i64>().value(row)),
        DataType::Utf8View => of(|row| array.as_string_view().value(row)),
        DataType::Dictionary(..) => through_keys(array, texts),
        other => Box::new(move |_, _| Err(format!("is {other}, and only text or integers make a name"))),
    };
    unless_null(array, read)
}

fn numbers<'a>(array: &'a dyn Array) -> Reading<'a, Vec<f64>> {
    fn of<'a>(cell: impl Fn(usize) -> f64 + 'a) -> Reading<'a, Vec<f64>> {
        Box::new(move |row, numbers| {
            numbers.push(cell(row));
            Ok(())
        })
    }
    fn decimal<T: DecimalType>(array: &dyn Array) -> Reading<'_, Vec<f64>> {
        Box::new(|row, numbers| {
            let text = array.as_primitive::<T>().value_as_string(row);
            parse_number(&text).map(|number| numbers.push(number))
        })
    }
    fn list<'a>(
        values: &'a dyn Array,
        span: impl Fn(usize) -> Range<usize> + 'a,
    ) -> Reading<'a, Vec<f64>> {
        let read = numbers(values);
        Box::new(move |row, numbers| span(row).try_for_each(|at| read(at, numbers)))
    }
    let read: Reading<Vec<f64>> = downcast_integer_array! {
        array => of(|row| array.value(row) as f64),
        DataType::Float16 => of(|row| array.as_primitive::<Float16Type>().value(row).into()),
        DataType::Float32 => of(|row| array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => of(|row| array.as_primitive::<Float64Type>().value(row)),
        DataType::Boolean => of(|row| u8::from(array.as_boolean().value(row)).into()),
        DataType::Decimal32(..) => decimal::<Decimal32Type>(array),
        DataType::Decimal64(..) => decimal::<Decimal64Type>(array),
        DataType::Decimal128(..) => decimal::<Decimal128Type>(array),
        DataType::Decimal256(..) => decimal::<Decimal256Type>(array),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            let read = texts(array);
            Box::new(move |row, numbers| {
                let mut text = String::new();
                read(row, &mut text)?;
                parse_number(&text).map(|number| numbers.push(number))
            })
        }
        DataType::Dictionary(..) => through_keys(array, numbers),
        DataType::List(_) => {
            let (values, ends) = (array.as_list::<i32>().values(), array.as_list::<i32>().offsets());
            list(values, |row| ends[row] as usize..ends[row + 1] as usize)
        }
        DataType::LargeList(_) => {
            let (values, ends) = (array.as_list::<i64>().values(), array.as_list::<i64>().offsets());
            list(values, |row| ends[row] as usize..ends[row + 1] as usize)
        }
        DataType::FixedSizeList(_, width) => {
            let width = *width as usize;
            list(array.as_fixed_size_list().values(), move |row| row * width..(row + 1) * width)
        }
        other => Box::new(move |_, _| Err(format!("is {other}, which is not numbers"))),
    };
    unless_null(array, read)
}

struct Cells<'a> {
    texts: Vec<Reading<'a, String>>,
    numbers: Vec<Reading<'a, Vec<f64>>>,
    row: usize,
}

impl Row for Cells<'_> {
    fn text(&self, column: usize, text: &mut String) -> Result<(), String> {
        self.texts[column](self.row, text)
    }

    fn numbers(&self, column: usize, numbers: &mut Vec<f64>) -> Result<(), String> {
        self.numbers[column](self.row, numbers)
    }
}

fn find_columns(template: &Template, schema: &arrow_schema::Schema) -> Result<Vec<usize>> {
    let names = Vec::from_iter(schema.fields().iter().map(|field| field.name()));
    template.find_columns(&names).map_err(Error::Invalid)
}

pub fn read(batches: &mut dyn RecordBatchReader, template: &Template, sink: Sink) -> Result<()> {
    let places = find_columns(template, &batches.schema())?;
    read_columns(batches, &places, template, sink)
}

fn read_columns(
    batches: &mut dyn RecordBatchReader,
    places: &[usize],
    template: &Template,
    sink: Sink,
) -> Result<()> {
    let (mut builder, mut before) = (Builder::new(template, sink), 0);
    for batch in batches {
        let batch = batch.map_err(failure)?;
        let arrays = || places.iter().map(|&at| &**batch.column(at));
        let mut cells = Cells {
            texts: arrays().map(texts).collect(),
            numbers: arrays().map(numbers).collect(),
            row: 0,
        };
        for row in 0..batch.num_rows() {
            cells.row = row;
            builder.push(&cells, || before + row as u64 + 1)?;
        }
        before += batch.num_rows() as u64;
    }
    builder.finish()
}

pub fn read_file(format: Binary, file: File, template: &Template, sink: Sink) -> Result<()> {
    let read_file = || match format {
        Binary::Arrow => {
            check_blocks(&file).map_err(failure)?;
            read(&mut FileReader::try_new(file, None).map_err(failure)?, template, sink)
        }
        Binary::ArrowStream => {
            read(&mut StreamReader::try_new(file, None).map_err(failure)?, template, sink)
        }
        Binary::Parquet => {
            // Parquet's own types will do, and those that a writer adds may be unknown to Arrow.
            let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
            let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)
                .map_err(failure)?;
            let places = find_columns(template, reader.schema())?;
            let wanted = std::collections::BTreeSet::from_iter(places.iter().copied());
            let places = Vec::from_iter(places.iter().map(|&at| wanted.range(..at).count()));
            let mask = ProjectionMask::roots(reader.parquet_schema(), wanted);
            let reader = reader.with_projection(mask).with_batch_size(1 << 13).build();
            read_columns(&mut reader.map_err(failure)?, &places, template, sink)
        }
    };
    // Those crates panic at some kinds of damage.
    catch_unwind(AssertUnwindSafe(read_file)).unwrap_or_else(|_| Err(failure("it is damaged")))
}

/// The reader clears as much memory as an Arrow file's footer claims for a block, before it looks.
fn check_blocks(mut file: &File) -> Result<(), ArrowError> {
    let damaged = || ArrowError::IpcError("it is damaged, or cut short".to_owned());
    let (mut tail, len) = ([0; 10], file.metadata()?.len());
    let end = len.checked_sub(tail.len() as u64).ok_or_else(damaged)?;
    file.seek(SeekFrom::Start(end)).and_then(|_| file.read_exact(&mut tail))?;
    let start = end.checked_sub(read_footer_length(tail)? as u64).ok_or_else(damaged)?;
    let mut bytes = vec![0; (end - start) as usize];
    file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut bytes))?;
    let footer = root_as_footer(&bytes).map_err(|_| damaged())?;
    let fits = |block: &Block| {
        let parts = [block.offset(), block.metaDataLength().into(), block.bodyLength()];
        let after = |end: u64, part: i64| end.checked_add(part.try_into().ok()?);
        parts.into_iter().try_fold(0, after).is_some_and(|end| end <= start)
    };
    let mut blocks =
        [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten();
    if blocks.all(fits) { Ok(()) } else { Err(damaged()) }
}
