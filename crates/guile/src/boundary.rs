//! The two ways across: Scheme's one primitive, and calls back into Scheme.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use atomlane_atomese::roles::Role;
use atomlane_core::{Error, NamedType, Result, Value};
use atomlane_script::Script;
use atomlane_script::embed::Datum;

use crate::call::{Args, Outcome};
use crate::constructors::construct;
use crate::libguile::guile;
use crate::procedures::PROCEDURES;
use crate::scm::Scm;
use crate::{interrupt, object, session};

/// Calls back into Scheme may nest until they have taken this much of the stack. It is less than
/// the depth at which `main.scm` has Guile throw.
const MOST_NESTED_BYTES: usize = 48 << 20;

/// Guile takes cubic time to pass an exception out through nested handlers.
const MOST_NESTED_CALLS: usize = 256;

thread_local! {
    /// A pair of the next call back into Scheme, and the thunk that makes it.
    static MAILBOX: Cell<Scm> = const { Cell::new(Scm::FALSE) };
    static STACK_START: Cell<usize> = const { Cell::new(0) };
    static NESTED_CALLS: Cell<usize> = const { Cell::new(0) };
    static TYPES: RefCell<Vec<NamedType>> = const { RefCell::new(Vec::new()) };
}

/// Defines `%atomlane`, and lets the script call back.
///
/// # Safety
///
/// The thread is in Guile mode.
pub unsafe fn install(script: &mut Script) {
    STACK_START.set(stack_position());
    // SAFETY: the name is static, and the function takes two arguments.
    unsafe { (guile().scm_c_define_gsubr)(c"%atomlane".as_ptr(), 2, 0, 0, primitive as *const _) };
    script.set_procedures(call_back);
}

#[inline(never)]
fn stack_position() -> usize {
    let here = 0u8;
    std::ptr::from_ref(std::hint::black_box(&here)).addr()
}

/// `(%atomlane which args)`. A number picks a procedure or else a type, and a symbol asks for a service.
extern "C" fn primitive(which: Scm, args: Scm) -> Scm {
    let run = || {
        let args = &mut Args::new(args);
        match which.as_integer().and_then(|index| usize::try_from(index).ok()) {
            Some(index) => call(index, args),
            None => serve(&which.as_name().unwrap_or_default(), args),
        }
    };
    let outcome = catch_unwind(AssertUnwindSafe(run));
    let fault = |_| Err(Error::Invalid("atomlane met a fault of its own".to_owned()).into());
    outcome.unwrap_or_else(fault).unwrap_or_else(Scm::from)
}

fn call(index: usize, args: &mut Args) -> Outcome {
    session::take_untold()?;
    let result = session::with_space(|space| match index.checked_sub(PROCEDURES.len()) {
        None => PROCEDURES[index].1(space, args),
        Some(row) => construct(space, type_at(row), args),
    })??;
    args.end().map(|()| result)
}

fn type_at(row: usize) -> NamedType {
    TYPES.with_borrow_mut(|types| {
        if row >= types.len() {
            *types = NamedType::all();
        }
        types[row]
    })
}

fn serve(service: &str, args: &mut Args) -> Outcome {
    match service {
        "start" => {
            // SAFETY: `boundary.scm` asks once, and keeps both in its module.
            unsafe { object::define_type(args.any()?) };
            MAILBOX.set(args.any()?);
            return Ok(Scm::list(PROCEDURES.iter().map(|(name, _)| Scm::symbol(name))));
        }
        "finaliser" => return Ok((guile().scm_run_finalizers as usize).into()),
        "types" => return Ok(types_from(args.index()?)),
        "command-line" => return Ok(Scm::list(session::command_line().iter().map(String::as_str))),
        "take-interrupt" => return Ok(interrupt::take().into()),
        "catch-interrupts" => interrupt::install(),
        "at-prompt" => interrupt::set_at_prompt(args.flag()?),
        "place" => session::set_place(args.index()? as u64, args.index()? as u64),
        _ => unreachable!("the Scheme of this crate asks for no other"),
    }
    Ok(Scm::UNSPECIFIED)
}

/// For each type from a row on: its number for the primitive, its two names, and whether making one
/// may execute a form.
fn types_from(first: usize) -> Scm {
    let all = NamedType::all().into_iter().enumerate().skip(first);
    Scm::list(all.map(|(row, known)| {
        let [long, short] = [known.name, known.short_name].map(Scm::symbol);
        let acts = known.atom_type.is_some_and(|own| Role::of(own).may_act());
        Scm::list([(PROCEDURES.len() + row).into(), long, short, acts.into()])
    }))
}

/// Calls a function of Guile's with no Rust frame between it and a catch of all that it throws.
///
/// # Safety
///
/// The function takes `argument` alone, and gives a Scheme value.
pub unsafe fn behind_barrier(function: *const c_void, argument: *const c_void) -> Option<Scm> {
    // SAFETY: the caller's promise.
    let result = unsafe { (guile().scm_c_with_continuation_barrier)(function, argument) };
    (!result.0.is_null()).then_some(result)
}

/// Calls the procedure that a grounded node names.
fn call_back(script: &mut Script, name: &str, args: &[Datum]) -> Result<Datum> {
    // This also refuses any other stack that a deep recursion has moved to.
    if STACK_START.get().wrapping_sub(stack_position()) > MOST_NESTED_BYTES {
        let what = format!("in `{name}`, the stack in bytes of nested calls into Scheme");
        return Err(Error::limit(what, MOST_NESTED_BYTES));
    }
    if NESTED_CALLS.get() == MOST_NESTED_CALLS {
        let what = format!("in `{name}`, the nesting depth of calls into Scheme");
        return Err(Error::limit(what, MOST_NESTED_CALLS));
    }
    let mailbox = MAILBOX.get();
    let (_, thunk) = mailbox.as_pair().expect("only Scheme executes forms, and it has started");
    let request = Scm::symbol(name).cons(Scm::list(args.iter().cloned()));
    NESTED_CALLS.set(NESTED_CALLS.get() + 1);
    // SAFETY: the mailbox is a pair, and `scm_call_0` takes a thunk.
    let reply = session::lend(script, || unsafe {
        (guile().scm_set_car_x)(mailbox, request);
        behind_barrier(guile().scm_call_0 as *const _, thunk.0)
    });
    NESTED_CALLS.set(NESTED_CALLS.get() - 1);
    match reply.map(|reply| (reply.as_pair(), reply.as_string())) {
        Some((Some((result, _)), _)) => Ok(match result.as_bool() {
            Some(truth) => Value::Bool(vec![truth]).into(),
            None => result.as_datum().unwrap_or_else(|| Value::Void.into()),
        }),
        Some((_, Some(exception))) => Err(Error::Invalid(exception)),
        Some(_) => Err(Error::Cancelled),
        None => Err(Error::Invalid(format!("the call of `{name}` failed"))),
    }
}
