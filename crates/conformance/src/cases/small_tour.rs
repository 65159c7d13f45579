//! One short use of everything that a table does, small enough for a simulator that checks memory.

use atomlane_core::{AtomId, AtomType, Result, SlotAtom};
use atomlane_query::{Pattern, Query, Variable, link};

use super::interned::{add_numbered, concept};
use crate::fixture::skewed;
use crate::suite::ANY;
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! { ANY => every_table_kernel_runs_on_exactly_sized_buffers; };

fn every_table_kernel_runs_on_exactly_sized_buffers(t: &Fixture) -> Result<()> {
    let device = t.own_device()?;
    device.set_pool_limit(0);

    let table = device.atom_table()?;
    let nodes = add_numbered(&table, 300)?;
    let ends = |seed| skewed(seed, 300).take(4000).map(AtomId).collect::<Vec<_>>();
    let columns = [&device.upload(&ends(1))?, &device.upload(&ends(2))?];
    let links = table.add_links(AtomType::SET, &columns)?.to_vec()?;
    assert_eq!(table.find_links(AtomType::SET, &columns)?.to_vec()?, links);
    assert!(table.intersect(&[ends(1)[9], ends(2)[9]])?.contains(&links[9]));

    assert_eq!(table.intersect_many(&[[nodes[0], nodes[1]]; 40])?.get(39).map(<[_]>::len), Some(1));

    let long = concept(&"long ".repeat(300));
    let recent = table.add_link(AtomType::LIST, &[nodes[0], table.add(&long)?])?;
    assert_eq!(table.incoming(nodes[0])?.last(), Some(&recent));
    assert_eq!(table.get(recent)?.children(), [concept("0"), long]);
    assert_eq!(table.count_types()?[0], (AtomType::CONCEPT, 301));

    let [x, y] = ["x", "y"].map(Variable::new);
    let pattern = link!(AtomType::SET, concept("299"), &x).and(link!(AtomType::SET, &x, &y));
    let typed = Variable::typed("y", AtomType::CONCEPT);
    let rows = Query::new([&x, &typed], pattern.and(Pattern::different(&x, &y)))?
        .run(&table)?
        .rows()?
        .to_vecs()?;
    assert!(!rows.is_empty() && rows.iter().all(|row| row[0] != row[1]));

    let rest = Variable::new("rest").glob(1..);
    let tails = Query::new([&rest], link!(AtomType::LIST, concept("0"), &rest))?.run(&table)?;
    assert_eq!(tails.count()?, 1);

    assert_eq!(
        table.columns().draw(3, 1000.try_into().unwrap())?.to_vec()?,
        [711, 741, 982],
        "plans are alike on all backends"
    );

    let (key, ones) = (concept("key"), device.upload(&[1f32; 8000])?);
    table.scatter(&key, columns[0], &ones)?;
    table.scatter_add(&key, columns[0], &ones)?;
    let doubles = table.gather::<f64>(&key, columns[0])?.numbers;
    table.scatter(&key, columns[0], &doubles)?;
    let repeats = ends(1).iter().filter(|&&end| end == ends(1)[0]).count();
    assert_eq!(table.gather::<f32>(&key, columns[0])?.numbers.get(1)?, 1.0 + repeats as f32);
    assert!(table.transaction(|change| change.numbers_under(&key, true))?.has_vectors());

    table.remove(&[recent])?;
    assert!(!table.incoming(nodes[0])?.contains(&recent));
    table.remove_recursively(&nodes[..200])?;
    table.barrier()?;
    assert_eq!(table.find(&concept("299"))?, Some(nodes[299]));

    let slots = device.slot_table()?;
    for arity in [3, 40, 500] {
        slots.store_link(5, 1, &vec![9; arity])?;
        assert_eq!(
            slots.fetch(5)?,
            Some(SlotAtom::Link { type_code: 1, children: vec![9; arity] })
        );
        slots.store_link(600 - arity as u32, 1, &[9, 8])?;
        assert!(slots.intersect(&[9, 9])?.starts_with(&[5, 600 - arity as u32]));
    }
    slots.store_node(5, 1, "no link")?;
    assert_eq!(slots.intersect_many(&[[8, 9]; 9])?.get(8), Some(&[100, 560, 597][..]));
    Ok(())
}
