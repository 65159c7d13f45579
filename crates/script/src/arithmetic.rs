//! Arithmetic links as expressions, whatever their operands turn out to be.

use atomlane_atomese::expr::{Expr, with_stack};
use atomlane_atomese::roles::Operation;
use atomlane_core::arithmetic::{Binary, Unary};
use atomlane_core::{Error, Result};
use atomlane_expr::{repeat, row_sums};

/// The most links and operands in one arithmetic form, with its definitions expanded.
pub const MAX_ARITHMETIC_PARTS: usize = 100_000;

pub(crate) type Formula = atomlane_expr::Expr<f64>;

/// A formula, and the length of the vector that it gives.
pub(crate) struct Operand {
    pub formula: Formula,
    /// `None` for a number that stands at every position.
    pub len: Option<usize>,
    pub rows: Rows,
}

/// How many vectors a formula gives.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rows {
    One,
    /// One for each row, end to end.
    Each,
    /// Some would have to be padded or cut, so the formula is of no use.
    Unequal,
}

impl Operand {
    pub fn vector(formula: impl Into<Formula>, len: usize) -> Self {
        Self { formula: formula.into(), len: Some(len), rows: Rows::One }
    }

    /// A number for each row. Each is a vector of its own, so no rule of lengths applies to it.
    pub fn per_row(formula: impl Into<Formula>) -> Self {
        Self { formula: formula.into(), len: None, rows: Rows::One }
    }

    /// A vector for each row, beside which [`per_row`](Self::per_row) takes only constants.
    pub fn rows(formula: impl Into<Formula>, width: usize) -> Self {
        Self { formula: formula.into(), len: Some(width), rows: Rows::Each }
    }

    fn is_single(&self) -> bool {
        self.len.is_none_or(|len| len == 1)
    }

    fn zip_rows(self, function: Binary, other: Self, broadcasts: bool) -> Self {
        let width = self.len.max(other.len).unwrap_or(1);
        let fits = |own: &Self| own.len.unwrap_or(1) == width || broadcasts && own.is_single();
        let rows =
            if fits(&self) && fits(&other) { self.rows.max(other.rows) } else { Rows::Unequal };
        let spread = |own: Self| match own.len {
            Some(1) if width > 1 => repeat(own.formula, width),
            _ => own.formula,
        };
        Self { formula: spread(self).zip(function, spread(other)), len: Some(width), rows }
    }

    /// By OpenCog's rules: one number is broadcast, except in `Min` and `Max`; a sum or a product
    /// pads the shorter vector with its identity; and all else cuts the longer.
    fn zip(self, function: Binary, other: Self) -> Self {
        let padding = match function {
            Binary::Add | Binary::Subtract => Some(0.0),
            Binary::Multiply | Binary::Divide => Some(1.0),
            _ => None,
        };
        let broadcasts = !matches!(function, Binary::Min | Binary::Max);
        if self.rows.max(other.rows) != Rows::One {
            return self.zip_rows(function, other, broadcasts);
        }
        let len = match (self.len, other.len) {
            (None, len) | (len, None) => len,
            (Some(1), len) | (len, Some(1)) if broadcasts => len,
            (a, b) if padding.is_some() => a.max(b),
            (a, b) => a.min(b),
        };
        let fitted = |operand: Self| match (operand.len.zip(len), padding) {
            (Some((own, len)), _) if own == len || own == 1 && broadcasts => operand.formula,
            (Some((own, len)), Some(padding)) if own < len => operand.formula.pad(len, padding),
            (Some((_, len)), _) => operand.formula.cut(len),
            (None, _) => operand.formula,
        };
        Self { formula: fitted(self).zip(function, fitted(other)), len, rows: Rows::One }
    }
}

enum Function {
    Unary(Unary),
    /// Of any number of operands, with the result for none.
    Folded(Binary, Option<f64>),
    /// Of two operands, with what stands in for a first that is left out.
    Paired(Binary, Option<f64>),
    Accumulate,
}

fn function(tree: &Expr) -> Option<Function> {
    Some(match tree.head() {
        "PlusLink" => Function::Folded(Binary::Add, Some(0.0)),
        "TimesLink" => Function::Folded(Binary::Multiply, Some(1.0)),
        "MinLink" => Function::Folded(Binary::Min, None),
        "MaxLink" => Function::Folded(Binary::Max, None),
        "MinusLink" => Function::Paired(Binary::Subtract, Some(0.0)),
        "DivideLink" => Function::Paired(Binary::Divide, Some(1.0)),
        "PowLink" => Function::Paired(Binary::Pow, None),
        "Log2Link" => Function::Unary(Unary::Log2),
        "ExpLink" => Function::Unary(Unary::Exp),
        "SineLink" => Function::Unary(Unary::Sin),
        "CosineLink" => Function::Unary(Unary::Cos),
        "TanLink" => Function::Unary(Unary::Tan),
        "FloorLink" => Function::Unary(Unary::Floor),
        "HeavisideLink" => Function::Unary(Unary::Heaviside),
        "AccumulateLink" => Function::Accumulate,
        _ => return None,
    })
}

pub(crate) fn is_arithmetic(tree: &Expr) -> bool {
    tree.role().operation() == Some(Operation::Arithmetic)
}

pub(crate) fn check_size(tree: &Expr) -> Result<()> {
    match tree.descendants().nth(MAX_ARITHMETIC_PARTS) {
        Some(_) => {
            Err(Error::limit("the number of parts of an arithmetic form", MAX_ARITHMETIC_PARTS))
        }
        None => Ok(()),
    }
}

/// What is asked about a part, and the link that holds it.
type Supply<'a> = dyn FnMut(&Expr, Option<&Expr>) -> Result<Option<Operand>> + 'a;

/// `supply` is asked about each part, outermost first. It must give each that is no arithmetic link.
pub(crate) fn lower(tree: &Expr, supply: &mut Supply) -> Result<Operand> {
    lower_in(tree, None, supply)
}

fn lower_in(tree: &Expr, parent: Option<&Expr>, supply: &mut Supply) -> Result<Operand> {
    if let Some(supplied) = supply(tree, parent)? {
        return Ok(supplied);
    }
    let function = function(tree).expect("all but arithmetic links are supplied");
    let operands = tree.children().iter().map(|child| lower_in(child, Some(tree), supply));
    let mut operands = with_stack(|| operands.collect::<Result<Vec<_>>>())?;
    if operands.len() > 2 && operands.iter().filter(|operand| !operand.is_single()).count() > 1 {
        // One number is broadcast over the longest vector, and not over one that is padded later.
        operands.sort_by_key(Operand::is_single);
    }
    let misuse = |wanted: &str| {
        let given = tree.children().len();
        Err(Error::Invalid(format!("{} takes {wanted}, but has {given}", tree.head())))
    };
    let mut operands = operands.into_iter();
    Ok(match (function, operands.next(), operands.len()) {
        (Function::Unary(function), Some(only), 0) => {
            Operand { formula: only.formula.map(function), ..only }
        }
        (Function::Accumulate, Some(only), 0) => match (only.len, only.rows) {
            (None, _) | (Some(1), Rows::Each) => only,
            (_, Rows::One) => Operand::vector(only.formula.sum(), 1),
            (Some(width), rows) => {
                Operand { rows, ..Operand::rows(row_sums(only.formula, width), 1) }
            }
        },
        (Function::Unary(_) | Function::Accumulate, ..) => return misuse("one operand"),
        (Function::Folded(function, _), Some(first), _)
        | (Function::Paired(function, _), Some(first), 1) => {
            operands.fold(first, |so_far, next| so_far.zip(function, next))
        }
        (Function::Folded(_, Some(identity)), None, _) => Operand::per_row(identity),
        (Function::Folded(_, None), None, _) => return misuse("at least one operand"),
        (Function::Paired(function, Some(first)), Some(only), 0) => {
            Operand::per_row(first).zip(function, only)
        }
        (Function::Paired(_, Some(_)), ..) => return misuse("one or two operands"),
        (Function::Paired(_, None), ..) => return misuse("two operands"),
    })
}
