// Moves elements of any dtype, packed ones and strings too, without looking at them.
#ifndef TENON_PLUGINS_REFERENCE_COPYING_H_
#define TENON_PLUGINS_REFERENCE_COPYING_H_

#include <cstdint>
#include <vector>

#include "plugins/reference/values.h"

namespace tenon::reference {

// In place of an offset: the element comes from no input.
inline constexpr int64_t kFill = -1;

// `from` holds elements of `to`'s dtype.
void CopyElements(const void* from, int64_t source, Arg to, int64_t target, int64_t count = 1);
inline void CopyAll(Arg from, Arg to) { CopyElements(from.data(), 0, to, 0, to.count()); }

// Element i of `to` is that of `from` at `offsets[i]`, or zero for kFill.
void CopyByOffsets(Arg from, const Ints& offsets, Arg to);

// Sees `to` as a tensor with one axis for each list. Its element (i, j, ...) is that of `from` at
// `axes[0][i] + axes[1][j] + ...`. If a term is kFill it is `*fill`, or zero if that is null.
void CopyByAxes(Arg from, const std::vector<Ints>& axes, Arg to, const void* fill = nullptr);

// As CopyByAxes, given for each axis of `from` the coordinates to take, or kFill.
void CopyByCoordinates(Arg from, std::vector<Ints> coordinates, Arg to, const void* fill = nullptr);
// The coordinates that take all of `from`.
std::vector<Ints> AllCoordinates(Arg from);

// Takes these coordinates of one axis, and all of the others.
void Take(Arg from, int64_t axis, const Ints& coordinates, Arg to);

// Joins the parts along `axis` of `to`, which they have too unless they are stacked.
void Concatenate(const std::vector<Arg>& parts, int64_t axis, Arg to);

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_COPYING_H_
