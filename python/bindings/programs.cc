// Runtimes, graphs, programs and executors.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <map>

#include "interrupts.h"
#include "module.h"

namespace tenon::python {
namespace {

using WithoutLock = nb::call_guard<Unlocked>;
// Keys and values are bytes, since they may be paths.
using Settings = std::vector<std::pair<nb::bytes, nb::bytes>>;
using NamesAndTypes = std::vector<std::pair<std::string, std::string>>;

Options MakeOptions(const Settings& settings) {
  Options options;
  for (const auto& [key, value] : settings) options.Set(key.c_str(), value.c_str());
  return options;
}

// `files` pairs each location with a tensor of its bytes.
Graph Load(const Runtime& runtime, const nb::bytes& source, bool is_path, const Settings& settings,
           const std::vector<std::pair<std::string, Value>>& files) {
  const Options options = MakeOptions(settings);
  for (const auto& [location, contents] : files) {
    auto owner = std::make_unique<Tensor>(contents.tensor());
    Check(tn_options_add_external_data(
        options.raw(), location.c_str(), owner->data(), owner->bytes(),
        [](void* user) { delete static_cast<Tensor*>(user); }, owner.get()));
    std::ignore = owner.release();
  }
  const std::string_view bytes = ViewOf(source);
  const Unlocked unlocked;
  return is_path ? Graph::Load(runtime, std::string(bytes), options)
                 : Graph::LoadMemory(runtime, bytes, options);
}

// A dict, or the like of one, such as what numpy.load gives for an .npz file.
bool IsMapping(nb::handle object) {
  if (nb::isinstance<nb::dict>(object)) return true;
  return PyObject_CheckBuffer(object.ptr()) == 0 && !nb::isinstance<Value>(object) &&
         !nb::isinstance<nb::list>(object) && nb::hasattr(object, "keys");
}

// A program, with what it takes to turn Python's objects into its inputs.
struct BoundProgram {
  uint32_t InputIndex(nb::handle key) const {
    return nb::isinstance<nb::str>(key) ? program.FindInput(nb::cast<std::string>(key))
                                        : Index(key);
  }
  uint32_t OutputIndex(nb::handle key) const {
    return nb::isinstance<nb::str>(key) ? program.FindOutput(nb::cast<std::string>(key))
                                        : Index(key);
  }
  static uint32_t Index(nb::handle key) {
    uint32_t index = 0;
    if (nb::try_cast(key, index)) return index;
    throw nb::type_error("an input or output is known by its name, or by its place from 0");
  }

  bool HasDefault(uint32_t index) const { return default_types.contains(index); }
  const std::string& InputType(uint32_t index) const {
    if (index < input_types.size()) return input_types[index];
    if (HasDefault(index)) return default_types.at(index);
    throw Error(TN_INVALID, "there is no input " + std::to_string(index) + ": the program has " +
                                std::to_string(input_types.size()));
  }

  Tensor ToInput(uint32_t index, nb::handle object) const {
    const std::string& type = InputType(index);
    if (type.back() == ']') {
      if (Tensor view = ViewOfArray(object); view.raw() != nullptr) return view;
      if (nb::isinstance<Value>(object)) return nb::cast<const Value&>(object).tensor();
    }
    const nb::object made =
        CallInModule("tenon._arrays", "to_input", object, type, program.input_name(index));
    return nb::cast<const Value&>(made).tensor();
  }

  Tensor ToState(const std::string& name, nb::handle object) const {
    // The library refuses a name that is no state's.
    if (!state_types.contains(name)) return {TN_F32, {}};
    const nb::object made =
        CallInModule("tenon._arrays", "to_input", object, state_types.at(name), name);
    return nb::cast<const Value&>(made).tensor();
  }

  std::string DescribeInput(uint32_t index) const {
    return '"' + std::string(program.input_name(index)) + "\" (" + InputType(index) + ')';
  }

  // With it, one brief run says nothing of the next. It is looked up only after such a run, since
  // the graph is then likely to be small.
  bool HasControlFlow() const {
    if (!has_control_flow) {
      const std::string nodes = program.PlacedGraph().DescribeJson(/*with_nodes=*/true);
      has_control_flow = nb::cast<bool>(CallInModule("tenon._program", "has_control_flow", nodes));
    }
    return *has_control_flow;
  }

  // An empty tenon.Results.
  nb::list NewResults() const {
    if (!output_names.is_valid()) {
      nb::list names;
      for (uint32_t i = 0; i < program.num_outputs(); ++i)
        names.append(nb::str(program.output_name(i)));
      output_names = nb::tuple(names);
    }
    // Never released, since the interpreter may be gone by the time of static destructors.
    static PyObject* type = nullptr;
    if (type == nullptr)
      type = nb::object(nb::module_::import_("tenon._results").attr("Results")).release().ptr();
    const nb::object results = nb::handle(type)();
    nb::setattr(results, "_names", output_names);
    return nb::borrow<nb::list>(results);
  }

  Program program;
  mutable nb::object output_names = {};
  std::vector<std::string> input_types = {};
  std::map<uint32_t, std::string> default_types = {};   // Of the inputs that have one, by index.
  std::map<std::string, std::string> state_types = {};  // By name.
  mutable std::optional<bool> has_control_flow = {};
};

// The interpreter's lock guards its members. The binding keeps the program alive.
class BoundExecutor {
 public:
  explicit BoundExecutor(const BoundProgram& of)
      : program(of), executor(of.program), inputs_(of.input_types.size()) {}

  void Bind(uint32_t index, const Tensor& tensor) {
    executor.BindInput(index, tensor);
    if (index >= inputs_.size()) {
      replaced_.try_emplace(index);
      brief_ = false;  // The next run may compile.
      return;
    }
    const uint64_t before = std::exchange(inputs_[index].bytes, tensor.bytes());
    brief_ = brief_ && tensor.bytes() <= before && tensor.kind() == TN_KIND_TENSOR;
  }

  // For `bind_input`. What may have to be converted, such as an array that is not dense, is
  // converted again for each run, so that the run sees what was written to it meanwhile.
  void BindForGood(uint32_t index, nb::handle object) {
    if (object.is_none() && program.HasDefault(index)) return RestoreDefault(index);
    Bind(index, program.ToInput(index, object));
    const bool shared = nb::isinstance<Value>(object) || ViewOfArray(object).raw() != nullptr;
    InputAt(index).source = shared ? nb::object() : nb::borrow(object);
  }
  void Refresh() {
    for (uint32_t i = 0; i < inputs_.size(); ++i) {
      if (const nb::object source = inputs_[i].source) Bind(i, program.ToInput(i, source));
    }
    for (const auto& [index, input] : replaced_) {
      if (const nb::object source = input.source) Bind(index, program.ToInput(index, source));
    }
  }

  void RestoreDefault(uint32_t index) {
    executor.BindInput(index, Tensor());
    replaced_.erase(index);
    brief_ = false;
  }

  // Inputs come in order, by name, or as one dict. With `all`, nothing of an earlier run is used:
  // an input that is left out takes its default, or is an error.
  nb::list Run(const nb::args& listed, const nb::kwargs& named, bool all) {
    for (Input& input : inputs_) input.given = false;
    for (auto& [index, input] : replaced_) input.given = false;
    if (listed.size() == 1 && IsMapping(listed[0])) {
      GiveByName(
          nb::borrow<nb::dict>(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(listed[0])));
    } else if (listed.size() == 2 && IsMapping(listed[1])) {
      throw nb::type_error(
          "run takes only the inputs, not ONNX Runtime's list of outputs. Write "
          "run(feeds)[\"name\"] "
          "for one output, or compile(outputs=[\"name\"]) to compute only some");
    } else {
      for (uint32_t i = 0; i < listed.size(); ++i) Give(i, listed[i]);
    }
    GiveByName(named);
    if (all) {
      CheckAllGiven();
      for (const auto& [index, input] : std::map(replaced_)) {
        if (!input.given) RestoreDefault(index);
      }
    }
    Refresh();
    RunAndTime();
    nb::list outputs = program.NewResults();
    for (uint32_t i = 0; i < program.program.num_outputs(); ++i) {
      outputs.append(Value(executor.Output(i)));
    }
    return outputs;
  }

  const BoundProgram& program;
  Executor executor;

 private:
  struct Input {
    uint64_t bytes = 0;
    bool given = false;  // To the run in hand.
    nb::object source;   // What Refresh converts, if anything.
  };

  Input& InputAt(uint32_t index) {
    return index < inputs_.size() ? inputs_[index] : replaced_[index];
  }
  void Give(uint32_t index, nb::handle object) {
    Bind(index, program.ToInput(index, object));
    InputAt(index).source.reset();
    if (std::exchange(InputAt(index).given, true)) {
      throw Error(TN_INVALID, "input " + program.DescribeInput(index) + " is given twice");
    }
  }
  void GiveByName(const nb::dict& named) {
    for (const auto& [key, object] : named) Give(program.InputIndex(key), object);
  }
  void CheckAllGiven() const {
    std::string missing;
    for (uint32_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i].given) missing += (missing.empty() ? "" : ", ") + program.DescribeInput(i);
    }
    if (!missing.empty()) throw Error(TN_INVALID, "the run lacks the input " + missing);
  }

  void RunAndTime() {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    if (std::exchange(brief_, false)) {
      InterruptibleRunner::RunBriefly(executor);
    } else {
      InterruptibleRunner().Run(executor);
    }
    brief_ = Clock::now() - start < std::chrono::microseconds(200) && !program.HasControlFlow();
  }

  std::vector<Input> inputs_;
  std::map<uint32_t, Input> replaced_;  // The inputs whose defaults are not in use, by index.
  bool brief_ = false;                  // The last run was, and no input has grown since.
};

// Lends an executor to each thread that runs it.
class SharedProgram : public BoundProgram {
 public:
  // `types` has every input of the graph. Options decide which of them the program has, and how.
  SharedProgram(const Graph& graph, const Settings& settings, const NamesAndTypes& types)
      : BoundProgram{Compile(graph, MakeOptions(settings))} {
    input_types.resize(program.num_inputs());
    for (const auto& [name, type] : types) {
      uint32_t index = 0;
      if (tn_status* const absent = tn_program_find_input(program.raw(), name.c_str(), &index)) {
        tn_status_release(absent);
        state_types[name] = type;
      } else {
        (index < input_types.size() ? input_types[index] : default_types[index]) = type;
      }
    }
  }
  SharedProgram(const SharedProgram&) = delete;
  SharedProgram& operator=(const SharedProgram&) = delete;

  nb::list Run(const nb::args& listed, const nb::kwargs& named) {
    if (!state_types.empty())
      throw Error(TN_INVALID, "this program has state, so run it with a tenon.Executor");
    if (idle_.empty()) {
      idle_.push_back(std::make_unique<BoundExecutor>(*this));
      idle_.back()->executor.SetSeed(executors_made_++);
    }
    std::unique_ptr<BoundExecutor> executor = std::move(idle_.back());
    idle_.pop_back();
    nb::list outputs = executor->Run(listed, named, /*all=*/true);
    idle_.push_back(std::move(executor));
    return outputs;
  }

 private:
  static Program Compile(const Graph& graph, Options options) {
    return InterruptibleRunner().Compile(graph, options);
  }

  std::vector<std::unique_ptr<BoundExecutor>> idle_;
  uint64_t executors_made_ = 0;
};

const char* OrNull(const std::optional<std::string>& text) {
  return text ? text->c_str() : nullptr;
}

void BindRuntime(nb::module_& module) {
  using Name = std::optional<std::string>;
  nb::class_<Runtime>(module, "Runtime")
      .def("__init__", [](Runtime* self,
                          const Settings& settings) { new (self) Runtime(MakeOptions(settings)); })
      .def("address", [](const Runtime& self) { return reinterpret_cast<uintptr_t>(self.raw()); })
      .def("load_plugin",
           [](const Runtime& self, const nb::bytes& path) {
             const std::string file(ViewOf(path));
             const Unlocked unlocked;
             return self.LoadPlugin(file);
           })
      .def(
          "devices",
          [](const Runtime& self, const Name& of) { return self.DevicesJson(OrNull(of)); },
          nb::arg().none(), WithoutLock())
      .def(
          "ops", [](const Runtime& self, const Name& on) { return self.OpsJson(OrNull(on)); },
          nb::arg().none(), WithoutLock())
      .def("op", &Runtime::OpJson, WithoutLock());

  nb::class_<Graph>(module, "Graph")
      .def(nb::init<const Runtime&>())
      .def_static("load", &Load)
      .def_static("parse", &Graph::Parse, WithoutLock())
      .def("copy", &Graph::Copy)
      .def("save",
           [](const Graph& self, const nb::bytes& path) {
             const std::string file(ViewOf(path));
             const Graph copy = self.Copy();  // Other threads may go on building.
             const Unlocked unlocked;
             copy.Save(file);
           })
      .def("save_compiled",
           [](const Graph& self, const nb::bytes& path, const Settings& settings) {
             const std::string file(ViewOf(path));
             const Options options = MakeOptions(settings);
             const Graph copy = self.Copy();
             const Unlocked unlocked;
             copy.SaveCompiled(file, options);
           })
      .def("to_onnx", [](const Graph& self) { return ToBytes(self.SaveMemory()); })
      .def("input", &Graph::Input)
      .def("constant", [](const Graph& self, const Value& x) { return self.Constant(x.tensor()); })
      .def("value",
           [](const Graph& self, int32_t id) {
             Value value(self, id);
             value.type();  // Refuses a number that is no value's.
             return value;
           })
      .def(
          "output",
          [](const Graph& self, const Value& x, const Name& name) { self.Output(x, OrNull(name)); },
          nb::arg(), nb::arg().none())
      .def("describe", &Graph::DescribeJson)
      .def("extract", &Graph::Extract);
}

void BindExecutor(nb::module_& module) {
  using Self = BoundExecutor;
  nb::class_<Self>(module, "Executor")
      .def(nb::init<const SharedProgram&>(), nb::keep_alive<1, 2>())
      .def(
          "run",
          [](Self& self, const nb::args& inputs, const nb::kwargs& named) {
            return self.Run(inputs, named, /*all=*/false);
          },
          "Binds any inputs, given in order, by name or as one dict, runs, and returns the "
          "outputs.")
      .def(
          "bind_input",
          [](Self& self, nb::handle key, nb::handle value) {
            self.BindForGood(self.program.InputIndex(key), value);
          },
          nb::arg("key"), nb::arg("value").none(),
          "The value stays bound until it is replaced, and each run reads its contents afresh.")
      .def(
          "_bind_output",
          [](Self& self, nb::handle key, const Value* to) {
            self.executor.BindOutput(self.program.OutputIndex(key), to ? to->tensor() : Tensor());
          },
          nb::arg(), nb::arg().none())
      .def(
          "keep_on_device",
          [](Self& self, nb::handle key, bool keep) {
            self.executor.KeepOnDevice(self.program.OutputIndex(key), keep);
          },
          nb::arg("key"), nb::kw_only(), nb::arg("keep") = true,
          "Whether runs leave the output on the device that made it.")
      .def("_output_type",
           [](Self& self, nb::handle key) {
             self.Refresh();
             return self.executor.OutputType(self.program.OutputIndex(key));
           })
      .def(
          "output",
          [](Self& self, nb::handle key) {
            return Value(self.executor.Output(self.program.OutputIndex(key)));
          },
          nb::arg("key"), "An output of the last run. No later run writes to it while it is held.")
      .def(
          "set_seed", [](Self& self, uint64_t seed) { self.executor.SetSeed(seed); },
          nb::arg("seed"), "Restarts the stream of ONNX's random ops.")
      .def(
          "set_timeout", [](Self& self, uint64_t ms) { self.executor.SetTimeout(ms); },
          nb::arg("milliseconds"), "Later runs raise CancelledError after this long. 0 is never.")
      .def(
          "start",
          [](Self& self) {
            self.Refresh();
            self.executor.Start();
          },
          "Starts a run on the bound inputs, and returns.")
      .def(
          "wait", [](Self& self) { InterruptibleRunner::Wait(self.executor); },
          "Waits for the run that was started, and raises its error.")
      .def(
          "cancel", [](Self& self) { self.executor.Cancel(); },
          "Ends the run in progress with CancelledError. Safe on any thread.")
      .def_prop_ro(
          "state_length", [](Self& self) { return self.executor.StateLength(); },
          "The steps that the growing states hold.")
      .def(
          "reset_state", [](Self& self) { self.executor.ResetState(); }, WithoutLock(),
          "Makes the state a new executor's: empty where it grows, and zeros elsewhere.")
      .def(
          "truncate_state",
          [](Self& self, uint64_t length) { self.executor.TruncateState(length); },
          nb::arg("length"), WithoutLock(), "Keeps only the first steps of the state.")
      .def(
          "state",
          [](Self& self, const std::string& name) { return Value(self.executor.State(name)); },
          nb::arg("name"), WithoutLock(), "A copy of the state that feeds this input.")
      .def(
          "set_state",
          [](Self& self, const std::string& name, nb::handle value) {
            self.executor.SetState(name, self.program.ToState(name, value));
          },
          nb::arg("name"), nb::arg("value"), "Copies the value into the state of this input.")
      .def(
          "trim", [](Self& self) { self.executor.Trim(); },
          "Gives back the memory that the next run can make again.");
}

}  // namespace

void BindPrograms(nb::module_& module) {
  internal::Runner::Current() = new InterruptibleRunner;
  BindRuntime(module);
  using Self = SharedProgram;
  nb::class_<Self>(module, "Program")
      .def(nb::init<const Graph&, const Settings&, const NamesAndTypes&>())
      .def("run", &Self::Run,
           "Runs on every input, given in order, by name or as one dict, and returns the outputs."
           "\n\nAny number of threads may call this at once.")
      .def("_graph", [](const Self& self) { return self.program.PlacedGraph(); })
      .def(
          "_report", [](const Self& self) { return self.program.ReportJson(); }, WithoutLock())
      .def(
          "_statistics", [](const Self& self) { return self.program.StatisticsJson(); },
          WithoutLock())
      .def("_trace", [](const Self& self) { return self.program.TakeTraceJson(); });
  BindExecutor(module);
}

}  // namespace tenon::python
