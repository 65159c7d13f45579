// Copies and fills that start and end at any byte. Each item writes WORDS words, in whole or in part.

struct Span {
    start: u32,
    len: u32,
    // The byte at which a copy starts to read, or the word that a fill repeats.
    operand: u32,
}

@group(0) @binding(0) var<storage, read_write> words: array<u32>;
@group(0) @binding(1) var<storage> source: array<u32>;
@group(0) @binding(2) var<uniform> span: Span;

// Which bytes of a word lie in the span: the first, and how many.
fn covered(word: u32) -> vec2u {
    let first = max(4 * word, span.start);
    return vec2(first, max(first, min(4 * word + 4, span.start + span.len)) - first);
}

fn store(word: u32, bytes: vec2u, value: u32) {
    if bytes.y == 4 {
        words[word] = value;
    } else {
        words[word] = insertBits(words[word], value, bytes.x % 4 * 8, bytes.y * 8);
    }
}

// The word that an item writes in one turn.
fn word_of(item: u32, turn: u32) -> u32 {
    return span.start / 4 + (item / GROUP * WORDS + turn) * GROUP + item % GROUP;
}

fn load(bytes: vec2u) -> u32 {
    let at = span.operand + (bytes.x - span.start);
    var value = source[at / 4] >> (at % 4 * 8);
    if at % 4 + bytes.y > 4 { value |= source[at / 4 + 1] << (32 - at % 4 * 8); }
    return value;
}

@compute @workgroup_size(GROUP)
fn copy(@builtin(global_invocation_id) id: vec3u) {
    for (var turn = 0u; turn < WORDS; turn++) {
        let word = word_of(id.x, turn);
        let bytes = covered(word);
        if bytes.y != 0 { store(word, bytes, load(bytes)); }
    }
}

@compute @workgroup_size(GROUP)
fn fill(@builtin(global_invocation_id) id: vec3u) {
    for (var turn = 0u; turn < WORDS; turn++) {
        let word = word_of(id.x, turn);
        let bytes = covered(word);
        if bytes.y != 0 { store(word, bytes, span.operand); }
    }
}
