//! Failures of the device, injected at every call of an operation in turn.

use std::cell::RefCell;
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use atomlane_core::{
    Atom, AtomId, AtomTable, AtomType, Buffer, Device, Error, Job, Mirror, Result, SlotAtom,
    Stream, Subtypes, Value, ValuedAtom,
};
use atomlane_expr::{eval, sum};
use atomlane_query::{Query, Rule, Variable, fixpoint, link};

use super::interned::{add_numbered, concept};
use crate::suite::{ANY, KERNELS};
use crate::tap::Call;
use crate::{Case, Fixture, cases};

/// About how many of an operation's calls are made to fail on a GPU, or through wgpu.
const GPU_FAILURES: usize = 10;

pub const CASES: &[Case] = cases! {
    ANY => failed_buffer_calls_change_nothing, a_failed_expression_keeps_its_operands,
        a_failed_match_can_be_tried_again, a_failed_walk_can_be_tried_again,
        a_failed_batch_leaves_the_table_as_it_was, failed_columns_leave_the_table_as_it_was,
        a_failed_query_leaves_the_table_usable, a_failed_flush_loses_no_store,
        failed_column_calls_keep_the_values, a_failed_large_transaction_sets_no_value,
        a_failed_removal_removes_nothing, a_failed_barrier_loses_nothing,
        failed_storage_reads_leave_the_table_usable,
        a_failed_rule_adds_nothing, a_failed_fixpoint_adds_nothing, a_failed_splice_adds_nothing;
    KERNELS => a_failed_launch_keeps_host_slices_and_mirrors, a_job_whose_copy_or_launch_fails_fails_alone;
};

/// A device on which the nth allocation, transfer or launch can be made to fail.
struct Faulty {
    device: Device,
    countdown: Arc<AtomicI64>,
    /// After the device, so that it is dropped last.
    live: LiveBuffers,
}

/// Counts the backend's buffers, of which none may be left in the end.
struct LiveBuffers(Arc<AtomicI64>);

impl LiveBuffers {
    /// Waits, since a stream's threads may be the last to let go of a buffer.
    fn assert_at_most(&self, most: i64, when: &str) {
        let give_up = Instant::now() + Duration::from_secs(30);
        while self.0.load(SeqCst) > most {
            assert!(Instant::now() < give_up, "{:?} buffers, not {most}, are left {when}", self.0);
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Drop for LiveBuffers {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.assert_at_most(0, "once the device is dropped");
        }
    }
}

impl Faulty {
    fn new(t: &Fixture) -> Result<Self> {
        let countdown = Arc::new(AtomicI64::new(-1));
        let live = Arc::new(AtomicI64::new(0));
        let (counter, buffers) = (countdown.clone(), live.clone());
        let device = t.tapped_device(move |call| match call {
            Call::Allocate | Call::Transfer | Call::Launch if counter.fetch_sub(1, SeqCst) == 0 => {
                Err(Error::Driver { call: "the call", code: "INJECTED".to_owned() })
            }
            Call::Allocated | Call::Freed => {
                buffers.fetch_add(if call == Call::Freed { -1 } else { 1 }, SeqCst);
                Ok(())
            }
            _ => Ok(()),
        })?;
        device.set_pool_limit(0);
        Ok(Self { device, countdown, live: LiveBuffers(live) })
    }

    /// For each n, runs `operation` on a fresh subject with its nth call failing. The error must
    /// reach the caller, `observe` must see no change, and a second try must do what a clean run does.
    /// No more buffers may outlive the subject than after a clean run.
    fn sweep<S, O: PartialEq + Debug, T: PartialEq + Debug>(
        &self,
        make: impl Fn(&Device) -> Result<S>,
        operation: impl Fn(&S) -> Result<T>,
        observe: impl Fn(&S) -> Result<O>,
    ) -> Result<()> {
        let before = observe(&make(&self.device)?)?;
        let clean = make(&self.device)?;
        let start = self.countdown.load(SeqCst);
        let wanted = operation(&clean)?;
        let (calls, after) = (start - self.countdown.load(SeqCst), observe(&clean)?);
        drop(clean);
        self.device.finish()?;
        let kept = self.live.0.load(SeqCst);
        // The cost is the square of the calls, and a GPU or wgpu takes far longer to allocate and free.
        // What handles the failure is the same code that other devices run for every n.
        let is_slow = self.device.info().is_gpu() || self.device.info().scheme == "wgpu";
        let stride = if is_slow { calls as usize / GPU_FAILURES + 1 } else { 1 };
        for nth in (0..).step_by(stride) {
            let subject = make(&self.device)?;
            self.countdown.store(nth, SeqCst);
            let outcome = operation(&subject);
            if self.countdown.swap(-1, SeqCst) >= 0 {
                break;
            }
            assert!(
                outcome.is_err_and(|error| error.to_string().contains("INJECTED")),
                "call {nth}"
            );
            assert_eq!(observe(&subject)?, before, "after call {nth} failed");
            assert_eq!(operation(&subject)?, wanted, "after call {nth} failed");
            assert_eq!(observe(&subject)?, after, "after call {nth} failed");
            drop(subject);
            self.device.finish()?;
            self.live.assert_at_most(kept, &format!("after call {nth} failed"));
        }
        Ok(())
    }
}

fn small_table(device: &Device) -> Result<AtomTable> {
    let table = device.atom_table()?;
    let nodes = add_numbered(&table, 3)?;
    table.add_link(AtomType::LIST, &nodes)?;
    Ok(table)
}

fn contents(table: &AtomTable) -> Result<impl PartialEq + Debug + use<>> {
    let ids: Vec<_> = table.ids().collect();
    Ok((table.load_all()?, table.incoming_many(&ids)?, table.find(&concept("new"))?))
}

fn a_failed_batch_leaves_the_table_as_it_was(t: &Fixture) -> Result<()> {
    let link = Atom::link(AtomType::SET, [concept("new"), concept("1")])?;
    Faulty::new(t)?.sweep(small_table, |table| table.add(&link), contents)
}

fn failed_columns_leave_the_table_as_it_was(t: &Fixture) -> Result<()> {
    let faulty = Faulty::new(t)?;
    let column = faulty.device.upload(&[0, 1, 0, 3].map(AtomId))?;
    faulty.sweep(
        small_table,
        |table| Ok(table.add_links(AtomType::MEMBER, &[&column, &column])?.len()),
        contents,
    )
}

fn a_failed_query_leaves_the_table_usable(t: &Fixture) -> Result<()> {
    Faulty::new(t)?.sweep(small_table, |table| table.intersect(&[AtomId(0), AtomId(2)]), contents)
}

/// A table with values on the device, on the host and staged, and with a removed link.
fn valued_table(device: &Device) -> Result<AtomTable> {
    let (table, key) = (small_table(device)?, concept("key"));
    let doomed = table.add_link(AtomType::MEMBER, &[AtomId(0), AtomId(1)])?;
    table.set_value(doomed, &key, Value::Float32(vec![9.0]))?;
    table.set_value(AtomId(0), &key, Value::Float32(vec![1.0]))?;
    table.set_value(AtomId(3), &key, Value::Bool(vec![true]))?;
    table.barrier()?;
    table.set_value(AtomId(1), &key, Value::Float32(vec![2.0]))?;
    table.remove(&[doomed]).map(|()| table)
}

fn failed_column_calls_keep_the_values(t: &Fixture) -> Result<()> {
    let (faulty, key) = (Faulty::new(t)?, concept("key"));
    let column = |ids: [u32; 3]| faulty.device.upload(&ids.map(AtomId));
    let (held, wider, all) = (column([1, 0, 1])?, column([2, 0, 2])?, column([3, 0, 2])?);
    let numbers = faulty.device.upload(&[5f32, 6.0, 7.0])?;
    for atoms in [&held, &all] {
        faulty.sweep(valued_table, |table| table.scatter(&key, atoms, &numbers), contents)?;
    }
    faulty.sweep(valued_table, |table| table.scatter_add(&key, &wider, &numbers), contents)?;
    faulty.sweep(valued_table, |table| table.gather::<f64>(&key, &held)?.numbers.to_vec(), contents)
}

fn a_failed_large_transaction_sets_no_value(t: &Fixture) -> Result<()> {
    let values = [("key", Value::Float32(vec![3.0])), ("long", Value::Float32(vec![4.0; 70_000]))];
    let values = values.map(|(key, value)| (concept(key), value)).to_vec();
    let atoms = [ValuedAtom { atom: concept("new"), values }];
    Faulty::new(t)?.sweep(valued_table, |table| table.store(&atoms), contents)
}

fn a_failed_removal_removes_nothing(t: &Fixture) -> Result<()> {
    let faulty = Faulty::new(t)?;
    faulty.sweep(valued_table, |table| table.remove(&[AtomId(3)]), contents)?;
    faulty.sweep(valued_table, |table| table.remove_recursively(&[AtomId(1)]), contents)
}

fn a_failed_barrier_loses_nothing(t: &Fixture) -> Result<()> {
    let wasteful = |device: &Device| {
        let table = valued_table(device)?;
        let long = table.add(&concept(&"long ".repeat(4000)))?;
        let wide = table.add_link(AtomType::LIST, &[long; 5000])?;
        table.add_link(AtomType::LIST, &[table.add(&concept("moved"))?])?;
        table.remove(&[long, wide]).map(|()| table)
    };
    Faulty::new(t)?.sweep(wasteful, AtomTable::barrier, contents)
}

fn failed_storage_reads_leave_the_table_usable(t: &Fixture) -> Result<()> {
    let read = |table: &AtomTable| {
        Ok((
            table.look_up(&[concept("0")])?,
            table.incoming_by_type(&[AtomId(0)], AtomType::LIST)?,
            table.atoms_of_type(AtomType::CONCEPT, Subtypes::Included)?.to_vec()?,
            table.atoms_with_values()?,
        ))
    };
    Faulty::new(t)?.sweep(valued_table, read, contents)
}

fn a_failed_flush_loses_no_store(t: &Fixture) -> Result<()> {
    let link = |children: Vec<u32>| SlotAtom::Link { type_code: 2, children };
    let staged = |device: &Device| {
        let table = device.slot_table()?;
        table.store_many(&[(0, link(vec![7])), (1, link(vec![8, 9]))])?;
        table.barrier()?;
        table.store_many(&[
            (0, link(vec![1; 50])),
            (2, SlotAtom::Node { type_code: 1, name: "name".into() }),
        ])?;
        Ok(table)
    };
    Faulty::new(t)?.sweep(staged, |table| table.barrier(), |table| table.fetch_many(&[0, 1, 2]))
}

fn a_job_whose_copy_or_launch_fails_fails_alone(t: &Fixture) -> Result<()> {
    let run = |stream: &Stream| {
        unsafe { stream.write(Job::new("step_all", 2).arg(vec![1u32, 2]).arg(1).arg(2)) }?;
        stream.read()?.vector::<u32>(0)
    };
    Faulty::new(t)?.sweep(|device| Stream::to(&device.build(&t.source())?), run, run)
}

fn failed_buffer_calls_change_nothing(t: &Fixture) -> Result<()> {
    let faulty = Faulty::new(t)?;
    type Operation = fn(&Buffer<u32>) -> Result<()>;
    let operations: [Operation; 7] = [
        |buffer| buffer.device().upload(&[1u8; 5]).map(drop),
        |buffer| buffer.device().zeros::<u64>(5).map(drop),
        |buffer| buffer.to_vec().map(drop),
        |buffer| buffer.get(1).map(drop),
        |buffer| buffer.write(&[5, 6, 7, 8]),
        |buffer| buffer.on(&buffer.device().new_queue()?)?.fill(9),
        |buffer| buffer.slice(..2)?.copy_from(&buffer.slice(2..)?),
    ];
    operations.iter().try_for_each(|operation| {
        faulty.sweep(|device| device.upload(&[1, 2, 3, 4]), operation, Buffer::to_vec)
    })
}

fn a_failed_launch_keeps_host_slices_and_mirrors(t: &Fixture) -> Result<()> {
    let faulty = Faulty::new(t)?;
    let step = faulty.device.build(&t.source())?.kernel("step_all")?;
    faulty.sweep(
        |_| Ok(RefCell::new([1u32, 2])),
        |host| unsafe { step.launch(2, (&mut host.borrow_mut()[..], 1, 2)) },
        |host| Ok(*host.borrow()),
    )?;

    type Shared = RefCell<Mirror<u32>>;
    let mirror = |device: &Device| Mirror::new(device, vec![1u32, 2]).map(RefCell::new);
    let launch = |mirror: &Shared| unsafe { step.launch(2, (&mut *mirror.borrow_mut(), 1, 2)) };
    let host = |mirror: &Shared| Ok(mirror.borrow_mut().host()?.to_vec());
    faulty.sweep(mirror, launch, host)?;
    faulty.sweep(|device| mirror(device).and_then(|new| launch(&new).map(|()| new)), host, host)
}

fn a_failed_expression_keeps_its_operands(t: &Fixture) -> Result<()> {
    let shares = |x: &Buffer<f32>| eval(x / sum(x))?.to_vec();
    Faulty::new(t)?.sweep(|device| device.upload(&[1f32, 3.0]), shares, Buffer::to_vec)
}

/// The lists 0-1 and 1-2.
fn chain(device: &Device) -> Result<AtomTable> {
    let table = device.atom_table()?;
    for pair in add_numbered(&table, 3)?.windows(2) {
        table.add_link(AtomType::LIST, pair)?;
    }
    Ok(table)
}

fn transitivity() -> Result<Rule> {
    let [x, y, z] = ["x", "y", "z"].map(Variable::new);
    let path = link!(AtomType::LIST, &x, &y).and(link!(AtomType::LIST, &y, &z));
    Rule::new(Query::new([&x, &y, &z], path)?, [link!(AtomType::LIST, &x, &z)])
}

fn a_failed_match_can_be_tried_again(t: &Fixture) -> Result<()> {
    let rule = transitivity()?;
    let answer = |table: &AtomTable| {
        let matches = rule.query().run(table)?;
        Ok((matches.count()?, matches.rows()?.to_vecs()?))
    };
    Faulty::new(t)?.sweep(chain, answer, contents)
}

fn a_failed_walk_can_be_tried_again(t: &Fixture) -> Result<()> {
    let x = Variable::new("x");
    let query = Query::new([&x], link!(AtomType::LIST, concept("1"), &x))?;
    let indexed = |device: &Device| {
        let table = chain(device)?;
        add_numbered(&table, 200)?;
        table.build_index().map(|()| table)
    };
    assert_eq!(query.run(&indexed(&t.device)?)?.explain()?.walks, 1);
    Faulty::new(t)?.sweep(indexed, |table| query.run(table)?.rows()?.to_vecs(), contents)
}

fn a_failed_rule_adds_nothing(t: &Fixture) -> Result<()> {
    let rule = transitivity()?;
    Faulty::new(t)?.sweep(chain, |table| Ok(rule.apply(table)?.len()), contents)
}

fn a_failed_fixpoint_adds_nothing(t: &Fixture) -> Result<()> {
    let [x, y] = ["x", "y"].map(Variable::new);
    let query = Query::new([&x, &y], link!(AtomType::LIST, &x, &y))?;
    let symmetry = Rule::new(query, [link!(AtomType::LIST, &y, &x)])?;
    Faulty::new(t)?.sweep(chain, |table| Ok(fixpoint(table, [&symmetry])?.added), contents)
}

fn a_failed_splice_adds_nothing(t: &Fixture) -> Result<()> {
    let all = Variable::new("all").glob(1..);
    let rule =
        Rule::new(Query::new([&all], link!(AtomType::LIST, &all))?, [link!(AtomType::EDGE, &all)])?;
    Faulty::new(t)?.sweep(chain, |table| Ok(rule.apply(table)?.len()), contents)
}
