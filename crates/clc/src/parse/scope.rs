//! What names mean, block by block.

use atomlane_core::Scalar;
use hashbrown::HashMap;

use super::Type;
use super::lower::Variable;

#[derive(Clone, Copy)]
pub(crate) enum Symbol<'a> {
    Typedef(Type<'a>),
    /// An enumerator, or a constant whose value is known.
    Constant(Scalar, i128),
    Variable(Variable<'a>),
    /// By its index among the output's functions.
    Function(usize),
    /// A variable that cannot be translated, by the index of the reason.
    Refused(usize),
}

/// Nested scopes, in which a look-up costs the same at any depth.
pub(crate) struct Scopes<'a, T> {
    /// Each name's meaning, and the depth of the scope that gave it.
    visible: HashMap<&'a str, (usize, T)>,
    /// For each inner scope, the names that it declares and what they hide.
    hidden: Vec<Vec<Hidden<'a, T>>>,
}

type Hidden<'a, T> = (&'a str, Option<(usize, T)>);

impl<T> Default for Scopes<'_, T> {
    fn default() -> Self {
        Self { visible: HashMap::new(), hidden: Vec::new() }
    }
}

impl<'a, T: Copy> Scopes<'a, T> {
    pub fn open(&mut self) {
        self.hidden.push(Vec::new());
    }

    pub fn close(&mut self) {
        for (name, before) in self.hidden.pop().into_iter().flatten().rev() {
            match before {
                Some(before) => self.visible.insert(name, before),
                None => self.visible.remove(name),
            };
        }
    }

    pub fn get(&self, name: &str) -> Option<T> {
        self.visible.get(name).map(|&(_, meaning)| meaning)
    }

    /// What `name` means, if the innermost scope declares it.
    pub fn get_here(&self, name: &str) -> Option<T> {
        self.visible.get(name).filter(|(depth, _)| *depth == self.hidden.len()).map(|found| found.1)
    }

    pub fn insert(&mut self, name: &'a str, meaning: T) {
        let before = self.visible.insert(name, (self.hidden.len(), meaning));
        if let Some(innermost) = self.hidden.last_mut() {
            innermost.push((name, before));
        }
    }
}
