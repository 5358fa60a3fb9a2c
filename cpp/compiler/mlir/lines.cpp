#include "compiler/mlir/lines.h"

namespace hlite::compiler {
namespace {

constexpr size_t kLongestLine = 2000;
constexpr ssize_t kMostForms = 4096;

py::handle known_forms() {
  static const py::handle forms = py::dict().release();
  return forms;
}

// Whether the text here cannot go on with an operation that has come to its types.
bool starts_anew(const Scanner& scanner, size_t where) {
  const char first = scanner.at(where);
  if (first == '%' || first == '}' || first == '"') return true;
  const size_t end = scanner.past(where, is_lower);
  if (end > where && scanner.at(end) == '.') return true;
  const std::string_view word = scanner.between(where, scanner.past(where, in_plain_word));
  return word == "return" || word == "call";
}

// Where ` loc(#name)` starts at the end of `line`, or else that end.
size_t before_location(std::string_view line) {
  if (!line.ends_with(')')) return line.size();
  const size_t start = line.rfind(" loc(");
  if (start == std::string_view::npos) return line.size();
  std::string_view alias = line.substr(start + 5, line.size() - start - 6);
  if (alias.starts_with('#')) alias.remove_prefix(1);
  return !alias.empty() && std::ranges::all_of(alias, in_plain_word) ? start : line.size();
}

}  // namespace

py::object new_operation(py::handle form, py::handle results, py::handle operands, size_t position,
                         py::handle location, py::handle regions) {
  const OperationClass& slots = syntax().operation;
  py::object operation = blank(slots.type);
  slots.form.set(operation, form);
  slots.results.set(operation, results);
  slots.operands.set(operation, operands);
  slots.position.set(operation, py::int_(position));
  slots.location.set(operation, location);
  slots.regions.set(operation, regions);
  return operation;
}

std::optional<Line> Line::at(const Scanner& scanner) {
  const size_t start = scanner.position;
  std::string_view text = scanner.between(start, start + kLongestLine);
  const size_t length = text.find('\n');
  if (length == std::string_view::npos) return std::nullopt;
  text = text.substr(0, length);
  const size_t end = scanner.past(start + length, is_blank);
  if (text.ends_with('{') || !starts_anew(scanner, end) ||
      text.find(" : ") == std::string_view::npos) {
    return std::nullopt;
  }
  Line line;
  line.start_ = start;
  line.end = end;
  const size_t stop = start + before_location(text);
  line.location_ = stop < start + length ? scanner.slice(stop + 5, start + length - 1) : py::str();
  char skeleton[kLongestLine];
  size_t size = 0;
  for (size_t where = start; where < stop;) {
    const char mark = scanner.at(where);
    if (mark == '\x80' || mark == '\v') return std::nullopt;  // It may stand for any of many.
    if (!scanner.aliases.empty() && scanner.past_alias_name(where) > where) return std::nullopt;
    ++where;
    if (mark != '%' || !in_name(scanner.at(where))) {
      skeleton[size++] = mark;
      continue;
    }
    skeleton[size++] = '\n';
    const size_t first = std::exchange(where, scanner.past(where, in_name));
    if (scanner.at(where) == '#' && is_digit(scanner.at(where + 1))) {
      where = scanner.past(where + 1, is_digit);
    }
    append(line.names_, scanner.slice(first, where));
  }
  line.skeleton_ = py::bytes(skeleton, size);
  return line;
}

py::object Line::recall() const {
  const py::object form = share(find(known_forms(), skeleton_));
  if (!form) return {};
  const ssize_t count = PyList_Size(syntax().form.groups(form).ptr());
  const auto results = own<py::list>(PyList_GetSlice(names_.ptr(), 0, count));
  for (const py::handle name : results) {
    if (utf8_of(name).find('#') != std::string_view::npos) return {};
  }
  const py::object operands = own(PyList_GetSlice(names_.ptr(), count, PY_SSIZE_T_MAX));
  return new_operation(form, results, operands, start_, location_, py::tuple());
}

void Line::remember(py::handle operation, size_t operation_end) const {
  const OperationClass& slots = syntax().operation;
  if (operation_end != end || is_true(slots.regions(operation)) ||
      !location_.equal(slots.location(operation)) ||
      !names_.equal(slots.results(operation) + slots.operands(operation))) {
    return;
  }
  if (PyDict_Size(known_forms().ptr()) >= kMostForms) PyDict_Clear(known_forms().ptr());
  put(known_forms(), skeleton_, slots.form(operation));
}

}  // namespace hlite::compiler
