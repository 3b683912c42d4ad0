// What recorded calls cannot show: old signatures and meanings, TorchScript's numbers and lists,
// writes in place, extreme values, and what is declined. Expected values are PyTorch's.
#include <cmath>

#include <catch2/generators/catch_generators.hpp>

#include "tests/support/testing.h"

namespace onnxmend::testing {
namespace {

// The nodes may read `x`, and the constants below.
Model Export(std::string_view torch, std::string_view x, std::string_view outputs,
             std::string_view nodes) {
  return FromText(fmt::format(R"(
    <ir_version: 8, opset_import: ["": 11, "aten": 1, "prim": 1], producer_name: "pytorch",
     producer_version: "{}">
    g ({} x) => ({}) <int64 c0 = {{0}}, int64 c1 = {{1}}, int64 c2 = {{2}}, int64 c6 = {{6}},
                      int64[1] first = {{0}}, float[0] empty = {{}}, double half = {{0.5}}>
    {{ {} }})",
                              torch, x, outputs, nodes))
      .value();
}

TEST_CASE("operators mean what they did in the release that exported them", "[aten]") {
  struct Row {
    const char* torch;
    const char* call;
    Tensor expected;
  };
  const std::vector<Row> rows = {
      {"1.5", "div (x, c2)", Int64s({2}, {-1, 2})},
      {"1.7", "div (x, c2)", Floats({2}, {-1.5, 2.5})},
      {"1.12.1", "floor_divide (x, c2)", Int64s({2}, {-1, 2})},
      {"1.13.0", "floor_divide (x, c2)", Int64s({2}, {-2, 2})},
      {"1.1", "mul (x, half)", Int64s({2}, {0, 0})},
      {"1.6", "mul (x, half)", Floats({2}, {-1.5, 2.5})},
      {"1.1", "gt (x, c0)", Tensor::FromInts(DType::kUint8, {2}, {0, 1})},
      {"1.9", "clamp_min (x, half)", Int64s({2}, {0, 5})},
      {"1.13.1", "clamp_min (x, half)", Floats({2}, {0.5, 5})},
      {"1.1", "sum (x, first, c1)", Int64s({1}, {2})},
      {"1.1", "sum (x, first, c6)", Floats({}, {2})},
      {"1.1", "to (x, c6, c0, c0)", Floats({2}, {-3, 5})},
      {"1.6", "to (x, c6, c0, , c0, c0, c0, c0)", Floats({2}, {-3, 5})},
      {"1.9", "to (x, , c6, c0, c0, c0)", Floats({2}, {-3, 5})},
      {"1.13.1", "amax (x, empty, c0)", Int64s({}, {5})},
      {"1.9", "__lshift_ (x, c1)", Int64s({2}, {-6, 10})},
  };
  for (const Row& row : rows) {
    CAPTURE(row.torch, row.call);
    const std::string y = fmt::format("{}{} y", Name(row.expected.dtype()),
                                      row.expected.shape().empty() ? "" : "[?]");
    const Model model = Export(row.torch, "int64[n]", y, fmt::format("y = aten.{}", row.call));
    CheckOutputs(Repair(model).model, {{"x", Int64s({2}, {-3, 5})}}, {row.expected});
  }
}

TEST_CASE("sizes stay dynamic through TorchScript's numbers and lists", "[aten]") {
  const Mended mended = Repair(Export("1.9", "float[n, m]", "float[?, ?] y, float[?] z", R"(
    sizes = aten.size (x)
    rows, columns = prim.ListUnpack (sizes)
    boxed = prim.NumToTensor (rows)
    doubled = aten.mul (boxed, c2)
    unboxed = aten.Int (doubled)
    list = prim.ListConstruct (unboxed, c1)
    type = prim.dtype (x)
    y = aten.full (list, columns, type)
    count = aten.len (list)
    last = aten.__getitem__ (sizes, c1)
    end = aten.add (last, count)
    steps = aten.arange (end)
    largest = aten.max (x)
    number = aten.item (largest)
    z = aten.mul (steps, number))"),
                               For(GENERATE("onnxruntime", "tensorrt-8.6")));

  CheckOutputs(mended.model, {{"x", Floats({1, 2}, {0.5, -1})}},
               {Floats({2, 1}, {2, 2}), Floats({4}, {0, 0.5, 1, 1.5})});
  CheckOutputs(mended.model, {{"x", Floats({2, 1}, {1, 3})}},
               {Floats({4, 1}, {1, 1, 1, 1}), Floats({3}, {0, 3, 6})});
}

TEST_CASE("a list that a standard node reads becomes a vector", "[aten]") {
  const Mended mended = Repair(Export("1.6", "float[n, 2]", "float[2, ?] y", R"(
    rows = aten.size (x, c0)
    list = prim.ListConstruct (c2, rows)
    y = Reshape (x, list))"));
  CheckOutputs(mended.model, {{"x", Floats({1, 2}, {3, 4})}}, {Floats({2, 1}, {3, 4})});
}

TEST_CASE("a write in place is lowered if only its result shows it", "[aten]") {
  const Mended mended = Repair(Export("1.9", "float[n]", "float[n] y", R"(
    copy = aten.clone (x)
    added = aten.add_ (copy, c1)
    positive = aten.relu_ (added)
    y = aten.mul (positive, x))"));
  CheckOutputs(mended.model, {{"x", Floats({2}, {-3, 2})}}, {Floats({2}, {0, 6})});
}

TEST_CASE("a write in place stays if anything else can see it", "[aten]") {
  const char* nodes =
      GENERATE("w = aten.relu_ (x)  y = Add (x, w)", "y = Neg (x)  w = aten.zero_ (y)",
               "view = aten.detach (x)  w = aten.relu_ (view)  y = Neg (x)",
               "view = aten.contiguous (x, c0)  w = aten.relu_ (x)  y = Add (view, w)",
               "one = Gather (x, c0)  w = aten.fill_ (one, c1)  y = Neg (x)",
               "w = aten.add_ (half, c1)  y = aten.mul (x, w)");
  CAPTURE(nodes);
  CHECK(MendCopy(Export("1.9", "float[n]", "float[n] y", nodes)).Declined("writes in place"));
}

TEST_CASE("formulas hold for tiny, huge and infinite values", "[aten]") {
  struct Row {
    const char* nodes;
    std::vector<double> x;
    std::vector<double> y;
  };
  const double inf = INFINITY;
  const std::vector<Row> rows = {
      {"t = aten.log1p (x)  y = Div (t, x)", {1e-10, -1e-6, -1}, {1, 1, inf}},
      {"t = aten.expm1 (x)  y = Div (t, x)", {1e-10, -1e-6, -inf}, {1, 1, 0}},
      {"y = aten.log1p (x)", {inf, 3e38}, {inf, 88.596848}},
      {"t = aten.erfc (x)  y = Log (t)", {5, inf}, {-27.200890, -inf}},
      {"y = aten.hypot (x, x)", {1e30, 0, -inf}, {1.4142135e30, 0, inf}},
      {"y = aten.atan2 (x, x)", {-inf, 0, -0.0}, {-2.3561945, 0, -3.1415927}},
      {"y = aten.logsumexp (x, first, c1)", {-inf, -inf}, {-inf}},
      {"y = aten.logcumsumexp (x, c0)", {-inf, -inf, 1000, 1000}, {-inf, -inf, 1000, 1000.6932}},
      {"y = aten.var (x, first, c1, c1)", {10001, 10002, 10003}, {1}},
      {"y = aten.nan_to_num (x)", {inf, NAN, -inf}, {3.4028235e38, 0, -3.4028235e38}},
      {"y = aten.clamp_min (x, c0)", {inf, NAN, -inf}, {inf, NAN, 0}},
      {"y = aten.msort (x)", {NAN, inf, -inf, 1}, {-inf, 1, inf, NAN}},
      {"y = aten._safe_softmax (x, c0)", {-inf, -inf}, {0, 0}},
  };
  for (const Row& row : rows) {
    CAPTURE(row.nodes);
    CheckOutputs(Repair(Export("2.10", "float[n]", "float[?] y", row.nodes)).model,
                 {{"x", Floats({std::ssize(row.x)}, row.x)}}, {Floats({std::ssize(row.y)}, row.y)});
  }
}

TEST_CASE("a scan needs a Loop only along an axis of dynamic length", "[aten]") {
  const bool is_dynamic = GENERATE(false, true);
  const Mended mended = Repair(Export("1.9", is_dynamic ? "int64[n]" : "int64[9]", "int64[?] y",
                                      "y = aten.cumprod (x, c0)"));
  CHECK(mended.Count("Loop") == (is_dynamic ? 1 : 0));
  CheckOutputs(mended.model, {{"x", Int64s({9}, {1, 2, 3, 4, 5, 6, 7, 8, 9})}},
               {Int64s({9}, {1, 2, 6, 24, 120, 720, 5040, 40320, 362880})});
}

TEST_CASE("numeric operators decline what they cannot compute", "[aten]") {
  const auto [call, reason] = GENERATE(table<const char*, const char*>({
      {"erfinv (x)", "only the digits of a float"},
      {"linalg_matrix_norm (x, c2)", "singular values"},
      {"rrelu (x, half, half, c1)", "export in eval mode"},
      {"argmax (x, c2)", "has no axis 2"},
      {"bitwise_and (x, x)", "no bitwise operators"},
      {"arange (c0, c2, c0)", "step is 0"},
  }));
  CAPTURE(call);
  CHECK(MendCopy(Export("2.10", "double[n, 2]", "double[?] y", fmt::format("y = aten.{}", call)))
            .Declined(reason));
}

}  // namespace
}  // namespace onnxmend::testing
