//! Finds the words that belong together, by the mutual information of neighbouring pairs:
//! `log2(N(left, right) * N(*, *) / (N(left, *) * N(*, right)))`.
//!
//! Counting, the marginal sums and the formula all run on the device.

use atomlane::expr::{eval, log2, sum};
use atomlane::query::{Groups, Query, Reading, Variable, link};
use atomlane::{Atom, AtomTable, AtomType, Batch, Buffer, Result};

const TEXT: &str = "the old oak stands by the mill pond and the young pine stands by the old oak \
    the miller walks by the mill pond and the heron stands in the mill pond \
    the heron flies to the young pine and the miller sits by the old oak";

fn key(name: &str) -> Result<Atom> {
    Atom::node(AtomType::PREDICATE, name)
}

/// Links each word to the next, and counts how often that happens.
fn count_pairs(table: &AtomTable, words: &[&str]) -> Result<()> {
    let (device, mut batch) = (table.device(), Batch::new());
    for word in words {
        batch.node(AtomType::node("Word")?, word)?;
    }
    let ids = device.upload(table.add_batch(&batch)?.as_slice())?;
    let pairs =
        table.add_links(AtomType::LIST, &[&ids.slice(..ids.len() - 1)?, &ids.slice(1..)?])?;
    table.scatter_add(&key("count")?, &pairs, &device.upload(&vec![1f64; pairs.len()])?)
}

/// Gives each distinct pair its mutual information, and lists the eight that have the most.
fn score_pairs(table: &AtomTable) -> Result<Groups> {
    let [left, right] = &["left", "right"].map(Variable::new);
    let pair = link!(AtomType::LIST, left, right);
    let (query, count) = (Query::new([left, right], pair.clone())?, key("count")?);
    let totals = |words: &[&Variable]| {
        query.group_by(words.iter().copied()).sum(Reading::value(pair.clone(), &count)).run(table)
    };
    let pairs = totals(&[left, right])?;
    let marginal = |side: usize| -> Result<Buffer<f64>> {
        let (word, key) = (&pairs.variables()[side], key(["as left", "as right"][side])?);
        let totals = totals(&[word])?;
        totals.store(table, word, &key, &totals.values()[0])?;
        Ok(table.gather(&key, &pairs.keys()[side])?.numbers)
    };
    let counts = &pairs.values()[0];
    let bits = eval(log2(counts * sum(counts) / (marginal(0)? * marginal(1)?)))?;
    pairs.store(table, pair.clone(), &key("information")?, &bits)?;
    pairs.with(&bits)?.top(8, &bits)
}

/// The same formula for one pair, by counting on the host.
fn check(words: &[&str], left: &str, right: &str) -> f64 {
    let count = |holds: &dyn Fn(&[&str]) -> bool| {
        words.windows(2).filter(|pair| holds(pair)).count() as f64
    };
    let marginals = count(&|pair| pair[0] == left) * count(&|pair| pair[1] == right);
    (count(&|pair| pair == [left, right]) * count(&|_| true) / marginals).log2()
}

fn main() -> Result<()> {
    let words: Vec<_> = TEXT.split_whitespace().collect();
    let table = atomlane::best()?.atom_table()?;
    count_pairs(&table, &words)?;

    for (ids, numbers) in score_pairs(&table)?.to_vecs()? {
        let (left, right, bits) = (table.get(ids[0])?, table.get(ids[1])?, numbers[1]);
        let [left, right] = [&left, &right].map(|word| word.name().unwrap_or_default());
        assert!((bits - check(&words, left, right)).abs() < 1e-9);
        println!("{bits:.2} bits  {left} {right}");
    }
    Ok(())
}
