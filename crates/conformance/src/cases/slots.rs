//! The slotted table, beside a map from slots to atoms.

use std::collections::BTreeMap;

use atomlane_core::{Result, SlotAtom, SlotTable};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::fixture::{for_all, skewed};
use crate::suite::ANY;
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    ANY => random_operations_match_a_map, an_empty_table_answers, names_and_arities_pass_65535,
        a_skewed_graph_with_a_hub_is_indexed, overwriting_does_not_leak, tables_are_independent,
        a_bad_store_changes_nothing, a_small_store_keeps_the_index;
};

#[derive(Default)]
struct Model(BTreeMap<u32, SlotAtom>);

impl Model {
    fn holding(&self, wanted: &[u32]) -> Vec<u32> {
        let holds_all = |atom: &SlotAtom| matches!(atom, SlotAtom::Link { children, .. } if wanted.iter().all(|slot| children.contains(slot)));
        self.0.iter().filter(|(_, atom)| holds_all(atom)).map(|(slot, _)| *slot).collect()
    }
}

fn node(name: impl Into<Vec<u8>>) -> SlotAtom {
    SlotAtom::Node { type_code: 1, name: name.into() }
}

fn link(children: impl Into<Vec<u32>>) -> SlotAtom {
    SlotAtom::Link { type_code: 2, children: children.into() }
}

fn store(table: &SlotTable, slot: u32, atom: &SlotAtom) -> Result<()> {
    match atom {
        SlotAtom::Node { type_code, name } => table.store_node(slot, *type_code, name),
        SlotAtom::Link { type_code, children } => table.store_link(slot, *type_code, children),
    }
}

#[derive(Clone, Debug)]
enum Operation {
    Store(u32, SlotAtom),
    StoreMany(Vec<(u32, SlotAtom)>),
    Fetch(Vec<u32>),
    Intersect(Vec<u32>),
    Pairs(Vec<[u32; 2]>),
    Barrier,
    Clear,
}

fn operation() -> impl Strategy<Value = Operation> {
    let slot = || prop_oneof![9 => 0..12u32, 1 => 0..5000u32];
    let atom = || {
        prop_oneof![
            (any::<u16>(), vec(any::<u8>(), 0..11))
                .prop_map(|(type_code, name)| SlotAtom::Node { type_code, name }),
            (any::<u16>(), vec(slot(), 0..7))
                .prop_map(|(type_code, children)| SlotAtom::Link { type_code, children }),
        ]
    };
    prop_oneof![
        10 => (slot(), atom()).prop_map(|(slot, atom)| Operation::Store(slot, atom)),
        4 => vec((slot(), atom()), 0..20).prop_map(Operation::StoreMany),
        3 => vec(slot(), 0..20).prop_map(Operation::Fetch),
        4 => vec(slot(), 1..4).prop_map(Operation::Intersect),
        3 => vec([slot(), slot()], 0..20).prop_map(Operation::Pairs),
        1 => Just(Operation::Barrier),
        1 => Just(Operation::Clear),
    ]
}

fn random_operations_match_a_map(t: &Fixture) -> Result<()> {
    for_all(40, vec(operation(), 1..50), |operations| {
        let (table, mut model) = (t.device.slot_table()?, Model::default());
        for operation in operations {
            match operation {
                Operation::Store(slot, atom) => {
                    store(&table, slot, &atom).map(|()| model.0.extend([(slot, atom)]))?
                }
                Operation::StoreMany(atoms) => {
                    table.store_many(&atoms).map(|()| model.0.extend(atoms))?
                }
                Operation::Fetch(slots) => {
                    let wanted: Vec<_> =
                        slots.iter().map(|slot| model.0.get(slot).cloned()).collect();
                    assert_eq!(table.fetch_many(&slots)?, wanted);
                }
                Operation::Intersect(slots) => {
                    assert_eq!(table.intersect(&slots)?, model.holding(&slots))
                }
                Operation::Pairs(pairs) => {
                    let wanted: Vec<_> = pairs.iter().map(|pair| model.holding(pair)).collect();
                    assert_eq!(table.intersect_many(&pairs)?.iter().collect::<Vec<_>>(), wanted);
                }
                Operation::Barrier => table.barrier()?,
                Operation::Clear => table.clear().map(|()| model.0.clear())?,
            }
            assert_eq!(table.slot_count(), model.0.keys().last().map_or(0, |slot| slot + 1));
        }
        Ok(())
    })
}

fn an_empty_table_answers(t: &Fixture) -> Result<()> {
    let table = t.device.slot_table()?;
    table.build_index()?;
    assert_eq!(table.fetch_many(&[0, u32::MAX])?, [None, None]);
    assert_eq!(table.incoming_many(&[0, u32::MAX])?.iter().collect::<Vec<_>>(), [[0u32; 0]; 2]);
    assert!(table.incoming_many(&[])?.is_empty());
    assert_error(table.intersect(&[]), &["at least one"]);
    Ok(())
}

fn names_and_arities_pass_65535(t: &Fixture) -> Result<()> {
    let table = t.device.slot_table()?;
    let atoms = [
        (3, node(skewed(1, 256).take(1_000_003).map(|byte| byte as u8).collect::<Vec<_>>())),
        (1, link((0..200_000).map(|child| child / 2).collect::<Vec<_>>())),
    ];
    table.store_many(&atoms)?;
    assert!(table.fetch_many(&[3, 1])? == atoms.map(|(_, atom)| Some(atom)));
    assert_eq!(table.intersect(&[0, 99_999])?, [1]);
    Ok(())
}

fn a_skewed_graph_with_a_hub_is_indexed(t: &Fixture) -> Result<()> {
    const NODES: u32 = 70_000;
    const HUB: u32 = 77;
    let table = t.device.slot_table()?;
    let mut incoming = vec![Vec::new(); NODES as usize];
    for (slot, (a, b)) in (NODES..).zip(skewed(1, NODES).zip(skewed(2, NODES))).take(150_000) {
        let children = [a, b, HUB];
        let children = &children[..if slot % 8 == 0 { 2 } else { 3 }];
        table.store_link(slot, 2, children)?;
        children.iter().for_each(|&child| incoming[child as usize].push(slot));
    }
    incoming.iter_mut().for_each(Vec::dedup);
    assert!(incoming[HUB as usize].len() > 100_000);
    let everything: Vec<_> = (0..NODES).collect();
    assert!(table.incoming_many(&everything)?.iter().eq(&incoming));

    let (left, right): (Vec<_>, Vec<_>) =
        skewed(3, NODES).zip(skewed(4, 200)).take(2000).chain([(HUB, HUB), (0, HUB)]).unzip();
    let common = |(&a, &b): (&u32, &u32)| -> Vec<u32> {
        incoming[a as usize]
            .iter()
            .copied()
            .filter(|link| incoming[b as usize].binary_search(link).is_ok())
            .collect()
    };
    let found = table.intersect_columns(&[&t.buffer(&left)?, &t.buffer(&right)?])?.download()?;
    assert!(found.iter().eq(left.iter().zip(&right).map(common)));
    Ok(())
}

fn overwriting_does_not_leak(t: &Fixture) -> Result<()> {
    let table = t.device.slot_table()?;
    let kept = [(100, node("kept")), (101, link([100, 5]))];
    table.store_many(&kept)?;
    // In all, 300 times what is live.
    for round in 0..300u32 {
        for slot in 0..8 {
            let atom = if (round + slot) % 2 == 0 {
                node([round as u8; 20_000])
            } else {
                link([round; 5000])
            };
            store(&table, slot, &atom)?;
        }
        table.barrier()?;
    }
    assert!(table.allocated_bytes() < 8 << 20, "{} bytes", table.allocated_bytes());
    assert_eq!(table.fetch_many(&[100, 101])?, kept.map(|(_, atom)| Some(atom)));
    assert!(table.fetch(0)? == Some(link([299; 5000])));
    Ok(())
}

fn tables_are_independent(t: &Fixture) -> Result<()> {
    let tables = (0..40).map(|_| t.device.slot_table()).collect::<Result<Vec<_>>>()?;
    for (number, table) in (0..).zip(&tables) {
        table.store_link(0, 2, &[number])?;
        table.barrier()?;
    }
    for (number, table) in (0..).zip(&tables) {
        assert_eq!(table.fetch(0)?, Some(link([number])));
    }
    Ok(())
}

fn a_bad_store_changes_nothing(t: &Fixture) -> Result<()> {
    let table = t.device.slot_table()?;
    table.store_node(0, 1, "first")?;
    assert_error(table.store_node(u32::MAX, 1, ""), &["slot", "limit"]);
    assert_error(table.store_node(0, 1, vec![0; (1 << 24) + 1]), &["name", "limit"]);
    assert_error(
        table.store_many(&[(0, node("second")), (1, link([1 << 31]))]),
        &["slot", "limit"],
    );
    assert_eq!(table.fetch_many(&[0, 1])?, [Some(node("first")), None]);
    Ok(())
}

fn a_small_store_keeps_the_index(t: &Fixture) -> Result<()> {
    const LINKS: u32 = 50_000;
    let table = t.device.slot_table()?;
    (0..LINKS).try_for_each(|slot| table.store_link(slot, 2, &[slot / 2, 7]))?;
    table.build_index()?;
    for (slot, atom, holders) in [
        (LINKS + 9, link([3]), &[6, 7, LINKS + 9][..]),
        (6, node("was a link"), &[7, LINKS + 9]),
        (2, link([3, 3]), &[2, 7, LINKS + 9]),
        (LINKS + 9, link([]), &[2, 7]),
    ] {
        store(&table, slot, &atom)?;
        table.barrier()?;
        // An index that had been dropped would now take its memory again.
        let before = table.allocated_bytes();
        assert_eq!(table.incoming(3)?, holders);
        assert!(table.allocated_bytes() < before + 8 * u64::from(LINKS));
    }
    assert_eq!(
        (table.intersect(&[3, 7])?, table.incoming(7)?.len()),
        (vec![7], LINKS as usize - 2)
    );
    (0..LINKS).try_for_each(|slot| table.store_link(slot, 2, &[slot]))?;
    assert_eq!(table.incoming_many(&[3, 7])?.iter().collect::<Vec<_>>(), [[3], [7]]);
    Ok(())
}
