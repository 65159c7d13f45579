//! Names, `Put`, `ExecutionOutput`, `Evaluation` and `Cond`.

use atomlane_atomese::expr::Expr;
use atomlane_atomese::roles::{Executed, Operation, unsupported};
use atomlane_core::{Atom, AtomType, Error, Result};

use super::Datum;
use super::evaluate::Evaluator;
use super::item::Item;
use crate::functions::{Application, Function, cases, executed_throughout, unlisted};
use crate::lower::{Context, Scope};

/// What a function comes to with its arguments.
pub(super) enum Reduced {
    Body(Expr),
    /// A `Put` of several arguments has a body for each.
    Each(Vec<Expr>),
    /// That of a procedure in another language.
    Result(Item),
}

impl Evaluator<'_> {
    pub fn defined(&mut self, name: &Expr) -> Result<Item> {
        let body = self.definition(name.atom().expect("a name is a node"))?;
        self.outcome(&body)
    }

    pub fn cond(&mut self, link: &Expr) -> Result<Item> {
        let (cases, otherwise) = cases(link);
        for (test, branch) in cases {
            if self.holds(test)? {
                return self.stored_outcome(branch);
            }
        }
        otherwise.map_or(Ok(Item::of_truth(false)), |branch| self.stored_outcome(branch))
    }

    pub fn apply(&mut self, link: &Expr) -> Result<Item> {
        let is_put = link.operation() == Some(Operation::Put);
        let finish = |this: &mut Self, body: &Expr| match is_put {
            true if body.role().executed == Executed::Itself => {
                this.stored_outcome(&executed_throughout(body)?)
            }
            true if body.atom_type() == Some(AtomType::EVALUATION) => {
                this.stored_outcome(&executed_throughout(body)?)
            }
            false if link.atom_type() == Some(AtomType::EVALUATION) => {
                this.holds(body).map(Item::of_truth)
            }
            _ => this.stored_outcome(body),
        };
        match self.reduce(link)? {
            Reduced::Result(item) => Ok(item),
            Reduced::Body(body) => finish(self, &body),
            Reduced::Each(bodies) => {
                let results =
                    bodies.iter().map(|body| finish(self, body)).collect::<Result<Vec<_>>>()?;
                match results.iter().all(|own| own.form().is_some()) {
                    true => self.build(AtomType::SET, results),
                    false => Item::list(results),
                }
            }
        }
    }

    /// The result of a body. A link of data gives itself, and `Member` and `Subset` their truth.
    fn outcome(&mut self, body: &Expr) -> Result<Item> {
        match body.head() {
            "MemberLink" | "SubsetLink" => self.execute_whole(body),
            _ => self.execute(body),
        }
    }

    fn stored_outcome(&mut self, body: &Expr) -> Result<Item> {
        let is_link = body.atom_type().is_some_and(AtomType::is_link);
        let item = self.outcome(body)?;
        if is_link && !body.is_executable() && item.form().is_some() {
            self.store(body)?;
        }
        Ok(item)
    }

    /// Executes a link's arguments, and puts them in its function.
    pub fn reduce(&mut self, link: &Expr) -> Result<Reduced> {
        let application = Application::of(link)?;
        let function = self.function_of(&application)?;
        if let Some(name) =
            function.atom().filter(|own| own.atom_type().is_a("GroundedProcedureNode"))
        {
            return self.call_procedure(name, application.argument).map(Reduced::Result);
        }
        let function = application.function(&function)?;
        let given = match application.argument {
            list if list.atom_type() == Some(AtomType::LIST) => {
                Item::Tree(list.map(|own| self.operand(own)?.into_tree())?)
            }
            only => self.operand(only)?,
        };
        if !application.is_put() {
            let given = given.into_tree()?;
            return function
                .applied_to(application.arguments(&function, &given)?)
                .map(Reduced::Body);
        }
        let each = match given.link() {
            Some(set) if set.atom_type() == Some(AtomType::SET) => set.children().to_vec(),
            _ if matches!(given, Item::Answer(_) | Item::Rows(_) | Item::NumberRows(_)) => {
                let rows = given.members()?.into_iter().flatten();
                rows.map(|row| self.listed(row)?.into_tree()).collect::<Result<_>>()?
            }
            _ => return self.put(&application, &function, &given.into_tree()?).map(Reduced::Body),
        };
        let bodies = each.iter().map(|given| self.put(&application, &function, given));
        bodies.collect::<Result<_>>().map(Reduced::Each)
    }

    fn function_of(&mut self, application: &Application) -> Result<Expr> {
        if !application.is_indirect() {
            return Ok(application.function.clone());
        }
        self.looked_up(application.function)
    }

    /// What a name or a value is, through any number of names.
    fn looked_up(&mut self, tree: &Expr) -> Result<Expr> {
        let found = match (tree.operation(), tree.atom()) {
            (Some(Operation::Defined), Some(name)) => self.definition(name)?,
            _ => self.execute(tree)?.into_tree()?,
        };
        match found.operation() {
            Some(Operation::Defined) => self.nested(|this| this.looked_up(&found)),
            _ => Ok(found),
        }
    }

    fn put(
        &mut self,
        application: &Application,
        function: &Function,
        given: &Expr,
    ) -> Result<Expr> {
        let arguments = application.arguments(function, given)?;
        if function.has_types() {
            let scope = Scope::new(function.declaration.as_ref(), &function.body, self)?;
            for (at, argument) in arguments.iter().enumerate() {
                if argument.atom().is_some_and(|atom| !scope.admits(at, atom)) {
                    let (name, given) = (scope.variables()[at].name(), argument.describe());
                    return Err(Error::Invalid(format!(
                        "PutLink has {given} for {name}, whose type it lacks"
                    )));
                }
            }
        }
        function.applied_to(arguments)
    }

    fn call_procedure(&mut self, node: &Atom, arguments: &Expr) -> Result<Item> {
        let (head, name) = (node.atom_type(), node.name().unwrap_or_default());
        let Some(procedure) = name.strip_prefix("scm:").map(str::trim) else {
            return Err(unsupported(format_args!(
                "a {head} whose name does not start with `scm:`"
            )));
        };
        let Some(call) = self.procedures.clone() else {
            return Err(Error::Unsupported(format!(
                "the {head} `{procedure}` is a Scheme procedure; `atomlane scheme` runs Scheme"
            )));
        };
        self.refuse_if_listing(head.name())?;
        let argument = |tree: &Expr| Datum::of_result(self.operand(tree)?, tree.role().is_query());
        let arguments = unlisted(arguments).iter().map(argument).collect::<Result<Vec<_>>>()?;
        Ok(call(self.script, procedure, &arguments)?.item())
    }
}
