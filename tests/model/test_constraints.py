"""Constraints and formulas against direct evaluation in every world."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_oracle import pick, seeds, worlds

from procnet import (
    AllDifferent,
    Allowed,
    Clause,
    Forbidden,
    Formula,
    InputError,
    MarkovNetwork,
    Predicate,
)
from procnet.model.factor_graph import GraphBuilder
from procnet.model.syntax import DEEPEST, quote

COLOURS = ["red", "green", "blue"]
SMALL = MarkovNetwork(
    {"a": COLOURS, "b": COLOURS[::-1], "c": COLOURS[:2], "d": COLOURS, "e e": COLOURS, "f": ["red"]}
    | {"g": COLOURS[1:]}
)


def bits(count):
    return MarkovNetwork({f"x{place}": 2 for place in range(count)})


def run(network, graph):
    """Each variable's state in every world, and whether the world survives the other tables."""
    cards = [len(variable.states) for variable in network.variables]
    states = list(np.indices(cards).reshape(len(cards), -1))
    alive = np.ones(len(states[0]))
    for table in range(graph.table_count):
        scope, values = graph.scope(table), graph.table(table)
        assert len(set(scope)) == len(scope) and np.isin(values, [0, 1]).all()
        if graph.child[table] < 0:
            alive *= values[tuple(states[each] for each in scope)]
        else:
            assert scope[-1] == graph.child[table] == len(states) and (values.sum(-1) == 1).all()
            chosen = values.argmax(-1)[tuple(states[each] for each in scope[:-1])]
            states.append(np.broadcast_to(chosen, alive.shape))
    assert len(states) == len(graph.cards)
    return states, alive


def check(network, rule, test, *, written=True):
    expected = [bool(test(world)) for world in worlds(network)]
    for each in [rule, Formula(rule.written(network))] if written else [rule]:
        assert run(network, network.constrained(each).graph)[1].tolist() == expected
    builder = GraphBuilder(network.graph)
    indicator = rule.indicator(network, builder)
    states, alive = run(network, builder.build())
    assert alive.all() and states[indicator].tolist() == expected


def random_formula(rng, depth):
    """Its text, and the same thing as a function."""
    kind = rng.integers(3, 8) if depth and rng.random() < 0.85 else rng.integers(3)
    x, y = pick(rng, SMALL.names[:5], 2)
    some = pick(rng, SMALL[x].states, rng.integers(1, 3))
    if kind == 0:
        return f"{quote(x)}={some[0]}", lambda w: w[x] == some[0]
    if kind == 1:
        return f"{quote(x)} in {{{', '.join(some)}}}", lambda w: w[x] in some
    if kind == 2:
        return f"{quote(x)} != {quote(y)}", lambda w: w[x] != w[y]
    parts = [random_formula(rng, depth - 1) for _ in range(rng.integers(2, 4))]
    symbol, combine = [
        ("!", None),
        ("&", all),
        ("|", any),
        ("->", lambda values: not all(values[:-1]) or values[-1]),
        ("<->", lambda values: values.count(False) % 2 == 0),
    ][kind - 3]
    if symbol == "!":
        return f"!({parts[0][0]})", lambda w: not parts[0][1](w)
    text = f" {symbol} ".join(f"({text})" for text, _ in parts)
    return text, lambda w: combine([test(w) for _, test in parts])


@settings(max_examples=60)
@given(seeds)
def test_a_formula_and_its_negation_agree_with_evaluation(rng):
    text, test = random_formula(rng, 3)
    check(SMALL, Formula(text), test, written=False)
    check(SMALL, Formula(text).negated(), lambda world: not test(world))


@pytest.mark.parametrize(
    ("text", "test"),
    [
        ("p | q & !r", lambda p, q, r: p or (q and not r)),
        ("p & q | r", lambda p, q, r: (p and q) or r),
        ("p -> q -> r", lambda p, q, r: not p or not q or r),
        ("(p -> q) -> r", lambda p, q, r: (p and not q) or r),
        ("p | q->r", lambda p, q, r: not (p or q) or r),
        ("p -> q <-> !!!r", lambda p, q, r: (not p or q) != r),
        ("!(!(p)) & !!q", lambda p, q, r: p and q),
        ("x0 in {} | !x1 != 1", lambda p, q, r: q),
        ("x0 = x0 & x1 = @x2", lambda p, q, r: q == r),
    ],
)
def test_precedence(text, test):
    text = text.replace("p", "x0=1").replace("q", "x1=1").replace("r", "x2=1")
    check(bits(3), Formula(text), lambda world: test(*(s == "1" for s in world.values())))


def test_constants():
    check(bits(2), Formula("true & !false"), lambda world: True)
    check(bits(2), Formula("false | x0=1 & true"), lambda world: world["x0"] == "1")


@settings(max_examples=40)
@given(seeds)
def test_clauses(rng):
    pairs = [(variable.name, state) for variable in SMALL.variables for state in variable.states]
    yes, no = pick(rng, pairs, rng.integers(8)), pick(rng, pairs, rng.integers(3))
    check(
        SMALL,
        Clause(yes, negated=no),
        lambda w: any(w[x] == s for x, s in yes) or any(w[x] != s for x, s in no),
    )


@settings(max_examples=25)
@given(seeds)
def test_small_relations(rng):
    scope = pick(rng, SMALL.names, rng.integers(5))
    everything = sorted({tuple(world[name] for name in scope) for world in worlds(SMALL)})
    rows = pick(rng, everything, rng.integers(len(everything) + 1))

    def row(world):
        return tuple(world[name] for name in scope)

    check(SMALL, Allowed(scope, rows + rows[:1]), lambda world: row(world) in rows)
    check(SMALL, Forbidden(scope, rows), lambda world: row(world) not in rows)
    check(SMALL, Predicate(scope, lambda *states: states in rows), lambda w: row(w) in rows)
    check(SMALL, AllDifferent(scope), lambda world: len(set(row(world))) == len(scope))


@pytest.mark.parametrize("count", [1, 10, 70])
def test_a_wide_tuple_list_is_an_automaton(count):
    rng, network = np.random.default_rng(count), bits(15)
    rows = {tuple(map(str, row)) for row in rng.integers(2, size=(count, 15))}
    rule = Forbidden(network.names, rows)
    assert len(network.constrained(rule).graph.cards) > 15
    check(network, rule, lambda world: tuple(world.values()) not in rows, written=False)


def test_long_rules_take_linear_space():
    network, rng = bits(2000), np.random.default_rng(0)
    literals = [f"{name}=1" for name in network.names]
    for rule in Clause(dict.fromkeys(network.names, 1)), Formula(" | ".join(literals)):
        graph = network.constrained(rule).graph
        assert set(graph.cards) == {2} and len(graph.values) <= 8 * 2000
    for symbol in "&", "->", "<->":
        graph = network.constrained(Formula(symbol.join(literals)).negated()).graph
        assert len(graph.values) <= 32 * 2000
    sizes = [
        len(network.constrained(Allowed(network.names[:40], rows)).graph.values)
        for rows in (rng.integers(2, size=(count, 40)) for count in (200, 800))
    ]
    assert sizes[1] < 6 * sizes[0]


def test_a_conjunction_splits_and_its_small_parts_are_single_tables():
    rule = Formula("x0=1 & !(x1=1 | x2=0 & x3=1) & (x4=1 -> x5=0)")
    graph = bits(6).constrained(rule).graph
    assert [graph.scope(table).tolist() for table in range(4)] == [[0], [1], [2, 3], [4, 5]]
    assert graph.table_count == 4


def test_scopes_use_the_networks_spelling():
    assert Formula("A=red | d != b & a=blue").scope(SMALL) == ("a", "d", "b")
    assert Clause({"B": "red"}, {"b": "blue", "c": "red"}).scope(SMALL) == ("b", "c")
    assert AllDifferent(["D", "a"]).scope(SMALL) == ("d", "a")


@given(st.text() | st.sampled_from(["in", "true", "a-", "-", "\\u0041", "0"]), st.text())
def test_any_name_can_be_written(name, state):
    network = MarkovNetwork({name: [state, state + "'"]})
    rule = Clause({name: state})
    assert rule.written(network).isprintable()
    check(network, rule, lambda world: world[name] == state)


@given(st.text("ab=!&|()<->{},'\"\\ @in\n", max_size=12))
def test_any_text_is_read_or_pointed_at(text):
    try:
        assert SMALL.constrained(Formula(text)).graph.table_count
    except InputError as error:
        assert str(error).endswith("^")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "column 1 .*expected a variable, but found the end"),
        ("a=red & & b=red", "column 9 .*found '&'"),
        ("(a=red | b=red", r"column 15 .*or \)"),
        ("a=red)", "column 6 .*or the end"),
        ("a red", "column 3 .*expected =, != or in"),
        ("a in {red blue}", "column 11 .*comma"),
        ("a='red", "column 3 .*never closed"),
        ("a=red &\n b=gren", "line 2, column 2 .*Did you mean 'green'"),
        ("a=red | ee=red", "column 9 .*Did you mean 'e e'"),
        ("a != ee", "Or the variable 'e e'"),
        ("f = g", "no state in common"),
        ("(" * 100_000, f"column {DEEPEST + 1} .*nest"),
    ],
    ids=lambda text: text[:12],
)
def test_errors_point_at_their_column(text, message):
    with pytest.raises(InputError, match=message):
        SMALL.constrained(Formula(text).negated())


def test_the_deepest_formula_is_read():
    text = "!(x0=1 & " * DEEPEST + "x1=1" + ")" * DEEPEST
    check(bits(2), Formula(text), lambda world: world["x0"] == "0" or world["x1"] == "1")


def test_a_name_that_is_both_a_state_and_a_variable():
    network = MarkovNetwork({"0": 2, "1": 2})
    with pytest.raises(InputError, match=r"both a state.*0 in \{1\}.*0 = @1"):
        network.constrained(Formula("0 != 1"))
    check(network, AllDifferent(["0", "1"]), lambda world: world["0"] != world["1"])
    check(network, Clause(negated={"0": "1"}), lambda world: world["0"] == "0")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda names: Predicate(names[:21], max), "more than 1,048,576"),
        (lambda names: Predicate(names[:2], "max"), "must be a function"),
        (lambda names: AllDifferent(names), "limit of 1,000"),
        (lambda names: AllDifferent(["x1", "X1"]), "'x1' twice"),
        (lambda names: Allowed(names[:2], [[0]]), "a state for each"),
        (lambda names: Allowed(names[:2], [[0, 2]]), "no state '2'"),
        (lambda names: Clause([1, -2]), "pairs"),
        (lambda names: Formula(3), "must be text"),
    ],
)
def test_bad_constraints_are_refused(make, message):
    network = bits(1001)
    with pytest.raises(InputError, match=message):
        network.constrained(make(network.names))
