//! Writes each function that has a barrier out in the kernel that calls it.

use atomlane_core::{Error, Result};
use hashbrown::HashMap;

use super::Module;
use crate::limits::{NESTING, STEPPED_STATEMENTS};
use crate::tree::{
    Block, Expr, Function, FunctionId, Label, Location, Node, NodeMut, Place, PlaceKind, Statement,
    StatementKind, VariableId, walk, walk_mut,
};

/// A kernel with no call that leads to a barrier.
pub(super) struct Inlined {
    pub function: Function,
    /// The function that each variable is from, and its id there.
    pub origins: Vec<(FunctionId, VariableId)>,
}

struct Inliner<'m, 'p> {
    module: &'m Module<'p>,
    whole: Inlined,
    /// Where the variables of each function start, at its latest call.
    firsts: HashMap<FunctionId, usize>,
    labels: usize,
    statements: usize,
}

impl Inlined {
    pub fn of(module: &Module, kernel: FunctionId) -> Result<Self> {
        let own = &module.program.functions[kernel.0];
        let function = Function {
            variables: Vec::new(),
            body: Block::new(),
            name: own.name.clone(),
            result: own.result.clone(),
            refusal: None,
            ..*own
        };
        let whole = Self { function, origins: Vec::new() };
        let mut inliner =
            Inliner { module, whole, firsts: HashMap::new(), labels: 0, statements: 0 };
        let mut body = inliner.copy(kernel)?;
        inliner.expand(&mut body, 0)?;
        inliner.whole.function.body = body;
        Ok(inliner.whole)
    }
}

impl Inliner<'_, '_> {
    /// A function's body, with variables and labels that are new in the whole.
    fn copy(&mut self, id: FunctionId) -> Result<Block> {
        let function = &self.module.program.functions[id.0];
        walk(&function.body, &mut |node| {
            self.statements += usize::from(matches!(node, Node::Statement(_)))
        });
        let (mut first, first_label) = (self.whole.origins.len(), self.labels);
        if self.statements.max(first) > STEPPED_STATEMENTS {
            let what = "the number of statements in a kernel with barriers on the CPU";
            return Err(Error::limit(what, STEPPED_STATEMENTS));
        }
        match self.firsts.get(&id) {
            // A checked build has one tag for a variable, so calls must share it.
            Some(&earlier) if self.module.objects.is_some() => first = earlier,
            _ => {
                self.firsts.insert(id, first);
                self.whole.function.variables.extend_from_slice(&function.variables);
                self.whole
                    .origins
                    .extend((0..function.variables.len()).map(|own| (id, VariableId(own))));
            }
        }
        let mut body = function.body.clone();
        walk_mut(&mut body, &mut |node| match node {
            NodeMut::Place(Place { kind: PlaceKind::Variable(variable), .. }) => {
                variable.0 += first
            }
            NodeMut::Statement(statement) => match &mut statement.kind {
                StatementKind::Label(label) | StatementKind::Goto(label) => {
                    label.0 += first_label;
                    self.labels = self.labels.max(label.0 + 1);
                }
                kind => kind.result_mut().into_iter().for_each(|result| result.0 += first),
            },
            _ => {}
        });
        Ok(body)
    }

    fn set(&self, variable: VariableId, value: Expr, at: Location) -> Statement {
        let place = Place::new(value.ty.clone(), PlaceKind::Variable(variable), at);
        Statement { kind: StatementKind::Assign(place, value), at }
    }

    fn expand(&mut self, block: &mut Block, depth: usize) -> Result<()> {
        if depth > 8 * NESTING {
            return Err(Error::limit("the depth of blocks and calls round a barrier", 8 * NESTING));
        }
        for mut statement in std::mem::take(block) {
            match statement.kind {
                StatementKind::Call { callee, args, result }
                    if self.module.needs[callee.0].waits =>
                {
                    let (mut body, at) = (self.copy(callee)?, statement.at);
                    let (first, params) = (self.firsts[&callee], args.into_iter().enumerate());
                    block.extend(
                        params.map(|(index, arg)| self.set(VariableId(first + index), arg, at)),
                    );
                    let end = Label(self.labels);
                    self.labels += 1;
                    self.leave_by(&mut body, end, result);
                    if matches!(body.last(), Some(Statement { kind: StatementKind::Goto(last), .. }) if *last == end)
                    {
                        body.pop();
                    }
                    self.expand(&mut body, depth + 1)?;
                    block.append(&mut body);
                    block.push(Statement { kind: StatementKind::Label(end), at });
                }
                _ => {
                    for inner in statement.kind.blocks_mut() {
                        self.expand(inner, depth + 1)?;
                    }
                    block.push(statement);
                }
            }
        }
        Ok(())
    }

    /// Makes each `return` set `result` and jump to `end`.
    fn leave_by(&self, block: &mut Block, end: Label, result: Option<VariableId>) {
        for Statement { mut kind, at } in std::mem::take(block) {
            if let StatementKind::Return(value) = kind {
                block.extend(result.zip(value).map(|(result, value)| self.set(result, value, at)));
                kind = StatementKind::Goto(end);
            }
            kind.blocks_mut().into_iter().for_each(|inner| self.leave_by(inner, end, result));
            block.push(Statement { kind, at });
        }
    }
}
