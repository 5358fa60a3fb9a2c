// A position in MLIR text, which always rests on the start of a token.
#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/mlir/syntax.h"

namespace hlite::compiler {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool is_letter(char c) { return is_lower(c) || (c >= 'A' && c <= 'Z'); }
constexpr bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool starts_word(char c) { return is_letter(c) || c == '_'; }
constexpr bool in_plain_word(char c) { return starts_word(c) || is_digit(c); }
constexpr bool in_word(char c) { return in_plain_word(c) || c == '$' || c == '.'; }
constexpr bool in_name(char c) { return in_word(c) || c == '-'; }

// What `#name = ...` or `!name = ...` stands for, and where its text lies.
struct Alias {
  py::object value;
  size_t start, end;
};

// Positions count characters, as Python's do. Whoever catches an error adds `position` to it.
class Scanner {
 public:
  explicit Scanner(py::str text);
  Scanner(const Scanner&) = delete;
  Scanner& operator=(const Scanner&) = delete;

  // Looking, from any position. Past the end, every character is zero.
  const py::str& text() const { return text_; }
  char at(size_t where) const { return where < characters_.size() ? characters_[where] : '\0'; }
  std::string_view between(size_t start, size_t end) const {
    return characters_.substr(start, end - start);
  }
  py::str slice(size_t start, size_t end) const;
  bool has(size_t where, std::string_view literal) const {
    return std::ranges::all_of(literal, [&](char wanted) { return at(where++) == wanted; });
  }
  size_t past(size_t where, bool (*fits)(char), size_t most = SIZE_MAX) const {
    for (; most > 0 && fits(at(where)); --most) ++where;
    return where;
  }
  size_t past_space(size_t where) const;
  // These give `where` if there is no such token.
  size_t past_string(size_t where) const;
  size_t past_alias_name(size_t where) const;

  // Taking tokens.
  void move_to(size_t where) { position = past_space(std::min(where, characters_.size())); }
  bool at_end() const { return position >= characters_.size(); }
  char peek() const { return at(position); }
  bool sees(std::string_view literal) const { return has(position, literal); }
  bool sees_word(std::string_view word) const {
    return sees(word) && !in_plain_word(at(position + word.size()));
  }
  bool accept(std::string_view literal) {
    if (!sees(literal)) return false;
    move_to(position + literal.size());
    return true;
  }
  bool accept_word(std::string_view word) { return sees_word(word) && accept(word); }
  void expect(std::string_view literal);
  py::str take_to(size_t end);
  py::str word();
  py::str string();
  py::object integer();
  py::str name() { return peek() == '"' ? string() : word(); }
  py::str label();         // A word, a number or "?".
  py::str dialect_name();  // Empty if there is no `#name` or `!name` here.
  const Alias* alias();    // Takes the name here if it is one of `aliases`.
  py::str bracketed();     // From the bracket here to its partner, without reading it.
  void skip_bracketed();
  [[noreturn]] void fail_expecting(std::string_view what) const;

  // Items between brackets, with commas between them and perhaps after the last.
  template <class Read>
  void each_item(char opener, const Read& read) {
    expect({&opener, 1});
    each_item_until(closer_of(opener), read);
  }

  template <class Read>
  void each_item_until(char closer, const Read& read) {
    while (!accept({&closer, 1})) {
      read();
      if (accept({&closer, 1})) return;
      if (!accept(",")) fail_expecting(std::string("',' or '") + closer + "'");
    }
  }

  template <class Read>
  py::list items(char opener, const Read& read) {
    py::list found;
    each_item(opener, [&] { append(found, read()); });
    return found;
  }

  template <class Read>
  py::list separated(const Read& read) {
    py::list found;
    do append(found, read());
    while (accept(","));
    return found;
  }

  // Lets a function in Python read from here.
  template <class... Arguments>
  py::object read_with(py::handle function, const Arguments&... arguments) {
    const Nesting nesting(*this, kLevelsOfPython);
    return call(function, py::cast(this, py::return_value_policy::reference), arguments...);
  }

  // Each function that may call itself holds one. It raises RecursionError before the stack ends.
  class Nesting {
   public:
    explicit Nesting(Scanner& scanner, int levels = 1);
    Nesting(const Nesting&) = delete;
    ~Nesting() { depth_ -= levels_; }

   private:
    int& depth_;
    const int levels_;
  };

  size_t position = 0;
  std::unordered_map<std::string_view, Alias> aliases;

 private:
  static constexpr int kLevelsOfPython = 10;  // The stack that a call of Python and back takes.

  static char closer_of(char opener);  // Zero for any other character.
  size_t past_bracketed() const;

  py::str text_;
  std::string narrowed_;         // Text that is not ASCII, with a byte for each character.
  std::string_view characters_;  // The text's own, or `narrowed_`.
  int depth_ = 0;
};

}  // namespace hlite::compiler
