//! Ranks each gene's nearest others, by the cosine of the sets of terms that they belong to.
//!
//! Only the best pairs leave the device. The memberships here are made up: to rank real ones, name a
//! file of `(Member GENE TERM)` links.

use atomlane::atomese::{Input, Script};
use atomlane::expr::sqrt;
use atomlane::query::{Groups, Pattern, Query, Term, Variable, link};
use atomlane::{Atom, AtomTable, AtomType, Result};

const TERMS: [(&str, &[&str]); 4] = [
    ("repair", &["A", "B", "C"]),
    ("nucleus", &["A", "B", "C", "D"]),
    ("checkpoint", &["A", "B"]),
    ("transport", &["D", "E"]),
];

/// Each item's `most` nearest others, with the number of features that they share and their cosine.
/// `has` is the link from an item to one of its features.
pub fn most_similar(
    table: &AtomTable,
    has: impl Fn(&Variable, &Variable) -> Term,
    most: usize,
) -> Result<Groups> {
    let [feature, item, other] = &["feature", "item", "other"].map(Variable::new);
    let key = Atom::node(AtomType::PREDICATE, "features")?;
    let sizes =
        Query::new([feature, item], has(item, feature))?.group_by([item]).count().run(table)?;
    sizes.store(table, item, &key, &sizes.values()[0])?;

    let share = has(item, feature).and(has(other, feature)).and(Pattern::different(item, other));
    let pairs =
        Query::new([feature, item, other], share)?.group_by([item, other]).count().run(table)?;
    let size = |side: usize| table.gather::<f64>(&key, &pairs.keys()[side]).map(|own| own.numbers);
    let pairs = pairs.with(&pairs.values()[0] / sqrt(size(0)? * size(1)?))?;
    pairs.top_of_each(item, most, &pairs.values()[1])
}

fn main() -> Result<()> {
    let (table, file) = (atomlane::best()?.atom_table()?, std::env::args().nth(1));
    if let Some(file) = &file {
        Script::new(atomlane::registry()?, &table).read(Input::file(file)?)?;
    } else {
        for (term, genes) in TERMS {
            let term = table.add_node(AtomType::CONCEPT, term)?;
            for gene in genes {
                let gene = table.add_node(AtomType::node("Gene")?, gene)?;
                table.add_link(AtomType::MEMBER, &[gene, term])?;
            }
        }
    }

    let mut lines = Vec::new();
    let member = |gene: &Variable, term: &Variable| link!(AtomType::MEMBER, gene, term);
    for (ids, numbers) in most_similar(&table, member, 2)?.to_vecs()? {
        let (gene, other) = (table.get(ids[0])?, table.get(ids[1])?);
        let [gene, other] = [&gene, &other].map(|atom| atom.name().unwrap_or_default());
        lines.push(format!("{gene} {other} {:.3}", numbers[1]));
    }
    println!("{}", lines.join("\n"));
    assert!(file.is_some() || lines[..2] == ["A B 1.000", "A C 0.816"]);
    Ok(())
}
