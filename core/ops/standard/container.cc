// Ops on sequences, optionals and strings.
#include <algorithm>

#include "core/base/limits.h"
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

Status InferScalar(InferContext& c) {
  c.SetDims(0, {});
  return Ok();
}

Status InferSequenceEmpty(InferContext& c) {
  c.SetDType(0, c.Int("dtype", TN_F32));
  c.SetType(0, TypeSpec::Sequence(c.outputs()[0]));
  return Ok();
}

Status InferSequenceConstruct(InferContext& c) {
  TypeSpec element = c.type(0);
  for (size_t i = 1; i < c.operands().size(); ++i) {
    TN_ASSIGN_OR_RETURN(element, TypeSpec::Common(element, c.type(i)));
  }
  c.SetType(0, TypeSpec::Sequence(element));
  return Ok();
}

Status InferSequenceInsert(InferContext& c) {
  TN_ASSIGN_OR_RETURN(TypeSpec element, TypeSpec::Common(c.type(0).element(), c.type(1)));
  c.SetType(0, TypeSpec::Sequence(std::move(element)));
  return c.CheckOneElement(2);
}

Status InferSequenceErase(InferContext& c) {
  c.SetType(0, c.type(0));
  return c.CheckOneElement(1);
}

Status InferSequenceAt(InferContext& c) {
  c.SetType(0, c.type(0).element());
  return c.CheckOneElement(1);
}

Status InferSplitToSequence(InferContext& c) {
  TN_REQUIRE(!c.has(1) || c.rank(1) <= 1, c.Show(1), " must have rank 0 or 1");
  if (c.ranked(0)) {
    TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0)));
    Dims dims = c.dims(0);
    dims[axis] = c.has(1) ? kUnknown : 1;
    if (!c.has(1) && c.Int("keepdims") == 0) dims.erase(dims.begin() + axis);
    c.SetDims(0, dims);
  }
  c.SetType(0, TypeSpec::Sequence(c.outputs()[0]));
  return Ok();
}

Status InferConcatFromSequence(InferContext& c) {
  const int64_t added = c.Int("new_axis");
  TN_REQUIRE(added == 0 || added == 1, "new_axis must be 0 or 1");
  const TypeSpec& element = c.type(0).element();
  if (!element.has_rank()) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis,
                      ResolveAxis(c.Int("axis"), element.rank() + static_cast<int>(added)));
  Dims dims = element.dims();
  if (added == 1) dims.insert(dims.begin() + axis, 0);
  dims[axis] = kUnknown;
  c.SetDims(0, dims);
  return Ok();
}

Status InferOptional(InferContext& c) {
  TN_REQUIRE(c.has(0) || c.attributes().Has("type"), "it needs an input or the attribute type");
  TN_ASSIGN_OR_RETURN(TypeSpec element,
                      c.has(0) ? StatusOr<TypeSpec>(c.type(0)) : TypeSpec::Parse(c.String("type")));
  TN_REQUIRE(element.is_tensor() || element.kind() == TypeSpec::kSequence,
             "an optional cannot hold ", element.ToString());
  c.SetType(0, TypeSpec::Optional(std::move(element)));
  return Ok();
}

Status InferOptionalGetElement(InferContext& c) {
  c.SetType(0, c.type(0).kind() == TypeSpec::kOptional ? c.type(0).element() : c.type(0));
  return Ok();
}

Status InferStringSplit(InferContext& c) {
  if (!c.ranked(0)) return Ok();
  Dims dims = c.dims(0);
  c.SetDims(1, dims);
  dims.push_back(kUnknown);
  c.SetDims(0, dims);
  return Ok();
}

// The input is one row of words or several, and the output has `columns` in each.
Status InferRows(InferContext& c, int64_t columns) {
  if (!c.ranked(0)) return Ok();
  TN_REQUIRE(c.rank(0) == 1 || c.rank(0) == 2, c.Show(0), " must have rank 1 or 2");
  Dims dims = c.dims(0);
  dims.back() = columns;
  c.SetDims(0, dims);
  return Ok();
}

Status InferStringNormalizer(InferContext& c) {
  if (c.rank(0) == 2) TN_RETURN_IF_ERROR(c.Match(0, {1, kUnknown}));
  return InferRows(c, kUnknown);
}

Status InferTfIdf(InferContext& c) {
  const AttributeView attributes = c.attributes();
  const int64_t longest = c.Int("max_gram_length");
  TN_REQUIRE(c.Int("min_gram_length") > 0 && c.Int("min_gram_length") <= longest &&
                 longest <= kMaxElements,
             "min_gram_length and max_gram_length must be positive, and in that order");
  TN_REQUIRE(c.Int("max_skip_count") >= 0 && c.Int("max_skip_count") <= kMaxElements,
             "max_skip_count is out of range");
  const auto pool =
      static_cast<int64_t>(c.dtype(0) == TN_STRING ? attributes.Strings("pool_strings").size()
                                                   : attributes.Ints("pool_int64s").size());
  const DimSpan starts = attributes.Ints("ngram_counts");
  int64_t grams = 0;
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t end = i + 1 < starts.size() ? starts[i + 1] : pool;
    const auto length = static_cast<int64_t>(i + 1);
    TN_REQUIRE(starts[i] >= 0 && starts[i] <= end && end <= pool && (end - starts[i]) % length == 0,
               "ngram_counts does not divide the pool of ", pool, " into n-grams");
    grams += (end - starts[i]) / length;
  }
  const DimSpan indexes = attributes.Ints("ngram_indexes");
  TN_REQUIRE(grams > 0 && indexes.size() == grams, "ngram_indexes has ", indexes.size(),
             " numbers for ", grams, " n-grams");
  const size_t weights = attributes.Floats("weights").size();
  TN_REQUIRE(weights == 0 || weights == grams, "weights has ", weights, " numbers for ", grams,
             " n-grams");
  TN_REQUIRE(AllKnown(indexes), "ngram_indexes holds a negative number");
  return InferRows(c, AddDims(*std::max_element(indexes.begin(), indexes.end()), 1));
}

constexpr OpRow kOps[] = {
    {"SequenceEmpty", "<int dtype?>() => (sequence plain-bf16 y)", "A sequence with no tensors.",
     InferSequenceEmpty},
    {"SequenceConstruct", "(plain-bf16 xs...) => (sequence plain-bf16 y)",
     "A sequence of the inputs.", InferSequenceConstruct},
    {"SequenceInsert",
     "(sequence plain-bf16 items, plain-bf16 x, index position?) => (sequence plain-bf16 y)",
     "Inserts a tensor, by default at the end.", InferSequenceInsert},
    {"SequenceErase", "(sequence plain-bf16 items, index position?) => (sequence plain-bf16 y)",
     "Removes a tensor, by default the last.", InferSequenceErase},
    {"SequenceAt", "(sequence plain-bf16 items, index position) => (plain-bf16 y)",
     "The tensor at a position.", InferSequenceAt, kDataDependent},
    {"SequenceLength", "(sequence plain-bf16 items) => (i64 y)", "The number of tensors.",
     InferScalar},
    {"SplitToSequence",
     "<int axis = 0, int keepdims = 1>(plain x, index split?) => (sequence plain y)",
     "Cuts into a sequence of parts along an axis.", InferSplitToSequence},
    {"ConcatFromSequence",
     "<int axis, int new_axis = 0>(sequence plain-bf16 items) => (plain-bf16 y)",
     "Joins or stacks the tensors of a sequence.", InferConcatFromSequence, kDataDependent},

    {"Optional", "<string type?>(data plain-bf16 x?) => (optional plain-bf16 y*)",
     "An optional that holds x or, without it, nothing of a type.", InferOptional},
    {"OptionalHasElement", "(value plain-bf16 x?) => (bool y)", "Whether there is a value.",
     InferScalar},
    {"OptionalGetElement", "(value plain-bf16 x) => (data plain-bf16 y)",
     "The value that an optional holds.", InferOptionalGetElement, kDataDependent},
    {"Optional", "<string type?>(data any|f6 x?) => (optional any|f6 y*)",
     "An optional that holds x or, without it, nothing of a type.", InferOptional, 0, 2},
    {"OptionalHasElement", "(value any|f6 x?) => (bool y)", "Whether there is a value.",
     InferScalar, 0, 2},
    {"OptionalGetElement", "(value any|f6 x) => (data any|f6 y)",
     "The value that an optional holds.", InferOptionalGetElement, kDataDependent, 2},

    {"StringConcat", "(string a, string b) => (string y)", "a followed by b.", InferBroadcast},
    {"StringSplit", "<string delimiter?, int maxsplit?>(string x) => (string y, i64 counts)",
     "Cuts each string at a delimiter.", InferStringSplit, kDataDependent},
    {"StringNormalizer",
     R"(<string case_change_action = "NONE"|"LOWER"|"UPPER", int is_case_sensitive = 0,
         string locale?, strings stopwords?>(string x) => (string y))",
     "Removes stop words and changes case.", InferStringNormalizer, kDataDependent},
    {"RegexFullMatch", "<string pattern?>(string x) => (bool y)",
     "Whether each whole string matches a pattern.", InferSameShape},
    {"TfIdfVectorizer",
     R"(<int max_gram_length, int max_skip_count, int min_gram_length,
         string mode: "TF"|"IDF"|"TFIDF", ints ngram_counts, ints ngram_indexes,
         ints pool_int64s?, strings pool_strings?, floats weights?>(index|string x) => (f32 y))",
     "Counts or weighs the n-grams of a pool in each row.", InferTfIdf},
};

}  // namespace

std::span<const OpRow> ContainerOps() { return kOps; }

}  // namespace tenon::core
