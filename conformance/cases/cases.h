// The cases of the conformance suite. Each *_cases.cc in this folder adds one group to a device's
// list, which running/suite.cc then filters and runs. The list follows from the settings and the
// device's claims alone, so every worker and every shard has the same one. docs/conformance.md says
// how to add a case.
#ifndef TENON_CONFORMANCE_CASES_CASES_H_
#define TENON_CONFORMANCE_CASES_CASES_H_

#include <functional>
#include <string>
#include <vector>

#include "conformance/generation/quantized_graph.h"
#include "conformance/running/session.h"

namespace tenon::conformance {

struct Case {
  std::string id;
  // Throws CaseEnded, or the Error of a call that failed. Returns how the device ran a graph, if
  // any.
  std::function<Route(Session&)> run;
  std::string op = {};
  DType dtype = 0;
  // It runs in a worker that has not yet loaded the plugin, and that runs nothing after it.
  bool needs_new_process = false;
  bool exits = false;  // It passes by ending the process with status 0.
};

using Cases = std::vector<Case>;

// Those that read the library's file.
void AddBinaryCases(Cases& cases);
// Those that call the plugin's tables directly. The first need no device, and so suit an op
// library.
void AddLibraryCases(Cases& cases);
void AddHandshakeCases(Cases& cases);
void AddDeviceCases(Cases& cases);
// Rules of the ABI that show through programs and executors.
void AddProgramCases(const Device& device, Cases& cases);
// Those that take a graph through a compiled file.
void AddCompiledFileCases(const Device& device, Cases& cases);
// Rules that are broken only after much use.
void AddLongLifeCases(const Device& device, Cases& cases);
void AddOpCases(const Settings& settings, const Device& device, Cases& cases);
// Those that stretch the ops that the device has its own kernels for, as generation/family.h says.
void AddStretchCases(const Settings& settings, const Device& device, Cases& cases);
void AddGraphCases(const Settings& settings, const Device& device, Cases& cases);
// A language model's block, with its cache as state.
void AddDecoderCases(Cases& cases);
// Those of the quantised ops that the device claims, and groups and chains of quantised nodes.
void AddQuantizedCases(const Settings& settings, const Device& device, Cases& cases);
// The examples that a plugin gives of one of its own ops.
void AddExampleCases(const OpInfo& op, Cases& cases);
// A vendor's examples and models, and folders of ONNX's tests.
void AddModelCases(const Settings& settings, const Device& device, Cases& cases);
// Each distinct node of the vendor's models, alone.
void AddModelNodeCases(const Settings& settings, const Device& device, Cases& cases);

// The simplest quantisation that the device claims the standard op with. Empty if there is none.
Scheme PlainestScheme(const Device& device, const std::string& op);

// The dtype in which an op is tested most: f32, if `dtypes` has it.
DType FirstDType(DTypeSet dtypes);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_CASES_CASES_H_
