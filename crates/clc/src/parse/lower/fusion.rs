//! Notes where in the tokens products fuse, for [`crate::fusion`] to write that out.
//!
//! The tree is thrown away and a driver judges the program, so only types matter here. Images get
//! theirs, and an expression that cannot be read is passed over.

use std::ops::Range;

use atomlane_core::{Result, Scalar};

use super::call::Call;
use super::math::Domain;
use super::value::{Category, Value};
use crate::parse::{Parser, Symbol, TypeKind};
use crate::token::{Kind, Token};
use crate::tree::{self, Binary, Expr, ExprKind};

/// The macros whose values or spellings differ between drivers, beside those that start with `CLK_`.
pub(crate) const DRIVERS_CONSTANTS: [(&str, Scalar); 8] = [
    ("NAN", Scalar::F32),
    ("INFINITY", Scalar::F32),
    ("HUGE_VALF", Scalar::F32),
    ("HUGE_VAL", Scalar::F64),
    ("FP_ILOGB0", Scalar::I32),
    ("FP_ILOGBNAN", Scalar::I32),
    ("CLK_LOCAL_MEM_FENCE", Scalar::I32),
    ("CLK_GLOBAL_MEM_FENCE", Scalar::I32),
];

/// A place that works on numbers or vectors of one type. Tokens go by their indexes.
pub(crate) struct Site {
    pub scalar: Scalar,
    pub width: u8,
    pub form: Form,
}

pub(crate) enum Form {
    /// `+`, `-`, `+=` or `-=`, which takes in the product on one side.
    Sum { whole: Range<usize>, operator: usize, product: Product },
    /// The name in a call of the built-in `dot` or `cross`.
    Geometric(usize),
}

#[derive(Clone)]
pub(crate) struct Product {
    pub factors: Range<usize>,
    pub star: usize,
}

/// What must be known of an operand once it has become part of a result.
pub(crate) struct Operand {
    tokens: Range<usize>,
    is_bool: bool,
    /// Its type, if it is a product in the tree.
    product_type: Option<tree::Type>,
    /// That product, if it has only brackets and casts round it.
    product: Option<Product>,
}

#[derive(Default)]
pub(super) struct Survey {
    sites: Vec<Site>,
    latest: Option<Product>,
}

impl<'a> Parser<'a> {
    /// The sites of a program, inner ones first, up to the first declaration that cannot be read.
    pub fn survey(mut self) -> Vec<Site> {
        self.out.survey = Some(Survey::default());
        self.symbols.insert("sampler_t", Symbol::Typedef(TypeKind::Opaque("sampler_t").into()));
        _ = self.declarations();
        self.out.survey.unwrap_or_default().sites
    }

    pub fn is_surveying(&self) -> bool {
        self.out.survey.is_some()
    }

    /// In a survey, describes the operand that has just been read from the token `start` on.
    pub fn surveyed(&self, start: usize, value: &Value) -> Option<Operand> {
        let latest = self.out.survey.as_ref()?.latest.clone();
        let product_type = match &*value.kind {
            Category::Pure(Expr { kind: ExprKind::Binary(Binary::Multiply, ..), ty }) => Some(ty),
            _ => None,
        };
        let are_idle = |range: Range<usize>| {
            let is_idle = |text| matches!(text, "(" | ")") || self.named_type(text).is_some();
            self.tokens.get(range).is_some_and(|all| all.iter().all(|token| is_idle(token.text)))
        };
        let product = latest.filter(|Product { factors, .. }| {
            are_idle(start..factors.start) && are_idle(factors.end..self.next)
        });
        Some(Operand {
            tokens: start..self.next,
            is_bool: matches!(value.of.kind, TypeKind::Bool),
            product_type: product_type.cloned(),
            product,
        })
    }

    /// Notes the operator between two operands, which gave `result`.
    pub fn note_operator(&mut self, operands: [Option<Operand>; 2], result: &Value) {
        let is_computed = self.in_function() && !self.out.body.in_constant;
        let ([Some(left), Some(right)], Some(survey), Category::Pure(expr)) =
            (operands, &mut self.out.survey, &*result.kind)
        else {
            return;
        };
        let tree::Type::Numbers(scalar, width) = expr.ty else { return };
        let (whole, operator) = (left.tokens.start..right.tokens.end, left.tokens.end);
        // As an argument, `true` would set every bit of a lane.
        if width > 1 && (left.is_bool || right.is_bool) {
            return;
        }
        match (self.tokens[operator].text, &expr.kind) {
            ("*", _) => survey.latest = Some(Product { factors: whole, star: operator }),
            ("+" | "-" | "+=" | "-=", ExprKind::MulAdd(_)) if is_computed => {
                let is_left = left.product_type.as_ref() == Some(&expr.ty);
                if let Some(product) = if is_left { left.product } else { right.product } {
                    let form = Form::Sum { whole, operator, product };
                    survey.sites.push(Site { scalar, width, form });
                }
            }
            _ => {}
        }
    }

    /// Notes a call of a built-in function, whose name is the token `name`.
    pub(super) fn note_built_in(&mut self, name: usize, call: &Call<'a>) {
        if self.is_surveying()
            && matches!(call.name.text, "dot" | "cross")
            && let Ok((scalar @ (Scalar::F32 | Scalar::F64), width)) =
                self.generic_type(call, &call.args, Domain::Floats)
            && let Some(survey) = &mut self.out.survey
        {
            survey.sites.push(Site { scalar, width, form: Form::Geometric(name) });
        }
    }

    /// In a survey, some value of the type of a constant that the driver defines.
    pub(super) fn drivers_constant(&self, name: Token<'a>) -> Option<Value<'a>> {
        let listed = DRIVERS_CONSTANTS.iter().find(|row| row.0 == name.text).map(|row| row.1);
        let scalar = listed.or(name.text.starts_with("CLK_").then_some(Scalar::I32))?;
        self.is_surveying().then(|| Value::integer(1, scalar, name.at))
    }

    /// In a survey, some value of the type that a function of images gives.
    pub(super) fn image_function(&mut self, call: &Call<'a>) -> Option<Value<'a>> {
        let is_of_colours = |arg: &&Value| {
            self.is_surveying()
                && matches!(arg.of.kind, TypeKind::Opaque(name) if !name.contains("depth"))
        };
        call.args.first().filter(is_of_colours)?;
        let ty = match call.name.text {
            "read_imagef" => tree::Type::Numbers(Scalar::F32, 4),
            "read_imagei" => tree::Type::Numbers(Scalar::I32, 4),
            "read_imageui" => tree::Type::Numbers(Scalar::U32, 4),
            "get_image_width" | "get_image_height" | "get_image_depth" => Scalar::I32.into(),
            _ => return None,
        };
        let at = self.locate(call.name.at);
        Some(Value::plain(self.temporary(ty, at).load(), call.name.at))
    }

    /// Runs `read`. If that fails in a survey, passes on to one of `ends`, and gives `None`.
    pub(super) fn leniently<T>(
        &mut self,
        ends: &[&str],
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        let start = self.next;
        match read(self) {
            Err(_) if self.is_surveying() => self.next = start,
            outcome => return outcome.map(Some),
        }
        // It may be a declaration, and the name that it hides would then get the wrong type.
        let first = self.peek();
        if first.kind == Kind::Name && self.ahead(1).kind == Kind::Name {
            return Err(first.unexpected("an expression"));
        }
        while !ends.contains(&self.peek().text) && !self.is_done() {
            self.skip()?;
        }
        Ok(None)
    }
}
