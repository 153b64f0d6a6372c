#include "core/ops/decompositions/interpreter.h"

#include "core/ops/decompositions/builtins.h"
#include "core/ops/decompositions/formula.h"
#include "core/ops/text/graph_text.h"

namespace tenon::core {
namespace {

// Statements that need filling in cannot be parsed without a node, and are passed over.
Status AppendCalledOps(const SourceLine& block, std::vector<std::string>& ops) {
  for (const SourceLine& line : block.body) {
    if (line.keyword == "use") {
      const SourceLine* step = FindStepBlock(line.text.substr(0, line.text.find('(')));
      if (step != nullptr) TN_RETURN_IF_ERROR(AppendCalledOps(*step, ops));
    } else if (line.keyword.empty() && line.text.find('$') == std::string_view::npos) {
      const StatusOr<std::vector<Statement>> statements = ParseStatements(line.text);
      if (!statements.ok()) return Within(statements.status(), line.file, ":", line.number);
      for (std::string& op : CalledOps(*statements)) ops.push_back(std::move(op));
    }
  }
  return Ok();
}

}  // namespace

void Interpreter::Run(std::span<const SourceLine> lines) {
  const SourceLine* const caller = line_;
  bool branch_taken = false;
  for (const SourceLine* line = lines.data(); line != lines.data() + lines.size() && status_.ok();
       line = line->next()) {
    line_ = line;
    if (line->keyword == "if") branch_taken = false;
    if (line->keyword != "if" && line->keyword != "elif" && line->keyword != "else") {
      RunLine(*line);
    } else if (!branch_taken) {
      branch_taken = line->keyword == "else" || IsTrue(Formula(line->text, *this).ReadToEnd());
      if (branch_taken) Run(line->body);
    }
  }
  line_ = caller;
}

void Interpreter::RunLine(const SourceLine& line) {
  Formula formula(line.text, *this);
  if (line.keyword.empty()) {
    const std::string statement = FillIn(line.text, *this);
    if (status_.ok()) expansion_.Run(statement);
  } else if (line.keyword == "let") {
    const std::string_view variable = formula.ReadName();
    formula.Expect("=");
    Set(variable, formula.ReadToEnd());
  } else if (line.keyword == "for") {
    const std::string_view variable = formula.ReadName();
    formula.Expect("in");
    for (const int64_t item : As<Dims>(formula.ReadToEnd())) {
      const Fact fact = item;
      RunWith({&variable, 1}, {&fact, 1}, line.body);
    }
  } else if (line.keyword == "use") {
    const std::string_view step = formula.ReadName();
    Use(step, formula.ReadArguments());
  } else if (line.keyword == "require") {
    const bool holds = IsTrue(formula.Read());
    formula.Expect(",");
    const auto reason = As<std::string>(formula.ReadToEnd());
    if (!holds) Refuse(Invalid(FillIn(reason, *this)));
  } else if (line.keyword == "ranked") {
    for (size_t i = 0; i < node().operands().size(); ++i) {
      if (!node().has(i) || node().ranked(i)) continue;
      Refuse(Invalid("the rank of ", node().Show(i), " is not known"));
    }
  } else if (line.keyword == "widen") {
    expansion_.Widen();
  }
}

void Interpreter::Use(std::string_view step, const std::vector<Fact>& arguments) {
  const SourceLine* block = FindStepBlock(step);
  if (block == nullptr) {
    CallBuiltin(step, arguments, *this);
    return;
  }
  const std::vector<std::string_view> parameters =
      Split(block->text.substr(step.size() + 1, block->text.size() - step.size() - 2), ',');
  if (parameters.size() != arguments.size()) {
    return Fail(Cat(step, " takes ", parameters.size(), " arguments"));
  }
  RunWith(parameters, arguments, block->body);
}

void Interpreter::RunWith(std::span<const std::string_view> variables, std::span<const Fact> facts,
                          std::span<const SourceLine> lines) {
  std::vector<decltype(variables_)::node_type> hidden;
  for (size_t i = 0; i < variables.size(); ++i) {
    hidden.push_back(variables_.extract(std::string(variables[i])));
    Set(variables[i], facts[i]);
  }
  Run(lines);
  for (size_t i = 0; i < variables.size(); ++i) {
    variables_.erase(std::string(variables[i]));
    variables_.insert(std::move(hidden[i]));
  }
}

const Fact* Interpreter::Find(std::string_view variable) const {
  const auto found = variables_.find(variable);
  return found == variables_.end() ? nullptr : &found->second;
}

void Interpreter::Set(std::string_view variable, Fact fact) {
  variables_.insert_or_assign(std::string(variable), std::move(fact));
}

void Interpreter::Refuse(const Status& status) {
  if (status_.ok()) status_ = status;
}

void Interpreter::Fail(std::string_view message) {
  Refuse(line_ == nullptr ? Internal(message)
                          : Internal(line_->file, ":", line_->number, ": ", message));
}

StatusOr<std::vector<std::string>> PartsOfBlock(const SourceLine& block) {
  std::vector<std::string> parts;
  bool listed = false;
  for (const SourceLine* line = block.body.data(); line != block.next(); line = line->next()) {
    if (line->keyword == "widen") parts.emplace_back("Cast");
    if (line->keyword != "parts") continue;
    listed = true;
    for (const std::string_view row : Split(line->text, '\n')) {
      for (const std::string_view part : Split(row, ' ')) parts.emplace_back(part);
    }
  }
  if (!listed) TN_RETURN_IF_ERROR(AppendCalledOps(block, parts));
  return parts;
}

}  // namespace tenon::core
