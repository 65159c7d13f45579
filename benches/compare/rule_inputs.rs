//! Facts for the programs of rules: generated from a seed, or read from lists of edges.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use fastrand::Rng;

use crate::harness::Outcome;

/// The rows of each link type.
#[derive(Default)]
pub struct Facts(BTreeMap<&'static str, BTreeSet<Vec<u32>>>);

impl Facts {
    fn add(&mut self, link: &'static str, row: &[usize]) {
        self.0.entry(link).or_default().insert(row.iter().map(|&node| node as u32).collect());
    }

    pub fn rows(&self, link: &str) -> impl Iterator<Item = &[u32]> {
        self.0.get(link).into_iter().flatten().map(Vec::as_slice)
    }

    pub fn atomese(&self) -> String {
        let mut text = String::new();
        for (link, row) in
            self.0.iter().flat_map(|(link, rows)| rows.iter().map(move |row| (link, row)))
        {
            let nodes = Vec::from_iter(row.iter().map(|node| format!("(Concept \"{node}\")")));
            _ = writeln!(text, "({link} {})", nodes.join(" "));
        }
        text
    }

    /// The arcs of a file that has two numbers a line, and may be gzipped.
    pub fn edge_list(path: &Path) -> Outcome<Self> {
        let (file, mut facts) = (std::fs::File::open(path)?, Self::default());
        let text: Box<dyn Read> = match path.extension().is_some_and(|ending| ending == "gz") {
            true => Box::new(flate2::read::MultiGzDecoder::new(file)),
            false => Box::new(file),
        };
        for line in BufReader::new(text).lines() {
            let ends = line?.split_whitespace().map(str::parse).collect::<Result<Vec<_>, _>>()?;
            facts.add("Arc", ends.get(..2).ok_or("a line has no two nodes")?);
        }
        Ok(facts)
    }

    /// Streets that lead right and down, of which some are missing.
    pub fn streets(side: usize) -> Self {
        let (mut random, mut facts) = (Rng::with_seed(1), Self::default());
        for from in 0..side * side {
            let ends = [(from + 1, from % side + 1 < side), (from + side, from / side + 1 < side)];
            for (to, _) in
                ends.into_iter().filter(|(_, is_inside)| *is_inside && random.u32(..10) < 7)
            {
                facts.add("Arc", &[from, to]);
            }
        }
        facts
    }

    /// Each node cites a few earlier ones, the oldest most often.
    pub fn citations(nodes: usize) -> Self {
        let (mut random, mut facts) = (Rng::with_seed(2), Self::default());
        for from in (1..nodes).flat_map(|from| [from; 6]) {
            facts.add("Arc", &[from, (from as f64 * random.f64().powi(2)) as usize]);
        }
        facts
    }

    /// A program of modules, whose statements mostly use their own module's variables.
    pub fn statements(modules: usize) -> Self {
        const VARIABLES: usize = 200;
        let (mut random, mut facts, all) =
            (Rng::with_seed(3), Self::default(), modules * VARIABLES);
        for first in (0..all).step_by(VARIABLES) {
            for _ in 0..VARIABLES * 3 / 2 {
                let [v, w] = [(); 2].map(|()| first + random.usize(..VARIABLES));
                let field = 2 * all + random.usize(..8);
                match random.u32(..100) {
                    0..16 => facts.add("Allocates", &[v, all + w]),
                    16..72 => facts.add("Assigns", &[v, w]),
                    72..84 => facts.add("Stores", &[v, field, w]),
                    _ => facts.add("Loads", &[v, w, field]),
                }
            }
            // A call into a library, one of the first modules.
            facts.add(
                "Assigns",
                &[first + random.usize(..VARIABLES), random.usize(..all.min(4 * VARIABLES))],
            );
        }
        facts
    }

    /// A tree of classes and one of properties, with individuals that are related in small groups.
    pub fn ontology(individuals: usize) -> Self {
        const CLASSES: usize = 2000;
        const PROPERTIES: usize = 60;
        let (mut random, mut facts) = (Rng::with_seed(4), Self::default());
        let (property, individual) = (|nth| CLASSES + nth, |nth| CLASSES + PROPERTIES + nth);
        (1..CLASSES)
            .for_each(|class| facts.add("SubClass", &[class, random.usize(class / 8..=class / 2)]));
        for own in 10..PROPERTIES {
            facts.add("SubProperty", &[property(own), property(random.usize(own / 4..own / 2))]);
            facts
                .add(["HasDomain", "HasRange"][own % 2], &[property(own), random.usize(..CLASSES)]);
            facts.add(
                "SomeValues",
                &[random.usize(..CLASSES), property(own), random.usize(..CLASSES / 50)],
            );
        }
        for own in [3, 6, 9] {
            facts.add("Transitive", &[property(own)]);
            facts.add("InverseOf", &[property(own + 1), property(own - 3)]);
        }
        for own in 0..individuals {
            facts.add("HasClass", &[individual(own), random.usize(..CLASSES)]);
            for _ in 0..4 {
                let other = individual(own / 64 * 64 + random.usize(..64));
                facts
                    .add("Triple", &[individual(own), property(random.usize(..PROPERTIES)), other]);
            }
        }
        facts
    }
}
