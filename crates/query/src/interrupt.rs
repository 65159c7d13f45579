//! Stopping a query from outside, as Ctrl-C does.

use std::cell::RefCell;
use std::rc::Rc;

use atomlane_core::{Error, Result};

type Test = Rc<dyn Fn() -> bool>;

thread_local! {
    static SHOULD_STOP: RefCell<Option<Test>> = const { RefCell::new(None) };
}

/// Runs `work`. The queries, rules and scripts that it runs on this thread ask `should_stop` between
/// their steps, and fail with [`Error::Cancelled`] if it says so.
///
/// It is asked often, and perhaps while a table is locked, so it should only read a flag or a clock.
pub fn interruptible<T>(should_stop: impl Fn() -> bool + 'static, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Test>);
    impl Drop for Restore {
        fn drop(&mut self) {
            SHOULD_STOP.set(self.0.take());
        }
    }
    let _outer = Restore(SHOULD_STOP.replace(Some(Rc::new(should_stop))));
    work()
}

/// Fails with [`Error::Cancelled`] if the innermost [`interruptible`] on this thread says to stop.
pub fn check_interrupt() -> Result<()> {
    match SHOULD_STOP.with_borrow(Clone::clone) {
        Some(should_stop) if should_stop() => Err(Error::Cancelled),
        _ => Ok(()),
    }
}
