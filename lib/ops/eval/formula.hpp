// What eval and select share: an expression, and the words that give its names their values.
#pragma once

#include "lib/expr/typing.hpp"
#include "lib/ops/eval/evaluation.hpp"

namespace gpukit {

class Formula : public Operation {
 public:
  void declare(Options& options) override;
  Binding bind(std::vector<std::string> words, const Surroundings& around) override;
  void resolve(const Loader& load) override { store_->cache_folder = load.cache_folder; }

  [[nodiscard]] const expr::Expression& expression() const { return *expression_; }
  [[nodiscard]] KernelStore& store() const { return *store_; }

 protected:
  [[nodiscard]] expr::Scope scope_of(const Request& request) const;
  [[nodiscard]] std::string listing_of(const expr::Program& program) const;

 private:
  enum class Emit : std::uint8_t { kCuda, kPtx };

  std::optional<expr::Expression> expression_;
  std::vector<std::string> array_names_;
  std::vector<std::pair<std::string, expr::Number>> numbers_;
  std::optional<Emit> emit_;
  std::unique_ptr<KernelStore> store_ = std::make_unique<KernelStore>();
};

}  // namespace gpukit
