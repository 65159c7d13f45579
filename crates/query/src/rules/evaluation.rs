//! Semi-naive evaluation of one stratum.
//!
//! The first round joins all rows, or for a rule that has run before, those added since. Each later
//! round joins only the rows that the one before derived. If every recursive clause can be
//! [fed](super::feed) with rows, atoms are made once, at the end. Otherwise each round makes its own.

use std::collections::BTreeMap;

use atomlane_core::columns::{Column, NONE};
use atomlane_core::relations::RowSet;
use atomlane_core::{AtomType, Result, Transaction};

use super::Rule;
use super::body::{Body, Context, Literal};
use super::derivation::Derivation;
use super::feed::{Feed, Route};
use super::progress::Watch;
use super::settings::Written;
use super::strata::{Stratum, built_variables, is_guard};
use super::unify::{Template, Templates};
use crate::Rows;
use crate::formula::{Branch, Clause, Formula, Tree, Var, members};
use crate::plan::{Planner, Terms};

/// A rule in one run.
pub struct Member<'r> {
    rule: &'r Rule,
    terms: Terms,
    /// The table's end when the rule last had nothing to add, or 0 if it must start afresh.
    from: u32,
    /// Whether it has never run. Otherwise it lists nothing, and must not undo changes to values.
    is_new: bool,
}

pub struct Evaluation<'a, 't, 'r, 'w> {
    table: &'a mut Transaction<'t>,
    members: Vec<Member<'r>>,
    derivations: Vec<Derivation<'r>>,
    bodies: Vec<Body>,
    feeds: Vec<Feed>,
    is_recursive: bool,
    reads_own_values: bool,
    /// Whether its rows wait for the end to become atoms.
    is_deferred: bool,
    /// The derived rows that are not atoms yet.
    waiting: usize,
    written: &'a mut Written<'r>,
    watch: &'a mut Watch<'w>,
}

impl<'r> Member<'r> {
    pub fn new(rule: &'r Rule, table: &mut Transaction, from: u32, is_new: bool) -> Result<Self> {
        Ok(Self { rule, terms: rule.query.terms(table)?, from, is_new })
    }
}

impl<'a, 't, 'r, 'w> Evaluation<'a, 't, 'r, 'w> {
    pub fn new(
        table: &'a mut Transaction<'t>,
        stratum: &Stratum,
        members: Vec<Member<'r>>,
        written: &'a mut Written<'r>,
        watch: &'a mut Watch<'w>,
    ) -> Result<Self> {
        let (derivations, bodies, feeds) = Default::default();
        let Stratum { is_recursive, reads_own_values, .. } = *stratum;
        let (is_deferred, waiting) = (false, 0);
        let mut new = Self {
            table,
            members,
            derivations,
            bodies,
            feeds,
            is_recursive,
            reads_own_values,
            is_deferred,
            waiting,
            written,
            watch,
        };
        for member in 0..new.members.len() {
            let rule = new.members[member].rule;
            rule.query
                .branches
                .iter()
                .try_for_each(|branch| new.add_body(member, branch.clone()))?;
        }
        let is_flat = is_recursive && new.connect();
        // Rows that earlier runs derived are known only to the table.
        new.is_deferred =
            is_flat && !reads_own_values && new.members.iter().all(|member| member.from == 0);
        new.watch.nests = is_recursive && !is_flat;
        if !new.is_deferred {
            new.feeds.clear();
            new.bodies
                .iter_mut()
                .flat_map(|body| &mut body.literals)
                .for_each(|literal| literal.feed = None);
        }
        Ok(new)
    }

    fn add_body(&mut self, member: usize, mut branch: Branch) -> Result<()> {
        let (rule, bound) = (self.members[member].rule, branch.bound());
        if self.is_recursive && self.lacks_twins(member, &branch)? {
            return Ok(());
        }
        let guards = |filter: &Formula| {
            self.is_recursive && rule.rewrites.iter().any(|head| is_guard(filter, head, bound))
        };
        let is_guarded = branch.filters.iter().any(|filter| guards(filter));
        // A set of rows drops what the guard would.
        if rule.built().count() == 1 {
            branch.filters.retain(|filter| !guards(filter));
        }
        let wanted = rule.built().fold(0, |vars, tree| vars | tree.vars()) & bound;
        let is_same = |own: &Derivation| {
            (own.member, own.wanted(), own.is_guarded) == (member, wanted, is_guarded)
        };
        let known = self.derivations.iter().rposition(is_same);
        let derivation = known.unwrap_or_else(|| {
            let vars = members(wanted).collect();
            self.derivations.push(Derivation::new(
                self.table.columns(),
                rule,
                member,
                vars,
                is_guarded,
            ));
            self.derivations.len() - 1
        });
        let literals = branch.clauses.iter().map(|_| Literal::default()).collect();
        self.bodies.push(Body { derivation, branch, literals, is_volatile: false });
        Ok(())
    }

    /// Whether a branch needs two spellings of zero, which the table lacks and the rules cannot add.
    fn lacks_twins(&mut self, member: usize, branch: &Branch) -> Result<bool> {
        let Some(Clause { tree: Tree::Twin(of), root: Some(root) }) = branch.clauses.last() else {
            return Ok(false);
        };
        let mut made = Vec::new();
        for Member { rule, .. } in &self.members {
            rule.built()
                .for_each(|tree| Template::products(tree, rule.query.variables(), &mut made));
        }
        let number = Template::Hole(None, Some(vec![AtomType::NUMBER]));
        Ok(!made.iter().any(|(product, _)| product.unifies(&number))
            && Planner::new(self.table, &self.members[member].terms).twins(*root, of)?.is_none())
    }

    /// Finds what the stratum's atoms can reach, and tells whether their rows can be fed to all of it.
    fn connect(&mut self) -> bool {
        let mut made = Vec::new();
        for (at, Derivation { rule, .. }) in self.derivations.iter().enumerate() {
            let (variables, mut own) = (built_variables(rule), Vec::new());
            rule.built().for_each(|tree| Template::products(tree, &variables, &mut own));
            made.extend(own.into_iter().map(|(template, tree)| (template, tree, at)));
        }
        let templates = Templates::new(made.iter().map(|(template, ..)| template));
        let (on, mut is_flat, mut feeds) = (self.table.columns(), true, BTreeMap::new());
        for body in &mut self.bodies {
            let member = self.derivations[body.derivation].member;
            let Member { rule, terms, .. } = &self.members[member];
            let reaching = |tree: &Tree| {
                templates.unifying(&Template::of(tree, &rule.query.lowering.variables))
            };
            body.is_volatile =
                matches!(body.branch.clauses.last(), Some(Clause { tree: Tree::Twin(_), .. }))
                    || body.branch.looked_up_by_filters().any(|tree| !reaching(tree).is_empty());
            is_flat &= !body.is_volatile;

            for (clause, literal) in body.branch.clauses.iter().zip(&mut body.literals) {
                let makers = reaching(&clause.tree);
                literal.is_recursive = !makers.is_empty();
                if !literal.is_recursive || !is_flat {
                    continue;
                }
                let (_, vars) = terms.relation(clause);
                let domains = Vec::from_iter(vars.iter().map(|var| terms.domains[*var].clone()));
                let routes = makers.into_iter().map(|at| {
                    let (_, tree, derivation) = made[at];
                    Route::all(clause, &vars, (derivation, &self.derivations[derivation]), tree?)
                });
                let Some(routes) = routes.collect::<Option<Vec<_>>>().filter(|_| !vars.is_empty())
                else {
                    is_flat = false;
                    continue;
                };
                literal.feed = Some(
                    *feeds.entry((renumbered(&clause.tree, &vars), domains)).or_insert_with(|| {
                        let routes = routes.into_iter().flatten().collect();
                        self.feeds.push(Feed::new(on, clause, member, routes, &self.derivations));
                        self.feeds.len() - 1
                    }),
                );
            }
            let fed = Vec::from_iter(body.literals.iter().filter_map(|literal| literal.feed));
            fed.iter()
                .filter(|_| fed.len() > 1)
                .for_each(|feed| self.feeds[*feed].history = Some(Vec::new()));
        }
        is_flat
    }

    pub fn run(&mut self) -> Result<()> {
        self.watch.rounds += 1;
        for body in 0..self.bodies.len() {
            match self.members[self.derivations[self.bodies[body].derivation].member].from {
                0 => self.join(body, None)?,
                _ if self.bodies[body].needs_whole_join() => self.join(body, None)?,
                from => self.join_since(body, from, false)?,
            }
        }
        if self.is_deferred { self.run_on_rows() } else { self.run_on_atoms() }
    }

    fn run_on_rows(&mut self) -> Result<()> {
        loop {
            let new = self.take_new_rows()?;
            for feed in &mut self.feeds {
                feed.take(self.table, &self.members[feed.member].terms, &self.derivations, &new)?;
            }
            if new.into_iter().all(|rows| rows.is_none()) {
                break;
            }
            self.watch.rounds += 1;
            for body in 0..self.bodies.len() {
                for at in 0..self.bodies[body].literals.len() {
                    let feed = self.bodies[body].literals[at].feed;
                    if let Some(rows) = feed.and_then(|feed| self.feeds[feed].delta.clone()) {
                        self.join(body, Some((at, rows)))?;
                    }
                }
            }
        }
        (self.bodies, self.feeds) = Default::default();
        // Only the links that come before others of their type need hashing, so the most come last.
        let mut order = Vec::from_iter(
            (0..self.derivations.len()).filter(|&at| self.derivations[at].taken > 0),
        );
        order.sort_by_key(|&at| self.derivations[at].taken);
        for at in order {
            let rows = std::mem::replace(
                &mut self.derivations[at].rows,
                RowSet::new(self.table.columns(), 1),
            );
            self.build(at, rows.into_rows()?)?;
        }
        Ok(())
    }

    fn run_on_atoms(&mut self) -> Result<()> {
        loop {
            let (start, sets) = (self.table.end(), self.written.sets);
            for (at, rows) in self.take_new_rows()?.into_iter().enumerate() {
                rows.map_or(Ok(()), |rows| self.build(at, rows))?;
            }
            // A value can let a row of old atoms pass.
            let has_new_values = self.reads_own_values && self.written.sets > sets;
            if !self.is_recursive || self.table.end() == start && !has_new_values {
                return Ok(());
            }
            self.watch.look_at_depth(self.table)?;
            self.watch.rounds += 1;
            self.find_constants(|missing| missing.is_link())?;
            for body in 0..self.bodies.len() {
                if has_new_values {
                    self.bodies[body]
                        .literals
                        .iter_mut()
                        .for_each(|literal| literal.planned = Default::default());
                }
                match has_new_values || self.bodies[body].is_volatile {
                    true => self.join(body, None)?,
                    false => self.join_since(body, start, true)?,
                }
            }
        }
    }

    /// The rows that each derivation has gained, if any. Their rules' constants are stored first.
    fn take_new_rows(&mut self) -> Result<Vec<Option<Vec<Column>>>> {
        let (mut new, mut has_constants) = (Vec::new(), false);
        for derivation in &mut self.derivations {
            let taken = std::mem::replace(&mut derivation.taken, derivation.rows.len());
            let has_gained = derivation.taken > taken;
            has_constants |= has_gained && derivation.introduce(self.table)?;
            new.push(has_gained.then(|| derivation.rows.rows_from(taken)).transpose()?);
        }
        if has_constants && self.is_recursive {
            self.find_constants(|_| true)?;
            // A plan also holds the numbers that `NumberNode`s are named by.
            let filtered = self.bodies.iter_mut().filter(|body| !body.branch.filters.is_empty());
            filtered
                .flat_map(|body| &mut body.literals)
                .for_each(|literal| literal.planned = Default::default());
        }
        Ok(new)
    }

    /// Looks again for the missing constants of some types, and drops the plans that they change.
    fn find_constants(&mut self, may_have_come: impl Fn(AtomType) -> bool) -> Result<()> {
        for (at, member) in self.members.iter_mut().enumerate() {
            if !member.terms.missing().any(|atom| may_have_come(atom.atom_type())) {
                continue;
            }
            let terms = member.rule.query.terms(self.table)?;
            if std::mem::replace(&mut member.terms, terms) != member.terms {
                let own = self
                    .bodies
                    .iter_mut()
                    .filter(|body| self.derivations[body.derivation].member == at);
                own.flat_map(|body| &mut body.literals)
                    .for_each(|literal| literal.planned = Default::default());
            }
        }
        Ok(())
    }

    /// Joins the rows that have an atom from `from` on.
    fn join_since(&mut self, body: usize, from: u32, only_recursive: bool) -> Result<()> {
        for at in 0..self.bodies[body].literals.len() {
            let Body { derivation, branch, literals, .. } = &self.bodies[body];
            let (terms, clause) =
                (&self.members[self.derivations[*derivation].member].terms, &branch.clauses[at]);
            match clause.constant() {
                Some(atom) if (from..NONE).contains(&terms.id_of(atom)) => {
                    return self.join(body, None);
                }
                None if literals[at].is_recursive || !only_recursive => {
                    let rows = self.table.rows_since(&terms.relation(clause).0, from)?;
                    if !rows[0].is_empty() {
                        self.join(body, Some((at, rows)))?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Joins a body's clauses, with only some new rows for one of them if those are given.
    fn join(&mut self, body: usize, new: Option<(usize, Vec<Column>)>) -> Result<()> {
        let body = &mut self.bodies[body];
        let into = &mut self.derivations[body.derivation];
        let (end, before, are_distinct) =
            (self.table.end(), into.rows.len(), into.has_distinct_rewrites());
        let mut watch = |rows: &RowSet| {
            self.watch.look(
                end,
                self.waiting + rows.len() - before,
                if are_distinct { rows.len() } else { 0 },
            )
        };
        let terms = &self.members[into.member].terms;
        let context =
            Context { table: self.table, terms, feeds: &mut self.feeds, into, watch: &mut watch };
        match new {
            Some((at, rows)) => body.join_new(at, rows, context)?,
            None => body.join_all(context)?,
        }
        self.waiting += self.derivations[body.derivation].rows.len() - before;
        Ok(())
    }

    fn build(&mut self, at: usize, rows: Vec<Column>) -> Result<()> {
        let derivation = &mut self.derivations[at];
        let is_new = self.members[derivation.member].is_new;
        self.waiting -= rows[0].len();
        let rewrites = derivation.build(self.table, rows, self.written)?;
        derivation.rewrites.extend((is_new && !derivation.is_guarded).then_some(rewrites));
        self.watch.look(self.table.end(), self.waiting, 0)
    }

    /// The distinct rewrites that a new rule has in the finished table.
    pub fn rewrites_of(&self, member: usize) -> Result<Rows> {
        let on = self.table.columns();
        let own = Vec::from_iter(self.derivations.iter().filter(|own| own.member == member));
        let lots = Vec::from_iter(own.iter().flat_map(|own| own.rewrites.iter().cloned()));
        let rewrites = on.stack(&lots, self.members[member].rule.rewrites.len())?;
        let rewrites = match own[..] {
            [only] if only.has_distinct_rewrites() => rewrites,
            _ => on.distinct_rows(rewrites)?,
        };
        Rows::new(rewrites[0].len(), &rewrites)
    }
}

/// A tree with each variable numbered by its position among some.
fn renumbered(tree: &Tree, vars: &[Var]) -> Tree {
    match tree {
        Tree::Variable(var) => {
            Tree::Variable(vars.iter().position(|own| own == var).unwrap_or(*var))
        }
        Tree::Link(link, children) => {
            Tree::Link(*link, children.iter().map(|child| renumbered(child, vars)).collect())
        }
        other => other.clone(),
    }
}
