// Single ops of a runtime.
#include "core/api/handles.h"

using namespace tenon::core;  // NOLINT(google-build-using-namespace): C functions have none.

tn_status* tn_runtime_op(tn_runtime* runtime, const char* name, tn_text** json) {
  return Guard(__func__, {runtime, name, json}, [&] {
    const OpDef* op = runtime->catalog->ops().Find(name);
    if (op == nullptr) return NotFound("there is no op ", Quoted(name));
    JsonWriter writer;
    WriteOpFields(*op, writer.BeginObject());
    return GiveText(writer.End().Take(), json);
  });
}

tn_status* tn_runtime_register_op(tn_runtime* runtime, const char* name, const char* doc,
                                  const tn_graph* const* graphs, uint32_t num_graphs) {
  return Guard(__func__, {runtime, name}, [&] {
    CompositeOp op{name, TextOrEmpty(doc)};
    for (uint32_t i = 0; i < num_graphs; ++i) {
      if (graphs == nullptr || !IsUsable(graphs[i]) || graphs[i]->catalog != runtime->catalog)
        return Invalid("op ", Quoted(name), ": graph ", i, " is not a graph of the same runtime");
      op.graphs.push_back(graphs[i]->graph);
    }
    return runtime->catalog->RegisterOp(op);
  });
}
