// Bits by integer arithmetic. No step overflows, and the constants fit int32 where the target
// narrows int64 to that.
#include <algorithm>
#include <bit>

#include "passes/decompose/decompositions.h"

namespace onnxmend::decompose {
namespace {

constexpr int kDigitBits = 4;
constexpr int64_t kBase = 1 << kDigitBits;

// A signed type with all its bits. Only uint64 changes its value there.
DType Carrier(DType dtype) {
  Require(IsInteger(dtype), "it has no meaning for {}", Name(dtype));
  return BitWidth(dtype) < 32 || dtype == DType::kInt32 ? DType::kInt32 : DType::kInt64;
}

bool IsCarriedWithSign(DType dtype) { return !IsUnsigned(dtype) || dtype == DType::kUint64; }

// Mod takes the divisor's sign, so this holds for negative numbers too.
Value LowBits(Builder& b, Value x, int count) { return b.Op("Mod", {x, int64_t{1} << count}); }

// x & mask, as a difference of remainders for each run of ones. Null if the powers don't fit.
Value AndByRuns(Builder& b, Value x, int64_t mask) {
  auto ones = static_cast<uint64_t>(mask < 0 ? ~mask : mask);
  const bool is_long = x.dtype() == DType::kInt64 && !b.target().Has(TargetTrait::kNarrowsInt64);
  if (ones == 0 || ones >> (is_long ? 62 : 30) != 0) return {};
  Value sum;
  while (ones != 0) {
    const int low = std::countr_zero(ones);
    const int high = low + std::countr_one(ones >> low);
    const Value run = low == 0 ? LowBits(b, x, high) : LowBits(b, x, high) - LowBits(b, x, low);
    sum = sum ? sum + run : run;
    ones = ones >> high << high;
  }
  return mask < 0 ? x - sum : sum;
}

// x & y, by looking each pair of digits up in a table.
Value AndByDigits(Builder& b, Value x, Value y, int bits, bool is_signed) {
  Ints entries(kBase * kBase);
  for (int64_t i = 0; i < std::ssize(entries); ++i) entries[i] = (i / kBase) & (i % kBase);
  const Value table = b.Cast(entries, DType::kInt32);
  Values digits;
  for (int done = kDigitBits;; done += kDigitBits) {
    const Value of_x = LowBits(b, x, kDigitBits);
    const Value of_y = LowBits(b, y, kDigitBits);
    digits.push_back(b.CastLike(b.Gather(table, of_x * kBase + of_y, 0), x));
    if (done >= bits) break;
    x = (x - of_x) / kBase;
    y = (y - of_y) / kBase;
  }
  Value result = digits.back();
  if (is_signed) result = result - result / (kBase / 2) * kBase;
  for (auto digit = digits.rbegin() + 1; digit != digits.rend(); ++digit)
    result = result * kBase + *digit;
  return result;
}

Value And(Builder& b, Value x, Value y, DType dtype) {
  if (x.constant()) std::swap(x, y);
  const Ints masks = y.ints().value_or(Ints());
  if (masks.size() == 1 && RankOf(y) <= x.rank().value_or(0)) {
    if (const Value result = AndByRuns(b, x, masks[0])) return result;
  }
  if (!masks.empty() && std::ranges::min(masks) >= 0) {
    const auto bits = std::bit_width(static_cast<uint64_t>(std::ranges::max(masks)));
    return AndByDigits(b, x, y, static_cast<int>(bits), false);
  }
  return AndByDigits(b, x, y, BitWidth(dtype), IsCarriedWithSign(dtype));
}

Outcome Binary(Node node, Builder& b) {
  const DType dtype = TypeOf(node.input(0));
  const Value x = b.Cast(node.input(0), Carrier(dtype));
  const Value y = b.Cast(node.input(1), Carrier(dtype));
  const Value both = And(b, x, y, dtype);
  if (node.Is("BitwiseAnd")) return b.Cast(both, dtype);
  // The terms of each sum have no bit in common.
  return b.Cast((node.Is("BitwiseOr") ? x : x - both) + (y - both), dtype);
}

Outcome Not(Node node, Builder& b) {
  const DType dtype = TypeOf(node.input(0));
  const Value x = b.Cast(node.input(0), Carrier(dtype));
  const int64_t all_ones = IsCarriedWithSign(dtype) ? -1 : (int64_t{1} << BitWidth(dtype)) - 1;
  return b.Cast(all_ones - x, dtype);
}

Outcome Shift(Node node, Builder& b) {
  const DType dtype = TypeOf(node.input(0));
  const std::string direction = node.GetString("direction", "");
  Require(IsUnsigned(dtype), "it has no meaning for {}", Name(dtype));
  Require(direction == "LEFT" || direction == "RIGHT", "its direction '{}' is not known",
          direction);
  const int bits = BitWidth(dtype);
  const DType wide = bits == 64 ? dtype : Carrier(dtype);
  Ints powers;
  for (int i = 0; i <= std::min(bits, 63); ++i)
    powers.push_back(static_cast<int64_t>(uint64_t{1} << i));
  auto two_to = [&](Value exponent) { return b.Gather(b.Cast(powers, wide), exponent, 0); };

  // A shift by the width or more leaves nothing.
  const Value x = b.Cast(node.input(0), wide);
  const Value asked = b.Cast(node.input(1), Carrier(dtype));
  const Value count = b.Min(asked, std::ssize(powers) - 1);
  if (bits == 64) {
    const Value power = two_to(b.Max(count, 0));
    const Value is_in_range = b.Cast((asked > -1) & (asked < bits), wide);
    return (direction == "LEFT" ? x * power : x / power) * is_in_range;
  }
  if (direction == "RIGHT") return b.Cast(x / two_to(count), dtype);
  return b.Cast(b.Op("Mod", {x, two_to(bits - count)}) * two_to(count), dtype);
}

}  // namespace

void AddBitwise(Decompositions& table) {
  table["BitShift"] = {Shift};
  table["BitwiseAnd"] = table["BitwiseOr"] = table["BitwiseXor"] = {Binary};
  table["BitwiseNot"] = {Not};
}

}  // namespace onnxmend::decompose
