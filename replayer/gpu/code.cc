#include "replayer/gpu/code.h"

#include <fatbinary_section.h>

#include "format/error.h"
#include "format/model/names.h"
#include "replayer/image_parts.h"

namespace rewarp {
namespace {

// The result must not be an option that makes the driver write through its value.
CUjit_option jitOption(schema::Setting::Reader setting) {
  for (const CUjit_option option : kCodeOptions) {
    if (option == setting.getKey()) return option;
  }
  fail(Status::BadFile, "the trace loads code with the unknown option {}", setting.getKey());
}

}  // namespace

GpuCode::GpuCode(const Card& card, const Program& program, Translation& translation)
    : card_(card), driver_(card.driver()), program_(program), translation_(translation) {
  // The host runs ahead of the device in replay, so each attribute has its largest value throughout.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::int64_t> attributes;
  for (const RecordedOp& op : program.graph().operations()) {
    if (const auto id = moduleLoadedBy(op.get())) loadModule(*id, op);
    if (op.get().isFunction()) loadFunction(op.get().getFunction());
    if (!op.get().isFunctionAttribute()) continue;
    const auto setting = op.get().getFunctionAttribute();
    auto& value = attributes.try_emplace({setting.getObject(), setting.getKey()}, setting.getValue()).first->second;
    value = std::max(value, setting.getValue());
  }
  for (const auto& [target, value] : attributes) {
    const auto [function, attribute] = target;
    const CUresult result =
        driver_.cuFuncSetAttribute(defined(functions_, function, "function"),
                                   static_cast<CUfunction_attribute>(attribute), static_cast<int>(value));
    driver_.check(result,
                  fmt::format("set attribute {} of {} to {} on this GPU", attribute,
                              shortKernelName(text(program.graph().objects().function(function).getName())), value));
  }
  for (VertexId id = 0; id < program.size(); ++id) requireResident(id);
}

void GpuCode::loadModule(std::uint32_t id, const RecordedOp& op) {
  const auto described = loadOf(op.get());
  std::vector<Bytes> parts = imageParts(program_.trace(), op);
  std::vector<void*> linkedFrom;
  for (std::size_t i = 1; i < parts.size(); ++i) linkedFrom.push_back(parts[i].data());
  linkedFrom.push_back(nullptr);
  const __fatBinC_Wrapper_t wrapper{FATBINC_MAGIC, FATBINC_LINK_VERSION,
                                    reinterpret_cast<const unsigned long long*>(parts[0].data()), linkedFrom.data()};
  std::vector<CUjit_option> keys;
  std::vector<void*> values;
  for (const auto option : described.getOptions()) {
    keys.push_back(jitOption(option));
    values.push_back(pointerTo(option.getValue()));
  }

  Module& module = modules_[id];
  const void* image = described.hasParts() ? static_cast<const void*>(&wrapper) : parts[0].data();
  const std::string doing = fmt::format("load the code of operation {} on this GPU", op.id);
  driver_.check(
      driver_.cuLibraryLoadData(&module.library, image, keys.data(), values.data(), keys.size(), nullptr, nullptr, 0),
      doing);
  driver_.check(driver_.cuLibraryGetModule(&module.module, module.library), doing);
}

void GpuCode::loadFunction(schema::Function::Reader function) {
  CUfunction& loaded = functions_[function.getId()];
  const std::string doing = "load the kernel " + shortKernelName(text(function.getName()));
  CUmodule module = defined(modules_, function.getModule(), "module").module;
  driver_.check(driver_.cuModuleGetFunction(&loaded, module, function.getName().cStr()), doing);
  driver_.check(driver_.cuFuncLoad(loaded), doing);
  for (const auto parameter : function.getParameters()) {
    if (std::uint64_t{parameter.getOffset()} + parameter.getSize() > kMaxParameterBytes) {
      fail(Status::BadFile, "the trace gives function {} impossible parameters", function.getId());
    }
  }
}

void GpuCode::requireResident(VertexId id) const {
  const Work::Reader work = program_.vertex(id).work;
  if (!work.isLaunch() || !work.getLaunch().getCooperative()) return;
  const auto launch = work.getLaunch();
  int perMultiprocessor = 0;
  card_.check(driver_.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                  &perMultiprocessor, functions_.at(launch.getFunction()),
                  static_cast<int>(volumeOf(launch.getBlock())), launch.getSharedBytes()),
              "size a cooperative launch");
  const std::uint64_t room = std::uint64_t{card_.description().getMultiprocessors()} * perMultiprocessor;
  if (volumeOf(launch.getGrid()) <= room) return;
  fail(Status::CannotRun, "{} needs {} blocks resident at once, and this GPU holds {}", program_.describe(id),
       volumeOf(launch.getGrid()), room);
}

void GpuCode::addGlobal(schema::Global::Reader global) {
  Module& module = defined(modules_, global.getModule(), "module");
  CUdeviceptr address = 0;
  std::size_t size = 0;
  driver_.check(driver_.cuModuleGetGlobal(&address, &size, module.module, global.getName().cStr()),
                "find the global " + text(global.getName()));
  module.globals.push_back(Range::sized(global.getAddress(), std::min<std::uint64_t>(size, global.getSize())));
  translation_.add(module.globals.back(), address);
}

Range GpuCode::findVariable(std::uint32_t module, const std::string& name) const {
  CUdeviceptr address = 0;
  std::size_t size = 0;
  const CUresult result =
      driver_.cuModuleGetGlobal(&address, &size, defined(modules_, module, "module").module, name.c_str());
  return result == CUDA_SUCCESS ? Range::sized(address, size) : Range();
}

void GpuCode::forgetGlobals(std::uint32_t module) {
  for (const Range global : std::exchange(defined(modules_, module, "module").globals, {})) translation_.remove(global);
}

void GpuCode::launch(schema::Launch::Reader launch, CUstream stream, bool early) const {
  const auto layout = program_.graph().objects().function(launch.getFunction()).getParameters();
  Bytes packed(launch.getParameters().begin(), launch.getParameters().end());
  translation_.toActual(packed);
  for (const auto parameter : layout) {
    packed.resize(std::max<std::size_t>(packed.size(), parameter.getOffset() + parameter.getSize()));
  }
  std::vector<void*> parameters;
  for (const auto parameter : layout) parameters.push_back(packed.data() + parameter.getOffset());

  std::vector<CUlaunchAttribute> attributes;
  if (launch.getCooperative()) {
    attributes.emplace_back().id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    attributes.back().value.cooperative = 1;
  }
  if (early) {
    attributes.emplace_back().id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes.back().value.programmaticStreamSerializationAllowed = 1;
  }
  if (const auto cluster = launch.getCluster(); cluster.getX() != 0) {
    attributes.emplace_back().id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes.back().value.clusterDim = {cluster.getX(), cluster.getY(), cluster.getZ()};
  }
  const auto grid = launch.getGrid();
  const auto block = launch.getBlock();
  const CUlaunchConfig config{grid.getX(),
                              grid.getY(),
                              grid.getZ(),
                              block.getX(),
                              block.getY(),
                              block.getZ(),
                              launch.getSharedBytes(),
                              stream,
                              attributes.data(),
                              static_cast<unsigned>(attributes.size())};
  card_.check(driver_.cuLaunchKernelEx(&config, functions_.at(launch.getFunction()), parameters.data(), nullptr),
              "launch the kernel");
}

void GpuCode::releaseAll() {
  for (const auto& [id, module] : std::exchange(modules_, {}))
    card_.check(driver_.cuLibraryUnload(module.library), "unload code");
}

}  // namespace rewarp
