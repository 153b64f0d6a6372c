// Ops on strings and tokens.
#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/pacer.h"
#include "plugins/reference/pattern.h"
#include "plugins/reference/unicode.h"

namespace tenon::reference {
namespace {

using Texts = Vector<std::string_view>;

Texts ToTexts(std::span<const tn_string> strings) {
  Texts texts(strings.size());
  std::transform(strings.begin(), strings.end(), texts.begin(), ToStringView);
  return texts;
}
Texts ReadTexts(Arg from) { return ToTexts(from.elements<const tn_string>()); }

void StringConcat(const Call& call) {
  const Arg y = call.output();
  const auto broadcast = [&](Arg x) {
    return Pick(ReadTexts(x), BroadcastOffsets(x.dims(), y.dims()));
  };
  const Texts a = broadcast(call.input(0));
  const Texts b = broadcast(call.input(1));
  for (size_t i = 0; i < a.size(); ++i) {
    y.data<tn_string>()[i] = call.MakeString(std::string(a[i]).append(b[i]));
  }
}

void RegexFullMatch(const Call& call) {
  const Pattern pattern(call.attributes().String("pattern"));
  Ints matches;
  Pacer pacer(call);
  for (const std::string_view text : ReadTexts(call.input(0))) {
    pacer.Count(std::ssize(text) * std::ssize(call.attributes().String("pattern")));
    matches.push_back(pattern.MatchesAll(text) ? 1 : 0);
  }
  Write(call.output(), matches);
}

// The bytes of the white space character that starts `text`, or 0. They are those of Python.
size_t SpaceAt(std::string_view text) {
  static constexpr std::string_view kAscii = " \t\n\v\f\r\x1c\x1d\x1e\x1f";
  static constexpr std::u32string_view kOthers = U"\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000";
  if (text.empty()) return 0;
  if (static_cast<unsigned char>(text[0]) < 0x80)
    return kAscii.find(text[0]) != kAscii.npos ? 1 : 0;
  const char32_t c = DecodeUtf8(text.substr(0, 3))[0];
  const bool is_space = (c >= 0x2000 && c <= 0x200a) || kOthers.find(c) != kOthers.npos;
  return !is_space ? 0 : c < 0x800 ? 2 : 3;
}

size_t FindSpace(std::string_view text) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (SpaceAt(text.substr(at)) > 0) return at;
  }
  return std::string_view::npos;
}

// As Python's str.split: without a delimiter any run of white space divides, and none is empty.
Texts SplitText(std::string_view text, std::string_view delimiter, int64_t most_splits) {
  Texts parts;
  while (true) {
    if (delimiter.empty()) {
      while (const size_t space = SpaceAt(text)) text.remove_prefix(space);
      if (text.empty()) return parts;
    }
    size_t end = delimiter.empty() ? FindSpace(text) : text.find(delimiter);
    if (std::ssize(parts) == most_splits) end = std::string_view::npos;
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + delimiter.size());
  }
}

void StringSplit(const Call& call) {
  const Arg x = call.input(0);
  std::vector<Texts> rows;
  Ints counts;
  int64_t width = 0;
  for (const std::string_view text : ReadTexts(x)) {
    rows.push_back(SplitText(text, call.attributes().String("delimiter"),
                             call.attributes().Int("maxsplit", -1)));
    counts.push_back(std::ssize(rows.back()));
    width = std::max(width, counts.back());
  }
  Ints dims = ToInts(x.dims());
  dims.push_back(width);
  auto* next = call.AllocateOutput(0, dims).data<tn_string>();
  for (Texts& row : rows) {
    row.resize(width);
    for (const std::string_view part : row) *next++ = {part.data(), part.size()};
  }
  if (call.output(1)) Write(call.AllocateOutput(1, x.dims()), counts);
}

std::string ChangeCase(std::string_view text, std::string_view action, std::string_view locale) {
  if (action == "NONE") return std::string(text);
  // The one-to-one mappings are the same in all languages but these, whose i keeps its dot.
  const std::string_view language = locale.substr(0, locale.find_first_of("_-.@"));
  const bool is_turkic = language == "tr" || language == "az";
  std::u32string characters = DecodeUtf8(text);
  for (char32_t& c : characters) {
    if (action == "UPPER") {
      c = is_turkic && c == U'i' ? U'\u0130' : ToUpper(c);
    } else {
      c = is_turkic && c == U'I' ? U'\u0131' : ToLower(c);
    }
  }
  return EncodeUtf8(characters);
}

void StringNormalizer(const Call& call) {
  const AttributeView attributes = call.attributes();
  const std::string_view fold = attributes.Int("is_case_sensitive") != 0 ? "NONE" : "LOWER";
  const std::string_view locale = attributes.String("locale");
  std::set<std::string> stopwords;
  for (const std::string_view word : ToTexts(attributes.Strings("stopwords"))) {
    stopwords.insert(ChangeCase(word, fold, locale));
  }
  std::vector<tn_string> kept;
  for (const std::string_view word : ReadTexts(call.input(0))) {
    if (stopwords.contains(ChangeCase(word, fold, locale))) continue;
    kept.push_back(
        call.MakeString(ChangeCase(word, attributes.String("case_change_action"), locale)));
  }
  if (kept.empty()) kept.emplace_back();
  Ints dims = ToInts(call.input(0).dims());
  dims.back() = std::ssize(kept);
  std::copy(kept.begin(), kept.end(), call.AllocateOutput(0, dims).data<tn_string>());
}

struct Tokens {
  Ints pool;
  Ints input;
};

// Strings are numbered, so that equal ones are equal tokens.
Tokens ReadTokens(const Call& call) {
  if (call.input(0).dtype() != TN_STRING) {
    return {ToInts(call.attributes().Ints("pool_int64s")), ReadInts(call.input(0))};
  }
  std::map<std::string_view, int64_t> numbers;
  const auto number = [&](const Texts& texts) {
    Ints tokens;
    for (const std::string_view text : texts) {
      tokens.push_back(numbers.emplace(text, std::ssize(numbers)).first->second);
    }
    return tokens;
  };
  return {number(ToTexts(call.attributes().Strings("pool_strings"))),
          number(ReadTexts(call.input(0)))};
}

// The place of each n-gram among those of the pool.
std::map<Ints, int64_t> ReadGrams(const Call& call, const Ints& pool) {
  const Dims starts = call.attributes().Ints("ngram_counts");
  std::map<Ints, int64_t> grams;
  int64_t next = 0;
  for (int64_t n = 1; n <= std::ssize(starts); ++n) {
    const int64_t end = n < std::ssize(starts) ? starts[n] : std::ssize(pool);
    for (int64_t first = starts[n - 1]; first < end; first += n) {
      grams[Pick(pool, Progression(n), first)] = next++;
    }
  }
  return grams;
}

void TfIdfVectorizer(const Call& call) {
  const AttributeView attributes = call.attributes();
  const Arg x = call.input(0);
  const Tokens tokens = ReadTokens(call);
  const std::map<Ints, int64_t> grams = ReadGrams(call, tokens.pool);
  const int64_t length = x.rank() > 0 ? x.dim(-1) : 1;
  const int64_t width = call.output().dim(-1);
  const int64_t shortest = attributes.Int("min_gram_length");
  const int64_t longest =
      std::min(attributes.Int("max_gram_length"), std::ssize(attributes.Ints("ngram_counts")));
  const int64_t most_skips = attributes.Int("max_skip_count");

  const Dims columns = attributes.Ints("ngram_indexes");
  const int64_t pooled = std::ssize(columns);
  Floats counts(call.output().count() / width * pooled);
  Pacer pacer(call);
  for (int64_t first = 0; first < std::ssize(tokens.input); ++first) {
    const int64_t room = length - 1 - first % length;
    for (int64_t n = shortest; n <= longest; ++n) {
      const int64_t skips = n == 1 ? 0 : std::min(most_skips, room / (n - 1) - 1);
      for (int64_t skip = 0; skip <= skips; ++skip) {
        pacer.Count(n);
        const auto gram = grams.find(Pick(tokens.input, Progression(n, skip + 1), first));
        if (gram != grams.end()) ++counts[first / length * pooled + gram->second];
      }
    }
  }
  const std::string_view mode = attributes.String("mode");
  const auto weights = attributes.Floats("weights");
  Floats y(call.output().count());
  for (int64_t i = 0; i < std::ssize(counts); ++i) {
    const double weight = mode == "TF" || weights.empty() ? 1 : weights[i % pooled];
    y[i / pooled * width + columns[i % pooled]] +=
        weight * (mode == "IDF" ? std::min(counts[i], 1.0) : counts[i]);
  }
  Write(call.output(), y);
}

constexpr DTypeSet kString = DTypes(TN_STRING);

constexpr Kernel kKernels[] = {
    {"RegexFullMatch", kString, RegexFullMatch},
    {"StringConcat", kString, StringConcat},
    {"StringNormalizer", kString, StringNormalizer},
    {"StringSplit", kString, StringSplit},
    {"TfIdfVectorizer", kString | DTypes(TN_I32, TN_I64), TfIdfVectorizer},
};

}  // namespace

Family TextKernels() { return kKernels; }

}  // namespace tenon::reference
