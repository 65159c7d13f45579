//! Atoms, values and slots.

use atomlane_core::{
    Atom, AtomId, AtomTable, AtomType, Device, Result, SlotAtom, SlotTable, Subtypes, Value,
    ValuedAtom,
};

use super::{Faulty, contents, small_table, valued_table};
use crate::cases::interned::concept;
use crate::suite::ANY;
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! {
    ANY => a_failed_batch_leaves_the_table_as_it_was, failed_columns_leave_the_table_as_it_was,
        a_failed_query_leaves_the_table_usable, failed_column_calls_keep_the_values,
        a_failed_large_transaction_sets_no_value, a_failed_removal_removes_nothing,
        a_failed_barrier_loses_nothing, failed_storage_reads_leave_the_table_usable,
        a_failed_flush_loses_no_store, a_failed_incoming_set_loses_no_store;
};

fn a_failed_batch_leaves_the_table_as_it_was(t: &Fixture) -> Result<()> {
    let link = Atom::link(AtomType::SET, [concept("new"), concept("1")])?;
    Faulty::new(t)?.sweep(small_table, |table| table.add(&link), contents)
}

fn failed_columns_leave_the_table_as_it_was(t: &Fixture) -> Result<()> {
    let faulty = Faulty::new(t)?;
    let column = faulty.device.upload(&[0, 1, 0, 3].map(AtomId))?;
    faulty.sweep(
        small_table,
        |table| Ok(table.add_links(AtomType::MEMBER, &[&column, &column])?.len()),
        contents,
    )
}

fn a_failed_query_leaves_the_table_usable(t: &Fixture) -> Result<()> {
    Faulty::new(t)?.sweep(small_table, |table| table.intersect(&[AtomId(0), AtomId(2)]), contents)
}

fn failed_column_calls_keep_the_values(t: &Fixture) -> Result<()> {
    let (faulty, key) = (Faulty::new(t)?, concept("key"));
    let column = |ids: [u32; 3]| faulty.device.upload(&ids.map(AtomId));
    let (held, wider, all) = (column([1, 0, 1])?, column([2, 0, 2])?, column([3, 0, 2])?);
    let numbers = faulty.device.upload(&[5f32, 6.0, 7.0])?;
    for atoms in [&held, &all] {
        faulty.sweep(valued_table, |table| table.scatter(&key, atoms, &numbers), contents)?;
    }
    faulty.sweep(valued_table, |table| table.scatter_add(&key, &wider, &numbers), contents)?;
    faulty.sweep(valued_table, |table| table.gather::<f64>(&key, &held)?.numbers.to_vec(), contents)
}

fn a_failed_large_transaction_sets_no_value(t: &Fixture) -> Result<()> {
    let values = [("key", Value::Float32(vec![3.0])), ("long", Value::Float32(vec![4.0; 70_000]))];
    let values = values.map(|(key, value)| (concept(key), value)).to_vec();
    let atoms = [ValuedAtom { atom: concept("new"), values }];
    Faulty::new(t)?.sweep(valued_table, |table| table.store(&atoms), contents)
}

fn a_failed_removal_removes_nothing(t: &Fixture) -> Result<()> {
    let faulty = Faulty::new(t)?;
    faulty.sweep(valued_table, |table| table.remove(&[AtomId(3)]), contents)?;
    faulty.sweep(valued_table, |table| table.remove_recursively(&[AtomId(1)]), contents)
}

fn a_failed_barrier_loses_nothing(t: &Fixture) -> Result<()> {
    let wasteful = |device: &Device| {
        let table = valued_table(device)?;
        let long = table.add(&concept(&"long ".repeat(4000)))?;
        let wide = table.add_link(AtomType::LIST, &[long; 5000])?;
        table.add_link(AtomType::LIST, &[table.add(&concept("moved"))?])?;
        table.remove(&[long, wide]).map(|()| table)
    };
    Faulty::new(t)?.sweep(wasteful, AtomTable::barrier, contents)
}

fn failed_storage_reads_leave_the_table_usable(t: &Fixture) -> Result<()> {
    let read = |table: &AtomTable| {
        Ok((
            table.look_up(&[concept("0")])?,
            table.incoming_by_type(&[AtomId(0)], AtomType::LIST)?,
            table.atoms_of_type(AtomType::CONCEPT, Subtypes::Included)?.to_vec()?,
            table.atoms_with_values()?,
        ))
    };
    Faulty::new(t)?.sweep(valued_table, read, contents)
}

fn a_failed_flush_loses_no_store(t: &Fixture) -> Result<()> {
    let link = |children: Vec<u32>| SlotAtom::Link { type_code: 2, children };
    let staged = |device: &Device| {
        let table = device.slot_table()?;
        table.store_many(&[(0, link(vec![7])), (1, link(vec![8, 9]))])?;
        table.barrier()?;
        table.store_many(&[
            (0, link(vec![1; 50])),
            (2, SlotAtom::Node { type_code: 1, name: "name".into() }),
        ])?;
        Ok(table)
    };
    Faulty::new(t)?.sweep(staged, |table| table.barrier(), |table| table.fetch_many(&[0, 1, 2]))
}

fn a_failed_incoming_set_loses_no_store(t: &Fixture) -> Result<()> {
    let overwritten = |device: &Device| {
        let table = device.slot_table()?;
        (0..3).try_for_each(|slot| table.store_link(slot, 2, &[7]))?;
        table.build_index()?;
        table.store_link(1, 2, &[8, 7])?;
        table.store_node(2, 1, "no link").map(|()| table)
    };
    let sets = |table: &SlotTable| table.incoming_many(&[7, 8]);
    Faulty::new(t)?.sweep(overwritten, sets, sets)
}
