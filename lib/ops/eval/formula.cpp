#include "lib/ops/eval/formula.hpp"

#include <set>

#include "lib/core/config.hpp"
#include "lib/expr/emit.hpp"
#include "lib/expr/names.hpp"
#include "lib/primitives/agreement.hpp"

namespace gpukit {

void Formula::declare(Options& options) {
  options.choice("--emit", emit_, Choices<Emit>{{"cuda", Emit::kCuda}, {"ptx", Emit::kPtx}},
                 "Print the code for these inputs, and run nothing. It needs no GPU; the PTX is for sm_90.");
}

// A file without a name is x, and so is the previous result unless it is given one.
Binding Formula::bind(std::vector<std::string> words, const Surroundings& around) {
  const bool fed = around.previous == Surroundings::Previous::kPassed;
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
  // A name that no word binds may be an earlier result's. f.u is one name, if there is such a result.
  const std::vector<std::string> used = expr::names_in(*expression_);
  for (size_t i = 0; i < used.size(); ++i) {
    const std::string& name = used[i];
    const bool known = std::ranges::count(around.names, name) > 0 &&
                       !taken.contains(name.substr(0, name.find('.') == std::string::npos ? 0 : name.find('.')));
    const bool previous = !known && name == "x" && around.previous == Surroundings::Previous::kOffered;
    if (known && name.find('.') != std::string::npos) ++i;
    if ((!known && !previous) || std::ranges::count(array_names_, name) > 0 || taken.contains(name)) continue;
    array_names_.push_back(name);
    files.emplace_back(previous ? kPrevious : name);
  }
  return {.inputs = files, .directions = {.emits_code = emit_.has_value()}};
}

expr::Scope Formula::scope_of(const Request& request) const {
  require_common_units(request);
  require_common_rows(request);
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
