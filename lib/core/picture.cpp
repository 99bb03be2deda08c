#include "lib/core/picture.hpp"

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

void require_picture(const Request& request, size_t lowest_rank) {
  const Spec& input = request.inputs[0];
  if (is_complex(input.dtype)) {
    refuse("{} holds complex numbers, but this command takes real ones.", request.names[0]);
  }
  if (input.rank() < lowest_rank || input.rank() > 3) {
    refuse("{}, but this command takes {}H x W or H x W x channels.", request.describe_input(0),
           lowest_rank == 1 ? "a signal, " : "");
  }
  if (element_count(input.shape) == 0) refuse("{}, so there is nothing to work on.", request.describe_input(0));
}

Spec sample_spec(const Spec& input, bool double_precision) {
  const bool native = !double_precision && (input.dtype == DType::kUint8 || input.dtype == DType::kUint16);
  return {native ? input.dtype : floating_type(false, double_precision), input.shape};
}

Stencil stencil_over(const Spec& samples) {
  const Shape& shape = samples.shape;
  const Index height = shape.size() == 1 ? 1 : shape[0];
  const Index width = shape.size() == 1 ? shape[0] : shape[1];
  return {.sample = samples.dtype,
          .height = height,
          .width = width,
          .channels = shape.size() == 3 ? shape[2] : 1,
          .out_height = height,
          .out_width = width};
}

Band band_of(const Stencil& stencil, const Shape& input, const Box& output) {
  Band band{stencil, Box::whole(input)};
  const bool signal = input.size() == 1;
  Stencil& s = band.stencil;
  Index& offset = signal ? s.left : s.top;
  const Index reach = signal ? s.columns : s.rows;
  // A kernel's length on either side also holds every row that a reflection at the array's own edge reads.
  Index begin = output.begin[0] - reach;
  Index end = output.begin[0] + output.extent[0] + reach;
  if (s.border != Border::kWrap) {
    begin = std::clamp<Index>(begin, 0, input[0] - 1);
    end = std::min(end, input[0]);
  }
  band.input.begin[0] = begin;
  band.input.extent[0] = (signal ? s.width : s.height) = end - begin;
  (signal ? s.out_width : s.out_height) = output.extent[0];
  offset += output.begin[0] - begin;
  return band;
}

}  // namespace gpukit
