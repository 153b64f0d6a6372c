// A model is imported, saved, compiled, planned and run, or refused at any of these. No status may
// be TN_INTERNAL, which stands for a fault of Tenon's.
#include <functional>
#include <new>
#include <random>

#include "core/api/handles.h"
#include "tenon/elements.hpp"
#include "tenon/tenon.hpp"
#include "tests/fuzz/target.h"

// A large allocation fails, as it would under a cap on the address space. ASan's own `new` aborts.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=32:malloc_context_size=2:"
         "alloc_dealloc_mismatch=0:quarantine_size_mb=32";
}
[[gnu::visibility("default")]] void* operator new(size_t bytes) {
  void* memory = bytes < (32 << 20) ? std::malloc(bytes) : nullptr;
  return memory != nullptr ? memory : throw std::bad_alloc();
}
[[gnu::visibility("default")]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::visibility("default")]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace tenon::fuzz {
namespace {

using Random = std::minstd_rand;

// `primitives` has few kernels, and so takes the ops' decompositions.
constexpr const char* kDevices[] = {"cpu", "reference", "cpu", "primitives"};

const Runtime& SharedRuntime() {
  static const auto* const kRuntime = new Runtime({{"cache_dir", ""}});
  return *kRuntime;
}

// Mostly values that are good as indices, sizes and scales.
Tensor MakeInput(const core::TypeSpec& type, int64_t free_size, Random& random) {
  if (!type.is_tensor()) {
    std::vector<Tensor> items(random() % (type.kind() == core::TypeSpec::kOptional ? 2 : 4));
    for (Tensor& item : items) item = MakeInput(type.element(), free_size, random);
    return Tensor::Container(type.kind(), type.dtype(), items);
  }
  Tensor::Dims dims(type.dims().begin(), type.dims().end());
  if (!type.has_rank()) dims.resize(random() % 5, TN_UNKNOWN);
  for (int64_t& dim : dims) dim = dim < 0 ? free_size : dim;
  if (core::ProductOfDims(dims) > 1 << 14) throw Error(TN_OUT_OF_MEMORY, "the input is too large");
  Tensor tensor(type.dtype(), dims);
  if (Contains(DTypes(TN_STRING, TN_C64, TN_C128), type.dtype())) return tensor;
  constexpr double kOdd[] = {-1,      2,      3,       0.5,  -7,       100,       0x1p31,
                             -0x1p31, 0x1p63, -0x1p63, 1e30, HUGE_VAL, -HUGE_VAL, NAN};
  const bool odd = random() % 3 == 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    StoreDouble(type.dtype(), tensor.data(), i,
                odd && random() % 2 == 0 ? kOdd[random() % std::size(kOdd)]
                                         : static_cast<double>(random() % 2));
  }
  return tensor;
}

bool Attempt(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    Require(error.code() != TN_INTERNAL && error.code() != TN_DEVICE_LOST, error.what());
    return false;
  }
}

void CompileAndRun(const Graph& graph, Random& random) {
  const char* device = kDevices[random() % std::size(kDevices)];
  const Program program(graph, {{"devices", device},
                                {"threads", "1"},
                                {"optimize", random() % 8 == 0 ? "false" : "true"},
                                {"memory_budget", "1000000"},
                                {"compile_timeout_ms", "2000"},
                                {"run_timeout_ms", "300"}});
  if (random() % 8 == 0) program.ReportJson();
  Executor executor(program);
  const core::Graph& inner = graph.raw()->graph;
  for (const int64_t free_size : {int64_t{2}, static_cast<int64_t>(random() % 8)}) {
    Attempt([&] {
      std::vector<Tensor> inputs;
      for (const core::ValueId id : inner.inputs)
        inputs.push_back(MakeInput(inner.type(id), free_size, random));
      // This reads every byte of the results.
      for (const Tensor& output : executor.Run(inputs)) output.ToOnnx();
    });
  }
}

}  // namespace

void TryInput(std::string_view bytes) {
  Random random(std::hash<std::string_view>()(bytes));
  Graph graph;
  if (!Attempt([&] { graph = Graph::LoadMemory(SharedRuntime(), bytes); })) return;
  if (random() % 8 == 0) {
    Attempt([&] { graph.DescribeJson(true); });
    Attempt([&] { Graph::LoadMemory(SharedRuntime(), graph.SaveMemory()); });
  }
  Attempt([&] { CompileAndRun(graph, random); });
}

}  // namespace tenon::fuzz

// libFuzzer counts coverage only in the libraries that are loaded when it starts.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const tenon::Runtime& runtime = tenon::fuzz::SharedRuntime();
  runtime.LoadPlugin(tenon::core::EnvironmentVariable("TENON_BUILD_DIR") +
                     "/test-plugins/primitives.json");
  for (const char* device : tenon::fuzz::kDevices) runtime.DevicesJson(device);
  return 0;
}
