#include "replayer/engines/gpu/code.h"

#include <fatbinary_section.h>

#include "format/base/error.h"
#include "format/base/words.h"
#include "format/model/names.h"
#include "replayer/core/image_parts.h"

namespace rewarp {
namespace {

constexpr std::uint32_t kFirstWithPreferredClusters = 100;

// The result must not be an option that makes the driver write through its value.
CUjit_option jitOption(schema::Setting::Reader setting) {
  for (const CUjit_option option : kCodeOptions) {
    if (option == setting.getKey()) return option;
  }
  fail(Status::BadFile, "the trace loads code with the unknown option {}", setting.getKey());
}

}  // namespace

GpuCode::GpuCode(const GpuDevice& gpu, const Program& program) : gpu_(gpu), driver_(gpu.driver()), program_(program) {
  for (const RecordedOp& recorded : program.graph().operations()) {
    const Operation::Reader op = recorded.get();
    if (const auto id = moduleLoadedBy(op)) modules_[*id].load = &recorded;
    if (op.isFunction()) {
      functions_[op.getFunction().getId()] = {op.getFunction()};
      defined(modules_, op.getFunction().getModule(), "module").functions.push_back(op.getFunction().getId());
    }
    // Each launch has the cluster size that its function required then.
    if (!op.isFunctionAttribute() || LiveObjects::isRequiredCluster(op.getFunctionAttribute().getKey())) continue;
    // The host runs ahead of the device in replay, so each attribute has its largest value throughout.
    const auto setting = op.getFunctionAttribute();
    auto& attributes = defined(functions_, setting.getObject(), "function").attributes;
    std::int64_t& value = attributes.try_emplace(setting.getKey(), setting.getValue()).first->second;
    value = std::max(value, setting.getValue());
  }
}

void GpuCode::beginRun(const Patches& wanted, CUstream stream) {
  ++runs_;
  for (auto& [id, module] : modules_) {
    module.globals.clear();
    const bool patchesFit = !module.patches || (wanted.contains(id) && wanted.at(id) == module.patches);
    if (module.firstValues && patchesFit) {
      module.firstValues->restore(gpu_, stream);
    } else {
      load(module);
    }
  }
  gpu_.check(driver_.cuStreamSynchronize(stream), "reset a variable");
  for (VertexId id = 0; id < program_.size() && runs_ == 1; ++id) requireResident(id);
}

void GpuCode::load(Module& module) {
  if (module.library != nullptr)
    gpu_.check(driver_.cuLibraryUnload(std::exchange(module.library, nullptr)), "unload code");
  module.patches.reset();
  module.firstValues.reset();
  const RecordedOp& op = *module.load;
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

  const void* image = described.hasParts() ? static_cast<const void*>(&wrapper) : parts[0].data();
  const std::string doing = fmt::format("load the code of operation {} on this GPU", op.id);
  driver_.check(
      driver_.cuLibraryLoadData(&module.library, image, keys.data(), values.data(), keys.size(), nullptr, nullptr, 0),
      doing);
  driver_.check(driver_.cuLibraryGetModule(&module.module, module.library), doing);
  for (const std::uint32_t function : module.functions) load(functions_.at(function), module.module);
  // Most replays are one run, and need not pay for this.
  if (runs_ > 1) module.firstValues = FirstValues::of(gpu_, module.module, parts);
}

void GpuCode::load(Function& function, CUmodule module) const {
  const std::string name = shortKernelName(text(function.described.getName()));
  const std::string doing = "load the kernel " + name;
  driver_.check(driver_.cuModuleGetFunction(&function.loaded, module, function.described.getName().cStr()), doing);
  driver_.check(driver_.cuFuncLoad(function.loaded), doing);
  for (const auto& [attribute, value] : function.attributes) {
    driver_.check(driver_.cuFuncSetAttribute(function.loaded, static_cast<CUfunction_attribute>(attribute),
                                             static_cast<int>(value)),
                  fmt::format("set attribute {} of {} to {} on this GPU", attribute, name, value));
  }
  for (const auto parameter : function.described.getParameters()) {
    if (std::uint64_t{parameter.getOffset()} + parameter.getSize() > kMaxParameterBytes) {
      fail(Status::BadFile, "the trace gives function {} impossible parameters", function.described.getId());
    }
  }
}

void GpuCode::requireResident(VertexId id) const {
  const Work::Reader work = program_.vertex(id).work;
  if (!work.isLaunch() || !work.getLaunch().getCooperative()) return;
  const auto launch = work.getLaunch();
  int perMultiprocessor = 0;
  gpu_.check(driver_.cuOccupancyMaxActiveBlocksPerMultiprocessor(&perMultiprocessor, function(launch.getFunction()),
                                                                 static_cast<int>(volumeOf(launch.getBlock())),
                                                                 launch.getSharedBytes()),
             "size a cooperative launch");
  const std::uint64_t room = std::uint64_t{gpu_.description().getMultiprocessors()} * perMultiprocessor;
  if (volumeOf(launch.getGrid()) <= room) return;
  fail(Status::CannotRun, "{} needs {} resident at once, and this GPU holds {}", program_.describe(id),
       counted(volumeOf(launch.getGrid()), "block"), room);
}

void GpuCode::addGlobal(schema::Global::Reader global, Translation& translation) {
  Module& module = defined(modules_, global.getModule(), "module");
  CUdeviceptr address = 0;
  std::size_t size = 0;
  driver_.check(driver_.cuModuleGetGlobal(&address, &size, module.module, global.getName().cStr()),
                "find the global " + text(global.getName()));
  module.globals.push_back(Range::sized(global.getAddress(), std::min<std::uint64_t>(size, global.getSize())));
  translation.add(module.globals.back(), address);
}

Range GpuCode::findVariable(std::uint32_t module, const std::string& name) const {
  CUdeviceptr address = 0;
  std::size_t size = 0;
  const CUresult result =
      driver_.cuModuleGetGlobal(&address, &size, defined(modules_, module, "module").module, name.c_str());
  return result == CUDA_SUCCESS ? Range::sized(address, size) : Range();
}

void GpuCode::forgetGlobals(std::uint32_t module, Translation& translation) {
  for (const Range global : std::exchange(defined(modules_, module, "module").globals, {})) translation.remove(global);
}

void GpuCode::launch(schema::Launch::Reader launch, ByteView arguments, const Translation& translation, CUstream stream,
                     bool early) const {
  const auto layout = program_.graph().objects().function(launch.getFunction()).getParameters();
  Bytes packed(arguments.begin(), arguments.end());
  translation.toActual(packed);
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
  if (const auto cluster = launch.getPreferredCluster();
      cluster.getX() != 0 && gpu_.architecture() >= kFirstWithPreferredClusters) {
    attributes.emplace_back().id = CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION;
    attributes.back().value.preferredClusterDim = {cluster.getX(), cluster.getY(), cluster.getZ()};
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
  gpu_.check(driver_.cuLaunchKernelEx(&config, function(launch.getFunction()), parameters.data(), nullptr),
             "launch the kernel");
}

}  // namespace rewarp
