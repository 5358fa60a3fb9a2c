// Writes the records of hlite.plan.schema as the words that runtime/plan_reader.h reads.
#include <unordered_map>

#include "compiler/module.h"
#include "compiler/views.h"

namespace hlite::compiler {
namespace {

struct Schema {
  py::handle classify = imported("hlite.plan.schema", "classify");
  py::handle type_codes = imported("hlite.plan.schema", "TYPE_CODES");
  int64_t version = integer_of(imported("hlite.plan.schema", "VERSION"));
  py::handle Array = imported("hlite.plan.schema.signature", "Array");
  py::handle Parameter = imported("hlite.plan.schema.signature", "Parameter");
  py::handle Result = imported("hlite.plan.schema.signature", "Result");
  py::handle Signature = imported("hlite.plan.schema.signature", "Signature");
  py::handle Again = imported("hlite.plan.writer", "Again");
  py::handle Inlined = imported("hlite.plan.writer", "Inlined");
};

// How the values of one annotation are written. hlite.plan.schema lists the kinds.
struct Layout {
  enum Kind {
    word,
    name,
    type,
    view,
    host_view,
    import,
    block,
    unwritten,
    record,
    list,
    optional,
    variant
  } kind;
  std::vector<Layout> parts = {};  // A record's fields, a variant's records, or the one item's.
  py::handle record_class = {};
};

Layout layout_of(py::handle annotation) {
  const py::object classified = call(once<Schema>().classify, annotation);
  const std::string_view form = utf8_of(field(classified, 0));
  const py::handle detail = field(classified, 1);
  if (form == "enum") return {Layout::word};
  if (form == "list") return {Layout::list, {layout_of(detail)}};
  if (form == "optional") return {Layout::optional, {layout_of(detail)}};
  if (form == "method") {
    static const std::unordered_map<std::string_view, Layout::Kind> kMethods = {
        {"integer", Layout::word},
        {"natural", Layout::word},
        {"flag", Layout::word},
        {"name", Layout::name},
        {"type", Layout::type},
        {"view", Layout::view},
        {"output", Layout::view},
        {"separate", Layout::view},
        {"host_input", Layout::host_view},
        {"host_output", Layout::host_view},
        {"imported", Layout::import},
        {"block", Layout::block},
        {"unwritten", Layout::unwritten}};
    return {kMethods.at(utf8_of(detail))};
  }
  const bool is_record = form == "record";
  Layout layout{is_record ? Layout::record : Layout::variant};
  if (is_record) layout.record_class = detail.inc_ref();
  const Items parts(is_record ? call_method(attribute(detail, "layout"_name), "values"_name)
                              : share(detail));
  for (const py::handle part : parts) layout.parts.push_back(layout_of(part));
  return layout;
}

const Layout& layout_of_record(py::handle record) {
  static auto& known = *new std::unordered_map<PyObject*, Layout>;
  PyObject* type = py::type::handle_of(record).ptr();
  const auto found = known.find(type);
  return found != known.end() ? found->second : known.emplace(type, layout_of(type)).first->second;
}

class PlanWriter {
 public:
  explicit PlanWriter(int64_t argument_count) : first_result_slot_(1 + argument_count) {
    words_.reserve(256);
  }

  // Python holds arrays of the types that it names, as of those that host steps take.
  void head(py::handle value) {
    is_shared_ = true;
    record(value);
    is_shared_ = false;
  }

  void block(py::handle steps) {
    const size_t count = words_.size();
    words_.push_back(0);
    const int64_t written = write_steps(steps);
    words_[count] = written;
  }

  // The version, the length of each name in bytes, all their bytes, and then what was written.
  py::object finish() const {
    std::vector<int64_t> head = {schema_.version, PyDict_Size(names_.ptr())};
    std::string text;
    for (const auto& [name, position] : names_) {
      const auto bytes =
          own<py::bytes>(PyUnicode_AsEncodedString(name.ptr(), "utf-8", "backslashreplace"));
      text += std::string_view(bytes);
      head.push_back(PyBytes_GET_SIZE(bytes.ptr()));
    }
    const size_t text_start = head.size();
    head.resize(text_start + (text.size() + 7) / 8);
    std::ranges::copy(text, reinterpret_cast<char*>(head.data() + text_start));
    const auto size = static_cast<ssize_t>((head.size() + words_.size()) * sizeof(int64_t));
    const py::object words = own(PyByteArray_FromStringAndSize(nullptr, size));
    auto* start = reinterpret_cast<int64_t*>(PyByteArray_AS_STRING(words.ptr()));
    std::ranges::copy(words_, std::ranges::copy(head, start).out);
    return tuple_of(words, constants_, imports_, as_tuple(shared_types_));
  }

 private:
  void record(py::handle value) { write(layout_of_record(value), value); }

  void share_type(py::handle dtype) {
    if (!is_in(shared_types_, dtype)) append(shared_types_, dtype);
  }

  int64_t write_steps(py::handle steps) {
    int64_t count = 0;
    for (py::handle step : Items(steps)) {
      if (has_type(step, schema_.Inlined)) {
        inlined_ = fields_(step);
        count += write_steps(field(inlined_, 0));
        inlined_ = {};
        continue;
      }
      if (has_type(step, schema_.Again)) {
        substitutes_ = field(fields_(step), 1);
        step = field(fields_(step), 0);
      }
      name(own(PyType_GetName(Py_TYPE(step.ptr()))));
      record(step);
      substitutes_ = {};
      ++count;
    }
    return count;
  }

  void write(const Layout& layout, py::handle value) {
    switch (layout.kind) {
      case Layout::word:
        return words_.push_back(integer_of(value));
      case Layout::name:
        return name(value);
      case Layout::type:
        if (is_shared_) share_type(value);
        return type(value);
      case Layout::host_view:
        share_type(ViewFields(value).dtype);
        [[fallthrough]];
      case Layout::view:
        return view(ViewFields(value));
      case Layout::import:
        name(field(value, 0));
        return append(imports_, field(value, 1));
      case Layout::block:
        return block(value);
      case Layout::unwritten:
        return;
      case Layout::record:
        for (ssize_t index = 0; const Layout& part : layout.parts) {
          write(part, field(fields_(value), index++));
        }
        return;
      case Layout::list: {
        const Items items(value);
        words_.push_back(static_cast<int64_t>(items.size()));
        for (const py::handle item : items) write(layout.parts[0], item);
        return;
      }
      case Layout::optional:
        words_.push_back(!value.is_none());
        return value.is_none() ? void() : write(layout.parts[0], value);
      case Layout::variant:
        for (const Layout& choice : layout.parts) {
          if (!has_type(value, choice.record_class)) continue;
          words_.push_back(&choice - layout.parts.data());
          return write(choice, value);
        }
        throw py::type_error("a record is none of those that its field may hold");
    }
  }

  void name(py::handle text) {
    const py::handle known = find(names_, text);
    words_.push_back(known ? integer_of(known) : PyDict_Size(names_.ptr()));
    if (!known) put(names_, text, py::int_(words_.back()));
  }

  void type(py::handle dtype) {
    const py::handle code = find(schema_.type_codes, dtype);
    if (!code) throw py::type_error("a plan holds only arrays");
    words_.push_back(integer_of(code));
  }

  int64_t arena_offset(py::handle buffer) const {
    return integer_of(buffer_.arena_offset(home_of(buffer)));
  }

  // Type, slot, offset, shift, rank, dimensions and strides. Constant c is slot -1 - c.
  // A shift is -1, or else its offset in the arena, its lowest value and its highest.
  void view(const ViewFields& view) {
    const py::handle substitute = substitutes_ ? find(substitutes_, view.buffer) : py::handle();
    py::handle home = home_of(substitute ? substitute : view.buffer);
    int64_t offset = integer_of(view.offset), arena = 0, slot = 0;
    if (inlined_) {
      const py::handle room = field(inlined_, 3);
      arena = arena_offset(room);
      if (const py::handle argument = buffer_.argument(home); !argument.is_none()) {
        home = home_of(Items(field(inlined_, 1))[integer_of(argument)]);
      } else if (const py::handle result = buffer_.result(home); !result.is_none()) {
        home = home_of(Items(field(inlined_, 2))[integer_of(result)]);
      } else if (buffer_.constant(home).is_none()) {
        offset += arena_offset(home);
        home = home_of(room);
      }
    }
    if (const py::handle constant = buffer_.constant(home); !constant.is_none()) {
      const py::handle known = find(constant_slots_, home);
      slot = known ? integer_of(known) : -1 - PyList_GET_SIZE(constants_.ptr());
      if (!known) put(constant_slots_, home, py::int_(slot)), append(constants_, constant);
    } else if (const py::handle argument = buffer_.argument(home); !argument.is_none()) {
      slot = 1 + integer_of(argument);
    } else if (const py::handle result = buffer_.result(home); !result.is_none()) {
      slot = first_result_slot_ + integer_of(result);
    } else {
      offset += arena_offset(home);
    }
    type(view.dtype);
    words_.insert(words_.end(), {slot, offset});
    if (view.shift.is_none()) {
      words_.push_back(-1);
    } else {
      words_.insert(words_.end(),
                    {arena + arena_offset(field(view.shift, 0)), integer_of(field(view.shift, 1)),
                     integer_of(field(view.shift, 2))});
    }
    const Items dims(view.dims);
    words_.push_back(static_cast<int64_t>(dims.size()));
    for (const py::handle size : dims) words_.push_back(integer_of(size));
    for (const py::handle stride : Items(view.strides)) words_.push_back(integer_of(stride));
  }

  const Schema& schema_ = once<Schema>();
  const BufferClass& buffer_ = once<BufferClass>();
  const Slot& fields_ = once<RecordClass>().fields;
  const int64_t first_result_slot_;
  std::vector<int64_t> words_;
  py::dict names_, constant_slots_;
  py::list constants_, imports_, shared_types_;
  bool is_shared_ = false;
  py::handle substitutes_, inlined_;  // The buffers of an `Again`, and the fields of an `Inlined`.
};

py::object write_words(py::handle head, py::handle steps, py::handle argument_count) {
  PlanWriter writer(integer_of(argument_count));
  writer.head(head);
  if (!steps.is_none()) writer.block(steps);
  return writer.finish();
}

py::object signature_of(py::handle schedule, py::handle donated) {
  const Schema& schema = once<Schema>();
  const auto array_of = [&](const ViewFields& view) {
    return new_record(schema.Array, view.dtype, view.dims);
  };
  py::list parameters, results;
  for (const py::handle view : Items(field(schedule, 1))) {
    const py::bool_ is_donated = is_in(donated, py::int_(parameters.size()));
    append(parameters, new_record(schema.Parameter, array_of(ViewFields(view)), is_donated));
  }
  for (const py::handle view : Items(field(schedule, 2))) {
    const ViewFields fields(view);
    const py::handle argument = once<BufferClass>().argument(home_of(fields.buffer));
    append(results, new_record(schema.Result, array_of(fields), argument));
  }
  return new_record(schema.Signature, field(schedule, 3), parameters, results);
}

}  // namespace

void bind_plan_writer(py::module_& module) {
  define<write_words>(module, "write_words");
  define<signature_of>(module, "signature_of");
}

}  // namespace hlite::compiler
