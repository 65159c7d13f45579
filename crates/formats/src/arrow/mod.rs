//! Rows as Arrow batches, and as Parquet and Arrow files, in bounded memory.

mod spare;

use std::io::Write;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, LargeStringArray, RecordBatch,
    RecordBatchOptions, StringArray,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef};
use atomlane_core::{Error, Result};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
pub use {arrow_array as array, arrow_schema as schema};

use crate::dictionary::{Encoder, Entries, encode};
use crate::files::output_error;
use crate::{Dictionary, Field, Frame};

/// The most cells in one batch.
const BATCH_CELLS: usize = 1 << 21;

/// A [`Frame`] as record batches. Atoms are text, counts are `Int64`, and other numbers `Float64`.
pub struct Batches {
    frame: Frame,
    schema: SchemaRef,
    has_dictionaries: bool,
    /// One for each column of atoms.
    encoders: Vec<Encoder>,
}

impl Batches {
    /// Each column of atoms is a dictionary, which has that batch's names and may have earlier ones.
    pub fn new(frame: Frame) -> Self {
        Self::with(frame, true)
    }

    /// Files get plain text: an Arrow file cannot change a dictionary, and Parquet makes its own.
    fn with(frame: Frame, has_dictionaries: bool) -> Self {
        let fields = frame.fields().iter().map(|(name, field)| {
            let data_type = match field {
                Field::Atoms if has_dictionaries => {
                    DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into())
                }
                Field::Atoms => DataType::LargeUtf8,
                Field::Counts => DataType::Int64,
                Field::Numbers => DataType::Float64,
            };
            arrow_schema::Field::new(name, data_type, *field == Field::Atoms)
        });
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let encoders = vec![Encoder::default(); frame.columns_of_atoms()];
        Self { frame, schema, has_dictionaries, encoders }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let most = BATCH_CELLS / self.frame.fields().len().max(1);
        let window = self.frame.read_over(most, spare::take)?;
        if window.len == 0 {
            return Ok(None);
        }
        let mut columns: Vec<ArrayRef> = Vec::new();
        let encoded = encode(self.frame.table(), &mut self.encoders, window.atoms);
        for names in encoded.inspect_err(|_| self.encoders.fill(Encoder::default()))? {
            columns.push(match self.has_dictionaries {
                true => dictionary_array(names).map_err(failure)?,
                false => Arc::new(LargeStringArray::from_iter(names.iter())),
            });
        }
        for numbers in window.numbers {
            columns.push(match self.frame.fields()[columns.len()].1 {
                Field::Counts => {
                    Arc::new(Int64Array::from_iter_values(numbers.iter().map(|&n| n as i64)))
                }
                _ => Arc::new(Float64Array::from(numbers)),
            });
        }
        let options = RecordBatchOptions::new().with_row_count(Some(window.len));
        RecordBatch::try_new_with_options(self.schema(), columns, &options)
            .map(Some)
            .map_err(failure)
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

fn dictionary_array(names: Dictionary) -> Result<ArrayRef, ArrowError> {
    let Dictionary { mut keys, has_gaps, entries: Entries { offsets, text } } = names;
    let nulls = has_gaps.then(|| {
        let is_bound = BooleanBuffer::collect_bool(keys.len(), |row| keys[row] >= 0);
        keys.iter_mut().for_each(|key| *key = 0.max(*key));
        NullBuffer::new(is_bound)
    });
    let offsets = OffsetBuffer::new(offsets.into());
    let values = Arc::new(StringArray::try_new(offsets, text.into_bytes().into(), None)?);
    // SAFETY: each key that is not null is the position of an entry.
    Ok(Arc::new(unsafe {
        DictionaryArray::new_unchecked(Int32Array::new(spare::lend(keys), nulls), values)
    }))
}

pub(crate) fn failure(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(cause.to_string())
}

/// Writes an Arrow IPC file, which is also known as Feather. A failure of `out` is an
/// [`Error::Io`].
pub fn write_arrow(frame: Frame, out: impl Write) -> Result<()> {
    let blame = |error| match error {
        ArrowError::IoError(_, cause) => output_error(cause),
        other => failure(other),
    };
    let batches = Batches::with(frame, false);
    let mut writer = FileWriter::try_new(out, &batches.schema).map_err(blame)?;
    for batch in batches {
        writer.write(&batch?).map_err(blame)?;
    }
    writer.finish().map_err(blame)
}

/// Writes a Parquet file. A failure of `out` is an [`Error::Io`].
pub fn write_parquet(frame: Frame, mut out: impl Write) -> Result<()> {
    if frame.fields().is_empty() {
        return Err(failure("Parquet cannot hold the rows of a query that has no variables"));
    }
    let batches = Batches::with(frame, false);
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    // The writer wants an output that is `Send`, so each finished row group is passed on from memory.
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batches.schema(), Some(properties)).map_err(failure)?;
    for batch in batches {
        writer.write(&batch?).map_err(failure)?;
        out.write_all(&std::mem::take(writer.inner_mut())).map_err(output_error)?;
    }
    out.write_all(&writer.into_inner().map_err(failure)?).map_err(output_error)
}
