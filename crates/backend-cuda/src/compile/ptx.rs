//! Reads the kernels of a PTX module. Judging the module is the driver's job.
//!
//! PTX gives a parameter's size and little else. A pointer has no element type and may be written,
//! and compilers declare signed integers as unsigned.

use std::collections::HashSet;

use atomlane_core::{AddressSpace, Element, Param, ParamKind, Scalar, Signature};

pub struct Entry {
    /// With the parameters that it declares.
    pub signature: Signature,
    /// If it uses dynamic shared memory, one more, by which a launch gives its size in bytes.
    pub shared: Option<Param>,
}

/// An `.entry` or a `.func`.
struct Function<'a> {
    /// From its keyword to its body.
    head: &'a [&'a str],
    body: &'a [&'a str],
}

pub fn entries(text: &str) -> Vec<Entry> {
    let tokens = tokens(text);
    let (mut functions, mut unsized_shared) = (Vec::new(), HashSet::new());
    let mut rest = &tokens[..];
    while let Some(end) = rest.iter().position(|&token| token == ";" || token == "{") {
        let (head, tail) = rest.split_at(end);
        let mut depth = 0;
        let close = tail.iter().position(|&token| {
            depth += i64::from(token == "{") - i64::from(token == "}");
            depth == 0
        });
        let body;
        (body, rest) = tail.split_at(close.map_or(tail.len(), |close| close + 1));
        match (head.iter().rposition(|&token| token == ".entry" || token == ".func"), head) {
            (Some(start), _) if body.len() > 1 => {
                functions.push(Function { head: &head[start..], body });
            }
            (None, [.., name, "[", "]"]) if head.contains(&".shared") => {
                unsized_shared.insert(*name);
            }
            _ => {}
        }
    }

    // The functions that reach dynamic shared memory join its names, until no more do.
    let mut shared = unsized_shared;
    while let Some(name) = functions.iter().find_map(|function| {
        let name = function.name().filter(|name| !shared.is_empty() && !shared.contains(name))?;
        function.body.iter().any(|token| shared.contains(token)).then_some(name)
    }) {
        shared.insert(name);
    }
    let kernels = functions.iter().filter(|function| function.head[0] == ".entry");
    let entry = |kernel: &Function| {
        let name = kernel.name()?;
        let shared = shared.contains(name).then(|| Param {
            name: "shared_bytes".to_owned(),
            kind: ParamKind::Pointer {
                element: Element::Void,
                space: AddressSpace::Local,
                writable: true,
            },
        });
        let (params, group_size) = (kernel.params(), kernel.group_size());
        Some(Entry { signature: Signature { name: name.to_owned(), params, group_size }, shared })
    };
    kernels.filter_map(entry).collect()
}

impl<'a> Function<'a> {
    fn name(&self) -> Option<&'a str> {
        match self.head {
            [_, "(", rest @ ..] => rest.iter().skip_while(|&&token| token != ")").nth(1).copied(),
            head => head.get(1).copied(),
        }
    }

    fn params(&self) -> Vec<Param> {
        let [_, _, "(", rest @ ..] = self.head else { return Vec::new() };
        let list = rest.split(|&token| token == ")").next().unwrap_or_default();
        list.split(|&token| token == ",").filter_map(|words| self.param(words)).collect()
    }

    fn param(&self, words: &[&str]) -> Option<Param> {
        let (name, length) = match *words {
            [.., name, "[", length, "]"] => (name, Some(length)),
            [.., name] => (name, None),
            [] => return None,
        };
        let element = words.iter().find_map(|word| element_named(word));
        let in_global = !words.iter().any(|word| matches!(*word, ".shared" | ".local" | ".const"));
        let kind = match (element, length.map(str::parse::<usize>)) {
            (Some(element), Some(Ok(length))) => ParamKind::Value(Element::opaque_struct(
                "struct",
                element.size().saturating_mul(length),
            )),
            (Some(element), None) if in_global => {
                if element.size() == 8 && (words.contains(&".ptr") || self.is_address(name)) {
                    let (element, space) = (Element::Void, AddressSpace::Global);
                    ParamKind::Pointer { element, space, writable: true }
                } else {
                    ParamKind::Value(element)
                }
            }
            _ => ParamKind::Opaque(words[..words.len() - 1].join(" ")),
        };
        Some(Param { name: name.to_owned(), kind })
    }

    /// Whether the register that a parameter is loaded into is used as an address.
    fn is_address(&self, param: &str) -> bool {
        let loads = self.body.windows(5).filter(|load| load[1..] == [",", "[", param, "]"]);
        loads.map(|load| load[0]).any(|register| {
            self.body.windows(2).any(|pair| pair == ["[", register])
                || self.body.split(|&token| token == ";").any(|statement| {
                    statement.ends_with(&[register]) && statement.contains(&"cvta")
                })
        })
    }

    fn group_size(&self) -> Option<[usize; 3]> {
        let rest = self.head.iter().skip_while(|&&token| token != ".reqntid");
        let mut sizes = rest.skip(1).filter(|&&token| token != ",").map_while(|n| n.parse().ok());
        let first = sizes.next()?;
        let second = sizes.next();
        Some([first, second.unwrap_or(1), second.and_then(|_| sizes.next()).unwrap_or(1)])
    }
}

fn element_named(word: &str) -> Option<Element> {
    use Scalar::*;
    let (scalar, width) = match word {
        ".s8" => (I8, 1),
        ".s16" => (I16, 1),
        ".s32" => (I32, 1),
        ".s64" => (I64, 1),
        ".u8" | ".b8" => (U8, 1),
        ".u16" => (U16, 1),
        ".u32" => (U32, 1),
        ".u64" => (U64, 1),
        ".f16" => (F16, 1),
        ".f32" => (F32, 1),
        ".f64" => (F64, 1),
        // These may be integers or floats, so a caller gives the bytes and no number is converted.
        ".b16" => (U8, 2),
        ".b32" => (U8, 4),
        ".b64" => (U8, 8),
        _ => return None,
    };
    Some(Element::Numbers { scalar, width })
}

/// Words, each dotted part on its own, and single signs. Comments and strings are left out.
fn tokens(mut text: &str) -> Vec<&str> {
    let in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '%');
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let mut skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")].into_iter();
        if let Some((rest, close)) =
            skipped.find_map(|(open, close)| Some((text.strip_prefix(open)?, close)))
        {
            text = rest.split_once(close).map_or("", |(_, after)| after);
            continue;
        }
        let rest = &text[first.len_utf8()..];
        let rest =
            if in_word(first) || first == '.' { rest.trim_start_matches(in_word) } else { rest };
        tokens.extend((!first.is_whitespace()).then(|| &text[..text.len() - rest.len()]));
        text = rest;
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_give_their_parameters_group_size_and_shared_memory() {
        let text = r#"
            .version 8.0 .target sm_75 .address_size 64 .file 1 "a;{.entry no" // .entry no() {}
            .extern .shared .align 16 .b8 tile[];
            .global .b8 table[2] = {1, 2};
            .func (.param .b32 out) helper(.param .b32 in);
            .visible .entry first(.param .u64 .ptr.global.align 8 a, .param .u64 b, .param .u64 n,
                .param .f32 x, .param .align 8 .b8 s[24], .param .b32 raw) .reqntid 8, 4
            { ld.param.u64 %rd1, [b]; ld.param.u64 %rd2, [n]; cvta.to.global.u64 %rd3, %rd1; ret; }
            .entry second() { { call (r), helper, (p); } /* } */ ret; }
            .func (.param .b32 out) helper(.param .b32 in) { mov.u32 %r1, tile; ret; }"#;
        let [first, second] = &entries(text)[..] else { panic!("there are two kernels") };
        assert_eq!(
            first.signature.to_string(),
            "first(global void* a, global void* b, ulong n, float x, struct (24 bytes) s, uchar4 raw)"
        );
        assert_eq!((first.signature.group_size, &first.shared), (Some([8, 4, 1]), &None));
        assert_eq!(second.signature.to_string(), "second()");
        assert!(second.shared.is_some());
        for (end, _) in text.char_indices() {
            assert!(entries(&text[..end]).len() <= 2);
        }
    }
}
