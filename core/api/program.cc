#include <algorithm>

#include "core/api/handles.h"
#include "core/runtime/reports.h"

using namespace tenon::core;  // NOLINT(google-build-using-namespace): C functions have none.

namespace {

const std::vector<Program::Port>& InputsOf(const tn_program& handle) {
  return handle.isolated ? handle.isolated->inputs() : handle.program->inputs();
}

const std::vector<Program::Port>& OutputsOf(const tn_program& handle) {
  return handle.isolated ? handle.isolated->outputs() : handle.program->outputs();
}

const std::vector<Program::Port>& DefaultsOf(const tn_program& handle) {
  return handle.isolated ? handle.isolated->defaults() : handle.program->defaults();
}

const char* NameAt(const std::vector<Program::Port>& ports, uint32_t index) {
  return index < ports.size() ? ports[index].name.c_str() : nullptr;
}

Status Find(const std::vector<Program::Port>& ports, std::string_view what, std::string_view name,
            uint32_t* index) {
  for (uint32_t i = 0; i < ports.size(); ++i) {
    if (ports[i].name != name) continue;
    *index = i;
    return Ok();
  }
  std::vector<std::string> names;
  for (const Program::Port& port : ports) names.push_back(Quoted(port.name));
  return NotFound("there is no ", what, " ", Quoted(name), "; the model has ",
                  names.empty() ? "none" : Join(names, ", "));
}

}  // namespace

tn_status* tn_program_compile(const tn_graph* graph, const tn_options* options,
                              tn_program** program) {
  const auto body = [&]() -> Status {
    TN_ASSIGN_OR_RETURN(options, OptionsOrDefaults(options));
    if (Supervisor::Of(*graph->catalog) != nullptr) {
      TN_ASSIGN_OR_RETURN(auto isolated,
                          IsolatedProgram::Compile(graph->graph, graph->catalog, options->compile,
                                                   options->settings));
      *program = new tn_program{{}, nullptr, std::move(isolated)};
      return Ok();
    }
    if (options->isolate) {
      return Invalid(
          "isolate is an option of the runtime, and this graph's runtime was created without it");
    }
    TN_ASSIGN_OR_RETURN(auto compiled,
                        Program::Compile(graph->graph, graph->catalog, options->compile));
    *program = new tn_program{{}, std::move(compiled)};
    return Ok();
  };
  return Guard(__func__, body, graph, program);
}

tn_status* tn_program_report(const tn_program* program, tn_text** json) {
  const auto body = [&] {
    return GiveText(program->isolated ? program->isolated->Report(Kind::kPlacement)
                                      : ReportPlacement(*program->program),
                    json);
  };
  return Guard(__func__, body, program, json);
}

tn_status* tn_program_graph(const tn_program* program, tn_graph** graph) {
  const auto body = [&]() -> Status {
    if (program->isolated) {
      TN_ASSIGN_OR_RETURN(Graph placed, program->isolated->PlacedGraph());
      *graph = new tn_graph{{}, program->isolated->catalog(), std::move(placed)};
      return Ok();
    }
    *graph = new tn_graph{
        {}, program->program->target().catalog, program->program->first()->schedule->graph()};
    return Ok();
  };
  return Guard(__func__, body, program, graph);
}

tn_status* tn_program_statistics(const tn_program* program, tn_text** json) {
  const auto body = [&] {
    return GiveText(program->isolated ? program->isolated->Report(Kind::kStatistics)
                                      : ReportStatistics(*program->program),
                    json);
  };
  return Guard(__func__, body, program, json);
}

tn_status* tn_program_trace(tn_program* program, tn_text** json) {
  const auto body = [&] {
    return GiveText(program->isolated ? program->isolated->Report(Kind::kTrace)
                                      : TakeTimeline(*program->program),
                    json);
  };
  return Guard(__func__, body, program, json);
}

uint32_t tn_program_input_count(const tn_program* program) {
  return IsUsable(program) ? InputsOf(*program).size() : 0;
}
uint32_t tn_program_output_count(const tn_program* program) {
  return IsUsable(program) ? OutputsOf(*program).size() : 0;
}

const char* tn_program_input_name(const tn_program* program, uint32_t index) {
  if (!IsUsable(program)) return nullptr;
  const Program::Port* port = FindInputPort(InputsOf(*program), DefaultsOf(*program), index);
  return port != nullptr ? port->name.c_str() : nullptr;
}
const char* tn_program_output_name(const tn_program* program, uint32_t index) {
  return IsUsable(program) ? NameAt(OutputsOf(*program), index) : nullptr;
}

tn_status* tn_program_find_input(const tn_program* program, const char* name, uint32_t* index) {
  const auto body = [&] {
    const std::vector<Program::Port>& defaults = DefaultsOf(*program);
    const auto found = std::ranges::find(defaults, name, &Program::Port::name);
    if (found == defaults.end()) return Find(InputsOf(*program), "input", name, index);
    *index = kFirstDefault + (found - defaults.begin());
    return Ok();
  };
  return Guard(__func__, body, program, name, index);
}
tn_status* tn_program_find_output(const tn_program* program, const char* name, uint32_t* index) {
  return Guard(
      __func__, [&] { return Find(OutputsOf(*program), "output", name, index); }, program, name,
      index);
}

void tn_program_release(tn_program* program) { Release(program); }
