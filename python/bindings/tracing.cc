// Ops, traced functions, control flow, random numbers and comparisons.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "module.h"
#include "tenon/control_flow.hpp"
#include "tenon/function.hpp"
#include "tenon/random.hpp"
#include "tenon/testing.hpp"

namespace tenon::python {
namespace {

using random::Generator;

// In Python a structure is a tensor, a generator, or a name and a list of named structures.
Structure ReadStructure(nb::handle node) {
  if (nb::isinstance<Value>(node)) return nb::cast<Value>(node);
  if (nb::isinstance<Generator>(node)) return nb::cast<const Generator&>(node).ToStructure();
  std::vector<Structure::Field> fields;
  for (const nb::handle field : node[1]) {
    fields.emplace_back(nb::cast<std::string>(field[0]), ReadStructure(field[1]));
  }
  return {nb::cast<std::string>(node[0]), std::move(fields)};
}

nb::object WriteStructure(const Structure& structure) {
  if (structure.is_value()) return nb::cast(Value(structure.value()));
  if (structure.state() != nullptr) return nb::cast(Generator::FromStructure(structure));
  nb::list fields;
  for (const auto& [name, inner] : structure.fields()) {
    fields.append(nb::make_tuple(name, WriteStructure(inner)));
  }
  return nb::make_tuple(structure.name(), fields);
}

FunctionCache::Body BodyOf(const nb::callable& body) {
  return [&body](const Structure& given) {
    return ReadStructure(CallPython(body, WriteStructure(given)));
  };
}

// Each is a name, a type and a value of that type.
Attributes ReadAttributes(const nb::list& given) {
  Attributes attributes;
  for (const nb::handle item : given) {
    const auto name = nb::cast<std::string>(item[0]);
    const auto type = nb::cast<std::string>(item[1]);
    const nb::object value = item[2];
    if (type == "int") {
      attributes.SetInt(name, nb::cast<int64_t>(value));
    } else if (type == "float") {
      attributes.SetFloat(name, nb::cast<float>(value));
    } else if (type == "string") {
      attributes.SetString(name, nb::cast<std::string>(value));
    } else if (type == "ints") {
      attributes.SetInts(name, nb::cast<std::vector<int64_t>>(value));
    } else if (type == "floats") {
      attributes.SetFloats(name, nb::cast<std::vector<float>>(value));
    } else if (type == "strings") {
      attributes.SetStrings(name, nb::cast<std::vector<std::string>>(value));
    } else {
      const Tensor host = nb::cast<Value>(value).tensor().ToHost();
      if (host.kind() != TN_KIND_TENSOR) throw Error(TN_INVALID, name + " must be a tensor");
      attributes.SetTensor(name, host.dtype(), host.dims(), host.data());
    }
  }
  return attributes;
}

std::vector<Value> CallOp(const std::string& op, const nb::list& inputs, const nb::list& attributes,
                          uint32_t num_outputs, const std::vector<Graph>& bodies,
                          uint32_t num_captures) {
  std::vector<Value> values;
  for (const nb::handle input : inputs) {
    values.push_back(input.is_none() ? Value() : nb::cast<Value>(input));
  }
  return Call(op, values, ReadAttributes(attributes), num_outputs, bodies, num_captures);
}

void BindFunctions(nb::module_& module) {
  nb::class_<Device>(module, "Device")
      .def(nb::init<Runtime, std::string, Device::Settings>())
      .def_static("current", &Device::Current)
      .def_static("set_default", &Device::SetDefault)
      .def_static("leave", &Device::Leave)
      .def("enter", &Device::Enter)
      .def("runtime", [](const Device& self) { return self.runtime(); })
      .def("devices", &Device::devices)
      .def("settings", &Device::settings);

  module.def("call", &CallOp);
  module.def("is_tracing", &IsTracing, "Whether ops are now recorded, rather than run.");
  module.def("type_of", [](nb::handle node) { return ReadStructure(node).TypeText(); });

  using Cache = FunctionCache;
  nb::class_<Cache>(module, "FunctionCache")
      .def(nb::init<Signature>())
      .def("call",
           [](Cache& self, nb::handle arguments, const nb::callable& body) {
             return WriteStructure(self.Call(ReadStructure(arguments), BodyOf(body)));
           })
      .def("trace", [](Cache& self, const TypeSpec& arguments,
                       const nb::callable& body) { return self.Trace(arguments, BodyOf(body)); })
      .def("register_op",
           [](Cache& self, const std::string& name, const std::string& doc,
              const std::vector<TypeSpec>& arguments,
              const nb::callable& body) { self.RegisterOp(name, doc, arguments, BodyOf(body)); })
      .def("trace_count", &Cache::trace_count);

  module.def("cond",
             [](const Value& condition, const nb::callable& if_true, const nb::callable& if_false) {
               return WriteStructure(Cond(
                   condition, [&] { return ReadStructure(CallPython(if_true)); },
                   [&] { return ReadStructure(CallPython(if_false)); }));
             });
  module.def(
      "while_loop",
      [](const nb::callable& condition, const nb::callable& body, nb::handle initial,
         const Value* max_iterations) {
        return WriteStructure(WhileLoop(
            [&](const Structure& now) {
              return nb::cast<Value>(CallPython(condition, WriteStructure(now)));
            },
            BodyOf(body), ReadStructure(initial), max_iterations ? *max_iterations : Value()));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

void BindRandom(nb::module_& module) {
  module.def("seed", &random::Seed);
  module.def("split", &random::Split);
  module.def("bits",
             [](const Value& state, const Value& shape) { return random::Bits(state, shape); });
  module.def("uniform",
             [](const Value& state, const Value& shape, double low, double high, DType dtype) {
               return random::Uniform(state, shape, low, high, dtype);
             });
  module.def("normal",
             [](const Value& state, const Value& shape, double mean, double stddev, DType dtype) {
               return random::Normal(state, shape, mean, stddev, dtype);
             });
  module.def("integers", [](const Value& state, const Value& shape, int64_t low, int64_t high) {
    return random::Integers(state, shape, low, high);
  });
  nb::class_<Generator>(module, "Generator")
      .def_static("from_state", &Generator::FromState)
      .def("state", &Generator::state)
      .def("set_state", &Generator::set_state)
      .def("next", &Generator::Next)
      .def("split", &Generator::Split);
}

}  // namespace

void BindTracing(nb::module_& module) {
  BindFunctions(module);
  BindRandom(module);
  module.def("difference", [](const Value& actual, const Value& expected, const std::string& op,
                              const std::vector<Value>& operands, uint8_t precision, bool model) {
    return ToBytes(testing::Difference(
        actual, expected, {op, operands, static_cast<testing::Precision>(precision), model}));
  });
}

}  // namespace tenon::python
