#include "tests/support/testing.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace onnxmend::testing {

Model Parse(int opset, std::string_view graph, std::string_view imports) {
  absl::StatusOr<Model> model = FromText(fmt::format(
      R"(<ir_version: {}, opset_import: ["": {}, "org.pytorch.aten": 1, "prim": 1{}{}]> {})",
      opset < 19 ? 8 : 10, opset, imports.empty() ? "" : ", ", imports, graph));
  INFO(model.status().ToString() << '\n' << graph);
  REQUIRE(model.ok());
  return *std::move(model);
}

Options For(std::string_view target, Options options) {
  options.target = Target::Parse(target).value();
  return options;
}

int Mended::Count(std::string_view op_type) const {
  return static_cast<int>(std::ranges::count(model.graph().AllNodes(), op_type, &Node::op_type));
}

std::vector<Finding> Mended::Findings(std::string_view rule) const {
  std::vector<Finding> found = report.findings;
  std::erase_if(found, [&](const Finding& finding) { return finding.rule != rule; });
  return found;
}

bool Mended::Declined(std::string_view reason) const {
  UNSCOPED_INFO(report.ToText());
  return std::ranges::any_of(report.findings, [&](const Finding& finding) {
    auto holds = [&](const auto& why) { return why.reason.find(reason) != std::string::npos; };
    return finding.is_blocker() && (holds(finding) || std::ranges::any_of(finding.tried, holds));
  });
}

Mended MendCopy(const Model& model, Options options) {
  options.check_ir = true;
  Model copy = model.Clone();
  absl::StatusOr<Report> report = Mend(copy, options);
  INFO(report.status().ToString());
  REQUIRE(report.ok());
  for (const Finding& finding : report->findings) {
    if (finding.rule == "internal-error" || finding.rule == "unsettled-stage")
      FAIL_CHECK(finding.detail);
  }
  if (report->blockers() == 0) {
    INFO(Show(copy).value());
    CHECK(CheckerComplaint(copy).empty());
    const std::string bytes = ToBytes(copy).value();
    Model again = FromBytes(bytes).value();
    // These speak of the original's nodes and names.
    options.roi_align = RoiAlignMode::kAsStated;
    options.input_shapes.clear();
    options.bounds.clear();
    options.free_batch.reset();
    for (auto* edits : {&options.from_values, &options.to_values, &options.add_outputs,
                        &options.input_values, &options.rename, &options.avoid})
      edits->clear();
    INFO("the second run: " << Mend(again, options).value().ToText());
    CHECK((ToBytes(again).value() == bytes));
  }
  return {std::move(copy), *std::move(report)};
}

Mended Repair(const Model& model, const Options& options) {
  Mended mended = MendCopy(model, options);
  INFO(mended.report.ToText());
  REQUIRE(mended.report.blockers() == 0);
  CHECK_THAT(mended.model, HasNoBlockers(Options{.target = options.target, .keep = options.keep}));
  return mended;
}

Value Named(const Model& model, std::string_view name) {
  Values values = model.graph().inputs();
  for (Node node : model.graph().AllNodes())
    std::ranges::copy(node.outputs(), std::back_inserter(values));
  const auto found = std::ranges::find(values, name, &Value::name);
  REQUIRE(found != values.end());
  return *found;
}

Node FirstOf(const Model& model, std::string_view op_type) {
  const std::vector<Node> nodes = model.graph().AllNodes();
  const auto found = std::ranges::find(nodes, op_type, &Node::op_type);
  REQUIRE(found != nodes.end());
  return *found;
}

Tensor Floats(Ints shape, const std::vector<double>& values) {
  return Tensor::FromFloats(DType::kFloat32, std::move(shape), values);
}
Tensor Int64s(Ints shape, const Ints& values) {
  return Tensor::FromInts(DType::kInt64, std::move(shape), values);
}
Tensor Bools(Ints shape, const Ints& values) {
  return Tensor::FromInts(DType::kBool, std::move(shape), values);
}

Feeds RandomFeeds(const Model& model, const Sizes& sizes, Feeds given, unsigned seed) {
  std::mt19937 random(seed);
  for (Value input : model.graph().inputs()) {
    const DeclaredType& type = input.declared_type();
    if (input.initializer() || given.contains(std::string(input.name()))) continue;
    Ints shape;
    size_t count = 1;
    for (const DeclaredType::Size& size : type.shape.value()) {
      const auto* name = std::get_if<std::string>(&size);
      count *= shape.emplace_back(name ? sizes.at(*name) : std::get<int64_t>(size));
    }
    std::vector<double> values(count);
    for (double& value : values) {
      value = static_cast<double>(random() % (type.dtype == DType::kBool ? 2 : 3));
      if (IsFloat(type.dtype)) value = static_cast<double>(random()) * 0x1p-30 - 2;
    }
    given.emplace(input.name(), Tensor::FromFloats(type.dtype, shape, values));
  }
  return given;
}

void CheckClose(const Tensor& actual, const Tensor& expected, double tolerance) {
  REQUIRE(Name(actual.dtype()) == Name(expected.dtype()));
  REQUIRE(actual.shape() == expected.shape());
  if (!IsFloat(expected.dtype())) {
    CHECK(actual.ints() == expected.ints());
    return;
  }
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double a = actual.FloatAt(i);
    const double e = expected.FloatAt(i);
    const bool is_close = std::isfinite(e) && std::abs(a - e) <= tolerance * (1 + std::abs(e));
    if (a == e || is_close || (std::isnan(a) && std::isnan(e))) continue;
    FAIL_CHECK("element " << i << " is " << a << ", not " << e);
    return;
  }
  SUCCEED();
}

void CheckOutputs(const Model& model, const Feeds& feeds, const std::vector<Tensor>& expected,
                  double tolerance) {
  INFO(Show(model).value());
  for (const Optimizer optimizer : {Optimizer::kOff, Optimizer::kOn}) {
    INFO("with the optimizer " << (optimizer == Optimizer::kOn ? "on" : "off"));
    const std::vector<Tensor> actual = Run(model, feeds, optimizer);
    REQUIRE(actual.size() == expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      INFO("output " << i);
      CheckClose(actual[i], expected[i], tolerance);
    }
  }
}

void CheckSameOutputs(const Model& expected, const Model& actual, const std::vector<Sizes>& sizes,
                      const Feeds& given, double tolerance) {
  REQUIRE(!sizes.empty());
  for (unsigned i = 0; i < sizes.size(); ++i) {
    INFO("sizes number " << i);
    const Feeds feeds = RandomFeeds(expected, sizes[i], given, i + 1);
    CheckOutputs(actual, feeds, Run(expected, feeds), tolerance);
  }
}

std::string RandomList(int64_t count, int low, int high, double step, unsigned seed) {
  std::mt19937 engine(seed + count);
  std::vector<double> numbers(count);
  for (double& number : numbers)
    number = (low + static_cast<int>(engine() % (high - low + 1))) * step;
  return fmt::format("{}", fmt::join(numbers, ", "));
}

}  // namespace onnxmend::testing
