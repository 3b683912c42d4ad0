"""Ifs, Loops, sequences, Optionals and functions."""

from ..scene import Scene


def branches(then: str, otherwise: str, head: str = "", before: str = "") -> str:
    return f"""(float[n, 4] x, bool c) => (y) {head} {{ {before}
        y = If(c) <then_branch = a () => (p) {{ {then} }},
                   else_branch = b () => (q) {{ {otherwise} }}> }}"""


def loop(call: str, step: str, results: str = "float[n, 4] next") -> str:
    return f"""(float[n, 4] x, int64 trips) => (y)
        <bool yes = {{1}}, int64 three = {{3}}, int64 two = {{2}}> {{
        {call} <body = step (int64 i, bool go, float[n, 4] h) => (bool on, {results})
            {{ {step} }}> {"y = Abs(r)" if "r =" in call else ""} }}"""


def sequence(operators: str, nodes: str, opset: int = 13) -> Scene:
    text = f"""(float[n, 4] x, int64 at) => (y) <int64 zero = {{0}}> {{ w = Neg(x) {nodes} }}"""
    return Scene(f"operator {operators}", text, opset)


COUNTED = "on = Identity(go) next = Add(h, x)"
UNTIL = "on = Less(i, two) next = Add(h, x)"
STACKED = "float[n, 4] next, float[n, 4] row"
TRIPS = [{"trips": 3}, {"trips": 1}]
PAIR = "s = SequenceConstruct(x, w)"

SCENES = [
    Scene(
        "operator Constant",
        "(float[2] x) => (y) { c = Constant<value = float[2] {1, 2}>() y = Add(x, c) }",
    ),
    Scene("operator If", branches("p = Neg(x)", "q = Abs(x)")),
    Scene("operator Loop", loop("r = Loop(three, yes, x)", COUNTED)),
    Scene(
        "operator Scan",
        """(float[3, 4] x, float[4] start) => (y, rows) {
           y, rows = Scan(start, x) <num_scan_inputs = 1,
               body = step (float[4] h, float[4] row) => (float[4] next, float[4] out)
                   { next = Add(h, row) out = Identity(next) }> }""",
    ),
    Scene(
        "rule untyped-body",
        """(float[3, 4] x, float[4] start) => (y) { y = Scan(start, x) <num_scan_inputs = 1,
           body = step (h, row) => (next) { next = Add(h, row) }> }""",
    ),
    Scene(
        "operator Scan-8",
        """(float[1, 3, 4] x, float[1, 4] start) => (y, rows) {
           y, rows = Scan("", start, x) <num_scan_inputs = 1,
               body = step (float[4] h, float[4] row) => (float[4] next, float[4] out)
                   { next = Add(h, row) out = Identity(next) }> }""",
        8,
    ),
    sequence("SequenceAt SequenceConstruct", f"{PAIR} y = SequenceAt(s, at)"),
    sequence("ConcatFromSequence", f"{PAIR} y = ConcatFromSequence<axis = 0>(s)"),
    sequence("SequenceLength", f"{PAIR} y = SequenceLength(s)"),
    sequence("SequenceErase", f"{PAIR} t = SequenceErase(s, at) y = SequenceAt(t, zero)"),
    sequence("SplitToSequence", "s = SplitToSequence(x) y = SequenceAt(s, at)"),
    sequence(
        "SequenceEmpty SequenceInsert",
        """e = SequenceEmpty() s = SequenceInsert(e, x) t = SequenceInsert(s, w, at)
           y = SequenceAt(t, zero)""",
    ),
    sequence(
        "SequenceMap",
        f"""{PAIR} t = SequenceMap(s) <body = each (float[n, 4] a) => (float[n, 4] b)
            {{ b = Abs(a) }}> y = SequenceAt(t, at)""",
        17,
    ),
    sequence("Optional OptionalGetElement", "o = Optional(w) y = OptionalGetElement(o)", 15),
    sequence("OptionalHasElement", "o = Optional(w) y = OptionalHasElement(o)", 15),
    Scene(
        "habit indexed-sequences",
        f"""(float[n, 4] x) => (y) <int64 one = {{1}}> {{
            w = Neg(x) {PAIR} y = SequenceAt(s, one) }}""",
    ),
    Scene(
        "rule local-functions",
        "(float[n, 4] x) => (y) { y = local.Twice<slope = 0.3>(x) }",
        functions="""<domain: "local", opset_import: ["": OPSET]>
            Leaky <slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }
            <domain: "local", opset_import: ["": OPSET, "local": 1]>
            Twice <slope> (a) => (b) { t = local.Leaky<slope: float = @slope>(a) b = Add(t, t) }""",
    ),
    Scene(
        "operator ImageDecoder",
        "(uint8[14] x) => (uint8[h, w, 3] y) { y = ImageDecoder(x) }",
        20,
        [{"x": list(b"P6\n1 1\n255\nrgb")}],
        needs_oracle=False,
    ),
    Scene(
        "operator ai.onnx.ml::*",
        "(float[n, 4] x) => (y) { y = ai.onnx.ml.Scaler<offset = [1.0], scale = [2.0]>(x) }",
    ),
    Scene(
        "operator ai.onnx.preview::FlexAttention",
        """(float[1, 2, 3, 8] q, float[1, 2, 4, 8] k) => (y) {
           y = ai.onnx.preview.FlexAttention(q, k, k) }""",
        26,
    ),
    Scene(
        "operator ai.onnx.preview.training::*",
        """(float r, int64 t, float[2] x, float[2] g, float[2] v) => (y, z) {
           y, z = ai.onnx.preview.training.Momentum<alpha = 0.9, beta = 0.1, mode = "standard",
               norm_coefficient = 0.0>(r, t, x, g, v) }""",
    ),
    Scene(
        "rule uneven-if; trait equal-branch-shapes",
        branches("p = Neg(x)", "q = Concat<axis = 1>(x, x)"),
    ),
    Scene(
        "rule uneven-if",
        branches("p = Neg(x)", "q = Reshape(x, flat)", "<int64[1] flat = {-1}>"),
    ),
    Scene(
        "rule branch-output-names",
        """(float[n, 4] x, bool c) => (y) { y = If(c) <then_branch = a () => (p) { p = Neg(x) },
           else_branch = b () => (p) { p = Abs(x) }> }""",
    ),
    Scene(
        "rule state-in-branch",
        branches(
            "rows, last = RNN<hidden_size = 1>(steps, w, r) p = Relu(last)",
            "rows, last = RNN<hidden_size = 1>(steps, r4, r) q = Neg(last)",
            """<float[1, 1, 4] w = {1, 2, 0, -1}, float[1, 1, 4] r4 = {1, 0, 0, 1},
                float[1, 1, 1] r = {0.5}, int64[3] sizes = {1, -1, 4}>""",
            "steps = Reshape(x, sizes)",
        ),
    ),
    Scene(
        "rule nested-if",
        branches(
            """total = ReduceMax<keepdims = 0>(x) d = Greater(total, zero)
               p = If(d) <then_branch = c () => (u) { u = Abs(x) },
                          else_branch = e () => (v) { v = Relu(x) }>""",
            "q = Neg(x)",
            "<float zero = {0}>",
        ),
    ),
    Scene(
        "rule counter-as-bound",
        loop(
            "one = Constant<value = int64[1] {1}>() r = Loop(three, yes, x)",
            """on = Identity(go) start = Reshape(i, one) end = Add(start, one)
               column = Slice(x, start, end, one) next = Add(h, column)""",
        ),
    ),
    Scene(
        "rule vector-counter",
        loop(
            "both = Concat<axis = 1>(x, x) r = Loop(three, yes, x)",
            "on = Identity(go) column = Gather<axis = 1>(both, i) t = Transpose(h) "
            "sum = Add(t, column) next = Transpose(sum)",
        ),
    ),
    Scene("rule returned-state", loop("y = Loop(three, yes, x)", COUNTED)),
    Scene("operator Loop if M=computed", loop("r = Loop(trips, yes, x)", COUNTED), samples=TRIPS),
    Scene("operator Loop if cond=absent", loop('r = Loop(three, "", x)', COUNTED)),
    Scene("operator Loop if M=absent", loop('r = Loop("", yes, x)', UNTIL)),
    Scene(
        "rule uncounted-scan",
        loop('z, r = Loop("", yes, x)', f"{UNTIL} row = Neg(h)", STACKED),
    ),
    Scene(
        "rule dynamic-scan",
        loop("z, r = Loop(trips, yes, x)", f"{UNTIL} row = Neg(h)", STACKED),
        samples=[{"trips": 9}, {"trips": 1}],
    ),
    Scene(
        "rule growing-loop",
        """(float[n, 4] x) => (y) <bool yes = {1}, int64 three = {3}> {
           r = Loop(three, yes, x) <body = step (int64 i, bool go, float[?, 4] h)
               => (bool on, float[?, 4] next) { on = Identity(go) next = Concat<axis = 0>(h, x) }>
           y = Abs(r) }""",
    ),
]
