"""Python's own reads and writes, beside what a table's script holds and the rules in force."""

import multiprocessing
from collections.abc import Callable

import atomlane as al
import numpy as np
import pyarrow as pa
import pytest

(X,) = al.variables("x")
TWEETY, BIRD, FLIER, PENGUIN = map(al.Concept, ["tweety", "bird", "flier", "penguin"])
FLIES = al.Inheritance(TWEETY, FLIER)
BIRDS_FLY = al.Query(al.Member(X, BIRD), al.Inheritance(X, FLIER))
NAME = pa.table({"name": ["tweety"], "kg": [99.0]})

Write = Callable[[al.Table], object]


def holding_a_device_vector() -> al.Table:
    table = al.Table()
    table.add(al.Member(TWEETY, BIRD))
    table.run(f'(cog-set-value! {TWEETY} (Predicate "kg") (OpenclFloatValue 5))')
    return table


def with_a_default(is_bird: al.Atom, *definitions: al.Atom) -> al.Table:
    """Birds fly, unless they are penguins."""
    table, unless = al.Table(), al.And(is_bird, al.Absent(al.Member(X, PENGUIN)))
    table.add(al.Member(TWEETY, BIRD), *definitions)
    rewrite = f"(Inheritance (stv 0.5 0.5) {X} {FLIER})"
    table.run(f"(cog-execute! (Query {X} {unless} {rewrite}))", fixpoint=True)
    return table


def test_python_reads_what_only_the_script_holds() -> None:
    assert holding_a_device_vector().value(TWEETY, "kg") == [5]
    assert holding_a_device_vector().gather("kg", [TWEETY]).tolist() == [[5]]
    birds = holding_a_device_vector().query(al.Member(X, BIRD))
    assert birds.group_by().sum(X, "kg").tolist() == [(5,)]


WEIGHED = '(Concept $name (alist (cons (Predicate "kg") (FloatValue $kg))))'


@pytest.mark.parametrize(
    ("write", "wanted"),
    [
        (lambda table: table.set_value(TWEETY, "kg", 99), [99]),
        (lambda table: table.set_value(TWEETY, "kg", None), None),
        (lambda table: table.scatter("kg", [TWEETY], [1.0], add=True), [6]),
        (lambda table: table.add_rows(NAME, WEIGHED), [99]),
        (lambda table: table.query(al.Member(X, BIRD)).group_by(X).count().store(X, "kg"), [1]),
    ],
)
def test_a_write_replaces_what_the_script_holds(write: Write, wanted: object) -> None:
    table = holding_a_device_vector()
    write(table)
    assert al.Table.from_bytes(table.to_bytes()).value(TWEETY, "kg") == wanted


@pytest.mark.parametrize(
    ("write", "stays"),
    [
        (lambda table: table.add(FLIES), True),
        (
            lambda table: table.add_rows(NAME, '(Inheritance (Concept $name) (Concept "flier"))'),
            True,
        ),
        (lambda table: table.set_value(FLIES, "*-TruthValueKey-*", [1, 1]), True),
        (lambda table: table.scatter("*-TruthValueKey-*", [FLIES], [1.0]), True),
        (lambda table: table.derive(BIRDS_FLY), True),
        (lambda table: table.query(BIRDS_FLY), True),
        (lambda table: table.add_rows(NAME, "(Item $name)"), False),
    ],
)
def test_a_written_fact_outlasts_a_negation(write: Write, stays: bool) -> None:
    table = with_a_default(al.Member(X, BIRD))
    ids = table.ids([FLIES]).tolist()
    write(table)
    assert table.ids([FLIES]).tolist() == ids
    table.add(al.Member(TWEETY, PENGUIN))
    assert (FLIES in table) == stays


def test_a_rule_with_a_defined_name_is_not_run_again_for_nothing() -> None:
    name = al.DefinedPredicate("is a bird")
    table = with_a_default(
        al.Evaluation(name, X), al.Define(name, al.Lambda(X, al.Member(X, BIRD)))
    )
    ids = table.ids([FLIES]).tolist()
    assert table.query(al.Inheritance(X, FLIER)).tolist() == [("tweety",)]
    assert table.ids([FLIES]).tolist() == ids


def test_a_script_that_fails_leaves_no_rule_waiting() -> None:
    table, name = al.Table(), al.DefinedSchema("twice")
    twice = f"{al.Define(name, BIRD)} {al.Define(name, FLIER)}"
    with pytest.raises(al.Error, match="different DefineLink"):
        table.run(f"(cog-execute! {BIRDS_FLY}) {twice}", fixpoint=True)
    table.add(al.Member(TWEETY, BIRD))
    assert FLIES not in table


def test_a_query_may_have_a_condition_for_the_host() -> None:
    table = holding_a_device_vector()
    age = al.FloatValueOf(X, al.Predicate("age"), al.Number(7))
    assert table.query(al.Member(X, BIRD), al.GreaterThan(age, 5)).tolist() == [("tweety",)]


def test_a_key_with_a_scope_is_the_same_after_a_snapshot() -> None:
    table, (y,) = holding_a_device_vector(), al.variables("y")
    table.set_value(TWEETY, al.Lambda(X, al.List(X)), 1)
    assert al.Table.from_bytes(table.to_bytes()).value(TWEETY, al.Lambda(y, al.List(y))) == [1]


def test_rules_in_force_follow_an_import() -> None:
    table = al.Table()
    table.run(f"(cog-execute! {BIRDS_FLY})", fixpoint=True)
    table.add_rows(NAME, '(Member (Concept $name) (Concept "bird"))')
    assert FLIES in table


def test_an_array_of_the_wrong_shape_is_not_regrouped() -> None:
    table = holding_a_device_vector()
    with pytest.raises(ValueError, match="3 rows do not suit 2 atoms"):
        table.scatter("at", [TWEETY, BIRD], np.ones((3, 2)))
    table.scatter("at", [TWEETY, BIRD], np.ones((2, 3)))
    with pytest.raises(al.Error, match="queries of 2 numbers"):
        table.query(al.Member(X, BIRD)).nearest(X, "at", np.ones((3, 2)), 1)
    with pytest.raises(ValueError, match="flat buffer"):
        table.gather("at", [TWEETY, BIRD]).scatter([1], [9])


def test_a_forked_child_launches_on_the_cpu() -> None:
    device = al.Device("cpu://")
    bump = device.build("kernel void bump(global float *x) { x[get_global_id(0)]++; }").bump
    numbers = device.zeros(3)

    def launch(wanted: int) -> None:
        bump(3, numbers)
        assert numbers.tolist() == [wanted] * 3

    launch(1)
    child = multiprocessing.get_context("fork").Process(target=launch, args=[2], daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
