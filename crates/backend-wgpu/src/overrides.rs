//! Setting WGSL's `override`s from a source's defines.

use atomlane_core::{Number, Source};
use naga::back::PipelineConstants;
use naga::{Module, ScalarKind};

/// The names that follow the keyword `override`. They must be known before the text is parsed,
/// since every other define becomes a constant in it.
pub fn declared(source: &Source) -> Vec<String> {
    let code: String = source.parts.iter().map(|part| without_comments(&part.text())).collect();
    let words =
        code.split(|letter: char| letter.is_ascii() && !letter.is_alphanumeric() && letter != '_');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    words.windows(2).filter(|pair| pair[0] == "override").map(|pair| pair[1].to_owned()).collect()
}

/// Block comments nest in WGSL.
fn without_comments(mut text: &str) -> String {
    let (mut code, mut depth) = (String::new(), 0_usize);
    while let Some(letter) = text.chars().next() {
        let (kept, passed) = match text.get(..2) {
            Some("//") if depth == 0 => (' ', text.find(['\n', '\r']).unwrap_or(text.len())),
            Some("/*") => {
                depth += 1;
                (' ', 2)
            }
            Some("*/") if depth > 0 => {
                depth -= 1;
                (' ', 2)
            }
            _ => (if depth == 0 { letter } else { ' ' }, letter.len_utf8()),
        };
        code.push(kept);
        text = &text[passed..];
    }
    code + " "
}

/// The values that the defines give to a module's overrides, or what is wrong with one.
pub fn values(module: &Module, source: &Source) -> Result<PipelineConstants, String> {
    let mut values = PipelineConstants::default();
    for (name, text) in &source.defines {
        let mut overrides = module.overrides.iter().map(|(_, declared)| declared);
        let Some(found) = overrides.find(|found| found.name.as_ref() == Some(name)) else {
            continue;
        };
        let kind = module.types[found.ty].inner.scalar_kind();
        let (value, wanted) = match kind {
            Some(ScalarKind::Bool) => {
                let is = |words: [&str; 2], value| words.contains(&text.trim()).then_some(value);
                (is(["true", "1"], 1.0).or(is(["false", "0"], 0.0)), "true or false")
            }
            Some(ScalarKind::Float) => (number(text), "a number"),
            Some(ScalarKind::Uint) => (
                number(text).filter(|value| value.fract() == 0.0 && *value >= 0.0),
                "a whole number that is not negative",
            ),
            _ => (number(text).filter(|value| value.fract() == 0.0), "a whole number"),
        };
        let wrong = || format!("the override `{name}` takes {wanted}, and was given `{text}`");
        values.insert(found.id.map_or(name.clone(), |id| id.to_string()), value.ok_or_else(wrong)?);
    }
    Ok(values)
}

/// A finite number, with or without one of WGSL's suffixes.
fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let bare = || text.strip_suffix(['u', 'i', 'f', 'h'])?.parse().ok();
    text.parse().ok().or_else(bare).map(Number::to_f64).filter(|value| value.is_finite())
}
