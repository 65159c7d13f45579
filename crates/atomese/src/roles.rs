//! What each type of atom does when it is stored, matched and executed.
//!
//! A type that OpenCog acts on is refused wherever this table does not say what to do with it.

use std::ops::{Div, Mul, Sub};
use std::sync::LazyLock;

use atomlane_core::scopes::is_scope;
use atomlane_core::{AtomType, Error};
use hashbrown::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Role {
    pub stored: Stored,
    pub matched: Matched,
    pub executed: Executed,
}

/// What writing it does, beside storing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    Data,
    /// It is one atom with those that differ only in bound names.
    Scope,
    /// It replaces the one that has the same first child.
    State,
    /// It must be the only one with its first child, whose type is under one of these.
    Definition(&'static [&'static str]),
    /// It is executed where it is written, and is never stored.
    Acts,
    /// The same, unless it has variables, as it does in a rule.
    ActsIfClosed,
}

/// What it means in a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matched {
    Data,
    /// As a clause. Inside a link it is data.
    Condition(Condition),
    /// Any of its children, as a clause or inside a link.
    Choice,
    /// Data inside a link or a `Present`. As a clause it is executed, and must be true.
    Literal,
    /// Any atom of a type or a shape.
    Wildcard,
    /// It changes how what it holds is matched.
    Quotation,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    All,
    Any,
    Present,
    Not,
    Constant(bool),
    Comparison(Comparison),
    FirstBit,
    /// A pattern with variables of its own has a match.
    Exists,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Identical,
    Equal,
    /// Equal but for the names of variables.
    AlphaEqual,
    /// No two are equal.
    Exclusive,
    Greater,
    Less,
}

impl Comparison {
    /// Each operand is compared with the one before it, or for `Exclusive` with all before it.
    pub fn first_compared_with(self, operand: usize) -> usize {
        if self == Self::Exclusive { 0 } else { operand - 1 }
    }
}

/// What executing it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Executed {
    Itself,
    /// Itself as an operand or a rewrite, and its truth where that is asked for.
    Statement,
    /// Itself as a rewrite, or as the atom that has a value. Anywhere else it gives its truth.
    Connective,
    Runs(Operation),
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Arithmetic,
    Comparison(Comparison),
    ValueOf,
    LiteralValueOf,
    SetValue(Gives),
    IncrementValue(Gives),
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
    Satisfaction,
    /// A name gives what its definition does.
    Defined,
    Put,
    /// An `ExecutionOutput`, or an `Evaluation` of anything but a plain predicate.
    Call,
    Cond,
    Delete {
        is_recursive: bool,
    },
    CollectionOf,
    LinkSignature,
    /// Its operand as it is.
    Unexecuted,
    Trigger,
    /// `BoolAnd`, `BoolOr` or `BoolNot`.
    Bitwise(Condition),
}

/// The result of setting a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gives {
    Value,
    Atom,
}

/// In the order that they are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    Strength,
    Confidence,
    Count,
}

impl Truth {
    /// The confidence past which a count grows no more.
    pub const SUREST: f64 = 0.999_999_8;

    /// Its number in a truth value, or in that of an atom which has none.
    pub fn of(self, numbers: Option<&[f64]>) -> Option<f64> {
        match (self, numbers.unwrap_or(&[1.0, 0.0])) {
            (Self::Count, [_, sure]) => Some(Self::count(sure.min(Self::SUREST))),
            (_, numbers) => numbers.get(self as usize).copied(),
        }
    }

    /// The count that has a confidence, or an expression of those.
    pub fn count<T: Clone + Div<Output = T>>(sure: T) -> T
    where
        f64: Mul<T, Output = T> + Sub<T, Output = T>,
    {
        /// The count that gives a confidence of a half.
        const HALF_SURE: f64 = 800.0;
        HALF_SURE * sure.clone() / (1.0 - sure)
    }
}

/// The rows are tried in order, and the last that names a type holds. A `*` names its subtypes too.
fn rows() -> Vec<(&'static str, Role)> {
    use self::Comparison::{AlphaEqual, Equal, Exclusive, Greater, Identical, Less};
    use Condition::{All, Any, Constant, Exists, FirstBit, Not, Present};
    use Executed::{Connective, Itself, Runs, Statement};
    use Matched::{Choice, Literal, Quotation, Wildcard};
    use Stored::{Acts, ActsIfClosed, Data, Definition, State};

    let role = |stored, matched, executed| Role { stored, matched, executed };
    let connective = |condition| role(Data, Matched::Condition(condition), Connective);
    let runs = |operation| role(Data, Literal, Runs(operation));
    let compares = |how| {
        role(Data, Matched::Condition(Condition::Comparison(how)), Runs(Operation::Comparison(how)))
    };
    let deletes =
        |is_recursive| role(ActsIfClosed, Literal, Runs(Operation::Delete { is_recursive }));
    let defined = &["DefinedProcedureNode", "DefinedTypeNode"];
    vec![
        ("*ExecutableLink *EvaluatableLink", role(Data, Literal, Executed::Refused)),
        ("*GroundedProcedureNode", role(Data, Literal, Executed::Refused)),
        ("*DefinedProcedureNode DefinedTypeNode NameNode", runs(Operation::Defined)),
        ("SignNode SignatureLink", role(Data, Wildcard, Itself)),
        ("GroupLink", role(Data, Matched::Refused, Itself)),
        ("AlwaysLink", role(Data, Matched::Refused, Executed::Refused)),
        ("QuoteLink LocalQuoteLink", role(Data, Quotation, Runs(Operation::Unexecuted))),
        ("UnquoteLink", role(Data, Quotation, Itself)),
        ("DontExecLink", runs(Operation::Unexecuted)),
        ("TriggerLink", role(Acts, Matched::Refused, Runs(Operation::Trigger))),
        ("DeleteLink", deletes(false)),
        ("DeleteRecursiveLink", deletes(true)),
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
        ("AlphaEqualLink", compares(AlphaEqual)),
        ("ExclusiveLink", compares(Exclusive)),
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
        ("SetValueLink", runs(Operation::SetValue(Gives::Value))),
        ("SetValueOnLink", runs(Operation::SetValue(Gives::Atom))),
        ("IncrementValueLink", runs(Operation::IncrementValue(Gives::Value))),
        ("IncrementValueOnLink", runs(Operation::IncrementValue(Gives::Atom))),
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
        ("SatisfactionLink", role(Data, Matched::Condition(Exists), Runs(Operation::Satisfaction))),
        ("PutLink", runs(Operation::Put)),
        ("ExecutionOutputLink", runs(Operation::Call)),
        ("CondLink", runs(Operation::Cond)),
        ("CollectionOfLink", runs(Operation::CollectionOf)),
        ("LinkSignatureLink", runs(Operation::LinkSignature)),
        ("BoolAndLink", runs(Operation::Bitwise(All))),
        ("BoolOrLink", runs(Operation::Bitwise(Any))),
        ("BoolNotLink", runs(Operation::Bitwise(Not))),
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
            matches!(Self::of(first).matched, Matched::Literal | Matched::Condition(_))
                || first.name() == "LambdaLink"
        };
        // With anything but a plain predicate, an `Evaluation` is a call.
        if link == AtomType::EVALUATION && first.is_some_and(is_called) {
            let executed = Executed::Runs(Operation::Call);
            return Self { matched: Matched::Literal, executed, ..Self::DATA };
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

    /// Whether writing it may execute it.
    pub fn may_act(self) -> bool {
        matches!(self.stored, Stored::Acts | Stored::ActsIfClosed)
    }

    pub fn is_query(self) -> bool {
        matches!(self.operation(), Some(Operation::Meet | Operation::Query))
    }
}

/// The error for doing something that OpenCog does, and that is not implemented.
pub fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::Unsupported(format!("{what} is not supported"))
}
