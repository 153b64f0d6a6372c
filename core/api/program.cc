#include <algorithm>

#include "core/api/handles.h"

using namespace tenon::core;  // NOLINT(google-build-using-namespace): C functions have none.

namespace {

const Signature& SignatureOf(const tn_program* handle) { return handle->program->signature(); }

// The same callbacks, with other settings.
StatusOr<CompileOptions> WithSettings(const CompileOptions& options, const Settings& settings) {
  TN_ASSIGN_OR_RETURN(CompileOptions changed, ParseCompileOptions(settings));
  changed.pool = options.pool;
  changed.progress = options.progress;
  return changed;
}

StatusOr<CompileOptions> CompileOptionsFor(const tn_graph& graph, const tn_options* options) {
  TN_ASSIGN_OR_RETURN(options, OptionsOrDefaults(options));
  const PluginProxy* proxy = graph.catalog->proxy();
  const bool lacks_remote = !options->remote.empty() && (proxy == nullptr || !proxy->is_remote());
  if (lacks_remote || (options->isolate && proxy == nullptr)) {
    return Invalid(lacks_remote ? "remote" : "isolate",
                   " is an option of the runtime, and this graph's runtime was created without it");
  }
  if (graph.compiled == nullptr) return options->compile;
  TN_ASSIGN_OR_RETURN(
      CompileOptions merged,
      WithSettings(options->compile, graph.compiled->SettingsWith(options->compile.settings)));
  merged.precompile.parts = graph.compiled->parts;
  return merged;
}

StatusOr<Output> FindOutput(const Graph& graph, const std::string& name) {
  const auto declared = std::ranges::find(graph.outputs, name, &Output::name);
  if (declared != graph.outputs.end()) return *declared;
  std::vector<ValueId> named;
  for (const Node& node : graph.nodes) {
    std::ranges::copy_if(node.outputs, std::back_inserter(named),
                         [&](ValueId id) { return id != kNone && graph.values[id].name == name; });
  }
  if (named.size() == 1 && !name.empty()) return Output{name, named[0]};
  if (named.empty()) return NotFound("there is no output or computed value ", Quoted(name));
  return Invalid("the name ", Quoted(name), " is that of ", named.size(), " values");
}

// For the option "output:NAME". Every input stays.
StatusOr<Graph> WithChosenOutputs(Graph graph, const CompileOptions& options) {
  if (options.outputs.empty()) return graph;
  std::vector<Output> chosen(options.outputs.size());
  for (const auto& [name, place] : options.outputs) {
    if (place >= std::ssize(chosen) || !chosen[place].name.empty()) {
      return Invalid("the options output:NAME must number the outputs from 0 to ",
                     chosen.size() - 1, ", each once, but ", Quoted(name), " has ", place);
    }
    TN_ASSIGN_OR_RETURN(chosen[place], FindOutput(graph, name));
  }
  graph.outputs = std::move(chosen);
  return graph;
}

tn_status* GiveReport(const char* function, const tn_program* program, ProgramReport report,
                      tn_text** json) {
  return Guard(function, {program, json},
               [&] { return GiveText(program->program->Report(report), json); });
}

Status Find(const std::vector<Port>& ports, std::string_view what, std::string_view name,
            uint32_t* index) {
  for (uint32_t i = 0; i < ports.size(); ++i) {
    if (ports[i].name != name) continue;
    *index = i;
    return Ok();
  }
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(Quoted(port.name));
  return NotFound("there is no ", what, " ", Quoted(name), "; the model has ",
                  names.empty() ? "none" : Join(names, ", "));
}

}  // namespace

tn_status* tn_program_compile(const tn_graph* graph, const tn_options* options,
                              tn_program** program) {
  return Guard(__func__, {graph, program}, [&]() -> Status {
    TN_ASSIGN_OR_RETURN(const CompileOptions compile, CompileOptionsFor(*graph, options));
    if (!compile.precompile.target.empty())
      return Invalid("target is an option for making a compiled file: a target runs nothing");
    TN_ASSIGN_OR_RETURN(Graph chosen, WithChosenOutputs(graph->graph, compile));
    TN_ASSIGN_OR_RETURN(auto compiled, EngineOf(*graph->catalog, compile.devices)
                                           .Compile(std::move(chosen), graph->catalog, compile));
    *program = new tn_program{{}, std::move(compiled)};
    return Ok();
  });
}

tn_status* tn_graph_save_compiled(const tn_graph* graph, const tn_options* options,
                                  const char* path) {
  return Guard(__func__, {graph, path}, [&]() -> Status {
    // A graph that came from a compiled file starts afresh.
    TN_ASSIGN_OR_RETURN(CompileOptions compile, CompileOptionsFor({{}, graph->catalog}, options));
    TN_ASSIGN_OR_RETURN(compile, WithSettings(compile, SettingsToCompileWith(compile)));
    if (compile.devices[0] == kLocalReference)
      return Invalid(kLocalReference, " has nothing to compile");
    TN_ASSIGN_OR_RETURN(const Graph chosen, WithChosenOutputs(graph->graph, compile));
    return SaveCompiledFile(chosen, graph->catalog, EngineOf(*graph->catalog, compile.devices),
                            compile, tn_version(), path);
  });
}

tn_status* tn_program_query(const tn_graph* graph, const tn_options* options,
                            void (*visit)(void*, const tn_node_support*), void* user) {
  return Guard(__func__, {graph}, [&]() -> Status {
    TN_ASSIGN_OR_RETURN(const CompileOptions compile, CompileOptionsFor(*graph, options));
    if (visit == nullptr) return Invalid("tn_program_query needs `visit`");
    TN_ASSIGN_OR_RETURN(Graph chosen, WithChosenOutputs(graph->graph, compile));
    TN_ASSIGN_OR_RETURN(const std::vector<NodeSupport> support,
                        EngineOf(*graph->catalog, compile.devices)
                            .Query(std::move(chosen), graph->catalog, compile));
    const auto or_null = [](const std::string& text) {
      return text.empty() ? nullptr : text.c_str();
    };
    for (uint32_t i = 0; i < support.size(); ++i) {
      const tn_node_support node{sizeof node,
                                 i,
                                 graph->graph.nodes[i].name.c_str(),
                                 or_null(support[i].device),
                                 or_null(support[i].reason),
                                 support[i].borrowed ? 1 : 0,
                                 0};
      visit(user, &node);
    }
    return Ok();
  });
}

tn_status* tn_program_graph(const tn_program* program, tn_graph** graph) {
  return Guard(__func__, {program, graph}, [&]() -> Status {
    TN_ASSIGN_OR_RETURN(Graph placed, program->program->PlacedGraph());
    *graph = new tn_graph{{}, program->program->catalog(), std::move(placed)};
    return Ok();
  });
}

tn_status* tn_program_report(const tn_program* program, tn_text** json) {
  return GiveReport(__func__, program, ProgramReport::kPlacement, json);
}
tn_status* tn_program_statistics(const tn_program* program, tn_text** json) {
  return GiveReport(__func__, program, ProgramReport::kStatistics, json);
}
tn_status* tn_program_trace(tn_program* program, tn_text** json) {
  return GiveReport(__func__, program, ProgramReport::kTimeline, json);
}

uint32_t tn_program_input_count(const tn_program* program) {
  return IsUsable(program) ? SignatureOf(program).inputs.size() : 0;
}
uint32_t tn_program_output_count(const tn_program* program) {
  return IsUsable(program) ? SignatureOf(program).outputs.size() : 0;
}

const char* tn_program_input_name(const tn_program* program, uint32_t index) {
  if (!IsUsable(program)) return nullptr;
  const Port* port = SignatureOf(program).FindInput(index);
  return port != nullptr ? port->name.c_str() : nullptr;
}
const char* tn_program_output_name(const tn_program* program, uint32_t index) {
  if (index >= tn_program_output_count(program)) return nullptr;
  return SignatureOf(program).outputs[index].name.c_str();
}

tn_status* tn_program_find_input(const tn_program* program, const char* name, uint32_t* index) {
  return Guard(__func__, {program, name, index}, [&] {
    const std::vector<Port>& defaults = SignatureOf(program).defaults;
    const auto found = std::ranges::find(defaults, name, &Port::name);
    if (std::ranges::count(SignatureOf(program).states, name, &Port::name) > 0)
      return NotFound(Quoted(name), " is state, which the executor feeds itself and can be set");
    if (found == defaults.end()) return Find(SignatureOf(program).inputs, "input", name, index);
    *index = kFirstDefault + (found - defaults.begin());
    return Ok();
  });
}
tn_status* tn_program_find_output(const tn_program* program, const char* name, uint32_t* index) {
  return Guard(__func__, {program, name, index},
               [&] { return Find(SignatureOf(program).outputs, "output", name, index); });
}

void tn_program_release(tn_program* program) { Release(program); }
