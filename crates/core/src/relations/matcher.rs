//! Matching an outline against many atoms at once.
//!
//! Rows go down the outline together. Where a link can match in several ways, each way takes the rows
//! that suit it, and the ways are stacked again. So an unordered link of n children takes n^2 steps
//! and not n!, and a child that fits no part ends a way at once.

use std::ops::Range;

use super::reader::Reader;
use super::scope_pattern::closed;
use super::shape::{Domain, Outline};
use crate::atoms::backend::Record;
use crate::atoms::sequences::by_arity;
use crate::columns::{Column, Comparison, NONE};
use crate::scopes::with_stack;
use crate::{AtomType, Columns, Error, Result};

/// The most ways in which one link does match, on average, for the children that are placed so far.
pub const MAX_ARRANGEMENTS: usize = 1 << 22;

/// The most ways in which one clause's globs are tried to divide links, over all their arities.
pub const MAX_SPLITS: usize = 1 << 18;

/// The most children that those ways give to globs, beyond one way for each arity.
pub const MAX_SPLIT_CHILDREN: usize = 1 << 24;

pub(super) struct Matcher<'m, 'r> {
    table: &'m mut Reader<'r>,
    on: &'r Columns,
    domains: &'m [Domain],
    wanted: &'m [Option<Column>],
    splits: usize,
    /// The children that globs may still be given.
    room: usize,
}

/// Rows that match so far. There is at least one.
#[derive(Clone)]
struct Partial {
    len: usize,
    columns: Vec<Option<Column>>,
    /// The atoms that are left to match, the next last.
    open: Vec<Column>,
}

/// What is left of some rows.
type Left = Result<Option<Partial>>;

/// Gives up on a way that has no rows left.
macro_rules! left {
    ($rows:expr) => {
        match $rows? {
            Some(rows) => rows,
            None => return Ok(None),
        }
    };
}

/// The fewest and the most children that some outlines match.
fn arity_range(outlines: &[Outline]) -> (u32, u32) {
    outlines.iter().fold((0, 0), |(fewest, all): (u32, u32), outline| match outline {
        Outline::Glob { least, most, .. } => {
            (fewest.saturating_add(*least), all.saturating_add(*most))
        }
        _ => (fewest.saturating_add(1), all.saturating_add(1)),
    })
}

impl Partial {
    fn top(&self) -> &Column {
        self.open.last().expect("each outline is given its atoms")
    }

    fn pop(mut self) -> Self {
        self.open.pop();
        self
    }

    fn all_columns(&mut self) -> impl Iterator<Item = &mut Column> {
        self.columns.iter_mut().flatten().chain(&mut self.open)
    }

    /// With no positions it keeps all.
    fn keep(mut self, on: &Columns, positions: Option<Column>) -> Left {
        let Some(positions) = positions else { return Ok(Some(self)) };
        if positions.is_empty() {
            return Ok(None);
        }
        for column in self.all_columns() {
            *column = on.gather(column, &positions)?;
        }
        Ok(Some(Self { len: positions.len(), ..self }))
    }

    /// Some ways that have come equally far, one below another.
    fn stacked(on: &Columns, mut ways: Vec<Self>) -> Left {
        let len = ways.iter().map(|way| way.len).sum();
        let columns = |way: &mut Self| Vec::from_iter(way.all_columns().map(|own| own.clone()));
        let tables = Vec::from_iter(ways.iter_mut().map(columns));
        let Some(mut all) = ways.pop() else { return Ok(None) };
        for (column, stacked) in all.all_columns().zip(on.stack(&tables, tables[0].len())?) {
            *column = stacked;
        }
        Ok(Some(Self { len, ..all }))
    }

    fn distinct(mut self, on: &Columns) -> Result<Self> {
        let rows = on.distinct_rows(self.all_columns().map(|own| own.clone()).collect())?;
        self.len = rows.first().map_or(1, |first| first.len());
        self.all_columns().zip(rows).for_each(|(column, distinct)| *column = distinct);
        Ok(self)
    }
}

impl<'m, 'r> Matcher<'m, 'r> {
    pub fn new(
        table: &'m mut Reader<'r>,
        domains: &'m [Domain],
        wanted: &'m [Option<Column>],
    ) -> Self {
        Self { on: table.columns, table, domains, wanted, splits: 0, room: MAX_SPLIT_CHILDREN }
    }

    /// The columns of the ways in which some atoms match all of some outlines.
    pub fn rows<'o>(
        mut self,
        outlines: impl Iterator<Item = &'o Outline>,
        atoms: &Column,
    ) -> Result<Vec<Column>> {
        let (outlines, width) = (Vec::from_iter(outlines), self.domains.len());
        let open = vec![atoms.clone(); outlines.len()];
        let start = Partial { len: atoms.len(), columns: vec![None; width], open };
        match if atoms.is_empty() { None } else { self.in_turn(start, outlines)? } {
            Some(rows) => Ok(rows.columns.into_iter().flatten().collect()),
            None => self.on.stack(&[], width),
        }
    }

    fn in_turn<'o>(
        &mut self,
        mut rows: Partial,
        outlines: impl IntoIterator<Item = &'o Outline>,
    ) -> Left {
        for outline in outlines {
            rows = left!(with_stack(|| self.next(rows, outline)));
        }
        Ok(Some(rows))
    }

    /// Matches the next atoms with an outline.
    fn next(&mut self, rows: Partial, outline: &Outline) -> Left {
        let (on, atoms) = (self.on, rows.top().clone());
        match outline {
            Outline::Fixed(id) => rows.pop().keep(on, on.filter(&atoms, Comparison::Equal, *id)?),
            Outline::Column(column) if rows.columns[*column].is_some() => self.bind(rows, *column),
            Outline::Column(column) => {
                let rows = left!(self.admit(rows, 0, &self.domains[*column]));
                self.bind(rows, *column)
            }
            Outline::Any(domain) => Ok(self.admit(rows, 0, domain)?.map(Partial::pop)),
            Outline::Scope(pattern, outlines) => {
                let (positions, values) = pattern.rows(self.table, &atoms)?;
                let mut rows = left!(rows.pop().keep(on, Some(positions)));
                rows.open.extend(values.into_iter().rev());
                self.in_turn(rows, outlines)
            }
            // A `State` with variables is a pattern, and the state of nothing.
            Outline::Link { head, is_unordered, children }
                if *head == Record::head_for(AtomType::STATE) =>
            {
                let mut twice = rows;
                twice.open.push(atoms);
                let rows = left!(self.link(twice, *head, *is_unordered, children));
                let kept = closed(self.table, rows.top())?;
                rows.pop().keep(on, kept)
            }
            Outline::Link { head, is_unordered, children } => {
                self.link(rows, *head, *is_unordered, children)
            }
            Outline::Glob { .. } => unreachable!("a glob is matched with the link that holds it"),
        }
    }

    /// Keeps the rows whose atom, so far below the next, is in a domain.
    fn admit(&mut self, rows: Partial, below: usize, domain: &Domain) -> Left {
        let at = rows.open.len() - 1 - below;
        let kept = domain.of_its_types(self.table, &rows.open[at])?;
        let rows = left!(rows.keep(self.on, kept));
        let kept = domain.not_excluded(self.on, &rows.open[at])?;
        rows.keep(self.on, kept)
    }

    /// Gives a column the next ids, or compares them with those that it has.
    fn bind(&mut self, rows: Partial, column: usize) -> Left {
        let (on, ids, mut rows) = (self.on, rows.top().clone(), rows.pop());
        let kept = match (rows.columns[column].replace(ids.clone()), &self.wanted[column]) {
            (Some(earlier), _) => on.filter(&ids, Comparison::Equal, &earlier)?,
            (None, Some(wanted)) => {
                on.filter(&on.find(wanted, &ids)?, Comparison::Different, NONE)?
            }
            (None, None) => None,
        };
        rows.keep(on, kept)
    }

    fn link(&mut self, rows: Partial, head: u32, is_unordered: bool, parts: &[Outline]) -> Left {
        let (on, arity) = (self.on, parts.len() as u32);
        if parts.iter().any(|part| matches!(part, Outline::Glob { .. })) {
            return self.with_globs(rows, head, is_unordered, parts);
        }
        let is_found = |ids: &Column| on.filter(ids, Comparison::Different, NONE);
        // A wide link's columns are made only for the rows that are such links.
        let first = (arity > 2).then(|| self.table.backend.children(rows.top(), head, arity, 0..1));
        let kept = first.map(|first| is_found(&first?[0])).transpose()?.flatten();
        let rows = left!(rows.keep(on, kept));
        let mut children = self.table.backend.children(rows.top(), head, arity, 0..arity)?;
        let kept = if arity > 2 { None } else { is_found(&children[0])? };
        if !is_unordered {
            children.reverse();
        }
        let mut rows = rows.pop();
        rows.open.extend(children);
        let rows = left!(rows.keep(on, kept));
        if is_unordered {
            self.arrange(rows, parts, parts.len())
        } else {
            self.in_turn(rows, parts)
        }
    }

    /// Gives each outline its own one of the next so many atoms, which are in the order of their ids.
    fn arrange(&mut self, mut rows: Partial, outlines: &[Outline], children: usize) -> Left {
        let (on, most_rows) = (self.on, rows.len.saturating_mul(MAX_ARRANGEMENTS));
        for (placed, outline) in outlines.iter().enumerate() {
            let (rest, free) = (&outlines[placed..], children - placed);
            let places = match outline {
                _ if rest.len() == free && rest.iter().all(|other| other == outline) => 1,
                // Constants are in the order of their ids too, so the later ones lie after this one.
                Outline::Fixed(_) => {
                    free + 1 - rest.iter().filter(|own| matches!(own, Outline::Fixed(_))).count()
                }
                _ => free,
            };
            let (first, mut ways, mut len) = (rows.open.len() - free, Vec::new(), 0);
            for at in first..first + places {
                // Taking either of two equal children comes to the same.
                let differs = (at > first && free > 2)
                    .then(|| on.filter(&rows.open[at], Comparison::Different, &rows.open[at - 1]));
                let Some(mut own) = rows.clone().keep(on, differs.transpose()?.flatten())? else {
                    continue;
                };
                own.open[at..].rotate_left(1);
                let way = with_stack(|| self.next(own, outline))?;
                len += way.as_ref().map_or(0, |way| way.len);
                ways.extend(way);
            }
            if len > most_rows {
                let what = "the number of ways in which an unordered link matches";
                return Err(Error::limit(what, MAX_ARRANGEMENTS));
            }
            rows = left!(Partial::stacked(on, ways));
            if places > 1 && outline.parts().any(|part| matches!(part, Outline::Any(_))) {
                rows = rows.distinct(on)?;
            }
        }
        Ok(Some(rows))
    }

    fn with_globs(
        &mut self,
        rows: Partial,
        head: u32,
        is_unordered: bool,
        parts: &[Outline],
    ) -> Left {
        let ((least, most), mut ways) = (arity_range(parts), Vec::new());
        for (arity, positions) in by_arity(self.table.backend, self.on, rows.top(), head)? {
            if (least..=most).contains(&arity)
                && let Some(mut own) = rows.clone().keep(self.on, positions)?
            {
                if is_unordered {
                    let children = self.table.backend.children(own.top(), head, arity, 0..arity)?;
                    own = own.pop();
                    own.open.extend(children);
                    ways.extend(self.with_rest(own, parts, arity as usize)?);
                } else {
                    self.room += arity as usize;
                    self.split(own, Split { head, arity, place: 0, runs: &[] }, parts, &mut ways)?;
                }
            }
        }
        Partial::stacked(self.on, ways)
    }

    /// An unordered link's glob, which is its last part, takes the children that the others leave.
    fn with_rest(&mut self, rows: Partial, parts: &[Outline], children: usize) -> Left {
        let [others @ .., Outline::Glob { column, .. }] = parts else {
            unreachable!("globs are sorted last")
        };
        let rows = left!(self.arrange(rows, others, children));
        self.glob(rows, *column, children - others.len(), true)
    }

    /// Adds each way for some parts to match the rest of the links that are next.
    fn split(
        &mut self,
        mut rows: Partial,
        mut at: Split,
        parts: &[Outline],
        ways: &mut Vec<Partial>,
    ) -> Result<()> {
        for (done, part) in parts.iter().enumerate() {
            if let Outline::Glob { column, least, most } = *part {
                let (rest, free) = (&parts[done + 1..], at.arity - at.place);
                let (needed, room) = arity_range(rest);
                let lens = least.max(free.saturating_sub(room))..=most.min(free - needed);
                // With no other part to fail, each of these ways is sure to be taken.
                if rest.iter().all(|own| matches!(own, Outline::Glob { .. })) {
                    self.room_after(lens.clone().count().saturating_mul(free as usize))?;
                }
                for len in lens {
                    self.splits += 1;
                    if self.splits > MAX_SPLITS {
                        let what = "the number of ways to divide links among a clause's globs";
                        return Err(Error::limit(what, MAX_SPLITS));
                    }
                    let place = at.place + len;
                    let runs = &[at.runs, &[(column, at.place..place)]].concat();
                    with_stack(|| {
                        self.split(rows.clone(), Split { place, runs, ..at }, rest, ways)
                    })?;
                }
                return Ok(());
            }
            let place = at.place..at.place + 1;
            rows.open.extend(self.table.backend.children(rows.top(), at.head, at.arity, place)?);
            let Some(left) = self.next(rows, part)? else { return Ok(()) };
            (rows, at.place) = (left, at.place + 1);
        }
        self.room = self.room_after(at.runs.iter().map(|(_, run)| run.len()).sum())?;
        // Sequences are made last, for the rows that all else has passed.
        for (column, run) in at.runs {
            let members = self.table.backend.children(rows.top(), at.head, at.arity, run.clone());
            rows.open.extend(members?);
            let Some(left) = self.glob(rows, *column, run.len(), false)? else { return Ok(()) };
            rows = left;
        }
        ways.push(rows.pop());
        Ok(())
    }

    fn room_after(&self, children: usize) -> Result<usize> {
        let what = "the number of children in all ways to divide links among a clause's globs";
        self.room.checked_sub(children).ok_or_else(|| Error::limit(what, MAX_SPLIT_CHILDREN))
    }

    /// Binds a glob's column to the sequence of the next so many atoms.
    fn glob(&mut self, mut rows: Partial, column: usize, len: usize, is_unordered: bool) -> Left {
        for below in 0..len {
            rows = left!(self.admit(rows, below, &self.domains[column]));
        }
        let members = rows.open.split_off(rows.open.len() - len);
        rows.open.push(self.table.sequences.intern(self.on, is_unordered, &members, rows.len)?);
        self.bind(rows, column)
    }
}

/// How far the children of some ordered links of one arity have been given out.
#[derive(Clone, Copy)]
struct Split<'a> {
    head: u32,
    arity: u32,
    place: u32,
    /// The column of each glob so far, and its places.
    runs: &'a [(usize, Range<u32>)],
}
