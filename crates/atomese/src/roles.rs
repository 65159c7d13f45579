//! What each type of atom does when it is stored, matched and executed.
//!
//! A type that OpenCog acts on is refused wherever this table does not say what to do with it.

use std::sync::LazyLock;

use atomlane_core::scopes::is_scope;
use atomlane_core::{AtomType, Error};
use hashbrown::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Role {
    pub stored: Stored,
    pub matched: Matched,
    pub executed: Executed,
}

/// What writing it does, beside storing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stored {
    Data,
    /// It is one atom with those that differ only in bound names.
    Scope,
    /// It replaces the one that has the same first child.
    State,
    /// It must be the only one with its first child, whose type is under one of these.
    Definition(&'static [&'static str]),
    /// OpenCog acts on it at once, which is refused.
    Acts,
    /// The same, unless it has variables, as it does in a rule.
    ActsIfClosed,
}

/// What it means in a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Matched {
    Data,
    /// As a clause. Inside a link it is data.
    Condition(Condition),
    /// Any of its children, as a clause or inside a link.
    Choice,
    /// Data inside a link or a `Present`, and refused as a clause.
    Literal,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    All,
    Any,
    Present,
    Not,
    Constant(bool),
    Comparison(Comparison),
    FirstBit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Identical,
    Equal,
    Greater,
    Less,
}

/// What executing it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Executed {
    Itself,
    /// Itself as an operand or a rewrite. Asking for its truth is refused.
    Statement,
    /// Itself as a rewrite, or as the atom that has a value. Anywhere else it is refused.
    Connective,
    Runs(Operation),
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Arithmetic,
    Comparison(Comparison),
    ValueOf,
    LiteralValueOf,
    SetValue,
    IncrementValue,
    SizeOf,
    ElementOf,
    Decimate,
    IncomingOf,
    /// A number of an older truth value.
    TruthOf(Truth),
    Meet,
    Query,
    Filter,
    FloatColumn,
}

/// In the order that they are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Truth {
    Strength,
    Confidence,
    Count,
}

impl Truth {
    /// Its number in a truth value, or in that of an atom which has none.
    pub fn of(self, numbers: Option<&[f64]>) -> Option<f64> {
        /// The count that gives a confidence of a half.
        const HALF_SURE: f64 = 800.0;
        const SUREST: f64 = 0.999_999_8;
        match (self, numbers.unwrap_or(&[1.0, 0.0])) {
            (Self::Count, [_, sure]) => {
                Some(HALF_SURE * sure.min(SUREST) / (1.0 - sure.min(SUREST)))
            }
            (_, numbers) => numbers.get(self as usize).copied(),
        }
    }
}

/// The rows are tried in order, and the last that names a type holds. A `*` names its subtypes too.
fn rows() -> Vec<(&'static str, Role)> {
    use self::Comparison::{Equal, Greater, Identical, Less};
    use Condition::{All, Any, Constant, FirstBit, Not, Present};
    use Executed::{Connective, Itself, Runs, Statement};
    use Matched::{Choice, Literal};
    use Stored::{Acts, ActsIfClosed, Data, Definition, State};

    let role = |stored, matched, executed| Role { stored, matched, executed };
    let connective = |condition| role(Data, Matched::Condition(condition), Connective);
    let runs = |operation| role(Data, Literal, Runs(operation));
    let compares = |how| {
        role(Data, Matched::Condition(Condition::Comparison(how)), Runs(Operation::Comparison(how)))
    };
    let defined = &["DefinedProcedureNode", "DefinedTypeNode"];
    vec![
        ("*ExecutableLink *EvaluatableLink", role(Data, Literal, Executed::Refused)),
        ("*DefinedProcedureNode *GroundedProcedureNode", role(Data, Literal, Executed::Refused)),
        ("DefinedTypeNode NameNode", role(Data, Literal, Executed::Refused)),
        ("GlobNode SignNode SignatureLink GroupLink", role(Data, Matched::Refused, Itself)),
        (
            "QuoteLink UnquoteLink *DontExecLink AlwaysLink DefinedPredicateNode GroundedPredicateNode",
            role(Data, Matched::Refused, Executed::Refused),
        ),
        ("TriggerLink", role(Acts, Matched::Refused, Executed::Refused)),
        ("*DeleteLink", role(ActsIfClosed, Literal, Executed::Refused)),
        ("StateLink", role(State, Matched::Data, Itself)),
        ("DefineLink", role(Definition(defined), Matched::Data, Itself)),
        ("PipeLink", role(Definition(&["NameNode"]), Matched::Data, Itself)),
        ("RuleLink", Role::DATA),
        ("MemberLink SubsetLink EvaluationLink", role(Data, Matched::Data, Statement)),
        ("*TypeChoice", role(Data, Literal, Statement)),
        ("ConnectorChoice", role(Data, Literal, Connective)),
        ("AndLink SequentialAndLink", connective(All)),
        ("OrLink SequentialOrLink", connective(Any)),
        ("ChoiceLink", role(Data, Choice, Connective)),
        ("PresentLink", connective(Present)),
        ("NotLink AbsentLink", connective(Not)),
        ("TrueLink", connective(Constant(true))),
        ("FalseLink", connective(Constant(false))),
        ("IdenticalLink", compares(Identical)),
        ("EqualLink", compares(Equal)),
        ("GreaterThanLink", compares(Greater)),
        ("LessThanLink", compares(Less)),
        (
            "PlusLink MinusLink TimesLink DivideLink MinLink MaxLink PowLink Log2Link ExpLink \
             SineLink CosineLink TanLink FloorLink HeavisideLink AccumulateLink",
            runs(Operation::Arithmetic),
        ),
        ("ValueOfLink FloatValueOfLink StreamValueOfLink", runs(Operation::ValueOf)),
        ("BoolValueOfLink", role(Data, Matched::Condition(FirstBit), Runs(Operation::ValueOf))),
        ("LiteralValueOfLink", runs(Operation::LiteralValueOf)),
        ("SetValueLink", runs(Operation::SetValue)),
        ("IncrementValueLink", runs(Operation::IncrementValue)),
        ("SizeOfLink", runs(Operation::SizeOf)),
        ("ElementOfLink", runs(Operation::ElementOf)),
        ("DecimateLink", runs(Operation::Decimate)),
        ("IncomingOfLink", runs(Operation::IncomingOf)),
        ("StrengthOfLink", runs(Operation::TruthOf(Truth::Strength))),
        ("ConfidenceOfLink", runs(Operation::TruthOf(Truth::Confidence))),
        ("CountOfLink", runs(Operation::TruthOf(Truth::Count))),
        ("MeetLink GetLink", runs(Operation::Meet)),
        ("QueryLink BindLink", runs(Operation::Query)),
        ("FilterLink", runs(Operation::Filter)),
        ("FloatColumn", runs(Operation::FloatColumn)),
    ]
}

/// By long name, for the types that are more than data.
static ROLES: LazyLock<HashMap<&'static str, Role>> = LazyLock::new(|| {
    let (types, mut roles) = (AtomType::all(), HashMap::new());
    for (names, role) in rows() {
        for name in names.split_whitespace() {
            let Some(ancestor) = name.strip_prefix('*') else {
                roles.insert(name, role);
                continue;
            };
            let subtypes = types.iter().filter(|known| known.is_a(ancestor));
            roles.extend(subtypes.map(|known| (known.name(), role)));
        }
    }
    for scope in types.into_iter().filter(|&known| is_scope(known)) {
        roles.entry(scope.name()).or_insert(Role::DATA).stored = Stored::Scope;
    }
    roles
});

impl Role {
    pub const DATA: Self =
        Self { stored: Stored::Data, matched: Matched::Data, executed: Executed::Itself };

    pub fn of(atom_type: AtomType) -> Self {
        ROLES.get(atom_type.name()).copied().unwrap_or(Self::DATA)
    }

    /// That of the link type with a long or short name, which need not exist.
    pub fn of_link_named(name: &str) -> Self {
        let role = ROLES.get(name).or_else(|| ROLES.get(&*format!("{name}Link")));
        role.copied().unwrap_or(Self::DATA)
    }

    /// That of a link, by its type and its first child's.
    pub fn of_link(link: AtomType, first: Option<AtomType>) -> Self {
        let is_called = |first: AtomType| {
            Self::of(first).matched != Matched::Data || first.name() == "LambdaLink"
        };
        // With anything but a plain predicate, an `Evaluation` is a call.
        if link == AtomType::EVALUATION && first.is_some_and(is_called) {
            return Self { matched: Matched::Literal, executed: Executed::Refused, ..Self::DATA };
        }
        Self::of(link)
    }

    pub fn operation(self) -> Option<Operation> {
        if let Executed::Runs(operation) = self.executed { Some(operation) } else { None }
    }

    /// Whether it stands for something other than itself wherever a result is wanted.
    pub fn is_executable(self) -> bool {
        matches!(self.executed, Executed::Runs(_) | Executed::Refused)
    }

    pub fn is_query(self) -> bool {
        matches!(self.operation(), Some(Operation::Meet | Operation::Query))
    }
}

/// The error for doing something that OpenCog does, and that is not implemented.
pub(crate) fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::Unsupported(format!("{what} is not supported"))
}
