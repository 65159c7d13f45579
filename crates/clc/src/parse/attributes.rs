//! Reads `__attribute__((...))` and its kin.

use atomlane_core::Result;

use super::{Parser, Type, TypeKind};

/// The attributes that change a layout, a call or a launch. All others are passed over.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Attributes {
    pub packed: bool,
    pub overloadable: bool,
    pub align: Option<u32>,
    pub group_size: Option<[usize; 3]>,
    vector_width: Option<u8>,
    /// The name of an attribute whose effect on the type is not known for certain.
    unknown: Option<&'static str>,
}

impl Attributes {
    /// `base`, as these attributes change it.
    pub(super) fn reshape<'a>(&mut self, base: Type<'a>) -> Type<'a> {
        let mut reshaped = base;
        if let (Some(width), Some(scalar)) = (self.vector_width.take(), base.scalar()) {
            reshaped.kind = TypeKind::Numbers(scalar, width);
        }
        if let Some(name) = self.unknown.take() {
            reshaped.kind = TypeKind::Opaque(name);
        }
        reshaped
    }

    pub(super) fn is_understood(&self) -> bool {
        self.unknown.is_none()
    }
}

impl<'a> Parser<'a> {
    pub fn sees_attribute(&self) -> bool {
        matches!(self.peek().text, "__attribute__" | "__attribute" | "_Alignas")
            || self.settings.cpp && self.sees("alignas")
            || self.sees("[") && self.ahead(1).text == "["
    }

    /// Adds any attributes that come next to `found`.
    pub fn attributes(&mut self, found: &mut Attributes) -> Result<()> {
        while self.sees_attribute() {
            if self.sees("[") {
                let start = self.next;
                self.skip()?;
                let changes_layout =
                    |text: &str| text.contains("aligned") || text.contains("packed");
                if self.tokens[start..self.next].iter().any(|token| changes_layout(token.text)) {
                    found.unknown = Some("a type with a `[[...]]` attribute");
                }
            } else if self.take().text.starts_with("__") {
                self.expect("(")?;
                self.expect("(")?;
                while !self.eat(")") {
                    if !self.eat(",") {
                        self.attribute(found)?;
                    }
                }
                self.expect(")")?;
            } else {
                self.alignment(found)?;
            }
        }
        Ok(())
    }

    fn attribute(&mut self, found: &mut Attributes) -> Result<()> {
        let name = self.name()?;
        match name.text.trim_matches('_') {
            "packed" => found.packed = true,
            "overloadable" => found.overloadable = true,
            "aligned" if self.sees("(") => return self.alignment(found),
            "aligned" => found.unknown = Some("a type with `aligned` and no number"),
            "mode" => found.unknown = Some("a type with the `mode` attribute"),
            "vector_size" => found.unknown = Some("a type with the `vector_size` attribute"),
            "ext_vector_type" => match self.integer_constant()? {
                width @ (2 | 3 | 4 | 8 | 16) => found.vector_width = Some(width as u8),
                _ => found.unknown = Some("a vector of a width that OpenCL lacks"),
            },
            "reqd_work_group_size" => {
                let mut sizes = [1; 3];
                for (size, before) in sizes.iter_mut().zip(["(", ",", ","]) {
                    self.expect(before)?;
                    let given = usize::try_from(self.integer_constant()?).ok();
                    let error = || name.at.error("a work-group size must be at least 1");
                    *size = given.filter(|&size| size > 0).ok_or_else(error)?;
                }
                self.expect(")")?;
                found.group_size = Some(sizes);
            }
            _ => {}
        }
        if self.sees("(") { self.skip() } else { Ok(()) }
    }

    fn alignment(&mut self, found: &mut Attributes) -> Result<()> {
        let open = self.expect("(")?;
        let align = if self.sees_type(0) {
            let of = self.type_name()?;
            self.layout(&of).map_or(0, |layout| layout.align as i128)
        } else {
            self.integer_constant()?
        };
        let align = u32::try_from(align).ok().filter(|align| align.is_power_of_two());
        let align = align.ok_or_else(|| open.at.error("an alignment must be a power of two"))?;
        found.align = found.align.max(Some(align));
        self.expect(")").map(drop)
    }
}
