//! Scheme's values, through calls that cannot throw.
//!
//! Only code that Guile has called comes here, so its thread is in Guile mode. The collector sees
//! stacks and not Rust's heap, so a new `Scm` must never be kept only in a `Vec` or a `Box`.

use std::ffi::c_void;

use crate::libguile::guile;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Scm(pub *mut c_void);

unsafe extern "C" {
    fn free(memory: *mut c_void);
}

impl Scm {
    pub const FALSE: Self = Self::flag(0);
    pub const EMPTY: Self = Self::flag(3);
    pub const TRUE: Self = Self::flag(4);
    pub const UNSPECIFIED: Self = Self::flag(8);

    /// As `SCM_MAKIFLAG` in `scm.h`.
    const fn flag(number: usize) -> Self {
        Self(std::ptr::without_provenance_mut(number << 8 | 4))
    }

    pub fn cons(self, rest: Self) -> Self {
        // SAFETY: a pair holds anything.
        unsafe { (guile().scm_cons)(self, rest) }
    }

    /// Each item is converted only once those after it are in the list.
    pub fn list<T: Into<Self>>(
        items: impl IntoIterator<Item = T, IntoIter: DoubleEndedIterator>,
    ) -> Self {
        items.into_iter().rev().fold(Self::EMPTY, |rest, item| item.into().cons(rest))
    }

    pub fn symbol(name: &str) -> Self {
        // SAFETY: it is given a string.
        unsafe { (guile().scm_string_to_symbol)(name.into()) }
    }

    pub fn in_variable(self) -> Self {
        // SAFETY: a variable holds anything.
        unsafe { (guile().scm_make_variable)(self) }
    }

    pub fn as_pair(self) -> Option<(Self, Self)> {
        let guile = guile();
        // SAFETY: only a pair is taken apart.
        unsafe {
            ((guile.scm_is_pair)(self) != 0).then(|| ((guile.scm_car)(self), (guile.scm_cdr)(self)))
        }
    }

    /// Its items, unless it is no list or never ends.
    pub fn as_list(self) -> Option<impl Iterator<Item = Self>> {
        // SAFETY: it takes anything, and gives -1 for what is no proper list.
        let len = usize::try_from(unsafe { (guile().scm_ilength)(self) }).ok()?;
        let pairs = std::iter::successors(self.as_pair(), |(_, rest)| rest.as_pair());
        Some(pairs.map(|(item, _)| item).take(len))
    }

    pub fn as_bool(self) -> Option<bool> {
        (self == Self::TRUE || self == Self::FALSE).then_some(self == Self::TRUE)
    }

    pub fn as_real(self) -> Option<f64> {
        // SAFETY: only a real number is converted.
        unsafe { ((guile().scm_is_real)(self) != 0).then(|| (guile().scm_to_double)(self)) }
    }

    pub fn as_integer(self) -> Option<i64> {
        // SAFETY: only an exact integer that fits is converted.
        unsafe {
            let fits = (guile().scm_is_signed_integer)(self, i64::MIN, i64::MAX) != 0;
            fits.then(|| (guile().scm_to_int64)(self))
        }
    }

    pub fn as_string(self) -> Option<String> {
        // SAFETY: only a string is converted. That gives so many bytes from `malloc`, now ours.
        unsafe {
            if (guile().scm_is_string)(self) == 0 {
                return None;
            }
            let mut len = 0;
            let bytes = (guile().scm_to_utf8_stringn)(self, &mut len);
            let text = if len == 0 { &[] } else { std::slice::from_raw_parts(bytes.cast(), len) };
            let text = String::from_utf8_lossy(text).into_owned();
            free(bytes.cast());
            Some(text)
        }
    }

    /// The text of a symbol or a string.
    pub fn as_name(self) -> Option<String> {
        // SAFETY: only a symbol is converted.
        unsafe {
            let is_symbol = (guile().scm_symbol_p)(self) == Self::TRUE;
            if is_symbol { (guile().scm_symbol_to_string)(self) } else { self }.as_string()
        }
    }
}

impl From<bool> for Scm {
    fn from(truth: bool) -> Self {
        if truth { Self::TRUE } else { Self::FALSE }
    }
}

impl From<f64> for Scm {
    fn from(number: f64) -> Self {
        // SAFETY: it takes any float.
        unsafe { (guile().scm_from_double)(number) }
    }
}

impl From<usize> for Scm {
    fn from(count: usize) -> Self {
        // SAFETY: it takes any integer.
        unsafe { (guile().scm_from_uint64)(count as u64) }
    }
}

impl From<&str> for Scm {
    fn from(text: &str) -> Self {
        // SAFETY: the bytes are valid UTF-8, and are copied.
        unsafe { (guile().scm_from_utf8_stringn)(text.as_ptr().cast(), text.len()) }
    }
}

/// Nothing is `#f`.
impl<T: Into<Self>> From<Option<T>> for Scm {
    fn from(found: Option<T>) -> Self {
        found.map_or(Self::FALSE, Into::into)
    }
}
