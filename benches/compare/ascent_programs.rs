//! The programs of `benches/rules` in Ascent, each serial and parallel.

#![allow(clippy::all, reason = "Ascent's macros write the code")]

use std::time::{Duration, Instant};

use ascent::{ascent, ascent_par};

use crate::rule_inputs::Facts;

/// Runs a program on some facts, and gives the rows of the relations that it shows and its time.
pub type Run = fn(&Facts) -> (u64, Duration);

macro_rules! program {
    ($name:ident, given $($given:ident $link:literal($($place:tt),*)),*; shown $($shown:ident),*; $($rules:tt)*) => {
        pub const $name: [(&str, Run); 2] = [
            ("Ascent", |facts| {
                ascent! { struct Program; $($rules)* }
                program!(@run facts, Program, $($given $link($($place),*)),*; $($shown),*)
            }),
            ("Ascent, parallel", |facts| {
                ascent_par! { struct Program; $($rules)* }
                program!(@run facts, Program, $($given $link($($place),*)),*; $($shown),*)
            }),
        ];
    };
    (@run $facts:ident, $program:ident, $($given:ident $link:literal($($place:tt),*)),*; $($shown:ident),*) => {{
        let mut program = $program::default();
        $(program.$given = $facts.rows($link).map(|row| ($(row[$place],)*)).collect();)*
        let start = Instant::now();
        program.run();
        (0 $(+ program.$shown.len() as u64)*, start.elapsed())
    }};
}

program! {
    REACH, given arc "Arc"(0, 1); shown reaches;
    relation arc(u32, u32);
    relation reaches(u32, u32);
    reaches(x, y) <-- arc(x, y);
    reaches(x, z) <-- reaches(x, y), arc(y, z);
}

program! {
    SAME_GENERATION, given arc "Arc"(0, 1); shown cousins;
    relation arc(u32, u32);
    relation cousins(u32, u32);
    cousins(x, y) <-- arc(a, x), arc(a, y), if x != y;
    cousins(x, y) <-- arc(a, x), cousins(a, b), arc(b, y);
}

program! {
    POINTS_TO,
    given allocates "Allocates"(0, 1), assigns "Assigns"(0, 1), stores "Stores"(0, 1, 2), loads "Loads"(0, 1, 2);
    shown points_to, holds, stays_local;
    relation allocates(u32, u32);
    relation assigns(u32, u32);
    relation stores(u32, u32, u32);
    relation loads(u32, u32, u32);
    relation points_to(u32, u32);
    relation holds(u32, u32, u32);
    relation escapes(u32);
    relation stays_local(u32, u32);
    points_to(v, h) <-- allocates(v, h);
    points_to(v, h) <-- assigns(v, w), points_to(w, h);
    holds(b, f, h) <-- stores(v, f, w), points_to(v, b), points_to(w, h);
    points_to(v, h) <-- loads(v, w, f), points_to(w, b), holds(b, f, h);
    escapes(h) <-- holds(_, _, h);
    stays_local(v, h) <-- points_to(v, h), !escapes(h);
}

program! {
    ONTOLOGY,
    given sub_class "SubClass"(0, 1), sub_property "SubProperty"(0, 1), triple "Triple"(0, 1, 2),
        inverse_of "InverseOf"(0, 1), transitive "Transitive"(0), has_domain "HasDomain"(0, 1),
        has_range "HasRange"(0, 1), some_values "SomeValues"(0, 1, 2), has_class "HasClass"(0, 1);
    shown triple, has_class, most_specific;
    relation sub_class(u32, u32);
    relation sub_property(u32, u32);
    relation triple(u32, u32, u32);
    relation inverse_of(u32, u32);
    relation transitive(u32);
    relation has_domain(u32, u32);
    relation has_range(u32, u32);
    relation some_values(u32, u32, u32);
    relation has_class(u32, u32);
    relation implied(u32, u32);
    relation most_specific(u32, u32);
    sub_class(a, c) <-- sub_class(a, b), sub_class(b, c);
    sub_property(a, c) <-- sub_property(a, b), sub_property(b, c);
    triple(x, q, y) <-- triple(x, p, y), sub_property(p, q);
    triple(y, q, x) <-- triple(x, p, y), inverse_of(p, q);
    triple(x, p, z) <-- transitive(p), triple(x, p, y), triple(y, p, z);
    has_class(x, c) <-- triple(x, p, _), has_domain(p, c);
    has_class(y, c) <-- triple(_, p, y), has_range(p, c);
    has_class(x, b) <-- has_class(x, a), sub_class(a, b);
    has_class(x, c) <-- some_values(c, p, a), triple(x, p, y), has_class(y, a);
    implied(x, b) <-- has_class(x, a), sub_class(a, b);
    most_specific(x, c) <-- has_class(x, c), !implied(x, c);
}
