//! However a file is cut, and by however many threads, the outcome is the same.

use atomlane_atomese::read::Division;
use proptest::prelude::*;

use super::{contents, dump_of, run, script, seeded};
use crate::Script;

/// Forms and blanks that are made to mislead a reader who starts in the middle.
const FRAGMENTS: &[&str] = &[
    "\n",
    "\r\n",
    " ",
    "(Item \"a\")",
    "(Item \"é世界\")",
    "(Item \"\n(Item \\\"inside\\\")\n\")",
    "(Item \"))\n;\\\\\")",
    "(Set\n(Item \"b\")\n(t \"c\" (stv 1 0.5))\nx)",
    "(List x (List) (Number 10 200))",
    "(t \"d\")",
    "x ",
    "(define t Concept)",
    "(define t Gene)",
    "(define x (List x (t \"e\")))",
    "(cog-set-value! x (Item \"k\") (FloatValue 1 22 333))",
    "(cog-set-value! x (Item \"k\") (StringValue \"(\"))",
    "(Item \"a\" (alist (cons (Item \"k\") x)))",
    "(cog-value x (Item \"k\"))",
    "; (Item \"no\") \"\n",
    "#|\n(Item \"no\")\n(define t Item)\n|#",
    "#!\n(oops)\n!#",
    "#;\n(Item \"no\")",
    "#; #; word\n(Item \"no\")",
    "(use-modules\n(opencog)\n)",
];
const FAULTS: &[&[u8]] =
    &[b"", b"", b"", b"(", b")", b"\"", b"\xff", b"\xe4\xb8", b"(oops)", b"#|"];

fn outcome(bytes: &[u8], division: Division) -> (Result<String, String>, Script) {
    let mut script = script();
    run(&mut script, "(define t Item) (define x (t \"x\"))").unwrap();
    script.division = division;
    (run(&mut script, bytes).map_err(|error| error.to_string()), script)
}

fn check(bytes: &[u8], chunk_bytes: usize) {
    let divided =
        |threads| outcome(bytes, Division { first_chunk_bytes: chunk_bytes, chunk_bytes, threads });
    let (whole, one, many) = (outcome(bytes, Division::default()), divided(1), divided(4));
    assert_eq!((&whole.0, contents(&whole.1)), (&one.0, contents(&one.1)));
    // A dump is in the order of the ids.
    assert_eq!((one.0, dump_of(&one.1)), (many.0, dump_of(&many.1)));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn chunks_and_threads_change_nothing(
        fragments in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..40),
        fault in prop::sample::select(FAULTS),
        at in any::<prop::sample::Index>(),
        chunk_bytes in 1..90usize,
    ) {
        let mut bytes = fragments.concat().into_bytes();
        let at = at.index(bytes.len() + 1);
        bytes.splice(at..at, fault.iter().copied());
        check(&bytes, chunk_bytes);
    }

    #[test]
    fn nor_do_they_for_noise(text in r#"([()"';#|!\\ \nx1é]|List|Type|define|stv){0,24}"#, chunk_bytes in 1..9usize) {
        check(text.as_bytes(), chunk_bytes);
    }
}

#[test]
fn every_fragment_is_well_formed() {
    outcome(FRAGMENTS.concat().as_bytes(), Division::default()).0.unwrap();
}
