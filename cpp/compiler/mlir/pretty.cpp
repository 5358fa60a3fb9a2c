// The pretty syntax of each op, read into the operands and attributes of its generic form.
#include <array>

#include "compiler/mlir/parser.h"

namespace hlite::compiler {
namespace {

// The generic name of a `keyword = value`. Values without a keyword are numbered from "0".
struct Renaming {
  std::string_view op, keyword, name;
};

constexpr Renaming kRenamings[] = {
    {"func.call", "0", "callee"},
    {"stablehlo.broadcast", "sizes", "broadcast_sizes"},
    {"stablehlo.broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"stablehlo.compare", "0", "comparison_direction"},
    {"stablehlo.compare", "1", "compare_type"},
    {"stablehlo.composite", "0", "name"},
    {"stablehlo.concatenate", "dim", "dimension"},
    {"stablehlo.convolution", "stride", "window_strides"},
    {"stablehlo.convolution", "pad", "padding"},
    {"stablehlo.convolution", "lhs_dilate", "lhs_dilation"},
    {"stablehlo.convolution", "rhs_dilate", "rhs_dilation"},
    {"stablehlo.convolution", "reverse", "window_reversal"},
    {"stablehlo.custom_call", "0", "call_target_name"},
    {"stablehlo.dynamic_broadcast_in_dim", "dims", "broadcast_dimensions"},
    {"stablehlo.dynamic_iota", "dim", "iota_dimension"},
    {"stablehlo.dynamic_slice", "sizes", "slice_sizes"},
    {"stablehlo.einsum", "config", "einsum_config"},
    {"stablehlo.fft", "type", "fft_type"},
    {"stablehlo.fft", "length", "fft_length"},
    {"stablehlo.get_dimension_size", "dim", "dimension"},
    {"stablehlo.iota", "dim", "iota_dimension"},
    {"stablehlo.pad", "low", "edge_padding_low"},
    {"stablehlo.pad", "high", "edge_padding_high"},
    {"stablehlo.pad", "interior", "interior_padding"},
    {"stablehlo.reverse", "dims", "dimensions"},
    {"stablehlo.rng", "distribution", "rng_distribution"},
    {"stablehlo.rng_bit_generator", "algorithm", "rng_algorithm"},
    {"stablehlo.set_dimension_size", "dim", "dimension"},
    {"stablehlo.transpose", "dims", "permutation"},
    {"stablehlo.unary_einsum", "config", "einsum_config"},
};

class PrettyReader {
 public:
  PrettyReader(Parser& parser, Draft& draft)
      : parser_(parser), scanner_(parser.scanner), draft_(draft), op_(utf8_of(draft.name)) {}

  void read() {
    using Self = PrettyReader;
    static constexpr std::pair<std::string_view, void (Self::*)()> kSpecial[] = {
        {"builtin.module", &Self::module},
        {"chlo.constant", &Self::constant},
        {"chlo.scan", &Self::scan},
        {"func.func", &Self::function},
        {"func.return", &Self::results},
        {"mhlo.add_dependency", &Self::usual},
        {"mhlo.copy", &Self::usual},
        {"mhlo.stochastic_convert", &Self::usual},
        {"sdy.constant", &Self::constant},
        {"sdy.data_flow_edge", &Self::usual},
        {"sdy.func_data_flow_edge", &Self::usual},
        {"sdy.manual_computation", &Self::sharded_computation},
        {"sdy.mesh", &Self::mesh},
        {"sdy.named_computation", &Self::sharded_computation},
        {"sdy.propagation_barrier", &Self::usual},
        {"sdy.reshard", &Self::usual},
        {"sdy.return", &Self::results},
        {"sdy.sharding_constraint", &Self::usual},
        {"sdy.sharding_group", &Self::usual},
        {"stablehlo.constant", &Self::constant},
        {"stablehlo.convolution", &Self::convolution},
        {"stablehlo.dot_general", &Self::dot_general},
        {"stablehlo.get_tuple_element", &Self::element_of_tuple},
        {"stablehlo.optimization_barrier", &Self::barrier},
        {"stablehlo.reduce", &Self::reduce},
        {"stablehlo.reduce_precision", &Self::reduce_precision},
        {"stablehlo.return", &Self::results},
        {"stablehlo.slice", &Self::slice},
        {"stablehlo.while", &Self::loop},
        {"tensor.cast", &Self::cast},
    };
    for (const auto& [op, read_special] : kSpecial) {
      if (op == op_) return (this->*read_special)();
    }
    if (call(syntax().is_foreign, draft_.name).ptr() == Py_True) {
      raise(call(syntax().unsupported, draft_.name));
    }
    usual();
  }

 private:
  void set(py::handle name, py::handle value) { put(draft_.attributes, name, value); }
  void operand() { append(draft_.operands, parser_.value()); }
  void expect_all(std::initializer_list<std::string_view> literals) {
    for (const std::string_view literal : literals) scanner_.expect(literal);
  }

  // Empty if this op has no other name for it.
  std::string_view generic_name(std::string_view keyword) const {
    for (const Renaming& each : kRenamings) {
      if (each.op == op_ && each.keyword == keyword) return each.name;
    }
    return {};
  }

  // Takes `keyword =`. Empty if that is not here.
  std::string_view keyword() {
    const size_t start = scanner_.position, end = scanner_.past(start, in_plain_word);
    const size_t sign = scanner_.past_space(end);
    if (end == start || scanner_.at(sign) != '=') return {};
    scanner_.move_to(sign + 1);
    return scanner_.between(start, end);
  }

  bool sees_after_parenthesis(char mark) const {
    return scanner_.sees("(") && scanner_.at(scanner_.past_space(scanner_.position + 1)) == mark;
  }

  // Operands and attributes in any order, up to a colon, then the types.
  void usual() {
    for (int unnamed = 0; scanner_.peek() != ':';) {
      const char first = scanner_.peek();
      if (first == '%') {
        operand();
      } else if (sees_after_parenthesis('{')) {
        draft_.regions = scanner_.items('(', [&] { return parser_.region(); });
      } else if (first == ',' || first == '(' || first == ')') {
        scanner_.move_to(scanner_.position + 1);
      } else if (first == '{') {
        parser_.attributes(draft_);
      } else if (const std::string_view word = keyword(); !word.empty()) {
        const std::string_view name = generic_name(word);
        set(text_of(name.empty() ? word : name), read_attribute(scanner_));
      } else {
        const std::string_view name = generic_name(std::to_string(unnamed++));
        if (name.empty() && first != '<' && first != '#') {  // Only a sharding has no other sign.
          scanner_.fail_expecting("an operand, an attribute, or ':' and a type");
        }
        set(text_of(name.empty() ? "sharding" : name), read_attribute(scanner_));
      }
    }
    signature();
  }

  // `{attributes} : types`. In a list without an arrow, the results' types come last.
  void signature() {
    parser_.attributes(draft_);
    scanner_.expect(":");
    if (sees_function_type(scanner_)) return parser_.function_type(draft_);
    const py::list types = parser_.types();
    if (scanner_.accept("->")) {
      draft_.operand_types = types;
      draft_.result_types = read_types(scanner_);
    } else {
      const size_t first = types.size() - std::min(types.size(), draft_.result_count);
      draft_.result_types =
          own(PyList_GetSlice(types.ptr(), static_cast<ssize_t>(first), PY_SSIZE_T_MAX));
    }
  }

  void keyword_attributes() {
    if (scanner_.accept("attributes")) read_entries(scanner_, draft_.attributes);
  }

  void module() {
    if (scanner_.accept("@")) set("sym_name"_name, scanner_.name());
    keyword_attributes();
    draft_.regions = list_of(parser_.region());
  }

  // Of a result's attributes, only the name that JAX gave it is read.
  py::object result_attributes() {
    py::object attributes = new_attributes();
    if (!scanner_.sees("{")) return attributes;
    const size_t start = scanner_.position;
    scanner_.skip_bracketed();
    constexpr std::string_view kName = "jax.result_info = \"";
    const size_t found = scanner_.between(start, scanner_.position).find(kName);
    if (found == std::string_view::npos) return attributes;
    const size_t quote = start + found + kName.size() - 1;
    if (scanner_.past_string(quote) == quote) return attributes;
    const size_t after = std::exchange(scanner_.position, quote);
    put(attributes, "jax.result_info"_name, scanner_.string());
    scanner_.position = after;
    return attributes;
  }

  void function() {
    for (const std::string_view visibility : {"public", "private", "nested"}) {
      if (!scanner_.accept_word(visibility)) continue;
      set("sym_visibility"_name, text_of(visibility));
      break;
    }
    scanner_.expect("@");
    set("sym_name"_name, scanner_.name());
    const py::list arguments = parser_.arguments();
    py::list argument_types, result_types, of_results;
    for (const py::handle each : arguments) append(argument_types, PyTuple_GET_ITEM(each.ptr(), 1));
    if (scanner_.accept("->")) {
      if (scanner_.sees("(")) {
        scanner_.each_item('(', [&] {
          append(result_types, read_type(scanner_));
          append(of_results, result_attributes());
        });
      } else {
        append(result_types, read_type(scanner_));
      }
    }
    set("function_type"_name, named_tuple(syntax().FunctionType, argument_types, result_types));
    set("res_attrs"_name, as_tuple(of_results));
    keyword_attributes();
    if (scanner_.sees("{") && !scanner_.sees("{-#")) {
      draft_.regions = list_of(parser_.function_body(arguments));
    }
  }

  void results() {
    parser_.attributes(draft_);
    if (!scanner_.sees("%")) return;
    draft_.operands = scanner_.separated([&] { return parser_.value(); });
    parser_.attributes(draft_);
    scanner_.expect(":");
    draft_.operand_types = parser_.types();
  }

  void mesh() {
    scanner_.expect("@");
    set("sym_name"_name, scanner_.name());
    scanner_.expect("=");
    set("mesh"_name,
        scanner_.sees("<") ? scanner_.read_with(syntax().read_mesh) : read_attribute(scanner_));
    parser_.attributes(draft_);
  }

  void constant() {
    parser_.attributes(draft_);
    if (scanner_.accept("(")) {  // Used where the result's type is not the value's.
      scanner_.expect(")");
      return signature();
    }
    const py::object value = read_attribute(scanner_);
    set("value"_name, value);
    draft_.result_types = list_of(attribute(call(syntax().as_constant, value), "shape"_name));
  }

  void barrier() {
    parser_.attributes(draft_);
    sees_after_parenthesis(')') ? expect_all({"(", ")"}) : usual();
  }

  void cast() {
    operand();
    parser_.attributes(draft_);
    scanner_.expect(":");
    draft_.operand_types = list_of(read_type(scanner_));
    scanner_.expect("to");
    draft_.result_types = list_of(read_type(scanner_));
  }

  void element_of_tuple() {
    operand();
    scanner_.expect("[");
    set("index"_name, scanner_.integer());
    scanner_.expect("]");
    signature();
  }

  void slice() {
    operand();
    py::list starts, limits, strides;
    scanner_.each_item('[', [&] {
      append(starts, scanner_.integer());
      scanner_.expect(":");
      append(limits, scanner_.integer());
      append(strides, scanner_.accept(":") ? scanner_.integer() : py::object(py::int_(1)));
    });
    set("start_indices"_name, as_tuple(starts));
    set("limit_indices"_name, as_tuple(limits));
    set("strides"_name, as_tuple(strides));
    signature();
  }

  void reduce_precision() {
    operand();
    expect_all({",", "format", "="});
    const size_t e = scanner_.position, m = scanner_.past(e + 1, is_digit, 9);
    if (scanner_.at(e) != 'e' || m == e + 1 || scanner_.at(m) != 'm' ||
        !is_digit(scanner_.at(m + 1))) {
      scanner_.fail_expecting("a format such as e5m10");
    }
    scanner_.expect("e");
    set("exponent_bits"_name, scanner_.integer());
    scanner_.expect("m");
    set("mantissa_bits"_name, scanner_.integer());
    signature();
  }

  void dot_general() {
    const py::object numbers = new_attributes();
    set("dot_dimension_numbers"_name, numbers);
    operand();
    scanner_.expect(",");
    operand();
    while (scanner_.accept(",")) {
      if (scanner_.sees("[")) {
        scanner_.each_item('[', [&] { operand(); });
        continue;
      }
      const py::str word = scanner_.word();
      scanner_.expect("=");
      const py::object left = read_attribute(scanner_);
      const bool is_batch = utf8_of(word) == "batching_dims";
      if (!is_batch && utf8_of(word) != "contracting_dims") continue;
      scanner_.expect("x");
      put(numbers, is_batch ? "lhs_batching_dimensions"_name : "lhs_contracting_dimensions"_name,
          left);
      put(numbers, is_batch ? "rhs_batching_dimensions"_name : "rhs_contracting_dimensions"_name,
          read_attribute(scanner_));
    }
    signature();
  }

  void convolution() {
    draft_.operands = parser_.values();
    expect_all({"dim_numbers", "="});
    set("dimension_numbers"_name, scanner_.read_with(syntax().read_convolution_axes));
    expect_all({",", "window", "="});
    for (const auto& [word, value] : py::dict(read_dictionary(scanner_))) {
      const std::string_view name =
          PyUnicode_IS_ASCII(word.ptr()) ? generic_name(utf8_of(word)) : "";
      if (name.empty()) {
        raise("ParseError", formatted("a window has no %R", word),
              "use stride, pad, lhs_dilate, rhs_dilate, reverse");
      }
      set(text_of(name), value);
    }
    signature();
  }

  // The short form keeps its one op in the attribute `applies`, and has no region.
  void reduce() {
    const py::list inits = scanner_.separated([&] {
      scanner_.expect("(");
      operand();
      expect_all({"init", ":"});
      py::str init = parser_.value();
      scanner_.expect(")");
      return init;
    });
    for (const py::handle init : inits) append(draft_.operands, init);
    const bool is_short = inits.size() == 1 && scanner_.accept("applies");
    if (is_short) set("applies"_name, scanner_.word());
    expect_all({"across", "dimensions", "="});
    set("dimensions"_name, read_attribute(scanner_));
    signature();
    if (is_short) return;
    scanner_.expect("reducer");
    py::list totals, elements;
    for (size_t input = 0; input < inits.size(); ++input) {
      const py::list pair = parser_.arguments();
      if (pair.size() != 2)
        raise("ParseError", "a reducer takes a pair of arguments for each input");
      append(totals, pair[0]);
      append(elements, pair[1]);
    }
    draft_.regions = list_of(parser_.region(totals + elements));
  }

  void loop() {
    const py::list names = scanner_.items('(', [&] {
      py::str name = parser_.value();
      scanner_.expect("=");
      operand();
      return name;
    });
    const py::list types = scanner_.accept(":") ? parser_.types() : py::list();
    draft_.operand_types = draft_.result_types = types;
    keyword_attributes();
    py::list arguments;
    for (size_t index = 0; index < std::min(names.size(), types.size()); ++index) {
      append(arguments, named_tuple(syntax().Argument, names[index], types[index], py::str()));
    }
    scanner_.expect("cond");
    const py::object condition = parser_.region(arguments);
    scanner_.expect("do");
    draft_.regions = list_of(condition, parser_.region(arguments));
  }

  void scan() {
    const py::list inputs = parser_.values();
    scanner_.expect("inits");
    const py::list inits = parser_.values();
    draft_.operands = inputs + inits;
    set("operandSegmentSizes"_name, tuple_of(py::int_(inputs.size()), py::int_(inits.size())));
    for (std::string_view word; !(word = keyword()).empty();) {
      set(text_of(word), read_attribute(scanner_));
    }
    keyword_attributes();
    draft_.regions = list_of(parser_.region());
    signature();
  }

  void sharded_computation() {
    if (scanner_.sees("<")) scanner_.skip_bracketed();
    draft_.operands = parser_.values();
    for (std::string_view word; !(word = keyword()).empty();) {
      scanner_.dialect_name();
      set(text_of(word), scanner_.bracketed());
    }
    draft_.regions = list_of(parser_.region(parser_.arguments()));
    signature();
  }

  Parser& parser_;
  Scanner& scanner_;
  Draft& draft_;
  std::string_view op_;
};

}  // namespace

void read_pretty_syntax(Parser& parser, Draft& draft) { PrettyReader(parser, draft).read(); }

}  // namespace hlite::compiler
