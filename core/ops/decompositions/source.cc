#include "core/ops/decompositions/source.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "core/base/text.h"

namespace tenon::core {
namespace {

struct File {
  std::string_view name;
  std::string_view text;  // The build has blanked the comments and the examples.
};

constexpr File kFiles[] = {
#include "graph_files.inc"
};

bool OpensBlock(std::string_view word) { return IsAmong(word, "op step if elif else for"); }

bool IsKeyword(std::string_view word) {
  return OpensBlock(word) || IsAmong(word, "let use require widen ranked parts");
}

// An `op` or a `step`. Most are never needed, so one is split into lines only when it is found.
struct Block {
  Block(std::string_view file_name, int number, std::string_view rest)
      : file(file_name), first_line(number), text(rest) {}

  std::string_view file;
  int first_line;
  std::string_view text;  // Up to the end of the file.
  std::once_flag once;
  std::vector<SourceLine> lines;
};

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

void SplitIntoLines(Block& block) {
  std::vector<SourceLine>& lines = block.lines;
  std::string_view rest = block.text;
  for (int number = block.first_line; !rest.empty(); ++number) {
    std::string_view text = TakeLine(rest);
    const size_t indent = text.find_first_not_of(' ');
    if (indent == std::string_view::npos) continue;
    if (indent == 0 && !lines.empty()) break;
    text.remove_prefix(indent);
    if (!lines.empty() && indent > lines.back().indent && !OpensBlock(lines.back().keyword)) {
      lines.back().text = {lines.back().text.data(), text.data() + text.size()};
      continue;
    }
    std::string_view keyword = text.substr(0, text.find(' '));
    // A value may have the name of a keyword.
    if (!IsKeyword(keyword) || text.substr(keyword.size()).starts_with(" =")) keyword = {};
    if (!keyword.empty()) text.remove_prefix(std::min(keyword.size() + 1, text.size()));
    lines.push_back({block.file, number, static_cast<int>(indent), keyword, text});
  }
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const auto ends_body = [&](const SourceLine& other) { return other.indent <= line->indent; };
    line->body = {line + 1, std::find_if(line + 1, lines.end(), ends_body)};
  }
}

struct Index {
  using Blocks = std::map<std::string_view, Block>;

  Index() {
    for (const File& file : kFiles) {
      std::string_view rest = file.text;
      for (int number = 1; !rest.empty(); ++number) {
        const std::string_view text = rest;
        const std::string_view line = TakeLine(rest);
        if (line.starts_with("step ")) {
          steps.try_emplace(line.substr(5, line.find('(') - 5), file.name, number, text);
        } else if (line.starts_with("op ")) {
          for (const auto op : Split(line.substr(3), ',')) {
            ops.try_emplace(op, file.name, number, text);
          }
        }
      }
    }
  }

  Blocks ops;
  Blocks steps;
};

const SourceLine* Find(Index::Blocks Index::*kind, std::string_view name) {
  static Index& index = *new Index;  // Never freed, like the ops that point into it.
  const auto found = (index.*kind).find(name);
  if (found == (index.*kind).end()) return nullptr;
  Block& block = found->second;
  std::call_once(block.once, SplitIntoLines, block);
  return block.lines.data();
}

}  // namespace

const SourceLine* FindOpBlock(std::string_view op) { return Find(&Index::ops, op); }
const SourceLine* FindStepBlock(std::string_view step) { return Find(&Index::steps, step); }

}  // namespace tenon::core
