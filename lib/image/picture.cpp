#include "lib/image/picture.hpp"

#include <algorithm>

namespace gpukit {

const Choices<Border>& border_choices() {
  static const Choices<Border> kChoices{{"reflect", Border::kReflect},
                                        {"mirror", Border::kMirror},
                                        {"nearest", Border::kNearest},
                                        {"wrap", Border::kWrap},
                                        {"constant", Border::kConstant}};
  return kChoices;
}

void require_samples(const Request& request, size_t index) {
  const Spec& input = request.inputs[index];
  if (is_complex(input.dtype))
    refuse(
        "{} holds complex numbers, but this command takes real ones. Make it real first, with eval 'abs(x)' or eval "
        "x.real.",
        request.names[index]);
  if (input.rank() == 0 || element_count(input.shape) == 0)
    refuse("{}, so there is nothing to work on.", request.describe_input(index));
}

void require_picture(const Request& request, size_t index) {
  require_samples(request, index);
  const Spec& input = request.inputs[index];
  if (!input.metadata.dims.empty() && !input.metadata.picture())
    refuse("{} is a stack, but this command takes one picture. Pick one first, as in: slice 0", request.names[index]);
  if (input.rank() < 2 || input.rank() > 3)
    refuse("{}, but this command takes H x W or H x W x channels.", request.describe_input(index));
  require_rows_first(request, index);
}

void require_rows_first(const Request& request, size_t index) {
  const Spec& input = request.inputs[index];
  if (!input.metadata.dims.empty() || input.rank() < 3 || (input.rank() == 3 && input.shape[2] <= 4)) return;
  refuse(
      "{}, which may be a volume or a picture of many bands. Say which, with --dims ZYX or --dims YXC. convolve also "
      "takes --axes.",
      request.describe_input(index));
}

void require_short_sides(const Request& request) {
  if (std::ranges::max(request.inputs[0].shape) > kLongestSide)
    refuse("{}, but no axis may be longer than {}.", request.describe_input(0), kLongestSide);
}

void keep_meaning(const Spec& input, Spec& output) {
  output.metadata = input.metadata;
  if (output.rank() < 2 || output.shape[1] != input.shape[1]) output.metadata.columns.clear();
  output.metadata.rounds_to = input.metadata.rounds_to.value_or(input.dtype);
}

std::optional<DType> rounding_of(const Request& request) {
  const Spec& input = request.inputs[0];
  const bool mask = request.dtype.value_or(input.metadata.rounds_to.value_or(input.dtype)) == DType::kBool;
  return mask ? DType::kUint8 : request.wanted.rounded_to;
}

Spec sample_spec(const Spec& input, bool double_precision) {
  const bool native = !double_precision && (input.dtype == DType::kUint8 || input.dtype == DType::kUint16);
  return {native ? input.dtype : floating_type(false, double_precision), input.shape};
}

Spec faithful_sample_spec(const Request& request) {
  const auto is_wide = [](DType dtype) { return is_double(promote_to_floating(dtype, dtype)); };
  return sample_spec(request.inputs[0], is_wide(request.inputs[0].dtype) || (request.dtype && is_wide(*request.dtype)));
}

Stencil stencil_over(const Spec& samples) {
  const Shape& shape = samples.shape;
  return {.sample = samples.dtype,
          .height = shape[0],
          .width = shape[1],
          .channels = shape.size() == 3 ? shape[2] : 1,
          .out_height = shape[0],
          .out_width = shape[1]};
}

// A kernel's length on either side also holds every row that a reflection at the array's own edge reads.
std::pair<Index, Index> stretch_read(Index first, Index count, Index reach, Index size, Border border) {
  if (border == Border::kWrap) return {first - reach, count + 2 * reach};
  const Index begin = std::clamp<Index>(first - reach, 0, size - 1);
  return {begin, std::min(first + count + reach, size) - begin};
}

StencilTile tile_of(const Stencil& stencil, const Shape& input, const Box& output) {
  StencilTile band{stencil, Box::whole(input)};
  Stencil& s = band.stencil;
  std::tie(band.input.begin[0], s.height) = stretch_read(output.begin[0], output.extent[0], s.rows, input[0], s.border);
  band.input.extent[0] = s.height;
  s.out_height = output.extent[0];
  s.top += output.begin[0] - band.input.begin[0];
  return band;
}

}  // namespace gpukit
