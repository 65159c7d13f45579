//! The `#[repr(C)]` types that match the structs in a program's signatures.

use std::fmt::Write;

use atomlane::{Element, Field, Scalar, Signature};

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum \
    extern false final fn for gen if impl in let loop macro match mod move mut override priv pub ref \
    return static struct trait true try type typeof unsafe unsized use virtual where while yield";

/// Those that cannot be raw identifiers, and the names that the types themselves use.
const RESERVED: &str = "_ crate self Self super i8 u8 i16 u16 i32 u32 i64 u64 f32 f64 atomlane";

#[derive(Default)]
struct Types {
    text: String,
    /// Each struct so far, with its Rust name and alignment.
    written: Vec<(Element, String, usize)>,
}

/// Each type follows those that it holds. Padding is spelt out, as `Pod` demands.
pub fn of(signatures: &[Signature]) -> String {
    let mut types = Types::default();
    for param in signatures.iter().flat_map(|kernel| &kernel.params) {
        param.element().map(|element| types.spell(element, &param.name));
    }
    types.text
}

fn identifier(name: &str) -> String {
    let name = name.replace(|letter: char| !letter.is_alphanumeric(), "_");
    let is_in = |words: &str| words.split_whitespace().any(|word| word == name);
    match (is_in(KEYWORDS), is_in(RESERVED)) {
        (true, _) => format!("r#{name}"),
        (_, true) => format!("{name}_"),
        _ => name,
    }
}

impl Types {
    /// An element's Rust type and that type's alignment. A struct with no name takes its `holder`'s.
    fn spell(&mut self, element: &Element, holder: &str) -> (String, usize) {
        let name = match element {
            Element::Struct { name, .. } if name == "struct" => &format!("{holder}_struct"),
            Element::Struct { name, .. } => &**name,
            Element::Void => return ("u8".to_owned(), 1),
            &Element::Numbers { scalar, width } => {
                // Rust has no `f16` yet, so a `half` is its bits.
                let own = if scalar == Scalar::F16 { Scalar::U16 } else { scalar };
                let (own, lanes) = (format!("{own:?}").to_lowercase(), width.next_power_of_two());
                return (if lanes == 1 { own } else { format!("[{own}; {lanes}]") }, scalar.size());
            }
        };
        if let Some((_, name, align)) = self.written.iter().find(|known| known.0 == *element) {
            return (name.clone(), *align);
        }
        let (size, fields) = (element.size(), element.fields());
        let overlap = fields.windows(2).any(|two| two[0].offset + two[0].size() > two[1].offset);
        let (body, align, is_packed) = match fields.is_empty() || overlap {
            true => (format!("    pub bytes: [u8; {size}],\n"), 1, false),
            false => self.body(fields, size),
        };
        let mut name = identifier(name);
        while self.written.iter().any(|known| known.1 == name) {
            name = format!("{}_", name.trim_start_matches("r#"));
        }
        _ = writeln!(
            self.text,
            "/// {}\n\
             #[derive(Clone, Copy, atomlane::bytemuck::Pod, atomlane::bytemuck::Zeroable)]\n\
             #[bytemuck(crate = \"atomlane::bytemuck\")]\n\
             #[repr(C{})]\n\
             pub struct {name} {{\n{body}}}\n\
             const _: () = assert!(size_of::<{name}>() == {size});\n",
            element.with_fields(),
            if is_packed { ", packed" } else { "" },
        );
        self.written.push((element.clone(), name.clone(), align));
        (name, align)
    }

    /// The lines of a struct's fields, its alignment, and whether it must be packed.
    fn body(&mut self, fields: &[Field], size: usize) -> (String, usize, bool) {
        let padding = |from: usize, to: usize| match to - from {
            0 => String::new(),
            bytes => format!("    pub _padding_at_{from}: [u8; {bytes}],\n"),
        };
        let (mut body, mut end, mut align, mut is_packed) = (String::new(), 0, 1, false);
        for field in fields {
            let name = if field.name.is_empty() {
                format!("at_{}", field.offset)
            } else {
                field.name.clone()
            };
            let (inner, own_align) = self.spell(&field.element, &name);
            let of =
                field.lengths.iter().rev().fold(inner, |of, length| format!("[{of}; {length}]"));
            _ = writeln!(
                body,
                "{}    pub {}: {of},",
                padding(end, field.offset),
                identifier(&name)
            );
            (end, align) = (field.offset + field.size(), align.max(own_align));
            is_packed |= field.offset % own_align != 0 || !size.is_multiple_of(own_align);
        }
        (body + &padding(end, size), if is_packed { 1 } else { align }, is_packed)
    }
}
