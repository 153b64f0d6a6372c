// Null and wrong arguments, for every function of tenon.h. The build lists those from the header.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "harness.h"

namespace tenon::testing {
namespace {

// The pointers that the header lets be null, by function and position, besides options, callbacks
// and a callback's `user`.
bool MayBeNull(const std::string& function, size_t position) {
  static const std::set<std::pair<std::string, size_t>> kOptional = {
      {"tn_executor_bind_output", 2}, {"tn_graph_add_output", 2}, {"tn_runtime_devices", 1},
      {"tn_runtime_load_plugin", 2},  {"tn_runtime_ops", 1},      {"tn_runtime_register_op", 2},
      {"tn_tensor_create", 3}};
  return kOptional.contains({function, position});
}

template <typename T, typename... Any>
constexpr bool kIsAnyOf = (std::is_same_v<std::remove_const_t<T>, Any> || ...);
template <typename T>
constexpr bool kIsHandle = kIsAnyOf<T, tn_status, tn_text, tn_options, tn_runtime, tn_tensor,
                                    tn_graph, tn_program, tn_executor, tn_type>;

// A good value of each type that a parameter has: one that makes no call crash.
class Kit {
 public:
  explicit Kit(const Runtime& runtime)
      : runtime_(runtime),
        graph_(Graph::Parse(runtime, "(f32[1] x) => (x) {}")),
        program_(graph_),
        executor_(program_) {
    Check(tn_type_parse("sequence<f32[]>", &type_));
  }
  ~Kit() {
    tn_type_release(type_);
    if (result_ != nullptr) release_result_(result_);
  }

  template <typename T>
  T Good() {
    using Target = std::remove_pointer_t<T>;
    if constexpr (!std::is_pointer_v<T>) {
      return T{1};
    } else if constexpr (kIsAnyOf<Target, tn_status, tn_text> || std::is_function_v<Target>) {
      return nullptr;
    } else if constexpr (kIsHandle<Target>) {
      return std::get<std::remove_const_t<Target>*>(
          std::tuple(options_.raw(), runtime_.raw(), tensor_.raw(), graph_.raw(), program_.raw(),
                     executor_.raw(), type_));
    } else if constexpr (std::is_same_v<T, const char*>) {
      return "/dev/null/none";
    } else if constexpr (std::is_same_v<T, const tn_tensor* const*>) {
      return &item_;
    } else if constexpr (std::is_same_v<T, const tn_graph* const*>) {
      return &body_;
    } else if constexpr (std::is_same_v<T, const void**>) {
      return &address_;
    } else if constexpr (std::is_pointer_v<Target> && !std::is_const_v<Target>) {
      release_result_ = Release<Target>;
      return reinterpret_cast<T>(&result_);
    } else {
      return reinterpret_cast<T>(zeros_.data());
    }
  }

  template <typename T>
  T OfAnotherType() const {
    if constexpr (kIsAnyOf<std::remove_pointer_t<T>, tn_tensor>)
      return reinterpret_cast<T>(graph_.raw());
    return reinterpret_cast<T>(tensor_.raw());
  }

  bool has_result() const { return result_ != nullptr; }

 private:
  template <typename Handle>
  static void Release(void* handle) {
    std::get<void (*)(Handle)>(
        std::make_tuple(tn_text_release, tn_options_release, tn_runtime_release, tn_tensor_release,
                        tn_graph_release, tn_program_release, tn_executor_release,
                        tn_type_release))(static_cast<Handle>(handle));
  }

  Runtime runtime_;
  Options options_;
  Tensor tensor_ = Ramp({1});
  const tn_tensor* item_ = tensor_.raw();
  Graph graph_;
  const tn_graph* body_ = graph_.raw();
  Program program_;
  Executor executor_;
  tn_type* type_ = nullptr;
  void* result_ = nullptr;
  const void* address_ = nullptr;
  void (*release_result_)(void*) = nullptr;
  std::array<uint64_t, 64> zeros_{};
};

enum class Spoil { kNothing, kNull, kOtherType };

struct Parameter {
  bool is_required = false;  // A pointer, and not one of the kinds that are always optional.
  bool is_handle = false;
};

// The call's status, with one argument spoiled. A function that gives none has only to return.
using Call = std::function<tn_status*(Kit& kit, Spoil spoil, size_t position)>;

void Probe(const Runtime& runtime, const std::string& name, bool gives_status,
           const std::vector<Parameter>& parameters, const Call& call) {
  const auto attempt = [&](Spoil spoil, size_t position) {
    Kit kit(runtime);
    Error error = Failure([&] { Check(call(kit, spoil, position)); });
    EXPECT_TRUE(error.code() == TN_OK || !kit.has_result()) << name;
    return error;
  };
  // Good arguments need not make sense together, so a spoiled one must change the outcome.
  const std::string unspoiled = gives_status ? attempt(Spoil::kNothing, 0).what() : "";
  for (size_t i = 0; i < parameters.size(); ++i) {
    for (const Spoil spoil : {Spoil::kNull, Spoil::kOtherType}) {
      if (spoil == Spoil::kOtherType && !parameters[i].is_handle) continue;
      if (!gives_status && !parameters[i].is_handle) continue;
      const Error error = attempt(spoil, i);
      if (!gives_status ||
          (spoil == Spoil::kNull && (!parameters[i].is_required || MayBeNull(name, i))))
        continue;
      EXPECT_EQ(error.code(), TN_INVALID) << name << ", argument " << i;
      EXPECT_NE(error.what(), unspoiled) << name << ", argument " << i;
    }
  }
}

Spoil SpoilNext(Spoil spoil, size_t& ahead) { return ahead-- == 0 ? spoil : Spoil::kNothing; }

template <typename T>
T Argument(Kit& kit, Spoil spoil) {
  if constexpr (kIsHandle<std::remove_pointer_t<T>>) {
    if (spoil == Spoil::kOtherType) return kit.OfAnotherType<T>();
  }
  return spoil == Spoil::kNull ? T{} : kit.Good<T>();
}

template <typename Result, typename... T>
void Probe(const Runtime& runtime, const std::string& name, Result (*function)(T...)) {
  constexpr bool kGivesStatus = std::is_same_v<Result, tn_status*>;
  const std::vector<Parameter> parameters = {
      Parameter{std::is_pointer_v<T> && !std::is_function_v<std::remove_pointer_t<T>> &&
                    !kIsAnyOf<T, void*, const tn_options*>,
                kIsHandle<std::remove_pointer_t<T>>}...};
  Probe(runtime, name, kGivesStatus, parameters,
        [function]([[maybe_unused]] Kit& kit, [[maybe_unused]] Spoil spoil,
                   [[maybe_unused]] size_t position) -> tn_status* {
          // Braces, so that the arguments are made in order.
          const std::tuple<T...> arguments{Argument<T>(kit, SpoilNext(spoil, position))...};
          if constexpr (kGivesStatus) return std::apply(function, arguments);
          std::apply(function, arguments);
          return nullptr;
        });
}

TEST(Arguments, EveryFunctionRefusesNullAndHandlesOfOtherTypes) {
  const Runtime runtime;
  int functions = 0;
#define TN_FUNCTION(name) Probe(runtime, #name, name), ++functions;
#include "functions.inc"
#undef TN_FUNCTION
  EXPECT_GT(functions, 60);
}

TEST(Arguments, NumbersOutOfRangeAreRefused) {
  const Runtime runtime;
  const Graph graph = Graph::Parse(runtime, "(f32[1] x) => (x) {}");
  const Executor executor{Program(graph)};
  const Tensor x = Ramp({1});
  const Ints huge(33, int64_t{1} << 32);
  const int64_t negative = -1;
  const int64_t two = 2;
  const int32_t no_value = 7;
  const uint8_t not_bools[] = {2, 255};
  const tn_string null_text = {nullptr, 1};
  const tn_string endless_texts[] = {{"", UINT64_MAX}, {"", 2}};
  const tn_node_spec no_size{};
  const tn_node_spec no_inputs{.size = sizeof no_size, .op = "Neg", .num_inputs = 1};
  const tn_node_spec bad_input{
      .size = sizeof no_size, .op = "Neg", .inputs = &no_value, .num_inputs = 1};
  tn_tensor* tensor = nullptr;
  tn_type* type = nullptr;
  tn_graph* part = nullptr;
  int32_t value = 0;
  int position = 0;
  for (tn_status* status : {
           tn_tensor_create(0, 0, nullptr, nullptr, &tensor),
           tn_tensor_create(INT32_MAX, 0, nullptr, nullptr, &tensor),
           tn_tensor_create(TN_F32, -1, huge.data(), nullptr, &tensor),
           tn_tensor_create(TN_F32, 33, huge.data(), nullptr, &tensor),
           tn_tensor_create(TN_F32, 2, huge.data(), nullptr, &tensor),
           tn_tensor_create(TN_F32, 1, &negative, nullptr, &tensor),
           tn_tensor_create(TN_STRING, 0, nullptr, &null_text, &tensor),
           tn_tensor_create(TN_STRING, 1, &two, endless_texts, &tensor),
           tn_tensor_wrap(TN_F32, 0, nullptr, nullptr, nullptr, nullptr, &tensor),
           tn_tensor_wrap(TN_F32, 0, nullptr, static_cast<char*>(x.data()) + 1, nullptr, nullptr,
                          &tensor),
           tn_tensor_create_container(-1, TN_F32, nullptr, 0, &tensor),
           tn_tensor_create_container(TN_KIND_SEQUENCE, -1, nullptr, 0, &tensor),
           tn_tensor_from_onnx(3, "", 0, &tensor),
           tn_tensor_item(x.raw(), UINT64_MAX, &tensor),
           tn_graph_add_node(graph.raw(), &no_size, &value),
           tn_graph_add_node(graph.raw(), &no_inputs, &value),
           tn_graph_add_node(graph.raw(), &bad_input, &value),
           tn_graph_add_output(graph.raw(), INT32_MIN, nullptr),
           tn_graph_value_type(graph.raw(), no_value, &type),
           tn_graph_extract(graph.raw(), nullptr, 0, &no_value, 1, &part),
           tn_options_set_thread_pool(Options().raw(), 1, nullptr, nullptr, nullptr),
           tn_executor_bind_input(executor.raw(), UINT32_MAX, x.raw()),
           tn_executor_bind_output(executor.raw(), 1, x.raw()),
           tn_executor_keep_on_device(executor.raw(), 1, 1),
           tn_executor_output_type(executor.raw(), 1, &type),
           tn_executor_output(executor.raw(), 1, &tensor),
           tn_executor_wait(executor.raw()),
       }) {
    const int32_t code = Failure([&] { Check(status); }).code();
    EXPECT_TRUE(code == TN_INVALID || code == TN_NOT_FOUND)
        << "call " << position << " gave " << code;
    ++position;
  }
  EXPECT_TRUE(tensor == nullptr && type == nullptr && part == nullptr);
  EXPECT_EQ(static_cast<const uint8_t*>(Tensor(TN_BOOL, {2}, not_bools).data())[1], 1);
}

TEST(Handles, ReleaseInEveryOrder) {
  std::array order = {0, 1, 2, 3, 4};
  do {
    auto runtime = std::make_unique<Runtime>(NewRuntime());
    auto graph = std::make_unique<Graph>(Graph::Parse(*runtime, "(f32[n] x) => (y) { y = x + 1 }"));
    tn_program* program = nullptr;
    tn_executor* executor = nullptr;
    tn_tensor* output = nullptr;
    Check(tn_program_compile(graph->raw(), Options({{"devices", "opaque"}}).raw(), &program));
    Check(tn_executor_create(program, &executor));
    Check(tn_executor_bind_input(executor, 0, Ramp({2}).raw()));
    Check(tn_executor_keep_on_device(executor, 0, 1));
    Check(tn_executor_run(executor));
    Check(tn_executor_output(executor, 0, &output));
    for (const int next : order) {
      if (next == 0) runtime = nullptr;
      if (next == 1) graph = nullptr;
      if (next == 2) tn_program_release(program);
      if (next == 3) tn_executor_release(std::exchange(executor, nullptr));
      if (next == 4) {
        EXPECT_EQ(FloatsOf(Tensor(output)), (Floats{1, 2}));
      }
      if (executor != nullptr) Check(tn_executor_run(executor));
    }
  } while (std::next_permutation(order.begin(), order.end()));
}

}  // namespace
}  // namespace tenon::testing
