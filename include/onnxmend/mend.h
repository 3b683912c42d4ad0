// The whole job in one call, between Load and Save. Here and in the other headers, a function that
// returns a status throws nothing. examples/repair_file.cc is a whole program.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "onnxmend/io.h"
#include "onnxmend/ir.h"
#include "onnxmend/options.h"
#include "onnxmend/pass.h"
#include "onnxmend/registry.h"
#include "onnxmend/report.h"

#pragma GCC visibility push(default)
namespace onnxmend {

// The passes that the command runs. Add your own to the result.
Registry BuiltinPasses();

// Repairs the model in place. Blockers that remain are findings in the report, not errors. After an
// error the model may be half repaired, and should be discarded.
absl::StatusOr<Report> Mend(Model& model, const Options& options = {},
                            const Registry& registry = BuiltinPasses());

// Lists what the target would refuse or misread, and whether Mend repairs it.
absl::StatusOr<Report> Check(const Model& model, const Options& options = {},
                             const Registry& registry = BuiltinPasses());

// The nodes of one operator, in subgraphs and called functions too. `name` is an op_type in any
// domain, or else qualified: "mmcv::MMCVRoiAlign", or "aten::elu" for each of ATen's forms.
std::vector<Node> FindNodes(const Model& model, std::string_view name);
// If `name` is no operator of ONNX, of a lowering or of the model, but nearly is: that one's name.
std::optional<std::string> CorrectOperatorName(const Model& model, std::string_view name);

struct ShowOptions {
  // A node's name, or one of its outputs'. If empty, the whole graph is shown.
  std::string around;
  // How many edges to follow from there.
  int radius = 3;
  // Graphviz instead of text.
  bool dot = false;
};

// The graph with its inferred shapes, and the target's blockers marked.
absl::StatusOr<std::string> Show(const Model& model, const ShowOptions& what = {},
                                 const Options& options = {},
                                 const Registry& registry = BuiltinPasses());

// "1.2.3"
std::string_view LibraryVersion();

}  // namespace onnxmend
#pragma GCC visibility pop
