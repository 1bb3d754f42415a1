// Grids for sampling images, and cropping or padding about the centre.
#include "ops/composite/families.h"

namespace ferry::ops::composite {
namespace {

// Where the cells of one side lie, between -1 and 1.
Value cell_centers(Expansion& e, int64_t size, bool aligns_corners, DType type) {
  const auto cells = static_cast<double>(size);
  const double step = aligns_corners ? (size > 1 ? 2 / (cells - 1) : 0) : 2 / cells;
  return e.plus(e.scaled(e.counting(size, type), step), e.real(aligns_corners ? -1 : step / 2 - 1));
}

Values expand_affine_grid(const Call& call, Expansion& e) {
  call.require_float(0);
  const Shape& matrices = e.shape_of(0, 3);
  const Ints size = call.list("", 1).value_or(Ints{});
  const auto axes = static_cast<int64_t>(size.size()) - 2;
  if ((axes != 2 && axes != 3) || matrices != Shape{size[0], axes, axes + 1}) {
    misfit({"Matrices of shape ", format_shape(matrices), " do not suit images of shape ",
            format_shape(size), "."});
  }
  const Shape image(size.begin() + 2, size.end());
  const int64_t cells = element_count(image);
  const DType type = call.inputs[0].dtype() == DType::f64 ? DType::f64 : DType::f32;
  // Each cell has a column: its coordinates from the last axis to the first, and then 1.
  Values rows;
  for (int64_t axis = axes; axis-- > 0;) {
    Shape along(axes - axis, 1);
    along[0] = image[axis];
    const Value centers =
        cell_centers(e, image[axis], call.node.integer("align_corners", 0) != 0, type);
    rows.push_back(
        e.shaped(e.step("Expand", {e.shaped(centers, along), e.integers(image)}), {1, cells}));
  }
  const Value points = e.padded(e.concat(rows, 0), 0, 0, 1, e.number(1, type));
  Shape shape = image;
  shape.insert(shape.begin(), size[0]);
  shape.push_back(axes);
  return {e.shaped(e.transpose(e.step("MatMul", {e.operand(0), points}), {0, 2, 1}), shape)};
}

// The odd cell is cropped, or added, at the end.
Values expand_center_crop(const Call& call, Expansion& e) {
  const Ints sizes = call.list("", 1).value_or(Ints{});
  const Ints axes = call.node.integers("axes", first_axes(call.shape(0).size()));
  if (sizes.size() != axes.size()) misfit({"It needs a size for each of ", axes.size(), " axes."});
  axis_mask(axes, call.inputs[0].rank());
  element_count(sizes);
  Value y = e.operand(0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t more = sizes[i] - call.shape(0)[resolve_axis(axes[i], call.inputs[0].rank())];
    y = more < 0 ? e.slice(y, axes[i], -more / 2, -more / 2 + sizes[i])
                 : e.padded(y, axes[i], more / 2, more - more / 2);
  }
  return {y};
}

}  // namespace

void declare_geometry(Table& table) {
  table.push_back(expanded("AffineGrid", 20, {2, 2}, "align_corners", expand_affine_grid));
  table.push_back(expanded("CenterCropPad", 18, {2, 2}, "axes", expand_center_crop));
}

}  // namespace ferry::ops::composite
