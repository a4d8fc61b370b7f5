#include <algorithm>

#include "kernels/detection/detection.h"

namespace penlight::kernels {
namespace {

struct Box {
  float left, top, right, bottom;

  float area() const { return (right - left) * (bottom - top); }
};

/// Scratch memory holds the boxes that are kept so far.
class Suppression final : public Kernel {
 public:
  Suppression(int64_t boxes, double threshold) : count_(boxes), threshold_(threshold) {}

  size_t scratch_bytes() const override { return static_cast<size_t>(count_) * sizeof(Box); }

  void run(const Call& call) const noexcept override {
    const auto* boxes = static_cast<const Box*>(call.operands[0]);
    const auto* candidates = static_cast<const uint8_t*>(call.operands[1]);
    auto* const keeps = static_cast<uint8_t*>(call.operands[2]);
    auto* const kept = reinterpret_cast<Box*>(call.scratch);
    Box* end = kept;
    for (int64_t i = 0; i < count_ && !call.cancellation.requested(); ++i) {
      const auto hides = [&](const Box& earlier) { return overlaps(earlier, boxes[i]); };
      keeps[i] = candidates[i] != 0 && std::none_of(kept, end, hides) ? 1 : 0;
      if (keeps[i] != 0) *end++ = boxes[i];
    }
  }

 private:
  bool overlaps(const Box& a, const Box& b) const {
    const float width = std::max(0.0F, std::min(a.right, b.right) - std::max(a.left, b.left));
    const float height = std::max(0.0F, std::min(a.bottom, b.bottom) - std::max(a.top, b.top));
    // Rounded apart, as torchvision does: a fused multiply-add would tip ties over.
    const volatile float shared = width * height;
    if (shared == 0 && threshold_ >= 0) return false;
    const volatile float first = a.area();
    const volatile float second = b.area();
    return shared / (first + second - shared) > threshold_;
  }

  int64_t count_;
  double threshold_;
};

}  // namespace

KernelPointer make_suppression(int64_t boxes, double threshold) {
  return std::make_unique<Suppression>(boxes, threshold);
}

}  // namespace penlight::kernels
