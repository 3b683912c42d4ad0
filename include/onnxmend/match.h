// Patterns over several nodes, which nest like the expression:
//
//   Value x;
//   if (Match(node, m::Op("Mul", m::Capture(x), m::Op("Sigmoid", m::Same(x))))) ...
//
// The operands of a commutative operator match in either order. Captures are written only if all
// matches.
#pragma once

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxmend/ir.h"

#pragma GCC visibility push(default)
namespace onnxmend {

namespace m {

// Made by the functions below, for one call of Match. Its fields are internal.
struct Matcher {
  std::string_view op_type;
  std::vector<Matcher> operands;
  std::vector<Matcher> alternatives;
  std::function<bool(Value)> test;
  Value* capture = nullptr;
  const Value* same = nullptr;
};

// Any value that is not omitted.
inline Matcher Any() { return {}; }

// The first result of this operator: "Add", or "acme::Snake". Further inputs may be anything.
template <typename... Operands>
Matcher Op(std::string_view op_type, Operands... operands) {
  return {.op_type = op_type, .operands = {std::move(operands)...}};
}

template <typename... Alternatives>
Matcher AnyOf(Alternatives... alternatives) {
  return {.alternatives = {std::move(alternatives)...}};
}

inline Matcher Where(std::function<bool(Value)> test, Matcher inner = Any()) {
  return {.alternatives = {std::move(inner)}, .test = std::move(test)};
}

inline Matcher Capture(Value& value, Matcher inner = Any()) {
  return {.alternatives = {std::move(inner)}, .capture = &value};
}

// What an earlier Capture took into this variable, or else what it holds.
inline Matcher Same(const Value& value) { return {.same = &value}; }

inline Matcher Constant() {
  return Where([](Value value) { return value.constant().has_value(); });
}

// A constant with this one element.
inline Matcher Number(double number) {
  return Where([number](Value value) { return value.number() == number; });
}

// Read by one node, and no output of its graph.
inline Matcher OneUse(Matcher inner) {
  return Where([](Value value) { return value.use_count() == 1 && !value.is_output(); },
               std::move(inner));
}

// `inner`, or this operator on it.
inline Matcher Maybe(std::string_view op_type, const Matcher& inner) {
  return AnyOf(inner, Op(op_type, inner));
}

}  // namespace m

bool Match(Value value, const m::Matcher& matcher);
inline bool Match(Node node, const m::Matcher& matcher) { return Match(node.output(), matcher); }

}  // namespace onnxmend
#pragma GCC visibility pop
