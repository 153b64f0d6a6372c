// Runs the held-out digits on each device, and compares it with the labels and the first device.
//
//   digits_demo samples/digits reference cpu vulkan
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace {

constexpr int64_t kSamples = 360;
constexpr int64_t kSide = 8;
constexpr int64_t kDigits = 10;
constexpr int kShown = 7;
constexpr int kTimedRuns = 9;

// The data of a .npy file is its tail, so with the type known there is no header to parse.
tenon::Tensor ReadArray(const std::string& path, tenon::DType dtype,
                        const tenon::Tensor::Dims& dims) {
  tenon::Tensor tensor(dtype, dims);
  const auto bytes = static_cast<std::streamsize>(tensor.bytes());
  std::ifstream file(path, std::ios::binary);
  file.seekg(-bytes, std::ios::end).read(static_cast<char*>(tensor.data()), bytes);
  if (!file) throw std::runtime_error("cannot read " + path);
  return tensor;
}

template <typename Work>
double Milliseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

struct Result {
  std::string device;
  std::vector<float> logits;
  double start_ms = 0;  // Opening the device, compiling, and the first run.
  double run_ms = 0;

  int64_t Prediction(int64_t sample) const {
    const auto row = logits.begin() + sample * kDigits;
    return std::max_element(row, row + kDigits) - row;
  }
};

Result Evaluate(const tenon::Graph& graph, const tenon::Tensor& images, const std::string& device) {
  Result result = {.device = device};
  std::optional<tenon::Executor> executor;
  result.start_ms = Milliseconds([&] {
    executor.emplace(tenon::Program(graph, {{"devices", device}}));
    const tenon::Tensor output = executor->Run({images})[0];
    const std::span<const float> logits = output.elements<float>();
    result.logits.assign(logits.begin(), logits.end());
  });
  std::vector<double> times(kTimedRuns);
  for (double& time : times) time = Milliseconds([&] { executor->Run(); });
  std::sort(times.begin(), times.end());
  result.run_ms = times[kTimedRuns / 2];
  return result;
}

void PrintPredictions(std::span<const float> pixels, std::span<const int64_t> labels,
                      const std::vector<Result>& results) {
  // The first sample of each of the lowest digits.
  std::vector<int64_t> shown;
  for (int64_t digit = 0; digit < kShown; ++digit) {
    shown.push_back((std::find(labels.begin(), labels.end(), digit) - labels.begin()) % kSamples);
  }
  for (int64_t y = 0; y < kSide; ++y) {
    std::printf("%-13s", "");
    for (const int64_t sample : shown) {
      std::putchar(' ');
      for (const float ink : pixels.subspan((sample * kSide + y) * kSide, kSide)) {
        std::putchar(" .+#"[std::lround(std::clamp(ink, 0.0F, 1.0F) * 3)]);
      }
    }
    std::putchar('\n');
  }
  const auto print_row = [&](const std::string& title, const auto& digit_of) {
    std::printf("%-13s", title.c_str());
    for (const int64_t sample : shown) {
      std::printf("%*d", sample == shown[0] ? 5 : 9, static_cast<int>(digit_of(sample)));
    }
    std::putchar('\n');
  };
  print_row("label", [&](int64_t sample) { return labels[sample]; });
  for (const Result& result : results) {
    print_row(result.device, [&](int64_t sample) { return result.Prediction(sample); });
  }
}

// Returns whether the logits are as close to the baseline's as half precision would leave them.
bool PrintScores(const Result& result, const Result& baseline, std::span<const int64_t> labels) {
  int right = 0;
  int agreeing = 0;
  for (int64_t sample = 0; sample < kSamples; ++sample) {
    right += result.Prediction(sample) == labels[sample] ? 1 : 0;
    agreeing += result.Prediction(sample) == baseline.Prediction(sample) ? 1 : 0;
  }
  float largest = 0;
  float error = 0;
  for (size_t i = 0; i < result.logits.size(); ++i) {
    largest = std::max(largest, std::fabs(baseline.logits[i]));
    const float difference = std::fabs(result.logits[i] - baseline.logits[i]);
    if (std::isnan(difference) || difference > error) error = difference;
  }
  std::printf("%-13s %7.1f%% %9.1f%% %12.1e %9.1f ms %8.2f ms\n", result.device.c_str(),
              100.0 * right / kSamples, 100.0 * agreeing / kSamples, error / largest,
              result.start_ms, result.run_ms);
  return error <= 2e-2F * largest;
}

bool Demo(const std::string& folder, const std::vector<std::string>& devices) {
  const tenon::Tensor images =
      ReadArray(folder + "/images.npy", TN_F32, {kSamples, 1, kSide, kSide});
  const tenon::Tensor labels = ReadArray(folder + "/labels.npy", TN_I64, {kSamples});
  const tenon::Graph graph = tenon::Graph::Load(tenon::Runtime(), folder + "/digits.onnx");

  std::vector<Result> results;
  for (const std::string& device : devices) {
    try {
      results.push_back(Evaluate(graph, images, device));
    } catch (const tenon::Error& error) {
      std::fprintf(stderr, "error: %s: %s\n", device.c_str(), error.what());
    }
  }
  if (results.empty()) return false;

  PrintPredictions(images.elements<float>(), labels.elements<int64_t>(), results);
  std::printf("\nAll %d held-out digits as one batch. Agreement and error are against %s.\n",
              static_cast<int>(kSamples), results[0].device.c_str());
  std::puts("device        accuracy  agreement  logit error     start-up  median run");
  bool passed = results.size() == devices.size();
  for (const Result& result : results) {
    passed &= PrintScores(result, results[0], labels.elements<int64_t>());
  }
  return passed;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fputs("usage: digits_demo FOLDER DEVICE...\n", stderr);
    return EXIT_FAILURE;
  }
  try {
    if (Demo(argv[1], {argv + 2, argv + argc})) return EXIT_SUCCESS;
    std::fputs("error: a device failed, or gave wrong logits\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return EXIT_FAILURE;
}
