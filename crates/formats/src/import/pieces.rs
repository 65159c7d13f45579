//! Rows to batches of atoms, through a template.

use atomlane_atomese::expr::Size;
use atomlane_core::{Atom, AtomRef, AtomType, Batch, BatchIds, Result, Transaction, Value};

use super::template::{Item, Recipe, Setting, Step, Template};
use super::{at_row, shown};

/// A piece is finished once it has so many atoms and values, or so many bytes in them.
const PIECE_ITEMS: usize = 1 << 16;
const PIECE_BYTES: usize = 1 << 22;

/// One row, whose columns are numbered as the template's are. A fault is what follows "the cell".
pub trait Row {
    /// Appends a cell's text.
    fn text(&self, column: usize, text: &mut String) -> Result<(), String>;
    /// Appends a cell's numbers.
    fn numbers(&self, column: usize, numbers: &mut Vec<f64>) -> Result<(), String>;
}

pub fn empty() -> String {
    "is empty".to_owned()
}

pub fn parse_number(text: &str) -> Result<f64, String> {
    match text.trim() {
        "" => Err(empty()),
        word => match word.parse::<f64>() {
            Ok(number) if number.is_finite() || word.contains(['n', 'N']) => Ok(number),
            Ok(_) => Err(format!("has {}, which is too large", shown(word))),
            Err(_) => Err(format!("has {}, which is not a number such as 1234.5", shown(word))),
        },
    }
}

/// The atoms and values of some rows.
#[derive(Default)]
pub struct Piece {
    batch: Batch,
    /// Each with its position among the template's settings.
    values: Vec<(AtomRef, usize, Value)>,
    /// Those of its names and values.
    bytes: usize,
    pub rows: u64,
}

impl Piece {
    pub fn add_to(self, table: &mut Transaction, template: &Template) -> Result<BatchIds> {
        let ids = table.add_batch(&self.batch)?;
        self.values.into_iter().try_for_each(|(atom, setting, value)| {
            let id = ids.get(atom).expect("the batch was added");
            table.set_value(id, &template.settings[setting].key, value)
        })?;
        Ok(ids)
    }
}

/// Takes each finished piece.
pub type Sink<'a> = &'a mut dyn FnMut(Piece) -> Result<()>;

pub struct Builder<'a> {
    template: &'a Template,
    sink: Sink<'a>,
    piece: Piece,
    /// The atom that each step made last in this piece, and the name if it is a node. Sorted
    /// files repeat a name in row after row.
    made: Vec<(AtomRef, String)>,
    name: String,
    children: Vec<AtomRef>,
}

impl<'a> Builder<'a> {
    pub fn new(template: &'a Template, sink: Sink<'a>) -> Self {
        let made = vec![(atomlane_core::AtomId::NONE.into(), String::new()); template.steps.len()];
        let (piece, name, children) = Default::default();
        Self { template, sink, piece, made, name, children }
    }

    /// `number` gives the row's number for a message.
    #[inline]
    pub fn push(&mut self, row: &impl Row, number: impl FnOnce() -> u64) -> Result<()> {
        self.make(row).map_err(|fault| at_row(number(), fault))?;
        self.piece.rows += 1;
        let Piece { batch, values, bytes, .. } = &self.piece;
        match batch.len() + values.len() >= PIECE_ITEMS || *bytes >= PIECE_BYTES {
            true => (self.sink)(std::mem::take(&mut self.piece)),
            false => Ok(()),
        }
    }

    pub fn finish(self) -> Result<()> {
        (self.sink)(self.piece)
    }

    #[inline]
    fn make(&mut self, row: &impl Row) -> Result<(), String> {
        let Self { template, piece, made, name, children, .. } = self;
        let cells = Cells { template, row };
        for (at, step) in template.steps.iter().enumerate() {
            let atom = match step {
                Step::Constant(_) if piece.rows > 0 => continue,
                Step::Constant(atom) => piece.batch.atom(atom),
                &Step::Node(AtomType::NUMBER, column) => {
                    let numbers = cells.numbers(&[Item::Cell(column)], false)?;
                    piece.bytes += size_of_val(&numbers[..]);
                    Atom::from_numbers(&numbers).and_then(|atom| piece.batch.atom(&atom))
                }
                &Step::Node(node, column) => {
                    cells.text(column, name)?;
                    if piece.rows > 0 && *name == made[at].1 {
                        continue;
                    }
                    piece.bytes += name.len();
                    std::mem::swap(name, &mut made[at].1);
                    piece.batch.node(node, &made[at].1)
                }
                Step::Link(link, steps) => {
                    children.clear();
                    children.extend(steps.iter().map(|&step| made[step].0));
                    piece.batch.link(*link, children)
                }
            };
            made[at].0 = atom.map_err(|error| error.to_string())?;
        }
        for (setting, Setting { step, value, .. }) in template.settings.iter().enumerate() {
            let value = cells.value(value)?;
            piece.bytes += Size::of_value(&value).bytes;
            piece.values.push((made[*step].0, setting, value));
        }
        Ok(())
    }
}

struct Cells<'a, R> {
    template: &'a Template,
    row: &'a R,
}

impl<R: Row> Cells<'_, R> {
    #[cold]
    fn blame(&self, column: usize, fault: String) -> String {
        format!("the cell in column {} {fault}", self.template.columns[column])
    }

    #[inline]
    fn text(&self, column: usize, text: &mut String) -> Result<(), String> {
        text.clear();
        let read = self.row.text(column, text);
        let read =
            read.and_then(|()| if text.trim_start().is_empty() { Err(empty()) } else { Ok(()) });
        read.map_err(|fault| self.blame(column, fault))
    }

    fn numbers(&self, items: &[Item<f64>], is_single: bool) -> Result<Vec<f64>, String> {
        let mut numbers = Vec::with_capacity(items.len());
        for item in items {
            let first = numbers.len();
            match *item {
                Item::Constant(number) => numbers.push(number),
                Item::Cell(column) => {
                    self.row
                        .numbers(column, &mut numbers)
                        .map_err(|fault| self.blame(column, fault))?;
                    let overflows = |&own: &f64| own.is_finite() && !(own as f32).is_finite();
                    if is_single && numbers[first..].iter().any(overflows) {
                        return Err(
                            self.blame(column, "is too large for a Float32Value".to_owned())
                        );
                    }
                }
            }
        }
        Ok(numbers)
    }

    fn value(&self, recipe: &Recipe) -> Result<Value, String> {
        Ok(match recipe {
            Recipe::Constant(value) => value.clone(),
            Recipe::Floats { items, is_single: false } => Value::Float(self.numbers(items, false)?),
            Recipe::Floats { items, is_single: true } => {
                Value::Float32(self.numbers(items, true)?.iter().map(|&own| own as f32).collect())
            }
            Recipe::Strings(items) => {
                let text = |item: &Item<String>| match item {
                    Item::Constant(text) => Ok(text.clone()),
                    &Item::Cell(column) => {
                        let mut text = String::new();
                        self.text(column, &mut text).map(|()| text)
                    }
                };
                Value::String(items.iter().map(text).collect::<Result<_, _>>()?)
            }
        })
    }
}
