#include "passes/legalize/remedies.h"

#include "lib/targets/capabilities.h"

namespace onnxmend::legalize {

Pass RemedyPass(std::string name, std::string summary, std::vector<Remedy> remedies) {
  auto run = [remedies = std::move(remedies)](PassContext& context) {
    Patterns patterns;
    for (const Remedy& remedy : remedies) {
      patterns.push_back({remedy.op_types, remedy.description, [&](Node node, Builder& b) {
                            return BreaksRule(node, remedy.rule, context.model(), b.options())
                                       ? remedy.rewrite(node, b)
                                       : NoMatch();
                          }});
    }
    return context.Apply(patterns);
  };
  return {std::move(name), std::move(summary), std::move(run)};
}

}  // namespace onnxmend::legalize
