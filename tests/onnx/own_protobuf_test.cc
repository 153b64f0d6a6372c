// An application that links the whole of protobuf and ONNX's own messages, and passes models both
// ways.
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>
#include <onnx/onnx_pb.h>

#include "tenon/tenon.hpp"

namespace tenon {
namespace {

TEST(OwnProtobuf, WorksBesideTenon) {
  onnx::ModelProto model;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(R"(
      ir_version: 8  opset_import { version: 17 }
      graph {
        node { op_type: "Mul" input: "x" input: "w" output: "y" }
        initializer { name: "w" data_type: 1 dims: 2 float_data: [2, -3] }
        input { name: "x" type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }
        output { name: "y" }
      })",
                                                            &model));
  const Graph graph = Graph::LoadMemory(Runtime(), model.SerializeAsString());
  const Tensor y = Executor(Program(graph)).Run({Tensor::From<float>({2}, {5, 7})})[0];
  EXPECT_EQ(y.elements<float>()[0], 10);
  EXPECT_EQ(y.elements<float>()[1], -21);

  ASSERT_TRUE(model.ParseFromString(graph.SaveMemory()));
  EXPECT_NE(model.DebugString().find("op_type: \"Mul\""), std::string::npos);
}

}  // namespace
}  // namespace tenon
