#include "compiler/mlir/scanner.h"

namespace hlite::compiler {
namespace {

constexpr int kDeepestNesting = 300;
constexpr size_t kMostDigits = 30;

}  // namespace

Scanner::Scanner(py::str text) : text_(std::move(text)) {
  PyObject* object = text_.ptr();
  const auto size = static_cast<size_t>(PyUnicode_GetLength(object));
  if (PyUnicode_IS_ASCII(object)) {
    characters_ = {static_cast<const char*>(PyUnicode_DATA(object)), size};
  } else {
    narrowed_.resize(size);
    for (size_t index = 0; index < size; ++index) {
      const Py_UCS4 code = PyUnicode_READ_CHAR(object, static_cast<ssize_t>(index));
      narrowed_[index] =
          code < 0x80 ? static_cast<char>(code) : (Py_UNICODE_ISSPACE(code) ? '\v' : '\x80');
    }
    characters_ = narrowed_;
  }
  move_to(0);
}

py::str Scanner::slice(size_t start, size_t end) const {
  return own<py::str>(
      PyUnicode_Substring(text_.ptr(), static_cast<ssize_t>(start), static_cast<ssize_t>(end)));
}

size_t Scanner::past_space(size_t where) const {
  while (true) {
    where = past(where, is_blank);
    if (at(where) != '/' || at(where + 1) != '/') return where;
    where = std::min(characters_.find('\n', where), characters_.size());
  }
}

size_t Scanner::past_string(size_t where) const {
  if (at(where) != '"') return where;
  for (size_t next = where + 1; next < characters_.size() && at(next) != '\n'; ++next) {
    if (at(next) == '"') return next + 1;
    if (at(next) == '\\' && at(next + 1) != '\n') ++next;
  }
  return where;
}

size_t Scanner::past_alias_name(size_t where) const {
  if (at(where) != '#' && at(where) != '!') return where;
  const size_t end = past(where + 1, [](char c) { return in_name(c) && c != '.'; });
  return end == where + 1 || at(end) == '.' || at(end) == '<' ? where : end;
}

void Scanner::expect(std::string_view literal) {
  if (!accept(literal)) fail_expecting("'" + std::string(literal) + "'");
}

py::str Scanner::take_to(size_t end) {
  py::str token = slice(position, end);
  move_to(end);
  return token;
}

py::str Scanner::word() {
  if (!starts_word(peek())) fail_expecting("a name");
  return take_to(past(position, in_word));
}

py::str Scanner::string() {
  const size_t start = position, end = past_string(start);
  if (end == start) fail_expecting("a string");
  move_to(end);
  const bool has_escapes = between(start, end).find('\\') != std::string_view::npos;
  return has_escapes ? py::str(call(syntax().unquote, slice(start, end)))
                     : slice(start + 1, end - 1);
}

py::object Scanner::integer() {
  const size_t first = position + (peek() == '-'), end = past(first, is_digit, kMostDigits);
  if (end == first) fail_expecting("an integer");
  return own(PyLong_FromUnicodeObject(take_to(end).ptr(), 10));
}

py::str Scanner::label() {
  const size_t end = peek() == '?' ? position + 1 : past(position, in_plain_word);
  if (end == position) fail_expecting("an axis label");
  return take_to(end);
}

py::str Scanner::dialect_name() {
  const bool is_here = (peek() == '#' || peek() == '!') && in_name(at(position + 1));
  return take_to(is_here ? past(position + 1, in_name) : position);
}

const Alias* Scanner::alias() {
  const size_t end = past_alias_name(position);
  const auto found = aliases.find(between(position, end));
  if (found == aliases.end()) return nullptr;
  move_to(end);
  return &found->second;
}

char Scanner::closer_of(char opener) {
  const size_t kind = std::string_view("([{<").find(opener);
  return kind == std::string_view::npos ? '\0' : ")]}>"[kind];
}

size_t Scanner::past_bracketed() const {
  if (!closer_of(peek())) fail_expecting("an opening bracket");
  std::string closers;
  for (size_t where = position; where < characters_.size(); ++where) {
    const char mark = at(where), next = at(where + 1);
    if (mark == '(' || mark == '[' || mark == '{' || mark == '<') {
      closers += closer_of(mark);
    } else if (mark == '"') {
      const size_t end = past_string(where);
      if (end == where) break;
      where = end - 1;
    } else if (mark == '/' && next == '/') {
      where = past_space(where) - 1;
    } else if ((mark == '-' && next == '>') || (has(where, ">=") && closers.back() != '>')) {
      ++where;
    } else if (mark == ')' || mark == ']' || mark == '}' || mark == '>') {
      if (mark != closers.back()) break;
      closers.pop_back();
      if (closers.empty()) return where + 1;
    }
  }
  raise("ParseError", formatted("this %R is never closed", slice(position, position + 1)));
}

py::str Scanner::bracketed() { return take_to(past_bracketed()); }

void Scanner::skip_bracketed() { move_to(past_bracketed()); }

void Scanner::fail_expecting(std::string_view what) const {
  raise(call(syntax().unexpected, text_, py::int_(position), text_of(what)));
}

Scanner::Nesting::Nesting(Scanner& scanner, int levels) : depth_(scanner.depth_), levels_(levels) {
  if (depth_ + levels > kDeepestNesting) {
    PyErr_SetNone(PyExc_RecursionError);
    throw py::error_already_set();
  }
  depth_ += levels;
}

}  // namespace hlite::compiler
