// How the program tenon-worker, and `tenon serve`, enter the library. It is no part of the API.
#include "core/api/handles.h"
#include "core/isolation/server.h"

extern "C" TN_EXPORT void tn_internal_serve(int32_t application) {
  tenon::core::Serve(application, tenon::core::ParseCompileOptions);
}
