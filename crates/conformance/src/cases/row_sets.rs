//! Sets of rows in each of their forms, beside the host's.

use std::collections::BTreeSet;

use atomlane_core::Result;
use atomlane_core::columns::Column;
use atomlane_core::relations::{RowSet, Trie};

use crate::fixture::skewed;
use crate::suite::ANY;
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! {
    ANY => each_form_tells_which_rows_are_new, joined_rows_are_entered_at_any_place,
        rows_of_any_width_and_spread_are_sorted, rows_that_tie_keep_their_order,
        neighbouring_rows_are_entered_once, long_lists_are_intersected,
        long_lists_that_rows_share_are_entered_in_a_matrix;
};

type Table = Vec<Vec<u32>>;

fn upload(t: &Fixture, rows: &Table) -> Result<Vec<Column>> {
    (0..rows[0].len())
        .map(|at| t.device.upload(&Vec::from_iter(rows.iter().map(|row| row[at]))))
        .collect()
}

fn download(columns: &[Column]) -> Result<Table> {
    let columns = columns.iter().map(Column::to_vec).collect::<Result<Vec<_>>>()?;
    Ok((0..columns[0].len()).map(|row| columns.iter().map(|own| own[row]).collect()).collect())
}

fn sorted(columns: &[Column]) -> Result<Table> {
    let mut rows = download(columns)?;
    rows.sort();
    Ok(rows)
}

fn random_rows(seed: u64, width: usize, bound: u32, count: usize) -> Table {
    let mut numbers = skewed(seed, bound);
    (0..count).map(|_| numbers.by_ref().take(width).collect()).collect()
}

fn each_form_tells_which_rows_are_new(t: &Fixture) -> Result<()> {
    let on = t.device.columns()?;
    for (width, bound, form) in [
        (1, 1 << 30, "hash"),
        (2, 400, "matrix"),
        (3, 1 << 20, "hash"),
        (4, 12, "matrix"),
        (5, 9, "sorted"),
    ] {
        let (mut set, mut known) = (RowSet::new(&on, width), BTreeSet::new());
        // The last rows have values that a matrix was not told to expect.
        for (seed, count, bound) in
            [(1, 100, bound), (2, 20_000, bound), (3, 20_000, bound), (4, 500, bound + 9)]
        {
            let (rows, before) = (random_rows(seed, width, bound, count), set.len());
            let columns = upload(t, &rows)?;
            set.expect(columns.iter().map(|column| vec![column.clone()]).collect());
            set.insert(&columns)?;
            let new = BTreeSet::from_iter(rows.into_iter().filter(|row| known.insert(row.clone())));
            assert!(
                sorted(&set.rows_from(before)?)? == Vec::from_iter(new),
                "{width} wide, lot {seed}"
            );
        }
        assert_eq!(
            (set.is_matrix(), set.is_sorted()),
            (form == "matrix", form == "sorted"),
            "{width} wide"
        );
        assert!(sorted(&set.into_rows()?)? == Vec::from_iter(known));
    }
    Ok(())
}

fn joined_rows_are_entered_at_any_place(t: &Fixture) -> Result<()> {
    let on = t.device.columns()?;
    for (width, place, bound) in [(1, 0, 500), (2, 0, 200), (2, 1, 20_000), (3, 1, 40), (4, 2, 300)]
    {
        let edges = BTreeSet::from_iter(random_rows(1, 2, bound, 1500));
        let trie = Trie::of_rows(&on, upload(t, &Vec::from_iter(edges.clone()))?)?;
        let rows = random_rows(2, width, bound + 5, 400);
        let columns = upload(t, &rows)?;
        let parents = trie.descend(&on, [&columns[place]])?;
        let mut expected = Vec::from_iter(columns.iter().map(|column| vec![column.clone()]));
        expected[place] = vec![trie.values(1).clone()];

        let (mut set, carried) =
            (RowSet::new(&on, width), [&columns[..place], &columns[place + 1..]].concat());
        set.expect(expected);
        assert!(set.insert_joined(&carried, rows.len(), trie.lists(1, parents.as_ref()), place)?);
        let mut wanted = BTreeSet::new();
        for row in &rows {
            let next = edges.range(vec![row[place]]..vec![row[place] + 1]);
            wanted.extend(next.map(|edge| [&row[..place], &edge[1..], &row[place + 1..]].concat()));
        }
        assert!(
            wanted.len() > 100 && sorted(&set.into_rows()?)? == Vec::from_iter(wanted),
            "{width} wide"
        );
    }
    Ok(())
}

fn rows_of_any_width_and_spread_are_sorted(t: &Fixture) -> Result<()> {
    let on = t.device.columns()?;
    for (width, bound, count) in [
        (2, 2, 70_000),
        (2, u32::MAX, 70_000),
        (2, 900, 50),
        (3, 5000, 40_000),
        (4, 1 << 16, 900),
        (3, 1 << 30, 900),
    ] {
        let mut rows = random_rows(5, width, bound, count);
        rows.iter_mut().for_each(|row| row[0] += u32::MAX - bound);
        let columns = on.sorted_rows(upload(t, &rows)?)?;
        rows.sort();
        assert!(download(&columns)? == rows, "{width} wide, below {bound}");
        assert!(download(&on.sorted_rows(columns)?)? == rows, "{width} wide, in order");
    }
    Ok(())
}

fn rows_that_tie_keep_their_order(t: &Fixture) -> Result<()> {
    let on = t.device.columns()?;
    for (width, bound, count) in [(2, 50, 100), (3, 3000, 40_000), (3, 1 << 20, 20_000)] {
        let mut rows = random_rows(6, width, bound, count);
        // Each sort after the first finds its last key in order.
        for (keys, order) in [(1, [0, 1, 2]), (2, [1, 0, 2])] {
            rows = Vec::from_iter(
                rows.iter().map(|row| order[..width].iter().map(|&at| row[at]).collect()),
            );
            let columns = on.sorted_by_first(keys, upload(t, &rows)?)?;
            rows.sort_by(|a, b| a[..keys].cmp(&b[..keys]));
            assert!(download(&columns)? == rows, "{keys} of {width}, below {bound}");
        }
    }
    Ok(())
}

/// Sorted rows of neighbouring ids share cells, until scattered ones use those up.
fn neighbouring_rows_are_entered_once(t: &Fixture) -> Result<()> {
    let on = t.device.columns()?;
    let edges = Vec::from_iter((0..12_000).map(|nth| vec![nth / 6000, nth % 6000 * 2 + 7]));
    let trie = Trie::of_rows(&on, upload(t, &edges)?)?;
    let rows = Vec::from_iter((0..12).map(|nth| vec![nth / 8, 28 + nth % 7]));
    let columns = upload(t, &rows)?;
    let parents = trie.descend(&on, [&columns[0]])?;
    for place in [0, 1] {
        let (mut set, mut wanted) = (RowSet::new(&on, 2), BTreeSet::new());
        assert!(set.insert_joined(
            &columns[1..],
            rows.len(),
            trie.lists(1, parents.as_ref()),
            place
        )?);
        for (row, edge) in
            rows.iter().flat_map(|row| edges[..6000].iter().map(move |edge| (row, edge)))
        {
            wanted.insert(if place == 0 { vec![edge[1], row[1]] } else { vec![row[1], edge[1]] });
        }
        let scattered = random_rows(7, 2, 1 << 24, 30_000);
        set.insert(&upload(t, &scattered)?)?;
        wanted.extend(scattered);
        assert!(sorted(&set.into_rows()?)? == Vec::from_iter(wanted), "at {place}");
    }
    Ok(())
}

/// The last lot has values that the matrix was not told to expect.
fn long_lists_that_rows_share_are_entered_in_a_matrix(t: &Fixture) -> Result<()> {
    let on = t.device.columns()?;
    for (width, place, bound) in [(2, 0, 400), (2, 1, 400), (3, 2, 70)] {
        let first = random_rows(1, width, bound, 12_000);
        let (mut set, mut known) = (RowSet::new(&on, width), BTreeSet::from_iter(first.clone()));
        set.expect(vec![vec![on.positions(bound as usize)?]; width]);
        set.insert(&upload(t, &first)?)?;
        for (seed, bound) in [(2, bound), (3, bound), (4, bound + 9)] {
            assert!(set.is_matrix(), "{width} wide");
            let list = |key: u32| (0..bound).filter(move |value| (value * 7 + key) % 5 < 3);
            let edges = (0..5).flat_map(|key| list(key).map(move |value| vec![key, value]));
            let trie = Trie::of_rows(&on, upload(t, &edges.collect())?)?;
            let mut rows = random_rows(seed, width, bound, 200);
            rows.iter_mut().for_each(|row| row[place] %= 5);
            let (mut carried, before) = (upload(t, &rows)?, set.len());
            let parents = trie.descend(&on, [&carried.remove(place)])?;
            let lists = trie.lists(1, parents.as_ref());
            assert!(set.insert_joined(&carried, rows.len(), lists, place)?);
            let joined = rows.iter().flat_map(|row| {
                list(row[place]).map(|value| [&row[..place], &[value], &row[place + 1..]].concat())
            });
            let new = BTreeSet::from_iter(joined.filter(|row| known.insert(row.clone())));
            assert!(
                sorted(&set.rows_from(before)?)? == Vec::from_iter(new),
                "{width} wide, {seed}"
            );
        }
    }
    Ok(())
}

/// A few lists that many rows search, beside short ones.
fn long_lists_are_intersected(t: &Fixture) -> Result<()> {
    let on = t.device.columns()?;
    let edges = BTreeSet::from_iter(
        random_rows(8, 2, 4000, 30_000).into_iter().map(|edge| vec![edge[0] / 40, edge[1]]),
    );
    let trie = Trie::of_rows(&on, upload(t, &Vec::from_iter(edges.clone()))?)?;
    let rows = random_rows(9, 2, 105, 200);
    let columns = upload(t, &rows)?;
    let parents = [trie.descend(&on, [&columns[0]])?, trie.descend(&on, [&columns[1]])?];
    let sides = parents.each_ref().map(|parents| trie.lists(1, parents.as_ref()));
    let fanout = on.measure(&sides, rows.len())?;
    let found = on.extend(&sides, &fanout, 0..fanout.total, &[true, true])?;

    let mut wanted = Vec::new();
    for (row, at) in rows.iter().zip(0..) {
        let own = edges.range(vec![row[0]]..vec![row[0] + 1]).map(|edge| edge[1]);
        wanted.extend(own.filter(|&id| edges.contains(&vec![row[1], id])).map(|id| vec![at, id]));
    }
    assert!(wanted.len() > 1000 && download(&[found.rows, found.values.clone()])? == wanted);
    for positions in found.positions.iter().flatten() {
        assert!(on.gather(trie.values(1), positions)?.to_vec()? == found.values.to_vec()?);
    }
    Ok(())
}
