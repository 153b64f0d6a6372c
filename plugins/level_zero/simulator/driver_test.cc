// The simulator must refuse what the real driver refuses, or the plugin's tests would prove little.

#include <gtest/gtest.h>
#include <level_zero/ze_api.h>

#include <cstdint>
#include <string>

#include "plugins/level_zero/graph_extension.h"

namespace tenon::npu_simulator {
namespace {

constexpr char kFlags[] = R"(--inputs_precisions="0:FP32" --inputs_layouts="0:C" )"
                          R"(--outputs_precisions="0:FP32" --outputs_layouts="0:C")";
constexpr char kXml[] = R"(<?xml version="1.0"?><net name="n" version="11"><layers>
<layer id="0" name="x" type="Parameter" version="opset1"><data element_type="f32" shape="2"/>
  <output><port id="0" precision="FP32"><dim>2</dim></port></output></layer>
<layer id="1" name="f" type="Negative" version="opset1"><input><port id="0"/></input>
  <output><port id="1" precision="FP32"><dim>2</dim></port></output></layer>
<layer id="2" name="y" type="Result" version="opset1"><input><port id="0"/></input></layer>
</layers><edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
<edge from-layer="1" from-port="1" to-layer="2" to-port="0"/></edges>
<rt_info><is_new_api value="YES"/><use_indices_for_io_metadata value="YES"/></rt_info></net>)";

std::string Replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

template <typename T>
std::string Bytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

#define ASSERT_ZE(call) ASSERT_EQ(call, ZE_RESULT_SUCCESS)

class DriverTest : public testing::Test {
 protected:
  void SetUp() override {
    uint32_t one = 1;
    ze_driver_handle_t driver = nullptr;
    ASSERT_ZE(zeInit(ZE_INIT_FLAG_VPU_ONLY));
    ASSERT_ZE(zeDriverGet(&one, &driver));
    ASSERT_ZE(zeDeviceGet(driver, &one, &device_));
    ASSERT_ZE(zeDriverGetExtensionFunctionAddress(driver, zegraph::kExtensionName,
                                                  reinterpret_cast<void**>(&graphs_)));
    ASSERT_ZE(graphs_->get_device_properties(device_, &properties_));
    const ze_context_desc_t context = {ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ASSERT_ZE(zeContextCreate(driver, &context, &context_));
    const ze_command_queue_desc_t queue = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    ASSERT_ZE(zeCommandQueueCreate(context_, device_, &queue, &queue_));
    const ze_fence_desc_t fence = {ZE_STRUCTURE_TYPE_FENCE_DESC};
    ASSERT_ZE(zeFenceCreate(queue_, &fence, &fence_));
    const ze_command_list_desc_t list = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    ASSERT_ZE(zeCommandListCreate(context_, device_, &list, &list_));
    const ze_host_mem_alloc_desc_t memory = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    ASSERT_ZE(zeMemAllocHost(context_, &memory, 4 * sizeof(float), 0,
                             reinterpret_cast<void**>(&memory_)));
  }

  ze_result_t Create(const std::string& xml, const std::string& flags = kFlags) {
    const std::string packed = Bytes(properties_.compiler) + Bytes(uint32_t{2}) +
                               Bytes(uint64_t{xml.size()}) + xml + Bytes(uint64_t{0});
    descriptor_.format = zegraph::kOpenVinoIr;
    descriptor_.size = packed.size();
    descriptor_.data = packed.data();
    descriptor_.build_flags = flags.c_str();
    return graphs_->create(context_, device_, &descriptor_, &graph_);
  }

  void ExpectRefused(const std::string& xml, const std::string& flags, const std::string& why) {
    EXPECT_NE(Create(xml, flags), ZE_RESULT_SUCCESS) << why;
    uint32_t size = 4096;
    std::string log(size, '\0');
    ASSERT_ZE(graphs_->get_build_log(nullptr, &size, log.data()));
    EXPECT_NE(log.find(why), std::string::npos) << log.c_str();
  }

  ze_result_t AppendExecute(const float* input, float* output) {
    graphs_->set_argument(graph_, 0, input);
    graphs_->set_argument(graph_, 1, output);
    return graphs_->append_execute(list_, graph_, nullptr, nullptr, 0, nullptr);
  }

  void SubmitOneRun(bool initialize) {
    ASSERT_ZE(Create(kXml));
    ASSERT_ZE(graphs_->initialize(graph_));
    if (initialize) {
      ASSERT_ZE(graphs_->append_initialize(list_, graph_, nullptr, 0, nullptr));
    }
    ASSERT_ZE(AppendExecute(memory_, memory_ + 2));
    ASSERT_ZE(zeCommandListClose(list_));
    ASSERT_ZE(zeCommandQueueExecuteCommandLists(queue_, 1, &list_, fence_));
  }

  zegraph::Table* graphs_ = nullptr;
  zegraph::DeviceProperties properties_;
  zegraph::Descriptor descriptor_;
  zegraph::GraphHandle graph_ = nullptr;
  ze_device_handle_t device_ = nullptr;
  ze_context_handle_t context_ = nullptr;
  ze_command_queue_handle_t queue_ = nullptr;
  ze_fence_handle_t fence_ = nullptr;
  ze_command_list_handle_t list_ = nullptr;
  float* memory_ = nullptr;
};

TEST_F(DriverTest, RunsLaterOnTheCapturedPointersInHalfPrecision) {
  memory_[0] = 2049;
  memory_[1] = 0.5;
  memory_[2] = 7;
  SubmitOneRun(true);
  ASSERT_ZE(graphs_->set_argument(graph_, 1, memory_));
  EXPECT_EQ(zeFenceHostSynchronize(fence_, 0), ZE_RESULT_NOT_READY);
  EXPECT_EQ(memory_[2], 7);
  ASSERT_ZE(zeFenceHostSynchronize(fence_, UINT64_MAX));
  EXPECT_EQ(memory_[2], -2048);
  EXPECT_EQ(memory_[3], -0.5);
}

TEST_F(DriverTest, RefusesNetworksThatTheCompilerWould) {
  const std::string layer = R"("Negative" version="opset1")";
  ExpectRefused(Replaced(kXml, layer, R"("SoftSign" version="opset9")"), kFlags, "not supported");
  ExpectRefused(Replaced(kXml, layer, R"("Squeeze" version="opset15")"), kFlags, "too new");
  ExpectRefused(Replaced(kXml, R"(shape="2")", R"(shape="?")"), kFlags, "not static");
  ExpectRefused(Replaced(kXml, R"(shape="2")", R"(shape="0")"), kFlags, "empty");
  ExpectRefused(Replaced(kXml, R"(shape="2")", R"(shape="2,1,1,1,1,1")"), kFlags, "5 dimensions");
  ExpectRefused(Replaced(kXml, "is_new_api", "other"), kFlags, "is_new_api");
}

TEST_F(DriverTest, RefusesWrongBuildFlags) {
  ExpectRefused(kXml, "", "--inputs_precisions");
  ExpectRefused(kXml, Replaced(kFlags, "--inputs_layouts", "--outputs_layouts"),
                "--inputs_layouts");
  ExpectRefused(kXml, Replaced(kFlags, "FP32", "FP16"), "must say FP32");
  ExpectRefused(kXml, Replaced(kFlags, "0:C", "0:NC"), "for rank 1");
  ExpectRefused(kXml, Replaced(kFlags, "0:C", "x:C"), "by index");
}

TEST_F(DriverTest, RefusesAnotherCompilerVersion) {
  ++properties_.compiler.minor_number;
  ExpectRefused(kXml, kFlags, "another version");
}

TEST_F(DriverTest, RefusesAWrongStructType) {
  descriptor_.stype = 0;
  EXPECT_EQ(Create(kXml), ZE_RESULT_ERROR_INVALID_ARGUMENT);
}

TEST_F(DriverTest, RefusesMemoryThatIsForeignOrTooShort) {
  ASSERT_ZE(Create(kXml));
  const float foreign[2] = {};
  EXPECT_EQ(AppendExecute(foreign, memory_), ZE_RESULT_ERROR_UNINITIALIZED);
  EXPECT_EQ(AppendExecute(memory_, memory_ + 3), ZE_RESULT_ERROR_UNINITIALIZED);
}

TEST_F(DriverTest, RefusesInitialisationOutOfOrder) {
  ASSERT_ZE(Create(kXml));
  EXPECT_EQ(graphs_->append_initialize(list_, graph_, nullptr, 0, nullptr),
            ZE_RESULT_ERROR_UNINITIALIZED);
  SubmitOneRun(false);
  EXPECT_EQ(zeFenceHostSynchronize(fence_, UINT64_MAX), ZE_RESULT_ERROR_UNINITIALIZED);
}

TEST_F(DriverTest, EndsAProcessThatFreesWhatIsInUse) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  SubmitOneRun(true);
  EXPECT_DEATH(zeMemFree(context_, memory_), "while submitted work uses it");
}

}  // namespace
}  // namespace tenon::npu_simulator
