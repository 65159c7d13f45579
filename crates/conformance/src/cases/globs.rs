//! Globs, wildcards and wide unordered links, beside a matcher that backtracks.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use atomlane_core::{Atom, AtomTable, AtomType, Result};
use atomlane_query::{Pattern, Query, Rows, Rule, Term, Variable, fixpoint, link};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::interned::concept;
use crate::fixture::for_all;
use crate::suite::ANY;
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    ANY => random_globs_and_wildcards_match_a_backtracking_matcher, a_glob_takes_a_list_of_any_length,
        rules_with_globs_reach_a_fixpoint, a_wide_unordered_link_is_matched_by_what_fits;
};

const LINK_TYPES: &[AtomType] = &[AtomType::LIST, AtomType::LIST, AtomType::SET];

/// The lengths of each glob.
fn lengths(name: &str) -> Option<std::ops::RangeInclusive<u32>> {
    match name {
        "g" => Some(1..=u32::MAX),
        "h" => Some(0..=2),
        _ => None,
    }
}

fn variable(name: &str) -> Variable {
    let is_typed = matches!(name, "h" | "y");
    let plain =
        if is_typed { Variable::typed(name, AtomType::CONCEPT) } else { Variable::new(name) };
    lengths(name).map_or(plain.clone(), |lengths| plain.glob(lengths))
}

fn node() -> impl Strategy<Value = Atom> {
    select(&["a", "b", "c"][..]).prop_map(concept)
}

fn atom() -> impl Strategy<Value = Atom> {
    let link = |child: BoxedStrategy<Atom>, most| {
        (select(LINK_TYPES), vec(child, 0..=most))
            .prop_map(|(own, all)| Atom::link(own, all).unwrap())
    };
    link(prop_oneof![6 => node(), 1 => link(node().boxed(), 2)].boxed(), 5)
}

fn clause() -> impl Strategy<Value = Term> {
    let leaf = || {
        prop_oneof![
            5 => select(&["g", "g", "h", "h", "x", "y"][..]).prop_map(|name| Term::from(variable(name))),
            1 => select(&["x", "y"][..]).prop_map(|name| Term::Any(variable(name))),
            1 => node().prop_map(Term::from),
        ]
    };
    let link = |child: BoxedStrategy<Term>| {
        (select(LINK_TYPES), vec(child, 1..=3)).prop_map(|(own, children)| {
            let globs = children.iter().filter(|child| glob_of(child).is_some()).count();
            Term::Link(if globs > 1 { AtomType::LIST } else { own }, children)
        })
    };
    link(prop_oneof![12 => leaf(), 1 => link(leaf().boxed())].boxed())
}

fn glob_of(term: &Term) -> Option<&Variable> {
    if let Term::Variable(own) = term { own.is_glob().then_some(own) } else { None }
}

fn names_in<'t>(term: &'t Term, names: &mut BTreeSet<&'t str>) {
    match term {
        Term::Variable(own) => _ = names.insert(own.name()),
        Term::Link(_, children) => children.iter().for_each(|child| names_in(child, names)),
        _ => {}
    }
}

type Way = BTreeMap<String, Atom>;

fn bound(mut way: Way, variable: &Variable, atom: Atom) -> Option<Way> {
    (*way.entry(variable.name().to_owned()).or_insert(atom.clone()) == atom).then_some(way)
}

fn ways(way: Way, term: &Term, atom: &Atom) -> Vec<Way> {
    match term {
        Term::Variable(own) if own.admits(atom.atom_type()) => {
            Vec::from_iter(bound(way, own, atom.clone()))
        }
        Term::Any(own) if own.admits(atom.atom_type()) => vec![way],
        Term::Atom(own) if own == atom => vec![way],
        Term::Link(own, terms) if *own == atom.atom_type() => {
            let mut terms = Vec::from_iter(terms);
            terms.sort_by_key(|term| own.is_unordered() && glob_of(term).is_some());
            of_children(way, &terms, atom.children(), own.is_unordered())
        }
        _ => Vec::new(),
    }
}

fn of_children(way: Way, terms: &[&Term], children: &[Atom], is_unordered: bool) -> Vec<Way> {
    let Some((first, rest)) = terms.split_first() else {
        return Vec::from_iter(children.is_empty().then_some(way));
    };
    let mut found = Vec::new();
    if let Some(glob) = glob_of(first) {
        for len in (0..=children.len())
            .filter(|&len| lengths(glob.name()).unwrap().contains(&(len as u32)))
        {
            let (run, others) = children.split_at(len);
            let shown = if is_unordered { AtomType::UNORDERED } else { AtomType::LIST };
            let way = bound(way.clone(), glob, Atom::link(shown, run.to_vec()).unwrap());
            let way = way.filter(|_| run.iter().all(|own| glob.admits(own.atom_type())));
            found.extend(
                way.into_iter().flat_map(|way| of_children(way, rest, others, is_unordered)),
            );
        }
        return found;
    }
    for at in 0..children.len().min(if is_unordered { usize::MAX } else { 1 }) {
        let others = [&children[..at], &children[at + 1..]].concat();
        let each = ways(way.clone(), first, &children[at]).into_iter();
        found.extend(each.flat_map(|way| of_children(way, rest, &others, is_unordered)));
    }
    found
}

fn instances(term: &Term, way: &Way) -> Vec<Atom> {
    match term {
        Term::Variable(own) if own.is_glob() => way[own.name()].children().to_vec(),
        Term::Variable(own) => vec![way[own.name()].clone()],
        Term::Link(own, terms) => {
            vec![Atom::link(*own, terms.iter().flat_map(|term| instances(term, way))).unwrap()]
        }
        _ => unreachable!("a rewrite has only variables"),
    }
}

fn atoms_in(table: &AtomTable, rows: &Rows) -> Result<Vec<Vec<Atom>>> {
    let mut rows =
        rows.to_vecs()?.iter().map(|row| table.get_many(row)).collect::<Result<Vec<_>>>()?;
    rows.sort();
    Ok(rows)
}

fn random_globs_and_wildcards_match_a_backtracking_matcher(t: &Fixture) -> Result<()> {
    let with_rows = Cell::new(0);
    let pattern = (vec(clause(), 1..=2), proptest::option::weighted(0.3, clause()));
    for_all(8, (vec(atom(), 10..20), vec(pattern, 8)), |(graph, patterns)| {
        let table = t.device.atom_table()?;
        graph.iter().try_for_each(|atom| table.add(atom).map(drop))?;
        let (atoms, mut last) = (table.get_many(&Vec::from_iter(table.ids()))?, None);
        let extended = |way: &Way, clause: &Term| {
            Vec::from_iter(atoms.iter().flat_map(|atom| ways(way.clone(), clause, atom)))
        };
        for (clauses, absent) in patterns {
            let (mut names, mut wanted) = (BTreeSet::new(), BTreeSet::from([Way::new()]));
            for clause in &clauses {
                names_in(clause, &mut names);
                wanted = wanted.iter().flat_map(|way| extended(way, clause)).collect();
            }
            wanted.retain(|way| absent.iter().all(|clause| extended(way, clause).is_empty()));
            let variables = Vec::from_iter(names.into_iter().map(variable));
            let all = clauses.iter().cloned().map(Pattern::from).chain(absent.map(Pattern::absent));
            let pattern = Pattern::And(all.collect());
            let query = Query::new(&variables, pattern.clone())?;
            let matches = query.run(&table)?;
            assert_eq!(matches.count()?, wanted.len() as u64, "for {pattern:?}");
            if !variables.is_empty() {
                let rows =
                    Vec::from_iter(wanted.iter().map(|way| Vec::from_iter(way.values().cloned())));
                assert!(atoms_in(&table, &matches.rows()?)? == rows, "for {pattern:?}");
                last = if wanted.is_empty() { last } else { Some((query, wanted)) };
                with_rows.set(with_rows.get() + usize::from(!rows.is_empty()));
            }
        }
        assert_eq!(table.len(), atoms.len(), "asking adds no atom");
        if let Some((query, wanted)) = last {
            // What a glob takes of an unordered link has no order.
            let has_no_order = wanted
                .iter()
                .flat_map(Way::values)
                .any(|own| own.atom_type() == AtomType::UNORDERED);
            let link = if has_no_order { AtomType::SIMILARITY } else { AtomType::EDGE };
            let rewrite = Term::link(link, query.variables());
            let made = BTreeSet::from_iter(wanted.iter().map(|way| instances(&rewrite, way)));
            let rows = Rule::new(query, [rewrite])?.apply(&table)?;
            assert!(atoms_in(&table, &rows)? == Vec::from_iter(made));
        }
        Ok(())
    })?;
    assert!(with_rows.get() >= 20, "only {} patterns had rows", with_rows.get());
    Ok(())
}

fn words(range: std::ops::Range<u32>) -> Vec<Atom> {
    range.map(|number| concept(&number.to_string())).collect()
}

fn a_glob_takes_a_list_of_any_length(t: &Fixture) -> Result<()> {
    let (table, [left, right]) =
        (t.device.atom_table()?, ["l", "r"].map(|name| Variable::new(name).glob(..)));
    let list = |range| Atom::link(AtomType::LIST, words(range));
    table.add(&list(0..300)?)?;
    let query = Query::new([&left, &right], link!(AtomType::LIST, &left, concept("20"), &right))?;
    let rows = query.run(&table)?.rows()?;
    assert!(atoms_in(&table, &rows)? == [[list(0..20)?, list(21..300)?]]);
    let sequence = rows.to_vecs()?[0][0];
    assert_error(table.incoming(sequence), &["never gave"]);

    let groups = query.clone().group_by([&right]).count().run(&table)?.to_vecs()?;
    assert!(table.get(groups[0].0[0])? == list(21..300)? && groups[0].1 == [1.0]);
    let rows = Rule::new(query, [link!(AtomType::SET, &right, &left)])?.apply(&table)?;
    assert!(
        atoms_in(&table, &rows)?
            == [[Atom::link(AtomType::SET, [words(0..20), words(21..300)].concat())?]]
    );
    assert_error(Query::new([&left], Term::from(&left)), &["glob l", "inside a link"]);
    assert_error(Query::new([&left, &right], link!(AtomType::SET, &left, &right)), &["two globs"]);
    Ok(())
}

fn rules_with_globs_reach_a_fixpoint(t: &Fixture) -> Result<()> {
    let (table, first, rest) =
        (t.device.atom_table()?, Variable::new("x"), Variable::new("g").glob(1..));
    table.add(&Atom::link(AtomType::LIST, words(0..6))?)?;
    let query = Query::new([&first, &rest], link!(AtomType::LIST, &first, &rest))?;
    fixpoint(&table, &[Rule::new(query, [link!(AtomType::LIST, &rest)])?])?;
    assert_eq!(table.len(), 6 + 6);
    assert!(table.find(&Atom::link(AtomType::LIST, words(5..6))?)?.is_some());
    Ok(())
}

fn a_wide_unordered_link_is_matched_by_what_fits(t: &Fixture) -> Result<()> {
    let (table, members) = (t.device.atom_table()?, words(0..14));
    let variables = Vec::from_iter((0..14).map(|number| Variable::new(&format!("v{number}"))));
    let role = |at: usize| concept(&format!("role {}", at.min(12)));
    table.add(&Atom::link(AtomType::SET, members.clone())?)?;
    table.add(&Atom::link(AtomType::SET, words(20..28))?)?;
    table.add(&Atom::link(AtomType::SET, vec![concept("same"); 14])?)?;
    for (at, member) in members.iter().enumerate() {
        table.add(&Atom::link(AtomType::MEMBER, [member.clone(), role(at)])?)?;
    }
    let count = |variables: &[Variable], pattern: Pattern| {
        Query::new(variables, pattern)?.run(&table)?.count()
    };
    let set_of = |variables: &[Variable]| Pattern::from(Term::link(AtomType::SET, variables));
    assert_eq!(count(&variables[..8], set_of(&variables[..8]))?, 40_320);

    // The last two have one role, and so can change places.
    let roles =
        variables.iter().enumerate().map(|(at, own)| link!(AtomType::MEMBER, own, role(at)));
    assert_eq!(count(&variables, roles.fold(set_of(&variables), Pattern::and))?, 2);

    let any = vec![Term::Any(Variable::typed("concept", AtomType::CONCEPT)); 13];
    let one_among_any = Term::Link(AtomType::SET, [vec![Term::from(&variables[0])], any].concat());
    assert_eq!(count(&variables[..1], one_among_any.into())?, 14 + 1);
    Ok(())
}
