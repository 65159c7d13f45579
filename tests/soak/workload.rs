//! A task for each feature, which checks its own answer. Some share a table that lives for the
//! whole run, and the others make and drop their own.

use atomlane::atomese::{Input, Script, dump, parse_query};
use atomlane::expr::{eval, flags, greater, sum};
use atomlane::formats::import::{self, Dialect};
use atomlane::formats::snapshot::{self, Snapshot};
use atomlane::query::{Query, Reading, Rule, Variable, fixpoint, interruptible, link};
use atomlane::{
    Atom, AtomId, AtomTable, AtomType, Buffer, Device, Fold, Job, Metric, Program, Result, Source,
    Stream, Value,
};

/// It is given its thread's number, and a random one.
pub type Task = fn(&Shared, usize, u32) -> Result<()>;

pub const TASKS: &[(&str, Task)] = &[
    ("joins", joins),
    ("groups", groups),
    ("nearest", nearest),
    ("globs", globs),
    ("columns", columns),
    ("functions", functions),
    ("rules", rules),
    ("snapshots", snapshots),
    ("refusals", refusals),
    ("slots", slots),
    ("jobs", jobs),
    #[cfg(feature = "arrow")]
    ("arrow", arrow),
];

const TERMS: usize = 10;
const GENES: usize = 600;
const MEMBERS: &str = r#"(Member (Concept $gene (alist (cons (Predicate "at") (Float32Value $at 0))))
    (Concept $term))"#;

pub struct Shared {
    /// Gene `n` is at `n`, and is a member of term `n % TERMS`.
    table: AtomTable,
    genes: Buffer<AtomId>,
    program: Program,
}

impl Shared {
    pub fn new(device: &Device) -> Result<Self> {
        let table = imported(device, GENES)?;
        let genes = (0..GENES).map(|gene| table.add(&concept(&format!("g{gene}"))));
        let genes = device.upload(&genes.collect::<Result<Vec<_>>>()?)?;
        let kernel = "kernel void next(global uint *numbers) { numbers[get_global_id(0)]++; }";
        Ok(Self { table, genes, program: device.build(&Source::text("next.cl", kernel))? })
    }

    fn device(&self) -> &Device {
        self.table.device()
    }
}

fn concept(name: &str) -> Atom {
    Atom::node(AtomType::CONCEPT, name).unwrap()
}

fn import_text(table: &AtomTable, csv: &str) -> Result<u64> {
    import::reader(table, "m.csv", csv.as_bytes(), &MEMBERS.parse()?, Dialect::default())
}

fn imported(device: &Device, genes: usize) -> Result<AtomTable> {
    let rows = (0..genes).map(|gene| format!("g{gene},t{},{gene}\n", gene % TERMS));
    let table = device.atom_table()?;
    assert_eq!(
        import_text(&table, &format!("gene,term,at\n{}", String::from_iter(rows)))?,
        genes as u64
    );
    Ok(table)
}

fn members() -> Result<(Query, [Variable; 2])> {
    let [gene, term] = ["gene", "term"].map(Variable::new);
    Ok((Query::new([&gene, &term], link!(AtomType::MEMBER, &gene, &term))?, [gene, term]))
}

fn run(table: &AtomTable, text: &str) -> Result<String> {
    let mut out = Vec::new();
    Script::new(atomlane::registry()?, table).run(Input::reader("s", text.as_bytes()), &mut out)?;
    Ok(String::from_utf8(out).unwrap())
}

fn joins(shared: &Shared, _: usize, random: u32) -> Result<()> {
    let query = parse_query(&format!(
        r#"(Meet (And (Member (Concept "g{}") (Variable "$t")) (Member (Variable "$g") (Variable "$t"))))"#,
        random as usize % GENES
    ))?;
    let matches = query.run(&shared.table)?;
    assert_eq!([matches.count()? as usize, matches.rows()?.len()], [GENES / TERMS; 2]);
    if random.is_multiple_of(16) {
        shared.table.drop_indexes();
    }
    Ok(())
}

fn groups(Shared { table, genes, .. }: &Shared, thread: usize, random: u32) -> Result<()> {
    let (key, total) = (concept(&format!("weight {thread}")), concept(&format!("total {thread}")));
    let (heavy, mut weights) = (random as usize % GENES, vec![1f32; GENES]);
    weights[heavy] = 100.0;
    table.scatter(&key, genes, &table.device().upload(&weights)?)?;
    let (query, [gene, term]) = members()?;
    let terms = query.group_by([&term]).sum(Reading::value(&gene, &key)).count_distinct(&gene);
    let terms = terms.run(table)?;
    terms.store(table, &term, &total, &terms.values()[0])?;
    let best = table.add(&concept(&format!("t{}", heavy % TERMS)))?;
    let size = (GENES / TERMS) as f64;
    assert_eq!(
        terms.top(1, &terms.values()[0])?.to_vecs()?,
        [(vec![best], vec![size + 99.0, size])]
    );
    assert_eq!(table.value(best, &total)?, Some(Value::Float(vec![size + 99.0])));
    Ok(())
}

fn nearest(Shared { table, genes, .. }: &Shared, _: usize, random: u32) -> Result<()> {
    let ((query, [gene, _]), at) = (members()?, random as usize % GENES);
    let (key, wanted) = (Atom::node(AtomType::PREDICATE, "at")?, [at as f32, 0.0]);
    let wanted = table.device().upload(&wanted)?;
    let found = query.run(table)?.nearest(table, &gene, &key, &wanted, 3, Metric::Euclidean)?;
    assert_eq!(found.to_vecs()?[0][0], (genes.get(at)?, 0.0));
    Ok(())
}

fn globs(Shared { table, .. }: &Shared, _: usize, random: u32) -> Result<()> {
    let (start, term) = (Variable::new("start").glob(1..), random as usize % TERMS);
    let query =
        Query::new([&start], link!(AtomType::MEMBER, &start, concept(&format!("t{term}"))))?;
    let runs = table.get_many(&query.run(table)?.rows()?.columns()[0].to_vec()?)?;
    assert!(runs.len() == GENES / TERMS && runs.iter().all(|run| run.children().len() == 1));
    Ok(())
}

fn columns(shared: &Shared, _: usize, random: u32) -> Result<()> {
    let (on, len) = (shared.table.columns(), 1 + random as usize % 20_000);
    let numbers = on.random::<f32>(random.into(), len)?;
    let host = numbers.to_vec()?;
    assert!(on.sort(&numbers)?.to_vec()?.is_sorted());
    let are_large = flags(greater(&numbers, 0.5))?;
    let large = host.iter().filter(|&&number| number > 0.5).count();
    assert_eq!(on.compact(&numbers, &are_large)?.len(), large);
    assert_eq!(on.scan(&are_large)?.get(len - 1)? as usize, large);
    let (_, counts) = on.reduce_by_key(&are_large, &on.repeat(1u32, len)?, Fold::Sum)?;
    assert_eq!(on.sum(&counts)? as usize, len);
    assert!((on.sum(&eval(&numbers / sum(&numbers))?)? - 1.0).abs() < 1e-3);
    Ok(())
}

fn functions(shared: &Shared, _: usize, random: u32) -> Result<()> {
    let (table, number) = (shared.device().atom_table()?, random % 1000);
    let text = format!(
        r#"(define v (Variable "$v"))
        (Edge (Concept "pears") (Number {number})) (List (Item "go") (Item "left") (Item "up"))
        (Define (DefinedSchema "twice") (Lambda v (Times v (Number 2))))
        (cog-execute! (Query (Edge (Concept "pears") (Variable "$n"))
            (ExecutionOutput (DefinedSchema "twice") (Variable "$n"))))
        (cog-execute! (Query (List (Item "go") (Glob "$way")) (Ordered (Glob "$way"))))"#
    );
    let way = r#"(OrderedLink (ItemNode "left") (ItemNode "up"))"#;
    assert_eq!(run(&table, &text)?, format!("(NumberNode \"{}\")\n{way}\n", 2 * number));
    Ok(())
}

fn rules(shared: &Shared, _: usize, random: u32) -> Result<()> {
    const IS_A: AtomType = AtomType::INHERITANCE;
    let (table, len) = (imported(shared.device(), 30)?, 3 + random as usize % 10);
    let chain = (0..len).map(|at| table.add(&concept(&format!("g{at}"))));
    let chain = chain.collect::<Result<Vec<_>>>()?;
    chain.windows(2).try_for_each(|pair| table.add_link(IS_A, pair).map(drop))?;
    let [x, y, z] = &["x", "y", "z"].map(Variable::new);
    let path = Query::new([x, y, z], link!(IS_A, x, y).and(link!(IS_A, y, z)))?;
    let added = fixpoint(&table, [&Rule::new(path, [link!(IS_A, x, z)])?])?.added;
    assert_eq!(added, (len - 1) * (len - 2) / 2);
    assert_eq!(table.remove_recursively(&chain[..1])?.len(), len + 1);
    Ok(())
}

fn snapshots(shared: &Shared, _: usize, random: u32) -> Result<()> {
    let mut bytes = Vec::new();
    snapshot::write(&shared.table, &mut bytes)?;
    let copy = Snapshot::bytes(&bytes).open(shared.device())?;
    assert_eq!(members()?.0.run(&copy)?.count()?, GENES as u64);
    let cut = &bytes[..random as usize % bytes.len()];
    assert!(Snapshot::bytes(cut).open(shared.device()).is_err());

    let (small, mut text) = (imported(shared.device(), 30)?, Vec::new());
    dump(&small, &mut text)?;
    let again = shared.device().atom_table()?;
    run(&again, str::from_utf8(&text).unwrap())?;
    assert_eq!(again.len(), small.len());
    Ok(())
}

/// Each would add atoms of new names to the shared table, if it did not fail.
fn refusals(Shared { table, .. }: &Shared, _: usize, random: u32) -> Result<()> {
    assert!(import_text(table, &format!("gene,term,at\nx{random},t0,1\nx,t0,many\n")).is_err());
    assert!(run(table, &format!("(Concept \"x{random}\") (List")).is_err());
    let (query, [gene, _]) = members()?;
    let rule = Rule::new(query, [link!(AtomType::EDGE, &gene, concept(&format!("x{random}")))])?;
    assert!(interruptible(|| true, || fixpoint(table, [&rule])).is_err());
    assert_eq!(table.len(), 2 * GENES + TERMS);
    Ok(())
}

fn slots(shared: &Shared, _: usize, random: u32) -> Result<()> {
    let (table, slot) = (shared.device().slot_table()?, 2 + random % 5000);
    table.store_link(slot, 2, &[0, 0])?;
    assert_eq!(table.incoming(0)?, [slot]);
    table.store_link(slot, 2, &[1])?;
    assert_eq!((table.incoming(0)?, table.incoming(1)?), (vec![], vec![slot]));
    Ok(())
}

fn jobs(shared: &Shared, _: usize, random: u32) -> Result<()> {
    let (stream, first) = (Stream::to(&shared.program)?, random / 2);
    for number in first..first + 20 {
        // SAFETY: each work-item touches only its own element.
        unsafe { stream.write(Job::new("next", 64).arg(vec![number; 64])) }?;
    }
    for number in first..first + 20 {
        assert_eq!(stream.read()?.vector::<u32>(0)?, [number + 1; 64]);
    }
    Ok(())
}

#[cfg(feature = "arrow")]
fn arrow(shared: &Shared, _: usize, random: u32) -> Result<()> {
    use atomlane::atomese::Answer;
    use atomlane::formats::{Frame, arrow};

    let answer = Answer::of_matches(&shared.table, members()?.0.run(&shared.table)?);
    let batches = arrow::Batches::new(Frame::of_answer(&answer));
    assert_eq!(batches.map(|batch| Ok(batch?.num_rows())).sum::<Result<usize>>()?, GENES);
    let (copy, mut bytes) = (shared.device().atom_table()?, Vec::new());
    match random % 2 {
        0 => arrow::write_arrow(Frame::of_answer(&answer), &mut bytes)?,
        _ => arrow::write_parquet(Frame::of_answer(&answer), &mut bytes)?,
    }
    let template = "(Member (Concept $gene) (Concept $term))".parse()?;
    import::reader(&copy, "rows", &bytes[..], &template, Dialect::default())?;
    assert_eq!(copy.len(), shared.table.len());
    Ok(())
}
