/* Loads a plugin, and has its first device read a digit.
 *
 *   classify_c build/release/lib/tenon/plugins/libtenon_cpu.so samples/digits/digits.onnx */
#include <stdio.h>
#include <stdlib.h>

#include "tenon/tenon.h"

enum { kSide = 8, kDigits = 10 };

/* clang-format off */
static const char* const kPicture[kSide] = {
    "..#####.",
    ".....##.",
    ".....#..",
    "..#####.",
    "....#...",
    "...##...",
    "...#....",
    "...#....",
};
/* clang-format on */

/* Compiles the model for the plugin's first device.
 *
 * Each function here makes its calls until one gives a status, and has one way out, since releasing
 * null does nothing. The program keeps alive what it needs of the runtime and the graph. */
static tn_status* Compile(const char* plugin_path, const char* model_path, tn_program** program) {
  tn_runtime* runtime = NULL;
  tn_text* plugin_name = NULL;
  tn_graph* graph = NULL;
  tn_options* options = NULL;

  tn_status* status = tn_runtime_create(NULL, &runtime);
  if (!status) status = tn_runtime_load_plugin(runtime, plugin_path, &plugin_name);
  if (!status) status = tn_graph_load(runtime, model_path, NULL, &graph);
  if (!status) status = tn_options_create(&options);
  /* Only the devices listed here are used: a node that none of them runs is an error. */
  if (!status) status = tn_options_set(options, "devices", tn_text_view(plugin_name).data);
  if (!status) status = tn_program_compile(graph, options, program);

  tn_options_release(options);
  tn_graph_release(graph);
  tn_text_release(plugin_name);
  tn_runtime_release(runtime);
  return status;
}

/* Reads `pixels` and writes `logits` in place. Tenon checks both against the model's types. */
static tn_status* Classify(tn_program* program, float pixels[kSide][kSide], float logits[kDigits]) {
  const int64_t input_dims[] = {1, 1, kSide, kSide};
  const int64_t output_dims[] = {1, kDigits};
  tn_tensor* input = NULL;
  tn_tensor* output = NULL;
  tn_executor* executor = NULL;

  tn_status* status = tn_tensor_wrap(TN_F32, 4, input_dims, pixels, NULL, NULL, &input);
  if (!status) status = tn_tensor_wrap(TN_F32, 2, output_dims, logits, NULL, NULL, &output);
  if (!status) status = tn_executor_create(program, &executor);
  if (!status) status = tn_executor_bind_input(executor, 0, input);
  if (!status) status = tn_executor_bind_output(executor, 0, output);
  if (!status) status = tn_executor_run(executor);

  tn_executor_release(executor);
  tn_tensor_release(output);
  tn_tensor_release(input);
  return status;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: classify_c PLUGIN digits.onnx\n");
    return EXIT_FAILURE;
  }

  float pixels[kSide][kSide];
  for (int y = 0; y < kSide; ++y) {
    puts(kPicture[y]);
    for (int x = 0; x < kSide; ++x) pixels[y][x] = kPicture[y][x] == '#' ? 1.0F : 0.0F;
  }

  float logits[kDigits];
  tn_program* program = NULL;
  tn_status* status = Compile(argv[1], argv[2], &program);
  if (!status) status = Classify(program, pixels, logits);
  tn_program_release(program);
  if (status) {
    fprintf(stderr, "error: %s\n", tn_status_message(status));
    tn_status_release(status);
    return EXIT_FAILURE;
  }

  int best = 0;
  for (int digit = 1; digit < kDigits; ++digit) {
    if (logits[digit] > logits[best]) best = digit;
  }
  printf("This is a %d (logit %.3f).\n", best, logits[best]);
  return EXIT_SUCCESS;
}
