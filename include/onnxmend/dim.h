// Integers that may be known only as an expression, such as `(height + 31) / 32 * 32`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace onnxmend {

struct Expr;

// The size of an axis, or an element of a small tensor. Booleans are 0 and 1. A Dim that is not a
// constant is valid as long as its model.
class Dim {
 public:
  Dim(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)

  std::optional<int64_t> constant() const {
    return expr_ ? std::nullopt : std::optional(constant_);
  }
  // True if the sizes of the model's inputs settle it, whatever their data.
  bool follows_from_input_shapes() const;
  std::string ToString() const;

  // True means "equal on every run". False only means "not the same expression": to learn that two
  // differ, ask Proven(!Equal(a, b)).
  friend bool operator==(Dim a, Dim b) = default;

  // Internal.
  explicit Dim(const Expr& expr) : expr_(&expr) {}
  const Expr* expr() const { return expr_; }

 private:
  const Expr* expr_ = nullptr;
  int64_t constant_ = 0;
};

using Shape = std::vector<Dim>;

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator-(Dim a);
Dim operator*(Dim a, Dim b);
Dim FloorDiv(Dim a, Dim b);
Dim Min(Dim a, Dim b);
Dim Max(Dim a, Dim b);
Dim Product(const Shape& dims);

// Conditions. Each is the constant 1 or 0 when it can be decided, and an expression otherwise.
Dim Equal(Dim a, Dim b);
Dim AtLeast(Dim a, Dim b);
Dim operator!(Dim condition);
Dim Select(Dim condition, Dim if_true, Dim if_false);

// False means "not proven".
inline bool Proven(Dim condition) { return condition == Dim(1); }

// "[batch, 3, 224]"
std::string ToString(const Shape& shape);

}  // namespace onnxmend
#pragma GCC visibility pop
