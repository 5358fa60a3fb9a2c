// The LAPACK that a client has lent to the process. hlite itself holds none.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace hlite {

struct LapackLibrary {
  // By names such as "dsyevd". Every argument is a pointer, integers are 32 bits wide, and letters
  // have no hidden length.
  std::map<std::string, void*, std::less<>> routines;
  // Of the library's own threads. Null if it has no such functions.
  int (*thread_count)();
  void (*set_thread_count)(int);
};

// Only the first call counts. The library must stay loaded.
void provide_lapack(LapackLibrary library);
// Null until then.
const LapackLibrary* provided_lapack();

// While any of these exists, the provided library starts no threads: they would fight ours, and
// their number would change the bits of its results.
class SerialLapack {
 public:
  SerialLapack();
  SerialLapack(const SerialLapack&) = delete;
  ~SerialLapack();
};

}  // namespace hlite
