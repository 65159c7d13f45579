//! The sweep's graph and its kinds of work, as Rust and the command do them.

use std::fmt::{self, Write};
use std::path::{Path, PathBuf};

use atomlane::atomese::{Input, Script};
use atomlane::formats::Dictionary;
use atomlane::formats::snapshot::{self, Snapshot, Stored};
use atomlane::query::{Query, Rule, Variable, fixpoint, link};
use atomlane::{Atom, AtomId, AtomTable, AtomType, Buffer, Device, Kernel, Value};

use crate::gene_data;
use crate::harness::Outcome;

/// The length of a loop that does one thing at a time.
pub const STEPS: usize = 100;
pub const SAVED: &str = "saved.atoms";
const GRAPH: &str = "parcels.scm";

const FILES: [(&str, &str); 3] = [
    ("ramp.cl", "kernel void ramp(global float *x) { x[get_global_id(0)] = get_global_id(0); }"),
    (
        "routes.scm",
        r#"(cog-execute! (Meet (And (Member (Variable "$x") (Variable "$y")) (Inheritance (Variable "$y") (Variable "$z")))))"#,
    ),
    (
        "above.scm",
        r#"(cog-execute! (Query (Inheritance (Variable "$x") (Variable "$y")) (Subset (Variable "$x") (Variable "$y"))))
(cog-execute! (Query (And (Subset (Variable "$x") (Variable "$y")) (Inheritance (Variable "$y") (Variable "$z"))) (Subset (Variable "$x") (Variable "$z"))))
(cog-execute! (Meet (Subset (Variable "$x") (Variable "$y"))))"#,
    ),
];

/// Parcels that each pass three depots, and depots that form a random tree.
pub struct Parcels {
    pub device: Device,
    pub folder: PathBuf,
    pub links: usize,
    /// The ends of each link. Parcels are numbered from 0, and depots from `links`.
    pub ends: Vec<[u32; 2]>,
    ramp: (Kernel, Buffer<f32>),
}

impl Parcels {
    pub fn new(device: &Device, folder: &Path, links: usize) -> Outcome<Self> {
        let (mut random, mut text, mut ends) =
            (fastrand::Rng::with_seed(20), String::new(), Vec::new());
        let depots = links / 10;
        for depot in 1..=depots {
            let above = random.usize(..depot);
            writeln!(text, r#"(Inheritance (Concept "depot {depot}") (Concept "depot {above}"))"#)?;
            ends.push([links + depot, links + above].map(|end| end as u32));
        }
        for parcel in (0..links - depots).map(|nth| nth / 3) {
            let depot = (random.f64().powi(3) * depots as f64) as usize;
            writeln!(text, r#"(Member (Item "parcel {parcel}") (Concept "depot {depot}"))"#)?;
            ends.push([parcel, links + depot].map(|end| end as u32));
        }
        for (name, text) in FILES.into_iter().chain([(GRAPH, &*text)]) {
            std::fs::write(folder.join(name), text)?;
        }
        let ramp = (device.load(folder.join("ramp.cl"))?.kernel("ramp")?, device.zeros(links)?);
        Ok(Self { device: device.clone(), folder: folder.to_owned(), links, ends, ramp })
    }

    pub fn loaded(&self) -> Outcome<AtomTable> {
        gene_data::load(&self.device, &self.folder.join(GRAPH))
    }

    pub fn saved_atoms(&self) -> Outcome<usize> {
        Ok(Snapshot::file(self.folder.join(SAVED))?.open(&atomlane::open("cpu://")?)?.len())
    }
}

/// The table that work is given.
#[derive(Debug)]
pub enum Start {
    Empty,
    /// The graph, newly loaded.
    Fresh,
    /// The graph, as earlier work left it.
    Shared,
}

impl fmt::Display for Start {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{self:?}")
    }
}

/// It is given the number of the run, to make new names with.
type InRust = fn(&Parcels, &AtomTable, u32) -> Outcome<usize>;

/// Finds the answer in what the command printed.
type Reader = fn(&str) -> Option<usize>;

pub struct Work {
    /// Its name in `with_atomlane.py` and `sweep.scm`.
    pub key: &'static str,
    pub name: &'static str,
    pub start: Start,
    pub is_stepwise: bool,
    pub is_in_guile: bool,
    pub rust: InRust,
    pub command: Option<(&'static str, Reader)>,
}

impl Work {
    const fn new(key: &'static str, name: &'static str, start: Start, rust: InRust) -> Self {
        Self { key, name, start, is_stepwise: false, is_in_guile: true, rust, command: None }
    }

    const fn stepwise(key: &'static str, name: &'static str, rust: InRust) -> Self {
        Self { is_stepwise: true, ..Self::new(key, name, Start::Shared, rust) }
    }

    const fn command(self, args: &'static str, read: Reader) -> Self {
        Self { command: Some((args, read)), ..self }
    }

    const fn not_in_guile(self) -> Self {
        Self { is_in_guile: false, ..self }
    }
}

pub static WORKS: [Work; 10] = [
    Work::new("load", "Load Atomese and fetch an incoming set", Start::Empty, load)
        .command(r#"incoming,parcels.scm,--count,--atom,(Concept "depot 0")"#, last_number),
    Work::new("save", "Save a snapshot", Start::Shared, save)
        .command("dump,parcels.scm,--out,saved.atoms", |_| Some(0)),
    Work::new("query", "Read the names of a two-clause query", Start::Shared, query)
        .command("run,parcels.scm,routes.scm,--format,csv", |printed| {
            Some(printed.lines().skip(1).flat_map(|row| row.split(',')).map(str::len).sum())
        }),
    Work::new("top", "Count by group and keep the top 10", Start::Shared, top)
        .command("run,parcels.scm,routes.scm,--group-by,$z,--top,10,--format,csv", last_number)
        .not_in_guile(),
    Work::new("rule", "Run a recursive rule to its fixpoint", Start::Fresh, rule)
        .command("run,parcels.scm,above.scm,--fixpoint,--count", last_number)
        .not_in_guile(),
    Work::stepwise("incoming", "Fetch incoming sets one at a time", incoming),
    Work::stepwise("values", "Set and read values one at a time", values),
    Work::stepwise("add", "Add atoms one at a time", add),
    Work::new("kernel", "Launch a kernel and read a number for each link", Start::Empty, kernel)
        .command("launch,ramp.cl,ramp,zeros:LINKS,--no-check", last_number),
    Work::new("open", "Open a snapshot and fetch an incoming set", Start::Empty, open)
        .command(r#"incoming,saved.atoms,--count,--atom,(Concept "depot 0")"#, last_number),
];

fn last_number(printed: &str) -> Option<usize> {
    printed.trim_end().rsplit([' ', ',', '\n']).next()?.parse().ok()
}

fn id_of(table: &AtomTable, node: AtomType, name: &str) -> Outcome<AtomId> {
    Ok(table.find(&Atom::node(node, name)?)?.ok_or("an atom is missing")?)
}

/// Fetches the whole links, as Python and Guile do, and counts them.
fn holders(table: &AtomTable, node: AtomType, name: &str) -> Outcome<usize> {
    Ok(table.get_many(&table.incoming(id_of(table, node, name)?)?)?.len())
}

fn load(parcels: &Parcels, table: &AtomTable, _: u32) -> Outcome<usize> {
    let graph = Input::file(parcels.folder.join(GRAPH))?;
    Script::new(atomlane::registry()?, table).run(graph, std::io::sink())?;
    holders(table, AtomType::CONCEPT, "depot 0")
}

fn open(parcels: &Parcels, table: &AtomTable, _: u32) -> Outcome<usize> {
    Stored::file(parcels.folder.join(SAVED))?.into_atomese(table)?;
    holders(table, AtomType::CONCEPT, "depot 0")
}

fn save(parcels: &Parcels, table: &AtomTable, _: u32) -> Outcome<usize> {
    snapshot::save(table, parcels.folder.join(SAVED))?;
    Ok(table.len())
}

fn routes([x, y, z]: &[Variable; 3]) -> Outcome<Query> {
    Ok(Query::new(
        [x, y, z],
        link!(AtomType::MEMBER, x, y).and(link!(AtomType::INHERITANCE, y, z)),
    )?)
}

fn query(_: &Parcels, table: &AtomTable, _: u32) -> Outcome<usize> {
    let rows = routes(&["x", "y", "z"].map(Variable::new))?.run(table)?.rows()?;
    let columns = rows.columns().iter().map(Buffer::to_vec).collect::<Result<_, _>>()?;
    let names = Dictionary::of_each(table, columns)?;
    Ok(names.iter().flat_map(Dictionary::iter).flatten().map(str::len).sum())
}

/// Gives the tenth count.
fn top(_: &Parcels, table: &AtomTable, _: u32) -> Outcome<usize> {
    let variables = ["x", "y", "z"].map(Variable::new);
    let groups = routes(&variables)?.group_by([&variables[2]]).count().run(table)?;
    let top = groups.top(10, &groups.values()[0])?.to_vecs()?;
    Dictionary::of(table, top.iter().map(|(atoms, _)| atoms[0]).collect())?;
    Ok(top[9].1[0] as usize)
}

fn rule(_: &Parcels, table: &AtomTable, _: u32) -> Outcome<usize> {
    let (under, below) = (AtomType::INHERITANCE, AtomType::link("Subset")?);
    let [x, y, z] = &["x", "y", "z"].map(Variable::new);
    let first = Rule::new(Query::new([x, y], link!(under, x, y))?, [link!(below, x, y)])?;
    let onward = Query::new([x, y, z], link!(below, x, y).and(link!(under, y, z)))?;
    Ok(fixpoint(table, [&first, &Rule::new(onward, [link!(below, x, z)])?])?.added)
}

fn incoming(_: &Parcels, table: &AtomTable, _: u32) -> Outcome<usize> {
    (0..STEPS).map(|step| holders(table, AtomType::ITEM, &format!("parcel {step}"))).sum()
}

fn values(_: &Parcels, table: &AtomTable, _: u32) -> Outcome<usize> {
    let kg = Atom::node(AtomType::PREDICATE, "kg")?;
    let weigh = |step| {
        let parcel = id_of(table, AtomType::ITEM, &format!("parcel {step}"))?;
        table.set_value(parcel, &kg, Value::Float(vec![step as f64]))?;
        match table.value(parcel, &kg)? {
            Some(Value::Float(numbers)) => Ok(numbers[0] as usize),
            _ => Err("a value is missing".into()),
        }
    };
    (0..STEPS).map(weigh).sum()
}

fn add(_: &Parcels, table: &AtomTable, round: u32) -> Outcome<usize> {
    let van = format!("van {round}");
    for step in 0..STEPS {
        let letter = Atom::node(AtomType::ITEM, &format!("letter {round} {step}"))?;
        table.add(&Atom::link(
            AtomType::LIST,
            vec![letter, Atom::node(AtomType::CONCEPT, &van)?],
        )?)?;
    }
    holders(table, AtomType::CONCEPT, &van)
}

fn kernel(
    Parcels { ramp: (kernel, numbers), links, .. }: &Parcels,
    _: &AtomTable,
    _: u32,
) -> Outcome<usize> {
    // SAFETY: each work-item writes only its own number.
    unsafe { kernel.launch(*links, (numbers,))? };
    Ok(numbers.to_vec()?[links - 1] as usize)
}
