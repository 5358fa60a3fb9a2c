// The functions of hlite.h. They check their pointers, and turn every exception into a status.
#include "include/hlite.h"

#include <algorithm>
#include <cstdio>

#include "library/call.h"
#include "library/failure.h"
#include "library/model.h"
#include "runtime/container.h"

struct hlite_model : hlite::Model {
  using Model::Model;
};

namespace hlite {
namespace {

constexpr int kMostThreads = 1024;

thread_local char message[2048];  // So that telling of a lack of memory takes none.

hlite_status fail(hlite_status status, const char* path, const char* cause, const char* more = "") {
  std::snprintf(message, sizeof(message), "%s%s%s%s", path ? path : "", path ? ": " : "", cause,
                more);
  return status;
}

template <class Work>
hlite_status guarded(const char* path, Work work) noexcept {
  try {
    work();
    return HLITE_OK;
  } catch (const Failure& error) {
    return fail(error.status, path, error.what());
  } catch (const DamagedFile& error) {
    return fail(HLITE_ERROR_FILE, path, error.what());
  } catch (const InvalidPlan& error) {
    return fail(HLITE_ERROR_FILE, path, "the file is damaged: invalid plan: ", error.what());
  } catch (const Unsupported& error) {
    return fail(HLITE_ERROR_UNSUPPORTED, path, error.what());
  } catch (const Timeout& error) {
    return fail(HLITE_ERROR_LIMIT, path, error.what());
  } catch (const std::length_error& error) {
    return fail(HLITE_ERROR_LIMIT, path, error.what());
  } catch (const std::bad_alloc&) {
    return fail(HLITE_ERROR_LIMIT, path, "out of memory");
  } catch (const std::exception& error) {
    return fail(HLITE_ERROR_EXECUTION, path, error.what());
  }
}

void require_argument(bool condition, const char* fault) {
  if (!condition) throw Failure(HLITE_ERROR_ARGUMENT, fault);
}

void require_count(const char* role, size_t expected, size_t given, const void* list) {
  if (given != expected) {
    throw Failure(HLITE_ERROR_ARGUMENT, "expected " + std::to_string(expected) + " " + role +
                                            ", but got " + std::to_string(given));
  }
  require_argument(list || given == 0, "a list is null");
}

RunOptions run_options(hlite_options given) {
  require_argument(given.threads >= 0 && given.threads <= kMostThreads,
                   "threads is not from 0 to 1024");
  require_argument(given.timeout_seconds >= 0, "timeout_seconds is not 0 or more");
  RunOptions options{given.threads};
  if (given.timeout_seconds > 0) options.timeout_seconds = given.timeout_seconds;
  if (options.threads == 0) options.threads = std::min(default_threads(), kMostThreads);
  return options;
}

const char* path_of(const hlite_model* model) { return model ? model->path().c_str() : nullptr; }

const hlite_array* array_of(const hlite_model* model, size_t plan,
                            std::vector<hlite_array> Model::Plan::* list, size_t index) {
  if (plan >= hlite_plan_count(model)) return nullptr;
  const std::vector<hlite_array>& arrays = model->plans()[plan].*list;
  return index < arrays.size() ? &arrays[index] : nullptr;
}

}  // namespace
}  // namespace hlite

using namespace hlite;

const char* hlite_message(void) { return message; }

hlite_status hlite_open(const char* path, const hlite_options* options, hlite_model** model) {
  if (model) *model = nullptr;
  return guarded(path, [&] {
    require_argument(path && model, "the path or the place for the model is null");
    set_memory_limits(memory_limits());
    *model = new hlite_model(path, run_options(options ? *options : hlite_options{}));
  });
}

void hlite_close(hlite_model* model) { delete model; }

size_t hlite_plan_count(const hlite_model* model) { return model ? model->plans().size() : 0; }

size_t hlite_input_count(const hlite_model* model) {
  return model ? model->plans()[0].inputs.size() : 0;
}

size_t hlite_output_count(const hlite_model* model) {
  return model ? model->plans()[0].outputs.size() : 0;
}

const hlite_array* hlite_input(const hlite_model* model, size_t plan, size_t index) {
  return array_of(model, plan, &Model::Plan::inputs, index);
}

const hlite_array* hlite_output(const hlite_model* model, size_t plan, size_t index) {
  return array_of(model, plan, &Model::Plan::outputs, index);
}

hlite_status hlite_find_plan(const hlite_model* model, const hlite_shape* shapes, size_t count,
                             size_t* plan) {
  return guarded(path_of(model), [&] {
    require_argument(model && plan, "the model or the place for the plan is null");
    require_count("shapes", hlite_input_count(model), count, shapes);
    for (const hlite_shape& shape : std::span(shapes, count)) {
      require_argument(shape.dims || shape.rank == 0, "the dims of a shape are null");
    }
    *plan = model->find_plan({shapes, count});
  });
}

hlite_status hlite_run(const hlite_model* model, size_t plan, const hlite_source* inputs,
                       size_t input_count, const hlite_target* outputs, size_t output_count) {
  return guarded(path_of(model), [&] {
    require_argument(model, "the model is null");
    require_argument(plan < hlite_plan_count(model), "there is no plan of that number");
    require_count("inputs", hlite_input_count(model), input_count, inputs);
    require_count("outputs", hlite_output_count(model), output_count, outputs);
    run_plan(*model, plan, {inputs, input_count}, {outputs, output_count});
  });
}
