//! Grouped queries of the gene graph, beside DuckDB and sparse matrices.

use atomlane::query::{Groups, Pattern, Query, Rule, Term, Variable, fixpoint, link};
use atomlane::{Atom, AtomTable, AtomType, Device, Subtypes};

use crate::gene_data;
use crate::genes::is_for_users;
use crate::harness::{Bench, Outcome, prepared, repeated};
use crate::peer::Peer;
use crate::similar_genes::most_similar;

type Analysis = fn(&AtomTable) -> Outcome<Groups>;

const ANALYSES: [(&str, Analysis); 5] = [
    ("degree", degree),
    ("partners", partners),
    ("overlap", overlap),
    ("beneath", beneath),
    ("literature", literature),
];

/// The type of the links that `beneath` derives. The graph has none.
const BELOW: &str = "Subset";

fn variables() -> [Variable; 3] {
    ["gene", "a", "b"].map(Variable::new)
}

fn cited(gene: impl Into<Term>, paper: &Variable) -> Outcome<Term> {
    let predicate = Atom::node(AtomType::PREDICATE, "cited_in")?;
    Ok(link!(AtomType::EVALUATION, predicate, link!(AtomType::LIST, gene.into(), paper)))
}

fn member(gene: &Variable, term: &Variable) -> Term {
    link!(AtomType::MEMBER, gene, term)
}

fn degree(table: &AtomTable) -> Outcome<Groups> {
    let [gene, paper, _] = &variables();
    Ok(Query::new([gene, paper], cited(gene, paper)?)?.group_by([gene]).count().run(table)?)
}

fn partners(table: &AtomTable) -> Outcome<Groups> {
    let ([gene, paper, _], tp53) = (&variables(), Atom::node(AtomType::node("Gene")?, "TP53")?);
    let both = cited(tp53.clone(), paper)?.and(cited(gene, paper)?);
    let query = Query::new([gene, paper], both.and(Pattern::different(gene, tp53)))?;
    Ok(query.group_by([gene]).count().run(table)?)
}

fn overlap(table: &AtomTable) -> Outcome<Groups> {
    let [gene, a, b] = &variables();
    let both = member(gene, a).and(member(gene, b)).and(Pattern::different(a, b));
    Ok(Query::new([gene, a, b], both)?.group_by([a, b]).count().run(table)?)
}

fn beneath(table: &AtomTable) -> Outcome<Groups> {
    let [x, a, b] = &variables();
    let subset = AtomType::link(BELOW)?;
    let (parent, below) = (link!(AtomType::INHERITANCE, a, b), |a, b| link!(subset, a, b));
    let first = Rule::new(Query::new([a, b], parent.clone())?, [below(a, b)])?;
    let further = Rule::new(Query::new([x, a, b], below(x, a).and(parent))?, [below(x, b)])?;
    fixpoint(table, [&first, &further])?;
    let query = Query::new([x, a, b], member(x, a).and(below(a, b)))?;
    Ok(query.group_by([b]).count_distinct(x).run(table)?)
}

fn literature(table: &AtomTable) -> Outcome<Groups> {
    let [gene, term, paper] = &variables();
    let query = Query::new([gene, term, paper], member(gene, term).and(cited(gene, paper)?))?;
    Ok(query.group_by([term]).count_distinct(paper).run(table)?)
}

/// Each term's ten most similar, by the cosine of their sets of genes.
fn similar_terms(table: &AtomTable) -> Outcome<Groups> {
    Ok(most_similar(table, |term, gene| member(gene, term), 10)?)
}

pub fn analyses(bench: &mut Bench, device: &Device) -> Outcome {
    if !is_for_users(bench, device) || !device.info().f64 {
        return Ok(());
    }
    let folder = gene_data::folder(bench)?;
    let table = gene_data::load(device, &folder.join("genes.scm"))?;
    let mut peer = Peer::start(bench.scratch(), "duckdb", "load", &[&folder.display()])?;
    // Each run derives the closure afresh, as DuckDB's does.
    let forget = || -> Outcome {
        Ok(table
            .remove(&table.atoms_of_type(AtomType::link(BELOW)?, Subtypes::Excluded)?.to_vec()?)?)
    };
    for (name, analysis) in ANALYSES {
        let counts = analysis(&table)?.values()[0].to_vec()?;
        let (total, largest) =
            (counts.iter().sum::<f64>(), counts.iter().fold(0.0, |a, b| b.max(a)));
        let answer = format!("{} {total} {largest}", counts.len());
        println!("{name}: the groups, their sum and the largest are {answer}");
        if let Some(peer) = &mut peer {
            peer.switch_to("analysis", &[&folder.display(), &name])?;
        }
        let run = |(): &()| Ok((analysis(&table)?, device.finish()?));
        bench
            .work(device, format!("`{name}`, grouped"))
            .ours(|times| {
                if name == "beneath" {
                    prepared(times, forget, run)
                } else {
                    repeated(|| run(&()))(times)
                }
            })?
            .program("DuckDB", peer.as_mut(), answer)?;
    }
    bench.mean(device, "grouped");
    Ok(())
}

pub fn cosine(bench: &mut Bench, device: &Device) -> Outcome {
    if !is_for_users(bench, device) || !device.info().f64 {
        return Ok(());
    }
    let folder = gene_data::folder(bench)?;
    let table = gene_data::load(device, &folder.join("genes.scm"))?;
    let best = similar_terms(&table)?.values()[1].to_vec()?;
    let (name, library) =
        if device.info().is_gpu() { ("CuPy", "cupy") } else { ("SciPy", "scipy") };
    let peer = Peer::start(bench.scratch(), library, "cosine", &[&folder.display()])?;
    bench
        .work(device, "Each term's ten most similar, by cosine")
        .ours(repeated(|| Ok((similar_terms(&table)?, device.finish()?))))?
        .program(name, peer, format!("{} {:.3}", best.len(), best.iter().sum::<f64>()))?;
    Ok(())
}
