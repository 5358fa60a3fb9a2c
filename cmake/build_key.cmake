# Writes OUTPUT, which defines `build_key` as a hash of every source under SOURCE_DIR. The plans in a
# .hlite file carry the key, so no change to the compiler or to a kernel can meet an old plan.

file(GLOB_RECURSE sources RELATIVE ${SOURCE_DIR} ${SOURCE_DIR}/cpp/*.h ${SOURCE_DIR}/cpp/*.cpp
     ${SOURCE_DIR}/python/hlite/*.py)
set(hashes "")
foreach(source IN LISTS sources)
  file(SHA256 ${SOURCE_DIR}/${source} hash)
  string(APPEND hashes "${source} ${hash}\n")
endforeach()
string(SHA256 key "${hashes}")
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "#include <string_view>
namespace hlite {
std::string_view build_key() { return \"${key}\"; }
}
")
