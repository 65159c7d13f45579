//! What can be passed to a kernel, and what is refused.

use atomlane_core::{Arg, Immediate, Mirror, Result, Source};
use bytemuck::{Pod, Zeroable};

use super::launches::c_only;
use crate::suite::{KERNELS, OPENCL_C};
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    KERNELS => host_slices_go_in_and_out, numbers_convert_if_they_fit, structs_go_by_pointer_and_value,
        wrong_arguments_are_named, a_slice_of_a_buffer_is_an_argument, a_mirror_copies_only_when_it_must;
    OPENCL_C => vectors_take_arrays_or_flat_numbers, a_long_list_arrives_in_order;
};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    mass: f32,
    charge: i32,
}

fn host_slices_go_in_and_out(t: &Fixture) -> Result<()> {
    let mut out = vec![9f32; 3];
    unsafe {
        t.kernel("add")?.launch(2, (Arg::output(&mut out), &[1f32, 2.0], &vec![10f32, 20.0], 2))
    }?;
    assert_eq!(out, [11.0, 22.0, 0.0], "what the kernel leaves alone is zero, not stale memory");
    let mut state = [1u32, 2];
    unsafe { t.kernel("step_all")?.launch(2, (&mut state, 5, 2)) }?;
    assert_eq!(state, [36, 67]);
    Ok(())
}

fn numbers_convert_if_they_fit(t: &Fixture) -> Result<()> {
    let (echo, out) = (t.kernel("echo")?, t.buffer(&[0f32; 2])?);
    unsafe { echo.launch(1, (&out, -5, 3.15)) }?;
    assert_eq!(out.to_vec()?, [-5.0, 3.15]);
    unsafe { echo.launch(1, (&out, 7usize, 5)) }?;
    assert_eq!(out.to_vec()?, [7.0, 5.0]);
    assert_error(unsafe { echo.launch(1, (&out, 2.5, 0)) }, &["echo", "whole", "int", "2.5"]);
    assert_error(unsafe { echo.launch(1, (&out, 1u64 << 40, 0)) }, &["whole", "does not fit"]);
    assert_error(unsafe { echo.launch(1, (&out, 0, 1e300)) }, &["real", "float", "1e300"]);
    Ok(())
}

fn structs_go_by_pointer_and_value(t: &Fixture) -> Result<()> {
    let kernel = t.kernel("scale_particles")?;
    let particles = t.buffer(&[Particle { mass: 1.5, charge: 2 }; 3])?;
    let by = Immediate::value(Particle { mass: 2.0, charge: -3 });
    unsafe { kernel.launch(3, (&particles, by.clone(), 3)) }?;
    assert_eq!(particles.to_vec()?, [Particle { mass: 3.0, charge: -6 }; 3]);
    assert_error(
        unsafe { kernel.launch(1, (&t.buffer(&[[0f32; 3]; 2])?, by, 1)) },
        &["8 bytes", "12 bytes", "float mass at 0, int charge at 4"],
    );
    assert_error(
        unsafe { kernel.launch(1, (&particles, Immediate::value(0f64), 1)) },
        &["`by`", "double"],
    );
    Ok(())
}

fn wrong_arguments_are_named(t: &Fixture) -> Result<()> {
    let (add, x) = (t.kernel("add")?, t.buffer(&[1f32])?);
    let foreign = t.own_device()?.upload(&[1f32])?;
    assert_error(unsafe { add.launch(1, (&x, &x)) }, &["`add`", "4 arguments", "given 2"]);
    assert_error(
        unsafe { add.launch(1, (&x, &t.buffer(&[1f64])?, &x, 1)) },
        &["`add`", "`x`", "float*", "double"],
    );
    assert_error(unsafe { add.launch(1, (&x, &x, &[1i32], 1)) }, &["`y`", "int"]);
    assert_error(unsafe { add.launch(1, (1.0, &x, &x, 1)) }, &["`out`", "the number 1"]);
    assert_error(unsafe { add.launch(1, (&x, &x, &x, &x)) }, &["`n`", "uint", "a buffer"]);
    assert_error(unsafe { add.launch(1, (&x, &foreign, &x, 1)) }, &["`x`", "another device"]);
    let (value, local) = (Immediate::value([1f32; 2]), Immediate::local(3));
    assert_error(unsafe { add.launch(1, (&x, value, &x, 1)) }, &["`x`", "a value of 1 float2"]);
    assert_error(unsafe { add.launch(1, (&x, &x, local, 1)) }, &["`y`", "local memory for 3"]);
    assert_error(t.program()?.kernel("ad"), &["`ad`", "add, step_all"]);
    unsafe { add.launch(1, (&x, &x, &x, 1)) }?;
    assert_eq!(x.to_vec()?, [2.0]);
    Ok(())
}

fn a_slice_of_a_buffer_is_an_argument(t: &Fixture) -> Result<()> {
    let (kernel, start) = (t.kernel("step_all")?, t.device.info().buffer_alignment.div_ceil(4));
    let mut wanted = vec![0u32; start + 3];
    let state = t.buffer(&wanted)?;
    unsafe { kernel.launch(2, (&state.slice(start..start + 2)?, 7, 2)) }?;
    wanted[start..start + 2].fill(7);
    assert_eq!(state.to_vec()?, wanted);
    let (low, high) = (state.slice(..1)?, state.slice(start..start + 1)?);
    unsafe { t.kernel("copy_words")?.launch(1, (&low, &high, 1)) }?;
    assert_eq!(state.get(0)?, 7, "two parts of one buffer in one launch");
    let askew = state.cast::<u8>()?.slice(1..5)?.cast::<u32>()?;
    unsafe { kernel.launch(1, (&askew, 0x0403_0201, 1)) }?;
    assert_eq!(state.cast::<u8>()?.slice(..6)?.to_vec()?, [7, 1, 2, 3, 4, 0]);
    Ok(())
}

fn a_mirror_copies_only_when_it_must(t: &Fixture) -> Result<()> {
    let device = t.own_device()?;
    let add = device.build(&t.source())?.kernel("add")?;
    let mirror = |value: f32| Mirror::new(&device, vec![value; 4]);
    let (mut sum, mut x, mut y) = (mirror(0.0)?, mirror(1.0)?, mirror(2.0)?);
    let copied = || device.take_profile().map(|profile| (profile.uploaded, profile.downloaded));
    device.set_profiling(true);

    for _ in 0..2 {
        unsafe { add.launch(4, (&mut sum, &mut x, &mut y, 4)) }?;
    }
    assert_eq!(copied()?, (48, 0));
    assert_eq!((sum.host()?, x.host()?), (&[3.0; 4][..], &[1.0; 4][..]));
    sum.host()?;
    assert_eq!(copied()?, (0, 16));
    x.host_mut()?[0] = 5.0;
    unsafe { add.launch(4, (&mut sum, &mut x, &mut y, 4)) }?;
    assert_eq!(sum.into_vec()?, [7.0, 3.0, 3.0, 3.0]);
    assert_eq!(copied()?, (16, 16));
    Ok(())
}

fn vectors_take_arrays_or_flat_numbers(t: &Fixture) -> Result<()> {
    let shift = t.device.build(&c_only())?.kernel("shift")?;
    let by = || Immediate::value([1f32, 2.0, 3.0, 4.0]);
    let points = t.buffer(&[[10f32; 4]; 2])?;
    unsafe { shift.launch(2, (&points, by())) }?;
    unsafe { shift.launch(1, (&points.cast::<f32>()?, by())) }?;
    assert_eq!(points.to_vec()?, [[12.0, 14.0, 16.0, 18.0], [11.0, 12.0, 13.0, 14.0]]);
    assert_error(unsafe { shift.launch(1, (&[0f32; 6], by())) }, &["whole number of float4"]);
    assert_error(unsafe { shift.launch(1, (&points, 1.0)) }, &["float4", "the number 1"]);
    assert_error(
        unsafe { shift.launch(1, (&points, Immediate::value([1i32; 4]))) },
        &["float4", "int4"],
    );
    Ok(())
}

/// The lengths lie on both sides of those at which a launch's lists move from the stack to the heap.
fn a_long_list_arrives_in_order(t: &Fixture) -> Result<()> {
    for count in [8, 9, 15, 16, 17, 40] {
        let (mut params, mut body) = (String::from("global uint *out"), String::new());
        for at in 1..count {
            let (kind, read) =
                if at % 2 == 0 { ("global const uint *", "*") } else { ("uint ", "") };
            params += &format!(", {kind}a{at}");
            body += &format!("out[{at}] = {read}a{at};");
        }
        let text = format!("kernel void list({params}) {{ {body} }}");
        let kernel = t.device.build(&Source::text("list.cl", text))?.kernel("list")?;
        let out = t.buffer(&vec![0u32; count as usize])?;
        let held = (0..count).map(|at| t.buffer(&[at])).collect::<Result<Vec<_>>>()?;
        let mut args = vec![Arg::from(&out)];
        args.extend(
            (1..count).map(|at| if at % 2 == 0 { (&held[at as usize]).into() } else { at.into() }),
        );
        unsafe { kernel.launch(1, args) }?;
        assert_eq!(out.to_vec()?, Vec::from_iter(0u32..count));
    }
    Ok(())
}
