//! Finds the kernels among a program's declarations.
//!
//! Judging the program is the driver's job. So bodies are passed over, and so is any declaration
//! that cannot be read and is not a kernel: a type that it defined then has no known size.

use atomlane_core::{Element, Error, Field, Param, ParamKind, Result, Signature};
use hashbrown::HashMap;

use crate::parse::constant::wrap;
use crate::parse::{Declared, Parser, Storage, Symbol, Type, TypeKind};
use crate::token::Kind;

pub(crate) fn read(parser: Parser) -> Result<Vec<Signature>> {
    let mut reader = Reader { parser, group_sizes: HashMap::new(), kernels: Vec::new() };
    while !reader.parser.is_done() {
        let start = reader.parser.next;
        match reader.declaration() {
            Ok(()) => {}
            Err(error) if matches!(error.unplaced(), Error::Limit { .. }) => return Err(error),
            Err(error) => {
                reader.parser.next = start;
                if reader.skip_declaration()? {
                    return Err(error);
                }
            }
        }
    }
    Ok(reader.kernels)
}

struct Reader<'a> {
    parser: Parser<'a>,
    /// What `reqd_work_group_size` said of each function, since a prototype may be what says it.
    group_sizes: HashMap<&'a str, [usize; 3]>,
    kernels: Vec<Signature>,
}

impl<'a> Reader<'a> {
    fn declaration(&mut self) -> Result<()> {
        let parser = &mut self.parser;
        if parser.sees("extern") && parser.ahead(1).kind == Kind::String {
            parser.next += 2;
            parser.eat("{");
            return Ok(());
        } else if parser.eat(";") || parser.eat("}") {
            return Ok(());
        } else if parser.settings.cpp && parser.sees("using") && parser.ahead(2).text == "=" {
            let name = parser.ahead(1).text;
            parser.next += 3;
            let specifiers = parser.specifiers()?;
            let declared = parser.declarator(&specifiers)?;
            parser.expect(";")?;
            parser.define_type(&Declared { name, ..declared });
            return Ok(());
        } else if parser.settings.cpp && matches!(parser.peek().text, "template" | "namespace") {
            return self.skip_declaration().map(drop);
        }
        let specifiers = parser.specifiers()?;
        loop {
            let declared = self.parser.declarator(&specifiers)?;
            if specifiers.storage == Storage::Typedef {
                self.parser.define_type(&declared);
            } else if let TypeKind::Function(_, params) = declared.of.kind {
                self.group_sizes
                    .extend(declared.attributes.group_size.map(|size| (declared.name, size)));
                self.parser.eat("noexcept");
                if self.parser.sees("{") {
                    self.parser.skip()?;
                    if specifiers.kernel {
                        self.kernels.push(self.signature(declared.name, params)?);
                    }
                    return Ok(());
                }
            } else if self.parser.eat("=") {
                self.initialiser(&declared)?;
            }
            if !self.parser.eat(",") {
                return self.parser.expect(";").map(drop);
            }
        }
    }

    /// Notes the value of an integer constant, since compilers let it be an array's length.
    fn initialiser(&mut self, declared: &Declared<'a>) -> Result<()> {
        let parser = &mut self.parser;
        if let Some(scalar) = declared.of.scalar().filter(|scalar| scalar.is_integer())
            && declared.of.qualifiers.is_read_only()
        {
            let value = wrap(parser.integer_constant()?, scalar);
            parser.symbols.insert(declared.name, Symbol::Constant(scalar, value));
        }
        while !(parser.sees(",") || parser.sees(";") || parser.is_done()) {
            parser.skip()?;
        }
        Ok(())
    }

    /// Passes everything up to the next `;` or the end of a block. Was `kernel` among it?
    fn skip_declaration(&mut self) -> Result<bool> {
        let mut is_kernel = false;
        loop {
            let token = self.parser.peek();
            self.parser.skip()?;
            is_kernel |= matches!(token.text, "kernel" | "__kernel");
            if matches!(token.text, ";" | "{") || token.kind == Kind::End {
                return Ok(is_kernel);
            }
        }
    }

    fn signature(&self, name: &str, params: &[Declared]) -> Result<Signature> {
        let params = params.iter().enumerate().map(|(index, param)| {
            let name =
                if param.name.is_empty() { format!("arg{index}") } else { param.name.into() };
            Ok(Param { name, kind: self.kind(param)? })
        });
        Ok(Signature {
            name: name.to_owned(),
            params: params.collect::<Result<_>>()?,
            group_size: self.group_sizes.get(name).copied(),
        })
    }

    fn kind(&self, param: &Declared) -> Result<ParamKind> {
        let TypeKind::Pointer(target) = param.of.kind else {
            let access = param.of.qualifiers.access.unwrap_or_default();
            return Ok(match (self.element(&param.of), param.of.kind) {
                (Some(element), _) => ParamKind::Value(element),
                (_, TypeKind::Opaque("image1d_t")) => ParamKind::Image { dimensions: 1, access },
                (_, TypeKind::Opaque("image2d_t")) => ParamKind::Image { dimensions: 2, access },
                (_, TypeKind::Opaque("image3d_t")) => ParamKind::Image { dimensions: 3, access },
                (_, TypeKind::Opaque("sampler_t")) => ParamKind::Sampler,
                _ => ParamKind::Opaque(self.parser.describe(&param.of)),
            });
        };
        let target = target.innermost();
        let space = target.qualifiers.space.ok_or_else(|| {
            param.at.error(format!(
                "kernel parameter `{}` must point at `global`, `constant` or `local` memory",
                param.name
            ))
        })?;
        let element = self.element(&target).unwrap_or(Element::Void);
        Ok(ParamKind::Pointer { element, space, writable: !target.qualifiers.is_read_only() })
    }

    fn element(&self, of: &Type) -> Option<Element> {
        match of.kind {
            TypeKind::Numbers(scalar, width) => Some(Element::Numbers { scalar, width }),
            TypeKind::Record(_) => {
                let (name, size) = (self.parser.describe(of), self.parser.layout(of)?.size);
                let fields = self.fields(of, &mut { Field::MOST }).unwrap_or_default();
                Some(Element::struct_of(name, size, fields))
            }
            _ => None,
        }
    }

    /// The fields of a record, unless they are more than `room`.
    fn fields(&self, of: &Type, room: &mut usize) -> Option<Vec<Field>> {
        let TypeKind::Record(index) = of.kind else { return None };
        let fields = self.parser.records[index].fields.iter().map(|&(member, offset)| {
            *room = room.checked_sub(1)?;
            let (mut of, mut lengths) = (member.of, Vec::new());
            while let TypeKind::Array(element, length) = of.kind {
                lengths.push(length?);
                of = *element;
            }
            let element = match (of.kind, of.numbers()) {
                (_, Some((scalar, width))) => Element::Numbers { scalar, width },
                (TypeKind::Pointer(_), _) => self.parser.pointer_sized(false).into(),
                _ => {
                    let size = self.parser.layout(&of)?.size;
                    Element::struct_of(self.parser.describe(&of), size, self.fields(&of, room)?)
                }
            };
            Some(Field { name: member.name.to_owned(), offset, element, lengths })
        });
        fields.collect()
    }
}
