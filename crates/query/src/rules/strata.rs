//! Stratification: an order of rules in which all that a rule negates is complete before it runs.

use atomlane_core::{Atom, Error, Result};
use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::unify::{Template, Templates};
use crate::formula::{Branch, Clause, Formula, Numbers, Tree, Vars};
use crate::{Rule, Variable};

/// Rules that depend on each other, or one that depends on none of its own kind.
#[derive(Default)]
pub struct Stratum {
    /// Their positions among all rules.
    pub rules: Vec<usize>,
    /// Whether what they make can give them more matches.
    pub is_recursive: bool,
    /// Whether they read values that they set.
    pub reads_own_values: bool,
    /// Whether more atoms could make what they derive untrue.
    pub rests_on_negation: bool,
    /// Whether what they derive can lead to what a rule negates.
    pub feeds_negation: bool,
}

/// Atoms, or their values under a key.
struct Subject {
    template: Template,
    key: Option<Atom>,
}

/// What a rule's matches depend on.
struct Need {
    subject: Subject,
    /// Whether more of it can take matches away.
    is_negated: bool,
    /// Whether its values were listed before the rules ran, and so would miss what they set.
    is_listed: bool,
}

#[derive(Clone, Copy)]
struct Dependency {
    is_negated: bool,
    is_on_values: bool,
}

/// The strata of some rules. Those that rest on no negation come first.
pub fn stratify(rules: &[&Rule]) -> Result<Vec<Stratum>> {
    let made = |(maker, rule): (usize, &&Rule)| {
        products(rule).into_iter().map(move |product| (maker, product))
    };
    let products = Vec::from_iter(rules.iter().enumerate().flat_map(made));
    let templates = Templates::new(products.iter().map(|(_, product)| &product.template));
    let needs = rules.iter().map(|rule| Needs::of(rule)).collect::<Result<Vec<_>>>()?;
    let mut graph = DiGraph::<(), Dependency>::new();
    let nodes: Vec<_> = rules.iter().map(|_| graph.add_node(())).collect();
    for (&user, needs) in nodes.iter().zip(&needs) {
        for Need { subject, is_negated, is_listed } in needs {
            let dependency =
                Dependency { is_negated: *is_negated, is_on_values: subject.key.is_some() };
            for (maker, product) in
                templates.unifying(&subject.template).into_iter().map(|at| &products[at])
            {
                if product.key == subject.key && *is_listed {
                    return Err(Error::Unsupported("in a fixpoint, a value that a rule sets can be read only as numbers, by FloatValueOf".to_owned()));
                } else if product.key == subject.key {
                    graph.add_edge(user, nodes[*maker], dependency);
                }
            }
        }
    }

    let (mut strata, mut stratum_of) = (Vec::<Stratum>::new(), vec![0; rules.len()]);
    // Each component comes after those that it has edges to.
    for mut component in kosaraju_scc(&graph) {
        component.sort();
        component.iter().for_each(|rule| stratum_of[rule.index()] = strata.len());
        let own_needs = || component.iter().flat_map(|rule| &needs[rule.index()]);
        let mut stratum = Stratum {
            rules: component.iter().map(|rule| rule.index()).collect(),
            rests_on_negation: own_needs().any(|need| need.is_negated),
            ..Stratum::default()
        };
        for edge in component.iter().flat_map(|&rule| graph.edges(rule)) {
            // A greater value may replace the one that a test passed, so that acts as a negation does.
            stratum.rests_on_negation |= edge.weight().is_on_values;
            match strata.get(stratum_of[edge.target().index()]) {
                Some(earlier) => stratum.rests_on_negation |= earlier.rests_on_negation,
                None if edge.weight().is_negated => {
                    return Err(cycle(&graph, rules, edge.source(), edge.target()));
                }
                None => {
                    stratum.is_recursive = true;
                    stratum.reads_own_values |= edge.weight().is_on_values;
                }
            }
        }
        strata.push(stratum);
    }
    for user in (0..strata.len()).rev() {
        for edge in strata[user].rules.clone().into_iter().flat_map(|rule| graph.edges(nodes[rule]))
        {
            strata[stratum_of[edge.target().index()]].feeds_negation |= strata[user].feeds_negation
                || edge.weight().is_negated
                || edge.weight().is_on_values;
        }
    }
    strata.sort_by_key(|stratum| stratum.rests_on_negation);
    Ok(strata)
}

fn cycle(
    graph: &DiGraph<(), Dependency>,
    rules: &[&Rule],
    user: NodeIndex,
    maker: NodeIndex,
) -> Error {
    let name = |rule: NodeIndex| match &rules[rule.index()].name {
        Some(name) => name.clone(),
        None => format!("rule {}", rule.index() + 1),
    };
    let (_, path) = astar(graph, maker, |rule| rule == user, |_| 1, |_| 0).unwrap_or_default();
    let makers: Vec<_> = path.into_iter().map(name).collect();
    Error::Invalid(format!(
        "these rules have no single answer, as they form a cycle through negation: \
         {} negates what is made by {}",
        name(user),
        makers.join(", which depends on ")
    ))
}

/// The types of a rule's variables, where one that is unbound stands for its own name.
pub fn built_variables(rule: &Rule) -> Vec<Variable> {
    let always = rule.query.branches.iter().fold(Vars::MAX, |vars, branch| vars & branch.bound());
    let variables = rule.query.variables().iter().enumerate();
    let widened = |(var, variable): (usize, &Variable)| match always >> var & 1 {
        1 => variable.clone(),
        _ => variable.clone().or_type(atomlane_core::AtomType::VARIABLE),
    };
    variables.map(widened).collect()
}

fn products(rule: &Rule) -> Vec<Subject> {
    let (variables, mut atoms) = (built_variables(rule), Vec::new());
    rule.rewrites.iter().for_each(|tree| Template::products(tree, &variables, &mut atoms));
    let values = rule.settings.iter().map(|setting| Subject {
        template: Template::of(&setting.holder, &variables),
        key: Some(setting.key.clone()),
    });
    atoms.into_iter().map(|(template, _)| Subject { template, key: None }).chain(values).collect()
}

struct Needs<'a> {
    rule: &'a Rule,
    found: Vec<Need>,
}

impl<'a> Needs<'a> {
    fn of(rule: &'a Rule) -> Result<Vec<Need>> {
        let mut needs = Self { rule, found: Vec::new() };
        for branch in &rule.query.branches {
            let mut unguarded = branch.clone();
            // Not making an atom that is there changes nothing, so that is no true negation.
            unguarded.filters.retain(|filter| {
                let head = rule.rewrites.iter().find(|head| is_guard(filter, head, branch.bound()));
                head.inspect(|head| needs.add(head, None, false)).is_none()
            });
            needs.in_branch(&unguarded, 0, false)?;
        }
        Ok(needs.found)
    }

    fn subject(&self, tree: &Tree, key: Option<&Atom>) -> Subject {
        Subject {
            template: Template::of(tree, &self.rule.query.lowering.variables),
            key: key.cloned(),
        }
    }

    fn add(&mut self, tree: &Tree, key: Option<&Atom>, is_negated: bool) {
        self.found.push(Need { subject: self.subject(tree, key), is_negated, is_listed: false });
    }

    fn in_branch(&mut self, branch: &Branch, outer: Vars, is_negated: bool) -> Result<()> {
        let is_link = |clause: &&Clause| !matches!(clause.tree, Tree::Variable(_));
        let links = branch.clauses.iter().filter(is_link);
        let sought = links.clone().filter(|clause| clause.root.is_none());
        let sought = sought.fold(outer, |vars, clause| vars | clause.vars());
        let held = links.fold(outer, |vars, clause| vars | clause.vars());
        for clause in &branch.clauses {
            // A clause that only looks into an atom which is found elsewhere seeks nothing itself.
            let is_implied = match clause {
                Clause { tree: Tree::Variable(_), .. } => clause.vars() & held != 0,
                Clause { root, .. } => root.is_some_and(|root| sought >> root & 1 == 1),
            };
            if !is_implied {
                self.add(&clause.tree, None, is_negated);
            }
        }
        let bound = outer | branch.bound();
        branch.filters.iter().try_for_each(|filter| self.in_filter(filter, bound, is_negated))
    }

    fn in_filter(&mut self, filter: &Formula, bound: Vars, is_negated: bool) -> Result<()> {
        match filter {
            Formula::Clause(clause) => {
                let alone = Branch { clauses: vec![clause.clone()], filters: Vec::new() };
                self.in_branch(&alone, bound, is_negated)
            }
            // A row that lacks a number fails either way, so a value that arrives takes no row away.
            Formula::Not(negated) if !seeks_atoms(negated) => {
                self.in_filter(negated, bound, is_negated)
            }
            Formula::Not(negated) => (negated.branches(bound)?.iter())
                .try_for_each(|branch| self.in_branch(branch, bound, !is_negated)),
            Formula::And(parts) | Formula::Or(parts) => {
                parts.iter().try_for_each(|part| self.in_filter(part, bound, is_negated))
            }
            Formula::Test(_, inputs) | Formula::Defined(inputs) => {
                inputs.iter().try_for_each(|input| {
                    if !matches!(input.tree, Tree::Variable(_)) {
                        self.add(&input.tree, None, is_negated);
                    }
                    match &input.numbers {
                        Numbers::Under(key) | Numbers::Classes(key) => {
                            self.add(&input.tree, Some(key), is_negated)
                        }
                        Numbers::Listed(listing) if let Some(key) = &listing.key => {
                            let subject = self.subject(&input.tree, Some(key));
                            self.found.push(Need { subject, is_negated: false, is_listed: true });
                        }
                        Numbers::Listed(_) | Numbers::Names | Numbers::ClassOf(_) => {}
                    }
                    Ok(())
                })
            }
        }
    }
}

/// Whether a filter only asks that a rewrite be absent.
pub fn is_guard(filter: &Formula, head: &Tree, bound: Vars) -> bool {
    let Formula::Not(negated) = filter else { return false };
    let mut negated = &**negated;
    while let (Formula::And(_) | Formula::Or(_), [only]) = (negated, negated.parts()) {
        negated = only;
    }
    matches!(negated, Formula::Clause(Clause { tree, root: None })
        if tree.normalised() == head.normalised() && tree.vars() & !bound == 0)
}

fn seeks_atoms(formula: &Formula) -> bool {
    matches!(formula, Formula::Clause(Clause { root: None, .. }))
        || formula.parts().iter().any(seeks_atoms)
}
