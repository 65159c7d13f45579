//! The cases, by subject.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each launch is of a small kernel of the suite, over buffers sized beside it"
)]

mod arguments;
mod auto;
mod buffers;
mod cache;
mod checked;
mod columns;
mod expressions;
mod faults;
mod globs;
mod groups;
mod images;
mod interned;
mod interned_model;
mod launches;
mod nearest;
mod offsets;
mod opencl_c;
mod plans;
mod programs;
mod queries;
mod query_model;
mod query_sizes;
mod row_sets;
mod rule_model;
mod rules;
mod slots;
mod small_tour;
mod snapshots;
mod storage;
mod storage_model;
mod streams;
mod typed_expressions;
mod values;
mod wgsl;

use crate::Case;

pub const ALL: &[&[Case]] = &[
    buffers::CASES,
    launches::CASES,
    arguments::CASES,
    offsets::CASES,
    images::CASES,
    programs::CASES,
    auto::CASES,
    opencl_c::CASES,
    checked::CASES,
    wgsl::CASES,
    cache::CASES,
    streams::CASES,
    slots::CASES,
    interned::CASES,
    interned_model::CASES,
    values::CASES,
    storage::CASES,
    snapshots::CASES,
    storage_model::CASES,
    queries::CASES,
    query_model::CASES,
    globs::CASES,
    query_sizes::CASES,
    plans::CASES,
    groups::CASES,
    row_sets::CASES,
    rules::CASES,
    rule_model::CASES,
    columns::CASES,
    expressions::CASES,
    typed_expressions::CASES,
    nearest::CASES,
    faults::compute::CASES,
    faults::tables::CASES,
    faults::queries::CASES,
    faults::rewrites::CASES,
    faults::files::CASES,
    small_tour::CASES,
];
