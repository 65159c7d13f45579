//! A function's control-flow graph, with a node for each statement, and liveness over it.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use crate::tree::{
    Expr, ExprKind, Function, Label, Node, Place, PlaceKind, Statement, StatementKind, VariableId,
};

/// Nodes are numbered in source order, so those inside a statement follow its own. Node 0 is the start.
#[derive(Default)]
pub(super) struct Flow<'f> {
    pub nodes: Vec<FlowNode<'f>>,
    /// The nodes of each statement and of all inside it.
    spans: HashMap<*const Statement, Range<usize>>,
    pub variables: Vec<Accesses>,
    /// The node of each barrier.
    pub barriers: Vec<usize>,
    labels: HashMap<Label, usize>,
    gotos: Vec<(usize, Label)>,
    /// The nodes that leave the innermost loop or switch, and those that go to a loop's step.
    breaks: Vec<usize>,
    continues: Vec<usize>,
}

#[derive(Default)]
pub(super) struct FlowNode<'f> {
    /// `None` for the start, and for the end of a loop's round.
    pub statement: Option<&'f Statement>,
    before: Vec<usize>,
    after: Vec<usize>,
    /// The variables that it names, and whether it may change each.
    pub named: Vec<(VariableId, bool)>,
    /// The variable that it sets the whole of.
    sets: Option<VariableId>,
}

/// The nodes that access a variable. They are in order unless its address is taken.
#[derive(Clone, Default)]
pub(super) struct Accesses {
    pub reads: Vec<usize>,
    /// Those that may change it or a part of it.
    pub writes: Vec<usize>,
    pub is_addressed: bool,
}

fn root(place: &Place) -> Option<VariableId> {
    place.root().variable()
}

/// The pointer that another is made from by steps, fields and subscripts.
fn base(pointer: &Expr) -> &Expr {
    match &pointer.kind {
        ExprKind::Offset { pointer, .. } => base(pointer),
        ExprKind::Address(place) if let PlaceKind::Deref(pointer) = &place.root().kind => {
            base(pointer)
        }
        _ => pointer,
    }
}

impl<'f> Flow<'f> {
    pub fn of(function: &'f Function) -> Self {
        let variables = vec![Accesses::default(); function.variables.len()];
        let mut flow = Self { variables, ..Self::default() };
        let start = flow.add(None, &[]);
        flow.block(&function.body, vec![start]);
        for (from, label) in std::mem::take(&mut flow.gotos) {
            flow.labels.get(&label).copied().into_iter().for_each(|to| flow.link(&[from], to));
        }
        flow.follow_pointers();
        flow
    }

    /// Where a pointer is only ever set to lead into one variable, each use of it accesses that too.
    fn follow_pointers(&mut self) {
        let mut targets: HashMap<VariableId, VariableId> = HashMap::new();
        for node in 0..self.nodes.len() {
            let (Some(pointer), Some(Statement { kind: StatementKind::Assign(_, value), .. })) =
                (self.nodes[node].sets, self.nodes[node].statement)
            else {
                continue;
            };
            let target = match base(value) {
                _ if self.variables[pointer.0].writes.len() > 1 => None,
                Expr { kind: ExprKind::Address(place), .. } => root(place),
                other => other.variable().and_then(|other| targets.get(&other).copied()),
            };
            let Some(target) = target else { continue };
            targets.insert(pointer, target);
            for read in self.variables[pointer.0].reads.clone() {
                self.variables[target.0].reads.push(read);
                self.note_write(read, target);
            }
        }
    }

    pub fn span(&self, statement: &Statement) -> Range<usize> {
        self.spans[&std::ptr::from_ref(statement)].clone()
    }

    fn add(&mut self, statement: Option<&'f Statement>, before: &[usize]) -> usize {
        self.nodes.push(FlowNode { statement, ..FlowNode::default() });
        self.link(before, self.nodes.len() - 1);
        self.nodes.len() - 1
    }

    fn link(&mut self, before: &[usize], to: usize) {
        before.iter().for_each(|&from| self.nodes[from].after.push(to));
        self.nodes[to].before.extend(before);
    }

    fn note_write(&mut self, node: usize, variable: VariableId) {
        self.nodes[node].named.push((variable, true));
        self.variables[variable.0].writes.push(node);
    }

    fn note_reads(&mut self, node: usize, operand: Node) {
        operand.walk(&mut |inner| match inner {
            Node::Place(Place { kind: PlaceKind::Variable(variable), .. }) => {
                self.nodes[node].named.push((*variable, false));
                self.variables[variable.0].reads.push(node);
            }
            Node::Expr(Expr { kind: ExprKind::Address(place), .. })
                if let Some(variable) = root(place) =>
            {
                self.variables[variable.0].is_addressed = true;
                self.note_write(node, variable);
            }
            _ => {}
        });
    }

    /// Notes the target of a statement. To set a part of a variable is not to read the rest.
    fn note_target(&mut self, node: usize, place: &Place) {
        match &place.kind {
            PlaceKind::Variable(variable) => self.note_write(node, *variable),
            PlaceKind::Field(whole, _) => self.note_target(node, whole),
            PlaceKind::Element(whole, index) => {
                self.note_target(node, whole);
                self.note_reads(node, Node::Expr(index));
            }
            _ => self.note_reads(node, Node::Place(place)),
        }
    }

    /// Adds a block that the nodes in `from` lead to, and gives those that lead past it.
    fn block(&mut self, block: &'f [Statement], from: Vec<usize>) -> Vec<usize> {
        block.iter().fold(from, |from, statement| {
            let node = self.add(Some(statement), &from);
            let past = self.statement(statement, node);
            self.spans.insert(statement, node..self.nodes.len());
            past
        })
    }

    fn statement(&mut self, statement: &'f Statement, node: usize) -> Vec<usize> {
        Node::Statement(statement).children(|child| match (child, &statement.kind) {
            (Node::Statement(_), _) => {}
            (Node::Place(place), StatementKind::Assign(..)) => {
                self.note_target(node, place);
                self.nodes[node].sets = place.variable();
            }
            (Node::Place(place), _) => {
                self.note_target(node, place);
                self.note_reads(node, child);
            }
            (Node::Expr(_), _) => self.note_reads(node, child),
        });
        if let Some(result) = statement.kind.result() {
            self.note_write(node, result);
            self.nodes[node].sets = Some(result);
        }
        match &statement.kind {
            StatementKind::If { yes, no, .. } => {
                return [self.block(yes, vec![node]), self.block(no, vec![node])].concat();
            }
            StatementKind::Loop(rounds) => {
                let outer = (std::mem::take(&mut self.breaks), std::mem::take(&mut self.continues));
                let mut ends = self.block(&rounds.body, vec![node]);
                ends.extend(std::mem::replace(&mut self.continues, outer.1));
                let ends = self.block(&rounds.step, ends);
                let end = self.add(None, &ends);
                rounds.repeat.iter().for_each(|repeat| self.note_reads(end, Node::Expr(repeat)));
                self.link(&[end], node);
                let mut past = std::mem::replace(&mut self.breaks, outer.0);
                past.extend(rounds.test.as_ref().map(|_| node));
                past.extend(rounds.repeat.as_ref().map(|_| end));
                return past;
            }
            StatementKind::Switch { cases, .. } => {
                let (outer, mut past) = (std::mem::take(&mut self.breaks), Vec::new());
                for case in cases {
                    past.push(node);
                    past = self.block(&case.body, past);
                }
                past.extend(std::mem::replace(&mut self.breaks, outer));
                past.extend((!cases.iter().any(|case| case.is_default)).then_some(node));
                return past;
            }
            StatementKind::Break => self.breaks.push(node),
            StatementKind::Continue => self.continues.push(node),
            StatementKind::Goto(label) => self.gotos.push((node, *label)),
            StatementKind::Return(_) => {}
            StatementKind::Label(label) => {
                self.labels.insert(*label, node);
                return vec![node];
            }
            StatementKind::Barrier(_) => {
                self.barriers.push(node);
                return vec![node];
            }
            _ => return vec![node],
        }
        Vec::new()
    }

    pub fn is_barrier(&self, node: usize) -> bool {
        matches!(
            self.nodes[node].statement,
            Some(Statement { kind: StatementKind::Barrier(_), .. })
        )
    }

    /// Whether `node` is reached only from `earlier` and from the nodes in `others`.
    pub fn follows_only(&self, node: usize, earlier: usize, others: &Range<usize>) -> bool {
        self.nodes[node].before.iter().all(|before| *before == earlier || others.contains(before))
    }

    /// The nodes after which the variable's value may still be read.
    pub fn live_after(&self, variable: VariableId) -> HashSet<usize> {
        let (mut live, mut waiting) = (HashSet::new(), self.variables[variable.0].reads.clone());
        while let Some(node) = waiting.pop() {
            for &earlier in &self.nodes[node].before {
                if live.insert(earlier) && self.nodes[earlier].sets != Some(variable) {
                    waiting.push(earlier);
                }
            }
        }
        live
    }

    /// The nodes that may run from just after `start` up to and including the next barrier, in order.
    pub fn region(&self, start: usize) -> Vec<usize> {
        let (mut reached, mut waiting) = (HashSet::new(), vec![start]);
        while let Some(node) = waiting.pop() {
            for &later in &self.nodes[node].after {
                if reached.insert(later) && !self.is_barrier(later) {
                    waiting.push(later);
                }
            }
        }
        let mut region = Vec::from_iter(reached);
        region.sort_unstable();
        region
    }
}
