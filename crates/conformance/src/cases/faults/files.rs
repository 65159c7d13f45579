//! Import, snapshots, and rows with names.

use atomlane_atomese::Answer;
use atomlane_core::{AtomId, AtomTable, AtomType, Device, Result};
use atomlane_formats::import::{self, Dialect};
use atomlane_formats::snapshot::{self, Stored};
use atomlane_formats::{Dictionary, Frame};
use atomlane_query::{Query, Variable, link};

use super::{Faulty, contents, small_table, valued_table};
use crate::cases::snapshots::bytes_of;
use crate::suite::ANY;
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! {
    ANY => a_failed_import_adds_nothing, a_failed_save_keeps_the_old_snapshot,
        a_snapshot_that_fails_to_open_leaves_the_table_empty,
        failed_rows_of_names_can_be_read_again;
};

fn a_failed_import_adds_nothing(t: &Fixture) -> Result<()> {
    let template =
        r#"(List (Concept $a) (Concept $b (alist (cons (Concept "key") (Float32Value $n)))))"#;
    let (template, text) = (template.parse()?, "a,b,n\n0,new,5\nnew,1,6\n".as_bytes());
    let add =
        |table: &AtomTable| import::reader(table, "rows", text, &template, Dialect::default());
    Faulty::new(t)?.sweep(valued_table, add, contents)
}

fn a_failed_save_keeps_the_old_snapshot(t: &Fixture) -> Result<()> {
    let with_file = |device: &Device| Ok((valued_table(device)?, t.file("old.atoms", "old")));
    Faulty::new(t)?.sweep(
        with_file,
        |(table, path)| snapshot::save(table, path),
        |(_, path)| Ok(std::fs::read(path).unwrap()),
    )
}

fn a_snapshot_that_fails_to_open_leaves_the_table_empty(t: &Fixture) -> Result<()> {
    let path = t.file("table.atoms", bytes_of(&valued_table(&t.device)?)?);
    let open = |table: &AtomTable| Ok(Stored::file(&path)?.into_atomese(table)?.is_none());
    Faulty::new(t)?.sweep(Device::atom_table, open, contents)
}

fn failed_rows_of_names_can_be_read_again(t: &Fixture) -> Result<()> {
    let (faulty, x) = (Faulty::new(t)?, Variable::new("x"));
    let table = small_table(&faulty.device)?;
    table.add_link(AtomType::SET, &[AtomId(3)])?;
    let matches = Query::new([&x], link!(AtomType::SET, &x))?.run(&table)?;
    let answer = Answer::of_matches(&table, matches);
    let names = |(): &()| {
        let names = Dictionary::of_each(&table, Frame::of_answer(&answer).read(9)?.atoms)?;
        Ok(Vec::from_iter(names[0].iter().flatten().map(str::to_owned)))
    };
    faulty.sweep(|_| Ok(()), names, |()| Ok(table.len()))
}
