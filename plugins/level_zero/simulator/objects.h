// What the simulator's handles stand for, and the checks that every call shares.
#ifndef TENON_PLUGINS_LEVEL_ZERO_SIMULATOR_OBJECTS_H_
#define TENON_PLUGINS_LEVEL_ZERO_SIMULATOR_OBJECTS_H_

#include <level_zero/ze_api.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/level_zero/graph_extension.h"

namespace tenon::npu_simulator {

// Ends a call with `result`.
struct Refusal : std::runtime_error {
  Refusal(ze_result_t code, const std::string& why) : std::runtime_error(why), result(code) {}
  ze_result_t result;
};

// For a rule that the client has broken. Says so on standard error, and refuses.
void Expect(bool condition, const char* rule,
            ze_result_t result = ZE_RESULT_ERROR_INVALID_ARGUMENT);
// For a rule of a release, whose result clients ignore. Ends the process.
void Insist(bool condition, const char* rule);
// Whether TENON_NPU_SIMULATOR_FAULT names this fault now.
bool Injected(std::string_view fault);
// Appends a line to the file that TENON_NPU_SIMULATOR_LOG names, if any.
void Note(const char* event);

// Runs one call of the API at a time, and gives its result.
ze_result_t Serve(const std::function<void()>& call);

// kEntry<F> is the API's form of `void F(...)`, which may throw a Refusal.
template <auto kFunction>
struct Entry;
template <typename... Arguments, void (*kFunction)(Arguments...)>
struct Entry<kFunction> {
  static ze_result_t Call(Arguments... arguments) {
    return Serve([&] { kFunction(arguments...); });
  }
};
template <auto kFunction>
inline constexpr auto kEntry = &Entry<kFunction>::Call;

struct Object {
  virtual ~Object() = default;
  int children = 0;  // Objects that must be released before this one.
  int pending = 0;   // Submissions that use it and have not run.
  Object* parent = nullptr;
};

struct Driver : Object {};
struct Device : Object {};

struct Memory : Object {
  ~Memory() override;
  char* start = nullptr;
  size_t size = 0;
};

struct Context : Object {
  void ExpectUsable() const;
  // The allocation that holds this range, or null.
  Memory* Holding(const void* start, size_t size) const;

  std::map<const char*, Memory*, std::greater<>> memory;
  bool lost = false;
};

struct Command {
  std::function<void()> run;
  std::vector<std::weak_ptr<Object>> uses;
};

struct CommandList : Object {
  void Append(Command command);

  std::vector<Command> commands;
  bool closed = false;
};

// Every live object, by its handle.
std::map<const void*, std::shared_ptr<Object>>& Objects();

template <typename T>
T& Make(Object* parent) {
  const auto object = std::make_shared<T>();
  Objects()[object.get()] = object;
  object->parent = parent;
  if (parent != nullptr) ++parent->children;
  return *object;
}

template <typename T>
T& Find(const void* handle) {
  const auto entry = Objects().find(handle);
  T* object = entry != Objects().end() ? dynamic_cast<T*>(entry->second.get()) : nullptr;
  Expect(object != nullptr, "a handle must be live and of the right kind",
         ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
  return *object;
}

template <typename T, typename Handle>
void Destroy(Handle handle) {
  const auto entry = Objects().find(handle);
  Insist(entry != Objects().end() && dynamic_cast<T*>(entry->second.get()) != nullptr,
         "only a live handle can be released");
  const Object& object = *entry->second;
  Insist(object.pending == 0, "nothing may be released while submitted work uses it");
  Insist(object.children == 0, "what was made from a handle must be released before it");
  if (object.parent != nullptr) --object.parent->children;
  Objects().erase(entry);
}

template <typename Handle>
void Give(Object& object, Handle* handle) {
  *handle = reinterpret_cast<Handle>(&object);
}

template <typename Struct>
void ExpectType(const Struct* given, uint32_t stype) {
  Expect(given != nullptr, "a struct is missing", ZE_RESULT_ERROR_INVALID_NULL_POINTER);
  Expect(static_cast<uint32_t>(given->stype) == stype, "a struct has the wrong stype");
}

template <size_t kSize>
void CopyText(std::string_view text, char (&to)[kSize]) {
  to[text.copy(to, kSize - 1)] = '\0';
}

const zegraph::Table& GraphTable();

}  // namespace tenon::npu_simulator

#endif  // TENON_PLUGINS_LEVEL_ZERO_SIMULATOR_OBJECTS_H_
