// The operand `[handle, {coordinates}]` of the instructions on textures and surfaces.
#pragma once

#include "replayer/simulator/instructions/decoder.h"
#include "replayer/simulator/machine/images.h"

namespace rewarp::cpu {

Geometry takeGeometry(Decoder& decoder);
// Not counting the layer.
unsigned axesOf(Geometry geometry);

Operand bindHandle(Decoder& decoder, const Term& address);
// Adds three operands: the leading `axes` of the elements, and then zeros.
void bindAxes(Decoder& decoder, std::span<const Term> elements, unsigned axes, Type type, std::vector<Operand>& into);
// Five operands: the handle, the layer, and x, y and z. What the geometry lacks is 0.
std::vector<Operand> bindImagePlace(Decoder& decoder, const Term& address, Geometry geometry, Type type);

// Of the handle that is operand 0. They throw Fault if there is none.
const Texture& textureIn(Warp& warp, const Instruction& instruction, unsigned lane);
const Image& surfaceIn(Warp& warp, const Instruction& instruction, unsigned lane);

}  // namespace rewarp::cpu
