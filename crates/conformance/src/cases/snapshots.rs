//! Snapshots, between this device and one of each backend.

use atomlane_core::{Atom, AtomId, AtomRef, AtomTable, AtomType, Batch, Device, Result, Value};
use atomlane_formats::snapshot::{self, Snapshot};
use atomlane_query::{Query, Variable, link};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::interned::{add_numbered, concept};
use crate::suite::ANY;
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    ANY => a_random_table_survives_between_any_two_backends, an_opened_table_can_be_changed,
        a_table_with_no_atoms_survives;
};

pub fn bytes_of(table: &AtomTable) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    snapshot::write(table, &mut bytes).map(|()| bytes)
}

fn random_table(device: &Device, atoms: usize) -> Result<AtomTable> {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut below = |end: usize| random.next_u32() as usize % end;
    let nodes = [AtomType::CONCEPT, AtomType::node("Gene")?];
    let links = [AtomType::LIST, AtomType::SET, AtomType::link("Regulates")?];
    let (table, mut batch, mut made) = (device.atom_table()?, Batch::new(), Vec::<AtomRef>::new());
    made.push(batch.node(AtomType::NUMBER, "1.50 -2")?);
    for nth in 0..atoms {
        let len = if below(200) == 0 { 1500 } else { below(5) };
        made.push(if below(3) == 0 {
            batch.node(
                nodes[below(2)],
                &String::from_iter((0..len).map(|_| ['a', 'é', '\0', '基'][below(4)])),
            )?
        } else {
            // Children come from the first atoms, so that trees stay small.
            let children = Vec::from_iter((0..len.min(nth)).map(|_| made[below(nth.min(60))]));
            batch.link(links[below(3)], &children)?
        });
    }
    table.add_batch(&batch)?;
    let (ids, keys) =
        (Vec::from_iter(table.ids()), [concept("a"), Atom::link(links[2], [concept("b")])?]);
    let text = Value::String(vec![String::new(), "\"é\n".to_owned()]);
    let values = [
        Value::Float(vec![1.5, -0.0]),
        Value::Float(Vec::new()),
        Value::Float32(vec![0.1]),
        Value::Atom(Atom::from_numbers(&[7.0])?),
        Value::Atom(keys[1].clone()),
        Value::Bool(vec![true, false]),
        Value::Link(vec![
            text.clone(),
            Value::Float32(vec![2.0]),
            Value::Uniset(vec![Value::Void]),
        ]),
        Value::Queue(vec![Value::Float(vec![f64::MAX])]),
        text,
    ];
    for _ in 0..200 {
        table.set_value(
            ids[below(ids.len())],
            &keys[below(2)],
            values[below(values.len())].clone(),
        )?;
    }
    let doomed = Vec::from_iter((0..50).map(|_| ids[ids.len() - 1 - below(ids.len() / 2)]));
    table.remove_recursively(&[&doomed[..], &[ids[5], ids[ids.len() - 1]]].concat())?;
    Ok(table)
}

fn assert_same(opened: &AtomTable, table: &AtomTable) -> Result<()> {
    let ids = Vec::from_iter(table.ids());
    assert_eq!(Vec::from_iter(opened.ids()), ids);
    let atoms = table.load_all()?;
    assert!(opened.load_all()? == atoms);
    assert!(opened.incoming_many(&ids)? == table.incoming_many(&ids)?);
    assert_eq!(opened.count_types()?, table.count_types()?);
    // The CPU finds the first few by a scan, and the rest by their hashes.
    for (valued, &id) in atoms.iter().zip(&ids).step_by(ids.len() / 30) {
        assert_eq!(opened.find(&valued.atom)?, Some(id));
    }
    assert!(opened.store(&atoms)? == ids);
    Ok(())
}

fn a_random_table_survives_between_any_two_backends(t: &Fixture) -> Result<()> {
    let table = random_table(&t.device, 3000)?;
    let bytes = bytes_of(&table)?;
    for scheme in t.registry.schemes().filter(|scheme| t.registry.is_available(scheme)) {
        let there = Snapshot::bytes(&bytes).open(&t.registry.open(&format!("{scheme}://"))?)?;
        assert!(bytes_of(&there)? == bytes, "{scheme} writes other bytes");
        assert_same(&there, &table)?;
    }
    Ok(())
}

fn an_opened_table_can_be_changed(t: &Fixture) -> Result<()> {
    // It is large enough to be read in several pieces.
    let (table, x) = (t.device.atom_table()?, Variable::new("x"));
    let nodes = t.device.upload(&add_numbered(&table, 40_000)?)?;
    table
        .add_links(AtomType::MEMBER, &[&nodes, &table.columns().repeat(AtomId(7), nodes.len())?])?;
    table.remove_recursively(&[AtomId(3)])?;
    snapshot::save(&table, t.path("table.atoms"))?;
    let opened = Snapshot::file(t.path("table.atoms"))?.open(&t.device)?;
    let members = Query::new([&x], link!(AtomType::MEMBER, &x, concept("7")))?;
    assert_eq!(members.run(&opened)?.count()?, 39_999);
    assert_error(opened.get(AtomId(3)), &["removed"]);
    assert_eq!(opened.remove_recursively(&[AtomId(4)])?, [AtomId(4), AtomId(40_004)]);
    assert_eq!((opened.find(&concept("4"))?, opened.add(&concept("3"))?), (None, AtomId(80_000)));
    assert_eq!(opened.add_link(AtomType::MEMBER, &[AtomId(5), AtomId(7)])?, AtomId(40_005));
    opened.add_link(AtomType::MEMBER, &[AtomId(80_000), AtomId(7)])?;
    assert_eq!(opened.incoming(AtomId(80_000))?, [AtomId(80_001)]);
    assert_eq!(members.run(&opened)?.count()?, 39_999);
    Ok(())
}

fn a_table_with_no_atoms_survives(t: &Fixture) -> Result<()> {
    let table = t.device.atom_table()?;
    for next in 0..2 {
        let opened = Snapshot::bytes(&bytes_of(&table)?).open(&t.device)?;
        assert_eq!((opened.len(), opened.add(&concept("a"))?), (0, AtomId(next)));
        table.remove(&[table.add(&concept("a"))?])?;
    }
    Ok(())
}
