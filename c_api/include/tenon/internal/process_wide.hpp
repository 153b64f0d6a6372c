// Variables of which a process has one copy. Not part of the API.
//
// A variable in a header is not enough: a shared library gets its own if it hides its symbols, has
// a version script, or is opened with RTLD_LOCAL. So each library offers its copy to libtenon, and
// all use the first that was offered.
#ifndef TENON_INTERNAL_PROCESS_WIDE_HPP_
#define TENON_INTERNAL_PROCESS_WIDE_HPP_

#include <atomic>
#include <string>

#include "tenon/tenon.hpp"

namespace tenon::internal {

// Code that lays out Tenon's classes differently cannot share their objects. Raise the number when
// a member of Device or Trace changes, or of a class that they hold.
inline constexpr const char* kClassLayout =
    "1"
#if defined(_LIBCPP_VERSION)
    " libc++"
#elif defined(_GLIBCXX_USE_CXX11_ABI) && !_GLIBCXX_USE_CXX11_ABI
    " old-abi"
#endif
#if defined(_GLIBCXX_DEBUG)
    " debug"
#endif
    ;

// The variable that `kOwn` gives in the first library to ask for `name` and `layout`. It may be
// thread-local. A plain number needs no layout.
template <auto kOwn>
auto& ProcessWide(const char* name, const char* layout = "") {
  using Getter = decltype(kOwn);
  static constexpr Getter kGetter = kOwn;
  // Set without a guard, since the call takes the dynamic loader's lock.
  static std::atomic<const void*> known = nullptr;
  const void* first = known.load(std::memory_order_acquire);
  if (first == nullptr) {
    Check(
        tn_process_share((std::string("tenon.") + name + ' ' + layout).c_str(), &kGetter, &first));
    known.store(first, std::memory_order_release);
  }
  return (*static_cast<const Getter*>(first))();
}

}  // namespace tenon::internal

#endif  // TENON_INTERNAL_PROCESS_WIDE_HPP_
