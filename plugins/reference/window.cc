#include "plugins/reference/window.h"

#include <algorithm>
#include <string_view>

namespace tenon::reference {

Window::Window(AttributeView attributes, Dims image, Dims positions, Dims kernel)
    : axes_(image.size()), count_(ElementCount(positions)), size_(ElementCount(kernel)) {
  const auto entry = [&](std::string_view name, size_t index, int64_t otherwise) {
    const Dims list = attributes.Ints(name);
    return index < list.size() ? list[index] : otherwise;
  };
  const std::string_view auto_pad = attributes.String("auto_pad", "NOTSET");
  for (size_t i = 0; i < axes_.size(); ++i) {
    SpatialAxis& axis = axes_[i];
    axis = {image[i], positions[i], kernel[i], entry("strides", i, 1), entry("dilations", i, 1)};
    if (auto_pad.starts_with("SAME") || !attributes.Ints("output_shape").empty()) {
      const int64_t reach = (axis.positions - 1) * axis.stride + (axis.kernel - 1) * axis.dilation +
                            1 + entry("output_padding", i, 0);
      const int64_t total = std::max<int64_t>(reach - axis.image, 0);
      axis.before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
      axis.after = total - axis.before;
    } else if (auto_pad != "VALID") {
      axis.before = entry("pads", i, 0);
      axis.after = entry("pads", axes_.size() + i, 0);
    }
  }
}

Window Window::Fitting(AttributeView attributes, Dims image, Dims kernel) {
  Ints positions(image.size(), 1);
  const Window once(attributes, image, positions, kernel);
  for (size_t i = 0; i < positions.size(); ++i) {
    const SpatialAxis& axis = once.axes_[i];
    const int64_t room = axis.image + axis.after - 1 - axis.Coordinate(0, axis.kernel - 1);
    positions[i] = room < 0 ? 0 : room / axis.stride + 1;
  }
  return {attributes, image, positions, kernel};
}

int64_t Window::Offset(int64_t position, int64_t tap) const noexcept {
  int64_t offset = 0;
  int64_t stride = 1;
  bool inside = true;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
    const int64_t coordinate = axis->Coordinate(position, tap);
    if (coordinate >= axis->image + axis->after) return kPastPadding;
    inside = inside && coordinate >= 0 && coordinate < axis->image;
    if (inside) {
      offset += coordinate * stride;
      stride *= axis->image;
    }
    position /= axis->positions;
    tap /= axis->kernel;
  }
  return inside ? offset : kPadding;
}

Ints Window::Place(int64_t position, int64_t tap) const {
  Ints place(axes_.size());
  for (size_t i = axes_.size(); i-- > 0;) {
    place[i] = axes_[i].Coordinate(position, tap);
    position /= axes_[i].positions;
    tap /= axes_[i].kernel;
  }
  return place;
}

}  // namespace tenon::reference
