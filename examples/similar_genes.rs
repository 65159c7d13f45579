//! Ranks each gene's nearest others, by the cosine of the sets of terms that they belong to.
//!
//! Only the best pairs leave the device. The memberships here are made up: to rank real ones, name a
//! file of `(Member GENE TERM)` links.

use atomlane::atomese::{Input, Script};
use atomlane::expr::{eval, pow};
use atomlane::query::{Groups, Pattern, Query, Variable, link};
use atomlane::{Atom, AtomTable, AtomType, Result};

const TERMS: [(&str, &[&str]); 4] = [
    ("repair", &["A", "B", "C"]),
    ("nucleus", &["A", "B", "C", "D"]),
    ("checkpoint", &["A", "B"]),
    ("transport", &["D", "E"]),
];

/// Pairs of genes, with the number of terms that they share and their cosine.
fn most_similar(table: &AtomTable, most: usize) -> Result<Groups> {
    let [gene, other, term] = &["gene", "other", "term"].map(Variable::new);
    let (member, key) =
        (|gene| link!(AtomType::MEMBER, gene, term), Atom::node(AtomType::PREDICATE, "terms")?);
    let sizes = Query::new([gene, term], member(gene))?.group_by([gene]).count().run(table)?;
    sizes.store(table, gene, &key, &sizes.values()[0])?;

    let share = member(gene).and(member(other)).and(Pattern::different(gene, other));
    let pairs =
        Query::new([gene, other, term], share)?.group_by([gene, other]).count().run(table)?;
    let size = |side: usize| table.gather::<f64>(&key, &pairs.keys()[side]).map(|own| own.numbers);
    let cosines = eval(&pairs.values()[0] / pow(size(0)? * size(1)?, 0.5))?;
    pairs.with(&cosines)?.top_of_each(gene, most, &cosines)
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
    for (ids, numbers) in most_similar(&table, 2)?.to_vecs()? {
        let (gene, other) = (table.get(ids[0])?, table.get(ids[1])?);
        let [gene, other] = [&gene, &other].map(|atom| atom.name().unwrap_or_default());
        lines.push(format!("{gene} {other} {:.3}", numbers[1]));
    }
    println!("{}", lines.join("\n"));
    assert!(file.is_some() || lines[..2] == ["A B 1.000", "A C 0.816"]);
    Ok(())
}
