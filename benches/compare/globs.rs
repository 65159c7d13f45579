//! A glob query over many lists, beside the same query with plain variables.

use atomlane::query::{Query, Rule, Term, Variable};
use atomlane::{AtomTable, AtomType, Batch, Device};

use crate::genes::is_for_users;
use crate::graph::short;
use crate::harness::{Bench, Outcome, prepared, repeated};

/// Lists of `go` and three words.
fn sentences(device: &Device, lists: usize) -> Outcome<AtomTable> {
    let (table, mut batch) = (device.atom_table()?, Batch::new());
    let (go, mut random) = (batch.node(AtomType::CONCEPT, "go")?, fastrand::Rng::with_seed(1));
    let words = (0..lists / 10).map(|word| batch.node(AtomType::CONCEPT, &word.to_string()));
    let words = words.collect::<Result<Vec<_>, _>>()?;
    for _ in 0..lists {
        let [a, b, c] = [(); 3].map(|()| words[random.usize(..words.len())]);
        batch.link(AtomType::LIST, &[go, a, b, c])?;
    }
    table.add_batch(&batch)?;
    Ok(table)
}

pub fn lists(bench: &mut Bench, device: &Device) -> Outcome {
    if !is_for_users(bench, device) {
        return Ok(());
    }
    const PEER: &str = "plain variables";
    let lists = bench.size(device, 1_000_000, 1_000_000);
    let rule = |variables: &[Variable]| -> Outcome<Rule> {
        let go = Term::from(atomlane::Atom::node(AtomType::CONCEPT, "go")?);
        let list =
            Term::link(AtomType::LIST, [go].into_iter().chain(variables.iter().map(Term::from)));
        Ok(Rule::new(Query::new(variables, list)?, [Term::link(AtomType::EDGE, variables)])?)
    };
    let glob = rule(&[Variable::new("words").glob(1..)])?;
    let plain = rule(&["a", "b", "c"].map(Variable::new))?;
    let (fresh, name) =
        (|| sentences(device, lists), |what| format!("A glob over {} lists, {what}", short(lists)));
    let listed = |rule: &Rule, table: &AtomTable| Ok(rule.query().run(table)?.rows()?);
    bench
        .work(device, name("first run"))
        .ours(|times| prepared(times, fresh, |table| listed(&glob, table)))?
        .peer(PEER, |times| prepared(times, fresh, |table| listed(&plain, table)))?;
    let table = fresh()?;
    bench
        .work(device, name("repeated"))
        .ours(repeated(|| listed(&glob, &table)))?
        .peer(PEER, repeated(|| listed(&plain, &table)))?;
    bench
        .work(device, name("rewritten"))
        .ours(|times| prepared(times, fresh, |table| Ok(glob.apply(table)?)))?
        .peer(PEER, |times| prepared(times, fresh, |table| Ok(plain.apply(table)?)))?;
    Ok(())
}
