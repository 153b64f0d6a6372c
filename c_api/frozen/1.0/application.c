/* An application as it was shipped for Tenon 1.0. It calls every function of tenon.h with fenced
 * structs, checks the results, and prints each JSON report under the name of its function.
 *
 *   application PLUGIN FOLDER      PLUGIN is plugin.c, and FOLDER is for the files that it makes.
 */
#include <stdio.h>

#include "fence.h"
#include "tenon/tenon.h"

#define REQUIRE(condition) ((condition) ? (void)0 : Fail(__LINE__, #condition))
#define OK(call) Expect(__LINE__, call, TN_OK)

static void Fail(int line, const char* what) {
  fprintf(stderr, "application.c:%d: %s\n", line, what);
  exit(1);
}

static void Expect(int line, tn_status* status, int32_t code) {
  if (tn_status_code(status) != code) Fail(line, status ? tn_status_message(status) : "no error");
  tn_status_release(status);
}

static void Print(const char* name, tn_text* json, const char* part) {
  static const char* separator = "{";
  REQUIRE(strstr(tn_text_view(json).data, part) != NULL);
  printf("%s\"%s\": %s\n", separator, name, tn_text_view(json).data);
  separator = ",";
  tn_text_release(json);
}

/* These two release their first argument. */
static int IsType(tn_type* type, const char* text) {
  tn_type_info* info = FENCED(tn_type_info, 0);
  OK(tn_type_describe(type, info));
  const int same = strcmp(info->text, text) == 0 && info->size == sizeof *info;
  Unfence(info);
  tn_type_release(type);
  return same;
}

static int Holds(tn_tensor* tensor, const float* elements, uint64_t count) {
  tn_tensor_info* info = FENCED(tn_tensor_info, 0);
  tn_tensor* host;
  OK(tn_tensor_to_host(tensor, &host));
  OK(tn_tensor_describe(host, info));
  const int same = info->kind == TN_KIND_TENSOR && info->dtype == TN_F32 && info->count == count &&
                   info->device == NULL && memcmp(info->data, elements, info->bytes) == 0;
  Unfence(info);
  tn_tensor_release(host);
  tn_tensor_release(tensor);
  return same;
}

static int releases, messages, loops, progress_calls;

static void CountRelease(void* user) {
  (void)user;
  ++releases;
}

static void Sink(void* user, int32_t level, const char* message) {
  *(int*)user += level == TN_LOG_DEBUG && strstr(message, "opened") != NULL;
}

static void RunLoop(void* user, uint64_t count, tn_task task, void* task_user) {
  ++*(int*)user;
  while (count-- > 0) task(task_user, count, (uint32_t)(count % 2));
}

static int32_t Progress(void* user, const char* what, double fraction) {
  *(int*)user += strcmp(what, "planning") == 0 && fraction == 0;
  return 0;
}

static tn_options* NewOptions(const char* const* settings) {
  tn_options* options;
  OK(tn_options_create(&options));
  for (; *settings != NULL; settings += 2) OK(tn_options_set(options, settings[0], settings[1]));
  return options;
}

static void UseTypes(void) {
  tn_type *a, *b, *other;
  OK(tn_type_parse("Pair{x:f32[2,3],y:sequence<i64[*]>}", &a));
  OK(tn_type_parse("Pair{x:f32[5,3],y:sequence<i64[*]>}", &b));
  REQUIRE(tn_type_is_compatible(a, a) && !tn_type_is_compatible(a, b));
  OK(tn_type_common(a, b, &other));
  REQUIRE(IsType(other, "Pair{x:f32[?,3],y:sequence<i64[*]>}"));
  OK(tn_type_field(a, 0, &other));
  REQUIRE(IsType(other, "f32[2,3]"));
  Expect(__LINE__, tn_type_parse("f32[", &other), TN_INVALID);
  tn_type_release(a);
  tn_type_release(b);
}

static void UseTensors(void) {
  float data[] = {1, 2};
  tn_tensor *tensor, *list, *copy;
  tn_type* type;
  tn_text* bytes;
  OK(tn_tensor_wrap(TN_F32, 1, &(int64_t){2}, data, CountRelease, NULL, &tensor));
  OK(tn_tensor_create_container(TN_KIND_SEQUENCE, TN_F32, &(const tn_tensor*){tensor}, 1, &list));
  tn_tensor_release(tensor);
  OK(tn_tensor_type(list, &type));
  REQUIRE(IsType(type, "sequence<f32[2]>"));
  OK(tn_tensor_to_onnx(list, &bytes));
  OK(tn_tensor_from_onnx(TN_KIND_SEQUENCE, tn_text_view(bytes).data, tn_text_view(bytes).length,
                         &copy));
  OK(tn_tensor_item(copy, 0, &tensor));
  REQUIRE(Holds(tensor, data, 2));
  tn_text_release(bytes);
  tn_tensor_release(copy);
  tn_tensor_release(list);
}

static int32_t AddNode(tn_graph* graph, tn_node_spec* spec) {
  int32_t output;
  OK(tn_graph_add_node(graph, spec, &output));
  Unfence(spec);
  return output;
}

/* y = 2 * relu(x + [1, -2, 3]) and z = flag ? -y - y : y */
static tn_graph* BuildGraph(tn_runtime* runtime) {
  tn_graph *graph, *turn, *bodies[2];
  OK(tn_graph_parse(runtime, "(f32[n,3] v) => (w) { w = -v - v }", &turn));
  OK(tn_runtime_register_op(runtime, "mine.Turn", NULL, &(const tn_graph*){turn}, 1));
  tn_graph_release(turn);
  OK(tn_graph_parse(runtime, "(f32[n,3] v) => (w) { w = mine.Turn(v) }", &bodies[0]));
  OK(tn_graph_parse(runtime, "(f32[n,3] v) => (w) { w = Identity(v) }", &bodies[1]));

  int32_t x, flag, bias;
  tn_tensor* tensor;
  OK(tn_graph_create(runtime, &graph));
  OK(tn_graph_add_input(graph, "x", "f32[n,3]", &x));
  OK(tn_graph_add_input(graph, "flag", "bool[]", &flag));
  OK(tn_tensor_create(TN_F32, 1, &(int64_t){3}, (float[]){1, -2, 3}, &tensor));
  OK(tn_graph_add_constant(graph, tensor, &bias));
  tn_tensor_release(tensor);
  const tn_attribute* by = FENCED(tn_attribute, .type = TN_ATTRIBUTE_FLOAT, .name = "by",
                                  .data = &(float){2}, .count = 1);
  const int32_t operands[] = {x, bias};
  int32_t y = AddNode(graph, FENCED(tn_node_spec, .op = "Add", .name = "shift", .inputs = operands,
                                    .num_inputs = 2));
  y = AddNode(graph, FENCED(tn_node_spec, .op = "Relu", .inputs = &y, .num_inputs = 1));
  y = AddNode(graph, FENCED(tn_node_spec, .op = "frozen.Scale", .inputs = &y, .attributes = &by,
                            .num_inputs = 1, .num_attributes = 1));
  const int32_t choice[] = {flag, y};
  const int32_t z = AddNode(graph, FENCED(tn_node_spec, .num_outputs = 1, .op = "If",
                                          .inputs = choice, .bodies = (const tn_graph**)bodies,
                                          .num_inputs = 2, .num_bodies = 2, .num_captures = 1));
  OK(tn_graph_add_output(graph, y, "y"));
  OK(tn_graph_add_output(graph, z, "z"));
  tn_type* type;
  OK(tn_graph_value_type(graph, y, &type));
  REQUIRE(IsType(type, "f32[n,3]") && tn_graph_value_count(graph) == z + 1);
  tn_graph* part;
  OK(tn_graph_extract(graph, &x, 1, &y, 1, &part));
  tn_text* json;
  OK(tn_graph_describe(part, 1, &json));
  REQUIRE(strstr(tn_text_view(json).data, "Relu") && !strstr(tn_text_view(json).data, "\"If\""));
  tn_text_release(json);
  Unfence(by);
  tn_graph_release(part);
  tn_graph_release(bodies[0]);
  tn_graph_release(bodies[1]);
  return graph;
}

static void Run(const tn_program* program) {
  static const float kX[] = {1, 1, 1, -4, 5, 0}, kY[] = {4, 0, 8, 0, 6, 6};
  static const float kZ[] = {-8, -0.0F, -16, -0.0F, -12, -12};
  uint32_t flag_index, z_index;
  OK(tn_program_find_input(program, "flag", &flag_index));
  OK(tn_program_find_output(program, "z", &z_index));
  Expect(__LINE__, tn_program_find_input(program, "y", &flag_index), TN_NOT_FOUND);
  REQUIRE(tn_program_input_count(program) == 2 && tn_program_output_count(program) == 2);
  REQUIRE(strcmp(tn_program_input_name(program, 0), "x") == 0);
  REQUIRE(strcmp(tn_program_output_name(program, 0), "y") == 0);

  tn_executor* executor;
  tn_tensor *x, *flag, *y, *z;
  tn_type* type;
  OK(tn_executor_create(program, &executor));
  OK(tn_tensor_create(TN_F32, 2, (int64_t[]){2, 3}, kX, &x));
  OK(tn_tensor_create(TN_F32, 2, (int64_t[]){2, 3}, NULL, &z));
  OK(tn_tensor_create(TN_BOOL, 0, NULL, &(uint8_t){1}, &flag));
  OK(tn_executor_bind_input(executor, 0, x));
  OK(tn_executor_bind_input(executor, flag_index, flag));
  OK(tn_executor_bind_output(executor, z_index, z));
  OK(tn_executor_keep_on_device(executor, 0, 1));
  OK(tn_executor_set_seed(executor, 7));
  OK(tn_executor_set_timeout(executor, 0));
  OK(tn_executor_output_type(executor, 0, &type));
  REQUIRE(IsType(type, "f32[2,3]"));
  tn_executor_cancel(executor); /* No run is in progress. */
  for (int run = 0; run < 4; ++run) OK(tn_executor_run(executor));
  OK(tn_executor_trim(executor));
  OK(tn_executor_start(executor));
  OK(tn_executor_wait(executor));
  OK(tn_executor_output(executor, 0, &y));
  tn_executor_release(executor);
  REQUIRE(Holds(y, kY, 6) && Holds(z, kZ, 6));
  tn_tensor_release(x);
  tn_tensor_release(flag);
}

static void SaveAndRun(tn_runtime* runtime, const tn_graph* graph, const char* folder) {
  char path[4096];
  snprintf(path, sizeof path, "%s/model.onnx", folder);
  tn_options* options = NewOptions((const char*[]){
      "external_dir", folder, "devices", "reference", "fuse", "false", "optimize", "false",
      "share_threads", "true", "validate", "true", "precision", "exact", "shape:x", "2x3", NULL});
  OK(tn_options_add_external_data(options, "unused", "", 0, CountRelease, NULL));
  tn_graph* copies[3];
  tn_text* bytes;
  OK(tn_graph_save(graph, path));
  OK(tn_graph_load(runtime, path, NULL, &copies[0]));
  OK(tn_graph_save_memory(graph, &bytes));
  OK(tn_graph_load_memory(runtime, tn_text_view(bytes).data, tn_text_view(bytes).length, options,
                          &copies[1]));
  OK(tn_graph_copy(graph, &copies[2]));
  for (int i = 0; i < 3; ++i) {
    tn_program* program;
    OK(tn_program_compile(copies[i], options, &program));
    tn_graph_release(copies[i]);
    Run(program);
    tn_program_release(program);
  }
  tn_text_release(bytes);
  tn_options_release(options);
}

static void RunOnPlugin(const tn_graph* graph) {
  tn_options* options = NewOptions((const char*[]){
      "devices", "frozen,reference", "threads", "2", "trace", "true", "memory_budget", "100000000",
      "compile_timeout_ms", "0", "run_timeout_ms", "0", "max_shape:x", "8x3", NULL});
  OK(tn_options_set_thread_pool(options, 2, RunLoop, CountRelease, &loops));
  OK(tn_options_set_progress(options, Progress, CountRelease, &progress_calls));
  tn_program* program;
  tn_graph* placed;
  tn_text* json;
  OK(tn_program_compile(graph, options, &program));
  Run(program);
  OK(tn_program_report(program, &json));
  Print("tn_program_report", json, "frozen.AddRelu");
  OK(tn_program_statistics(program, &json));
  Print("tn_program_statistics", json, "\"runs\":5");
  OK(tn_program_trace(program, &json));
  Print("tn_program_trace", json, "frozen.AddRelu");
  OK(tn_program_graph(program, &placed));
  OK(tn_graph_describe(placed, 1, &json));
  Print("tn_graph_describe", json, "shift");
  tn_graph_release(placed);
  tn_program_release(program);
  tn_options_release(options);

  options = NewOptions((const char*[]){"devices", "frozen,reference", "frozen.most", "5", NULL});
  OK(tn_program_compile(graph, options, &program));
  Run(program);
  OK(tn_program_report(program, &json));
  Print("tn_program_report, after a refusal", json, "the result is too large");
  tn_program_release(program);
  tn_options_release(options);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3 && strncmp(tn_version(), "1.", 2) == 0 && tn_abi_version() >> 16 == 1);
  UseTypes();
  UseTensors();

  tn_options* options =
      NewOptions((const char*[]){"cache_dir", argv[2], "cache_bytes", "1000000", "plugin_path", "",
                                 "isolate", "false", "isolate_timeout_ms", "0", NULL});
  OK(tn_options_set_log_sink(options, TN_LOG_DEBUG, Sink, CountRelease, &messages));
  tn_runtime* runtime;
  tn_text* text;
  OK(tn_runtime_create(options, &runtime));
  tn_options_release(options);
  OK(tn_runtime_load_plugin(runtime, argv[1], &text));
  REQUIRE(strcmp(tn_text_view(text).data, "frozen") == 0);
  tn_text_release(text);
  OK(tn_runtime_devices(runtime, "frozen", &text));
  Print("tn_runtime_devices", text, "A device of 1.0");
  OK(tn_runtime_ops(runtime, "frozen", &text));
  Print("tn_runtime_ops", text, "Softmax");
  OK(tn_runtime_op(runtime, "frozen.Scale", &text));
  Print("tn_runtime_op", text, "x * by.");

  tn_graph* graph = BuildGraph(runtime);
  SaveAndRun(runtime, graph, argv[2]);
  tn_runtime_release(runtime);
  RunOnPlugin(graph);
  tn_graph_release(graph);
  REQUIRE(releases == 5 && messages > 0 && loops > 0 && progress_calls > 0);
  puts("}");
  return 0;
}
