// The conformance suite as GoogleTest tests, one for each op and each group of other cases.
// Header-only: it runs the `tenon` command, once, when the first of its tests starts.
//
//   int main(int argc, char** argv) {
//     testing::InitGoogleTest(&argc, argv);
//     tenon::RegisterConformanceTests("Acme", {"tenon", "conform", "./libtenon_acme.so"});
//     return RUN_ALL_TESTS();
//   }
#ifndef TENON_CONFORMANCE_HPP_
#define TENON_CONFORMANCE_HPP_

#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace tenon {
namespace internal {

// What the command printed, line by line.
inline std::vector<std::string> OutputLines(std::vector<std::string> command,
                                            const std::vector<std::string>& flags) {
  command.insert(command.end(), flags.begin(), flags.end());
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return {};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  pid_t child = 0;
  const bool started =
      posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::stringstream text;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(ends[0], buffer.data(), buffer.size())) > 0;) {
    text.write(buffer.data(), count);
  }
  close(ends[0]);
  if (started) waitpid(child, nullptr, 0);
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

inline std::string Unescaped(std::string xml) {
  for (const auto& [entity, text] : {std::pair<std::string, char>("&lt;", '<'),
                                     {"&gt;", '>'},
                                     {"&quot;", '"'},
                                     {"&#39;", '\''},
                                     {"&#10;", '\n'},
                                     {"&amp;", '&'}}) {
    for (size_t at = 0; (at = xml.find(entity, at)) != std::string::npos; ++at) {
      xml.replace(at, entity.size(), 1, text);
    }
  }
  return xml;
}

// "op_Conv" for "op/Conv/f32/0.1". What the suite finds beyond its list belongs to "coverage".
inline std::string ConformanceGroup(const std::string& id) {
  if (id.starts_with("coverage/")) return "coverage";
  std::string group = id.substr(0, id.find('/', id.find('/') + 1));
  std::replace_if(
      group.begin(), group.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return group;
}

class ConformanceTest : public ::testing::Test {
 public:
  struct Run {
    std::vector<std::string> command;
    std::optional<std::vector<std::string>> junit;
  };

  ConformanceTest(std::shared_ptr<Run> run, std::string group)
      : run_(std::move(run)), group_(std::move(group)) {}

  void TestBody() override {
    if (!run_->junit) run_->junit = OutputLines(run_->command, {"--junit", "/dev/stdout"});
    ASSERT_TRUE(!run_->junit->empty() && run_->junit->back() == "</testsuites>")
        << run_->command[0] << " gave no report";
    bool any_ran = group_ == "coverage";
    for (const std::string& line : *run_->junit) {
      if (!line.starts_with("<testcase ")) continue;
      const size_t name = line.find(" name=\"") + 7;
      const std::string id = Unescaped(line.substr(name, line.find('"', name) - name));
      if (ConformanceGroup(id) != group_ || line.find("<skipped") != std::string::npos) continue;
      any_ran = true;
      if (const size_t tag = line.find(" message=\""); tag != std::string::npos) {
        const size_t start = line.find('>', tag) + 1;
        ADD_FAILURE() << id << ": " << Unescaped(line.substr(start, line.find('<', start) - start));
      }
    }
    if (!any_ran) GTEST_SKIP() << "the device ran none of these cases";
  }

 private:
  std::shared_ptr<Run> run_;
  std::string group_;
};

}  // namespace internal

// `command` is the whole call of `tenon conform`, word by word.
inline void RegisterConformanceTests(const std::string& suite,
                                     const std::vector<std::string>& command) {
  using internal::ConformanceTest;
  std::set<std::string> groups = {"coverage"};
  for (const std::string& line : internal::OutputLines(command, {"--list"})) {
    groups.insert(internal::ConformanceGroup(line.substr(line.find('\t') + 1)));
  }
  const auto run = std::make_shared<ConformanceTest::Run>(ConformanceTest::Run{command, {}});
  for (const std::string& group : groups) {
    ::testing::RegisterTest(suite.c_str(), group.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                            [=] { return new ConformanceTest(run, group); });
  }
}

}  // namespace tenon

#endif  // TENON_CONFORMANCE_HPP_
