#include "native/generator.h"

#include <exception>
#include <utility>

#include "native/allocator.h"
#include "native/lowering.h"
#include "native/pruning.h"
#include "native/tiling.h"

namespace hlite::native {
namespace {

thread_local std::exception_ptr failure;

template <class Work>
int keeping_failure(std::byte* workspace, Work work) {
  try {
    work(*reinterpret_cast<WorkspaceHeader*>(workspace)->context);
    return 0;
  } catch (...) {
    failure = std::current_exception();
    return 1;
  }
}

int poll(std::byte* workspace) {
  return keeping_failure(workspace, [](Context& context) { context.check_stop(); });
}

int run_steps(std::byte* workspace, const Block* steps) {
  return keeping_failure(workspace,
                         [&](Context& frame) { steps->run(static_cast<Frame&>(frame)); });
}

}  // namespace

Generated generate(const Body& body, const Target& target) {
  auto [graph, workspace_bytes] = lower(body, target.vector_bytes, run_steps);
  const std::vector<Id> order = order_by_tiles(graph, prune(graph));
  graph.calls.push_back({reinterpret_cast<intptr_t>(poll), {{0, true}}, true, 0});
  const Allocation allocation =
      allocate(graph, order, target, workspace_bytes, graph.calls.size() - 1);
  return {target.encode(graph, allocation), allocation.workspace_bytes, std::ssize(order)};
}

void throw_failure() { std::rethrow_exception(std::exchange(failure, nullptr)); }

}  // namespace hlite::native
