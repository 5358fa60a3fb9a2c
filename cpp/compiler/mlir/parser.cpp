#include "compiler/mlir/parser.h"

#include "compiler/mlir/lines.h"

namespace hlite::compiler {
namespace {

constexpr size_t kMostGroupDigits = 9;
constexpr int kAlignmentBytes = 4;  // A resource blob starts with the alignment that it asks for.

py::object form_of(const Draft& draft) {
  const FormClass& slots = syntax().form;
  py::object form = blank(slots.type);
  slots.name.set(form, draft.name);
  slots.groups.set(form, draft.groups);
  slots.attributes.set(form, draft.attributes);
  slots.operand_types.set(form, draft.operand_types);
  slots.result_types.set(form, draft.result_types);
  slots.converted.set(form, py::none());
  return form;
}

}  // namespace

py::list Parser::file() {
  py::list operations;
  while (!scanner.at_end()) {
    if ((scanner.sees("#") || scanner.sees("!")) && in_name(scanner.at(scanner.position + 1))) {
      define_alias();
    } else if (scanner.accept("{-#")) {
      do resource_entry();
      while (scanner.accept(","));
      scanner.expect("#-}");
    } else {
      append(operations, operation());
    }
  }
  return operations;
}

void Parser::define_alias() {
  const std::string_view key =
      scanner.between(scanner.position, scanner.past(scanner.position + 1, in_name));
  const py::str name = scanner.dialect_name();
  if (scanner.aliases.contains(key)) raise("ParseError", formatted("%U is defined twice", name));
  scanner.expect("=");
  const size_t start = scanner.position;
  if (sees_location()) {
    const py::object line =
        own(PyUnicode_Replace(location().ptr(), "\n"_name.ptr(), " "_name.ptr(), /*every one*/ -1));
    append(locations, formatted("%U = loc(%U)\n", name, line));
  } else if (const Alias* other = scanner.alias()) {
    scanner.aliases.emplace(key, *other);
  } else {
    const py::object value = key[0] == '#'                 ? read_typed_attribute(scanner)
                             : sees_function_type(scanner) ? py::object(read_function_type(scanner))
                                                           : read_type(scanner);
    scanner.aliases.emplace(key, Alias{value, start, scanner.position});
  }
}

void Parser::resource_entry() {
  const Scanner::Nesting nesting(scanner);
  const py::str name = scanner.name();
  scanner.expect(":");
  if (scanner.sees("{")) {
    scanner.each_item('{', [&] { resource_entry(); });
  } else if (scanner.sees("\"0x")) {
    put(resources, name, scanner.read_with(syntax().read_hex, py::int_(kAlignmentBytes)));
  } else {
    read_attribute(scanner);
  }
}

py::object Parser::region(py::list given) {
  const Scanner::Nesting nesting(scanner);
  scanner.expect("{");
  if (scanner.sees("^") && in_name(scanner.at(scanner.position + 1))) {
    scanner.move_to(scanner.past(scanner.position + 1, in_name));
    given = scanner.sees("(") ? arguments() : py::list();
    scanner.expect(":");
  }
  py::list operations;
  while (!scanner.accept("}")) append(operations, recalled_operation());
  return named_tuple(syntax().Region, given, operations, py::none());
}

py::object Parser::function_body(py::list given) {
  const size_t start = scanner.position;
  py::object refusal;
  try {
    return region(given);
  } catch (const py::error_already_set& error) {
    if (!error.matches(imported("hlite.support.errors", "UnsupportedError"))) throw;
    refusal = tuple_of(error.value(), py::int_(scanner.position));
  }
  scanner.position = start;
  scanner.skip_bracketed();
  return named_tuple(syntax().Region, given, py::tuple(), refusal);
}

py::object Parser::recalled_operation() {
  const std::optional<Line> line = Line::at(scanner);
  if (py::object recalled = line ? line->recall() : py::object()) {
    scanner.position = line->end;
    return recalled;
  }
  py::object read = operation();
  if (line) line->remember(read, scanner.position);
  return read;
}

py::object Parser::operation() {
  const size_t start = scanner.position;
  Draft draft;
  results(draft);
  const bool is_generic = scanner.sees("\"");
  const size_t first = scanner.position + is_generic, end = scanner.past(first, in_name);
  if (is_generic ? end == first || scanner.at(end) != '"' : !starts_word(scanner.peek())) {
    scanner.fail_expecting("an operation");
  }
  draft.name = call(syntax().full_name, scanner.slice(first, end));
  scanner.move_to(end + is_generic);
  is_generic ? generic_syntax(draft) : read_pretty_syntax(*this, draft);
  return new_operation(form_of(draft), draft.results, draft.operands, start, location(),
                       draft.regions);
}

void Parser::results(Draft& draft) {
  for (char after = scanner.sees("%") ? ',' : '='; after == ',';) {
    const size_t first = scanner.position + 1, end = scanner.past(first, in_name);
    size_t next = scanner.past_space(end), count = 1;
    if (scanner.at(next) == ':') {
      const size_t digits = scanner.past_space(next + 1);
      next = scanner.past(digits, is_digit, kMostGroupDigits);
      const bool is_count = next > digits && scanner.at(digits) != '0';
      count = is_count ? std::stoul(std::string(scanner.between(digits, next))) : 0;
      next = scanner.past_space(next);
    }
    after = scanner.at(next);
    if (!scanner.sees("%") || end == first || count == 0 || (after != ',' && after != '=')) {
      scanner.fail_expecting("a result's name and '='");
    }
    append(draft.results, scanner.slice(first, end));
    append(draft.groups, py::int_(count));
    draft.result_count += count;
    scanner.move_to(next + 1);
  }
}

void Parser::generic_syntax(Draft& draft) {
  draft.operands = values();
  if (scanner.accept("<")) {
    read_entries(scanner, draft.attributes);
    scanner.expect(">");
  }
  if (scanner.sees("(")) {
    const bool is_function = utf8_of(draft.name) == "func.func";
    draft.regions = scanner.items('(', [&] { return is_function ? function_body() : region(); });
  }
  attributes(draft);
  scanner.expect(":");
  function_type(draft);
}

void Parser::function_type(Draft& draft) {
  const py::tuple type = read_function_type(scanner);
  draft.operand_types = type[0];
  draft.result_types = type[1];
}

py::list Parser::types() {
  return scanner.separated([&] { return read_type(scanner); });
}

py::str Parser::value() {
  const size_t first = scanner.position + 1, end = scanner.past(first, in_name);
  if (!scanner.sees("%") || end == first) scanner.fail_expecting("a value such as %0");
  py::str name = scanner.slice(first, end);
  scanner.move_to(end);
  if (!scanner.sees("#") || !is_digit(scanner.at(scanner.position + 1))) return name;
  const py::str number = scanner.take_to(scanner.past(scanner.position + 1, is_digit));
  return own<py::str>(PyUnicode_Concat(name.ptr(), number.ptr()));
}

py::list Parser::values() {
  return scanner.items('(', [&] { return value(); });
}

py::list Parser::arguments() {
  return scanner.items('(', [&] {
    py::str name;  // A function's arguments may be named by its block instead, or not at all.
    if (scanner.sees("%")) {
      name = value();
      scanner.expect(":");
    }
    const py::object declared = read_type(scanner);
    if (scanner.sees("{")) scanner.skip_bracketed();
    return named_tuple(syntax().Argument, name, declared, location());
  });
}

void Parser::attributes(Draft& draft) {
  if (scanner.sees("{")) read_entries(scanner, draft.attributes);
}

bool Parser::sees_location() const {
  return scanner.sees("loc") && scanner.at(scanner.past_space(scanner.position + 3)) == '(';
}

py::str Parser::location() {
  if (!sees_location()) return py::str();
  scanner.expect("loc");
  const py::str enclosed = scanner.bracketed();
  return own<py::str>(
      PyUnicode_Substring(enclosed.ptr(), 1, PyUnicode_GetLength(enclosed.ptr()) - 1));
}

}  // namespace hlite::compiler
