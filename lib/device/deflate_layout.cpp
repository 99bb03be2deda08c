#include "lib/device/deflate_layout.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace gpukit {
namespace {

// Huffman's code lengths, for two or more symbols that occur. While the tree is too deep, the rarest symbols are made
// less rare, which costs a fraction of a percent.
std::vector<unsigned> code_lengths(const std::vector<unsigned>& counts, unsigned longest) {
  std::vector<size_t> order;
  for (size_t symbol = 0; symbol < counts.size(); ++symbol) {
    if (counts[symbol] > 0) order.push_back(symbol);
  }
  std::ranges::stable_sort(order, {}, [&](size_t symbol) { return counts[symbol]; });
  const size_t leaves = order.size();
  std::vector<unsigned> weights(2 * leaves - 1);
  std::vector<size_t> parents(weights.size());
  std::vector<unsigned> depths(weights.size());
  for (unsigned least = 1;; least *= 2) {
    for (size_t i = 0; i < leaves; ++i) weights[i] = std::max(counts[order[i]], least);
    // The leaves are sorted and the joints come out sorted, so the two lightest are at the fronts of those two lists.
    for (size_t made = leaves, leaf = 0, joint = leaves; made < weights.size(); ++made) {
      weights[made] = 0;
      for (int child = 0; child < 2; ++child) {
        const size_t taken = leaf < leaves && (joint == made || weights[leaf] <= weights[joint]) ? leaf++ : joint++;
        weights[made] += weights[taken];
        parents[taken] = made;
      }
    }
    for (size_t node = weights.size() - 1; node-- > 0;) depths[node] = depths[parents[node]] + 1;
    if (std::ranges::max(depths) <= longest) break;
  }
  std::vector<unsigned> lengths(counts.size());
  for (size_t i = 0; i < leaves; ++i) lengths[order[i]] = depths[i];
  return lengths;
}

// Deflate's canonical codes, in the form of BandCode.
std::vector<unsigned> codes_of(const std::vector<unsigned>& lengths) {
  std::vector<unsigned> codes(lengths.size());
  for (unsigned length = 1, next = 0; length < 16; ++length, next *= 2) {
    for (size_t symbol = 0; symbol < lengths.size(); ++symbol) {
      if (lengths[symbol] != length) continue;
      codes[symbol] = length << 16;
      for (unsigned bit = 0; bit < length; ++bit) codes[symbol] |= (next >> bit & 1U) << (length - 1 - bit);
      ++next;
    }
  }
  return codes;
}

}  // namespace

DeflateLayout::DeflateLayout(std::span<const BandCounts> counts, Index total) {
  put(0x0178, 16);
  unsigned long long sum = 1;
  auto weighted_sum = static_cast<unsigned long long>(total);
  for (const BandCounts& band : counts) {
    add_band(band, &band == &counts.back());
    sum += band.sum;
    weighted_sum += band.weighted_sum;
  }
  position_ = 8 * bytes();
  for (const unsigned long long half : {weighted_sum, sum})
    put(__builtin_bswap16(static_cast<std::uint16_t>(half % kAdlerModulus)), 16);
}

void DeflateLayout::put(unsigned value, unsigned bits) {
  framing_.push_back({position_, value & 0xffff});
  position_ += bits;
}

// A block of RFC 1951's type 2. Its header holds the code lengths, themselves coded, with runs of zeros shortened.
void DeflateLayout::add_band(const BandCounts& counts, bool last) {
  constexpr std::array<size_t, 19> kOrder{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
  constexpr unsigned kManyZeros = 18;  // 11 to 138 of them, by 7 extra bits
  std::vector<unsigned> symbols(std::begin(counts.symbols), std::end(counts.symbols));
  symbols[kEndOfBlock] = 1;
  std::vector<unsigned> lengths = code_lengths(symbols, 15);
  const std::vector<unsigned> codes = codes_of(lengths);
  lengths.insert(lengths.end(), {1, 1});  // two distances, since some decoders insist on a complete code

  std::vector<std::pair<unsigned, unsigned>> items;  // symbol and extra
  std::vector<unsigned> item_counts(kOrder.size());
  item_counts[0] = 1;  // so that there are two
  for (auto at = lengths.begin(); at != lengths.end();) {
    const auto zeros =
        static_cast<unsigned>(std::min<Index>(std::find_if(at, lengths.end(), std::identity()) - at, 138));
    items.emplace_back(zeros >= 11 ? kManyZeros : *at, zeros - 11);
    ++item_counts[items.back().first];
    at += zeros >= 11 ? zeros : 1;
  }
  const std::vector<unsigned> item_codes = codes_of(code_lengths(item_counts, 7));
  put(last ? 5 : 4, 3);
  put(kSymbols - 257, 5);
  put(2 - 1, 5);
  put(kOrder.size() - 4, 4);
  for (const size_t item : kOrder) put(item_codes[item] >> 16, 3);
  for (const auto& [item, extra] : items) {
    put(item_codes[item], item_codes[item] >> 16);
    if (item == kManyZeros) put(extra, 7);
  }

  BandCode& band = bands_.emplace_back(BandCode{position_});
  std::ranges::copy(codes, band.codes);
  for (int symbol = 0; symbol < kSymbols; ++symbol)
    position_ += Index{counts.symbols[symbol]} * (lengths[symbol] + extra_bits(symbol));
  put(codes[kEndOfBlock], lengths[kEndOfBlock]);
}

void DeflateLayout::complete(std::string& stream) const {
  for (const auto& [position, value] : framing_) {
    auto at = static_cast<size_t>(position / 8);
    for (unsigned bits = value << position % 8; bits != 0; bits >>= 8, ++at)
      stream[at] = static_cast<char>(stream[at] | bits);
  }
}

}  // namespace gpukit
