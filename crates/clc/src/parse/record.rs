//! Reads structs, unions and enums, and lays them out.

use atomlane_core::{Result, Scalar};
use hashbrown::HashMap;

use super::attributes::Attributes;
use super::constant::{integer, wrap};
use super::types::Layout;
use super::{Declared, Parser, Storage, Symbol, Type, TypeKind};
use crate::limits::NESTING;
use crate::token::{Kind, Token};

/// A struct or union.
#[derive(Default)]
pub(crate) struct Record<'a> {
    /// Its tag, or else the first typedef of it.
    pub name: Option<&'a str>,
    pub is_union: bool,
    pub is_defined: bool,
    /// How many types lie one inside another in it.
    depth: usize,
    /// Each with its offset.
    pub fields: Vec<(Declared<'a>, usize)>,
    /// The index of the field that each name is, or is inside if that field is anonymous.
    pub names: HashMap<&'a str, usize>,
    /// `None` until it is defined, and afterwards if its size is not certain.
    pub layout: Option<Layout>,
}

/// Each token index from which `#pragma pack` sets another largest alignment.
pub(super) fn packing(pragmas: &[(usize, Token)]) -> Vec<(usize, Option<usize>)> {
    let (mut changes, mut saved, mut current) = (Vec::new(), Vec::new(), None);
    for (index, pragma) in pragmas {
        let mut words = pragma.text.split(['(', ')', ',', ' ']).filter(|word| !word.is_empty());
        if words.next() != Some("pack") {
            continue;
        }
        let words: Vec<_> = words.collect();
        match words.first() {
            Some(&"push") => saved.push(current),
            Some(&"pop") => current = saved.pop().unwrap_or(current),
            None => current = None,
            Some(_) => {}
        }
        let given = words.last().and_then(|word| word.parse::<usize>().ok());
        current = given.filter(|align| align.is_power_of_two()).or(current);
        changes.push((*index, current));
    }
    changes
}

impl<'a> Parser<'a> {
    /// Reads what follows `struct` or `union`.
    pub(super) fn record(&mut self, keyword: Token<'a>) -> Result<Type<'a>> {
        let mut attributes = Attributes::default();
        let tag = self.tag(&mut attributes)?;
        let declares = self.sees("{") || self.sees(";");
        let known =
            tag.and_then(|tag| if declares { self.tags.get_here(tag) } else { self.tags.get(tag) });
        let index = match known.map(|known| known.kind) {
            Some(TypeKind::Record(index)) => index,
            _ => {
                let is_union = keyword.text == "union";
                self.records.push(Record { name: tag, is_union, ..Record::default() });
                self.records.len() - 1
            }
        };
        if let (Some(tag), None) = (tag, known) {
            self.tags.insert(tag, TypeKind::Record(index).into());
        }
        if self.eat("{") {
            let changes = self.packing.partition_point(|&(from, _)| from < self.next);
            let pack = self.packing[..changes].last().and_then(|&(_, pack)| pack);
            let members = self.members()?;
            self.attributes(&mut attributes)?;
            if std::mem::replace(&mut self.records[index].is_defined, true) {
                return Err(keyword.at.error(format!("this {} is defined twice", keyword.text)));
            }
            let depth =
                members.iter().map(|member| self.depth_of(&member.of)).max().unwrap_or(0) + 1;
            if depth > NESTING {
                return Err(keyword.at.limit("the depth of a type", NESTING));
            }
            self.records[index].depth = depth;
            self.records[index].layout = self.lay_out(index, &members, &attributes, pack);
        }
        Ok(TypeKind::Record(index).into())
    }

    fn depth_of(&self, of: &Type) -> usize {
        match of.kind {
            TypeKind::Array(element, _) => self.depth_of(element) + 1,
            TypeKind::Record(index) => self.records[index].depth,
            _ => 0,
        }
    }

    fn tag(&mut self, attributes: &mut Attributes) -> Result<Option<&'a str>> {
        self.attributes(attributes)?;
        match self.peek() {
            Token { text: "{", .. } => Ok(None),
            Token { kind: Kind::Name, .. } => Ok(Some(self.take().text)),
            other => Err(other.unexpected("a name or `{`")),
        }
    }

    fn members(&mut self) -> Result<Vec<Declared<'a>>> {
        let mut members = Vec::new();
        while !self.eat("}") {
            if self.eat(";") {
                continue;
            }
            let (first, earlier_records) = (self.peek(), self.records.len());
            let specifiers = self.specifiers()?;
            if specifiers.storage != Storage::Automatic {
                return Err(first.at.error("a member cannot be static, extern or a typedef"));
            }
            loop {
                let mut member = self.declarator(&specifiers)?;
                let is_anonymous = matches!(member.of.kind, TypeKind::Record(index)
                    if index >= earlier_records && self.records[index].name.is_none());
                if let TypeKind::Array(_, flexible @ None) = &mut member.of.kind {
                    *flexible = self.out.is_building.then_some(0);
                }
                if self.sees(":") {
                    return Err(self.peek().at.error("OpenCL C has no bit-fields"));
                } else if !member.name.is_empty() || is_anonymous {
                    members.push(member);
                }
                if !self.eat(",") {
                    break;
                }
            }
            if !self.sees("}") {
                self.expect(";")?;
            }
        }
        Ok(members)
    }

    fn lay_out(
        &mut self,
        index: usize,
        members: &[Declared<'a>],
        attributes: &Attributes,
        pack: Option<usize>,
    ) -> Option<Layout> {
        let demanded = |attributes: &Attributes| attributes.align.unwrap_or(1) as usize;
        let mut whole = Layout { size: 0, align: demanded(attributes) };
        let (mut fields, mut names) = (Vec::new(), HashMap::new());
        for member in members {
            let own = self.layout(&member.of)?;
            let natural = if attributes.packed || member.attributes.packed { 1 } else { own.align };
            let align = natural.max(demanded(&member.attributes)).min(pack.unwrap_or(usize::MAX));
            let is_union = self.records[index].is_union;
            let offset = if is_union { 0 } else { whole.size.checked_next_multiple_of(align)? };
            whole.size = whole.size.max(offset.checked_add(own.size)?);
            whole.align = whole.align.max(align);
            match (member.name, member.of.kind) {
                ("", TypeKind::Record(inner)) => {
                    names
                        .extend(self.records[inner].names.keys().map(|&name| (name, fields.len())));
                }
                (name, _) => _ = names.insert(name, fields.len()),
            }
            fields.push((*member, offset));
        }
        whole.size = whole.size.checked_next_multiple_of(whole.align)?;
        self.records[index].fields = fields;
        self.records[index].names = names;
        // C and C++ disagree on the size of an empty struct.
        (whole.size > 0 && attributes.is_understood()).then_some(whole)
    }

    /// Reads what follows `enum`.
    pub(super) fn enumeration(&mut self) -> Result<Type<'a>> {
        let mut attributes = Attributes::default();
        let tag = self.tag(&mut attributes)?;
        if let (Some(tag), false) = (tag, self.sees("{")) {
            return Ok(self.tags.get(tag).unwrap_or(TypeKind::Opaque(tag).into()));
        }
        self.expect("{")?;
        let (mut value, mut least, mut most) = (0, 0, 0);
        while !self.eat("}") {
            let name = self.name()?;
            self.attributes(&mut Attributes::default())?;
            if self.eat("=") {
                value = self.integer_constant()?;
            }
            self.symbols.insert(name.text, Symbol::Constant(holding(value, value, 4), value));
            (least, most, value) = (least.min(value), most.max(value), value + 1);
            if !self.sees("}") {
                self.expect(",")?;
            }
        }
        self.attributes(&mut attributes)?;
        let mut scalar = holding(least, most, if attributes.packed { 1 } else { 4 });
        // Drivers compute with it as unsigned, but a signature takes the `int` that hosts pass.
        if least == 0 && self.out.is_building {
            scalar = integer(scalar.size(), false);
        }
        let mut named = Type::from(scalar);
        named.align = attributes.align;
        if let Some(tag) = tag {
            self.tags.insert(tag, named);
        }
        Ok(named)
    }
}

/// The first integer type of at least `bytes` that holds both `least` and `most`.
fn holding(least: i128, most: i128, bytes: usize) -> Scalar {
    let sizes = [1, 2, 4, 8].into_iter().filter(|&size| size >= bytes);
    sizes
        .flat_map(|size| [integer(size, true), integer(size, false)])
        .find(|&scalar| wrap(least, scalar) == least && wrap(most, scalar) == most)
        .unwrap_or(Scalar::I64)
}
