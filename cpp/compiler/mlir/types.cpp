#include "compiler/mlir/types.h"

namespace hlite::compiler {
namespace {

constexpr size_t kLongestSize = 30;

py::object foreign_type(const py::object& spelling) {
  return named_tuple(syntax().ForeignType, spelling);
}

bool is_function(const Alias& alias) { return has_type(alias.value, syntax().FunctionType); }

// A word of StableHLO's, or of MHLO's, after its sigil.
bool accept_dialect_word(Scanner& scanner, char sigil, std::string_view word) {
  if (scanner.peek() != sigil) return false;
  const size_t start = scanner.position++;
  for (const std::string_view dialect : {"stablehlo.", "mhlo."}) {
    if (!scanner.sees(dialect)) continue;
    scanner.position += dialect.size();
    if (scanner.accept_word(word)) return true;
    break;
  }
  scanner.position = start;
  return false;
}

// A number, or any one of the `marks`.
size_t past_size(const Scanner& scanner, std::string_view marks) {
  if (marks.find(scanner.peek()) != std::string_view::npos) return scanner.position + 1;
  return scanner.past(scanner.position, is_digit, kLongestSize);
}

// The bound or "?" of each axis, from a tensor's encoding. Nothing for any other encoding.
std::optional<py::tuple> read_bounds(Scanner& scanner) {
  if (const Alias* alias = scanner.alias()) {
    const Scanner::Nesting nesting(scanner);
    const size_t after = std::exchange(scanner.position, alias->start);
    auto bounds = read_bounds(scanner);
    scanner.position = after;
    return bounds;
  }
  if (const size_t end = past_size(scanner, "?"); end > scanner.position || scanner.sees(">")) {
    scanner.move_to(end);  // No encoding, or a buffer's memory space.
    return py::tuple();
  }
  if (!accept_dialect_word(scanner, '#', "bounds") &&
      !accept_dialect_word(scanner, '#', "type_extensions")) {
    return std::nullopt;
  }
  py::list bounds;
  const auto bound = [&] {
    const size_t end = past_size(scanner, "?");
    if (end == scanner.position) scanner.fail_expecting("a number or '?'");
    append(bounds, scanner.take_to(end));
  };
  scanner.expect("<");
  if (scanner.accept("bounds")) {
    scanner.expect("=");
    scanner.each_item('[', bound);
    scanner.expect(">");
  } else {
    scanner.each_item_until('>', bound);
  }
  return as_tuple(bounds);
}

// As `read_type`, but the name of a scalar's type may be one that MLIR lacks.
py::object read_element_spelling(Scanner& scanner) {
  const size_t end = scanner.past(scanner.position, in_plain_word);
  if (is_lower(scanner.peek()) && scanner.at(end) == '>') return scanner.take_to(end);
  const py::object element = read_type(scanner);
  if (!has_type(element, syntax().ForeignType)) {
    raise("ParseError", formatted("%S cannot be the type of a tensor's elements", element));
  }
  return element[py::int_(0)];
}

py::object read_tensor(Scanner& scanner, size_t keyword) {
  const size_t start = scanner.position;
  scanner.expect("<");
  std::string sizes;
  while (true) {
    const size_t end = past_size(scanner, "?*"), cross = scanner.past_space(end);
    if (end == scanner.position || scanner.at(cross) != 'x') break;
    (sizes += scanner.between(scanner.position, end)) += 'x';
    scanner.move_to(cross + 1);
  }
  const py::object element = read_element_spelling(scanner);
  const auto bounds = scanner.accept(",") ? read_bounds(scanner) : py::tuple();
  if (!bounds) {
    scanner.position = start;
    return foreign_type(formatted("tensor%U", scanner.bracketed()));
  }
  scanner.expect(">");
  const size_t after = std::exchange(scanner.position, keyword);  // Where its errors are.
  py::object type = call(syntax().tensor_type, text_of(sizes), element, *bounds);
  scanner.position = after;
  return type;
}

size_t past_type_name(const Scanner& scanner) {
  const size_t start = scanner.position;
  if (scanner.sees_word("complex") || scanner.sees_word("none") || scanner.sees_word("vector")) {
    return scanner.past(start, in_plain_word);
  }
  if (scanner.peek() != '!') return past_scalar_type(scanner, start);
  const size_t dot = scanner.past(start + 1, in_plain_word);
  const bool has_dialect = dot > start + 1 && scanner.at(dot) == '.';
  return has_dialect && in_word(scanner.at(dot + 1)) ? scanner.past(dot, in_word) : start;
}

py::object read_foreign_type(Scanner& scanner) {
  const size_t start = scanner.position;
  if (scanner.sees("(")) {
    read_function_type(scanner);
    return foreign_type(call_method(scanner.slice(start, scanner.position), "strip"_name));
  }
  const size_t end = past_type_name(scanner);
  if (end == start) scanner.fail_expecting("a type such as tensor<2x3xf32>");
  py::str name = scanner.take_to(end);
  if (scanner.between(start, end) == "complex") {
    scanner.expect("<");
    name = formatted("complex<%S>", read_type(scanner));
    scanner.expect(">");
  } else if (scanner.sees("<")) {
    name = formatted("%U%U", name, scanner.bracketed());
  }
  return foreign_type(name);
}

}  // namespace

size_t past_scalar_type(const Scanner& scanner, size_t where) {
  const size_t end = scanner.past(where, in_plain_word);
  if (scanner.between(where, end) == "index") return end;
  const char first = scanner.at(where);
  const size_t sign = where + (first == 's' || first == 'u');
  if (scanner.at(sign) == 'i' && end > sign + 1 && scanner.past(sign + 1, is_digit) == end) {
    return end;
  }
  const size_t kind = where + (first == 'b' || first == 't');
  return scanner.at(kind) == 'f' && is_digit(scanner.at(kind + 1)) ? end : where;
}

py::object read_type(Scanner& scanner) {
  const Scanner::Nesting nesting(scanner);
  const size_t start = scanner.position;
  // A buffer is used once, so it is a value like any other.
  if (scanner.accept_word("tensor") || scanner.accept_word("memref")) {
    return read_tensor(scanner, start);
  }
  if (const Alias* alias = scanner.sees("!") ? scanner.alias() : nullptr) {
    return is_function(*alias) ? foreign_type(scanner.slice(alias->start, alias->end))
                               : alias->value;
  }
  if (scanner.accept_word("tuple")) {
    return call(syntax().tuple_type, scanner.items('<', [&] { return read_type(scanner); }));
  }
  if (accept_dialect_word(scanner, '!', "token")) return share(syntax().token_type);
  if (accept_dialect_word(scanner, '!', "future")) {
    scanner.skip_bracketed();
    return share(syntax().future_type);
  }
  return read_foreign_type(scanner);
}

py::list read_types(Scanner& scanner) {
  if (!scanner.sees("(")) return list_of(read_type(scanner));
  return scanner.items('(', [&] { return read_type(scanner); });
}

bool sees_function_type(Scanner& scanner) {
  if (!scanner.sees("!")) return scanner.sees("(");
  const size_t start = scanner.position;
  const Alias* alias = scanner.alias();
  scanner.position = start;
  return alias && is_function(*alias);
}

py::tuple read_function_type(Scanner& scanner) {
  if (scanner.sees("!") && sees_function_type(scanner)) return scanner.alias()->value;
  const py::list operands = scanner.items('(', [&] { return read_type(scanner); });
  scanner.expect("->");
  return named_tuple(syntax().FunctionType, operands, read_types(scanner));
}

}  // namespace hlite::compiler
