#include "recorder/capture/code/code.h"

#include "recorder/capture/code/foreign_code.h"

#include "format/code/variables.h"
#include "recorder/capture/core/waits.h"

namespace rewarp {
namespace {

void emitAttribute(Call& call, std::uint32_t function, std::uint32_t attribute, std::int64_t value) {
  call.thread.emit([&](auto op) { fillSetting(op.initFunctionAttribute(), function, attribute, value); });
}

std::vector<Code::Parameter> askLayout(Call& call, void* handle, bool isFunction) {
  std::vector<Code::Parameter> layout;
  Code::Parameter next;
  const auto ask = [&] {
    return isFunction ? call.ask(&Driver::cuFuncGetParamInfo, static_cast<CUfunction>(handle), layout.size(),
                                 &next.offset, &next.size)
                      : call.ask(&Driver::cuKernelGetParamInfo, static_cast<CUkernel>(handle), layout.size(),
                                 &next.offset, &next.size);
  };
  while (ask()) layout.push_back(next);
  return layout;
}

void emitFunction(Call& call, const Code::Function& function, std::uint32_t module, const std::string& name) {
  call.thread.emit([&](auto op) {
    auto described = op.initFunction();
    described.setId(function.id);
    described.setModule(module);
    described.setName(name);
    auto parameters = described.initParameters(function.parameters.size());
    for (unsigned i = 0; i < parameters.size(); ++i) {
      parameters[i].setOffset(function.parameters[i].offset);
      parameters[i].setSize(function.parameters[i].size);
    }
  });
}

}  // namespace

// For a __managed__ variable, which belongs to its module and not to a context.
void Code::allocateManaged(Call& call, Range range) {
  if (hostMemory_.isPinned(range.begin)) return;  // another context has it too
  Draft<schema::Allocation> allocation;
  allocation.root().setKind(schema::Allocation::Kind::PINNED);
  allocation.root().setAddress(range.begin);
  allocation.root().setSize(range.size());
  allocation.root().setManaged(true);
  memory_.allocate(call, allocation.reader(), 0);
}

void Code::emitUnload(Call& call, std::uint32_t module, const std::map<std::string, Range>& globals) {
  for (const auto& [name, range] : globals) {
    const auto* block = memory_.find(range.begin);
    if (block != nullptr && block->value.kind == MemoryMap::Kind::Global && block->value.owner == module) {
      memory_.remove(range);
    } else if (block != nullptr && block->value.kind == MemoryMap::Kind::Pinned && block->value.owner == 0) {
      memory_.free(call, range.begin);
    }
  }
  call.thread.emit([&](auto op) { op.setModuleUnload(module); });
}

std::shared_ptr<Code::Image> Code::imageOf(void* handle) const {
  const auto found = images_.find(handle);
  return found == images_.end() ? nullptr : found->second;
}

void Code::load(Call& call, CodeHandle loaded, ModuleImage bytes, bool lasts, Options options) {
  void* const handle = std::visit([](void* either) { return either; }, loaded);
  auto image = std::make_shared<Image>();
  image->loaded = loaded;
  if (!lasts && !bytes.partOfBinary) {
    for (ByteView& part : bytes.parts) part = image->copies.emplace_back(part.begin(), part.end());
  }
  image->bytes = std::move(bytes);
  image->options = std::move(options);
  image->handles.insert(handle);
  call.awaitRelease([&] { return !images_.contains(handle); });
  images_[handle] = std::move(image);
}

void Code::beginUnload(Call& call, void* handle) {
  const std::shared_ptr<Image> image = imageOf(handle);
  if (!image) return;
  // Now, because the driver may give these handles to other kernels before this call returns.
  for (void* known : image->handles) {
    kernels_.erase(known);
    kernelOf_.erase(known);
  }
  recent_ = {};
  for (const auto& [name, kernel] : image->namedKernels) libraryOf_.erase(kernel);
  image->instances.empty() ? call.announceRelease() : beginRelease(call, handles_);
  call.onSuccess = [this, image](Call& done) {
    for (const auto& [context, instance] : image->instances) emitUnload(done, instance.module, instance.globals);
    for (void* known : image->handles) {
      if (imageOf(known) == image) images_.erase(known);
    }
  };
}

void Code::forgetContext(Call& call, std::uint32_t context) {
  kernels_.clear();
  recent_ = {};
  kernelOf_.clear();
  for (const auto& [handle, image] : images_) {
    if (const auto gone = image->instances.extract(context)) {
      emitUnload(call, gone.mapped().module, gone.mapped().globals);
    }
  }
}

void Code::aliasModule(CUmodule module, CUlibrary library) {
  if (const auto image = imageOf(library)) {
    images_[module] = image;
    image->handles.insert(module);
  }
}

void Code::nameKernel(CUlibrary library, const char* name, CUkernel kernel) {
  const auto image = imageOf(library);
  if (!image) return;
  image->namedKernels[name] = kernel;
  libraryOf_[kernel] = library;
}

// The driver can tell only from CUDA 12.5 on.
std::shared_ptr<Code::Image> Code::imageOfKernel(Call& call, CUkernel kernel) {
  if (const auto known = libraryOf_.find(kernel); known != libraryOf_.end()) return imageOf(known->second);
  CUlibrary library = nullptr;
  return call.ask(&Driver::cuKernelGetLibrary, &library, kernel) ? imageOf(library) : nullptr;
}

// A graph gives back functions that the program never asked for: the driver made them from its kernels.
std::shared_ptr<Code::Image> Code::imageOfUnseenFunction(Call& call, CUfunction function, const std::string& name) {
  std::map<CUkernel, std::shared_ptr<Image>> candidates;
  for (const auto& [handle, image] : images_) {
    if (const auto found = image->namedKernels.find(name); found != image->namedKernels.end()) {
      candidates[found->second] = image;
    }
  }
  for (const auto& [kernel, image] : candidates) {
    CUfunction made = nullptr;
    if (call.ask(&Driver::cuKernelGetFunction, &made, kernel) && made == function) return image;
  }
  return nullptr;
}

std::optional<Code::Kernel> Code::identify(Call& call, void* handle) {
  if (const auto found = kernels_.find(handle); found != kernels_.end()) return found->second;
  if (handle == nullptr) return std::nullopt;
  Kernel kernel;
  CUmodule module = nullptr;
  const char* name = nullptr;
  auto* function = static_cast<CUfunction>(handle);
  kernel.isFunction = call.ask(&Driver::cuFuncGetModule, &module, function);
  if (kernel.isFunction) {
    if (!call.ask(&Driver::cuFuncGetName, &name, function)) return std::nullopt;
    const auto origin = kernelOf_.find(handle);
    if (origin != kernelOf_.end()) kernel.image = imageOfKernel(call, origin->second);
    if (!kernel.image) kernel.image = imageOf(module);
    if (!kernel.image) kernel.image = imageOfUnseenFunction(call, function, name);
  } else if (call.ask(&Driver::cuKernelGetName, &name, static_cast<CUkernel>(handle))) {
    kernel.image = imageOfKernel(call, static_cast<CUkernel>(handle));
  }
  if (!kernel.image || name == nullptr) return std::nullopt;
  kernel.name = name;
  kernel.image->handles.insert(handle);
  return kernels_[handle] = kernel;
}

Code::Instance& Code::instantiate(Call& call, Image& image, std::uint32_t context) {
  Instance& instance = image.instances[context];
  if (instance.module != 0) return instance;
  instance.module = ++lastModule_;
  for (const ByteView part : image.bytes.parts) call.thread.stageCode(part);
  call.thread.emit([&](auto op) {
    auto module = op.initModuleLoad();
    module.setId(instance.module);
    module.setContext(context);
    if (image.bytes.linked) {
      auto sizes = module.initParts(image.bytes.parts.size());
      for (unsigned i = 0; i < sizes.size(); ++i) sizes.set(i, image.bytes.parts[i].size());
    }
    auto options = module.initOptions(image.options.size());
    for (unsigned i = 0; i < options.size(); ++i) {
      fillSetting(options[i], instance.module, image.options[i].first, image.options[i].second);
    }
  });
  return instance;
}

const Code::Function* Code::function(Call& call, void* handle, std::uint32_t context) {
  const auto cached = kernels_.find(handle);
  if (cached != kernels_.end() && cached->second.lastContext == context) return cached->second.inLastContext.get();
  std::optional<Kernel> kernel = identify(call, handle);
  if (!kernel) return nullptr;
  std::vector<Parameter> layout = askLayout(call, handle, kernel->isFunction);

  Instance& instance = instantiate(call, *kernel->image, context);
  std::shared_ptr<const Function>& function = instance.functions[kernel->name];
  if (!function) {
    function = std::make_shared<Function>(Function{++lastFunction_, std::move(layout), whyForeign(kernel->name)});
    emitFunction(call, *function, instance.module, kernel->name);
    for (const auto& [key, value] : kernel->image->attributes[kernel->name])
      emitAttribute(call, function->id, key, value);
  }
  kernel->lastContext = context;
  kernel->inLastContext = function;
  kernels_[handle] = *kernel;
  return function.get();
}

Code::Callee Code::callee(Call& call, void* handle, std::uint32_t context) {
  RecentCallee& recent = recent_[addressOf(handle) * 0x9e3779b97f4a7c15 >> (64 - kBitsOfRecent)];
  if (recent.handle == handle && recent.context == context) return recent.callee;
  const Function* found = function(call, handle, context);
  if (found == nullptr) return {};
  const std::vector<Parameter>& layout = found->parameters;
  const std::uint32_t bytes = layout.empty() ? 0 : layout.back().offset + layout.back().size;
  recent = {handle, context, {found->id, bytes, layout, found->whyUnsupported}};
  return recent.callee;
}

void Code::setAttribute(Call& call, void* handle, std::uint32_t attribute, std::int64_t value) {
  const std::optional<Kernel> kernel = identify(call, handle);
  if (!kernel) return;  // its launch will be refused
  const auto [stored, isNew] = kernel->image->attributes[kernel->name].try_emplace(attribute, value);
  if (!isNew && std::exchange(stored->second, value) == value) return;
  for (const auto& [context, instance] : kernel->image->instances) {
    const auto function = instance.functions.find(kernel->name);
    if (function != instance.functions.end()) emitAttribute(call, function->second->id, attribute, value);
  }
}

std::map<std::string, Range> Code::findVariables(Call& call, const Image& image, CUcontext context,
                                                 std::uint32_t module) {
  const auto device = static_cast<CUdevice>(handles_.contexts().at(context).device);
  return call.thread.unlocked([&] {
    const Driver& driver = call.recording.driver;
    const int architecture = driver.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) * 10 +
                             driver.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    std::map<std::string, Range> found;
    for (const std::string& name : variablesToSave(image.bytes.parts, architecture)) {
      const Range range = device_.findVariable(context, image.loaded, module, name);
      if (!range.empty()) found[name] = range;
    }
    return found;
  });
}

std::vector<Code::Variable> Code::variables(Call& call, bool search) {
  std::set<std::shared_ptr<Image>> used;
  for (const auto& [handle, image] : images_) {
    if (!image->instances.empty()) used.insert(image);
  }
  std::vector<Variable> all;
  for (const auto& [context, known] : handles_.contexts()) {
    for (const auto& image : used) {
      if (!image->instances.contains(known.id)) continue;
      Instance& instance = image->instances.at(known.id);
      if (search && !instance.found) instance.found = findVariables(call, *image, context, instance.module);
      for (const auto& [name, range] : instance.globals) {
        if (!hostMemory_.isPinned(range.begin)) all.push_back({{instance.module, name, range}, context, true});
      }
      if (!instance.found) continue;
      for (const auto& [name, range] : *instance.found) {
        if (!instance.globals.contains(name)) all.push_back({{instance.module, name, range}, context, false});
      }
    }
  }
  return all;
}

void Code::addGlobal(Call& call, void* handle, const char* name, Range range) {
  if (const char* why = whyForeign(name)) call.refuse(why);
  const std::uint32_t context = handles_.context(call, call.context).id;
  const std::shared_ptr<Image> image = imageOf(handle);
  if (!image) return call.refuse("the global belongs to code that the recorder did not see loaded");
  const bool managed = askPointer(call, CU_POINTER_ATTRIBUTE_IS_MANAGED, range.begin) != 0;
  Instance& instance = instantiate(call, *image, context);
  if (!instance.globals.emplace(name, range).second) return;
  const std::uint32_t module = instance.module;
  if (managed) allocateManaged(call, range);
  call.thread.emit([&](auto op) {
    auto global = op.initGlobal();
    global.setModule(module);
    global.setName(name);
    global.setAddress(range.begin);
    global.setSize(range.size());
    global.setManaged(managed);
  });
  if (!managed) memory_.add(call, range, {MemoryMap::Kind::Global, module});
}

}  // namespace rewarp
