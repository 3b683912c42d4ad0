#include <nlohmann/json.hpp>

#include "onnxmend/report.h"

namespace onnxmend {

std::string Report::ToJson() const {
  using Json = nlohmann::ordered_json;
  Json json = {{"format", 1},
               {"target", target},
               {"blockers", blockers()},
               {"nodes_before", nodes_before},
               {"nodes_after", nodes_after},
               {"assumptions", assumptions},
               {"changes", Json::array()},
               {"findings", Json::array()}};
  for (const Change& change : changes) {
    json["changes"].push_back(
        {{"pass", change.pass}, {"description", change.description}, {"count", change.count}});
  }
  for (const Finding& finding : findings) {
    Json tried = Json::array();
    for (const TriedRepair& each : finding.tried)
      tried.push_back({{"repair", each.repair}, {"reason", each.reason}});
    json["findings"].push_back(
        {{"severity", Name(finding.severity)},
         {"rule", finding.rule},
         {"title", finding.title},
         {"runtime_message", finding.runtime_message},
         {"op_type", finding.op_type},
         {"node", finding.node},
         {"module", finding.module},
         {"source", finding.source},
         {"detail", finding.detail},
         {"reason", finding.reason},
         {"next_step", finding.next_step},
         {"repairable", finding.repairable ? Json(*finding.repairable) : Json()},
         {"tried", tried}});
  }
  for (const PaddedOutput& output : padded_outputs) {
    json["padded_outputs"].push_back(
        {{"name", output.name}, {"shape_output", output.shape_output}, {"bound", output.bound}});
  }
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace onnxmend
