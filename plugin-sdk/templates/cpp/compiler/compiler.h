// A small compiler: it turns a subgraph with fixed shapes into a list of routines, and lays out
// the values between them. Replace it with calls to your compiler and its runtime.
#ifndef COMPILER_H_
#define COMPILER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ops.h"

namespace plugin {

class Executable {
 public:
  Executable(const sdk::Context& context, const sdk::Subgraph& graph);

  // What one run needs for the values that stay inside the subgraph.
  uint64_t scratch_bytes() const { return scratch_bytes_; }

  // Each instruction's operands, given the subgraph's inputs, outputs and scratch.
  std::vector<Operands> Link(const sdk::Call& call) const;
  void Run(const std::vector<Operands>& linked) const;

 private:
  // Where a value lies during a run.
  struct Place {
    void* Address(const sdk::Call& call) const;

    enum : uint64_t { kNowhere, kInput, kOutput, kScratch } space = kNowhere;
    uint64_t at = 0;  // Which input or output, or how far into the scratch.
  };

  struct Instruction {
    Routine routine;
    std::vector<Place> inputs = {};
    std::vector<Place> outputs = {};
  };

  static std::vector<Place> LayOut(const sdk::Subgraph& graph);
  static std::vector<Place> LoadOrLayOut(const sdk::Context& context, const sdk::Subgraph& graph);

  std::vector<Instruction> instructions_;
  uint64_t scratch_bytes_ = 0;
};

}  // namespace plugin

#endif  // COMPILER_H_
