#include "runtime/lapack.h"

#include <pthread.h>

#include <atomic>
#include <mutex>

namespace hlite {
namespace {

std::atomic<const LapackLibrary*> provided;

std::mutex mutex;
int serial_users = 0, usual_thread_count = 1;

}  // namespace

void provide_lapack(LapackLibrary library) {
  auto* const copy = new LapackLibrary(std::move(library));
  if (const LapackLibrary* none = nullptr; !provided.compare_exchange_strong(none, copy)) {
    delete copy;
    return;
  }
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
}

const LapackLibrary* provided_lapack() { return provided.load(); }

SerialLapack::SerialLapack() {
  const LapackLibrary& library = *provided;
  const std::lock_guard lock(mutex);
  if (serial_users++ > 0 || !library.thread_count) return;
  usual_thread_count = library.thread_count();
  if (usual_thread_count > 1) library.set_thread_count(1);
}

SerialLapack::~SerialLapack() {
  const std::lock_guard lock(mutex);
  if (--serial_users == 0 && usual_thread_count > 1) {
    provided.load()->set_thread_count(usual_thread_count);
  }
}

}  // namespace hlite
