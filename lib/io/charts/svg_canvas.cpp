// pugixml writes the document, so a user's text can never become markup.
#include <png.h>

#include <pugixml.hpp>
#include <sstream>

#include "lib/core/error.hpp"
#include "lib/io/charts/canvas.hpp"

namespace gpukit::io {
namespace {

std::string in_base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    unsigned group = 0;
    for (size_t i = at; i < at + 3; ++i)
      group = group << 8 | (i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0);
    for (size_t i = 0; i < 4; ++i) text += at + i <= bytes.size() ? kDigits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

class SvgCanvas final : public Canvas {
 public:
  explicit SvgCanvas(pugi::xml_node page) : page_(page) {}

  void fill(const PageArea& area, unsigned colour) override {
    add_area("rect", area).append_attribute("fill") = name_of(colour).c_str();
  }

  void stroke(std::span<const PlotPoint> points, unsigned colour, double width) override {
    pugi::xml_node group = add(
        page_, "g", {{"fill", name_of(colour)}, {"stroke", name_of(colour)}, {"stroke-width", fmt::to_string(width)}});
    for (auto first = points.begin(); first != points.end();) {
      const auto end = std::find_if(first, points.end(), std::mem_fn(&PlotPoint::is_gap));
      std::string list;
      for (const PlotPoint& point : std::span(first, end)) list += fmt::format("{:.2f},{:.2f} ", point.x, point.y);
      if (end - first > 1) add(group, "polyline", {{"fill", "none"}, {"points", list}});
      if (end - first == 1)
        add(group, "circle",
            {{"cx", fmt::format("{:.2f}", first->x)}, {"cy", fmt::format("{:.2f}", first->y)}, {"r", "0.1"}});
      first = end == points.end() ? end : end + 1;
    }
  }

  void write(const Label& label) override {
    const std::string turn = fmt::format("rotate(-90 {} {})", label.x, label.y);
    pugi::xml_node text = add(page_, "text",
                              {{"x", fmt::to_string(label.x)},
                               {"y", fmt::to_string(label.y + kHalfDigit)},
                               {"text-anchor", label.anchor == 0   ? "start"
                                               : label.anchor == 1 ? "end"
                                                                   : "middle"}});
    if (label.upwards) text.append_attribute("transform") = turn.c_str();
    text.text() = pugi::as_utf8(letters_in(label.text)).c_str();
  }

  void paste(const PageArea& area, const Array& colours) override {
    png_image image{.version = PNG_IMAGE_VERSION,
                    .width = static_cast<png_uint_32>(area.width),
                    .height = static_cast<png_uint_32>(area.height),
                    .format = PNG_FORMAT_RGB};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    std::string bytes(size, '\0');
    if (png_image_write_to_memory(&image, bytes.data(), &size, 0, colours.data(), 0, nullptr) == 0)
      fail(ErrorKind::kMemory, "the chart's image could not be compressed: {}.", image.message);
    add_area("image", area).append_attribute("xlink:href") =
        ("data:image/png;base64," + in_base64({bytes.data(), size})).c_str();
  }

  static pugi::xml_node add(pugi::xml_node parent, const char* tag,
                            std::initializer_list<std::pair<const char*, std::string>> attributes) {
    pugi::xml_node node = parent.append_child(tag);
    for (const auto& [name, value] : attributes) node.append_attribute(name) = value.c_str();
    return node;
  }

 private:
  static std::string name_of(unsigned colour) { return fmt::format("#{:06x}", colour); }

  pugi::xml_node add_area(const char* tag, const PageArea& area) {
    return add(page_, tag,
               {{"x", fmt::to_string(area.left)},
                {"y", fmt::to_string(area.top)},
                {"width", fmt::to_string(area.width)},
                {"height", fmt::to_string(area.height)}});
  }

  pugi::xml_node page_;
};

}  // namespace

std::string draw_svg(std::span<const Drawing> pages) {
  const Index height = kPageHeight * std::ssize(pages);
  pugi::xml_document document;
  const pugi::xml_node root = SvgCanvas::add(document, "svg",
                                             {{"xmlns", "http://www.w3.org/2000/svg"},
                                              {"xmlns:xlink", "http://www.w3.org/1999/xlink"},
                                              {"width", fmt::to_string(kPageWidth)},
                                              {"height", fmt::to_string(height)},
                                              {"viewBox", fmt::format("0 0 {} {}", kPageWidth, height)},
                                              {"font-family", "DejaVu Sans, sans-serif"},
                                              {"font-size", fmt::to_string(kLetterSize)},
                                              {"stroke-linecap", "round"},
                                              {"stroke-linejoin", "round"}});
  for (Index top = 0; const Drawing& draw : pages) {
    SvgCanvas canvas(SvgCanvas::add(root, "g", {{"transform", fmt::format("translate(0 {})", top)}}));
    canvas.fill({0, 0, kPageWidth, kPageHeight}, 0xffffff);
    draw(canvas);
    top += kPageHeight;
  }
  std::ostringstream text;
  document.save(text, "");
  return text.str();
}

}  // namespace gpukit::io
