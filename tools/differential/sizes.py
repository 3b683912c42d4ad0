"""Random arithmetic on sizes, and conditions on it."""

from scope import BOOL, FLOAT, INT32, INT64, Scope, Value


def any_number(s: Scope) -> Value:
    return s.constant(s.random.randint(-3, 5)) if s.chance(0.3) else s.random.choice(s.numbers)


def extreme(s: Scope, op: str, a: Value, b: Value) -> Value:
    if s.opset >= 12 and s.chance(0.8):
        return s.op(op, a, b)
    first_wins = s.op("Less" if op == "Min" else "Greater", a, b, dtype=BOOL)
    return s.op("Where", first_wins, a, b, dtype=INT64)


def clamped(s: Scope, low: int, high: int) -> Value:
    at_most = extreme(s, "Min", any_number(s), s.constant(high))
    return extreme(s, "Max", at_most, s.constant(low))


def condition(s: Scope) -> Value:
    kind = s.random.randrange(10)
    if kind == 0:
        return s.random.choice(s.flags)
    if kind == 1:
        return s.op("Not", condition(s))
    if kind == 2:
        return s.op(s.random.choice(["And", "Or", "Xor"]), condition(s), condition(s))
    if kind == 3:
        return s.cast(s.random.choice(s.numbers), BOOL)
    ops = [
        "Equal",
        "Less",
        "Greater",
        *(["LessOrEqual", "GreaterOrEqual"] if s.opset >= 12 else []),
    ]
    other = s.constant(s.random.randint(0, 1)) if kind < 7 else any_number(s)
    return s.op(s.random.choice(ops), s.random.choice(s.numbers[-4:]), other, dtype=BOOL)


def new_number(s: Scope) -> Value:
    a = s.random.choice(s.numbers)
    kind = s.random.randrange(12)
    if kind < 2:
        divisor = clamped(s, 1, 4) if s.chance(0.3) else s.constant(s.random.choice([-2, 2, 3, 4]))
        if s.chance(0.5):
            return s.op("Div", a, divisor)
        return s.op("Mod", a, divisor, fmod=s.random.randint(0, 1))
    if kind < 5:
        return extreme(s, s.random.choice(["Min", "Max"]), a, any_number(s))
    if kind == 5:
        return s.op("Where", condition(s), a, any_number(s), dtype=INT64)
    if kind == 6:
        return s.op(s.random.choice(["Neg", "Abs", "Sign"]), a)
    if kind == 7:
        if s.chance(0.5):
            return s.cast(s.cast(a if s.chance(0.5) else condition(s), INT32), INT64)
        half = s.op("Mul", s.cast(a, FLOAT), s.constant(0.5, FLOAT))
        return s.cast(s.op(s.random.choice(["Floor", "Ceil"]), half), INT64)
    if kind == 8:
        pair, place = s.vector(a, any_number(s)), s.random.randint(0, 1)
        op, where = s.random.choice([("ScatterND", [[place]]), ("ScatterElements", [place])])
        written = s.op(op, pair, s.constant(where), s.vector(any_number(s)))
        return s.op("Gather", written, s.constant(s.random.randint(-2, 1)), shape=[])
    if kind == 9:
        return s.op("Mul", clamped(s, -4, 9), any_number(s))
    return s.op(s.random.choice(["Add", "Sub"]), a, any_number(s))
