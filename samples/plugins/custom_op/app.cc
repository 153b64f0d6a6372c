// Builds a graph with the plugin's op, and runs it on the plugin's kernel and then on `cpu`, which
// takes the op's decomposition.
//
//   app ./libtenon_gated.so
#include <iostream>
#include <vector>

#include "tenon/tenon.hpp"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: app PLUGIN\n";
    return 2;
  }
  try {
    const tenon::Runtime runtime;
    runtime.LoadPlugin(argv[1]);

    const tenon::Graph graph(runtime);
    const tenon::Value x = graph.Input("x", "f32[batch,4]");
    const tenon::Value y =
        graph.Node("gated.SwiGlu", {x}, tenon::Attributes().SetFloat("beta", 2))[0];
    graph.Output(y, "y");
    std::cout << "y is " << y.type() << '\n';

    const auto input = tenon::Tensor::From<float>({1, 4}, {1, -1, 2, 3});
    for (const char* device : {"gated", "cpu"}) {
      const tenon::Program program(graph, {{"devices", device}});
      const std::vector<tenon::Tensor> outputs = tenon::Executor(program).Run({input});
      std::cout << device << ':';
      for (const float value : outputs[0].elements<float>()) std::cout << ' ' << value;
      std::cout << '\n';
    }
  } catch (const tenon::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
