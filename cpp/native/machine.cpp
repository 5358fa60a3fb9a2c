#include "native/machine.h"

#include <cstdlib>
#include <string_view>

#include "native/pages.h"
#include "native/target.h"

namespace hlite::native {

const Target* own_target() {
  static const Target* const target = []() -> const Target* {
    const char* setting = std::getenv("HLITE_NATIVE");
    const uint8_t any_code[] = {0};
    if ((setting && std::string_view(setting) == "0") || !executable_copy(any_code)) return nullptr;
#if defined(__x86_64__)
    return &kX86;
#elif defined(__aarch64__)
    return &kArm;
#else
    return nullptr;
#endif
  }();
  return target;
}

std::string machine_family() { return own_target() ? own_target()->name : ""; }

}  // namespace hlite::native
