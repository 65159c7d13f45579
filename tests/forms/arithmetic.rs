//! Arithmetic links.

use atomlane::Result;
use atomlane_conformance::{Case, Fixture, cases};

use crate::Session;

pub const CASES: &[Case] = cases! {
    |info| info.f64 => lengths_and_broadcasts, operands_decide_the_type, misuse_is_named,
        functions_and_infinities;
};

/// `[1 2]` is a `Number`.
fn check_numbers(t: &Fixture, forms_and_numbers: &[(&str, &str)]) -> Result<()> {
    let mut session = Session::new(t, "")?;
    forms_and_numbers.iter().try_for_each(|(form, numbers)| {
        let form = form.replace('[', "(Number ").replace(']', ")");
        session.check(&[(&form, &format!("(NumberNode \"{numbers}\")"))])
    })
}

fn lengths_and_broadcasts(t: &Fixture) -> Result<()> {
    let deep = format!("{} [1 2] {}", "(Plus [1] ".repeat(900), ")".repeat(900));
    check_numbers(
        t,
        &[
            ("(Plus [1 2] [10 20 30])", "11 22 30"),
            ("(Minus [1 2] [10 20 30])", "-9 -18 -30"),
            ("(Times [1 2] [10 20 30])", "10 40 30"),
            ("(Divide [1 2] [2 8 4])", "0.5 0.25 0.25"),
            ("(Plus [100] [1 2] [10 20 30])", "111 122 130"),
            ("(Plus [1 2] (Min [100] [200 300]) [10 20 30])", "111 122 130"),
            ("(Accumulate (Min [1] []))", "0"),
            ("(Min [1 25] [10 20 30])", "1 20"),
            ("(Max [1 5 3] [2])", "2"),
            ("(Min [1 9 3])", "1 9 3"),
            ("(Minus [1 -2])", "-1 2"),
            ("(Heaviside [-1 0 2])", "0 1 1"),
            ("(Floor [-1.5 2.5])", "-2 2"),
            ("(Accumulate (Times [1 2 3] [2]))", "12"),
            ("(Divide [1 3] (Accumulate [1 3]))", "0.25 0.75"),
            (&deep, "901 902"),
        ],
    )
}

fn functions_and_infinities(t: &Fixture) -> Result<()> {
    check_numbers(
        t,
        &[
            ("(Pow [2 -3 4] [2 2])", "4 9"),
            ("(Pow [2] [1 2 3])", "2 4 8"),
            ("(Log2 [8 0 1 0.125 64 536870912])", "3 -inf 0 -3 6 29"),
            ("(Plus (Exp [0]) (Sine [0]) (Cosine [0]) (Tan [0]))", "2"),
            ("(Divide [1 -1] [0])", "inf -inf"),
        ],
    )
}

fn operands_decide_the_type(t: &Fixture) -> Result<()> {
    let data = "(cog-set-value! :v @host (Float32Value 1 2)) (cog-set-value! :v @node (Number 1 2))
        (cog-set-value! :v @device (OpenclFloatValue 1 2))";
    Session::new(t, data)?.check(&[
        ("(Plus (Number 1) (ValueOf :v @node))", r#"(NumberNode "2 3")"#),
        ("(Plus (Number 1) (FloatValueOf :v @node))", "(FloatValue 2 3)"),
        ("(Plus (Number 1) (ValueOf :v @host))", "(FloatValue 2 3)"),
        ("(Plus (Number 1) (ValueOf :v @device))", "(FloatValue 2 3)"),
        ("(Plus (Number 1) (cog-execute! (Minus (FloatValue -1 -2))))", "(FloatValue 2 3)"),
        ("(Accumulate (Heaviside (RandomStream 5)))", "(FloatValue 5)"),
        ("(SetValue :v @twice (Times (Number 2) (ValueOf :v @device)))", ""),
        ("(ValueOf :v @twice)", "(FloatValue 2 4)"),
    ])
}

fn misuse_is_named(t: &Fixture) -> Result<()> {
    let doubling = "(define d (Plus d d)) ".repeat(20);
    Session::new(t, &format!("(define d (Number 1)) {doubling}"))?.check_refused(&[
        ("(Minus (Number 10) (Number 3) (Number 2))", "MinusLink takes one or two operands"),
        ("(Pow (Number 2))", "PowLink takes two"),
        ("(GreaterThan (Number 2))", "GreaterThanLink takes two"),
        ("(Floor)", "FloorLink takes one"),
        ("(Plus (Number 1) :oak)", "oak"),
        ("(Plus (Number 1) (FloatValueOf :oak @kg))", "has no value"),
        ("d", "limit of 100000"),
    ])
}
