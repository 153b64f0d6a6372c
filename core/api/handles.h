// The top layer of the core, which implements tenon/tenon.h. This says what each of the C API's
// handles holds, and how each of its functions turns a failure into a tn_status.
#ifndef TENON_CORE_API_HANDLES_H_
#define TENON_CORE_API_HANDLES_H_

#include <algorithm>
#include <atomic>
#include <exception>
#include <initializer_list>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include "core/compiled_file/compiled_file.h"
#include "core/onnx/onnx.h"
#include "core/runtime/interface/program.h"
#include "core/system/fork.h"
#include "tenon/tenon.h"

namespace tenon::core {

// The first bytes of every handle, by which one of another type is told from the right one.
template <uint64_t kTag>
struct Tagged {
  bool is_genuine() const { return tag == kTag; }
  uint64_t tag = kTag;
};

}  // namespace tenon::core

struct tn_text : tenon::core::Tagged<0x74'6e'74'65'78'74> {
  std::string bytes;
};

struct tn_options : tenon::core::Tagged<0x74'6e'6f'70'74'73> {
  std::optional<std::string> cache_dir;
  uint64_t cache_bytes = tenon::core::FileCache::kDefaultBytes;
  std::string plugin_path;
  bool isolate = false;
  std::string remote;
  uint64_t isolate_timeout_ms = 60'000;
  std::optional<tenon::core::Log> log;
  tenon::core::ImportOptions load;
  tenon::core::CompileOptions compile;
};

struct tn_runtime : tenon::core::Tagged<0x74'6e'72'75'6e'74> {
  std::shared_ptr<tenon::core::Catalog> catalog;
};

struct tn_tensor : tenon::core::Tagged<0x74'6e'74'65'6e'73> {
  tenon::core::RuntimeValue value;
};

struct tn_graph : tenon::core::Tagged<0x74'6e'67'72'61'70> {
  std::shared_ptr<tenon::core::Catalog> catalog;
  tenon::core::Graph graph;
  std::shared_ptr<const tenon::core::CompiledFile> compiled = nullptr;  // If it came from one.
};

struct tn_program : tenon::core::Tagged<0x74'6e'70'72'6f'67> {
  std::shared_ptr<tenon::core::Program> program;
};

struct tn_executor : tenon::core::Tagged<0x74'6e'65'78'65'63> {
  std::unique_ptr<tenon::core::Executor> executor;
  std::atomic<bool> in_use = false;
  std::atomic<uint32_t> fork_depth = tenon::core::ForkDepth();  // When it was last used.
  // Of a run that was started and not yet waited for.
  std::thread runner = {};
  tn_status* outcome = nullptr;
};

namespace tenon::core {

template <typename T>
bool IsUsable(const T* pointer) {
  if constexpr (requires { pointer->is_genuine(); }) {
    return pointer != nullptr && pointer->is_genuine();
  } else {
    return pointer != nullptr;
  }
}

// An argument that must not be null, nor a handle of another type. Converts implicitly.
struct Required {
  Required() = default;  // None.
  template <typename T>
  Required(const T* pointer) : is_usable(IsUsable(pointer)) {}
  bool is_usable = true;
};

// Runs the body of a C function, once its required arguments are seen to be usable, and lets no
// exception out.
template <typename Body>
tn_status* Guard(const char* function, std::initializer_list<Required> required,
                 const Body& body) noexcept {
  try {
    if (!std::ranges::all_of(required, &Required::is_usable))
      return ToC(Invalid(function, " was given a null argument, or a handle of another type"));
    return ToC(body());
  } catch (const std::bad_alloc&) {
    return ToC(TN_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::length_error&) {
    return ToC(TN_OUT_OF_MEMORY, "out of host memory");
  } catch (const Mutex::Abandoned& error) {
    return ToC(TN_UNSUPPORTED, error.what());
  } catch (const std::exception& error) {
    return ToC(TN_INTERNAL, error.what());
  }
}

template <typename T>
void Release(T* handle) {
  if (IsUsable(handle)) delete handle;
}

// Calls an application's `release` when its last user goes. It is made empty, and filled when the
// call that takes it can no longer fail.
struct Loan {
  ~Loan() {
    if (release != nullptr) release(user);
  }
  void Take(void (*its_release)(void*), void* its_user) {
    release = its_release;
    user = its_user;
  }

  void (*release)(void*) = nullptr;
  void* user = nullptr;
};

// The one that works where the catalog's plugins are: in this process, or in a worker.
Engine& EngineOf(const Catalog& catalog, const std::vector<std::string>& devices);

// The options, or the defaults for null.
StatusOr<const tn_options*> OptionsOrDefaults(const tn_options* options);
StatusOr<CompileOptions> ParseCompileOptions(const Settings& settings);

inline Status GiveText(StatusOr<std::string> text, tn_text** out) {
  TN_RETURN_IF_ERROR(text.status());
  *out = new tn_text{{}, *std::move(text)};
  return Ok();
}

Status GiveType(StatusOr<TypeSpec> spec, tn_type** out);

inline Status GiveTensor(StatusOr<RuntimeValue> value, tn_tensor** out) {
  TN_RETURN_IF_ERROR(value.status());
  *out = new tn_tensor{{}, *std::move(value)};
  return Ok();
}

}  // namespace tenon::core

#endif  // TENON_CORE_API_HANDLES_H_
