// What follows `if` in a profile: "type=int64,int32 and rank>4 or axes=computed".
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxmend/operators.h"

namespace onnxmend {

class Condition {
 public:
  // Always holds.
  Condition() = default;
  // Throws std::invalid_argument.
  explicit Condition(std::span<const std::string_view> words);

  bool empty() const { return alternatives_.empty(); }
  bool is_about_types() const;
  // "rank" also finds "B.rank".
  bool Names(std::string_view subject) const;
  // The text of those alternatives that hold.
  std::string WhatHolds(Node node) const;
  // Throws std::invalid_argument if it asks about something that none of these operators has.
  void CheckSubjects(const std::vector<const Schema*>& schemas) const;

  // A test of what is not known fails. `types` stand in for the node's own.
  bool Holds(Node node, const TypeBinding* types = nullptr) const;
  // For kernels: a type variable that is not bound passes.
  bool Admits(const TypeBinding& types) const;
  // The node's inputs that it finds computed or folded.
  std::vector<int> ComputedInputs(Node node) const;

 private:
  struct Test {
    std::string subject;
    // One of = ! < >
    char relation = '=';
    bool or_equal = false;
    std::vector<std::string> words;
    // What the words stand for, if they are types or numbers.
    std::vector<DType> dtypes;
    std::vector<double> numbers;

    bool is_about_type() const;
    bool Passes(DType dtype) const;
    bool Passes(const std::string& text) const;
    bool Passes(double number) const;
    bool Holds(Node node, const TypeBinding* types) const;
  };

  static Test ParseTest(std::string_view text);

  // One of them must pass all its tests.
  std::vector<std::vector<Test>> alternatives_;
  std::vector<std::string> texts_;
};

}  // namespace onnxmend
