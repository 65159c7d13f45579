//! Runs scripts that drive kernel streams on every device that takes OpenCL C.

use atomlane::atomese::{Input, Reply, Script, dump};
use atomlane::{Device, DeviceInfo, Error, Language, Result, Value};
use atomlane_conformance::{Fixture, Suite, assert_error, cases};

const KERNELS: &str = include_str!("kernels/scripts.cl");
const OPEN: &str = r#"(cog-execute! (SetValue node (Predicate "*-open-*") (Type 'FloatValue)))"#;
const READ: &str = r#"(cog-execute! (ValueOf node (Predicate "*-read-*")))"#;

struct Session<'a> {
    script: Script,
    fixture: &'a Fixture,
}

impl<'a> Session<'a> {
    /// `node` is a stream to a bare path, which is relative to the script.
    fn closed(fixture: &'a Fixture) -> Result<Self> {
        let mut registry = fixture.registry.clone();
        registry.set_default_device(&fixture.device.to_string());
        fixture.file("scripts/kernels/k.cl", KERNELS);
        let table = fixture.registry.open("cpu://")?.atom_table()?;
        let mut session = Self { script: Script::new(&registry, &table), fixture };
        session.run(r#"(define node (OpenclNode "kernels/k.cl"))"#)?;
        Ok(session)
    }

    fn open(fixture: &'a Fixture) -> Result<Self> {
        let mut session = Self::closed(fixture)?;
        assert_eq!(session.run(OPEN)?, "");
        Ok(session)
    }

    /// What it prints, with `V` for `OpenclFloatValue`.
    fn run(&mut self, text: &str) -> Result<String> {
        let input = Input::file(self.fixture.file("scripts/s.scm", text))?;
        let mut out = Vec::new();
        // SAFETY: each of these kernels touches only the elements of its own work-item or group.
        unsafe { self.script.run_trusted(input, &mut out) }?;
        Ok(String::from_utf8(out).unwrap().trim_end().replace("(OpenclFloatValue", "(V"))
    }

    fn send(&mut self, message: &str, argument: &str) -> Result<()> {
        let text = format!(r#"(cog-set-value! node (Predicate "*-{message}-*") {argument})"#);
        self.run(&text).map(|printed| assert_eq!(printed, ""))
    }

    fn ask(&mut self, message: &str) -> Result<String> {
        self.run(&format!(r#"(cog-value node (Predicate "*-{message}-*"))"#))
    }

    fn write(&mut self, kernel: &str, args: &str) -> Result<()> {
        self.run(&write(kernel, args)).map(|printed| assert_eq!(printed, ""))
    }

    /// The arguments of a job as it reads back, with `[n]` for a scalar.
    fn job(&mut self, kernel: &str, args: &str) -> Result<String> {
        self.write(kernel, args).expect("a job's fault is its result");
        Ok(arguments(kernel, &self.run(READ)?))
    }

    /// Makes `name` stand for a new device vector.
    fn vector(&mut self, name: &str, numbers: &str) -> Result<()> {
        let address = format!(r#"(Anchor "vectors") (Predicate "{name}")"#);
        let set = format!("(cog-set-value! {address} (OpenclFloatValue {numbers}))");
        self.run(&format!("{set} (define {name} (ValueOf {address}))")).map(drop)
    }

    fn look(&mut self, name: &str) -> Result<String> {
        self.run(&format!("(cog-execute! {name})"))
    }
}

fn write(kernel: &str, args: &str) -> String {
    let job = format!(r#"(Section (Item "{kernel}") (ConnectorSeq {args}))"#);
    format!(r#"(cog-execute! (SetValue node (Predicate "*-write-*") {job}))"#)
}

fn arguments(kernel: &str, job: &str) -> String {
    let start = format!(r#"(OpenclJobValue (ItemNode "{kernel}") (LinkValue "#);
    let args = job.strip_prefix(&start).and_then(|rest| rest.strip_suffix("))")).expect(job);
    args.replace("(Connector (NumberNode \"", "[").replace("\"))", "]")
}

fn opening_and_closing(fixture: &Fixture) -> Result<()> {
    let mut session = Session::closed(fixture)?;
    assert_eq!(session.ask("connected?")?, "(BoolValue 0)");
    assert_error(session.write("scale", "(Number 1) (Number 1)"), &["write", "not open"]);
    assert_error(session.ask("read"), &["read", "not open"]);
    assert_error(session.send("open", "(Type 'Concept)"), &["FloatValue", "ConceptNode"]);
    session.send("open", "(Type 'Number)")?;
    assert_eq!(session.ask("connected?")?, "(BoolValue 1)");
    assert_error(session.run(OPEN), &["s.scm:1:1", "open already"]);
    assert_error(session.ask("read"), &["no result pending"]);
    assert_error(session.ask("write"), &["*-write-*", "cannot be read"]);
    assert_error(session.send("read", "(VoidValue)"), &["*-read-*", "cannot be set"]);
    assert_error(session.send("opne", "(VoidValue)"), &["*-opne-*", "*-open-*"]);
    assert_error(session.send("write", "(Number 1)"), &["Section", "NumberNode"]);

    session.vector("x", "1 2")?;
    session.write("scale", "x (Number 2)")?;
    session.send("barrier", r#"(Concept "ignored")"#)?;
    session.run(r#"(cog-execute! (SetValue node (Predicate "*-close-*") (VoidValue)))"#)?;
    assert_eq!(session.ask("connected?")?, "(BoolValue 0)");
    assert_eq!(session.look("x")?, "(V 2 4)");
    session.run(OPEN)?;
    session.write("scale", "x (Number 3)")?;
    for by in [2, 3] {
        assert_eq!(arguments("scale", &session.ask("read")?), format!("(V 6 12) [{by}]"));
    }
    session.script.finish()
}

fn a_url_picks_the_device_and_the_file(fixture: &Fixture) -> Result<()> {
    let mut session = Session::closed(fixture)?;
    let path = fixture.file("one.cl", "kernel void one(global int *a, constant int *b, int c) {}");
    let node = |url: &str| format!(r#"(define node (OpenclNode "{url}")) {OPEN}"#);
    session.run(&node(&format!("{}{}", fixture.device, path.display())))?;
    let connectors = ["output", "input", "scalar"]
        .map(|sex| format!(r#"(Connector (TypeNode "FloatValue") (SexNode "{sex}"))"#))
        .join(" ");
    let wanted = format!(r#"(ChoiceLink (Section (ItemNode "one") (ConnectorSeq {connectors})))"#);
    assert_eq!(session.ask("description")?, wanted);
    assert_error(session.run(&node("absent.cl")), &["s.scm:1:", "absent.cl"]);
    assert_eq!(session.ask("connected?")?, "(BoolValue 0)");
    Ok(())
}

fn lengths_and_marks(fixture: &Fixture) -> Result<()> {
    let mut session = Session::open(fixture)?;
    let (x, y) = ("(Number 1 2 3)", "(FloatValue 10 20)");
    for (kernel, args, wanted) in [
        ("add", format!("(Number 0 0 0) {x} {y}"), "(V 11 22) (V 1 2) (V 10 20) [2]"),
        ("add", format!("(Number 0 0) {x} {y} (Number 1)"), "(V 11 0) (V 1 2) (V 10 20) [1]"),
        (
            "add",
            format!("(Number 0) {x} {y} (Connector (Number 4))"),
            "(V 11 22 3 0) (V 1 2 3 0) (V 10 20 0 0) [4]",
        ),
        ("add", format!("{x} {x} {y} (Connector (Number 1))"), "(V 11) (V 1) (V 10) [1]"),
        ("add", format!("{x} {x} {y} (Connector (Number 0))"), "(V) (V) (V) [0]"),
        ("count", format!("(Connector (Number -1)) {x}"), "[3] (V 303 303 303)"),
        ("count", format!("(Number 7) {x}"), "[7] (V 703 703 703)"),
        ("square", format!("{x} (Number -4 5 6)"), "(V 16 25 36) (V -4 5 6)"),
        ("scale", format!("{y} (FloatValue 2.5)"), "(V 25 50) [2.5]"),
        ("shift", "(Number 1 2 3 4) (Number 10 20)".into(), "(V 11 22 13 24) [10 20]"),
        ("reverse", "(Number 1 2 3 4) (Number 4)".into(), "(V 4 3 2 1) [4]"),
        ("reverse", "(Number 1 2 3 4) (Number 2)".into(), "(V 2 1 4 3) [2]"),
    ] {
        assert_eq!(session.job(kernel, &args)?, wanted, "{kernel} {args}");
    }
    Ok(())
}

fn a_bad_job_fails_alone(fixture: &Fixture) -> Result<()> {
    let mut session = Session::open(fixture)?;
    session.vector("two", "1 2.5")?;
    for (kernel, args, words) in [
        ("ad", "(Number 1)", &["`ad`", "add, scale, square"][..]),
        ("add", "(Number 0) (Number 1 2) (Number 1 2)", &["`sum`", "length"]),
        ("add", "(Number 0) two two (Connector (Number -1))", &["`sum`", "length"]),
        ("add", "two two two (Connector (Number 3))", &["`sum`", "2 numbers", "length 3"]),
        ("add", "two two two (Connector (Number 1.5))", &["1.5 is not a length"]),
        ("add", "two two two (Connector (Number -2))", &["-2 is not a length"]),
        ("add", "two two (Connector (Number 2))", &["takes 4 arguments"]),
        ("count", "(Number 1) (Connector (Number 2))", &["`items`", "Connector"]),
        ("count", "(Connector (Number 1e15)) (Number 1)", &["1000000000000000"]),
        ("count", "(Number -1) (Number 1)", &["`n`", "-1 does not fit"]),
        ("add", "(Number 0) (Number 1e39) (Number 1)", &["`x`", "1e39 does not fit"]),
        ("add", "(RandomStream 1000000000000000) two (Number 1) two", &["`n`", "2 numbers"]),
        ("square", "(Number 0) (Number 1 2)", &["`out`", "no parameter can take a length"]),
        ("square", "(Number 0 0) two", &["`x`", "2.5 does not fit"]),
        ("scale", "(Number 1)", &["takes 2 arguments"]),
        ("shift", "(Number 1 2 3) (Number 1 2)", &["`points`", "3 numbers"]),
        ("reverse", "(Number 1) (Number 0.5)", &["`scratch`", "0.5"]),
        ("reverse", "(Number 1) (Number 1e12)", &["local memory"]),
    ] {
        assert_error(session.job(kernel, args), words);
        assert_eq!(session.job("scale", "(Number 2) (Number 3)")?, "(V 6) [3]");
    }
    let missing = r#"(ValueOf (Anchor "no") (Predicate "such")) (Number 1)"#;
    assert_error(session.write("scale", missing), &["\"no\"", "\"such\""]);
    assert_error(session.write("scale", r#"(Item "x") (Number 1)"#), &["ItemNode"]);
    assert_eq!(session.look("two")?, "(V 1 2.5)");
    session.script.finish()
}

fn an_unread_failure_fails_a_look_or_the_end(fixture: &Fixture) -> Result<()> {
    // The first is seen as it is written, and the second only by the stream.
    for (args, cause) in [("x (Number 0.5)", "0.5"), ("x (Number 1e12)", "local memory")] {
        let mut session = Session::open(fixture)?;
        session.vector("x", "1 2")?;
        session.vector("other", "3")?;
        session.write("reverse", args)?;
        session.write("scale", "other (Number 2)")?;
        assert_eq!(session.look("other")?, "(V 6)");
        assert_error(session.look("x"), &["written at", "s.scm:1:1", cause]);
        session.script.finish()?;
        session.write("reverse", args)?;
        session.send("close", "(VoidValue)")?;
        assert_error(session.script.finish(), &[cause]);
    }
    Ok(())
}

fn device_vectors_stay_on_the_device(fixture: &Fixture) -> Result<()> {
    // Opened through a registry of its own, so that no other case's transfers are counted.
    let mut registry = atomlane::new_registry()?;
    registry.set_default_device(&fixture.device.to_string());
    let device = registry.best()?;
    let mut session = Session::closed(fixture)?;
    session.script = Script::new(&registry, &device.atom_table()?);
    session.run(&format!(r#"(define node (OpenclNode "kernels/k.cl")) {OPEN}"#))?;
    session.vector("sum", "0 0")?;
    session.vector("step", "1 2")?;
    session.write("add", "sum sum step")?;
    device.set_profiling(true);
    session.run(&write("add", "sum sum step").repeat(99))?;
    session.send("barrier", "(VoidValue)")?;
    let profile = device.take_profile()?;
    assert_eq!((profile.uploaded, profile.downloaded), (0, 0));
    assert_eq!(session.look("sum")?, "(V 100 200)");
    Ok(())
}

fn device_vectors_suit_each_kernel(fixture: &Fixture) -> Result<()> {
    let mut session = Session::open(fixture)?;
    session.vector("x", "1 2 3")?;
    session.vector("tenth", "0.1")?;
    session.write("square", "x x")?;
    session.write("scale", "x (Number 2)")?;
    session.write("square", "x (Number 5 6)")?;
    assert_eq!(session.look("x")?, "(V 25 36 18)");
    session.write("add", "(Number 0) tenth tenth")?;
    assert_eq!(session.look("tenth")?, "(V 0.1)", "reading it as floats does not round it");

    session.vector("long", "0.1 0.1 0.1")?;
    session.write("add", "long (Number 1) (Number 2)")?;
    assert_eq!(session.look("long")?, "(V 3 0.1 0.1)", "nor does a job that ends before it");
    session.write("add", "long long (Number 0 0)")?;
    assert_eq!(session.look("long")?, format!("(V 3 {} 0.1)", f64::from(0.1f32)));
    session.script.finish()
}

fn device_vectors_follow_jobs_to_other_devices(fixture: &Fixture) -> Result<()> {
    let registry = &fixture.registry;
    let all = registry.schemes().flat_map(|scheme| registry.devices(scheme).unwrap_or_default());
    let others: Vec<Device> =
        all.filter(takes_c).map(|info| registry.open(&info.to_string())).collect::<Result<_>>()?;
    let mut session = Session::open(fixture)?;
    session.vector("x", "1")?;
    session.run("(define home node)")?;
    let (path, double) = (fixture.file("k.cl", KERNELS), write("scale", "x (Number 2)"));
    for device in &others {
        let away = format!(r#"(define node (OpenclNode "{device}{}"))"#, path.display());
        session.run(&format!("{double} {away} {OPEN} {double} (define node home)"))?;
    }
    assert_eq!(session.look("x")?, format!("(V {})", 4u64.pow(others.len() as u32)));
    session.script.finish()
}

fn arguments_are_evaluated_when_written(fixture: &Fixture) -> Result<()> {
    let mut session = Session::open(fixture)?;
    let set = |n| format!(r#"(cog-set-value! (Anchor "a") (Item "k") (FloatValue {n}))"#);
    let job = write("scale", r#"(FloatValueOf (Anchor "a") (Item "k")) (Number 10)"#);
    session.run(&[set(1), job.clone(), set(2), job, set(3)].concat())?;
    let results = session.ask("stream")?;
    let results: Vec<_> = results.lines().map(|line| arguments("scale", line)).collect();
    assert_eq!(results, ["(V 10) [10]", "(V 20) [10]"]);
    assert_eq!(session.ask("stream")?, "");
    Ok(())
}

fn jobs_that_were_read_and_uploads_can_be_written(fixture: &Fixture) -> Result<()> {
    let mut session = Session::open(fixture)?;
    session.write("scale", "(Number 1 2) (Number 3)")?;
    session.send("write", READ)?;
    session.run(
        r#"(define reading (ValueOf node (Predicate "*-read-*")))
           (cog-execute! (SetValue (Anchor "a") (Item "job") reading))
           (cog-execute! (SetValue node (Predicate "*-write-*") (ValueOf (Anchor "a") (Item "job"))))"#,
    )?;
    assert_eq!(arguments("scale", &session.run(READ)?), "(V 27 54) [3]");

    session.vector("x", "0.1 2")?;
    session.send("write", "x")?;
    session.send("write", "(OpenclFloatValue 7)")?;
    assert_eq!(session.ask("stream")?, "(V 0.1 2)\n(V 7)");
    Ok(())
}

fn random_streams_are_fresh_at_each_use(fixture: &Fixture) -> Result<()> {
    let mut session = Session::open(fixture)?;
    session.run(r#"(cog-set-value! (Anchor "a") (Item "k") (RandomStream 64))"#)?;
    let random = r#"(ValueOf (Anchor "a") (Item "k"))"#;
    session.write("add", &format!("(RandomStream 99) {random} {random}"))?;
    session.script.read(Input::text(READ))?;
    let form = session.script.next_form()?.unwrap();
    let replies = session.script.execute(&form)?.into_replies()?;
    let [Reply::Job { args, .. }] = &replies[..] else { panic!("{replies:?}") };
    let [Reply::DeviceVector(sum), Reply::DeviceVector(x), Reply::DeviceVector(y), length] =
        &args[..]
    else {
        panic!("{args:?}")
    };
    assert!(matches!(length, Reply::Value(Value::Atom(_))) && x.len() == 64 && x != y);
    assert!(x.iter().chain(y).all(|number| (0.0..1.0).contains(number)));
    let added = x.iter().zip(y).map(|(&x, &y)| f64::from(x as f32 + y as f32));
    assert!(added.eq(sum.iter().copied()));
    Ok(())
}

fn many_jobs_can_wait_unread(fixture: &Fixture) -> Result<()> {
    let mut session = Session::open(fixture)?;
    session.vector("sum", "0")?;
    let job = write("add", "sum sum (Number 1)");
    session.run(&job.repeat(5000))?;
    assert_eq!(session.look("sum")?, "(V 5000)");
    assert_eq!(session.ask("stream")?.lines().count(), 5000);

    session.script.save_values()?;
    let mut dumped = Vec::new();
    dump(session.script.table(), &mut dumped)?;
    assert!(String::from_utf8_lossy(&dumped).contains("\"sum\") (FloatValue 5000))"));
    Ok(())
}

fn the_safe_call_refuses_c_kernels(fixture: &Fixture) -> Result<()> {
    let mut session = Session::open(fixture)?;
    let job = write("scale", "(Number 1) (Number 2)");
    assert_error(session.script.run(Input::text(&job), Vec::new()), &["`scale`", "unsafe"]);
    assert_error(session.ask("read"), &[&Error::NothingPending.to_string()]);
    Ok(())
}

fn takes_c(info: &DeviceInfo) -> bool {
    info.takes(Language::OpenClC)
}

fn main() -> Result<std::process::ExitCode> {
    let cases = cases!(takes_c =>
        opening_and_closing,
        a_url_picks_the_device_and_the_file,
        lengths_and_marks,
        a_bad_job_fails_alone,
        an_unread_failure_fails_a_look_or_the_end,
        device_vectors_stay_on_the_device,
        device_vectors_suit_each_kernel,
        device_vectors_follow_jobs_to_other_devices,
        arguments_are_evaluated_when_written,
        jobs_that_were_read_and_uploads_can_be_written,
        random_streams_are_fresh_at_each_use,
        many_jobs_can_wait_unread,
        the_safe_call_refuses_c_kernels;
    );
    Ok(Suite::of(atomlane::new_registry()?, cases).run(&["opencl", "cuda", "cpu"]))
}
