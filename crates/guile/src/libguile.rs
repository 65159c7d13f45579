//! Finding libguile, and the functions of it that are used.

use std::ffi::{OsString, c_char, c_int, c_void};
use std::sync::OnceLock;

use atomlane_core::{Error, Result};
use libloading::Library;

use crate::scm::Scm;

const NAMES: &[&str] = if cfg!(target_os = "macos") {
    &["libguile-3.0.1.dylib", "/opt/homebrew/lib/libguile-3.0.1.dylib"]
} else if cfg!(windows) {
    &["libguile-3.0-1.dll"]
} else {
    &["libguile-3.0.so.1"]
};

macro_rules! functions {
    ($($name:ident($($param:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Libguile {
            pub library: Library,
            $(pub $name: unsafe extern "C" fn($($param),*) $(-> $result)?,)*
        }

        impl Libguile {
            /// # Safety
            ///
            /// The library is Guile 3.
            unsafe fn bind(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: these are the types in Guile's headers.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* library }) }
            }
        }
    };
}

functions! {
    scm_init_guile();
    scm_c_with_continuation_barrier(*const c_void, *const c_void) -> Scm;
    scm_c_eval_string(*const c_char) -> Scm;
    scm_call_0(Scm) -> Scm;
    scm_c_define_gsubr(*const c_char, c_int, c_int, c_int, *const c_void) -> Scm;
    scm_set_automatic_finalization_enabled(c_int) -> c_int;
    scm_run_finalizers() -> c_int;
    scm_gc_register_allocation(usize);
    scm_gc_malloc_pointerless(usize, *const c_char) -> *mut c_void;

    scm_cons(Scm, Scm) -> Scm;
    scm_is_pair(Scm) -> c_int;
    scm_car(Scm) -> Scm;
    scm_cdr(Scm) -> Scm;
    scm_set_car_x(Scm, Scm) -> Scm;
    scm_ilength(Scm) -> std::ffi::c_long;
    scm_make_variable(Scm) -> Scm;

    scm_is_real(Scm) -> c_int;
    scm_to_double(Scm) -> f64;
    scm_from_double(f64) -> Scm;
    scm_is_signed_integer(Scm, i64, i64) -> c_int;
    scm_to_int64(Scm) -> i64;
    scm_from_uint64(u64) -> Scm;

    scm_is_string(Scm) -> c_int;
    scm_to_utf8_stringn(Scm, *mut usize) -> *mut c_char;
    scm_from_utf8_stringn(*const c_char, usize) -> Scm;
    scm_symbol_p(Scm) -> Scm;
    scm_symbol_to_string(Scm) -> Scm;
    scm_string_to_symbol(Scm) -> Scm;

    scm_struct_p(Scm) -> Scm;
    scm_struct_vtable(Scm) -> Scm;
    scm_struct_ref(Scm, Scm) -> Scm;
    scm_c_make_structv(Scm, usize, usize, *const Scm) -> Scm;
    scm_make_smob_type(*const c_char, usize) -> usize;
    scm_set_smob_free(usize, unsafe extern "C" fn(Scm) -> usize);
    scm_set_smob_equalp(usize, unsafe extern "C" fn(Scm, Scm) -> Scm);
    scm_new_smob(usize, *mut c_void) -> Scm;
}

static LIBGUILE: OnceLock<Libguile> = OnceLock::new();

pub fn guile() -> &'static Libguile {
    LIBGUILE.get().expect("the library is loaded before Guile starts")
}

pub fn load() -> Result<()> {
    let chosen = std::env::var_os("ATOMLANE_LIBGUILE").filter(|path| !path.is_empty());
    let names = chosen.map_or_else(|| NAMES.iter().map(OsString::from).collect(), |one| vec![one]);
    let mut causes = Vec::new();
    for name in names {
        // SAFETY: only Guile 3 has these names, and the user vouches for a library of their choice.
        match unsafe { Library::new(&name).and_then(|library| Libguile::bind(library)) } {
            Ok(loaded) => {
                LIBGUILE.get_or_init(|| loaded);
                return Ok(());
            }
            Err(error) => causes.push(
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string),
            ),
        }
    }
    Err(Error::Unsupported(format!(
        "Guile 3 is needed to run Scheme: install the package guile-3.0-libs (Debian, Ubuntu), \
         guile30 (Fedora) or guile, or set ATOMLANE_LIBGUILE to its library ({})",
        causes.join("; ")
    )))
}
