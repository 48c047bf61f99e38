#include "replayer/simulator/machine/images.h"

#include <cuda.h>

#include "tests/replayer/simulator/ptx.h"

namespace rewarp::cpu {
namespace {

// A trace may say anything of its arrays and textures.
class CpuImages : public testing::Test {
 protected:
  std::string errorOf(const std::function<void(Operation::Builder)>& describe) try {
    Draft<Operation> op;
    describe(op.root());
    images_.apply(op.reader());
    return "";
  } catch (const Error& error) {
    return error.what();
  }

  std::string create(const CUDA_ARRAY3D_DESCRIPTOR& shape, std::uint32_t parent = 0) {
    return errorOf([&](Operation::Builder op) {
      auto array = op.initArrayCreate();
      array.setId(parent + 1);
      setDim3(array.initSize(), shape.Width, shape.Height, shape.Depth);
      array.setFormat(shape.Format);
      array.setChannels(shape.NumChannels);
      array.setFlags(shape.Flags);
      array.setParent(parent);
      array.setLevel(parent);
    });
  }

  std::string createTexture(std::uint32_t array, const CUDA_RESOURCE_VIEW_DESC& view = {}) {
    return errorOf([&](Operation::Builder op) {
      op.initTextureCreate().setArray(array);
      op.getTextureCreate().setId(++textures_);
      op.getTextureCreate().setView(asData(bytesOf(view)));
    });
  }

  Memory memory_;
  Images images_{memory_};
  std::uint32_t textures_ = 0;
};

TEST_F(CpuImages, AnImpossibleArrayIsRefused) {
  EXPECT_SAYS(create({0, 4, 0, CU_AD_FORMAT_FLOAT, 1, 0}), "impossible array");
  EXPECT_SAYS(create({4, 4, 5, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP}), "impossible array");
  EXPECT_SAYS(create({UINT32_MAX, UINT32_MAX, 9, CU_AD_FORMAT_FLOAT, 1, 0}), "impossible array");
  EXPECT_SAYS(create({99999, 99999, 99999, CU_AD_FORMAT_FLOAT, 4, 0}), "no room");
  EXPECT_SAYS(create({4, 4, 0, CU_AD_FORMAT_FLOAT, 9, 0}), "texels of 9 channels");
  EXPECT_SAYS(create({4, 4, 0, CU_AD_FORMAT_NV12, 1, 0}), "no texels of format 0xb0");
  ASSERT_EQ(create({4, 4, 0, CU_AD_FORMAT_FLOAT, 1, 0}), "");
  EXPECT_SAYS(create({}, 1), "level 1 of a mipmap of 1");
}

TEST_F(CpuImages, ATextureAndACopyMustFitTheirArray) {
  ASSERT_EQ(create({4, 4, 2, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_LAYERED}), "");
  EXPECT_SAYS(createTexture(0), "impossible resource");
  EXPECT_SAYS(createTexture(7), "array 7");
  const auto viewWith = [&](auto field, auto value) {
    CUDA_RESOURCE_VIEW_DESC view{};
    view.*field = value;
    return createTexture(1, view);
  };
  EXPECT_SAYS(viewWith(&CUDA_RESOURCE_VIEW_DESC::lastLayer, 2U), "does not fit");
  EXPECT_SAYS(viewWith(&CUDA_RESOURCE_VIEW_DESC::firstMipmapLevel, 1U), "does not fit");
  EXPECT_SAYS(viewWith(&CUDA_RESOURCE_VIEW_DESC::format, CU_RES_VIEW_FORMAT_FLOAT_4X32), "does not fit");
  EXPECT_SAYS(viewWith(&CUDA_RESOURCE_VIEW_DESC::format, CU_RES_VIEW_FORMAT_UNSIGNED_BC1), "block-compressed");

  Draft<schema::Copy> copy;
  copy.root().initTo().setArray(1);
  copy.root().initExtent().setWidth(16);
  setDim3(copy.root().getTo().initOrigin(), 0, 3, 1);
  EXPECT_EQ(images_.regionOf(copy.reader().getTo(), copy.reader().getExtent()).span().end,
            images_.wholeOf(1).span().end);
  copy.root().getTo().getOrigin().setX(1);
  EXPECT_THROW(images_.regionOf(copy.reader().getTo(), copy.reader().getExtent()), Error);
}

TEST_F(CpuImages, AHandleIsUsedAgainOnlyAfterItsContextHasEnded) {
  ASSERT_EQ(create({4, 4, 0, CU_AD_FORMAT_FLOAT, 1, 0}), "");
  EXPECT_EQ(createTexture(1), "");
  EXPECT_SAYS(createTexture(1), "two contexts have a texture or surface with the handle 0");
  errorOf([](Operation::Builder op) { op.setContextDestroy(1); });
  EXPECT_EQ(createTexture(1), "");
}

}  // namespace
}  // namespace rewarp::cpu
