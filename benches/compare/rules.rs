//! Programs of rules to their fixpoint, beside Ascent on all the host's cores.

use std::time::Duration;

use atomlane::atomese::{Input, Output, Script};
use atomlane::{Device, Error};

use crate::ascent_programs::{self as ascent, Run};
use crate::genes::is_for_users;
use crate::harness::{Bench, Outcome, prepared};
use crate::is_picked;
use crate::rule_inputs::Facts;

/// Ascent would take minutes over more rows than this.
const MOST_PEER_ROWS: u64 = 20_000_000;

struct Program {
    name: &'static str,
    text: &'static str,
    peers: [(&'static str, Run); 2],
}

macro_rules! program {
    ($name:literal, $peers:ident) => {
        Program {
            name: $name,
            text: include_str!(concat!("../rules/", $name, ".scm")),
            peers: ascent::$peers,
        }
    };
}
const ON_GRAPHS: [Program; 2] =
    [program!("reach", REACH), program!("same-generation", SAME_GENERATION)];

pub fn rules(bench: &mut Bench, device: &Device) -> Outcome {
    if !is_for_users(bench, device) {
        return Ok(());
    }
    let scale = if bench.is_trial { 1 } else { 10 };
    if let Some(folder) = std::env::var_os("ATOMLANE_GRAPHS") {
        let mut paths = std::fs::read_dir(folder)?
            .map(|entry| Ok(entry?.path()))
            .collect::<Outcome<Vec<_>>>()?;
        paths.sort();
        for (program, path) in
            ON_GRAPHS.iter().flat_map(|program| paths.iter().map(move |path| (program, path)))
        {
            let name = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .replace(".tsv", "")
                .replace(".gz", "");
            compare(bench, device, program, &name, || Facts::edge_list(path))?;
        }
    } else {
        let [reach, same_generation] = &ON_GRAPHS;
        compare(bench, device, reach, "streets", || Ok(Facts::streets(9 * scale)))?;
        compare(bench, device, reach, "citations", || Ok(Facts::citations(200 * scale * scale)))?;
        compare(bench, device, same_generation, "streets", || Ok(Facts::streets(25 * scale)))?;
    }
    bench.mean(device, ", to its fixpoint");
    let (points_to, ontology) = (program!("points-to", POINTS_TO), program!("ontology", ONTOLOGY));
    compare(bench, device, &points_to, "generated code", || {
        Ok(Facts::statements(5 * scale * scale))
    })?;
    compare(bench, device, &ontology, "generated data", || Ok(Facts::ontology(600 * scale * scale)))
}

/// Runs a script's rules, and counts the rewrites of each and the rows of its queries, as
/// `run --fixpoint --count` does. It gives the last of those.
fn count(script: &mut Script, text: &str) -> Result<u64, Error> {
    let mut rows = 0;
    script.read(Input::text(text))?;
    while let Some(form) = script.next_form()? {
        if script.keep_rule(&form) {
            continue;
        }
        for (_, rewrites) in script.settle()?.into_iter().flat_map(|settled| settled.new_rules) {
            rewrites.count()?;
        }
        if let Output::Rows(answer) = script.execute(&form)? {
            rows += answer.count()?;
        }
    }
    Ok(rows)
}

fn compare(
    bench: &mut Bench,
    device: &Device,
    program: &Program,
    input: &str,
    facts: impl FnOnce() -> Outcome<Facts>,
) -> Outcome {
    let name = format!("`{}` on {input}", program.name);
    if !is_picked("ATOMLANE_BENCH_RULES", &name.replace('`', "")) {
        return Ok(());
    }
    let facts = facts()?;
    let atoms = facts.atomese();
    let loaded = || -> Outcome<_> {
        let mut script = Script::new(atomlane::registry()?, &device.atom_table()?);
        script.read(Input::text(&atoms))?;
        Ok(std::cell::RefCell::new(script))
    };
    let rows = count(loaded()?.get_mut(), program.text)?;
    let ours = |times| {
        prepared(times, loaded, |script| Ok(count(&mut script.borrow_mut(), program.text)?))
    };
    let work = format!("{name}, {rows} rows, to its fixpoint");
    if rows > MOST_PEER_ROWS {
        let time = crate::harness::median_of((0..3).map(|_| ours(1)).collect::<Outcome<_>>()?);
        bench.figure(device, work, format!("{time:.2?}"));
        return Ok(());
    }
    let timed = program.peers.map(|(peer, run)| (run(&facts), peer, run));
    if let Some(((theirs, _), peer, _)) = timed.iter().find(|((theirs, _), ..)| *theirs != rows) {
        return Err(format!("{name}: {peer} finds {theirs} rows, and atomlane {rows}").into());
    }
    let (_, peer, run) =
        timed.into_iter().min_by_key(|((_, time), ..)| *time).ok_or("there is no peer")?;
    bench
        .work(device, work)
        .ours(ours)?
        .peer(peer, |times| Ok((0..times).map(|_| run(&facts).1).sum::<Duration>()))?;
    Ok(())
}
