#include "native/pages.h"

#include <sys/mman.h>

#include <algorithm>

namespace hlite::native {

void Unmap::operator()(void* pages) const { munmap(pages, bytes); }

Pages executable_copy(std::span<const uint8_t> code) {
  void* mapped =
      mmap(nullptr, code.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  Pages pages(mapped, {code.size()});
  char* const first = static_cast<char*>(mapped);
  __builtin___clear_cache(first, std::ranges::copy(code, first).out);
  if (mprotect(mapped, code.size(), PROT_READ | PROT_EXEC) != 0) return nullptr;
  return pages;
}

}  // namespace hlite::native
