//! Buffers, launches, jobs, expressions and column operations.

use std::cell::RefCell;
use std::fmt::Debug;

use atomlane_core::{Buffer, Device, Fold, Job, Mirror, Result, Stream};
use atomlane_expr::{eval, sum};

use super::Faulty;
use crate::suite::{ANY, KERNELS};
use crate::{Case, Fixture, cases};

pub const CASES: &[Case] = cases! {
    ANY => failed_buffer_calls_change_nothing, a_failed_expression_keeps_its_operands,
        failed_column_operations_keep_their_operands;
    KERNELS => a_failed_launch_keeps_host_slices_and_mirrors,
        a_job_whose_copy_or_launch_fails_fails_alone;
};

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

fn a_failed_expression_keeps_its_operands(t: &Fixture) -> Result<()> {
    let shares = |x: &Buffer<f32>| eval(x / sum(x))?.to_vec();
    Faulty::new(t)?.sweep(|device| device.upload(&[1f32, 3.0]), shares, Buffer::to_vec)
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

fn a_job_whose_copy_or_launch_fails_fails_alone(t: &Fixture) -> Result<()> {
    let run = |stream: &Stream| {
        unsafe { stream.write(Job::new("step_all", 2).arg(vec![1u32, 2]).arg(1).arg(2)) }?;
        stream.read()?.vector::<u32>(0)
    };
    Faulty::new(t)?.sweep(|device| Stream::to(&device.build(&t.source())?), run, run)
}

fn failed_column_operations_keep_their_operands(t: &Fixture) -> Result<()> {
    let faulty = Faulty::new(t)?;
    let on = &faulty.device.columns()?;
    let (keys, places) =
        (&faulty.device.upload(&[7i64, -2, 7, 3])?, &faulty.device.upload(&[3, 0, 3, 1])?);
    type Operation<'a> = &'a dyn Fn(&Buffer<f32>) -> Result<String>;
    let operations: [Operation; 15] = [
        &|x| shown(&on.sort(x)?),
        &|x| shown(&on.sort_by_key(keys, x)?.1),
        &|x| shown(&on.unique(x)?),
        &|x| shown(&on.scan(x)?),
        &|x| Ok(on.sum(x)?.to_string()),
        &|x| Ok(format!("{:?}", on.greatest(x)?)),
        &|x| shown(&on.reduce_by_key(keys, x, Fold::Sum)?.1),
        &|x| shown(&on.compact(x, places)?),
        &|x| shown(&on.search(x, x)?),
        &|x| shown(&on.histogram(x, &[0.0, 2.0, 9.0])?),
        &|x| shown(&on.gather(x, places)?),
        &|x| shown(&on.concat([x, x])?),
        &|x| on.scatter(x, places, x).map(|()| String::new()),
        &|_| shown(&on.range(1f32, 2.0, 3)?),
        &|_| shown(&on.random::<f32>(1, 3)?),
    ];
    operations.iter().try_for_each(|operation| {
        faulty.sweep(|device| device.upload(&[1f32, 4.0, 2.0, 1.0]), operation, Buffer::to_vec)
    })
}

fn shown<T: bytemuck::Pod + Debug>(buffer: &Buffer<T>) -> Result<String> {
    Ok(format!("{:?}", buffer.to_vec()?))
}
