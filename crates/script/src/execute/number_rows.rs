//! Rows on the device that are each a `FloatValue`.

use atomlane_atomese::MAX_HOST_ROWS;
use atomlane_core::columns::{Column, Comparison, Pairs};
use atomlane_core::{Buffer, Columns, Error, Result, Value};
use atomlane_expr::{cast, eval, repeat, select};

#[derive(Clone)]
pub(super) struct NumberRows {
    /// The rows end to end.
    pub numbers: Buffer<f64>,
    /// At least 1.
    pub width: usize,
}

impl NumberRows {
    pub fn single(numbers: Buffer<f64>) -> Self {
        Self { numbers, width: 1 }
    }

    pub fn len(&self) -> usize {
        self.numbers.len() / self.width
    }

    pub fn gather(&self, on: &Columns, rows: &Column) -> Result<Self> {
        Ok(Self { numbers: on.gather_rows(&self.numbers, self.width, rows)?, ..*self })
    }

    /// Copies them to the host.
    pub fn to_values(&self) -> Result<Vec<Value>> {
        if self.len() > MAX_HOST_ROWS {
            return Err(Error::limit("the number of rows outside a FloatColumn", MAX_HOST_ROWS));
        }
        Ok(self
            .numbers
            .to_vec()?
            .chunks(self.width)
            .map(|row| Value::Float(row.to_vec()))
            .collect())
    }

    /// For each row, the sum of it and the earlier ones that have its key.
    ///
    /// Each pass doubles the rows that a sum covers, so the sums are pairwise, and the same at every run.
    pub fn running_totals(&self, on: &Columns, keys: &Column) -> Result<Self> {
        let (Pairs { keys, values: order }, (len, width)) =
            (on.sort_pairs(keys, None)?, (self.len(), self.width));
        // A total starts from zero, which has no sign.
        let mut sums = eval(self.gather(on, &order)?.numbers + 0.0)?;
        for reach in
            std::iter::successors(Some(1), |reach| Some(reach * 2)).take_while(|&reach| reach < len)
        {
            let is_same =
                on.compare(&keys.slice(reach..)?, Comparison::Equal, &keys.slice(..len - reach)?)?;
            if on.largest(&is_same)? == 0 {
                break;
            }
            let (earlier, later) =
                (sums.slice(..(len - reach) * width)?, sums.slice(reach * width..)?);
            let added =
                eval(later + select(repeat(cast::<f64, u32>(is_same), width), earlier, 0.0))?;
            sums = on.concat([&sums.slice(..reach * width)?, &added])?;
        }
        let totals = on.device().allocate(sums.len())?;
        on.put(&totals, &order, &sums).map(|()| Self { numbers: totals, width })
    }
}
