//! Finding out that llvmpipe has cut a loop short.
//!
//! All the loops of a work-item share one budget there. Once it is spent, each ends after one round,
//! and nothing is reported. So each kernel is launched through a wrapper, which then tries a loop of
//! two rounds and raises a flag if it made only one.

use std::collections::BTreeSet;

use atomlane_clc::Unit;
use atomlane_core::backend::{ComputeBackend, Handle, RawArg, Region};
use atomlane_core::{Error, Result, Signature};

use crate::OpenClBackend;

/// The rounds that llvmpipe allows a work-item.
const ROUNDS: u32 = 65_535;

/// The bound is read from memory, or the compiler would work out the result.
const CHECK: &str = "uint atomlane_rounds = 0;
    while (atomlane_rounds < 2 + *atomlane_flag) atomlane_rounds++;
    if (atomlane_rounds < 2) *atomlane_flag = 1;";

pub fn wrapper_name(kernel: &str) -> String {
    format!("atomlane_watched_{kernel}")
}

/// The program's text, followed by a wrapper for each kernel if it has any loop.
pub fn with_wrappers(unit: &Unit) -> Result<String> {
    let (tokens, mut text) = (unit.tokens()?, unit.driver_text().to_owned());
    let loops = |token: &str| {
        matches!(token, "for" | "while" | "goto") || token.starts_with("async_work_group")
    };
    if !tokens.iter().any(|token| loops(token)) {
        return Ok(text);
    }
    for Signature { name, params, .. } in unit.signatures()? {
        let declared = match params[..] {
            [] => &[],
            _ => parameters(&tokens, &name).ok_or_else(|| {
                Error::Unsupported(format!("on llvmpipe, `{name}` needs a plain definition"))
            })?,
        };
        // These are expanded already, and a macro further down may have one of their names.
        let is_name = |word: &&String| word.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let names = BTreeSet::from_iter(declared.iter().chain([&name]).filter(is_name));
        text.extend(names.iter().map(|name| format!("\n#undef {name}")));
        // A parameter that has the kernel's own name would hide it.
        let is_hidden = params.iter().any(|param| param.name == name);
        let renamed = |word: &String| match is_hidden && *word == name {
            true => "atomlane_namesake".to_owned(),
            false => word.clone(),
        };
        let comma = if declared.is_empty() { "" } else { "," };
        let declared = Vec::from_iter(declared.iter().map(renamed)).join(" ");
        let args = Vec::from_iter(params.iter().map(|param| renamed(&param.name))).join(", ");
        text += &format!(
            "\n__kernel void {}({declared}{comma} volatile __global uint *atomlane_flag) {{
                {name}({args}); {CHECK}
            }}\n",
            wrapper_name(&name)
        );
    }
    Ok(text)
}

/// The tokens between the brackets of a kernel's definition.
fn parameters<'a>(tokens: &'a [String], kernel: &str) -> Option<&'a [String]> {
    (2..tokens.len()).filter(|&at| tokens[at - 2..at] == [kernel, "("]).find_map(|start| {
        let mut depth = 1;
        let length = tokens[start..].iter().position(|token| {
            depth += i32::from(token == "(") - i32::from(token == ")");
            depth == 0
        })?;
        let (inside, after) = tokens[start..].split_at(length);
        // A prototype or a call ends before any body starts.
        let next = after.iter().find(|&token| token == "{" || token == ";")?;
        (next == "{" && ["{", "__attribute__"].contains(&&*after[1])).then_some(inside)
    })
}

/// Calls `launch` with the wrapper's arguments, and waits for it.
pub fn watch<T>(
    backend: &OpenClBackend,
    queue: &Handle,
    kernel: &str,
    args: &[RawArg],
    launch: impl FnOnce(&[RawArg]) -> Result<T>,
) -> Result<T> {
    let mut flag = [0; size_of::<u32>()];
    let buffer = backend.allocate(flag.len())?;
    let word = Region { buffer: &buffer, offset: 0, len: flag.len() };
    // SAFETY: the buffer is as long as `flag`, which is kept until the queue has finished.
    let begun = unsafe {
        (backend.fill(queue, word, &flag))
            .and_then(|()| launch(&[args, &[RawArg::Buffer(word)]].concat()))
            .and_then(|event| backend.read(queue, word, flag.as_mut_ptr()).map(|()| event))
    };
    let finished = backend.finish(queue);
    let event = begun.and_then(|event| finished.map(|()| event))?;
    if flag != [0; 4] {
        let reason = format!(
            "llvmpipe cut its loops short, so what it wrote may be wrong. It allows a work-item \
             {ROUNDS} rounds in all; share the work among more items, or use another device"
        );
        return Err(Error::Launch { kernel: kernel.to_owned(), reason });
    }
    Ok(event)
}
