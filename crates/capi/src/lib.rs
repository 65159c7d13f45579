//! A [`SlotTable`] for C, with the calls of OpenCog's `GpuAtomTable`.
//!
//! `include/GpuAtomTable.h` says what each call does. The caller owns a plain struct, which points
//! to the table and shows its counters. No reference to that struct or to a caller's output is ever
//! made, since C may leave them uninitialised or share them between threads.

mod boundary;
mod usage;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;

use atomlane::{Device, Error, Result, SlotAtom, SlotTable};
use parking_lot::Mutex;

use self::boundary::{array, given, hand_over, status};
use self::usage::Usage;

/// The caller's struct. It is *valid* if it is null or zeroed, or if an allocating call filled it
/// and no copy of it has been freed.
#[repr(C)]
pub struct GpuAtomTable {
    backend: c_int,
    atoms: *mut c_void,
    name_pool: *mut c_void,
    out_pool: *mut c_void,
    /// `atom_count`, `name_pool_used` and `out_pool_used`.
    counters: [u32; 3],
}

struct Table {
    slots: SlotTable,
    /// Held through each change, so that the counters follow the changes in their order.
    usage: Mutex<Usage>,
}

impl GpuAtomTable {
    fn new(backend: c_int, table: *mut Table) -> Self {
        let table = table.cast();
        Self { backend, atoms: table, name_pool: table, out_pool: table, counters: [0; 3] }
    }
}

/// # Safety
///
/// `table` is null or may be written.
unsafe fn allocate(table: *mut GpuAtomTable, open: impl FnOnce() -> Result<Device>) -> c_int {
    status(|| {
        let place = given(table, "the table")?;
        // SAFETY: the caller's promise. A table that fails here is left safe to free.
        unsafe { place.write(GpuAtomTable::new(0, null_mut())) };
        let device = open()?;
        let mut schemes = (1..).zip(["cuda", "opencl", "wgpu", "cpu"]);
        let backend = schemes.find(|(_, scheme)| *scheme == device.info().scheme);
        let (backend, _) = backend.expect("every built-in backend has a number");
        let made = Box::new(Table { slots: device.slot_table()?, usage: Mutex::default() });
        // SAFETY: the caller's promise.
        unsafe { place.write(GpuAtomTable::new(backend, Box::into_raw(made))) };
        Ok(())
    })
}

/// # Safety
///
/// `table` is valid.
unsafe fn with(table: *mut GpuAtomTable, body: impl FnOnce(&Table) -> Result<()>) -> c_int {
    status(|| {
        // SAFETY: a valid struct points to a live `Table` or to nothing.
        let own = unsafe { (*given(table, "the table")?.as_ptr()).atoms.cast::<Table>().as_ref() };
        body(own.ok_or_else(|| Error::Invalid("the table is not allocated".to_owned()))?)
    })
}

/// # Safety
///
/// `table` is valid.
unsafe fn change(
    table: *mut GpuAtomTable,
    body: impl FnOnce(&SlotTable, &mut Usage) -> Result<()>,
) -> c_int {
    // SAFETY: the caller's promise, and only the holder of the lock writes the counters.
    unsafe {
        with(table, |own| {
            let mut usage = own.usage.lock();
            body(&own.slots, &mut usage)?;
            (*table).counters = usage.counters();
            Ok(())
        })
    }
}

/// Reads a slot, whose atom `unpack` turns into a type and contents if it is of the wanted kind.
///
/// # Safety
///
/// `table` is valid. The others are null or may be written, and `buffer` for `room` items or for
/// all of the contents.
unsafe fn fetch<T: Copy>(
    table: *mut GpuAtomTable,
    slot: u32,
    (type_code, buffer, room, len): (*mut u16, *mut T, usize, *mut u16),
    unpack: impl FnOnce(SlotAtom) -> Result<(u16, Vec<T>), &'static str>,
) -> c_int {
    let body = |own: &Table| {
        let (type_code, len) = (given(type_code, "the type")?, given(len, "the length")?);
        let atom = own.slots.fetch(slot)?.map(unpack).transpose();
        let atom = atom.map_err(|kind| Error::Invalid(format!("slot {slot} holds a {kind}")))?;
        let (code, contents) = atom.unwrap_or_default();
        // SAFETY: the caller's promise. The length fits, since it came in as a `u16`.
        unsafe {
            hand_over(&contents[..contents.len().min(room)], buffer);
            type_code.write(code);
            len.write(contents.len() as u16);
        }
        if buffer.is_null() || contents.len() <= room {
            return Ok(());
        }
        let needed = contents.len();
        Err(Error::Invalid(format!(
            "slot {slot} has a length of {needed}, but there is room for {room}"
        )))
    };
    // SAFETY: the caller's promise.
    unsafe { with(table, body) }
}

/// # Safety
///
/// `table` is valid. `count` is null or may be written, and so may `max` items at `out`.
unsafe fn holders(
    table: *mut GpuAtomTable,
    slots: &[u32],
    (out, max, count): (*mut u32, u32, *mut u32),
) -> c_int {
    let body = |own: &Table| {
        let count = given(count, "the count")?;
        if max > 0 {
            given(out, "the links")?;
        }
        let links = own.slots.intersect(slots)?;
        // SAFETY: the caller's promise.
        unsafe {
            hand_over(&links[..links.len().min(max as usize)], out);
            count.write(links.len() as u32);
        }
        if out.is_null() || links.len() <= max as usize {
            return Ok(());
        }
        Err(Error::Invalid(format!("there are {} links, but room for {max}", links.len())))
    };
    // SAFETY: the caller's promise.
    unsafe { with(table, body) }
}

/// Makes a table on the default device.
///
/// # Safety
///
/// `table` is null or may be written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_table_alloc(table: *mut GpuAtomTable) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { allocate(table, atomlane::best) }
}

/// Makes a table on the device that a URL names.
///
/// # Safety
///
/// `table` is null or may be written, and `device_url` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_table_alloc_on(
    table: *mut GpuAtomTable,
    device_url: *const c_char,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        allocate(table, || {
            let url = CStr::from_ptr(given(device_url, "the URL")?.as_ptr());
            atomlane::open(&url.to_string_lossy())
        })
    }
}

/// Frees a table.
///
/// # Safety
///
/// `table` is [valid](GpuAtomTable), and no other thread uses it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_table_free(table: *mut GpuAtomTable) {
    status(|| {
        // SAFETY: a valid struct's pointer is null or came from a box, and is given up here.
        unsafe {
            if !table.is_null() && !(*table).atoms.is_null() {
                let old = table.replace(GpuAtomTable::new(0, null_mut()));
                drop(Box::from_raw(old.atoms.cast::<Table>()));
            }
        }
        Ok(())
    });
}

/// Empties every slot.
///
/// # Safety
///
/// `table` is [valid](GpuAtomTable).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_table_clear(table: *mut GpuAtomTable) {
    // SAFETY: the caller's promise.
    unsafe { change(table, |slots, usage| slots.clear().map(|()| *usage = Usage::default())) };
}

/// Waits until all stores are in device memory.
///
/// # Safety
///
/// `table` is [valid](GpuAtomTable).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_table_barrier(table: *mut GpuAtomTable) {
    // SAFETY: the caller's promise.
    unsafe { with(table, |own| own.slots.barrier()) };
}

/// Stores a node.
///
/// # Safety
///
/// `table` is [valid](GpuAtomTable), and `name` is null or has `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_store_node(
    table: *mut GpuAtomTable,
    slot: u32,
    type_code: u16,
    name: *const c_char,
    len: u16,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        change(table, |slots, usage| {
            let name = array(name.cast::<u8>(), len, "the name")?;
            slots.store_node(slot, type_code, name).map(|()| usage.note(slot, [len, 0]))
        })
    }
}

/// Stores a link.
///
/// # Safety
///
/// `table` is [valid](GpuAtomTable), and `outgoing` is null or has `arity` slots.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_store_link(
    table: *mut GpuAtomTable,
    slot: u32,
    type_code: u16,
    outgoing: *const u32,
    arity: u16,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        change(table, |slots, usage| {
            let children = array(outgoing, arity, "the children")?;
            slots.store_link(slot, type_code, children).map(|()| usage.note(slot, [0, arity]))
        })
    }
}

/// Reads a node into a buffer of `max` bytes.
///
/// # Safety
///
/// `table` is [valid](GpuAtomTable). The others are null or may be written, `name` for `max` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_fetch_node_sized(
    table: *mut GpuAtomTable,
    slot: u32,
    type_code: *mut u16,
    name: *mut c_char,
    max: usize,
    len: *mut u16,
) -> c_int {
    let unpack = |atom| match atom {
        SlotAtom::Node { type_code, name } => Ok((type_code, name)),
        SlotAtom::Link { .. } => Err("link, not a node"),
    };
    // SAFETY: the caller's promise.
    unsafe { fetch(table, slot, (type_code, name.cast(), max, len), unpack) }
}

/// Reads a link into a buffer of `max` slots.
///
/// # Safety
///
/// `table` is [valid](GpuAtomTable). The others are null or may be written, `outgoing` for `max`
/// slots.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_fetch_link_sized(
    table: *mut GpuAtomTable,
    slot: u32,
    type_code: *mut u16,
    outgoing: *mut u32,
    max: usize,
    arity: *mut u16,
) -> c_int {
    let unpack = |atom| match atom {
        SlotAtom::Link { type_code, children } => Ok((type_code, children)),
        SlotAtom::Node { .. } => Err("node, not a link"),
    };
    // SAFETY: the caller's promise.
    unsafe { fetch(table, slot, (type_code, outgoing, max, arity), unpack) }
}

/// Reads a node, as OpenCog's call does.
///
/// # Safety
///
/// As for [`gpu_fetch_node_sized`], and `name` has room for the whole name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_fetch_node(
    table: *mut GpuAtomTable,
    slot: u32,
    type_code: *mut u16,
    name: *mut c_char,
    len: *mut u16,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { gpu_fetch_node_sized(table, slot, type_code, name, usize::MAX, len) }
}

/// Reads a link, as OpenCog's call does.
///
/// # Safety
///
/// As for [`gpu_fetch_link_sized`], and `outgoing` has room for all of the children.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_fetch_link(
    table: *mut GpuAtomTable,
    slot: u32,
    type_code: *mut u16,
    outgoing: *mut u32,
    arity: *mut u16,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { gpu_fetch_link_sized(table, slot, type_code, outgoing, usize::MAX, arity) }
}

/// Builds the incoming index.
///
/// # Safety
///
/// `table` is [valid](GpuAtomTable).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_table_build_incoming(table: *mut GpuAtomTable) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { with(table, |own| own.slots.build_index()) }
}

/// Lists the links that hold a slot.
///
/// # Safety
///
/// `table` is [valid](GpuAtomTable). The others are null or may be written, `out` for `max` slots.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_fetch_incoming(
    table: *mut GpuAtomTable,
    slot: u32,
    out: *mut u32,
    max: u32,
    count: *mut u32,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { holders(table, &[slot], (out, max, count)) }
}

/// Lists the links that hold both of two slots.
///
/// # Safety
///
/// As for [`gpu_fetch_incoming`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpu_intersect_incoming(
    table: *mut GpuAtomTable,
    a: u32,
    b: u32,
    out: *mut u32,
    max: u32,
    count: *mut u32,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { holders(table, &[a, b], (out, max, count)) }
}

/// Why this thread's latest call failed, or an empty string.
#[unsafe(no_mangle)]
pub extern "C" fn gpu_last_error() -> *const c_char {
    boundary::last_error()
}
