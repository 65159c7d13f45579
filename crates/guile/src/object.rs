//! Atoms and values as Scheme holds them.
//!
//! Each is a record of a hash and a smob. The smob owns the [`Datum`], and tells what it equals. The
//! record lets hash tables tell atoms apart, and is printed by Scheme, where a port is free to throw.
//!
//! A smob that owns anything needs a finaliser, which costs more than all else in making it. So a
//! node with a short name is spelt out in its smob instead.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use atomlane_core::{Atom, AtomType};
use atomlane_script::embed::{Datum, Element};

use crate::libguile::guile;
use crate::scm::Scm;
use crate::{collector, session};

static SMOB_TAG: AtomicUsize = AtomicUsize::new(0);
static RECORD_TYPE: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// A flag beside the tag, as `SCM_SMOB_FLAGS` in `smob.h` has them.
const IS_SPELT: usize = 1 << 16;
const LONGEST_SPELT: usize = u8::MAX as usize;

/// The start of a smob that spells out a node. The name follows.
#[repr(C)]
struct Spelt {
    tag: usize,
    atom_type: AtomType,
    len: u8,
}

/// # Safety
///
/// `record_type` has two fields, and is never collected.
pub unsafe fn define_type(record_type: Scm) {
    RECORD_TYPE.store(record_type.0, Ordering::Release);
    // SAFETY: the name is static, and the functions are given only smobs of the new type.
    unsafe {
        let tag = (guile().scm_make_smob_type)(c"atomlane-datum".as_ptr(), 0);
        (guile().scm_set_smob_free)(tag, free);
        (guile().scm_set_smob_equalp)(tag, are_equal);
        SMOB_TAG.store(tag, Ordering::Release);
    }
}

fn record_type() -> Scm {
    Scm(RECORD_TYPE.load(Ordering::Acquire))
}

/// As `SCM_SMOB_DATA` in `smob.h`.
///
/// # Safety
///
/// It is a smob of ours, and not a spelt one.
unsafe fn owned_by(smob: Scm) -> *mut Datum {
    // SAFETY: such a smob is a tag and a word of data.
    unsafe { smob.0.cast::<Datum>().add(1) }
}

/// # Safety
///
/// It is a smob of ours.
unsafe fn datum_in(smob: Scm) -> Datum {
    // SAFETY: the flag tells which kind it is, and `new_smob` wrote a whole name.
    unsafe {
        if *smob.0.cast::<usize>() & IS_SPELT == 0 {
            return Datum::clone(&*owned_by(smob));
        }
        let spelt = smob.0.cast::<Spelt>();
        let name = std::slice::from_raw_parts(spelt.add(1).cast(), (*spelt).len.into());
        let node = Atom::node((*spelt).atom_type, str::from_utf8_unchecked(name));
        node.expect("it was a node before").into()
    }
}

fn new_smob(datum: Datum) -> Scm {
    let tag = SMOB_TAG.load(Ordering::Acquire);
    if let Some(node) = datum.atom()
        && let Some(name) = node.name().filter(|name| name.len() <= LONGEST_SPELT)
    {
        let start =
            Spelt { tag: tag | IS_SPELT, atom_type: node.atom_type(), len: name.len() as u8 };
        // SAFETY: there is room for both parts, and neither holds a pointer.
        return unsafe {
            let bytes = size_of::<Spelt>() + name.len();
            let smob = (guile().scm_gc_malloc_pointerless)(bytes, c"node".as_ptr()).cast::<Spelt>();
            smob.write(start);
            smob.add(1).cast::<u8>().copy_from_nonoverlapping(name.as_ptr(), name.len());
            Scm(smob.cast())
        };
    }
    collector::note_allocation(datum.held_bytes());
    // SAFETY: a datum is one word, which the smob takes.
    unsafe { (guile().scm_new_smob)(tag, std::mem::transmute::<Datum, *mut c_void>(datum)) }
}

unsafe extern "C" fn free(smob: Scm) -> usize {
    // SAFETY: Guile frees each smob that `scm_new_smob` made once, when nothing can reach it.
    let _ = catch_unwind(AssertUnwindSafe(|| unsafe { owned_by(smob).drop_in_place() }));
    0
}

unsafe extern "C" fn are_equal(a: Scm, b: Scm) -> Scm {
    // SAFETY: Guile compares only smobs of one type, and keeps both alive.
    let compare = || unsafe { session::are_equal(&datum_in(a), &datum_in(b)) };
    catch_unwind(compare).unwrap_or(false).into()
}

impl Scm {
    pub fn as_datum(self) -> Option<Datum> {
        let guile = guile();
        // SAFETY: each type is checked before it is relied on, the smob's as `SCM_SMOB_PREDICATE` does.
        unsafe {
            if (guile.scm_struct_p)(self) != Self::TRUE
                || (guile.scm_struct_vtable)(self) != record_type()
            {
                return None;
            }
            let smob = (guile.scm_struct_ref)(self, 1.into());
            let is_ours = smob.0.addr() & 6 == 0
                && *smob.0.cast::<usize>() & 0xffff == SMOB_TAG.load(Ordering::Acquire);
            is_ours.then(|| datum_in(smob))
        }
    }
}

impl From<Datum> for Scm {
    fn from(datum: Datum) -> Self {
        let fields = [Self::from(datum.short_hash() as usize >> 4), new_smob(datum)];
        // SAFETY: the record has two fields.
        unsafe { (guile().scm_c_make_structv)(record_type(), 0, fields.len(), fields.as_ptr()) }
    }
}

impl From<Atom> for Scm {
    fn from(atom: Atom) -> Self {
        Datum::from(atom).into()
    }
}

impl From<Element> for Scm {
    fn from(element: Element) -> Self {
        match element {
            Element::Number(number) => number.into(),
            Element::Bit(bit) => bit.into(),
            Element::Text(text) => text.as_str().into(),
            Element::Datum(datum) => datum.into(),
        }
    }
}
