// mmcv's operators. MMDeploy writes several of them in its own domain.
#include <limits>
#include <utility>

#include "passes/custom/deformable.h"
#include "passes/custom/families.h"
#include "passes/custom/roi_pooling.h"
#include "passes/custom/suppression.h"

namespace onnxmend::custom {
namespace {

constexpr int64_t kLargestWindow = 15;

RoiPooling MmcvPooling(const Arguments& args) {
  return {args.Float("spatial_scale"), args.Int("output_height"), args.Int("output_width"),
          args.Int("sampling_ratio"), args.Bool("aligned")};
}

Outcome MmcvRoiAlign(Builder& b, const Arguments& args) {
  const std::string mode = args.String("mode");
  Require(mode == "avg" || mode == "max", "its mode '{}' is neither avg nor max", mode);
  RoiPooling pooling = MmcvPooling(args);
  pooling.takes_max = mode == "max";
  return AlignRois(b, args["input"], SplitRois(b, args["rois"]), pooling);
}

Outcome MmcvRoiAlignRotated(Builder& b, const Arguments& args) {
  return AlignRotatedRois(b, args["input"], SplitRois(b, args["rois"], 5),
                          args.Bool("clockwise") ? -1 : 1, MmcvPooling(args));
}

bool CountsBothEnds(const Arguments& args) {
  const int64_t offset = args.Int("offset");
  Require(offset == 0 || offset == 1, "its offset is neither 0 nor 1");
  return offset == 1;
}

Outcome MmcvNms(Builder& b, const Arguments& args) {
  return SuppressNonMaxima(b, args["boxes"], args["scores"], args["iou_threshold"],
                           CountsBothEnds(args));
}

// The IoU of one of the boxes [n, 4] with each.
Value OverlapsWith(Builder& b, Value boxes, Value index) {
  const Corners all = Split(b, boxes);
  const Corners one = Split(b, b.Gather(boxes, index, 0));
  const Value low = b.Max(all.low, one.low);
  const Value shared = Area(b, {low, b.Max(b.Min(all.high, one.high), low)});
  return shared / (Area(b, all) + Area(b, one) - shared);
}

// Each round takes the best box that is left, and lowers the scores of those that overlap it.
Outcome SoftNms(Builder& b, const Arguments& args) {
  constexpr double kGone = -std::numeric_limits<double>::infinity();
  const Value scores = args["scores"];
  RequireSizes(args["boxes"], {-1, 4}, "boxes [n, 4]");
  RequireSizes(scores, {-1}, "scores [n]");
  const int64_t method = args.Int("method");
  Require(method >= 0 && method <= 2, "its method {} is not naive, linear or gaussian", method);
  const Value boxes = Join(b, CountingBothEnds(Split(b, args["boxes"]), CountsBothEnds(args)));
  auto weigh = [&](Value iou) {
    if (method == 2) return b.Op("Exp", {-(iou * iou) / args.Float("sigma")});
    const Value lowered = method == 1 ? 1 - iou : b.CastLike(0, iou);
    return b.Where(iou >= args.Float("iou_threshold"), lowered, 1);
  };
  const Value count = b.SizeOf(scores, 0);
  const Value places = b.Arange(count);
  // It carries the scores that are left, and the score and the index that each round took.
  const Values last =
      b.Loop(count, {scores, scores, places}, [&](Value round, const Values& state) -> Values {
        const Value best = b.Op("ArgMax", {state[0]}, {{"keepdims", 0}});
        const Value left = state[0] * weigh(OverlapsWith(b, boxes, best));
        const Value stays = (left >= args.Float("min_score")) & ~b.Equal(places, best);
        const Value is_now = b.Equal(places, round);
        return {b.Where(stays, left, kGone), b.Where(is_now, b.Gather(state[0], best, 0), state[1]),
                b.Where(is_now, best, state[2])};
      });
  const Value rounds = b.Squeeze(b.Op("NonZero", {last[1] > kGone}), {0});
  const Value kept = b.Gather(last[2], rounds, 0);
  const Value kept_scores = b.Unsqueeze(b.Gather(last[1], rounds, 0), {1});
  return Values{b.Concat({b.Gather(args["boxes"], kept, 0), kept_scores}, 1), kept};
}

// Upsamples: each new cell is a sum over the window around its old one, weighted by its mask.
Outcome Carafe(Builder& b, const Arguments& args) {
  const Value x = args["features"];
  RequireSizes(x, {-1, -1, -1, -1}, "features [images, channels, height, width]");
  const int64_t window = args.Int("kernel_size");
  const int64_t groups = args.Int("group_size");
  const int64_t scale = args.Int("scale_factor");
  Require(window % 2 == 1 && window <= kLargestWindow && groups > 0 && scale > 0 &&
              static_cast<double>(scale) == args.Float("scale_factor"),
          "its kernel_size, group_size or scale_factor is out of range");
  const Value images = b.SizeOf(x, 0);
  const Value height = b.SizeOf(x, 2);
  const Value width = b.SizeOf(x, 3);
  const int64_t edge = window / 2;
  const Value padded = b.Reshape(
      b.Op("Pad", {x, Ints{0, 0, edge, edge, 0, 0, edge, edge}}),
      {images, groups, b.SizeOf(x, 1) / groups, height + 2 * edge, 1, width + 2 * edge, 1});
  const Value masks =
      b.Reshape(args["masks"], {images, groups, window * window, height, scale, width, scale});
  Value sum;
  for (int64_t tap = 0; tap < window * window; ++tap) {
    const Value rows = b.Slice(padded, 3, tap / window, height + tap / window);
    const Value part =
        b.Slice(rows, 5, tap % window, width + tap % window) * b.Slice(masks, 2, tap, tap + 1);
    sum = sum ? sum + part : part;
  }
  return b.Reshape(sum, {images, b.SizeOf(x, 1), height * scale, width * scale});
}

// MMDeploy writes each padding twice.
Ints PairOf(const Arguments& args, std::string_view name) {
  const Ints numbers = args.IntList(name);
  const bool is_doubled =
      numbers.size() == 4 && numbers[0] == numbers[1] && numbers[2] == numbers[3];
  return is_doubled ? Ints{numbers[0], numbers[2]} : numbers;
}

Deformation DeformationOf(const Arguments& args) {
  return {PairOf(args, "stride"), PairOf(args, "padding"), PairOf(args, "dilation"),
          args.Int("groups"), args.Int("deform_groups")};
}

Outcome MmcvDeformConv(Builder& b, const Arguments& args) {
  Require(!args.Bool("bias"), "it asks for a bias, and has none");
  return ConvolveDeformed(b, args["input"], args["weight"], args["offset"], {}, {},
                          DeformationOf(args));
}

Outcome ModulatedDeformConv(Builder& b, const Arguments& args) {
  return ConvolveDeformed(b, args["input"], args["weight"], args["offset"], args["mask"],
                          args["bias"], DeformationOf(args));
}

// Each element becomes the largest from it to the bottom, top, right or left edge. Every round
// doubles the distance that it has seen.
Outcome CornerPool(Builder& b, const Arguments& args) {
  const Value x = args["input"];
  const int64_t mode = args.Int("mode");
  Require(mode >= 0 && mode < 4, "its mode {} is not top, bottom, left or right", mode);
  RequireSizes(x, {-1, -1, -1, -1}, "features [images, channels, height, width]");
  const int64_t axis = 2 + mode / 2;
  const Value size = b.SizeOf(x, axis);
  auto widen = [&](Value seen, Value distance) {
    const Value place = b.Arange(size);
    const Value other =
        mode % 2 == 0 ? b.Min(place + distance, size - 1) : b.Max(place - distance, 0);
    return b.Max(seen, b.Gather(seen, other, axis));
  };
  if (const std::optional<int64_t> known = DimsOf(x).at(axis).constant()) {
    Value seen = x;
    for (uint64_t distance = 1; std::cmp_less(distance, *known); distance *= 2)
      seen = widen(seen, b.Cast(distance, DType::kInt64));
    return seen;
  }
  Ints powers = {1};
  while (powers.back() < INT32_MAX / 2) powers.push_back(powers.back() * 2);
  const Value distances = b.Cast(powers, DType::kInt64);
  const Value rounds = b.Reduce("ReduceSum", b.Cast(distances < size, DType::kInt64), {});
  return b.Loop(rounds, {x}, [&](Value round, const Values& seen) -> Values {
    return {widen(seen[0], b.Gather(distances, round, 0))};
  });
}

Outcome ScatterNd(Builder& b, const Arguments& args) {
  return b.Op("ScatterND", {args["data"], b.Cast(args["indices"], DType::kInt64), args["updates"]});
}

Outcome InstanceNormalization(Builder& b, const Arguments& args) {
  return b.Op("InstanceNormalization", {args["input"], args["scale"], args["bias"]},
              {{"epsilon", args.Float("epsilon")}});
}

void AddSharedOperators(Lowerings& lowerings, const std::string& domain) {
  const std::string pooling =
      "(Tensor input, Tensor rois, int output_height, int output_width, float spatial_scale, "
      "int sampling_ratio, bool aligned, ";
  const std::string convolution =
      "int[2] stride, int[2] padding, int[2] dilation, int groups, int deform_groups";
  lowerings.Add(domain + "MMCVRoiAlign" + pooling + "str mode)", MmcvRoiAlign);
  lowerings.Add(domain + "MMCVRoIAlignRotated" + pooling + "bool clockwise)", MmcvRoiAlignRotated,
                "not in half precision");
  lowerings.Add(domain + "MMCVDeformConv2d(Tensor input, Tensor offset, Tensor weight, " +
                    convolution + ", bool bias=False, int im2col_step=32)",
                MmcvDeformConv);
  lowerings.Add(domain +
                    "MMCVModulatedDeformConv2d(Tensor input, Tensor offset, Tensor mask, "
                    "Tensor weight, Tensor? bias=None, " +
                    convolution + ")",
                ModulatedDeformConv);
  lowerings.Add(domain + "ScatterND(Tensor data, Tensor indices, Tensor updates)", ScatterNd);
  AddLikeAten(lowerings, domain + "grid_sampler");
}

}  // namespace

void AddMmcv(Lowerings& lowerings) {
  AddSharedOperators(lowerings, "mmcv::");
  AddSharedOperators(lowerings, "mmdeploy::");
  for (const std::string name :
       {"mmcv::MMCVInstanceNormalization", "mmdeploy::TRTInstanceNormalization"}) {
    lowerings.Add(name + "(Tensor input, Tensor scale, Tensor bias, float epsilon=1e-05)",
                  InstanceNormalization);
  }
  lowerings.Add(
      "mmcv::NonMaxSuppression(Tensor boxes, Tensor scores, float iou_threshold, int offset)",
      MmcvNms);
  lowerings.Add(
      "mmcv::SoftNonMaxSuppression(Tensor boxes, Tensor scores, float iou_threshold, float sigma, "
      "float min_score, int method, int offset)",
      SoftNms);
  for (const std::string name : {"mmcv::MMCVCARAFE", "mmcv::MMCVCARAFENaive"}) {
    lowerings.Add(
        name +
            "(Tensor features, Tensor masks, int kernel_size, int group_size, float scale_factor)",
        Carafe, "kernels up to 15");
  }
  lowerings.Add("mmcv::MMCVCornerPool(Tensor input, int mode)", CornerPool);
  AddLikeAten(lowerings, "mmcv::cummax");
  AddLikeAten(lowerings, "mmcv::cummin");
}

}  // namespace onnxmend::custom
