#include "tools/emulator/driver/code.h"

#include "format/code/fatbin.h"
#include "format/code/variables.h"
#include "tools/emulator/driver/emulator.h"

const rewarp::cpu::Kernel& CUfunc_st::decoded() const { return kernel->library->code->kernel(kernel->name); }

namespace rewarp::emulator {
namespace {

// The host may use a __managed__ variable before the device has heard of it, so its first value is set here.
void initialise(const CUmod_st& module, const std::string& name) {
  const cpu::Variable& declared = *module.library->code->findVariable(name);
  declared.writeInitial(pointerTo(module.variables.at(name).begin), [&](std::string_view symbol) {
    const auto target = module.variables.find(std::string(symbol));
    if (target == module.variables.end()) {
      fail(Status::CannotRun, "the __managed__ variable {} starts as a pointer to {}, which the host cannot name", name,
           symbol);
    }
    return target->second.begin;
  });
}

std::vector<CUlib_st::Variable> variablesOf(const cpu::Module& code) {
  std::vector<CUlib_st::Variable> variables;
  for (const cpu::Module::Symbol& symbol : code.symbols()) {
    if (!symbol.variable || code.findVariable(symbol.variable->name) != &*symbol.variable) continue;
    const cpu::Variable& variable = *symbol.variable;
    const bool inMemory = variable.space == cpu::Space::Global || variable.space == cpu::Space::Const;
    if (inMemory && !isCompilersString(variable.name))
      variables.push_back({std::string(variable.name), variable.managed});
  }
  return variables;
}

// The driver takes whatever is neither a fatbin nor a cubin for PTX, and that always names its version.
bool isCode(ByteView image) {
  const std::vector<CodeForm> forms = codeForms(image);
  const std::string_view text = textOfBytes(image);
  const bool isText = forms.size() == 1 && forms.front().stored.data() == image.data() && forms.front().isPtx;
  return !forms.empty() && (!isText || text.find(".version") != std::string_view::npos);
}

}  // namespace

CUlibrary CodeStore::load(const void* image) {
  require(image != nullptr);
  const ModuleImage found = ModuleImage::at(image);
  require(found.partOfBinary || isCode(found.parts.front()), CUDA_ERROR_INVALID_IMAGE);
  CUlib_st& library =
      *libraries.add({.image = image, .code = std::make_shared<cpu::Module>(found.parts, deviceArchitecture())});
  if (!found.partOfBinary) {
    append(library.copyOfImage, found.parts.front());
    library.image = library.copyOfImage.data();
  }
  library.variables = variablesOf(*library.code);
  return &library;
}

CUmod_st& CodeStore::moduleOf(CUlibrary handle) {
  CUlib_st& library = libraries[handle];
  CUmodule& module = library.modules[&currentContext()];
  if (module != nullptr) return *module;
  module = modules.add({handle, Contexts::top()});
  record(cuModuleLoadFatBinary_args{&module, library.image});
  executor().expectModule(library.code);
  withRecorder([&](Process& process, Call& call) {
    process.code.use(call, module, process.handles.context(call, call.context).id);
  });
  placeVariables(*module);
  return *module;
}

void CodeStore::placeVariables(CUmod_st& module) {
  std::vector<std::string> fresh;
  for (CUlib_st::Variable& variable : module.library->variables) {
    const cpu::Variable* declared = module.library->code->findVariable(variable.name);
    if (declared == nullptr || declared->size == 0) continue;
    const auto allocate = [&](AddressSpace::Kind kind) {
      return Range::sized(state().memory.allocate(declared->size, {kind}, declared->alignment), declared->size);
    };
    if (variable.managed && variable.shared.empty()) {
      variable.shared = allocate(AddressSpace::Kind::ManagedVariable);
      fresh.push_back(variable.name);
    }
    module.variables[variable.name] = variable.managed ? variable.shared : allocate(AddressSpace::Kind::Variable);
  }
  for (const std::string& name : fresh) initialise(module, name);
  for (const CUlib_st::Variable& variable : module.library->variables) {
    const auto placed = module.variables.find(variable.name);
    if (placed == module.variables.end()) continue;
    CUdeviceptr address = placed->second.begin;
    std::size_t size = placed->second.size();
    record(cuModuleGetGlobal_v2_args{&address, &size, &module, variable.name.c_str()});
  }
}

CUkernel CodeStore::kernelOf(CUlibrary handle, const char* name) {
  CUlib_st& library = libraries[handle];
  require(name != nullptr);
  if (const auto known = library.kernels.find(name); known != library.kernels.end()) return known->second;
  const cpu::Function* declared = library.code->findFunction(name);
  if (declared == nullptr || !declared->isKernel) {
    // Only PTX that was read whole shows that there is no such kernel. Otherwise the engine says what it lacks.
    const bool isCertain = library.code->architecture() != 0 && library.code->problem().empty();
    if (library.isProgramCode || !isCertain) library.code->kernel(name);
    throw Failure{CUDA_ERROR_NOT_FOUND};
  }
  return library.kernels[name] = kernels.add({handle, name});
}

CUfunc_st& CodeStore::functionOf(CUkernel kernel) {
  CUmod_st& module = moduleOf(kernels[kernel].library);
  CUfunction& function = module.functions[kernel];
  if (function != nullptr) return *function;
  function = functions.add({&module, kernel, kernel->library->code->findFunction(kernel->name)});
  const std::vector<std::uint32_t> offsets = cpu::offsetsOf(function->declared->parameters);
  for (const cpu::Variable& parameter : function->declared->parameters) {
    function->parameters.push_back({offsets[function->parameters.size()], parameter.size});
  }
  for (const auto& [name, value] : kernel->attributes) setAttribute(*function, name, value);
  return *function;
}

CUfunc_st& CodeStore::function(CUfunction handle) {
  auto* const kernel = reinterpret_cast<CUkernel>(handle);
  return kernels.contains(kernel) ? functionOf(kernel) : functions[handle];
}

Range CodeStore::variable(CUmodule handle, const char* name) const {
  const CUmod_st& module = modules[handle];
  require(name != nullptr);
  if (module.library->code->architecture() == 0) {
    fail(Status::CannotRun, "the variable {0} comes with no PTX for sm_{1}: build with -arch=sm_{1}", name,
         deviceArchitecture());
  }
  require(module.variables.contains(name), CUDA_ERROR_NOT_FOUND);
  return module.variables.at(name);
}

void CodeStore::removeModule(CUmodule module) {
  for (const auto& [kernel, function] : module->functions) functions.remove(function);
  for (const auto& [name, range] : module->variables) {
    if (!state().memory.isManaged(range.begin)) state().memory.release(range.begin);
  }
  module->library->modules.erase(module->context);
  modules.remove(module);
}

void CodeStore::unload(CUlibrary library) {
  while (!libraries[library].modules.empty()) {
    CUmodule module = library->modules.begin()->second;
    record(cuModuleUnload_args{module});
    removeModule(module);
  }
  for (const auto& [name, kernel] : library->kernels) kernels.remove(kernel);
  for (const CUlib_st::Variable& variable : library->variables) state().memory.release(variable.shared.begin);
  libraries.remove(library);
}

void CodeStore::forgetContext(CUcontext context) {
  for (CUlibrary library : libraries.all()) {
    const auto inside = library->modules.find(context);
    if (inside == library->modules.end()) continue;
    removeModule(inside->second);
    if (library->isModule) unload(library);
  }
}

void setAttribute(CUfunc_st& function, CUfunction_attribute name, int value) {
  function.attributes[name] = value;
  record(cuFuncSetAttribute_args{&function, name, value});
}

}  // namespace rewarp::emulator
