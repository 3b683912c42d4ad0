// The table of foreign operators that can be lowered.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/pass.h"
#include "passes/foreign/arguments.h"

namespace onnxmend {

using Lower = decltype(Lowering::lower);

struct Overload {
  Signature signature;
  Lower lower;
  // What it declines, for the manual. Empty if nothing.
  std::string limits;
};

class Lowerings {
 public:
  // An operator's signatures are tried in the order in which they were added.
  void Add(std::string_view signature, Lower lower, std::string limits = "");
  // Gives `name` all the signatures that `original` has so far.
  void AddAlias(const std::string& name, const std::string& original);

  // By qualified name.
  const std::map<std::string, std::vector<Overload>>& all() const { return table_; }

 private:
  std::map<std::string, std::vector<Overload>> table_;
};

const Lowerings& BuiltinLowerings();

// aten/families.cc and custom/families.cc
void AddAtenLowerings(Lowerings& lowerings);
void AddCustomLowerings(Lowerings& lowerings);

}  // namespace onnxmend
