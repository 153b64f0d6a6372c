// Loads a plugin, and has its first device read two numbers: one program, two batch sizes.
//
//   classify_cpp build/release/lib/tenon/plugins/libtenon_cpu.so samples/digits/digits.onnx
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/tenon.hpp"

namespace {

constexpr int64_t kSide = 8;
constexpr size_t kDigits = 10;

// Digits side by side, each kSide characters wide.
using Picture = std::array<std::string_view, kSide>;

// clang-format off
constexpr std::array<Picture, 2> kPictures = {{
    {"....#.....###...",
     "...##.....#.##..",
     "...#........##..",
     "..#..#......#...",
     ".##..#.....##...",
     ".######...##....",
     "....##....##....",
     "....#.....#####."},
    {"...##......##......##...",
     "..####....###.....##....",
     "..#..#.....##.....#.....",
     "..#..#.....##.....#.....",
     "..#..#.....##.....####..",
     "..#..#.....##.....##..#.",
     "..#.##.....##.....##..#.",
     "...##......###.....###.."},
}};
// clang-format on

// The model takes f32[batch,1,8,8], with 1 for ink.
tenon::Tensor ToBatch(const Picture& picture) {
  const int64_t batch = std::ssize(picture[0]) / kSide;
  std::vector<float> pixels;
  for (int64_t image = 0; image < batch; ++image) {
    for (const std::string_view row : picture) {
      for (const char c : row.substr(image * kSide, kSide)) pixels.push_back(c == '#' ? 1 : 0);
    }
  }
  return tenon::Tensor::From({batch, 1, kSide, kSide}, pixels);
}

std::string Read(tenon::Executor& executor, const Picture& picture) {
  // A new shape needs no new program: the executor plans for it, and remembers the plan.
  executor.BindInput("images", ToBatch(picture));
  executor.Run();
  const tenon::Tensor output = executor.Output("logits");

  std::string number;
  const std::span<const float> logits = output.elements<float>();
  for (auto row = logits.begin(); row != logits.end(); row += kDigits) {
    number += std::to_string(std::max_element(row, row + kDigits) - row);
  }
  return number;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: classify_cpp PLUGIN digits.onnx\n", stderr);
    return EXIT_FAILURE;
  }
  try {
    const tenon::Runtime runtime;
    const std::string plugin = runtime.LoadPlugin(argv[1]);
    // Only the devices listed here are used: a node that none of them runs is an error.
    const tenon::Program program(tenon::Graph::Load(runtime, argv[2]), {{"devices", plugin}});
    // Threads may share the program, but each needs an executor of its own.
    tenon::Executor executor(program);

    for (const Picture& picture : kPictures) {
      for (const std::string_view row : picture) std::puts(std::string(row).c_str());
      std::printf("This is %s.\n", Read(executor, picture).c_str());
    }
  } catch (const tenon::Error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
