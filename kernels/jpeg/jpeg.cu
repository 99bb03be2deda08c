// A part of a scan, a block or a pixel a thread. The passes over parts are bound by the wait from one symbol to the
// next, so they leave the card room for other pictures.
#include "kernels/common/together.cuh"
#include "kernels/jpeg/decode.hpp"
#include "kernels/jpeg/encode.hpp"

namespace gpukit {

GPUKIT_SHARED_PASS(jpeg::GuessStates);
GPUKIT_SHARED_PASS(jpeg::CorrectStates);
GPUKIT_SHARED_PASS(jpeg::CountBlocks);
GPUKIT_SHARED_PASS(SumInGroups<jpeg::Progress>);
GPUKIT_SHARED_PASS(jpeg::PlaceInUnits);
GPUKIT_SHARED_PASS(jpeg::NoteBlockStarts);
GPUKIT_SHARED_PASS(jpeg::DecodeBlocks);
GPUKIT_SHARED_PASS(jpeg::JoinPlanes);

GPUKIT_SHARED_PASS(jpeg::TransformBlocks);
GPUKIT_SHARED_PASS(jpeg::MeasureBlocks);
GPUKIT_SHARED_PASS(SumInGroups<Index>);
GPUKIT_SHARED_PASS(jpeg::WriteBlocks);

}  // namespace gpukit
