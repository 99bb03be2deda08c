#include "lib/ops/eval/formula.hpp"

#include <set>

#include "lib/core/config.hpp"
#include "lib/expr/emit.hpp"

namespace gpukit {

void Formula::declare(Options& options) {
  options.choice("--emit", emit_, Choices<Emit>{{"cuda", Emit::kCuda}, {"ptx", Emit::kPtx}},
                 "Print the code for these inputs, and run nothing. It needs no GPU; the PTX is for sm_90.");
}

// A file without a name is x, and so is the previous result unless it is given one.
std::vector<std::string> Formula::take_words(std::vector<std::string> words, bool fed) {
  if (words.empty()) refuse("an expression is needed, as in: '2*a + sin(b)' a=x.npy b=y.npy");
  expression_.emplace(words[0]);
  words.erase(words.begin());
  const auto name_end = [](const std::string& word) {
    const size_t equals = word.find('=');
    return equals != std::string::npos && expr::is_name(word.substr(0, equals)) ? equals : std::string::npos;
  };
  const auto is_previous = [&](const std::string& word) { return word.substr(name_end(word) + 1) == kPrevious; };
  if (fed && std::ranges::none_of(words, is_previous)) words.emplace(words.begin(), kPrevious);

  std::set<std::string> taken;
  std::vector<std::string> files;
  for (const std::string& word : words) {
    const size_t equals = name_end(word);
    const std::string name = equals == std::string::npos ? "x" : word.substr(0, equals);
    const std::string value = word.substr(equals + 1);
    if (value.empty()) refuse("{0} is given nothing. Write {0}=FILE or {0}=NUMBER, without spaces.", name);
    if (!taken.insert(name).second) {
      refuse("{} is given two values{}. Write each as NAME=FILE, and put quotes round the expression.", name,
             name != "x" ? ""
             : fed       ? ": it is the previous result, and a file without a name"
                         : ": it is any file without a name");
    }
    if (const auto number = equals == std::string::npos ? std::nullopt : expr::to_number(value)) {
      numbers_.emplace_back(name, *number);
    } else {
      array_names_.push_back(name);
      files.push_back(value);
    }
  }
  return files;
}

expr::Scope Formula::scope_of(const Request& request) const {
  expr::Scope scope{.numbers = numbers_};
  for (size_t i = 0; i < array_names_.size(); ++i) {
    scope.arrays.emplace_back(array_names_[i], request.inputs[i]).second.nonzeros.reset();
  }
  scope.domain = expr::domain_of(scope);
  return scope;
}

std::string Formula::listing_of(const expr::Program& program) const {
  if (emit_ != Emit::kPtx) return emit_ ? expr::emit(program) : "";
  if constexpr (kWithCuda) return ptx_of(program);
  fail(ErrorKind::kNoGpu, "PTX comes from NVRTC, but this gpukit was built without CUDA. --emit cuda works.");
}

}  // namespace gpukit
