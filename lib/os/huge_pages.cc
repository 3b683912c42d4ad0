#include "lib/os/huge_pages.h"

#include <sys/mman.h>

#include <new>

namespace onnxmend {
namespace {

class HugePageResource final : public std::pmr::memory_resource {
  static constexpr size_t kHugePage = size_t{2} << 20;

  static std::align_val_t AlignmentFor(size_t bytes, size_t least) {
    return std::align_val_t{bytes < 2 * kHugePage ? least : kHugePage};
  }

  void* do_allocate(size_t bytes, size_t alignment) override {
    void* const block = ::operator new(bytes, AlignmentFor(bytes, alignment));
#ifdef MADV_HUGEPAGE
    if (bytes >= 2 * kHugePage) madvise(block, bytes, MADV_HUGEPAGE);
#endif
    return block;
  }

  void do_deallocate(void* block, size_t bytes, size_t alignment) override {
    ::operator delete(block, AlignmentFor(bytes, alignment));
  }

  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

std::pmr::memory_resource* HugePages() {
  static auto* const resource = new HugePageResource;
  return resource;
}

}  // namespace onnxmend
