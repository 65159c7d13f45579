//! Arithmetic links as expressions, whatever their operands turn out to be.

use atomlane_core::arithmetic::{Binary, Unary};
use atomlane_core::{Error, Result};

use crate::expr::{Expr, with_stack};

/// The most links and operands in one arithmetic form, with its definitions expanded.
pub const MAX_ARITHMETIC_PARTS: usize = 100_000;

pub(crate) type Formula = atomlane_expr::Expr<f64>;

/// A formula, and the length of the vector that it gives.
pub(crate) struct Operand {
    pub formula: Formula,
    /// `None` for a number that stands at every position.
    pub len: Option<usize>,
}

impl Operand {
    /// A number for each row. Each is a vector of its own, so no rule of lengths applies to it.
    pub fn per_row(formula: impl Into<Formula>) -> Self {
        Self { formula: formula.into(), len: None }
    }

    fn is_single(&self) -> bool {
        self.len.is_none_or(|len| len == 1)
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

impl Function {
    fn result_len(&self, operands: &[Operand]) -> Option<usize> {
        let lens = || operands.iter().filter_map(|operand| operand.len);
        let vectors = lens().filter(|&len| len != 1);
        match self {
            Self::Accumulate => lens().next().and(Some(1)),
            Self::Folded(Binary::Min | Binary::Max, _) => lens().min(),
            Self::Paired(Binary::Pow, _) => vectors.min().or(lens().next()),
            _ => vectors.max().or(lens().next()),
        }
    }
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
    function(tree).is_some()
}

pub(crate) fn check_size(tree: &Expr) -> Result<()> {
    match tree.descendants().nth(MAX_ARITHMETIC_PARTS) {
        Some(_) => {
            Err(Error::limit("the number of parts of an arithmetic form", MAX_ARITHMETIC_PARTS))
        }
        None => Ok(()),
    }
}

/// `supply` is asked about each part, outermost first. It must give each that is no arithmetic link.
pub(crate) fn lower(
    tree: &Expr,
    supply: &mut dyn FnMut(&Expr) -> Result<Option<Operand>>,
) -> Result<Operand> {
    if let Some(supplied) = supply(tree)? {
        return Ok(supplied);
    }
    let function = function(tree).expect("all but arithmetic links are supplied");
    let operands = tree.children().iter().map(|child| lower(child, supply));
    let mut operands = with_stack(|| operands.collect::<Result<Vec<_>>>())?;
    let len = function.result_len(&operands);
    if operands.len() > 2 && operands.iter().filter(|operand| !operand.is_single()).count() > 1 {
        // One number is broadcast over the longest vector, and not over one that is padded later.
        operands.sort_by_key(Operand::is_single);
    }
    let formulas: Vec<_> = operands.into_iter().map(|operand| operand.formula).collect();
    let misuse = |wanted: &str| {
        Err(Error::Invalid(format!("{} takes {wanted}, but has {}", tree.head(), formulas.len())))
    };
    let formula = match (function, &formulas[..]) {
        (Function::Unary(function), [only]) => only.clone().map(function),
        (Function::Accumulate, [only]) if len.is_none() => only.clone(),
        (Function::Accumulate, [only]) => only.clone().sum(),
        (Function::Unary(_) | Function::Accumulate, _) => return misuse("one operand"),
        (Function::Folded(function, _), [first, rest @ ..]) => {
            rest.iter().fold(first.clone(), |so_far, next| so_far.zip(function, next))
        }
        (Function::Folded(_, Some(identity)), []) => identity.into(),
        (Function::Folded(_, None), []) => return misuse("at least one operand"),
        (Function::Paired(function, _), [a, b]) => a.clone().zip(function, b),
        (Function::Paired(function, Some(first)), [b]) => Formula::from(first).zip(function, b),
        (Function::Paired(_, Some(_)), _) => return misuse("one or two operands"),
        (Function::Paired(_, None), _) => return misuse("two operands"),
    };
    Ok(Operand { formula, len })
}
