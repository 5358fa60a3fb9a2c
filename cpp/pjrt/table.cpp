#include "pjrt/table.h"

#include <algorithm>
#include <array>

namespace hlite::pjrt {

struct Error {
  const abi::Error_FunctionTable* functions;
  abi::Error_Code code;
  std::string message;
};

namespace {

using namespace abi;

constexpr Error_FunctionTable kErrorFunctions{
    sizeof(Error_FunctionTable),
    sizeof(Error),
    nullptr,
    [](Error* error) { delete error; },
    [](const Error* error, const char** data, size_t* size) {
      *data = error->message.data();
      *size = error->message.size();
    },
    [](const Error* error) { return error->code; },
    [](const Error*, void*, void*) {}};

Error* new_error(Error_Code code, const char* message) {
  return new Error{&kErrorFunctions, code, message};
}

void serve_errors(Table& api) {
  api.serve<Error_Destroy>([](auto& call) { delete call.self; });
  api.answer<Error_Message>([](auto& error) { return std::string_view(error.message); });
  api.answer<Error_GetCode>([](auto& error) { return error.code; });
  api.serve<Error_ForEachPayload>([](auto&) {});
}

template <class Head>
struct WithTable {
  Head head;
  Table table;
};

struct Plugin {
  Plugin() {
    shardings.head = {sizeof(shardings), Extension_Type::Shardings, nullptr};
    layouts.head = {sizeof(layouts), Extension_Type::Layouts, &shardings.head};
    main.head = {{sizeof(main), &layouts.head},
                 {{sizeof(Api::pjrt_api_version), nullptr}, 0, kMinorVersion}};
    main.table.serve<Plugin_Initialize>([](auto&) {});
    main.table.serve<Plugin_Attributes>(
        [](auto& call) { call.attributes = std::array<NamedValue, 0>(); });
    const Tables tables{main.table, layouts.table, shardings.table};
    serve_errors(main.table);
    serve_clients(main.table);
    serve_buffers(tables);
    serve_programs(tables);
  }

  WithTable<Api> main;
  WithTable<Extension_Base> layouts, shardings;
};

}  // namespace

Error* current_error() {
  try {
    throw;
  } catch (const Failure& failure) {
    return new_error(failure.code, failure.what());
  } catch (const std::bad_alloc&) {
    return new_error(Error_Code::RESOURCE_EXHAUSTED, "out of memory");
  } catch (const std::length_error& error) {
    return new_error(Error_Code::RESOURCE_EXHAUSTED, error.what());
  } catch (const std::exception& error) {
    return new_error(Error_Code::INTERNAL, error.what());
  }
}

Table::Table() {
  std::ranges::fill(
      functions_, +[](void*) {
        return new_error(Error_Code::UNIMPLEMENTED, "hlite's backend does not have this function");
      });
}

const Api* api() {
  static const Plugin plugin;
  return &plugin.main.head;
}

}  // namespace hlite::pjrt
