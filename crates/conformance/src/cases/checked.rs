//! The checked build, in which an access out of bounds is an error.

use atomlane_core::{Error, Grid, Immediate, Result, Source};

use super::opencl_c::TRANSLATES;
use crate::suite::Needs;
use crate::{Case, Fixture, assert_error, cases};

const HAS_DRIVER: Needs = |info| info.scheme == "opencl";

pub const CASES: &[Case] = cases! {
    TRANSLATES => an_overrun_names_its_line_buffer_index_and_item, a_slice_ends_where_it_is_cut,
        one_buffer_given_twice_has_one_address;
    HAS_DRIVER => a_driver_refuses_to_check;
};

/// Work-item 5 of each kernel uses the index `at`. A kernel is on the line after the one before.
const KERNELS: &str = "\
#define KERNEL(name) kernel void name(global int *out, global const int *in, local int *scratch, int at)
#define AT (get_global_id(0) == 5 ? at : 0)
typedef struct { int a, b; } Pair; constant int table[3] = { 1, 2, 3 };
int fetch(global const int *from, int at) { return from[at]; }
KERNEL(store) { out[AT] = 1; }
KERNEL(load) { out[get_global_id(0)] = in[AT]; }
KERNEL(helped) { out[get_global_id(0)] = fetch(in + 2, AT - 2); }
KERNEL(chosen) { *out = ((get_global_id(0) == 5 ? in : out) + AT)[0]; }
KERNEL(vector) { out[get_global_id(0)] = vload2(0, in + AT - (AT > 0)).y; }
KERNEL(cast) { out[get_global_id(0)] = ((global const Pair *)in)[AT / 2].a; }
KERNEL(atomic) { atomic_inc(out + AT); }
KERNEL(argument) { scratch[AT] = 1; barrier(CLK_LOCAL_MEM_FENCE); *out = *scratch; }
KERNEL(shared) { local int tile[2][3]; tile[0][AT] = 1; barrier(CLK_LOCAL_MEM_FENCE); *out = **tile; }
KERNEL(own) { int few[4] = { 0 }, *to = few; barrier(CLK_LOCAL_MEM_FENCE); to[AT] = 1; *out = *few; }
KERNEL(fixed) { *out = table[AT]; }";

fn an_overrun_names_its_line_buffer_index_and_item(t: &Fixture) -> Result<()> {
    let program = t.own_device()?.build(&Source::text("a.cl", KERNELS).checked())?;
    let device = program.device();
    let (out, input) = (device.zeros::<i32>(8)?, device.zeros::<i32>(10)?);
    for (name, line, wanted, length) in [
        ("store", 5, "out", 8),
        ("load", 6, "in", 10),
        ("helped", 4, "in", 10),
        ("chosen", 8, "in", 10),
        ("vector", 9, "in", 10),
        ("cast", 10, "in", 10),
        ("atomic", 11, "out", 8),
        ("argument", 12, "scratch", 12),
        ("shared", 13, "tile", 6),
        ("own", 14, "few", 4),
        ("fixed", 15, "table", 3),
    ] {
        let kernel = program.kernel(name)?;
        let launch = |at: i32| {
            let args = (&out, &input, Immediate::local(12), at);
            unsafe { kernel.launch(Grid::new(8).group(4), args) }.and(device.finish())
        };
        for at in [length, -2] {
            let Err(Error::At { place, cause }) = launch(at) else { panic!("`{name}` took {at}") };
            let Error::OutOfBounds { kernel, buffer, index, len, item } = *cause else {
                panic!("{cause}")
            };
            assert_eq!((&*kernel, &*place.file, place.line), (name, "a.cl", line));
            assert_eq!(
                (&*buffer, index, len, item),
                (wanted, at.into(), length as u64, [5, 0, 0]),
                "{name}"
            );
        }
        launch(length - 1)?;
    }
    Ok(())
}

fn a_slice_ends_where_it_is_cut(t: &Fixture) -> Result<()> {
    let text = "kernel void fill(global int *out) { out[get_global_id(0)] = 1; }";
    let device = t.own_device()?;
    let kernel = device.build(&Source::text("a.cl", text).checked())?.kernel("fill")?;
    let whole = device.zeros::<i32>(6)?;
    let launched = unsafe { kernel.launch(5, (&whole.slice(..4)?,)) };
    assert_error(
        launched.and(device.finish()),
        &["a.cl:1:", "`fill`", "(4, 0, 0)", "index 4 of `out`"],
    );
    assert_eq!(whole.to_vec()?[4..], [0, 0]);
    Ok(())
}

fn one_buffer_given_twice_has_one_address(t: &Fixture) -> Result<()> {
    let text =
        "kernel void meet(global int *a, global int *b) { a[0] = a == b; a[1] = b + 3 - a; }";
    let kernel = t.device.build(&Source::text("a.cl", text).checked())?.kernel("meet")?;
    let both = t.device.zeros::<i32>(4)?;
    unsafe { kernel.launch(1, (&both, &both)) }?;
    assert_eq!(both.to_vec()?, [1, 3, 0, 0]);
    Ok(())
}

fn a_driver_refuses_to_check(t: &Fixture) -> Result<()> {
    assert_error(t.device.build(&Source::text("a.cl", KERNELS).checked()), &["checked", "cpu://"]);
    Ok(())
}
