// A Windows program that gives graphs to Intel's NPU compiler, with the calls that Intel's driver
// makes: compile.exe PCI_ID TILES.
//
// Each line of its input names a file that holds build flags, a NUL and the packed IR. After
// whatever the compiler prints, it answers with the line "tenon-result CODE BYTES", where BYTES is
// the size of the native binary.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The compiler's interface, as of npu_driver_compiler.h 7.x.
typedef struct {
  uint16_t major_number, minor_number;
} Version;
typedef struct {
  Version version;
  int32_t log_level;
} CompilerDescription;
typedef struct {
  uint64_t size;
  uint32_t pci_id;
  uint16_t revision;
  uint32_t tiles;
} DeviceDescription;
typedef struct {
  const char* id;
  Version version;
  uint32_t newest_opset;
} Properties;
typedef struct {
  const char* ir;
  uint64_t ir_bytes;
  const char* flags;
  uint64_t flags_bytes;
} Source;
typedef struct Allocator {
  void* (*allocate)(struct Allocator* self, uint64_t bytes);
  void (*release)(struct Allocator* self, void* memory);
} Allocator;

// NOLINTBEGIN(readability-identifier-naming): Intel's names.
int vclGetVersion(Version* compiler, Version* profiling);
int vclCompilerCreate(CompilerDescription* description, DeviceDescription* device, void** compiler,
                      void** log);
int vclCompilerGetProperties(void* compiler, Properties* properties);
int vclAllocatedExecutableCreate2(void* compiler, Source source, Allocator* allocator,
                                  void** binary, uint64_t* bytes);
int vclLogHandleGetString(void* log, size_t* bytes, char* text);
int vclCompilerDestroy(void* compiler);
// NOLINTEND(readability-identifier-naming)

static void Require(int condition, const char* what) {
  if (condition) return;
  printf("cannot %s\n", what);
  exit(2);
}

static void* Allocate(Allocator* self, uint64_t bytes) {
  (void)self;
  return malloc(bytes);
}

static void Release(Allocator* self, void* memory) {
  (void)self;
  free(memory);
}

static char* ReadFile(const char* path, size_t* bytes) {
  FILE* file = fopen(path, "rb");
  Require(file != NULL && fseek(file, 0, SEEK_END) == 0, "open the graph");
  *bytes = (size_t)ftell(file);
  Require(fseek(file, 0, SEEK_SET) == 0, "read the graph");
  char* data = malloc(*bytes);
  Require(data != NULL && fread(data, 1, *bytes, file) == *bytes, "read the graph");
  fclose(file);
  return data;
}

static void PrintLog(void* log) {
  size_t bytes = 0;
  vclLogHandleGetString(log, &bytes, NULL);
  char* text = calloc(bytes + 1, 1);
  if (text != NULL && vclLogHandleGetString(log, &bytes, text) == 0) printf("build log: %s", text);
  free(text);
}

static int Compile(DeviceDescription device, const char* path) {
  enum { kLogErrors = 1 };
  CompilerDescription description = {{0, 0}, kLogErrors};
  Version profiling;
  void* compiler = NULL;
  void* log = NULL;
  Properties properties;
  Require(vclGetVersion(&description.version, &profiling) == 0 &&
              vclCompilerCreate(&description, &device, &compiler, &log) == 0 &&
              vclCompilerGetProperties(compiler, &properties) == 0,
          "start the compiler");

  size_t bytes = 0;
  char* flags = ReadFile(path, &bytes);
  const size_t flags_bytes = strlen(flags);
  char* ir = flags + flags_bytes + 1;
  // The IR begins with the version of the compiler that it was packed for.
  memcpy(ir, &properties.version, sizeof properties.version);
  const Source source = {ir, bytes - flags_bytes - 1, flags, flags_bytes};
  Allocator allocator = {Allocate, Release};
  void* binary = NULL;
  uint64_t binary_bytes = 0;
  const int result =
      vclAllocatedExecutableCreate2(compiler, source, &allocator, &binary, &binary_bytes);
  if (result != 0) PrintLog(log);
  printf("\ntenon-result %d %llu\n", result, (unsigned long long)binary_bytes);
  free(binary);
  free(flags);
  return vclCompilerDestroy(compiler);
}

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IONBF, 0);
  Require(argc == 3, "run without a PCI id and a count of tiles");
  const uint16_t any_revision = UINT16_MAX;
  const DeviceDescription device = {sizeof device, (uint32_t)strtoul(argv[1], NULL, 16),
                                    any_revision, (uint32_t)strtoul(argv[2], NULL, 10)};
  char path[4096];
  while (fgets(path, sizeof path, stdin) != NULL) {
    path[strcspn(path, "\r\n")] = '\0';
    Require(Compile(device, path) == 0, "stop the compiler");
  }
  return 0;
}
