// What a plugin caches and packs must be right in another runtime too, which a compiled file brings
// it to. And what it makes for a target, with no device, must be just what the device would make.
#include "conformance/cases/cases.h"
#include "conformance/cases/probe.h"
#include "conformance/running/temporary_folder.h"

namespace tenon::conformance {
namespace {

// Ops whose weights a plugin is likely to pack or to compile in.
constexpr auto kRecipes = std::to_array<std::pair<const char*, const char*>>({
    {"Add", "Add(T[3,20], T[3,20]!)"},
    {"Conv", "Conv<pads=[1,1,1,1]>(T[1,16,9,9], T[24,16,3,3]~-0.2:0.2!)"},
    {"Gemm", "Gemm<transB=1>(T[3,40], T[20,40]~-0.2:0.2!)"},
    {"MatMul", "MatMul(T[5,40], T[40,20]~-0.2:0.2!)"},
});

// The runtime that wrote the file is gone, and neither has a compile cache.
Executor ThroughFile(Session& session, const Probe& probe, const Options& to_save,
                     const Options& to_load) {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/probe.tenon";
  probe.GraphIn(session.NewRuntime(/*has_cache=*/false)).SaveCompiled(path, to_save);
  return Executor(Program(Graph::Load(session.NewRuntime(/*has_cache=*/false), path), to_load));
}

Route File(Session& session, const std::string& recipe) {
  const Probe probe(session, recipe);
  for (const char* threads : {"1", "3"}) {
    Executor executor =
        ThroughFile(session, probe, probe.options(), probe.options().Set("threads", threads));
    probe.RunAndExpect(executor, 0, std::string("from a compiled file, on threads: ") + threads);
  }
  return Route::kNone;
}

Route Target(Session& session, const std::string& recipe) {
  const std::string& target = session.device().target;
  if (target.empty()) Skip("the plugin cannot compile for this device without it");
  const Probe probe(session, recipe);
  Executor executor = ThroughFile(session, probe, probe.options().Set("target", target),
                                  probe.options().Set("allow_compiling", "false"));
  Require(SameBits(executor.Run(probe.Inputs(0)),
                   Executor(probe.Compile(probe.options())).Run(probe.Inputs(0))),
          "what was compiled for the target " + target +
              " gives other bits than what the device compiles");
  return Route::kNone;
}

}  // namespace

void AddCompiledFileCases(const Device& device, Cases& cases) {
  for (const auto& [op, recipe] : kRecipes) {
    if (!device.Claims(op) && !PlainestScheme(device, op)) continue;
    for (const auto& [name, run] : {std::pair("file", &File), std::pair("target", &Target)}) {
      cases.push_back(
          {std::string("contract/compiled/") + name + "/" + op,
           [run = run, text = recipe](Session& session) { return run(session, text); }});
    }
  }
}

}  // namespace tenon::conformance
