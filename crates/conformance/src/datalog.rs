//! Small random Datalog programs over atoms, and their meaning by brute force.

use std::collections::BTreeSet;
use std::ops::Range;

use atomlane_core::{Atom, AtomTable, AtomType, Result, Value};
use atomlane_query::{Pattern, Query, Reading, Rule, Term, Test, Variable, link};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

const NODES: usize = 4;
const VARIABLES: usize = 3;

/// A way to write a row as an atom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Relation {
    Binary,
    Unordered,
    Ternary,
    /// Rows of one link type that a constant keeps apart.
    Tagged(&'static str),
    Evaluated(&'static str),
    /// Its rows include the inner links of every evaluated relation.
    Listed,
}

const RELATIONS: &[Relation] = &[
    Relation::Binary,
    Relation::Unordered,
    Relation::Ternary,
    Relation::Tagged("red"),
    Relation::Tagged("blue"),
    Relation::Evaluated("p"),
    Relation::Evaluated("q"),
    Relation::Listed,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Argument {
    Variable(usize),
    Node(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Literal {
    relation: Relation,
    arguments: Vec<Argument>,
}

#[derive(Clone, Debug)]
pub(crate) struct Clause {
    head: Literal,
    body: Vec<Literal>,
    absent: Option<Literal>,
    /// Two variables, of which the first must weigh more, or else just as much.
    compared: Option<([usize; 2], bool)>,
}

fn node(number: usize) -> Atom {
    Atom::node(AtomType::CONCEPT, &number.to_string()).unwrap()
}

fn variable(number: usize) -> Variable {
    Variable::new(&format!("v{number}"))
}

fn ground(term: Term) -> Atom {
    match term {
        Term::Atom(atom) => atom,
        Term::Link(link, terms) => Atom::link(link, terms.into_iter().map(ground)).unwrap(),
        _ => unreachable!("every variable was replaced"),
    }
}

impl Literal {
    fn term_with(&self, of_variable: impl Fn(usize) -> Term) -> Term {
        let arguments = self.arguments.iter().map(|argument| match *argument {
            Argument::Variable(number) => of_variable(number),
            Argument::Node(number) => node(number).into(),
        });
        let named = |name| Atom::node(AtomType::PREDICATE, name).unwrap();
        match self.relation {
            Relation::Binary | Relation::Ternary => Term::link(AtomType::INHERITANCE, arguments),
            Relation::Unordered => Term::link(AtomType::SET, arguments),
            Relation::Listed => Term::link(AtomType::LIST, arguments),
            Relation::Tagged(tag) => {
                Term::link(AtomType::MEMBER, arguments.chain([named(tag).into()]))
            }
            Relation::Evaluated(name) => {
                link!(AtomType::EVALUATION, named(name), Term::link(AtomType::LIST, arguments))
            }
        }
    }

    fn term(&self) -> Term {
        self.term_with(|number| variable(number).into())
    }

    fn atom(&self, nodes: &[usize]) -> Atom {
        ground(self.term_with(|number| node(nodes[number]).into()))
    }

    fn variables(&self) -> impl Iterator<Item = usize> {
        self.arguments.iter().filter_map(|argument| match argument {
            Argument::Variable(number) => Some(*number),
            Argument::Node(_) => None,
        })
    }

    /// Whether making it can make an instance of `other`.
    fn makes(&self, other: &Self) -> bool {
        self.relation == other.relation
            || matches!((self.relation, other.relation), (Relation::Evaluated(_), Relation::Listed))
    }
}

/// It has one constant at most, so any two of one relation unify.
fn literal() -> impl Strategy<Value = Literal> {
    (select(RELATIONS), vec(0..VARIABLES, 3), 0..4 * NODES).prop_map(
        |(relation, numbers, constant)| {
            let arity = match relation {
                Relation::Tagged(_) => 1,
                Relation::Ternary => 3,
                _ => 2,
            };
            let mut arguments =
                Vec::from_iter(numbers[..arity].iter().map(|n| Argument::Variable(*n)));
            if arity > 1 && constant < NODES {
                arguments[1] = Argument::Node(constant);
            }
            Literal { relation, arguments }
        },
    )
}

pub(crate) fn facts(count: Range<usize>) -> impl Strategy<Value = Vec<Atom>> {
    vec((literal(), vec(0..NODES, VARIABLES)).prop_map(|(fact, nodes)| fact.atom(&nodes)), count)
}

pub(crate) fn rule() -> impl Strategy<Value = Clause> {
    (literal(), vec(literal(), 1..4), literal(), 0..8).prop_map(|(head, body, absent, kind)| {
        let bound = Vec::from_iter(body.iter().flat_map(Literal::variables));
        let rebound = |mut literal: Literal, keeps_constants: bool| {
            for argument in &mut literal.arguments {
                match *argument {
                    Argument::Node(_) if keeps_constants => {}
                    Argument::Variable(number) | Argument::Node(number) => {
                        *argument = Argument::Variable(bound[number % bound.len()]);
                    }
                }
            }
            literal
        };
        let head = rebound(head, false);
        let absent = match kind {
            0..3 => Some(rebound(absent, true)),
            3 => Some(head.clone()),
            _ => None,
        };
        Clause { head, body, absent, compared: None }
    })
}

/// Some of these also compare the weights of two of their variables.
pub(crate) fn weighed_rule() -> impl Strategy<Value = Clause> {
    (rule(), 0..8).prop_map(|(rule, kind)| {
        let variables = rule.variables();
        let ends = variables.first().zip(variables.last()).filter(|_| kind < 2);
        Clause { compared: ends.map(|(a, b)| ([*a, *b], kind == 0)), ..rule }
    })
}

fn weight_key() -> Atom {
    Atom::node(AtomType::PREDICATE, "weight").unwrap()
}

impl Clause {
    fn variables(&self) -> BTreeSet<usize> {
        self.body.iter().flat_map(Literal::variables).collect()
    }

    pub fn query(&self) -> Result<Query> {
        let present = self.body.iter().map(|literal| literal.term().into());
        let absent = self.absent.iter().map(|literal| Pattern::absent(literal.term()));
        let variables = Vec::from_iter(self.variables().into_iter().map(variable));
        let compared = self.compared.map(|(numbers, is_strict)| {
            let [a, b] = numbers.map(|number| Reading::value(variable(number), &weight_key()));
            if is_strict { Test::greater(a, b) } else { Test::equal(a, b) }.into()
        });
        Query::new(&variables, Pattern::And(present.chain(absent).chain(compared).collect()))
    }

    pub fn built(&self) -> Result<Rule> {
        Rule::new(self.query()?, [self.head.term()])
    }

    /// What it negates, unless that only guards against its own head.
    fn negated(&self) -> Option<&Literal> {
        let spelling = |literal: &Literal| literal.atom(&[NODES, NODES + 1, NODES + 2]);
        self.absent.as_ref().filter(|absent| spelling(absent) != spelling(&self.head))
    }

    pub fn negates(&self) -> bool {
        self.negated().is_some()
    }
}

/// A set of atoms, with all of their parts.
#[derive(Default)]
pub(crate) struct Model {
    pub atoms: BTreeSet<Atom>,
    weights: [Option<u8>; NODES],
}

impl Model {
    pub fn add(&mut self, atom: &Atom) {
        atom.children().iter().for_each(|child| self.add(child));
        self.atoms.insert(atom.clone());
    }

    /// Removes the atom at a position, with all that holds it, and gives it.
    pub fn remove(&mut self, position: usize) -> Atom {
        let gone = self.atoms.iter().nth(position).unwrap().clone();
        self.atoms.retain(|atom| atomlane_core::scopes::parts(atom).all(|part| *part != gone));
        (0..NODES)
            .filter(|&number| node(number) == gone)
            .for_each(|number| self.weights[number] = None);
        gone
    }

    /// Stores a node with a weight or with none, here and in a table.
    pub fn weigh(&mut self, table: &AtomTable, number: usize, weight: Option<u8>) -> Result<()> {
        self.add(&node(number));
        self.weights[number] = weight;
        let id = table.add(&node(number))?;
        match weight {
            Some(weight) => table.set_value(id, &weight_key(), Value::Float(vec![weight.into()])),
            None => table.remove_value(id, &weight_key()),
        }
    }

    /// The rows of a rule's query, in order.
    pub fn rows(&self, rule: &Clause) -> Vec<Vec<Atom>> {
        let row = |nodes: [usize; VARIABLES]| {
            rule.variables().into_iter().map(|number| node(nodes[number])).collect()
        };
        BTreeSet::from_iter(self.assignments(rule).into_iter().map(row)).into_iter().collect()
    }

    /// The number of the node that each variable has, in each match. One that is unused has 0.
    fn assignments(&self, rule: &Clause) -> Vec<[usize; VARIABLES]> {
        let used = rule.variables();
        let digits = |code| [1, NODES, NODES * NODES].map(|unit| code / unit % NODES);
        let holds = |nodes: &[usize; VARIABLES]| {
            let is_stored = |literal: &Literal| self.atoms.contains(&literal.atom(nodes));
            (0..VARIABLES).all(|number| used.contains(&number) || nodes[number] == 0)
                && rule.body.iter().all(is_stored)
                && !rule.absent.iter().any(is_stored)
                && rule.compared.is_none_or(|(numbers, is_strict)| {
                    match numbers.map(|at| self.weights[nodes[at]]) {
                        [Some(a), Some(b)] => a > b && is_strict || a == b && !is_strict,
                        _ => false,
                    }
                })
        };
        (0..NODES.pow(VARIABLES as u32)).map(digits).filter(holds).collect()
    }

    /// Adds all that a program derives, unless it has a cycle through negation.
    pub fn derive(&mut self, program: &[Clause]) -> bool {
        let mut levels = vec![0; program.len()];
        for _ in 0..=program.len() * program.len() {
            for (user, rule) in program.iter().enumerate() {
                for (maker, Clause { head, .. }) in program.iter().enumerate() {
                    if rule.negated().is_some_and(|absent| head.makes(absent)) {
                        levels[user] = levels[user].max(levels[maker] + 1);
                    } else if rule.body.iter().any(|literal| head.makes(literal)) {
                        levels[user] = levels[user].max(levels[maker]);
                    }
                }
            }
        }
        if levels.iter().any(|&level| level >= program.len()) {
            return false;
        }
        for level in 0..program.len() {
            let mut known = 0;
            while known != self.atoms.len() {
                known = self.atoms.len();
                for (rule, _) in program.iter().zip(&levels).filter(|(_, own)| **own == level) {
                    self.assignments(rule)
                        .iter()
                        .for_each(|nodes| self.add(&rule.head.atom(nodes)));
                }
            }
        }
        true
    }
}

pub(crate) fn stored(table: &AtomTable) -> Result<BTreeSet<Atom>> {
    Ok(table.get_many(&Vec::from_iter(table.ids()))?.into_iter().collect())
}
